"""Numbers as every figure, table and sentence writes them. All of them pass through `number`."""

from collections.abc import Callable

import pandas as pd

from bayes_dl.data.text import printable

MINUS = "\N{MINUS SIGN}"
LEAST_WITH_EXPONENT = 1e7
# The error of a Bayes factor grows with its size, so a larger one is only said to be over this.
LARGEST_FACTOR = 1000


def number(value: float, decimals: int | None = None) -> str:
    """Write a number, or nothing if it is missing. Without `decimals`, small numbers get more of them."""
    if pd.isna(value):
        return ""
    if abs(value) >= LEAST_WITH_EXPONENT:
        text = f"{value:.1e}"
    else:
        text = f"{value:z,.{_decimals_for(abs(value)) if decimals is None else decimals}f}"
    return text.replace("-", MINUS)


def _decimals_for(size: float) -> int:
    if size >= 1 or size == 0:
        return 1
    if size >= 0.1:
        return 2
    return 3 if size >= 0.01 else 4


def probability(value: float, decimals: int = 2) -> str:
    """Write a probability. It is never rounded to 0 or 1, which would claim certainty."""
    least = 10**-decimals
    if value < least:
        return f"< {number(least, decimals)}"
    if value > 1 - least:
        return f"> {number(1 - least, decimals)}"
    return number(value, decimals)


def p_value(value: float) -> str:
    """Write 'p = 0.032', or 'p < 0.001'."""
    equals = "= " if 0.001 <= value <= 0.999 else ""
    return f"p {equals}{probability(value, 3)}"


def bayes_factor(value: float) -> str:
    """Write a Bayes factor, without digits that its error cannot support."""
    if value > LARGEST_FACTOR:
        return f"over {LARGEST_FACTOR:,}"
    if value < 1 / LARGEST_FACTOR:
        return f"under {number(1 / LARGEST_FACTOR, 3)}"
    return number(value, 0 if value >= 10 else None)


def with_error(value: float, error: float, decimals: int = 1) -> str:
    """Write '12.3 (4.5)', or the value alone if the error is missing."""
    if pd.isna(value) or pd.isna(error):
        return number(value, decimals)
    return f"{number(value, decimals)} ({number(error, decimals)})"


def interval(centre: float, lower: float, upper: float, decimals: int = 2) -> str:
    """Write '0.50 [0.10, 0.90]'."""
    if pd.isna(centre):
        return ""
    return f"{number(centre, decimals)} [{number(lower, decimals)}, {number(upper, decimals)}]"


def cells(write: Callable[..., str], rows: pd.DataFrame, *columns: str, **options: int) -> pd.Series:
    """Make a column of text, in which `write` makes each cell from the values of these columns."""
    texts = [write(*values, **options) for values in rows[list(columns)].to_numpy()]
    return pd.Series(texts, index=rows.index, dtype=str)


def fixed(values: pd.Series, decimals: int) -> pd.Series:
    """Write a column with the same number of decimals throughout."""
    return values.map(lambda value: number(value, decimals)).astype(str)


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Write any table as text. Each column gets as many decimals as its typical size needs."""
    return table.apply(_rounded_column)


def _rounded_column(values: pd.Series) -> pd.Series:
    if not pd.api.types.is_float_dtype(values):
        return values.astype(object).map(lambda value: "" if pd.isna(value) else printable(value))
    sizes = values.dropna().abs()
    if sizes.mod(1).eq(0).all():
        return fixed(values, 0)
    if sizes.median() >= 10:
        return fixed(values, 1)
    return fixed(values, 2 if sizes.median() >= 2 else 3)
