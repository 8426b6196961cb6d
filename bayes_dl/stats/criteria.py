"""Information criteria from log-likelihoods."""

from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.stats.importance import log_mean_exp, log_sum_exp, pareto_smooth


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


def waic(pointwise: Array) -> Array:
    """Return the elpd per unit from (unit, draw): ln mean p - var ln p (Watanabe 2010)."""
    return np.asarray(log_mean_exp(pointwise) - pointwise.var(axis=1, ddof=1))


def loo(pointwise: Array, log_weights: Array | float = 0.0) -> tuple[Array, Array]:
    """Return the PSIS leave-one-out elpd and Pareto k per unit from (unit, draw). Draws may be weighted."""
    smoothed, pareto_k = pareto_smooth(log_weights - pointwise)
    return log_sum_exp(smoothed + pointwise), pareto_k


def error_of_sum(units: Array) -> float:
    """Return sqrt(n var), the standard error of a total over exchangeable units. One unit gives NaN."""
    return float(np.sqrt(len(units) * units.var(ddof=1))) if len(units) > 1 else np.nan
