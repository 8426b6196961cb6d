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
from bayes_dl.inference.pool import Exponents, Pool, across_people, score
from bayes_dl.stats.mixture import Mixture

# Candidates for phi in one move, and the draws kept of those.
CANDIDATES, KEPT = 128, 16


class Person(NamedTuple):
    """A random stream for each person keeps the result the same for any number of threads."""

    likelihood: LatentLikelihood
    rng: np.random.Generator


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
    population, number = chains.population, chains.phi.shape[1]

    def fill(i: int) -> tuple[Array, Array, list[Pool]]:
        points = proposals[i].sample(number * particles, people[i].rng)
        points[:, ::particles] = chains.eta[:, :, i]
        values, ratios = score(people[i].likelihood, proposals[i], points)
        parts = zip(np.split(points, number, axis=1), np.split(ratios, number), strict=True)
        return points, values, [Pool(population, i, *part) for part in parts]

    filled = across_people(fill, len(people), threads)
    paths, acceptance = [chains.phi[:, [chain]] for chain in range(number)], []
    if population_proposal:
        for chain in range(number):
            pools = [by_chain[chain] for *_, by_chain in filled]
            paths[chain], rate = _independence_metropolis(chains, chain, pools, population_proposal, threads)
            acceptance.append(rate)
    exponents = [Exponents(population, path) for path in paths]

    def pick(i: int) -> tuple[Array, Array]:
        points, values, pools = filled[i]
        picked = np.array([c * particles + pools[c].pick(exponents[c], people[i].rng) for c in range(number)])
        return points[:, picked], values[picked[:, -1]]

    picks = across_people(pick, len(people), threads)
    eta, loglik = (np.stack(part, axis=-1) for part in zip(*picks, strict=True))
    phi = np.stack(paths, axis=1)
    chains.phi, chains.eta, chains.loglik = phi[:, :, -1].copy(), eta[:, :, -1].copy(), loglik
    return phi, eta, acceptance


def _independence_metropolis(
    chains: Chains, chain: int, pools: Sequence[Pool], proposal: Mixture, threads: int
) -> tuple[Array, float]:
    """Many steps of one chain's phi. The candidates do not depend on the path, so one batch scores all."""
    population = chains.population
    phi = population.clipped(np.hstack([chains.phi[:, [chain]], proposal.sample(CANDIDATES, chains.rng)]))
    exponents = Exponents(population, phi)
    marginals = across_people(lambda i: pools[i].log_marginal(exponents), len(pools), threads)
    weights = np.sum(marginals, axis=0) + population.log_prior(phi) - proposal.log_density(phi)
    weights[~population.within_reach(phi)] = -np.inf
    path = [0]
    for candidate, slack in enumerate(chains.rng.standard_exponential(CANDIDATES), 1):
        path.append(candidate if weights[candidate] + slack > weights[path[-1]] else path[-1])
    every = CANDIDATES // KEPT
    return phi[:, path[every::every]], np.count_nonzero(np.diff(path)) / CANDIDATES
