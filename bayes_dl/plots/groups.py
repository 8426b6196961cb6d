"""Figures that set groups or conditions side by side. Each keeps its colour and marker in all of them."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from bayes_dl.display.rows import is_within, split
from bayes_dl.evaluation.estimates.distributions import (
    GROUP_ESTIMATE,
    GROUP_MEDIAN,
    PARTICIPANT,
    POPULATION,
    TREND,
    TREND_PARTICIPANT,
)
from bayes_dl.evaluation.estimates.population import NEAR
from bayes_dl.evaluation.estimates.robustness import AVERAGE, MODEL, PRIOR
from bayes_dl.evaluation.table_spec import INTERVAL
from bayes_dl.evaluation.tables import TABLES
from bayes_dl.plots.canvas import (
    LONGEST_LABEL,
    having,
    height_for,
    label_rows,
    legend,
    panels,
    parameter_label,
    reference,
    short,
    term_labels,
)
from bayes_dl.plots.colours import GREY, INK, PALE, group_style, model_colour, model_style

FIT = ["group", "task", "model"]
# So that the outer bars of a bounded population are the shares that its table calls near the bounds.
BINS = round(1 / NEAR)
TERM_WIDTH = 16
# Multiples of the golden ratio's fraction scatter points evenly without chance, so a figure repeats.
GOLDEN = (5**0.5 - 1) / 2


def group_posteriors(table: pd.DataFrame, *, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the posterior of each group's median above its people's estimates, from `distributions.csv`.

    Conditions within a run are drawn alike, with a line that joins each person's estimates.

    Args:
        parameter: Show only this one.
    """
    table = _of_kinds(table, parameter, GROUP_MEDIAN, GROUP_ESTIMATE, PARTICIPANT)
    rows = 2.5 * table.groupby("covariate")["subgroup"].nunique().max()
    return panels(
        table,
        [*FIT, "covariate", "parameter"],
        _medians_and_people,
        ax,
        height_for(rows),
        untitled=["covariate", "parameter"],
    )


def population(table: pd.DataFrame, *, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw how people are spread on each parameter's own scale, from `distributions.csv`.

    Args:
        parameter: Show only this one.
    """
    table = _of_kinds(table, parameter, POPULATION)
    return panels(table, [*FIT, "parameter"], _shares, ax, height_for(4), untitled=["parameter"])


def trend(table: pd.DataFrame, *, parameter: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the population's median and its 95% interval along a covariate, from `distributions.csv`.

    A factor that crosses the covariate gives a line for each level. Between people, a dot is a person.

    Args:
        parameter: Show only this one.
    """
    TABLES["distributions"].require(table, "covariate", "subgroup", "within", "at")
    table = _of_kinds(table, parameter, TREND, TREND_PARTICIPANT)
    return panels(table, [*FIT, "covariate", "parameter"], _trends, ax, untitled=["covariate", "parameter"])


def _trends(rows: pd.DataFrame, ax: Axes) -> None:
    people = rows[rows["kind"] == TREND_PARTICIPANT]
    dot: dict[str, Any] = {"linestyle": "none", "markersize": 2.6, "alpha": 0.6, "mew": 0}
    handles = {}
    for position, line in enumerate(split(rows[rows["kind"] == TREND], "subgroup")):
        level = line["subgroup"].iloc[0]
        style = group_style(position)
        bands = line.pivot(index="at", columns="probability", values="value")
        lower, median, upper = bands.to_numpy().T
        ax.fill_between(bands.index, lower, upper, color=style["color"], alpha=0.2, linewidth=0)
        ax.plot(bands.index, median, color=style["color"])
        if pd.notna(level):
            own = people[people["subgroup"] == level]
            ax.plot(own["at"], own["value"], **style | dot)
            handles[str(level)] = Line2D([], [], color=style["color"])
    ungrouped = people[people["subgroup"].isna()]
    ax.plot(ungrouped["at"], ungrouped["value"], marker="o", color=GREY, **dot)
    first = rows.iloc[0]
    ax.set_xlabel(short(first["covariate"]) + (" (within a run)" if first["within"] else ""))
    ax.set_ylabel(textwrap.fill(parameter_label(first), LONGEST_LABEL))
    if handles:
        legend(ax, handles)


def _of_kinds(table: pd.DataFrame, parameter: str | None, *kinds: str) -> pd.DataFrame:
    """Keep the rows of these kinds, and refuse a table that has none of the first."""
    TABLES["distributions"].require(table, "model", "parameter", "meaning", "kind", "probability", "value")
    having(table, "kind", kinds[0])
    table = table[table["kind"].isin(kinds)].reset_index(drop=True)
    return table if parameter is None else having(table, "parameter", parameter)


def _quantiles(rows: pd.DataFrame, *probabilities: float) -> Any:
    return np.interp(probabilities, rows["probability"], rows["value"])


def _medians_and_people(rows: pd.DataFrame, ax: Axes) -> None:
    within = is_within(rows).all()
    names = []
    dots = []
    for row, (name, own) in enumerate(rows.groupby("subgroup", sort=False)):
        median = own[own["kind"] == GROUP_MEDIAN]
        estimate = own["value"][own["kind"] == GROUP_ESTIMATE]
        people = own["value"][own["kind"] == PARTICIPANT]
        style: dict[str, Any] = group_style(row) | {"markersize": 2.6}
        x, density = _smoothed(median["value"].to_numpy())
        ax.fill_between(x, row, row - 0.48 * density, color=style["color"], alpha=0.45, linewidth=0)
        ax.hlines(row, *_quantiles(median, *INTERVAL), color=INK, linewidth=1.4)
        ax.plot(estimate, [row], "o", color=INK, markerfacecolor="white", markersize=4)
        scatter = np.zeros(len(people)) if within else GOLDEN * np.arange(len(people)) % 1
        heights = row + 0.14 + 0.24 * scatter
        ax.plot(people, heights, linestyle="none", alpha=0.7, mew=0, **style)
        dots.append(own.loc[people.index].assign(height=heights))
        names.append(short(name) if within else f"{short(name)}\n(n = {len(people)})")
    if within:
        paths = [own[["value", "height"]].to_numpy() for _, own in pd.concat(dots).groupby("participant")]
        ax.add_collection(LineCollection(paths, color=GREY, linewidth=0.4, alpha=0.4, zorder=0))
        ax.set_ylabel(short(rows["covariate"].iloc[0]))
    label_rows(ax, names)
    ax.set_xlabel(parameter_label(rows.iloc[0]))


def _smoothed(quantiles: Any) -> tuple[Any, Any]:
    """Make a density that peaks at 1, from evenly spaced quantiles. It ends where they do."""
    x = np.linspace(quantiles[0], quantiles[-1], 80)
    bandwidth = max(0.25 * np.subtract(*np.quantile(quantiles, [0.75, 0.25])), np.ptp(x) / 40, 1e-12)
    density = np.exp(-np.square((x[:, None] - quantiles) / bandwidth) / 2).sum(axis=1)
    return x, density / density.max()


def _shares(rows: pd.DataFrame, ax: Axes) -> None:
    # People who fill only a small part of a parameter's range would otherwise be a single bar.
    inner = rows[rows["probability"].between(0, 1, inclusive="neither")]
    if 0 < np.ptp(inner["value"]) < np.ptp(rows["value"]) / 4:
        rows = inner
    edges = np.linspace(rows["value"].iloc[0], rows["value"].iloc[-1], BINS + 1)
    below = np.interp(edges, rows["value"], rows["probability"])
    # Far enough out, several quantiles round to the bound itself.
    below[[0, -1]] = rows["probability"].iloc[[0, -1]]
    colour = model_colour(rows["model"].iloc[0])
    ax.bar(edges[:-1], np.diff(below), np.diff(edges), align="edge", color=colour, ec="white", lw=0.4)
    top = np.diff(below).max()
    lower, median, upper = _quantiles(rows, 0.25, 0.5, 0.75)
    ax.hlines(1.12 * top, lower, upper, color=INK, linewidth=1.4)
    ax.plot(median, 1.12 * top, "o", color=INK, markerfacecolor="white", markersize=4)
    ax.set(xlabel=parameter_label(rows.iloc[0]), ylabel="Share of people", ylim=(0, 1.22 * top))
    ax.locator_params(axis="y", nbins=4, steps=[1, 2, 5, 10])
    ax.yaxis.set_major_formatter("{x:.0%}")


def robustness(table: pd.DataFrame, *, across: str = "model", ax: Axes | None = None) -> Axes:
    """Draw each effect with its 95% interval under other assumptions, from `robustness.csv`.

    Args:
        across: "model" for the rival models and their average, or "prior" for narrower and wider priors.
    """
    columns = ("parameter", "meaning", "term", "variant", "model", "prior_width", "mean", "lower", "upper")
    TABLES["robustness"].require(table, *columns)
    having(table[table["variant"] != AVERAGE], "variant", across)
    table = table.dropna(subset="mean")
    if across == PRIOR:
        table = table[table["variant"] != AVERAGE].sort_values("prior_width", kind="stable")
        table = table.assign(under=table["prior_width"].map("priors \N{MULTIPLICATION SIGN} {:g}".format))
        keys = [*FIT, "parameter"]
    else:
        table = table[table["variant"] != PRIOR]
        table = table.assign(under=table["model"].where(table["variant"] == MODEL, "average"))
        # Models share a panel only where they were averaged, which is where the parameter means the same.
        keys = ["group", "task", "parameter", "averaged_with"]
    rows = table.groupby([key for key in keys if key in table]).size().max()
    untitled = ["parameter", "averaged_with"]
    return panels(table, keys, _variants, ax, height_for(0.6 * rows + 2), untitled=untitled)


def _variants(rows: pd.DataFrame, ax: Axes) -> None:
    terms = list(rows["term"].unique())
    variants = rows.groupby("under", sort=False)
    handles = {}
    for position, (name, own) in enumerate(variants):
        style = _variant_style(own.iloc[0])
        y = own["term"].map(terms.index) + 0.72 * ((position + 0.5) / len(variants) - 0.5)
        ax.hlines(y, own["lower"], own["upper"], color=style["color"], linewidth=1.3)
        ax.plot(own["mean"], y, linestyle="none", **style)
        handles[str(name)] = Line2D([], [], **style)
    reference(ax, x=0)
    for row in range(1, len(terms)):
        ax.axhline(row - 0.5, color=PALE, linewidth=0.5)
    # The space lets a long term wrap before its levels.
    names = [name.replace("[", " [") for name in term_labels(rows.drop_duplicates("term"))]
    label_rows(ax, (short(name, TERM_WIDTH) for name in names))
    ax.set_xlabel(f"{parameter_label(rows.iloc[0])}\n(effect on the latent scale)")
    legend(ax, handles, handlelength=1.4)


def _variant_style(row: pd.Series) -> dict[str, Any]:
    """A model has its own look. The average and the other priors have marks that no model has."""
    if row["variant"] == AVERAGE:
        return {"color": INK, "marker": "|", "markersize": 6}
    if row["variant"] == PRIOR:
        return {"color": GREY, "marker": "3" if row["prior_width"] < 1 else "4", "markersize": 7}
    return model_style(row["model"]) | {"markersize": 3.5}
