"""The figure of a search: what each of the winner's parts adds."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.plots.canvas import checked, height_for, label_rows, legend, panels, reference, short
from bayes_dl.plots.colours import group_style

# The start of each sample's columns, and its label.
SAMPLES = {"": "People searched on", "set_aside_": "People set aside", "other_task_": "Other task"}


def search_parts(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw what each part adds on each sample, with two standard errors, from `Search.parts`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        present = [prefix for prefix in SAMPLES if f"{prefix}gain" in rows]
        handles = {}
        for position, prefix in enumerate(present):
            heights = np.arange(len(rows)) + 0.6 * (position + 0.5) / len(present) - 0.3
            style = group_style(list(SAMPLES).index(prefix))
            errors = 2 * rows[f"{prefix}se"]
            handles[SAMPLES[prefix]] = ax.errorbar(
                rows[f"{prefix}gain"], heights, xerr=errors, linestyle="", **style
            )
        reference(ax, x=0)
        labels = []
        for part, rival in zip(rows["part"], rows["instead_of"].fillna(""), strict=True):
            labels.append(f"{short(part)}\nagainst {short(rival)}" if rival else short(part))
        label_rows(ax, labels)
        ax.set_xlabel("Gain in log score per person (± 2 SE)")
        legend(ax, handles)

    checked(table, "parts", "part", "instead_of", "gain", "se")
    return panels(table, [], draw, ax, height_for(1.5 * len(table) + 1))
