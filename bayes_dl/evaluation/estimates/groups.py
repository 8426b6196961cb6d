"""Which groups an analysis compares, who is in each, and which one the others are set against."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from bayes_dl.data.design import level_labels
from bayes_dl.data.terms import covariate
from bayes_dl.data.trials import Trials
from bayes_dl.inference.record import Problem

# A factor with more levels than this, as a site might have, is not shown level by level.
MOST_GROUPS = 20


class Grouping(NamedTuple):
    """A covariate, and the participants at each of its levels, in the order in which groups are shown."""

    name: str
    members: dict[str, list[str]]


def grouping(trials: Trials, name: str, order: Sequence[str] = ()) -> Grouping:
    """Group the participants by a covariate, with the levels of `order` first."""
    labels = level_labels(covariate(trials, name))
    members = {level: list(labels.index[labels == level]) for level in [*order, *sorted(set(labels))]}
    return Grouping(name, {level: people for level, people in members.items() if people})


def groupings(problem: Problem) -> list[Grouping]:
    """Group the participants by each factor of the formula that does not have too many levels."""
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
