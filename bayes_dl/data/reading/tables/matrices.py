"""Matrices with a row per participant and a column per trial, turned into one row per trial."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from bayes_dl.data.reading.cells import each, is_blank
from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.roles import id_column
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.errors import InputError, listing


def lengthen(sheets: Sequence[Sheet], naming: Naming) -> list[Sheet]:
    """Replace each set of matrices (`choice_100`, `wi_100`, `lo_100`, `index_100`) by one long table."""
    sets: dict[tuple[object, ...], list[Sheet]] = {}
    names = {sheet: _set_of(sheet, naming) for sheet in sheets}
    for i, sheet in enumerate(sheets):
        found = naming.matrices(sheet.header)
        # A long table may have numbered columns too, such as each option's payoff.
        singles = {naming.choice, "trial", *(() if naming.choice in found else naming.events)}
        if found and not naming.candidates(sheet.header).keys() & singles:
            complete = naming.choice in found and len(found) > 1
            sets.setdefault((*names[sheet], i if complete else None), []).append(sheet)
    indexes = {(*names[s], None): s for s in sheets if is_index(s) and not naming.matrices(s.header)}
    used = {sheet for group, members in sets.items() for sheet in (*members, indexes.get(group))}
    result = [sheet for sheet in sheets if sheet not in used]
    in_folder = Counter(group[0] for group in sets)
    for group, members in sets.items():
        # Sets named by their number of trials, as in Steingroever et al. (2015), each restart their ids.
        length = len(next(iter(naming.matrices(members[0].header).values())))
        prefix = f"{length}_" if in_folder[group[0]] > 1 and group[1] == str(length) else ""
        result.append(_long(members, indexes.get(group), prefix, naming))
    return result


def is_index(sheet: Sheet) -> bool:
    return "index" in (sheet.stem or "").lower()


def _set_of(sheet: Sheet, naming: Naming) -> tuple[object, ...]:
    """The file's folder, and its name without the words that say what it holds."""

    def unless_a_kind(word: re.Match[str]) -> str:
        roles = {naming.known.get(word[0]), naming.known.get(word[0].removesuffix("s"))}
        return "" if word[0] in ("wi", "lo", "index") or roles & set(naming.events) else word[0]

    rest = re.sub("[a-z]+", unless_a_kind, (sheet.stem or "").lower())
    return sheet.path and sheet.path.parent, rest.strip("_-. ")


def _ids(sheet: Sheet, naming: Naming) -> tuple[int, list[str]]:
    unnamed = not sheet.header[0] and "participant" not in naming.candidates(sheet.header)
    column = 0 if unnamed else id_column(sheet, naming)
    return column, list(sheet.cells[:, column])


def _long(members: list[Sheet], index: Sheet | None, prefix: str, naming: Naming) -> Sheet:
    sources: dict[str, tuple[Sheet, list[tuple[int, int]]]] = {}
    for sheet in members:
        for role, columns in naming.matrices(sheet.header).items():
            if role in sources:
                raise InputError(f"{sources[role][0].name} and {sheet.name} both hold the {role}. Give one.")
            sources[role] = sheet, columns
    if naming.choice not in sources or len(sources) < 2:
        raise InputError(
            f"{listing(sheet.name for sheet in members)}: a column per trial needs matrices of choices and "
            f"outcomes, but only {' and '.join(sources)} was found. Give their folder, with the files "
            "named alike, such as choice_100.csv, wi_100.csv and lo_100.csv."
        )
    choices, choice_columns = sources[naming.choice]
    id_position, ids = _ids(choices, naming)
    trials = [trial for trial, _ in choice_columns]
    roles = [role for role in naming.events if role in sources]
    rows = {sheet: _rows_like(sheet, choices, naming) for sheet in filter(None, [*members, index])}
    header, blocks = [choices.header[id_position] or "participant", "trial"], []
    for role in roles:
        sheet, columns = sources[role]
        if [trial for trial, _ in columns] != trials:
            raise InputError(
                f"{sheet.name} has {len(columns)} {role} columns, which are not numbered like the "
                f"{len(trials)} choices in {choices.name}. Give each trial one column of each kind."
            )
        stem = re.sub(r"[\W_]*\d+$", "", sheet.header[columns[0][1]])
        header.append(stem if naming.role_of(stem) == role else role)
        blocks.append(sheet.cells[np.ix_(rows[sheet], [i for _, i in columns])].ravel())

    # The other columns, of the choices and of the index, are about people.
    spare = []
    for sheet in filter(None, [choices, index]):
        numbered = {i for columns in naming.matrices(sheet.header).values() for _, i in columns}
        for i in sorted(set(range(len(sheet.header))) - numbered - {_ids(sheet, naming)[0]}):
            header.append(sheet.header[i].lower() if sheet is index else sheet.header[i])
            spare.append(np.repeat(sheet.cells[rows[sheet], i], len(trials)))
    people = np.array([name and prefix + name for name in ids], dtype=object)
    body = [np.repeat(people, len(trials)), np.tile(np.array(list(map(str, trials)), dtype=object), len(ids))]

    def origin(position: int, column: int) -> str:
        person, step = divmod(position, len(trials))
        if not 2 <= column < 2 + len(roles):
            return choices.place(person)
        sheet, columns = sources[roles[column - 2]]
        return sheet.place(rows[sheet][person], columns[step][1])

    long = Sheet(
        choices.name,
        header,
        np.column_stack([*body, *blocks, *spare]),
        np.arange(len(ids) * len(trials)),
        path=choices.path,
        separator=sources[roles[1]][0].separator,
        exact=set().union(*(sheet.exact for sheet in members)),
        notes=["The tables have a row per participant and a column per trial."],
        remarks=[remark for sheet in members for remark in sheet.remarks],
        origin=origin,
    )
    long.notes += [note for sheet in members for note in sheet.notes]
    if prefix:
        long.notes.append("Ids restart in each set of matrices, so each now starts with its set's length.")
    # Blank cells at the end of a row pad a shorter run; they are not missed trials. Nobody loses every row.
    filled = ~np.all([each(is_blank, block, bool) for block in blocks], axis=0).reshape(len(ids), len(trials))
    filled[:, 0] = True
    long.keep(np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1].ravel())
    return long


def _rows_like(sheet: Sheet, choices: Sheet, naming: Naming) -> list[int]:
    """For each row of the choices, this table's row of the same participant."""
    own, ids = _ids(sheet, naming)[1], _ids(choices, naming)[1]
    if own == ids:
        return list(range(len(ids)))
    position = {name: row for row, name in enumerate(own)}
    if naming.matrices(sheet.header):
        odd = set(own) ^ set(ids)
    else:  # An index may list more people, and `Subj_12` as 12.
        ids = [name if name in position else re.sub(r"^\D+", "", name) or name for name in ids]
        odd = set(ids) - set(own)
    if odd := odd | {name for name, n in Counter(own).items() if n > 1}:
        raise InputError(
            f"{sheet.name} and {choices.name} do not list the same participants: see {listing(sorted(odd))}. "
            "Give each participant one row in each."
        )
    return [position[name] for name in ids]
