"""Two fixed arms, four drifting ones, and four whose gains and losses drift apart."""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.data.trials import Trials
from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.bandit.paradigm import PARADIGM
from bayes_dl.paradigms.drift import drifted
from bayes_dl.paradigms.own_schedules import Drift, OwnSchedule
from bayes_dl.paradigms.payoffs import as_payoffs
from bayes_dl.paradigms.seen import seen_task

WIN_CHANCES = np.array([0.8, 0.2])
# Daw et al. (2006): each mean decays towards the centre, and diffuses.
DECAY, CENTRE, DIFFUSION, NOISE = 0.9836, 50, 2.8, 4


def _own(values: Array, arm: Array) -> Array:
    return np.asarray(values[..., np.arange(len(arm)), arm])


def _with_net(gain: Array, loss: Array) -> dict[str, Array]:
    return {"gain": gain, "loss": loss, "net": gain - loss}


def _two_arms(player: Player, rng: np.random.Generator) -> None:
    for _ in range(player.n_trials):
        won = WIN_CHANCES[player.choose("choice")] > rng.random(player.size)
        player.finish(**as_payoffs(np.where(won, 1.0, -1.0)))


def _restless(player: Player, rng: np.random.Generator) -> None:
    means = rng.normal(CENTRE, DIFFUSION / np.sqrt(1 - DECAY**2), (player.size, 4))
    for _ in range(player.n_trials):
        payoff = rng.normal(_own(means, player.choose("choice")), NOISE)
        player.finish(**as_payoffs(payoff.round().clip(1, 100)))
        means = rng.normal(DECAY * means + (1 - DECAY) * CENTRE, DIFFUSION)


def _gain_and_loss(player: Player, rng: np.random.Generator) -> None:
    chances = rng.uniform(0, 0.5, (2, player.size, 4))
    for _ in range(player.n_trials):
        gain, loss = 1.0 * (_own(chances, player.choose("choice")) > rng.random((2, player.size)))
        player.finish(**_with_net(gain, loss))
        chances = drifted(chances, 0, 0.5, rng)


FOUR_ARMS = PARADIGM._with_options(4)
TASKS = (
    Task(
        "two_arms", PARADIGM, 100, "two arms that win 1 with chances 0.8 and 0.2, and else lose 1", _two_arms
    ),
    Task("restless", FOUR_ARMS, 300, "four arms whose means drift, as in Daw et al. (2006)", _restless),
    Task(
        "gain_and_loss",
        FOUR_ARMS,
        200,
        "four arms whose chances to gain 1 and to lose 1 drift",
        _gain_and_loss,
    ),
)


def _own_drifts(runs: Runs) -> OwnSchedule:
    values, arms = runs.values, runs.layout.options
    apart = (values["gain"] * values["loss"])[runs.played].any()
    names = ("gain", "loss") if apart else ("net",)
    drifts = {name: Drift(runs, name, values["choice"], arms) for name in names}
    return OwnSchedule(drifts, {"choice": arms}, _with_net if apart else as_payoffs)


def seen(trials: Trials) -> Task:
    task: Task = seen_task(trials, estimate_own=_own_drifts)
    return task
