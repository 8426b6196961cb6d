"""Names and numbers as figures and the report write them."""

import re
from collections.abc import Iterable

import pandas as pd

from bayes_dl.data.text import printable

MINUS = "\N{MINUS SIGN}"
_CRITERIA = {
    "log_evidence": "log evidence",
    "elpd_new_participant": "prediction of a new participant",
    "elpd_loo": "leave-one-out score",
    "elpd_waic": "WAIC",
    "elpd_future": "prediction of later trials",
    "bic_vs_baseline": "BIC against baseline",
    "g2_baseline": "G² against baseline",
}


def criterion_name(criterion: str) -> str:
    return _CRITERIA.get(criterion, str(criterion).upper())


def parameter_name(row: pd.Series) -> str:
    """'lambda: loss aversion', from a row of a table."""
    return printable(f"{row['parameter']}: {row['meaning']}")


def term_names(terms: Iterable[str]) -> list[str]:
    """Where all compare the groups of one covariate, 'group[a - b]' is just 'a - b'."""
    names = [printable(term) for term in terms]
    parts = [re.fullmatch(r"([^\[]+)\[([^\[]+ - [^\[]+)\]", name) for name in names]
    if all(parts) and len({part[1] for part in parts if part}) == 1:
        return [part[2] for part in parts if part]
    return names


def number(value: float, decimals: int | None = None) -> str:
    """Empty if missing. Without `decimals`, small numbers get more of them."""
    if pd.isna(value):
        return ""
    size = abs(value)
    if size >= 1e7:
        return f"{value:.1e}".replace("-", MINUS)
    if decimals is None:
        decimals = 1 if size >= 1 or size == 0 else 2 if size >= 0.1 else 3 if size >= 0.01 else 4
    return f"{value:z,.{decimals}f}".replace("-", MINUS)


def probability(value: float, decimals: int = 2) -> str:
    """Never rounded to 0 or 1, which would claim certainty."""
    least = 10**-decimals
    if value < least:
        return f"< {number(least, decimals)}"
    return f"> {number(1 - least, decimals)}" if value > 1 - least else number(value, decimals)
