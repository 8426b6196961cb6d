"""What people did, before any model: their paradigm's picture, as a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.terms import Varies, where_it_varies
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import Issue
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS, Grouping, grouping
from bayes_dl.modelling.behaviour import means_table
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.painter import Painter, View, pictured
from bayes_dl.modelling.paradigm import Groups
from bayes_dl.modelling.runs import Runs
from bayes_dl.modelling.splits import Split
from bayes_dl.stats import anova

# The groups of people of a covariate, or the kinds of trial of a column that varies within a run.
type By = Grouping | Split


def split_by(trials: Trials, name: str, order: Sequence[str] = ()) -> By:
    """Find whether a column sets people apart or trials. `order` has the levels that are shown first."""
    order = order or trials._factors.get(name, ())
    if (
        name in trials.columns
        and name != "participant"
        and where_it_varies(trials, name) == Varies.WITHIN_RUNS
    ):
        return Split(name, order)
    return grouping(trials, name, order)


def splits_of(definition: Definition) -> list[Split]:
    """Return a split for each column that moves a parameter of the model within a run."""
    conditions = definition.conditions
    return [Split(name, conditions.design.levels.get(name, ())) for name in conditions.columns]


def groups_in(by: Sequence[By]) -> Groups:
    """Return the members of each level of the covariates among `by`."""
    return {each.name: each.members for each in by if isinstance(each, Grouping)}


def column_by_step(trials: Trials, runs: Runs, name: str) -> Array:
    """Return a column of the trials as (run, step), as the file has it."""
    return np.asarray(trials.column(name).to_numpy()[runs.row])


def describe_behaviour(
    trials: Trials, block: int | None, by: Sequence[By], good: Iterable[str] | None, times: bool = False
) -> tuple[dict[str, pd.DataFrame], list[Issue]]:
    """Return the tables and issues of one task: the paradigm's own, and the curves and tests of `by`.

    Response times are described if the paradigm declares them, and with `times` also if it does not.
    """
    columns = trials.paradigm.step_columns()
    responses = [name for name, column in columns.items() if column.kind in ("choice", "rating")]
    runs = runs_of(trials) if trials.paradigm.picture.mean is None else runs_of(trials, None, responses)
    paradigm = replace(trials.paradigm, picture=trials.paradigm.picture.with_levels_of(runs))
    task = trials.tasks[0]
    block = block or paradigm.picture.block

    def picture_of(runs: Runs, block: int) -> pd.DataFrame:
        """It has a row for each participant, and a column for each series and level."""
        return pd.DataFrame(paradigm.behaviour(runs, runs.values, block), index=runs.participants)

    everyone = picture_of(runs, block)
    found = paradigm.statistics(trials, everyone, block, groups_in(by), good)

    def with_headline(values: pd.DataFrame) -> pd.DataFrame:
        sums = {name: sum(values[series] for series in parts) for name, parts in found.headline.items()}
        return pd.concat([pd.concat(sums, axis=1), values], axis=1) if sums else values

    means = []
    tests = []
    for each in by:
        if isinstance(each, Split):
            column = column_by_step(trials, runs, each.name)
            levels = each.settled(column[runs.played]).apart(runs, column)
            parts = {level: with_headline(picture_of(own, block)) for level, own in levels.items()}
            # Conditions seldom share their blocks, so the test takes each run as one block.
            overall = {level: with_headline(picture_of(own, runs.width)) for level, own in levels.items()}
            rows = _tests_within(task, overall, each.name)
        elif len(each.members) <= MOST_GROUPS:
            values = with_headline(everyone)
            parts = {level: values[values.index.isin(people)] for level, people in each.members.items()}
            rows = _tests(task, values, each, paradigm.picture.axis)
        else:
            continue
        within = isinstance(each, Split)
        for level, own_values in parts.items():
            labels = {"covariate": each.name, "subgroup": level, **paradigm.picture.titles(block)}
            means.append(means_table(task, own_values).assign(**labels, within=within))
        for row in rows:
            if not found.headline or row["series"] in found.headline:
                tests.append(row | {"within": within})

    tables = dict(found.tables)
    if means:
        tables["behaviour_groups"] = pd.concat(means, ignore_index=True)
        tables["behaviour_tests"] = pd.concat(
            [tables.get("behaviour_tests"), pd.DataFrame(tests)], ignore_index=True
        )
    declared = [name for name, column in columns.items() if column.kind == "time"]
    if times or (declared and trials.column(declared[0]).notna().any()):
        tables |= _observed_times(trials, block, by)
    return tables, list(found.issues)


def _observed_times(trials: Trials, block: int, by: Sequence[By]) -> dict[str, pd.DataFrame]:
    """Tabulate the response times of one task."""
    columns = trials.paradigm.step_columns()
    times = [name for name, column in columns.items() if column.kind == "time"] or [TIME]
    choices = [name for name, column in columns.items() if column.kind == "choice"]
    runs = runs_of(trials, None, (*choices, times[0]))
    splits = [each for each in by if isinstance(each, Split)]
    painter = Painter(pictured(trials.paradigm, runs.layout), block, splits)
    views = painter.draw(
        runs, runs.values, {each.name: column_by_step(trials, runs, each.name) for each in splits}
    )

    def table_of(view: View, people: Sequence[str] | None) -> pd.DataFrame:
        values = pd.DataFrame(views[view], index=runs.participants)
        table = means_table("", values if people is None else values[values.index.isin(people)])
        return table[["series", "level", "mean"]].rename(columns={"mean": "observed"})

    groups = {name: members for name, members in groups_in(by).items() if len(members) <= MOST_GROUPS}
    tables = painter.time_tables(views, groups, table_of)
    for table in tables.values():
        table.insert(0, "task", trials.tasks[0])
    return {f"behaviour_{name}": table for name, table in tables.items()}


def _tests_within(task: str, parts: Mapping[str, pd.DataFrame], name: str) -> Iterator[dict[str, Any]]:
    """Run a repeated-measures ANOVA of each series, on each person's mean of it in each condition."""
    table = pd.concat(parts, axis=1)
    for series in table.columns.unique(1):
        by_point = table.xs(series, axis=1, level=1)
        # Conditions that share points are compared on those, so that neither has the easier offers.
        shared = by_point.notna().T.groupby(level=1).transform("all").T
        if shared.any(axis=1).mean() > 0.5:
            by_point = by_point.where(shared)
        complete = anova.complete_cases(by_point.T.groupby(level=0, sort=False).mean().T)
        if complete.shape[1] > 1 and len(complete):
            outcome = anova.repeated_measures(complete.to_numpy())
            yield {"task": task, "test": name, **outcome._asdict(), "n": len(complete), "series": series}


def _tests(task: str, values: pd.DataFrame, by: Grouping, axis: str) -> Iterator[dict[str, Any]]:
    """Run a mixed ANOVA of each series: whether the groups differ overall, and in their curves' shape."""
    group_of = {person: level for level, people in by.members.items() for person in people}
    for series in values.columns.unique(0):
        complete = anova.complete_cases(values[series])
        if complete.empty:
            continue
        cells = complete.to_numpy()
        groups = complete.index.map(group_of).to_numpy()
        outcomes = {by.name: anova.between_groups(cells, groups)}
        if cells.shape[1] > 1:
            outcomes[f"{axis.lower()} x {by.name}"] = anova.mixed_interaction(cells, groups)
        for test, outcome in outcomes.items():
            yield {"task": task, "test": test, **outcome._asdict(), "n": len(complete), "series": series}
