"""The figure of headroom: how far each model comes, on the way from chance to the network."""

import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.evaluation.headroom.measure import HEADROOM
from bayes_dl.plots.canvas import height_for, label_rows, panels, reference, remark, short
from bayes_dl.plots.colours import INK, model_colour


def headroom(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each model's share of the network's gain, with two standard errors, from `Headroom.table`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for position, row in enumerate(rows.itertuples()):
            if pd.isna(row.share):
                remark(ax, "too few people to say" if pd.notna(row.elpd) else "no score", 0, position)
                continue
            ax.barh(position, 100 * row.share, 0.6, color=model_colour(row.model))
            ax.errorbar(100 * row.share, position, xerr=200 * row.share_se, color=INK)
        reference(ax, x=100)
        label_rows(ax, map(short, rows["model"]))
        ax.set_xlim(min(0, ax.get_xlim()[0]) if rows["share"].min() < 0 else 0, max(105, ax.get_xlim()[1]))
        ax.set_xlabel("Share of the network's gain over chance (%, ± 2 SE)")

    HEADROOM.require(table, "model", "elpd", "share", "share_se")
    return panels(table, [], draw, ax, height_for(table["model"].nunique()))
