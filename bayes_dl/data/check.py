"""What was read and how, in plain text, without fitting anything."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from bayes_dl.data.reader import read_quietly
from bayes_dl.data.sources import Source
from bayes_dl.data.suspicions import suspicions
from bayes_dl.data.text import printable
from bayes_dl.data.trials import Trials, deck_names
from bayes_dl.errors import InputError, count, listing, unknown


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """Trials, with sentences on whatever in them deserves a look."""

    trials: Trials
    suspicions: tuple[str, ...]

    def short(self) -> str:
        """The counts, how the files were read, and the suspicions."""
        return _text([self._headline(), *_bullets(self.trials.notes), *self._doubts()])

    def full(self) -> str:
        """The short form, with the runs and decks of each task and the covariates."""
        lines = [self._headline()]
        if self.trials.notes:
            lines += ["", "How it was read", *_bullets(self.trials.notes)]
        for task, rows in self.trials.to_frame().groupby("task", sort=False):
            lines += ["", *_task(str(task), rows, self.trials.decks)]
        if covariates := [f"{name}: {_summary(column)}" for name, column in self.trials.covariates.items()]:
            lines += ["", "Covariates", *_bullets(covariates)]
        if self.trials._varying:
            lines += ["", f"Not used, as they vary within participants: {listing(self.trials._varying, 30)}."]
        return _text([*lines, "", *(self._doubts() or ["Nothing looks suspicious."])])

    def _headline(self) -> str:
        trials = self.trials
        missed = int(trials._frame["deck"].isna().sum())
        return (
            f"{count(len(trials.participants), 'participant')}, {count(len(trials), 'trial')} ({missed:,} "
            f"missed), {count(len(trials.tasks), 'task')} ({listing(trials.tasks)}), {trials.decks} decks, "
            f"scale {trials.scale:g}"
        )

    def _doubts(self) -> list[str]:
        return ["Worth a look", *_bullets(self.suspicions)] if self.suspicions else []

    def __repr__(self) -> str:
        return self.short()


def describe(source: Source | Trials, *, exclude: Any = None, **options: Any) -> Description:
    """Describe trials, or anything that `read` accepts, with `read`'s options, less the ids in `exclude`."""
    if not isinstance(source, Trials):
        # What `read` would warn of is among the notes.
        source, _ = read_quietly(source, **options)
    elif given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"The trials are already read, so {listing(given)} cannot apply. Give it to read.")
    trials = source if exclude is None else _without(source, exclude)
    return Description(trials, suspicions(trials))


def _without(trials: Trials, exclude: Any) -> Trials:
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
    note = f"Excluded {count(len(set(ids)), 'participant')}, as asked: {listing(dict.fromkeys(ids), 100)}."
    return replace(trials.select(participant=kept), notes=(*trials.notes, printable(note)))


def _task(name: str, rows: pd.DataFrame, decks: int) -> list[str]:
    lengths = rows.groupby("participant").size()
    span = f"{lengths.min()}" if lengths.min() == lengths.max() else f"{lengths.min()} to {lengths.max()}"
    by_deck = rows.assign(net=rows["gain"] - rows["loss"]).groupby("deck")
    choices, means = by_deck.size(), by_deck[["gain", "loss", "net"]].mean()
    table = [["deck", "choices", "share", "mean gain", "mean loss", "mean net"]]
    for deck in deck_names(decks):
        if deck in choices:
            amounts = [f"{value:,.2f}" for value in means.loc[deck]]
            table.append([deck, f"{choices[deck]:,}", f"{choices[deck] / choices.sum():.0%}", *amounts])
        else:
            table.append([deck, "0", "0%", "-", "-", "-"])
    title = (
        f"Task {name}: {count(len(lengths), 'participant')}, {span} trials each, "
        f"{rows['deck'].isna().sum():,} missed; amounts as in the file"
    )
    return [title, *_aligned(table)]


def _aligned(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["".join(cell.rjust(width + 2) for cell, width in zip(row, widths, strict=True)) for row in table]


def _summary(column: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(column):
        low, high = column.min(), column.max()
        return f"{low:g} throughout" if low == high else f"numbers from {low:g} to {high:g}"
    return listing((f"{str(level)[:40]} ({n})" for level, n in column.value_counts(sort=False).items()), 12)


def _bullets(sentences: Iterable[str]) -> list[str]:
    return [f"  - {sentence}" for sentence in sentences]


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))
