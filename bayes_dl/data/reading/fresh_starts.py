"""Signs that learning starts afresh within what is read as one run: new stimuli, or stacked conditions.

Carrying learning over such a point changes every estimate, and nothing in the fit would show it.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.checks import SHORT_RUN, TELLING_RUN
from bayes_dl.data.findings import Finding
from bayes_dl.data.reading.cells import code_of, each, is_blank
from bayes_dl.data.reading.conventions import Conventions, Part, pair_numbers
from bayes_dl.data.reading.covariates import SpareColumns
from bayes_dl.data.reading.naming import column_option, derive_option, key
from bayes_dl.errors import InputError, Severity

# The questions that `afresh=None` answers.
_QUESTIONS = ("blocks_restart", "new_stimuli", "stacked_runs")
# A sign counts if it shows in this share of the runs.
_MOST_RUNS = 0.8
_MOST_CONDITIONS = 6
_STIMULUS = re.compile("stim|image|img|pic|symbol|cue|fractal|shape|pair|face")
# Columns that divide one run, or that describe its schedule.
_WITHIN_RUN = re.compile(
    "block|run|half|part|round|bin|epoch|revers|prob|corr|best|good|rule|conting|volat|^mu"
)


class _Rows:
    """All rows, run by run in the order of their trials."""

    def __init__(self, parts: Sequence[Part], order: Array, spare: SpareColumns) -> None:
        self.parts = parts
        self.order = order
        self.spare = spare

    @cached_property
    def run(self) -> Array:
        people, tasks = (
            np.concatenate([part.values[role] for part in self.parts]) for role in ("participant", "task")
        )
        return np.asarray(pair_numbers(people, tasks)[self.order])

    def of_role(self, role: str) -> Array:
        cells = [part.cells(role) if role in part.roles else part.filled("") for part in self.parts]
        return np.asarray(np.concatenate(cells)[self.order])

    def varying(self) -> Iterator[tuple[str, Array]]:
        """Yield the name and cells of the block, and of each spare column that varies within a person."""
        for part in self.parts[:1]:
            if "block" in part.roles:
                yield part.name("block"), self.of_role("block")
        for column in self.spare.values():
            if column.varying:
                cells = [column.cells.get(part.sheet, part.filled("")) for part in self.parts]
                yield column.name, np.concatenate(cells)[self.order]

    def changes(self, cells: Array) -> Array:
        """Give a Boolean mask of the rows after which a column changes within a run."""
        return np.asarray((cells[1:] != cells[:-1]) & (np.diff(self.run) == 0))

    def last_of_set(self, cells: Array) -> Array:
        """Give a Boolean mask of the rows after which a run goes on, but none of its values comes back."""
        value = pair_numbers(self.run, cells)
        rows = np.arange(len(value))
        last_row = np.zeros(value.max() + 1, dtype=int)
        last_row[value] = rows
        reach = np.where(each(is_blank, cells, bool), rows, last_row[value])
        is_last = (np.maximum.accumulate(reach) == rows)[:-1] & (np.diff(self.run) == 0)
        # A value that is new on the first or last few trials of a run makes no set.
        by_run = pd.Series(self.run).groupby(self.run)
        margin = np.minimum(by_run.cumcount() + 1, by_run.cumcount(ascending=False)).to_numpy()
        return np.asarray(is_last & (margin[:-1] >= TELLING_RUN))

    def in_most_runs(self, marks: Array) -> bool:
        return len(np.unique(self.run[:-1][marks])) >= _MOST_RUNS * (self.run.max() + 1)

    def column_that_changes_at(self, marks: Array) -> str | None:
        """Find a column that changes where these marks are, and hardly anywhere else."""
        for name, cells in self.varying():
            changes = self.changes(cells)
            shared = (changes & marks).sum()
            if shared >= _MOST_RUNS * changes.sum() and self.in_most_runs(changes & marks):
                return name
        return None


def check_fresh_starts(
    findings: list[Finding],
    parts: Sequence[Part],
    order: Array,
    spare: SpareColumns,
    conventions: Conventions,
) -> list[Finding]:
    """Add the signs of a fresh start to the findings, or remove them all if the user has said there is none.

    Args:
        order: The rows of all parts, run by run in the order of their trials.
    """
    is_settled = any("afresh" in part.roles for part in parts)
    # Runs that have been sorted by their stimuli show every sign of new ones.
    is_missorted = any(finding.code == "blocks_take_turns" for finding in findings)
    if conventions.paradigm.learns and not is_settled and not is_missorted:
        rows = _Rows(parts, order, spare)
        signs = [*_new_labels(rows, conventions), *_new_stimuli(rows), *_stacked_runs(rows)]
        findings = [*findings, *signs[:1]]
    if not conventions.naming.is_switched_off("afresh"):
        return findings
    answered = [finding for finding in findings if finding.code not in _QUESTIONS]
    overrules_column = conventions.paradigm.afresh or any("afresh" in part.sheet.header for part in parts)
    sessions = {session for part in parts for session in set(part.values.get("session", ()))}
    if len(answered) == len(findings) and not overrules_column and len(sessions) > 1:
        raise InputError(
            f"{column_option('afresh', None)} has no effect: each session is a task of its own, in which "
            "learning "
            "starts afresh. To let it carry on, read the sessions as blocks, with columns={'session': None, "
            "'block': 'NAME'} (--columns session=none,block=NAME)."
        )
    return answered


def _advice(column: str | None) -> str:
    afresh = column_option("afresh", column) if column else derive_option("afresh", "trial > N")
    return (
        f"If they are new, give {afresh}, so that learning starts afresh; if not, "
        f"{column_option('afresh', None)}."
    )


def _new_labels(rows: _Rows, conventions: Conventions) -> Iterator[Finding]:
    """Several labels for one cue or option are new stimuli if each set has a stretch of the run to itself."""
    columns = conventions.paradigm.columns
    has_cues = any(column.kind == "shown" and column.labels for column in columns.values())
    for role, labels in conventions.options.items():
        is_stimulus = columns[role].kind == ("shown" if has_cues else "choice")
        if not is_stimulus or all(len(spellings) == 1 for spellings in labels):
            continue
        cells = rows.of_role(role)
        marks = rows.last_of_set(cells)
        # Cues that merely come in blocks have one label each.
        distinct = pd.Series(each(code_of, cells, object)).replace("", None).groupby(rows.run).nunique()
        if rows.in_most_runs(marks) and distinct.median() > len(labels):
            text = (
                f"The labels of the {role} change within each run and never come back, as new stimuli do, "
                f"but learning is taken to carry on. {_advice(rows.column_that_changes_at(marks))}"
            )
            yield Finding("new_stimuli", Severity.ERROR, text)


def _new_stimuli(rows: _Rows) -> Iterator[Finding]:
    """A column of stimuli whose values repeat for a stretch of each run, and then give way to others."""
    for name, cells in rows.varying():
        if not _STIMULUS.search(key(name)) or pair_numbers(rows.run, cells).max() >= len(cells) / 4:
            continue
        marks = rows.last_of_set(cells)
        if rows.in_most_runs(marks):
            text = (
                f"The stimuli in {name!r} give way to others within each run and never come back, but "
                f"learning is taken to carry on. {_advice(rows.column_that_changes_at(marks))}"
            )
            yield Finding("new_stimuli", Severity.WARNING, text)


def _stacked_runs(rows: _Rows) -> Iterator[Finding]:
    """With no trial numbers to restart, only a column shows that one condition's run follows another's."""
    if any("trial" in part.roles or part.sheet.segment is not None for part in rows.parts):
        return
    block = rows.of_role("block")
    has_blocks = "block" in rows.parts[0].roles
    if has_blocks and rows.changes(block).sum() + rows.run.max() == pair_numbers(rows.run, block).max():
        return  # The blocks count on through the run.
    for name, cells in rows.varying():
        changes = rows.changes(cells)
        if _WITHIN_RUN.search(key(name)) or changes.sum() >= _MOST_CONDITIONS * (rows.run.max() + 1):
            continue
        stretch = pair_numbers(rows.run, cells)
        is_each_once = changes.sum() + rows.run.max() == stretch.max()
        if is_each_once and rows.in_most_runs(changes) and np.median(np.bincount(stretch)) >= SHORT_RUN:
            text = (
                f"{name!r} splits every run into parts, and learning is taken to carry on from one to the "
                f"next. If each part is a run of its own, give {column_option('task', name)}; if not, "
                f"{column_option('afresh', None)}."
            )
            yield Finding("stacked_runs", Severity.WARNING, text)
