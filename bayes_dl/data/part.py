"""The trials of one table, before the decisions that all the tables share."""

import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.amounts import gains_and_losses
from bayes_dl.data.assign import assign_roles, check_single_run, no_column, no_trials
from bayes_dl.data.cells import deck_codes, each, is_blank
from bayes_dl.data.covariates import Covariates, values_of
from bayes_dl.data.ordering import trial_numbers
from bayes_dl.data.roles import AMOUNTS, Naming, column_option, option
from bayes_dl.data.sheet import Sheet
from bayes_dl.data.text import folded
from bayes_dl.data.trials import DEFAULT_TASK, INPUT_TRIAL
from bayes_dl.errors import InputError, listing


@dataclass(frozen=True)
class Settings:
    naming: Naming
    decks: int
    missing: frozenset[object]
    # What labels are: "task", "session", "participant" or the name of a covariate.
    label: str


@dataclass(frozen=True, eq=False)
class Part:
    sheet: Sheet
    roles: dict[str, int]
    # participant, task, trial, INPUT_TRIAL, deck (as written, with A as 1; NaN if missed), gain, loss, block.
    columns: dict[str, Array]
    lettered: bool
    net_only: bool


def read_part(sheet: Sheet, label: str | None, settings: Settings, covariates: Covariates) -> Part:
    """Check one table and parse its trials. Its other columns go to `covariates`."""
    roles = assign_roles(sheet, settings.naming)
    sheet.notes.append(f"Columns: {', '.join(f'{role} = {sheet.header[i]!r}' for role, i in roles.items())}.")
    _drop_other_rows(sheet, roles)
    size = len(sheet.cells)

    def filled(text: str) -> Array:
        return np.full(size, text, dtype=object)

    replaced = [] if label is None else _replaced_by_label(sheet, roles, label, settings.label)
    names = {settings.label: filled(label)} if label is not None else {}
    for role in ("participant", "task", "session"):
        if role in roles and role not in names:
            names[role] = _names(sheet, role, roles[role])
    if "participant" not in names:
        if not sheet.stem:
            raise no_column(sheet, "participant")
        if "trial" not in roles and "participant" not in settings.naming.given:
            check_single_run(sheet, roles)
        sheet.notes.append("There is no participant column, so the id is the name of the file or worksheet.")
        # macOS stores an accent in a file's name as a character of its own; typed text does not.
        names["participant"] = filled(unicodedata.normalize("NFC", sheet.stem))
    participant, task = names.pop("participant"), names.pop("task", filled(DEFAULT_TASK))
    if "session" in names:
        sheet.notes.append("Each session is a task of its own, in which learning starts afresh.")
        task = task + ":" + names.pop("session")

    deck, lettered = deck_codes(sheet, roles["deck"], settings.decks, settings.missing)
    run = run_numbers(participant, task)
    _check_no_summary(sheet, roles, np.isnan(deck) & (np.bincount(run)[run] == 1), participant)
    trial, written = trial_numbers(sheet, roles, run, participant)
    gain, loss, net_only = gains_and_losses(sheet, roles, ~np.isnan(deck))
    block = np.full(size, None, dtype=object)
    if "block" in roles:
        cells = sheet.cells[:, roles["block"]]
        block = each(values_of(sheet, set(cells)).get, cells, object)
    for name, cells in names.items():
        covariates.add(sheet, name, participant, cells)
    covariates.add_columns(sheet, participant, [*roles.values(), *replaced])
    columns = {"participant": participant, "task": task, "trial": trial, "deck": deck}
    columns[INPUT_TRIAL] = written
    return Part(sheet, roles, columns | {"gain": gain, "loss": loss, "block": block}, lettered, net_only)


def run_numbers(participant: Array, task: Array) -> Array:
    """Number the runs in order of first appearance."""
    tasks, distinct = pd.factorize(task)
    return pd.factorize(pd.factorize(participant)[0] * len(distinct) + tasks)[0]


def _drop_other_rows(sheet: Sheet, roles: dict[str, int]) -> None:
    """Rows with no deck, trial number or amount record instructions and pauses."""
    columns = [roles[role] for role in ("deck", "trial", *AMOUNTS) if role in roles]
    is_trial = ~np.all([each(is_blank, sheet.cells[:, i], bool) for i in columns], axis=0)
    if not is_trial.any():
        raise no_trials(sheet)
    if not is_trial.all():
        sheet.notes.append("Rows with no deck, trial number or amount were skipped.")
        if "participant" in roles:
            ids = sheet.cells[:, roles["participant"]]
            if lost := sorted(set(ids[~is_trial]) - set(ids[is_trial]) - {""}):
                sheet.cautions.append(
                    f"These ids have rows but no trials, and are left out: {listing(lost)}."
                )
    sheet.keep(is_trial)


def _check_no_summary(sheet: Sheet, roles: dict[str, int], lone: Array, participant: Array) -> None:
    """A "run" of one row, with amounts but no deck, is a row of totals or means."""
    for row in np.flatnonzero(lone).tolist():
        if not all(is_blank(sheet.cells[row, roles[role]]) for role in AMOUNTS if role in roles):
            raise InputError(
                f"{sheet.place(row)}: {participant[row]!r} has only this row, with amounts but no deck. "
                "Delete rows that are not trials, such as totals."
            )


def _names(sheet: Sheet, role: str, column: int) -> Array:
    cells = sheet.cells[:, column]
    if not all(cells):
        raise InputError(
            f"{sheet.place(int((cells == '').argmax()), column)}: the {role} is empty. Fill it in on every "
            "trial and delete rows that are not trials, or ignore the column with "
            f"{column_option(role, None)}."
        )
    # Ids are left alone, since two people may well be called a1 and A1.
    return cells if role == "participant" else _one_spelling(sheet, role, cells)


def _one_spelling(sheet: Sheet, role: str, cells: Array) -> Array:
    commonest: dict[str, str] = {}
    spelling = {text: commonest.setdefault(folded(text), text) for text, _ in Counter(cells).most_common()}
    sheet.cautions += [
        f"The {role} {old!r} is read as {new!r}." for old, new in spelling.items() if old != new
    ]
    return each(spelling.get, cells, object)


def _replaced_by_label(sheet: Sheet, roles: dict[str, int], label: str, meaning: str) -> list[int]:
    """A label may rename what a column says, but not merge what the column keeps apart."""
    same_name = [i for i, name in enumerate(sheet.header) if name.casefold() == meaning.casefold()]
    columns = [roles[meaning]] if meaning in roles else same_name
    for i in columns:
        values = [text for text in dict.fromkeys(sheet.cells[:, i]) if text]
        if len(values) > 1:
            raise InputError(
                f"{sheet.name} is labelled as the {meaning} {label!r}, but its column {sheet.header[i]!r} "
                f"holds {listing(values)}. Leave the label out, or say what it is with "
                f"{option('label', 'NAME')}."
            )
        if values and values != [label]:
            sheet.notes.append(f"The label {label!r} replaces {values[0]!r} as the {meaning}.")
    return columns
