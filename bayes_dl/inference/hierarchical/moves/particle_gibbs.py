"""Particle Gibbs (Andrieu, Doucet & Holenstein 2010): move phi with the participants integrated out.

Each participant's current point joins a fresh pool of proposals. phi then moves on the likelihood that the
pools give, and a point is picked from each pool again. Keeping the current point makes this exact for pools
of any size. Where the pools are scored in single precision, the whole move is a proposal that the exact
likelihood tests (Christen & Fox 2005).
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.batches import Batch, Batches, Pending, Seed
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.pool import Pool, PopulationDensities, prior_over_proposal
from bayes_dl.inference.sampler_settings import Cycle
from bayes_dl.stats.mixture import Mixture


class Particles:
    """A pool for each participant and chain. Its fresh points are scored while other moves go on."""

    def __init__(
        self, chains: Chains, batches: Batches, proposals: Pending[Mixture], size: int, float32: bool
    ) -> None:
        self.chains = chains
        self.batches = batches
        self.proposals = proposals
        self.float32 = float32
        draw = partial(_fresh, shape=(chains.phi.shape[1], size), float32=float32)
        self._pools: Pending[Any] = batches.start(draw, batches.each, proposals, batches.seeds(chains.rng))

    def join(self, members: Array | bool = True) -> None:
        """Put in the current points. In a mixture, only the `members` (chain, participant) have one."""
        batches = self.batches
        eta = self.chains.eta
        own = batches.split(eta), batches.split(np.broadcast_to(members, eta.shape[1:]))
        work = partial(_joined, float32=self.float32)
        self._pools = batches.start(work, batches.each, self.proposals, self._pools, *own)

    def candidates(self, proposal: Mixture, count: int) -> tuple[Array, Array, Array]:
        """Draw candidates for phi, of which the first is each chain's own, and score them.

        Returns them, each person's ln p(data | phi), and ln (prior / proposal). All end in (chain,
        candidate). None depends on the chain's path, so one pass scores them all.
        """
        chains = self.chains
        population = self.chains.population
        shape = chains.phi.shape[1], count
        phi = proposal.sample(math.prod(shape), chains.rng).reshape(-1, *shape)
        phi[:, :, 0] = chains.phi
        phi = population.clipped(phi)
        work = partial(Pool.log_marginal, densities=PopulationDensities(population, phi))
        marginals = self.batches.start(work, self._pools)
        log_ratio = prior_over_proposal(population, proposal, phi.reshape(len(phi), -1)).reshape(shape)
        return phi, np.concatenate(marginals.results()), log_ratio

    def pick(self, phi: Array) -> Array:
        """Pick everyone's eta from their pool, for each of phi (entry, chain, draw)."""
        batches = self.batches
        work = partial(_picked, densities=PopulationDensities(self.chains.population, phi))
        picks = batches.start(work, self._pools, batches.seeds(self.chains.rng))
        return np.concatenate(picks.results(), axis=-1)

    def logliks(self, eta: Array) -> Array:
        """Stack the exact log-likelihoods on those in the precision of the pools."""
        found = self.batches.start(
            partial(_logliks, float32=self.float32), self.batches.each, self.batches.split(eta)
        )
        return np.concatenate(found.results(), axis=-1)


def _fresh(
    batch: Batch, proposal: Mixture, seed: Seed, shape: tuple[int, int], float32: bool
) -> tuple[Array, Array]:
    """Draw points (latent, person, chain, point), and their log ratios."""
    points = proposal.sample(math.prod(shape), np.random.default_rng(seed))
    log_ratio = batch.loglik(points, float32) - proposal.log_density(points)
    return points.reshape(*points.shape[:2], *shape), log_ratio.reshape(-1, *shape)


def _joined(
    batch: Batch, proposal: Mixture, fresh: tuple[Array, Array], eta: Array, members: Array, float32: bool
) -> Pool:
    points, log_ratio = fresh
    current = eta.swapaxes(1, 2)
    np.copyto(points[..., 0], current, where=members.T)
    np.copyto(
        log_ratio[..., 0], batch.loglik(current, float32) - proposal.log_density(current), where=members.T
    )
    return Pool(batch.population, points, log_ratio)


def _picked(pool: Pool, seed: Seed, densities: PopulationDensities) -> Array:
    picked = pool.pick(densities, np.random.default_rng(seed))
    return np.moveaxis(np.take_along_axis(pool.points, picked[None], -1), 1, -1)


def _logliks(batch: Batch, eta: Array, float32: bool) -> Array:
    loglik = batch.likelihood.loglik(eta)
    return np.stack([loglik, batch.likelihood.loglik(eta, float32) if float32 else loglik])


class MoveStats(NamedTuple):
    """What a move can teach the tuning."""

    acceptance: float  # of the candidates for phi
    exact_acceptance: float  # of the draws that the exact likelihood tested
    visited: Array  # phi (entry, step), at more steps than are kept
    candidates: Array  # phi (entry, chain, candidate)
    log_weights: Array  # (chain, candidate): their posterior density given the pools, over the proposal's


def particle_gibbs(particles: Particles, proposal: Mixture | None, cycle: Cycle) -> tuple[Draws, MoveStats]:
    """Without a proposal for phi, it stays and the participants are drawn again, once."""
    chains = particles.chains
    particles.join()
    phi = visited = candidates = chains.phi[:, :, None]
    rate = 0.0
    log_weights = np.zeros(candidates.shape[1:])
    if proposal:
        candidates, marginals, log_ratio = particles.candidates(proposal, cycle.candidates)
        log_weights = marginals.sum(axis=0) + log_ratio
        paths = np.array([_independence_metropolis(row, chains.rng) for row in log_weights])
        visited = np.take_along_axis(candidates, paths[None], axis=2)
        phi = visited[:, :, cycle.kept_steps]
        rate = float(np.mean(np.diff(paths) != 0))
    eta = particles.pick(phi)
    loglik, scored = particles.logliks(eta)

    # Each draw is a proposal from the same start, and is tested by itself.
    at_start = chains.loglik - chains.likelihood.loglik(chains.eta, particles.float32)
    accept = chains.accepts((loglik - scored).sum(axis=2) - at_start.sum(axis=1, keepdims=True))
    phi = np.where(accept, phi, chains.phi[:, :, None])
    eta = np.where(accept[:, :, None], eta, chains.eta[:, :, None])
    chains.move(accept[:, -1], phi[:, :, -1], eta[:, :, -1], loglik[:, -1])
    visited = visited[:, :, ::2].reshape(len(phi), -1)
    return Draws(phi, eta), MoveStats(rate, float(accept.mean()), visited, candidates, log_weights)


def _independence_metropolis(log_weights: Array, rng: np.random.Generator) -> list[int]:
    """List the candidate that is held after each step."""
    weights = log_weights.tolist()
    path = [0]
    for candidate, slack in enumerate(rng.standard_exponential(len(weights) - 1).tolist(), 1):
        path.append(candidate if weights[candidate] + slack > weights[path[-1]] else path[-1])
    return path
