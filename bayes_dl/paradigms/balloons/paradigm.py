"""A row is a balloon, but each chance to pump is a choice of its own, and so a step.

The picture: adjusted pumps, the mean over the balloons that did not burst.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, means_by_level
from bayes_dl.modelling.paradigm import Column, Paradigm


class Balloons(Paradigm):
    _picture = Picture("Mean pumps, if not burst", block=10, one_step=False)

    def _inputs(self) -> dict[str, Column]:
        shown = {name: column for name, column in self.columns.items() if column.kind == "shown"}
        step = {"opportunity": Column("shown"), "pump": Column("choice", ("stop", "pump"))}
        return shown | step | {"burst": Column("outcome", ("0", "1"))}

    def _steps(self, rows: pd.DataFrame) -> pd.DataFrame:
        steps = rows.loc[rows.index.repeat((rows["pumps"] + 1 - rows["explosion"]).astype(int))]
        opportunity, pumps = steps.groupby(level=0).cumcount().to_numpy() + 1, steps["pumps"].to_numpy()
        burst = (opportunity == pumps) & (steps["explosion"].to_numpy() == 1)
        return steps.assign(opportunity=opportunity, pump=opportunity <= pumps, burst=burst)

    def _rows(self, steps: pd.DataFrame) -> pd.DataFrame:
        last = steps[(steps["pump"] == 0) | (steps["burst"] == 1)]
        return last.assign(pumps=last["opportunity"] - 1 + last["pump"], explosion=last["burst"])

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        part = np.where(runs.played, runs.trial_index // block, -1)
        pumps, stopped = runs.values["opportunity"] - 1, runs.played & (chosen["pump"] == 0)
        return means_by_level("adjusted pumps", pumps, stopped, part, range(1, part.max() + 2))


PARADIGM = Balloons("balloons", {"pumps": Column("choice"), "explosion": Column("outcome", ("0", "1"))})
