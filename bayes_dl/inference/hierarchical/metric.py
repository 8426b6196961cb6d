"""The Hamiltonian move's metric, from earlier draws and the gradients at them."""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.hierarchical.moves.hamiltonian import Metric, gradients

DRAWS_AT_A_TIME = 32
# A person's stiffness is this quantile, over their draws, of the fastest oscillation of their z.
STIFF_QUANTILE = 0.98
POWER_STEPS = 3
NUDGE = 0.02
# Nobody is slowed whose stiffness is below this, or below this multiple of the median person's.
HARMLESS_STIFFNESS = 3.5
HARMLESS_MULTIPLE = 1.1


def learn_metric(chains: Chains, phi: Array, z: Array, float32: bool) -> Metric:
    """Scale each direction by the geometric mean of its posterior SD and its inverse gradient SD.

    A few people's posteriors narrow to a thin ridge in places. One of them would set the step size for
    everyone, so they are slowed down to the pace of the rest.
    """
    parts = np.array_split(np.arange(z.shape[1]), max(1, z.shape[1] // DRAWS_AT_A_TIME))
    found = (gradients(chains, phi[:, at], z[:, at], float32) for at in parts)
    by_phi, by_z = (np.concatenate(part, axis=1) for part in zip(*found, strict=True))
    scales = ((z.var(axis=1, keepdims=True) + 0.01) / (by_z.var(axis=1, keepdims=True) + 0.01)) ** 0.25
    frequencies = [_frequencies(chains, phi[:, at], z[:, at], by_z[:, at], scales, float32) for at in parts]
    stiffness = np.quantile(np.concatenate(frequencies), STIFF_QUANTILE, axis=0)
    harmless = max(HARMLESS_STIFFNESS, HARMLESS_MULTIPLE * np.median(stiffness))
    return Metric(_dense_root(phi, by_phi), scales * harmless / np.maximum(stiffness, harmless))


def _dense_root(phi: Array, by_phi: Array) -> Array:
    spread, stiffness = (
        np.cov(x) + np.diag(x.var(axis=1) * len(x) / x.shape[1] / 10 + 1e-8) for x in (phi, by_phi)
    )
    root = np.linalg.cholesky(stiffness)
    values, vectors = np.linalg.eigh(root.T @ spread @ root)
    return np.asarray(np.linalg.solve(root.T, vectors * values**0.25))


def _frequencies(chains: Chains, phi: Array, z: Array, by_z: Array, scales: Array, float32: bool) -> Array:
    """Find the root of the largest curvature in the scaled z by power iteration, as (draw, participant)."""
    direction = scales * by_z
    for _ in range(POWER_STEPS):
        nudge = NUDGE * scales * direction / (np.linalg.norm(direction, axis=0) + 1e-12)
        direction = scales * (by_z - gradients(chains, phi, z + nudge, float32)[1]) / NUDGE
    return np.asarray(np.linalg.norm(direction, axis=0) ** 0.5)
