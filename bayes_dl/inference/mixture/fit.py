"""From each model's fit to everyone, to the fit of their mixture."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.validity import valid_for_mixture
from bayes_dl.errors import Issue, Severity
from bayes_dl.inference.diagnosis import Diagnosis, not_converged, run_until_converged
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.evidence_summary import EvidenceSummary
from bayes_dl.inference.hierarchical.fit import sampling_task
from bayes_dl.inference.mixture import GUESS, MIXTURE
from bayes_dl.inference.mixture.evidence import mixture_evidence
from bayes_dl.inference.mixture.record import MixtureProblem, MixtureRecord, ModelScore
from bayes_dl.inference.mixture.sampler import Component, MixtureDraws, MixtureSampler
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.sampler_settings import MixtureSettings
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.convergence import rhat_and_ess
from bayes_dl.stats.estimate import Estimate

SETTINGS = MixtureSettings()
ADVICE = "The data may allow several ways to divide people. Give fit_mixture more draws=, or fewer models."
DIVISIONS_MISSED = Issue(
    "evidence_withheld",
    Severity.SERIOUS,
    "No evidence is given: the chains have not found all the ways to divide people.",
)


def fit_mixture(
    problem: MixtureProblem,
    alone: Mapping[str, FitRecord],
    issues: tuple[Issue, ...],
    versions: Mapping[str, str],
    workers: Workers,
    report: Report,
) -> MixtureRecord:
    """Sample the mixture, measure its evidence, and set that beside each model's own.

    Args:
        alone: By label, the hierarchical fit of each component to everyone.
        issues: Those that were found before fitting.
    """
    rng = stream(problem.settings.seed, MIXTURE, *problem.labels)
    guess = problem.guess_loglik
    with ExitStack() as stack:
        tasks = []
        components = []
        for label, own in problem.components.items():
            task = replace(stack.enter_context(sampling_task(own, workers, report)), rng=rng)
            tasks.append(task)
            components.append(Component(task, _draws_of(alone[label]), SETTINGS))
        sampler = MixtureSampler(components, guess, rng, report, SETTINGS)
        sample = partial(sampler.sample, problem.draws or tasks[0].sampler_settings.draws)
        draws, diagnosis, _ = run_until_converged(sample, sampler.extend, _diagnose, SETTINGS.most_extensions)
        found = mixture_evidence(tasks, guess, draws, rng, SETTINGS)

    if not diagnosis.converged:
        issues = (*issues, not_converged(diagnosis, _entry_labels(problem), ADVICE))
    participants = problem.trials.participants
    summary = found.summary
    if any(own.definition.program.can_be_invalid for own in problem.components.values()):
        priors = [
            (own.definition, [*own.runs.values()], own.population) for own in problem.components.values()
        ]
        summary = summary.of_valid_prior(valid_for_mixture(priors, len(draws.shares), rng))
    scores = {MIXTURE: _score(summary, found.elpd, found.elpd_pareto_k, participants, issues)}
    for label in problem.components:
        scores[label] = _score_alone(alone[label])
    if problem.guess:
        exact = Estimate(float(guess[0].sum()), 0.0)
        scores[GUESS] = ModelScore(exact, exact, guess[0])
    if not diagnosis.chains_met or _below_its_floor(scores, len(participants)):
        scores[MIXTURE] = scores[MIXTURE].withheld(DIVISIONS_MISSED)

    people = pd.DataFrame(index=pd.Index(participants, name="participant"))
    records = {}
    for (label, own), drawn in zip(problem.components.items(), draws.components, strict=True):
        theta = natural(own.likelihood.parameters, drawn.eta)
        records[label] = FitRecord(own, theta, people, drawn.phi, issues=issues, versions=versions)
    return MixtureRecord(problem, records, draws.shares, draws.membership, scores)


def _draws_of(record: FitRecord) -> Draws:
    assert record.phi is not None
    return Draws(record.phi, record.eta)


def _diagnose(draws: MixtureDraws) -> Diagnosis:
    """Diagnose the shares and then each population, in the order of `_entry_labels`."""
    return Diagnosis(*rhat_and_ess(np.concatenate([draws.shares, *(own.phi for own in draws.components)])))


def _entry_labels(problem: MixtureProblem) -> list[str]:
    labels = [f"share[{label}]" for label in problem.labels]
    for label, own in problem.components.items():
        labels += [f"{label}: {name}" for name in own.population.labels(own.trials.tasks)]
    return labels


def _score(
    summary: EvidenceSummary,
    elpd: Array,
    pareto_k: Array,
    participants: tuple[str, ...],
    issues: tuple[Issue, ...],
) -> ModelScore:
    evidence = summary.judged_evidence()
    score = ModelScore(evidence, summary.judged_elpd(elpd, pareto_k, participants), elpd, issues)
    return score.withheld(evidence.issues[0]) if summary.is_useless else score


def _score_alone(record: FitRecord) -> ModelScore:
    assert record.evidence_summary is not None
    elpd = record.people["elpd_new_participant"].to_numpy()
    pareto_k = record.people["new_participant_pareto_k"].to_numpy()
    return _score(record.evidence_summary, elpd, pareto_k, record.problem.trials.participants, record.issues)


def _below_its_floor(scores: Mapping[str, ModelScore], people: int) -> bool:
    """Whether the mixture's evidence is clearly lower than it can be.

    A mixture holds each model alone, with the prior probability that everyone follows it. So its evidence is
    at least that model's evidence times that probability.
    """
    mixture = scores[MIXTURE].log_evidence
    models = len(scores) - 1
    log_everyone = -math.log(math.comb(people + models - 1, people))
    for score in scores.values():
        alone = score.log_evidence
        if alone.value + log_everyone - mixture.value > 1 + 4 * math.hypot(alone.mcse, mixture.mcse):
            return True
    return False
