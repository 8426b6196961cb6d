"""The columns that have no role, from the files of trials and from a second table.

One that is constant within each participant is a covariate. One that varies is kept trial by trial.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import Finding, about_people, note
from bayes_dl.data.reading.cells import ABSENT, as_numbers, each, is_blank, readings
from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.roles import id_column
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.text import folded
from bayes_dl.data.trials import CODE
from bayes_dl.errors import InputError, Severity, count, listing

# So many of a person's texts show that a column varies. Parsing all their response times would be slow.
_ENOUGH_TEXTS = 12
# Longer text is no label, but a page of HTML or a mouse's path.
_LONGEST_LABEL = 200
_SLIP_SHARE = 0.1
# What R and pandas write after a division by zero.
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


class Value(NamedTuple):
    """A cell that is not empty, and its number if it is one."""

    text: str
    number: float | None

    @property
    def meaning(self) -> object:
        """What two cells must share to be the same value, as 1 and 1.0 do."""
        return self.text if self.number is None else self.number


def values_of(sheet: Sheet, texts: Iterable[str]) -> dict[str, Value]:
    """Parse the texts that are not missing. They have numbers only where the decimal mark is clear."""
    present = {text for text in texts if text.casefold() not in ABSENT}
    reading, *rivals = readings(sheet, present)
    values = {}
    for text in present:
        is_unclear = any(rival[text] != reading[text] for rival in rivals)
        number = None if is_unclear or CODE.fullmatch(text) else reading[text]
        if _INFINITY.fullmatch(text):
            number = -math.inf if text.startswith("-") else math.inf
        values[text] = Value(text.replace("\xa0", " "), number)
    return values


def typed(values: Sequence[Value | None]) -> pd.Series:
    """Give integers, or floats, if every value that is present is a number, and otherwise text."""
    if any(value and value.number is None for value in values):
        return pd.Series([value and value.text for value in values], dtype="str")
    floats = pd.Series([value and value.number for value in values], dtype=float)
    is_whole = (floats.abs() < 1e15) & (floats == floats.round())
    return floats.astype(np.int64) if is_whole.all() else floats


@dataclass
class SpareColumn:
    """One column, gathered over all the tables that have it."""

    name: str
    # Each participant's first value.
    values: dict[str, Value] = field(default_factory=dict)
    # Participants with more than one value, as an ordered set. It is complete only for the first table.
    varying: dict[str, None] = field(default_factory=dict)
    cells: dict[Sheet, Array] = field(default_factory=dict)

    def by_trial(self, sheets: Sequence[Sheet]) -> pd.Series | None:
        """Give a value for each row of these sheets: floats, or else labels. None if it is neither."""
        cells = [self.cells.get(sheet, np.full(len(sheet.cells), "", dtype=object)) for sheet in sheets]
        numbers = list(map(as_numbers, sheets, cells))
        if all(column is not None for column in numbers):
            return pd.Series(np.concatenate([column for column in numbers if column is not None]))
        codes, texts = pd.factorize(np.concatenate(cells))
        if max(map(len, texts)) > _LONGEST_LABEL:
            return None
        counts = dict(zip(texts, np.bincount(codes), strict=True))
        usual: dict[str, str] = {}
        for text in sorted(counts, key=counts.__getitem__, reverse=True):
            usual.setdefault(folded(text), text)
        labels = []
        for text in texts:
            # A rare spelling would be a condition of its own. A common one, as with a and A, may be meant.
            label = usual[folded(text)] if counts[text] < _SLIP_SHARE * counts[usual[folded(text)]] else text
            if label != text:
                sheets[0].note(f"In {self.name!r}, {text!r} is read as {label!r}.")
            labels.append(None if label.casefold() in ABSENT else label)
        return pd.Series(pd.array(labels, dtype="str").take(codes))


class SpareColumns(dict[str, SpareColumn]):
    """The columns that have no role, by their names in lower case."""

    def __init__(self, naming: Naming) -> None:
        self.naming = naming

    def add(self, sheet: Sheet, name: str, participants: Array, cells: Array) -> None:
        """Take in one column of one table."""
        self._add(sheet, name, _Owners(*pd.factorize(participants)), cells)

    def add_all(self, sheet: Sheet, participants: Array, used: Iterable[int]) -> None:
        """Take in every column that is not `used` and has a name, unless that is the name of a role."""
        owners = _Owners(*pd.factorize(participants))
        for i in sorted(set(range(len(sheet.header))) - set(used)):
            name = sheet.header[i]
            is_position = sheet.headless and name.isdecimal()
            if not name or name in self.naming.roles or is_position:
                continue
            known = self.get(name.casefold())
            if known and known.varying:
                known.cells.setdefault(sheet, sheet.cells[:, i])  # An earlier table has shown that it varies.
            else:
                self._add(sheet, name, owners, sheet.cells[:, i])

    def _add(self, sheet: Sheet, name: str, owners: "_Owners", cells: Array) -> None:
        texts = owners.some_texts(cells)
        slips = [seen for seen in texts.values() if _is_one_text_respelled(seen)]
        if slips:
            counts = Counter(cells)
            sheet.note(f"Where a person's {name!r} is spelled in two ways, the commoner is taken.")
            for seen in slips:
                seen &= {max(sorted(seen), key=counts.__getitem__)}
        values = values_of(sheet, set().union(*texts.values()))
        if not values:
            return
        column = self.setdefault(name.casefold(), SpareColumn(name))
        column.cells.setdefault(sheet, cells)
        for participant, seen in texts.items():
            for text in sorted(seen & values.keys()):
                first = column.values.setdefault(participant, values[text])
                if first.meaning != values[text].meaning:
                    column.varying[participant] = None

    def join(self, sheet: Sheet, participants: Sequence[str]) -> list[Finding]:
        """Add a table with a row for each participant, and say who and what was not matched."""
        id_position = id_column(sheet, self.naming)
        ids, notes = _matched_ids(sheet, id_position, participants)
        others = [name for i, name in enumerate(sheet.header) if i != id_position]
        reserved = [name for name in others if name in self.naming.roles]
        if reserved:
            notes.append(f"Rename these columns to use them as covariates: {listing(reserved)}.")
        findings = [note(text) for text in notes]
        has_trials = each(set(participants).__contains__, ids, bool)
        sheet.keep(has_trials)
        table = SpareColumns(self.naming)
        table.add_all(sheet, ids[has_trials], [id_position])
        for name, new in table.items():
            if new.varying:
                heading = (
                    f"The table of covariates has several values of {new.name!r}, which is left out, for"
                )
                findings += about_people("covariate_varies", Severity.WARNING, heading, new.varying)
            elif name in self:
                findings += self._merge(self[name], new)
            else:
                self[name] = new
        return findings

    def _merge(self, old: SpareColumn, new: SpareColumn) -> list[Finding]:
        """Both tables have a column of this name. Unless they agree, both are kept under different names."""
        shared = [name for name in new.values if name in old.values]
        differing = [name for name in shared if old.values[name].meaning != new.values[name].meaning]
        if not differing and not old.varying:
            old.values = new.values | old.values
            return []
        new.name += "_person"
        self[new.name.casefold()] = new
        if old.varying:
            # Such as each trial's `rt` in one table, and each person's mean `rt` in the other.
            return [
                note(f"The trials have a {old.name!r}, so that of the table of covariates is {new.name!r}.")
            ]
        # Neither keeps the name, so that no formula can take the wrong one.
        name = old.name
        old.name += "_trials"
        self[old.name.casefold()] = self.pop(name.casefold())
        text = (
            f"The trials and the table of covariates disagree on {name!r} for {listing(differing)}, so the "
            f"two are called {old.name!r} and {new.name!r}."
        )
        # With no value in common they are different things, such as the dates of two appointments.
        old_values = {value.meaning for value in old.values.values()}
        is_same_thing = any(value.meaning in old_values for value in new.values.values())
        if not is_same_thing:
            return [note(text)]
        return [Finding("covariates_disagree", Severity.WARNING, text, tuple(differing))]


class _Owners(NamedTuple):
    """Whose each row is: the position of its participant among `names`."""

    positions: Array
    names: Array

    def some_texts(self, cells: Array) -> dict[str, set[str]]:
        """Give each participant's first few distinct texts that are not empty."""
        codes, texts = pd.factorize(cells)
        pairs = pd.unique(self.positions * len(texts) + codes)
        person, text = np.divmod(pairs, max(1, len(texts)))
        if len(pairs) > max(_ENOUGH_TEXTS, len(self.names)):
            early = pd.Series(person).groupby(person).cumcount().to_numpy() < _ENOUGH_TEXTS
            person = person[early]
            text = text[early]
        found: dict[str, set[str]] = {}
        for name, cell in zip(self.names[person], texts[text], strict=True):
            if cell:
                found.setdefault(name, set()).add(cell)
        return found


def _is_one_text_respelled(texts: set[str]) -> bool:
    return 1 < len(texts) < _ENOUGH_TEXTS - 1 and len(set(map(folded, texts))) == 1


def _matched_ids(sheet: Sheet, column: int, participants: Sequence[str]) -> tuple[Array, list[str]]:
    """Give a second table's ids as the trials spell them, and notes on those that only one side has."""
    known = set(participants)
    ids = sheet.cells[:, column]
    notes = []
    renamed = _without_zeros(known - set(ids), set(ids) - known)
    if renamed:
        pairs = listing((f"{theirs} = {ours}" for theirs, ours in renamed.items()), 3)
        notes.append(f"Ids in the table of covariates were matched without leading zeros: {pairs}.")
    ids = np.array([renamed.get(name, name) for name in ids], dtype=object)
    listed = set(ids)
    if not listed & known:
        raise InputError(
            f"{sheet.name} shares no participant with the trials. Its ids are {listing(ids, 4) or 'absent'}; "
            f"theirs are {listing(participants, 4)}. Spell them the same way."
        )
    absent = [name for name in participants if name not in listed]
    if absent:
        notes.append(f"The table of covariates lacks {count(len(absent), 'participant')}: {listing(absent)}.")
    spare = [name for name in ids if name not in known and not is_blank(name)]
    if spare:
        notes.append(f"The table of covariates lists people who have no trials: {listing(spare)}.")
    return ids, notes


def _without_zeros(ours: set[str], theirs: set[str]) -> dict[str, str]:
    """Map their ids to ours, where a spreadsheet has turned 007 or sub-007 into 7 and only one fits."""

    def by_number(ids: set[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in sorted(ids):
            bare = name.removeprefix("sub-")
            found.setdefault(bare.lstrip("0") if bare.isdigit() else bare, []).append(name)
        return found

    our_ids = by_number(ours)
    return {
        names[0]: our_ids[number][0]
        for number, names in by_number(theirs).items()
        if len(names) == len(our_ids.get(number, ())) == 1
    }
