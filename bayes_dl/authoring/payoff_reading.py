"""Gains and losses, from whichever amounts a file has."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.authoring.payoff_witnesses import check_against_other_columns
from bayes_dl.data.reading.cells import as_numbers, varies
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
            check_against_other_columns(part, self.naming)

    def payoff(self, frame: pd.DataFrame) -> pd.Series:
        return frame["gain"] - frame["loss"]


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
