"""How files of the play-or-pass IGT are written."""

from collections.abc import Sequence

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import code_of, each
from bayes_dl.data.reading.conventions import CHOICE_NAMES, NO, YES, Part
from bayes_dl.paradigms.payoff_reading import OUTCOME_NAMES, InDollars


class Reading(InDollars):
    names = {
        "deck": "card cardname deckname offered offereddeck deckoffered shown presented presenteddeck stim",
        "play": f"{CHOICE_NAMES} played playpass playorpass cardplay act action ydata",
        "outcome": f"{OUTCOME_NAMES} money rewlos",
    }
    codes = {"play": (f"{NO} 2 passed", f"{YES} played")}
    timeouts = {"play": "pass"}
    prefixes = "deck|card|pile"
    telltale_names = "(deck|card)?(offered|presented|shown)(deck|card)?|(deck|card)?play(ed)?|play(or)?pass"
    telltale_values = ({"play", "pass"},)

    def with_outcome(self, part: Part) -> Array:
        filled = each(code_of, part.cells("outcome"), object) != ""
        return np.asarray(part.played & ((part.values["play"] == 1) | filled))

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            passed, outcome = part.values["play"] == 0, np.nan_to_num(part.values["outcome"])
            if not outcome[~passed].any():
                part.refuse(
                    passed & (outcome != 0),
                    "outcome",
                    "follows a pass, and no play pays anything. Give the file's codes for pass and play, in "
                    "that order, with options=[...] (--options PASS,PLAY).",
                )
            paid = np.flatnonzero(passed & (outcome != 0))
            for row in paid[np.unique(part.run[paid], return_index=True)[1]]:  # The first of each run.
                doubt = (
                    f"{part.sheet.place(row)} is a pass with a payoff. Such payoffs count as 0. Check that "
                    f"{part.name('play')!r} says whether the card was played."
                )
                part.sheet.doubt("passes", doubt, repr(part.values["participant"][row]), part.runs([row]))
            part.values["outcome"][passed] = 0.0
