"""A fixed list of offers, in shuffled order."""

import itertools

import numpy as np

from bayes_dl.modelling.task import Player, Task, shuffled
from bayes_dl.paradigms.discounting.paradigm import PARADIGM

SOONER = 10
AMOUNTS, DELAYS = np.array(
    list(itertools.product(np.geomspace(10.5, 50, 9).round(1), [1, 6, 15, 28, 85, 170]))
).T


def _offers(player: Player, rng: np.random.Generator) -> None:
    for offer in shuffled(player, len(AMOUNTS), len(AMOUNTS), rng):
        player.choose(
            "choice",
            amount_sooner=SOONER,
            delay_sooner=0,
            amount_later=AMOUNTS[offer],
            delay_later=DELAYS[offer],
        )
        player.finish()


TASKS = (
    Task(
        "discounting",
        PARADIGM,
        2 * len(AMOUNTS),
        "10 now against 10.5 to 50 after 1 to 170 days; 54 offers",
        _offers,
    ),
)
