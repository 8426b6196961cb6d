"""Integrate participants out of the population model, by reweighting points that were scored once.

With points eta_m from a proposal q, p(data | phi) ~ mean_m p(data | eta_m) N(eta_m | phi) / q(eta_m). Only
the normal depends on phi, so one pool of points serves every phi.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.population import Population
from bayes_dl.engine.priors import LOG_ROOT_TAU
from bayes_dl.inference.batches import Batch, Seed
from bayes_dl.inference.smc import temper
from bayes_dl.native.reweighting import Mode, reweigh
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, adapt_proposal
from bayes_dl.stats.mixture import Mixture

# Posterior draws at which the noise of the pools is measured.
PROBES = 96
# Draws of phi that stand for a person's distribution before their data.
PREDICTIVE_DRAWS = 64
# Particles that search for a person's other modes: for each latent value, and at most.
SEARCHERS_PER_ROW = 64
MOST_SEARCHERS = 512
# They start from a wider population, since one whose chains have missed far modes is itself too narrow.
SEARCH_WIDENING = 1.3
# Points from which a draw is picked again, counting itself.
REDRAW_CANDIDATES = 16


class PopulationDensities:
    """N(eta | phi) for each of phi (entry, ..., draw), with the part that everyone shares worked out."""

    def __init__(self, population: Population, phi: Array) -> None:
        self.phi = phi
        self.entries = population.dependent_rows
        self._flat = phi.reshape(len(phi), -1)
        inverse = population.inverse_root(population.values(self._flat))
        self._matrix = np.reshape([inverse[:, a, b] for a, b in self.entries], (-1, phi[0].size))
        self._log_root = -np.log(np.diagonal(inverse, axis1=1, axis2=2)).sum(axis=1)

    def of(self, population: Population) -> tuple[Array, Array]:
        """Return the normals of this population's people, in the form that `reweigh` takes.

        The first array is (row, person, ..., draw). Its rows are 1 / sigma, then -mean / sigma, then the
        `entries` of the inverse root of the correlations. The second is ln of each normal's constant factor.
        """
        dim = population.dim
        people = population.size
        shape = self.phi.shape[1:]
        scale = 1 / population.sd(self._flat).swapaxes(1, 2)
        mean = population.mean(self._flat).swapaxes(1, 2)
        rows = np.empty((2 * dim + len(self.entries), people, self._flat.shape[1]))
        rows[:dim] = scale
        rows[dim : 2 * dim] = -mean * scale
        rows[2 * dim :] = self._matrix[:, None]
        log_factor = np.log(scale).sum(axis=0) - self._log_root - dim * LOG_ROOT_TAU
        return rows.reshape(-1, people, *shape), log_factor.reshape(-1, *shape)


class Pool:
    """Scored points for each person, which can be reweighted to any phi.

    `points` is (latent, person, ..., point), and `log_ratio` their log-likelihood less ln q.
    Any axes between give a person several pools, and phi must have them too.
    """

    def __init__(self, population: Population, points: Array, log_ratio: Array) -> None:
        self.population = population
        self.points = points
        self.size = points.shape[-1]
        self._peak = log_ratio.max(axis=-1, keepdims=True)
        # With the peak taken out, no exponent is positive.
        self._relative = np.maximum(log_ratio - np.where(np.isfinite(self._peak), self._peak, 0), -1e6)

    @classmethod
    def drawn(cls, batch: Batch, proposal: Mixture, size: int, rng: np.random.Generator) -> "Pool":
        sample = WeightedPoints.drawn(batch.loglik, proposal, size, rng)
        return cls(batch.population, sample.points, sample.log_weights)

    def _sums(self, densities: PopulationDensities, rows: Array, mode: Mode = "sum", *more: Array) -> Array:
        return reweigh(mode, self.points, self._relative, rows, densities.entries, *more)

    def log_marginal(self, densities: PopulationDensities) -> Array:
        """Estimate ln p(the person's data | phi), as (person, ..., draw)."""
        rows, log_factor = densities.of(self.population)
        return np.asarray(np.log(self._sums(densities, rows) / self.size) + self._peak + log_factor)

    def pick(self, densities: PopulationDensities, rng: np.random.Generator) -> Array:
        """Draw the position of one point from each person's posterior given phi, as (person, ..., draw)."""
        rows = densities.of(self.population)[0]
        thresholds = self._sums(densities, rows) * rng.random(rows.shape[1:])
        return self._sums(densities, rows, "count", thresholds).astype(int).clip(max=self.size - 1)

    def shares(self, densities: PopulationDensities) -> Iterator[Array]:
        """Give each person's weights (point, draw) in turn. They add up to 1 at each phi."""
        rows = densities.of(self.population)[0]
        for i, relative in enumerate(self._relative):
            weights = reweigh("each", self.points[:, i], relative, rows[:, i], densities.entries)
            weights *= 1 / weights.sum(axis=0)
            yield weights

    def variance(self, probes: PopulationDensities, membership: Array | None = None) -> tuple[Array, Array]:
        """Estimate the variance that each person's pool adds to the log marginal: overall, and by probe.

        The probes are posterior draws. In a mixture, a pool counts at each by the `membership` (draw, person)
        of its model.
        """
        overall = []
        at_each = []
        for i, shares in enumerate(self.shares(probes)):
            counted = np.ones(shares.shape[1]) if membership is None else membership[:, i]
            # A point's effect on the average is its mean share of the person's weight over the posterior.
            effects = shares @ counted / len(counted)
            overall.append(max(0, effects @ effects - counted.mean() ** 2 / self.size))
            at_each.append((np.einsum("ms,ms->s", shares, shares) - 1 / self.size) * counted**2)
        return np.array(overall), np.array(at_each)


def prior_over_proposal(population: Population, proposal: Mixture, phi: Array) -> Array:
    """Return ln (prior / proposal) at candidates for phi, and minus infinity at those out of reach."""
    log_ratio = population.log_prior(phi) - proposal.log_density(phi)
    return np.where(population.within_reach(phi), log_ratio, -np.inf)


def fit_proposal(
    batch: Batch, eta: Array, seed: Seed, *, phi: Array, components: int, search: bool
) -> Mixture:
    """Fit a proposal to each person's hierarchical posterior. Those from individual fits are far too wide.

    `eta` (latent, draw, person) may all sit in one of a person's modes. With `search`, tempering from the
    population looks for others.
    """
    rng = np.random.default_rng(seed)
    found = search_modes(batch, rng, phi=phi) if search else None
    return proposal_from(batch, eta, found, rng, phi=phi, components=components)


def search_modes(batch: Batch, seed: Seed, *, phi: Array) -> Array:
    """Find points in each person's modes by tempering from the population, as (latent, person, point)."""
    predictive = batch.population.predictive(phi[:, :PREDICTIVE_DRAWS]).as_normal
    size = min(SEARCHERS_PER_ROW * batch.population.dim, MOST_SEARCHERS)
    return temper(
        partial(batch.loglik, float32=True),
        predictive.widened(SEARCH_WIDENING),
        size,
        np.random.default_rng(seed),
    )[0]


def proposal_from(
    batch: Batch, eta: Array, found: Array | None, seed: Seed, *, phi: Array, components: int
) -> Mixture:
    """Do as `fit_proposal`, with what `search_modes` has found earlier."""
    draws = eta.swapaxes(1, 2)
    if found is not None:
        draws = np.concatenate([draws[:, :, : 4 * found.shape[2]], found], axis=2)
    predictive = batch.population.predictive(phi[:, :PREDICTIVE_DRAWS]).as_normal
    settings = ImportanceSettings(components=components, sweeps=8)
    return adapt_proposal(WeightedPoints.equal(draws), predictive, settings, np.random.default_rng(seed))


def redrawn(batch: Batch, eta: Array, seed: Seed, *, phi: Array) -> Array:
    """Pick each person's eta (latent, draw, person) again given each draw of phi, from a pool of its own.

    This is iterated importance resampling (Andrieu, Doucet & Holenstein 2010). It is exact, since the
    current point is a candidate, and its proposal knows every mode that any chain or a search has found.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(phi.shape[1])
    proposal = fit_proposal(batch, eta[:, order], rng, phi=phi[:, order], components=8, search=True)
    points = proposal.sample(phi.shape[1] * REDRAW_CANDIDATES, rng)
    points[:, :, ::REDRAW_CANDIDATES] = eta.swapaxes(1, 2)
    log_ratio = batch.loglik(points) - proposal.log_density(points)
    shape = batch.population.size, phi.shape[1], REDRAW_CANDIDATES
    pool = Pool(batch.population, points.reshape(-1, *shape), log_ratio.reshape(shape))
    picked = pool.pick(PopulationDensities(batch.population, phi[:, :, None]), rng)
    return np.take_along_axis(pool.points, picked[None], -1)[..., 0].swapaxes(1, 2)


def search_pool(batch: Batch, phi: Array, size: int, rng: np.random.Generator) -> Pool:
    """Make pools for runs that the fit has no draws for, by tempering from the population."""
    predictive = batch.population.predictive(phi[:, :32])
    found, _ = temper(partial(batch.loglik, float32=True), predictive, 256 * batch.population.dim, rng)
    settings = ImportanceSettings(components=8)
    proposal = adapt_proposal(WeightedPoints.equal(found), predictive.as_normal, settings, rng)
    return Pool.drawn(batch, proposal, size, rng)
