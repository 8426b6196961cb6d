"""The observed variable of a PyMC model or an ArviZ tree: its name and its values. This imports neither."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.modelling.runs import Layout, Runs


def observed_name(layout: Layout) -> str:
    """Return "choice" for a model that scores choices alone, and "response" for any other."""
    return "choice" if layout.scored == layout.choices else "response"


def columns_by_response(layout: Layout) -> list[list[str]]:
    """Return each response's columns, in time order."""
    time_of = {choice: time for time, choice in layout.times.items()}
    return [[name, time_of[name]] if name in time_of else [name] for name in layout.responses]


def response_columns(layout: Layout) -> list[str]:
    """Return the labels along the dimension "response_column", which "response" has beside "scored"."""
    return ["value", "time"] if layout.times else ["value"]


def as_table(layout: Layout, columns: Mapping[str, Any], xp: Any) -> Any:
    """Stack the scored columns on two new last axes, (response, its column), and fill up with zeros."""
    responses = columns_by_response(layout)
    width = len(response_columns(layout))
    zeros = xp.zeros_like(columns[responses[0][0]])
    rows = [[columns[name] for name in names] + [zeros] * (width - len(names)) for names in responses]
    return xp.stack([xp.stack(row, axis=-1) for row in rows], axis=-2)


def observed_values(runs: Runs) -> Array:
    """Return the observed variable, with one entry for each scored response of each run in turn.

    An entry of "choice" is the option. One of "response" is a row: an option and its time, which is infinite
    for an omission, or else an option or a rating, with a 0 to fill the row if any other has a time.
    """
    if observed_name(runs.layout) == "choice":
        return np.asarray(runs.choices[runs.scored])
    table = as_table(runs.layout, runs.values, np)[:, runs.layout.unscored_trials :]
    return np.asarray(table.reshape(len(runs), -1, table.shape[-1])[runs.scored])
