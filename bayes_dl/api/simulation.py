"""Simulated trials, and what fits of them recover."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.api.display import warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.model import ModelSource, ModelSources, get_model
from bayes_dl.api.results import Recovery
from bayes_dl.api.truth import doubts_about, generators_of, models_with, task_with
from bayes_dl.data.formula import Formula
from bayes_dl.data.terms import covariates_by_task
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, count, warnings_of
from bayes_dl.evaluation import cohorts, recovery, recovery_tables
from bayes_dl.evaluation.playing import simulated_trials, valid_people
from bayes_dl.inference.options import check_method
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms.tasks import TaskSource

# Simulated trials hold each person's true parameters as covariates, whose names start with this.
TRUE = "true_"


def looks_simulated(trials: Trials, models: Iterable[Definition]) -> bool:
    """Say whether trials have the ids that `simulate` gives, or true values of these models' parameters."""
    truths = {TRUE + name for model in models for name in model.parameters}
    ids = trials.participants
    return not truths.isdisjoint(trials.covariates) or sorted(ids) == cohorts.simulated_ids(len(ids))


def simulate(
    source: Fit | ModelSource,
    task: TaskSource | list[TaskSource],
    *,
    n_participants: int | None = None,
    parameters: Any = None,
    population: Any = None,
    formula: Formula = None,
    conditions: Mapping[str, Any] | None = None,
    seed: int | None = None,
) -> Trials:
    """Let a model play. The result is ordinary trials, with each person's parameters as `true_*` covariates.

    Args:
        source: A fit, whose participants play with one posterior draw; or a model.
        task: Anything that `get_task` accepts, or a list of tasks that the same people play.
        n_participants: How many people (30 by default). A hierarchical fit then draws new ones.
        parameters: For a model: one dict for everyone, or a DataFrame with a row per participant.
        population: For a model: each parameter's latent (mu, sigma). With neither, the prior is used.
        formula: For a model: the columns that move its parameters within a run, as in {"eta": "~ mood"}.
            Each slope is then a parameter like the others, here "eta_by_mood".
        conditions: Such columns, as for `Task.with_conditions`: a list with each trial's value, or several
            lists that people take in turn. A task that was seen in trials has theirs already.
    """
    given = task if isinstance(task, list | tuple) else [task]
    tasks = [task_with(item, conditions) for item in given]
    if not tasks:
        raise InputError("Give at least one task.")
    rng = stream(resolve_seed(seed), "simulate")
    size = cohorts.DEFAULT_SIZE
    if n_participants is not None:
        size = cohorts.whole_number("n_participants", n_participants)
    cohorts.check_size(size, sum(item.n_trials for item in tasks))

    if isinstance(source, Fit):
        if parameters is not None or population is not None or formula is not None:
            raise InputError(
                "A fit brings its own parameters and formula. To give others, simulate from fit.model."
            )
        warn(warnings_of(doubts_about(source)))
        return _from_fit(source._record, tasks, n_participants, rng)

    model = get_model(source)
    (definition,) = models_with({model.name: model}, tasks[0], formula).values()
    draw = partial(cohorts.cohort, definition, size, parameters, population)
    table = valid_people(definition, draw, tasks, rng)
    if n_participants not in (None, len(table)):
        raise InputError(f"The parameters are for {len(table)} participants, not {n_participants}.")
    theta = table.to_numpy().T
    return simulated_trials(definition, [theta] * len(tasks), tasks, table.add_prefix(TRUE), rng)


def _from_fit(record: FitRecord, tasks: list[Task], size: int | None, rng: np.random.Generator) -> Trials:
    """Simulate with one posterior draw: of the fitted people, or of the population for so many new ones."""
    problem = record.problem
    design = problem.settings.design
    draw = rng.integers(record.draws().shape[1], size=1)
    by_task = covariates_by_task(problem.trials, design)
    if size is None:
        covariates = problem.trials.covariates
        kept = [name for name in covariates if name in design.covariates or not name.startswith(TRUE)]
        people = covariates.loc[record.fitted, kept]
        by_task = [table[record.fitted] for table in by_task]
        theta = record.draws()[:, draw[0], record.fitted]
    elif record.phi is None:
        raise InputError(
            "Only a hierarchical fit has a population to draw new participants from. Leave out their number."
        )
    else:
        # New people take their covariates from the fitted ones in turn.
        turns = np.resize(rng.permutation(len(record.people)), size)
        by_task = [table.iloc[turns].set_axis(cohorts.simulated_ids(size)) for table in by_task]
        people = by_task[0].drop(columns=list(design.by_visit))
        theta = cohorts.newcomers(record, by_task, draw, rng)[:, 0]

    thetas = [theta[cohorts.rows_for_task(record, task.name)] for task in tasks]
    for own in thetas:
        cohorts.check_bounds(record.definition, own)
    if design.by_visit:
        at_visit = dict(zip(problem.trials.tasks, by_task, strict=True))
        tasks = [_carrying(task, at_visit[task.name][list(design.by_visit)]) for task in tasks]
    names = list(record.definition.parameters)
    if len(theta) > len(names):
        names = [f"{name}_{task}" for task in problem.trials.tasks for name in names]
    people = people.assign(**{TRUE + name: row for name, row in zip(names, theta, strict=True)})
    return simulated_trials(record.definition, thetas, tasks, people, rng)


def _carrying(task: Task, covariates: pd.DataFrame) -> Task:
    """Have each person's trials on this task carry their row of covariates that change between visits."""
    return task.with_conditions(
        {str(name): values.to_numpy()[:, None] for name, values in covariates.items()}
    )


def recover(
    models: ModelSources | Fit | Iterable[Fit] | Mapping[str, Fit],
    task: TaskSource,
    *,
    method: str = "individual",
    n_participants: int = cohorts.DEFAULT_SIZE,
    repeats: int = 1,
    parameters: Any = None,
    population: Any = None,
    formula: Formula | Mapping[str, Formula] = None,
    conditions: Mapping[str, Any] | None = None,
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
        formula: As for `simulate`. With a dict by label, models with and without a term can be told apart.
        conditions: As for `simulate`.
        repeats: Cohorts per model. Calibrating a hierarchical fit needs 10 or more.
        thorough: Add `mdl` and `elpd_future` to the confusion matrices, at several times the cost.
    """
    schedule = task_with(task, conditions)
    generators = generators_of(
        models, schedule, formula=formula, priors=priors, parameters=parameters, population=population
    )
    plan = recovery.RecoveryPlan(
        generators=generators,
        task=schedule,
        method=check_method(method),
        size=cohorts.whole_number("n_participants", n_participants),
        repeats=cohorts.whole_number("repeats", repeats),
        seed=resolve_seed(seed),
        thorough=thorough,
    )
    workers = Workers(jobs, scheduler)
    cohorts.check_size(plan.size * plan.n_cohorts, plan.task.n_trials)
    planned = plan.fits()
    with progress_bar("recover", progress) as report:
        if len(planned) == 1:
            results = [recovery.conduct(planned[0], workers, report)]
        else:
            results = workers.map(recovery.conduct, planned, report, count(len(planned), "fit"))
    return Recovery(*recovery_tables.summarise(plan, planned, results))
