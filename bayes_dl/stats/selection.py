"""Random-effects model selection (Stephan et al. 2009), with the protection of Rigoux et al. (2014)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.stats.importance import log_mean_exp, log_sum_exp, normalised

QUANTILES = 4000


@dataclass(frozen=True, eq=False)
class Selection:
    """The result for each model. The omnibus risk is the probability that all are equally frequent."""

    frequency: Array
    frequency_sd: Array
    exceedance: Array
    protected_exceedance: Array
    attribution: Array  # (participant, model)
    omnibus_risk: float


def _log_beta(counts: Array) -> float:
    return float(special.gammaln(counts).sum() - special.gammaln(counts.sum()))


def exceedance(counts: Array) -> Array:
    """Return the probability that each share of a Dirichlet is the largest, by quadrature over its gamma."""
    levels = special.gammaincinv(counts[:, None], (np.arange(QUANTILES) + 0.5) / QUANTILES)
    chances = np.array(
        [special.gammainc(np.delete(counts, k)[:, None], x).prod(axis=0).mean() for k, x in enumerate(levels)]
    )
    return np.asarray(chances / chances.sum())


def random_effects(log_evidence: Array, prior_count: float = 1.0) -> Selection:
    """Estimate how frequent each model is, from log evidences (participant, model).

    Each person's model is a draw from frequencies that have a Dirichlet prior.
    """
    counts = prior = np.full(log_evidence.shape[1], float(prior_count))
    for _ in range(10_000):
        log_share = special.digamma(counts) - special.digamma(counts.sum())
        attribution = normalised(log_evidence + log_share)
        before = counts
        counts = prior + attribution.sum(axis=0)
        if np.abs(counts - before).max() < 1e-10:
            break
    divergence = _log_beta(prior) - _log_beta(counts) + (counts - prior) @ log_share
    free_energy = log_sum_exp(log_evidence + log_share).sum() - divergence
    risk = float(special.expit(log_mean_exp(log_evidence).sum() - free_energy))
    frequency = counts / counts.sum()
    best = exceedance(counts)
    spread = np.sqrt(frequency * (1 - frequency) / (counts.sum() + 1))
    return Selection(frequency, spread, best, (1 - risk) * best + risk / len(counts), attribution, risk)


def family_evidence(log_evidence: Array, families: Sequence[Hashable]) -> tuple[list[Hashable], Array]:
    """Each family's evidence is the mean of its models', so that a family gains nothing by its size."""
    names = list(dict.fromkeys(families))
    return names, np.stack(
        [log_mean_exp(log_evidence[..., [f == name for f in families]]) for name in names], axis=-1
    )


def family_effects(
    log_evidence: Array, families: Sequence[Hashable], prior_count: float = 1.0
) -> tuple[list[Hashable], Selection]:
    """Random-effects selection among families of models, given each model's family."""
    names, evidence = family_evidence(log_evidence, families)
    return names, random_effects(evidence, prior_count)
