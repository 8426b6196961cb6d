"""Figures of a planned study, of tasks side by side, and of one person against a reference."""

import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.plots.canvas import checked, height_for, label_rows, panels, reference, short, split
from bayes_dl.plots.colours import GREY, INK, series_style

USUAL_POWER = 0.8


def _legend(ax: Axes) -> None:
    for text in ax.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)


def power(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Power against the number of people, with two standard errors, from `Power.table`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for position, own in enumerate(split(rows, "n_trials")):
            label, style = f"{own['n_trials'].iloc[0]} trials", series_style("", position)
            ax.errorbar(own["n"], own["power"], 2 * own["se"], label=label, **style)
        reference(ax, y=USUAL_POWER)
        picked = "model" in rows
        ax.set(xlabel="People" if picked else "People (for groups, in each)", ylim=(0, 1.02))
        ax.set_ylabel("Chance of picking it, if true" if picked else "Chance of finding the effect")
        _legend(ax)

    return panels(checked(table, "power", "n", "n_trials", "power", "se"), ["model", "parameter"], draw, ax)


def design(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """What each task explains of each parameter, with two standard errors, from the table of `design`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        tasks = split(rows, "task")
        for position, own in enumerate(tasks):
            heights = pd.RangeIndex(len(own)) + 0.5 * (position + 0.5) / len(tasks) - 0.25
            label, style = f" {short(own['task'].iloc[0])}", series_style("", 2 * position)
            ax.errorbar(own["explained"], heights, xerr=2 * own["se"], linestyle="", label=label, **style)
        label_rows(ax, map(short, tasks[0]["parameter"]))
        ax.set(xlabel="Share of variance explained", xlim=(min(0, rows["explained"].min()), 1))
        _legend(ax)

    checked(table, "design", "task", "parameter", "explained", "se")
    return panels(table, ["model"], draw, ax, height_for(2 * table["parameter"].nunique()))


def assessment(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Percentiles with their 95% intervals, from `Assessment.table`. Grey where the model does not fit."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        described = "described" not in rows or rows["described"].all()
        positions, colour = range(len(rows)), INK if described else GREY
        ax.hlines(positions, rows["percentile_lower"], rows["percentile_upper"], color=colour, linewidth=2)
        ax.plot(rows["percentile"], positions, "o", color=colour, clip_on=False)
        reference(ax, x=50)
        label_rows(ax, map(short, rows["parameter"]))
        caveat = "" if described else "\nThe model does not describe this person"
        ax.set(xlabel=f"Percentile in the reference, with 95% interval{caveat}", xlim=(0, 100))

    checked(table, "assessment", "parameter", "percentile", "percentile_lower", "percentile_upper")
    return panels(table, ["participant"], draw, ax, height_for(table["parameter"].nunique() + 1))
