"""Summaries of a recovery study."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

FAMILY_WISE_LEVEL = 0.01
FEWEST_RANKS = 10
TABLES = (
    "design",
    "parameters",
    "estimates",
    "outcomes",
    "trade_offs",
    "population",
    "confusion",
    "calibration",
    "ranks",
    "warnings",
)


def _correlation(a: pd.Series, b: pd.Series) -> float:
    return float(a.corr(b)) if min(a.nunique(), b.nunique()) > 1 else np.nan


def parameter_recovery(estimates: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (model, parameter), table in estimates.dropna(subset="estimate").groupby(
        ["model", "parameter"], sort=False
    ):
        error, inside = (
            table["estimate"] - table["true"],
            table["true"].between(table["lower"], table["upper"]),
        )
        rows.append(
            {
                **{"model": model, "parameter": parameter, "n": len(table)},
                **{"bias": error.mean(), "bias_se": error.sem(), "rmse": np.sqrt(np.square(error).mean())},
                "correlation": _correlation(table["true"], table["estimate"]),
                "coverage": inside.mean() if table["lower"].notna().all() else np.nan,
            }
        )
    return pd.DataFrame(rows)


def trade_offs(estimates: pd.DataFrame) -> pd.DataFrame:
    """Correlations between two parameters' errors. A large one means that each makes up for the other."""
    rows = []
    for model, table in estimates.assign(error=estimates["estimate"] - estimates["true"]).groupby(
        "model", sort=False
    ):
        errors = table.pivot(index=["repeat", "participant"], columns="parameter", values="error")
        for first, second in itertools.combinations(table["parameter"].unique(), 2):
            rows.append(
                {
                    "model": model,
                    "first": first,
                    "second": second,
                    "correlation": _correlation(errors[first], errors[second]),
                }
            )
    return pd.DataFrame(rows)


def confusion(criteria: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """For each criterion and generating model, the share of data sets in which each model is picked."""
    values = criteria.pivot(
        index=["criterion", "model", "repeat", "participant"], columns="fitted", values="value"
    ).dropna()
    tied = values.ge(values.max(axis=1) - 1e-9, axis=0)
    groups = tied.div(tied.sum(axis=1), axis=0).groupby(["criterion", "model"])
    table = (
        groups.mean()
        .assign(n=groups.size())
        .reset_index()
        .melt(["criterion", "model", "n"], var_name="picked", value_name="share")
    )
    order = {name: position for position, name in enumerate(models)}
    table = table.sort_values(
        ["criterion", "model", "picked"], key=lambda c: c if c.name == "criterion" else c.map(order)
    )
    return table[["criterion", "model", "picked", "share", "n"]].reset_index(drop=True)


def calibration(ranks: pd.DataFrame) -> pd.DataFrame:
    """Whether true values rank uniformly among the draws (Talts et al. 2018).

    Each quantity gets two Kolmogorov-Smirnov tests: of the ranks, which finds bias, and of their distance
    from the middle, which finds posteriors that are too narrow or wide. Bonferroni covers the whole table.
    """
    from scipy.stats import kstest

    rows = [
        {"model": model, "quantity": quantity, "n": len(rank)}
        | {
            "p_location": kstest(rank, "uniform").pvalue,
            "p_spread": kstest(np.abs(2 * rank - 1), "uniform").pvalue,
        }
        for (model, quantity), rank in ranks.groupby(["model", "quantity"], sort=False)["rank"]
        if len(rank) >= FEWEST_RANKS
    ]
    if not rows:
        return pd.DataFrame()
    table = pd.DataFrame(rows)
    adjusted = (table[["p_location", "p_spread"]].min(axis=1) * 2 * len(table)).clip(upper=1)
    return table.assign(p_adjusted=adjusted, level=FAMILY_WISE_LEVEL, passed=adjusted > FAMILY_WISE_LEVEL)


def summarise(raw: Mapping[str, pd.DataFrame], models: Sequence[str]) -> dict[str, pd.DataFrame]:
    tables = {name: table for name, table in raw.items() if name != "criteria"}
    if "estimates" in raw:
        tables |= {
            "parameters": parameter_recovery(raw["estimates"]),
            "trade_offs": trade_offs(raw["estimates"]),
        }
    if "criteria" in raw:
        tables["confusion"] = confusion(raw["criteria"], models)
    if "ranks" in raw:
        tables["calibration"] = calibration(raw["ranks"])
    return tables
