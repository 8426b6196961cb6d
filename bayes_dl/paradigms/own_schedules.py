"""Schedules that differ from person to person, such as drifts, and so can only be estimated.

The kind of process is assumed, and its size and speed are fitted to everyone's outcomes. A simulated person
faces a draw of the process given what the real one got. Choices do not bias this, since they depend only on
outcomes that were seen (Rubin 1976).
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import starts_afresh
from bayes_dl.stats.optimise import climb


class Process(Protocol):
    """What one outcome column follows. As text, it says what was estimated."""

    def deal(self, person: Array, rng: np.random.Generator) -> Array:
        """(step, lane, key): what each option would pay, in lanes that stand for these people."""


@dataclass(frozen=True, eq=False)
class OwnSchedule:
    """`as_outcomes` makes the task's columns from one value of each process."""

    processes: Mapping[str, Process]
    given: Mapping[str, int]
    as_outcomes: Callable[..., dict[str, Array]] = dict

    def __str__(self) -> str:
        each = "; ".join(f"{name} {process}" for name, process in self.processes.items())
        return f"each person's own, of an assumed kind: {each}"


def maximum(loglik: Callable[[Array], Array], start: list[float]) -> Array:
    """Of a function that takes many points (coordinate, point) at once, by forward differences."""
    step = 1e-6
    nudges = step * np.eye(len(start), len(start) + 1, 1)

    def with_slope(point: Array) -> tuple[Array, Array]:
        values = loglik(point + nudges)
        return values[:1], (values[1:, None] - values[0]) / step

    return climb(with_slope, np.array(start, dtype=float)[:, None], iterations=60)[0]


class Walk(NamedTuple):
    """A mean m <- centre + kept (m - centre) + a normal step, with SD `spread` in the long run."""

    centre: Array
    spread: Array
    kept: Array
    noise: Array


class Drift:
    """Each option's mean is a `Walk`, new wherever learning starts afresh. An outcome is the mean and noise.

    Where there are only two outcomes, the mean sets the chance of the higher one.
    """

    def __init__(self, runs: Runs, column: str, key: Array, keys: int) -> None:
        self._outcome, self._fresh = runs.values[column].T, starts_afresh(runs).T
        self._seen = (key.T[..., None] == np.arange(keys)) & runs.played.T[..., None]
        outcomes = runs.values[column][runs.played]
        self._values, mean, sd = np.unique(outcomes), outcomes.mean(), outcomes.std() or 1.0

        def walk_at(z: Array) -> Walk:
            return Walk(mean + sd * z[0], sd * np.exp(z[1]), expit(z[2]), sd * np.exp(z[3]))

        best = maximum(lambda z: self._filter(walk_at(z))[0] / len(outcomes), [0, -0.5, 3, -0.5])
        self.walk = walk_at(best[:, 0])
        _, means, variances = self._filter(walk_at(best))
        self._means, self._variances = np.array(means)[:, 0], np.array(variances)[:, 0]

    def _filter(self, walks: Walk) -> tuple[Array, list[Array], list[Array]]:
        """Kalman's filter: each walk's log-likelihood, and by step the moments (walk, person, key) so far."""
        centre, spread, kept, noise = (x[:, None, None] for x in walks)
        mean = variance = loglik = np.zeros((len(centre), *self._seen.shape[1:]))
        means, variances = [], []
        for outcome, seen, fresh in zip(self._outcome, self._seen, self._fresh, strict=True):
            carried = kept * ~fresh[:, None]
            mean, variance = carried * mean, carried**2 * (variance - spread**2) + spread**2
            error, total = outcome[:, None] - centre - mean, variance + noise**2
            loglik = loglik - seen * (np.log(total) + error**2 / total) / 2
            rate = seen * variance / total
            means.append(mean := mean + rate * error)
            variances.append(variance := (1 - rate) * variance)
        return loglik.sum(axis=(1, 2)), means, variances

    def deal(self, person: Array, rng: np.random.Generator) -> Array:
        """By sampling backwards from the filter (Carter & Kohn 1994)."""
        centre, spread, kept, noise = self.walk
        drawn = rng.standard_normal((len(self._means), len(person), self._means.shape[2]))
        later, carried = np.zeros(drawn.shape[1:]), np.zeros((len(person), 1))
        for step in reversed(range(len(drawn))):
            mean, variance = self._means[step, person], self._variances[step, person]
            pull = carried * variance / (carried**2 * (variance - spread**2) + spread**2)
            sd = np.sqrt((variance * (1 - pull * carried)).clip(0))
            later = drawn[step] = mean + pull * (later - carried * mean) + sd * drawn[step]
            carried = kept * ~self._fresh[step, person, None]
        low, high = self._values[[0, -1]]
        if len(self._values) <= 2:
            is_high = np.asarray(rng.uniform(low, high, drawn.shape) < centre + drawn)
            return np.where(is_high, float(high), float(low))
        return np.asarray(rng.normal(centre + drawn, noise).clip(low, high))

    def __str__(self) -> str:
        centre, spread, kept, _ = self.walk
        step = spread * math.sqrt(1 - kept**2)
        return f"drifts round {centre:.2g} with SD {spread:.2g}, by steps of {step:.2g}"
