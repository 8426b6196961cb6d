"""The hierarchical model's evidence and leave-one-participant-out score, by importance sampling squared.

Participants are integrated out with pools, and the population's few parameters are importance-sampled on
top (Tran et al. 2021). The error adds both layers' variances.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.population import Population
from bayes_dl.inference.batches import Batch, Seed
from bayes_dl.inference.draws import Draws, SamplingTask
from bayes_dl.inference.pool import PROBES, Pool, PopulationDensities, fit_proposal, prior_over_proposal
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.criteria import loo
from bayes_dl.stats.importance import (
    PARETO_K_LIMIT,
    effective_size,
    log_mean_error,
    log_mean_exp,
    normalised,
    pareto_smooth,
    resample,
)
from bayes_dl.stats.mixture import Mixture, fit_mixture

POINTS, CANDIDATES, COMPONENTS = 4096, 2000, 8
# A first pass with a larger error than this is redone with more points, candidates or both.
TARGET_ERROR = 0.2
MOST_POINTS, MOST_CANDIDATES, MOST_CELLS = 65_536, 16_000, 2e10
# Heavier tails than this in any weights call for a better proposal. Only unreliable ones call for two more.
STRAINED_K = 0.6
TOLERATED_K = (STRAINED_K, PARETO_K_LIMIT, PARETO_K_LIMIT)
COVERED, MANY_ENTRIES = 0.25, 48
MOST_LEFT_OUT = 0.4
LOO_CELLS = 2**17
# Past these, an evidence is reported with a warning, or not at all.
LARGE_ERROR, USELESS_ERROR = 0.5, 2.0


@dataclass(frozen=True)
class Evidence:
    log_evidence: float
    inner_variance: float
    outer_variance: float
    pareto_k: float
    # Posterior draws at which the pools' noise alone would move the likelihood by a factor of e or more.
    uncovered: float
    elpd: Array  # by participant
    elpd_pareto_k: Array
    elpd_variance: float
    phi: Array  # the candidates (entry, candidate)
    log_weights: Array  # their posterior weights
    log_marginals: Array  # (participant, candidate)

    @property
    def error(self) -> float:
        return math.sqrt(self.inner_variance + self.outer_variance)


def is_doubtful(totals: Mapping[str, float]) -> bool:
    """From a hierarchical fit's totals."""
    heavy = totals["evidence_pareto_k"] > PARETO_K_LIMIT or totals["evidence_uncovered"] > COVERED
    return heavy or totals["log_evidence_se"] > LARGE_ERROR


def is_useless(totals: Mapping[str, float]) -> bool:
    noisy = totals["log_evidence_se"] > LARGE_ERROR or totals["evidence_uncovered"] > COVERED
    heavy = totals["evidence_pareto_k"] > 1 and noisy
    return heavy or not totals["log_evidence_se"] <= USELESS_ERROR or totals["evidence_uncovered"] > 0.9


class Candidates(NamedTuple):
    """Values of phi, at each of which everyone has been integrated out."""

    phi: Array  # (entry, candidate)
    log_marginals: Array  # (participant, candidate)
    log_ratio: Array  # prior over proposal
    variance: float  # what the pools add to the log evidence
    noise: Array  # and to the log-likelihood, at each of a few posterior draws


class Integrator:
    """From the merged posterior draws in a random `order`. In a mixture, `membership` is (draw, person)."""

    def __init__(
        self, task: SamplingTask, draws: Draws, order: Array, membership: Array | None = None
    ) -> None:
        self.task, batches, (phi, eta) = task, task.batches, draws.merged()
        self.phi, probed = phi[:, order], order[:PROBES]
        self.probes = PopulationDensities(task.population, phi[:, probed])
        counted = np.ones((len(probed), task.population.size)) if membership is None else membership[probed]
        self.membership = batches.split(counted)
        learn = partial(_proposal, phi=self.phi, order=order)
        self.proposals = batches.start(learn, batches.each, batches.split(eta), batches.seeds(task.rng))

    def candidates(self, proposal: Mixture, points: int, size: int) -> Candidates:
        task, population, batches = self.task, self.task.population, self.task.batches
        phi = population.clipped(proposal.sample(size, task.rng))
        work = partial(
            _integrated, points=points, densities=PopulationDensities(population, phi), probes=self.probes
        )
        found = batches.start(work, batches.each, self.proposals, self.membership, batches.seeds(task.rng))
        marginals, variances, noise = map(
            np.concatenate, zip(*found.results(task.report, "evidence"), strict=True)
        )
        log_ratio = prior_over_proposal(population, proposal, phi)
        return Candidates(phi, marginals, log_ratio, float(variances.sum()), noise.sum(axis=0))


def _proposal(batch: Batch, eta: Array, seed: Seed, phi: Array, order: Array) -> Mixture:
    """Each batch shuffles its own draws, since a copy of everyone's can take gigabytes."""
    return fit_proposal(batch, eta[:, order], seed, phi=phi, components=COMPONENTS, search=False)


def _integrated(
    batch: Batch,
    proposal: Mixture,
    membership: Array,
    seed: Seed,
    points: int,
    densities: PopulationDensities,
    probes: PopulationDensities,
) -> tuple[Array, Array, Array]:
    pool = Pool.drawn(batch, proposal, points, np.random.default_rng(seed))
    return pool.log_marginal(densities), *pool.variance(probes, membership)


def leave_each_out(marginals: Array, log_weights: Array) -> tuple[Array, Array, Array]:
    """Each person's elpd and Pareto k, and how much each candidate moves their total, to first order."""
    few_at_a_time = np.array_split(marginals, math.ceil(marginals.size / LOO_CELLS))
    elpd, pareto_k = map(
        np.concatenate, zip(*(loo(own, log_weights) for own in few_at_a_time if own.size), strict=True)
    )
    left_out = sum(normalised(log_weights - row) for row in marginals)
    return elpd, pareto_k, len(marginals) * normalised(log_weights) - left_out


def proposal_for(draws: Array, rng: np.random.Generator) -> Mixture:
    """Its wide part also serves the posteriors that leave one participant out."""
    fitted = fit_mixture(draws, min(4, draws.shape[1] // (50 * len(draws))), rng)
    return Mixture.blend((0.7, fitted), (0.3, fitted.widened(1 + 1.5 / math.sqrt(len(draws)))))


def hierarchical_evidence(task: SamplingTask, draws: Draws) -> Evidence:
    rng, people = task.rng, task.population.size
    integrator = Integrator(task, draws, rng.permutation(draws.phi[0].size)[:4000])
    proposal = proposal_for(integrator.phi, rng)

    def estimate(proposal: Mixture, points: int, size: int) -> Evidence:
        sampled, marginals, log_ratio, variance, noise = integrator.candidates(proposal, points, size)
        log_weights = marginals.sum(axis=0) + log_ratio
        elpd, elpd_k, influence = leave_each_out(marginals, log_weights)
        uncovered = float(np.mean(noise > 1))
        inside, share, share_error = _without_narrowest(task.population, draws.phi, sampled, uncovered)
        counted = np.where(inside, log_weights, -np.inf)
        return Evidence(
            log_evidence=float(log_mean_exp(counted)) - math.log(share),
            inner_variance=variance,
            outer_variance=float(log_mean_error(counted)) ** 2 + (share_error / share) ** 2,
            pareto_k=float(pareto_smooth(counted[None])[1][0]),
            uncovered=uncovered,
            elpd=elpd,
            elpd_pareto_k=elpd_k,
            elpd_variance=variance + float(np.square(influence).sum()),
            phi=sampled,
            log_weights=log_weights,
            log_marginals=marginals,
        )

    found = estimate(proposal, POINTS, CANDIDATES)
    if len(draws.phi) > MANY_ENTRIES and found.pareto_k > 1 and found.uncovered > COVERED:
        # It will be withheld, and in so many dimensions no affordable number of candidates mends that.
        return found
    budget = _budget(found, people)
    for tolerated in TOLERATED_K:
        if (
            found.uncovered > COVERED
            or not (np.append(found.elpd_pareto_k, found.pareto_k) > tolerated).any()
        ):
            break
        strained = np.flatnonzero(found.elpd_pareto_k > STRAINED_K)
        proposal = Mixture.blend((0.5, proposal), (0.5, _towards(found, strained, rng)))
        found = estimate(proposal, POINTS, 2 * CANDIDATES)
        budget = budget and _budget(found, people)
    return estimate(proposal, *budget) if budget else found


def _without_narrowest(
    population: Population, draws: Array, candidates: Array, uncovered: float
) -> tuple[Array, float, float]:
    """Which candidates lie in a region that the pools cover, its posterior probability, and that one's error.

    Where a sigma is tiny, few points of a pool lie within it, and a lucky one gives a huge weight. But the
    evidence is also the integral over any region, divided by the share of the posterior draws in it.
    """
    if not uncovered:
        return np.ones(candidates.shape[1], dtype=bool), 1, 0
    sigmas = population.entries_of["sigma"]
    typical = np.median(draws[sigmas], axis=(1, 2))
    of_draws, of_candidates = (
        np.maximum(typical - phi[sigmas].T, 0).sum(axis=-1).T for phi in (draws, candidates)
    )
    limit = np.quantile(of_draws, 1 - min(2 * uncovered, MOST_LEFT_OUT))
    inside = (of_draws <= limit).astype(float)
    return of_candidates <= limit, float(inside.mean()), float(np.nan_to_num(mean_error(inside)))


def _budget(found: Evidence, people: int) -> tuple[int, int] | None:
    """The points and candidates that should reach the target, within limits. None if that adds nothing."""
    if found.error <= TARGET_ERROR and found.uncovered <= COVERED:
        return None
    # Where a third of the draws were uncovered, four times the points leave about a tenth.
    for_cover = 16 * found.uncovered**1.25
    points = min(POINTS * max(found.inner_variance / (0.6 * TARGET_ERROR**2), for_cover, 1), MOST_POINTS)
    # The candidates may have what those points leave of the target.
    left = max(0.9 * TARGET_ERROR**2 - found.inner_variance * POINTS / points, 0.3 * TARGET_ERROR**2)
    wanted = found.phi.shape[1] * found.outer_variance / left
    if found.uncovered > COVERED:
        # The pools' noise has inflated the spread between candidates, and more points will mend that.
        wanted = min(wanted, 2 * CANDIDATES)
    candidates = max(CANDIDATES, min(wanted, MOST_CANDIDATES, MOST_CELLS / (people * points)))
    budget = int(max(POINTS, min(points, MOST_CELLS / (people * candidates)))), int(candidates)
    return None if budget == (POINTS, CANDIDATES) else budget


def _towards(found: Evidence, strained: Array, rng: np.random.Generator) -> Mixture:
    """A proposal on the posterior, and on the posteriors without the people who pull it furthest."""
    worst = strained[np.argsort(-found.elpd_pareto_k[strained])[:4]]
    parts = []
    for log_weights in (found.log_weights, *(found.log_weights - found.log_marginals[worst])):
        # Flatten weights that rest on too few candidates to fit anything to.
        while effective_size(log_weights) < min(12 * len(found.phi), np.isfinite(log_weights).sum() / 4):
            log_weights = 0.8 * log_weights
        parts.append((1.0, fit_mixture(found.phi[:, resample(log_weights, 1000, rng)], 2, rng).widened(1.2)))
    return Mixture.blend(*parts)
