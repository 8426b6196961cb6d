"""Who follows which model in a mixture."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.inference.mixture import GUESS
from bayes_dl.plots.canvas import checked, legend, panels, short
from bayes_dl.plots.colours import PALE, model_colour


def membership(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A bar for each participant, divided by their probability of following each model of a mixture."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        shares = rows.pivot(index="participant", columns="model", values="probability")
        shares = shares[shares.sum().sort_values(ascending=False).index]
        values = shares.to_numpy()
        values = values[np.lexsort((-values.max(axis=1), values.argmax(axis=1)))]
        tops, edges, handles = values.cumsum(axis=1), np.arange(len(values) + 1), {}
        for model, top, height in zip(shares, tops.T, values.T, strict=True):
            colour = PALE if model == GUESS else model_colour(model)
            handles[short(model)] = ax.stairs(top, edges, baseline=top - height, fill=True, color=colour)
        legend(ax, handles, columns=3, fontsize="small")
        ax.set(
            xlim=(0, len(values)), ylim=(0, 1.12 if len(handles) <= 3 else 1.22), yticks=np.linspace(0, 1, 5)
        )
        ax.spines["left"].set_bounds(0, 1)
        ax.locator_params(axis="x", integer=True)
        ax.set(
            xlabel="Participants, sorted by their likeliest model",
            ylabel="Probability of following each model",
        )

    checked(table, "membership", "participant", "model", "probability")
    return panels(table, ["group", "task"], draw, ax)
