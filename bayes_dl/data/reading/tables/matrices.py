"""Matrices with a row per participant and a column per trial, turned into one row per trial."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import each, is_blank, number
from bayes_dl.data.reading.naming import Naming, key
from bayes_dl.data.reading.roles import id_column
from bayes_dl.data.reading.sheet import MATRIX_ADVICE, NoTable, Sheet
from bayes_dl.errors import InputError, listing

# Fewer numbered columns than this may be something else than trials.
_FEWEST_TRIALS = 5
_NUMBERED = re.compile(r"([a-z]*)(\d{1,9})")
_WORD = re.compile("[a-z]+")


class _SetName(NamedTuple):
    """What the files of one set of matrices share: their folder, and their names less what they hold."""

    folder: Path | None
    rest: str


def people_axis(naming: Naming) -> str | None:
    """Give "rows" or "columns", if the user has said which of a bare matrix's axes the people are."""
    axis = naming.given.get("participant")
    return axis if axis in ("rows", "columns") else None


def is_index(sheet: Sheet) -> bool:
    """Whether a table is named like one that lists the people of a set of matrices."""
    return "index" in (sheet.stem or "").lower()


def is_wide(sheet: Sheet, naming: Naming) -> bool:
    """Whether a table has a column for each trial. A long one may number each option's payoff too."""
    found = naming.matrices(sheet.header)
    singles = {naming.choice, "trial"}
    if naming.choice not in found:
        singles.update(naming.events)
    return bool(found) and not naming.candidates(sheet.header).keys() & singles


def name_columns(sheet: Sheet, naming: Naming) -> None:
    """Head the columns of a matrix that only its own name explains, as in `responses.csv`."""
    roles = {naming.event_of(word) for word in [sheet.stem or "", *_WORD.findall((sheet.stem or "").lower())]}
    roles.discard(None)
    if len(roles) > 1:
        roles.discard(naming.choice)  # In `deck_rewards`, the other word says what it holds.
    if len(roles) != 1 or naming.candidates(sheet.header).keys() & set(naming.events):
        return
    if naming.matrices(sheet.header):
        return
    axis = people_axis(naming)
    if sheet.headless and len(sheet.cells) and len(_trial_columns(list(sheet.cells[0]))) >= _FEWEST_TRIALS:
        # Numbers that count up are a header, as pandas writes it.
        sheet.header = list(sheet.cells[0])
        sheet.take(np.arange(1, len(sheet.cells)))
        sheet.headless = False
    if axis == "columns":
        _transpose(sheet, naming)
    if sheet.headless and not naming.given:
        advice = "" if MATRIX_ADVICE in sheet.found() else MATRIX_ADVICE
        raise NoTable(
            f"{sheet.name} could be a table of trials or a matrix. {sheet.found()} {advice}".strip()
        )
    trials = _trial_columns(sheet.header)
    if len(trials) < _FEWEST_TRIALS:
        return
    found = naming.candidates(sheet.header)
    has_row_names = sheet.header[0] == ""
    are_words = has_row_names and any(number(text) is None for text in sheet.cells[:, 0])
    if "trial" in found or not (axis or "participant" in found or are_words):
        if len(trials) >= 4 * _FEWEST_TRIALS:
            raise NoTable(f"{sheet.name} looks like a matrix that could run either way. {MATRIX_ADVICE}")
        return
    (role,) = roles
    for i, trial in trials.items():
        sheet.header[i] = f"{role}_{trial}"
    sheet.headless = False
    if axis:
        ids = [i for i, name in enumerate(sheet.header) if not name or naming.role_of(name) == "participant"]
        if ids:
            sheet.header[ids[0]] = axis
        else:
            sheet.add_column(axis, np.array([str(i + 1) for i in range(len(sheet.cells))], dtype=object))


def _trial_columns(header: Sequence[str]) -> dict[int, int]:
    """Map positions to numbers, for columns that count up under one prefix, as V1, V2 or 0, 1 do."""
    matches = {i: _NUMBERED.fullmatch(key(name)) for i, name in enumerate(header) if "." not in name[-2:]}
    numbered = {i: match for i, match in matches.items() if match}
    if not numbered:
        return {}
    prefix = Counter(match[1] for match in numbered.values()).most_common(1)[0][0]
    trials = {i: int(match[2]) for i, match in numbered.items() if match[1] == prefix}
    first = min(trials.values())
    return trials if first <= 1 and list(trials.values()) == list(range(first, first + len(trials))) else {}


def _transpose(sheet: Sheet, naming: Naming) -> None:
    """Turn a matrix that has a row for each trial and a column for each person."""
    people = [i for i, name in enumerate(sheet.header) if name and naming.role_of(name) != "trial"]
    ids = np.array([sheet.header[i] for i in people], dtype=object)
    sheet.header = ["", *(str(i + 1) for i in range(len(sheet.cells)))]
    sheet.cells = np.column_stack([ids, sheet.cells[:, people].T])
    sheet.lines = np.array(people) + 1
    sheet.unit = "column"


def lengthen(sheets: Sequence[Sheet], naming: Naming) -> list[Sheet]:
    """Replace each set of matrices (`choice_100`, `wi_100`, `lo_100`, `index_100`) by one long table."""
    # A sheet with both choices and outcomes is a set by itself.
    sets: dict[tuple[_SetName, Sheet | None], list[Sheet]] = {}
    indexes: dict[tuple[_SetName, Sheet | None], Sheet] = {}
    for sheet in sheets:
        found = naming.matrices(sheet.header)
        if is_wide(sheet, naming):
            is_complete = naming.choice in found and len(found) > 1
            sets.setdefault((_set_name(sheet, naming), sheet if is_complete else None), []).append(sheet)
        elif is_index(sheet) and not found:
            indexes[_set_name(sheet, naming), None] = sheet
    used = {sheet for group, members in sets.items() for sheet in (*members, indexes.get(group))}
    result = [sheet for sheet in sheets if sheet not in used]
    sets_in_folder = Counter(name.folder for name, _ in sets)
    for (name, alone), members in sets.items():
        # Sets named by their number of trials, as in Steingroever et al. (2015), each restart their ids.
        length = len(next(iter(naming.matrices(members[0].header).values())))
        prefix = f"{length}_" if sets_in_folder[name.folder] > 1 and name.rest == str(length) else ""
        result.append(_long(members, indexes.get((name, alone)), prefix, naming))
    return result


def _set_name(sheet: Sheet, naming: Naming) -> _SetName:
    def unless_a_kind(word: re.Match[str]) -> str:
        return "" if word[0] in ("wi", "lo", "index") or naming.event_of(word[0]) else word[0]

    stem = (sheet.stem or "").lower()
    rest = "" if naming.event_of(stem) else _WORD.sub(unless_a_kind, stem)
    return _SetName(sheet.path.parent if sheet.path else None, rest.strip("_-. "))


def _id_position(sheet: Sheet, naming: Naming) -> int:
    has_row_names = not sheet.header[0] and "participant" not in naming.candidates(sheet.header)
    return 0 if has_row_names else id_column(sheet, naming)


def _ids(sheet: Sheet, naming: Naming) -> list[str]:
    return list(sheet.cells[:, _id_position(sheet, naming)])


@dataclass
class _Matrix:
    """The cells of one role: their sheet, and its row of each participant and column of each trial."""

    sheet: Sheet
    trials: list[int]
    columns: list[int]
    rows: list[int]

    @property
    def cells(self) -> Array:
        return self.sheet.cells[np.ix_(self.rows, self.columns)]


def _matrices(members: list[Sheet], naming: Naming) -> dict[str, _Matrix]:
    """Find the matrix of each role in a set, with its rows in the order of the choices."""
    found: dict[str, _Matrix] = {}
    for sheet in members:
        for role, numbered in naming.matrices(sheet.header).items():
            if role in found:
                raise InputError(f"{found[role].sheet.name} and {sheet.name} both hold the {role}. Give one.")
            found[role] = _Matrix(sheet, [trial for trial, _ in numbered], [i for _, i in numbered], [])
    if naming.choice not in found or len(found) < 2:
        raise InputError(
            f"{listing(sheet.name for sheet in members)}: a column per trial needs matrices of choices and "
            f"outcomes, but only {' and '.join(found)} was found. Give their folder, with the files "
            "named alike, such as choice_100.csv, wi_100.csv and lo_100.csv."
        )
    choices = found[naming.choice]
    for role, matrix in found.items():
        matrix.rows = _rows_like(matrix.sheet, choices.sheet, naming)
        if matrix.trials != choices.trials:
            raise InputError(
                f"{matrix.sheet.name} has {len(matrix.trials)} {role} columns, which are not numbered like "
                f"the {len(choices.trials)} choices in {choices.sheet.name}. Give each trial one column of "
                "each kind."
            )
    return {role: found[role] for role in naming.events if role in found}


def _long(members: list[Sheet], index: Sheet | None, prefix: str, naming: Naming) -> Sheet:
    matrices = _matrices(members, naming)
    choices = matrices[naming.choice].sheet
    trials = np.array(list(map(str, matrices[naming.choice].trials)), dtype=object)
    ids = np.array([name and prefix + name for name in _ids(choices, naming)], dtype=object)
    header = [choices.header[_id_position(choices, naming)] or "participant", "trial"]
    columns = [np.repeat(ids, len(trials)), np.tile(trials, len(ids))]
    for role, matrix in matrices.items():
        stem = re.sub(r"[\W_]*\d+$", "", matrix.sheet.header[matrix.columns[0]])
        is_known = naming.role_of(stem) == role or key(stem) == key(naming.given.get(role) or "")
        header.append(stem if is_known else naming.given.get(role) or role)
        columns.append(matrix.cells.ravel())

    # The other columns, of the choices and of the index, are about people.
    for sheet in filter(None, [choices, index]):
        rows = _rows_like(sheet, choices, naming)
        numbered = {i for found in naming.matrices(sheet.header).values() for _, i in found}
        for i in sorted(set(range(len(sheet.header))) - numbered - {_id_position(sheet, naming)}):
            header.append(sheet.header[i].lower() if sheet is index else sheet.header[i])
            columns.append(np.repeat(sheet.cells[rows, i], len(trials)))

    in_order = list(matrices.values())

    def origin(position: int, column: int) -> str:
        person, step = divmod(position, len(trials))
        if not 2 <= column < 2 + len(in_order):
            return choices.place(person)
        matrix = in_order[column - 2]
        return matrix.sheet.place(matrix.rows[person], matrix.columns[step])

    long = Sheet(
        choices.name,
        header,
        np.column_stack(columns),
        np.arange(len(ids) * len(trials)),
        path=choices.path,
        short_path=choices.short_path,
        segment=choices.segment,
        separator=in_order[1].sheet.separator,
        decimal_mark=choices.decimal_mark,
        exact=set().union(*(sheet.exact for sheet in members)),
        notes=["The tables have a row per participant and a column per trial."],
        remarks=[remark for sheet in members for remark in sheet.remarks],
        origin=origin,
    )
    long.notes += [text for sheet in members for text in sheet.notes]
    if prefix:
        long.note("Ids restart in each set of matrices, so each now starts with its set's length.")
    # Blank cells at the end of a row pad a shorter run; they are not missed trials. Nobody loses every row.
    is_padding = np.all([each(is_blank, matrix.cells.ravel(), bool) for matrix in in_order], axis=0)
    is_filled = ~is_padding.reshape(len(ids), len(trials))
    is_filled[:, 0] = True
    long.keep(np.logical_or.accumulate(is_filled[:, ::-1], axis=1)[:, ::-1].ravel())
    return long


def _rows_like(sheet: Sheet, choices: Sheet, naming: Naming) -> list[int]:
    """Give, for each row of the choices, this table's row of the same participant."""
    own = _ids(sheet, naming)
    ids = _ids(choices, naming)
    if own == ids:
        return list(range(len(ids)))
    position = {name: row for row, name in enumerate(own)}
    if naming.matrices(sheet.header):
        odd = set(own) ^ set(ids)
    else:  # An index may list more people, and `Subj_12` as 12.
        ids = [name if name in position else re.sub(r"^\D+", "", name) or name for name in ids]
        odd = set(ids) - set(own)
    odd |= {name for name, n in Counter(own).items() if n > 1}
    if odd:
        raise InputError(
            f"{sheet.name} and {choices.name} do not list the same participants: see {listing(sorted(odd))}. "
            "Give each participant one row in each."
        )
    return [position[name] for name in ids]
