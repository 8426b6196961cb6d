"""Which rows of the results' tables are shown together, and what they are called."""

import pandas as pd

from bayes_dl.data.trials import DEFAULT_TASK
from bayes_dl.evaluation.criteria.comparison import ErrorKind
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.table_spec import Status
from bayes_dl.inference.record import METHODS

# The columns that tell one prediction of a task from another.
PAIR = ("group", "source", "target")


def split(table: pd.DataFrame, *keys: str) -> list[pd.DataFrame]:
    """Split a table by those of the keys that it has, and keep the parts in their order.

    Scores of different responses, such as choices with and without their times, are never in one part.
    """
    if table.empty:
        return []
    present = [key for key in (*keys, "responses") if key in table]
    if not present:
        return [table]
    return [part for _, part in table.groupby(present, sort=False, dropna=False)]


def like(table: pd.DataFrame, row: pd.Series, *keys: str) -> pd.DataFrame:
    """Keep the rows that agree with this one on its group, responses and keys, where both have them."""
    for key in ("group", "responses", *keys):
        if key in table and key in row:
            table = table[table[key] == row[key]]
    return table


def leading(table: pd.DataFrame, column: str, *keys: str) -> list[pd.DataFrame]:
    """Split a table, and keep each part's rows for the most complete method with a result in this column."""
    parts = []
    for rows in split(table, *keys):
        methods = set(rows.dropna(subset=column)["method"])
        if methods:
            parts.append(rows[rows["method"] == max(methods, key=METHODS.index)])
    return parts


def leading_criterion(comparison: pd.DataFrame) -> str:
    """Choose the log evidence, unless only BIC can compare models. Failing both, choose any other."""
    n_ranked = comparison.dropna(subset="delta")["criterion"].value_counts()
    preferred = max(("log_evidence", "bic"), key=lambda name: min(n_ranked.get(name, 0), 2))
    available = [name for name in (preferred, *CRITERIA) if name in n_ranked]
    return available[0] if available else str(comparison["criterion"].iloc[0])


def ranked(comparison: pd.DataFrame, criterion: str | None = None) -> pd.DataFrame:
    """Sort the models that have a criterion, by default the leading one, from the best down."""
    rows = comparison[comparison["criterion"] == (criterion or leading_criterion(comparison))]
    return rows.dropna(subset="delta").sort_values("delta", kind="stable")


def method_behind(criterion: str, method: str) -> str:
    """Name the method that a criterion's numbers come from.

    Every fit has a BIC, but it is found at each person's own maximum whatever the fit's method was.
    """
    from_maxima = criterion in CRITERIA and CRITERIA[criterion].from_maxima
    return "mle" if from_maxima and method in METHODS else method


def has_monte_carlo_error(comparison: pd.DataFrame) -> pd.Series:
    """Mark the distances whose error is that of the computation, and not a standard error over people."""
    return comparison["delta_se_kind"].eq(ErrorKind.MONTE_CARLO)


def is_within(rows: pd.DataFrame) -> pd.Series:
    """Mark the rows whose `covariate` varies within runs, so that their subgroups are conditions."""
    return rows.reindex(columns=["within"])["within"].eq(True)


def of_all_trials(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a table of times that are not of one condition or group."""
    return rows[rows["covariate"].isna() | rows["covariate"].eq("")] if "covariate" in rows else rows


def by_condition_if_any(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of a table of times that are of a condition or group, or all if none is."""
    by_condition = rows.drop(index=of_all_trials(rows).index)
    return by_condition if len(by_condition) else rows


def failed(rows: pd.DataFrame) -> pd.Series:
    """Mark the rows that stand for a fit that failed."""
    return rows["status"].eq(Status.FAILED)


def warned(rows: pd.DataFrame) -> pd.Series:
    """Mark the rows that have a warning, which those of a failed fit have too."""
    return rows["status"].isin([Status.WARNING, Status.FAILED])


def place(rows: pd.DataFrame, *keys: str) -> str:
    """Say what a part of a table is of, as in 'controls, igt → sgt, mle'."""
    first = rows.iloc[0].dropna()
    words = {key: str(first[key]) for key in keys if key in first}
    if "source" in words and "target" in words:
        words["source"] += f" → {words.pop('target')}"
    if words.get("played") == words.get("task"):
        words.pop("played", None)
    # Files that name no task get a placeholder, which says nothing.
    if words.get("task") == DEFAULT_TASK:
        del words["task"]
    return ", ".join([*words.values(), *first.filter(["scoring"])])


def with_scoring(table: pd.DataFrame, everything: pd.DataFrame | None = None) -> pd.DataFrame:
    """Add the label `scoring`, as in 'models of (choice, rt)', for the tasks whose models are ranked apart.

    Args:
        everything: The rows that show which tasks those are. By default the table's own.
    """
    if "responses" not in table or "scoring" in table or table.empty:
        return table
    rows = table if everything is None else everything
    n_sets = rows["responses"].groupby(_fitted_task(rows)).nunique()
    is_apart = _fitted_task(table).isin(n_sets.index[n_sets > 1])
    return table.assign(scoring=("models of (" + table["responses"].astype(str) + ")").where(is_apart))


def _fitted_task(rows: pd.DataFrame) -> pd.Series:
    return rows.get("task", rows.get("source", pd.Series(DEFAULT_TASK, rows.index)))


def titled(title: str, rows: pd.DataFrame, *keys: str) -> str:
    """Add to a title what its rows are of, as in 'Criteria: controls, igt'."""
    where = place(rows, *keys)
    return f"{title}: {where}" if where else title
