"""Figures of a planned study, of tasks side by side, and of one person against a reference."""

import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.display.rows import split
from bayes_dl.plots.canvas import height_for, label_rows, panels, reference, short
from bayes_dl.plots.colours import GREY, INK, series_style
from bayes_dl.prospective.assessment import ESTIMATES
from bayes_dl.prospective.power import EFFECT_POWER
from bayes_dl.prospective.task_search import EXPLAINED

USUAL_POWER = 0.8


def _legend(ax: Axes) -> None:
    for text in ax.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)


def power(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw power against the number of people, with two standard errors, from `Power.table`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for position, own in enumerate(split(rows, "n_trials")):
            label = f"{own['n_trials'].iloc[0]} trials"
            style = series_style("", position)
            ax.errorbar(own["n"], own["power"], 2 * own["se"], label=label, **style)
        reference(ax, y=USUAL_POWER)
        picked = "model" in rows
        ax.set(xlabel="People" if picked else "People (for groups, in each)", ylim=(0, 1.02))
        ax.set_ylabel("Chance of picking it, if true" if picked else "Chance of finding the effect")
        _legend(ax)

    EFFECT_POWER.require(table, "n", "n_trials", "power", "se")
    return panels(table, ["model", "parameter"], draw, ax)


def design(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw what each task explains of each parameter, with two standard errors, from `TaskDesign.table`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        tasks = split(rows, "task")
        for position, own in enumerate(tasks):
            heights = pd.RangeIndex(len(own)) + 0.5 * (position + 0.5) / len(tasks) - 0.25
            # The space keeps matplotlib from hiding a name that starts with an underscore.
            label = f" {short(own['task'].iloc[0])}"
            style = series_style("", 2 * position)
            ax.errorbar(own["explained"], heights, xerr=2 * own["se"], linestyle="", label=label, **style)
        label_rows(ax, map(short, tasks[0]["parameter"]))
        ax.set(xlabel="Share of variance explained", xlim=(min(0, rows["explained"].min()), 1))
        _legend(ax)

    EXPLAINED.require(table, "task", "parameter", "explained", "se")
    return panels(table, ["model"], draw, ax, height_for(2 * table["parameter"].nunique()))


def assessment(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw percentiles with their 95% intervals, from `Assessment.table`. A poor fit is drawn in grey."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        described = "described" not in rows or rows["described"].dropna().all()
        positions = range(len(rows))
        colour = INK if described else GREY
        ax.hlines(positions, rows["percentile_lower"], rows["percentile_upper"], color=colour, linewidth=2)
        ax.plot(rows["percentile"], positions, "o", color=colour, clip_on=False)
        reference(ax, x=50)
        label_rows(ax, map(short, rows["parameter"]))
        caveat = "" if described else "\nThe model does not describe this person"
        ax.set(xlabel=f"Percentile in the reference, with 95% interval{caveat}", xlim=(0, 100))

    ESTIMATES.require(table, "parameter", "percentile", "percentile_lower", "percentile_upper")
    return panels(table, ["participant"], draw, ax, height_for(table["parameter"].nunique() + 1))
