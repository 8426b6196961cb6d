"""Hamiltonian Monte Carlo (Neal 2011) on phi and z together, which can follow a curved ridge."""

from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains

# Each trajectory's step size is jittered over this range, so that no period of the posterior is matched.
JITTER = (0.7, 1.15)
# An occasional short step frees a chain from a corner that is too stiff for the usual one.
SHORT_SHARE = 0.07
SHORT_FACTOR = 0.25


class Metric(NamedTuple):
    """Square roots of the inverse mass matrix: dense for phi, and diagonal (latent, 1, participant) for z."""

    phi: Array
    z: Array


def gradients(chains: Chains, phi: Array, z: Array, float32: bool) -> tuple[Array, Array]:
    """Return the gradients of the non-centred log posterior, by phi and by z."""
    population = chains.population
    equation = chains.equation
    values = np.concatenate(list(population.values(phi).values()))
    by_eta = chains.likelihood.gradient(equation.eta(values, z), float32)[1]
    by_values, by_z = equation.pullback(values, z, by_eta)
    return population.slope_with_prior(values, by_values), by_z - z


def hamiltonian(chains: Chains, metric: Metric, step_size: float, steps: int, float32: bool) -> float:
    """Follow one trajectory of so many leapfrog steps for each chain. Returns the share accepted."""
    rng = chains.rng
    population = chains.population
    phi = chains.phi
    z = chains.z
    momentum = rng.standard_normal(phi.shape)
    z_momentum = rng.standard_normal(z.shape)

    def energy(loglik: Array) -> Array:
        squares = (z**2 + z_momentum**2).sum(axis=(0, 2)) + (momentum**2).sum(axis=0)
        return np.asarray(squares / 2 - loglik.sum(axis=1) - population.log_prior(phi))

    start = energy(chains.loglik)
    size = np.full(phi.shape[1], step_size)
    size *= rng.uniform(*JITTER, len(size))
    size *= np.where(rng.random(len(size)) < SHORT_SHARE, SHORT_FACTOR, 1)
    z_size = np.broadcast_to(metric.z * size[:, None], z.shape).copy()
    # A trajectory that diverges overflows on its way to being refused.
    with np.errstate(all="ignore"):
        for step in range(steps + 1):
            by_phi, by_z = gradients(chains, phi, z, float32)
            if step in (0, steps):
                by_phi = by_phi / 2
                by_z = by_z / 2
            momentum += size * (metric.phi.T @ by_phi)
            z_momentum += z_size * by_z
            if step < steps:
                phi = phi + size * (metric.phi @ momentum)
                z = z + z_size * z_momentum
        eta = population.latent(phi, z)
        possible = population.within_reach(phi) & np.isfinite(eta).all(axis=(0, 2))
        loglik = chains.likelihood.loglik(np.where(possible[:, None], eta, chains.eta))
        accept = chains.accepts(start - energy(loglik)) & possible
    chains.move(accept, phi, eta, loglik)
    return float(accept.mean())
