"""Particle Gibbs (Andrieu, Doucet & Holenstein 2010): move phi with the participants integrated out.

Each participant's current point joins a fresh pool of proposals. phi then moves on the likelihood that the
pools give, and a point is picked from each pool again. Keeping the current point makes this exact for pools
of any size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.pool import Pool, PopulationDensities, across_people, prior_over_proposal, score
from bayes_dl.stats.mixture import Mixture

# Candidates for phi in one move, and the draws kept of those.
CANDIDATES, KEPT = 128, 16


class Person(NamedTuple):
    """A random stream for each person keeps the result the same for any number of threads."""

    likelihood: LatentLikelihood
    rng: np.random.Generator


class Particles:
    """A fresh pool for each participant and chain, which holds their current point.

    In a mixture, only a model's `members` (chain, participant) have a current point under it.
    """

    def __init__(
        self,
        chains: Chains,
        people: Sequence[Person],
        proposals: Sequence[Mixture],
        size: int,
        threads: int,
        members: Array | None = None,
    ) -> None:
        self.chains, self.people, self.size, self.threads = chains, people, size, threads
        number = chains.phi.shape[1]

        def fill(i: int) -> tuple[Array, Array, list[Pool]]:
            points = proposals[i].sample(number * size, people[i].rng)
            np.copyto(
                points[:, ::size], chains.eta[:, :, i], where=True if members is None else members[:, i]
            )
            values, ratios = score(people[i].likelihood, proposals[i], points)
            parts = zip(np.split(points, number, axis=1), np.split(ratios, number), strict=True)
            return points, values, [Pool(chains.population, i, *part) for part in parts]

        self._filled = across_people(fill, len(people), threads)

    def candidates(self, chain: int, proposal: Mixture) -> tuple[Array, Array, Array]:
        """The chain's phi and then new ones, each person's ln p(data | phi), and ln (prior / proposal).

        The candidates do not depend on the chain's path, so one batch scores all.
        """
        chains, population = self.chains, self.chains.population
        phi = population.clipped(np.hstack([chains.phi[:, [chain]], proposal.sample(CANDIDATES, chains.rng)]))
        densities, pools = (
            PopulationDensities(population, phi),
            [by_chain[chain] for *_, by_chain in self._filled],
        )
        marginals = across_people(lambda i: pools[i].log_marginal(densities), len(pools), self.threads)
        return phi, np.array(marginals), prior_over_proposal(population, proposal, phi)

    def pick(self, phi: Array) -> tuple[Array, Array]:
        """eta for each of phi (entry, chain, draw), and the log-likelihoods of each chain's last."""
        densities = [PopulationDensities(self.chains.population, path) for path in phi.swapaxes(0, 1)]

        def pick(i: int) -> tuple[Array, Array]:
            (points, values, pools), rng = self._filled[i], self.people[i].rng
            picked = np.array([c * self.size + pool.pick(densities[c], rng) for c, pool in enumerate(pools)])
            return points[:, picked], values[picked[:, -1]]

        picks = across_people(pick, len(self.people), self.threads)
        eta, loglik = (np.stack(part, axis=-1) for part in zip(*picks, strict=True))
        return eta, loglik


def particle_gibbs(
    chains: Chains,
    people: Sequence[Person],
    proposals: Sequence[Mixture],
    particles: int,
    population_proposal: Mixture | None,
    threads: int,
) -> tuple[Array, Array, list[float]]:
    """Draws of phi (entry, chain, draw) and eta (latent, chain, draw, participant), and acceptance rates.

    Without a proposal for the population, phi stays and only the participants are drawn again.
    """
    pools, phi, acceptance = (
        Particles(chains, people, proposals, particles, threads),
        chains.phi[:, :, None].copy(),
        [],
    )
    if population_proposal:
        walks = [_independence_metropolis(pools, chain, population_proposal) for chain in range(phi.shape[1])]
        phi, acceptance = np.stack([path for path, _ in walks], axis=1), [rate for _, rate in walks]
    eta, loglik = pools.pick(phi)
    chains.phi, chains.eta, chains.loglik = phi[:, :, -1].copy(), eta[:, :, -1].copy(), loglik
    return phi, eta, acceptance


def _independence_metropolis(pools: Particles, chain: int, proposal: Mixture) -> tuple[Array, float]:
    """Many steps of one chain's phi."""
    phi, marginals, log_ratio = pools.candidates(chain, proposal)
    weights = marginals.sum(axis=0) + log_ratio
    path = [0]
    for candidate, slack in enumerate(pools.chains.rng.standard_exponential(CANDIDATES), 1):
        path.append(candidate if weights[candidate] + slack > weights[path[-1]] else path[-1])
    every = CANDIDATES // KEPT
    return phi[:, path[every::every]], np.count_nonzero(np.diff(path)) / CANDIDATES
