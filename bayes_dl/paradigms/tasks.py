"""`get_task`: the built-in tasks by name, a user's own, one in a file, and the one seen in trials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.authoring.inferring import inferred_task, seen_runs
from bayes_dl.authoring.table_task import TableTask, table_task, tables_in
from bayes_dl.data.trials import MAX_TRIALS, Trials
from bayes_dl.errors import InputError, is_whole, listing, unknown
from bayes_dl.modelling.card import read_toml
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.runs import rows_learnt_from
from bayes_dl.modelling.task import Condition, Task, UnknownSchedule
from bayes_dl.paradigms import find_paradigm, gambling, paradigm_from_json, paradigm_names

type TaskSource = str | PathLike[str] | Mapping[str, Any] | Trials | Task | Paradigm

FILE_SETTINGS = (
    "name",
    "paradigm",
    "options",
    "columns",
    "n_trials",
    "shuffle",
    "scale",
    "offers",
    "cards",
    "conditions",
)


@cache
def built_in_tasks() -> dict[str, Task]:
    """Return the built-in tasks by name. A paradigm's name stands for its first task."""
    by_paradigm = {name: find_paradigm(name).tasks() for name in paradigm_names()}
    standard = {name: tasks[0] for name, tasks in by_paradigm.items()}
    return standard | {task.name: task for tasks in by_paradigm.values() for task in tasks}


def get_task(
    source: TaskSource,
    *,
    n_trials: int | None = None,
    shuffle: bool | None = None,
    scale: float | None = None,
    deadline: float | None = None,
) -> Task:
    """A task to simulate.

    Args:
        source: A built-in task ("igt", "sgt", ...); a paradigm or its name, for its standard task; observed
            trials, whose schedule is then recovered; the path of a TOML file; or decks of your own, as a
            dict such as `{"A": [1, 1, -5], "B": {"gain": 0.5, "loss": [0, 0, 1]}}`.
        n_trials: The length of a run.
        shuffle: Reshuffle each cycle of payoffs whenever it is used up, or keep the order fixed.
        scale: The amount that models take as 1. For your own decks, by default 1 or 100, whichever fits.
        deadline: The seconds after which a model of response times misses a trial.
    """
    task = _found(source, scale)
    if shuffle is not None and not isinstance(task, TableTask):
        raise InputError(f"The task {task.name} has no cycle of payoffs to shuffle. Leave shuffle out.")
    if deadline is not None:
        task = replace(task, paradigm=replace(task.paradigm, deadline=deadline))
    changes: dict[str, Any] = {"n_trials": n_trials, "shuffle": shuffle, "scale": scale}
    return _checked(replace(task, **{name: value for name, value in changes.items() if value is not None}))


def _found(source: TaskSource, scale: float | None) -> Task:
    if isinstance(source, Task):
        return source
    if isinstance(source, Trials):
        rows = pd.util.hash_pandas_object(source._frame).to_numpy()
        return _inferred(_Content((rows.tobytes(), *source._frame, source.scale), source.paradigm, source))
    if isinstance(source, Paradigm):
        return _standard(source)
    if isinstance(source, Mapping):
        settings = source if "decks" in source else {"decks": source}
        return gambling.decks_in(gambling.PARADIGM, settings, "custom", "your own schedule", scale)
    if isinstance(source, str) and source.lower() in built_in_tasks():
        return built_in_tasks()[source.lower()]
    path = Path(str(source))
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{unknown('task', source, built_in_tasks())} A .toml file, or observed trials, also work."
        )
    try:
        return _checked(_in_file(path, scale))
    except (OSError, ValueError) as error:
        raise InputError(f"Task file {path}: {error}") from None


def _standard(paradigm: Paradigm) -> Task:
    tasks = paradigm.tasks()
    if not tasks:
        raise UnknownSchedule(
            f"The paradigm {paradigm.name} has no task, so nothing says what is shown or what follows a "
            "choice. To simulate it, write one with paradigm.task(...)."
        )
    # A subclass inherits its parent's tasks, and what is simulated on them gets its own picture and checks.
    return replace(tasks[0], paradigm=paradigm) if tasks[0].paradigm.columns == paradigm.columns else tasks[0]


@dataclass(frozen=True)
class _Content:
    """Trials that compare by what they hold."""

    values: tuple[Any, ...]
    paradigm: Paradigm = field(hash=False)
    trials: Trials = field(compare=False)


@lru_cache(maxsize=4)
def _inferred(content: _Content) -> Task:
    """It is cached because every fit of an analysis asks for it, with its own copy of the trials."""
    task = content.paradigm.infer_task(content.trials) or inferred_task(content.trials)
    return with_own_conditions(task, content.trials)


def with_own_conditions(task: Task, trials: Trials) -> Task:
    """Let each person meet the conditions that they met in these trials, unless the task has its own."""
    frame = trials.to_frame()
    columns = pd.concat([frame.filter(["block", "afresh"]), trials.trial_columns], axis=1)
    played = rows_learnt_from(trials.paradigm, frame).to_numpy()
    person, owners = pd.factorize(frame["participant"][played])
    lengths = np.bincount(person)
    # Each run's rows are adjacent. A shorter run is padded with its last, which is never dealt.
    rows = (lengths.cumsum() - lengths)[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
    own = {
        str(name): Condition(values.to_numpy()[played][rows], lengths, tuple(owners))
        for name, values in columns.items()
    }
    return replace(task, conditions=own | dict(task.conditions))


def replaying_omissions(task: Task, trials: Trials, omitted: Array) -> Task:
    """Let the task that was inferred from these trials show the `omitted` rows too, each in its place.

    A model of response times lives through those, and they are mostly the hard ones. A schedule of each
    person's own is known only on the trials that they answered, so such a task stays as it is.
    """
    if not isinstance(task, TableTask) or task.replay is None or task.own_schedule is not None:
        return task
    frame = trials._frame.copy()
    for name, column in trials.paradigm.columns.items():
        if column.kind in ("choice", "outcome"):
            frame.loc[frame.index[omitted], name] = column.labels[0] if column.labels else 0.0
    answered = replace(trials, _frame=frame)
    replay = seen_runs(answered)
    return with_own_conditions(replace(task, replay=replay, n_trials=replay.width, conditions={}), answered)


def _in_file(path: Path, scale: float | None) -> Task:
    """Open what `TableTask.save` wrote. A file without a paradigm is the short way to write decks."""
    settings = read_toml(path)
    origin = f"from {path.name}"
    if "paradigm" not in settings:
        return gambling.decks_in(gambling.PARADIGM, settings, path.stem, origin, scale)
    for key in settings:
        if key not in FILE_SETTINGS:
            raise unknown("setting", key, FILE_SETTINGS)
    paradigm = _paradigm_in(settings)
    offers, schedules = tables_in(paradigm, settings.get("offers", {}), settings.get("cards", []))
    return table_task(
        paradigm,
        str(settings.get("name", path.stem)),
        settings.get("n_trials", 0 if offers is None else len(offers)),
        origin,
        scale=scale or settings.get("scale", 1.0),
        shuffle=settings.get("shuffle", True),
        offers=offers,
        schedules=schedules,
    ).with_conditions(settings.get("conditions", {}))


def _paradigm_in(settings: Mapping[str, Any]) -> Paradigm:
    """A saved file describes its paradigm whole. One that is written by hand may just name it."""
    stated = settings["paradigm"]
    if isinstance(stated, Mapping):
        try:
            return paradigm_from_json(stated)
        except (AttributeError, LookupError, StopIteration, TypeError):
            raise InputError(
                'What is under [paradigm] is damaged. Put a name in its place, such as paradigm = "bandit".'
            ) from None
    if "columns" in settings:
        return Paradigm(str(stated), _columns_in(settings["columns"]))
    paradigm = find_paradigm(stated)
    if "options" in settings and paradigm.any_number_of_options:
        return paradigm.with_options(Paradigm.choice(settings["options"]).options)
    return paradigm


def _columns_in(table: Any) -> dict[str, Any]:
    makers: dict[str, Any] = {"shown": Paradigm.shown, "choice": Paradigm.choice, "outcome": Paradigm.outcome}
    try:
        return {name: makers[kind](labels or None) for name, (kind, *labels) in table.items()}
    except (AttributeError, LookupError, TypeError):
        raise InputError(
            f"Under [columns], each is a list of its kind ({listing(makers)}) and labels."
        ) from None


def _checked(task: Task) -> Task:
    if not is_whole(task.n_trials) or not 2 <= task.n_trials <= MAX_TRIALS:
        raise InputError(f"n_trials must be a whole number from 2 to {MAX_TRIALS:,}, not {task.n_trials!r}.")
    if isinstance(task, TableTask) and not isinstance(task.shuffle, bool):
        raise InputError(f"shuffle must be true or false, not {task.shuffle!r}.")
    if not isinstance(task.scale, Real) or not 0 < task.scale < math.inf:
        raise InputError(f"scale must be a positive number, not {task.scale!r}.")
    return task if isinstance(task.n_trials, int) else replace(task, n_trials=int(task.n_trials))
