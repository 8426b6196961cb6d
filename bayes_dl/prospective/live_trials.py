"""From what a running experiment reports, by column and label, to the steps that a model reads."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.text import folded
from bayes_dl.engine.kernel.player import RESET_COLUMNS
from bayes_dl.engine.program import Program
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.runs import Layout
from bayes_dl.prospective.outline import Outline

MOST_OFFERS = 2000
REMEMBERED = 64

type Given = Mapping[str, Any]


class LiveTrials:
    """A trial is a row of the file. Where that is several choices, as a balloon is, each is a trial here."""

    def __init__(self, paradigm: Paradigm, program: Program, outline: Outline) -> None:
        self.layout = Layout.of(paradigm)
        self._paradigm = paradigm
        self._unsigned = outline["unsigned"]
        self._by_row = paradigm.row_is_one_step
        self._columns = paradigm.columns if self._by_row else paradigm.step_columns()
        # Ratings are asked for only now and then, and a model of choices seldom reads them.
        ratings = [name for name, column in self._columns.items() if column.kind == "rating"]
        self._unread_ratings = [name for name in ratings if ("column", name) not in program.drivers]
        self._stretches = ["afresh"] if outline["restarts"] else []
        if program.afresh_each_block or ("column", "block") in program.drivers:
            self._stretches.append("block")
        # By kind of stretch: the last trial's label for it, and its count from 0.
        self._last: dict[str, tuple[Any, int]] = {}
        # Trials repeat, and converting one with pandas takes longer than the update.
        self._as_steps = lru_cache(REMEMBERED)(self._converted)

    def _number(self, name: str, value: Any) -> float:
        labels = self._columns[name].labels
        if labels:
            whole = isinstance(value, Real | np.bool_) and float(value).is_integer()
            text = folded(str(int(value) if whole else value))
            known = [folded(label) for label in labels]
            if text not in known:
                raise unknown(name, value, labels)
            return known.index(text)
        if not (isinstance(value, Real | np.bool_) and math.isfinite(value)):
            raise InputError(f"The {name} must be a number, not {value!r}.")
        if float(value) < 0 and name in self._unsigned:
            raise InputError(
                f"The {name} is never below 0 in the reference, but is {value:g} here. Code it alike."
            )
        return float(value)

    def _stretch(self, name: str, given: Given) -> int:
        label, number = self._last.get(name, (given.get(name), 0))
        return number + (given.get(name, label) != label)

    def _steps(self, trials: Sequence[Given], needed: Iterable[str]) -> dict[str, Array]:
        """Columns that are not known yet get a 0, which no choice before them can depend on."""
        needed = [name for name in (*needed, *self._stretches) if name not in self._unread_ratings]
        rows = []
        for given in trials:
            absent = [name for name in needed if name not in given]
            if absent:
                raise InputError(
                    f"Give {listing(absent)} too. A trial has {listing([*self._columns, *self._stretches])}."
                )
            numbers = [self._number(n, given[n]) if n in needed else 0 for n in self._columns]
            rows.append([*numbers, *(self._stretch(name, given) for name in RESET_COLUMNS)])
        return self._as_steps(tuple(map(tuple, rows)))

    def _converted(self, rows: tuple[tuple[float, ...], ...]) -> dict[str, Array]:
        frame = pd.DataFrame(np.array(rows, dtype=float), columns=[*self._columns, *RESET_COLUMNS])
        steps = self._paradigm.to_steps(frame) if self._by_row else frame
        columns = dict(zip(steps, steps.to_numpy(float).T, strict=True))
        return {name: columns[name] for name in ("afresh", *dict(self.layout.columns))}

    def _check_names(self, given: Given) -> None:
        for name in given:
            if name not in self._columns and name not in RESET_COLUMNS:
                raise unknown("column", name, [*self._columns, *RESET_COLUMNS])

    def finished(self, given: Given) -> dict[str, Array]:
        self._check_names(given)
        return self._steps([given], self._columns)

    def passed(self, given: Given) -> None:
        """Note a trial that was taken in."""
        self._last |= {
            name: (given[name], self._stretch(name, given)) for name in RESET_COLUMNS if name in given
        }

    def _up_to(self, made: int, trials: Sequence[Given]) -> tuple[dict[str, Array], list[str]]:
        names = list(self._columns)
        choices = [name for name in names if self._columns[name].kind == "choice"]
        return self._steps(trials, names[: names.index(choices[made])]), list(self.layout.choices)[made:]

    def unfinished(self, given: Given) -> tuple[dict[str, Array], list[str]]:
        """Return the step so far, and the choices that are still open."""
        self._check_names(given)
        is_open = [name not in given for name, column in self._columns.items() if column.kind == "choice"]
        if not any(is_open):
            raise InputError("That trial has no choice left to predict. Give only what comes before it.")
        return self._up_to(is_open.index(True), [given])

    def offers(self, candidates: Sequence[Any]) -> tuple[dict[str, Array], list[str]]:
        """As `unfinished`, for each. Columns that the paradigm lacks, such as a name, are passed by."""
        if next(iter(self._columns.values())).kind != "shown":
            raise InputError(
                f"In {self._paradigm.name} nothing is shown before a choice, so no offer is best."
            )
        if not 0 < len(candidates) <= MOST_OFFERS or not all(isinstance(c, Mapping) for c in candidates):
            raise InputError(
                f"The candidates are a table or a list of dicts, with 1 to {MOST_OFFERS:,} offers."
            )
        return self._up_to(0, candidates)
