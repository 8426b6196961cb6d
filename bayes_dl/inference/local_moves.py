"""Small exact moves on the hierarchical posterior, for all chains and participants at once.

Centred and non-centred updates of the population alternate (Yu & Meng 2011): the first mixes where the data
are strong, the second where sigma is near zero or parameters trade off along a ridge.
"""

import math

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population, colour

TARGET_ACCEPTANCE, STARTING_DRAWS = 0.7, 500
# Beyond this, sigma is 3e-7 or a correlation 1 to 13 places: no mass, and no precision left.
LARGEST_PHI = 15


class Chains:
    """The current point of each chain: phi (entry, chain), eta (latent, chain, participant), and loglik."""

    def __init__(
        self, likelihood: LatentLikelihood, population: Population, chains: int, rng: np.random.Generator
    ) -> None:
        self.likelihood, self.population, self.rng = likelihood, population, rng
        # Chains start apart, so that R-hat can tell if they have not met.
        self.phi = np.zeros((population.entries, chains))
        spread = rng.uniform(-1, 1, (len(population.prior_mean), chains))
        self.phi[population.coefficients] = population.prior_mean + population.prior_sd * spread
        scales = np.minimum(5 * population.sigma_scale, 1) * rng.uniform(0.5, 1.5, (population.dim, chains))
        self.phi[population.scales][: population.dim] = np.log(scales)
        self.eta, self.loglik = self._plausible_people()
        self.step, self._z_scale = 0.1, np.full((1, 1, 1), 0.5)
        self._phi_scale = np.eye(population.entries) * 0.3 / math.sqrt(population.size)

    def _plausible_people(self) -> tuple[Array, Array]:
        """For each chain and participant, the likeliest of many draws from the chain's population.

        A typical draw fits far worse than chance. From there the chains would slide to where the model
        chooses at random, a plateau that takes long to leave.
        """
        shape = (self.population.dim, self.phi.shape[1], self.population.size)
        best, best_loglik = np.zeros(shape), np.full(shape[1:], -np.inf)
        for _ in range(STARTING_DRAWS):
            eta = self.population.latent(self.phi, self.rng.standard_normal(shape))
            loglik = self.likelihood.loglik(eta)
            best, best_loglik = np.where(loglik >= best_loglik, eta, best), np.maximum(loglik, best_loglik)
        return best, best_loglik

    @property
    def z(self) -> Array:
        return self.population.whiten(self.phi, self.eta - self.population.mean(self.phi))

    def _accepts(self, log_ratio: Array) -> Array:
        return np.asarray(log_ratio > -self.rng.standard_exponential(log_ratio.shape))

    def move_people(self, guides: Array | None, steps: int) -> None:
        """Metropolis steps for every participant, on the non-centred scale.

        The first refreshes some coordinates from the population. The others go along differences of
        `guides` (latent, earlier draw, participant), which have each person's own shape and scale.
        """
        rng, z = self.rng, self.z
        mean, spread = self.population.mean(self.phi), self.population.spread(self.phi[..., None])
        dim, _, people = z.shape
        for step in range(steps):
            if step == 0 or guides is None:
                fresh = rng.random(z.shape[1:]) ** (0.5 if guides is not None else 2)
                fresh = fresh * (rng.random(z.shape) < 1.6 / (dim + 1))
                proposed, log_ratio = np.sqrt(1 - fresh**2) * z + fresh * rng.standard_normal(z.shape), 0.0
            else:
                pair = rng.integers(guides.shape[1], size=(2, *z.shape[1:])) * people + np.arange(people)
                ends = guides.reshape(dim, -1).take(pair, axis=1)
                lengths = np.exp(rng.uniform(math.log(0.3), math.log(2), z.shape[1:])) / math.sqrt(dim)
                proposed = z + lengths * (ends[:, 0] - ends[:, 1])
                log_ratio = (z * z - proposed * proposed).sum(axis=0) / 2
            eta = mean + colour(proposed, *spread)
            loglik = self.likelihood.loglik(eta)
            with np.errstate(invalid="ignore"):
                accept = self._accepts(loglik - self.loglik + log_ratio)
            z, self.eta = np.where(accept, proposed, z), np.where(accept, eta, self.eta)
            self.loglik = np.where(accept, loglik, self.loglik)

    def move_centred(self) -> None:
        """Given eta: draw the coefficients exactly, then take Metropolis steps on the scales."""
        population, rng = self.population, self.rng
        precision, shift = population.coefficients_given(self.phi, self.eta)
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((*shift.shape, 1))
        self.phi[population.coefficients] = np.linalg.solve(precision, shift[..., None] + noise)[..., 0].T

        deviations, k = self.eta - population.mean(self.phi), len(population.names)

        def log_density(phi: Array) -> Array:
            squares = np.square(population.whiten(phi, deviations)).sum(axis=2)
            by_parameter = squares.reshape(population.copies, k, -1).sum(axis=0)
            normaliser = population.size * population.log_normaliser(phi)
            return np.asarray(population.log_prior_of_scales(phi) + normaliser - by_parameter / 2)

        current = log_density(self.phi)
        for _ in range(2 * population.copies):
            proposed = self.phi.copy()
            scales = proposed[population.scales]
            scales += (
                rng.standard_normal(scales.shape) * 1.7 / math.sqrt(population.size * len(scales) / k + 1)
            )
            density = log_density(proposed)
            accept = self._accepts(density - current)
            self.phi[population.scales] = np.where(
                np.tile(accept, (len(scales) // k, 1)), scales, self.phi[population.scales]
            )
            current = np.where(accept, density, current)

    def _slopes(self, phi: Array, z: Array) -> tuple[Array, Array, Array, Array]:
        """eta, the log-likelihoods, and the gradients of the non-centred log posterior by phi and by z."""
        population, k = self.population, len(self.population.names)
        sigma, correlation = population.spread(phi[..., None])
        deviations = colour(z, sigma, correlation)
        eta = population.mean(phi) + deviations
        loglik, slopes = self.likelihood.gradient(eta)
        parts = [
            (slopes @ population.patterns.transpose(0, 2, 1)).sum(axis=0).T,
            (slopes * deviations).sum(axis=2),
        ]
        by_z = slopes * sigma
        if correlation is not None:
            root = np.sqrt(1 - correlation**2)
            parts.append((by_z[k:] * root * (root * z[:k] - correlation * z[k:])).sum(axis=2))
            by_z = np.concatenate([by_z[:k] + correlation * by_z[k:], root * by_z[k:]])
        return eta, loglik, np.concatenate(parts) + population.prior_slope(phi), by_z - z

    def learn_metric(self, phi: Array, z: Array) -> None:
        """Scale each direction by the geometric mean of its posterior SD and its inverse gradient SD."""
        *_, by_phi, by_z = self._slopes(phi, z)
        self._z_scale = (
            (z.var(axis=1, keepdims=True) + 0.01) / (by_z.var(axis=1, keepdims=True) + 0.01)
        ) ** 0.25
        spread, stiffness = (
            np.cov(x) + np.diag(x.var(axis=1) * len(x) / x.shape[1] / 10 + 1e-8) for x in (phi, by_phi)
        )
        root = np.linalg.cholesky(stiffness)
        values, vectors = np.linalg.eigh(root.T @ spread @ root)
        self._phi_scale = np.linalg.solve(root.T, vectors * values**0.25)

    def move_together(self, leaps: int, adapt: float = 0.0) -> None:
        """One Hamiltonian trajectory of phi and z together, which can follow a curved ridge."""
        rng, phi, z = self.rng, self.phi, self.z
        push, z_push = rng.standard_normal(phi.shape), rng.standard_normal(z.shape)

        def energy(loglik: Array) -> Array:
            squares = (z**2 + z_push**2).sum(axis=(0, 2)) + (push**2).sum(axis=0)
            return np.asarray(squares / 2 - loglik.sum(axis=1) - self.population.log_prior(phi))

        start, step = energy(self.loglik), self.step * rng.uniform(0.5, 1.3, phi.shape[1])
        # An occasional short step frees a chain from a corner that is too stiff for the usual one.
        step *= np.where(rng.random(len(step)) < 0.15, 0.25, 1)
        scale, z_scale = self._phi_scale, self._z_scale * step[:, None]
        # A trajectory that flies apart overflows on its way to being refused.
        with np.errstate(all="ignore"):
            for leap in range(leaps + 1):
                eta, loglik, by_phi, by_z = self._slopes(phi, z)
                share = 0.5 if leap in (0, leaps) else 1
                push, z_push = push + share * step * (scale.T @ by_phi), z_push + share * z_scale * by_z
                if leap < leaps:
                    phi, z = phi + step * (scale @ push), z + z_scale * z_push
            accept = self._accepts(start - energy(loglik)) & (np.abs(phi).max(axis=0) < LARGEST_PHI)
        self.phi, self.eta = np.where(accept, phi, self.phi), np.where(accept[:, None], eta, self.eta)
        self.loglik = np.where(accept[:, None], loglik, self.loglik)
        self.step *= math.exp(adapt * (accept.mean() - TARGET_ACCEPTANCE))
