"""A column: one thing that happens in a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError

MAX_OPTIONS = 12
# The column of response times that any paradigm's trials may have.
TIME = "rt"
# Every table of trials has these, so no paradigm may use them for a column of its own.
PLACE_COLUMNS = ("participant", "task", "session", "block", "afresh", "trial")


@dataclass(frozen=True)
class Column:
    """One thing that happens in a trial.

    Attributes:
        kind: What is "shown" to the person, a "choice" of theirs, the "time" in seconds that the choice
            before it took, a "rating" of theirs, or an "outcome" that follows a choice.
        labels: Its possible values, which models see as 0, 1, .... None for a number.
        amount: Whether it is a payoff, which is divided by the scale before a model sees it.
        given: The earlier columns whose values set it apart: a choice's baseline has shares for each of
            them, and an outcome has a schedule for each.
        independent: For an outcome, whether it is the same whatever is chosen.
        aliases: Other names by which a model may ask for it.
        difference_of: For a net amount, the columns of the gain and the loss of which it is the difference.
        deadline: For a time, the seconds after which a trial ended without a response, if there was a limit.
        low: For a rating or a shown number, the lower end of its scale.
        high: Likewise the upper end.
    """

    kind: Literal["shown", "choice", "time", "rating", "outcome"]
    labels: tuple[str, ...] | None = None
    _: KW_ONLY
    amount: bool = False
    given: tuple[str, ...] = ()
    independent: bool = False
    aliases: tuple[str, ...] = ()
    difference_of: tuple[str, ...] = ()
    deadline: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def is_preset(self) -> bool:
        """Whether the task fixes its value before anything is chosen, so that it can be replayed."""
        return self.kind == "shown" or self.independent

    @property
    def options(self) -> int:
        """The number of its labels, which is 0 for a number."""
        return len(self.labels or ())


def numbered(options: int) -> tuple[str, ...]:
    """Return the labels "1" to `options`."""
    return tuple(str(number) for number in range(1, options + 1))


def checked_labels(given: Any) -> tuple[str, ...]:
    """Return an author's labels as text. A number N stands for the labels 1 to N."""
    if isinstance(given, str | bool) or not isinstance(given, int | Sequence):
        raise InputError(f"Give a number of options, or their labels in a list, not {given!r}.")
    if not 2 <= (given if isinstance(given, int) else len(given)) <= MAX_OPTIONS:
        raise InputError(f"A column of labels has 2 to {MAX_OPTIONS} of them, not {given!r}.")
    labels = numbered(given) if isinstance(given, int) else tuple(str(label).strip() for label in given)
    if len({label.casefold() for label in labels} - {""}) < len(labels):
        raise InputError(f"Labels must differ in more than case, and none may be empty: {given!r}.")
    return labels


def key_of(given: Mapping[str, int], values: Mapping[str, Array]) -> Array:
    """Number the situations that some columns of labels make, from 0. `given` has each column's size."""
    key = np.zeros((), dtype=int)
    for name, options in given.items():
        key = key * options + np.asarray(values[name], dtype=int)
    return key
