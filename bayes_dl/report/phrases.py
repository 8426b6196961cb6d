"""Small pieces of text that the report's sentences and tables share."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from bayes_dl.plots.wording import number
from bayes_dl.report.study import warned

METHOD_NAMES = {"mle": "maximum likelihood", "individual": "individual", "hierarchical": "hierarchical"}
LARGEST_FACTOR = 1000
DAGGER_NOTE = "† marks a result with a warning, which its row in the CSV file spells out."


def joined(items: Iterable[object], word: str = "and") -> str:
    """'a, b and c'."""
    words = [str(item) for item in items]
    return f" {word} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def in_group(row: pd.Series) -> str:
    return f" in the group {row['group']}" if "group" in row else ""


def is_clear(rows: pd.DataFrame | pd.Series) -> Any:
    """Whether the 95% interval excludes 0."""
    return (rows["lower"] > 0) | (rows["upper"] < 0)


def factor(value: float) -> str:
    """A Bayes factor, without digits that its error cannot support."""
    if value > LARGEST_FACTOR:
        return f"over {LARGEST_FACTOR:,}"
    return number(value, 0 if value >= 10 else None)


def with_error(value: float, error: float, decimals: int = 1) -> str:
    """'12.3 (4.5)'."""
    text = number(value, decimals)
    return f"{text} ({number(error, decimals)})" if text and pd.notna(error) else text


def interval(centre: float, lower: float, upper: float, decimals: int = 2) -> str:
    if pd.isna(centre):
        return ""
    return f"{number(centre, decimals)} [{number(lower, decimals)}, {number(upper, decimals)}]"


def cells(write: Callable[..., str], rows: pd.DataFrame, *columns: str, **options: int) -> pd.Series:
    """A column of text, each cell written from these columns' values."""
    texts = [write(*values, **options) for values in rows[list(columns)].to_numpy()]
    return pd.Series(texts, index=rows.index, dtype=str)


def fixed(values: pd.Series, decimals: int) -> pd.Series:
    return values.map(lambda value: number(value, decimals)).astype(str)


def labels(rows: pd.DataFrame, *keys: str) -> dict[str, pd.Series]:
    """Those of the key columns that the rows have, under their headings."""
    return {key.capitalize(): rows[key] for key in keys if key in rows}


def daggers(rows: pd.DataFrame) -> pd.Series:
    return warned(rows).map({True: "†", False: ""}).astype(str)
