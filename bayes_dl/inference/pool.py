"""Integrate one participant out of the population model, by reweighting points that were scored once.

With points eta_m from a proposal q, p(data | phi) ~ mean_m p(data | eta_m) N(eta_m | phi) / q(eta_m). The
normal's exponent is linear in a few products of eta, so one matrix product serves every phi.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.inference.smc import temper
from bayes_dl.native.exponential import exp_reusing
from bayes_dl.stats.mixture import Mixture, fit_mixture

# Weights are made this many at a time, so that they stay in the processor's cache.
CELLS = 32_768
PROBES = 96


def across_people[T](work: Callable[[int], T], people: int, threads: int) -> list[T]:
    """The kernel and large NumPy calls release the interpreter lock, so threads use every core."""
    if threads == 1:
        return list(map(work, range(people)))
    with ThreadPoolExecutor(threads) as executor:
        return list(executor.map(work, range(people)))


class PopulationDensities:
    """ln N(eta | phi) for many phi, as coefficients that turn a pool's rows into log weights."""

    def __init__(self, population: Population, phi: Array) -> None:
        self.population, self.phi = population, phi
        # Of the first person. Anyone else's differ only by the ratio of their sigmas.
        self._sd, self._precision = population.sd(phi, [0]), population.precision(phi)
        self._log_normaliser = population.log_normaliser(phi, [0]).sum(axis=0)[:, 0]
        self._last: tuple[bytes, Array, Array] = (b"", phi, phi)

    def of(self, person: int) -> tuple[Array, Array]:
        """The coefficients (draw, row), and the normalising term that they leave out.

        People with the same covariates, which is often everyone, have the same ones.
        """
        population, last = self.population, self._last
        if last[0] != (kind := population.kind(person)):
            ratio = (self._sd / population.sd(self.phi, [person]))[:, :, 0].T
            precision = self._precision * ratio[:, :, None] * ratio[:, None, :]
            mean, (a, b) = population.mean(self.phi, [person])[:, :, 0].T, population.dependent_rows
            linear = (precision @ mean[:, :, None])[:, :, 0]
            constant, quadratic = (
                -(linear * mean).sum(axis=1) / 2,
                -precision[:, a, b] * np.where(a == b, 0.5, 1),
            )
            coefficients = np.column_stack([np.ones(len(mean)), constant, linear, quadratic])
            self._last = last = kind, coefficients, self._log_normaliser + np.log(ratio).sum(axis=1)
        return last[1:]


class Pool:
    """`points` is (latent, point), and `log_ratio` their log-likelihood less their log proposal density."""

    def __init__(self, population: Population, person: int, points: Array, log_ratio: Array) -> None:
        self.person, self.size, self.peak = person, len(log_ratio), log_ratio.max()
        a, b = population.dependent_rows
        # With the peak taken out, no exponent is positive.
        relative = np.maximum(log_ratio - self.peak, -1e6)
        self.rows = np.vstack([relative, np.ones(self.size), points, points[a] * points[b]])

    def weights(self, densities: PopulationDensities, draws: slice = slice(None)) -> Array:
        """(draw, point), each row up to a factor."""
        return self._weights(densities.of(self.person)[0][draws])

    def _weights(self, coefficients: Array) -> Array:
        # A floor far below any weight that counts keeps every sum above zero.
        return exp_reusing(coefficients @ self.rows, floor=-690)

    def log_marginal(self, densities: PopulationDensities) -> Array:
        """ln p(this person's data | phi) for each phi."""
        coefficients, log_normaliser = densities.of(self.person)
        share, step = np.full(self.size, 1 / self.size), max(1, CELLS // self.size)
        means = [self._weights(coefficients[i : i + step]) @ share for i in range(0, len(coefficients), step)]
        return np.asarray(np.log(np.concatenate(means)) + self.peak + log_normaliser)

    def variance(
        self, densities: PopulationDensities, membership: Array | None = None
    ) -> tuple[float, Array]:
        """The variance that this pool adds to the log marginal: averaged over the first phi, and at each.

        The phi must be posterior draws in random order. In a mixture, the pool counts at each by the
        person's `membership` of its model.
        """
        shares = self.weights(densities, slice(PROBES))
        shares /= shares.sum(axis=1, keepdims=True)
        even = np.full(len(shares), 1 / self.size)
        if membership is not None:
            shares, even = shares * membership[:, None], even * membership
        # A point's effect on the average is its share of the person's weight, averaged over the posterior.
        overall = max(0.0, float(np.square(shares.mean(axis=0)).sum() - self.size * even.mean() ** 2))
        return overall, np.einsum("sm,sm->s", shares, shares) - self.size * even**2

    def pick(self, densities: PopulationDensities, rng: np.random.Generator) -> Array:
        """One point per phi, from the person's posterior given it."""
        totals = self.weights(densities).cumsum(axis=1)
        return np.asarray((totals < totals[:, -1:] * rng.random((len(totals), 1))).sum(axis=1))


def score(person: LatentLikelihood, proposal: Mixture, points: Array) -> tuple[Array, Array]:
    """The points' log-likelihoods and log ratios."""
    values = person.loglik(points)
    return values, values - proposal.log_density(points)


def prior_over_proposal(population: Population, proposal: Mixture, phi: Array) -> Array:
    """The log ratio for candidates of phi."""
    log_ratio = population.log_prior(phi) - proposal.log_density(phi)
    return np.where(population.within_reach(phi), log_ratio, -np.inf)


def fit_proposal(
    likelihood: LatentLikelihood,
    population: Population,
    person: int,
    phi: Array,
    eta: Array,
    components: int,
    search: bool,
    rng: np.random.Generator,
) -> Mixture:
    """A proposal on one person's hierarchical posterior. Those from individual fits are far too wide.

    The draws may all sit in one of the person's modes. With `search`, tempering from the population looks
    for others.
    """
    draws, predictive = eta[:, :, person], _overall(population.predictive(phi[:, :64], person))
    if search:
        found, _ = temper(likelihood.loglik, predictive, 64 * len(draws), rng)
        draws = np.hstack([draws[:, : 4 * found.shape[1]], found])
    return fit_mixture(draws, components, rng, sweeps=10).defended(predictive)


def search_pool(
    likelihood: LatentLikelihood,
    population: Population,
    person: int,
    phi: Array,
    size: int,
    rng: np.random.Generator,
) -> Pool:
    """A pool for runs that the fit has no draws for, found by tempering from the population."""
    predictive = population.predictive(phi[:, :32], person)
    found, _ = temper(likelihood.loglik, predictive, 256 * population.dim, rng)
    proposal = fit_mixture(found, 8, rng).defended(_overall(predictive))
    points = proposal.sample(size, rng)
    return Pool(population, person, points, score(likelihood, proposal, points)[1])


def _overall(predictive: Mixture) -> Mixture:
    """One normal with the mixture's mean and covariance."""
    mean = predictive.weights @ predictive.means
    offsets = predictive.means - mean
    second = predictive.covariances + offsets[:, :, None] * offsets[:, None, :]
    return Mixture(np.ones(1), mean[None], np.tensordot(predictive.weights, second, 1)[None])
