"""One reversal, half way through."""

import numpy as np

from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.payoffs import as_payoffs
from bayes_dl.paradigms.reversal.paradigm import PARADIGM

WIN_CHANCE = 0.7


def _one_reversal(player: Player, rng: np.random.Generator) -> None:
    for trial in range(player.n_trials):
        choice = player.choose("choice")
        if trial == 0:
            first_pick = choice
        on_better = (choice == first_pick) == (trial < player.n_trials / 2)
        won = rng.random(player.size) < np.where(on_better, WIN_CHANCE, 1 - WIN_CHANCE)
        player.finish(**as_payoffs(np.where(won, 1.0, -1.0)))


TASKS = (
    Task(
        "reversal",
        PARADIGM,
        80,
        "the option picked first wins with chance 0.7, the other 0.3; they swap half way",
        _one_reversal,
    ),
)
