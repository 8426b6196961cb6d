"""Tasks that are nothing but tables, and so can be saved, opened again, and handed to an experiment."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs
from bayes_dl.data.text import atomic_path, printable, write_csv
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.paradigm import Column, Paradigm
from bayes_dl.modelling.task import Player
from bayes_dl.paradigms import find_paradigm, is_built_in, part_of
from bayes_dl.paradigms.payoffs import Payoffs
from bayes_dl.paradigms.schedules import Schedule, ScheduledTask, key_of

SETTINGS = ("name", "paradigm", "options", "columns", "n_trials", "shuffle", "scale", "offers", "cards")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TabledTask(ScheduledTask):
    """A cycle of offers, and a cycle of cards for each situation. With `shuffle`, each is in a new order."""

    # What is shown, with labels as positions. None if nothing is.
    _offers: pd.DataFrame | None = None

    def _dealt_offers(self, people: int, rng: np.random.Generator) -> dict[str, Array]:
        """Each shown column as (person, trial)."""
        if self._offers is None:
            return {}
        size = len(self._offers)
        order = np.broadcast_to(np.arange(size), (people, math.ceil(self.n_trials / size), size))
        order = (rng.permuted(order, axis=2) if self.shuffle else order).reshape(people, -1)
        return {
            str(name): values.to_numpy()[order[:, : self.n_trials]] for name, values in self._offers.items()
        }

    def _play(self, player: Player, rng: np.random.Generator) -> None:
        task = self
        if offers := self._dealt_offers(player.size, rng):
            trial = np.broadcast_to(np.arange(self.n_trials), (player.size, self.n_trials))
            # No participant's id starts with a space, so the players take these runs in turn.
            nobody = tuple(f" {i}" for i in range(player.size))
            task = replace(
                self, _seen=Runs(nobody, Layout.of(self.paradigm), offers | {"position": trial}, trial)
            )
        ScheduledTask._play(task, player, rng)

    def _labelled(self, table: Mapping[Any, Any] | pd.DataFrame) -> pd.DataFrame:
        """With labels in place of their positions, and without what follows from other columns."""
        inputs = self.paradigm._inputs()
        return pd.DataFrame(
            {
                name: np.array(labels)[np.asarray(values, dtype=int)]
                if (labels := inputs[name].labels)
                else values
                for name, values in dict(table).items()
                if name in self.paradigm.columns or inputs[name].kind == "choice"
            }
        )

    def _cards(self, schedule: Schedule) -> pd.DataFrame:
        situation = np.unravel_index(schedule.cards["key"], list(schedule.given.values()))
        outcomes = {name: schedule.cards[name] for name in schedule.outcomes}
        return self._labelled(dict(zip(schedule.given, situation, strict=True)) | outcomes)

    def to_frame(self) -> pd.DataFrame:
        """One cycle, unshuffled: of each situation's payoffs, or of the offers if nothing is paid."""
        if self._schedules:
            return self._cards(self._schedules[-1])
        return self._labelled(self._offers if self._offers is not None else {})

    def _tables(self) -> list[str]:
        """The lines of its file that follow the settings."""
        about: dict[str, Any] = {"paradigm": self.paradigm.name, "options": Layout.of(self.paradigm).options}
        lines = toml_lines(about)
        if not is_built_in(self.paradigm):
            kinds = {name: [c.kind, *(c.labels or ())] for name, c in self.paradigm.columns.items()}
            lines += ["", "[columns]", *toml_lines(kinds)]
        if self._offers is not None:
            lines += ["", "[offers]", *toml_lines(self._labelled(self._offers).to_dict("list"))]
        for schedule in self._schedules:
            lines += ["", "[[cards]]", *toml_lines(self._cards(schedule).to_dict("list"))]
        return lines

    def _checked_path(self, path: str | PathLike[str], *endings: str) -> Path:
        if self._seen is not None:
            raise InputError(f"The task {self.name} is what was seen in trials. Keep those trials instead.")
        if (target := Path(path)).suffix.lower() not in endings:
            raise InputError(f"Give {target.name} the ending {' or '.join(endings)}.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {target}: its folder does not exist.")
        return target

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .toml file, which `get_task` and `--task` open."""
        settings = {"name": self.name, "n_trials": int(self.n_trials), "shuffle": self.shuffle}
        with atomic_path(self._checked_path(path, ".toml")) as temporary:
            lines = [*toml_lines(settings | {"scale": float(self.scale)}), *self._tables(), ""]
            temporary.write_text("\n".join(lines), "utf-8")

    def export(self, path: str | PathLike[str], *, seed: int | None = None) -> pd.DataFrame:
        """Write one shuffle as a table: .csv for PsychoPy's conditions, or .json for jsPsych's timeline.

        Row n has what is shown on trial n, and what each option pays the nth time that it is taken.
        """
        target, rng = self._checked_path(path, ".csv", ".json"), np.random.default_rng(seed)
        shown = {name: values[0] for name, values in self._dealt_offers(1, rng).items()}
        parts = [pd.DataFrame({"row": np.arange(self.n_trials) + 1}), self._labelled(shown)]
        for schedule in self._schedules:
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


def toml_lines(entries: Mapping[Any, Any]) -> list[str]:
    """JSON's text, numbers and lists are TOML's too."""

    def written(value: Any) -> str:
        return json.dumps(printable(value) if isinstance(value, str) else value, ensure_ascii=False)

    return [
        f"{name if name.isascii() else written(name)} = {written(value)}" for name, value in entries.items()
    ]


def tabled_task(
    name: str,
    paradigm: Paradigm,
    n_trials: int,
    origin: str,
    schedules: tuple[Schedule, ...],
    offers: pd.DataFrame,
) -> TabledTask:
    """Of the class that the paradigm's own tasks have, if that is one of these."""
    standard = next(iter(getattr(part_of(paradigm, "tasks"), "TASKS", ())), None)
    kind = type(standard) if isinstance(standard, TabledTask) else TabledTask
    return kind(
        name,
        paradigm,
        n_trials,
        origin,
        shuffle=True,
        _schedules=schedules,
        _offers=offers if offers.size else None,
    )


def _paradigm_in(settings: Mapping[str, Any]) -> Paradigm:
    if "columns" not in settings:
        paradigm = find_paradigm(settings["paradigm"])
        options = settings.get("options", Layout.of(paradigm).options)
        return paradigm._with_options(options) if isinstance(paradigm, Payoffs) else paradigm
    makers: dict[str, Any] = {"shown": Paradigm.shown, "choice": Paradigm.choice, "outcome": Paradigm.outcome}
    try:
        columns = {
            name: makers[kind](labels or None) for name, (kind, *labels) in settings["columns"].items()
        }
    except (AttributeError, LookupError, TypeError):
        raise InputError(
            f"Under [columns], each is a list of its kind ({listing(makers)}) and labels."
        ) from None
    return Paradigm(str(settings["paradigm"]), columns)


def _positions(table: Any, columns: Mapping[str, Column]) -> pd.DataFrame:
    """A table of a file, checked, with labels as their positions."""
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


def _schedule_in(table: Any, paradigm: Paradigm) -> Schedule:
    """The last column is an outcome, and it says which of the others are dealt with it."""
    inputs = paradigm._inputs()
    cards = _positions(table, inputs)
    if isinstance(paradigm, Payoffs) and {"gain", "loss"} <= set(cards):
        if (cards[["gain", "loss"]] < 0).any(axis=None):
            raise InputError("Write each gain and loss as a size, without its sign.")
        cards["net"] = cards["gain"] - cards["loss"]
    names = [name for name in inputs if name in cards]
    given = {name: inputs[name].options for name in names[:-1] if inputs[name].labels}
    if not given or any(inputs[name].kind != "outcome" for name in names if name not in given):
        raise InputError("Each [[cards]] table has the labels of a situation, and the outcome that follows.")
    key = pd.Series(key_of(given, {name: cards[name].to_numpy() for name in given}))
    if key.nunique() < math.prod(given.values()):
        raise InputError(f"The cards of {names[-1]} must cover every combination of {listing(given)}.")
    dealt = pd.DataFrame({"key": key, "position": key.groupby(key).cumcount() + 1}).join(
        cards.drop(columns=[*given])
    )
    return Schedule(dealt.sort_values(["key", "position"], ignore_index=True), given)


def from_settings(settings: Mapping[str, Any], name: str, origin: str, scale: float | None) -> TabledTask:
    """The task in a file that `save` wrote."""
    for key in settings:
        if key not in SETTINGS:
            raise unknown("setting", key, SETTINGS)
    paradigm, tables = _paradigm_in(settings), settings.get("cards", [])
    shown = {name: column for name, column in paradigm._inputs().items() if column.kind == "shown"}
    offers = _positions(settings.get("offers", {}), shown)
    schedules = tuple(
        _schedule_in(table, paradigm) for table in (tables if isinstance(tables, list) else [tables])
    )
    given = {*offers, *(outcome for schedule in schedules for outcome in schedule.outcomes)}
    if absent := [
        n for n, column in paradigm._inputs().items() if column.kind != "choice" and n not in given
    ]:
        raise InputError(
            f"A task of {paradigm.name} also needs {listing(absent)}, under [offers] or [[cards]]."
        )
    length = settings.get("n_trials", len(offers))
    task = tabled_task(str(settings.get("name", name)), paradigm, length, origin, schedules, offers)
    return replace(task, scale=scale or settings.get("scale", 1.0), shuffle=settings.get("shuffle", True))
