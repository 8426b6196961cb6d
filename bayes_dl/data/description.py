"""What was read and how, in plain text, without fitting anything."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayes_dl.data.findings import note
from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.text import printable
from bayes_dl.data.trials import DEFAULT_TASK, Trials, with_issues
from bayes_dl.errors import InputError, count, listing, unknown


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """Trials, with sentences on whatever in them deserves a look."""

    trials: Trials
    suspicions: tuple[str, ...]
    _conventions: Conventions

    def short(self) -> str:
        """The counts, how the files were read, and the suspicions."""
        return _text([self._headline(), *_bullets(self.trials.notes), *self._doubts()])

    def full(self) -> str:
        """The short form, with the runs and choices of each task and the covariates."""
        lines = [self._headline()]
        if self.trials.notes:
            lines += ["", "How it was read", *_bullets(self.trials.notes)]
        for task, rows in self.trials.to_frame().groupby("task", sort=False):
            lines += ["", *_task(str(task), rows, self._conventions)]
        if covariates := [f"{name}: {_summary(column)}" for name, column in self.trials.covariates.items()]:
            lines += ["", "Covariates", *_bullets(covariates)]
        varying = list(self.trials.trial_columns)
        if varying:
            lines += ["", f"Other columns, which vary within participants: {listing(varying, 30)}."]
        return _text([*lines, "", *(self._doubts() or ["Nothing looks suspicious."])])

    def _headline(self) -> str:
        trials = self.trials
        choice = self._conventions.naming.choice
        options = trials.paradigm.columns[choice].options
        kind = count(options, trials.paradigm.option_word)
        if self._conventions.count_option is None:
            kind = trials.paradigm.name
        return (
            f"{count(len(trials.participants), 'participant')}, {count(len(trials), 'trial')} "
            f"({trials._frame[choice].isna().sum():,} missed), {count(len(trials.tasks), 'task')} "
            f"({listing(trials.tasks)}), {kind}, scale {trials.scale:g}"
        )

    def _doubts(self) -> list[str]:
        return ["Worth a look", *_bullets(self.suspicions)] if self.suspicions else []

    def __repr__(self) -> str:
        return self.short()


def without(trials: Trials, exclude: Any) -> Trials:
    """`exclude` is one id or several. Text that is nobody's id may list several, with commas."""
    known, ids = trials.participants, list[str]()
    for text in map(str, exclude if pd.api.types.is_list_like(exclude) else [exclude]):
        ids += [text] if text in known else filter(None, map(str.strip, text.split(",")))
    if absent := [name for name in ids if name not in known]:
        raise unknown("participant to exclude,", absent[0], known)
    if not ids:
        return trials
    if not (kept := [name for name in known if name not in ids]):
        raise InputError("Every participant is excluded, which leaves nothing to analyze.")
    text = f"Excluded {count(len(set(ids)), 'participant')}, as asked: {listing(dict.fromkeys(ids), 100)}."
    return with_issues(trials.select(participant=kept), [note(text, "excluded")])


def _task(name: str, rows: pd.DataFrame, conventions: Conventions) -> list[str]:
    lengths = rows.groupby("participant").size()
    span = f"{lengths.min()}" if lengths.min() == lengths.max() else f"{lengths.min()} to {lengths.max()}"
    choice, columns = conventions.naming.choice, conventions.paradigm.columns
    task = "The task" if name == DEFAULT_TASK else f"Task {name}"
    title = (
        f"{task}: {count(len(lengths), 'participant')}, {span} trials each, "
        f"{rows[choice].isna().sum():,} missed; amounts as in the file"
    )
    if not (labels := columns[choice].labels):
        return [title, f"  {choice}: {_summary(rows[choice])}, {rows[choice].mean():,.1f} on average"]
    amounts = rows[[column for column in columns if not columns[column].labels]]
    if (net := conventions.payoff(rows)) is not None and net.name not in amounts:
        amounts = amounts.assign(net=net)
    choices = rows[choice].value_counts().reindex(labels, fill_value=0)
    table = amounts.groupby(rows[choice]).mean().reindex(labels).add_prefix("mean ")
    table.insert(0, "choices", choices.map("{:,}".format))
    table.insert(1, "share", (choices / max(1, choices.sum())).map("{:.0%}".format))
    text = table.rename_axis(index=None, columns=choice).to_string(float_format="{:,.2f}".format, na_rep="-")
    return [title, *(f"  {line}" for line in text.splitlines())]


def _summary(column: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(column):
        low, high = column.min(), column.max()
        return f"{low:g} throughout" if low == high else f"numbers from {low:g} to {high:g}"
    return listing((f"{str(level)[:40]} ({n})" for level, n in column.value_counts(sort=False).items()), 12)


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [f"  - {sentence}" for sentence in sentences]


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
