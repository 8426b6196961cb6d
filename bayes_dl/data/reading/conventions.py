"""What a paradigm tells the reader. The defaults read any paradigm by its own names and labels."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.naming import Naming, column_option
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.errors import InputError, Issue, listing
from bayes_dl.modelling.checks import declared_issues
from bayes_dl.modelling.paradigm import Observed, Paradigm

NO = "0 false no n"
YES = "1 true yes y"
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
        """Return the (participant, task) pairs of some rows, or of all."""
        pairs = zip(self.values["participant"][rows], self.values["task"][rows], strict=True)
        return tuple(dict.fromkeys(pairs))

    def spare(self) -> list[tuple[int, str, Array]]:
        """Return the position, name and cells of each column that has a name and no role."""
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
        """Return the change from each row of `order` to the next, which is NaN between runs."""
        return np.where(np.diff(self.run[self.order]) == 0, np.diff(values[self.order]), np.nan)

    def refuse(self, rows: Array, role: str, problem: str) -> None:
        """Stop at the first of these rows, if there is one. `problem` follows the cell's text."""
        if rows.any():
            cell = int(rows.argmax()), self.roles[role]
            raise InputError(f"{self.sheet.place(*cell)}: {self.sheet.shown(*cell)} {problem}")


@dataclass
class Conventions:
    """How one paradigm's files are written, and the user's options for one reading of them.

    A paradigm names its subclass as `conventions`. The class settings below are all optional, and the
    reader calls the methods in the order in which they stand.

    Attributes:
        options: The file's labels in order, by column, where the user gave them.
        missing: The codes of a missed trial. `missing_in` has those that hold for one column alone.
        settings: The options of `read` that are listed in `takes`, where the user gave them.
        issues: What the methods find about the files as a whole. They stay with the trials.
        names: Each column's other names, in lower case without punctuation, and separated by spaces. A name
            that is not a column of the paradigm is read as a number, for `complete` to use.
        optional: The columns that `complete` can work out.
        zero_if_none: The columns that are 0 if the user says that the file lacks them.
        codes: By column, the other spellings of each label.
        timeouts: By column, the label that a missed choice counts as.
        from_two: The columns whose numbers may count from 2, as well as from 0 or 1.
        prefixes: A pattern of the words that may stand before an option's letter or number.
        count_option: The option of `read` that sets the number of options, if the paradigm leaves it open.
        takes: The options of `read` that only some paradigms have a use for.
        blocks_may_restart: Whether blocks that restart their trial numbers often bring new options.
        telltale_names: A pattern of the column names that give this paradigm's files away when they are
            read as another's. `telltale_values` has the sets of values that do.
    """

    paradigm: Paradigm
    naming: Naming = field(default_factory=Naming)
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    missing: frozenset[object] = frozenset()
    missing_in: Mapping[str, frozenset[object]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    issues: list[Issue] = field(default_factory=list)

    names: ClassVar[Mapping[str, str]] = {}
    optional: ClassVar[tuple[str, ...]] = ()
    zero_if_none: ClassVar[tuple[str, ...]] = ()
    codes: ClassVar[Mapping[str, Sequence[str]]] = {}
    timeouts: ClassVar[Mapping[str, str]] = {}
    from_two: ClassVar[tuple[str, ...]] = ()
    prefixes: ClassVar[str] = "option|choice"
    count_option: ClassVar[str | None] = None
    takes: ClassVar[tuple[str, ...]] = ()
    blocks_may_restart: ClassVar[bool] = False
    telltale_names: ClassVar[str] = "(?!)"
    telltale_values: ClassVar[tuple[set[str], ...]] = ()

    def option_count(self, role: str) -> set[int]:
        """Return how many labels the user may list for a column."""
        return {self.paradigm.columns[role].options}

    def leave_count_open(self) -> None:
        """Prepare to count the options in the files. It is called if the user has not given their number."""

    def reshape(self, sheet: Sheet) -> Sheet:
        """Return the table with a row for each trial, if labs also write it in another shape."""
        return sheet

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        """Take away columns that cannot have the role that their names suggest."""

    def check_roles(self, part: Part, named: set[str]) -> None:
        """Refuse a table that lacks a column. `named` has the roles whose columns the user named."""
        for role in self._lacking(part.roles):
            raise self.no_column(part.sheet, role)

    def _lacking(self, found: Collection[str]) -> list[str]:
        zero = [role for role in self.zero_if_none if self.naming.is_switched_off(role)]
        return [role for role in self.paradigm.columns if role not in (*found, *self.optional, *zero)]

    def no_column(self, sheet: Sheet, role: str, what: str = "", otherwise: str = "") -> InputError:
        """Return the error for a table in which no column has this role."""
        if role in self.zero_if_none:
            otherwise = f", or give {column_option(role, None)} if it is always 0"
        if role == self.word(role) == self.naming.choice:
            what = f"chosen {role}"
        # All that is lacking is said at once, so that one more try is enough.
        others = [
            f"{other} (None if it is always 0)" if other in self.zero_if_none else other
            for other in self._lacking([role, *self.naming.candidates(sheet.header)])
        ]
        also = f" Name these too: {listing(others)}." if others and role in self.paradigm.columns else ""
        return InputError(
            f"{sheet.name}: no column holds the {what or role}. {sheet.found()} "
            f"Name it with {column_option(role, 'POSITION' if sheet.headless else 'NAME')}{otherwise}.{also}"
        )

    def word(self, role: str) -> str:
        """Return what messages call one value of a column."""
        return self.paradigm.option_word if role == self.naming.choice else f"{role} value"

    def labels(self, role: str, parts: Sequence[Part]) -> tuple[str, ...] | None:
        """Return the labels that the files' column holds, or None for numbers."""
        return self.paradigm.columns[role].labels if role in self.paradigm.columns else None

    def advice_on_labels(self, role: str, codes: Counter[Any]) -> str:
        """Say what to do about a column with unknown labels, if the paradigm knows better than the reader.

        `codes` counts the column's values, as `code_of` gives them.
        """
        return ""

    def with_outcome(self, part: Part) -> Array:
        """Mark the rows that need their outcomes."""
        return part.played

    def complete(self, parts: Sequence[Part]) -> None:
        """Check the values, and work out the columns that the files lack."""

    def scale(self, frame: pd.DataFrame, source: str, notes: list[str]) -> float:
        """Return the scale of the amounts. It is called if the user has not given one."""
        return 1.0

    def payoff(self, frame: pd.DataFrame) -> pd.Series | None:
        """Return what each trial paid, if that is one number."""
        paid = [name for name, c in self.paradigm.columns.items() if c.kind == "outcome" and c.amount]
        return frame[paid[0]] if len(paid) == 1 else None


def conventions_of(paradigm: Paradigm, columns: Mapping[str, object] | None = None) -> Conventions:
    """Start one reading of a paradigm's files. `columns` is the user's option of that name."""
    kind: type[Conventions] = paradigm.conventions or Conventions
    if paradigm.afresh and isinstance(columns, Mapping | None):
        columns = {"afresh": paradigm.afresh, **(columns or {})}
    names = dict.fromkeys(paradigm.columns, "") | dict(kind.names)
    return kind(paradigm, Naming.of(names, paradigm.choice_columns[0], columns))


def paradigm_issues(trials: Observed) -> list[Issue]:
    """Run the paradigm's own checks on finished trials, and those that follow from its columns."""
    found = list(trials.paradigm.check(trials) or ())
    for issue in found:
        if not isinstance(issue, Issue):
            raise InputError(
                f"The check of the paradigm {trials.paradigm.name} must yield "
                f"bayes_dl.Issue(code, severity, text), not {issue!r}."
            )
    return [*found, *declared_issues(trials)]
