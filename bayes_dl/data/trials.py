"""The checked, tidy trials that everything else starts from."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.expressions import Columns, Expression, UnknownColumn, Values
from bayes_dl.data.findings import Finding, remaining, summarised
from bayes_dl.data.times import UNIT_GIVEN, in_seconds, no_times, time_column
from bayes_dl.errors import InputError, Issue, Severity, count, listing, notes_of, unknown, warnings_of
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.paradigm import PLACE_COLUMNS, Paradigm
from bayes_dl.modelling.runs import Layout, Runs, runs_in

# The frame's columns that `to_frame` leaves out start with a space, as no name in a file does.
# These two are kept only where the input's order or numbering differs from ours.
INPUT_ROW = " row"
INPUT_TRIAL = " trial"
# What stands before the name of each of the `trial_columns`.
TRIAL_COLUMN = " column "
DEFAULT_TASK = "task"
# Each session is a task of its own, named by the task, this and the session.
SESSION_MARK = ":"
MAX_TRIALS = 10_000
_MOST_UNTIMED = 0.05
GAPS = "The trial numbers have gaps, across which learning carries on as if nothing happened"
# Digits that stay text: leading zeros mark a code, and a float would round 16 digits or more.
CODE = re.compile(r"0\d+|\d{16,}")


def task_and_session(task: str) -> tuple[str, str | None]:
    """Split a task's name, such as "igt:2", into the task itself and its session, if it has one."""
    name, mark, session = task.rpartition(SESSION_MARK)
    return (name, session) if mark else (task, None)


def on_tasks(tasks: Sequence[str], join: Callable[[Sequence[str]], str] = listing) -> str:
    """Give ' on igt, sgt', or nothing if the files name no task."""
    return "" if list(tasks) == [DEFAULT_TASK] else f" on {join(tasks)}"


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Trials of one or more tasks, as made by `read` or `simulate`.

    Attributes:
        scale: What amounts are divided by before a model sees them: 100 for points, 1 for dollars.
        paradigm: Which columns a trial has.
    """

    # participant, task, trial, the paradigm's columns, `block` and `afresh` if known, then covariates.
    # Labels are text. Each run's rows are adjacent and in order.
    _frame: pd.DataFrame
    scale: float
    paradigm: Paradigm
    _findings: tuple[Finding, ...] = ()
    # Tasks whose files gave only a net payoff, so that gain and loss are its two signs.
    _net_only: frozenset[str] = frozenset()
    # The columns that came as factors (pandas' categories), each with its levels in their order.
    _factors: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def issues(self) -> tuple[Issue, ...]:
        """What the reader decided or noticed. One about people lapses once `select` drops them all."""
        return summarised(self._findings)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The sentences on what is valid but unlikely, and deserves a look."""
        return warnings_of(self.issues)

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences on how the trials were read."""
        return notes_of(self.issues)

    @property
    def decks(self) -> int:
        """The number of options in a trial's first choice."""
        return Layout.of(self.paradigm).options

    @cached_property
    def participants(self) -> tuple[str, ...]:
        return tuple(self._frame["participant"].unique())

    @cached_property
    def tasks(self) -> tuple[str, ...]:
        return tuple(self._frame["task"].unique())

    @property
    def covariates(self) -> pd.DataFrame:
        """One row per participant, one column per covariate."""
        own = (*PLACE_COLUMNS, *self.paradigm.columns)
        names = [name for name in self._frame if name not in own and not name.startswith(" ")]
        return self._frame.groupby("participant", sort=False)[names].first()

    @property
    def trial_columns(self) -> pd.DataFrame:
        """The file's other columns that vary within a participant, such as a condition or a response time.

        The rows are those of `to_frame`, missed trials included. A column holds floats if all its values are
        numbers, and otherwise text. An empty cell is NaN.
        """
        names = [name for name in self._frame if name.startswith(TRIAL_COLUMN)]
        return self._frame[names].rename(columns=lambda name: name.removeprefix(TRIAL_COLUMN))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names that `column` takes: those of `to_frame`, then the `trial_columns`."""
        names = [name.removeprefix(TRIAL_COLUMN) for name in self._frame]
        return tuple(name for name in names if not name.startswith(" "))

    def column(self, name: str) -> pd.Series:
        """Give any one of the `columns`, with a value for each row of `to_frame`."""
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        stored = name if name in self._frame else TRIAL_COLUMN + name
        return self._frame[stored].rename(name)

    def keeping(self, names: Iterable[str] = ()) -> "Trials":
        """Return the same trials with only these of the `trial_columns`, as a saved fit needs no others.

        "rt" stands for the column of response times, whatever the file called it.
        """
        wanted = {TRIAL_COLUMN + name for name in names}
        if TRIAL_COLUMN + TIME in wanted:
            wanted.add(f"{TRIAL_COLUMN}{time_column(self.trial_columns)}")
        unwanted = [name for name in self._frame if name.startswith(TRIAL_COLUMN) and name not in wanted]
        return replace(self, _frame=self._frame.drop(columns=unwanted)) if unwanted else self

    def to_frame(self) -> pd.DataFrame:
        """Give one row per trial, with amounts as in the file. A missed trial has no choice."""
        return self._frame.drop(columns=[name for name in self._frame if name.startswith(" ")])

    def select(self, *, where: str | None = None, **wanted: Any) -> "Trials":
        """Keep the trials of some tasks, participants or covariate values, each one value or a list.

        `trials.select(task="igt", group=["control", "heroin"])`. The scale and options stay as they are.

        Args:
            where: A condition on any of the `columns`, such as "reject == 0 and age >= 18".
        """
        kept = np.ones(len(self), dtype=bool)
        for name, value in wanted.items():
            kept &= self._has(name, value)
        if where is not None:
            condition = Expression(where, "where")
            kept &= condition.holds(columns_of(self))
            if condition.never_found:
                raise condition.error(f"No cell is {condition.never_found[0]!r}. Check its spelling.")
            wanted["where"] = where
        if not kept.any():
            raise InputError(f"No trials match {listing(f'{k}={v!r}' for k, v in wanted.items())}.")
        selected = with_rows(self, kept)
        if where is not None:
            selected = with_issues(selected, _gaps_left(self, kept))
        return _with_new_covariates(selected) if len(selected.tasks) < len(self.tasks) else selected

    def _has(self, name: str, value: Any) -> Array:
        """Give a Boolean mask of the rows in which a column has this value, or one of these."""
        if name not in ("task", "participant") and name not in self.covariates:
            error = unknown("column to select by", name, ["task", "participant", *self.covariates])
            advice = f' For other columns, write where="{name} == ...".' if name in self.columns else ""
            raise InputError(f"{error}{advice}")
        column = self._frame[name]
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if not pd.api.types.is_numeric_dtype(column):
            values = [str(item) for item in values]
        present = dict.fromkeys(column.dropna().unique().tolist())
        for item in values:
            if item not in present:
                raise unknown(name, item, present)
        return np.asarray(column.isin(values))

    def __len__(self) -> int:
        return len(self._frame)

    def __repr__(self) -> str:
        return (
            f"Trials: {count(len(self), 'trial')} of {count(len(self.participants), 'participant')}"
            f"{on_tasks(self.tasks)}; {count(self.decks, self.paradigm.option_word)}; scale {self.scale:g}"
        )


def columns_of(trials: Trials) -> Columns:
    """Give the trials as an expression sees them."""

    def get(name: str) -> Values:
        if name not in trials.columns:
            raise UnknownColumn(str(unknown("column", name, trials.columns)))
        return Values.of_series(trials.column(name))

    def place(row: int) -> str:
        return f"trial {trials._frame['trial'].iloc[row]} of {trials._frame['participant'].iloc[row]}"

    return Columns(len(trials), get, place)


def _gaps_left(trials: Trials, kept: Array) -> list[Finding]:
    """Find the runs from whose middle a selection has taken trials that people learned from."""
    if not trials.paradigm.learns:
        return []
    frame = trials._frame
    matters = kept | trials.paradigm.played_rows(frame).to_numpy()
    rows = frame.loc[kept, ["participant", "task"]].assign(position=np.cumsum(matters)[kept])
    runs = rows.groupby(["participant", "task"], sort=False)["position"].agg(["min", "max", "size"])
    findings = []
    for person, task in runs.index[runs["max"] - runs["min"] >= runs["size"]]:
        where = f"{person} in {task}" if len(trials.tasks) > 1 else person
        findings.append(
            Finding("trial_gaps", Severity.WARNING, GAPS, (person,), task=task, where=where, is_heading=True)
        )
    return findings


def with_rows(trials: Trials, kept: Array) -> Trials:
    """Keep the rows of a Boolean mask, and the issues about those who are left."""
    frame = trials._frame[kept].reset_index(drop=True)
    findings = trials._findings
    if any(finding.participants or finding.task for finding in findings):
        people_in = frame.groupby("task", sort=False)["participant"].unique().map(set).to_dict()
        findings = remaining(findings, people_in)
    return replace(trials, _frame=frame, _findings=findings)


def _with_new_covariates(trials: Trials) -> Trials:
    """A column that varied only between tasks, such as the age at each visit, is a covariate of one task."""
    columns = trials.trial_columns
    if columns.empty:
        return trials
    most_values = columns.groupby(trials._frame["participant"], sort=False).nunique().max()
    frame = trials._frame.copy(deep=False)
    for name in columns.columns[most_values == 1]:
        values = frame.pop(TRIAL_COLUMN + name)
        frame[name] = values.groupby(frame["participant"], sort=False).transform("first")
    return replace(trials, _frame=frame)


def with_trial_columns(trials: Trials, columns: Mapping[str, Any]) -> Trials:
    """Return the same trials with further `trial_columns`, each with a value for every row."""
    frame = trials._frame.copy(deep=False)
    for name, values in columns.items():
        if name in frame:
            raise InputError(f"The trials have a column {name!r} already. Give the new one another name.")
        column = pd.Series(values).set_axis(frame.index)
        frame[TRIAL_COLUMN + name] = column.astype(float if pd.api.types.is_numeric_dtype(column) else "str")
    return replace(trials, _frame=frame)


def with_issues(trials: Trials, issues: Iterable[Issue]) -> Trials:
    """Return the same trials with further issues."""
    return replace(trials, _findings=(*trials._findings, *map(Finding.of, issues)))


def as_input(trials: Trials, table: pd.DataFrame) -> pd.DataFrame:
    """Put the rows of `to_frame` in the input's order, and add its trial numbers if they differ."""
    if INPUT_TRIAL in trials._frame:
        table = table.copy()
        table.insert(list(table).index("trial") + 1, "trial_in_file", trials._frame[INPUT_TRIAL])
    if INPUT_ROW in trials._frame:
        table = table.iloc[trials._frame[INPUT_ROW].argsort()].reset_index(drop=True)
    return table


def runs_of(trials: Trials, task: str | None = None, scored: Collection[str] | None = None) -> Runs:
    """Give the arrays of one task, in model units. Without a task, the trials must hold only one.

    Args:
        scored: The columns that a model scores, if those are not just the choices.
    """
    return unscaled_runs(trials, task, scored).in_model_units(trials.scale)


def unscaled_runs(trials: Trials, task: str | None = None, scored: Collection[str] | None = None) -> Runs:
    """Give the arrays of one task, with amounts as in the file."""
    if task is None and len(trials.tasks) > 1:
        raise InputError(
            f"The trials hold several tasks ({listing(trials.tasks)}). "
            f"Pick one with trials.select(task={trials.tasks[0]!r})."
        )
    frame = _with_times(trials, scored)
    if task is not None:
        frame = frame[frame["task"] == task]
    for time in Layout.of(trials.paradigm, scored).times:
        _check_timed(frame.loc[trials.paradigm.played_rows(frame), time])
    return runs_in(trials.paradigm, frame, scored)


def seconds_of(trials: Trials) -> pd.Series | None:
    """Give each row's response time in seconds, or None if the trials have none or their unit is open."""
    own = [name for name, column in trials.paradigm.columns.items() if column.kind == "time"]
    if own:
        return trials.column(own[-1])
    try:
        return _seconds(trials)
    except InputError:
        return None


def _seconds(trials: Trials) -> pd.Series:
    """Give the response times of a paradigm that has no column for them, from among the other columns."""
    name = time_column(trials.trial_columns)
    if name is None:
        raise no_times(trials.trial_columns, "The model")
    is_converted = name == TIME and any(finding.code == UNIT_GIVEN for finding in trials._findings)
    return in_seconds(trials.column(name), trials.column("participant"), "s" if is_converted else None)


def untimed_choices(trials: Trials, scored: Collection[str] | None) -> list[Issue]:
    """Say which choices a model that scores these columns leaves unscored, for want of a time."""
    times = Layout.of(trials.paradigm, scored).times
    if not times:
        return []
    frame = _with_times(trials, scored)
    is_untimed = trials.paradigm.played_rows(frame) & frame[list(times)].isna().any(axis=1)
    if not is_untimed.any():
        return []
    counts = frame["participant"][is_untimed].value_counts(sort=False)
    whose = listing(f"{n} of {person}" for person, n in counts.items())
    learning = ", but learns from their outcomes" if trials.paradigm.learns else ""
    text = (
        f"This model does not score {count(int(counts.sum()), 'choice')} without a response time{learning}: "
        f"{whose}. Models of the choices alone score them."
    )
    return [Issue("untimed_choices", Severity.WARNING, text, tuple(counts.index))]


def _with_times(trials: Trials, scored: Collection[str] | None) -> pd.DataFrame:
    """Give the frame, with the times in seconds if they are scored and the paradigm has no such column."""
    if TIME in (scored or ()) and TIME not in trials.paradigm.columns:
        return trials._frame.assign(**{TIME: _seconds(trials)})
    return trials._frame


def _check_timed(seconds: pd.Series) -> None:
    """A choice without a time is not scored, which must not happen to many."""
    share = seconds.isna().mean()
    if share > _MOST_UNTIMED:
        raise InputError(
            f"{share:.0%} of the choices have no response time, and a model of times would have to leave "
            "them out. If holding back is one of the options, as in go/no-go, fit a model of the choices "
            "alone."
        )
