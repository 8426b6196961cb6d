"""From files and DataFrames to trials.

1. `tables`: every source becomes a `Sheet` of text, and `preparation` keeps its rows and derives columns.
2. `roles`: each sheet's columns get their roles.
3. `people`, `ordering`, `events`, `timing` and `covariates`: the cells become values, and those one frame.
4. `file_checks` and `fresh_starts`: what only the files can show to be unlikely is found.

All that is particular to a paradigm comes from its `Conventions`. The checks of the finished trials are in
`data/checks.py`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import Finding, about_runs, note, summarised
from bayes_dl.data.reading.conventions import Conventions, Part, pair_numbers
from bayes_dl.data.reading.covariates import SpareColumns, typed
from bayes_dl.data.reading.events import read_events
from bayes_dl.data.reading.file_checks import check_files, check_paradigm
from bayes_dl.data.reading.fresh_starts import check_fresh_starts
from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.options import ReadOptions
from bayes_dl.data.reading.ordering import number_trials
from bayes_dl.data.reading.people import identify
from bayes_dl.data.reading.roles import assign_roles
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.reading.tables.sources import Loader, Source, single_table
from bayes_dl.data.reading.timing import settle_times
from bayes_dl.data.trials import INPUT_ROW, INPUT_TRIAL, TRIAL_COLUMN, Trials
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.paradigm import Paradigm


def read_trials(
    source: Source,
    options: ReadOptions,
    paradigm: Paradigm,
    rivals: Mapping[str, type[Conventions]],
    *,
    is_as_declared: bool,
) -> Trials:
    """Read trials, with the issues that only the files could show.

    Args:
        rivals: The conventions of the paradigms whose files could be taken for this one's.
        is_as_declared: Whether the paradigm's number of options stands, whatever the files hold.
    """
    conventions, preparation = options.applied_to(paradigm, is_as_declared=is_as_declared)
    meaning = options.checked_label(conventions.naming, has_labels=isinstance(source, Mapping))
    scale = options.checked_scale(conventions.paradigm)
    decimal_mark = options.checked_decimal()
    time_unit = options.checked_time_unit()
    contents = Loader(conventions, preparation, decimal_mark, options.other_tables).gather(source)
    sheets = contents.sheets
    naming = conventions.naming
    try:
        for sheet in sheets:
            check_paradigm(sheet, conventions, rivals)
        _check_named_columns(sheets, naming)
        parts = [assign_roles(sheet, conventions) for sheet in sheets]
        spare = identify(parts, meaning, conventions)
        number_trials(parts, conventions)
        read_events(parts, conventions)
        frame, order = _frame(parts, conventions.paradigm)
        check_files(parts, conventions)

        findings = []
        if contents.skipped:
            findings.append(note(f"Not read from the folder: {listing(contents.skipped, 100)}."))
        for table in (*contents.people, options.covariates):
            if table is not None:
                people = single_table(table, naming, "covariates")
                people.decimal_mark = decimal_mark
                preparation.blank_missing(people, has_trials=False)
                findings += spare.join(people, list(frame["participant"].unique()))
        if scale is None:
            notes: list[str] = []
            scale = conventions.scale(frame, listing((sheet.name for sheet in sheets), 2), notes)
            findings += map(note, notes)
        findings += map(Finding.of, conventions.issues)
        frame = _with_spare_columns(frame, order, sheets, spare)
        findings += settle_times(frame, parts, conventions.paradigm, time_unit)
        how = [note(text) for text in _merged_notes(sheets)]
        findings = [*preparation.findings(sheets[0].header), *how, *findings, *_remarks(parts)]
        findings = check_fresh_starts(findings, parts, order, spare, conventions)
    except InputError as error:
        # What else is odd may be the real cause, and the advice on the symptom would then mislead.
        raise InputError(" ".join([str(error), *_to_check(sheets), contents.advice]).strip()) from None

    net_only = frozenset(task for part in parts if part.net_only for task in set(part.values["task"]))
    return Trials(frame, scale, conventions.paradigm, tuple(findings), net_only)


def _check_named_columns(sheets: Sequence[Sheet], naming: Naming) -> None:
    """A file that lacks a column that the user named falls back on the known names, but one must have it."""
    first = sheets[0]
    for role, name in naming.given.items():
        if name and not any(naming.named(role, sheet.header) for sheet in sheets):
            error = unknown(f"{role} column", name, filter(None, first.header))
            raise InputError(f"{first.name}: {first.found() if first.headless else error}")


def _frame(parts: Sequence[Part], paradigm: Paradigm) -> tuple[pd.DataFrame, Array]:
    """Give the table of trials, and for each of its rows the position among all the parts' rows."""
    names = ["participant", "task", "trial", *paradigm.columns, INPUT_TRIAL, "block", "afresh"]
    columns = {name: np.concatenate([part.values[name] for part in parts]) for name in names}
    for name, column in paradigm.columns.items():
        if column.labels:
            positions = np.nan_to_num(columns[name], nan=-1).astype(int)
            columns[name] = np.array([*column.labels, None], dtype=object)[positions]
    order = np.lexsort((columns["trial"], pair_numbers(columns["participant"], columns["task"])))
    blocks = {name: columns.pop(name)[order] for name in ("block", "afresh")}
    if np.array_equal(columns[INPUT_TRIAL], columns["trial"]):
        del columns[INPUT_TRIAL]
    if (np.diff(order) < 0).any():
        columns[INPUT_ROW] = np.arange(len(order))
    series = {}
    for name, values in columns.items():
        series[name] = pd.Series(values[order], dtype="str" if values.dtype == object else None)
    series |= {name: typed(list(values)) for name, values in blocks.items() if any(values)}
    return pd.DataFrame(series), order


def _with_spare_columns(
    frame: pd.DataFrame, order: Array, sheets: Sequence[Sheet], spare: SpareColumns
) -> pd.DataFrame:
    """Add the covariates, and the columns that vary within a participant."""
    person, participants = pd.factorize(frame["participant"])
    added: dict[str, Any] = {}
    for column in spare.values():
        if not column.varying:
            added[column.name] = typed([column.values.get(name) for name in participants]).array.take(person)
            continue
        values = column.by_trial(sheets)
        if values is not None:
            added[TRIAL_COLUMN + column.name] = values.array.take(order)
    return pd.concat([frame, pd.DataFrame(added, index=frame.index)], axis=1) if added else frame


def _merged_notes(sheets: Sequence[Sheet]) -> list[str]:
    """Give each note once, after the tables that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for sheet in sheets:
        for text in dict.fromkeys(sheet.notes):
            about.setdefault(text, []).append(sheet.short(sheet.name))
    return [
        text if len(names) == len(sheets) else f"{listing(names, 3)}: {text}" for text, names in about.items()
    ]


def _remarks(parts: Sequence[Part]) -> list[Finding]:
    findings = []
    for part in parts:
        all_runs = part.runs() if part.sheet.remarks else ()
        for remark in part.sheet.remarks:
            findings += about_runs(
                remark.code, remark.severity, remark.text, remark.where, remark.runs or all_runs
            )
    return findings


def _to_check(sheets: Sequence[Sheet]) -> list[str]:
    remarks = [remark for sheet in sheets for remark in sheet.remarks]
    found = (Finding(remark.code, remark.severity, remark.text, where=remark.where) for remark in remarks)
    return [f"Check this: {issue.text}" for issue in summarised(found)]
