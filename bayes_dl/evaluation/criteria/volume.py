"""The volume in MDL: the integral over the ranges of sqrt(det I), with I the Fisher information per trial."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.evaluation.playing import play
from bayes_dl.modelling.task import Task
from bayes_dl.stats.importance import (
    effective_size,
    log_mean_error,
    log_mean_exp,
    pareto_smooth,
    resample,
)
from bayes_dl.stats.mixture import Mixture, fit_mixture

POINTS, BATCH = 1024, 16
# Runs simulated at each point, and the fewer that show how much the result depends on their number.
RUNS, FEW_RUNS = 24, 8
# A first pass with a larger error than this is followed by so many that adapt, and a longer last one.
GOOD_ERROR, ADAPTATIONS, LAST_POINTS = 0.03, 2, 2048
# Further out, a parameter is too near its bound for a finite difference.
FURTHEST = 3.9


class Volume(NamedTuple):
    """By length of run."""

    log_volume: Array
    error: Array
    pareto_k: Array


def volume(definition: Definition, task: Task, lengths: Array, rng: np.random.Generator) -> Volume | None:
    """By importance sampling, on a scale on which standard normal points have the arcsine distribution.

    That is the first proposal, because information piles up at the bounds. With decay learning most of it
    sits in one corner, which the later proposals move to. Where rare runs hold most of the information, a
    mean over few runs makes the volume too low. So the error includes the change from FEW_RUNS to RUNS.
    None if the information is singular everywhere.
    """
    k = len(definition.parameters)
    strata = rng.permuted(np.tile(np.arange(POINTS), (k, 1)), axis=1)
    points = special.ndtri((strata + rng.uniform(0.01, 0.99, strata.shape)) / POINTS)
    both, arcsine = (
        _terms(definition, task, lengths, points, rng),
        Mixture.independent(np.zeros(k), np.ones(k)),
    )
    terms = both[1]
    if np.isfinite(log_mean_exp(terms)).all() and log_mean_error(terms).max() > GOOD_ERROR:
        for size in (*[POINTS] * ADAPTATIONS, LAST_POINTS):
            weights = terms[-1]
            while effective_size(weights) < min(25 * k, np.isfinite(weights).sum() / 2):
                weights = 0.8 * weights
            proposal = fit_mixture(points[:, resample(weights, POINTS, rng)], 4, rng).defended(arcsine)
            points = proposal.sample(size, rng)
            both = _terms(definition, task, lengths, points.clip(-FURTHEST, FURTHEST), rng)
            both += arcsine.log_density(points) - proposal.log_density(points)
            terms = both[1]
    rough, found = log_mean_exp(both)
    if not np.isfinite(rough).all():
        return None
    return Volume(
        found, np.hypot(log_mean_error(terms), found - rough), pareto_smooth(np.maximum(terms, -1e6))[1]
    )


def _terms(
    definition: Definition, task: Task, lengths: Array, points: Array, rng: np.random.Generator
) -> Array:
    """(FEW_RUNS or RUNS, length, point): ln of sqrt(det I) over the arcsine density."""
    low, high = np.array([parameter.range for parameter in definition.parameters.values()]).T[:, :, None]
    k, angle = len(low), np.pi / 2 * special.ndtr(points)
    theta, stretch = low + (high - low) * np.sin(angle) ** 2, (high - low) * np.sin(2 * angle)
    steps, determinants = 1e-7 * stretch, []
    for first in range(0, points.shape[1], BATCH):
        batch = slice(first, first + BATCH)
        lanes = np.repeat(theta[:, None, batch], RUNS, axis=1)
        runs = play(definition, lanes, task, rng).runs
        nudged = lanes[:, None] + np.eye(k, k + 1, 1)[:, :, None, None] * steps[:, None, None, batch]
        trace = definition.scorer(runs).trace(nudged.reshape(k, k + 1, -1))
        unscored = runs.layout.unscored_trials
        log_p = np.concatenate(list(trace.log_probability.values()))[:, unscored:].clip(-1e6)
        log_p = log_p.reshape(*log_p.shape[:3], RUNS, -1)
        scores = (log_p[:, :, 1:] - log_p[:, :, :1]) / steps[:, None, batch] * np.exp(log_p[:, :, :1] / 2)
        rows = scores.transpose(4, 1, 2, 3, 0).reshape(BATCH, -1, k, RUNS * len(log_p))
        few, rest = (part @ part.swapaxes(2, 3) for part in np.split(rows, [FEW_RUNS * len(log_p)], axis=3))
        summed = np.stack([few / FEW_RUNS, (few + rest) / RUNS]).cumsum(axis=2)[:, :, lengths - 1 - unscored]
        sign, log_determinant = np.linalg.slogdet(summed / lengths[:, None, None])
        determinants.append(np.where(sign > 0, log_determinant, -np.inf))
    return np.asarray(
        np.concatenate(determinants, axis=1).swapaxes(1, 2) / 2 + np.log(stretch * np.pi / 2).sum(axis=0)
    )
