"""The current point of every chain, and where they start."""

from dataclasses import dataclass

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population

STARTING_DRAWS = 500
DRAWS_AT_A_TIME = 20


@dataclass
class Chains:
    """Moves update all chains and participants at once."""

    likelihood: LatentLikelihood
    population: Population
    rng: np.random.Generator
    phi: Array  # (entry, chain)
    eta: Array  # (latent, chain, participant)
    loglik: Array  # (chain, participant)

    @property
    def z(self) -> Array:
        return self.population.standardised(self.phi, self.eta)

    def accepts(self, log_ratio: Array) -> Array:
        """Make the Metropolis-Hastings test for each log ratio. NaN is refused."""
        return np.asarray(log_ratio > -self.rng.standard_exponential(log_ratio.shape))

    def move(self, accept: Array, phi: Array, eta: Array, loglik: Array) -> None:
        """Take the chains that accept to this point."""
        self.phi = np.where(accept, phi, self.phi)
        self.eta = np.where(accept[:, None], eta, self.eta)
        self.loglik = np.where(accept[:, None], loglik, self.loglik)

    def try_people(self, z: Array, proposed: Array, log_ratio: Array | float) -> Array:
        """Accept or refuse each person's new z, given the rest of its log ratio. Returns the z now held."""
        eta = self.population.latent(self.phi, proposed)
        loglik = self.likelihood.loglik(eta)
        with np.errstate(invalid="ignore"):
            accept = self.accepts(loglik - self.loglik + log_ratio)
        self.eta = np.where(accept, eta, self.eta)
        self.loglik = np.where(accept, loglik, self.loglik)
        return np.where(accept, proposed, z)


def start(
    likelihood: LatentLikelihood, population: Population, chains: int, rng: np.random.Generator
) -> Chains:
    """Each participant starts at the likeliest of many draws from their chain's population.

    A typical draw fits far worse than chance. From there the chains would slide to where the model chooses
    at random, a plateau that takes long to leave.
    """
    phi = _dispersed(population, chains, rng)
    best = np.zeros((population.dim, chains, population.size))
    best_loglik = np.full(best.shape[1:], -np.inf)
    repeated = np.tile(phi, DRAWS_AT_A_TIME)
    for _ in range(STARTING_DRAWS // DRAWS_AT_A_TIME):
        z = rng.standard_normal((population.dim, repeated.shape[1], population.size))
        eta = population.latent(repeated, z).reshape(population.dim, -1, *best.shape[1:])
        for drawn, loglik in zip(eta.swapaxes(0, 1), likelihood.loglik(eta, float32=True), strict=True):
            np.copyto(best, drawn, where=loglik >= best_loglik)
            best_loglik = np.maximum(loglik, best_loglik)
    return Chains(likelihood, population, rng, phi, best, likelihood.loglik(best))


def _dispersed(population: Population, chains: int, rng: np.random.Generator) -> Array:
    """Chains start apart, so that R-hat can tell if they have not met.

    They start within about one latent unit, however vague the priors: far out, a link saturates and the
    likelihood is flat. Only a prior that rules out such a sigma moves it.
    """
    centres, sds = population.prior.centres_and_sds
    coefficients = population.coefficients
    sigmas = population.entries_of["sigma"]
    phi = np.zeros((population.entries, chains))
    offsets = np.minimum(sds[coefficients], 1) * rng.uniform(-1, 1, phi[coefficients].shape)
    phi[coefficients] = centres[coefficients] + offsets
    sigma = np.clip(1, centres[sigmas] / 5, 7.5 * centres[sigmas])
    phi[sigmas] = np.log(sigma * rng.uniform(0.5, 1.5, phi[sigmas].shape))
    possible = np.isfinite(population.log_prior_terms(phi))
    if not possible.all():
        phi = np.where(possible, phi, population.sample_prior(chains, rng))
    return phi
