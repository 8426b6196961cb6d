"""Covariates: whatever else is known about each participant, from spare columns or a second table."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import ABSENT, readings
from bayes_dl.data.reading.naming import Naming
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.reading.step2_roles import id_column
from bayes_dl.data.text import folded
from bayes_dl.errors import InputError, count, listing

# Leading zeros mark a code, and a float would round a number of 16 digits or more.
CODE = re.compile(r"0\d+|\d{16,}")


class Value(NamedTuple):
    text: str
    number: float | None

    @property
    def meaning(self) -> object:
        return self.text if self.number is None else self.number


def values_of(sheet: Sheet, texts: Iterable[str]) -> dict[str, Value]:
    """The texts that are not missing, with their numbers where the decimal mark is clear."""
    present = {text for text in texts if text.casefold() not in ABSENT}
    reading, *rival = readings(sheet, present)
    unclear = {text for text in present for other in rival if other[text] != reading[text]}
    return {
        text: Value(
            text.replace("\xa0", " "), None if text in unclear or CODE.fullmatch(text) else reading[text]
        )
        for text in present
    }


def typed(values: Sequence[Value | None]) -> pd.Series:
    """Integers, or floats, if every value that is present is a number; otherwise text."""
    if any(value and value.number is None for value in values):
        return pd.Series([value and value.text for value in values], dtype="str")
    floats = pd.Series([value and value.number for value in values], dtype=float)
    return floats.astype(np.int64) if ((floats % 1 == 0) & (floats.abs() < 1e15)).all() else floats


@dataclass
class Covariate:
    name: str
    values: dict[str, Value] = field(default_factory=dict)
    # Participants with more than one value, as an ordered set.
    varying: dict[str, None] = field(default_factory=dict)


class Covariates(dict[str, Covariate]):
    """Columns by their name in lower case, gathered over all the tables."""

    def __init__(self, naming: Naming) -> None:
        self.naming = naming

    def add(self, sheet: Sheet, name: str, participants: Array, cells: Array) -> None:
        # A few texts are enough to show that a column varies; reaction times would be slow to parse.
        texts: dict[str, set[str]] = {}
        for participant, text in zip(participants, cells, strict=True):
            if text and len(seen := texts.setdefault(participant, set())) < 12:
                seen.add(text)
        if slips := [
            seen for seen in texts.values() if 1 < len(seen) < 12 and len(set(map(folded, seen))) == 1
        ]:
            counts = Counter(cells)
            sheet.notes.append(f"Where a person's {name!r} is spelled in two ways, the commoner is taken.")
            for seen in slips:
                seen &= {max(sorted(seen), key=counts.__getitem__)}
        values = values_of(sheet, set().union(*texts.values()))
        for participant, seen in texts.items():
            for text in sorted(seen & values.keys()):
                covariate = self.setdefault(name.casefold(), Covariate(name))
                if covariate.values.setdefault(participant, values[text]).meaning != values[text].meaning:
                    covariate.varying[participant] = None

    def add_columns(self, sheet: Sheet, participants: Array, used: Iterable[int]) -> None:
        """Every other column that has a name, and not that of a role."""
        for i in sorted(set(range(len(sheet.header))) - set(used)):
            if sheet.header[i] not in ("", *self.naming.roles) and not sheet.headless:
                self.add(sheet, sheet.header[i], participants, sheet.cells[:, i])

    def join(self, sheet: Sheet, participants: Sequence[str]) -> list[str]:
        """Add a table with a row for each participant. Returns notes on who and what was not matched."""
        column = id_column(sheet, self.naming)
        ids = sheet.cells[:, column]
        known, notes = set(participants), []
        if renamed := _without_zeros(known - set(ids), set(ids) - known):
            pairs = listing((f"{theirs} = {ours}" for theirs, ours in renamed.items()), 3)
            notes.append(f"Ids in the table of covariates were matched without leading zeros: {pairs}.")
        ids = np.array([renamed.get(name, name) for name in ids], dtype=object)
        matched = np.array([name in known for name in ids], dtype=bool)
        if not matched.any():
            raise InputError(
                f"{sheet.name} shares no participant with the trials. Its ids are "
                f"{listing(ids, 4) or 'absent'}; theirs are {listing(participants, 4)}. Spell them the same "
                "way."
            )
        listed = set(ids)
        if absent := [name for name in participants if name not in listed]:
            notes.append(
                f"The table of covariates lacks {count(len(absent), 'participant')}: {listing(absent)}."
            )
        if spare := [name for name in ids[~matched] if name]:
            notes.append(f"The table of covariates lists people who have no trials: {listing(spare)}.")
        if reserved := [
            name for i, name in enumerate(sheet.header) if name in self.naming.roles and i != column
        ]:
            notes.append(f"Rename these columns to use them as covariates: {listing(reserved)}.")
        sheet.keep(matched)
        table = Covariates(self.naming)
        table.add_columns(sheet, ids[matched], [column])
        for name, new in table.items():
            old = self.setdefault(name, Covariate(new.name))
            differing = [p for p, v in new.values.items() if old.values.setdefault(p, v).meaning != v.meaning]
            if differing := differing or list(old.varying):
                raise InputError(
                    f"{sheet.name} and the trials disagree on {new.name!r} for {listing(differing)}. "
                    "Correct one of them, or rename the column."
                )
            old.varying = new.varying
        return notes


def _without_zeros(ours: set[str], theirs: set[str]) -> dict[str, str]:
    """Their id -> ours, where a spreadsheet has turned 007 into 7 and only one id on each side fits."""
    sides: dict[str, tuple[list[str], list[str]]] = {}
    for side, names in enumerate((theirs, ours)):
        for name in sorted(filter(str.isdigit, names)):
            sides.setdefault(name.lstrip("0"), ([], []))[side].append(name)
    return {a[0]: b[0] for a, b in sides.values() if len(a) == len(b) == 1}
