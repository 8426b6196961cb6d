"""One reversal, half way through."""

import numpy as np

from bayes_dl.data.runs import Runs
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError
from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.own_schedules import OwnSchedule
from bayes_dl.paradigms.payoffs import as_payoffs
from bayes_dl.paradigms.reversal.paradigm import PARADIGM
from bayes_dl.paradigms.reversal.reversals import Reversals
from bayes_dl.paradigms.seen import seen_task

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


def _own_reversals(runs: Runs) -> OwnSchedule:
    if runs.layout.options != 2:
        raise InputError("Each person's own reversals can be inferred only between two options.")
    return OwnSchedule({"net": Reversals(runs)}, {"choice": 2}, as_payoffs)


def seen(trials: Trials) -> Task:
    task: Task = seen_task(trials, estimate_own=_own_reversals)
    return task
