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
from bayes_dl.modelling.behaviour import starts_afresh
from bayes_dl.modelling.column import key_of
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats.optimise import batched_bfgs

DRIFT_STEP = 0.025


class Process(Protocol):
    """What one outcome column follows. As text, it says what was estimated."""

    def deal(self, person: Array, rng: np.random.Generator) -> Array:
        """Return what each option would pay, as (step, lane, key), in lanes that stand for these people."""


@dataclass(frozen=True, eq=False)
class OwnSchedule:
    """A process for each outcome that differs between people.

    Attributes:
        given: The number of labels of each column on which the outcomes depend.
        as_outcomes: Makes the task's columns from one value of each process, passed by name.
    """

    processes: Mapping[str, Process]
    given: Mapping[str, int]
    as_outcomes: Callable[..., dict[str, Array]] = dict

    def __str__(self) -> str:
        each = "; ".join(f"{name} {process}" for name, process in self.processes.items())
        return f"each person's own, of an assumed kind: {each}"


class OwnDealer:
    """Hands out what each person's own schedule pays. Past the end of their run, it starts over."""

    def __init__(
        self, schedule: OwnSchedule, person: Array, lengths: Array, rng: np.random.Generator
    ) -> None:
        self._schedule = schedule
        self._lengths = lengths
        self._dealt = {name: process.deal(person, rng) for name, process in schedule.processes.items()}

    def next(self, known: Mapping[str, Array], step: int) -> dict[str, Array]:
        """Return the outcomes that follow what is known of this step of the run."""
        key = key_of(self._schedule.given, known)
        place = (step % self._lengths, np.arange(len(self._lengths)), key)
        return self._schedule.as_outcomes(**{name: values[place] for name, values in self._dealt.items()})


def drifted(chances: Array, low: float, high: float, rng: np.random.Generator) -> Array:
    """Take one step of a Gaussian random walk that reflects at both ends."""
    return np.asarray(high - np.abs(high - low - np.abs(rng.normal(chances, DRIFT_STEP) - low)))


def maximum(loglik: Callable[[Array], Array], start: list[float]) -> Array:
    """Find the maximum of a function that takes many points at once, as (coordinate, point)."""
    step = 1e-6
    nudges = step * np.eye(len(start), len(start) + 1, 1)

    def with_slope(point: Array) -> tuple[Array, Array]:
        values = loglik(point + nudges)
        return values[:1], (values[1:, None] - values[0]) / step

    return batched_bfgs(with_slope, np.array(start, dtype=float)[:, None], iterations=60)[0]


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
        self._outcome = runs.values[column].T
        self._fresh = starts_afresh(runs).T
        self._seen = (key.T[..., None] == np.arange(keys)) & runs.played.T[..., None]
        outcomes = runs.values[column][runs.played]
        self._values = np.unique(outcomes)
        mean = outcomes.mean()
        sd = outcomes.std() or 1.0

        def walk_at(z: Array) -> Walk:
            return Walk(mean + sd * z[0], sd * np.exp(z[1]), expit(z[2]), sd * np.exp(z[3]))

        best = maximum(lambda z: self._filter(walk_at(z))[0] / len(outcomes), [0, -0.5, 3, -0.5])
        self.walk = walk_at(best[:, 0])
        _, means, variances = self._filter(walk_at(best))
        self._means = np.array(means)[:, 0]
        self._variances = np.array(variances)[:, 0]

    def _filter(self, walks: Walk) -> tuple[Array, list[Array], list[Array]]:
        """Run Kalman's filter. Returns each walk's log-likelihood, and each step's means and variances."""
        centre, spread, kept, noise = (x[:, None, None] for x in walks)
        mean = variance = loglik = np.zeros((len(centre), *self._seen.shape[1:]))
        means = []
        variances = []
        for outcome, seen, fresh in zip(self._outcome, self._seen, self._fresh, strict=True):
            carried = kept * ~fresh[:, None]
            mean = carried * mean
            variance = carried**2 * (variance - spread**2) + spread**2
            error = outcome[:, None] - centre - mean
            total = variance + noise**2
            loglik = loglik - seen * (np.log(total) + error**2 / total) / 2
            rate = seen * variance / total
            mean = mean + rate * error
            variance = (1 - rate) * variance
            means.append(mean)
            variances.append(variance)
        return loglik.sum(axis=(1, 2)), means, variances

    def deal(self, person: Array, rng: np.random.Generator) -> Array:
        """Draw the walks by sampling backwards from the filter (Carter & Kohn 1994)."""
        centre, spread, kept, noise = self.walk
        drawn = rng.standard_normal((len(self._means), len(person), self._means.shape[2]))
        later = np.zeros(drawn.shape[1:])
        carried = np.zeros((len(person), 1))
        for step in reversed(range(len(drawn))):
            mean = self._means[step, person]
            variance = self._variances[step, person]
            pull = carried * variance / (carried**2 * (variance - spread**2) + spread**2)
            sd = np.sqrt((variance * (1 - pull * carried)).clip(0))
            later = mean + pull * (later - carried * mean) + sd * drawn[step]
            drawn[step] = later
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
