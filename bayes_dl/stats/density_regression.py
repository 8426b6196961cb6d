"""A normal fitted to the values of a log density, as in efficient importance sampling (Richard & Zhang 2007).

In many dimensions, a few thousand values of a density say far more about its shape than as many draws of a
slowly moving chain do.
"""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.stats.mixture import Mixture

# Importance weights are flattened by this power, so that more points count.
FLATTENING = 0.5
# Where the log density is flat or convex, the variance is at most this many times the start's.
MOST_WIDENING = 3.0


def regressed_normal(points: Array, log_density: Array, log_weights: Array, start: Mixture) -> Mixture:
    """Weighted least squares of the log density on a quadratic, shrunk towards the normal `start`.

    `points` is (dim, set, point), with importance weights. Each set's log density may be off by a constant.
    """
    dim = len(points)
    mean = start.means[0]
    root = np.linalg.cholesky(start.covariances[0])
    x = np.linalg.solve(root, points.reshape(dim, -1) - mean[:, None]).reshape(points.shape)
    weights = np.exp(FLATTENING * (log_weights - log_weights.max(axis=1, keepdims=True)))
    weights /= weights.sum(axis=1, keepdims=True)
    beyond_start = np.where(weights > 0, log_density + (x * x).sum(axis=0) / 2, 0)

    a, b = np.triu_indices(dim)
    table = np.concatenate([x, x[a] * x[b], beyond_start[None]])
    table -= np.einsum("tsp,sp->ts", table, weights)[:, :, None]
    table *= np.sqrt(weights)
    terms = table[:-1].reshape(len(table) - 1, -1)
    response = table[-1].ravel()
    coefficients = np.linalg.solve(terms @ terms.T + np.eye(len(terms)), terms @ response)

    quadratic = np.zeros((dim, dim))
    quadratic[a, b] = coefficients[dim:]
    precisions, axes = np.linalg.eigh(np.eye(dim) - quadratic - quadratic.T)
    covariance = axes / np.maximum(precisions, 1 / MOST_WIDENING) @ axes.T
    centre = mean + root @ covariance @ coefficients[:dim]
    return Mixture(np.ones(1), centre[None], (root @ covariance @ root.T)[None])
