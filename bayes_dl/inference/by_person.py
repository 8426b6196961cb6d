"""`mle` and `individual`: each participant alone, with a random stream that only their id decides."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import bind
from bayes_dl.engine.latent import LatentLikelihood, individual_prior, natural
from bayes_dl.engine.validity import valid_for_one
from bayes_dl.errors import Issue, Severity, count, listing
from bayes_dl.inference.batches import BATCH
from bayes_dl.inference.diagnosis import PERSON_LIMITS, participant_not_converged
from bayes_dl.inference.draws import CHAINS
from bayes_dl.inference.mle import maximise
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import FitRecord, Problem, Settings
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.smc import Integral, integrate
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.runs import Runs
from bayes_dl.stats.convergence import rhat_and_ess

# Posterior draws for each person, over all chains.
DRAWS = 2000
NUTS_TUNE = 500
# Below this many participants, starting worker processes takes longer than it saves.
WORTH_WORKERS = 24
# Past these, a person's evidence is imprecise, and their NUTS run has not converged.
UNRELIABLE_ERROR = 0.1
UNRELIABLE_DIVERGENT_SHARE = 0.02


@dataclass(frozen=True)
class PersonResult:
    """One participant's draws (parameter, chain, draw), or None if they failed, and their row of `people`."""

    theta: Array | None
    figures: Mapping[str, float] = field(default_factory=dict)
    issues: tuple[Issue, ...] = ()


type Estimator = Callable[[Definition, Settings, Runs], list[PersonResult]]


def _failed(participant: str, reason: object) -> PersonResult:
    issue = Issue("participant_failed", Severity.ERROR, f"failed: {reason}", (participant,))
    return PersonResult(None, issues=(issue,))


def maxima(definition: Definition, settings: Settings, runs: Runs) -> list[PersonResult]:
    """Find each participant's maximum likelihood."""
    scorer = bind(definition.program, runs, settings.engine)
    estimates, values = maximise(scorer, list(definition.parameters.values()), len(runs))
    results = []
    for participant, estimate, value in zip(runs.participants, estimates.T, values.tolist(), strict=True):
        if np.isfinite(value):
            results.append(PersonResult(estimate[:, None, None], {"max_loglik": value}))
        else:
            results.append(_failed(participant, "the likelihood is zero or NaN wherever it was tried"))
    return results


def integral_of(definition: Definition, settings: Settings, *runs: Runs, draws: int = 0) -> Integral:
    """Measure the evidence of one participant's runs under the individual prior, and draw from them."""
    lengths = [run.lengths[0] for run in runs]
    rng = stream(settings.seed, "individual", definition.name, runs[0].participants[0], *lengths)
    likelihood = LatentLikelihood(definition, runs, settings.engine)
    integral = integrate(likelihood, individual_prior(definition), draws, rng)
    if not definition.program.can_be_invalid:
        return integral
    valid = valid_for_one(definition, runs, rng)
    return replace(
        integral,
        log_evidence=integral.log_evidence - valid.log_mass,
        error=math.hypot(integral.error, valid.error),
        invalid_share=valid.invalid_share,
    )


def posterior(definition: Definition, settings: Settings, run: Runs) -> PersonResult:
    """Draw from one participant's posterior, and measure their evidence."""
    (participant,) = run.participants
    by_nuts = settings.sampler == "nuts"
    integral = integral_of(definition, settings, run, draws=0 if by_nuts else settings.draws or DRAWS)
    figures = {"log_evidence": integral.log_evidence, "log_evidence_se": integral.error, "ess": integral.ess}
    if definition.program.can_be_invalid:
        figures["invalid_share"] = integral.invalid_share
    issues = []
    if integral.error > UNRELIABLE_ERROR:
        text = f"evidence is imprecise (error {integral.error:.2f})"
        issues.append(Issue("participant_imprecise", Severity.SERIOUS, text, (participant,)))
    eta = integral.draws[:, None]
    if by_nuts:
        from bayes_dl.inference.nuts import sample_person  # imports PyMC

        rng = stream(settings.seed, "nuts", definition.name, participant)
        draws = settings.draws or DRAWS // CHAINS
        eta, divergent = sample_person(
            definition, run, settings.engine, draws, settings.tune or NUTS_TUNE, rng
        )
        rhat, ess = rhat_and_ess(eta)
        figures |= {"rhat": rhat.max(), "ess": ess.min(), "divergent": divergent}
        if PERSON_LIMITS.missed(rhat, ess).any() or divergent > UNRELIABLE_DIVERGENT_SHARE:
            details = f"R-hat {rhat.max():.2f}, ESS {ess.min():.0f}, {divergent:.0%} divergent"
            issues.append(participant_not_converged(participant, f' ({details}); try sampler="smc"'))
    return PersonResult(natural(list(definition.parameters.values()), eta), figures, tuple(issues))


def posteriors(definition: Definition, settings: Settings, runs: Runs) -> list[PersonResult]:
    """Find each participant's `posterior`. One who fails does not stop the others."""
    results = []
    for position, participant in enumerate(runs.participants):
        try:
            results.append(posterior(definition, settings, runs.take([position])))
        except (ArithmeticError, np.linalg.LinAlgError, RuntimeError) as error:
            results.append(_failed(participant, error))
    return results


def estimate_batch(
    estimator: Estimator, definition: Definition, settings: Settings, runs: Runs
) -> list[PersonResult]:
    """Run the estimator on those who have a scored choice. The others fail, with the reason."""
    if runs.layout.unscored_trials:
        reason = "fewer than 2 trials, so none is scored"
    else:
        reason = "no trial was played"
    results = [_failed(participant, reason) for participant in runs.participants]
    usable = np.flatnonzero(runs.scorable)
    if usable.size:
        for position, result in zip(usable, estimator(definition, settings, runs.take(usable)), strict=True):
            results[position] = result
    return results


def fit_each(
    estimator: Estimator, problem: Problem, workers: Workers, report: Report, stage: str
) -> FitRecord:
    """Fit every participant of the problem's one task. One person's failure loses nobody else."""
    settings = problem.settings
    runs = problem.runs[problem.task]
    quick = settings.engine == "fused" and settings.sampler != "nuts"
    if quick and len(runs) < WORTH_WORKERS * (3 if estimator is maxima else 1):
        workers = Workers(1, workers.scheduler)
    batches = [runs.take(range(first, min(first + BATCH, len(runs)))) for first in range(0, len(runs), BATCH)]
    done = workers.map(
        partial(estimate_batch, estimator, problem.definition, settings), batches, report, stage
    )
    results = [result for batch in done for result in batch]

    shapes = [result.theta.shape for result in results if result.theta is not None]
    missing = np.full(shapes[0] if shapes else (len(problem.definition.parameters), 1, 1), np.nan)
    theta = np.stack([missing if result.theta is None else result.theta for result in results], axis=-1)
    index = pd.Index(runs.participants, name="participant")
    people = pd.DataFrame([result.figures for result in results], index)
    person_issues = tuple(issue for result in results for issue in result.issues)
    return FitRecord(problem, theta, people, person_issues=person_issues)


def summed_up(person_issues: Sequence[Issue]) -> list[Issue]:
    """Turn the participants' own issues into those of the whole fit: who failed, and who is unreliable."""
    failed_by_reason: dict[str, list[str]] = {}
    doubts_by_person: dict[str, list[str]] = {}
    for issue in person_issues:
        (participant,) = issue.participants
        if issue.code == "participant_failed":
            failed_by_reason.setdefault(issue.text, []).append(participant)
        else:
            doubts_by_person.setdefault(participant, []).append(issue.text)

    found = []
    for reason, failed in sorted(failed_by_reason.items()):
        text = f"No result for {count(len(failed), 'participant')} ({listing(failed)}): {reason}."
        found.append(Issue("no_result", Severity.SERIOUS, text, tuple(failed)))
    if doubts_by_person:
        reasons = listing((f"{who}: {'; '.join(doubts)}" for who, doubts in doubts_by_person.items()), 4)
        text = f"Do not rely on the results of {count(len(doubts_by_person), 'participant')}: {reasons}."
        found.append(Issue("unreliable_participants", Severity.SERIOUS, text, tuple(doubts_by_person)))
    return found
