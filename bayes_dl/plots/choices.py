"""Figures of behaviour, as observed and as predicted. Each line is a series, and each point a level."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter

from bayes_dl.modelling.behaviour import Picture
from bayes_dl.plots.canvas import checked, having, legend, panels, reference, short
from bayes_dl.plots.colours import INK, group_style, series_style

LEVEL_WIDTH = 0.7
GROUP_WIDTH = 0.2
TITLE_LETTERS = 34
LEVEL_LETTERS = 16
# An axis of shares starts at 0, unless all of them are above this.
FAR_FROM_ZERO = 0.4
# The default picture, in which the series are the options and so have a level of chance.
SHARES = Picture().measure
# How the measure of a picture starts if it is a number, such as a rating, and not a share.
MEAN = "Mean "


def _with_series(table: pd.DataFrame, name: str, *columns: str) -> pd.DataFrame:
    """Check a table's columns, and leave out the rows that only say that a fit failed."""
    rows = checked(table, name, "series", *columns).dropna(subset="series")
    return checked(rows, name).reset_index(drop=True)


def behaviour(blocks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A paradigm's picture with its SEM, from `behaviour.csv`.

    It also draws good decks from `behaviour_blocks.csv`, and people as points from `behaviour_people.csv`.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        ax.errorbar(rows["block"], rows["good_share"], rows["sem"], color=INK, marker="o", markersize=4)
        good = f" ({rows['good_decks'].iloc[0]})" if "good_decks" in rows else ""
        _share_axes(ax, "Block", f"Choices of good decks{good}")
        ax.set(ylim=(0, 1.03), yticks=[0, 0.25, 0.5, 0.75, 1])
        ax.grid(axis="y", linewidth=0.4, alpha=0.5)

    if "x" in checked(blocks, "behaviour_blocks"):
        checked(blocks, "behaviour_people", "participant", "series", "y", "axis", "measure")
        return panels(blocks, ["group", "task"], _people, ax)
    if "series" in blocks:
        return _means(blocks, "behaviour", ax)
    checked(blocks, "behaviour_blocks", "block", "good_share", "sem")
    return panels(blocks, ["group", "task"], draw, ax)


def _people(rows: pd.DataFrame, ax: Axes) -> None:
    """Draw each person as a point. Rows without a participant are curves to read them against."""
    is_curve = rows["participant"].isna() | rows["participant"].eq("")
    handles = {}
    for style, own in _series(rows[is_curve]):
        (handles[own["series"].iloc[0]],) = ax.plot(own["x"], own["y"], color=style["color"], linewidth=0.8)
    ax.plot(rows["x"][~is_curve], rows["y"][~is_curve], "o", color=INK, markersize=3, alpha=0.6)
    ax.set(xlabel=rows["axis"].iloc[0], ylabel=rows["measure"].iloc[0])
    if handles:
        legend(ax, handles)


def decks(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each deck's share by block, with its SEM, from `behaviour_decks.csv`."""
    return _means(table, "behaviour_decks", ax)


def _means(table: pd.DataFrame, name: str, ax: Axes | None) -> Axes:
    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        places = _places(rows)
        for style, own in _series(rows):
            ax.errorbar(places[own.index], own["mean"], own["sem"], elinewidth=0.8, **style)
        # Panels of one measure share a height.
        alike = _of_one_measure(table, rows)
        _finish(ax, rows, "", _ends(alike))

    table = _with_series(table, name, "level", "mean", "sem")
    return panels(table, ["group", "task"], draw, ax)


def behaviour_groups(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each group's curve with its SEM, in a panel for each series, from `behaviour_groups.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        places = _places(rows)
        groups = rows.groupby("subgroup", sort=False)
        handles = {}
        for position, (name, own) in enumerate(groups):
            # A little apart, so that error bars do not hide each other.
            x = places[own.index] + GROUP_WIDTH * ((position + 0.5) / len(groups) - 0.5)
            ax.errorbar(x, own["mean"], own["sem"], elinewidth=0.8, **group_style(position))
            handles[str(name)] = Line2D([], [], **group_style(position))
        # Groups differ by little, so the axis need not start at 0.
        _finish(ax, rows, "", _ends(rows), handles=handles, from_zero=False)

    checked(table, "behaviour_groups", "covariate", "subgroup", "series", "level", "mean", "sem")
    return panels(
        table.reset_index(drop=True), ["task", "covariate", "series"], draw, ax, untitled=["covariate"]
    )


def curves(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Observed (thin) against simulated (thick) shares of the options by trial, from `curves.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for style, own in _series(rows):
            ax.plot(own["trial"], own["observed"], color=style["color"], linewidth=0.7)
            # Markers tell the options apart in greyscale.
            ax.plot(own["trial"], own["simulated"], linewidth=1.8, markevery=0.2, **style)
        _finish(ax, rows, " (thin: observed; thick: simulated)", rows[["observed", "simulated"]], "Trial")

    table = _with_series(table, "curves", "trial", "observed", "simulated")
    return panels(table, ["group", "source", "target", "method", "model"], draw, ax)


def prediction(table: pd.DataFrame, *, mode: str = "simulated", ax: Axes | None = None) -> Axes:
    """Predicted behaviour (95% intervals) and what was observed (points), from `predictive.csv`.

    `predictive_groups.csv` gives a panel for each group.

    Args:
        mode: "simulated" or "one step ahead".
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        spacing = LEVEL_WIDTH / rows["series"].nunique()
        places = _places(rows)
        for position, (style, own) in enumerate(_series(rows)):
            # Side by side, each point sits on the one interval that it is judged by.
            x = places[own.index] + (position + 0.5) * spacing - LEVEL_WIDTH / 2
            colour = style["color"]
            ax.bar(x, own["upper"] - own["lower"], 0.85 * spacing, own["lower"], color=colour, alpha=0.35)
            ax.hlines(own["predicted"], x - 0.42 * spacing, x + 0.42 * spacing, color=colour)
            ax.plot(x, own["observed"], linestyle="none", mec=INK, mew=0.5, **style)
        points = "points: observed; " if rows["observed"].notna().any() else ""
        # Groups are read against each other, so their panels share a height.
        alike = _of_one_measure(table, rows) if "subgroup" in table else rows
        _finish(ax, rows, f" ({points}bars: {mode})", alike[["observed", "lower", "upper"]])

    columns = ("mode", "level", "observed", "predicted", "lower", "upper")
    table = having(_with_series(table, "predictive", *columns), "mode", mode).reset_index(drop=True)
    keys = ["group", "task", "played", "method", "model", "measure", "covariate", "subgroup", "participant"]
    return panels(table, keys, draw, ax, untitled=["measure"])


def _ends(rows: pd.DataFrame) -> pd.DataFrame:
    """Give the two ends of each error bar."""
    error = rows["sem"].fillna(0)
    return pd.DataFrame({"lower": rows["mean"] - error, "upper": rows["mean"] + error})


def _of_one_measure(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    return table[table["measure"] == rows["measure"].iloc[0]] if "measure" in table else table


def _series(rows: pd.DataFrame) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    parts = enumerate(rows.groupby("series", sort=False))
    return [(series_style(str(name), position), own) for position, (name, own) in parts]


def _levels(rows: pd.DataFrame) -> list[Any] | None:
    """Return the levels in order, unless they are consecutive whole numbers, which can stand as they are."""
    numbers = pd.to_numeric(rows["level"], errors="coerce")
    if numbers.isna().any():
        return list(rows["level"].unique())
    distinct = np.unique(numbers)
    return None if (np.diff(distinct) == 1).all() and distinct[0] % 1 == 0 else distinct.tolist()


def _places(rows: pd.DataFrame) -> pd.Series:
    levels = _levels(rows)
    if levels is None:
        return pd.to_numeric(rows["level"])
    values = rows["level"] if isinstance(levels[0], str) else pd.to_numeric(rows["level"])
    return values.map(levels.index).astype(float)


def _share_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _finish(
    ax: Axes,
    rows: pd.DataFrame,
    remark: str,
    values: pd.DataFrame,
    axis: str = "Block",
    handles: dict[str, Line2D] | None = None,
    from_zero: bool = True,
) -> None:
    """Label the axes, make them span these values, and add a legend, by default that of the series."""
    first = rows.iloc[0].dropna()
    series = _series(rows)
    axis = first.get("axis", axis)
    measure = first.get("measure", SHARES)
    if len(axis) > 12:
        remark = remark.replace(" ", "\n", 1)
    _share_axes(ax, axis + remark, textwrap.fill(measure, TITLE_LETTERS))
    levels = _levels(rows) if "level" in first else None
    if levels:
        ax.set_xticks(
            range(len(levels)), [short(x, LEVEL_LETTERS) if isinstance(x, str) else f"{x:g}" for x in levels]
        )
        for label in ax.get_xticklabels():
            label.set_parse_math(False)
        ax.set_xlim(-0.5, len(levels) - 0.5)
    lowest = values.min(axis=None)
    highest = values.max(axis=None)
    if measure == SHARES and len(series) > 1:
        reference(ax, y=1 / len(series))
        highest = max(highest, 1.6 / len(series))
    margin = 0.06 * (highest - lowest or 1)
    # An error bar of a share can reach a little beyond 0 or 1.
    if lowest > -0.25 and highest < 1.25 and not measure.startswith(MEAN):
        is_low = from_zero and lowest < FAR_FROM_ZERO
        ax.set_ylim(0 if is_low else max(lowest - margin, -0.01), min(highest + margin, 1.015))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if highest - lowest > 0.1 else None))
    else:
        ax.set_ylim(lowest - margin, highest + margin)
        ax.yaxis.set_major_formatter(ScalarFormatter())
    handles = handles or {str(own["series"].iloc[0]): Line2D([], [], **style) for style, own in series}
    if len(handles) > 1:
        legend(ax, handles)
