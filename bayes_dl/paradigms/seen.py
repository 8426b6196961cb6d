"""The task that people really faced, as far as their trials show it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.data.runs import Runs
from bayes_dl.data.trials import Trials, unscaled_runs
from bayes_dl.errors import InputError, listing
from bayes_dl.paradigms import is_default
from bayes_dl.paradigms.own_schedules import OwnSchedule
from bayes_dl.paradigms.schedules import (
    BY_CHANCE,
    BY_DRAW,
    BY_DRAW_IN_BLOCK,
    BY_TRIAL,
    Schedule,
    ScheduledTask,
    key_of,
)
from bayes_dl.stats.criteria import error_of_sum

ORIGIN = "the schedule seen in the data"
# A position's mean outcome counts as so many observations of its key's overall mean.
SHRINKAGE = 2
# Outcomes follow the trial only if that predicts them better by so many standard errors.
CLEARLY = 3
# Where a person's successive surprises correlate above this, and clearly, their schedule is their own.
OWN_SCHEDULE = 0.05


def seen_runs(trials: Trials) -> Runs:
    runs = unscaled_runs(trials)
    runs = runs.take(np.flatnonzero(runs.lengths))
    if not len(runs):
        raise InputError(f"Nobody made a choice in {trials.tasks[0]}.")
    position = trials._frame["trial"].rank(method="dense").to_numpy()[runs.row] - 1
    return replace(runs, values={**runs.values, "position": position * runs.played})


def seen_task(
    trials: Trials,
    kind: type[ScheduledTask] = ScheduledTask,
    estimate_own: Callable[[Runs], OwnSchedule] | None = None,
) -> Any:
    """What was shown is replayed for each person, and the outcomes come from what everyone got.

    Where people did not share a schedule for the trial's last outcome, `estimate_own` gives each their own.
    """
    runs, groups = seen_runs(trials), dict[tuple[str, ...], list[str]]()
    for name, column in runs.layout.columns:
        if column.kind == "outcome":
            groups.setdefault(column.given, []).append(name)
    if () in groups:
        raise InputError(
            f"The paradigm {trials.paradigm.name} has no task, so nothing says which {listing(groups[()])} "
            "follows a choice that nobody made. It can be fitted and compared without one. To simulate it, "
            "write one with paradigm.task(...)."
        )
    schedules, own, origins = [], None, []
    for given, outcomes in groups.items():
        schedule, resampled, pooled = seen_schedule(trials, runs, given, outcomes)
        if not pooled and estimate_own and given == list(groups)[-1]:
            own = estimate_own(runs)
            origins.append(str(own))
            continue
        if not pooled:
            raise InputError(
                f"The schedule of {trials.tasks[0]} cannot be inferred: {outcomes[-1]} follows neither the "
                "draw nor the trial in the same way for everyone, as when each person has their own drifts "
                "or reversals. Name a task to simulate instead."
            )
        schedules.append(schedule)
        what = (
            "payoffs follow" if dict(runs.layout.columns)[outcomes[-1]].amount else f"{outcomes[-1]} follows"
        )
        origins.append(f"{what} the {schedule.follows}")
        if resampled:
            origins[-1] += ", resampled from those seen"
    origin = f"{ORIGIN} ({'; '.join(origins)})" if origins else "the offers seen in the data"
    length = max(2, int(runs.lengths.max()))
    return kind(
        trials.tasks[0],
        trials.paradigm,
        length,
        origin,
        scale=trials.scale,
        _schedules=tuple(schedules),
        _own=own,
        _seen=runs,
    )


def seen_schedule(
    trials: Trials, runs: Runs, given: tuple[str, ...], outcomes: list[str]
) -> tuple[Schedule, bool, bool]:
    """The likeliest schedule, whether people got different outcomes at one position, and whether it holds."""
    columns, played = dict(runs.layout.columns), runs.played
    sizes = {name: columns[name].options for name in given}
    table = pd.DataFrame({name: runs.values[name][played] for name in ("block", "position", *outcomes)})
    table["person"], table["key"] = np.nonzero(played)[0], key_of(sizes, runs.values)[played]
    for key in set(range(math.prod(sizes.values()))) - set(table["key"]):
        indices = zip(given, np.unravel_index(key, list(sizes.values())), strict=True)
        labels = [(columns[name].labels or ())[i] for name, i in indices]
        where = f"{trials.paradigm.option_word} {', '.join(labels)} in {trials.tasks[0]}"
        raise InputError(f"Nobody chose {where}, so what it leads to is unknown.")

    positions = {
        BY_DRAW: table.groupby(["person", "key"]).cumcount() + 1,
        BY_DRAW_IN_BLOCK: table.groupby(["person", "block", "key"]).cumcount() + 1,
        BY_TRIAL: table["position"].astype(int) + 1,
        BY_CHANCE: pd.Series(1, table.index),
    }
    cards = {
        name: table.assign(position=at)[["key", "position", *outcomes]] for name, at in positions.items()
    }
    varied = {name: _share_varied(rows) for name, rows in cards.items()}
    surprises = {name: _surprises(table, at, outcomes[-1]) for name, at in positions.items()}

    def clearly_better(one: str, other: str) -> bool:
        gains = (surprises[other] ** 2 - surprises[one] ** 2).groupby(table["person"]).sum().to_numpy()
        return bool(gains.sum() > CLEARLY * error_of_sum(gains))

    follows = BY_DRAW_IN_BLOCK if varied[BY_DRAW_IN_BLOCK] < varied[BY_DRAW] / 2 else BY_DRAW
    if varied[follows] > 0:
        # Decks are dealt by draw even where they were shuffled, which no test could tell from chance.
        if not is_default(trials.paradigm) and not clearly_better(follows, BY_CHANCE):
            follows = BY_CHANCE
        if clearly_better(BY_TRIAL, follows):
            follows = BY_TRIAL
    exact = varied[follows] == 0
    rows = cards[follows].drop_duplicates() if exact else cards[follows]
    # Agreement is no sign of a shared schedule where few positions were reached twice.
    agreed = exact and len(rows) < 0.75 * len(table)
    schedule = Schedule(rows.sort_values(list(rows.columns), ignore_index=True), sizes, follows)
    return schedule, not exact, agreed or not _persists(surprises[follows], table)


def _share_varied(cards: pd.DataFrame) -> float:
    """The share that differ from the commonest at their key and position."""
    return float(1 - cards.value_counts().groupby(["key", "position"]).max().sum() / len(cards))


def _surprises(table: pd.DataFrame, position: pd.Series, outcome: str) -> pd.Series:
    """Each outcome less what the other people's at its position predict, in its key's standard deviations."""
    by_key = table.groupby("key")[outcome]
    standard = ((table[outcome] - by_key.transform("mean")) / by_key.transform("std").clip(1e-9)).fillna(0)
    everyone, own = (standard.groupby([*who, table["key"], position]) for who in ([], [table["person"]]))
    others = everyone.transform("size") - own.transform("size")
    return standard - (everyone.transform("sum") - own.transform("sum")) / (others + SHRINKAGE)


def _persists(surprises: pd.Series, table: pd.DataFrame) -> bool:
    """Whether one surprise predicts that person's next from the same key."""
    products = (surprises * surprises.groupby([table["person"], table["key"]]).shift()).dropna()
    clear = products.sum() > (CLEARLY + 1) * np.sqrt(np.square(products).sum())
    return bool(clear and products.mean() > OWN_SCHEDULE * np.square(surprises).mean())
