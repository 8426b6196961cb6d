"""Text files and Excel workbooks as sheets."""

import csv
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import Row, Sheet, find_header, start_at
from bayes_dl.data.text import unescaped
from bayes_dl.errors import InputError, listing

MAX_BYTES = 500_000_000
TEXT = (".csv", ".tsv", ".txt", ".dat", ".tab", ".iqdat")
WORKBOOKS = (".xlsx", ".xlsm")
UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".rds", ".rdata", ".mat", ".parquet")
_HEAD_ROWS = 100
_EXCEL_ROWS = 1_048_576


def load(path: Path, naming: Naming) -> list[Sheet]:
    """The tables in a file: one, or for a workbook one for each worksheet that names enough roles."""
    try:
        if not path.is_file():
            raise InputError(f"There is no file or folder {str(path)!r}. Check the name and the folder.")
        _check_size(path, path.stat().st_size, "")
        if path.suffix.lower() in UNREADABLE:
            raise _not_a_table(path)
        return _workbook(path, naming) if path.suffix.lower() in WORKBOOKS else [_text(path, naming)]
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}.") from None


def _check_size(path: Path, size: int, when: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} is {size / 1e6:,.0f} MB{when}, and the limit is {MAX_BYTES / 1e6:,.0f} MB a file. "
            "Remove the columns that are not needed, or split it by participant."
        )


def _not_a_table(path: Path) -> InputError:
    return InputError(f"{path} is not a text table or an .xlsx workbook. Unpack it or save it as CSV UTF-8.")


def _text(path: Path, naming: Naming) -> Sheet:
    sheet = Sheet(str(path), path=path, stem=path.stem.strip())
    # A byte-order mark decides; without one, the first of these that fits.
    encodings = ["utf-8", "windows-1252", "iso-8859-1"]
    encoding = UnicodeDammit(path.read_bytes(), user_encodings=encodings).original_encoding
    if encoding in encodings[1:]:
        sheet.notes.append(f"The text is not UTF-8 and was read as {encoding}; check any accented names.")
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = list(islice(file, _HEAD_ROWS))
            if any("\0" in line for line in lines):
                raise _not_a_table(path)
            lines[:1] = [line.lstrip("\ufeff") for line in lines[:1]]
            sheet.separator, head, position = _layout(sheet, lines, naming)
            start_at(sheet, head, position, naming)
            skipped = head[position][0] - 1
            rows = _rows(sheet, chain(lines[skipped:], file), sheet.separator, skipped, strict=True)
            next(rows)
            first = list(islice(rows, 1))
            # R writes row names without a heading for them.
            row_names = any(len(cells) == len(sheet.header) + 1 and cells[-1] for _, cells in first)
            sheet.header = [""] * row_names + sheet.header
            sheet.fill(_aligned(sheet, chain(first, rows), row_names), naming)
    except UnicodeError:
        raise _not_a_table(path) from None
    if row_names and len(set(sheet.cells[:, 0])) < len(sheet.cells):
        raise InputError(f"{path}: the rows have one more field than the header has names. Add the name.")
    return sheet


def _layout(sheet: Sheet, lines: list[str], naming: Naming) -> tuple[str, list[Row], int]:
    """The separator under which some early row is most like a header, those rows, and its position."""
    layouts = []
    for separator in ",;\t| ":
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
        sheet.cautions.append(
            f"Some lines have fewer fields than the header, and their last cells were taken as empty: "
            f"{listing(short, 5)}."
        )


def _workbook(path: Path, naming: Naming) -> list[Sheet]:
    import openpyxl  # Slow to import, and most files are text.

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # Styles and extensions that it drops.
            with zipfile.ZipFile(file) as archive:
                _check_size(path, sum(item.file_size for item in archive.infolist()), " once unpacked")
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                return _worksheets(path, book.worksheets, naming)
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:  # A damaged workbook fails in zlib, XML or openpyxl, each in its own way.
        raise InputError(
            f"{path} is empty, damaged, password-protected or not an Excel workbook ({error}). "
            "Open it in Excel and save it again, as .xlsx or CSV UTF-8."
        ) from None


def _worksheets(path: Path, worksheets: list[Any], naming: Naming) -> list[Sheet]:
    started = []
    for worksheet in worksheets:
        name = f"{path}, sheet {worksheet.title!r}" if len(worksheets) > 1 else str(path)
        sheet = Sheet(name, unit="row", path=path, stem=worksheet.title.strip())
        rows = _worksheet_rows(sheet, worksheet)
        if head := list(islice(rows, _HEAD_ROWS)):
            started.append((*find_header(head, naming), sheet, head, rows))
    if not started:
        raise InputError(f"{path} is empty. Export it again.")
    best = max(score for score, *_ in started)
    sheets, skipped = [], []
    for score, position, sheet, head, rows in started:
        if score < min(best, 3):
            skipped.append(repr(sheet.stem))
            continue
        start_at(sheet, head, position, naming)
        sheet.fill(chain(head[position + 1 :], rows), naming)
        sheets.append(sheet)
    if len(sheets) == 1:
        sheets[0].stem = path.stem.strip()
    if skipped:
        sheets[0].notes.append(f"Worksheets without the needed columns were skipped: {listing(skipped)}.")
    return sheets


def _worksheet_rows(sheet: Sheet, worksheet: Any) -> Iterator[Row]:
    worksheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    for line, row in enumerate(islice(worksheet.iter_rows(), _EXCEL_ROWS), 1):
        cells = [sheet.text_of(cell.value) for cell in row]
        for i, cell in enumerate(row):
            # An id that Excel shows as 007 is often the number 7 with the format 000.
            if cells[i].isdigit() and cell.data_type == "n" and re.fullmatch("00+", cell.number_format):
                cells[i] = cells[i].zfill(len(cell.number_format))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells
