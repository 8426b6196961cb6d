"""`get_task`: the built-in tasks by name, a user's own, and the one seen in observed trials."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.data.trials import MAX_TRIALS, Trials
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.card import read_toml
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms import all_parts, find_paradigm, paradigm_names, part_of
from bayes_dl.paradigms.seen import seen_task
from bayes_dl.paradigms.tabled import from_settings

type TaskSource = str | PathLike[str] | Mapping[str, Any] | Trials | Task | Paradigm


@cache
def built_in_tasks() -> dict[str, Task]:
    """A paradigm's name stands for its first task."""
    tasks = {task.name: task for module in all_parts("tasks") for task in module.TASKS}
    return {
        name: next(t for t in tasks.values() if t.paradigm.name == name) for name in paradigm_names()
    } | tasks


def get_task(
    source: TaskSource,
    *,
    n_trials: int | None = None,
    shuffle: bool | None = None,
    scale: float | None = None,
) -> Task:
    """A task to simulate.

    Args:
        source: A built-in task ("igt", "sgt", ...) or a paradigm's name, for its standard task; observed
            trials, whose schedule is then recovered; the path of a TOML file; or decks of your own, as a
            dict such as `{"A": [1, 1, -5], "B": {"gain": 0.5, "loss": [0, 0, 1]}}`.
        n_trials: The length of a run.
        shuffle: Reshuffle each cycle of payoffs whenever it is used up, or keep the order fixed.
        scale: The amount that models take as 1. For your own decks, by default 1 or 100, whichever fits.
    """
    task = _found(source, scale)
    if shuffle is not None and not hasattr(task, "shuffle"):
        raise InputError(f"The task {task.name} has no cycle of payoffs to shuffle. Leave shuffle out.")
    changes: dict[str, Any] = {"n_trials": n_trials, "shuffle": shuffle, "scale": scale}
    return checked(replace(task, **{name: value for name, value in changes.items() if value is not None}))


@dataclass(frozen=True)
class _Content:
    """Trials that compare by what they hold."""

    values: tuple[Any, ...]
    paradigm: Paradigm = field(hash=False)
    trials: Trials = field(compare=False)


@lru_cache(maxsize=4)
def _seen(content: _Content) -> Task:
    """Every fit of an analysis asks for it, with its own copy of the trials."""
    task: Task = getattr(part_of(content.paradigm, "tasks"), "seen", seen_task)(content.trials)
    return task


def _found(source: TaskSource, scale: float | None) -> Task:
    described: Callable[..., Task] = part_of(find_paradigm(None), "tasks").described  # type: ignore[union-attr]
    if isinstance(source, Task):
        return source
    if isinstance(source, Trials):
        rows = pd.util.hash_pandas_object(source._frame).to_numpy()
        return _seen(
            _Content(
                (rows.tobytes(), *source._frame, source.scale, source._net_only), source.paradigm, source
            )
        )
    if isinstance(source, Paradigm):
        if not part_of(source, "tasks"):
            raise InputError(
                f"The paradigm {source.name} has no task, so nothing says what is shown or what follows a "
                "choice. To simulate it, write one with paradigm.task(...)."
            )
        return built_in_tasks()[source.name]
    if isinstance(source, Mapping):
        return described(
            source if "decks" in source else {"decks": source}, "custom", "your own schedule", scale
        )
    if isinstance(source, str) and source.lower() in built_in_tasks():
        return built_in_tasks()[source.lower()]
    if (path := Path(str(source))).suffix.lower() == ".toml":
        try:
            settings = read_toml(path)
            build = from_settings if "paradigm" in settings else described
            return checked(build(settings, path.stem, f"from {path.name}", scale))
        except (OSError, ValueError) as error:
            raise InputError(f"Task file {path}: {error}") from None
    raise InputError(
        f"{unknown('task', source, built_in_tasks())} A .toml file, or observed trials, also work."
    )


def checked(task: Task) -> Task:
    if not isinstance(task.n_trials, Integral) or not 2 <= task.n_trials <= MAX_TRIALS:
        raise InputError(f"n_trials must be a whole number from 2 to {MAX_TRIALS:,}, not {task.n_trials!r}.")
    if not isinstance(shuffle := getattr(task, "shuffle", False), bool):
        raise InputError(f"shuffle must be true or false, not {shuffle!r}.")
    if not isinstance(task.scale, Real) or not 0 < task.scale < math.inf:
        raise InputError(f"scale must be a positive number, not {task.scale!r}.")
    return task
