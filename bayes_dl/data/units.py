"""Whether payoffs are in dollars or points, for tasks whose models expect a typical payoff of about 1."""

import pandas as pd

from bayes_dl.errors import InputError, listing

UNITS = {1.0: "dollars", 100.0: "points"}
_GIVE = "scale=X (--scale X)"


def fits(median_size: pd.Series, scale: float) -> pd.Series:
    """Whether a typical card pays about 1 on this scale."""
    return (median_size / scale).between(0.2, 5)


def median_sizes(net: pd.Series, by: pd.Series | list[pd.Series]) -> pd.Series:
    """The median absolute payoff, of those that are not zero."""
    return net.abs().where(net != 0).groupby(by, sort=False).median().dropna()


def runs_in_other_units(frame: pd.DataFrame, net: pd.Series, scale: float) -> list[str]:
    """Runs whose payoffs no choice of cards would explain: the largest standard net is 11.5 dollars."""
    runs = median_sizes(net, [frame["participant"], frame["task"]])
    odd = runs[(runs / scale <= 0.05) | (runs / scale >= 20)]
    several = frame["task"].nunique() > 1
    return [f"{who}{f' in {task}' if several else ''} ({size:g})" for (who, task), size in odd.items()]


def infer_scale(frame: pd.DataFrame, net: pd.Series, source: str) -> float:
    """1 or 100, whichever puts the median absolute non-zero net payoff in [0.2, 5], in every task."""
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
