"""What a verdict is about."""

from typing import NamedTuple, Self

import pandas as pd


class Scope(NamedTuple):
    """The data and the models that a verdict covers.

    Attributes:
        task: The task that the models were fitted to.
        group: The group, where groups were fitted apart.
        scoring: Such as 'models of (choice, rt)', where models of other responses are ranked apart.
    """

    task: str
    group: str | None = None
    scoring: str | None = None

    @classmethod
    def of(cls, row: pd.Series, task: str = "task") -> Self:
        """Read it from a row of a table, in which this column names the task."""
        labels = row.dropna()
        return cls(row[task], labels.get("group"), labels.get("scoring"))
