"""Forgetting curves, and the overfitting experiment of Pitt & Myung (2002)."""

import numpy as np
import pandas as pd

from bayes_dl.errors import InputError
from bayes_dl.teaching.curves import Curve

DELAYS = (0.1, 2.1, 4.1, 6.1, 8.1)
TRIALS_PER_DELAY = 100

# M_B contains M_A, at b = c = 1. The ranges are ours; b >= 1 keeps the curve a probability.
M_A = Curve("M_A", lambda t, a: (1 + t) ** -a, {"a": (0, 2)})
M_B = Curve("M_B", lambda t, a, b, c: (b + c * t) ** -a, {"a": (0, 2), "b": (1, 2), "c": (0, 2)})
# Nobody's theory of memory: one parameter, like M_A, but it can pass close to almost any two points.
WAVE = Curve("wave", lambda t, a: 0.5 + 0.45 * np.cos(a * t), {"a": (0, 20)})

_SLOW = (M_A, {"a": 0.4})
_FAST = (M_A, {"a": 0.6})
_FROM_B = (M_B, {"a": 0.5, "b": 1.5, "c": 0.5})
# Each condition's sources, which take turns to make a data set, and the published RMSE of M_A and M_B.
_CONDITIONS = {
    "M_A, a = 0.4": ([_SLOW], (0.040, 0.029)),
    "M_A, half a = 0.4, half a = 0.6": ([_SLOW, _FAST], (0.041, 0.029)),
    "half M_A (a = 0.6), half M_B": ([_FAST, _FROM_B], (0.075, 0.029)),
    "M_B": ([_FROM_B], (0.079, 0.029)),
}


def pitt_myung_table(*, n_datasets: int = 100, seed: int | None = None) -> pd.DataFrame:
    """Fit M_A and M_B by least squares to data sets from four sources, beside the published mean RMSEs.

    The design is ours: 100 trials at each of `DELAYS`, a = 0.5, b = 1.5 and c = 0.5 when M_B makes the data,
    and "half" means half of the data sets. So the pattern is comparable, and the digits are not.
    `percent_M_B` is how often M_B has the smaller RMSE = sqrt(SSE / number of delays); published: always.
    """
    if n_datasets < 2:
        raise InputError(f"n_datasets must be at least 2, not {n_datasets!r}.")
    rng = np.random.default_rng(seed)
    rows = {}
    for condition, (sources, (published_a, published_b)) in _CONDITIONS.items():
        errors = np.empty((n_datasets, 2))
        for i in range(n_datasets):
            source, truth = sources[i % len(sources)]
            share = source.simulate(DELAYS, truth, n_trials=TRIALS_PER_DELAY, seed=rng).share
            fitted = [curve.predict(DELAYS, curve.least_squares(DELAYS, share)) for curve in (M_A, M_B)]
            errors[i] = np.sqrt(np.square(fitted - share).mean(axis=1))
        rmse_a, rmse_b = errors.T
        rows[condition] = {
            "rmse_M_A": rmse_a.mean(),
            "rmse_M_B": rmse_b.mean(),
            "percent_M_B": 100 * (rmse_b < rmse_a).mean(),
            "published_M_A": published_a,
            "published_M_B": published_b,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("data from")
