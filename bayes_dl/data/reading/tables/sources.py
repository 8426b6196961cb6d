"""Everything that `read` accepts, as a list of prepared sheets with a row for each trial."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.preparation import Preparation
from bayes_dl.data.reading.sheet import Sheet, frame_sheet
from bayes_dl.data.reading.tables.folders import Contents, Folder
from bayes_dl.data.reading.tables.formats import load
from bayes_dl.data.reading.tables.matrices import is_index, is_wide, lengthen, name_columns
from bayes_dl.errors import InputError

type Table = str | PathLike[str] | pd.DataFrame
type Source = Table | Sequence[Table] | Mapping[str, Table | Sequence[Table]]


@dataclass
class Loader:
    """Turns sources into sheets.

    Attributes:
        others: The user's other tables, such as that of covariates, which a folder's search passes over.
    """

    conventions: Conventions
    preparation: Preparation
    decimal_mark: str | None
    others: Sequence[Table | None]

    def gather(self, source: Source) -> Contents:
        """Give each table of trials, with its label if it has one."""
        contents = Contents()
        labelled = source.items() if isinstance(source, Mapping) else [(None, source)]
        for name, tables in labelled:
            label = "" if name is None else str(name).strip()
            if name is not None and not label:
                raise InputError("A label is empty. Give each file a name, as in igt=study.csv.")
            is_several = isinstance(tables, Sequence | Iterator) and not isinstance(tables, str | bytes)
            items: Any = tables if is_several else [tables]
            for sheet in self._sheets(list(items), label, contents):
                sheet.label = label
                contents.sheets.append(sheet)
        if not contents.sheets:
            raise InputError("No files were given. Give at least one.")
        self.preparation.check_effect()
        contents.sheets = [sheet for sheet in contents.sheets if not sheet.is_left_out]
        return contents

    def _sheets(self, items: list[Table], label: str, contents: Contents) -> list[Sheet]:
        """Give the tables under one label, and put what else folders hold in `contents`."""
        naming = self.conventions.naming
        sheets = []
        for i, item in enumerate(items, 1):
            if isinstance(item, pd.DataFrame):
                title = f"DataFrame {i}" if len(items) > 1 else "The DataFrame"
                sheet = frame_sheet(item, f"{title} of {label!r}" if label else title, naming)
                sheets.append(self._prepared(sheet))
            elif os.path.isdir(_path(item)):  # noqa: PTH112 (Path.is_dir raises if it may not look.)
                others = [_path(table) for table in self.others if isinstance(table, str | PathLike)]
                found = Folder(_path(item), self._load, naming, self.preparation.pattern, others).read()
                sheets += found.sheets
                contents.skipped += found.skipped
                contents.people += found.people
                contents.advice = contents.advice or found.advice
            else:
                sheets += self._load(_path(item))
        if not sheets:
            raise InputError(f"No files were given{f' for {label!r}' if label else ''}. Give at least one.")
        sheets = lengthen([_with_joined_columns(sheet, naming) for sheet in sheets], naming)
        for sheet in sheets:
            if not sheet.is_prepared:
                self.preparation.apply(sheet)
        return sheets

    def _load(self, path: Path, in_bids_dataset: bool = False) -> list[Sheet]:
        sheets = load(path, self.conventions.naming)
        for sheet in sheets:
            name_columns(sheet, self.conventions.naming)
            self.preparation.add_fields(sheet, in_bids_dataset=in_bids_dataset)
            if in_bids_dataset:
                sheet.decimal_mark = "."  # As the standard prescribes.
        return list(map(self._prepared, sheets))

    def _prepared(self, sheet: Sheet) -> Sheet:
        """Matrices are prepared later, once they have a row for each trial."""
        sheet.decimal_mark = self.decimal_mark or sheet.decimal_mark
        if not is_wide(sheet, self.conventions.naming) and not is_index(sheet):
            self.preparation.apply(sheet)
        _drop_qualtrics_headings(sheet)
        return sheet if sheet.is_left_out else self.conventions.reshape(sheet)


def single_table(table: Table, naming: Naming, what: str) -> Sheet:
    """Read a second table, such as that of the covariates."""
    if isinstance(table, pd.DataFrame):
        sheets = [frame_sheet(table, f"The DataFrame of {what}", naming)]
    else:
        sheets = [] if _path(table).is_dir() else load(_path(table), naming)
    if len(sheets) != 1:
        raise InputError(f"The {what} must be one table, and {table} is not. Save them as one CSV file.")
    return _with_joined_columns(sheets[0], naming)


def _drop_qualtrics_headings(sheet: Sheet) -> None:
    """Below the names, Qualtrics writes a row of the questions' texts and one of its own ids."""
    for row, cells in enumerate(sheet.cells[:2]):
        if cells[0].startswith('{"ImportId"'):
            sheet.take(np.arange(row + 1, len(sheet.cells)))
            sheet.note("Qualtrics' further rows of headings were skipped.")


def _with_joined_columns(sheet: Sheet, naming: Naming) -> Sheet:
    """Add the columns that are made of two, as `participant=Group+Subject` asks."""
    for name in naming.given.values():
        if not name or "+" not in name or name in sheet.header:
            continue
        found = [Naming(given={"": piece.strip()}).named("", sheet.header) for piece in name.split("+")]
        if any(len(columns) != 1 for columns in found):
            continue
        pieces = list(map(tuple, sheet.cells[:, [columns[0] for columns in found]]))
        joined = np.array(["_".join(row) if all(row) else "" for row in pieces], dtype=object)
        if len(set(joined) - {""}) < len(set(filter(all, pieces))):
            raise InputError(
                f"{sheet.name}: joined by _, different values of {name} become one. Rename them."
            )
        sheet.add_column(name, joined)
    return sheet


def _path(item: object) -> Path:
    if not isinstance(item, str | PathLike) or not str(item):
        kind = "an empty name" if isinstance(item, str) else type(item).__name__
        raise InputError(f"Cannot read {kind}. Give a path, a list of paths, a folder or a DataFrame.")
    return Path(item).expanduser() if str(item).startswith(("~/", "~\\")) else Path(item)
