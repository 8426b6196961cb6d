"""A gamble's gain and loss, a sure amount, and the choice. The picture: gambling, by what is risked."""

from collections.abc import Mapping

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, means_by_level
from bayes_dl.modelling.paradigm import Column, Paradigm

RATIOS = np.arange(1, 9) / 4


class Risk(Paradigm):
    _picture = Picture("Share of gambles taken", "Amount risked / amount to be won")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        gain, loss, sure = (runs.values[name] for name in ("gain", "loss", "cert"))
        # Someone who goes by expected value gambles below 1.
        ratio = (sure + loss) / (gain - sure).clip(1e-300)
        level = np.searchsorted(RATIOS[:-1] + 1e-9, ratio)
        found: Summary = {}
        for name, kind in {"mixed gambles": loss > 0, "gains only": loss == 0}.items():
            found |= means_by_level(name, chosen["gamble"], runs.played & kind, level, RATIOS.tolist())
        return found


AMOUNT = Column("shown", amount=True)
PARADIGM = Risk(
    "risk", {"gain": AMOUNT, "loss": AMOUNT, "cert": AMOUNT, "gamble": Column("choice", ("sure", "gamble"))}
)
