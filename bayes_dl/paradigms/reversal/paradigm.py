"""One of two options, then its gain or loss. The picture: accuracy round a reversal."""

from collections.abc import Mapping

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, means_by_level, previous
from bayes_dl.modelling.paradigm import Column, numbered
from bayes_dl.paradigms.payoffs import PAYOFF, Payoffs

BEFORE, AFTER = 5, 10
# What `better_option` assumes: how often it wins, and the chance of a reversal on any trial.
WIN_CHANCE, HAZARD = 0.75, 0.03


def better_option(runs: Runs) -> Array:
    """Which option was the better one on each trial, judged with hindsight from the whole run's outcomes.

    Files rarely say. This is the likelier state of a two-state hidden Markov model, by forward-backward.
    """
    for_second = (runs.values["choice"] == 1) == (runs.values["net"] > 0)
    evidence = np.where(for_second, 1, -1) * np.log(WIN_CHANCE / (1 - WIN_CHANCE)) * runs.played
    log_odds = evidence.copy()
    for order in (range(runs.width), reversed(range(runs.width))):
        carried = np.zeros(len(runs))
        for trial in order:
            log_odds[:, trial] += carried
            odds = np.exp(carried + evidence[:, trial])
            carried = np.log((odds * (1 - HAZARD) + HAZARD) / (odds * HAZARD + 1 - HAZARD))
    return np.asarray(log_odds > 0)


class Reversal(Payoffs):
    _picture = Picture("Choices of the better option", "Trials from a reversal, inferred from the outcomes")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        better, trial = better_option(runs), np.arange(runs.width)
        reverses = (better != previous(better)) & (trial > 0) & runs.played
        since = trial - np.maximum.accumulate(np.where(reverses, trial, -runs.width - AFTER), axis=1)
        until = (
            trial
            - np.minimum.accumulate(np.where(reverses, trial, 2 * runs.width + BEFORE)[:, ::-1], axis=1)[
                :, ::-1
            ]
        )
        distance = np.where(
            (since < AFTER) & (since <= -until), since, np.where(until >= -BEFORE, until, since)
        )
        correct = chosen["choice"] == better
        return means_by_level("accuracy", correct, runs.played, distance + BEFORE, range(-BEFORE, AFTER))


PARADIGM = Reversal("reversal", {"choice": Column("choice", numbered(2)), "gain": PAYOFF, "loss": PAYOFF})
