"""Columns of text that several tables share, on the page and in the terminal."""

import pandas as pd

from bayes_dl.display.numbers import cells, fixed, number, probability, with_error
from bayes_dl.display.rows import has_monte_carlo_error, warned
from bayes_dl.evaluation.criteria.registry import CRITERIA

DAGGER_NOTE = "† marks a result with a warning, which its row in the CSV file spells out."


def labels(rows: pd.DataFrame, *keys: str) -> dict[str, pd.Series]:
    """Return those of the key columns that the rows have, under their headings."""
    return {key.capitalize(): rows[key] for key in keys if key in rows}


def daggers(rows: pd.DataFrame) -> pd.Series:
    """Mark each row that has a warning."""
    return warned(rows).map({True: "†", False: ""}).astype(str)


def distances(comparison: pd.DataFrame) -> pd.Series:
    """Write each row's distance from the best model, with its error. MC marks a Monte Carlo error."""
    texts = []
    for row, monte_carlo in zip(comparison.itertuples(), has_monte_carlo_error(comparison), strict=True):
        decimals = CRITERIA[row.criterion].decimals
        if pd.isna(row.delta):
            texts.append("none")
        elif row.delta == 0:
            texts.append("best")
        elif monte_carlo and pd.notna(row.delta_se):
            texts.append(f"{number(row.delta, decimals)} (MC {number(row.delta_se, decimals + 1)})")
        else:
            texts.append(with_error(row.delta, row.delta_se, decimals))
    return pd.Series(texts, index=comparison.index, dtype=str)


def own_against_others(summary: pd.DataFrame) -> dict[str, pd.Series]:
    """Write the median G² from other people, and how often a person's own data predict them better."""
    better = fixed(summary["n_own_better"], 0) + " of " + fixed(summary["n_compared"], 0)
    return {
        "Others": fixed(summary["median_others"], 1),
        "Own better for": better.where(summary["n_compared"] > 0, ""),
        "p": cells(probability, summary, "p_sign_test", decimals=3),
    }
