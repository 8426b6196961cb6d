"""From files and DataFrames to checked trials, in four steps.

1. `tables`: every source becomes a `Sheet` of text.
2. `roles`: each sheet's columns get their roles.
3. `step3_values`: the cells become people, trial numbers and events, and those one frame.
4. `file_checks`: whatever is valid but unlikely is listed.

All that is particular to a paradigm comes from its `Conventions`.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import Finding, about_runs, note, summarised
from bayes_dl.data.reading.conventions import Conventions, Part, pair_numbers
from bayes_dl.data.reading.covariates import typed
from bayes_dl.data.reading.events import read_events
from bayes_dl.data.reading.file_checks import doubt_files
from bayes_dl.data.reading.ordering import number_trials
from bayes_dl.data.reading.people import identify
from bayes_dl.data.reading.roles import assign_roles, notice_other_paradigms
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.reading.tables.sources import Source, Table, gather, single_table
from bayes_dl.data.trials import INPUT_ROW, INPUT_TRIAL, TRIAL_COLUMN, Trials
from bayes_dl.errors import InputError, listing, unknown


def read_trials(
    source: Source,
    conventions: Conventions,
    others: Mapping[str, type[Conventions]],
    label: str,
    scale: float | None,
    table: Table | None,
) -> Trials:
    """The trials, with the issues that only the files could show. `others` are the other paradigms."""
    naming = conventions.naming
    sheets, skipped = gather(source, naming, table)
    try:
        for sheet in sheets:
            notice_other_paradigms(sheet, conventions, others)
        for role, name in naming.given.items():
            if name and not any(naming.named(role, sheet.header) for sheet in sheets):
                error = unknown(f"{role} column", name, filter(None, sheets[0].header))
                raise InputError(f"{sheets[0].name}: {sheets[0].found() if sheets[0].headless else error}")
        parts = [assign_roles(sheet, conventions) for sheet in sheets]

        covariates = identify(parts, label, conventions)
        for part in parts:
            number_trials(part, conventions)
        read_events(parts, conventions)
        frame, order = _frame(parts, conventions)

        doubt_files(parts, conventions)
        notes = _merged(sheets, [sheet.notes for sheet in sheets]) + skipped
        person, participants = pd.factorize(frame["participant"])
        if table is not None:
            notes += covariates.join(single_table(table, naming, "covariates"), list(participants))
        if scale is None:
            scale = conventions.scale(frame, listing((sheet.name for sheet in sheets), 2), notes)
    except InputError as error:
        # What else is odd may be the real cause, and the advice on the symptom would then mislead.
        raise InputError(" ".join([str(error), *_to_check(sheets)])) from None

    constant = {
        covariate.name: typed([covariate.values.get(name) for name in participants]).array.take(person)
        for covariate in covariates.values()
        if not covariate.varying
    }
    for covariate in covariates.values():
        values = covariate.by_trial(sheets) if covariate.varying else None
        if values is not None:
            constant[TRIAL_COLUMN + covariate.name] = values.array.take(order)
    findings = [note(text) for text in notes]
    for part in parts:
        for code, severity, text, where, runs in part.sheet.remarks:
            findings += about_runs(code, severity, text, where, runs or part.runs())
    return Trials(
        pd.concat([frame, pd.DataFrame(constant, index=frame.index)], axis=1) if constant else frame,
        scale,
        conventions.paradigm,
        tuple(findings),
        _net_only=frozenset(task for part in parts if part.net_only for task in set(part.values["task"])),
        _varying={c.name: tuple(c.varying) for c in covariates.values() if c.varying},
    )


def _frame(parts: Sequence[Part], conventions: Conventions) -> tuple[pd.DataFrame, Array]:
    names = ["participant", "task", "trial", *conventions.paradigm.columns, INPUT_TRIAL, "block", "afresh"]
    columns = {name: np.concatenate([part.values[name] for part in parts]) for name in names}
    for name, column in conventions.paradigm.columns.items():
        if column.labels:
            positions = np.nan_to_num(columns[name], nan=-1).astype(int)
            columns[name] = np.array([*column.labels, None], dtype=object)[positions]
    order = np.lexsort((columns["trial"], pair_numbers(columns["participant"], columns["task"])))
    blocks = {name: columns.pop(name)[order] for name in ("block", "afresh")}
    if np.array_equal(columns[INPUT_TRIAL], columns["trial"]):
        del columns[INPUT_TRIAL]
    if (np.diff(order) < 0).any():
        columns[INPUT_ROW] = np.arange(len(order))
    series = {n: pd.Series(v[order], dtype="str" if v.dtype == object else None) for n, v in columns.items()}
    series |= {name: typed(list(values)) for name, values in blocks.items() if any(values)}
    return pd.DataFrame(series), order


def _merged(sheets: Sequence[Sheet], notes: Sequence[list[str]]) -> list[str]:
    """Each note once, with the tables that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for sheet, own in zip(sheets, notes, strict=True):
        for text in dict.fromkeys(own):
            about.setdefault(text, []).append(sheet.short(sheet.name))
    return [
        text if len(names) == len(sheets) else f"{listing(names, 3)}: {text}" for text, names in about.items()
    ]


def _to_check(sheets: Sequence[Sheet]) -> list[str]:
    remarks = [remark for sheet in sheets for remark in sheet.remarks]
    found = (Finding(remark.code, remark.severity, remark.text, where=remark.where) for remark in remarks)
    return [f"Check this: {issue.text}" for issue in summarised(found)]
