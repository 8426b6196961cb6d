"""The choices that a fit scores, labelled."""

import numpy as np
import xarray as xr

from bayes_dl.inference.record import Problem


def scored_coordinates(problem: Problem) -> xr.Dataset:
    """Each scored choice with its task, participant and trial, in the order of every `scored` axis."""
    rows = np.concatenate([runs.choice_rows[runs.scored] for runs in problem.runs.values()])
    choice = np.concatenate([runs.choices[runs.scored] for runs in problem.runs.values()])
    frame = problem.trials._frame.iloc[rows]
    labels = {
        name: ("scored", frame[name].to_numpy(int if name == "trial" else object))
        for name in ("task", "participant", "trial")
    }
    return xr.Dataset({"choice": ("scored", choice)}, coords={"scored": np.arange(len(rows)), **labels})
