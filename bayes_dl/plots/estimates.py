"""Figures of parameters: their estimates, the effects on them, and their recovery."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.data.text import printable
from bayes_dl.errors import InputError
from bayes_dl.evaluation.estimates.people import determined
from bayes_dl.evaluation.tables import TABLES
from bayes_dl.plots.canvas import (
    checked,
    having,
    height_for,
    label_rows,
    panels,
    parameter_label,
    reference,
    short,
    symbol,
    term_labels,
)
from bayes_dl.plots.colours import GREY, INK, model_colour, model_points, model_style

FIT = ["group", "task", "method", "model"]
# With more participants than this, their ids are left off the axis.
MOST_NAMED = 30
BINS = 24
EFFECT_WIDTH = 30
LABEL_WIDTH = 20
# A histogram with its own axis is this many ordinary rows high.
HISTOGRAM_ROWS = 2.2


def parameters(table: pd.DataFrame, *, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the participants' estimates, from `parameters.csv`: a histogram per parameter, with the median.

    Args:
        parameter: Show only this one, with each participant's estimate and 95% interval.
    """
    columns = ("model", "participant", "parameter", "meaning", "estimate", "lower", "upper")
    TABLES["parameters"].require(table, *columns)
    table = _having_values(determined(table), "estimate")
    if parameter is None:
        rows = table.groupby("model")["parameter"].nunique().max() * HISTOGRAM_ROWS
        return panels(table, FIT, _histograms, ax, height_for(rows))
    rows = min(table["participant"].nunique(), MOST_NAMED) * 0.6
    return panels(having(table, "parameter", parameter), FIT, _by_participant, ax, height_for(max(rows, 6)))


def _having_values(table: pd.DataFrame, column: str) -> pd.DataFrame:
    if table[column].isna().all():
        raise InputError(f"The table's {column} column is empty, so there is nothing to plot.")
    return table.dropna(subset=column)


def _histograms(rows: pd.DataFrame, ax: Axes) -> None:
    each = [own for _, own in rows.groupby("parameter", sort=False)]
    for position, own in enumerate(each):
        # Parameters have different ranges, so each row has its own horizontal axis.
        strip = ax.inset_axes((0.03, 1 - (position + 0.68) / len(each), 0.97, 0.62 / len(each)))
        heights, edges = np.histogram(own["estimate"], BINS)
        strip.stairs(heights, edges, fill=True, color=model_colour(own["model"].iloc[0]))
        strip.axvline(own["estimate"].median(), color=INK, linewidth=1.2)
        strip.set_yticks([])
        strip.locator_params(axis="x", nbins=5, min_n_ticks=3)
        strip.ticklabel_format(axis="x", style="plain", useOffset=False)
        strip.tick_params(labelsize="small", length=2, pad=1.5)
        strip.spines[["top", "right", "left"]].set_visible(False)
    label_rows(ax, (short(parameter_label(own.iloc[0]), LABEL_WIDTH) for own in each))
    ax.set(xticks=[], xlabel="Estimates (line: median)", ylim=(len(each) - 0.4, -0.4))
    ax.spines[:].set_visible(False)


def _by_participant(rows: pd.DataFrame, ax: Axes) -> None:
    rows = rows.sort_values("estimate", kind="stable")
    positions = range(len(rows))
    first = rows.iloc[0]
    named = len(rows) <= MOST_NAMED
    ax.hlines(positions, rows["lower"], rows["upper"], color=model_colour(first["model"]), linewidth=1)
    ax.plot(rows["estimate"], positions, "o", color=INK, markersize=3.5 if named else 1.5)
    if named:
        label_rows(ax, map(short, rows["participant"]))
    else:
        ax.set(yticks=[], ylabel=f"{len(rows)} participants, in order")
        ax.invert_yaxis()
    interval = ", with 95% interval" if rows["lower"].notna().any() else ""
    ax.set_xlabel(parameter_label(first) + interval)


def effects(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw contrasts, slopes and correlations with their 95% intervals, from `effects.csv`."""
    TABLES["effects"].require(table, "model", "parameter", "term", "kind", "mean", "lower", "upper")
    table = _having_values(table[table["kind"] != "level"], "mean")
    keys = [key for key in ("group", "task", "method", "model", "kind") if key in table]
    return panels(table, keys, _intervals, ax, height_for(1.4 * table.groupby(keys).size().max()))


def _intervals(rows: pd.DataFrame, ax: Axes) -> None:
    positions = range(len(rows))
    ax.hlines(positions, rows["lower"], rows["upper"], color=model_colour(rows["model"].iloc[0]), linewidth=2)
    ax.plot(rows["mean"], positions, **model_points(rows["model"].iloc[0]))
    reference(ax, x=0)
    parameters = rows.apply(parameter_label, axis=1) if "meaning" in rows else rows["parameter"].map(symbol)
    labels = []
    for parameter, term in zip(parameters, term_labels(rows), strict=True):
        on_one_line = f"{parameter}: {term}"
        on_two = f"{short(parameter, EFFECT_WIDTH)}:\n{short(term, EFFECT_WIDTH)}"
        labels.append(on_one_line if len(on_one_line) <= EFFECT_WIDTH else on_two)
    label_rows(ax, labels)
    ax.locator_params(axis="x", nbins=5, min_n_ticks=3)
    quantities = {"correlation": "Correlation", "spread": "Effect on the log of the SD between people"}
    quantity = quantities.get(rows["kind"].iloc[0], "Effect on the latent scale")
    over_people = "method" in rows and rows["method"].iloc[0] != "hierarchical"
    summary = "mean over people, 95% t interval" if over_people else "mean and 95% interval"
    ax.set_xlabel(f"{quantity}\n({summary})")


def counterparts(points: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw people's estimates on one task (`first`) against those on another (`second`).

    The columns `first_title` and `second_title` name the axes.
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        ax.scatter(rows["first"], rows["second"], s=10, color=INK, alpha=0.7, linewidths=0)
        ax.set_xlabel(printable(rows["first_title"].iloc[0]))
        ax.set_ylabel(printable(rows["second_title"].iloc[0]))

    checked(points, "paired estimates", "first", "second", "first_title", "second_title")
    return panels(points, ["group", "meaning", "method"], draw, ax)


def recovery(estimates: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw estimates and their 95% intervals against the true values, from `Recovery.estimates`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        style = model_style(rows["model"].iloc[0])
        colour = style["color"]
        ax.vlines(rows["true"], rows["lower"], rows["upper"], color=colour, alpha=0.35, linewidth=0.8)
        ax.plot(rows["true"], rows["estimate"], linestyle="none", markersize=3.5, **style)
        centre = rows["true"].mean()
        ax.axline((centre, centre), slope=1, color=GREY, linestyle=":", linewidth=0.9)
        ax.set(xlabel="True value", ylabel="Estimate")

    checked(estimates, "recovery estimates", "model", "parameter", "true", "estimate", "lower", "upper")
    return panels(_having_values(estimates, "estimate"), ["method", "model", "parameter"], draw, ax)
