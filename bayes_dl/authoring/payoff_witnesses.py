"""Whether the right columns were taken for the payoffs, as a file's other columns show."""

import re

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import as_numbers, each, varies
from bayes_dl.data.reading.conventions import Part
from bayes_dl.data.reading.naming import Naming, column_option
from bayes_dl.errors import count, listing

AMOUNTS = ("gain", "loss", "net")
# Fewer trials do not show what a spare column is.
FEWEST_TO_COMPARE = 10
_LOST = re.compile("(?<!c)los[est]|penalt|punish", re.IGNORECASE)


def check_against_other_columns(part: Part, naming: Naming) -> None:
    """Record each sign that the gains and losses of a table are not those that people saw."""
    _doubt_flags(part)
    if len(part.order) >= FEWEST_TO_COMPARE:
        _Witnesses(part, naming).hear()
    if part.net_only and not (part.values["loss"] > 0).any():
        _doubt_unread_losses(part)


def _doubt_flags(part: Part) -> None:
    """A column that only says whether there was a loss passes for its size."""
    gain = part.values["gain"][part.order]
    loss = part.values["loss"][part.order]
    for role, own, other in (("gain", gain, loss), ("loss", loss, gain)):
        if role in part.roles and not part.net_only and set(own) == {0, 1} and other.max() >= 10:
            part.sheet.warn(
                "amount_is_flag",
                f"{part.name(role)!r} in {part.sheet.name} is only 0 or 1, beside amounts up to "
                f"{other.max():g}. It may say whether there was a {role}, and not its size. Name that "
                f"with {column_option(role)}.",
            )


class _Witnesses:
    """A second amount, or a running total, shows whether the right columns were taken.

    All arrays have the played rows, run by run, in the order of their trials.
    """

    def __init__(self, part: Part, naming: Naming) -> None:
        self.part = part
        self.naming = naming
        self.signs = {role: part.values[role][part.order] for role in ("gain", "loss")}
        self.net = self.signs["gain"] - self.signs["loss"]
        self.taken = " and ".join(repr(part.name(role)) for role in AMOUNTS if role in part.roles)
        self.spare = {}
        for i, name, cells in part.spare():
            if name.endswith("_in_file"):
                continue  # The user has replaced it with `derive`.
            values = as_numbers(part.sheet, cells)
            if values is not None and not np.isnan(values[part.order]).any():
                self.spare[i] = values

    def hear(self) -> None:
        """Record each way in which a spare column disagrees with the payoffs."""
        order = self.part.order
        signed = [v[order] for v in self.spare.values() if v[order].min() < 0 and len(set(v[order])) > 2]
        for i, column in self.spare.items():
            values = column[order]
            change = self.part.changes(column)
            # A total may be written after the trial or before it.
            after = np.append(np.nan, change)
            before = np.append(change, np.nan)
            step = max(after, before, key=lambda steps: self._matches(steps).sum())
            same = self._matches(step)
            many = len(set(values)) >= 10
            adds_ours = many and len(set(self.net[same])) > 1 and same.sum() > 0.4 * (self.net != 0).sum()
            adds_another = many and any(np.isclose(after, other).mean() > 0.9 for other in signed)
            if adds_ours or (adds_another and not self._repeats_ours(values, after, before)):
                self._check_total(i, values - step if step is after else values, step)
            elif len(set(values)) > 2:
                self._check_rival(i, values, after, before)

    def _matches(self, steps: Array) -> Array:
        return np.asarray((np.abs(steps - self.net) < 1e-6) & (self.net != 0))

    def _repeats_ours(self, *columns: Array) -> bool:
        return any(
            _agreement(seen, own) > 0.95 for seen in columns for own in (self.net, *self.signs.values())
        )

    def _check_total(self, column: int, start: Array, step: Array) -> None:
        """`start` is the total before each trial, and `step` what it moved by."""
        part = self.part
        if any(_agreement(step, own) == 1 for own in self.signs.values()):
            return  # It adds up the gains alone, or the losses.
        totals = self.spare[column][part.order]
        rounding = next((unit for unit in (1, 0.1, 0.01) if _multiples(totals, unit)), 0)
        tolerance = 1e-6 + (0 if not rounding or _multiples(self.net, rounding) else rounding)
        wrong = np.abs(step - self.net) > tolerance
        # A total may also move for a missed trial or a new block, and may stop at zero or get a loan there.
        blocks = pd.factorize(part.values["block"][part.order])[0]
        breaks = (np.diff(part.values["trial"][part.order]) != 1) | (np.diff(blocks) != 0)
        wrong &= ~(np.append(False, breaks) | np.append(breaks, False))
        if (totals < 0).mean() < 0.1:
            wrong &= (start > 0) & (start + self.net > 0)
        # Or it may return to where it began.
        for opening in (self._first(totals), self._first(totals - self.net)):
            wrong &= ~(np.isclose(start + step, opening) | np.isclose(start + step - self.net, opening))
        rows = np.flatnonzero(wrong)
        if not rows.size:
            return
        row = part.order[rows[0]]
        text = (
            f"{part.sheet.place(row, column)} looks like a running total, but does not move by the payoff in "
            f"{self.taken}: by {step[rows[0]]:g} and not {self.net[rows[0]]:g}. {self._which(rows)} Correct "
            "them, or name the columns that hold what people saw with columns= (--columns role=name)."
        )
        part.sheet.contradict("total_disagrees", text, runs=part.runs(part.order[rows]))

    def _first(self, values: Array) -> Array:
        """Give each row the value of its run's first."""
        return np.asarray(pd.Series(values).groupby(self.part.run[self.part.order]).transform("first"))

    def _check_rival(self, column: int, values: Array, *steps: Array) -> None:
        part = self.part
        name = part.sheet.header[column]
        role = self.naming.role_of(name) or ""
        if role not in AMOUNTS:
            return
        # A net hides what a card both won and lost, so its real parts may be larger than its signs.
        if part.net_only and role in self.signs and (np.abs(values) >= self.signs[role]).all():
            return
        text = f"The column {name!r} of {part.sheet.name} disagrees with {self.taken}"
        advice = "Check which columns hold what people saw."
        if not self._repeats_ours(values, *steps):
            part.sheet.warn("amounts_disagree", f"{text}: it is not their gain, loss, net or total. {advice}")
            return
        nearest = min(
            (np.flatnonzero(~np.isclose(values, own)) for own in (self.net, *self.signs.values())), key=len
        )
        if 0 < len(nearest) < 0.05 * len(values):
            runs = part.runs(part.order[nearest])
            part.sheet.warn("amounts_disagree", f"{text}. {self._which(nearest)} {advice}", runs=runs)

    def _which(self, rows: Array) -> str:
        sheet = self.part.sheet
        lines = listing(sheet.lines[self.part.order[rows]])
        return f"That is so on {count(len(rows), 'trial')}" + (
            "." if sheet.origin else f" ({sheet.unit} {lines})."
        )


def _multiples(values: Array, unit: float) -> bool:
    return bool(np.allclose(values / unit, np.round(values / unit), rtol=0, atol=1e-6))


def _doubt_unread_losses(part: Part) -> None:
    """The payoff is never negative, but another column marks losses on trials that paid."""
    for _, name, cells in part.spare():
        values = as_numbers(part.sheet, cells)
        if values is None:
            lost = each(lambda text: bool(_LOST.match(text)), cells, bool)
            telling = bool((part.values["gain"][lost & part.played] > 0).all())
        else:
            lost = np.abs(values) > 0
            telling = bool(_LOST.search(name)) or not (values > 0).any()
        if telling and varies(lost, part.run) and (lost & (part.values["gain"] > 0)).sum() >= 5:
            doubt = (
                f"No payoff in {part.sheet.name} is negative, but {name!r} seems to hold losses. Name their "
                f"amounts with {column_option('loss')}, or write them as negative payoffs."
            )
            part.sheet.warn("losses_not_read", doubt)


def _agreement(seen: Array, own: Array) -> float:
    """Return the share of the non-zero amounts that another column repeats, in any sign and unit."""
    rows = ~np.isnan(seen) & ((own != 0) | (seen != 0))
    both = rows & (own != 0) & (seen != 0)
    if not both.any():
        return 0.0
    return float(np.isclose(seen[rows], own[rows] * np.median(seen[both] / own[both])).mean())
