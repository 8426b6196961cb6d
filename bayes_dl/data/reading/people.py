"""Whose trial each row is, and in which task."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import each, is_blank, number, varies
from bayes_dl.data.reading.conventions import Conventions, Part, pair_numbers
from bayes_dl.data.reading.covariates import SpareColumns
from bayes_dl.data.reading.naming import column_option, key, option
from bayes_dl.data.text import folded
from bayes_dl.data.trials import DEFAULT_TASK
from bayes_dl.errors import InputError, listing

_TRAITS = {"age", "ageyears", "sex", "gender", "birthyear", "yearofbirth", "dob"}
_PERSON = re.compile("^(first|last|full)?name$|subj|partic|player|user|worker|proband")


def identify(parts: Sequence[Part], meaning: str, conventions: Conventions) -> SpareColumns:
    """Give each part its participants and tasks. `meaning` says what the sheets' labels are."""
    covariates = SpareColumns(conventions.naming)
    for part in parts:
        sheet, names = part.sheet, part.values
        labelled = _replaced_by_label(part, meaning)
        given = {meaning: part.filled(sheet.label)} if sheet.label else {}
        for role in ("participant", "task", "session"):
            if role in given or role in part.roles:
                names[role] = given.pop(role) if role in given else _names(part, role)
        if "participant" not in names:
            names["participant"] = part.filled(_name_of_file(part, conventions, len(parts) == 1))
        names.setdefault("task", part.filled(DEFAULT_TASK))
        for name, cells in given.items():
            covariates.add(sheet, name, names["participant"], cells)
        covariates.add_all(sheet, names["participant"], [*part.roles.values(), *labelled])
    _sessions_as_tasks([part for part in parts if "session" in part.values])
    _doubt_changing_traits(parts)
    _check_distinct_runs(parts)
    if parts[0].sheet.label and (labels := covariates.get(meaning.casefold())) and labels.varying:
        raise InputError(
            f"These ids occur under more than one {meaning}: {listing(labels.varying)}. "
            "If they are different people, give them different ids."
        )
    return covariates


def _name_of_file(part: Part, conventions: Conventions, alone: bool) -> str:
    sheet = part.sheet
    if not sheet.stem:
        raise conventions.no_column(sheet, "participant")
    # An id column of an unknown name would merge people unseen. Trial numbers that restart would tell.
    for _, name, cells in part.spare() if "participant" not in conventions.naming.given else ():
        starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
        if 1 < len(starts) == len(set(cells)) and all(cells[starts]) and len(cells) >= 5 * len(starts):
            splits = (
                f"but {name!r} splits its rows into {len(starts)} parts. If those are people, give "
                f"{column_option('participant', name)}. If the file is one person's run, give "
                f"{column_option('participant', None)}."
            )
            if "trial" not in part.roles:
                raise InputError(f"{sheet.name} has no participant or trial column, {splits}")
            if alone or _PERSON.search(key(name)):
                sheet.doubt("people", f"{sheet.name} has no participant column, {splits}")
    sheet.notes.append("There is no participant column, so the id is the name of the file or worksheet.")
    # macOS stores an accent in a file's name as a character of its own; typed text does not.
    return unicodedata.normalize("NFC", sheet.stem)


def _names(part: Part, role: str) -> Array:
    sheet, cells = part.sheet, part.cells(role)
    # Merged cells name each person once. Ignoring such a column would merge the people too.
    ignore = f", or ignore the column with {column_option(role, None)}" if len(set(cells)) <= 2 else ""
    if not all(cells):
        raise InputError(
            f"{sheet.place(int((cells == '').argmax()), part.roles[role])}: the {role} is empty. Fill it in "
            f"on every trial and delete rows that are not trials{ignore}."
        )
    if role == "participant":
        return cells  # Two people may well be called a1 and A1.
    commonest: dict[str, str] = {}
    spelling = {text: commonest.setdefault(folded(text), text) for text, _ in Counter(cells).most_common()}
    for old, new in spelling.items():
        if old != new:
            sheet.warn("name_respelled", f"The {role} {old!r} is read as {new!r}.", repr(old))
    return each(spelling.get, cells, object)


def _sessions_as_tasks(parts: Sequence[Part]) -> None:
    # A file that has been through a spreadsheet has 1 where the others have 001.
    first: dict[str, str] = {}
    for part in parts:
        part.sheet.notes.append("Each session is a task of its own, in which learning starts afresh.")
        cells = part.values.pop("session")
        spelling = {t: first.setdefault(re.sub(r"^0+(?=\d+$)", "", t), t) for t in dict.fromkeys(cells)}
        part.sheet.notes += [f"The session {a!r} is read as {b!r}." for a, b in spelling.items() if a != b]
        part.values["task"] = part.values["task"] + ":" + each(spelling.get, cells, object)


def _doubt_changing_traits(parts: Sequence[Part]) -> None:
    """Ids that restart in each group look like one person doing several tasks, but for their age or sex."""
    seen: dict[tuple[str, str], str] = {}
    for part in parts:
        ids = part.values["participant"]
        for _, name, cells in part.spare():
            trait, advice = key(name), ""
            for person, text in dict.fromkeys(zip(ids, cells, strict=True)) if trait in _TRAITS else ():
                if is_blank(text) or _same(trait, before := seen.setdefault((trait, person), text), text):
                    continue
                advice = advice or _joined_id(part, cells)
                doubt = (
                    f"{name!r} changes within participant {person!r}, from {before} to {text}, so one id may "
                    f"stand for several people. {advice}"
                )
                part.sheet.doubt("traits", doubt, repr(person), part.runs(ids == person))


def _same(trait: str, before: str, after: str) -> bool:
    old, new = number(before), number(after)
    if old is None:
        return folded(before)[:1] == folded(after)[:1]
    birthday = 1 if trait.startswith("age") else 0
    return new is not None and abs(new - old) <= birthday


def _joined_id(part: Part, trait: Array) -> str:
    """Advice on an id that does tell people apart: with some other column, it settles the trait."""
    ids = part.values["participant"]
    groups = {part.name(role): part.cells(role) for role in ("session", "task") if role in part.roles}
    for name, cells in (groups | {name: cells for _, name, cells in part.spare()}).items():
        people = pair_numbers(ids, cells)
        splits = "participant" in part.roles and len(set(ids)) < len(set(people)) <= len(ids) / 5
        if splits and key(name) not in _TRAITS and not varies(trait, people):
            joined = column_option("participant", f"{name}+{part.name('participant')}")
            role = ", and do not name it as the task or session" if name in groups else ""
            return f"If ids restart in each {name!r}, give {joined}{role}."
    return "If so, give them different ids."


def _check_distinct_runs(parts: Sequence[Part]) -> None:
    owners: dict[tuple[str, str], Part] = {}
    for part in parts:
        for run in part.runs():
            if (other := owners.setdefault(run, part)) is not part:
                raise InputError(
                    f"Participant {run[0]!r} is in both {other.sheet.name} and {part.sheet.name}, with no "
                    "task or session to tell the runs apart. If it is one person, add a task or session "
                    "column, or label the files as tasks: {'first': ..., 'second': ...} (first=FILE "
                    "second=FILE). Different people need different ids, such as "
                    f"{column_option('participant', 'GROUP+ID')}."
                )


def _replaced_by_label(part: Part, meaning: str) -> list[int]:
    """A label may rename what a column says, but not merge what the column keeps apart."""
    sheet, label = part.sheet, part.sheet.label
    same_name = [i for i, name in enumerate(sheet.header) if name.casefold() == meaning.casefold()]
    columns = [] if not label else [part.roles[meaning]] if meaning in part.roles else same_name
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
