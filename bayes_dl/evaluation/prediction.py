"""Predictive checks: the paradigm's picture of behaviour, as predicted and as observed."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, Issue, Severity, listing, unknown
from bayes_dl.evaluation.behaviour import By, column_by_step, groups_in
from bayes_dl.evaluation.cohorts import (
    draws_for,
    from_prior,
    repeated,
    rows_for_task,
    simulated_ids,
    whole_number,
)
from bayes_dl.evaluation.playing import in_batches, play_like
from bayes_dl.evaluation.table_spec import INTERVAL
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.modelling.behaviour import Summary
from bayes_dl.modelling.painter import Painter, View, Views, pictured
from bayes_dl.modelling.paradigm import Groups
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.splits import Split
from bayes_dl.modelling.task import Task, UnknownSchedule
from bayes_dl.paradigms.tasks import TaskSource, get_task, replaying_omissions, with_own_conditions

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
    by: Sequence[By] = (),
    schedule: TaskSource | None = None,
    each_person: bool = True,
) -> tuple[dict[str, pd.DataFrame], list[Issue]]:
    """Return the tables `group`, `participants` and `subgroups`, and issues, for a fit or a model's prior.

    A model of response times also gets `times` and `time_bins`.

    Intervals are for a new run, so they hold the noise of choosing as well as that of the parameters. The
    mode "simulated" plays freely; "one step ahead" follows the observed choices and outcomes. `schedule` is
    the task that observed trials came from.

    Raises:
        UnknownSchedule: The task cannot be simulated, and there is no check one step ahead either.
    """
    repeats = whole_number("runs", runs, 2)
    issues = [] if isinstance(source, Definition) else list(source.all_issues)
    definition = source if isinstance(source, Definition) else source.definition
    task = None
    if isinstance(target, Trials):
        observed = definition.runs(target)
        name = target.tasks[0]
        paradigm = target.paradigm
        try:
            # A model of ratings alone follows the observed choices in any case.
            if observed.layout.choices:
                task = get_task(target) if schedule is None else _task_behind(target, schedule)
                omitted = observed.row[observed.played & ~observed.responded]
                if omitted.size and schedule is None:
                    task = replaying_omissions(task, target, omitted)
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
    paradigm = pictured(paradigm, definition.layout(paradigm))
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
    predicted = set(players.people)
    left_out = [person for person in everyone.people if person not in predicted]
    if left_out:
        text = f"No prediction for {listing(left_out)}: no estimates, or no trials."
        issues.append(Issue("not_predicted", Severity.WARNING, text, tuple(left_out)))

    splits = [each for each in by if isinstance(each, Split)]
    painter = Painter(paradigm, block, splits)
    modes, actual = _pictures(players, painter, task, target if isinstance(target, Trials) else None, rng)
    groups = groups_in(by)
    by_table: dict[str, list[pd.DataFrame]] = {}
    for part, picture in {View().part: paradigm.picture, **painter.ratings}.items():
        for key, table in _tables(modes, actual, View(part), players.people, groups, each_person).items():
            by_table.setdefault(key, []).append(table.assign(**picture.titles(block)))
    tables = {key: pd.concat(parts, ignore_index=True) for key, parts in by_table.items()}

    def table_of(view: View, members: Sequence[str] | None) -> pd.DataFrame:
        chosen = np.isin(players.people, players.people if members is None else members)
        own = {mode: _among(views[view], chosen) for mode, views in modes.items()}
        return _table(own, _among(actual.get(view, {}), chosen), None)

    tables |= painter.time_tables(next(iter(modes.values())), groups, table_of)
    unscheduled = f"{name}: no schedule, so one step ahead only"
    tables["group"].attrs["schedule"] = unscheduled if task is None else repr(task)
    return tables, issues


def _task_behind(trials: Trials, schedule: TaskSource) -> Task:
    """Return the stated task, as long as the longest observed run."""
    task = get_task(
        schedule, n_trials=max(2, int(runs_of(trials).n_trials.max())), deadline=trials.paradigm.deadline
    )
    stated = Layout.of(task.paradigm)
    seen = Layout.of(trials.paradigm)
    if stated.paradigm != seen.paradigm or stated.choices != seen.choices:
        raise InputError(f"The task {task.name} has another paradigm, or other options, than these trials.")
    return with_own_conditions(task, trials)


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
    players: _Players, painter: Painter, task: Task | None, trials: Trials | None, rng: np.random.Generator
) -> tuple[dict[str, Views], Views]:
    """Return the predicted pictures by mode, and the observed ones. Each point is (repeat, participant)."""
    definition, people, theta, observed = players
    names = [split.name for split in painter.splits]
    modes = {}
    actual = {}
    seen = {}
    if trials is not None and observed is not None:
        seen = {name: column_by_step(trials, observed, name) for name in names}
        actual = _joined([painter.draw(observed, observed.values, seen)], len(people))
    if task is not None:
        batches = []
        for played in play_like(definition, theta, task, observed, rng):
            owners = [""] * len(people) if observed is None else people
            columns = {name: _simulated_column(played.unscaled, task, owners, name) for name in names}
            runs = played.runs
            batches.append(painter.draw(runs, runs.values, columns))
        modes[SIMULATED] = _joined(batches, len(people))
    if observed is not None and painter.paradigm.picture.one_step:
        modes[ONE_STEP] = _joined(_one_step(players, observed, painter, seen, rng), len(people))
    return modes, actual


def _simulated_column(runs: Runs, task: Task, people: Sequence[str], name: str) -> Array:
    """Return a column of simulated runs as (run, step), as a file would have it."""
    if name in task.conditions:
        by_trial = task.conditions[name].dealt(people, len(runs), task.n_trials)
        return np.asarray(by_trial[runs.row, np.arange(len(runs))[:, None]])
    if name == "trial":
        return runs.row + 1
    columns = dict(task.paradigm.step_columns())
    if name not in columns:
        raise unknown(f"column of the task {task.name},", name, [*columns, *task.conditions])
    labels = columns[name].labels
    return np.array(labels, dtype=object)[runs.values[name].astype(int)] if labels else runs.values[name]


def _tables(
    modes: Mapping[str, Views],
    actual: Views,
    whole: View,
    people: list[str],
    groups: Groups,
    each_person: bool,
) -> dict[str, pd.DataFrame]:
    """Tabulate one picture: for everyone, for each participant, and by group and condition."""
    predicted = {mode: views[whole] for mode, views in modes.items()}
    tables = {"group": _table(predicted, actual.get(whole), None)}
    if each_person:
        tables["participants"] = _table(predicted, actual.get(whole), people)
    subgroups = list(_by_subgroup(predicted, actual.get(whole), people, groups))
    for view in next(iter(modes.values())):
        if view.part == whole.part and view.column:
            table = _table({mode: views[view] for mode, views in modes.items()}, actual.get(view), None)
            subgroups.append(table.assign(covariate=view.column, subgroup=view.level, within=True))
    if subgroups:
        tables["subgroups"] = pd.concat(subgroups, ignore_index=True)
    return tables


def _among(summary: Summary, chosen: Array) -> Summary:
    return {point: values[:, chosen] for point, values in summary.items()}


def _by_subgroup(
    modes: dict[str, Summary], actual: Summary | None, people: list[str], groups: Groups
) -> Iterator[pd.DataFrame]:
    """Average the same simulated runs over each group's members."""
    for covariate, members in groups.items():
        for level, names in members.items():
            chosen = np.isin(people, names)
            if chosen.any():
                own = {mode: _among(summary, chosen) for mode, summary in modes.items()}
                table = _table(own, actual and _among(actual, chosen), None)
                yield table.assign(covariate=covariate, subgroup=level, within=False)


def _one_step(
    players: _Players,
    observed: Runs,
    painter: Painter,
    columns: Mapping[str, Array],
    rng: np.random.Generator,
) -> Iterator[Views]:
    scorer = players.definition.scorer(observed)
    for part in in_batches(players.theta, observed.width):
        drawn = {
            column: x.reshape(observed.width, -1).T for column, x in scorer.trace(part).draw(rng).items()
        }
        again = np.tile(np.arange(len(observed)), part.shape[1])
        yield painter.draw(observed.take(again), drawn, {name: x[again] for name, x in columns.items()})


def _joined(batches: Iterable[Views], people: int) -> Views:
    """Return each point's values as (repeat, participant). A batch lacks those that no run reached."""
    batches = list(batches)
    joined: Views = {}
    for view in batches[0]:
        summaries = [batch[view] for batch in batches]
        absent = [np.full(len(next(iter(summary.values()), ())), np.nan) for summary in summaries]
        joined[view] = {}
        for point in dict.fromkeys(point for summary in summaries for point in summary):
            parts = [summary.get(point, gap) for summary, gap in zip(summaries, absent, strict=True)]
            joined[view][point] = np.concatenate(parts).reshape(-1, people)
    return joined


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
