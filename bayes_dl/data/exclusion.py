"""Leave people out of an analysis, by their ids or by a condition such as `reject == 1`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.expressions import Expression, UnknownColumn
from bayes_dl.data.findings import EXCLUDED, EXCLUDED_RUNS
from bayes_dl.data.reading.naming import rows_option
from bayes_dl.data.trials import Trials, columns_of, with_issues, with_rows
from bayes_dl.errors import InputError, Issue, Severity, count, listing, unknown

_CONDITION = re.compile(r"[<>=]|\s(in|is|and|or)\s|^not\s")


def without(parts: Sequence[Trials], exclude: Any) -> list[Trials]:
    """Leave people out of every part of a battery. They need not have done every task.

    Args:
        exclude: One text or several. Each is an id, ids with commas between them, or a condition.
    """
    everyone = list(dict.fromkeys(name for part in parts for name in part.participants))
    ids: list[str] = []
    conditions = []
    for text in map(str, exclude if pd.api.types.is_list_like(exclude) else [exclude]):
        if text in everyone:
            ids.append(text)
        elif _CONDITION.search(text):
            conditions.append(Expression(text, "exclude (--exclude)"))
        else:
            ids += filter(None, map(str.strip, text.split(",")))
    for name in ids:
        if name not in everyone:
            raise unknown("participant to exclude,", name, everyone)

    dropped = [np.zeros(len(part), dtype=bool) for part in parts]
    for condition in conditions:
        for i, rows in _rows_meeting(condition, parts).items():
            if set(condition.names) <= {"participant", *parts[i].covariates}:
                ids += parts[i].column("participant")[rows].unique().tolist()
            else:
                dropped[i] |= rows
    return [_dropping(part, ids, rows) for part, rows in zip(parts, dropped, strict=True)]


def _rows_meeting(condition: Expression, parts: Sequence[Trials]) -> dict[int, Array]:
    """Give the rows that meet a condition, in each part that has its columns. They must be whole runs."""
    found = {}
    errors = []
    for i, part in enumerate(parts):
        try:
            found[i] = condition.holds(columns_of(part))
        except UnknownColumn as error:
            errors.append(error)
            continue
        shares = pd.Series(found[i]).groupby([part.column("participant"), part.column("task")]).mean()
        partly = shares.index[(shares > 0) & (shares < 1)]
        if len(partly):
            raise condition.error(
                f"It holds for only some trials of {listing(partly.unique(level=0), 4)}, and whole runs are "
                f"excluded. To leave out trials, give {rows_option(f'not ({condition.text})')}."
            )
    if not found:
        raise errors[0]
    if condition.never_found:
        raise condition.error(f"No cell is {condition.never_found[0]!r}. Check its spelling.")
    return found


def _dropping(trials: Trials, ids: list[str], runs: Array) -> Trials:
    """Drop these people, and the runs of a Boolean mask of rows, and say so in a note."""
    present = set(trials.participants)
    people = [name for name in dict.fromkeys(ids) if name in present]
    is_theirs = trials.column("participant").isin(people).to_numpy()
    notes = []
    if people:
        text = f"Excluded {count(len(people), 'participant')}, as asked: {listing(people, 100)}."
        notes.append(Issue(EXCLUDED, Severity.NOTE, text, tuple(people)))
    others = trials._frame.loc[runs & ~is_theirs, ["participant", "task"]].drop_duplicates()
    if len(others):
        names = [f"{participant} in {task}" for participant, task in others.to_numpy()]
        text = f"Excluded {count(len(names), 'run')}, as asked: {listing(names, 100)}."
        notes.append(Issue(EXCLUDED_RUNS, Severity.NOTE, text, tuple(others["participant"].unique())))
    if not notes:
        return trials
    if (is_theirs | runs).all():
        raise InputError("Every participant is excluded, which leaves nothing to analyze.")
    return with_issues(with_rows(trials, ~(is_theirs | runs)), notes)
