"""Gains and losses, from whichever amounts a file has."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import as_numbers, each, varies
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.reading.naming import Naming, column_option, key
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError, count, listing

# Running totals are left out on purpose.
AMOUNT_NAMES = {
    "gain": """gains win wins won winnings reward rewards gainamount winamount rewardamount amountwon moneywon
        pointswon valuesgain""",
    "loss": """losses lose lost penalty penalties punishment fee lossamount penaltyamount amountlost moneylost
        pointslost valuesloss""",
    "net": """netreward netgain netwin netoutcome netpayoff netamount netresult outcome outcomes payoff
        payoffs payout""",
}
OUTCOME_NAMES = f"reward rewards feedback net {AMOUNT_NAMES['net']}"
# Fewer trials do not show what a spare column is.
FEWEST_TO_COMPARE = 10
_LOST = re.compile("(?<!c)los[est]|penalt|punish", re.IGNORECASE)


def surely_net(name: str) -> bool:
    """Test whether a name says "net". An `outcome` or `payoff` may as well be the gain, or a win flag."""
    return key(name).startswith("net")


class GainsAndLosses(Conventions):
    """For a choice that pays a gain and a loss. Any two of gain, loss and net will do, or the net alone."""

    optional = ("gain", "loss")

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        parts = [role for role in ("gain", "loss") if candidates.get(role)]
        nets = candidates.get("net", [])
        sure = [i for i in nets if surely_net(sheet.header[i])]
        if "net" in named:
            # A column given as the net stands alone, unless it can be checked against both of its parts.
            if len(parts) == 1 and parts[0] not in named:
                del candidates[parts[0]]
        elif sure:
            candidates["net"] = sure
        elif parts:
            # Beside other amounts, an `outcome` may be a word for the trial, or the result of a treatment.
            cells = sheet.cells.T
            found = candidates.get("participant")
            ids = cells[found[0]] if found else np.zeros(len(sheet.cells))
            candidates["net"] = [
                i for i in nets if varies(cells[i], ids) and as_numbers(sheet, cells[i]) is not None
            ]

    def check_roles(self, part: Part, named: set[str]) -> None:
        super().check_roles(part, named)
        name = part.name(self.naming.choice)
        if re.search("(^|is|resp|choice)(corr|acc(?!e))", key(name)):
            doubt = f"{name!r} sounds like whether the choice was right. The models need which option it was."
            part.sheet.warn("accuracy_as_choice", doubt)
        present = [role for role in AMOUNT_NAMES if role in part.roles]
        if present in ([], ["loss"]):
            raise self.no_amount(part.sheet, "gain")
        if len(present) == 2 and "net" in present and "net" not in named and not surely_net(part.name("net")):
            other, net = map(part.name, present)
            absent = "loss" if "gain" in present else "gain"
            raise InputError(
                f"{part.sheet.name}: beside {other!r}, the column {net!r} could be the {absent}, the net "
                f"payoff or neither. Give {column_option(absent, net)}, or name the {present[0]} and the "
                f"net, as in --columns {shell_word(f'{present[0]}={other},net={net}')}, or give "
                f"{column_option('net', None)}."
            )

    def no_amount(self, sheet: Sheet, role: str) -> InputError:
        # A gain that is named alone is the whole payoff, and a loss of an unknown name would go unread.
        both = f", and any losses with {column_option('loss')}" if role == "gain" else ""
        net = f", or one signed amount with {column_option('net')}"
        return self.no_column(sheet, role, otherwise=both + net)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            part.values["gain"], part.values["loss"] = _gains_and_losses(part)
            _doubt_flags(part)
            if len(part.order) >= FEWEST_TO_COMPARE:
                _Witnesses(part, self.naming).hear()
            if part.net_only and not (part.values["loss"] > 0).any():
                _doubt_unread_losses(part)

    def payoff(self, frame: pd.DataFrame) -> pd.Series:
        return frame["gain"] - frame["loss"]


def _doubt_flags(part: Part) -> None:
    """A column that only says whether there was a loss passes for its size."""
    gain = part.values["gain"][part.order]
    loss = part.values["loss"][part.order]
    for role, own, other in (("gain", gain, loss), ("loss", loss, gain)):
        if role in part.roles and not part.net_only and set(own) == {0, 1} and other.max() >= 10:
            part.sheet.warn(
                "flag",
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
        self.taken = " and ".join(repr(part.name(role)) for role in AMOUNT_NAMES if role in part.roles)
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
        if role not in AMOUNT_NAMES:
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


def _gains_and_losses(part: Part) -> tuple[Array, Array]:
    sheet = part.sheet
    values = part.values
    present = [role for role in AMOUNT_NAMES if role in part.roles]
    name = {role: repr(part.name(role)) for role in present}
    if present == ["gain", "net"] and np.array_equal(values["gain"], values["net"], equal_nan=True):
        present = ["net"]
    if len(present) == 1:
        sheet.note(f"{name[present[0]]} is the net payoff; gain and loss are its two signs.")
        part.net_only = True
        return np.maximum(values[present[0]], 0) + 0.0, np.maximum(-values[present[0]], 0) + 0.0

    if "gain" in present:
        advice = (
            f"Correct it, or if the column is the net payoff, give {column_option('net', part.name('gain'))}."
        )
        part.refuse(values["gain"] < 0, "gain", f"is negative, which a gain cannot be. {advice}")
    if "loss" in present:
        values["loss"] = loss_magnitudes(part)
    if "net" not in present:
        return values["gain"] + 0.0, values["loss"]

    net = values["net"]
    # Rounded, so that 0.3 - 0.1 is the 0.2 that the file would have held.
    gain = values["gain"] if "gain" in present else np.round(net + values["loss"], 10)
    loss = values["loss"] if "loss" in present else np.round(gain - net, 10)
    wrong = (gain < 0) | (loss < 0) | (np.abs(gain - loss - net) > 1e-6 * (1 + gain + loss))
    if wrong.any():
        row = int(wrong.argmax())
        seen = ", ".join(f"{name[role]} is {sheet.shown(row, part.roles[role])}" for role in present)
        raise InputError(
            f"{sheet.place(row, part.roles['net'])}: gain - loss is not the net payoff ({seen}), so one of "
            "these columns means something else. Name the right ones with columns= (--columns role=name), "
            "and the wrong one as none."
        )
    for role in {"gain", "loss"} - set(present):
        sheet.note(f"The {role} is worked out from {' and '.join(name.values())}.")
    return gain + 0.0, loss + 0.0


def loss_magnitudes(part: Part) -> Array:
    """Return the losses as sizes, whichever sign the file gives them."""
    sheet = part.sheet
    column = part.roles["loss"]
    loss = part.values["loss"]
    positive = loss > 0
    negative = loss < 0
    if positive.any() and negative.any():
        rare, usual = (int(rows.argmax()) for rows in sorted((positive, negative), key=np.sum))
        raise InputError(
            f"{sheet.place(rare, column)}: losses are positive in some rows and negative in others "
            f"({loss[rare]:g} here, {loss[usual]:g} at {sheet.place(usual, column)}). Give them all one sign."
        )
    if positive.any() or negative.any():
        sheet.note(f"Losses are written as {'positive' if positive.any() else 'negative'} numbers.")
    return np.abs(loss)
