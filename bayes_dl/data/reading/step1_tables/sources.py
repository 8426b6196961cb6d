"""Everything that `read` accepts, as a list of sheets."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import Sheet, frame_sheet
from bayes_dl.data.reading.step1_tables.formats import TEXT, UNREADABLE, WORKBOOKS, load
from bayes_dl.data.reading.step1_tables.wide import lengthen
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
            else:
                for path in _files(_path(item), second_table, skipped):
                    sheets += load(path, naming)
        if not sheets:
            raise InputError(f"No files were given{f' for {label!r}' if label else ''}. Give at least one.")
        for sheet in lengthen(sheets, naming):
            sheet.label = label or ""
            labelled.append(sheet)
    if not labelled:
        raise InputError("No files were given. Give at least one.")
    return labelled, [f"Not read from the folder: {listing(skipped, 5)}."] if skipped else []


def single_table(table: Table, naming: Naming, what: str) -> Sheet:
    """A second table, such as that of the covariates."""
    if isinstance(table, pd.DataFrame):
        return frame_sheet(table, f"The DataFrame of {what}", naming)
    sheets = [] if _path(table).is_dir() else load(_path(table), naming)
    if len(sheets) != 1:
        raise InputError(f"The {what} must be one table, and {table} is not. Save them as one CSV file.")
    return sheets[0]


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


def _files(path: Path, covariates: Path | None, skipped: list[str]) -> list[Path]:
    """A file itself, or the tables directly inside a folder, with `p2` before `p10`."""
    try:
        if not path.is_dir():
            return [path]
        entries = sorted(path.iterdir(), key=lambda p: (re.sub(r"\d+", lambda m: m[0].zfill(20), p.name), p))
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
    files, results = [], _our_results(path)
    for entry in entries:
        # Hidden files and Excel's lock files are nobody's data.
        if entry.name.startswith((".", "~$")) or (covariates and entry.resolve() == covariates.resolve()):
            continue
        if entry.name in results:
            skipped.append(entry.name)
        elif entry.suffix.lower() in TEXT + WORKBOOKS and not _PROSE.match(entry.stem) and not entry.is_dir():
            files.append(entry)
        else:
            skipped.append(entry.name)
    # A table that cannot be read may be somebody's only data, unless it is the original of an export.
    exported = {file.stem for file in files}
    files += [
        e for e in entries if e.suffix.lower() == ".xls" and e.stem not in exported and e.name[0] not in ".~"
    ]
    if not files:
        hint = "Save them as CSV UTF-8." if any(e.suffix.lower() in UNREADABLE for e in entries) else ""
        raise InputError(
            f"The folder {path} holds no {', '.join(TEXT[:3])} or .xlsx file. Found: "
            f"{listing(entry.name for entry in entries) or 'nothing'}. "
            f"{hint or 'Subfolders are not searched.'}"
        )
    return files
