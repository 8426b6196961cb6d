"""A paradigm's picture of behaviour, and the parts from which others are built. Arrays are (run, trial)."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, Issue, unknown
from bayes_dl.modelling.column import Column
from bayes_dl.modelling.runs import Runs

# (series, level) -> each run's value, NaN where it has none. A series is a line, and a level a point on it.
type Summary = dict[tuple[str, Any], Array]

BLOCK = 20
BLOCK_AXIS = "Block"
# A number with more distinct values than MOST_LEVELS is drawn at BINS levels.
MOST_LEVELS = 12
BINS = 8
# Numbers that lie within this share of their whole span are one level, as amounts with a little jitter are.
JITTER = 0.04


@dataclass(frozen=True)
class Picture:
    """What `behaviour` and the predictive check draw: how often an option is chosen, and against what.

        Picture("Offers accepted", option="yes", by="offer", lines="cue")

    A paradigm that overrides `Paradigm.behaviour` uses only the titles, `block` and `one_step`.

    Attributes:
        measure: The title of the vertical axis.
        axis: The title of the horizontal axis. By default it is `by`, or "Block".
        block: The length of a block, unless the user gives another.
        one_step: Whether the measure makes sense for choices that are drawn one step ahead.
        option: The label whose share is drawn. By default, each option has a line.
        choice: The column that has that label. By default it is the trial's first choice.
        mean: In place of an option, a column of ratings whose mean is drawn.
        by: The column on the horizontal axis. By default, the trials are taken in blocks.
        levels: If `by` holds numbers, where to draw the points. Each trial counts for the nearest. By
            default they are its distinct values, or the middles of its eighths if it has over 12.
        lines: A column of labels, each of which gets a line.
        names: What to call those lines, if not by their labels.
    """

    measure: str = "Share of choices"
    axis: str = ""
    block: int = BLOCK
    one_step: bool = True
    _: KW_ONLY
    option: str | None = None
    choice: str | None = None
    mean: str | None = None
    by: str | None = None
    levels: Sequence[float] = ()
    lines: str | None = None
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.block, Integral) or self.block < 1:
            raise InputError(f"A picture's block is a number of trials, not {self.block!r}.")
        object.__setattr__(self, "axis", self.axis or self.by or BLOCK_AXIS)
        object.__setattr__(self, "option", None if self.option is None else str(self.option))
        object.__setattr__(self, "levels", tuple(sorted({float(level) for level in self.levels})))
        object.__setattr__(self, "names", tuple(self.names))

    def check(self, columns: Mapping[str, Column]) -> None:
        """Refuse a picture that asks for what these columns lack."""
        choices = [name for name, column in columns.items() if column.kind == "choice"]
        choice = self.choice or choices[0]
        if choice not in choices:
            raise unknown("choice for the picture,", choice, choices)
        labels = columns[choice].labels or ()
        if self.option is not None and self.option not in labels:
            raise unknown(f"option of {choice} for the picture,", self.option, labels)
        ratings = [name for name, column in columns.items() if column.kind == "rating"]
        if self.mean is not None and self.mean not in ratings:
            raise unknown("rating for the picture,", self.mean, ratings)
        if self.mean is not None and self.option is not None:
            raise InputError("A picture has either an option or a mean.")
        others = [name for name, column in columns.items() if column.kind not in ("time", "rating")]
        if self.mean is None:
            others.remove(choice)
        if self.by is not None and self.by not in others:
            raise unknown("column for the picture,", self.by, others)
        if self.lines is None:
            return
        labelled = [name for name in others if columns[name].labels]
        if self.lines not in labelled:
            raise unknown("column of labels for the picture's lines,", self.lines, labelled)
        if self.option is None and self.mean is None:
            raise InputError(f"With a line for each {self.lines}, a picture needs the option to draw.")
        if self.names and len(self.names) != columns[self.lines].options:
            raise InputError(f"The picture needs one name for each label of {self.lines}.")

    def titles(self, block: int) -> dict[str, str]:
        """Return the titles of the axes, as the columns `measure` and `axis` of a table."""
        axis = f"Block of {block} trials" if self.axis == BLOCK_AXIS else self.axis
        return {"measure": self.measure, "axis": axis}

    def with_levels_of(self, runs: Runs) -> Self:
        """Fix the levels at those of these runs, so that other runs are drawn at the same points."""
        if self.by is None or self.levels or dict(runs.layout.columns)[self.by].labels:
            return self
        values = runs.values[self.by][runs.played]
        levels = np.unique(values).tolist()
        if len(levels) > MOST_LEVELS:
            levels = _middles(values).tolist()
        return replace(self, levels=levels)

    def summary(
        self, runs: Runs, chosen: Mapping[str, Array], block: int, *, lines: Mapping[str, Array] | None = None
    ) -> Summary:
        """Return each run's share of the option, or its mean rating, at each point of the picture.

        `lines` marks the trials of each line by its name, where no column of labels does.
        """
        columns = dict(runs.layout.columns)
        counted = runs.played
        if self.mean is None:
            choice = self.choice or next(iter(runs.layout.choices))
            picked = {label: chosen[choice] == i for i, label in enumerate(columns[choice].labels or ())}
            if self.option is not None:
                picked = {self.option: picked[self.option]}
        else:
            counted = counted & ~np.isnan(runs.values[self.mean])
            picked = {self.mean: np.where(counted, chosen[self.mean], 0)}
        where = dict.fromkeys(picked, counted)
        if self.lines is not None:
            names = self.names or columns[self.lines].labels or ()
            lines = {name: runs.values[self.lines] == i for i, name in enumerate(names)}
        if lines is not None:
            where = {name: counted & marked for name, marked in lines.items()}
            picked = dict.fromkeys(where, *picked.values())
        if self.by is None:
            return shares_by_block(runs, picked, block, where)

        level = runs.values[self.by]
        levels: Sequence[Any] | None = columns[self.by].labels
        if levels is None:
            levels = self.with_levels_of(runs).levels
            level = np.searchsorted((np.array(levels[1:]) + levels[:-1]) / 2, level)
        found: Summary = {}
        for series, values in picked.items():
            found |= means_by_level(series, values, where[series], level, levels)
        return found


def _middles(values: Array) -> Array:
    """Return the middles of the few tight clusters in which the values lie, or else of their eighths."""
    distinct = np.unique(values)
    tight = JITTER * np.ptp(distinct)
    clusters = np.split(distinct, np.flatnonzero(np.diff(distinct) > tight) + 1)
    # They are rounded to a hundredth or so of their span, so that they read well on an axis.
    digits = 1 - int(np.floor(np.log10(np.ptp(distinct))))
    if len(clusters) <= MOST_LEVELS and max(map(np.ptp, clusters)) <= tight:
        return np.array([np.median(cluster) for cluster in clusters]).round(digits + 1)
    return np.asarray(np.quantile(values, (np.arange(BINS) + 0.5) / BINS)).round(digits)


class Statistics(NamedTuple):
    """What a paradigm's own analysis of one task's behaviour found.

    Attributes:
        tables: By the name of their CSV files. "behaviour_tests" is joined to the tests of groups.
        issues: What should be read beside them.
        headline: The series on which groups are tested, if not those of the picture. Each is the sum of some
            of the picture's.
    """

    tables: dict[str, pd.DataFrame]
    issues: Sequence[Issue] = ()
    headline: Mapping[str, Sequence[str]] = {}


def means_table(task: str, values: pd.DataFrame) -> pd.DataFrame:
    """Return the mean over participants (rows) at each (series, level), with its standard error."""
    summary = pd.DataFrame({"mean": values.mean(), "sem": values.sem(), "n": values.count()})
    table = summary.rename_axis(["series", "level"]).reset_index().query("n > 0").reset_index(drop=True)
    table.insert(0, "task", task)
    return table


def mean_where(values: Array, counted: Array) -> Array:
    """Return each run's mean over the counted trials, or NaN if it has none."""
    # A product with ones takes a fraction of the time of a sum along many short rows.
    ones = np.ones(counted.shape[1])
    with np.errstate(invalid="ignore"):
        return np.asarray((values * counted).astype(float) @ ones / (counted.astype(float) @ ones))


def means_by_level(
    series: str, values: Array, counted: Array, level: Array, labels: Sequence[Any]
) -> Summary:
    """Return the mean of the counted values at each level, which is a position in `labels`."""
    counted = counted & (level >= 0) & (level < len(labels))
    cell = (np.arange(len(counted))[:, None] * len(labels) + level)[counted].astype(int)
    size = len(counted) * len(labels)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cell, values[counted], size) / np.bincount(cell, minlength=size)
    by_level = means.reshape(len(counted), len(labels)).T
    return {(series, label): column for label, column in zip(labels, by_level, strict=True)}


def shares_by_block(
    runs: Runs, series: Mapping[str, Array], block: int, where: Mapping[str, Array] | None = None
) -> Summary:
    """Return each series' mean in each block of so many trials; with `where`, over those trials only."""
    found = {}
    played = runs.played
    for name, values in series.items():
        counted = played if where is None else played & where[name]
        for number, first in enumerate(range(0, runs.width, block), 1):
            trials = slice(first, first + block)
            found[name, number] = mean_where(values[:, trials], counted[:, trials])
    return found


def previous(values: Array) -> Array:
    """Return the value of the trial before each. That of the first is meaningless: see `has_previous`."""
    return np.roll(values, 1, axis=1)


def starts_afresh(runs: Runs) -> Array:
    """Mark the first trial, and each later one on which learning starts afresh."""
    afresh = runs.values["afresh"]
    return np.asarray(((afresh != previous(afresh)) & runs.whole.played) | (np.arange(runs.width) == 0))


def has_previous(runs: Runs) -> Array:
    """Mark the trials that directly follow a played one, with no missed trial or fresh start in between."""
    adjacent = (runs.row == previous(runs.row) + 1) & previous(runs.whole.responded)
    return np.asarray(runs.played & adjacent & ~starts_afresh(runs))
