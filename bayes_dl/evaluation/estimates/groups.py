"""Which groups an analysis compares, who is in each, and which one the others are set against."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bayes_dl.data.design import covariate, level_labels
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.inference.record import Problem

MOST_GROUPS = 20

type Reference = Mapping[str, object] | None


class Grouping(NamedTuple):
    """A covariate, and the participants at each of its levels, in the order in which groups are shown."""

    name: str
    members: dict[str, list[str]]


def grouping(trials: Trials, name: str, order: Sequence[str] = ()) -> Grouping:
    labels = level_labels(covariate(trials, name))
    members = {level: list(labels.index[labels == level]) for level in [*order, *sorted(set(labels))]}
    return Grouping(name, {level: people for level, people in members.items() if people})


def groupings(problem: Problem) -> list[Grouping]:
    """One for each factor of the formula, unless it has too many levels to show, as a site might."""
    covariates = problem.trials.covariates
    return [
        grouping(problem.trials, name, levels)
        for name, levels in problem.settings.design.levels.items()
        if name in covariates and len(levels) <= MOST_GROUPS
    ]


def used_covariates(problem: Problem, also: Sequence[str] = ()) -> pd.DataFrame:
    """Tabulate, by participant, the covariates that the fit's formulas use, and those that are named here.

    They are all that a table may show: the file's other columns can be names and dates of birth.
    """
    used = {*problem.settings.design.covariates, *also}
    covariates = problem.trials.covariates
    return covariates[[name for name in covariates if name in used]]


def against_reference(problems: Sequence[Problem], reference: Reference) -> list[Problem]:  # BRIDGE
    """With each reference level first in its factor, since a contrast is a later level minus an earlier."""
    if reference is None:
        return list(problems)
    if not isinstance(reference, Mapping):
        raise InputError(
            f"Give the reference by covariate, as in {{'group': 'control'}}, and not as {reference!r}."
        )
    factors = dict.fromkeys(name for problem in problems for name in problem.settings.design.levels)
    if absent := [name for name in reference if name not in factors]:
        known = f"Its factors are {listing(factors)}." if factors else "Add one, such as '~ group'."
        raise InputError(
            f"A reference is a level of a factor in the formula, and {listing(absent)} is none. {known} "
            "Write C(name) in the formula for numbers that are labels."
        )
    return [_reordered(problem, reference) for problem in problems]


def _reordered(problem: Problem, reference: Mapping[str, object]) -> Problem:
    design = problem.settings.design
    levels = dict(design.levels)
    for name in reference.keys() & levels.keys():
        first = level_labels(pd.Series([reference[name]])).iloc[0]
        if first not in levels[name]:
            raise unknown(f"reference for {name},", first, levels[name])
        levels[name] = [first, *(level for level in levels[name] if level != first)]
    return replace(problem, settings=replace(problem.settings, design=replace(design, levels=levels)))
