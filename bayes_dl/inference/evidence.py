"""The hierarchical model's evidence and leave-one-participant-out score, by importance sampling squared.

Participants are integrated out with pools, and the population's few parameters are importance-sampled on
top (Tran et al. 2021). The error adds both layers' variances.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.population import Population
from bayes_dl.inference.batches import Batch, Seed
from bayes_dl.inference.draws import Draws, SamplingTask
from bayes_dl.inference.evidence_summary import LARGE_SHARE_NOISY, EvidenceSummary
from bayes_dl.inference.pool import PROBES, Pool, PopulationDensities, fit_proposal, prior_over_proposal
from bayes_dl.inference.sampler_settings import EvidenceSettings
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, adapt_proposal
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.criteria import loo
from bayes_dl.stats.importance import (
    PARETO_K_LIMIT,
    log_mean_error,
    log_mean_exp,
    normalised,
    pareto_smooth,
)
from bayes_dl.stats.mixture import Mixture, fit_mixture

# People are left out a few at a time, so that this many of their marginals stay in the processor's cache.
LOO_CELLS = 2**17
# The pools may have this share of the target variance.
POOLS_SHARE = 0.6
# How the proposal for phi is fitted again, where its weights have heavy tails.
REFIT = ImportanceSettings(
    components=2, fitted_points=1000, fitting_ess_per_dim=12, flattening=0.8, widening=1.2
)


@dataclass(frozen=True)
class Evidence:
    """One pass of importance sampling, with all that is needed to plan a better one."""

    log_evidence: float
    inner_variance: float  # from the participants' pools
    outer_variance: float  # from the candidates for phi
    pareto_k: float
    share_noisy: float  # as in `EvidenceSummary`
    elpd: Array  # by participant
    elpd_pareto_k: Array
    elpd_variance: float
    points: int  # for each person
    phi: Array  # the candidates (entry, candidate)
    log_weights: Array  # their posterior weights
    log_marginals: Array  # (participant, candidate)

    @property
    def error(self) -> float:
        return math.sqrt(self.inner_variance + self.outer_variance)

    @property
    def summary(self) -> EvidenceSummary:
        elpd_mcse = self.elpd_variance**0.5
        return EvidenceSummary(self.log_evidence, self.error, self.pareto_k, self.share_noisy, elpd_mcse)


class Candidates(NamedTuple):
    """Values of phi, at each of which everyone has been integrated out."""

    phi: Array  # (entry, candidate)
    log_marginals: Array  # (participant, candidate)
    log_ratio: Array  # prior over proposal
    points: int  # for each person
    variance: float  # what the pools add to the variance of the log evidence
    noise: Array  # what they add to that of the log-likelihood, at each of a few posterior draws


class _Scored(NamedTuple):
    """What pools have given. Their variances, as in `Candidates`, fall in proportion to their points."""

    log_marginals: Array
    variance_of_one_point: float
    noise_of_one_point: Array


class Integrator:
    """Integrates everyone out, with proposals that it learns from the posterior draws.

    Args:
        order: Positions among the merged draws, in random order.
        membership: In a mixture, (draw, participant): the probability of following this model.
    """

    def __init__(
        self, task: SamplingTask, draws: Draws, order: Array, membership: Array | None = None
    ) -> None:
        batches = task.batches
        phi, eta = draws.merged()
        probed = order[:PROBES]
        self.task = task
        self.phi = phi[:, order]
        self.probes = phi[:, probed]
        counted = np.ones((len(probed), task.population.size)) if membership is None else membership[probed]
        self.membership = batches.split(counted)
        components = task.evidence_settings.person_components
        learn = partial(_proposal, phi=self.phi, order=order, components=components)
        self.proposals = batches.start(learn, batches.each, batches.split(eta), batches.seeds(task.rng))
        self._last = self._scored(self.phi[:, :1], task.evidence_settings.pilot_points, pools=1)

    @property
    def first_points(self) -> int:
        """The points that should keep the pools' variance within their share of the target."""
        settings = self.task.evidence_settings
        wanted = self._last.variance_of_one_point / (POOLS_SHARE * settings.target_error**2)
        affordable = settings.most_cells / (self.task.population.size * settings.candidates)
        return int(max(settings.points, min(wanted, affordable, settings.most_points)))

    def candidates(self, proposal: Mixture, points: int, size: int) -> Candidates:
        """Draw `size` candidates for phi, and score them on `points` fresh points for each person.

        Where a part of the points gives each candidate precisely enough, each is scored on one part only.
        The mean over candidates is then as precise as before, for that part of the work.
        """
        task = self.task
        settings = task.evidence_settings
        noise = np.quantile(self._last.noise_of_one_point, 0.95) / points
        pools = settings.most_pools
        while pools > 1 and not noise * pools <= settings.tolerated_noise:
            pools //= 2
        phi = task.population.clipped(proposal.sample(size, task.rng))
        self._last = found = self._scored(phi, points, pools)
        log_ratio = prior_over_proposal(task.population, proposal, phi)
        variance = found.variance_of_one_point / points
        return Candidates(
            phi, found.log_marginals, log_ratio, points, variance, found.noise_of_one_point * pools / points
        )

    def _scored(self, phi: Array, points: int, pools: int) -> _Scored:
        task = self.task
        batches = task.batches

        def dealt(values: Array) -> list[PopulationDensities]:
            return [
                PopulationDensities(task.population, own) for own in np.array_split(values, pools, axis=1)
            ]

        work = partial(
            _integrated, points=math.ceil(points / pools), densities=dealt(phi), probes=dealt(self.probes)
        )
        pending = batches.start(work, batches.each, self.proposals, self.membership, batches.seeds(task.rng))
        marginals, variances, noise = zip(*pending.results(task.report, "evidence"), strict=True)
        return _Scored(np.concatenate(marginals), sum(variances), np.sum(noise, axis=0))


def _proposal(batch: Batch, eta: Array, seed: Seed, phi: Array, order: Array, components: int) -> Mixture:
    """Each batch shuffles its own draws, since a copy of everyone's can take gigabytes."""
    return fit_proposal(batch, eta[:, order], seed, phi=phi, components=components, search=False)


def _integrated(
    batch: Batch,
    proposal: Mixture,
    membership: Array,
    seed: Seed,
    points: int,
    densities: Sequence[PopulationDensities],
    probes: Sequence[PopulationDensities],
) -> _Scored:
    """Draw a pool of so many points for each part of the candidates and of the probes."""
    rng = np.random.default_rng(seed)
    marginals = []
    variances = []
    noise = []
    for own, own_probes, counted in zip(
        densities, probes, np.array_split(membership, len(probes)), strict=True
    ):
        pool = Pool.drawn(batch, proposal, points, rng)
        overall, at_each = pool.variance(own_probes, counted)
        marginals.append(pool.log_marginal(own))
        variances.append(overall.sum())
        noise.append(at_each.sum(axis=0))
    return _Scored(np.hstack(marginals), points * float(np.mean(variances)), points * np.concatenate(noise))


def leave_each_out(marginals: Array, log_weights: Array) -> tuple[Array, Array, Array]:
    """Return each person's elpd and Pareto k, and how much each candidate moves the total, to first order."""
    few_at_a_time = np.array_split(marginals, math.ceil(marginals.size / LOO_CELLS))
    scores = [loo(own, log_weights) for own in few_at_a_time if own.size]
    elpd, pareto_k = map(np.concatenate, zip(*scores, strict=True))
    left_out = sum(normalised(log_weights - row) for row in marginals)
    return elpd, pareto_k, len(marginals) * normalised(log_weights) - left_out


def proposal_for(draws: Array, rng: np.random.Generator) -> Mixture:
    """Fit a proposal to draws of phi. Its wide part also serves the posteriors that leave one person out."""
    fitted = fit_mixture(draws, min(4, draws.shape[1] // (50 * len(draws))), rng)
    return Mixture.blend((0.7, fitted), (0.3, fitted.widened(1 + 1.5 / math.sqrt(len(draws)))))


def hierarchical_evidence(task: SamplingTask, draws: Draws) -> Evidence:
    """Make a first pass, mend the proposal if its weights have heavy tails, and add effort if needed."""
    rng = task.rng
    settings = task.evidence_settings
    people = task.population.size
    integrator = Integrator(task, draws, rng.permutation(draws.phi[0].size)[: settings.proposal_draws])
    proposal = proposal_for(integrator.phi, rng)

    def estimate(proposal: Mixture, points: int, size: int) -> Evidence:
        return _weighed(task, draws, integrator.candidates(proposal, points, size))

    found = estimate(proposal, integrator.first_points, settings.candidates)
    hopeless = found.pareto_k > 1 and found.share_noisy > LARGE_SHARE_NOISY
    if hopeless and len(draws.phi) > settings.many_entries:
        # It will be withheld, and in so many dimensions no affordable number of candidates mends that.
        return found
    budget = _budget(found, people, settings)
    # Heavy tails call for a better proposal. Only unreliable ones call for two more.
    for tolerated in (settings.refit_pareto_k, PARETO_K_LIMIT, PARETO_K_LIMIT):
        heavy = (np.append(found.elpd_pareto_k, found.pareto_k) > tolerated).any()
        if not heavy or found.share_noisy > LARGE_SHARE_NOISY:
            break
        influential = np.flatnonzero(found.elpd_pareto_k > settings.refit_pareto_k)
        proposal = Mixture.blend((0.5, proposal), (0.5, _refitted_proposal(found, influential, rng)))
        found = estimate(proposal, found.points, 2 * settings.candidates)
        if budget is not None:
            budget = _budget(found, people, settings)
    return found if budget is None else estimate(proposal, *budget)


def _weighed(task: SamplingTask, draws: Draws, candidates: Candidates) -> Evidence:
    log_weights = candidates.log_marginals.sum(axis=0) + candidates.log_ratio
    elpd, elpd_pareto_k, influence = leave_each_out(candidates.log_marginals, log_weights)
    share_noisy = float(np.mean(candidates.noise > 1))
    left_out = min(2 * share_noisy, task.evidence_settings.most_left_out)
    inside, share, share_error = _truncate_small_sigma(task.population, draws.phi, candidates.phi, left_out)
    counted = np.where(inside, log_weights, -np.inf)
    return Evidence(
        log_evidence=float(log_mean_exp(counted)) - math.log(share),
        inner_variance=candidates.variance,
        outer_variance=float(log_mean_error(counted)) ** 2 + (share_error / share) ** 2,
        pareto_k=float(pareto_smooth(counted[None])[1][0]),
        share_noisy=share_noisy,
        elpd=elpd,
        elpd_pareto_k=elpd_pareto_k,
        elpd_variance=candidates.variance + float(np.square(influence).sum()),
        points=candidates.points,
        phi=candidates.phi,
        log_weights=log_weights,
        log_marginals=candidates.log_marginals,
    )


def _truncate_small_sigma(
    population: Population, draws: Array, candidates: Array, left_out: float
) -> tuple[Array, float, float]:
    """Choose a region of phi that leaves out this share of the posterior, where the sigmas are smallest.

    Where a sigma is tiny, few points of a pool lie within it, and a lucky one gives a huge weight. But the
    evidence is also the integral over any region, divided by the share of the posterior draws in it.

    Returns a mask of the candidates in the region, its posterior probability, and the error of that.
    """
    if not left_out:
        return np.ones(candidates.shape[1], dtype=bool), 1, 0
    sigmas = population.entries_of["sigma"]
    typical = np.median(draws[sigmas], axis=(1, 2))

    def shortfall(phi: Array) -> Array:
        return np.asarray(np.maximum(typical - phi[sigmas].T, 0).sum(axis=-1).T)

    limit = np.quantile(shortfall(draws), 1 - left_out)
    inside = (shortfall(draws) <= limit).astype(float)
    return shortfall(candidates) <= limit, float(inside.mean()), float(np.nan_to_num(mean_error(inside)))


def _budget(found: Evidence, people: int, settings: EvidenceSettings) -> tuple[int, int] | None:
    """Plan the points and candidates that should reach the target. None means that no more would help."""
    noisy = found.share_noisy > LARGE_SHARE_NOISY
    if found.error <= settings.target_error and not noisy:
        return None
    target = settings.target_error**2
    for_error = found.inner_variance / (POOLS_SHARE * target)
    for_noise = settings.noise_factor * found.share_noisy**settings.noise_power
    points = min(found.points * max(for_error, for_noise, 1), settings.most_points)
    # The candidates may have what those points leave of 90% of it, and at least 30%.
    left = max(0.9 * target - found.inner_variance * found.points / points, 0.3 * target)
    wanted = found.phi.shape[1] * found.outer_variance / left
    if noisy:
        # The pools' noise has inflated the spread between candidates, and more points will mend that.
        wanted = min(wanted, 2 * settings.candidates)
    affordable = settings.most_cells / (people * points)
    candidates = max(settings.candidates, min(wanted, settings.most_candidates, affordable))
    points = max(found.points, min(points, settings.most_cells / (people * candidates)))
    budget = int(points), int(candidates)
    return None if budget == (found.points, settings.candidates) else budget


def _refitted_proposal(found: Evidence, influential: Array, rng: np.random.Generator) -> Mixture:
    """Fit a proposal to the posterior, and to the posteriors without the people who pull it furthest."""
    worst = influential[np.argsort(-found.elpd_pareto_k[influential])[:4]]
    parts = []
    for log_weights in (found.log_weights, *(found.log_weights - found.log_marginals[worst])):
        parts.append((1.0, adapt_proposal(WeightedPoints(found.phi, log_weights), None, REFIT, rng)))
    return Mixture.blend(*parts)
