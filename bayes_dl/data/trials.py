"""The checked, tidy trials that everything else starts from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.data.runs import Layout, Runs
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.modelling.paradigm import PLACE_COLUMNS, Paradigm

# Kept only where the input's order or numbering differs from ours. No header starts with a space.
INPUT_ROW, INPUT_TRIAL = " row", " trial"
DEFAULT_TASK = "task"
MAX_TRIALS = 10_000


def task_name(task: str) -> str:
    """In a sentence. Files that name no task get a placeholder, which is no name."""
    return "the task" if task == DEFAULT_TASK else task


def on_tasks(tasks: Sequence[str], join: Callable[[Sequence[str]], str] = listing) -> str:
    """' on igt, sgt', or nothing if the files name no task."""
    return "" if list(tasks) == [DEFAULT_TASK] else f" on {join(tasks)}"


class Doubt(NamedTuple):
    """Something valid but unlikely, which only the file itself could show."""

    kind: str
    text: str
    # What to call it after another doubt of its kind: a file, a cell or a person.
    where: str
    # The (participant, task) pairs that it is about. It lapses once all of them are gone.
    runs: tuple[tuple[str, str], ...]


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
    _doubts: tuple[Doubt, ...] = ()

    @property
    def decks(self) -> int:
        """The number of options in a trial's first choice."""
        return Layout.of(self.paradigm).options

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
        """One row per trial, with amounts as in the file. A missed trial has no choice."""
        return self._frame.drop(columns=[INPUT_ROW, INPUT_TRIAL], errors="ignore")

    def select(self, **wanted: Any) -> "Trials":
        """Keep the trials of some tasks, participants or covariate values, each one value or a list.

        `trials.select(task="igt", group=["control", "heroin"])`. The scale and options stay as they are.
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
            f"Trials: {count(len(self), 'trial')} of {count(len(self.participants), 'participant')}"
            f"{on_tasks(self.tasks)}; {count(self.decks, self.paradigm.option_word)}; scale {self.scale:g}"
        )


def as_input(trials: Trials, table: pd.DataFrame) -> pd.DataFrame:
    """Put the rows of `to_frame` in the input's order, and add its trial numbers if they differ."""
    if INPUT_TRIAL in trials._frame:
        table = table.copy()
        table.insert(list(table).index("trial") + 1, "trial_in_file", trials._frame[INPUT_TRIAL])
    if INPUT_ROW in trials._frame:
        table = table.iloc[trials._frame[INPUT_ROW].argsort()].reset_index(drop=True)
    return table


def runs_of(trials: Trials, task: str | None = None) -> Runs:
    """The arrays of one task, in model units. Without a task, the trials must hold only one."""
    return unscaled_runs(trials, task).in_model_units(trials.scale)


def unscaled_runs(trials: Trials, task: str | None = None) -> Runs:
    if task is None and len(trials.tasks) > 1:
        raise InputError(
            f"The trials hold several tasks ({listing(trials.tasks)}). "
            f"Pick one with trials.select(task={trials.tasks[0]!r})."
        )
    frame = trials._frame if task is None else trials._frame[trials._frame["task"] == task]
    paradigm, (person, participants) = trials.paradigm, pd.factorize(frame["participant"])
    table = {" person": person}
    for name, column in paradigm.columns.items():
        table[name] = (
            pd.Index(column.labels).get_indexer(frame[name]) if column.labels else frame[name].to_numpy(float)
        )
    for name in ("block", "afresh"):
        labels = pd.factorize(frame[name])[0] if name in frame else np.zeros(len(frame))
        table[name] = np.cumsum(np.diff(labels, prepend=0) != 0)
    steps = paradigm._steps(pd.DataFrame(table, index=frame.index)[played_rows(paradigm, frame)])

    lengths = np.bincount(steps[" person"], minlength=len(participants))[:, None]
    firsts, step = lengths.cumsum(axis=0) - lengths, np.arange(max(2, int(lengths.max())))
    source = (firsts + np.minimum(step, lengths - 1)).clip(0)

    def padded(values: Any) -> Any:
        return np.asarray(values)[source] if len(steps) else np.zeros(source.shape, dtype=int)

    layout = Layout.of(paradigm)
    values = {name: padded(steps[name]).astype(float) for name in ("afresh", *dict(layout.columns))}
    values |= {name: values[name] - values[name][:, :1] for name in ("block", "afresh")}
    return Runs(tuple(participants), layout, values, np.where(step < lengths, padded(steps.index), -1))


def played_rows(paradigm: Paradigm, frame: pd.DataFrame) -> pd.Series:
    """Which rows are no missed trials."""
    return frame[paradigm._choices].notna().all(axis=1)
