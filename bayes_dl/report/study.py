"""An analysis's results, and which of them lead the report."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from bayes_dl.data.battery import Battery
from bayes_dl.engine.definition import Definition
from bayes_dl.inference.by_person import FAILED
from bayes_dl.inference.record import METHODS
from bayes_dl.plots.canvas import split
from bayes_dl.plots.ranking import leading_criterion

PAIR = ("group", "source", "target")


class Study:
    def __init__(self, tables: Mapping[str, pd.DataFrame], context: Mapping[str, Any]) -> None:
        self._tables = tables
        self.battery: Battery = context["trials"]
        self.models: Mapping[str, Definition] = context["models"]
        self.settings: Mapping[str, Mapping[str, Any]] = context["settings"]
        self.run: Mapping[str, Any] = context["run"]
        self.suspicions: list[str] = context["suspicions"]
        self.warnings: list[str] = [*context["warnings"], *self.suspicions]
        # Those of the warnings that could change the answer.
        self.serious: list[str] = context.get("serious", [])
        # By method, each fit's draws per chain.
        self.draws: Mapping[str, list[int]] = context.get("draws", {})
        self.factors: set[str] = context.get("factors", set())
        self.notes: Mapping[tuple[str | None, str, str, str], tuple[str, ...]] = context["notes"]

    def __getitem__(self, name: str) -> pd.DataFrame:
        """A table, empty if the analysis has none."""
        return self._tables.get(name, pd.DataFrame())

    def valued(self, name: str, column: str) -> pd.DataFrame:
        """The rows of a table that have a result in this column."""
        table = self[name]
        return table.dropna(subset=column) if len(table) else table

    def named(self, model: str, parameter: str) -> str:
        """'loss aversion (lambda)'. What is not one parameter, such as a pair, stays as it is."""
        known = self.models[model].parameters.get(parameter)
        return f"{known.meaning} ({parameter})" if known and known.meaning else parameter

    @cached_property
    def comparisons(self) -> list[pd.DataFrame]:
        """For each group and task, the comparison by the most complete method that gave a result."""
        return leading(self["comparison"], "value", "group", "task")

    def of_best(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        """A table's rows for the best-fitting model of each comparison."""
        found = (like(table, ranked(rows).iloc[0], "task", "method", "model") for rows in self.comparisons)
        return [rows for rows in found if len(rows)]


def like(table: pd.DataFrame, row: pd.Series, *keys: str) -> pd.DataFrame:
    """The rows that agree with this one on its group and on those of the keys that both have."""
    for key in ("group", *keys):
        if key in table and key in row:
            table = table[table[key] == row[key]]
    return table


def leading(table: pd.DataFrame, column: str, *keys: str) -> list[pd.DataFrame]:
    """Each part's rows for the most complete method with any result in this column."""
    parts = []
    for rows in split(table, *keys):
        if methods := set(rows.dropna(subset=column)["method"]):
            parts.append(rows[rows["method"] == max(methods, key=METHODS.index)])
    return parts


def ranked(comparison: pd.DataFrame, criterion: str | None = None) -> pd.DataFrame:
    """The models that have a criterion, by default the leading one, from the best down."""
    rows = comparison[comparison["criterion"] == (criterion or leading_criterion(comparison))]
    return rows.dropna(subset="delta").sort_values("delta", kind="stable")


def warned(rows: pd.DataFrame) -> pd.Series:
    return rows["warning"].fillna("").astype(str) != ""


def failed(rows: pd.DataFrame) -> pd.Series:
    return rows["warning"].fillna("").astype(str).str.startswith(FAILED)
