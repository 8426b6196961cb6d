"""What people did, before any model: their paradigm's picture, as a table."""

from collections.abc import Iterable

import pandas as pd

from bayes_dl.data.design import covariate, level_labels
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.errors import InputError
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.paradigms import part_of

BLOCK = 20


def in_own_words(table: pd.DataFrame, paradigm: Paradigm) -> pd.DataFrame:
    """A table by `series` and `level`, under the paradigm's names for those or else with its axes' titles."""
    if paradigm._table_names or "level" not in table:
        return table.rename(columns=paradigm._table_names)
    return table.assign(measure=paradigm._picture.measure, axis=paradigm._picture.axis)


def behaviour_of(
    trials: Trials, block: int, by: str | None, good: Iterable[str] | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables and warnings of one task. A paradigm may have tests of its own, in its `behaviour.py`."""
    if own := part_of(trials.paradigm, "behaviour"):
        return own.tables(trials, block, by, good)
    if good is not None:
        raise InputError(f"The paradigm {trials.paradigm.name} has no good options to name.")
    runs = runs_of(trials)
    values = pd.DataFrame(trials.paradigm._behaviour(runs, runs.values, block), index=runs.participants)
    groups = {None: values} if by is None else dict(list(values.groupby(level_labels(covariate(trials, by)))))
    tables = []
    for group, people in groups.items():
        summary = pd.DataFrame({"mean": people.mean(), "sem": people.sem(), "n": people.count()})
        table = summary.rename_axis(["series", "level"]).reset_index().query("n > 0")
        tables.append(table if group is None else table.assign(group=group))
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, "task", trials.tasks[0])
    return {"behaviour": in_own_words(table, trials.paradigm)}, []
