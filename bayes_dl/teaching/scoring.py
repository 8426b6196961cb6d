"""The package's criteria, applied to curves."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_dl.errors import unknown
from bayes_dl.stats import criteria
from bayes_dl.stats.importance import log_mean_exp, resample
from bayes_dl.teaching.counts import Counts
from bayes_dl.teaching.curves import Curve, loglik_by_x, weigh_prior

UNITS = ("trial", "x")
DRAWS = 4000


def criteria_table(curves: Iterable[Curve], counts: Counts) -> pd.DataFrame:
    """A row per curve: k, max_loglik, aic, bic and mdl (lower is better), and log_evidence (higher is).

    The sample size n of BIC and MDL is the total number of trials.
    """
    n = int(counts.n_trials.sum())
    rows = []
    for curve in curves:
        k = len(curve.ranges)
        best = curve.loglik(counts, curve.maximum_likelihood(counts))
        rows.append(
            {
                "model": curve.name,
                "k": k,
                "max_loglik": best,
                "aic": criteria.aic(best, k),
                "bic": criteria.bic(best, k, n),
                "mdl": criteria.mdl(best, k, n, curve.log_volume(counts.x, n_trials=counts.n_trials)),
                "log_evidence": curve.log_evidence(counts),
            }
        )
    return pd.DataFrame(rows).set_index("model")


def leave_one_out(
    curve: Curve, counts: Counts, *, unit: str = "trial", seed: int | None = None
) -> pd.DataFrame:
    """Log predictive scores, added up within each x. Higher is better.

    `in_sample` scores each unit with the posterior that has seen it. `exact` leaves it out:
    ln p(unit | rest) = log evidence of all - log evidence of the rest. `waic` and `psis` estimate `exact`
    from draws of the full posterior. Distrust `psis` where `pareto_k`, the largest at that x, is over 0.7.

    Args:
        unit: What is left out: one "trial", or all the trials at one "x".
    """
    if unit not in UNITS:
        raise unknown("unit", unit, UNITS)
    chance, loglik = weigh_prior(curve, counts)
    if unit == "x":
        pointwise = loglik_by_x(counts, chance).T
        copies = np.ones(len(counts.x))
    else:
        # At one x all correct answers score alike, and so do all errors: one row stands for each kind.
        pointwise = np.log(np.vstack([chance.T, 1 - chance.T]))
        copies = np.concatenate([counts.correct, counts.n_trials - counts.correct])
    at_draws = pointwise[:, resample(loglik, DRAWS, np.random.default_rng(seed))]
    psis, pareto_k = criteria.loo(at_draws)
    scores = pd.DataFrame(
        {
            "in_sample": log_mean_exp(loglik + pointwise) - log_mean_exp(loglik),
            "exact": log_mean_exp(loglik) - log_mean_exp(loglik - pointwise),
            "waic": criteria.waic(at_draws),
            "psis": psis,
        }
    )
    rows = scores.mul(copies, axis=0).assign(pareto_k=pareto_k)[copies > 0]
    by_x = rows.groupby(rows.index % len(counts.x))
    table = by_x.sum().assign(pareto_k=by_x["pareto_k"].max())
    return table.set_axis(pd.Index(counts.x, name="x"))
