"""Predictive checks: the paradigm's picture of behaviour, as predicted and as observed."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.scorer import draw_options
from bayes_dl.errors import InputError, listing
from bayes_dl.evaluation.behaviour import in_own_words
from bayes_dl.evaluation.cohorts import (
    draws_for,
    from_prior,
    repeated,
    rows_for_task,
    simulated_ids,
    whole_number,
)
from bayes_dl.evaluation.estimates.groups import Grouping
from bayes_dl.evaluation.estimates.summaries import INTERVAL
from bayes_dl.evaluation.playing import in_batches, play_like
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import settle_seed, stream
from bayes_dl.modelling.behaviour import Summary
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms.tasks import TaskSource, get_task

SIMULATED, ONE_STEP = "simulated", "one step ahead"


def predictive_check(
    source: FitRecord | Definition,
    target: TaskSource,
    repeats: int,
    block: int | None,
    seed: int | None,
    by: Sequence[Grouping] = (),
    schedule: TaskSource | None = None,
    each_person: bool = True,
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables `group`, `participants` and `subgroups`, and warnings, for a fit or for a model's prior.

    Intervals are for a new run, so they hold the noise of choosing as well as that of the parameters. The
    mode "simulated" plays freely; "one step ahead" follows the observed choices and outcomes. `schedule` is
    the task that observed trials came from.
    """
    repeats = whole_number("runs", repeats, 2)
    observed, cautions = runs_of(target) if isinstance(target, Trials) else None, []
    stated = target if schedule is None else _task_behind(target, schedule)
    try:
        task = get_task(stated)
        name, paradigm = target.tasks[0] if isinstance(target, Trials) else task.name, task.paradigm
    except InputError as error:
        if not isinstance(target, Trials) or not target.paradigm._picture.one_step:
            raise
        task, name, paradigm = None, target.tasks[0], target.paradigm
        cautions.append(f"Not simulated: {error}")
    block = paradigm._picture.block if block is None else whole_number("block", block)
    if isinstance(source, Definition):
        rng = stream(settle_seed(seed), "predict")
        definition, people = source, simulated_ids(1) if observed is None else list(observed.participants)
        theta = from_prior(source, (repeats, len(people)), rng)
    else:
        rng = stream(settle_seed(source.problem.settings.seed if seed is None else seed), "predict", name)
        covariates = (target if isinstance(target, Trials) else source.problem.trials).covariates
        theta = repeated(draws_for(source, covariates, rng), repeats, rng)[rows_for_task(source, name)]
        definition, people, cautions = (
            source.definition,
            list(covariates.index),
            [*source.warnings, *cautions],
        )
    usable = ~np.isnan(theta[0, 0]) & (True if observed is None else observed.lengths > 0)
    if not usable.any():
        raise InputError(
            f"The fit has estimates for none of the participants to predict ({listing(people, 3)})."
        )
    if not usable.all():
        cautions.append(
            f"No prediction for {listing(np.array(people)[~usable])}: no estimates, or no trials."
        )
    kept = np.flatnonzero(usable)
    theta, people = theta[:, :, kept], [people[i] for i in kept]
    observed = None if observed is None else observed.take(kept)

    modes, actual = {}, None
    if task is not None:
        free = (played.runs for played in play_like(definition, theta, task, observed, rng))
        modes[SIMULATED] = _joined(
            (paradigm._behaviour(runs, runs.values, block) for runs in free), len(people)
        )
    if observed is not None:
        actual = _joined([paradigm._behaviour(observed, observed.values, block)], len(people))
        if paradigm._picture.one_step:
            modes[ONE_STEP] = _joined(
                _one_step(definition, theta, paradigm, observed, block, rng), len(people)
            )
    group = in_own_words(_table(modes, actual, None), paradigm, block)
    group.attrs["schedule"] = f"{name}: no schedule, so one step ahead only" if task is None else repr(task)
    tables = {"group": group}
    if each_person:
        tables["participants"] = in_own_words(_table(modes, actual, people), paradigm, block)
    if parts := list(_by_subgroup(modes, actual, people, by)):
        tables["subgroups"] = in_own_words(pd.concat(parts, ignore_index=True), paradigm, block)
    return tables, cautions


def _task_behind(trials: TaskSource, schedule: TaskSource) -> Task:
    """The stated task, as long as the longest observed run."""
    if not isinstance(trials, Trials):
        raise InputError("task= says where observed trials came from. To predict a task alone, name it once.")
    task = get_task(schedule, n_trials=max(2, int(runs_of(trials).n_trials.max())))
    if (task.paradigm.name, Layout.of(task.paradigm).choices) != (
        trials.paradigm.name,
        Layout.of(trials.paradigm).choices,
    ):
        raise InputError(f"The task {task.name} has another paradigm, or other options, than these trials.")
    return task


def _by_subgroup(
    modes: dict[str, Summary], actual: Summary | None, people: list[str], by: Sequence[Grouping]
) -> Iterator[pd.DataFrame]:
    """The same simulated runs, averaged over each group's members."""

    def among(summary: Summary, chosen: Array) -> Summary:
        return {point: values[:, chosen] for point, values in summary.items()}

    for covariate, members in by:
        for level, names in members.items():
            if (chosen := np.isin(people, names)).any():
                own = {mode: among(summary, chosen) for mode, summary in modes.items()}
                table = _table(own, actual and among(actual, chosen), None)
                yield table.assign(covariate=covariate, subgroup=level)


def _one_step(
    definition: Definition,
    theta: Array,
    paradigm: Paradigm,
    observed: Runs,
    block: int,
    rng: np.random.Generator,
) -> Iterator[Summary]:
    scorer = definition.scorer(observed)
    for part in in_batches(theta, observed.width):
        chances = scorer.trace(part).log_probability
        drawn = {column: draw_options(x, rng).reshape(observed.width, -1).T for column, x in chances.items()}
        yield paradigm._behaviour(
            observed.take(np.tile(np.arange(len(observed)), part.shape[1])), drawn, block
        )


def _joined(batches: Iterable[Summary], people: int) -> Summary:
    """Each point's values as (repeat, participant). A batch lacks those that no run reached."""
    table = pd.concat(map(pd.DataFrame, batches))
    return {key: values.to_numpy().reshape(-1, people) for key, values in table.items()}


def _table(modes: dict[str, Summary], actual: Summary | None, people: list[str] | None) -> pd.DataFrame:
    """By participant, or without `people` for the mean over them."""
    parts = []
    for mode, summary in modes.items():
        keys, values = list(summary), np.array(list(summary.values()))
        absent = np.full((1, values.shape[2]), np.nan)
        seen = np.array([(actual or {}).get(key, absent) for key in keys])
        # Points that a run, or everyone, never reached are NaN, and are dropped below.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if people is None:
                seen, values = (np.nanmean(x, axis=2, keepdims=True) for x in (seen, values))
            quantile = np.nanquantile if np.isnan(values).any() else np.quantile
            (lower, upper), predicted = quantile(values, INTERVAL, axis=1), np.nanmean(values, axis=1)
        place = {"mode": mode} if people is None else {"mode": mode, "participant": people * len(keys)}
        series, levels = (
            pd.Series(labels).repeat(values.shape[2]).array for labels in zip(*keys, strict=True)
        )
        columns = {"observed": seen, "predicted": predicted, "lower": lower, "upper": upper}
        parts.append(
            pd.DataFrame(
                place | {"level": levels, "series": series} | {n: x.ravel() for n, x in columns.items()}
            )
        )
    return pd.concat(parts).dropna(subset="predicted").reset_index(drop=True)
