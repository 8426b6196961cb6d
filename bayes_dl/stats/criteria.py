"""Information criteria from log-likelihoods."""

from typing import Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native.exponential import exp_reusing
from bayes_dl.stats.importance import log_sum_exp, means_over_draws, pareto_smooth, smoothed_tail, tail_start


def aic(max_loglik: Any, k: int) -> Any:
    """-2 LL + 2 k. Lower is better."""
    return -2 * max_loglik + 2 * k


def bic(max_loglik: Any, k: int, n: Any) -> Any:
    """-2 LL + k ln n. Lower is better."""
    return -2 * max_loglik + k * np.log(n)


def g2(loglik: Any, baseline_loglik: Any) -> Any:
    """2 (LL - LL of a baseline). Positive where the model beats it."""
    return 2 * (loglik - baseline_loglik)


def mdl(max_loglik: Any, k: int, n: Any, log_volume: Any) -> Any:
    """-LL + (k / 2) ln(n / 2 pi) + ln of the integral of sqrt(det I). Lower is better."""
    return -max_loglik + k / 2 * np.log(n / (2 * np.pi)) + log_volume


class Waic(NamedTuple):
    """Each unit's elpd and variance of ln p, and each draw's first-order influence on the total elpd."""

    elpd: Array
    variance: Array
    influence: Array


def waic_in_full(pointwise: Array) -> Waic:
    """Work out WAIC from (unit, draw). A unit's elpd is ln mean p - var ln p (Watanabe 2010)."""
    means = means_over_draws(pointwise)
    squares = pointwise - pointwise.mean(axis=1, keepdims=True)
    squares *= squares
    variance = squares.sum(axis=1) / (pointwise.shape[1] - 1)
    return Waic(means.log_mean - variance, variance, means.influence - squares.sum(axis=0))


def waic(pointwise: Array) -> Array:
    """Return the elpd per unit from (unit, draw)."""
    return waic_in_full(pointwise).elpd


def loo(pointwise: Array, log_weights: Array | None = None) -> tuple[Array, Array]:
    """Return the PSIS leave-one-out elpd and Pareto k per unit from (unit, draw). Draws may be weighted."""
    if log_weights is not None:
        smoothed, pareto_k = pareto_smooth(log_weights - pointwise)
        return log_sum_exp(smoothed + pointwise), pareto_k

    # A draw's weight is 1 / p, so outside the smoothed tail its weight times p is 1, whichever draw it is.
    first = tail_start(pointwise.shape[1])
    lowest = pointwise.min(axis=1, keepdims=True)
    raw = lowest - pointwise
    raw.partition(first, axis=1)
    raw_tail = np.sort(raw[:, first:], axis=1)
    tail, pareto_k = smoothed_tail(raw_tail)
    weighted = np.logaddexp(log_sum_exp(tail - raw_tail), np.log(first) if first else -np.inf)
    raw[:, first:] = tail
    return lowest[:, 0] + weighted - np.log(exp_reusing(raw).sum(axis=1)), pareto_k


def error_of_sum(units: Array) -> float:
    """Return sqrt(n var), the standard error of a total over exchangeable units. One unit gives NaN."""
    if len(units) < 2 or not np.isfinite(units).all():
        return np.nan
    return float(np.sqrt(len(units) * units.var(ddof=1)))
