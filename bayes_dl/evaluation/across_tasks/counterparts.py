"""How well the same people's estimates agree across tasks: of one parameter, or of two that mean the same.

Estimation error pulls these correlations towards zero. A joint fit's correlation is free of that.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.data.battery import Battery
from bayes_dl.errors import Issue
from bayes_dl.evaluation.estimates.people import determined
from bayes_dl.evaluation.table_spec import (
    MEANING,
    METHOD,
    MODEL,
    PARAMETER,
    STATUS,
    WARNING,
    Column,
    TableSpec,
    by_group,
)

SIDES = ("first", "second")
# Fisher's interval needs so many people.
FEWEST_PEOPLE = 4


def side_by_side(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From one parameter's rows in each of two fits, pair the estimates of the people who have both."""
    estimates = [determined(rows).set_index("participant")["estimate"] for rows in (first, second)]
    return pd.concat(estimates, axis=1, keys=SIDES).dropna()


@dataclass(frozen=True, eq=False)
class _Pair:
    """One parameter's rows in each of two fits. `known` has the issues of these fits among others."""

    first: pd.DataFrame
    second: pd.DataFrame
    known: Sequence[Issue]

    @cached_property
    def both(self) -> pd.DataFrame:
        return side_by_side(self.first, self.second)

    @property
    def can_correlate(self) -> bool:
        return len(self.both) >= FEWEST_PEOPLE and self.both.nunique().min() > 1

    @cached_property
    def pearson(self) -> float:
        return float(self.both["first"].corr(self.both["second"]))

    @property
    def interval(self) -> np.ndarray:
        """Fisher's 95% interval: tanh(artanh r +- 1.96 / sqrt(n - 3))."""
        centre = np.arctanh(np.clip(self.pearson, -1 + 1e-15, 1 - 1e-15))
        return np.tanh(centre + np.array([-1.96, 1.96]) / np.sqrt(len(self.both) - 3))

    @property
    def issues(self) -> list[Issue]:
        """Those that could change either fit."""
        found = []
        for fit in (self.first.iloc[0], self.second.iloc[0]):
            place = (fit.get("group"), fit["task"], fit["method"])
            for issue in self.known:
                is_about_fit = (issue.group, issue.task, issue.method) == place and fit[
                    "model"
                ] in issue.models
                if is_about_fit and issue.is_serious:
                    found.append(replace(issue, group=None, task=None, method=None, models=()))
        return found


def _of_side(side: str, column: str, name: str, meaning: str) -> Column:
    return Column(name, meaning, lambda pair: getattr(pair, side)[column].iloc[0])


def _shared(column: Column) -> Column:
    return _of_side("first", column.name, column.name, column.meaning)


def _side(side: str) -> tuple[Column, ...]:
    return (
        _of_side(side, "task", side, f"The {side} task."),
        _of_side(side, "model", f"{side}_model", "The model that was fitted to it."),
        _of_side(side, "parameter", f"{side}_parameter", "The parameter's name in that model."),
        Column(f"{side}_median", "The median of its estimates.", lambda pair: pair.both[side].median()),
    )


_CORRELATIONS = (
    Column("n_participants", "How many people have both estimates.", lambda pair: len(pair.both)),
    Column("pearson", "The correlation of the estimates."),
    Column("lower", "The lower end of its 95% interval.", lambda pair: pair.interval[0]),
    Column("upper", "The upper end.", lambda pair: pair.interval[1]),
    Column("spearman", "The correlation of their ranks.", lambda pair: pair.both.corr("spearman").iloc[0, 1]),
    WARNING,
    STATUS,
)
AGREEMENT = TableSpec(
    "agreement",
    "A row per fit, parameter and two tasks: how well the participants' estimates agree.",
    (
        _shared(METHOD),
        _shared(MODEL),
        _shared(PARAMETER),
        _of_side("first", "task", "first", "The first task."),
        _of_side("second", "task", "second", "The second task."),
        *_CORRELATIONS,
    ),
)
COUNTERPARTS = TableSpec(
    "counterparts",
    "A row per two parameters with one meaning, in two paradigms of a battery.",
    (_shared(METHOD), _shared(MEANING), *_side("first"), *_side("second"), *_CORRELATIONS),
)


def _pairs(parameters: pd.DataFrame, shared: list[str], issues: Sequence[Issue]) -> Iterator[_Pair]:
    """Yield every two sets of estimates that agree in the `shared` columns and can be correlated."""
    for _, rows in parameters.groupby(shared, sort=False):
        fits = [own for _, own in rows.groupby(["task", "model", "parameter"], sort=False)]
        for first, second in itertools.combinations(fits, 2):
            pair = _Pair(first, second, issues)
            if pair.can_correlate:
                yield pair


def agreement_table(parameters: pd.DataFrame, issues: Sequence[Issue] = ()) -> pd.DataFrame:
    """Correlate each parameter's estimates on two tasks. `issues` are those of the fits."""
    shared = ["method", "model", "parameter"]
    return by_group(parameters, lambda rows: AGREEMENT.from_rows(_pairs(rows, shared, issues)))


def counterparts_table(
    parameters: pd.DataFrame, battery: Battery, issues: Sequence[Issue] = ()
) -> pd.DataFrame:
    """Correlate parameters with one `meaning`, whatever their names, in different parts of a battery."""

    def across_parts(pair: _Pair) -> bool:
        first, second = (battery.part_with(rows["task"].iloc[0]) for rows in (pair.first, pair.second))
        return first is not second

    def of_group(rows: pd.DataFrame) -> pd.DataFrame:
        return COUNTERPARTS.from_rows(filter(across_parts, _pairs(rows, ["method", "meaning"], issues)))

    if len(battery.parts) == 1:
        return COUNTERPARTS.empty()
    return by_group(parameters[parameters["meaning"] != ""], of_group)
