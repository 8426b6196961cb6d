"""A table as cells of text that know where they came from. Every kind of source becomes one of these."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import Run
from bayes_dl.data.reading.naming import Naming, column_option
from bayes_dl.data.trials import MAX_TRIALS
from bayes_dl.errors import InputError, Severity, listing

# The header is sought among so many first rows.
HEAD_ROWS = 100
MAX_COLUMNS = 50_000
# Rows that stop short of the header are padded, which a small file could turn into any amount of memory.
_MAX_PADDING = 50_000_000

# The number of a line, and its cells.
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
    """One table.

    Attributes:
        name: What an error calls it.
        cells: (row, column), stripped of surrounding space, and "" where empty.
        lines: What a message calls each row, after the word in `unit`.
        short_path: What notes call its file, if its name alone would not tell it from others.
        stem: The participant, if no column gives one.
        id_advice: What to do if neither a column nor `stem` gives one.
        is_one_person: Whether its place among the folders says that it is one person's.
        segment: Its place among the files that are joined into one run, if it is one of them.
        decimal_mark: The user's, if they gave one.
        exact: Cells that the source held as numbers, so that their point is surely a decimal point.
        label: The user's label for the file.
        headless: Whether the file has no column names, so that `header` holds positions.
        is_prepared: Whether `rows` and `derive` have been applied. `is_left_out` says that they kept no row.
        origin: For a table that was rearranged, where the cell of a line and a column was before.
    """

    name: str
    header: list[str] = field(default_factory=list)
    cells: Array = field(default_factory=lambda: np.empty((0, 0), dtype=object))
    lines: Array = field(default_factory=lambda: np.empty(0, dtype=int))
    unit: str = "line"
    path: Path | None = None
    short_path: str = ""
    stem: str | None = None
    id_advice: str = ""
    is_one_person: bool = False
    segment: int | None = None
    separator: str = ""
    decimal_mark: str | None = None
    exact: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    label: str = ""
    headless: bool = False
    is_prepared: bool = False
    is_left_out: bool = False
    origin: Callable[[int, int], str] | None = None

    def place(self, row: int, column: int | None = None) -> str:
        """Say where a row or a cell is."""
        if self.origin:
            return self.origin(int(self.lines[row]), column or 0)
        where = f"{self.name}, {self.unit} {self.lines[row]}"
        return where if column is None else f"{where}, column {self.header[column]!r}"

    def short(self, text: str) -> str:
        """Shorten the file's path in a text. Issues go into reports, which should not say where files lie."""
        return text.replace(str(self.path), self.short_path or self.path.name) if self.path else text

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

    def shown(self, row: int, column: int) -> str:
        """Quote a cell for a message."""
        text = self.cells[row, column]
        return repr(text if len(text) <= 60 else text[:60] + "...") if text else "an empty cell"

    def found(self) -> str:
        """Say which columns there are."""
        if not self.headless:
            return f"Columns found: {listing((name[:60] for name in self.header if name), 40) or 'none'}."
        if len(self.header) > 50:
            return f"It has no header. {MATRIX_ADVICE}"
        first = listing((f"{i} = {text[:20]!r}" for i, text in enumerate(self.cells[:1].ravel(), 1)), 20)
        return f"It has no header, so give every column by its position. The first row is: {first}."

    def keep(self, rows: Array) -> None:
        """Keep the rows of a Boolean mask."""
        if not rows.all():
            self.take(rows)

    def take(self, rows: Array) -> None:
        """Keep these rows, in this order."""
        self.cells = self.cells[rows]
        self.lines = self.lines[rows]

    def add_column(self, name: str, cells: Array | str) -> None:
        """Add a column at the right, so that positions stay as they were. One text fills every row."""
        column = np.broadcast_to(np.asarray(cells, dtype=object), len(self.cells))
        self.header = [*self.header, name]
        self.cells = np.column_stack([self.cells, column])

    def text_of(self, value: object) -> str:
        """Turn a value into a cell's text. Whole numbers lose their `.0`, as ids need."""
        if value is None:
            return ""
        if isinstance(value, float | np.floating):
            if value.is_integer() and abs(float(value)) < 2**53:
                return str(int(value))
            self.exact.add(str(value))
        return str(value).strip()

    def find_row_names(self, first: Sequence[Row]) -> bool:
        """Give the row names a heading, if the first rows have them. R writes them without one."""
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
        # Expressions may yet split the rows into runs, or drop most of them.
        choice = found[naming.choice][0] if naming.choice in found and not naming.mentioned else None
        first_name = None if self.headless else self.header[0]
        other_names = self.header[1:]
        lengths: Counter[tuple[str, ...]] = Counter()
        flat: list[str] = []
        lines = []
        padding = 0
        # Equal cells share one string, which keeps a large file near eight bytes a cell.
        shared: dict[str, str] = {}
        for line, cells in rows:
            if cells[0].lstrip("\ufeff") == first_name and cells[1:width] == other_names:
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


MATRIX_ADVICE = (
    "Matrices are read if they are named for what they hold, such as choices and outcomes. Say whether "
    f"people are their rows or their columns, with {column_option('participant', 'rows')} or 'columns'."
)


def too_long(place: str) -> InputError:
    return InputError(
        f"{place}: a run has more than {MAX_TRIALS:,} trials, which is the limit. If it is really several "
        "runs, name the participant, task or session column with columns= (--columns role=name)."
    )


def _count_numbers(cells: list[str]) -> int:
    return sum(cell.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdigit() for cell in cells)


def _is_data(cells: list[str]) -> bool:
    return len(cells) > 1 and 2 * _count_numbers(cells) >= len(cells)


def find_header(rows: Sequence[Row], naming: Naming) -> tuple[int, int]:
    """Give the score and position of the first row that names the most roles, or else of the first widest."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    scores = [naming.score(cells) if n > 1 else 0 for (_, cells), n in zip(rows, filled, strict=True)]
    best = int(np.argmax(scores))
    widest = int(np.argmax(filled))
    # One known word among numbers, below a full row of words, is a value such as the event "response".
    is_value = widest < best and _count_numbers(rows[best][1]) > 0 == _count_numbers(rows[widest][1])
    if scores[best] == 0 or (scores[best] == 1 and is_value):
        return 0, widest
    return scores[best], best


def start_at(sheet: Sheet, head: Sequence[Row], position: int, naming: Naming) -> int:
    """Make one of the first rows the header, or find that there is none. Returns where the table starts."""
    best = head[position][1]
    has_ids = any(naming.role_of(cell) == "participant" for cell in best)
    if _is_data(best) and naming.score(best) < 2 and not has_ids:
        position = next(i for i, (_, cells) in enumerate(head) if _is_data(cells))
        # Names that we do not know may stand just above the numbers.
        sheet.headless = position == 0 or len(head[position - 1][1]) < max(2, len(best) - 1)
        if not sheet.headless:
            position -= 1
    line, sheet.header = head[position]
    if sheet.headless:
        sheet.header = [str(i + 1) for i in range(max(len(cells) for _, cells in head))]
    for above, cells in head[:position]:
        if _count_numbers(cells) >= 3 and len(cells) >= sum(map(bool, sheet.header)):
            raise InputError(
                f"{sheet.name}, {sheet.unit} {above} looks like data, but the column names come later, on "
                f"{sheet.unit} {line}. Put them above all the data, or delete what is above them."
            )
    if position:
        sheet.note("Text above the column names was skipped.")
    if any(len(columns) > MAX_TRIALS for columns in naming.matrices(sheet.header).values()):
        raise too_long(sheet.name)
    return position


def likeliest(whole: Sheet, scores: Mapping[Sheet, int], kind: str, naming: Naming) -> list[Sheet]:
    """Pick, among the tables of one file, those whose headers name enough roles.

    Args:
        kind: What the file's format calls them, such as "Worksheets".
    """
    if not scores:
        raise InputError(f"{whole.name} is empty. Export it again.")
    enough = min(3, max(scores.values()))
    sheets = [sheet for sheet, score in scores.items() if score >= enough]
    # Matrices that are named for what they hold have no header to go by.
    matrices = [sheet for sheet in scores if naming.event_of((sheet.stem or "").rpartition(".")[2])]
    if len(matrices) > 1 and enough < 2:
        sheets = matrices
    skipped = [repr(sheet.stem) for sheet in scores if sheet not in sheets]
    if skipped:
        sheets[0].note(f"{kind} without the needed columns were skipped: {listing(skipped)}.")
    if len(sheets) == 1:
        sheets[0].stem = whole.stem
    return sheets


def frame_sheet(frame: pd.DataFrame, name: str, naming: Naming) -> Sheet:
    """Turn a DataFrame into a sheet. Levels of its index that have names are columns too."""
    sheet = Sheet(name, unit="row", lines=frame.index.to_flat_index().to_numpy())
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    columns = [(level, frame.index.get_level_values(level)) for level in levels] + list(frame.items())
    is_matrix = naming.matrices(str(column).strip() for column, _ in columns)
    if is_matrix and not levels and not isinstance(frame.index, pd.RangeIndex):
        columns.insert(0, ("", frame.index))  # A matrix's row names are its ids.
    sheet.header = [str(column).strip() for column, _ in columns]
    sheet.cells = np.empty((len(frame), len(columns)), dtype=object)
    for i, (_, values) in enumerate(columns):
        try:
            codes, distinct = pd.factorize(values)
        except TypeError:  # Cells that hold lists, as PsychoPy's mouse responses do.
            codes, distinct = pd.factorize(values.map(str, na_action="ignore"))
        sheet.cells[:, i] = np.array([*map(sheet.text_of, distinct.to_numpy()), ""], dtype=object)[codes]
    return sheet
