"""A graph of ours, perhaps extended by hand, and its draws from `pm.sample`, as a fit."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.errors import listing
from bayes_dl.inference import by_person
from bayes_dl.inference.diagnosis import (
    DIVERGENT_SHARE,
    NOT_CONVERGED,
    POPULATION_ESS,
    POPULATION_RHAT,
    diagnose,
    divergences,
    is_slow,
)
from bayes_dl.inference.evidence import hierarchical_evidence
from bayes_dl.inference.exchange.checks import checked_posterior, own_variables
from bayes_dl.inference.exchange.graph import origin_of
from bayes_dl.inference.fitting import completed
from bayes_dl.inference.hierarchical.fit import densities_at_zero, record_of, sampling_task, with_evidence
from bayes_dl.inference.progress import Report
from bayes_dl.inference.record import BY_HAND, FitRecord, Problem
from bayes_dl.inference.tree import DRAW, population_draws, rows_by_person, sampler_statistics, unlabelled
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.convergence import rhat_and_ess


def record_from(model: Any, tree: Any, seed: int, workers: Workers, report: Report) -> FitRecord:
    """What is added without data or a potential leaves our posterior, and so our evidence, as it was."""
    origin = origin_of(model)
    # The kernel gives the same likelihood as the scan, faster.
    problem = replace(origin.problem, settings=replace(origin.problem.settings, engine="fused"))
    posterior = checked_posterior(model, tree, problem)
    added = [name for name in model.named_vars if name in posterior and name not in origin.variables]
    hierarchical = problem.settings.method == "hierarchical"
    settings = replace(
        problem.settings,
        method="hierarchical" if hierarchical else "individual",
        seed=seed,
        sampler=BY_HAND,
        draws=None,
        tune=None,
        added={name: _coords(posterior[name]) for name in added},
        also_observed=[v.name for v in (*model.observed_RVs, *model.potentials) if v.name != "choice"],
    )
    statistics = {}
    if "sample_stats" in tree.children:
        of_these_draws = tree["sample_stats"].to_dataset().reindex({dim: posterior[dim] for dim in DRAW})
        statistics = sampler_statistics(of_these_draws)
    make = _hierarchical if hierarchical else _individual
    record = make(replace(problem, settings=settings), posterior, statistics, workers, report)
    if added:
        draws = np.concatenate([unlabelled(posterior[name]).astype(float) for name in added])
        free = [variable.name for variable in model.free_RVs if variable.name in added]
        warnings = (*record.warnings, *_slow_additions(posterior, free))
        record = replace(record, extras={**record.extras, "added_draws": draws}, warnings=warnings)
    return completed(record, workers, report)


def _coords(variable: xr.DataArray) -> dict[str, list[Any]]:
    """As JSON can hold them."""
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
    record = record_of(problem, draws, diagnose(draws))
    if problem.settings.also_observed:
        return record
    with sampling_task(problem, workers, report) as task:
        return with_evidence(record, hierarchical_evidence(task, draws), densities_at_zero(task, draws))


def _individual(
    problem: Problem, posterior: xr.Dataset, statistics: dict[str, Array], workers: Workers, report: Report
) -> FitRecord:
    """Our own fit gives each person's evidence, and says who has no result."""
    runs, eta = next(iter(problem.runs.values())), rows_by_person(posterior[own_variables(problem)[0]])
    own, people = by_person.each_person(by_person.posteriors, problem, runs, workers, report, "evidence")
    failed = np.isnan(own[0, 0, 0])
    rhat, ess = rhat_and_ess(np.moveaxis(eta, -1, 1))
    people = people.assign(rhat=rhat.max(axis=0), ess=ess.min(axis=0))
    if problem.settings.also_observed:
        people = people.assign(
            log_evidence=np.nan, log_evidence_se=np.nan, warning=people["warning"].where(failed, "")
        )
    slow = is_slow(rhat, ess).any(axis=0) & ~failed
    people.loc[slow, "warning"] = ("not converged; " + people["warning"][slow]).str.removesuffix("; ")
    theta = natural(problem.likelihood.parameters, np.where(failed, np.nan, eta))
    divergent = np.mean(statistics.get("diverging", 0))
    warnings = (f"{NOT_CONVERGED} {divergences(divergent)}",) if divergent > DIVERGENT_SHARE else ()
    return FitRecord(problem, theta, people, extras=statistics, warnings=warnings)


def _slow_additions(posterior: xr.Dataset, names: list[str]) -> list[str]:
    slow = {}
    for name in names:
        rhat, ess = rhat_and_ess(unlabelled(posterior[name]).astype(float))
        if rhat.max() > POPULATION_RHAT or ess.min() < POPULATION_ESS:
            slow[name] = f"{name} (R-hat up to {rhat.max():.3f}, ESS down to {ess.min():.0f})"
    advice = f"Wanted {POPULATION_RHAT} and {POPULATION_ESS}: run pm.sample again with more draws."
    return (
        [f"{NOT_CONVERGED} The sampler has not settled for {listing(slow.values())}. {advice}"]
        if slow
        else []
    )
