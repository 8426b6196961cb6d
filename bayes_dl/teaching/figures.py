"""Pictures of the examples. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayes_dl.errors import InputError
from bayes_dl.teaching.concepts import NumberGame
from bayes_dl.teaching.counts import numbers, points
from bayes_dl.teaching.curves import Curve, prior_points, probabilities
from bayes_dl.teaching.regression import squared_error


def _axes(ax: Axes | None, width: float = 5.5, height: float = 3.5) -> Axes:
    import matplotlib.pyplot as plt  # chooses a backend, which importing this package must not

    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    return ax


def plot_search(
    x: ArrayLike, y: ArrayLike, visited: pd.DataFrame, *, joined: bool = True, ax: Axes | None = None
) -> Axes:
    """The lines that `estimate_line` visited, over contours of the SSE, with a star on the best of them.

    Args:
        joined: Draw a path. Without it, as suits a grid or draws, they are dots.
    """
    ax = _axes(ax)
    x, y = points(x, y)
    lines = visited[["intercept", "slope"]].to_numpy()
    extent = np.ptp(lines, axis=0)
    margin = 0.1 * np.where(extent > 0, extent, 1)
    ticks = np.linspace(lines.min(axis=0) - margin, lines.max(axis=0) + margin, 150)
    intercepts, slopes = np.meshgrid(ticks[:, 0], ticks[:, 1])
    height = np.sqrt(squared_error(x, y, np.stack([intercepts, slopes], axis=-1)))
    ax.contour(intercepts, slopes, height, levels=12, colors="0.8", linewidths=0.8)
    if joined:
        ax.plot(*lines.T, ".-", markersize=4, linewidth=0.8)
    else:
        ax.plot(*lines.T, ".", markersize=1)
    ax.plot(*lines[visited["sse"].argmin()], "*", color="C1", markersize=13, markeredgecolor="black")
    ax.set(xlabel="intercept", ylabel="slope")
    return ax


def plot_fits(curves: Iterable[Curve], x: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """The points, and each curve's least-squares fit with its RMSE."""
    ax = _axes(ax)
    x, y = points(x, y)
    fine = np.linspace(x.min(), x.max(), 600)
    for curve in curves:
        best = curve.least_squares(x, y)
        rmse = np.sqrt(np.square(curve.predict(x, best) - y).mean())
        ax.plot(fine, curve.predict(fine, best), label=f"{curve.name}, RMSE {rmse:.3f}")
    ax.plot(x, y, "o", color="black", label="data")
    ax.set(xlabel="delay", ylabel="proportion correct")
    ax.legend()
    return ax


def plot_reach(curves: Iterable[Curve], x: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Everything that each curve can predict at two values of x, as points of the unit square."""
    at = numbers("x", x)
    if len(at) != 2:
        raise InputError(f"The picture has two axes, so give two values of x, not {len(at)}.")
    ax = _axes(ax, 4.5, 4.5)
    for curve in curves:
        ax.plot(*probabilities(curve, at, prior_points(curve)).T, ".", markersize=1.5, label=curve.name)
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    ax.set(xlabel=f"proportion correct at delay {at[0]:g}", ylabel=f"proportion correct at delay {at[1]:g}")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, markerscale=6, frameon=False)
    return ax


def plot_number_game(game: NumberGame, *, ax: Axes | None = None) -> Axes:
    """The probability that each number belongs to the set, with the examples in a second colour."""
    ax = _axes(ax, 7, 2)
    membership = game.membership
    ax.bar(membership.index, membership, color=np.where(membership.index.isin(game.examples), "C1", "C0"))
    ax.set(xlim=(0, len(membership) + 1), xlabel="number", ylabel="p(in the set)")
    ax.set_title(f"Given {', '.join(map(str, game.examples))}")
    return ax


def plot_shrinkage(estimates: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A line per row, which joins a person's estimates across the columns."""
    ax = _axes(ax)
    ax.plot(estimates.columns.astype(str), estimates.to_numpy().T, "o-", color="C0", alpha=0.4, markersize=4)
    ax.set(ylabel="estimate")
    return ax
