"""How files of the balloon task are written."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_dl.data.reading.conventions import NO, YES, Conventions, Part
from bayes_dl.data.reading.naming import option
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
                f"is not a whole number of pumps from 0 to {MAX_PUMPS}. Correct it, or give "
                f"{option('missing', 'CODE')} if it marks a missed balloon.",
            )
            burst = part.values["explosion"] == 1
            part.refuse(
                burst & (pumps == 0), "pumps", "pumps cannot burst a balloon. Count the one that burst it."
            )

    def doubts(self, trials: Trials) -> Iterator[str]:
        if trials._frame["explosion"].nunique() < 2:
            yield "Either no balloon burst, or all did. Check the column of explosions."
