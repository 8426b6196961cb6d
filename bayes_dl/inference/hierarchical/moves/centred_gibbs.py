"""Gibbs updates of the population given eta, the centred half of interweaving (Yu & Meng 2011).

They never touch the likelihood. They mix well where the data pin people down, and badly where sigma is near
zero, which is where the non-centred Hamiltonian move does well.
"""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains

# Random-walk steps, in units of a scale's conditional SD.
STEP = 1.7


def draw_coefficients(chains: Chains) -> None:
    """Draw mu and the effects: exactly under normal priors, and otherwise as a Metropolis proposal."""
    population = chains.population
    prior = chains.population.coefficient_prior
    precision, shift = population.regression(chains.phi, chains.eta)
    centres, sds = prior.centres_and_sds[:, :, 0]
    precision = precision + np.diag(sds**-2)
    shift = shift + centres / sds**2
    noise = np.linalg.cholesky(precision) @ chains.rng.standard_normal((*shift.shape, 1))
    drawn = np.linalg.solve(precision, shift[..., None] + noise)[..., 0].T
    if not prior.all_normal:
        current = chains.phi[population.coefficients]
        new, old = (prior.log_density(b) - prior.as_normal.log_density(b) for b in (drawn, current))
        drawn = np.where(chains.accepts(new - old), drawn, current)
    chains.phi[population.coefficients] = drawn


def walk_scales(chains: Chains) -> None:
    """Random-walk Metropolis on sigmas and correlations. Each independent set has its own test."""
    population = chains.population
    set_of_row, set_of_scale = population.independent_sets
    sets = np.arange(set_of_row.max() + 1)[:, None]
    rows = sets == set_of_row
    scales = sets == set_of_scale

    def log_density(phi: Array) -> Array:
        """Return it as (set, chain). The floor keeps one set's impossible value out of the others."""
        z = population.standardised(phi, chains.eta)
        people = (population.log_normaliser(phi) - z * z / 2).sum(axis=2)
        prior = np.maximum(population.log_prior_terms(phi)[population.scales], -1e300)
        return np.asarray(rows @ people + scales @ prior)

    step = STEP / np.sqrt(population.size * scales.sum(axis=1) + 1)[set_of_scale, None]
    current = log_density(chains.phi)
    for _ in range(2 * rows.sum(axis=1).max()):
        proposed = chains.phi.copy()
        proposed[population.scales] += step * chains.rng.standard_normal(proposed[population.scales].shape)
        density = log_density(proposed)
        accept = chains.accepts(density - current)
        np.copyto(chains.phi[population.scales], proposed[population.scales], where=accept[set_of_scale])
        current = np.where(accept, density, current)
