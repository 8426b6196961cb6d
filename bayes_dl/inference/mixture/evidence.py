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
from bayes_dl.inference.evidence import (
    CANDIDATES,
    COVERED,
    POINTS,
    TARGET_ERROR,
    Candidates,
    Integrator,
    leave_each_out,
    proposal_for,
)
from bayes_dl.inference.mixture.sampler import MixtureDraws, population_proposal
from bayes_dl.stats.importance import log_mean_exp, normalised, pareto_smooth

MOST_ROUNDS, MOST_CELLS = 30, 4_000_000
# An imprecise first pass is redone with this many times the candidates or the points.
SECOND_EFFORT = 3


class MixtureEvidence(NamedTuple):
    totals: dict[str, float]  # under the names that a hierarchical fit's have
    elpd: Array  # by participant
    elpd_pareto_k: Array


def mixture_evidence(
    tasks: Sequence[SamplingTask], guess: Array, draws: MixtureDraws, rng: np.random.Generator
) -> MixtureEvidence:
    order = rng.permutation(draws.shares[0].size)
    populations = []
    for task, own, membership in zip(tasks, draws.components, draws.membership, strict=False):
        integrator = Integrator(task, own, order, membership.reshape(len(order), -1))
        populations.append((integrator, population_proposal(task, integrator.phi)))

    def estimate(points: int, size: int) -> tuple[MixtureEvidence, float]:
        parts = [integrator.candidates(proposal, points, size) for integrator, proposal in populations]
        return _combined(*_shares(draws.shares, size, rng), parts, guess, rng), sum(p.variance for p in parts)

    found, inner = estimate(POINTS, CANDIDATES)
    error, uncovered = found.totals["log_evidence_se"], found.totals["evidence_uncovered"] > COVERED
    if error <= TARGET_ERROR and not uncovered:
        return found
    if uncovered or inner > error**2 / 2:
        return estimate(SECOND_EFFORT * POINTS, CANDIDATES)[0]
    return estimate(POINTS, SECOND_EFFORT * CANDIDATES)[0]


def _shares(shares: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Candidates' ln shares, and their ln (prior / proposal).

    They are proposed as log ratios to the last share, whose Jacobian is the product of all shares.
    """
    models = len(shares)
    proposal = proposal_for(np.log(shares[:-1] / shares[-1]).reshape(models - 1, -1), rng)
    sampled = proposal.sample(size, rng)
    log_shares = special.log_softmax(np.vstack([sampled, np.zeros(size)]), axis=0)
    return log_shares, math.lgamma(models) + log_shares.sum(axis=0) - proposal.log_density(sampled)


def _combined(
    log_shares: Array, log_ratio: Array, parts: Sequence[Candidates], guess: Array, rng: np.random.Generator
) -> MixtureEvidence:
    people, size = parts[0].log_marginals.shape
    rounds = int(np.clip(MOST_CELLS // (people * size), 1, MOST_ROUNDS))
    # Each round pairs the candidates off afresh. The shares' order comes last.
    orders = rng.permuted(np.tile(np.arange(size), (len(parts) + 1, rounds, 1)), axis=2).reshape(
        len(parts) + 1, -1
    )
    paired = list(zip(parts, orders, strict=False))
    log_shares, marginals = log_shares[:, orders[-1]], np.empty((people, rounds * size))
    for i in range(people):
        own = [*(part.log_marginals[i, order] for part, order in paired), *guess[:, i]]
        marginals[i] = special.logsumexp(log_shares + np.broadcast_arrays(*own), axis=0)
    log_weights = (
        marginals.sum(axis=0) + log_ratio[orders[-1]] + sum(p.log_ratio[order] for p, order in paired)
    )
    weights, inner = normalised(log_weights), sum(part.variance for part in parts)

    def by_candidate(values: Array) -> Array:
        return np.array([np.bincount(order, values, size) for order in orders])

    def error(influence: Array) -> float:
        return math.sqrt(inner + np.square(by_candidate(influence)).sum())

    elpd, elpd_k, influence = leave_each_out(marginals, log_weights)
    totals = {
        "log_evidence": float(log_mean_exp(log_weights)),
        "log_evidence_se": error(weights - 1 / len(weights)),
        "evidence_pareto_k": float(pareto_smooth(np.log(by_candidate(weights) + 1e-300))[1].max()),
        "evidence_uncovered": float(np.mean(sum(part.noise for part in parts) > 1)),
        "elpd_new_participant_mcse": error(influence),
    }
    return MixtureEvidence(totals, elpd, elpd_k)
