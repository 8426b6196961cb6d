"""How covariates are coded into the columns that shift a parameter's population mean, or its spread."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.formula import TASK, Term, term_label
from bayes_dl.errors import InputError, Issue, Severity, listing, unknown


def orthonormal_contrasts(levels: int) -> Array:
    """Return Helmert columns (level, levels - 1), which have length 1 and sum to zero.

    Independent normal priors on their coefficients treat all levels alike, whatever they are called.
    """
    level = np.arange(levels)[:, None]
    column = np.arange(1, levels)
    return np.asarray(((level == column) * column - (level < column)) / np.sqrt(column * (column + 1)))


def crossed(parts: Sequence[Array]) -> Array:
    """Multiply every column of each (row, coefficient) part by every column of the others."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), parts)


@dataclass(frozen=True)
class Design:
    """The terms of a formula, with all that is needed to code them again for other people.

    Attributes:
        terms: Each parameter's terms. A term may hold `TASK`, whose levels are the trials' tasks.
        levels: Each factor's levels, with its reference first.
        standardised: Each continuous covariate's mean and SD.
        spread: Each parameter's terms for ln sigma.
        by_visit: The covariates that change between a person's visits.
        visit_order: The tasks in the order in which they are set against each other, if one was stated.
    """

    terms: Mapping[str, Sequence[Term]] = field(default_factory=dict)
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    standardised: Mapping[str, Sequence[float]] = field(default_factory=dict)
    spread: Mapping[str, Sequence[Term]] = field(default_factory=dict)
    by_visit: Sequence[str] = ()
    visit_order: Sequence[str] = ()

    @property
    def covariates(self) -> list[str]:
        """The covariates that its terms use."""
        return [name for name in (*self.levels, *self.standardised) if name != TASK]

    def with_tasks(self, tasks: Sequence[str]) -> "Design":
        """Give the same design with `TASK` as a factor like any other."""
        return replace(self, levels={**self.levels, TASK: tasks})

    def columns(self, term: Term, covariates: pd.DataFrame) -> Array:
        """Code one term as (participant, coefficient)."""
        return crossed([self._coded(name, covariates) for name in term])

    def _coded(self, name: str, covariates: pd.DataFrame) -> Array:
        values = complete(name, covariates)
        if name in self.standardised:
            mean, sd = self.standardised[name]
            return np.asarray((values.to_numpy(dtype=float)[:, None] - mean) / sd)
        level = pd.Index(self.levels[name]).get_indexer(level_labels(values))
        if (level < 0).any():
            raise InputError(
                f"The fit knows the covariate {name!r} only as {listing(self.levels[name])}, "
                f"which does not cover participants {listing(values.index[level < 0])}."
            )
        return orthonormal_contrasts(len(self.levels[name]))[level]

    def level_rows(self, name: str) -> dict[str, Array]:
        """Give each level of a factor its coded row, with the reference first."""
        levels = self.levels[name]
        rows = dict(zip(levels, orthonormal_contrasts(len(levels)), strict=True))
        if name == TASK:
            # The coding follows the order of the tasks' latent rows, which a stated order does not change.
            return {task: rows[task] for task in self.visit_order if task in rows} | rows
        return rows

    def column_labels(self, term: Term) -> list[str]:
        """What each Helmert column sets against what, as in "group[heroin vs amphetamine, control]"."""

        def labels(name: str) -> list[str]:
            if name not in self.levels:
                return [name]
            own = self.levels[name]
            return [f"{name}[{own[i]} vs {', '.join(own[:i])}]" for i in range(1, len(own))]

        return [term_label(parts) for parts in itertools.product(*map(labels, term))]

    def contrasts(self, term: Term) -> dict[str, tuple[Array, Array]]:
        """Named comparisons, each as two rows of the term's columns: the first is set against the second.

        A factor gives every pair of its levels, and a continuous covariate one SD around its mean. An
        interaction gives differences of those differences.
        """

        def pairs(name: str) -> dict[str, tuple[Array, Array]]:
            if name in self.standardised:
                return {name: (np.array([0.5]), np.array([-0.5]))}
            rows = self.level_rows(name)
            return {f"{name}[{b} - {a}]": (rows[b], rows[a]) for a, b in itertools.combinations(rows, 2)}

        if len(term) == 1:
            return pairs(term[0])
        found = {}
        for chosen in itertools.product(*(pairs(name).items() for name in term)):
            row = reduce(np.kron, [first - second for _, (first, second) in chosen])
            found[term_label(label for label, _ in chosen)] = (row / 2, -row / 2)
        return found

    @property
    def issues(self) -> list[Issue]:
        """Notes on how the continuous covariates are coded."""
        return [
            Issue(
                "standardised",
                Severity.NOTE,
                f"The covariate {name!r} is taken as continuous and standardised (mean {mean:.4g}, "
                f"SD {sd:.4g}), so its effects are per SD. Write C({name}) if its numbers are labels.",
            )
            for name, (mean, sd) in self.standardised.items()
        ]


def level_label(value: object) -> str:
    """Write a value as the label of a level, so that 1, 1.0 and "1" are one level."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def level_labels(values: pd.Series) -> pd.Series:
    return values.map(level_label)


def complete(name: str, covariates: pd.DataFrame) -> pd.Series:
    """Give one covariate, or an error that says whose value is missing."""
    if name not in covariates:
        raise unknown("covariate", name, covariates.columns)
    values = covariates[name]
    absent = values.isna() | values.isin([math.inf, -math.inf])
    if absent.any():
        raise InputError(
            f"The covariate {name!r} has no value for participants {listing(values.index[absent], 20)}. "
            "Fill it in, or leave them out: --exclude ID on the command line, or "
            "trials.select(participant=[...]) in Python."
        )
    return values
