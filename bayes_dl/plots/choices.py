"""Figures of deck choices over time, as observed and as predicted."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_dl.plots.canvas import checked, having, panels, reference
from bayes_dl.plots.colours import INK, deck_colour, deck_marker

DECKS_PER_LINE = 6


def behaviour(blocks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The share of good decks by block, with its SEM, from `behaviour_blocks.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        ax.errorbar(rows["block"], rows["good_share"], rows["sem"], color=INK, marker="o", markersize=4)
        good = f" ({rows['good_decks'].iloc[0]})" if "good_decks" in rows else ""
        _share_axes(ax, "Block", f"Choices of good decks{good}")
        ax.set_ylim(0, 1)
        ax.grid(axis="y", linewidth=0.4, alpha=0.5)

    checked(blocks, "behaviour_blocks", "block", "good_share", "sem")
    return panels(blocks, ["group", "task"], draw, ax)


def decks(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Each deck's share by block, with its SEM, from `behaviour_decks.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for deck, own in rows.groupby("deck"):
            ax.errorbar(own["block"], own["share"], own["sem"], elinewidth=0.8, **_style(deck))
        _deck_axes(ax, rows, "Block", (table["share"] + table["sem"].fillna(0)).max())

    checked(table, "behaviour_decks", "block", "deck", "share", "sem")
    return panels(table, ["group", "task"], draw, ax)


def curves(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Observed (thin) against simulated (thick) deck shares by trial, from `curves.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for deck, own in rows.groupby("deck"):
            ax.plot(own["trial"], own["observed"], color=deck_colour(deck), linewidth=0.7)
            # Markers tell the decks apart in greyscale.
            ax.plot(own["trial"], own["simulated"], linewidth=1.8, markevery=0.2, **_style(deck))
        highest = rows[["observed", "simulated"]].max(axis=None)
        _deck_axes(ax, rows, "Trial (thin: observed; thick: simulated)", highest)

    checked(table, "curves", "trial", "deck", "observed", "simulated")
    return panels(table, ["group", "source", "target", "method", "model"], draw, ax)


def prediction(table: pd.DataFrame, *, mode: str = "simulated", ax: Axes | None = None) -> Axes:
    """Predicted deck shares by block with 95% bands, and the observed ones as points, from `predictive.csv`.

    Args:
        mode: "simulated" or "one step ahead".
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        for deck, own in rows.groupby("deck"):
            colour = deck_colour(deck)
            if len(own) > 1:
                ax.fill_between(own["block"], own["lower"], own["upper"], color=colour, alpha=0.2, lw=0)
                ax.plot(own["block"], own["predicted"], color=colour)
            else:
                ax.vlines(own["block"], own["lower"], own["upper"], color=colour, alpha=0.3, linewidth=8)
                ax.plot(own["block"], own["predicted"], color=colour, marker="_", markersize=12)
            ax.plot(own["block"], own["observed"], linestyle="none", **_style(deck))
        points = "points: observed; " * bool(rows["observed"].notna().any())
        _deck_axes(ax, rows, f"Block ({points}bands: predicted)", rows[["observed", "upper"]].max(axis=None))

    checked(table, "predictive", "mode", "block", "deck", "observed", "predicted", "lower", "upper")
    keys = ["group", "task", "played", "method", "model", "participant", "mode"]
    return panels(having(table, "mode", mode), keys, draw, ax)


def _style(deck: str) -> dict:
    return {"color": deck_colour(deck), "marker": deck_marker(deck), "markersize": 4}


def _share_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _deck_axes(ax: Axes, rows: pd.DataFrame, xlabel: str, highest: float) -> None:
    """Label the axes, and keep a strip above the data free for the legend."""
    names = sorted(rows["deck"].unique())
    _share_axes(ax, xlabel, "Share of choices")
    reference(ax, y=1 / len(names))
    ax.set_ylim(0, max(highest, 0.5) * (1.2 if len(names) <= DECKS_PER_LINE else 1.35))
    ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(1, ax.get_ylim()[1])])
    ax.legend(
        handles=[Line2D([], [], label=name, **_style(name)) for name in names],
        loc="upper center",
        ncols=DECKS_PER_LINE,
        frameon=False,
        borderaxespad=0,
        columnspacing=1,
        handletextpad=0.4,
    )
