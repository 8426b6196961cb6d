"""Whether chains have converged, how long to extend them and, if they have not, what to tell the user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import Issue, Severity, count, listing
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.record import BY_HAND, Problem
from bayes_dl.stats.convergence import rhat_and_ess


@dataclass(frozen=True)
class Limits:
    """The highest R-hat and the lowest bulk ESS of a quantity that has converged."""

    rhat: float
    ess: int

    def missed(self, rhat: Array, ess: Array) -> Array:
        """Boolean mask: True for each quantity that falls short."""
        return np.asarray((rhat > self.rhat) | (ess < self.ess))


# The population's are those of Vehtari et al. (2021).
POPULATION_LIMITS = Limits(rhat=1.01, ess=400)
PERSON_LIMITS = Limits(rhat=1.05, ess=100)
DIVERGENT_SHARE = 0.005
# Above this the chains are in different places, and not merely short.
APART_RHAT = 1.1
# An extension that improves no diagnostic by this factor has not helped. So many in a row end the fit.
HELPFUL_FACTOR = 1.2
MOST_UNHELPFUL = 2
# Two entries of phi trade off if their posterior correlation is larger than this.
TRADE_OFF = 0.6


@dataclass(frozen=True)
class Diagnosis:
    """R-hat and ESS for each entry of phi, and for the worst of each participant's parameters."""

    rhat: Array
    ess: Array
    person_rhat: Array = field(default_factory=lambda: np.empty(0))
    person_ess: Array = field(default_factory=lambda: np.empty(0))
    divergent: float = 0.0  # the share of transitions

    @property
    def slow_entries(self) -> Array:
        return np.flatnonzero(POPULATION_LIMITS.missed(self.rhat, self.ess))

    @property
    def slow_people(self) -> Array:
        return np.flatnonzero(PERSON_LIMITS.missed(self.person_rhat, self.person_ess))

    @property
    def diverges(self) -> bool:
        return self.divergent > DIVERGENT_SHARE

    @property
    def converged(self) -> bool:
        return not (self.slow_entries.size or self.slow_people.size or self.diverges)

    @property
    def chains_met(self) -> bool:
        return self.highest_rhat <= APART_RHAT

    @property
    def lowest_ess(self) -> float:
        """The lowest ESS on the population's scale, on which a participant's 100 counts as 400."""
        of_people = self.person_ess.min(initial=np.inf) * POPULATION_LIMITS.ess / PERSON_LIMITS.ess
        return float(min(self.ess.min(), of_people))

    @property
    def highest_rhat(self) -> float:
        return float(self.rhat.max())

    def improves_on(self, before: "Diagnosis") -> bool:
        return (
            self.lowest_ess > HELPFUL_FACTOR * before.lowest_ess
            or (self.highest_rhat - 1) * HELPFUL_FACTOR < before.highest_rhat - 1
            or (before.diverges and self.divergent * HELPFUL_FACTOR < before.divergent)
        )


def diagnose(draws: Draws) -> Diagnosis:
    rhat, ess = rhat_and_ess(draws.phi)
    divergent = float(np.mean(draws.statistics.get("diverging", 0)))
    return Diagnosis(rhat, ess, *diagnose_people(draws.eta), divergent)


def diagnose_people(eta: Array) -> tuple[Array, Array]:
    """Return each participant's highest R-hat and lowest ESS."""
    # (participant, R-hat or ESS, latent). One person at a time keeps the memory small.
    people = np.array([rhat_and_ess(eta[..., i]) for i in range(eta.shape[-1])])
    return people[:, 0].max(axis=1), people[:, 1].min(axis=1)


def run_until_converged[D](
    sample: Callable[[], D],
    extend: Callable[[D, Diagnosis], D],
    diagnose: Callable[[D], Diagnosis],
    most_extensions: int,
) -> tuple[D, Diagnosis, int]:
    """Sample, and extend the run until it has converged, stops improving, or has used its budget.

    Returns the draws, their diagnosis, and the number of extensions.
    """
    draws = sample()
    diagnosis = diagnose(draws)
    extensions = 0
    unhelpful = 0
    while not diagnosis.converged and extensions < most_extensions and unhelpful < MOST_UNHELPFUL:
        before = diagnosis
        draws = extend(draws, before)
        diagnosis = diagnose(draws)
        extensions += 1
        unhelpful = 0 if diagnosis.improves_on(before) else unhelpful + 1
    return draws, diagnosis, extensions


def participant_not_converged(participant: str, details: str = "") -> Issue:
    return Issue("participant_not_converged", Severity.SERIOUS, f"not converged{details}", (participant,))


def not_converged(
    diagnosis: Diagnosis, labels: Sequence[str], advice: str, participants: Sequence[str] = ()
) -> Issue:
    """Say which quantities have not settled, and by how much. `labels` names the entries of phi."""
    slow = diagnosis.slow_entries
    people = diagnosis.slow_people
    parts = []
    if slow.size:
        parts.append(
            f"{listing(labels[i] for i in slow)} (R-hat up to {diagnosis.rhat[slow].max():.3f}, "
            f"ESS down to {diagnosis.ess[slow].min():.0f}; "
            f"wanted {POPULATION_LIMITS.rhat} and {POPULATION_LIMITS.ess})"
        )
    if people.size:
        parts.append(
            f"{count(people.size, 'participant')}: {listing(participants[i] for i in people)} (R-hat up to "
            f"{diagnosis.person_rhat[people].max():.3f}, "
            f"ESS down to {diagnosis.person_ess[people].min():.0f})"
        )
    sentences = ["Not converged: do not report this fit yet, as its results could change in another run."]
    if parts:
        sentences.append(f"The sampler has not settled for {', or for '.join(parts)}.")
    if diagnosis.diverges:
        sentences.append(
            f"{diagnosis.divergent:.1%} of the sampler's steps diverged, "
            "so it may have missed some plausible values."
        )
    return Issue("not_converged", Severity.SERIOUS, " ".join([*sentences, advice]))


PYMC_ADVICE = "Run pm.sample again with more draws, or with a higher target_accept if it diverged."


def convergence_issues(diagnosis: Diagnosis, draws: Draws, problem: Problem) -> tuple[Issue, ...]:
    """Give the one issue of a hierarchical fit that has not converged, or none."""
    if diagnosis.converged:
        return ()
    labels = problem.population.labels(problem.trials.tasks)
    advice = _advice(diagnosis, draws, labels, problem)
    return (not_converged(diagnosis, labels, advice, problem.trials.participants),)


def _advice(diagnosis: Diagnosis, draws: Draws, labels: Sequence[str], problem: Problem) -> str:
    settings = problem.settings
    if settings.sampler == BY_HAND:
        return PYMC_ADVICE
    if settings.draws is not None:
        return "The run is probably too short. Leave out draws= and tune=, and the fit extends itself."
    slow = diagnosis.slow_entries
    if slow.size:
        worst = slow[diagnosis.ess[slow].argmin()]
        with np.errstate(invalid="ignore"):
            together = np.nan_to_num(np.abs(np.corrcoef(draws.phi.reshape(len(labels), -1))[worst]))
        together[worst] = 0
        if together.max() > TRADE_OFF:
            return (
                f"{labels[worst]} and {labels[together.argmax()]} trade off (correlation "
                f"{together.max():.2f} in size), so the data may not tell them apart. Fix one, "
                "or narrow its prior, with priors=."
            )
        blocks = problem.population.entries_of
        if any(
            worst in range(len(labels))[blocks[name]] for name in blocks.keys() & {"sigma", "sigma_effect"}
        ):
            return f"The data say little about {labels[worst]}. Try a narrower prior on it, or more draws=."
    if diagnosis.slow_people.size:
        return (
            "Quite different values may fit these participants about equally well. Look at their "
            "individual fits, or ask for more draws=."
        )
    if diagnosis.diverges:
        return 'This model is hard for NUTS. Try sampler="marginal".'
    return "It explores slowly. Ask for more draws=, or try the other sampler."
