"""Random-walk Metropolis on each sigma given z, which stretches or shrinks everyone about the mean.

The data cannot tell one tiny sigma from another, so ln sigma has a long flat tail that other moves creep
along. A step in sigma itself, reflected at zero, crosses all of it at once.
"""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains

# A step's SD is log-uniform over these multiples of the sigma's posterior SD.
LOG_MULTIPLES = (-1.5, 1.0)


def stretch(chains: Chains, posterior_sds: Array) -> None:
    rng = chains.rng
    population = chains.population
    z = chains.z
    # Each step scores every task, so stretching all tasks' sigmas would cost the square of their number.
    rows = np.arange(population.dim).reshape(population.copies, -1)[rng.integers(population.copies)]
    entries = population.entries_of["sigma"].start + rows
    shape = (len(entries), chains.phi.shape[1])
    log_prior = population.log_prior(chains.phi)
    steps = (
        posterior_sds[rows, None] * np.exp(rng.uniform(*LOG_MULTIPLES, shape)) * rng.standard_normal(shape)
    )
    for entry, step in zip(entries, steps, strict=True):
        phi = chains.phi.copy()
        phi[entry] = np.log(np.abs(np.exp(phi[entry]) + step))
        eta = population.latent(phi, z)
        new_prior = population.log_prior(phi)
        loglik = chains.likelihood.loglik(eta)
        # The step is symmetric in sigma, so the prior's Jacobian for ln sigma is taken out again.
        gain = (loglik - chains.loglik).sum(axis=1) + new_prior - log_prior + chains.phi[entry] - phi[entry]
        accept = chains.accepts(gain) & population.within_reach(phi)
        chains.move(accept, phi, eta, loglik)
        log_prior = np.where(accept, new_prior, log_prior)
