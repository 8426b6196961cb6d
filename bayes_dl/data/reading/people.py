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
from bayes_dl.data.reading.file_names import bids_fields
from bayes_dl.data.reading.naming import column_option, key, option, pattern_option, rows_option
from bayes_dl.data.text import folded
from bayes_dl.data.trials import DEFAULT_TASK, SESSION_MARK
from bayes_dl.errors import InputError, listing

# The covariate that keeps the name of a BIDS dataset's only task.
BIDS_TASK = "bids_task"
_TRAITS = {"age", "ageyears", "sex", "gender", "birthyear", "yearofbirth", "dob"}
_PERSON = re.compile("^(first|last|full)?name$|subj|partic|player|user|worker|proband")
# The end of a file's name that says which of a person's files it is, as in p01_run2.
_ONE_OF_SEVERAL = re.compile(
    r"(?P<person>.+?)(?P<before>[\W_]*(?P<word>run|block|part|session|sess|ses|visit|day|wave)[\W_]*)\d+"
    r"(?P<after>[\W_].*)?",
    re.IGNORECASE,
)


def identify(parts: Sequence[Part], meaning: str, conventions: Conventions) -> SpareColumns:
    """Give each part its participants and tasks, and gather the other columns.

    Args:
        meaning: What the sheets' labels are: "task", "session", "participant" or a covariate.
    """
    spare = SpareColumns(conventions.naming)
    _leave_only_task_unnamed(parts)
    named_by_file = []
    for part in parts:
        sheet = part.sheet
        replaced = _replaced_by_label(part, meaning)
        for role in ("participant", "task", "session"):
            if sheet.label and role == meaning:
                part.values[role] = part.filled(sheet.label)
            elif role in part.roles:
                part.values[role] = _names(part, role)
        if "participant" not in part.values:
            part.values["participant"] = part.filled(_name_of_file(part, conventions, len(parts) == 1))
            named_by_file.append(part)
        part.values.setdefault("task", part.filled(DEFAULT_TASK))
        if sheet.label and meaning not in part.values:
            spare.add(sheet, meaning, part.values["participant"], part.filled(sheet.label))
        spare.add_all(sheet, part.values["participant"], [*part.roles.values(), *replaced])
    _sessions_as_tasks([part for part in parts if "session" in part.values])
    _check_one_file_each(named_by_file)
    _check_traits(parts)
    _check_distinct_runs(parts)
    labels = spare.get(meaning.casefold())
    if parts[0].sheet.label and labels and labels.varying:
        raise InputError(
            f"These ids occur under more than one {meaning}: {listing(labels.varying)}. "
            "If they are different people, give them different ids."
        )
    return spare


def _leave_only_task_unnamed(parts: Sequence[Part]) -> None:
    """BIDS names a task even where there is only one. That one is read as the same trials in one file are."""
    tasks = {bids_fields(part.sheet.path).get("task") if part.sheet.path else None for part in parts}
    if len(tasks) == 1 and all("task" in part.roles and set(part.cells("task")) == tasks for part in parts):
        for part in parts:
            part.sheet.header[part.roles.pop("task")] = BIDS_TASK


def _name_of_file(part: Part, conventions: Conventions, is_alone: bool) -> str:
    sheet = part.sheet
    if not sheet.stem:
        raise InputError(f"{conventions.no_column(sheet, 'participant')} {sheet.id_advice}".strip())
    if "participant" not in conventions.naming.given and not sheet.is_one_person:
        _check_one_person(part, is_alone)
    source = "its folder" if sheet.is_one_person else "the file or worksheet"
    sheet.note(f"There is no participant column, so the id is the name of {source}.")
    # macOS stores an accent in a file's name as a character of its own; typed text does not.
    return unicodedata.normalize("NFC", sheet.stem)


def _check_one_person(part: Part, is_alone: bool) -> None:
    """An id column of an unknown name would merge people unseen. Trial numbers that restart would tell."""
    sheet = part.sheet
    for _, name, cells in part.spare():
        starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
        is_in_stretches = 1 < len(starts) == len(set(cells)) and all(cells[starts])
        if not is_in_stretches or len(cells) < 5 * len(starts):
            continue
        text = (
            f"{sheet.name} has no participant column, but {name!r} splits its rows into {len(starts)} parts. "
            f"If those are people, give {column_option('participant', name)}. If the file is one person's "
            f"run, give {column_option('participant', None)}."
        )
        is_likely = is_alone or _PERSON.search(key(name))
        if is_likely and "trial" not in part.roles:
            raise InputError(text)
        if is_likely or "trial" not in part.roles:
            sheet.warn("file_splits", text)


def _check_one_file_each(parts: Sequence[Part]) -> None:
    """Where the file's name is the id, p01_run1 and p01_run2 would be two people."""
    files_of: dict[str, list[tuple[Part, re.Match[str]]]] = {}
    for part in parts:
        match = _ONE_OF_SEVERAL.fullmatch(part.sheet.stem or "")
        if match:
            files_of.setdefault(match["person"], []).append((part, match))
    for (part, match), *others in files_of.values():
        if not others:
            continue
        field = "run" if match["word"].lower() in ("run", "block", "part") else "session"
        pattern = f"{{participant}}{match['before']}{{{field}}}{'*' if match['after'] else ''}"
        part.sheet.contradict(
            "files_of_one_person",
            f"The files' names are the ids, so {match[0]} and {others[0][1][0]} would be two people. If they "
            f"are one person's, give {pattern_option(pattern)}.",
            match["person"],
        )


def _names(part: Part, role: str) -> Array:
    sheet = part.sheet
    cells = part.cells(role)
    if not all(cells):
        # Merged cells name each person once. Ignoring such a column would merge the people too.
        ignore = f", or ignore the column with {column_option(role, None)}" if len(set(cells)) <= 2 else ""
        raise InputError(
            f"{sheet.place(int((cells == '').argmax()), part.roles[role])}: the {role} is empty. Fill it in "
            f"on every trial{ignore}. Rows that are not trials can be left out with "
            f"{rows_option('CONDITION')}."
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
    first_spelling: dict[str, str] = {}
    for part in parts:
        part.sheet.note("Each session is a task of its own, in which learning starts afresh.")
        cells = part.values["session"]
        spelling = {}
        for text in dict.fromkeys(cells):
            spelling[text] = first_spelling.setdefault(re.sub(r"^0+(?=\d+$)", "", text), text)
            if spelling[text] != text:
                part.sheet.note(f"The session {text!r} is read as {spelling[text]!r}.")
        part.values["session"] = each(spelling.get, cells, object)
        part.values["task"] = part.values["task"] + SESSION_MARK + part.values["session"]


def _check_traits(parts: Sequence[Part]) -> None:
    """Ids that restart in each group look like one person doing several tasks, but for their age or sex."""
    seen: dict[tuple[str, str], str] = {}
    for part in parts:
        ids = part.values["participant"]
        for _, name, cells in part.spare():
            trait = key(name)
            if trait not in _TRAITS:
                continue
            advice = ""
            for person, value in dict.fromkeys(zip(ids, cells, strict=True)):
                if is_blank(value):
                    continue
                before = seen.setdefault((trait, person), value)
                if _is_same(trait, before, value):
                    continue
                advice = advice or _joined_id(part, cells)
                # Reports repeat this, so it gives no value, which could be a date of birth.
                text = (
                    f"{name!r} changes within participant {person!r}, so one id may stand for several "
                    f"people. {advice}"
                )
                part.sheet.warn("traits_change", text, repr(person), part.runs(ids == person))


def _is_same(trait: str, before: str, after: str) -> bool:
    old = number(before)
    new = number(after)
    if old is None:
        return folded(before)[:1] == folded(after)[:1]
    birthday = 1 if trait.startswith("age") else 0
    return new is not None and abs(new - old) <= birthday


def _joined_id(part: Part, trait: Array) -> str:
    """Advise on an id that does tell people apart: with some other column, it settles the trait."""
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
    """Two files share a run only if their names number them as its segments."""
    owners: dict[tuple[str, str], list[Part]] = {}
    for part in parts:
        for run in part.runs():
            for other in owners.setdefault(run, []):
                segments = {part.sheet.segment, other.sheet.segment}
                if None in segments or len(segments) == 1:
                    raise InputError(
                        f"Participant {run[0]!r} is in both {other.sheet.name} and {part.sheet.name}, with "
                        "no task or session to tell the runs apart. If it is one person, say what the files' "
                        f"names mean, as with {pattern_option('*_{session}.csv')}, or '*_{{run}}.csv' if "
                        "learning "
                        "carried on. Or label the files as tasks: {'first': ..., 'second': ...} (first=FILE "
                        "second=FILE). Different people need different ids, such as "
                        f"{column_option('participant', 'GROUP+ID')}."
                    )
            owners[run].append(part)


def _replaced_by_label(part: Part, meaning: str) -> list[int]:
    """Give the columns for which a sheet's label stands. It may rename a value, but not merge several."""
    sheet = part.sheet
    if not sheet.label:
        return []
    columns = [i for i, name in enumerate(sheet.header) if name.casefold() == meaning.casefold()]
    if meaning in part.roles:
        columns = [part.roles[meaning]]
    for i in columns:
        values = [text for text in dict.fromkeys(sheet.cells[:, i]) if text]
        if len(values) > 1:
            raise InputError(
                f"{sheet.name} is labelled as the {meaning} {sheet.label!r}, but its column "
                f"{sheet.header[i]!r} holds {listing(values)}. Leave the label out, or say what it is with "
                f"{option('label', 'NAME')}."
            )
        if values and values != [sheet.label]:
            sheet.note(f"The label {sheet.label!r} replaces {values[0]!r} as the {meaning}.")
    return columns
