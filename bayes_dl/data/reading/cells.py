"""What the text in a cell means: nothing, a number, or a code."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.text import folded
from bayes_dl.data.trials import CODE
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
_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,100}(\.[0-9]*)?")
_PLAIN_COLUMN = re.compile(r"(?:(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?)?\0)*+")
_NOT_THOUSANDS = re.compile(r"\.(?![0-9]{3}\0)")
_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")
# Beyond so many distinct texts, a sample settles the decimal mark.
_SAMPLE = 200

type Reading = dict[str, float | None]


def each(function: Callable[[str], Any], cells: Array, dtype: Any) -> Array:
    """Apply a function to every cell of a column, computing it once for each distinct text."""
    values = {text: function(text) for text in set(cells)}
    return np.fromiter(map(values.__getitem__, cells), dtype=dtype, count=len(cells))


def varies(cells: Array, within: Array) -> bool:
    """Whether a column has several values within any one value of another."""
    return len(set(zip(within, cells, strict=True))) > len(set(within))


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANK


@lru_cache(maxsize=4096)
def number(text: str, point: str = ".") -> float | None:
    """Parse a finite number as people format it (`-$1,250.00`, `(50)`), given the decimal mark."""
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    text = _CURRENCY.sub(r"\1", text.replace("\u2212", "-"))
    if not _NUMBER[point].fullmatch(text):
        return None
    value = float(re.sub(rf"[^\deE+{point}-]", "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def _reading(sheet: Sheet, texts: Iterable[str], mark: str) -> Reading:
    """Parse texts under one decimal mark. The plain ones go quickly, as response times have many."""
    reading: Reading = {}
    for text in texts:
        point = "." if text in sheet.exact else mark
        reading[text] = float(text) if point == "." and _PLAIN_NUMBER.fullmatch(text) else number(text, point)
    return reading


def readings(sheet: Sheet, texts: Collection[str]) -> list[Reading]:
    """Parse one column's texts under the decimal mark that fits most of them, or both if that is open."""
    point = _reading(sheet, texts, sheet.decimal_mark or ".")
    all_fit = None not in point.values()
    # Where commas separate the fields, the decimal mark is a point.
    if sheet.decimal_mark or (all_fit and sheet.separator == ","):
        return [point]
    if all_fit and any(text not in sheet.exact and number(text, ",") is None for text in texts):
        return [point]
    comma = _reading(sheet, texts, ",")
    failures = [list(reading.values()).count(None) for reading in (point, comma)]
    if failures[0] != failures[1]:
        return [point if failures[0] < failures[1] else comma]
    if point == comma or sheet.separator == "," or _has_three_decimals(sheet, texts):
        return [point]
    return [point, comma]


def _has_three_decimals(sheet: Sheet, texts: Collection[str]) -> bool:
    """Whether a column was written with three decimals, as in 13.260 and 38.493.

    Read as thousands, all its values would lie between a thousand and a million, and not be round. Semicolons
    between the fields are the sign of a decimal comma, so there it stays open.
    """
    is_fixed = len(texts) >= 5 and all(_THREE_DECIMALS.fullmatch(text) for text in texts)
    return is_fixed and sheet.separator != ";" and 2 * sum(text.endswith("0") for text in texts) < len(texts)


def _is_plain(sheet: Sheet, cells: Array) -> bool:
    """Whether a column is as programs write numbers, with a point that is surely a decimal point."""
    text = "\0".join(cells) + "\0"
    if not _PLAIN_COLUMN.fullmatch(text):
        return False
    if sheet.decimal_mark:
        return sheet.decimal_mark == "." or "." not in text
    return sheet.separator == "," or "." not in text or bool(_NOT_THOUSANDS.search(text))


def as_numbers(sheet: Sheet, cells: Array) -> Array | None:
    """Give a column as floats with NaN for blanks, or None if it holds words, codes or unclear numbers."""
    if _is_plain(sheet, cells):
        return np.where(cells == "", "nan", cells).astype(float)
    codes, texts = pd.factorize(cells)
    # A first look spares parsing a long column of words.
    for some in (texts[:_SAMPLE], texts):
        filled = [text for text in some if not is_blank(text)]
        reading, *rivals = readings(sheet, filled)
        if None in reading.values() or any(CODE.fullmatch(text) for text in filled[:_SAMPLE]):
            return None
    return None if rivals else np.array([reading.get(text) for text in texts], dtype=float)[codes]


def numbers(
    sheet: Sheet, columns: Sequence[int], needed: Array, advice: Callable[[int, int], str]
) -> list[Array]:
    """Parse columns that share a decimal mark, or refuse the first cell that is no number.

    Args:
        needed: Boolean mask (column, row). The other cells get NaN.
        advice: Says what to do about the cell of a row and a column.
    """
    needed = needed.reshape(len(columns), len(sheet.cells)).T
    cells = sheet.cells[:, columns][needed]
    rows, positions = np.nonzero(needed)
    reading, *rivals = readings(sheet, set(cells))

    def first(texts: Iterable[str]) -> tuple[int, int]:
        at = int(each(set(texts).__contains__, cells, bool).argmax())
        return rows[at], columns[positions[at]]

    bad = [text for text, value in reading.items() if value is None]
    if bad:
        cell = first(bad)
        is_mixed = number(sheet.cells[cell], ",") is not None or number(sheet.cells[cell]) is not None
        problem = "has another decimal mark than the rest" if is_mixed else "is not a number"
        raise InputError(f"{sheet.place(*cell)}: {sheet.shown(*cell)} {problem}. {advice(*cell)}")
    if rivals:
        unclear = {text for text in reading if reading[text] != rivals[0][text]}
        for position in range(len(columns)):
            texts = set(cells[positions == position])
            if _has_three_decimals(sheet, texts):
                unclear -= texts
                sheet.note(f"In {sheet.header[columns[position]]!r}, {min(texts)} has three decimals.")
        if unclear:
            cell = first(unclear)
            raise unclear_number(sheet.place(*cell), sheet.cells[cell])
    values = np.full(needed.shape, np.nan)
    values[needed] = each(reading.__getitem__, cells, float)
    return list(values.T)


def unclear_number(place: str, text: str) -> InputError:
    meanings = [f"{value:g}" for value in (number(text), number(text, ",")) if value is not None]
    problem = (
        f"could be {' or '.join(meanings)}" if len(meanings) > 1 else "has another decimal mark than others"
    )
    return InputError(
        f"{place}: {text!r} {problem}. Give the decimal mark: decimal='.' (--decimal .) or decimal=',' "
        "(--decimal ,)."
    )


def code_of(text: str) -> str | float:
    """Give the same for all spellings of one label, and "" for all that mean nothing."""
    text = text.strip()
    if is_blank(text):
        return ""
    # PsychoPy writes what was clicked as a list: ['left'].
    bare = re.sub(r"""^\[u?['"]?(.*?)['"]?\]$""", r"\1", text)
    value = number(bare, "," if "," in bare else ".")
    return (folded(bare) or bare) if value is None else value
