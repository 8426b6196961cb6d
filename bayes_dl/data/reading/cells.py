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


def each(function: Callable[[str], Any], cells: Array, dtype: Any) -> Array:
    """A function of every cell of a column, computed once for each distinct text."""
    values = {text: function(text) for text in set(cells)}
    return np.fromiter(map(values.__getitem__, cells), dtype=dtype, count=len(cells))


def varies(cells: Array, within: Array) -> bool:
    return len(set(zip(within, cells, strict=True))) > len(set(within))


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANK


@lru_cache(maxsize=4096)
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


def as_numbers(sheet: Sheet, cells: Array) -> Array | None:
    """Give a column as floats with NaN for blanks, or None if it holds words, codes or unclear numbers."""
    codes, texts = pd.factorize(cells)
    # A sample settles the decimal mark. Response times have too many values to parse one by one.
    sample = [text for text in texts[:200] if not is_blank(text)]
    reading, *rivals = readings(sheet, sample)
    if None in reading.values() or any(CODE.fullmatch(text) for text in sample):
        return None
    values = np.full(len(texts), np.nan)
    if not rivals and all(value == number(text) for text, value in reading.items()):
        values = pd.to_numeric(texts, errors="coerce").astype(float)
    rest = ~np.isfinite(values)
    reading, *rivals = readings(sheet, [*sample, *(text for text in texts[rest] if not is_blank(text))])
    if rivals or None in reading.values():
        return None
    values[rest] = each(reading.get, texts[rest], float)
    return np.asarray(values[codes])


def numbers(
    sheet: Sheet, columns: Sequence[int], needed: Array, advice: Callable[[int, int], str]
) -> list[Array]:
    """Columns that share a decimal mark. `needed` is (column, row); the other cells get NaN.

    `advice` is for the row and column of a cell that is no number.
    """
    needed = needed.reshape(len(columns), len(sheet.cells)).T
    cells, (rows, positions) = sheet.cells[:, columns][needed], np.nonzero(needed)
    reading, *rival = readings(sheet, set(cells))

    def first(texts: Iterable[str]) -> tuple[int, int]:
        at = int(each(set(texts).__contains__, cells, bool).argmax())
        return rows[at], columns[positions[at]]

    if bad := [text for text, value in reading.items() if value is None]:
        cell = first(bad)
        mixed = number(sheet.cells[cell], ",") is not None or number(sheet.cells[cell]) is not None
        problem = "has another decimal mark than the rest" if mixed else "is not a number"
        raise InputError(f"{sheet.place(*cell)}: {sheet.shown(*cell)} {problem}. {advice(*cell)}")
    if rival:
        cell = first(text for text in reading if reading[text] != rival[0][text])
        text = sheet.cells[cell]
        raise InputError(
            f"{sheet.place(*cell)}: {text!r} could be {reading[text]:g} or {rival[0][text]:g}. Save the file "
            "without thousands separators, or with a number of decimals other than three."
        )
    values = np.full(needed.shape, np.nan)
    values[needed] = each(reading.__getitem__, cells, float)
    return list(values.T)


def code_of(text: str) -> str | float:
    """The same for all spellings of one label, and "" for all that mean nothing."""
    if is_blank(text := text.strip()):
        return ""
    # PsychoPy writes what was clicked as a list: ['left'].
    bare = re.sub(r"""^\[u?['"]?(.*?)['"]?\]$""", r"\1", text)
    value = number(bare, "," if "," in bare else ".")
    return (folded(bare) or bare) if value is None else value
