"""Each balloon bursts at a pump that is equally likely to be any up to a limit."""

from functools import partial

import numpy as np

from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError
from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.balloons.paradigm import PARADIGM
from bayes_dl.paradigms.seen import seen_runs

FEWEST_BURSTS = 10


def _inflate(limit: int, player: Player, rng: np.random.Generator) -> None:
    opportunity = np.ones(player.size)
    while player.playing.any():
        pump = player.choose("pump", opportunity=opportunity)
        burst = (pump == 1) & (rng.random(player.size) < 1 / (limit + 1 - opportunity))
        ended = burst | (pump == 0)
        player.finish(burst=burst, ends_trial=ended)
        opportunity = np.where(ended, 1, opportunity + 1)


def _task(name: str, balloons: int, limit: int, remark: str = "") -> Task:
    origin = f"the bursting pump is uniform from 1 to {limit}{remark}"
    return Task(name, PARADIGM, balloons, origin, partial(_inflate, limit), _steps_per_trial=limit)


TASKS = (_task("balloons", 30, 128),)


def seen(trials: Trials) -> Task:
    """A balloon bursts on a given pump with chance 1 / N, and survives n pumps with chance 1 - n / N."""
    rows = trials.to_frame().dropna(subset="pumps")
    burst, pumps = (rows["explosion"] == "1").to_numpy(), rows["pumps"].to_numpy()
    if burst.sum() < FEWEST_BURSTS:
        raise InputError(f"The schedule of {trials.tasks[0]} cannot be inferred from {burst.sum()} bursts.")
    limits = np.arange(int((pumps + ~burst).max()), 2 * int(pumps.sum() / burst.sum() + pumps.max()) + 2)
    survived, times = np.unique(pumps[~burst], return_counts=True)
    loglik = np.log1p(-survived / limits[:, None]) @ times - burst.sum() * np.log(limits)
    remark = ", a shape that is assumed and a limit that is estimated from the data"
    return _task(
        trials.tasks[0], max(2, int(seen_runs(trials).n_trials.max())), int(limits[loglik.argmax()]), remark
    )
