"""One of two options, then its gain or loss. The picture: accuracy round a reversal."""

from collections.abc import Mapping

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, means_by_level, previous, starts_afresh
from bayes_dl.modelling.paradigm import Column, numbered
from bayes_dl.paradigms.payoffs import PAYOFF, Payoffs
from bayes_dl.paradigms.reversal.reversals import better_option

BEFORE, AFTER = 5, 10


class Reversal(Payoffs):
    _picture = Picture("Choices of the better option", "Trials from an inferred reversal")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        better, trial = better_option(runs), np.arange(runs.width)
        reverses = (better != previous(better)) & ~starts_afresh(runs) & runs.played
        last = np.maximum.accumulate(np.where(reverses, trial, -np.inf), axis=1)
        coming = np.minimum.accumulate(np.where(reverses, trial, np.inf)[:, ::-1], axis=1)[:, ::-1]
        since, until = trial - last, coming - trial
        # A trial between two close reversals counts for the nearer one.
        distance = np.where((until <= BEFORE) & (until < since), -until, since)
        correct = chosen["choice"] == better
        return means_by_level("accuracy", correct, runs.played, distance + BEFORE, range(-BEFORE, AFTER))


PARADIGM = Reversal("reversal", {"choice": Column("choice", numbered(2)), "gain": PAYOFF, "loss": PAYOFF})
