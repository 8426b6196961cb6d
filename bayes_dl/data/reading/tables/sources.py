"""Everything that `read` accepts, as a list of sheets."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_dl.data.reading.cells import code_of, each
from bayes_dl.data.reading.naming import Naming, option
from bayes_dl.data.reading.sheet import NoTable, Sheet, frame_sheet
from bayes_dl.data.reading.tables.formats import EXCEL, OTHERS, TEXT, load
from bayes_dl.data.reading.tables.matrices import is_index, lengthen
from bayes_dl.errors import InputError, listing

type Table = str | PathLike[str] | pd.DataFrame
type Source = Table | Sequence[Table] | Mapping[str, Table | Sequence[Table]]

# In a results folder, this file lists the files that we wrote.
MANIFEST = "bayes-dl.json"
_PROSE = re.compile(r"read_?me|licen[cs]e|citation|codebook|notes?$", re.IGNORECASE)


def gather(source: Source, naming: Naming, covariates: Table | None) -> tuple[list[Sheet], list[str]]:
    """Each table of trials with its label, if it has one, and notes on the files that were left out."""
    labelled: list[Sheet] = []
    skipped: list[str] = []
    second_table = _path(covariates) if isinstance(covariates, str | PathLike) else None
    for name, tables in source.items() if isinstance(source, Mapping) else [(None, source)]:
        label = None if name is None else str(name).strip()
        if label == "":
            raise InputError("A label is empty. Give each file a name, as in igt=study.csv.")
        several = isinstance(tables, Sequence | Iterator) and not isinstance(tables, str | bytes)
        items = list(tables) if several else [tables]  # type: ignore[arg-type]
        sheets = []
        for i, item in enumerate(items, 1):
            if isinstance(item, pd.DataFrame):
                title = f"DataFrame {i}" if len(items) > 1 else "The DataFrame"
                sheets.append(frame_sheet(item, title if label is None else f"{title} of {label!r}", naming))
            elif os.path.isdir(path := _path(item)):  # noqa: PTH112 (Path.is_dir raises if it may not look.)
                sheets += _folder(path, naming, second_table, skipped)
            else:
                sheets += load(path, naming)
        if not sheets:
            raise InputError(f"No files were given{f' for {label!r}' if label else ''}. Give at least one.")
        for sheet in lengthen([_with_joined_columns(sheet, naming) for sheet in sheets], naming):
            sheet.label = label or ""
            labelled.append(sheet)
    if not labelled:
        raise InputError("No files were given. Give at least one.")
    return labelled, [f"Not read from the folder: {listing(skipped, 100)}."] if skipped else []


def single_table(table: Table, naming: Naming, what: str) -> Sheet:
    """A second table, such as that of the covariates."""
    if isinstance(table, pd.DataFrame):
        sheets = [frame_sheet(table, f"The DataFrame of {what}", naming)]
    else:
        sheets = [] if _path(table).is_dir() else load(_path(table), naming)
    if len(sheets) != 1:
        raise InputError(f"The {what} must be one table, and {table} is not. Save them as one CSV file.")
    return _with_joined_columns(sheets[0], naming)


def _with_joined_columns(sheet: Sheet, naming: Naming) -> Sheet:
    """`participant=Group+Subject` names a column that is made of two."""
    for name in naming.given.values():
        if not name or "+" not in name or name in sheet.header:
            continue
        found = [Naming(given={"": piece.strip()}).named("", sheet.header) for piece in name.split("+")]
        if all(len(columns) == 1 for columns in found):
            pieces = list(map(tuple, sheet.cells[:, [columns[0] for columns in found]]))
            joined = np.array(["_".join(row) if all(row) else "" for row in pieces], dtype=object)
            if len(set(joined) - {""}) < len(set(filter(all, pieces))):
                raise InputError(
                    f"{sheet.name}: joined by _, different values of {name} become one. Rename them."
                )
            sheet.header, sheet.cells = [*sheet.header, name], np.column_stack([sheet.cells, joined])
    return sheet


def _path(item: object) -> Path:
    if not isinstance(item, str | PathLike) or not str(item):
        kind = "an empty name" if isinstance(item, str) else type(item).__name__
        raise InputError(f"Cannot read {kind}. Give a path, a list of paths, a folder or a DataFrame.")
    return Path(item).expanduser() if str(item).startswith(("~/", "~\\")) else Path(item)


def _our_results(folder: Path) -> set[str]:
    """Results may be written beside the data, and must not be read back as trials."""
    try:
        return {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _folder(path: Path, naming: Naming, covariates: Path | None, skipped: list[str]) -> list[Sheet]:
    """The tables of trials directly inside a folder, with `p2` before `p10`. The rest goes to `skipped`."""
    try:
        entries = sorted(path.iterdir(), key=lambda p: (re.sub(r"\d+", lambda m: m[0].zfill(20), p.name), p))
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
    # Hidden files and Excel's lock files are nobody's data.
    entries = [e for e in entries if not e.name.startswith((".", "~$"))]
    entries = [e for e in entries if not (covariates and e.resolve() == covariates.resolve())]
    results = _our_results(path)
    files = [e for e in entries if e.name not in results and not _PROSE.match(e.stem) and not e.is_dir()]
    exported = {file.stem for file in files if file.suffix.lower() in TEXT + EXCEL[:2]}
    files = [f for f in files if f.suffix.lower() in TEXT + EXCEL[:2] or f.stem not in exported]

    sheets: list[Sheet] = []
    refused: dict[Path, NoTable] = {}
    # Beside tables of trials, files of R, MATLAB and the like are mostly analyses, or the same data again.
    for suffixes in (TEXT + EXCEL, OTHERS):
        for file in (file for file in files if file.suffix.lower() in suffixes):
            try:
                sheets += load(file, naming)
            except NoTable as error:
                refused[file] = error
        if kept := _trials_among(sheets, naming):
            break
    else:
        inner = [entry.name for entry in entries if entry.is_dir() and entry.name != "__MACOSX"]
        advice = (
            f"Subfolders are not searched. If the trials are in {listing(inner)}, give those, or the files."
        )
        if sheets and not refused:
            if inner:
                sheets[0].doubt("subfolders", advice)
            return sheets  # The next step says which column they lack.
        raise next(iter(refused.values()), None) or InputError(
            f"The folder {path} holds no table that can be read. Found: "
            f"{listing(e.name for e in entries) or 'nothing'}. "
            + (advice if inner else "Give one of those to learn how to export it.")
        )

    # What is named or shaped like the others may be somebody's only data, so it is never left out in silence.
    read = {sheet.path for sheet in kept if sheet.path}
    patterns, stems = set(map(_pattern, read)), {file.stem for file in read}
    missed = [file for file in files if _pattern(file) in patterns and file.stem not in stems]
    if failed := [file for file in missed if file in refused]:
        raise refused[failed[0]]
    rest = [sheet for sheet in sheets if sheet.path and sheet.path.stem not in stems]
    taken, wanted = set(kept), {*missed, *read}
    if odd := [sheet for sheet in sheets if sheet not in taken and sheet.path in wanted]:
        return kept + odd
    missed += [s.path for s in rest if s.path and s.cells.size >= min(k.cells.size for k in kept) / 2]
    if missed := [file for file in missed if file.suffix.lower() in TEXT + EXCEL + OTHERS]:
        doubt = (
            f"Left out, though named like the other files or as large: {listing(f.name for f in missed)}. To "
            "read trials from those, list the files. A table of people can be given as "
            f"{option('covariates', 'FILE')}."
        )
        for sheet in kept:  # It holds for as long as anybody from this folder is left.
            sheet.doubt("left out", doubt, path.name)
    skipped += [entry.name for entry in entries if entry not in read]
    return kept


def _pattern(file: Path) -> str:
    return re.sub(r"\d+", "0", file.stem.casefold())


def _trials_among(sheets: Sequence[Sheet], naming: Naming) -> list[Sheet]:
    """Those with choices, and those that go with matrices. Of a table saved in two formats, the first."""
    wide = any(naming.matrices(sheet.header) for sheet in sheets)
    kept = []
    namesakes: dict[object, list[Sheet]] = {}
    for sheet in sheets:
        chooses = naming.choice in naming.candidates(sheet.header)
        if chooses or naming.matrices(sheet.header) or (wide and is_index(sheet)):
            others = namesakes.setdefault(sheet.path and sheet.path.stem, [])
            if not any(other.path != sheet.path and _content(other) == _content(sheet) for other in others):
                others.append(sheet)
                kept.append(sheet)
    return kept


def _content(sheet: Sheet) -> list[object]:
    columns = zip(sheet.header, sheet.cells.T, strict=True)
    return [(name, list(each(code_of, cells, object))) for name, cells in columns if name]
