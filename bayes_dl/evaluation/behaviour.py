"""What people did, before any model: their paradigm's picture, as a table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.errors import InputError
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS, Grouping
from bayes_dl.modelling.behaviour import BLOCK
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.paradigms import part_of
from bayes_dl.stats import anova


def in_own_words(table: pd.DataFrame, paradigm: Paradigm, block: int = BLOCK) -> pd.DataFrame:
    """A table by `series` and `level`, under the paradigm's names for those or else with its axes' titles."""
    if paradigm._table_names or "level" not in table:
        return table.rename(columns=paradigm._table_names)
    return table.assign(**paradigm._picture.titles(block))


def behaviour_of(
    trials: Trials, block: int | None, by: Sequence[Grouping], good: Iterable[str] | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables and warnings of one task. A paradigm may have tests of its own, in its `behaviour.py`."""
    paradigm, runs, task = trials.paradigm, runs_of(trials), trials.tasks[0]
    block = block or paradigm._picture.block
    # A row for each participant, and a column for each series and level.
    values = pd.DataFrame(paradigm._behaviour(runs, runs.values, block), index=runs.participants)
    tested = values
    if own := part_of(paradigm, "behaviour"):
        tables, warnings = own.tables(trials, block, [name for name, _ in by], good)
        if (headline := own.headline(values, tables)) is not None:
            tested, values = headline, pd.concat([headline, values], axis=1)
    elif good is not None:
        raise InputError(f"The paradigm {paradigm.name} has no good options to name.")
    else:
        tables, warnings = {"behaviour": in_own_words(_means(task, values), paradigm, block)}, []
    if by := [groups for groups in by if len(groups.members) <= MOST_GROUPS]:
        titles = paradigm._picture.titles(block)
        means = [
            _means(task, values[values.index.isin(people)]).assign(covariate=name, subgroup=level, **titles)
            for name, members in by
            for level, people in members.items()
        ]
        tables["behaviour_groups"] = pd.concat(means, ignore_index=True)
        tests = pd.DataFrame(
            [row for groups in by for row in _tests(task, tested, groups, paradigm._picture.axis)]
        )
        tables["behaviour_tests"] = pd.concat([tables.get("behaviour_tests"), tests], ignore_index=True)
    return tables, warnings


def _means(task: str, values: pd.DataFrame) -> pd.DataFrame:
    summary = pd.DataFrame({"mean": values.mean(), "sem": values.sem(), "n": values.count()})
    table = summary.rename_axis(["series", "level"]).reset_index().query("n > 0").reset_index(drop=True)
    table.insert(0, "task", task)
    return table


def _tests(task: str, values: pd.DataFrame, by: Grouping, axis: str) -> Iterator[dict[str, Any]]:
    """A mixed ANOVA of each series: whether the groups differ overall, and in the shape of their curves."""
    group_of = {person: level for level, people in by.members.items() for person in people}
    for series in values.columns.unique(0):
        complete = anova.complete_cases(values[series])
        if complete.empty:
            continue
        cells, groups = complete.to_numpy(), complete.index.map(group_of).to_numpy()
        outcomes = {by.name: anova.between_groups(cells, groups)}
        if cells.shape[1] > 1:
            outcomes[f"{axis.lower()} x {by.name}"] = anova.mixed_interaction(cells, groups)
        for test, outcome in outcomes.items():
            yield {"task": task, "test": test, **outcome._asdict(), "n": len(complete), "series": series}
