"""Tables whose answer is known, in the columns that a real analysis gives them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.evaluation.tables import TABLES
from bayes_dl.report import Study


def study(**tables):
    """A study of the tasks igt and sgt, whose models A, B and C all have PVL-delta's parameters."""
    return Study(
        tables={name: conformed(name, rows) for name, rows in tables.items()},
        battery=SimpleNamespace(tasks=("igt", "sgt"), parts=()),
        models=dict.fromkeys("ABC", bdl.get_model("pvl_delta")._definition),
        samplers={"hierarchical": "marginal"},
        seed=1,
        versions={},
    )


def conformed(name, rows):
    """The rows with every declared column. A column that is not declared is a mistake in the test."""
    table = pd.concat(rows, ignore_index=True) if isinstance(rows, list) else rows
    assert set(table) <= {"group", *TABLES[name].names}
    if "responses" in TABLES[name].names:
        table = table.assign(
            responses=table.get("responses", pd.Series(index=table.index, dtype=str)).fillna("choice")
        )
    return TABLES[name].conform(table)


def with_tables(given, **tables):
    return replace(given, tables=dict(given.tables) | tables)


def ranking(distances, criterion="log_evidence", method="individual", people=40, status="ok", task="igt"):
    """Rows of `comparison`. `distances` gives each model's distance from the best, and its error."""
    delta, error = np.array(list(distances.values()), dtype=float).T
    to_log_evidence = {"log_evidence": 1, "bic": 0.5}.get(criterion, np.nan)
    monte_carlo = (criterion, method) == ("log_evidence", "hierarchical")
    columns = {
        "task": task,
        "method": method,
        "model": list(distances),
        "criterion": criterion,
        "value": -delta,
        "delta": delta,
        "delta_se": error,
        "delta_se_kind": "monte carlo" if monte_carlo else "participants",
        "n_participants": people,
        "bayes_factor": np.exp(to_log_evidence * delta),
        "status": status,
    }
    return pd.DataFrame(columns)
