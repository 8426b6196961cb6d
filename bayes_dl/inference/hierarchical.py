"""`hierarchical`: sample until converged or out of budget, then measure the evidence."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.population import LOG_ROOT_TAU, Population
from bayes_dl.inference.diagnosis import DIVERGENT_SHARE, Diagnosis, diagnose, explain, is_slow
from bayes_dl.inference.draws import Draws, Report, SamplingTask
from bayes_dl.inference.evidence import hierarchical_evidence
from bayes_dl.inference.marginal import MarginalSampler
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream

DRAWS = 500
# Each extension doubles the run, so the budget is 16 times DRAWS per chain.
EXTENSIONS = 4
# An extension that multiplies the lowest ESS by less than this has not helped. Two such end the fit.
HELPFUL = 1.2


def sampling_task(problem: Problem, threads: int, report: Report) -> SamplingTask:
    rng = stream(problem.settings.seed, "hierarchical", problem.definition.name)
    return SamplingTask(problem.likelihood, problem.population, problem.trials.tasks, rng, threads, report)


def _converge(problem: Problem, task: SamplingTask) -> tuple[Draws, Diagnosis, int]:
    settings = problem.settings
    sampler: Any
    if settings.sampler == "nuts":
        from bayes_dl.inference.nuts import NutsSampler  # imports PyMC

        sampler = NutsSampler(task)
    else:
        sampler = MarginalSampler(task)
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


def fit_hierarchical(problem: Problem, threads: int, report: Report, evidence: bool) -> FitRecord:
    task, participants = sampling_task(problem, threads, report), problem.trials.participants
    draws, diagnosis, extensions = _converge(problem, task)
    slow = is_slow(diagnosis.person_rhat, diagnosis.person_ess)
    people = pd.DataFrame(
        {
            "rhat": diagnosis.person_rhat,
            "ess": diagnosis.person_ess,
            "warning": np.where(slow, "not converged", ""),
        },
        index=pd.Index(participants, name="participant"),
    )
    totals = {"extensions": float(extensions), "converged": float(diagnosis.converged)}
    warnings = []
    if not diagnosis.converged:
        labels = problem.population.labels(problem.trials.tasks)
        warnings.append(
            explain(diagnosis, draws, labels, participants, extended=problem.settings.draws is None)
        )
    if evidence:
        found = hierarchical_evidence(task, draws)
        people = people.assign(elpd_new_participant=found.elpd, new_participant_pareto_k=found.elpd_pareto_k)
        totals |= {
            "log_evidence": found.log_evidence,
            "log_evidence_se": found.error,
            "evidence_pareto_k": found.pareto_k,
            "evidence_uncovered": found.uncovered,
            "elpd_new_participant_mcse": found.elpd_variance**0.5,
        }
    extras = dict(draws.statistics)
    if problem.population.effects:
        extras["effect_log_density_at_zero"] = _densities_at_zero(problem.population, draws)
    theta = natural(task.likelihood.parameters, draws.eta)
    return FitRecord(problem, theta, people, draws.phi, totals, extras, tuple(warnings))


def _densities_at_zero(population: Population, draws: Draws) -> Array:
    """(effect, chain, draw): ln p(effect = 0 | eta, scales), whose mean is its posterior density there."""
    phi, eta = draws.phi.reshape(len(draws.phi), -1), draws.eta.reshape(population.dim, -1, population.size)
    precision, shift = population.coefficients_given(phi, eta)
    covariance = np.linalg.inv(precision)
    mean = covariance @ shift[..., None]
    densities = []
    for *_, entries in population.effects:
        block, centre = covariance[:, entries, entries], mean[:, entries]
        distance = (centre * np.linalg.solve(block, centre)).sum(axis=(1, 2))
        densities.append(-(distance + np.linalg.slogdet(block)[1]) / 2 - block.shape[1] * LOG_ROOT_TAU)
    return np.reshape(densities, (-1, *draws.phi.shape[1:]))
