"""From a formula and covariates to the columns that shift each parameter's population mean, or its spread."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, listing, unknown

type Formula = str | Mapping[str, str] | None
type Term = Sequence[str]

# The factor that varies within people. Each session is read as a task, so a formula may call it either.
TASK, SESSION = "task", "session"


def orthonormal_contrasts(levels: int) -> Array:
    """(level, levels - 1): Helmert columns of length 1 that sum to zero.

    Independent normal priors on their coefficients treat all levels alike, whatever they are called.
    """
    level, column = np.arange(levels)[:, None], np.arange(1, levels)
    return np.asarray(((level == column) * column - (level < column)) / np.sqrt(column * (column + 1)))


@dataclass(frozen=True)
class Design:
    """`terms` lists each parameter's terms, a term being the covariates that it multiplies.

    A covariate is a factor, in `levels`, or continuous, with its mean and SD in `standardised`. A term may
    also hold `TASK`, whose levels are the trials' tasks. `spread` lists the terms of ln sigma.
    """

    terms: Mapping[str, Sequence[Term]] = field(default_factory=dict)
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    standardised: Mapping[str, Sequence[float]] = field(default_factory=dict)
    spread: Mapping[str, Sequence[Term]] = field(default_factory=dict)

    def with_tasks(self, tasks: Sequence[str]) -> "Design":
        """In which `TASK` is a factor like any other."""
        return replace(self, levels={**self.levels, TASK: tasks})

    def columns(self, term: Term, covariates: pd.DataFrame) -> Array:
        """(participant, coefficient) for one term."""
        parts = [self._coded(name, covariates) for name in term]
        return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), parts)

    def _coded(self, name: str, covariates: pd.DataFrame) -> Array:
        values = _complete(name, covariates)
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
        return dict(zip(self.levels[name], orthonormal_contrasts(len(self.levels[name])), strict=True))

    def column_labels(self, term: Term) -> list[str]:
        """What each Helmert column sets against what, as in "group[heroin vs amphetamine, control]"."""

        def labels(name: str) -> list[str]:
            if name not in self.levels:
                return [name]
            own = self.levels[name]
            return [f"{name}[{own[i]} vs {', '.join(own[:i])}]" for i in range(1, len(own))]

        return [":".join(parts) for parts in itertools.product(*map(labels, term))]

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
            found[":".join(label for label, _ in chosen)] = (row / 2, -row / 2)
        return found

    @property
    def notes(self) -> list[str]:
        return [
            f"The covariate {name!r} is taken as continuous and standardised (mean {mean:.4g}, SD {sd:.4g}), "
            f"so its effects are per SD. Write C({name}) if its numbers are labels."
            for name, (mean, sd) in self.standardised.items()
        ]


def level_labels(values: pd.Series) -> pd.Series:
    return values.map(lambda value: f"{value:.15g}" if isinstance(value, float) else str(value))


def _complete(name: str, covariates: pd.DataFrame) -> pd.Series:
    if name not in covariates:
        raise unknown("covariate", name, covariates.columns)
    values = covariates[name]
    if (absent := values.isna() | values.isin([math.inf, -math.inf])).any():
        raise InputError(
            f"The covariate {name!r} has no value for participants {listing(values.index[absent], 20)}. "
            "Fill it in, or leave them out: --exclude ID on the command line, or "
            "trials.select(participant=[...]) in Python."
        )
    return values


def covariate(trials: Trials, name: str) -> pd.Series:
    """One value per participant, or an error that says whose is missing or not constant."""
    if name in trials._varying and name not in trials.covariates:
        raise InputError(
            f"The column {name!r} cannot be a covariate: it varies within participants "
            f"{listing(trials._varying[name])}. If it tells their visits or conditions apart, read it as "
            f"the session, with columns={{'session': {name!r}}}, and write session in the formula."
        )
    return _complete(name, trials.covariates)


def _parse(formula: str) -> tuple[list[tuple[str, ...]], set[str]]:
    """The terms, and the covariates marked as factors. Nothing in a formula is ever run as code."""
    import formulaic

    text = formula.strip().removeprefix("~")
    if "~" in text:
        raise InputError(
            f"Write the formula {formula!r} with nothing before the ~, as in '~ group'. "
            "To model only some parameters, give a formula for each: {'lambda': '~ group'}."
        )
    try:
        parsed = [[factor.expr for factor in term.factors] for term in formulaic.Formula(text)]
    except (formulaic.errors.FormulaicError, SyntaxError, AttributeError) as error:
        raise InputError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]} "
            "A name with spaces goes in `backticks`."
        ) from None
    if ["1"] not in parsed:
        raise InputError(
            f"The formula {formula!r} drops the intercept, which is the population mean. Keep it."
        )
    marked = {
        expr: found[1] for term in parsed for expr in term if (found := re.fullmatch(r"C\(`?(.+?)`?\)", expr))
    }
    terms = [tuple(marked.get(expr, expr) for expr in term) for term in parsed if term != ["1"]]
    if {TASK, SESSION} <= {name for term in terms for name in term}:
        raise InputError(
            f"The formula {formula!r} has both {TASK} and {SESSION}, which are one factor here: its levels "
            "are all the tasks and sessions that a person can have. Keep one of them."
        )
    for term in terms:
        for lower in itertools.combinations(term, len(term) - 1):
            if lower and set(lower) not in map(set, terms):
                raise InputError(
                    f"The term {':'.join(term)} needs {':'.join(lower)} too. Write {' * '.join(term)}."
                )
    return [tuple(TASK if name == SESSION else name for name in term) for term in terms], set(marked.values())


def has_within_terms(formula: Formula) -> bool:
    texts = [formula] if isinstance(formula, str) else (formula or {}).values()
    return any(TASK in term for text in texts for term in _parse(text)[0])


def between_people(formula: Formula) -> Formula:
    """The formula without its terms within people, for a fit to one task."""
    if isinstance(formula, Mapping):
        return {name: str(between_people(text)) for name, text in formula.items()}
    if formula is None or not has_within_terms(formula):
        return formula
    terms, factors = _parse(formula)
    written = (
        ":".join(f"C(`{name}`)" if name in factors else f"`{name}`" for name in term)
        for term in terms
        if TASK not in term
    )
    return "~ " + " + ".join(["1", *written])


def _by_parameter(formula: Formula, parameters: Sequence[str]) -> tuple[dict[str, list[Term]], set[str]]:
    """Each parameter's terms, and the covariates marked as factors."""
    if not isinstance(formula, str | Mapping | None):
        raise InputError(f"A formula is text such as '~ group', or a dict of such texts, not {formula!r}.")
    formulas = dict.fromkeys(parameters, formula) if isinstance(formula, str) else formula or {}
    for name in formulas:
        if name not in parameters:
            raise unknown("parameter in the formula,", name, parameters)
    parsed = {name: _parse(formulas[name]) for name in parameters if name in formulas}
    factors = set().union(*(marked for _, marked in parsed.values()))
    return {name: [list(term) for term in terms] for name, (terms, _) in parsed.items()}, factors


def build_design(
    formula: Formula, trials: Trials, parameters: Sequence[str], spread: Formula = None
) -> Design:
    """One formula applies to every parameter; a mapping gives chosen parameters their own."""
    (of_mean, marked), (of_sigma, also_marked) = (_by_parameter(f, parameters) for f in (formula, spread))
    if has_within_terms(spread):
        raise InputError(f"Each {SESSION} has its own sigma already, so take it out of the spread's formula.")
    factors, formulas = marked | also_marked, [*of_mean.values(), *of_sigma.values()]
    levels: dict[str, Any] = {}
    standardised: dict[str, Any] = {}
    for name in dict.fromkeys(name for terms in formulas for term in terms for name in term if name != TASK):
        values = covariate(trials, name)
        if values.nunique() < 2:
            raise InputError(
                f"The covariate {name!r} is {level_labels(values).iloc[0]!r} for every participant "
                f"({listing(values.index)}), so it can have no effect. Take it out of the formula."
            )
        if name not in factors and values.dtype.kind in "iuf":
            standardised[name] = [float(values.mean()), float(values.std())]
            continue
        numbers = pd.to_numeric(values.astype(str), errors="coerce").notna()
        if name not in factors and 0.5 < numbers.mean() < 1:
            raise InputError(
                f"The covariate {name!r} is a number for most participants, but not for "
                f"{listing(f'{who} ({text!r})' for who, text in values[~numbers].items())}. "
                f"Correct that, or write C({name}) if all are labels."
            )
        levels[name] = sorted(set(level_labels(values)))
    design = Design(of_mean, levels, standardised, of_sigma)
    for terms in {str(terms): terms for terms in formulas}.values():
        rows = trials.covariates
        if [TASK] in terms:
            # A row for each run, since a group may lack a whole session.
            rows = trials._frame[["participant", TASK]].drop_duplicates().set_index("participant").join(rows)
        _check_distinct(design.with_tasks(trials.tasks), terms, rows)
    return design


def _check_distinct(design: Design, terms: Sequence[Term], covariates: pd.DataFrame) -> None:
    def redundant(chosen: Sequence[Term]) -> bool:
        matrix = np.column_stack([np.ones(len(covariates)), *(design.columns(t, covariates) for t in chosen)])
        return bool(np.linalg.matrix_rank(matrix, rtol=1e-9) < matrix.shape[1])

    for position, term in enumerate(terms):
        if redundant(terms[: position + 1]):
            twins = [other for other in terms[:position] if redundant([other, term])] or terms[:position]
            raise InputError(
                f"The term {':'.join(term)!r} duplicates "
                f"{listing(repr(':'.join(t)) for t in twins)} over all "
                f"{covariates.index.nunique()} participants ({listing(covariates.index.unique())}), "
                "or has a combination of levels "
                "that nobody is in. Their effects cannot be told apart: take one out of the formula."
            )
