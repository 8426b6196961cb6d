"""Simulate from known parameters, fit, and compare: parameter recovery, model recovery and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import natural
from bayes_dl.engine.population import Population
from bayes_dl.evaluation.cohorts import cohort, simulated_ids
from bayes_dl.evaluation.criteria.pointwise import each_run
from bayes_dl.evaluation.criteria.scores import CRITERIA, score
from bayes_dl.evaluation.criteria.thorough import add_extras
from bayes_dl.evaluation.estimates.summaries import fit_warning, parameters_table, population_table
from bayes_dl.evaluation.playing import simulated_trials
from bayes_dl.inference.fitting import HERE, checked_problem, failure, solve
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.task import Task

# An estimate within this share of the range has been recovered. Without a range, of 4 prior scales.
TOLERANCE = 0.1
# How much better the truth must fit than anything found before the search is said to have failed.
MISSED_BY = {"mle": 0.01, "individual": 2.0, "hierarchical": 2.0}
RECOVERED, SEARCH_FAILED, NOT_IDENTIFIABLE = "recovered", "search failed", "not identifiable"
RANKED_DRAWS = 200


@dataclass(frozen=True)
class Study:
    """One simulated cohort, and one model to fit to it."""

    generator: str
    fitted: str
    repeat: int
    problem: Problem
    theta: Array  # the truth (parameter, participant)
    phi: Array | None
    compare: bool
    calibrate: bool
    thorough: bool


def plan(
    models: Mapping[str, Definition],
    task: Task,
    method: str,
    size: int,
    repeats: int,
    seed: int,
    parameters: Mapping[str, Any],
    populations: Mapping[str, Any],
    thorough: bool,
) -> list[Study]:
    """`parameters` and `populations` are by model. A model with neither draws its people from the prior."""
    studies = []
    for generator, definition in models.items():
        values, population = parameters.get(generator), populations.get(generator)
        for repeat in range(repeats):
            rng, phi, ids = stream(seed, "recover", generator, repeat), None, simulated_ids(size)
            from_prior = values is None and population is None
            if from_prior and method == "hierarchical":
                layer = Population(definition.parameters, Design(), pd.DataFrame(index=ids))
                phi = layer.sample_prior(1, rng)
                eta = layer.latent(phi, rng.standard_normal((layer.dim, 1, size)))
                theta = natural(list(definition.parameters.values()), eta[:, 0])
            else:
                table = cohort(definition, size, values, population, rng)
                theta, ids = table.to_numpy().T, list(table.index)
            trials = simulated_trials(definition, [theta], [task], pd.DataFrame(index=ids), rng)
            calibrate = from_prior and method != "mle"
            for label, fitted in models.items():
                problem = checked_problem(fitted, trials, method=method, seed=int(rng.integers(2**31)))
                studies.append(
                    Study(generator, label, repeat, problem, theta, phi, len(models) > 1, calibrate, thorough)
                )
    return studies


def conduct(study: Study, workers: Workers = HERE, report: Report = silent) -> dict[str, pd.DataFrame]:
    """The rows that one study adds to `estimates`, `outcomes`, `population`, `ranks` and `criteria`."""
    keys = {"model": study.generator, "repeat": study.repeat}
    try:
        maxima = None if study.compare else pd.Series(dtype=float)
        record = solve(study.problem, workers, report, maxima=maxima, evidence=study.compare)
    except (ArithmeticError, np.linalg.LinAlgError) as error:
        return {"warnings": pd.DataFrame([keys | {"fitted": study.fitted, "warning": failure(error)}])}
    tables = {}
    if record.warnings:
        tables["warnings"] = pd.DataFrame({"fitted": [study.fitted], "warning": fit_warning(record)})
    if study.compare:
        tables["criteria"] = _criteria(add_extras(record, ("mdl", "elpd_future") * study.thorough)).assign(
            fitted=study.fitted
        )
    if study.fitted == study.generator:
        estimates = parameters_table(record, study.fitted)[
            ["participant", "parameter", "estimate", "sd", "lower", "upper"]
        ]
        estimates.insert(2, "true", study.theta.T.ravel())
        logliks = {
            i: (scorer.loglik(study.theta[:, [i]])[0], scorer.loglik(theta))
            for i, _, scorer, theta in each_run(record)
        }
        tables |= {"estimates": estimates, "outcomes": _outcomes(record, study, estimates, logliks)}
        if record.phi is not None:
            tables["population"] = population_table(record, study.fitted).drop(columns=["task", "model"])
        if study.calibrate:
            tables["ranks"] = _ranks(record, study, logliks)
    return {
        name: pd.concat([pd.DataFrame(keys, index=table.index), table], axis=1)
        for name, table in tables.items()
    }


def _criteria(record: FitRecord) -> pd.DataFrame:
    """Higher-is-better values, by participant or, for a hierarchical fit, for the cohort."""
    scores = score(record)
    people = scores.people[[name for name in CRITERIA if name in scores.people]].dropna(axis=1, how="all")
    if record.method == "hierarchical":
        people = pd.DataFrame(
            [{**people.sum(), **scores.totals}], index=pd.Index(["all"], name="participant")
        )
    long = people.reset_index().melt("participant", var_name="criterion")
    return long.assign(value=long["value"].where(long["criterion"].map(CRITERIA) == "higher", -long["value"]))


def _outcomes(
    record: FitRecord, study: Study, estimates: pd.DataFrame, logliks: Mapping[int, Any]
) -> pd.DataFrame:
    widths = [
        p.range[1] - p.range[0] if p.range else 4 * p.scale for p in record.definition.parameters.values()
    ]
    errors = (estimates["estimate"] - estimates["true"]).abs().to_numpy().reshape(-1, len(widths))
    true, found = np.array([(at_truth, at_draws.max()) for at_truth, at_draws in logliks.values()]).T
    close, missed = (
        (errors <= TOLERANCE * np.array(widths)).all(axis=1),
        ~(true <= found + MISSED_BY[record.method]),
    )
    outcome = np.select([close, missed], [RECOVERED, SEARCH_FAILED], NOT_IDENTIFIABLE)
    return pd.DataFrame(
        {"participant": record.people.index, "outcome": outcome, "true_loglik": true, "best_loglik": found}
    )


def _ranks(record: FitRecord, study: Study, logliks: Mapping[int, Any]) -> pd.DataFrame:
    """Where each true value falls among thinned posterior draws, as a number that should be uniform on 0..1.

    The log-likelihood is ranked too: it exposes errors that leave each parameter's ranks uniform. In a
    hierarchical cohort people are not independent, so only the first counts.
    """
    rng, (_, _, theta) = stream(record.problem.settings.seed, "ranks"), next(record.by_task())
    quantities: list[tuple[str, float, Array]] = []
    if record.phi is not None and study.phi is not None:
        labels = record.problem.population.labels(())
        quantities += zip(labels, study.phi[:, 0], record.phi.reshape(len(labels), -1), strict=True)
    for i in np.flatnonzero(record.fitted)[: 1 if record.phi is not None else None]:
        quantities += zip(record.definition.parameters, study.theta[:, i], theta[:, :, i], strict=True)
        quantities.append(("log-likelihood", logliks[i][0], logliks[i][1]))
    rows = []
    for name, true, draws in quantities:
        kept = draws[:: max(1, len(draws) // RANKED_DRAWS)]
        rank = (kept < true).sum() + rng.random() * ((kept == true).sum() + 1)
        rows.append({"quantity": name, "rank": rank / (len(kept) + 1)})
    return pd.DataFrame(rows)
