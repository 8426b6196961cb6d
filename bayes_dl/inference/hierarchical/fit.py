"""`hierarchical`: sample until converged or out of budget, then measure the evidence."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from bayes_dl.engine.latent import LatentLikelihood, natural
from bayes_dl.inference.batches import BATCH, Batch, batching
from bayes_dl.inference.diagnosis import (
    Diagnosis,
    convergence_issues,
    diagnose,
    diagnose_people,
    participant_not_converged,
    run_until_converged,
)
from bayes_dl.inference.draws import Draws, SamplingTask
from bayes_dl.inference.evidence import Evidence, hierarchical_evidence
from bayes_dl.inference.hierarchical.marginal import MarginalSampler
from bayes_dl.inference.hierarchical.savage_dickey import log_densities_at_zero
from bayes_dl.inference.pool import redrawn
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import FitRecord, Problem, Settings, rounded_off
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers


class Sampler(Protocol):
    """What a sampler of the hierarchical posterior must offer.

    `tune` is its usual length of warm-up, and once it has sampled, the iterations that it did discard.
    """

    tune: int

    def sample(self, draws: int, tune: int) -> Draws: ...

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws: ...

    def close(self) -> None: ...


@contextmanager
def sampling_task(problem: Problem, workers: Workers, report: Report) -> Iterator[SamplingTask]:
    """Share the problem's people among the local cores, for as long as the block runs."""
    rng = stream(problem.settings.seed, "hierarchical", problem.definition.name)
    likelihood = problem.likelihood
    if problem.settings.sampler == "nuts":
        # The engine is for NUTS's graph. The steps after NUTS are the same on either, so use the quick one.
        likelihood = LatentLikelihood(problem.definition, likelihood.tasks)
    population = problem.population
    with batching(likelihood, population, workers.cores) as batches:
        yield SamplingTask(likelihood, population, problem.trials.tasks, rng, batches, workers.cores, report)


def fit_hierarchical(problem: Problem, task: SamplingTask, evidence: bool = True) -> FitRecord:
    settings = problem.settings
    size = settings.draws or task.sampler_settings.draws
    # Whoever gives a number of draws gets that run and no more.
    most_extensions = task.sampler_settings.most_extensions if settings.draws is None else 0
    with closing(_sampler(settings, task)) as sampler:
        sample = partial(sampler.sample, size, settings.tune or sampler.tune)
        assess = partial(_redraw_and_diagnose, task)
        draws, diagnosis, extensions = run_until_converged(sample, sampler.extend, assess, most_extensions)
    found = hierarchical_evidence(task, draws) if evidence else None
    densities = log_densities_at_zero(problem, draws, task.rng)
    # Nothing needs eta after this, and a second array of its size can take gigabytes.
    record = record_of(problem, draws, diagnosis, found, overwrite=True)
    return replace(record, warm_up=sampler.tune, extensions=extensions, effect_log_density_at_zero=densities)


def _redraw_and_diagnose(task: SamplingTask, draws: Draws) -> Diagnosis:
    """Diagnose the draws, after those of any slow people have been drawn again, in place.

    Among hundreds of people, some chain nearly always lingers in one person's rare mode. That needs a better
    proposal for that person, and no longer run for everyone. If it has held up the population too, the
    population's own diagnostics say so.
    """
    diagnosis = diagnose(draws)
    if not diagnosis.chains_met:
        return diagnosis
    phi, eta = draws.merged()
    slow = diagnosis.slow_people
    for first in range(0, len(slow), BATCH):
        people = slow[first : first + BATCH]
        batch = Batch.of(task.likelihood, task.population, people.tolist())
        own = redrawn(batch, eta[..., people], task.rng, phi=phi).reshape(*draws.eta.shape[:-1], -1)
        draws.eta[..., people] = own
        diagnosis.person_rhat[people], diagnosis.person_ess[people] = diagnose_people(own)
    return diagnosis


def _sampler(settings: Settings, task: SamplingTask) -> Sampler:
    if settings.sampler != "nuts":
        return MarginalSampler(task)
    from bayes_dl.inference.hierarchical.nuts import NutsSampler  # imports PyMC

    return NutsSampler(task, settings.engine)


def record_of(
    problem: Problem, draws: Draws, diagnosis: Diagnosis, evidence: Evidence | None, overwrite: bool = False
) -> FitRecord:
    """Turn the draws of any sampler into a fit. With `overwrite`, theta takes the memory of eta."""
    participants = problem.trials.participants
    people = pd.DataFrame(
        {"rhat": diagnosis.person_rhat, "ess": diagnosis.person_ess},
        index=pd.Index(participants, name="participant"),
    )
    if evidence is not None:
        people["elpd_new_participant"] = np.nan if evidence.summary.is_useless else evidence.elpd
        people["new_participant_pareto_k"] = evidence.elpd_pareto_k

    parameters = problem.likelihood.parameters
    extremes = np.stack([draws.eta.min(axis=2), draws.eta.max(axis=2)], axis=2)
    lost = rounded_off(problem, natural(parameters, extremes))
    rounded_off_eta = np.moveaxis(draws.eta, -1, 1)[lost] if lost.any() else None
    return FitRecord(
        problem,
        natural(parameters, draws.eta, overwrite),
        people,
        draws.phi,
        issues=convergence_issues(diagnosis, draws, problem),
        person_issues=tuple(participant_not_converged(participants[i]) for i in diagnosis.slow_people),
        evidence_summary=None if evidence is None else evidence.summary,
        sampler_stats=dict(draws.statistics),
        rounded_off_eta=rounded_off_eta,
    )
