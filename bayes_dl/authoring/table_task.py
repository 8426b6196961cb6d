"""Tasks that are nothing but tables, and so can be saved, opened again, and handed to an experiment."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tomli_w

from bayes_dl.arrays import Array
from bayes_dl.authoring.own_schedules import OwnDealer, OwnSchedule
from bayes_dl.authoring.schedules import Dealer, Schedule
from bayes_dl.data.text import atomic_path, printable, write_csv
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.column import Column, key_of
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.runs import Runs
from bayes_dl.modelling.task import Player, Task, cycles, rows_for


class _Shown(NamedTuple):
    """What is shown, by column as (run, trial). Each person of a player follows one run, of some length."""

    columns: Mapping[str, Array]
    run: Array
    lengths: Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableTask(Task):
    """A task whose offers and outcomes come from tables.

    Attributes:
        schedules: What each situation pays, for the outcomes whose schedule everyone shares.
        own_schedule: The source of the outcomes whose schedule is each person's own.
        offers: One cycle of what is shown, with labels as their positions.
        replay: In place of `offers`, observed runs whose cues and offers are shown again. They are unscaled,
            and have each trial's `position` among the trials, counted from 0.
        shuffle: Whether each cycle of offers and of outcomes is in a new order.
    """

    schedules: tuple[Schedule, ...] = ()
    own_schedule: OwnSchedule | None = None
    offers: pd.DataFrame | None = None
    replay: Runs | None = None
    shuffle: bool = False

    def play(self, player: Player, rng: np.random.Generator) -> None:
        columns = self.paradigm.step_columns()
        ratings = [name for name, column in columns.items() if column.kind == "rating"]
        length = self.n_trials
        if self.replay is None:
            run = np.resize(np.arange(len(player._people)), player.size)
            shown = _Shown(self._dealt_offers(player.size, rng), run, np.full(player.size, length))
        else:
            shown = self._replayed(self.replay, player)
            length = max(length, int(self.replay.values["position"].max()) + 1)
        own = self.own_schedule and OwnDealer(self.own_schedule, shown.run, shown.lengths, rng)
        dealer_of: dict[str, Dealer] = {}
        for schedule in self.schedules:
            dealer_of |= dict.fromkeys(schedule.outcomes, Dealer(schedule, player, length, self.shuffle, rng))

        for trial in range(self.n_trials):
            known = {name: values[shown.run, trial % shown.lengths] for name, values in shown.columns.items()}
            position = np.asarray(known.pop("position", trial), dtype=int)
            asked = {name: known.pop(name) for name in ratings if name in known}
            for name, column in columns.items():
                if column.kind == "rating":
                    player.rate(name, np.asarray(asked.get(name, True), dtype=bool), **known)
                elif name in known or column.kind == "time":
                    continue
                elif column.kind == "choice":
                    known[name] = player.choose(name, **known)
                elif name in dealer_of:
                    known |= dealer_of[name].next(known, position)
                elif own:
                    known |= own.next(known, trial)
            player.finish(**known)

    def _replayed(self, seen: Runs, player: Player) -> _Shown:
        """Each person is shown what they saw. Strangers take the seen runs in turn."""
        run = rows_for(player._people, seen.participants, len(seen), player.size)
        columns = self.paradigm.step_columns()
        # A model of ratings alone makes no choices, so it lives through those that the person made.
        kinds = ("rating",) if player._layout.choices else ("rating", "choice", "outcome")
        repeated = [name for name, column in columns.items() if column.is_preset or column.kind in kinds]
        replayed = {
            name: values
            for name, values in seen.values.items()
            if (name in repeated if name in columns else values.any())
        }
        return _Shown(replayed, run, seen.lengths[run])

    def _dealt_offers(self, people: int, rng: np.random.Generator) -> dict[str, Array]:
        """Return each shown column as (person, trial)."""
        if self.offers is None:
            return {}
        order = cycles(people, len(self.offers), self.n_trials, rng if self.shuffle else None)
        return {str(name): values.to_numpy()[order] for name, values in self.offers.items()}

    def _labelled(self, table: Mapping[Any, Any] | pd.DataFrame) -> pd.DataFrame:
        """Put labels in place of their positions, and leave out what follows from other columns."""
        columns = self.paradigm.step_columns()
        found = {}
        for name, values in dict(table).items():
            labels = columns[name].labels
            if not columns[name].difference_of:
                found[name] = np.array(labels)[np.asarray(values, dtype=int)] if labels else values
        return pd.DataFrame(found)

    def _cards(self, schedule: Schedule) -> pd.DataFrame:
        situation = np.unravel_index(schedule.cards["key"], list(schedule.given.values()))
        outcomes = {name: schedule.cards[name] for name in schedule.outcomes}
        return self._labelled(dict(zip(schedule.given, situation, strict=True)) | outcomes)

    def to_frame(self) -> pd.DataFrame:
        """Return one cycle, unshuffled: of each situation's payoffs, or of the offers if nothing is paid."""
        if self.schedules:
            return self._cards(self.schedules[-1])
        return self._labelled({} if self.offers is None else self.offers)

    def _checked_path(self, path: str | PathLike[str], *endings: str) -> Path:
        if self.replay is not None:
            raise InputError(f"The task {self.name} is what was seen in trials. Keep those trials instead.")
        target = Path(path)
        if target.suffix.lower() not in endings:
            raise InputError(f"Give {target.name} the ending {' or '.join(endings)}.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: its folder does not exist.")
        return target

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .toml file, which `get_task` and `--task` open."""
        target = self._checked_path(path, ".toml")
        settings: dict[str, Any] = {
            "name": printable(self.name),
            "n_trials": int(self.n_trials),
            "shuffle": self.shuffle,
            "scale": float(self.scale),
        }
        if self.offers is not None:
            settings["offers"] = self._labelled(self.offers).to_dict("list")
        if self.schedules:
            settings["cards"] = [self._cards(schedule).to_dict("list") for schedule in self.schedules]
        if self.conditions:
            settings["conditions"] = {name: own.values.tolist() for name, own in self.conditions.items()}
        settings["paradigm"] = self.paradigm.to_json()
        with atomic_path(target) as temporary:
            temporary.write_text(tomli_w.dumps(settings), "utf-8")

    def export(self, path: str | PathLike[str], *, seed: int | None = None) -> pd.DataFrame:
        """Write one shuffle as a table: .csv for PsychoPy's conditions, or .json for jsPsych's timeline.

        Row n has what is shown on trial n, and what each option pays the nth time that it is taken.
        """
        target = self._checked_path(path, ".csv", ".json")
        rng = np.random.default_rng(seed)
        shown = {name: values[0] for name, values in self._dealt_offers(1, rng).items()}
        parts = [pd.DataFrame({"row": np.arange(self.n_trials) + 1}), self._labelled(shown)]
        parts += [
            pd.DataFrame({name: own.dealt([""], 1, self.n_trials)[:, 0]})
            for name, own in self.conditions.items()
        ]
        for schedule in self.schedules:
            dealt = schedule.deal(1, self.n_trials, self.shuffle, rng)[:, 0]
            situations = self._cards(schedule)[list(schedule.given)].drop_duplicates().to_numpy()
            for key, labels in enumerate(situations):
                cards = self._labelled(dict(zip(schedule.outcomes, dealt[:, key], strict=True)))
                # PsychoPy makes a variable of each column.
                parts.append(cards.add_suffix(re.sub(r"\W", "_", "_" + "_".join(labels))))
        table = pd.concat(parts, axis=1)
        if target.suffix.lower() == ".csv":
            write_csv(table, target)
        else:
            with atomic_path(target) as temporary:
                table.to_json(temporary, orient="records", indent=1)
        return table


def task_of_offers(
    paradigm: Paradigm, description: str, offers: Sequence[Sequence[float]], *, repeats: int = 1
) -> TableTask:
    """Make a paradigm's standard task from a list of offers, which each person sees in an order of their own.

    Args:
        offers: For each, the value of every shown column in the paradigm's order, with labels as positions.
        repeats: How often the whole list is shown.
    """
    names = [name for name, column in paradigm.step_columns().items() if column.is_preset]
    table = pd.DataFrame(list(offers), columns=names, dtype=float)
    return TableTask(paradigm.name, paradigm, repeats * len(table), description, offers=table, shuffle=True)


def table_task(paradigm: Paradigm, name: str, n_trials: int, origin: str, **fields: Any) -> TableTask:
    """Make a `TableTask`. If the paradigm's standard task is of a subclass of that, so is this one."""
    standard = next(iter(paradigm.tasks()), None)
    kind = type(standard) if isinstance(standard, TableTask) else TableTask
    return kind(name, paradigm, n_trials, origin, **fields)


def tables_in(
    paradigm: Paradigm, offers: Any, cards: Any
) -> tuple[pd.DataFrame | None, tuple[Schedule, ...]]:
    """Check what a task file has under [offers] and [[cards]], and return the offers and the schedules."""
    columns = paradigm.step_columns()
    shown = _positions(offers, {name: column for name, column in columns.items() if column.is_preset})
    tables = cards if isinstance(cards, list) else [cards]
    schedules = tuple(_schedule_in(table, columns) for table in tables)
    given = {*shown, *(outcome for schedule in schedules for outcome in schedule.outcomes)}
    needed = [name for name, column in columns.items() if column.kind in ("shown", "outcome")]
    absent = [name for name in needed if name not in given]
    if absent:
        raise InputError(
            f"A task of {paradigm.name} also needs {listing(absent)}, under [offers] or [[cards]]."
        )
    return (shown if shown.size else None), schedules


def _positions(table: Any, columns: Mapping[str, Column]) -> pd.DataFrame:
    """Check a table of a file, and return it with labels as their positions."""
    lists = list(table.values()) if isinstance(table, Mapping) else [None]
    if not all(isinstance(values, list) and 0 < len(values) == len(lists[0] or ()) for values in lists):
        raise InputError("Under [offers] and [[cards]], each column is a list, and all are equally long.")
    found = {}
    for name, values in table.items():
        if name not in columns:
            raise unknown("column", name, columns)
        labels = columns[name].labels
        for value in values:
            if labels and str(value) not in labels:
                raise unknown(name, value, labels)
            if not labels and not (type(value) in (int, float) and math.isfinite(value)):
                raise InputError(f"The {name} {value!r} is not a number.")
        found[name] = [labels.index(str(value)) for value in values] if labels else values
    return pd.DataFrame(found, dtype=float)


def _schedule_in(table: Any, columns: Mapping[str, Column]) -> Schedule:
    """The table's last column in time is an outcome, and the labels before it make the situation."""
    cards = _positions(table, columns)
    for name, column in columns.items():
        if column.difference_of and set(column.difference_of) <= set(cards):
            gain, loss = column.difference_of
            if (cards[[gain, loss]] < 0).any(axis=None):
                raise InputError(f"Write each {gain} and {loss} as a size, without its sign.")
            cards[name] = cards[gain] - cards[loss]
    names = [name for name in columns if name in cards]
    given = {name: columns[name].options for name in names[:-1] if columns[name].labels}
    if not given or any(columns[name].kind != "outcome" for name in names if name not in given):
        raise InputError("Each [[cards]] table has the labels of a situation, and the outcome that follows.")
    key = pd.Series(key_of(given, {name: cards[name].to_numpy() for name in given}))
    if key.nunique() < math.prod(given.values()):
        raise InputError(f"The cards of {names[-1]} must cover every combination of {listing(given)}.")
    places = pd.DataFrame({"key": key, "position": key.groupby(key).cumcount() + 1})
    dealt = places.join(cards.drop(columns=list(given)))
    return Schedule(dealt.sort_values(["key", "position"], ignore_index=True), given)
