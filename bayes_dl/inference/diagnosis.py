"""Whether a hierarchical fit has converged and, if not, where, why, and what to try."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import count, listing
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.record import BY_HAND, Problem, Settings
from bayes_dl.stats.convergence import rhat_and_ess

POPULATION_RHAT, POPULATION_ESS = 1.01, 400
PERSON_RHAT, PERSON_ESS = 1.05, 100
DIVERGENT_SHARE = 0.005
# Above this the chains are in different places, and not merely short.
APART_RHAT = 1.1
NOT_CONVERGED = "Not converged: do not report this fit yet, as its results could change in another run."


@dataclass(frozen=True)
class Diagnosis:
    rhat: Array  # by entry of phi
    ess: Array
    person_rhat: Array  # the worst of each participant's parameters
    person_ess: Array
    divergent: float

    @property
    def slow_entries(self) -> Array:
        return np.flatnonzero((self.rhat > POPULATION_RHAT) | (self.ess < POPULATION_ESS))

    @property
    def slow_people(self) -> Array:
        return np.flatnonzero(is_slow(self.person_rhat, self.person_ess))

    @property
    def converged(self) -> bool:
        return not (self.slow_entries.size or self.slow_people.size or self.divergent > DIVERGENT_SHARE)

    @property
    def chains_met(self) -> bool:
        return self.highest_rhat <= APART_RHAT

    @property
    def lowest_ess(self) -> float:
        """On the population's scale, on which a participant's 100 counts as 400."""
        return float(min(self.ess.min(), self.person_ess.min() * POPULATION_ESS / PERSON_ESS))

    @property
    def highest_rhat(self) -> float:
        return float(self.rhat.max())


def is_slow(rhat: Array, ess: Array) -> Array:
    return np.asarray((rhat > PERSON_RHAT) | (ess < PERSON_ESS))


def diagnose(draws: Draws) -> Diagnosis:
    people = np.array([rhat_and_ess(draws.eta[..., i]) for i in range(draws.eta.shape[-1])])
    divergent = float(np.mean(draws.statistics.get("diverging", 0)))
    return Diagnosis(*rhat_and_ess(draws.phi), people[:, 0].max(axis=1), people[:, 1].min(axis=1), divergent)


def explain(diagnosis: Diagnosis, draws: Draws, problem: Problem) -> str:
    """One warning for a fit that has not converged."""
    labels, participants = problem.population.labels(problem.trials.tasks), problem.trials.participants
    slow, people, parts = diagnosis.slow_entries, diagnosis.slow_people, []
    if slow.size:
        parts.append(
            f"{listing(labels[i] for i in slow)} (R-hat up to {diagnosis.rhat[slow].max():.3f}, "
            f"ESS down to {diagnosis.ess[slow].min():.0f}; wanted {POPULATION_RHAT} and {POPULATION_ESS})"
        )
    if people.size:
        parts.append(
            f"{count(people.size, 'participant')}: {listing(participants[i] for i in people)} (R-hat up to "
            f"{diagnosis.person_rhat[people].max():.3f}, "
            f"ESS down to {diagnosis.person_ess[people].min():.0f})"
        )
    sentences = [NOT_CONVERGED]
    if parts:
        sentences.append(f"The sampler has not settled for {', or for '.join(parts)}.")
    if diagnosis.divergent > DIVERGENT_SHARE:
        sentences.append(divergences(diagnosis.divergent))
    return " ".join([*sentences, _advice(diagnosis, draws, labels, problem.settings)])


def divergences(share: float) -> str:
    return f"{share:.1%} of the sampler's steps diverged, so it may have missed some plausible values."


def _advice(diagnosis: Diagnosis, draws: Draws, labels: Sequence[str], settings: Settings) -> str:
    slow = diagnosis.slow_entries
    if settings.sampler == BY_HAND:
        return "Run pm.sample again with more draws, or with a higher target_accept if it diverged."
    if settings.draws is not None:
        return "The run is probably too short. Leave out draws= and tune=, and the fit extends itself."
    if slow.size:
        worst = slow[diagnosis.ess[slow].argmin()]
        with np.errstate(invalid="ignore"):
            together = np.nan_to_num(np.abs(np.corrcoef(draws.phi.reshape(len(labels), -1))[worst]))
        together[worst] = 0
        if together.max() > 0.6:
            return (
                f"{labels[worst]} and {labels[together.argmax()]} trade off (correlation "
                f"{together.max():.2f} "
                "in size), so the data may not tell them apart. Fix one, "
                "or narrow its prior, with priors=."
            )
        if labels[worst].startswith("sigma"):
            return f"The data say little about {labels[worst]}. Try a narrower prior on it, or more draws=."
    if diagnosis.slow_people.size:
        return (
            "Quite different values may fit these participants about equally well. Look at their "
            "individual fits, or ask for more draws=."
        )
    if diagnosis.divergent > DIVERGENT_SHARE:
        return 'This model is hard for NUTS. Try sampler="marginal".'
    return "It explores slowly. Ask for more draws=, or try the other sampler."
