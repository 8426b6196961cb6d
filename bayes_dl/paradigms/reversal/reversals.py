"""When the options swapped. Files rarely say, so it is inferred with a two-state hidden Markov model."""

import numpy as np
from scipy.special import expit

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import starts_afresh
from bayes_dl.paradigms.own_schedules import maximum

# What `better_option` assumes: how often it wins, and the chance of a reversal on any trial.
WIN_CHANCE, HAZARD = 0.75, 0.03


def _hazards(runs: Runs, hazard: Array) -> Array:
    """(trial, setting, run): the chance of a swap just before this trial. A fresh start forgets all."""
    return np.where(starts_afresh(runs).T[:, None], 0.5, hazard[:, None])


def _filter(runs: Runs, win_chance: Array, hazard: Array) -> tuple[Array, Array]:
    """Each setting's log-likelihood, and (trial, setting, run) the chance so far that option 2 is better."""
    for_second = ((runs.values["choice"] == 1) == (runs.values["net"] > 0)).T[:, None]
    if_second = np.where(for_second, win_chance[:, None], 1 - win_chance[:, None])
    if_second = np.where(runs.played.T[:, None], if_second, 0.5)
    beliefs, chances = np.empty((2, *if_second.shape))
    belief = np.full(if_second.shape[1:], 0.5)
    for trial, swap in enumerate(_hazards(runs, hazard)):
        belief = belief + swap * (1 - 2 * belief)
        chances[trial] = belief * if_second[trial] + (1 - belief) * (1 - if_second[trial])
        beliefs[trial] = belief = belief * if_second[trial] / chances[trial]
    return np.log(chances).sum(axis=(0, 2)), beliefs


def _given_next(belief: Array, swap: Array, second_next: Array | int) -> Array:
    """The chance that option 2 was better, once it is known whether it is on the next trial."""
    follows = np.where(second_next, 1 - swap, swap)
    return np.asarray(belief * follows / (belief * follows + (1 - belief) * (1 - follows)))


def better_option(runs: Runs) -> Array:
    """(run, trial): the likelier better option, with hindsight from the whole run's outcomes."""
    hazard = np.array([HAZARD])
    beliefs, swaps = _filter(runs, np.array([WIN_CHANCE]), hazard)[1][:, 0], _hazards(runs, hazard)[:, 0]
    for trial in reversed(range(runs.width - 1)):
        if_first, if_second = (_given_next(beliefs[trial], swaps[trial + 1], option) for option in (0, 1))
        beliefs[trial] = if_first + beliefs[trial + 1] * (if_second - if_first)
    return np.asarray(beliefs.T > 0.5)


class Reversals:
    """The process, with its two chances fitted. The amounts won and lost are resampled from those seen."""

    def __init__(self, runs: Runs) -> None:
        net = runs.values["net"][runs.played]
        best = expit(maximum(lambda z: _filter(runs, *expit(z))[0] / len(net), [1, -3]))
        self.win_chance, self.hazard = best[:, 0]
        self._beliefs, self._swaps = _filter(runs, *best)[1][:, 0], _hazards(runs, best[1])[:, 0]
        self._wins, self._losses = net[net > 0], net[net <= 0]

    def deal(self, person: Array, rng: np.random.Generator) -> Array:
        second = np.empty((len(self._beliefs), len(person)), dtype=bool)
        chance = self._beliefs[-1, person]
        for trial in reversed(range(len(second))):
            second[trial] = rng.random(len(person)) < chance
            chance = _given_next(self._beliefs[trial - 1, person], self._swaps[trial, person], second[trial])
        chances = np.where(second[..., None] == np.arange(2), self.win_chance, 1 - self.win_chance)
        won = rng.random(chances.shape) < chances
        return np.where(won, rng.choice(self._wins, won.shape), rng.choice(self._losses, won.shape))

    def __str__(self) -> str:
        return (
            f"is a win with chance {self.win_chance:.2f} on the better option, "
            f"which changes about every {1 / self.hazard:.0f} trials"
        )
