"""Text with a row on each line."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from bs4 import UnicodeDammit

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import HEAD_ROWS, NoTable, Row, Sheet, find_header, start_at
from bayes_dl.data.text import unescaped
from bayes_dl.errors import InputError, listing


def read_delimited(sheet: Sheet, content: bytes, naming: Naming) -> Sheet:
    # A byte-order mark decides; without one, the first of these that fits.
    encodings = ["utf-8", "windows-1252", "iso-8859-1"]
    encoding = UnicodeDammit(content, user_encodings=encodings).original_encoding
    if encoding in encodings[1:]:
        sheet.notes.append(f"The text is not UTF-8 and was read as {encoding}; check any accented names.")
    file = io.TextIOWrapper(io.BytesIO(content), encoding=encoding, newline="")
    lines = list(islice(file, HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise UnicodeError
    lines[:1] = [line.lstrip("\ufeff") for line in lines[:1]]
    if lines and lines[0].startswith("*** Header Start ***"):
        raise NoTable(
            f"{sheet.name} is E-Prime's log, and not a table. Open the .edat file in E-DataAid (join several "
            "with E-Merge first), and export it as tab-separated text."
        )
    sheet.separator, head, position = _layout(sheet, lines, naming)
    position = start_at(sheet, head, position, naming)
    skipped = head[position][0] - 1
    rows = _rows(sheet, chain(lines[skipped:], file), sheet.separator, skipped, strict=True)
    try:
        first = list(islice(rows, 0 if sheet.headless else 1, 2))
        row_names = sheet.find_row_names(first)
        sheet.fill(_aligned(sheet, chain(first, rows), row_names), naming)
    except InputError as error:
        raise (error if naming.score(sheet.header) > 1 else NoTable(error)) from None
    if row_names and len(set(sheet.cells[:, 0])) < len(sheet.cells):
        raise InputError(
            f"{sheet.name}: the rows have one more field than the header has names. Add the name."
        )
    return sheet


def _layout(sheet: Sheet, lines: list[str], naming: Naming) -> tuple[str, list[Row], int]:
    """The separator under which some early row is most like a header, those rows, and its position."""
    layouts = []
    for separator in [mark for mark in ",;\t|" if any(mark in line for line in lines)] + [" "]:
        head: list[Row] = []
        with suppress(InputError):  # The wrong separator can make nonsense of the quotes.
            head.extend(_rows(sheet, (line[:1_000_000] for line in lines), separator, 0, strict=False))
        if head:
            score, position = find_header(head, naming)
            width = len(head[position][1])
            # Any title splits at its spaces, so spaces are the last resort.
            merit = (min(score, 1.5), 1.5) if separator == " " else (score, width)
            layouts.append((merit, separator, head, position))
    if not layouts:
        raise InputError(f"{sheet.name} is empty or holds no table. Export it again.")
    return max(layouts, key=lambda layout: layout[0])[1:]


def _rows(sheet: Sheet, lines: Iterable[str], separator: str, skipped: int, *, strict: bool) -> Iterator[Row]:
    """The rows that are not blank, each with the line on which it starts."""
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


def _aligned(sheet: Sheet, rows: Iterable[Row], row_names: bool) -> Iterator[Row]:
    """Refuse rows whose cells may have slid under the wrong names."""
    width, first, short = len(sheet.header), None, []
    for line, cells in rows:
        first = first or cells
        if len(cells) != width:
            # Empty fields past the header are harmless, unless an empty last column was pushed there.
            pushed = len(cells) != len(first) and not any(first[width - 1 :])
            if (any(cells[width:]) or pushed) if len(cells) > width else row_names or sheet.separator == " ":
                raise InputError(
                    f"{sheet.name}, line {line} has {len(cells)} fields where {width} are expected. Look for "
                    f"a missing cell, or for {sheet.separator!r} inside a number or text that has no quotes."
                )
            if len(cells) < width and sheet.header[len(cells)]:
                short.append(line)
        yield line, cells
    if short:
        sheet.warn(
            "short_lines",
            f"Some lines have fewer fields than the header, and their last cells were taken as empty: "
            f"{listing(short, 5)}.",
        )
