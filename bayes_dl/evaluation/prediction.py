"""Predictive checks: the paradigm's picture of behaviour, as predicted and as observed."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.scorer import draw_options
from bayes_dl.errors import InputError, Issue, Severity, listing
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
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.modelling.behaviour import Summary
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.task import Task, UnknownSchedule
from bayes_dl.paradigms.tasks import TaskSource, get_task

SIMULATED = "simulated"
ONE_STEP = "one step ahead"


class _Players(NamedTuple):
    """Whom a check is about. `theta` is (parameter, repeat, participant), and `observed` is what they did."""

    definition: Definition
    people: list[str]
    theta: Array
    observed: Runs | None


def check_predictions(
    source: FitRecord | Definition,
    target: TaskSource,
    *,
    runs: int,
    block: int | None = None,
    seed: int | None = None,
    by: Sequence[Grouping] = (),
    schedule: TaskSource | None = None,
    each_person: bool = True,
) -> tuple[dict[str, pd.DataFrame], list[Issue]]:
    """Return the tables `group`, `participants` and `subgroups`, and issues, for a fit or a model's prior.

    Intervals are for a new run, so they hold the noise of choosing as well as that of the parameters. The
    mode "simulated" plays freely; "one step ahead" follows the observed choices and outcomes. `schedule` is
    the task that observed trials came from.

    Raises:
        UnknownSchedule: The task cannot be simulated, and there is no check one step ahead either.
    """
    repeats = whole_number("runs", runs, 2)
    issues = [] if isinstance(source, Definition) else list(source.all_issues)
    task = None
    if isinstance(target, Trials):
        observed = runs_of(target)
        name = target.tasks[0]
        paradigm = target.paradigm
        try:
            task = get_task(target) if schedule is None else _task_behind(target, schedule)
        except UnknownSchedule as error:
            if schedule is not None or not paradigm.picture.one_step:
                raise
            issues.append(Issue("schedule_unknown", Severity.WARNING, f"Not simulated: {error}"))
    elif schedule is None:
        observed = None
        task = get_task(target)
        name = task.name
        paradigm = task.paradigm
    else:
        raise InputError("task= says where observed trials came from. To predict a task alone, name it once.")
    block = paradigm.picture.block if block is None else whole_number("block", block)

    if isinstance(source, Definition):
        rng = stream(resolve_seed(seed), "predict")
        people = simulated_ids(1) if observed is None else list(observed.participants)
        everyone = _Players(source, people, from_prior(source, (repeats, len(people)), rng), observed)
    else:
        rng = stream(resolve_seed(source.problem.settings.seed if seed is None else seed), "predict", name)
        covariates = (target if isinstance(target, Trials) else source.problem.trials).covariates
        theta = repeated(draws_for(source, covariates, rng), repeats, rng)[rows_for_task(source, name)]
        everyone = _Players(source.definition, list(covariates.index), theta, observed)
    players = _usable(everyone)
    left_out = [person for person in everyone.people if person not in set(players.people)]
    if left_out:
        text = f"No prediction for {listing(left_out)}: no estimates, or no trials."
        issues.append(Issue("not_predicted", Severity.WARNING, text, tuple(left_out)))

    modes, actual = _pictures(players, paradigm, task, block, rng)
    tables = {"group": _table(modes, actual, None)}
    if each_person:
        tables["participants"] = _table(modes, actual, players.people)
    subgroups = list(_by_subgroup(modes, actual, players.people, by))
    if subgroups:
        tables["subgroups"] = pd.concat(subgroups, ignore_index=True)
    tables = {key: table.assign(**paradigm.picture.titles(block)) for key, table in tables.items()}
    unscheduled = f"{name}: no schedule, so one step ahead only"
    tables["group"].attrs["schedule"] = unscheduled if task is None else repr(task)
    return tables, issues


def predictive_check(  # BRIDGE
    source: Any,
    target: Any,
    runs: int,
    block: Any,
    seed: Any,
    by: Any = (),
    schedule: Any = None,
    **more: Any,
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    tables, issues = check_predictions(
        source, target, runs=runs, block=block, seed=seed, by=by, schedule=schedule, **more
    )
    return tables, [issue.text for issue in issues if issue.severity != Severity.NOTE]


def _task_behind(trials: Trials, schedule: TaskSource) -> Task:
    """Return the stated task, as long as the longest observed run."""
    task = get_task(schedule, n_trials=max(2, int(runs_of(trials).n_trials.max())))
    stated = Layout.of(task.paradigm)
    seen = Layout.of(trials.paradigm)
    if stated.paradigm != seen.paradigm or stated.choices != seen.choices:
        raise InputError(f"The task {task.name} has another paradigm, or other options, than these trials.")
    return task


def _usable(players: _Players) -> _Players:
    """Leave out those who have no estimates or no trials."""
    definition, people, theta, observed = players
    usable = ~np.isnan(theta[0, 0])
    if observed is not None:
        usable &= observed.lengths > 0
    if not usable.any():
        raise InputError(
            f"The fit has estimates for none of the participants to predict ({listing(people, 3)})."
        )
    kept = np.flatnonzero(usable)
    own_runs = None if observed is None else observed.take(kept)
    return _Players(definition, [people[i] for i in kept], theta[:, :, kept], own_runs)


def _pictures(
    players: _Players, paradigm: Paradigm, task: Task | None, block: int, rng: np.random.Generator
) -> tuple[dict[str, Summary], Summary | None]:
    """Return the predicted picture by mode, and the observed one. Each point is (repeat, participant)."""
    definition, people, theta, observed = players
    modes = {}
    if observed is not None:
        paradigm = replace(paradigm, picture=paradigm.picture.with_levels_of(observed))
    if task is not None:
        batches = []
        for played in play_like(definition, theta, task, observed, rng):
            runs = played.runs
            # Without observed runs, the first batch fixes the levels for the others.
            paradigm = replace(paradigm, picture=paradigm.picture.with_levels_of(runs))
            batches.append(paradigm.behaviour(runs, runs.values, block))
        modes[SIMULATED] = _joined(batches, len(people))
    if observed is None:
        return modes, None
    if paradigm.picture.one_step:
        modes[ONE_STEP] = _joined(_one_step(definition, theta, paradigm, observed, block, rng), len(people))
    return modes, _joined([paradigm.behaviour(observed, observed.values, block)], len(people))


def _by_subgroup(
    modes: dict[str, Summary], actual: Summary | None, people: list[str], by: Sequence[Grouping]
) -> Iterator[pd.DataFrame]:
    """Average the same simulated runs over each group's members."""

    def among(summary: Summary, chosen: Array) -> Summary:
        return {point: values[:, chosen] for point, values in summary.items()}

    for covariate, members in by:
        for level, names in members.items():
            chosen = np.isin(people, names)
            if chosen.any():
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
        yield paradigm.behaviour(
            observed.take(np.tile(np.arange(len(observed)), part.shape[1])), drawn, block
        )


def _joined(batches: Iterable[Summary], people: int) -> Summary:
    """Return each point's values as (repeat, participant). A batch lacks those that no run reached."""
    table = pd.concat(map(pd.DataFrame, batches))
    return {key: values.to_numpy().reshape(-1, people) for key, values in table.items()}


def _table(modes: dict[str, Summary], actual: Summary | None, people: list[str] | None) -> pd.DataFrame:
    """Tabulate by participant, or without `people` for the mean over them."""
    parts = []
    for mode, summary in modes.items():
        keys = list(summary)
        values = np.array(list(summary.values()))
        absent = np.full((1, values.shape[2]), np.nan)
        seen = np.array([(actual or {}).get(key, absent) for key in keys])
        # Points that a run, or everyone, never reached are NaN, and are dropped below.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if people is None:
                seen = np.nanmean(seen, axis=2, keepdims=True)
                values = np.nanmean(values, axis=2, keepdims=True)
            quantile = np.nanquantile if np.isnan(values).any() else np.quantile
            lower, upper = quantile(values, INTERVAL, axis=1)
            predicted = np.nanmean(values, axis=1)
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
