"""The unit of the amounts: whether it suits the ranges and priors of a paradigm's models."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import pandas as pd

from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.naming import option
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.modelling.checks import verdict_on_people
from bayes_dl.modelling.paradigm import Observed, Paradigm

# Amounts that are so many times larger or smaller than usual are taken to be in another unit.
OTHER_UNIT = 8
# Payoffs that are too small press a temperature against its bound, which takes less.
TOO_SMALL = 4
# A run whose amounts are so many times larger or smaller than the others' is in another unit than theirs.
MIXED = 20
# The codes of two notes: that no scale was given for amounts of an unusual size, and that nothing was read.
SCALE_ASSUMED = "scale_assumed"
SIMULATED = "simulated"
UNITS = {1.0: "dollars", 100.0: "points"}
_GIVE = "scale=X (--scale X)"


def fits(median_size: pd.Series, scale: float) -> pd.Series:
    """Test whether a typical card pays about 1 on this scale."""
    return (median_size / scale).between(0.2, 5)


def median_sizes(net: pd.Series, by: pd.Series | list[pd.Series]) -> pd.Series:
    """Return the median absolute payoff, of those that are not zero."""
    return net.abs().where(net != 0).groupby(by, sort=False).median().dropna()


def runs_in_other_units(frame: pd.DataFrame, net: pd.Series, scale: float) -> list[str]:
    """Name the runs whose payoffs no choice of cards explains: the largest standard net is 11.5 dollars."""
    runs = median_sizes(net, [frame["participant"], frame["task"]])
    odd = runs[(runs / scale <= 0.05) | (runs / scale >= 20)]
    several = frame["task"].nunique() > 1
    return [f"{who}{f' in {task}' if several else ''} ({size:g})" for (who, task), size in odd.items()]


def infer_scale(frame: pd.DataFrame, net: pd.Series, source: str) -> float:
    """Return 1 or 100, whichever puts the median absolute non-zero net payoff in [0.2, 5], in every task."""
    tasks = median_sizes(net, frame["task"])
    units = [unit for unit in UNITS if fits(tasks, unit).any()]
    medians = listing(
        f"{size:g} in {task}" if len(tasks) > 1 else f"{size:g}" for task, size in tasks.items()
    )
    if not units:
        raise InputError(
            f"{source}: the amounts are neither dollars (a typical card pays about 1) nor points (about "
            f"100): the median size of a net payoff is {medians or 0}. Give {_GIVE}, where X is the amount "
            "that stands for 1 dollar, such as the larger of the IGT's two usual gains."
        )
    odd = runs_in_other_units(frame, net, units[0])
    if odd or not fits(tasks, units[0]).all():
        far = f", and far from {UNITS[units[0]]} for {listing(odd, 4)}" if odd else ""
        raise InputError(
            f"{source}: the amounts seem to mix units. The median size of a net payoff is {medians}{far}. "
            f"Convert them to one unit or read them separately. If they are in one unit, give it as {_GIVE}."
        )
    return units[0]


def unit_of(net: pd.Series) -> float:
    """Return 1 for a schedule in dollars, and 100 for one in points."""
    sizes = net.abs()
    median = sizes[sizes > 0].median()
    for unit in UNITS:
        if fits(pd.Series([median]), unit).all():
            return unit
    raise InputError(
        f"The median size of a net payoff is {median:g}, "
        "which is neither dollars (about 1) nor points (about 100). "
        "Give scale: the amount that a typical card pays."
    )


class InDollars(Conventions):
    """For models that expect a typical payoff of about 1, and files that may count in points."""

    def scale(self, frame: pd.DataFrame, source: str, notes: list[str]) -> float:
        scale = infer_scale(frame, self.payoff(frame), source)
        notes.append(f"The amounts look like {UNITS[scale]}, so the scale is {scale:g}.")
        return scale


def check_dollars(trials: Observed, net: pd.Series) -> Iterator[Issue]:
    """Check that a typical net payoff is about 1 at the trials' scale, in every task and every run."""
    frame = trials.to_frame()
    sizes = median_sizes(net, frame["task"])
    unfit = sizes[~fits(sizes, trials.scale)]
    odd = runs_in_other_units(frame, net, trials.scale)
    if len(unfit):
        text = (
            f"At scale {trials.scale:g} a typical card pays {unfit.iloc[0] / trials.scale:.3g}, where "
            "the models' ranges and priors expect about 1."
        )
        yield Issue("amount_unit", Severity.WARNING, text)
    elif odd:
        text = f"The median net payoff of some runs suggests another unit: {listing(odd)}."
        yield Issue("mixed_units", Severity.WARNING, text)


class Unscaled(Conventions):
    """For amounts that are taken as they are, unless the user gives a scale.

    Attributes:
        usual_amount: The size of amount that the models' ranges and priors suit.
    """

    usual_amount: ClassVar[float] = 1

    def scale(self, frame: pd.DataFrame, source: str, notes: list[str]) -> float:
        typical = _unsuited(self.paradigm, frame, self.usual_amount)
        if typical is not None:
            text = f"No scale is given, so the amounts are taken as they are. A typical one is {typical:g}."
            self.issues.append(Issue(SCALE_ASSUMED, Severity.NOTE, text))
        return 1.0


def _sizes(paradigm: Paradigm, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each amount that is not zero, with its participant, its task and its size."""
    amounts = [name for name, column in paradigm.columns.items() if column.amount]
    rows = pd.concat([frame[["participant", "task"]].assign(size=frame[name].abs()) for name in amounts])
    return rows[rows["size"] > 0]


def _unsuited(paradigm: Paradigm, frame: pd.DataFrame, usual: float) -> float | None:
    """Return the median size of the amounts of the first task in which it is far from `usual`."""
    paid = any(column.amount and column.kind == "outcome" for column in paradigm.columns.values())
    smallest = usual / (TOO_SMALL if paid else OTHER_UNIT)
    medians = _sizes(paradigm, frame).groupby("task", sort=False)["size"].median()
    far = medians[~medians.between(smallest, usual * OTHER_UNIT)]
    return float(far.iloc[0]) if len(far) else None


def check_unit(trials: Observed, usual: float, whose: str = "the models'") -> Iterator[Issue]:
    """Check that a typical amount is near `usual`. Cents would press a temperature against its bound.

    It is an error if the files' `Unscaled` conventions had to assume the scale, and otherwise a warning.
    """
    typical = _unsuited(trials.paradigm, trials.to_frame(), usual * trials.scale)
    codes = {issue.code for issue in trials.issues}
    if typical is None or SIMULATED in codes:
        return
    suggested = float(f"{typical / usual:.1g}")
    text = (
        f"At scale {trials.scale:g} a typical amount is {typical / trials.scale:.4g}, where {whose} ranges "
        f"and priors expect about {usual:g}. Read the trials with "
        f"{option('scale', f'{suggested:g}')}, or a round number near it."
    )
    if SCALE_ASSUMED in codes:
        keep = f" To keep the amounts as they are, with ranges of your own, give {option('scale', 1)}."
        yield Issue("amount_unit", Severity.ERROR, text + keep)
    else:
        yield Issue("amount_unit", Severity.WARNING, text)


def check_one_unit(trials: Observed) -> Iterator[Issue]:
    """Check that all who did a task have amounts of a like size."""
    sizes = _sizes(trials.paradigm, trials.to_frame())
    runs = sizes.groupby(["participant", "task"], sort=False)["size"].median()
    usual = runs.groupby(level="task").transform("quantile", 0.5, interpolation="lower")
    odd = np.abs(np.log(runs / usual)) >= np.log(MIXED)
    verdict = verdict_on_people(odd.groupby(level="participant", sort=False).any())
    if verdict:
        finding = f"A typical amount is {usual[odd].iloc[0]:g}, but it is as far off as {runs[odd].iloc[0]:g}"
        yield verdict.issue("mixed_units", finding, "Convert all the amounts to one unit.")


def check_amounts(trials: Observed, usual: float) -> Iterator[Issue]:
    """Check both that the amounts are in one unit, and that it suits models which expect about `usual`."""
    yield from check_one_unit(trials)
    yield from check_unit(trials, usual)
