"""What paradigms build their pictures of behaviour from. Arrays are (run, trial)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array

if TYPE_CHECKING:
    from bayes_dl.data.runs import Runs

# (series, level) -> each run's value, NaN where it has none. A series is a line, and a level a point on it.
type Summary = dict[tuple[str, Any], Array]


class Picture(NamedTuple):
    """The axes' titles. `one_step` says whether the measure makes sense for choices drawn one step ahead."""

    measure: str
    axis: str
    one_step: bool = True


def mean_where(values: Array, counted: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.asarray((values * counted).sum(axis=1) / counted.sum(axis=1))


def means_by_level(
    series: str, values: Array, counted: Array, level: Array, labels: Sequence[Any]
) -> Summary:
    """The mean of the counted values at each level, which is a position in `labels`."""
    counted = counted & (level >= 0) & (level < len(labels))
    cell = (np.arange(len(counted))[:, None] * len(labels) + level)[counted].astype(int)
    size = len(counted) * len(labels)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cell, values[counted], size) / np.bincount(cell, minlength=size)
    return {
        (series, label): column
        for label, column in zip(labels, means.reshape(-1, len(labels)).T, strict=True)
    }


def shares_by_block(
    runs: "Runs", series: Mapping[str, Array], block: int, where: Mapping[str, Array] | None = None
) -> Summary:
    """Each series' mean in each block of so many trials; with `where`, over some of its trials only."""
    found, played = {}, runs.played
    for name, values in series.items():
        counted = played if where is None else played & where[name]
        for number, first in enumerate(range(0, runs.width, block), 1):
            found[name, number] = mean_where(
                values[:, first : first + block], counted[:, first : first + block]
            )
    return found


def shares_by_label(runs: "Runs", values: Array, column: str, block: int) -> Summary:
    """As `shares_by_block`, with a series for each label of a column that is shown."""
    labels = dict(runs.layout.columns)[column].labels or ()
    where = {f"{column} {label}": runs.values[column] == i for i, label in enumerate(labels)}
    return shares_by_block(runs, dict.fromkeys(where, values), block, where)


def previous(values: Array) -> Array:
    """Each trial's predecessor's value. That of the first is meaningless: see `has_previous`."""
    return np.roll(values, 1, axis=1)


def has_previous(runs: "Runs") -> Array:
    """The trials that directly follow a played one, with no missed trial or fresh start in between."""
    afresh = runs.values["afresh"]
    follows = (runs.row == previous(runs.row) + 1) & (afresh == previous(afresh))
    return np.asarray(runs.played & follows & (np.arange(runs.width) > 0))
