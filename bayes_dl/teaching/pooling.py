"""People's rates of success, estimated apart, together, and in a hierarchy."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaln

from bayes_dl.stats.importance import normalised
from bayes_dl.teaching.counts import tallies

MEAN_POINTS = 200
CONCENTRATION_POINTS = 50
LARGEST_CONCENTRATION = 1000


def pool_rates(correct: ArrayLike, n_trials: ArrayLike) -> pd.DataFrame:
    """A row per person: the estimate with pooling that is `none`, `partial` or `complete`.

    `none` is their own proportion and `complete` is everyone's. `partial` is the posterior mean when rates
    come from Beta(m s, (1 - m) s): the mean of (correct + m s) / (n_trials + s) over the posterior of m and
    s, found on a grid. The priors are uniform for the mean m, and log-uniform on 1..1000 for s.
    """
    hits, trials = tallies(correct, n_trials)
    means = (np.arange(MEAN_POINTS) + 0.5) / MEAN_POINTS
    concentrations = LARGEST_CONCENTRATION ** ((np.arange(CONCENTRATION_POINTS) + 0.5) / CONCENTRATION_POINTS)
    # The Beta distribution's two shapes, with a row for each point of the grid.
    a = np.outer(means, concentrations).reshape(-1, 1)
    b = np.outer(1 - means, concentrations).reshape(-1, 1)
    loglik = (betaln(a + hits, b + trials - hits) - betaln(a, b)).sum(axis=1)
    return pd.DataFrame(
        {
            "none": hits / trials,
            "partial": normalised(loglik) @ ((a + hits) / (a + b + trials)),
            "complete": hits.sum() / trials.sum(),
        }
    )
