"""All the pictures of some runs, observed or simulated: of choices, ratings and times, and by condition."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.modelling.behaviour import Picture, Summary
from bayes_dl.modelling.paradigm import Groups, Paradigm
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.splits import Split
from bayes_dl.modelling.time_picture import TimePicture


class View(NamedTuple):
    """One picture of runs, of all their trials or of those at one level of a column.

    Its part is the paradigm's "picture", "rating NAME", or a part of the `TimePicture`.
    """

    part: str = "picture"
    column: str = ""
    level: str = ""


type Views = dict[View, Summary]


class Painter:
    """Draws runs, as a whole and by condition. The first that it sees fix the levels for all the others."""

    def __init__(self, paradigm: Paradigm, block: int, splits: Sequence[Split]) -> None:
        self.paradigm = paradigm
        self.block = block
        self.splits = splits
        self.times: TimePicture | None = None
        # By part: the ratings that are scored, but that the paradigm's picture does not show.
        self.ratings: dict[str, Picture] = {}
        self._settled = False

    def draw(self, runs: Runs, chosen: Mapping[str, Array], columns: Mapping[str, Array]) -> Views:
        """`chosen` has the responses to describe, and `columns` those of the splits, as (run, step)."""
        responded = runs.played
        for time in runs.layout.times:
            responded = responded & np.isfinite(chosen[time])
            runs = replace(runs, focus=responded)
        if not self._settled:
            self._settle(runs, chosen, columns)
        focused = {View(): runs}
        for split in self.splits:
            apart = split.apart(runs, columns[split.name])
            focused |= {View(column=split.name, level=level): own for level, own in apart.items()}
        views = {view: self.paradigm.behaviour(own, chosen, self.block) for view, own in focused.items()}
        for part, picture in self.ratings.items():
            for view, own in focused.items():
                views[view._replace(part=part)] = picture.summary(own, chosen, self.block)
        if self.times is not None:
            time, choice = next(iter(runs.layout.times.items()))
            kinds = self.paradigm.kinds_of_response(runs, choice, chosen[choice])
            for view, own in focused.items():
                parts = self.times.summaries(chosen[time], kinds, own.played)
                views |= {view._replace(part=part): summary for part, summary in parts.items()}
        return views

    def _settle(self, runs: Runs, chosen: Mapping[str, Array], columns: Mapping[str, Array]) -> None:
        self.paradigm = replace(self.paradigm, picture=self.paradigm.picture.with_levels_of(runs))
        self.splits = [split.settled(columns[split.name][runs.played]) for split in self.splits]
        for name, column in runs.layout.responses.items():
            if column.kind == "rating" and name != self.paradigm.picture.mean:
                self.ratings[f"rating {name}"] = Picture(f"Mean {name}", mean=name)
        if runs.layout.times:
            self.times = TimePicture.of(chosen[next(iter(runs.layout.times))][runs.played])
        self._settled = True

    def time_tables(
        self,
        views: Iterable[View],
        groups: Groups,
        table_of: Callable[[View, Sequence[str] | None], pd.DataFrame],
    ) -> dict[str, pd.DataFrame]:
        """Return the tables `times` and `time_bins`: for all trials, for each condition and for each group.

        `table_of` tabulates a view by series and level, for some participants or for all.
        """
        if self.times is None:
            return {}
        wanted: list[tuple[View, Sequence[str] | None, str, str]] = [
            (view, None, view.column, view.level) for view in views if view.part == "shares"
        ]
        for name, members in groups.items():
            wanted += [(View(), people, name, level) for level, people in members.items()]
        found = []
        for view, people, covariate, subgroup in wanted:
            parts = {
                part: table_of(view._replace(part=part), people) for part in ("shares", "quantiles", "bins")
            }
            labels = {
                "covariate": covariate or None,
                "subgroup": subgroup or None,
                "within": bool(view.column),
            }
            found.append({name: table.assign(**labels) for name, table in self.times.tables(parts).items()})
        return {name: pd.concat([tables[name] for tables in found], ignore_index=True) for name in found[0]}


def pictured(paradigm: Paradigm, layout: Layout) -> Paradigm:
    """Return the paradigm with a picture of something that a model with this layout scores."""
    if paradigm.picture.mean in layout.responses or (paradigm.picture.mean is None and layout.choices):
        return paradigm
    if layout.choices:
        return replace(paradigm, picture=Picture())
    rating = next(iter(layout.responses))
    return Paradigm(paradigm.name, paradigm.step_columns(), picture=Picture(f"Mean {rating}", mean=rating))
