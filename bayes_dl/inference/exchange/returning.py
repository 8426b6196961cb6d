"""A graph of ours, perhaps extended by hand, and its draws from `pm.sample`, as a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.observed import observed_name
from bayes_dl.errors import Issue
from bayes_dl.inference import by_person
from bayes_dl.inference.diagnosis import (
    PERSON_LIMITS,
    PYMC_ADVICE,
    Diagnosis,
    diagnose,
    not_converged,
    participant_not_converged,
)
from bayes_dl.inference.evidence import hierarchical_evidence
from bayes_dl.inference.exchange.checks import check_draws, own_variables
from bayes_dl.inference.exchange.graph import origin_of
from bayes_dl.inference.fitting import completed
from bayes_dl.inference.hierarchical.fit import record_of, sampling_task
from bayes_dl.inference.hierarchical.savage_dickey import log_densities_at_zero
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import BY_HAND, FitRecord, Problem
from bayes_dl.inference.tree import DRAW, population_draws, rows_by_person, sampler_statistics, unlabelled
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.convergence import rhat_and_ess


def record_from(model: Any, tree: Any, seed: int, workers: Workers, report: Report) -> FitRecord:
    """Check the draws and make a fit of them.

    What was added without data or a potential leaves our posterior, and so our evidence, as it was.
    """
    origin = origin_of(model)
    # The kernel gives the same likelihood as the scan, faster.
    problem = replace(origin.problem, settings=replace(origin.problem.settings, engine="fused"))
    issues = check_draws(model, tree, problem)
    posterior = tree["posterior"].to_dataset()
    added = [name for name in model.named_vars if name in posterior and name not in origin.variables]
    ours = observed_name(problem.layout)
    hierarchical = problem.settings.method == "hierarchical"
    settings = replace(
        problem.settings,
        method="hierarchical" if hierarchical else "individual",
        seed=seed,
        sampler=BY_HAND,
        draws=None,
        tune=None,
        added={name: _coords(posterior[name]) for name in added},
        also_observed=[v.name for v in (*model.observed_RVs, *model.potentials) if v.name != ours],
    )
    statistics = {}
    if "sample_stats" in tree.children:
        of_these_draws = tree["sample_stats"].to_dataset().reindex({dim: posterior[dim] for dim in DRAW})
        statistics = sampler_statistics(of_these_draws)
    make = _hierarchical if hierarchical else _individual
    record = make(replace(problem, settings=settings), posterior, statistics, workers, report)
    if added:
        draws = np.concatenate([unlabelled(posterior[name]).astype(float) for name in added])
        record = replace(record, added_draws=draws)
        issues += _added_issues(posterior, [v.name for v in model.free_RVs if v.name in added])
    return completed(replace(record, issues=(*record.issues, *issues)), workers, report)


def _coords(variable: xr.DataArray) -> dict[str, list[Any]]:
    """Give a variable's coordinates in a form that JSON can hold."""
    labels = {str(dim): variable[dim].to_numpy() for dim in variable.dims if dim not in DRAW}
    return {
        dim: (given if given.dtype.kind in "iuf" else given.astype(str)).tolist()
        for dim, given in labels.items()
    }


def _hierarchical(
    problem: Problem, posterior: xr.Dataset, statistics: dict[str, Array], workers: Workers, report: Report
) -> FitRecord:
    draws = population_draws(problem.population, posterior, own_variables(problem)[-1])
    draws = replace(draws, statistics=statistics)
    if problem.settings.also_observed:
        return record_of(problem, draws, diagnose(draws), None)
    with sampling_task(problem, workers, report) as task:
        evidence = hierarchical_evidence(task, draws)
        densities = log_densities_at_zero(problem, draws, task.rng)
    record = record_of(problem, draws, diagnose(draws), evidence)
    return replace(record, effect_log_density_at_zero=densities)


def _individual(
    problem: Problem, posterior: xr.Dataset, statistics: dict[str, Array], workers: Workers, report: Report
) -> FitRecord:
    """Our own fit gives each person's evidence, and says who has no result."""
    own = by_person.fit_each(by_person.posteriors, problem, workers, report, "evidence")
    eta = rows_by_person(posterior[own_variables(problem)[0]])
    rhat, ess = rhat_and_ess(np.moveaxis(eta, -1, 1))
    people = own.people.assign(rhat=rhat.max(axis=0), ess=ess.min(axis=0))
    own_issues = own.person_issues
    if problem.settings.also_observed:
        people = people.assign(log_evidence=np.nan, log_evidence_se=np.nan)
        own_issues = tuple(issue for issue in own_issues if issue.code == "participant_failed")
    slow = people.index[PERSON_LIMITS.missed(rhat, ess).any(axis=0) & own.fitted]
    # People are judged one by one, so only divergences are about the whole fit.
    whole = Diagnosis(np.empty(0), np.empty(0), divergent=float(np.mean(statistics.get("diverging", 0))))
    return FitRecord(
        problem,
        natural(problem.likelihood.parameters, np.where(own.fitted, eta, np.nan)),
        people,
        issues=() if whole.converged else (not_converged(whole, [], PYMC_ADVICE),),
        person_issues=(*map(participant_not_converged, slow), *own_issues),
        sampler_stats=statistics,
    )


def _added_issues(posterior: xr.Dataset, names: list[str]) -> tuple[Issue, ...]:
    """Hold the worst entry of each added variable to the population's limits."""
    found = [rhat_and_ess(unlabelled(posterior[name]).astype(float)) for name in names]
    diagnosis = Diagnosis(
        np.array([rhat.max() for rhat, _ in found]), np.array([ess.min() for _, ess in found])
    )
    return () if diagnosis.converged else (not_converged(diagnosis, names, PYMC_ADVICE),)
