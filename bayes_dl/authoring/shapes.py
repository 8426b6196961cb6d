"""Tables that do not have a row for each trial, and the means to give them one."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import code_of, each
from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.naming import Naming, derive_option, key, option
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.errors import InputError, count, listing

# Fewer numbered columns than this are not taken for a questionnaire.
FEWEST_ITEMS = 5
_NUMBERED = re.compile(r"(.*?)(\d+)")
_ITEM_NAMES = ("item", "question", "offer", "trial")


def changes_in(sheet: Sheet, naming: Naming, *roles: str) -> Array:
    """Mark the first row, and each one on which the column of one of these roles takes a new value."""
    candidates = naming.candidates(sheet.header)
    cells = sheet.cells[:, [i for role in roles for i in candidates.get(role, [])]]
    return np.r_[True, (cells[1:] != cells[:-1]).any(axis=1)]


def with_columns(sheet: Sheet, columns: Mapping[str, Array]) -> Sheet:
    """Return the table with further columns of text."""
    cells = np.column_stack([sheet.cells, *(np.asarray(cells, dtype=object) for cells in columns.values())])
    return replace(sheet, header=[*sheet.header, *columns], cells=cells)


def with_only(sheet: Sheet, rows: Array, naming: Naming) -> Sheet:
    """Return the table with these rows, one of each trial. A column that counted all rows counts these."""
    kept = replace(sheet, cells=sheet.cells[rows], lines=sheet.lines[rows])
    if changes_in(sheet, naming, "participant", "task", "session", "block", "trial").all():
        run = changes_in(kept, naming, "participant", "task", "session").cumsum()
        for i in naming.candidates(sheet.header).get("trial", []):
            kept.cells[:, i] = (pd.Series(run).groupby(run).cumcount() + 1).astype(str)
    return kept


class ListedOffers(Conventions):
    """For choices between offers that a file may leave out, as that of a questionnaire does.

    `offers=` is then a table with a row for each item, and a column for each thing that is shown.
    """

    takes: ClassVar[tuple[str, ...]] = ("offers",)

    def reshape(self, sheet: Sheet) -> Sheet:
        offers = self.settings.get("offers")
        found = self.naming.candidates(sheet.header)
        shown = [name for name, column in self.paradigm.columns.items() if column.kind == "shown"]
        if offers is None:
            families = [names for names in _numbered_columns(sheet).values() if len(names) >= FEWEST_ITEMS]
            matrices = self.naming.matrices(sheet.header)
            if families and not any(role in found or role in matrices for role in shown):
                names = [sheet.header[i] for i in max(families, key=len).values()]
                raise InputError(
                    f"{sheet.name} looks like a questionnaire, with the answers in {names[0]!r} to "
                    f"{names[-1]!r}. Give what was offered with {option('offers', 'FILE')}: a table with a "
                    f"row for each item, and the columns {listing(shown)}."
                )
            return sheet

        offered = self.naming.candidates(offers.header)
        columns = {role: offered[role][0] for role in shown if role in offered}
        if not columns:
            raise InputError(f"{offers.name} has none of the columns {listing(shown)}. {offers.found()}")
        twice = [role for role in columns if role in found]
        if twice:
            raise InputError(f"Both {sheet.name} and {offers.name} have {listing(twice)}. Leave offers out.")
        id_column = _item_column(offers)
        if id_column is None:
            ids = [str(row) for row in range(1, len(offers.cells) + 1)]
        else:
            ids = offers.cells[:, id_column].tolist()
        row_of = {_item(text): row for row, text in enumerate(ids)}
        if len(row_of) < len(ids):
            raise InputError(f"{offers.name} lists an item twice. Give each item one row.")

        if self.naming.choice in found:
            items = self._items_by_row(sheet, None if id_column is None else offers.header[id_column])
        else:
            sheet, items = self._row_per_answer(sheet, offers, set(row_of))
        rows = each(lambda text: row_of.get(_item(text), -1), items, int)
        if (rows < 0).any():
            row = int((rows < 0).argmax())
            raise InputError(f"{sheet.place(row)}: {offers.name} has no item {items[row]!r}. Add its row.")
        sheet.note(f"The offers are those of {offers.short(offers.name)}, by the number of the item.")
        sheet.exact |= offers.exact
        return with_columns(sheet, {offers.header[i]: offers.cells[rows, i] for i in columns.values()})

    def no_column(self, sheet: Sheet, role: str, what: str = "", otherwise: str = "") -> InputError:
        is_offer = role in self.paradigm.columns and self.paradigm.columns[role].kind == "shown"
        if is_offer and "offers" not in self.settings:
            otherwise = f", or if the file only numbers its items, list them in {option('offers', 'FILE')}"
        return super().no_column(sheet, role, what, otherwise)

    def _items_by_row(self, sheet: Sheet, name: str | None) -> Array:
        """A row names its item in a column like that of the offers. Failing that, the trial's number does."""
        same = [i for i, own in enumerate(sheet.header) if name and key(own) == key(name)]
        column = same[0] if same else _item_column(sheet)
        if column is None:
            raise InputError(
                f"{sheet.name}: no column says which of the offers a row is. {sheet.found()} Call it 'item'."
            )
        return np.asarray(sheet.cells[:, column])

    def _row_per_answer(self, sheet: Sheet, offers: Sheet, items: set[object]) -> tuple[Sheet, Array]:
        """Turn a row for each person into a row for each answer, and return each row's item too."""
        families = [names for names in _numbered_columns(sheet).values() if set(names) == items]
        if len(families) != 1:
            problem = "several sets" if families else "no set"
            raise InputError(
                f"{sheet.name} has {problem} of numbered columns, such as Q1, Q2, ..., for the "
                f"{count(len(items), 'item')} of {offers.name}. {sheet.found()} Keep one such set."
            )
        has_ids = "participant" in self.naming.candidates(sheet.header)
        if not has_ids and "ResponseId" in sheet.header:  # As Qualtrics calls it.
            sheet = with_columns(sheet, {"participant": sheet.cells[:, sheet.header.index("ResponseId")]})
        elif not has_ids and len(sheet.cells) > 1:
            numbered = f", or number the rows with {derive_option('participant', 'row')}"
            raise self.no_column(sheet, "participant", otherwise=numbered)
        numbers = sorted(families[0])
        answers = [families[0][number] for number in numbers]
        others = [i for i in range(len(sheet.header)) if i not in answers]
        long = replace(
            sheet,
            header=[sheet.header[i] for i in others],
            cells=sheet.cells[:, others].repeat(len(answers), axis=0),
            lines=sheet.lines.repeat(len(answers)),
        )
        item = np.tile(np.array([str(number) for number in numbers], dtype=object), len(sheet.cells))
        return with_columns(long, {"trial": item, self.naming.choice: sheet.cells[:, answers].ravel()}), item


def _item(text: str) -> object:
    """An item goes by its number, however it is written: Q07 is 7."""
    match = _NUMBERED.fullmatch(text) if isinstance(code_of(text), str) else None
    return int(match[2]) if match else code_of(text)


def _item_column(sheet: Sheet) -> int | None:
    for name in _ITEM_NAMES:
        for i, own in enumerate(sheet.header):
            if re.fullmatch(f"{name}(id|no|nr|num|number)?", key(own)):
                return i
    return None


def _numbered_columns(sheet: Sheet) -> dict[str, dict[int, int]]:
    """Group the columns that end in a number by what stands before it, as number -> position."""
    families: dict[str, dict[int, int]] = {}
    for i, name in enumerate(sheet.header):
        match = _NUMBERED.fullmatch(name)
        if match and not sheet.headless:
            families.setdefault(match[1], {})[int(match[2])] = i
    return families
