"""Simulated trials, and what fits of them recover."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.api.display import warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.model import ModelSource, ModelSources, get_model
from bayes_dl.api.results import Recovery
from bayes_dl.api.truth import models_and_truth
from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, count, listing
from bayes_dl.evaluation import cohorts, recovery, recovery_tables
from bayes_dl.evaluation.playing import simulated_trials
from bayes_dl.evaluation.study import gather
from bayes_dl.inference.fitting import settle_method
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import settle_seed, stream
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors
from bayes_dl.paradigms.tasks import TaskSource, get_task

TRUE = "true_"


def looks_simulated(trials: Trials, models: Iterable[Definition]) -> bool:
    """By what `simulate` leaves in a file: its ids, or a true value of one of these models' parameters."""
    truths = {TRUE + name for model in models for name in model.parameters}
    ids = trials.participants
    return not truths.isdisjoint(trials.covariates) or sorted(ids) == cohorts.simulated_ids(len(ids))


def _from_fit(record: FitRecord, size: int | None, rng: np.random.Generator) -> tuple[Array, pd.DataFrame]:
    """One posterior draw: of the fitted people, or of the population with new people from it."""
    draw, people = rng.integers(record.theta[0, ..., 0].size, size=1), record.problem.trials.covariates
    design = record.problem.settings.design
    used = [*design.levels, *design.standardised]
    people = people[[name for name in people if name in used or not name.startswith(TRUE)]]
    if size is None:
        return cohorts.draws_for(record, people[record.fitted], rng)[:, draw[0]], people[record.fitted]
    if record.phi is None:
        raise InputError(
            "Only a hierarchical fit has a population to draw new participants from. Leave out their number."
        )
    # New people take their covariates from the fitted ones in turn.
    people = people[used].iloc[np.resize(rng.permutation(len(people)), size)]
    people = people.set_axis(cohorts.simulated_ids(size))
    return cohorts.newcomers(record, people, draw, rng)[:, 0], people


def simulate(
    source: Fit | ModelSource,
    task: TaskSource | list[TaskSource],
    *,
    n_participants: int | None = None,
    parameters: Any = None,
    population: Any = None,
    seed: int | None = None,
) -> Trials:
    """Let a model play. The result is ordinary trials, with each person's parameters as `true_*` covariates.

    Args:
        source: A fit, whose participants play with one posterior draw; or a model.
        task: Anything that `get_task` accepts, or a list of tasks that the same people play.
        n_participants: How many people (30 by default). A hierarchical fit then draws new ones.
        parameters: For a model: one dict for everyone, or a DataFrame with a row per participant.
        population: For a model: each parameter's latent (mu, sigma). With neither, the prior is used.
    """
    tasks = [get_task(item) for item in (task if isinstance(task, list | tuple) else [task])]
    rng = stream(settle_seed(seed), "simulate")
    size = (
        cohorts.DEFAULT_SIZE
        if n_participants is None
        else cohorts.whole_number("n_participants", n_participants)
    )
    cohorts.check_size(size, sum(item.n_trials for item in tasks))
    if isinstance(source, Fit):
        if parameters is not None or population is not None:
            raise InputError("A fit brings its own parameters. To give others, simulate from fit.model.")
        warn(source.warnings)
        record, definition = source._record, source._record.definition
        theta, people = _from_fit(record, n_participants, rng)
        thetas = [theta[cohorts.rows_for_task(record, item.name)] for item in tasks]
    else:
        definition = get_model(source)._definition
        table = cohorts.cohort(definition, size, parameters, population, rng)
        theta, people = table.to_numpy().T, table[[]]
        thetas = [theta] * len(tasks)
        if n_participants not in (None, len(table)):
            raise InputError(f"The parameters are for {len(table)} participants, not {n_participants}.")
    names = list(definition.parameters)
    if len(theta) > len(names):
        names = [f"{name}_{task}" for task in record.problem.trials.tasks for name in names]
    people = people.assign(**{TRUE + name: row for name, row in zip(names, theta, strict=True)})
    return simulated_trials(definition, thetas, tasks, people, rng)


def recover(
    models: ModelSources | Fit | Iterable[Fit] | Mapping[str, Fit],
    task: TaskSource,
    *,
    method: str = "individual",
    n_participants: int = cohorts.DEFAULT_SIZE,
    repeats: int = 1,
    parameters: Any = None,
    population: Any = None,
    priors: Priors = None,
    thorough: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Recovery:
    """Simulate from known parameters and fit, to see what a design can tell apart before data are collected.

    One model gives parameter recovery. With several, each is also fitted to the others' data, which gives a
    confusion matrix per criterion. True values come from the prior, which also tests calibration, unless
    `parameters` or `population` are given as for `simulate`.

    Args:
        models: Models, or fits. A hierarchical fit brings its population, and any other its estimates.
        parameters: As for `simulate`, or a dict from each model to that or to a fit.
        population: Likewise.
        repeats: Cohorts per model. Calibrating a hierarchical fit needs 10 or more.
        thorough: Add `mdl` and `elpd_future` to the confusion matrices, at several times the cost.
    """
    chosen, values, populations = models_and_truth(models, priors, parameters, population)
    design, seed, workers = get_task(task), settle_seed(seed), Workers(jobs, scheduler)
    size, repeats = (
        cohorts.whole_number("n_participants", n_participants),
        cohorts.whole_number("repeats", repeats),
    )
    cohorts.check_size(size * repeats * len(chosen), design.n_trials)
    studies = recovery.plan(
        chosen, design, settle_method(method), size, repeats, seed, values, populations, thorough
    )
    with progress_bar("recover", progress) as report:
        if len(studies) == 1:
            results = [recovery.conduct(studies[0], workers, report)]
        else:
            results = workers.map(recovery.conduct, studies, report, count(len(studies), "fit"))
    tables = recovery_tables.summarise(gather(results), list(chosen))
    about = {
        "schedule": repr(design),
        "method": method,
        "n_participants": size,
        "repeats": repeats,
        "seed": seed,
    }
    warnings = [
        f"{fitted}: {len(rows)} of {repeats * len(chosen)} fits have warnings, such as: "
        f"{listing(rows['warning'][:1])}"
        for fitted, rows in (tables["warnings"].groupby("fitted", sort=False) if "warnings" in tables else ())
    ]
    return Recovery(tables | {"design": pd.DataFrame([about])}, warnings)
