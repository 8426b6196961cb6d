"""Splitting the trials of a run by a column that varies within it, such as a condition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.modelling.behaviour import MOST_LEVELS
from bayes_dl.modelling.runs import Runs

# A column with more distinct numbers than this is split into halves.
MOST_NUMBERS = 4
HALVES = ("low", "high")


@dataclass(frozen=True)
class Split:
    """A column by which behaviour is described apart.

    Attributes:
        levels: Its values as text, in the order in which they are shown. Any others follow, sorted.
        halves: Whether it is a number that is split at each run's own median.
    """

    name: str
    levels: Sequence[str] = ()
    halves: bool = False

    def settled(self, values: Array) -> Self:
        """Fix the levels from these values of the column, so that other runs are split alike."""
        present = pd.Series(values).dropna().infer_objects().drop_duplicates()
        is_number = pd.api.types.is_numeric_dtype(present)
        if is_number and not self.levels and len(present) > MOST_NUMBERS:
            return replace(self, levels=HALVES, halves=True)
        if len(present) > MOST_LEVELS:
            raise InputError(f"{self.name!r} has {len(present)} labels. At most {MOST_LEVELS} can be shown.")
        found = [_text(value) for value in present.sort_values()]
        return replace(
            self, levels=[level for level in dict.fromkeys([*self.levels, *found]) if level in found]
        )

    def apart(self, runs: Runs, values: Array) -> dict[str, Runs]:
        """Return the runs with each level's trials in focus. `values` is the column, as (run, step)."""
        if self.halves:
            numbers = np.where(runs.played, values.astype(float), np.nan)
            middle = pd.DataFrame(numbers).median(axis=1).to_numpy()[:, None]
            masks = [numbers <= middle, numbers > middle]
        else:
            codes, distinct = pd.factorize(values.ravel())
            texts = np.array([*map(_text, distinct), ""], dtype=object)
            masks = [(texts == level)[codes].reshape(values.shape) for level in self.levels]
        return {
            level: replace(runs, focus=mask & runs.played)
            for level, mask in zip(self.levels, masks, strict=True)
        }


def _text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
