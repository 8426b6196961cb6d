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
        for row in rows.fillna({"instead_of": ""}).itertuples():
            rival = f", against {row.instead_of}" if row.instead_of else ""
            labels.append(short(f"{row.meaning} ({row.part}{rival})"))
        label_rows(ax, labels)
        ax.set_xlabel("Gain in log score per person (± 2 SE)")
        legend(ax, handles)

    checked(table, "parts", "part", "meaning", "instead_of", "gain", "se")
    # A part that has no rival, and that the model cannot do without, has no gain.
    if table["gain"].notna().any():
        table = table.dropna(subset="gain")
    return panels(table, [], draw, ax, height_for(2 * len(table) + 1))
