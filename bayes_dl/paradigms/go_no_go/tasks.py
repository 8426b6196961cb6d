"""Cues 1 to 4 are go to win, no-go to win, go to avoid a loss, and no-go to avoid one."""

import numpy as np

from bayes_dl.modelling.task import Player, Task, shuffled
from bayes_dl.paradigms.go_no_go.paradigm import PARADIGM

RIGHT_ACTION, WORSE_OUTCOME = np.array([1, 0, 1, 0]), np.array([0, 0, -1, -1])
VALIDITY = 0.8


def _orthogonal(player: Player, rng: np.random.Generator) -> None:
    for cue in shuffled(player, len(RIGHT_ACTION), player.n_trials, rng):
        right = player.choose("press", cue=cue) == RIGHT_ACTION[cue]
        better = rng.random(player.size) < np.where(right, VALIDITY, 1 - VALIDITY)
        player.finish(outcome=WORSE_OUTCOME[cue] + better)


TASKS = (
    Task(
        "go_no_go",
        PARADIGM,
        240,
        "four shuffled cues; the right action gives the better outcome with chance 0.8",
        _orthogonal,
    ),
)
