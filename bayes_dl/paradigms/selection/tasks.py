"""The training phase: three pairs of different difficulty."""

import numpy as np

from bayes_dl.modelling.task import Player, Task, shuffled
from bayes_dl.paradigms.selection.paradigm import PARADIGM

WIN_CHANCES = np.array([[0.8, 0.2], [0.7, 0.3], [0.6, 0.4]])


def _training(player: Player, rng: np.random.Generator) -> None:
    for pair in shuffled(player, len(WIN_CHANCES), 60, rng):
        symbol = player.choose("choice", pair=pair)
        player.finish(reward=rng.random(player.size) < WIN_CHANCES[pair, symbol])


TASKS = (
    Task(
        "selection",
        PARADIGM,
        360,
        "pairs that win 80:20, 70:30 and 60:40, in shuffled blocks of 60",
        _training,
    ),
)
