"""Figures of deck choices over time, as observed and as predicted."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayes_dl.plots.canvas import checked, having, panels, reference
from bayes_dl.plots.colours import INK, deck_colour, deck_marker

DECKS_PER_LINE, BLOCK_WIDTH = 6, 0.7


def behaviour(blocks: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """The share of good decks by block, with its SEM, from `behaviour_blocks.csv`."""

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        ax.errorbar(rows["block"], rows["good_share"], rows["sem"], color=INK, marker="o", markersize=4)
        good = f" ({rows['good_decks'].iloc[0]})" if "good_decks" in rows else ""
        _share_axes(ax, "Block", f"Choices of good decks{good}")
        ax.set(ylim=(0, 1.03), yticks=[0, 0.25, 0.5, 0.75, 1])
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
    table = _with_decks(table, "curves")
    return panels(table, ["group", "source", "target", "method", "model"], draw, ax)


def prediction(table: pd.DataFrame, *, mode: str = "simulated", ax: Axes | None = None) -> Axes:
    """Predicted deck shares by block (95% intervals) and the observed ones (points), from `predictive.csv`.

    Args:
        mode: "simulated" or "one step ahead".
    """

    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        spacing = BLOCK_WIDTH / rows["deck"].nunique()
        for position, (deck, own) in enumerate(rows.groupby("deck")):
            # Side by side, each point sits on the one interval that it is judged by.
            x, colour = own["block"] + (position + 0.5) * spacing - BLOCK_WIDTH / 2, deck_colour(deck)
            ax.bar(x, own["upper"] - own["lower"], 0.85 * spacing, own["lower"], color=colour, alpha=0.35)
            ax.hlines(own["predicted"], x - 0.42 * spacing, x + 0.42 * spacing, color=colour)
            ax.plot(x, own["observed"], linestyle="none", mec=INK, mew=0.5, **_style(deck))
        points = "points: observed; " * bool(rows["observed"].notna().any())
        _deck_axes(ax, rows, f"Block ({points}bars: {mode})", rows[["observed", "upper"]].max(axis=None))

    checked(table, "predictive", "mode", "block", "deck", "observed", "predicted", "lower", "upper")
    keys = ["group", "task", "played", "method", "model", "participant"]
    return panels(having(_with_decks(table, "predictive"), "mode", mode), keys, draw, ax)


def _with_decks(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without the rows that only say that a fit failed."""
    return checked(table.dropna(subset="deck"), name)


def _style(deck: str) -> dict:
    return {"color": deck_colour(deck), "marker": deck_marker(deck), "markersize": 4}


def _share_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _deck_axes(ax: Axes, rows: pd.DataFrame, xlabel: str, highest: float) -> None:
    """Label the axes, and keep a strip above the data free for the legend."""
    names = sorted(rows["deck"].unique())
    _share_axes(ax, xlabel, "Share of choices")
    reference(ax, y=1 / len(names))
    ax.set_ylim(0, max(highest, 1.6 / len(names)) * (1.2 if len(names) <= DECKS_PER_LINE else 1.35))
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
