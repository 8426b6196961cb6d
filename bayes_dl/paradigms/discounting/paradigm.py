"""Two amounts with their delays, and the choice. The picture: the discount curve."""

from collections.abc import Mapping

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary
from bayes_dl.modelling.paradigm import Column, Paradigm

MOST_DELAYS = 12


class Discounting(Paradigm):
    _picture = Picture("Worth now of a later amount", "Days of extra waiting")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        """The ratio sooner / later at which choices turn, with no model: the area under P(later | ratio)."""
        values, found = runs.values, {}
        wait = values["delay_later"] - values["delay_sooner"]
        if len(np.unique(wait)) > MOST_DELAYS:
            wait = 2 ** np.log2(wait.clip(1)).round()
        ratio = (values["amount_sooner"] / values["amount_later"].clip(1e-300)).clip(0, 1)
        for days in np.unique(wait[runs.played]).tolist():
            here = runs.played & (wait == days)
            order = np.argsort(np.where(here, ratio, np.inf), axis=1, kind="stable")
            ratios, later, here = (np.take_along_axis(x, order, 1) for x in (ratio, chosen["choice"], here))
            # Each offer stands for the ratios nearer to it than to its neighbours.
            edges = np.where(here[:, 1:], (ratios[:, 1:] + ratios[:, :-1]) / 2, 1)
            widths = np.diff(edges, axis=1, prepend=0, append=1)
            found["worth", days] = np.where(here[:, 0], (widths * later).sum(axis=1), np.nan)
        return found


AMOUNT, DELAY = Column("shown", amount=True), Column("shown")
PARADIGM = Discounting(
    "discounting",
    {
        "amount_sooner": AMOUNT,
        "delay_sooner": DELAY,
        "amount_later": AMOUNT,
        "delay_later": DELAY,
        "choice": Column("choice", ("sooner", "later")),
    },
)
