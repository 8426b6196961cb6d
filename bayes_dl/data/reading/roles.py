"""Step 2: settle the roles of a sheet's columns, or say which question the user has to answer."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayes_dl.data.reading.cells import ABSENT, each, is_blank, varies
from bayes_dl.data.reading.conventions import NO, YES, Conventions, Part
from bayes_dl.data.reading.naming import Naming, column_option, key, option
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.errors import InputError, listing

_FLAGS = {"", *NO.split(), *YES.split()}


def assign_roles(sheet: Sheet, conventions: Conventions) -> Part:
    """The roles of a table with one row per trial, and only the rows that are trials."""
    naming = conventions.naming
    candidates = naming.candidates(sheet.header)
    named = {role for role in candidates if naming.named(role, sheet.header)}
    if not len(sheet.cells) and naming.choice in candidates:
        raise _no_trials(sheet)
    cells = sheet.cells.T
    own_layout = ["participant", "task", "trial", *conventions.paradigm.columns]
    if sheet.header[: len(own_layout)] == own_layout:
        # As `Trials.to_frame()` writes it, with covariates that may have any name.
        for role in candidates.keys() - named:
            found = candidates[role]
            candidates[role] = [i for i in found if sheet.header[i] == role or varies(cells[i], cells[0])]
    if len(ids := candidates.get("participant", [])) > 1:
        flags = [i for i in ids if {text.casefold() for text in set(cells[i])} <= _FLAGS]
        candidates["participant"] = [i for i in ids if i not in flags or key(sheet.header[i]) != "patient"]
    jspsych = {"trial_type", "trial_index"} <= set(sheet.header)
    if jspsych and "trial" not in named:
        # It counts screens, and not trials.
        candidates["trial"] = [i for i in candidates.get("trial", []) if sheet.header[i] != "trial_index"]
    conventions.narrow(sheet, candidates, named)

    part = Part(sheet, {})
    for role in naming.roles:
        found = candidates.get(role, [])
        filled = [i for i in found if any(cells[i])]
        if len(filled) > 1:
            raise _ambiguous(sheet, role, filled)
        # An empty column of the paradigm keeps its role, so that it is reported and not worked around.
        if filled or (found and (role in named or role in conventions.paradigm.columns)):
            part.roles[role] = (filled or found)[0]
    if naming.choice not in part.roles:
        raise conventions.no_column(sheet, naming.choice)
    conventions.check_roles(part, named)
    sheet.notes.append(f"Columns: {', '.join(f'{role} = {part.name(role)!r}' for role in part.roles)}.")
    _drop_other_rows(part, naming, jspsych)
    return part


def notice_other_paradigms(sheet: Sheet, own: Conventions, others: Mapping[str, type[Conventions]]) -> None:
    """A file read as the wrong paradigm can give numbers that look right, so its columns have to tell."""
    for i, name in enumerate(sheet.header):
        if len(texts := set(sheet.cells[:1000, i]) - {""}) < 2:
            continue
        values = {key(text) for text in texts if not is_blank(text)} if len(texts) < 9 else None
        for paradigm, other in others.items():
            by_name = re.fullmatch(other.telltale_names, key(name)) and not own.naming.role_of(name)
            if by_name or (values in other.telltale_values and key(name) not in own.paradigm.columns):
                sheet.doubt(
                    paradigm,
                    f"The column {name!r} of {sheet.name} is typical of the {paradigm.replace('_', ' ')} "
                    f"task, but the file is read as {own.paradigm.name}. If it is of that task, give "
                    f"{option('paradigm', paradigm)}.",
                )


def _drop_other_rows(part: Part, naming: Naming, jspsych: bool) -> None:
    """Rows with no trial number and nothing that happens in a trial record instructions and pauses."""
    sheet, roles = part.sheet, part.roles
    signs, empty = [role for role in ("trial", *naming.events) if role in roles], is_blank
    note = f"Rows with no {naming.choice}, trial number or amount were skipped."
    if jspsych and (outcomes := [role for role in signs if role not in ("trial", naming.choice)]):
        # Any screen may have a response. A missed trial has outcomes of "null".
        signs, empty = outcomes, lambda text: text.casefold() in ABSENT
        note = f"jsPsych's records are trials if they have {' or '.join(map(part.name, signs))}."
    is_trial = ~np.all([each(empty, part.cells(role), bool) for role in signs], axis=0)
    if not is_trial.any():
        raise _no_trials(sheet)
    if not is_trial.all():
        sheet.notes.append(note)
        ids = part.cells("participant") if "participant" in roles else np.full(len(is_trial), "")
        if lost := sorted(set(ids[~is_trial]) - set(ids[is_trial]) - {""}):
            text = f"These ids have rows but no trials, and are left out: {listing(lost)}."
            sheet.warn("ids_without_trials", text, listing(lost))
    sheet.keep(is_trial)


def id_column(sheet: Sheet, naming: Naming) -> int:
    """The ids of a table that has one row per participant: a named column, or else the row names."""
    given = {role: name for role, name in naming.given.items() if role == "participant" and name}
    found = replace(naming, given=given).candidates(sheet.header).get("participant", [])
    found = [i for i in found if sheet.header[i] == "participant" and not given] or found
    if len(found) > 1:
        raise _ambiguous(sheet, "participant", found)
    if found:
        return found[0]
    if sheet.header and not key(sheet.header[0]):
        names = list(sheet.cells[:, 0])
        if all(names != [str(start + i) for i in range(len(names))] for start in (0, 1)):
            return 0
    raise InputError(f"{sheet.name} has no column of ids. {sheet.found()} Call that column 'participant'.")


def _ambiguous(sheet: Sheet, role: str, columns: list[int]) -> InputError:
    names = [sheet.header[i] for i in columns]
    fix = f"Pick one with {column_option(role)}" if len(set(names)) > 1 else "Rename all but one"
    return InputError(
        f"{sheet.name}: the columns {listing(map(repr, names))} could each be the {role} column. {fix}."
    )


def _no_trials(sheet: Sheet) -> InputError:
    return InputError(f"{sheet.name} has column names but no trials. Export it again, or leave it out.")
