"""Step 4: things in valid trials that their owner should look at before fitting."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from bayes_dl.data.reading.cells import number
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.reading.step3_values.covariates import CODE
from bayes_dl.data.text import folded, printable
from bayes_dl.data.trials import Trials
from bayes_dl.errors import count, listing

# Starts a note that is a doubt. Those about the file can only be found while reading, and travel as notes.
DOUBT = "Check this: "
SHORT_RUN = 20
MISSED_SHARE = 0.1
# Below this, two people can make the same choices, or keep to one option, by chance.
_TELLING_RUN = 10
_CODES = [999, 9999, 99999]


def doubts(trials: Trials, conventions: Conventions) -> tuple[str, ...]:
    frame = trials.to_frame()
    noted = (note.removeprefix(DOUBT) for note in trials.notes if note.startswith(DOUBT))
    general = (
        *_runs(frame, conventions),
        *_ids(frame),
        *_options(frame, conventions),
    )
    return tuple(
        map(printable, (*noted, *general, *conventions.doubts(trials), *_covariates(trials.covariates)))
    )


def doubt_amounts(parts: Sequence[Part], conventions: Conventions) -> None:
    for role in dict.fromkeys(role for part in parts for role in part.amounts):
        having = [part for part in parts if role in part.amounts]
        _doubt_wild(having, role)
        column = conventions.paradigm.columns.get(role)
        for part in having if column is None or column.kind == "outcome" else ():
            _doubt_total(part, role)


def _doubt_wild(parts: Sequence[Part], role: str) -> None:
    """A rare amount far above all others, or a row of nines, is a slip or a code. One moves an estimate."""
    sizes = np.abs(np.concatenate([part.amounts[role] for part in parts]))
    if np.isfinite(sizes).sum() < SHORT_RUN or len(sizes := np.sort(sizes[sizes > 0])) < 5:
        return
    top = sizes[-max(3, len(sizes) // 50) :]
    wild = top[1:][np.logical_or.accumulate(top[1:] >= 8 * top[:-1])].tolist()
    if len(set(sizes)) < 100:
        wild += _CODES
    usual = sizes[~np.isin(sizes, wild)].max(initial=0)
    for part in parts:
        rows = np.flatnonzero(np.isin(np.abs(part.amounts[role]), wild))[:50]
        if places := [f"{part.amounts[role][row]:g} ({part.sheet.place(row)})" for row in rows]:
            part.sheet.doubts[f"wild {role}"] = (
                f"In {part.name(role)!r}, whose other values are at most {usual:g} in size, these stand out: "
                f"{listing(places, 3)}. Correct any slip or code, since one can move a person's estimates."
            )


def _doubt_total(part: Part, role: str) -> None:
    """A running total takes many values in a few kinds of step. With payoffs it is the other way round."""
    order, run = part.in_order()
    values = pd.Series(part.amounts[role][order])
    steps = values.groupby(run).diff().round(6).nunique()
    if steps > 1 and values.nunique() >= max(_TELLING_RUN, 2 * steps):
        part.sheet.doubts["running"] = (
            f"{part.name(role)!r} in {part.sheet.name} looks like a running total: it moves in a few kinds "
            "of step. If it is one, replace it by its change on each trial."
        )


def _runs(frame: pd.DataFrame, conventions: Conventions) -> Iterator[str]:
    choice, word = conventions.naming.choice, conventions.paradigm.option_word
    several = frame["task"].nunique() > 1

    def names(runs: Iterable[tuple[str, str]]) -> list[str]:
        return [f"{person} in {task}" if several else person for person, task in runs]

    by_run = frame.groupby(["participant", "task"], sort=False)
    runs = by_run.agg(
        rows=("trial", "size"), played=(choice, "count"), options=(choice, "nunique"), last=("trial", "max")
    )
    events = pd.util.hash_pandas_object(frame[list(conventions.paradigm.columns)], index=False).to_numpy()
    twins: dict[bytes, list[tuple[str, str]]] = {}
    positions = by_run.indices
    for run in runs.index[runs["played"] >= _TELLING_RUN]:
        twins.setdefault(events[positions[run]].tobytes(), []).append(run)
    if same := [" = ".join(names(group[:8])) for group in twins.values() if len(group) > 1]:
        yield f"Some runs are identical, trial for trial: {listing(same)}."

    usual = runs["played"].groupby(level="task").transform("median")
    halves = (np.array_split(events[positions[run]], 2) for run in runs.index)
    doubled = np.array(
        [len(a) >= _TELLING_RUN and len(set(a)) > 2 and np.array_equal(a, b) for a, b in halves]
    )
    # Where nothing follows a choice, a consistent person answers a second round of the offers as the first.
    learns = any(column.kind == "outcome" for column in conventions.paradigm.columns.values())
    kinds = {
        "The second half of the run repeats the first, as if pasted twice": doubled
        & learns
        & (runs["options"] > 1),
        f"One {word} was chosen throughout": (runs["options"] == 1) & (runs["played"] >= _TELLING_RUN),
        f"Very short runs (under {SHORT_RUN} choices, or under half the usual number)": (
            (runs["played"] < SHORT_RUN) | (runs["played"] < usual / 2)
        ),
        f"Over {MISSED_SHARE:.0%} of the trials were missed": runs["played"]
        < (1 - MISSED_SHARE) * runs["rows"],
        "The trial numbers have gaps, across which learning carries on as if nothing happened": (
            runs["last"] > runs["rows"]
        ),
    }
    for text, flagged in kinds.items():
        if flagged.any():
            yield f"{text}: {listing(names(runs.index[flagged]))}."
    if "block" in frame:
        blocks = map(str, frame["block"].dropna().unique())
        if practice := [name for name in blocks if re.match("prac|train|demo", name, re.IGNORECASE)]:
            yield f"The block {practice[0]!r} looks like practice, but its trials count like any others."


def _ids(frame: pd.DataFrame) -> Iterator[str]:
    runs = frame[["participant", "task"]].drop_duplicates()
    if runs["task"].nunique() > 1:
        alone = runs.drop_duplicates("participant", keep=False)
        for task, people in alone.groupby("task", sort=False)["participant"]:
            yield f"{count(len(people), 'id')} found only in the task {task}: {listing(people)}."
    if len(tasks := runs["task"].unique()) > len(set(map(folded, tasks))):
        yield f"Names that differ only in case count as different tasks: {listing(tasks)}."
    spellings: dict[str, list[str]] = {}
    for name in runs["participant"].unique():
        plain = re.sub(r"(?<!\d)0+(?=\d)|\.0$|\s", "", folded(name))
        spellings.setdefault(plain, []).append(name)
    if alike := [" and ".join(names[:8]) for names in spellings.values() if len(names) > 1]:
        yield f"Ids that differ only in case, spaces or zeros count as different people: {listing(alike)}."


def _options(frame: pd.DataFrame, conventions: Conventions) -> Iterator[str]:
    choice, word = conventions.naming.choice, conventions.paradigm.option_word
    labels = conventions.paradigm.columns[choice].labels or ()
    for task, rows in frame.groupby("task", sort=False) if labels else ():
        where = f" in {task}" if len(rows) < len(frame) else ""
        counts = rows.groupby(["participant", choice]).size().unstack(fill_value=0)
        if unused := [label for label in labels if label not in counts]:
            yield (
                f"Nobody chose {word} {listing(unused, 12)}{where}. Check the coding and the number of "
                f"{word}s."
            )
        elif counts.size >= 8 and (counts.nunique(axis=1) == 1).all() and counts.min(axis=None) >= 5:
            yield (
                f"Everyone has each {word} exactly equally often{where}. Check that the column holds what "
                "they chose, and not what they were offered."
            )


def _covariates(table: pd.DataFrame) -> Iterator[str]:
    for name, column in table.items():
        if column.isna().any():
            yield f"The covariate {name} is missing for {listing(column.index[column.isna()])}."
        present = column.dropna()
        if pd.api.types.is_numeric_dtype(column):
            if len(coded := present[present.isin([-99, -999, -9999, 999, 9999])]):
                yield (
                    f"The covariate {name} is {coded.iloc[0]:g} for {listing(coded.index)}, which counts as "
                    "a number. If it means missing, empty the cell."
                )
            continue
        levels = [str(level) for level in present.unique()]
        words = [level for level in levels if number(level) is None and number(level, ",") is None]
        if 0 < len(words) <= len(levels) / 2:
            yield f"The covariate {name} counts as text because of {listing(map(repr, words), 3)}."
        elif not words and not any(CODE.fullmatch(level) for level in levels) and levels:
            yield f"The covariate {name} counts as text, because the decimal mark of its numbers is unclear."
        if len({level.casefold() for level in levels}) < len(levels):
            yield f"The covariate {name} has values that differ only in case: {listing(sorted(levels))}."
