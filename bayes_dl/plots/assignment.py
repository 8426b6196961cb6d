"""Which model describes each participant best, for the figure and the report's table alike."""

import pandas as pd

from bayes_dl.display.rows import method_behind, split
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.stats.importance import normalised

# The Bayes factor below which the data do not tell two models apart.
LEAST_FACTOR = 3


def basis(participants: pd.DataFrame) -> str:
    """Name the criterion that one method's participants are assigned by."""
    return "log_evidence" if participants["log_evidence"].notna().any() else "bic"


def under_true_method(participants: pd.DataFrame) -> pd.DataFrame:
    """Label the rows by the method that their assignment comes from, and keep each assignment once.

    A hierarchical fit gives nobody an evidence of their own, so its people are assigned by BIC at their own
    maxima. Nothing in that is hierarchical, and it repeats what maximum likelihood finds.
    """
    scored = participants.dropna(subset=["bic", "log_evidence"], how="all")
    if scored.empty or "method" not in scored:
        return scored
    parts = split(scored, "group", "task", "method")
    table = pd.concat(
        rows.assign(method=method_behind(basis(rows), rows["method"].iloc[0])) for rows in parts
    )
    keys = [key for key in ("group", "task", "method", "model", "participant") if key in table]
    return table.drop_duplicates(keys)


def model_weights(participants: pd.DataFrame) -> pd.DataFrame:
    """Give each model's posterior probability (columns) by participant (rows), for one task and method."""
    criterion = CRITERIA[basis(participants)]
    values = participants.pivot(index="participant", columns="model", values=criterion.name)
    values = values.reindex(
        index=participants["participant"].unique(), columns=participants["model"].unique()
    )
    values = values.dropna(axis=1, how="all").dropna()
    if values.empty:
        return pd.DataFrame()
    weights = normalised(criterion.to_log_evidence * values.to_numpy(float))
    return pd.DataFrame(weights, index=values.index, columns=values.columns)


def is_clear(weights: pd.DataFrame) -> pd.Series:
    """Mark the participants whose best model is well ahead of their second best."""
    close = weights.mul(LEAST_FACTOR).gt(weights.max(axis=1), axis=0)
    return close.sum(axis=1) == 1
