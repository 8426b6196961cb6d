"""Gains and losses, from whichever amounts a file has."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import each, is_blank, readings, varies
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.reading.naming import column_option, key
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError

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
                i for i in nets if varies(cells[i], ids) and _numbers(sheet, cells[i]) is not None
            ]

    def check_roles(self, part: Part, named: set[str]) -> None:
        super().check_roles(part, named)
        name = part.name(self.naming.choice)
        if re.search("(^|is|resp|choice)(corr|acc(?!e))", key(name)):
            doubt = f"{name!r} sounds like whether the choice was right. The models need which option it was."
            part.sheet.warn("accuracy", doubt)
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
            self._compare_with_spare_columns(part)
            if part.net_only and not (part.values["loss"] > 0).any():
                _doubt_unread_losses(part)

    def payoff(self, frame: pd.DataFrame) -> pd.Series:
        return frame["gain"] - frame["loss"]

    def _compare_with_spare_columns(self, part: Part) -> None:
        """A second amount, or a running total, shows whether the right columns were taken."""
        sheet, gain, loss = part.sheet, part.values["gain"], part.values["loss"]
        order = part.order
        gain, loss, net = gain[order], loss[order], (gain - loss)[order]
        taken = " and ".join(repr(part.name(role)) for role in AMOUNT_NAMES if role in part.roles)
        signs = {"gain": gain, "loss": loss}
        for role, own, other in (("gain", gain, loss), ("loss", loss, gain)):
            if role in part.roles and not part.net_only and set(own) == {0, 1} and other.max() >= 10:
                sheet.warn(
                    "flag",
                    f"{part.name(role)!r} in {sheet.name} is only 0 or 1, beside amounts up to "
                    f"{other.max():g}. It may say whether there was a {role}, and not its size. Name that "
                    f"with {column_option(role)}.",
                )
        columns = {i: _numbers(sheet, cells) for i, _, cells in part.spare() if len(order) >= 10}
        spare = {i: v for i, v in columns.items() if v is not None and not np.isnan(v[order]).any()}
        signed = [v[order] for v in spare.values() if v[order].min() < 0 and len(set(v[order])) > 2]
        for i, column in spare.items():
            values, change = column[order], part.changes(column)
            kinds, role = len(set(values)), self.naming.role_of(sheet.header[i]) or ""
            # A total may be written after the trial or before it.
            steps = np.append(np.nan, change), np.append(change, np.nan)
            matches = [(np.abs(step - net) < 1e-6) & (net != 0) for step in steps]
            step, same = max(zip(steps, matches, strict=True), key=lambda pair: pair[1].sum())
            total = kinds >= 10 and len(set(net[same])) > 1 and same.sum() > 0.4 * (net != 0).sum()
            # It may instead add up a payoff in a column that was not taken.
            total |= kinds >= 10 and any(np.isclose(steps[0], other).mean() > 0.9 for other in signed)
            # A net hides what a card both won and lost, so its real parts may be larger than its signs.
            hidden = part.net_only and role in signs and (np.abs(values) >= signs[role]).all()
            rival = kinds > 2 and role in AMOUNT_NAMES and not hidden
            agreements = (_agreement(seen, own) for seen in (values, *steps) for own in (net, gain, loss))
            if not (total or rival) or any(share > 0.95 for share in agreements):
                continue
            if total:
                row = order[(~np.isclose(step, net) & ~np.isnan(step)).argmax()]
                sheet.warn(
                    "total",
                    f"{sheet.place(row, i)} looks like a running total, but does not move by the payoff in "
                    f"{taken}. Check that those are the right columns.",
                )
            else:
                sheet.warn(
                    "rival",
                    f"The column {sheet.header[i]!r} of {sheet.name} disagrees with {taken}: it is not their "
                    "gain, loss, net or total. Check which columns hold what people saw.",
                )


def _doubt_unread_losses(part: Part) -> None:
    """The payoff is never negative, but another column marks losses on trials that paid."""
    for _, name, cells in part.spare():
        values = _numbers(part.sheet, cells)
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
            part.sheet.warn("unread", doubt)


def _agreement(seen: Array, own: Array) -> float:
    """Return the share of the non-zero amounts that another column repeats, in any sign and unit."""
    rows = ~np.isnan(seen) & ((own != 0) | (seen != 0))
    both = rows & (own != 0) & (seen != 0)
    if not both.any():
        return 0.0
    return float(np.isclose(seen[rows], own[rows] * np.median(seen[both] / own[both])).mean())


def _numbers(sheet: Sheet, cells: Array) -> Array | None:
    """Return a column as numbers, or None if it holds anything but numbers and blanks."""
    # pandas is much the quicker for plain numbers, of which reaction times have many.
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    rest = ~np.isfinite(values)
    reading = readings(sheet, [text for text in set(cells[rest]) if not is_blank(text)])[0]
    values[rest] = each(reading.get, cells[rest], float)
    return None if None in reading.values() else np.asarray(values)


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
