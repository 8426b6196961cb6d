"""A table as cells of text that know where they came from. Every kind of source becomes one of these."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import Run
from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.trials import MAX_TRIALS
from bayes_dl.errors import InputError, Severity, listing

HEAD_ROWS = 100
MAX_COLUMNS = 50_000
# Rows that stop short of the header are padded, which a small file could turn into any amount of memory.
_MAX_PADDING = 50_000_000

type Row = tuple[int, list[str]]


class NoTable(InputError):
    """A file that holds something else than trials. In a folder, it may be left out."""


class Remark(NamedTuple):
    """A `Finding` in the making: whom a sheet's rows are about is known only once it is read."""

    code: str
    severity: Severity
    text: str
    where: str
    # Empty for all the runs of the sheet.
    runs: tuple[Run, ...]


@dataclass(eq=False)
class Sheet:
    name: str
    header: list[str] = field(default_factory=list)
    # (row, column), stripped of surrounding space; "" where empty.
    cells: Array = field(default_factory=lambda: np.empty((0, 0), dtype=object))
    # What to call each row in a message: `unit` and its entry in `lines`.
    lines: Array = field(default_factory=lambda: np.empty(0, dtype=int))
    unit: str = "line"
    path: Path | None = None
    # The participant, if no column gives one.
    stem: str | None = None
    separator: str = ""
    # Cells that the source held as numbers, so that their point is surely a decimal point.
    exact: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    # The user's label for the file.
    label: str = ""
    # Whether the file has no column names, so that `header` holds positions.
    headless: bool = False
    # For a table that was rearranged: where a cell was before.
    origin: Callable[[int, int], str] | None = None

    def place(self, row: int, column: int | None = None) -> str:
        if self.origin:
            return self.origin(int(self.lines[row]), column or 0)
        where = f"{self.name}, {self.unit} {self.lines[row]}"
        return where if column is None else f"{where}, column {self.header[column]!r}"

    def short(self, text: str) -> str:
        """Notes and doubts go into reports, which should not depend on where the files lie."""
        return text.replace(str(self.path), self.path.name) if self.path else text

    def note(self, text: str) -> None:
        """Say how the table was read."""
        self.notes.append(text)

    def warn(self, code: str, text: str, where: str = "", runs: tuple[Run, ...] = ()) -> None:
        """Record something that is valid but unlikely.

        Args:
            where: What to call it after another of its kind: a cell or a person. By default, the table.
            runs: Those that it is about. By default, all of this table.
        """
        self._remark(code, Severity.WARNING, text, where, runs)

    def contradict(self, code: str, text: str, where: str = "", runs: tuple[Run, ...] = ()) -> None:
        """Record something for which `read` refuses the table, unless the user accepts the code."""
        self._remark(code, Severity.ERROR, text, where, runs)

    def _remark(self, code: str, severity: Severity, text: str, where: str, runs: tuple[Run, ...]) -> None:
        self.remarks.append(Remark(code, severity, self.short(text), self.short(where or self.name), runs))

    doubt = warn  # BRIDGE

    def shown(self, row: int, column: int) -> str:
        text = self.cells[row, column]
        return repr(text if len(text) <= 60 else text[:60] + "...") if text else "an empty cell"

    def found(self) -> str:
        if self.headless and len(self.header) > 50:
            return "It has no header. If each column is a trial, head them Choice_1, Choice_2, and so on."
        if self.headless:
            first = listing((f"{i} = {text[:20]!r}" for i, text in enumerate(self.cells[0], 1)), 20)
            return f"It has no header, so give every column by its position. The first row is: {first}."
        return f"Columns found: {listing((name[:60] for name in self.header if name), 40) or 'none'}."

    def keep(self, rows: Array) -> None:
        if not rows.all():
            self.cells, self.lines = self.cells[rows], self.lines[rows]

    def text_of(self, value: object) -> str:
        """A spreadsheet's or DataFrame's value as a cell. Whole numbers lose their `.0`, as ids need."""
        if value is None:
            return ""
        if isinstance(value, float | np.floating):
            if value.is_integer() and abs(float(value)) < 2**53:
                return str(int(value))
            self.exact.add(str(value))
        return str(value).strip()

    def find_row_names(self, first: Sequence[Row]) -> bool:
        """R writes row names without a heading for them."""
        found = any(len(cells) == len(self.header) + 1 and cells[-1] for _, cells in first)
        if found:
            self.header = ["", *self.header]
        return found

    def fill(self, rows: Iterable[Row], naming: Naming) -> None:
        """Take the rows below the header, stopping as soon as a run is past the limit."""
        width = len(self.header)
        if width > MAX_COLUMNS:
            raise InputError(f"{self.name} has {width:,} columns. The limit is {MAX_COLUMNS:,}.")
        found = naming.candidates(self.header)
        run = [i for role in ("participant", "task", "session") for i in found.get(role, [])]
        choice = found[naming.choice][0] if naming.choice in found else None
        lengths: Counter[tuple[str, ...]] = Counter()
        flat: list[str] = []
        lines, padding, heading = [], 0, None if self.headless else self.header[0]
        # Equal cells share one string, which keeps a large file near eight bytes a cell.
        shared: dict[str, str] = {}
        for line, cells in rows:
            if cells[1:width] == self.header[1:] and cells[0].lstrip("\ufeff") == heading:
                continue  # The header again, where files were joined end to end.
            if len(cells) != width:
                padding += max(0, width - len(cells))
                if padding > _MAX_PADDING:
                    raise InputError(f"{self.name} has {width:,} columns, mostly empty. Remove those.")
                cells = cells[:width] + [""] * (width - len(cells))
            if choice is not None and cells[choice]:
                owner = tuple([cells[i] for i in run])
                lengths[owner] += 1
                if lengths[owner] > MAX_TRIALS:
                    raise too_long(f"{self.name}, {self.unit} {line}")
            flat.extend(map(shared.setdefault, cells, cells))
            lines.append(line)
        self.cells = np.array(flat, dtype=object).reshape(len(lines), width)
        self.lines = np.array(lines, dtype=int)


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a run has more than {MAX_TRIALS:,} trials, which is the limit. If it is really several "
        "runs, name the participant, task or session column with columns= (--columns role=name)."
    )


def find_header(rows: Sequence[Row], naming: Naming) -> tuple[int, int]:
    """The score and position of the first row that names the most roles, or else of the first widest."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    scores = [naming.score(cells) if n > 1 else 0 for (_, cells), n in zip(rows, filled, strict=True)]
    return max(scores), int(np.argmax(scores if max(scores) else filled))


def start_at(sheet: Sheet, head: Sequence[Row], position: int, naming: Naming) -> int:
    """Make one of the first rows the header, or find that there is none. Returns where the table starts."""

    def numbers(cells: list[str]) -> int:
        return sum(cell.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdigit() for cell in cells)

    def is_data(cells: list[str]) -> bool:
        return 2 * numbers(cells) >= len(cells) > 1

    best = head[position][1]
    if is_data(best) and naming.score(best) < 2 and "participant" not in map(naming.role_of, best):
        position = next(i for i, (_, cells) in enumerate(head) if is_data(cells))
        # Names that we do not know may stand just above the numbers.
        sheet.headless = position == 0 or len(head[position - 1][1]) < max(2, len(best) - 1)
        position -= 0 if sheet.headless else 1
    line, sheet.header = head[position]
    if sheet.headless:
        sheet.header = [str(i + 1) for i in range(max(len(cells) for _, cells in head))]
    for above, cells in head[:position]:
        if numbers(cells) >= 3 and len(cells) >= sum(map(bool, sheet.header)):
            raise InputError(
                f"{sheet.name}, {sheet.unit} {above} looks like data, but the column names come later, on "
                f"{sheet.unit} {line}. Put them above all the data, or delete what is above them."
            )
    if position:
        sheet.notes.append("Text above the column names was skipped.")
    if any(len(columns) > MAX_TRIALS for columns in naming.matrices(sheet.header).values()):
        raise too_long(sheet.name)
    return position


def frame_sheet(frame: pd.DataFrame, name: str, naming: Naming) -> Sheet:
    sheet = Sheet(name, unit="row", lines=frame.index.to_flat_index().to_numpy())
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = [(level, frame.index.get_level_values(level)) for level in levels] + list(frame.items())
    names = [str(column).strip() for column, _ in columns]
    if naming.matrices(names) and not levels and not isinstance(frame.index, pd.RangeIndex):
        columns, names = [("", frame.index), *columns], ["", *names]  # A matrix's row names are its ids.
    sheet.header = names
    sheet.cells = np.empty((len(frame), len(names)), dtype=object)
    for i, (_, values) in enumerate(columns):
        try:
            codes, distinct = pd.factorize(values)
        except TypeError:  # Cells that hold lists, as PsychoPy's mouse responses do.
            codes, distinct = pd.factorize(values.map(str, na_action="ignore"))
        sheet.cells[:, i] = np.array([*map(sheet.text_of, distinct.to_numpy()), ""], dtype=object)[codes]
    return sheet
