"""What people did, before any model: their paradigm's picture, as a table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.errors import Issue
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS, Grouping
from bayes_dl.modelling.behaviour import means_table
from bayes_dl.stats import anova


def describe_behaviour(
    trials: Trials, block: int | None, by: Sequence[Grouping], good: Iterable[str] | None
) -> tuple[dict[str, pd.DataFrame], list[Issue]]:
    """Return the tables and issues of one task: the paradigm's own, and the curves and tests of groups."""
    paradigm = trials.paradigm
    runs = runs_of(trials)
    task = trials.tasks[0]
    block = block or paradigm.picture.block
    # A row for each participant, and a column for each series and level.
    values = pd.DataFrame(paradigm.behaviour(runs, runs.values, block), index=runs.participants)
    found = paradigm.statistics(trials, values, block, {groups.name: groups.members for groups in by}, good)
    tables = dict(found.tables)
    by = [groups for groups in by if len(groups.members) <= MOST_GROUPS]
    if not by:
        return tables, list(found.issues)

    tested = values
    if found.headline is not None:
        tested = found.headline
        values = pd.concat([found.headline, values], axis=1)
    titles = paradigm.picture.titles(block)
    means = [
        means_table(task, values[values.index.isin(people)]).assign(
            covariate=groups.name, subgroup=level, **titles
        )
        for groups in by
        for level, people in groups.members.items()
    ]
    tables["behaviour_groups"] = pd.concat(means, ignore_index=True)
    tests = pd.DataFrame(
        [row for groups in by for row in _tests(task, tested, groups, paradigm.picture.axis)]
    )
    tables["behaviour_tests"] = pd.concat([tables.get("behaviour_tests"), tests], ignore_index=True)
    return tables, list(found.issues)


def behaviour_of(*arguments: Any) -> tuple[dict[str, pd.DataFrame], list[str]]:  # BRIDGE
    tables, issues = describe_behaviour(*arguments)
    return tables, [issue.text for issue in issues]


def in_own_words(table: pd.DataFrame, paradigm: Any) -> pd.DataFrame:  # BRIDGE
    return table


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
