"""What a paradigm tells the reader. The defaults read any paradigm by its own names and labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.naming import Naming, column_option
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError
from bayes_dl.modelling.paradigm import Paradigm

NO, YES = "0 false no n", "1 true yes y"
CHOICE_NAMES = "choice choices chosen selection pick response resp keyresponse"


def pair_numbers(first: Array, second: Array) -> Array:
    """Number the distinct pairs, such as those of participant and task, in order of first appearance."""
    codes, distinct = pd.factorize(second, use_na_sentinel=False)
    return pd.factorize(pd.factorize(first)[0] * len(distinct) + codes)[0]


@dataclass(eq=False)
class Part:
    """One sheet on its way to being trials."""

    sheet: Sheet
    roles: dict[str, int]
    # By role: ids as text, numbers, and the positions of labels. NaN where there is nothing.
    values: dict[str, Array] = field(default_factory=dict)
    # The columns of numbers as the file has them.
    amounts: dict[str, Array] = field(default_factory=dict)
    played: Array = field(default_factory=lambda: np.empty(0, dtype=bool))
    # Whether gain and loss are only the two signs of one amount.
    net_only: bool = False

    def name(self, role: str) -> str:
        return self.sheet.header[self.roles[role]]

    def cells(self, role: str) -> Array:
        return self.sheet.cells[:, self.roles[role]]

    def filled(self, text: str) -> Array:
        return np.full(len(self.sheet.cells), text, dtype=object)

    def runs(self, rows: Any = slice(None)) -> tuple[tuple[str, str], ...]:
        """The (participant, task) pairs of some rows, or of all."""
        pairs = zip(self.values["participant"][rows], self.values["task"][rows], strict=True)
        return tuple(dict.fromkeys(pairs))

    def spare(self) -> list[tuple[int, str, Array]]:
        """The position, name and cells of each column that has a name and no role."""
        columns = enumerate(zip(self.sheet.header, self.sheet.cells.T, strict=True))
        return [(i, name, cells) for i, (name, cells) in columns if name and i not in self.roles.values()]

    @cached_property
    def run(self) -> Array:
        return pair_numbers(self.values["participant"], self.values["task"])

    @cached_property
    def order(self) -> Array:
        """The played rows, run by run, in the order of their trials."""
        order = np.lexsort((self.values["trial"], self.run))
        return order[self.played[order]]

    def changes(self, values: Array) -> Array:
        """From each of those rows to the next. NaN between runs."""
        return np.where(np.diff(self.run[self.order]) == 0, np.diff(values[self.order]), np.nan)

    def refuse(self, rows: Array, role: str, problem: str) -> None:
        """Stop at the first of these rows, if there is one. `problem` follows the cell's text."""
        if rows.any():
            cell = int(rows.argmax()), self.roles[role]
            raise InputError(f"{self.sheet.place(*cell)}: {self.sheet.shown(*cell)} {problem}")


@dataclass
class Conventions:
    """One paradigm's files, and the user's options for one reading of them. The hooks run in this order."""

    paradigm: Paradigm
    naming: Naming = field(default_factory=Naming)
    # The file's labels in order, by column, where the user gave them.
    options: Mapping[str, Sequence[str]] = field(default_factory=dict)
    missing: frozenset[object] = frozenset()
    # A second table, of what was shown on each trial.
    cards: Sheet | None = None

    # Role -> its other names, as `key` spells them. A role that is not a column is a number for `complete`.
    names: ClassVar[Mapping[str, str]] = {}
    # Roles that `complete` can do without, and those that are 0 if the user says that there is no column.
    optional: ClassVar[tuple[str, ...]] = ()
    zero_if_none: ClassVar[tuple[str, ...]] = ()
    # Column -> for each label, its other spellings.
    codes: ClassVar[Mapping[str, Sequence[str]]] = {}
    # Column -> the label that a missed choice counts as.
    timeouts: ClassVar[Mapping[str, str]] = {}
    # Columns whose numbers may count from 2, and words that may stand before an option's letter or number.
    from_two: ClassVar[tuple[str, ...]] = ()
    prefixes: ClassVar[str] = "option|choice"
    # The option of `read` that sets the number of options, if the paradigm leaves it open.
    count_option: ClassVar[str | None] = None
    takes_cards: ClassVar[bool] = False
    # Whether blocks that restart their trial numbers often bring new options.
    blocks_may_restart: ClassVar[bool] = False
    # The size of amount that the models' ranges and priors suit, where the reader does not scale to it.
    usual_amount: ClassVar[float | None] = None
    # What gives this paradigm's files away when they are read as another's: a column's name, or its values.
    telltale_names: ClassVar[str] = "(?!)"
    telltale_values: ClassVar[tuple[set[str], ...]] = ()

    def leave_count_open(self) -> None:
        """Called if the user has not given the number of options."""

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        """Take away columns that cannot have the role that their names suggest."""

    def check_roles(self, part: Part, named: set[str]) -> None:
        for role in self.paradigm.columns:
            none = role in self.zero_if_none and self.naming.given.get(role, "") is None
            if role not in part.roles and role not in self.optional and not none:
                raise self.no_column(part.sheet, role)

    def no_column(self, sheet: Sheet, role: str, what: str = "", otherwise: str = "") -> InputError:
        if role in self.zero_if_none:
            otherwise = f", or give {column_option(role, None)} if it is always 0"
        if role == self.word(role) == self.naming.choice:
            what = f"chosen {role}"
        return InputError(
            f"{sheet.name}: no column holds the {what or role}. {sheet.found()} "
            f"Name it with {column_option(role, 'POSITION' if sheet.headless else 'NAME')}{otherwise}."
        )

    def word(self, role: str) -> str:
        """What messages call one value of a column."""
        return self.paradigm.option_word if role == self.naming.choice else f"{role} value"

    def labels(self, role: str, parts: Sequence[Part]) -> tuple[str, ...] | None:
        """The labels that the file's column holds. None for numbers."""
        return self.paradigm.columns[role].labels if role in self.paradigm.columns else None

    def with_outcome(self, part: Part) -> Array:
        """The rows that need their outcomes."""
        return part.played

    def complete(self, parts: Sequence[Part]) -> None:
        """Check the values, and work out the columns that the files lack."""

    def scale(self, frame: pd.DataFrame, source: str, notes: list[str]) -> float:
        return 1.0

    def payoff(self, frame: pd.DataFrame) -> pd.Series | None:
        """What each trial paid, if that is one number."""
        paid = [name for name, c in self.paradigm.columns.items() if c.kind == "outcome" and c.amount]
        return frame[paid[0]] if len(paid) == 1 else None

    def doubts(self, trials: Trials) -> Iterable[str]:
        return ()
