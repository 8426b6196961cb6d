"""A task: one schedule of a paradigm. Only simulation needs it."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bayes_dl.arrays import Array

if TYPE_CHECKING:
    from bayes_dl.modelling.paradigm import Paradigm


class Player(Protocol):
    """Many simulated people, whom a task leads through its trials together.

    Each column is given as one number for all, or as an array with one for each. Labels are given by their
    position from 0. A task may also give `block` and `afresh`, as numbers that change where those do.

    Attributes:
        size: How many people there are.
        n_trials: How many trials to play.
    """

    size: int
    n_trials: int
    # By person: trials finished, and whether any are left.
    trial: Array
    playing: Array
    # Whom they stand for, in turn; and which shuffle each faces, since some may share one.
    _people: Sequence[str]
    _deal: Array

    def choose(self, column: str, **known: Any) -> Array:
        """Show the columns that come before this choice, and return each person's option, counted from 0."""

    def finish(self, *, ends_trial: Any = True, ends_run: Any = False, **known: Any) -> None:
        """Give the trial's remaining columns, and let everyone learn from it."""


type Script = Callable[[Player, np.random.Generator], None]


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A task, as made by `get_task` or `Paradigm.task`.

    Attributes:
        paradigm: Which columns its trials have.
        n_trials: The length of a run.
        scale: The amount that models take as 1.
    """

    name: str
    paradigm: "Paradigm"
    n_trials: int
    _origin: str
    _script: Script | None = None
    _: KW_ONLY
    scale: float = 1.0
    # The most steps that one trial can take, and whether doing well ends a run early.
    _steps_per_trial: int = 1
    _open_ended: bool = False

    def _play(self, player: Player, rng: np.random.Generator) -> None:
        assert self._script is not None
        self._script(player, rng)

    def __repr__(self) -> str:
        return f"{self.name}: {self._origin}; {'up to ' if self._open_ended else ''}{self.n_trials} trials"


def shuffled(player: Player, kinds: int, cycle: int, rng: np.random.Generator) -> Array:
    """(trial, person): which kind each trial is. Each cycle has all equally often, in a new order."""
    cycles = np.broadcast_to(np.arange(cycle) % kinds, (player.size, -(-player.n_trials // cycle), cycle))
    return rng.permuted(cycles, axis=2).reshape(player.size, -1).T[: player.n_trials]
