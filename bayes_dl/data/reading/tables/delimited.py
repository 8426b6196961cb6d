"""Text with a row on each line."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from bs4 import UnicodeDammit

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import HEAD_ROWS, NoTable, Row, Sheet, find_header, start_at
from bayes_dl.data.text import unescaped
from bayes_dl.errors import InputError, listing

# A byte-order mark decides; without one, the first of these that fits.
_ENCODINGS = ["utf-8", "windows-1252", "iso-8859-1"]


class _Layout(NamedTuple):
    """The first rows of a file under one separator, with the score and position of the likeliest header."""

    separator: str
    head: list[Row]
    score: int
    position: int

    @property
    def is_regular(self) -> bool:
        """Whether the separator cuts nearly every row, from the very first, into equally many fields."""
        widths = [len(cells) for _, cells in self.head]
        return widths[0] > 1 and widths.count(widths[0]) > 0.9 * len(widths)

    @property
    def merit(self) -> tuple[float, float]:
        if self.separator != " ":
            return self.score, len(self.head[self.position][1])
        # Any title splits at its spaces, so spaces are the last resort.
        return min(self.score, 1.5), 1.5


def read_delimited(sheet: Sheet, content: bytes, naming: Naming) -> Sheet:
    """Fill a sheet from a text file's bytes."""
    encoding = UnicodeDammit(content, user_encodings=_ENCODINGS).original_encoding
    if encoding in _ENCODINGS[1:]:
        sheet.note(f"The text is not UTF-8 and was read as {encoding}; check any accented names.")
    file = io.TextIOWrapper(io.BytesIO(content), encoding=encoding, newline="")
    lines = list(islice(file, HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    if lines:
        lines[0] = lines[0].lstrip("\ufeff")
    if lines and lines[0].startswith("*** Header Start ***"):
        raise NoTable(
            f"{sheet.name} is E-Prime's log, and not a table. Open the .edat file in E-DataAid (join several "
            "with E-Merge first), and export it as tab-separated text."
        )
    layout = _best_layout(sheet, lines, naming)
    sheet.separator = layout.separator
    position = start_at(sheet, layout.head, layout.position, naming)
    skipped = layout.head[position][0] - 1
    rows = _rows(sheet, chain(lines[skipped:], file), sheet.separator, skipped, strict=True)
    try:
        first = list(islice(rows, 0 if sheet.headless else 1, 2))
        has_row_names = sheet.find_row_names(first)
        sheet.fill(_aligned(sheet, chain(first, rows), has_row_names), naming)
    except InputError as error:
        if naming.score(sheet.header) > 1:
            raise
        raise NoTable(error) from None
    if has_row_names and len(set(sheet.cells[:, 0])) < len(sheet.cells):
        raise InputError(
            f"{sheet.name}: the rows have one more field than the header has names. Add the name."
        )
    return sheet


def _best_layout(sheet: Sheet, lines: list[str], naming: Naming) -> _Layout:
    """Find the separator under which some early row is most like a header."""
    layouts: list[_Layout] = []
    for separator in ",;\t| ":
        if separator == " " and any(layout.is_regular for layout in layouts):
            break  # The spaces are within the cells.
        if separator != " " and not any(separator in line for line in lines):
            continue
        head: list[Row] = []
        with suppress(InputError):  # The wrong separator can make nonsense of the quotes.
            head.extend(_rows(sheet, (line[:1_000_000] for line in lines), separator, 0, strict=False))
        if head:
            layouts.append(_Layout(separator, head, *find_header(head, naming)))
    if not layouts:
        raise InputError(f"{sheet.name} is empty or holds no table. Export it again.")
    return max(layouts, key=lambda layout: layout.merit)


def _rows(sheet: Sheet, lines: Iterable[str], separator: str, skipped: int, *, strict: bool) -> Iterator[Row]:
    """Yield the rows that are not blank, each with the line on which it starts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = skipped + 1
    try:
        for fields in reader:
            cells = [unescaped(cell).strip() if "'" in cell else cell.strip() for cell in fields]
            if any(cells) and cells != ["\x1a"]:  # Old programs end a file with Ctrl-Z.
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{sheet.name}, line {line} cannot be split into cells ({error}). Look for a stray quotation "
            "mark."
        ) from None


def _aligned(sheet: Sheet, rows: Iterable[Row], has_row_names: bool) -> Iterator[Row]:
    """Pass the rows on, but refuse one whose cells may have slid under the wrong names."""
    width = len(sheet.header)
    first: list[str] = []
    short = []
    for line, cells in rows:
        first = first or cells
        if len(cells) > width:
            # Empty fields past the header are harmless, unless an empty last column was pushed there.
            is_pushed = len(cells) != len(first) and not any(first[width - 1 :])
            if is_pushed or any(cells[width:]):
                raise _misaligned(sheet, line, cells)
        elif len(cells) < width:
            if has_row_names or sheet.separator == " ":
                raise _misaligned(sheet, line, cells)
            if sheet.header[len(cells)]:
                short.append(line)
        yield line, cells
    if short:
        sheet.warn(
            "short_lines",
            "Some lines have fewer fields than the header, and their last cells were taken as empty: "
            f"{listing(short, 5)} in {sheet.name}.",
        )


def _misaligned(sheet: Sheet, line: int, cells: list[str]) -> InputError:
    return InputError(
        f"{sheet.name}, line {line} has {len(cells)} fields where {len(sheet.header)} are expected. Look for "
        f"a missing cell, or for {sheet.separator!r} inside a number or text that has no quotes."
    )
