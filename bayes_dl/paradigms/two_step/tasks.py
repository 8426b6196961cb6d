"""Fixed transitions, and four chances of reward that drift."""

import numpy as np

from bayes_dl.data.runs import Runs
from bayes_dl.data.trials import Trials
from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.drift import drifted
from bayes_dl.paradigms.own_schedules import Drift, OwnSchedule
from bayes_dl.paradigms.schedules import key_of
from bayes_dl.paradigms.seen import seen_task
from bayes_dl.paradigms.two_step.paradigm import PARADIGM

COMMON, LOWEST, HIGHEST = 0.7, 0.25, 0.75


def _drifting(player: Player, rng: np.random.Generator) -> None:
    everyone, chances = np.arange(player.size), rng.uniform(LOWEST, HIGHEST, (player.size, 2, 2))
    for _ in range(player.n_trials):
        first = player.choose("choice1")
        state = np.where(rng.random(player.size) < COMMON, first, 1 - first)
        second = player.choose("choice2", state=state)
        player.finish(reward=rng.random(player.size) < chances[everyone, state, second])
        chances = drifted(chances, LOWEST, HIGHEST, rng)


TASKS = (
    Task(
        "two_step",
        PARADIGM,
        201,
        "transitions of 0.7, and chances of reward that drift from 0.25 to 0.75",
        _drifting,
    ),
)


def _own_drifts(runs: Runs) -> OwnSchedule:
    given = {"state": 2, "choice2": 2}
    return OwnSchedule({"reward": Drift(runs, "reward", key_of(given, runs.values), 4)}, given)


def seen(trials: Trials) -> Task:
    task: Task = seen_task(trials, estimate_own=_own_drifts)
    return task
