"""The checked, tidy trials that everything else starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.data.runs import NO_CHOICE, Runs
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.modelling.paradigm import PLACE_COLUMNS, Paradigm

CORE_COLUMNS = ("participant", "task", "trial", "deck", "gain", "loss")
# Kept only where the input's order or numbering differs from ours. No header starts with a space.
INPUT_ROW, INPUT_TRIAL = " row", " trial"
DEFAULT_TASK = "task"
MAX_DECKS = 12
MAX_TRIALS = 10_000


def deck_names(decks: int) -> list[str]:
    return list(ascii_uppercase[:decks])


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Trials of one or more tasks, as made by `read` or `simulate`.

    Attributes:
        scale: What amounts are divided by before a model sees them: 100 for points, 1 for dollars.
        paradigm: Which columns a trial has.
        notes: What the reader decided or noticed, in plain sentences.
    """

    # participant, task, trial, the paradigm's columns, `block` and `afresh` if known, then covariates.
    # Labels are text. Each run's rows are adjacent and in order.
    _frame: pd.DataFrame
    scale: float
    paradigm: Paradigm
    notes: tuple[str, ...] = ()
    # Tasks whose files gave only a net payoff, so that gain and loss are its two signs.
    _net_only: frozenset[str] = frozenset()
    # Columns that are not covariates, with the participants within whom they vary.
    _varying: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def decks(self) -> int:
        """The number of options in a trial's first choice."""
        return self.paradigm.columns[self.paradigm._choices[0]].options

    @property
    def participants(self) -> tuple[str, ...]:
        return tuple(self._frame["participant"].unique())

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(self._frame["task"].unique())

    @property
    def covariates(self) -> pd.DataFrame:
        """One row per participant, one column per covariate."""
        own = (*PLACE_COLUMNS, *self.paradigm.columns, INPUT_ROW, INPUT_TRIAL)
        names = [name for name in self._frame if name not in own]
        return self._frame.groupby("participant", sort=False)[names].first()

    def to_frame(self) -> pd.DataFrame:
        """One row per trial, with amounts as in the file. A missed trial has no deck."""
        return self._frame.drop(columns=[INPUT_ROW, INPUT_TRIAL], errors="ignore")

    def select(self, **wanted: Any) -> "Trials":
        """Keep the trials of some tasks, participants or covariate values, each one value or a list.

        `trials.select(task="igt", group=["control", "heroin"])`. The scale and decks stay as they are.
        """
        columns = ["task", "participant", *self.covariates.columns]
        kept = np.ones(len(self._frame), dtype=bool)
        for name, value in wanted.items():
            if name not in columns:
                raise unknown("column to select by", name, columns)
            column = self._frame[name]
            values = list(value) if pd.api.types.is_list_like(value) else [value]
            if not pd.api.types.is_numeric_dtype(column):
                values = [str(item) for item in values]
            present = column.dropna().unique().tolist()
            if absent := [item for item in values if item not in present]:
                raise unknown(name, absent[0], present)
            kept &= column.isin(values).to_numpy()
        if not kept.any():
            raise InputError(f"No trials match {listing(f'{k}={v!r}' for k, v in wanted.items())}.")
        return replace(self, _frame=self._frame[kept].reset_index(drop=True))

    def __len__(self) -> int:
        return len(self._frame)

    def __repr__(self) -> str:
        return (
            f"Trials: {count(len(self), 'trial')} of {count(len(self.participants), 'participant')} "
            f"on {listing(self.tasks)}; {self.decks} decks; scale {self.scale:g}"
        )


def as_input(trials: Trials, table: pd.DataFrame) -> pd.DataFrame:
    """Put the rows of `to_frame` in the input's order, and add its trial numbers if they differ."""
    if INPUT_TRIAL in trials._frame:
        table = table.copy()
        table.insert(CORE_COLUMNS.index("trial") + 1, "trial_in_file", trials._frame[INPUT_TRIAL])
    if INPUT_ROW in trials._frame:
        table = table.iloc[trials._frame[INPUT_ROW].argsort()].reset_index(drop=True)
    return table


def runs_of(trials: Trials, task: str | None = None) -> Runs:
    """The arrays of one task. Without a task, the trials must hold only one."""
    if task is None and len(trials.tasks) > 1:
        raise InputError(
            f"The trials hold several tasks ({listing(trials.tasks)}). "
            f"Pick one with trials.select(task={trials.tasks[0]!r})."
        )
    frame = trials._frame if task is None else trials._frame[trials._frame["task"] == task]
    person, participants = pd.factorize(frame["participant"])
    deck = pd.Index(deck_names(trials.decks)).get_indexer(frame["deck"])
    played = deck >= 0
    person, frame = person[played], frame[played]
    step = pd.Series(person).groupby(person).cumcount().to_numpy()
    shape = (len(participants), max(2, step.max(initial=0) + 1))

    def padded(values: Any, padding: float) -> Any:
        array = np.full(shape, padding)
        array[person, step] = values
        return array

    gain, loss = padded(frame["gain"], 0.0), padded(frame["loss"], 0.0)
    return Runs(
        tuple(participants),
        trials.decks,
        choice=padded(deck[played], NO_CHOICE),
        gain=gain / trials.scale,
        loss=loss / trials.scale,
        # Subtracted before scaling, so that a net of zero stays exactly zero.
        net=(gain - loss) / trials.scale,
        row=padded(frame.index, -1),
    )
