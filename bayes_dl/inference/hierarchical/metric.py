"""The Hamiltonian move's metric, from earlier draws and the gradients at them."""

from collections.abc import Callable

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.moves.hamiltonian import Metric

# From draws of x and z to the gradients by each.
type Gradients = Callable[[Array, Array], tuple[Array, Array]]

# A person's stiffness is this quantile, over their draws, of the fastest oscillation of their z.
STIFF_QUANTILE = 0.98
POWER_STEPS = 3
NUDGE = 0.02
# Nobody is slowed whose stiffness is below this, or below this multiple of the median person's.
HARMLESS_STIFFNESS = 3.5
HARMLESS_MULTIPLE = 1.1


def learn_metric(gradients: Gradients, x: Array, z: Array) -> Metric:
    """Scale each direction by the geometric mean of its posterior SD and its inverse gradient SD.

    A few people's posteriors narrow to a thin ridge in places. One of them would set the step size for
    everyone, so they are slowed down to the pace of the rest.
    """
    by_x, by_z = gradients(x, z)
    scales = ((z.var(axis=1, keepdims=True) + 0.01) / (by_z.var(axis=1, keepdims=True) + 0.01)) ** 0.25
    stiffness = np.quantile(_frequencies(gradients, x, z, by_z, scales), STIFF_QUANTILE, axis=0)
    harmless = max(HARMLESS_STIFFNESS, HARMLESS_MULTIPLE * np.median(stiffness))
    return Metric(_dense_root(x, by_x), scales * harmless / np.maximum(stiffness, harmless))


def _dense_root(x: Array, by_x: Array) -> Array:
    spread, stiffness = (
        np.cov(rows) + np.diag(rows.var(axis=1) * len(rows) / rows.shape[1] / 10 + 1e-8) for rows in (x, by_x)
    )
    root = np.linalg.cholesky(stiffness)
    values, vectors = np.linalg.eigh(root.T @ spread @ root)
    return np.asarray(np.linalg.solve(root.T, vectors * values**0.25))


def _frequencies(gradients: Gradients, x: Array, z: Array, by_z: Array, scales: Array) -> Array:
    """Find the root of the largest curvature in the scaled z by power iteration, as (draw, participant)."""
    direction = scales * by_z
    for _ in range(POWER_STEPS):
        nudge = NUDGE * scales * direction / (np.linalg.norm(direction, axis=0) + 1e-12)
        direction = scales * (by_z - gradients(x, z + nudge)[1]) / NUDGE
    return np.asarray(np.linalg.norm(direction, axis=0) ** 0.5)
