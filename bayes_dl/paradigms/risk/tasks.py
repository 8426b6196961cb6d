"""The mixed gambles of Sokol-Hessner et al. (2009), and gambles without a loss, in shuffled order."""

import numpy as np

from bayes_dl.modelling.task import Player, Task, shuffled
from bayes_dl.paradigms.risk.paradigm import PARADIGM

MIXED = [(gain, gain * eighths / 8, 0) for gain in (2, 4, 5, 6, 8, 9, 10, 12) for eighths in range(2, 17)]
GAINS_ONLY = [(sure * times, 0, sure) for sure in (1, 3, 6, 10) for times in (1.5, 1.8, 2, 2.4, 3)]
OFFERS = np.array(MIXED + GAINS_ONLY)


def _offers(player: Player, rng: np.random.Generator) -> None:
    for offer in shuffled(player, len(OFFERS), len(OFFERS), rng):
        gain, loss, sure = OFFERS[offer].T
        player.choose("gamble", gain=gain, loss=loss, cert=sure)
        player.finish()


TASKS = (
    Task(
        "risk",
        PARADIGM,
        len(OFFERS),
        "120 mixed gambles against 0, and 20 gains against a sure amount",
        _offers,
    ),
)
