"""The worksheets of Excel and LibreOffice."""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import HEAD_ROWS, Row, Sheet, find_header, likeliest, start_at

_EXCEL_ROWS = 1_048_576


def read_workbook(whole: Sheet, content: bytes, suffix: str, naming: Naming) -> list[Sheet]:
    """Give the worksheets that name enough roles. The others are read no further than their first rows."""
    if suffix in (".xlsx", ".xlsm"):
        import openpyxl  # Unlike calamine, it knows that a 7 is shown as 007.

        book: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        grids = {worksheet.title: _excel_rows(worksheet) for worksheet in book.worksheets}
    else:
        from python_calamine import CalamineWorkbook

        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        grids = {title: _calamine_rows(book, title) for title in book.sheet_names}
    scores = {}
    started = {}
    with closing(book):
        for title, grid in grids.items():
            name = f"{whole.name}, sheet {title!r}" if len(grids) > 1 else whole.name
            sheet = Sheet(name, unit="row", path=whole.path, stem=title.strip())
            rows = _filled_rows(sheet, grid)
            head = list(islice(rows, HEAD_ROWS))
            if head:
                scores[sheet], position = find_header(head, naming)
                started[sheet] = position, head, rows
        sheets = likeliest(whole, scores, "Worksheets", naming)
        for sheet in sheets:
            position, head, rows = started[sheet]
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


def _calamine_rows(book: Any, title: str) -> Iterator[list[Any]]:
    """By default calamine empties a cell with an error such as #REF!, which would pass for a missed trial."""
    from python_calamine import CellError

    worksheet = book.get_sheet_by_name(title, load_merged_cells=False)
    for row in worksheet.to_python(skip_empty_area=False, preserve_errors=True):
        yield [value.value if isinstance(value, CellError) else value for value in row]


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
    is_number = isinstance(cell.value, int | float) and cell.data_type == "n"
    if is_number and cell.value >= 0 and cell.value % 1 == 0 and re.fullmatch("00+", cell.number_format):
        return str(int(cell.value)).zfill(len(cell.number_format))
    return cell.value
