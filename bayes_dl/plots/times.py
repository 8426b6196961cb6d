"""Figures of response times, observed and predicted. A series is a kind of response, such as correct."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayes_dl.display.rows import split
from bayes_dl.evaluation.tables import TABLES
from bayes_dl.plots.canvas import having, legend, panels
from bayes_dl.plots.colours import GREY, INK, group_style, series_style

FIT = ["group", "task", "played", "method", "model"]


def time_distributions(table: pd.DataFrame, *, mode: str = "simulated", ax: Axes | None = None) -> Axes:
    """Draw the times of each kind of response, from `time_bins.csv` or `behaviour_time_bins.csv`.

    The area under a distribution is that kind's share of the responses. Each condition gets a panel.

    Args:
        mode: For a table with predictions, "simulated" or "one step ahead".
    """
    TABLES["time_bins"].require(table, "series", "start", "end", "observed")
    keys = [*FIT, "covariate", "subgroup"]
    return panels(_in_mode(table, mode), keys, _distributions, ax)


def _in_mode(table: pd.DataFrame, mode: str) -> pd.DataFrame:
    """Leave out the rows that only say that a fit failed, and the predictions of the other mode."""
    rows = table.dropna(subset="series")
    return having(rows, "mode", mode) if "mode" in rows else rows


def _distributions(rows: pd.DataFrame, ax: Axes) -> None:
    handles = {}
    for position, own in enumerate(split(rows, "series")):
        name = str(own["series"].iloc[0])
        colour = _series_colour(name, position, rows["series"].nunique())
        edges = [*own["start"], own["end"].iloc[-1]]
        ax.stairs(own["observed"].fillna(0), edges, fill=True, color=colour, alpha=0.3)
        handles[str(name)] = Line2D([], [], color=colour)
        if "predicted" in own:
            centres = (own["start"] + own["end"]) / 2
            ax.plot(centres, own["predicted"], color=colour)
            ax.vlines(centres, own["lower"], own["upper"], color=colour, linewidth=0.6)
    ax.set_xlabel("Response time (s)" + _key(rows, "shaded"))
    ax.set_ylabel("Density")
    ax.set_xlim(left=0)
    legend(ax, handles)


def _series_colour(name: str, position: int, n_series: int) -> str:
    """Two series take a cold and a warm colour, which stay apart where they overlap."""
    return str(series_style(name, (2, 0)[position] if n_series == 2 else position)["color"])


def _key(rows: pd.DataFrame, observed: str) -> str:
    if "predicted" not in rows:
        return ""
    shown = f"{observed}: observed; " if rows["observed"].notna().any() else ""
    return f"\n({shown}lines: {rows['mode'].iloc[0]})"


def quantile_probability(table: pd.DataFrame, *, mode: str = "simulated", ax: Axes | None = None) -> Axes:
    """Draw quantiles of time against the share of responses, from `times.csv` or `behaviour_times.csv`.

    Each column of points is one kind of response in one condition (Ratcliff & Tuerlinckx 2002). So a
    condition's correct responses lie to the right, and its errors to the left.

    Args:
        mode: For a table with predictions, "simulated" or "one step ahead".
    """
    TABLES["times"].require(table, "series", "quantile", "share", "observed")
    return panels(_in_mode(table, mode), [*FIT, "covariate"], _quantiles, ax)


def _quantiles(rows: pd.DataFrame, ax: Axes) -> None:
    series = list(rows["series"].unique())
    colours = {}
    for position, condition in enumerate(split(rows, "subgroup")):
        colour = group_style(position)["color"]
        for own in split(condition, "series"):
            marker = group_style(series.index(own["series"].iloc[0]))["marker"]
            ax.plot(own["share"], own["observed"], marker, color=colour, markersize=3.5, clip_on=False)
        if "predicted" in condition:
            _predicted_quantiles(condition, colour, ax)
        if "subgroup" in condition and pd.notna(condition["subgroup"].iloc[0]):
            colours[str(condition["subgroup"].iloc[0])] = colour
    ax.set_xlabel("Share of responses" + _key(rows, "points"))
    ax.set_ylabel(f"Response time (s) at\nquantiles {rows['quantile'].min():g} to {rows['quantile'].max():g}")
    ax.set_xlim(0, 1)
    if "predicted" in rows and rows["observed"].notna().any():
        # A few contaminants can put a rare response's slowest quantile at many seconds. Such an interval runs
        # off the axis, so that the others stay readable, but some of every interval is shown.
        highest = min(
            rows[["observed", "upper"]].max(axis=None), 1.3 * rows[["observed", "lower"]].max(axis=None)
        )
        ax.set_ylim(0.85 * rows[["observed", "lower"]].min(axis=None), 1.03 * highest)
    handles = {name: Line2D([], [], color=colour) for name, colour in colours.items()}
    for position, name in enumerate(series):
        style: dict[str, Any] = group_style(position) | {"color": GREY if colours else INK}
        handles[str(name)] = Line2D([], [], linestyle="none", **style)
    legend(ax, handles)


def _predicted_quantiles(rows: pd.DataFrame, colour: str, ax: Axes) -> None:
    """Draw a cross at each predicted quantile, whose upright is its 95% interval."""
    ax.vlines(rows["predicted_share"], rows["lower"], rows["upper"], color=colour, linewidth=0.8)
    ax.plot(rows["predicted_share"], rows["predicted"], "_", color=colour, markersize=9)
