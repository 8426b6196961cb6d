"""Settle the roles of a sheet's columns and which rows are trials, or say what the user has to answer."""

import re
from dataclasses import replace

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading import jspsych
from bayes_dl.data.reading.cells import each, is_blank, number, varies
from bayes_dl.data.reading.conventions import NO, YES, Conventions, Part
from bayes_dl.data.reading.naming import Naming, column_option, key
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.errors import InputError, listing

_FLAGS = {"", *NO.split(), *YES.split()}
_SUMMARY = re.compile(r"(grand\s*)?(totals?|sum|summary|means?|averages?|overall)\b", re.IGNORECASE)
_LONGEST_FOOTER = 30
_TIMEOUT = re.compile("time.?out|miss|late|slow", re.IGNORECASE)


def assign_roles(sheet: Sheet, conventions: Conventions) -> Part:
    """Give the roles of a table with one row per trial, and keep only the rows that are trials."""
    naming = conventions.naming
    _check_own_columns(naming)
    if jspsych.is_jspsych(sheet):
        jspsych.separate_people(sheet, naming)
    candidates = naming.candidates(sheet.header)
    named = {role for role in candidates if naming.named(role, sheet.header)}
    if not len(sheet.cells) and naming.choice in candidates:
        raise _no_trials(sheet)
    _narrow(sheet, candidates, named, conventions)
    conventions.narrow(sheet, candidates, named)

    part = Part(sheet, {})
    for role in naming.roles:
        found = candidates.get(role, [])
        filled = [i for i in found if any(sheet.cells[:, i])]
        if len(filled) > 1:
            raise _ambiguous(sheet, role, filled)
        # An empty column of the paradigm keeps its role, so that it is reported and not worked around.
        if filled or (found and (role in named or role in conventions.paradigm.columns)):
            part.roles[role] = (filled or found)[0]
    if naming.choice not in part.roles:
        raise conventions.no_column(sheet, naming.choice)
    conventions.check_roles(part, named)
    sheet.note(f"Columns: {', '.join(f'{role} = {part.name(role)!r}' for role in part.roles)}.")
    _drop_footer(part, naming)
    _drop_other_rows(part, conventions)
    return part


def _check_own_columns(naming: Naming) -> None:
    """The column at which learning starts afresh may have another role too, but no other may."""
    names = [name for role, name in naming.given.items() if name and role != "afresh"]
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"The column {name!r} is given two roles. A row must be a whole trial, in which each role "
                "has its own column."
            )


def _narrow(
    sheet: Sheet, candidates: dict[str, list[int]], named: set[str], conventions: Conventions
) -> None:
    """Take away the columns that only have a role's name."""
    cells = sheet.cells.T
    own_layout = ["participant", "task", "trial", *conventions.paradigm.columns]
    if sheet.header[: len(own_layout)] == own_layout:
        # As `Trials.to_frame()` writes it, with covariates that may have any name.
        for role in candidates.keys() - named:
            found = candidates[role]
            candidates[role] = [i for i in found if sheet.header[i] == role or varies(cells[i], cells[0])]
    ids = candidates.get("participant", [])
    if len(ids) > 1:
        flags = [i for i in ids if {text.casefold() for text in set(cells[i])} <= _FLAGS]
        candidates["participant"] = [i for i in ids if i not in flags or key(sheet.header[i]) != "patient"]
    if "trial" in candidates and "trial" not in named:
        # A `trial_id` may name the kind of screen.
        found = [i for i in candidates["trial"] if any(re.search(r"\d", text) for text in set(cells[i]))]
        candidates["trial"] = (
            jspsych.without_screen_numbers(sheet, found) if jspsych.is_jspsych(sheet) else found
        )


def _drop_footer(part: Part, naming: Naming) -> None:
    """Drop the totals below the trials. They start with a word such as Total, or after a blank line."""
    sheet = part.sheet
    first = sheet.cells[:, 0]
    needed = [part.roles[role] for role in ("participant", *naming.events) if role in part.roles]
    for start in range(max(2, len(first) - _LONGEST_FOOTER), len(first)):
        label = first[start]
        if not label or number(label) is not None or label == first[start - 1]:
            continue
        are_incomplete = (sheet.cells[start:, needed] == "").any(axis=1)
        follows_gap = sheet.unit == "line" and sheet.lines[start] > sheet.lines[start - 1] + 1
        is_below_numbers = number(first[start - 1]) is not None and part.roles.get("participant") != 0
        if _SUMMARY.match(label):
            is_footer = bool(are_incomplete[1:].all())
        else:
            is_footer = follows_gap and is_below_numbers and bool(are_incomplete.all())
        if is_footer and not (first[:start] == label).any():
            sheet.note(f"The rows from {label[:40]!r} on are a summary below the trials, and were skipped.")
            sheet.take(np.arange(start))
            return


def _unanswered(part: Part, is_trial: Array) -> Array:
    """Give a Boolean mask of the empty rows that are omissions. Other screens fill columns of their own."""
    is_like = ~is_trial
    for _, name, cells in part.spare():
        is_filled = ~each(is_blank, cells, bool)
        if not is_filled[is_trial].any() and not _TIMEOUT.search(name):
            is_like &= ~is_filled
    return np.asarray(is_like)


def _drop_other_rows(part: Part, conventions: Conventions) -> None:
    """Rows with no trial number and nothing that happens in a trial record instructions and pauses."""
    sheet = part.sheet
    naming = conventions.naming
    paradigm = conventions.paradigm
    has_deadline = paradigm.deadline or any(column.deadline for column in paradigm.columns.values())
    others = [role for role in naming.events if role in part.roles and role != naming.choice]
    if jspsych.is_jspsych(sheet) and others:
        is_trial = jspsych.trial_records(part, others, naming.choice)
    else:
        signs = [role for role in ("trial", naming.choice, *others) if role in part.roles]
        is_trial = ~np.all([each(is_blank, part.cells(role), bool) for role in signs], axis=0)
        if has_deadline and "trial" not in part.roles and is_trial.any():
            is_trial |= _unanswered(part, is_trial)
        if not is_trial.all():
            sheet.note(f"Rows with no {naming.choice}, trial number or amount were skipped.")
    if not is_trial.any():
        raise _no_trials(sheet)
    if "participant" in part.roles and not is_trial.all():
        ids = part.cells("participant")
        lost = listing(sorted(set(ids[~is_trial]) - set(ids[is_trial]) - {""}))
        if lost:
            sheet.warn(
                "ids_without_trials", f"These ids have rows but no trials, and are left out: {lost}.", lost
            )
    sheet.keep(is_trial)


def id_column(sheet: Sheet, naming: Naming) -> int:
    """Find the ids of a table that has one row per participant: a named column, or else the row names."""
    given = {role: name for role, name in naming.given.items() if role == "participant" and name}
    found = replace(naming, given=given).candidates(sheet.header).get("participant", [])
    found = [i for i in found if sheet.header[i] == "participant" and not given] or found
    if len(found) > 1:
        found = [i for i in found if sheet.header[i] == "participant_id"] or found  # As BIDS calls it.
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
