"""A mixture's evidence and leave-one-participant-out score, by importance sampling squared.

The shares and each population have their own candidates, and people are integrated out once for each. Putting
candidates together is then cheap, so each is used in many random combinations. The variance of such a mean is
at most the sum over the parts of the variance between their candidates (Hoeffding 1948).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.inference.draws import SamplingTask
from bayes_dl.inference.evidence import Candidates, Integrator, leave_each_out, proposal_for
from bayes_dl.inference.evidence_summary import LARGE_SHARE_NOISY, EvidenceSummary
from bayes_dl.inference.mixture.sampler import MixtureDraws, population_proposal
from bayes_dl.inference.sampler_settings import MixtureSettings
from bayes_dl.stats.importance import log_mean_exp, normalised, pareto_smooth


class MixtureEvidence(NamedTuple):
    summary: EvidenceSummary
    inner_variance: float  # from the participants' pools
    elpd: Array  # by participant
    elpd_pareto_k: Array


def mixture_evidence(
    tasks: Sequence[SamplingTask],
    guess: Array,
    draws: MixtureDraws,
    rng: np.random.Generator,
    settings: MixtureSettings,
) -> MixtureEvidence:
    """Make a first pass and, if that is imprecise, a second with more of whatever it lacked."""
    order = rng.permutation(draws.shares[0].size)
    populations = []
    # `guess` has a membership but no task.
    for task, own, membership in zip(tasks, draws.components, draws.membership, strict=False):
        integrator = Integrator(task, own, order, membership.reshape(len(order), -1))
        populations.append((integrator, population_proposal(task, integrator.phi, settings)))

    def estimate(points: int, size: int) -> MixtureEvidence:
        parts = [integrator.candidates(proposal, points, size) for integrator, proposal in populations]
        log_shares, log_ratio = _candidate_shares(draws.shares, size, rng)
        return _combined(log_shares, log_ratio, parts, guess, rng, settings)

    first = tasks[0].evidence_settings
    found = estimate(first.points, first.candidates)
    error = found.summary.mcse
    noisy = found.summary.share_noisy > LARGE_SHARE_NOISY
    if error <= first.target_error and not noisy:
        return found
    if noisy or found.inner_variance > error**2 / 2:
        return estimate(settings.second_effort * first.points, first.candidates)
    return estimate(first.points, settings.second_effort * first.candidates)


def _candidate_shares(shares: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw candidates for the shares. Returns their logs, and their ln (prior / proposal).

    They are proposed as log ratios to the last share, whose Jacobian is the product of all shares.
    """
    models = len(shares)
    proposal = proposal_for(np.log(shares[:-1] / shares[-1]).reshape(models - 1, -1), rng)
    sampled = proposal.sample(size, rng)
    log_shares = special.log_softmax(np.vstack([sampled, np.zeros(size)]), axis=0)
    return log_shares, math.lgamma(models) + log_shares.sum(axis=0) - proposal.log_density(sampled)


def _combined(
    log_shares: Array,
    log_ratio: Array,
    parts: Sequence[Candidates],
    guess: Array,
    rng: np.random.Generator,
    settings: MixtureSettings,
) -> MixtureEvidence:
    people, size = parts[0].log_marginals.shape
    rounds = int(np.clip(settings.most_marginals // (people * size), 1, settings.most_rounds))
    # Each round pairs the candidates off afresh. The shares' order comes last.
    in_order = np.tile(np.arange(size), (len(parts) + 1, rounds, 1))
    orders = rng.permuted(in_order, axis=2).reshape(len(parts) + 1, -1)
    paired = list(zip(parts, orders[:-1], strict=True))
    log_shares = log_shares[:, orders[-1]]
    marginals = np.empty((people, rounds * size))
    for i in range(people):
        own = [*(part.log_marginals[i, order] for part, order in paired), *guess[:, i]]
        marginals[i] = special.logsumexp(log_shares + np.broadcast_arrays(*own), axis=0)
    populations_ratio = sum(part.log_ratio[order] for part, order in paired)
    log_weights = marginals.sum(axis=0) + log_ratio[orders[-1]] + populations_ratio
    weights = normalised(log_weights)
    inner_variance = sum(part.variance for part in parts)

    def by_candidate(values: Array) -> Array:
        return np.array([np.bincount(order, values, size) for order in orders])

    def error(influence: Array) -> float:
        return math.sqrt(inner_variance + np.square(by_candidate(influence)).sum())

    elpd, elpd_pareto_k, influence = leave_each_out(marginals, log_weights)
    summary = EvidenceSummary(
        log_evidence=float(log_mean_exp(log_weights)),
        mcse=error(weights - 1 / len(weights)),
        pareto_k=float(pareto_smooth(np.log(by_candidate(weights) + 1e-300))[1].max()),
        share_noisy=float(np.mean(sum(part.noise for part in parts) > 1)),
        elpd_mcse=error(influence),
    )
    return MixtureEvidence(summary, inner_variance, elpd, elpd_pareto_k)
