"""The task that people really faced, as far as their trials show it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.authoring.own_schedules import OwnSchedule
from bayes_dl.authoring.schedules import Follows, Schedule
from bayes_dl.authoring.table_task import TableTask, table_task
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.column import key_of
from bayes_dl.modelling.paradigm import Observed
from bayes_dl.modelling.runs import Runs, runs_in
from bayes_dl.modelling.task import UnknownSchedule
from bayes_dl.stats.criteria import error_of_sum

# A position's mean outcome counts as so many observations of its key's overall mean.
SHRINKAGE = 2
# Outcomes follow the trial only if that predicts them better by so many standard errors.
CLEARLY = 3
# Where a person's successive surprises correlate above this, and clearly, their schedule is their own.
OWN_SCHEDULE = 0.05


class SeenSchedule(NamedTuple):
    """The likeliest schedule of some outcomes.

    Attributes:
        resampled: Whether people got different outcomes at one position.
        shared: Whether one schedule for everyone explains the outcomes.
    """

    schedule: Schedule
    resampled: bool
    shared: bool


def seen_runs(trials: Observed) -> Runs:
    """Return one task's runs in the file's units, without empty ones, and with each trial's `position`.

    For a rating, they have 1 where it was asked for and 0 where it was not.
    """
    if len(trials.tasks) > 1:
        raise InputError(
            f"The trials hold several tasks ({listing(trials.tasks)}). "
            f"Pick one with trials.select(task={trials.tasks[0]!r})."
        )
    frame = trials.to_frame()
    runs = runs_in(trials.paradigm, frame)
    runs = runs.take(np.flatnonzero(runs.lengths))
    if not len(runs):
        raise UnknownSchedule(f"Nobody made a choice in {trials.tasks[0]}.")
    position = frame["trial"].rank(method="dense").to_numpy()[runs.row] - 1
    values = {**runs.values, "position": position * runs.played}
    for name, column in trials.paradigm.columns.items():
        if column.kind == "rating":
            values[name] = frame[name].notna().to_numpy(float)[runs.row]
    return replace(runs, values=values)


def inferred_task(
    trials: Observed, *, estimate_own: Callable[[Runs], OwnSchedule] | None = None, by_draw: bool = False
) -> TableTask:
    """Infer a task: what was shown is replayed for each person, and outcomes come from what everyone got.

    Args:
        estimate_own: Gives each person a schedule of their own for the trial's last outcome, where people
            did not share one.
        by_draw: Whether outcomes are known to be dealt in turn, as cards are. If they were shuffled, no test
            could tell that from chance.
    """
    runs = seen_runs(trials)
    columns = dict(runs.layout.columns)
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, column in columns.items():
        if column.kind == "outcome" and not column.independent:
            groups.setdefault(column.given, []).append(name)
    if () in groups:
        raise UnknownSchedule(
            f"The paradigm {trials.paradigm.name} has no task, so nothing says which {listing(groups[()])} "
            "follows a choice that nobody made. It can be fitted and compared without one. To simulate it, "
            "say what it depends on with Paradigm.outcome(given=[...]) or (independent=True), or write one "
            "with paradigm.task(...)."
        )
    schedules = []
    own = None
    origins = []
    for given, outcomes in groups.items():
        seen = seen_schedule(trials, runs, given, outcomes, by_draw=by_draw)
        if seen.shared:
            schedules.append(seen.schedule)
            subject = "payoffs follow" if columns[outcomes[-1]].amount else f"{outcomes[-1]} follows"
            remark = ", resampled from those seen" if seen.resampled else ""
            origins.append(f"{subject} the {seen.schedule.follows}{remark}")
        elif estimate_own and given == list(groups)[-1]:
            own = estimate_own(runs)
            origins.append(str(own))
        else:
            raise UnknownSchedule(
                f"The schedule of {trials.tasks[0]} cannot be inferred: {outcomes[-1]} follows neither the "
                "draw nor the trial in the same way for everyone, as when each person has their own drifts "
                "or reversals. Name a task to simulate instead."
            )
    return table_task(
        trials.paradigm,
        trials.tasks[0],
        max(2, int(runs.lengths.max())),
        f"the schedule seen in the data ({'; '.join(origins)})"
        if origins
        else "the trials shown in the data",
        scale=trials.scale,
        schedules=tuple(schedules),
        own_schedule=own,
        replay=runs,
    )


def seen_schedule(
    trials: Observed, runs: Runs, given: tuple[str, ...], outcomes: list[str], *, by_draw: bool = False
) -> SeenSchedule:
    """Find whether some outcomes follow the draw, the trial or chance. `runs` are from `seen_runs`."""
    columns = dict(runs.layout.columns)
    played = runs.played
    sizes = {name: columns[name].options for name in given}
    # The outcomes may have any names, so they are kept apart from the places.
    paid = pd.DataFrame({name: runs.values[name][played] for name in outcomes})
    table = pd.DataFrame({name: runs.values[name][played] for name in ("block", "position")})
    table["person"] = np.nonzero(played)[0]
    table["key"] = key_of(sizes, runs.values)[played]
    unseen = set(range(math.prod(sizes.values()))) - set(table["key"])
    if unseen:
        indices = zip(given, np.unravel_index(min(unseen), list(sizes.values())), strict=True)
        labels = [(columns[name].labels or ())[i] for name, i in indices]
        where = f"{trials.paradigm.option_word} {', '.join(labels)} in {trials.tasks[0]}"
        raise UnknownSchedule(f"Nobody chose {where}, so what it leads to is unknown.")

    positions = {
        Follows.DRAW: table.groupby(["person", "key"]).cumcount() + 1,
        Follows.DRAW_IN_BLOCK: table.groupby(["person", "block", "key"]).cumcount() + 1,
        Follows.TRIAL: table["position"].astype(int) + 1,
        Follows.CHANCE: pd.Series(1, table.index),
    }
    cards = {name: table[["key"]].assign(position=at).join(paid) for name, at in positions.items()}
    varied = {name: _share_varied(rows) for name, rows in cards.items()}
    surprises = {name: _surprises(table, at, paid[outcomes[-1]]) for name, at in positions.items()}

    def clearly_better(one: Follows, other: Follows) -> bool:
        gains = (surprises[other] ** 2 - surprises[one] ** 2).groupby(table["person"]).sum().to_numpy()
        return bool(gains.sum() > CLEARLY * error_of_sum(gains))

    restarts = varied[Follows.DRAW_IN_BLOCK] < varied[Follows.DRAW] / 2
    follows = Follows.DRAW_IN_BLOCK if restarts else Follows.DRAW
    if varied[follows] > 0:
        if not by_draw and not clearly_better(follows, Follows.CHANCE):
            follows = Follows.CHANCE
        if clearly_better(Follows.TRIAL, follows):
            follows = Follows.TRIAL
    exact = varied[follows] == 0
    rows = cards[follows].drop_duplicates() if exact else cards[follows]
    # Agreement is no sign of a shared schedule where few positions were reached twice.
    agreed = exact and len(rows) < 0.75 * len(table)
    schedule = Schedule(rows.sort_values(list(rows.columns), ignore_index=True), sizes, follows)
    return SeenSchedule(schedule, not exact, agreed or not _persists(surprises[follows], table))


def _share_varied(cards: pd.DataFrame) -> float:
    """Return the share of the cards that differ from the commonest at their key and position."""
    return float(1 - cards.value_counts().groupby(["key", "position"]).max().sum() / len(cards))


def _surprises(table: pd.DataFrame, position: pd.Series, outcome: pd.Series) -> pd.Series:
    """Return each outcome less what other people's at its position predict, in its key's SDs."""
    by_key = outcome.groupby(table["key"])
    standard = ((outcome - by_key.transform("mean")) / by_key.transform("std").clip(1e-9)).fillna(0)
    everyone = standard.groupby([table["key"], position])
    own = standard.groupby([table["person"], table["key"], position])
    others = everyone.transform("size") - own.transform("size")
    return standard - (everyone.transform("sum") - own.transform("sum")) / (others + SHRINKAGE)


def _persists(surprises: pd.Series, table: pd.DataFrame) -> bool:
    """Test whether one surprise predicts that person's next from the same key."""
    products = (surprises * surprises.groupby([table["person"], table["key"]]).shift()).dropna()
    clear = products.sum() > (CLEARLY + 1) * np.sqrt(np.square(products).sum())
    return bool(clear and products.mean() > OWN_SCHEDULE * np.square(surprises).mean())
