"""`hierarchical`: sample until converged or out of budget, then measure the evidence."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood, natural
from bayes_dl.inference.batches import batching
from bayes_dl.inference.diagnosis import DIVERGENT_SHARE, Diagnosis, diagnose, explain, is_slow
from bayes_dl.inference.draws import EXTENSIONS, Draws, SamplingTask
from bayes_dl.inference.evidence import Evidence, hierarchical_evidence
from bayes_dl.inference.hierarchical.marginal import MarginalSampler
from bayes_dl.inference.hierarchical.savage_dickey import log_densities_at_zero
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import FitRecord, Problem, Settings, rounded_off
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers

DRAWS = 500
# An extension that multiplies the lowest ESS by less than this has not helped. Two such end the fit.
HELPFUL = 1.2


class Sampler(Protocol):
    tune: int

    def sample(self, draws: int, tune: int) -> Draws: ...

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws: ...

    def close(self) -> None: ...


@contextmanager
def sampling_task(problem: Problem, workers: Workers, report: Report) -> Iterator[SamplingTask]:
    rng = stream(problem.settings.seed, "hierarchical", problem.definition.name)
    likelihood, population = problem.likelihood, problem.population
    if problem.settings.sampler == "nuts":
        # The engine is for NUTS's graph. The steps after NUTS are the same on either, so use the quick one.
        likelihood = LatentLikelihood(problem.definition, likelihood.tasks)
    with batching(workers) as batches_of:
        batches = batches_of(likelihood, population)
        yield SamplingTask(likelihood, population, problem.trials.tasks, rng, batches, workers.cores, report)


def fit_hierarchical(problem: Problem, task: SamplingTask, evidence: bool) -> FitRecord:
    with closing(_sampler(problem.settings, task)) as sampler:
        draws, diagnosis, extensions = _converge(sampler, problem.settings)
    found = hierarchical_evidence(task, draws) if evidence else None
    densities = densities_at_zero(task, draws)
    # Nothing needs eta after this, and a second array of its size can take gigabytes.
    record = record_of(problem, draws, diagnosis, extensions, overwrite=True)
    return with_evidence(record, found, densities)


def _sampler(settings: Settings, task: SamplingTask) -> Sampler:
    if settings.sampler != "nuts":
        return MarginalSampler(task)
    from bayes_dl.inference.hierarchical.nuts import NutsSampler  # imports PyMC

    return NutsSampler(task, settings.engine)


def _converge(sampler: Sampler, settings: Settings) -> tuple[Draws, Diagnosis, int]:
    draws = sampler.sample(settings.draws or DRAWS, settings.tune or sampler.tune)
    diagnosis, extensions, unhelpful = diagnose(draws), 0, 0
    while settings.draws is None and not diagnosis.converged and extensions < EXTENSIONS and unhelpful < 2:
        before, draws = diagnosis, sampler.extend(draws, diagnosis)
        diagnosis, extensions = diagnose(draws), extensions + 1
        helped = (
            diagnosis.lowest_ess > HELPFUL * before.lowest_ess
            or (diagnosis.highest_rhat - 1) * HELPFUL < before.highest_rhat - 1
            or (before.divergent > DIVERGENT_SHARE and diagnosis.divergent * HELPFUL < before.divergent)
        )
        unhelpful = 0 if helped else unhelpful + 1
    return draws, diagnosis, extensions


def record_of(
    problem: Problem, draws: Draws, diagnosis: Diagnosis, extensions: int = 0, overwrite: bool = False
) -> FitRecord:
    """The draws of any sampler as a fit, with a warning if they have not converged."""
    participants, slow = problem.trials.participants, is_slow(diagnosis.person_rhat, diagnosis.person_ess)
    people = pd.DataFrame(
        {
            "rhat": diagnosis.person_rhat,
            "ess": diagnosis.person_ess,
            "warning": np.where(slow, "not converged", ""),
        },
        index=pd.Index(participants, name="participant"),
    )
    totals = {"extensions": float(extensions), "converged": float(diagnosis.converged)}
    warnings = () if diagnosis.converged else (explain(diagnosis, draws, problem),)
    parameters, extras = problem.likelihood.parameters, dict(draws.statistics)
    extremes = np.stack([draws.eta.min(axis=2), draws.eta.max(axis=2)], axis=2)
    if (lost := rounded_off(problem, natural(parameters, extremes))).any():
        extras["rounded_off_eta"] = np.moveaxis(draws.eta, -1, 1)[lost]
    theta = natural(parameters, draws.eta, overwrite)
    return FitRecord(problem, theta, people, draws.phi, totals, extras, warnings)


def with_evidence(record: FitRecord, found: Evidence | None, densities: dict[str, Array]) -> FitRecord:
    """For the whole model, and for each effect."""
    record = replace(record, extras={**record.extras, **densities})
    if found is None:
        return record
    people = record.people.assign(
        elpd_new_participant=found.elpd, new_participant_pareto_k=found.elpd_pareto_k
    )
    totals = {
        "log_evidence": found.log_evidence,
        "log_evidence_se": found.error,
        "evidence_pareto_k": found.pareto_k,
        "evidence_uncovered": found.uncovered,
        "elpd_new_participant_mcse": found.elpd_variance**0.5,
    }
    return replace(record, people=people, totals={**record.totals, **totals})


def densities_at_zero(task: SamplingTask, draws: Draws) -> dict[str, Array]:
    """What a record keeps for its effects' Bayes factors."""
    if not task.population.effects:
        return {}
    return {"effect_log_density_at_zero": log_densities_at_zero(task.population, draws, task.rng)}
