"""The unit of the amounts: whether it suits the ranges and priors of a paradigm's models."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.naming import option
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.modelling.paradigm import Observed

# Amounts that are so many times larger or smaller than usual are taken to be in another unit.
OTHER_UNIT = 8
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


def check_amounts(trials: Observed, usual: float) -> Iterator[Issue]:
    """Check that a typical amount is near `usual`. Cents would press a temperature against its bound."""
    amounts = [name for name, column in trials.paradigm.columns.items() if column.amount]
    sizes = trials.to_frame()[amounts].abs()
    typical = sizes[sizes > 0].stack().median()
    if abs(np.log(typical / trials.scale / usual)) > np.log(OTHER_UNIT):
        text = (
            f"At scale {trials.scale:g} a typical amount is {typical / trials.scale:.3g}, where the models' "
            f"ranges and priors expect about {usual:g}. Give {option('scale', f'{typical / usual:.3g}')}, or "
            "a round number near it."
        )
        yield Issue("amount_unit", Severity.WARNING, text)
