"""Importance weights: their mean, error, effective size, and Pareto smoothing. Draws are the last axis."""

import math
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import row_sums
from bayes_dl.native.exponential import exp_reusing

PARETO_K_LIMIT = 0.7


def log_sum_exp(values: Array) -> Array:
    """Do as SciPy's `logsumexp`, without the overhead that would dominate the samplers' inner loops."""
    peak = values.max(axis=-1, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(exp_reusing(values - peak).sum(axis=-1)) + peak[..., 0])


def log_mean_exp(values: Array) -> Array:
    return log_sum_exp(values) - math.log(values.shape[-1])


def normalised(log_weights: Array) -> Array:
    weights = exp_reusing(log_weights - log_weights.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def effective_size(log_weights: Array) -> Array:
    """Return Kish's effective sample size, 1 / sum(w^2) for weights that add up to 1."""
    return np.asarray(1 / np.square(normalised(log_weights)).sum(axis=-1))


def log_mean_error(log_weights: Array) -> Array:
    """Return the standard error of `log_mean_exp` over independent draws, by the delta method."""
    return np.asarray(np.sqrt(np.maximum(1 / effective_size(log_weights) - 1 / log_weights.shape[-1], 0)))


class MeansOverDraws(NamedTuple):
    """The mean of each row of positive numbers (row, draw).

    Attributes:
        log_mean: (row): the logarithm of each mean.
        effective_size: (row): how many draws each mean rests on, by Kish's formula.
        influence: (draw): how much each draw moves the sum of `log_mean`, to first order. The Monte Carlo
            error of that sum is the error of the mean of this.
    """

    log_mean: Array
    effective_size: Array
    influence: Array


def means_over_draws(log_values: Array) -> MeansOverDraws:
    """Average each row of exp(log_values), which is (row, draw). A row of zeros has no influence."""
    size = log_values.shape[1]
    peak, sums, squares, shares = row_sums.exponentials(log_values)
    return MeansOverDraws(np.log(sums / size) + peak, sums**2 / squares, size * shares)


def resample(log_weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Return the positions that systematic resampling picks, in random order."""
    *rows, length = log_weights.shape
    reached = normalised(log_weights).cumsum(axis=-1)
    ends = np.ceil(reached / reached[..., -1:] * size - rng.random((*rows, 1))).astype(int).clip(0, size)
    indices = np.broadcast_to(np.arange(length), ends.shape).repeat(np.diff(ends, prepend=0).ravel())
    return indices.reshape(*rows, size)[..., rng.permutation(size)]


def pareto_smooth(log_weights: Array) -> tuple[Array, Array]:
    """Return each row's smoothed, normalised log weights and its Pareto k.

    This is Pareto smoothed importance sampling (PSIS; Vehtari et al. 2024, arXiv:1507.02646).

    All rows are fitted at once, which ArviZ does one by one. A row whose largest weights are tied has no
    tail to fit: it is left as it is, with k = NaN. So is every row when there are under 25 draws.
    """
    smoothed = log_weights - log_weights.max(axis=1, keepdims=True)
    first = tail_start(smoothed.shape[1])
    where = np.argpartition(smoothed, first, axis=1)[:, first:]
    where = np.take_along_axis(where, np.take_along_axis(smoothed, where, 1).argsort(axis=1), 1)
    tail, shape = smoothed_tail(np.take_along_axis(smoothed, where, 1))
    np.put_along_axis(smoothed, where, tail, 1)
    return smoothed - log_sum_exp(smoothed)[:, None], shape


def tail_start(size: int) -> int:
    """Return the position, among so many sorted weights, of the cutoff above which PSIS smooths them."""
    return size - 1 - int(min(3 * math.sqrt(size), size / 5))


def smoothed_tail(log_weights: Array) -> tuple[Array, Array]:
    """Smooth each row's sorted log weights from the cutoff up, of which the largest is 0. Also return k."""
    smoothed = log_weights.copy()
    shape = np.full(len(smoothed), np.nan)
    length = smoothed.shape[1] - 1
    if length < 5:
        return smoothed, shape
    top = exp_reusing(log_weights.copy())
    cutoff = top[:, :1]
    excess = top[:, 1:] - cutoff
    quartile = excess[:, int(length / 4 + 0.5) - 1]
    # If the lower quartile of the tail vanishes beside its maximum, a few draws hold all the weight.
    shape[quartile + cutoff[:, 0] < 1e-200] = np.inf
    rows = np.flatnonzero((quartile > excess[:, 0] + 1e-12 * cutoff[:, 0]) & np.isnan(shape))
    if rows.size:
        shape[rows], scale = _generalized_pareto(excess[rows], quartile[rows])
        log_survival = np.log1p(-(np.arange(length) + 0.5) / length)
        k = shape[rows, None]
        with np.errstate(over="ignore"):
            quantiles = cutoff[rows] + scale[:, None] * np.expm1(-k * log_survival) / k
        smoothed[rows, 1:] = np.minimum(np.log(quantiles), 0)
    return smoothed, shape


def _generalized_pareto(excess: Array, quartile: Array) -> tuple[Array, Array]:
    """Estimate shape and scale as Zhang & Stephens (2009) do. PSIS shrinks the shape towards 0.5."""
    length = excess.shape[1]
    points = 30 + int(math.sqrt(length))
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile[:, None])
    shapes = row_sums.log1p_of_products(-grid, excess) / length
    profile = length * (np.log(-grid / shapes) - shapes - 1)
    best = (grid * normalised(profile)).sum(axis=1)
    shape = np.log1p(-best[:, None] * excess).mean(axis=1)
    return (length * shape + 5) / (length + 10), -shape / best
