"""What was read and how, in plain text, without fitting anything."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.text import printable
from bayes_dl.data.trials import DEFAULT_TASK, Trials
from bayes_dl.errors import count, listing


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """Checked trials, and the text that `check` and `analyze` print about them."""

    trials: Trials
    _conventions: Conventions

    def short(self) -> str:
        """Give the counts, how the files were read, and the warnings."""
        return _text([self._headline(), *_bullets(self.trials.notes), *self._warnings()])

    def full(self) -> str:
        """Give the short form, with the runs and choices of each task and the covariates."""
        trials = self.trials
        lines = [self._headline()]
        if trials.notes:
            lines += ["", "How it was read", *_bullets(trials.notes)]
        for task, rows in trials.to_frame().groupby("task", sort=False):
            lines += ["", *self._task(str(task), rows)]
        covariates = [f"{name}: {_summary(column)}" for name, column in trials.covariates.items()]
        if covariates:
            lines += ["", "Covariates", *_bullets(covariates)]
        varying = list(trials.trial_columns)
        if varying:
            lines += ["", f"Other columns, which vary within participants: {listing(varying, 30)}."]
        return _text([*lines, "", *(self._warnings() or ["Nothing looks suspicious."])])

    def _headline(self) -> str:
        trials = self.trials
        choice = self._conventions.naming.choice
        kind = trials.paradigm.name
        if self._conventions.count_option:
            kind = count(trials.paradigm.columns[choice].options, trials.paradigm.option_word)
        return (
            f"{count(len(trials.participants), 'participant')}, {count(len(trials), 'trial')} "
            f"({trials.column(choice).isna().sum():,} missed), {count(len(trials.tasks), 'task')} "
            f"({listing(trials.tasks)}), {kind}, scale {trials.scale:g}"
        )

    def _warnings(self) -> list[str]:
        warnings = self.trials.warnings
        return ["Worth a look", *_bullets(warnings)] if warnings else []

    def _task(self, name: str, rows: pd.DataFrame) -> list[str]:
        """Give a task's counts, and a table of how often each option was chosen and what it paid."""
        choice = self._conventions.naming.choice
        columns = self.trials.paradigm.columns
        lengths = rows.groupby("participant").size()
        span = f"{lengths.min()}" if lengths.nunique() == 1 else f"{lengths.min()} to {lengths.max()}"
        task = "The task" if name == DEFAULT_TASK else f"Task {name}"
        title = (
            f"{task}: {count(len(lengths), 'participant')}, {span} trials each, "
            f"{rows[choice].isna().sum():,} missed; amounts as in the file"
        )
        labels = columns[choice].labels
        if not labels:
            return [title, f"  {choice}: {_summary(rows[choice])}, {rows[choice].mean():,.1f} on average"]
        amounts = rows[[column for column in columns if not columns[column].labels]]
        net = self._conventions.payoff(rows)
        if net is not None and net.name not in amounts:
            amounts = amounts.assign(net=net)
        choices = rows[choice].value_counts().reindex(labels, fill_value=0)
        table = amounts.groupby(rows[choice]).mean().reindex(labels).add_prefix("mean ")
        table.insert(0, "choices", choices.map("{:,}".format))
        table.insert(1, "share", (choices / max(1, choices.sum())).map("{:.0%}".format))
        table = table.rename_axis(index=None, columns=choice)
        text = table.to_string(float_format="{:,.2f}".format, na_rep="-")
        return [title, *(f"  {line}" for line in text.splitlines())]

    def __repr__(self) -> str:
        return self.short()


def _summary(column: pd.Series) -> str:
    if not pd.api.types.is_numeric_dtype(column):
        levels = column.value_counts(sort=False)
        return listing((f"{str(level)[:40]} ({n})" for level, n in levels.items()), 12)
    if column.nunique() == 1:
        return f"{column.min():g} throughout"
    return f"numbers from {column.min():g} to {column.max():g}"


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [f"  - {sentence}" for sentence in sentences]


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
