"""A file of any format as sheets, each format by its own library."""

import bz2
import gzip
import io
import json
import lzma
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import HEAD_ROWS, NoTable, Row, Sheet, find_header, start_at
from bayes_dl.data.reading.tables.delimited import read_delimited
from bayes_dl.data.reading.tables.nested import sheets_in
from bayes_dl.errors import InputError, listing

MAX_BYTES = 500_000_000
TEXT = (".csv", ".tsv", ".txt", ".dat", ".tab", ".iqdat")
EXCEL = (".xlsx", ".xlsm", ".xls")
OTHERS = (".ods", ".xlsb", ".gz", ".json", ".rda", ".rdata", ".rds", ".sav", ".mat")
_NOT_READ = {
    r"\.(edat|emrg)\d?": "E-Prime's own file. Export it from E-DataAid as tab-separated text",
    r"\.psydat": "PsychoPy's own file. Use the .csv that it saves beside it",
    r"\.dta": "a Stata file. Export it with `export delimited`",
    r"\.sas7bdat": "a SAS file. Export it with PROC EXPORT as CSV",
    r"\.numbers": "an Apple Numbers file. Export it from Numbers as CSV",
    r"\.(jasp|omv)": "a JASP or jamovi file. Export its data as CSV",
    r"\.(parquet|feather|pkl|pickle|h5)": "for pandas to open. Give the DataFrame, or save it with to_csv",
    r"\.(zip|7z|rar|tar|jrzip)": "an archive. Unpack it, and give the folder",
}
_PACKED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_JSON = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
_EXCEL_ROWS = 1_048_576


def load(path: Path, naming: Naming) -> list[Sheet]:
    """The tables in a file: one, or each worksheet or variable that names enough roles."""
    plain = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    suffix, whole = plain.suffix.lower(), Sheet(str(path), path=path, stem=plain.stem.strip())
    try:
        if not path.is_file():
            raise InputError(f"There is no file or folder {str(path)!r}. Check the name and the folder.")
        for pattern, advice in _NOT_READ.items():
            if re.fullmatch(pattern, suffix):
                raise NoTable(f"{path} is {advice}.")
        content = _unpacked(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of styles, classes and extensions that the libraries drop.
            if suffix in (*EXCEL, ".ods", ".xlsb"):
                return _workbook(whole, content, suffix, naming)
            if suffix in OTHERS or _JSON.match(content):
                found = sheets_in(_variables(path, content, suffix), whole, naming)
                return _best(whole, [(naming.score(sheet.header), sheet) for sheet in found], "Variables")
        return [read_delimited(whole, content, naming)]
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(
            f"{path} needs a package: pip install {error.name}. Or save it as CSV UTF-8."
        ) from None
    except Exception as error:  # A damaged file fails in each library in its own way.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
        if isinstance(error, UnicodeError) and suffix not in EXCEL + OTHERS:
            raise NoTable(
                f"{path} is not a text table, or a format that we know. Save it as CSV UTF-8."
            ) from None
        kind = "an Excel workbook" if suffix in EXCEL else f"what {path.suffix} stands for"
        raise InputError(
            f"{path} is empty, damaged, password-protected or not {kind} ({error}). Open it in its own "
            "program and save it again, best as CSV UTF-8."
        ) from None


def _check_size(path: object, size: int, when: str = " once unpacked") -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} is at least {size / 1e6:,.0f} MB{when}, and the limit is {MAX_BYTES / 1e6:,.0f} MB a "
            "file. Remove the columns that are not needed, or split it by participant."
        )


def _unpacked(path: Path) -> bytes:
    _check_size(path, path.stat().st_size, "")
    content = path.read_bytes()
    while opener := next((opener for mark, opener in _PACKED.items() if content.startswith(mark)), None):
        content = opener(io.BytesIO(content)).read(MAX_BYTES + 1)
        _check_size(path, len(content))
    if content.startswith(b"PK\3\4"):
        _check_size(path, sum(item.file_size for item in zipfile.ZipFile(io.BytesIO(content)).infolist()))
    return content


def _variables(path: Path, content: bytes, suffix: str) -> object:
    """What R, SPSS, MATLAB or JSON holds. Their libraries are slow to import, and most files are text."""
    if suffix in (".rda", ".rdata", ".rds"):
        import rdata

        return rdata.read_rda(io.BytesIO(content), default_encoding="utf-8")
    if suffix == ".sav":
        import pyreadstat

        about = pyreadstat.read_sav(io.BytesIO(content), metadataonly=True)[1]
        _check_size(path, (about.number_rows or 0) * sum(about.variable_storage_width.values()))
        return pyreadstat.read_sav(io.BytesIO(content))[0]
    if suffix == ".mat":
        from scipy.io import loadmat

        if content.startswith(b"MATLAB 7.3"):
            raise InputError(f"{path} is in MATLAB's format 7.3. Save it with '-v7', or use writetable.")
        _check_matlab_size(path, content)
        return {k: v for k, v in loadmat(io.BytesIO(content), simplify_cells=True).items() if k[:2] != "__"}
    # JATOS puts one result after another.
    text, documents, at = content.decode("utf-8-sig"), [], 0
    while start := re.compile(r"\S").search(text, at):
        document, at = json.JSONDecoder().raw_decode(text, start.start())
        documents.append(document)
    return documents[0] if len(documents) == 1 else documents


def _check_matlab_size(path: Path, content: bytes) -> None:
    """After 128 bytes, each variable has a type and a length. Type 15 is packed, and starts with its own."""
    at, size, tag = 128, 0, struct.Struct("<II" if content[126:128] == b"IM" else ">II")
    while content.startswith(b"MATLAB") and at + 8 < len(content):
        kind, length = tag.unpack_from(content, at)
        if kind == 15:
            size += tag.unpack(zlib.decompressobj().decompress(content[at + 8 : at + 4096], 8))[1]
        at += 8 + length
    _check_size(path, size)


def _best(whole: Sheet, scored: list[tuple[int, Sheet]], kind: str) -> list[Sheet]:
    if not scored:
        raise InputError(f"{whole.name} is empty. Export it again.")
    enough = min(3, max(score for score, _ in scored))
    sheets = [sheet for score, sheet in scored if score >= enough]
    if skipped := [repr(sheet.stem) for score, sheet in scored if score < enough]:
        sheets[0].notes.append(f"{kind} without the needed columns were skipped: {listing(skipped)}.")
    if len(sheets) == 1:
        sheets[0].stem = whole.stem
    return sheets


def _workbook(whole: Sheet, content: bytes, suffix: str, naming: Naming) -> list[Sheet]:
    if suffix in (".xlsx", ".xlsm"):
        import openpyxl  # Unlike calamine, it knows that a 7 is shown as 007.

        book: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        grids = {worksheet.title: _excel_rows(worksheet) for worksheet in book.worksheets}
    else:
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        worksheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
        grids = {worksheet.name: iter(worksheet.to_python(skip_empty_area=False)) for worksheet in worksheets}
    started = {}
    with closing(book):
        for title, grid in grids.items():
            name = f"{whole.name}, sheet {title!r}" if len(grids) > 1 else whole.name
            sheet = Sheet(name, unit="row", path=whole.path, stem=title.strip())
            rows = _filled_rows(sheet, grid)
            if head := list(islice(rows, HEAD_ROWS)):
                started[sheet] = (*find_header(head, naming), head, rows)
        sheets = _best(whole, [(score, sheet) for sheet, (score, *_) in started.items()], "Worksheets")
        for sheet in sheets:
            _, position, head, rows = started[sheet]
            position = start_at(sheet, head, position, naming)
            body = head[position if sheet.headless else position + 1 :]
            if naming.matrices(sheet.header):
                sheet.find_row_names(body[:1])
            sheet.fill(chain(body, rows), naming)
    return sheets


def _filled_rows(sheet: Sheet, grid: Iterator[list[Any]]) -> Iterator[Row]:
    for line, values in enumerate(grid, 1):
        cells = list(map(sheet.text_of, values))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _excel_rows(worksheet: Any) -> Iterator[list[Any]]:
    worksheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    # A cell with nothing but a format may lie thousands of columns past the table.
    top = worksheet.iter_rows(max_row=2 * HEAD_ROWS, values_only=True)
    width = max((i for row in top for i, value in enumerate(row, 1) if value is not None), default=None)
    before = None
    for row in islice(worksheet.iter_rows(max_col=width), _EXCEL_ROWS):
        # All absent rows are one and the same object.
        yield [] if row is before else list(map(_as_shown, row))
        before = row


def _as_shown(cell: Any) -> object:
    """An id that Excel shows as 007 is often the number 7 with the format 000."""
    whole = (
        isinstance(cell.value, int | float) and cell.data_type == "n" and cell.value >= 0 == cell.value % 1
    )
    if whole and re.fullmatch("00+", cell.number_format):
        return str(int(cell.value)).zfill(len(cell.number_format))
    return cell.value
