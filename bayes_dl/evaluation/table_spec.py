"""How a table is declared: its name, its caption and its columns, each with its meaning and its value.

Every table is declared once, beside the code that works out its figures, and `tables.py` lists them all. To
add a column, add a `Column` to its table's declaration. The CSV file and a failed fit's rows follow.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.inference.record import FitRecord, Problem

type Tables = dict[str, pd.DataFrame]

# Every interval in a table is a central 95% one.
INTERVAL = (0.025, 0.975)


class Evaluation(NamedTuple):
    """Tables by name, and what was found on the way to them."""

    tables: Tables
    issues: list[Issue]


class Status(StrEnum):
    """How far a row can be trusted. Code reads this, and people read the `warning` beside it."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


def status_of(issues: Iterable[Issue]) -> str:
    """The status of a row that has a result, and these issues."""
    warned = any(issue.severity != Severity.NOTE for issue in issues)
    return str(Status.WARNING if warned else Status.OK)


def warning_text(issues: Iterable[Issue]) -> str:
    """The cell in a `warning` column: the sentences of these issues, each once, without the notes."""
    return " ".join(str(issue) for issue in dict.fromkeys(issues) if issue.severity != Severity.NOTE)


def row_issues(record: FitRecord) -> tuple[Issue, ...]:
    """The issues that every row of a fit repeats: its own, and those of its data that could change it."""
    of_data = [issue for issue in record.problem.trials.issues if issue.is_serious]
    return (*record.issues, *of_data)


def responses_of(problem: Problem) -> str:
    """Name the columns that a fit scores, as in "choice, rt". Only fits with the same ones are rivals."""
    return ", ".join(problem.layout.scored)


def _field(source: Any, name: str) -> Any:
    return source.get(name, np.nan) if isinstance(source, Mapping) else getattr(source, name)


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        name: Its heading in the CSV file.
        meaning: What it holds, for a reader of the table.
        value: Works it out from one of the table's sources, as one cell or as a cell for each of the source's
            rows. By default it is the source's attribute or key of this name.
        dtype: Only where pandas would choose badly, as for whole numbers with gaps.
    """

    name: str
    meaning: str
    value: Callable[[Any], Any] | None = None
    dtype: str | None = None

    def cells(self, source: Any) -> Any:
        return _field(source, self.name) if self.value is None else self.value(source)


class Failure(NamedTuple):
    """What is known of a fit that gave no result. `targets` are the tasks that it was to predict."""

    problem: Problem
    label: str
    targets: tuple[str, ...]


type Levels = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class TableSpec:
    """One table of results.

    Attributes:
        name: That of its CSV file.
        caption: What a row is.
        columns: In order. Columns that depend on the study, such as `group`, follow them.
        always: Whether a results folder has the file even when it has no rows.
        failed_rows: Which rows a failed fit leaves here: one for each combination of these values of these
            columns, beside the fit's task, method and model. None for no rows.
    """

    name: str
    caption: str
    columns: tuple[Column, ...]
    _: KW_ONLY
    always: bool = False
    failed_rows: Callable[[Failure], Levels | None] | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def meaning(self, name: str) -> str:
        return {column.name: column.meaning for column in self.columns}[name]

    def empty(self) -> pd.DataFrame:
        return pd.DataFrame(columns=self.names)

    def from_rows(self, sources: Iterable[Any]) -> pd.DataFrame:
        """Build the table from sources that each give one row."""
        rows = [[column.cells(source) for column in self.columns] for source in sources]
        return self.conform(pd.DataFrame(rows, columns=self.names))

    def from_blocks(self, sources: Iterable[Any]) -> pd.DataFrame:
        """Build the table from sources that each give several rows, which are indexed from 0 in each."""
        blocks = [
            pd.DataFrame({column.name: column.cells(source) for column in self.columns}) for source in sources
        ]
        return self.conform(pd.concat(blocks)) if blocks else self.empty()

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """Give a table every declared column, in order, followed by any others that it has."""
        names = list(dict.fromkeys([*self.names, *table.columns]))
        dtypes = {column.name: column.dtype for column in self.columns if column.dtype}
        table = table.reindex(columns=names)
        # Even with nothing to convert, `astype` would take the table apart column by column.
        return table.astype(dtypes) if dtypes else table

    def failed(self, fit: Failure, issue: Issue) -> pd.DataFrame:
        """The rows that say that a fit failed, and why."""
        levels = self.failed_rows(fit) if self.failed_rows else None
        if levels is None:
            return self.empty()
        problem = fit.problem
        shared = {
            "task": problem.task,
            "source": problem.task,
            "method": problem.settings.method,
            "model": fit.label,
            "joint": problem.settings.joint is not None,
            "fit_task": problem.task,
            "responses": responses_of(problem),
            "warning": issue.text,
            "status": str(Status.FAILED),
        }
        cells = {name: [value] for name, value in shared.items() if name in self.names} | dict(levels)
        rows = pd.MultiIndex.from_product(list(cells.values()), names=list(cells))
        return self.conform(rows.to_frame(index=False))

    def require(self, table: pd.DataFrame, *names: str) -> pd.DataFrame:
        """Return what a user gave as this table, or refuse it if it has no rows or lacks these columns."""
        if undeclared := [name for name in names if name not in self.names]:
            raise KeyError(f"The {self.name} table declares no column {listing(undeclared)}.")
        if not isinstance(table, pd.DataFrame):
            raise InputError(
                f"Expected a DataFrame like the {self.name} table, not a {type(table).__name__}."
            )
        if table.empty:
            raise InputError(f"The {self.name} table is empty, so there is nothing to plot.")
        if absent := [name for name in names if name not in table]:
            raise InputError(
                f"This figure takes the {self.name} table, but this one lacks {listing(absent)}."
            )
        return table


def gather(results: Iterable[Mapping[str, pd.DataFrame]]) -> Tables:
    """Join the same-named tables of many results."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for result in results:
        for name, table in result.items():
            if len(table):
                parts.setdefault(name, []).append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def by_group(table: pd.DataFrame, derive: Callable[[pd.DataFrame], pd.DataFrame]) -> pd.DataFrame:
    """Derive one table from another, separately for each group that was fitted apart."""
    if "group" not in table:
        return derive(table)
    parts = [derive(rows).assign(group=group) for group, rows in table.groupby("group", sort=False)]
    found = pd.concat(
        [part for part in parts if len(part)] or [derive(table).assign(group="")], ignore_index=True
    )
    return found[["group", *found.columns.drop("group")]]


# Columns that many tables share.
TASK = Column("task", "The task. A joint fit's is its tasks, joined by +.")
SOURCE = Column("source", "The task that the prediction is made from.")
TARGET = Column("target", "The task that is predicted.")
METHOD = Column("method", "How the model was fitted: mle, individual or hierarchical.")
MODEL = Column("model", "The model's name, or the label that it was given.")
PARTICIPANT = Column("participant", "The participant's id.")
PARAMETER = Column("parameter", "The parameter's name.")
MEANING = Column("meaning", "What the parameter stands for.")
RESPONSES = Column(
    "responses", "The columns that the model scores. Only models with the same ones are rivals."
)
WARNING = Column(
    "warning",
    "What to read before trusting this row.",
    lambda source: warning_text(_field(source, "issues")),
)
STATUS = Column(
    "status",
    "ok, warning if the row has one, or failed if the fit gave no result.",
    lambda source: status_of(_field(source, "issues")),
)
# For a table whose rows sum up those of another, and repeat their warning.
REPEATED_WARNING = Column(WARNING.name, WARNING.meaning)
REPEATED_STATUS = Column(STATUS.name, STATUS.meaning)
# For sources that hold their fit's `record`.
JOINT = Column(
    "joint",
    "Whether the row is from a fit to several tasks together.",
    lambda source: _field(source, "record").problem.settings.joint is not None,
)
FIT_TASK = Column(
    "fit_task",
    "The task of the fit that the row is from, as the comparison names it.",
    lambda source: _field(source, "record").problem.task,
)
