"""One task's trials as padded arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.column import TIME, Column

if TYPE_CHECKING:
    from bayes_dl.modelling.paradigm import Paradigm

# The choice on a missed trial that is kept.
MISSED = -1
# The key in `Runs.values` that is 1 on the trials which a model leaves unscored by `Trial.score_if`.
LEFT_OUT = "is left out"


class Layout(NamedTuple):
    """A paradigm as the engine knows it: the columns that models can read, in time order."""

    paradigm: str
    columns: tuple[tuple[str, Column], ...]
    unscored_trials: int

    @classmethod
    def of(cls, paradigm: "Paradigm", scored: Collection[str] | None = None) -> "Layout":
        """Return the columns as a model sees them that scores these, by name or alias. None is the choices.

        A time or a rating that it does not score is left out, and a choice that it does not is an outcome.
        """
        columns = [("block", Column("shown"))]
        for name, column in paradigm.step_columns().items():
            if scored is None:
                is_scored = column.kind == "choice"
            else:
                is_scored = not {name, *column.aliases}.isdisjoint(scored)
            if is_scored or column.kind in ("shown", "outcome"):
                columns.append((name, column))
            elif column.kind == "choice":
                columns.append((name, replace(column, kind="outcome")))
        choices = [position for position, (_, column) in enumerate(columns) if column.kind == "choice"]
        if TIME in (scored or ()) and TIME not in dict(columns) and choices:
            if not paradigm.row_is_one_step:
                raise InputError(
                    f"In {paradigm.name} a row is several choices, so its one time cannot be given to any of "
                    "them. Fit a model of the choices alone."
                )
            columns.insert(choices[-1] + 1, (TIME, Column("time")))
        for position, (name, column) in enumerate(columns):
            if column.kind == "time" and paradigm.deadline is not None:
                columns[position] = (name, replace(column, deadline=paradigm.deadline))
        return cls(paradigm.name, tuple(columns), 0 if paradigm.scores_first_trial else 1)

    @property
    def responses(self) -> dict[str, Column]:
        """The choices and ratings. Each is scored on its own, a choice together with its time."""
        return {name: column for name, column in self.columns if column.kind in ("choice", "rating")}

    @property
    def times(self) -> dict[str, str]:
        """Each time that is scored, with the choice that took it."""
        pairs = pairwise(self.columns)
        return {name: before for (before, _), (name, column) in pairs if column.kind == "time"}

    @property
    def scored(self) -> dict[str, Column]:
        """Every column that is scored: the `responses` and the times."""
        return {name: column for name, column in self.columns if column.kind not in ("shown", "outcome")}

    @property
    def choices(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns if column.kind == "choice"}

    @property
    def options(self) -> int:
        """The number of options of the first choice, which is 0 if no choice is scored."""
        return next((column.options for column in self.choices.values()), 0)


@dataclass(frozen=True, eq=False)
class Runs:
    """One run per participant. Every array is (participant, trial).

    `values` has the layout's columns, with labels as their positions, and `afresh`; that and `block` count
    from 0 within each run. Missed trials are left out, because they change no state and are not counted.
    `row` is each trial's position in `Trials.to_frame()`. Shorter runs end in padding, where `row` is -1 and
    the values are those of some real trial, so that every model can work on them.

    For a model of response times with a deadline, a missed trial is kept as an omission: its time is
    infinite, and its choice and outcomes are 0. A rating that was not given is NaN.

    Three kinds of trial are played and learnt from, but not `counted`: a choice whose time is NaN, a trial
    that is `LEFT_OUT`, and one whose choice is `MISSED` in a paradigm that `learns_from_missed_trials`.

    A picture of one condition gets runs with a `focus`. Only the trials in it count as `played`, but the
    others keep their values and rows, since they are what came before.
    """

    participants: tuple[str, ...]
    layout: Layout
    values: Mapping[str, Array]
    row: Array
    focus: Array | None = None

    def __len__(self) -> int:
        return len(self.participants)

    @property
    def width(self) -> int:
        return int(self.row.shape[1])

    @property
    def played(self) -> Array:
        return np.asarray(self.row >= 0 if self.focus is None else (self.row >= 0) & self.focus)

    @property
    def whole(self) -> "Runs":
        """The same runs with every trial in focus."""
        return replace(self, focus=None)

    @property
    def responded(self) -> Array:
        """Boolean mask (participant, trial): True for a played trial on which the person responded."""
        responded = self.played & ~self.missed
        for name in self.layout.times:
            responded = responded & ~np.isinf(self.values[name])
        return np.asarray(responded)

    @property
    def missed(self) -> Array:
        """Boolean mask (participant, trial): True where a choice is `MISSED`."""
        missed = np.zeros(self.row.shape, dtype=bool)
        for name in self.layout.choices:
            missed |= self.values[name] == MISSED
        return missed

    @property
    def lengths(self) -> Array:
        return np.asarray(self.played.sum(axis=1))

    @property
    def trial_index(self) -> Array:
        """Which of the run's played trials each step belongs to. Most paradigms have one step a trial."""
        begins = self.row >= 0
        begins[:, 0] = False
        begins[:, 1:] &= self.row[:, 1:] != self.row[:, :-1]
        return np.cumsum(begins, axis=1)

    @property
    def n_trials(self) -> Array:
        return np.asarray((self.trial_index[:, -1] + 1) * self.played[:, 0])

    @property
    def counted(self) -> Array:
        """Boolean mask (participant, trial): True where a trial's choices are scored."""
        counted = self.played & (np.arange(self.width) >= self.layout.unscored_trials)
        return np.asarray(counted & ~self._unscored)

    @property
    def _unscored(self) -> Array:
        unscored = self.missed
        for name in self.layout.times:
            unscored |= np.isnan(self.values[name])
        if LEFT_OUT in self.values:
            unscored |= self.values[LEFT_OUT] != 0
        return unscored

    @property
    def scorable(self) -> Array:
        """Boolean mask by participant: True for those who have a scored choice."""
        return np.asarray(self.counted.any(axis=1))

    @property
    def chance_loglik(self) -> Array:
        """Each participant's log-likelihood if every option is equally likely.

        It is NaN where times or ratings are scored, since chance says nothing about those.
        """
        if len(self.layout.scored) > len(self.layout.choices):
            return np.full(len(self), np.nan)
        per_trial = sum(np.log(column.options) for column in self.layout.choices.values())
        return np.asarray(-self.counted.sum(axis=1) * per_trial)

    def by_choice(self, arrays: Sequence[Array]) -> Array:
        """Stack an array per choice column to (participant, choice, ...), without the unscored trials."""
        stacked = np.stack(arrays, axis=2)[:, self.layout.unscored_trials :]
        return stacked.reshape(len(stacked), -1, *stacked.shape[3:])

    @property
    def choices(self) -> Array:
        """The option taken, as (participant, choice)."""
        return self.by_choice([self.values[name] for name in self.layout.choices]).astype(int)

    @property
    def choice_rows(self) -> Array:
        """The row of each response, as (participant, response). It is -1 for any that is not scored."""
        unscored = self._unscored
        empty = [unscored | np.isnan(self.values[name]) for name in self.layout.responses]
        return self.by_choice([np.where(is_empty, -1, self.row) for is_empty in empty])

    @property
    def scored(self) -> Array:
        """Boolean mask (participant, choice): True for a scored choice, False for padding."""
        return np.asarray(self.choice_rows >= 0)

    def take(self, positions: Sequence[int] | Array) -> "Runs":
        """The runs at these positions, without the padding that only other runs needed."""
        index = np.asarray(positions, dtype=int)
        width = max(2, int((self.row[index] >= 0).sum(axis=1).max(initial=0)))
        values = {name: array[index, :width] for name, array in self.values.items()}
        return Runs(tuple(self.participants[i] for i in index), self.layout, values, self.row[index, :width])

    def padded(self, width: int) -> "Runs":
        extra = [(0, 0), (0, width - self.width)]
        values = {name: np.pad(array, extra, mode="edge") for name, array in self.values.items()}
        return replace(self, values=values, row=np.pad(self.row, extra, constant_values=-1))

    def of(self, participants: Sequence[str]) -> "Runs":
        """The runs of these people, in this order. Anyone absent gets an empty run."""
        position = {name: i for i, name in enumerate(self.participants)}
        found = np.array([position.get(name, -1) for name in participants])
        taken = self.take(np.maximum(found, 0))
        return replace(
            taken, participants=tuple(participants), row=np.where(found[:, None] < 0, -1, taken.row)
        )

    def difference(self, other: "Runs") -> str:
        """In words, the first way in which these people's runs in `other` differ. Empty if they do not."""
        if self.layout.paradigm != other.layout.paradigm:
            return f"their paradigms differ, {self.layout.paradigm} against {other.layout.paradigm}"
        if list(self.layout.scored) != list(other.layout.scored):
            return f"one scores {listing(self.layout.scored)}, and the other {listing(other.layout.scored)}"
        if self.layout.choices != other.layout.choices:
            return f"their options differ, {self.layout.options} against {other.layout.options}"
        if self.layout.scored != other.layout.scored:
            return "their deadlines or the scales of their ratings differ"
        other = other.of(self.participants)
        unequal = np.flatnonzero(self.lengths != other.lengths)
        if unequal.size:
            i = unequal[0]
            return (
                f"participant {self.participants[i]} has {self.lengths[i]} trials in one and "
                f"{other.lengths[i]} in the other"
            )
        width = min(self.width, other.width)
        # A column that only one has kept for its model, like a block, does not make the choices others.
        own = ("afresh", *dict(self.layout.columns))
        shared = [name for name in own if name in other.values and name != "block"]
        for name in shared:
            ours = self.values[name][:, :width]
            theirs = other.values[name][:, :width]
            differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs)) & self.played[:, :width]
            if differs.any():
                person, step = np.argwhere(differs)[0]
                return f"the {name} of participant {self.participants[person]} differs on trial {step + 1}"
        in_one = self.counted[:, :width] != other.counted[:, :width]
        if in_one.any():
            person, step = np.argwhere(in_one)[0]
            return f"only one of them scores trial {step + 1} of participant {self.participants[person]}"
        return ""

    def in_model_units(self, scale: float) -> "Runs":
        amounts = [name for name, column in self.layout.columns if column.amount]
        return replace(self, values={**self.values, **{name: self.values[name] / scale for name in amounts}})


def runs_in(paradigm: "Paradigm", frame: pd.DataFrame, scored: Collection[str] | None = None) -> Runs:
    """Return the rows of one task, as `Trials.to_frame()` has them, as arrays in the file's own units.

    `scored` is as for `Layout.of`. If it has a time, the frame must have that column, in seconds.
    """
    layout = Layout.of(paradigm, scored)
    person, participants = pd.factorize(frame["participant"])
    table = {" person": person}
    for name, column in paradigm.columns.items():
        if column.labels:
            positions = pd.Index(column.labels).get_indexer(frame[name])
            table[name] = np.where(positions < 0, np.nan, positions)
        else:
            table[name] = frame[name].to_numpy(float)
    table |= {name: frame[name].to_numpy(float) for name in layout.times}
    for name in ("block", "afresh"):
        labels = pd.factorize(frame[name])[0] if name in frame else np.zeros(len(frame))
        table[name] = np.cumsum(np.diff(labels, prepend=0) != 0)
    rows = pd.DataFrame(table, index=frame.index)
    kept = rows_learnt_from(paradigm, frame)
    for name in layout.times:
        kept = _with_omissions(rows, kept, paradigm, name, dict(layout.columns)[name].deadline)
    if paradigm.learns_from_missed_trials:
        rows = rows.fillna(dict.fromkeys(paradigm.choice_columns, MISSED))
    steps = paradigm.to_steps(rows[kept])

    lengths = np.bincount(steps[" person"], minlength=len(participants))[:, None]
    firsts = lengths.cumsum(axis=0) - lengths
    step = np.arange(max(2, int(lengths.max())))
    source = (firsts + np.minimum(step, lengths - 1)).clip(0)

    def padded(values: Any) -> Any:
        return np.asarray(values)[source] if len(steps) else np.zeros(source.shape, dtype=int)

    values = {name: padded(steps[name]).astype(float) for name in ("afresh", *dict(layout.columns))}
    values |= {name: values[name] - values[name][:, :1] for name in ("block", "afresh")}
    return Runs(tuple(participants), layout, values, np.where(step < lengths, padded(steps.index), -1))


def rows_learnt_from(paradigm: "Paradigm", frame: pd.DataFrame) -> pd.Series:
    """Mark the rows of `Trials.to_frame()` that a model of choices lives through."""
    played = paradigm.played_rows(frame)
    if not paradigm.learns_from_missed_trials:
        return played
    events = [name for name, column in paradigm.columns.items() if column.kind in ("shown", "outcome")]
    return played | frame[events].notna().all(axis=1)


def _with_omissions(
    rows: pd.DataFrame, played: pd.Series, paradigm: "Paradigm", time: str, deadline: float | None
) -> pd.Series:
    """Mark the rows that a model of this time lives through, and write the omissions into `rows`."""
    if deadline is None:
        return played
    names = list(paradigm.columns)
    choice = names.index(time) - 1 if time in names else names.index(paradigm.choice_columns[-1])
    # Nothing can be said of an omission unless the file has what was shown.
    needed = [name for name in names[:choice] if paradigm.columns[name].kind != "rating"]
    omitted = (rows[names[choice]].isna() | (rows[time] > deadline)) & rows[needed].notna().all(axis=1)
    unrated = [name for name in names[choice:] if paradigm.columns[name].kind != "rating"]
    rows.loc[omitted, unrated] = 0.0
    rows.loc[omitted, time] = np.inf
    return played | omitted


def joined(parts: Sequence[Runs]) -> Runs:
    """Put runs one after the other, as if they were different participants'."""
    padded = [runs.padded(max(other.width for other in parts)) for runs in parts]
    values = {name: np.vstack([runs.values[name] for runs in padded]) for name in parts[0].values}
    people = tuple(name for runs in parts for name in runs.participants)
    return Runs(people, parts[0].layout, values, np.vstack([runs.row for runs in padded]))
