"""Which model describes each participant best, for the figure and the report's table alike."""

import pandas as pd

from bayes_dl.evaluation.criteria.comparison import AS_LOG_EVIDENCE
from bayes_dl.stats.importance import normalised

# The Bayes factor below which the data do not tell two models apart.
WORTH_MENTION = 3


def basis(participants: pd.DataFrame) -> str:
    """The criterion that participants are assigned by."""
    return "log_evidence" if participants["log_evidence"].notna().any() else "bic"


def model_weights(participants: pd.DataFrame) -> pd.DataFrame:
    """Each model's posterior probability (columns) by participant (rows), for one task and method."""
    criterion = basis(participants)
    values = participants.pivot(index="participant", columns="model", values=criterion)
    values = values.reindex(
        index=participants["participant"].unique(), columns=participants["model"].unique()
    )
    values = values.dropna(axis=1, how="all").dropna()
    if values.empty:
        return pd.DataFrame()
    weights = normalised(AS_LOG_EVIDENCE[criterion] * values.to_numpy(float))
    return pd.DataFrame(weights, index=values.index, columns=values.columns)


def is_clear(weights: pd.DataFrame) -> pd.Series:
    """Whether each participant's best model is well ahead of their second best."""
    close = weights.mul(WORTH_MENTION).gt(weights.max(axis=1), axis=0)
    return close.sum(axis=1) == 1
