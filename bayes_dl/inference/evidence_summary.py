"""What a fit keeps of its evidence, and the rules by which that is trusted, doubted or withheld."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.validity import ValidMass
from bayes_dl.errors import Issue, Severity, count, listing
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import PARETO_K_LIMIT

# With a Monte Carlo error past the first, an evidence has a warning. Past the second, it is withheld.
LARGE_ERROR = 0.5
USELESS_ERROR = 2.0
# The same two limits, for the share of the posterior at which the pools are noisy.
LARGE_SHARE_NOISY = 0.25
USELESS_SHARE_NOISY = 0.9

EVIDENCE_WITHHELD = Issue(
    "evidence_withheld",
    Severity.SERIOUS,
    "No evidence is given: it could not be computed reliably. The ranking by it leaves out this model, "
    "which may still be the best.",
)
ELPD_WITHHELD = Issue(
    "elpd_withheld",
    Severity.WARNING,
    "No score for predicting a new person is given: it could not be computed reliably. The ranking by it "
    "leaves out this model, which may still be the best.",
)
HEAVY_TAILS = Issue(
    "evidence_heavy_tails",
    Severity.SERIOUS,
    "The evidence rests on a few of the simulated draws, so it may be further off than its error says. "
    "If the ranking is close, see whether another seed gives the same one.",
)


@dataclass(frozen=True)
class EvidenceSummary:
    """What importance sampling found for a hierarchical model or a mixture, before it is judged.

    Attributes:
        log_evidence: The log marginal likelihood.
        mcse: Its Monte Carlo standard error.
        pareto_k: The shape of the tail of the population's importance weights.
        share_noisy: The share of posterior draws at which the noise of the participants' pools alone would
            move the likelihood by a factor of e or more.
        elpd_mcse: The Monte Carlo standard error of the total score for predicting a new person.
    """

    log_evidence: float
    mcse: float
    pareto_k: float
    share_noisy: float
    elpd_mcse: float

    @property
    def is_useless(self) -> bool:
        """Whether the evidence, and the scores that come from the same weights, must be withheld."""
        if not self.mcse <= USELESS_ERROR or self.share_noisy > USELESS_SHARE_NOISY:
            return True
        noisy = self.mcse > LARGE_ERROR or self.share_noisy > LARGE_SHARE_NOISY
        return noisy and self.pareto_k > 1

    def of_valid_prior(self, valid: ValidMass) -> Self:
        """The same under the prior that is cut to its valid part."""
        error = math.hypot(self.mcse, valid.error)
        return replace(self, log_evidence=self.log_evidence - valid.log_mass, mcse=error)

    def judged_evidence(self) -> Estimate:
        """The log evidence with any doubt about it, or NaN with the reason."""
        if self.is_useless:
            return Estimate(math.nan, self.mcse, (EVIDENCE_WITHHELD,))
        if self.mcse > LARGE_ERROR:
            text = (
                f"The evidence is imprecise: another seed could move it by about {self.mcse:.1f}. "
                "That matters only where models are within a few times that of each other."
            )
            imprecise = Issue("evidence_imprecise", Severity.SERIOUS, text)
            return Estimate(self.log_evidence, self.mcse, (imprecise,))
        if self.pareto_k > PARETO_K_LIMIT or self.share_noisy > LARGE_SHARE_NOISY:
            return Estimate(self.log_evidence, self.mcse, (HEAVY_TAILS,))
        return Estimate(self.log_evidence, self.mcse)

    def judged_elpd(self, elpd: Array, pareto_k: Array, participants: Sequence[str]) -> Estimate:
        """The total of the participants' leave-one-out scores, with any doubt about it."""
        if self.is_useless:
            return Estimate(math.nan, self.elpd_mcse, (ELPD_WITHHELD,))
        total = float(np.sum(elpd))
        high = tuple(name for name, k in zip(participants, pareto_k, strict=True) if k > PARETO_K_LIMIT)
        if not high:
            return Estimate(total, self.elpd_mcse)
        text = (
            "The score for predicting a new person is too favourable, because the fit leans heavily on "
            f"{count(len(high), 'participant')} ({listing(high, 4)}; Pareto k above {PARETO_K_LIMIT}). "
            "The ranking by evidence is not affected."
        )
        return Estimate(total, self.elpd_mcse, (Issue("elpd_high_pareto_k", Severity.WARNING, text, high),))


def summed_evidence(people: pd.DataFrame, doubted: Sequence[str]) -> Estimate:
    """Add up the evidences of people who were fitted one by one. The sum is NaN if anyone lacks one.

    Args:
        people: `log_evidence` and `log_evidence_se`, for everyone who has a scored choice.
        doubted: Those whose own result has an issue.
    """
    people = people.reindex(columns=["log_evidence", "log_evidence_se"])
    mcse = float(np.sqrt(np.square(people["log_evidence_se"]).sum()))
    lacking = tuple(people.index[people["log_evidence"].isna()])
    if lacking:
        text = f"No evidence is given for the whole sample, since there is none for {listing(lacking)}."
        return Estimate(math.nan, mcse, (Issue("evidence_incomplete", Severity.SERIOUS, text, lacking),))
    total = float(people["log_evidence"].sum())
    doubted = tuple(name for name in people.index if name in doubted)
    if not doubted:
        return Estimate(total, mcse)
    text = f"The evidence includes the unreliable results of {listing(doubted)}."
    issue = Issue("evidence_unreliable_participants", Severity.SERIOUS, text, doubted)
    return Estimate(total, mcse, (issue,))
