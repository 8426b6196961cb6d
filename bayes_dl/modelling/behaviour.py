"""What paradigms build their pictures of behaviour from. Arrays are (run, trial)."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_dl.arrays import Array

if TYPE_CHECKING:
    from bayes_dl.data.runs import Runs

# (series, level) -> each run's value, NaN where it has none. A series is a line, and a level a point on it.
type Summary = dict[tuple[str, Any], Array]


BLOCK = 20


class Picture(NamedTuple):
    """The axes' titles, and the length of a block unless the user gives one."""

    measure: str
    axis: str = "Block"
    block: int = BLOCK
    # Whether the measure makes sense for choices drawn one step ahead.
    one_step: bool = True

    def titles(self, block: int) -> dict[str, str]:
        """As the columns of a table."""
        return {
            "measure": self.measure,
            "axis": f"Block of {block} trials" if self.axis == "Block" else self.axis,
        }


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


def shares_by_label(runs: "Runs", values: Array, column: str, series: Sequence[str], block: int) -> Summary:
    """As `shares_by_block`, with a series for each label of a column that is shown."""
    where = {name: runs.values[column] == i for i, name in enumerate(series)}
    return shares_by_block(runs, dict.fromkeys(where, values), block, where)


def previous(values: Array) -> Array:
    """Each trial's predecessor's value. That of the first is meaningless: see `has_previous`."""
    return np.roll(values, 1, axis=1)


def starts_afresh(runs: "Runs") -> Array:
    """The first trial, and each later one on which learning starts afresh."""
    afresh = runs.values["afresh"]
    return np.asarray(((afresh != previous(afresh)) & runs.played) | (np.arange(runs.width) == 0))


def has_previous(runs: "Runs") -> Array:
    """The trials that directly follow a played one, with no missed trial or fresh start in between."""
    return np.asarray(runs.played & (runs.row == previous(runs.row) + 1) & ~starts_afresh(runs))
