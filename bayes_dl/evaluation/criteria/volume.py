"""The volume in MDL: the integral over the ranges of sqrt(det I), with I the Fisher information per trial."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.evaluation.playing import play
from bayes_dl.modelling.runs import Runs
from bayes_dl.modelling.task import Task
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, adapt_proposal
from bayes_dl.stats.importance import log_mean_error, log_mean_exp, pareto_smooth
from bayes_dl.stats.mixture import Mixture

SAMPLING = ImportanceSettings(fitting_ess_per_dim=25, flattening=0.8, points=1024, most_rounds=3)
# A first pass with a larger error than this is followed by rounds that adapt. The last has more points.
GOOD_ERROR = 0.03
LAST_POINTS = 2048
# Runs simulated at each point, and the fewer that show how much the result depends on their number.
RUNS = 24
FEW_RUNS = 8
# Points whose runs are simulated at once, and the fewer whose much larger traces are held at once.
PLAYED_AT_ONCE = 128
TRACED_AT_ONCE = 8
# Further out, a parameter is too near its bound for a finite difference.
FURTHEST = 3.9
# Stands for the log of 0 where an infinity would give NaN.
LOG_ZERO = -1e6


class Volume(NamedTuple):
    """The log volume, its Monte Carlo error and the Pareto k of its weights, each by length of run."""

    log_volume: Array
    error: Array
    pareto_k: Array


def volume(definition: Definition, task: Task, lengths: Array, rng: np.random.Generator) -> Volume | None:
    """Estimate the volume by importance sampling. Return None if the information is singular everywhere.

    The points are on a scale on which standard normal ones have the arcsine distribution. That is the first
    proposal, because information piles up at the bounds. With decay learning most of it sits in one corner,
    which the later proposals move to. Where rare runs hold most of the information, a mean over few runs
    makes the volume too low. So the error includes the change from FEW_RUNS to RUNS.
    """
    k = len(definition.parameters)
    arcsine = Mixture.independent(np.zeros(k), np.ones(k))
    points = _latin_hypercube(k, SAMPLING.points, rng)
    from_few, log_weights = _log_integrand(definition, task, lengths, points, rng)

    if np.isfinite(log_mean_exp(log_weights)).all() and log_mean_error(log_weights).max() > GOOD_ERROR:
        # One set of points serves all lengths, so the proposal follows the longest.
        for size in [SAMPLING.points] * (SAMPLING.most_rounds - 1) + [LAST_POINTS]:
            proposal = adapt_proposal(WeightedPoints(points, log_weights[-1]), arcsine, SAMPLING, rng)
            points = proposal.sample(size, rng)
            integrand = _log_integrand(definition, task, lengths, points.clip(-FURTHEST, FURTHEST), rng)
            from_few, log_weights = integrand + (arcsine.log_density(points) - proposal.log_density(points))

    log_volume_from_few = log_mean_exp(from_few)
    if not np.isfinite(log_volume_from_few).all():
        return None
    log_volume = log_mean_exp(log_weights)
    error = np.hypot(log_mean_error(log_weights), log_volume - log_volume_from_few)
    _, pareto_k = pareto_smooth(np.maximum(log_weights, LOG_ZERO))
    return Volume(log_volume, error, pareto_k)


def _latin_hypercube(dim: int, size: int, rng: np.random.Generator) -> Array:
    """Draw standard normal points (dim, point), with one in each of `size` equally likely slices of a row."""
    strata = rng.permuted(np.tile(np.arange(size), (dim, 1)), axis=1)
    return np.asarray(special.ndtri((strata + rng.uniform(0.01, 0.99, strata.shape)) / size))


def _log_integrand(
    definition: Definition, task: Task, lengths: Array, points: Array, rng: np.random.Generator
) -> Array:
    """Return ln of sqrt(det I) over the arcsine density, as (FEW_RUNS or RUNS, length, point)."""
    low, high = np.array([parameter.range for parameter in definition.parameters.values()]).T[:, :, None]
    angle = np.pi / 2 * special.ndtr(points)
    theta = low + (high - low) * np.sin(angle) ** 2
    slope = (high - low) * np.sin(2 * angle)  # of theta, by the angle

    log_determinants = []
    for batch, runs in _simulated(definition, task, theta, rng):
        information = _information(definition, runs, lengths, theta[:, batch], 1e-7 * slope[:, batch])
        sign, log_determinant = np.linalg.slogdet(information)
        log_determinants.append(np.where(sign > 0, log_determinant, -np.inf))
    log_root = np.concatenate(log_determinants, axis=1).swapaxes(1, 2) / 2
    return np.asarray(log_root + np.log(slope * np.pi / 2).sum(axis=0))


def _simulated(
    definition: Definition, task: Task, theta: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Runs]]:
    """Yield the positions of a few points at a time, and RUNS runs at each, the points running fastest."""
    for played in _in_parts(theta.shape[1], PLAYED_AT_ONCE):
        runs = play(definition, np.repeat(theta[:, None, played], RUNS, axis=1), task, rng).runs
        by_point = np.arange(len(runs)).reshape(RUNS, -1)
        for traced in _in_parts(len(played), TRACED_AT_ONCE):
            yield played[traced], runs.take(by_point[:, traced].ravel()).padded(runs.width)


def _in_parts(length: int, size: int) -> list[Array]:
    return np.split(np.arange(length), range(size, length, size))


def _information(definition: Definition, runs: Runs, lengths: Array, theta: Array, steps: Array) -> Array:
    """Return the Fisher information per trial, as (FEW_RUNS or RUNS, point, length, parameter, parameter).

    A trial's is the sum over its options of p s s', where the score s is the gradient of ln p. It is averaged
    over the simulated `runs`, and s is a forward difference over `steps` (parameter, point).
    """
    k, points = theta.shape
    by_run = np.repeat(theta[:, None], RUNS, axis=1)
    # The first version has theta itself, and each later one has one parameter moved by its step.
    versions = by_run[:, None] + np.eye(k, k + 1, 1)[:, :, None, None] * steps[:, None, None]
    trace = definition.scorer(runs).trace(versions.reshape(k, k + 1, -1))

    unscored = runs.layout.unscored_trials
    log_p = np.concatenate(list(trace.log_probability.values()))[:, unscored:].clip(LOG_ZERO)
    log_p = log_p.reshape(*log_p.shape[:3], RUNS, points)  # (option, trial, version, run, point)
    at_theta = log_p[:, :, :1]
    scores = (log_p[:, :, 1:] - at_theta) / steps[:, None] * np.exp(at_theta / 2)
    # Invalid parameters give an empty run. They predict nothing, so they add no volume.
    scores[..., runs.lengths.reshape(RUNS, points) == 0] = 0

    options = len(log_p)
    rows = scores.transpose(4, 1, 2, 3, 0).reshape(points, -1, k, RUNS * options)
    few, rest = (part @ part.swapaxes(2, 3) for part in np.split(rows, [FEW_RUNS * options], axis=3))
    by_trial = np.stack([few / FEW_RUNS, (few + rest) / RUNS])
    return np.asarray(by_trial.cumsum(axis=2)[:, :, lengths - 1 - unscored] / lengths[:, None, None])
