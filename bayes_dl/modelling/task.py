"""A task: one schedule of a paradigm. Only simulation needs it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError

if TYPE_CHECKING:
    from bayes_dl.modelling.paradigm import Paradigm
    from bayes_dl.modelling.runs import Layout


class UnknownSchedule(InputError):
    """Nothing says what a task would pay for a choice that nobody made, so it cannot be simulated."""


class Player(Protocol):
    """Many simulated people, whom a task leads through its trials together.

    Each column is given as one number for all, or as an array with one for each. Labels are given by their
    position from 0. A task may also give `block` and `afresh`, as numbers that change where those do.

    Attributes:
        size: How many people there are.
        n_trials: How many trials to play.
        trial: How many trials each person has finished.
        playing: Whether each person has trials left.
    """

    size: int
    n_trials: int
    trial: Array
    playing: Array
    # For a `TableTask`: whom they stand for, in turn, and which shuffle each faces. Some may share one.
    _people: Sequence[str]
    _deal: Array
    # The columns as their model sees them.
    _layout: "Layout"

    def choose(self, column: str, **known: Any) -> Array:
        """Show the columns that come before this choice, and return each person's option, counted from 0.

        A model of response times draws the time too. For an omission the option is 0, and nothing is learnt.
        A model of ratings alone chooses at random.
        """

    def rate(self, column: str, asked: Any = True, **known: Any) -> None:
        """Show the columns that come before this rating, and have it given by all, or by those `asked`."""

    def finish(self, *, ends_trial: Any = True, ends_run: Any = False, **known: Any) -> None:
        """Give the trial's remaining columns, and let everyone learn from it."""


type Script = Callable[[Player, np.random.Generator], None]


class Condition(NamedTuple):
    """A column that a task carries beside those of its paradigm.

    Attributes:
        values: Its labels or numbers, with a row for each order in which they can come.
        lengths: How many trials of each row are real. Past those, the row starts over.
        owners: The participant of each row, if the rows were seen in trials.
    """

    values: Array
    lengths: Array
    owners: tuple[str, ...] = ()

    def dealt(self, people: Sequence[str], size: int, n_trials: int) -> Array:
        """Return the values as (trial, lane), for lanes that stand for these people in turn."""
        row = rows_for(people, self.owners, len(self.values), size)
        return np.asarray(self.values[row, np.arange(n_trials)[:, None] % self.lengths[row]])


def rows_for(people: Sequence[str], owners: Sequence[str], rows: int, size: int) -> Array:
    """Give each lane its person's own row. Strangers take the rows in turn."""
    own = pd.Index(owners, dtype=object).get_indexer(pd.Index(people, dtype=object))
    return np.resize(np.where(own < 0, np.arange(len(own)) % rows, own), size)


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A task, as made by `get_task` or `Paradigm.task`.

    Attributes:
        paradigm: Which columns its trials have.
        n_trials: The length of a run.
        origin: What reports say of its schedule.
        script: The function that leads people through its trials.
        scale: The amount that models take as 1.
        steps_per_trial: The most steps that one trial can take.
        open_ended: Whether doing well ends a run early.
        conditions: The further columns that its trials have, on which a model's parameters may depend.
    """

    name: str
    paradigm: "Paradigm"
    n_trials: int
    origin: str
    script: Script | None = None
    _: KW_ONLY
    scale: float = 1.0
    steps_per_trial: int = 1
    open_ended: bool = False
    conditions: Mapping[str, Condition] = field(default_factory=dict)

    def with_conditions(self, conditions: Mapping[str, Any]) -> Self:
        """Return the same task with further columns, such as `{"mood": ["safe"] * 50 + ["threat"] * 50}`.

        Each is a list of labels or numbers with one for each trial, which starts over if the task is longer.
        Several such lists are orders that people take in turn, as in counterbalancing.
        """
        if not isinstance(conditions, Mapping):
            raise InputError(f"conditions is a dict of a list for each column, not {conditions!r}.")
        found = {}
        for name, given in conditions.items():
            if name in (*self.paradigm.columns, "participant", "task", "trial", "afresh"):
                raise InputError(f"The task's trials have a column {name!r} already. Choose another name.")
            values = np.array(given, dtype=object, ndmin=2)
            flat = pd.Series(values.ravel())
            if values.ndim > 2 or not values.size or not flat.map(pd.api.types.is_scalar).all():
                raise InputError(
                    f"The condition {name!r} is a list with a value for each trial, or several "
                    "equally long ones."
                )
            if pd.api.types.is_numeric_dtype(flat.dropna().infer_objects()):
                values = values.astype(float)
            found[name] = Condition(values, np.full(len(values), values.shape[1]))
        return replace(self, conditions={**self.conditions, **found})

    def play(self, player: Player, rng: np.random.Generator) -> None:
        """Lead the player's people through all their trials."""
        assert self.script is not None
        self.script(player, rng)

    def __repr__(self) -> str:
        return f"{self.name}: {self.origin}; {'up to ' if self.open_ended else ''}{self.n_trials} trials"


def cycles(rows: int, cycle: int, length: int, rng: np.random.Generator | None) -> Array:
    """Count from 0 to `cycle` - 1 over and over, as (row, length). With `rng`, each cycle is shuffled."""
    order = np.broadcast_to(np.arange(cycle), (rows, math.ceil(length / cycle), cycle))
    if rng is not None:
        order = rng.permuted(order, axis=2)
    return order.reshape(rows, -1)[:, :length]


def shuffled(player: Player, kinds: int, cycle: int, rng: np.random.Generator) -> Array:
    """Return each trial's kind, as (trial, person). Each cycle has all equally often, in a new order."""
    return cycles(player.size, cycle, player.n_trials, rng).T % kinds
