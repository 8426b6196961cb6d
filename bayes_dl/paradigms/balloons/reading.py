"""How files of the balloon task are written."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bayes_dl.data.reading.conventions import NO, YES, Conventions, Part
from bayes_dl.data.reading.naming import if_missed, key
from bayes_dl.data.trials import Trials

# Each pump is a step of the likelihood. The standard balloon takes at most 128.
MAX_PUMPS = 512


class Reading(Conventions):
    names = {
        "pumps": "npumps numpumps pumpcount numberofpumps",
        "explosion": "explode exploded burst pop popped",
    }
    codes = {"explosion": (NO, YES)}
    telltale_names = "n?pumps|explosion|exploded|popped"

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            pumps = part.values["pumps"]
            part.refuse(
                part.played & ((pumps != np.floor(pumps)) | (pumps > MAX_PUMPS)),
                "pumps",
                f"is not a whole number of pumps from 0 to {MAX_PUMPS}. {if_missed('CODE')}",
            )
            burst = part.values["explosion"] == 1
            part.refuse(
                burst & (pumps == 0), "pumps", "pumps cannot burst a balloon. Count the one that burst it."
            )
            if (
                re.search("cash|collect|bank", key(part.name("explosion")))
                and "explosion" not in self.options
            ):
                part.sheet.doubt(
                    "cashed",
                    f"In {part.name('explosion')!r}, 1 is read as a burst. If it means cashing in, "
                    "give options={'explosion': [1, 0]} (--options explosion=1,0).",
                )

    def doubts(self, trials: Trials) -> Iterator[str]:
        if trials._frame["explosion"].nunique() < 2:
            yield "Either no balloon burst, or all did. Check the column of explosions."
        steps = trials._frame.groupby(["participant", "task"])["pumps"].diff().dropna()
        if len(steps) >= 20 and (steps == 1).mean() > 0.6:
            yield "The pumps mostly rise by 1. If each row is a pump, keep only the last row of each balloon."
