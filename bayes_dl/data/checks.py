"""What any paradigm's trials are checked for, once they are read, and what follows from a finding.

To add a check, write a function that yields issues and list it in `CHECKS`. One that needs the files' own
lines is in `reading/file_checks.py`, and one that needs the meaning of a task belongs to its paradigm.
"""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import Finding, about_people, summarised
from bayes_dl.data.reading.cells import number
from bayes_dl.data.reading.conventions import paradigm_issues
from bayes_dl.data.reading.naming import in_expression, rows_option
from bayes_dl.data.text import folded
from bayes_dl.data.times import LONGEST_MEDIAN, sounds_like_time
from bayes_dl.data.trials import CODE, GAPS, Trials
from bayes_dl.errors import InputError, Issue, Severity, count, listing

SHORT_RUN = 20
# Below this, two people can make the same choices, or keep to one option, by chance.
TELLING_RUN = 10
# Consistent people often give the same answers to so many fixed offers.
_LONGEST_QUESTIONNAIRE = 50
# Identical runs are reported if fewer such pairs than this are to be expected by chance.
_RARE_TWINS = 0.001
_COMPARED_RUNS = 50
MISSED_SHARE = 0.1
# In seconds. Nobody sees two options and picks one in less.
TOO_FAST = 0.15
TOO_FAST_SHARE = 0.2
# So many changes from one trial to the next do not all fall on even rows by chance: 2^-15.
_TELLING_CHANGES = 15
_MOST_LEVELS = 8
_MISSING_CODES = [-99, -999, -9999, 999, 9999]


class Study:
    """Trials, with the counts by run that several checks share."""

    def __init__(self, trials: Trials) -> None:
        self.trials = trials
        self.frame = trials._frame
        self.choice = trials.paradigm.choice_columns[0]
        self.word = trials.paradigm.option_word
        self._by_run = self.frame.groupby(["participant", "task"], sort=False)
        self.runs = self._by_run.agg(
            rows=("trial", "size"),
            played=(self.choice, "count"),
            options=(self.choice, "nunique"),
            first=("trial", "min"),
            last=("trial", "max"),
        )
        self.has_several_tasks = self.runs.index.get_level_values("task").nunique() > 1

    @cached_property
    def run(self) -> Array:
        """The position of each row's run among `runs`."""
        return np.asarray(self._by_run.ngroup())

    @cached_property
    def events(self) -> list[Array]:
        """For each run, a hash of all that happened on each of its trials."""
        hashes = pd.util.hash_pandas_object(self.frame[list(self.trials.paradigm.columns)], index=False)
        return np.split(hashes.to_numpy(), self.runs["rows"].cumsum().to_numpy()[:-1])

    def name(self, participant: str, task: str) -> str:
        return f"{participant} in {task}" if self.has_several_tasks else participant

    def flag(
        self, code: str, heading: str, flagged: Array | pd.Series, severity: Severity = Severity.WARNING
    ) -> Iterator[Finding]:
        """List, after a heading, the runs of a Boolean mask."""
        for participant, task in self.runs.index[flagged]:
            where = self.name(participant, task)
            yield Finding(code, severity, heading, (participant,), task=task, where=where, is_heading=True)


def _identical_runs(study: Study) -> Iterator[Issue]:
    paradigm = study.trials.paradigm
    is_timed = any(column.kind == "time" for column in paradigm.columns.values())
    fewest = TELLING_RUN if paradigm.learns or is_timed else _LONGEST_QUESTIONNAIRE + 1
    alike: dict[bytes, list[int]] = {}
    for position in np.flatnonzero(study.runs["played"] >= fewest).tolist():
        alike.setdefault(study.events[position].tobytes(), []).append(position)
    heading = "Some runs are identical, trial for trial"
    for positions in alike.values():
        if len(positions) > 1 and _expected_twins(study.events, positions) < _RARE_TWINS:
            runs = study.runs.index[positions]
            where = " = ".join(study.name(*run) for run in runs[:8])
            people = tuple(dict.fromkeys(participant for participant, _ in runs))
            yield Finding("identical_runs", Severity.WARNING, heading, people, where=where, is_heading=True)


def _expected_twins(events: list[Array], twins: list[int]) -> float:
    """Estimate how many pairs of runs would agree throughout by chance.

    Where everyone gets the same offers and answers most of them alike, that is many.
    """
    own = events[twins[0]]
    comparable = (run for i, run in enumerate(events) if i not in twins and len(run) == len(own))
    others = list(itertools.islice(comparable, _COMPARED_RUNS))
    agreeing = sum((run == own for run in others), np.full(len(own), 0.5))
    return math.comb(len(events), 2) * float(np.prod(agreeing / (len(others) + 1)))


def _pasted_twice(study: Study) -> Iterator[Issue]:
    # Where nothing follows a choice, a consistent person answers a second round of the offers as the first.
    if not study.trials.paradigm.learns:
        return
    halves = [np.array_split(events, 2) for events in study.events]
    is_doubled = [len(a) >= TELLING_RUN and np.array_equal(a, b) and len(set(a)) > 2 for a, b in halves]
    heading = "The second half of the run repeats the first, as if pasted twice"
    yield from study.flag("pasted_twice", heading, np.array(is_doubled) & (study.runs["options"] > 1))


def _repeated_rows(study: Study) -> Iterator[Issue]:
    """A program that logs each screen writes every trial two or three times over."""
    changes = [np.flatnonzero(events[1:] != events[:-1]) + 1 for events in study.events]
    is_telling = np.array([len(rows) >= _TELLING_CHANGES for rows in changes])
    copies = np.array([np.gcd.reduce(rows) for rows in changes])
    is_repeated = is_telling & (copies > 1)
    if not is_repeated.any():
        return
    if 2 * is_repeated.sum() <= is_telling.sum():
        yield from study.flag("repeated_rows", "Every trial is repeated in the next row", is_repeated)
        return
    times = int(np.median(copies[is_repeated]))
    condition = f"row % {times} == 0"
    first_run = study.trials.trial_columns[study.run == is_repeated.argmax()]
    for name, column in first_run.items():
        if column.nunique() == times and column.iloc[times - 1 :: times].nunique(dropna=False) == 1:
            condition = f"{in_expression(str(name))} == {column.tolist()[times - 1]!r}"
    heading = (
        f"Each trial fills {times} rows in a row, and would be counted {times} times. Keep one row of each, "
        f"as with {rows_option(condition)}. This holds for"
    )
    yield from study.flag("repeated_rows", heading, is_repeated, Severity.ERROR)


def _odd_runs(study: Study) -> Iterator[Issue]:
    runs = study.runs
    played = runs["played"]
    by_task = runs.groupby(level="task")
    yield from study.flag(
        "one_option",
        f"One {study.word} was chosen throughout",
        (runs["options"] == 1) & (played >= TELLING_RUN),
    )
    yield from study.flag(
        "short_runs",
        f"Very short runs (under {SHORT_RUN} choices, or under half the usual number)",
        (played < SHORT_RUN) | (played < by_task["played"].transform("median") / 2),
    )
    yield from study.flag(
        "many_missed",
        f"Over {MISSED_SHARE:.0%} of the trials were missed",
        played < (1 - MISSED_SHARE) * runs["rows"],
    )
    # Everyone may start at the same later number, as after practice.
    expected = runs["last"] - by_task["first"].transform("min") + 1
    yield from study.flag("trial_gaps", GAPS, expected > runs["rows"])


def _fast_responses(study: Study) -> Iterator[Issue]:
    # A count, such as of pumps, is many quick presses with nothing new to see.
    if not study.trials.paradigm.columns[study.choice].labels or study.trials.paradigm.responds_on_cue:
        return
    is_played = study.frame[study.choice].notna().to_numpy()
    is_fast = np.zeros(len(study.runs), dtype=bool)
    own_times = [name for name, column in study.trials.paradigm.columns.items() if column.kind == "time"]
    names = []
    for name in study.trials.columns:
        if name not in own_times and not sounds_like_time(name):
            continue
        column = study.trials.column(name)
        if not pd.api.types.is_numeric_dtype(column):
            continue
        # Zero and negative times are codes.
        is_timed = is_played & (column > 0).to_numpy()
        times = column.to_numpy()[is_timed]
        seconds = times / 1000 if len(times) and np.median(times) > LONGEST_MEDIAN else times
        if not len(times) or np.median(seconds) < TOO_FAST:
            continue
        timed = np.bincount(study.run[is_timed], minlength=len(is_fast))
        fast = np.bincount(study.run[is_timed], weights=seconds < TOO_FAST, minlength=len(is_fast))
        flagged = (timed >= SHORT_RUN) & (fast > TOO_FAST_SHARE * timed)
        if flagged.any():
            names.append(repr(name))
            is_fast |= flagged
    heading = (
        f"Over {TOO_FAST_SHARE:.0%} of the responses in {' or '.join(names)} took under "
        f"{1000 * TOO_FAST:.0f} ms, too fast to have seen the options"
    )
    yield from study.flag("fast_responses", heading, is_fast)


def _ids(study: Study) -> Iterator[Issue]:
    runs = study.runs.index.to_frame(index=False)
    if study.has_several_tasks:
        alone = runs.drop_duplicates("participant", keep=False)
        for task, people in alone.groupby("task", sort=False)["participant"]:
            text = f"{count(len(people), 'id')} found only in the task {task}: {listing(people)}."
            yield Finding("ids_in_one_task", Severity.WARNING, text, tuple(people), task=str(task))
    tasks = runs["task"].unique()
    if len(tasks) > len(set(map(folded, tasks))):
        text = f"Names that differ only in case count as different tasks: {listing(tasks)}."
        yield Issue("similar_tasks", Severity.WARNING, text)
    spellings: dict[str, list[str]] = {}
    for name in runs["participant"].unique():
        plain = re.sub(r"(?<!\d)0+(?=\d)|\.0$|\s", "", folded(name))
        spellings.setdefault(plain, []).append(name)
    heading = "Ids that differ only in case, spaces or zeros count as different people"
    for names in spellings.values():
        if len(names) > 1:
            where = " and ".join(names[:8])
            yield Finding(
                "similar_ids", Severity.WARNING, heading, tuple(names), where=where, is_heading=True
            )


def _options(study: Study) -> Iterator[Issue]:
    labels = study.trials.paradigm.columns[study.choice].labels
    if not labels:
        return
    word = study.word
    for task, rows in study.frame[["participant", "task", study.choice]].groupby("task", sort=False):
        where = f" in {task}" if study.has_several_tasks else ""
        counts = rows.groupby(["participant", study.choice]).size().unstack(fill_value=0)
        unused = [label for label in labels if label not in counts]
        if unused:
            advice = f"Check the coding and the number of {word}s."
            text = f"Nobody chose {word} {listing(unused, 12)}{where}. {advice}"
            yield Finding("unused_option", Severity.WARNING, text, task=str(task))
        elif counts.size >= 8 and (counts.nunique(axis=1) == 1).all() and counts.min(axis=None) >= 5:
            text = (
                f"Everyone has each {word} exactly equally often{where}. Check that the column holds what "
                "they chose, and not what they were offered."
            )
            yield Finding("balanced_choices", Severity.WARNING, text, task=str(task))


def _of_the_paradigm(study: Study) -> Iterable[Issue]:
    return paradigm_issues(study.trials)


def _covariates(study: Study) -> Iterator[Issue]:
    for name, column in study.trials.covariates.items():
        heading = f"The covariate {name} is missing for"
        yield from about_people("covariate_missing", Severity.WARNING, heading, column.index[column.isna()])
        if pd.api.types.is_numeric_dtype(column):
            coded = column[column.isin([*_MISSING_CODES, np.inf, -np.inf])]
            if len(coded):
                text = (
                    f"The covariate {name} is {coded.iloc[0]:g} for {listing(coded.index)}, which counts as "
                    f"a number. If it means missing, give missing={{{name!r}: '{coded.iloc[0]:g}'}}."
                )
                yield Issue("covariate_code", Severity.WARNING, text, tuple(coded.index))
        else:
            yield from _text_covariate(str(name), [str(level) for level in column.dropna().unique()])


def _text_covariate(name: str, levels: list[str]) -> Iterator[Issue]:
    words = [level for level in levels if number(level) is None and number(level, ",") is None]
    if 0 < len(words) <= len(levels) / 2:
        text = f"The covariate {name} counts as text because of {listing(map(repr, words), 3)}."
        yield Issue("covariate_text", Severity.WARNING, text)
    elif levels and not words and not any(CODE.fullmatch(level) for level in levels):
        text = f"The covariate {name} counts as text, because the decimal mark of its numbers is unclear."
        yield Issue("covariate_text", Severity.WARNING, text)
    # Reports repeat issues. A covariate of many values may be people's names, so it is passed over.
    if len({level.casefold() for level in levels}) < len(levels) <= _MOST_LEVELS:
        text = f"The covariate {name} has values that differ only in case: {listing(sorted(levels))}."
        yield Issue("covariate_case", Severity.WARNING, text)


CHECKS: tuple[Callable[[Study], Iterable[Issue]], ...] = (
    _identical_runs,
    _pasted_twice,
    _repeated_rows,
    _odd_runs,
    _fast_responses,
    _ids,
    _options,
    _of_the_paradigm,
    _covariates,
)


def checked(trials: Trials) -> Trials:
    """Run every check on the trials as they now are, in place of any earlier run of them."""
    study = Study(trials)
    earlier = {finding.code for finding in trials._findings if finding.is_accepted}
    found = [replace(Finding.of(issue), from_check=True) for check in CHECKS for issue in check(study)]
    kept = [finding for finding in trials._findings if not finding.from_check]
    return accepting(replace(trials, _findings=(*kept, *found)), earlier)


def accepting(trials: Trials, codes: Collection[str]) -> Trials:
    """Overrule the findings of these codes. A refusal stays as a warning, and a warning as a note."""
    findings = []
    for finding in trials._findings:
        if finding.code in codes and not finding.is_accepted:
            severity = Severity.WARNING if finding.is_serious else Severity.NOTE
            finding = replace(finding, severity=severity, is_accepted=True)
        findings.append(finding)
    return replace(trials, _findings=tuple(findings))


def refuse_contradictions(findings: Collection[Finding]) -> None:
    """Raise the errors among the findings, with the codes that overrule them."""
    errors = summarised(finding for finding in findings if finding.severity == Severity.ERROR)
    if not errors:
        return
    codes = list(dict.fromkeys(issue.code for issue in errors))
    overrule = f"If the data are right as they are, give accept={codes} (--accept {','.join(codes)})."
    # What else is odd in the files may be the real cause.
    others = summarised(f for f in findings if f.severity == Severity.WARNING and not f.from_check)
    to_check = [f"Check this: {issue.text}" for issue in others]
    raise InputError(" ".join([*(issue.text for issue in errors), overrule, *to_check]))
