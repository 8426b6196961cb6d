"""What the text in a cell means: nothing, a number, or a deck."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.roles import option
from bayes_dl.data.sheet import Sheet
from bayes_dl.errors import InputError

# How R, pandas and spreadsheets write a missing value. "None" is not here: it can be a real category.
ABSENT = frozenset({"", "na", "n/a", "nan", "#n/a", "<na>", "#null!"})
_BLANK = ABSENT | {"none", "null", ".", "[]"}
_CURRENCY = re.compile(r"^([+-]?)\s*[$€£¥]\s*|\s*[$€£¥]$")
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}\s'\u2019]\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for point, group in (".,", ",.")
}
_DECK = re.compile(r"(?:(?:deck|card|pile)[\s_.-]*)?(?:([a-z])['\u2032]?|(\d{1,6})(?:[.,]0*)?)")


def each(function: Callable[[str], Any], cells: Array, dtype: Any) -> Array:
    """A function of every cell of a column, computed once for each distinct text."""
    values = {text: function(text) for text in set(cells)}
    return np.fromiter(map(values.__getitem__, cells), dtype=dtype, count=len(cells))


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANK


def number(text: str, point: str = ".") -> float | None:
    """A finite number as people format it (`-$1,250.00`, `(50)`), given the decimal mark; else None."""
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    text = _CURRENCY.sub(r"\1", text.replace("\u2212", "-"))
    if not _NUMBER[point].fullmatch(text):
        return None
    value = float(re.sub(rf"[^\deE+{point}-]", "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def readings(sheet: Sheet, texts: Collection[str]) -> list[dict[str, float | None]]:
    """The texts as numbers, under the decimal mark that fits most of them; under both if that is open."""
    point, comma = (
        {text: number(text, "." if text in sheet.exact else mark) for text in texts} for mark in ".,"
    )
    failures = [sum(value is None for value in reading.values()) for reading in (point, comma)]
    if failures[0] != failures[1]:
        return [point if failures[0] < failures[1] else comma]
    # Where commas separate the fields, the decimal mark is a point.
    return [point] if point == comma or sheet.separator == "," else [point, comma]


def numbers(sheet: Sheet, columns: Sequence[int], rows: Array, advice: str) -> list[Array]:
    """Columns that share a decimal mark and need a number in the given rows. Other rows get NaN."""
    cells, positions = sheet.cells[:, columns][rows], np.flatnonzero(rows)
    reading, *rival = readings(sheet, set(cells.ravel()))

    def first(texts: Iterable[str]) -> tuple[int, int]:
        at = int(each(set(texts).__contains__, cells.ravel(), bool).argmax())
        return positions[at // len(columns)], columns[at % len(columns)]

    if bad := [text for text, value in reading.items() if value is None]:
        cell = first(bad)
        mixed = number(sheet.cells[cell], ",") is not None or number(sheet.cells[cell]) is not None
        problem = "has another decimal mark than the rest" if mixed else "is not a number"
        raise InputError(f"{sheet.place(*cell)}: {sheet.shown(*cell)} {problem}. {advice}")
    if rival:
        cell = first(text for text in reading if reading[text] != rival[0][text])
        text = sheet.cells[cell]
        raise InputError(
            f"{sheet.place(*cell)}: {text!r} could be {reading[text]:g} or {rival[0][text]:g}. Save the file "
            "without thousands separators, or with a number of decimals other than three."
        )
    values = np.full((len(columns), len(rows)), np.nan)
    for i in range(len(columns)):
        values[i, rows] = each(reading.__getitem__, cells[:, i], float)
    return list(values)


def missing_codes(missing: object) -> frozenset[object]:
    """The user's codes for a missed trial, in the form that `deck_codes` compares."""
    codes = missing if isinstance(missing, list | tuple | set | frozenset) else [missing]
    return frozenset(_code(str(code)) for code in codes if code is not None)


def _code(text: str) -> object:
    value = number(text.strip(), "," if "," in text else ".")
    return text.strip().casefold() if value is None else value


def deck_codes(sheet: Sheet, column: int, decks: int, missing: frozenset[object]) -> tuple[Array, bool]:
    """Each row's deck as written (A is 1) or NaN if missed, and whether the decks are letters."""
    codes: dict[str, float] = {}
    kinds: dict[bool, str] = {}
    cells = sheet.cells[:, column]
    for text in dict.fromkeys(cells):
        code = _code(text)
        if is_blank(text) or code in missing or (isinstance(code, float) and code < 0):
            codes[text] = np.nan
            continue
        # PsychoPy writes what was clicked as a list: ['deck_A'].
        bare = re.sub(r"""^\[u?['"]?(.*?)['"]?\]$""", r"\1", text).casefold()
        match = _DECK.fullmatch(f"{code:g}" if isinstance(code, float) else bare)
        codes[text] = math.inf if not match else ord(match[1]) - ord("a") + 1 if match[1] else int(match[2])
        if not match or codes[text] > decks:
            row = int((cells == text).argmax())
            raise InputError(
                f"{sheet.place(row, column)}: unknown deck {sheet.shown(row, column)}. With {decks} decks, "
                f"they are A to {chr(ord('A') + decks - 1)}, 1 to {decks} or 0 to {decks - 1}. If it marks a "
                f"missed trial, give {option('missing', 'CODE')}; if there are more decks, give "
                f"{option('decks', 'N')}; otherwise recode the column."
            )
        kinds.setdefault(bool(match[1]), text)
    if len(kinds) > 1:
        row = int((cells == list(kinds.values())[1]).argmax())
        raise InputError(
            f"{sheet.place(row, column)}: decks are both letters ({kinds[True]!r}) and numbers "
            f"({kinds[False]!r}). Use one kind, or give {option('missing', 'CODE')} if one marks a missed "
            "trial."
        )
    if marks := sorted(repr(text) if text else "an empty cell" for text in codes if np.isnan(codes[text])):
        sheet.notes.append(f"A missed trial is marked by {' or '.join(marks[:8])}; its amounts are ignored.")
    return each(codes.__getitem__, cells, float), True in kinds
