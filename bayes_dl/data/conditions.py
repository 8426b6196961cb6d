"""Columns that vary within a run, and move a parameter from trial to trial while learning carries on.

On the latent scale, for person i on trial t:

    eta_it = eta_i + x_it' g_i

Each entry of g_i, a slope, is an ordinary parameter of the person. x_it is coded here: a factor by
contrasts that sum to zero, and a number by its distance from the run's mean, in pooled within-run SDs.
"""

import itertools
import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design, crossed, level_labels, orthonormal_contrasts
from bayes_dl.data.formula import TASK, Term, term_label
from bayes_dl.errors import InputError, listing

# The columns that tell one run from another.
RUN = ["participant", TASK]


class Slope(NamedTuple):
    """How far one coded column moves one parameter's latent value.

    Attributes:
        name: The slope's name as a parameter, such as "eta_by_condition".
        parameter: The parameter that it moves.
        term: The columns that its coded column multiplies.
        column: The coded column's name, such as "by_condition".
        label: What it measures: "condition[volatile - stable]", or "pupil" for a slope per SD.
        width: The slope is this many times the coefficient of an orthonormal contrast. Its priors must be
            wider by as much, so that a condition has the prior that a group has.
    """

    name: str
    parameter: str
    term: tuple[str, ...]
    column: str
    label: str
    width: float


@dataclass(frozen=True)
class Conditions:
    """A model's within-run terms. Those of `Conditions()` are none.

    Attributes:
        design: Each parameter's terms, each factor's levels, and each number's overall mean and pooled
            within-run SD.
    """

    design: Design = field(default_factory=Design)

    def __bool__(self) -> bool:
        return bool(self.slopes)

    @property
    def columns(self) -> list[str]:
        """The columns of the trials that the terms need."""
        return [*self.design.levels, *self.design.standardised]

    @cached_property
    def slopes(self) -> tuple[Slope, ...]:
        found = []
        for parameter, terms in self.design.terms.items():
            for term in terms:
                described = zip(
                    self._column_names[tuple(term)], self._labels(term), self._widths(term), strict=True
                )
                for column, label, width in described:
                    found.append(Slope(f"{parameter}_{column}", parameter, tuple(term), column, label, width))
        return tuple(found)

    def slopes_of(self, parameter: str, term: Term | None = None) -> list[Slope]:
        """One parameter's slopes: those of one term, or all."""
        own = [slope for slope in self.slopes if slope.parameter == parameter]
        return own if term is None else [slope for slope in own if slope.term == tuple(term)]

    @cached_property
    def _column_names(self) -> dict[tuple[str, ...], list[str]]:
        """Name each term's coded columns in letters, digits and _, since they become names of variables."""
        names: dict[tuple[str, ...], list[str]] = {}
        taken: set[str] = set()
        for term in dict.fromkeys(tuple(term) for terms in self.design.terms.values() for term in terms):
            names[term] = []
            for parts in itertools.product(*map(self._short_labels, term)):
                name = re.sub(r"[^0-9A-Za-z]+", "_", f"by {term_label(parts)}").strip("_")
                while name in taken:
                    name += "_"
                taken.add(name)
                names[term].append(name)
        return names

    def _short_labels(self, name: str) -> list[str]:
        levels = self.design.levels.get(name, ())
        return [f"{name} {level}" for level in levels[1:]] if len(levels) > 2 else [name]

    def _labels(self, term: Term) -> list[str]:
        def labels(name: str) -> list[str]:
            if name not in self.design.levels:
                return [name]
            levels = self.design.levels[name]
            earlier = [levels[0], *(f"mean({', '.join(levels[:i])})" for i in range(2, len(levels)))]
            return [f"{name}[{level} - {rest}]" for level, rest in zip(levels[1:], earlier, strict=True)]

        return [term_label(parts) for parts in itertools.product(*map(labels, term))]

    def _widths(self, term: Term) -> list[float]:
        """Helmert column i times sqrt((i + 1) / i) is level i minus the mean of the levels before it."""

        def widths(name: str) -> list[float]:
            if name not in self.design.levels:
                return [1.0]
            return [math.sqrt((i + 1) / i) for i in range(1, len(self.design.levels[name]))]

        return [math.prod(parts) for parts in itertools.product(*map(widths, term))]

    def coded(self, trials: pd.DataFrame) -> dict[str, Array]:
        """Code trials, given as a table of `RUN` and `columns`. Returns an array for each `Slope.column`.

        An empty cell takes its run's mean, so that the trial is still scored and learnt from.
        """
        self.check_supplied(trials.columns, "these trials lack")
        run = trials.groupby(RUN, sort=False).ngroup().to_numpy()
        return self.from_parts({name: self.part(name, trials[name], run) for name in self.columns})

    def check_supplied(self, available: Collection[str], lacking: str) -> None:
        """Refuse to go on without a column that the terms need. `lacking` ends the sentence that says so."""
        absent = [name for name in self.columns if name not in available]
        if absent:
            raise InputError(
                f"This model's parameters vary with {listing(map(repr, absent))}, which {lacking}."
            )

    def from_parts(self, parts: Mapping[str, Array]) -> dict[str, Array]:
        """Multiply the columns' `part`s into an array for each `Slope.column`."""
        found: dict[str, Array] = {}
        for term, names in self._column_names.items():
            columns = crossed([parts[name] for name in term]) / self._widths(term)
            found |= dict(zip(names, columns.T, strict=True))
        return found

    def part(self, name: str, values: pd.Series, run: Array) -> Array:
        """Code one column as (trial, coefficient). `run` numbers each trial's run."""
        known = values.notna().to_numpy()
        if name in self.design.standardised:
            if values.dtype.kind not in "iuf":
                raise InputError(
                    f"The column {name!r} holds labels here, but the model takes it as a number."
                )
            coded = values.to_numpy(dtype=float, na_value=np.nan)[:, None] / self.design.standardised[name][1]
        else:
            levels = self.design.levels[name]
            labels = level_labels(values)
            level = pd.Index(levels).get_indexer(labels)
            if (known & (level < 0)).any():
                raise InputError(
                    f"The model knows {name!r} only as {listing(levels)}, but these trials also have "
                    f"{listing(labels[known & (level < 0)].unique())}."
                )
            coded = np.where(known[:, None], orthonormal_contrasts(len(levels))[level], np.nan)
        means = pd.DataFrame(coded).groupby(run).transform("mean").fillna(0).to_numpy()
        filled = np.where(known[:, None], coded, means)
        return np.asarray(filled - means if name in self.design.standardised else filled)

    def contrasts(self, term: Term) -> dict[str, tuple[Array, Array]]:
        """As `Design.contrasts`, with rows that multiply the term's slopes."""
        widths = np.array(self._widths(term))
        pairs = self.design.contrasts(term)
        return {label: (first / widths, second / widths) for label, (first, second) in pairs.items()}

    def weights(self, parameter: str, at: Mapping[str, str | float]) -> Array:
        """Give x, one entry for each of `slopes_of(parameter)`, where the columns have these values.

        `at` gives a factor its level, and a number its distance from the mean in SDs. A column that it
        leaves out is at its centre.
        """

        def row(name: str) -> Array:
            if name not in self.design.levels:
                return np.array([float(at.get(name, 0))])
            if name in at:
                return self.design.level_rows(name)[str(at[name])]
            return np.zeros(len(self.design.levels[name]) - 1)

        terms = self.design.terms[parameter]
        return np.concatenate([reduce(np.kron, map(row, term)) / self._widths(term) for term in terms])

    def cells(self, parameter: str) -> list[dict[str, str]]:
        """List every combination of levels of the factors that move a parameter. Empty if none does."""
        named = dict.fromkeys(name for term in self.design.terms.get(parameter, ()) for name in term)
        factors = [name for name in named if name in self.design.levels]
        if not factors:
            return []
        combinations = itertools.product(*(self.design.levels[name] for name in factors))
        return [dict(zip(factors, levels, strict=True)) for levels in combinations]
