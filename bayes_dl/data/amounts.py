"""Gains and losses from whichever amount columns a table has, and the unit that they are in."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.cells import numbers
from bayes_dl.data.roles import AMOUNTS, column_option, option
from bayes_dl.data.sheet import Sheet
from bayes_dl.errors import InputError, listing

UNITS = {1.0: "dollars", 100.0: "points"}


def gains_and_losses(sheet: Sheet, roles: Mapping[str, int], played: Array) -> tuple[Array, Array, bool]:
    """Magnitudes, NaN on missed trials, and whether they are only the two signs of a net payoff."""
    present = [role for role in AMOUNTS if role in roles]
    advice = "Correct it; where nothing was won or lost, write 0."
    values = dict(zip(present, numbers(sheet, [roles[r] for r in present], played, advice), strict=True))
    name = {role: repr(sheet.header[roles[role]]) for role in present}
    if present == ["gain", "net"] and np.array_equal(values["gain"], values["net"], equal_nan=True):
        present = ["net"]
    if len(present) == 1:
        sheet.notes.append(f"{name[present[0]]} is the net payoff; gain and loss are its two signs.")
        net = values[present[0]]
        return np.maximum(net, 0) + 0.0, np.maximum(-net, 0) + 0.0, True

    if "gain" in values and (values["gain"] < 0).any():
        row = int((values["gain"] < 0).argmax())
        raise InputError(
            f"{sheet.place(row, roles['gain'])}: a gain of {values['gain'][row]:g} is negative. Correct it, "
            f"or if the column is the net payoff, give {column_option('net', sheet.header[roles['gain']])}."
        )
    if "loss" in values:
        values["loss"] = _magnitudes(sheet, roles["loss"], values["loss"])
    if "net" not in values:
        return values["gain"] + 0.0, values["loss"], False

    net = values["net"]
    # Rounded, so that 0.3 - 0.1 is the 0.2 that the file would have held.
    gain = values["gain"] if "gain" in values else np.round(net + values["loss"], 10)
    loss = values["loss"] if "loss" in values else np.round(gain - net, 10)
    wrong = (gain < 0) | (loss < 0) | (np.abs(gain - loss - net) > 1e-6 * (1 + gain + loss))
    if wrong.any():
        row = int(wrong.argmax())
        seen = ", ".join(f"{name[role]} is {sheet.shown(row, roles[role])}" for role in present)
        raise InputError(
            f"{sheet.place(row, roles['net'])}: gain - loss is not the net payoff ({seen}), so one of these "
            "columns means something else. Name the right ones with columns= (--columns role=name), or "
            f"ignore the net with {column_option('net', None)}."
        )
    for role in {"gain", "loss"} - set(present):
        sheet.notes.append(f"The {role} is worked out from {' and '.join(name.values())}.")
    return gain + 0.0, loss + 0.0, False


def _magnitudes(sheet: Sheet, column: int, loss: Array) -> Array:
    positive, negative = loss > 0, loss < 0
    if positive.any() and negative.any():
        rare, usual = (int(rows.argmax()) for rows in sorted((positive, negative), key=np.sum))
        raise InputError(
            f"{sheet.place(rare, column)}: losses are positive in some rows and negative in others "
            f"({loss[rare]:g} here, {loss[usual]:g} at {sheet.place(usual, column)}). Give them all one sign."
        )
    if positive.any() or negative.any():
        sheet.notes.append(f"Losses are written as {'positive' if positive.any() else 'negative'} numbers.")
    return np.abs(loss)


def payoff_sizes(frame: pd.DataFrame) -> pd.Series:
    """Each trial's absolute net payoff; NaN where it is zero or the trial was missed."""
    size = (frame["gain"] - frame["loss"]).abs()
    return size.where(size > 0)


def fits(median_size: pd.Series, scale: float) -> pd.Series:
    """Whether a typical card pays about 1 on this scale."""
    return (median_size / scale).between(0.2, 5)


def runs_in_other_units(frame: pd.DataFrame, scale: float) -> list[str]:
    """Runs whose payoffs no choice of cards would explain: the largest standard net is 11.5 dollars."""
    runs = payoff_sizes(frame).groupby([frame["participant"], frame["task"]], sort=False).median().dropna()
    odd = runs[(runs / scale <= 0.05) | (runs / scale >= 20)]
    several = frame["task"].nunique() > 1
    return [f"{person}{f' in {task}' * several} ({size:g})" for (person, task), size in odd.items()]


def infer_scale(frame: pd.DataFrame, source: str) -> float:
    """1 or 100, whichever puts the median absolute non-zero net payoff in [0.2, 5], in every task."""
    tasks = payoff_sizes(frame).groupby(frame["task"], sort=False).median().dropna()
    units = [unit for unit in UNITS if fits(tasks, unit).any()]
    medians = listing(f"{median:g}{f' in {task}' * (len(tasks) > 1)}" for task, median in tasks.items())
    if not units:
        raise InputError(
            f"{source}: the amounts are neither dollars (a typical card pays about 1) nor points (about "
            f"100): the median size of a net payoff is {medians or 0}. Give {option('scale', 'X')}, where X "
            "is the amount that stands for 1 dollar, such as the gain on a card of the IGT's deck A."
        )
    odd = runs_in_other_units(frame, units[0])
    if odd or not fits(tasks, units[0]).all():
        raise InputError(
            f"{source}: the amounts seem to mix units. The median size of a net payoff is {medians}"
            f"{f', and far from {UNITS[units[0]]} for {listing(odd, 4)}' * bool(odd)}. Convert them to one "
            f"unit or read them separately. If they are in one unit, give it as {option('scale', 'X')}."
        )
    return units[0]
