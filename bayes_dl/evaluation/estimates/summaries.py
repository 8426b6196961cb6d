# BRIDGE: the whole module. See people.py, population.py and table_spec.py.
# ruff: noqa: F401
from typing import Any

import pandas as pd

from bayes_dl.evaluation.estimates.people import Flag, determined, parameters_table, participants_table
from bayes_dl.evaluation.estimates.population import (
    NEAR,
    POPULATION,
    estimate_issues,
    population_table,
    range_issues,
)
from bayes_dl.evaluation.table_spec import INTERVAL, row_issues, warning_text
from bayes_dl.inference.record import FitRecord

UNDETERMINED = str(Flag.UNDETERMINED)
POPULATION_COLUMNS = POPULATION.names


def labelled(record: FitRecord, label: str, columns: Any) -> pd.DataFrame:
    front = {"task": record.problem.task, "method": record.method, "model": label}
    table = pd.DataFrame(columns).assign(status="warning" if fit_warning(record) else "ok")
    return pd.concat([pd.DataFrame(front, index=table.index), table], axis=1).reset_index(drop=True)


def fit_warning(record: FitRecord) -> str:
    return warning_text(row_issues(record))


def notes(record: FitRecord, parameters: pd.DataFrame, population: pd.DataFrame) -> tuple[str, ...]:
    return tuple(issue.text for issue in estimate_issues(record, parameters, population))


def piled_sentences(population: pd.DataFrame) -> list[str]:
    return [issue.text for issue in range_issues(population)] if "piled" in population else []
