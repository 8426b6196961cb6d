"""Rank-normalised R-hat and effective sample size (Vehtari et al. 2021), for many quantities at once.

ArviZ gives the same numbers, one quantity at a time and after an import that takes longer than a fit.
Draws are (..., chain, draw).
"""

from functools import lru_cache

import numpy as np
from numpy import fft
from scipy import special

from bayes_dl.arrays import Array


def _halves(draws: Array) -> Array:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=-2)


@lru_cache(maxsize=8)
def _score_by_double_rank(size: int) -> Array:
    """Ties share their mean rank, so ranks go in steps of a half."""
    return np.asarray(special.ndtri((np.arange(2, 2 * size + 1) / 2 - 0.375) / (size + 0.25)))


def _normal_scores(draws: Array) -> Array:
    size = draws.shape[-2] * draws.shape[-1]
    flat = draws.ravel()
    order = (flat.reshape(-1, size).argsort() + np.arange(0, flat.size, size)[:, None]).ravel()
    ordered = flat[order]
    # Each run of ties begins where the value changes, or where the next quantity does.
    begins = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    begins[::size] = True
    firsts = np.flatnonzero(begins)
    counts = np.diff(firsts, append=flat.size)
    scores = np.empty(flat.size)
    scores[order] = _score_by_double_rank(size)[2 * (firsts % size) + counts - 1].repeat(counts)
    return scores.reshape(draws.shape)


def _plain_rhat(draws: Array) -> Array:
    within = draws.var(axis=-1, ddof=1).mean(axis=-1)
    between = draws.mean(axis=-1).var(axis=-1, ddof=1)
    return np.asarray(np.sqrt(between / within + 1 - 1 / draws.shape[-1]))


def _plain_ess(draws: Array) -> Array:
    chains, length = draws.shape[-2:]
    padded = 1 << (2 * length - 1).bit_length()
    power = np.abs(fft.rfft(draws - draws.mean(axis=-1, keepdims=True), padded)) ** 2
    covariance = fft.irfft(power.mean(axis=-2), padded)[..., :length] / length
    total = covariance[..., :1] + draws.mean(axis=-1).var(axis=-1, ddof=1)[..., None]
    correlation = 1 - (covariance[..., :1] * length / (length - 1) - covariance) / total
    correlation[..., 0] = 1
    # Geyer's initial monotone sequence over pairs of lags.
    last = max(2, (length - 2) // 2 * 2)
    pairs = np.minimum.accumulate(correlation[..., 0:last:2] + correlation[..., 1:last:2], axis=-1)
    kept = (pairs > 0).sum(axis=-1, keepdims=True)
    following = np.take_along_axis(correlation, np.minimum(2 * kept, length - 1), -1)[..., 0]
    time = 2 * np.maximum(pairs, 0).sum(axis=-1) - 1 + np.maximum(following, 0)
    return np.asarray(chains * length / np.maximum(time, 1 / np.log10(chains * length)))


def rhat_and_ess(draws: Array) -> tuple[Array, Array]:
    """Return the larger of the bulk and folded R-hat, and the bulk ESS. What is stuck gets inf and 0."""
    halves = _halves(draws)
    bulk = _normal_scores(halves)
    folded = _normal_scores(np.abs(halves - np.median(halves, axis=(-2, -1), keepdims=True)))
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.fmax(_plain_rhat(bulk), _plain_rhat(folded))
        ess = _plain_ess(bulk)
    return np.where(np.isnan(rhat), np.inf, rhat), np.nan_to_num(ess)


def mean_error(draws: Array) -> Array:
    """Return the Monte Carlo standard error of the mean, allowing for autocorrelation."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(draws.std(axis=(-2, -1), ddof=1) / np.sqrt(_plain_ess(_halves(draws))))
