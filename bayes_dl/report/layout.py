"""Sets a chart's panels on paper, with margins that are measured from their labels, so that none is cut off.

Matplotlib's own layouts leave a long title or axis label to run off the page, and measure every tick again
each time that the figure is saved. Here each is measured once, and then stays where it is put.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from string import ascii_lowercase

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

# Text is measured in pixels, too coarsely for a vector file at the default resolution.
DPI = 300
# In inches. A panel is one column of a journal, 85 mm, so that two side by side fill the page's width.
COLUMN_WIDTH = 85 / 25.4
EDGE = 0.06
GAP = 0.05
TICK = 0.1
# What the letter of a panel takes, at the left of its title.
LETTER = 0.18


@cache
def _renderer() -> RendererAgg:
    """One renderer measures for all figures, since it remembers what it has measured."""
    return RendererAgg(1, 1, DPI)


def _extent(text: Text) -> tuple[float, float]:
    if not text.get_text():
        return 0, 0
    box = text.get_window_extent(_renderer())
    return box.width / DPI, box.height / DPI


def _wrap(text: Text, room: float, *, upright: bool = False) -> None:
    """Break a text's lines between words, until none is longer than the room."""

    def is_too_long(words: str) -> bool:
        text.set_text(words)
        return _extent(text)[upright] > room

    lines = []
    for line in text.get_text().split("\n"):
        first, *others = line.split(" ") if is_too_long(line) else [line]
        lines.append(first)
        for word in others:
            if is_too_long(f"{lines[-1]} {word}"):
                lines.append(word)
            else:
                lines[-1] += f" {word}"
    text.set_text("\n".join(lines))
    # One word may be longer than the room by itself.
    length = _extent(text)[upright]
    if length > room:
        text.set_fontsize(text.get_fontproperties().get_size_in_points() * room / length)


def _settled_labels(axis: Axis) -> list[Text]:
    """Keep an axis's ticks where they now are, and return their labels."""
    low, high = sorted(axis.get_view_interval())
    slack = 1e-9 * (high - low)
    axis.set_ticks([tick for tick in axis.get_majorticklocs() if low - slack <= tick <= high + slack])
    return axis.get_majorticklabels()


@dataclass
class _Panel:
    """A panel with what it needs round its axes, in inches."""

    ax: Axes
    height: float
    left: float
    right: float
    top: float
    bottom: float
    legend: tuple[float, float]


def _measured(ax: Axes, height: float, indent: float) -> _Panel:
    across = _settled_labels(ax.xaxis)
    down = [_extent(label) for label in _settled_labels(ax.yaxis)]
    height = max(height, len(down) * (max((tall for _, tall in down), default=0) + GAP))
    _wrap(ax.yaxis.label, height + TICK, upright=True)
    left = EDGE + _extent(ax.yaxis.label)[0] + GAP + max((wide for wide, _ in down), default=0) + TICK
    right = EDGE + max(TICK, _extent(across[-1])[0] / 2 if across else 0)
    # Names below the axis that would run into each other are slanted.
    widest = max((_extent(label)[0] for label in across), default=0)
    if len(across) * (widest + GAP) > COLUMN_WIDTH - left - right:
        ax.tick_params(axis="x", labelrotation=40, labelrotation_mode="xtick")
        left = max(left, EDGE + _extent(across[0])[0])
        right = EDGE + TICK
    below = TICK + max((_extent(label)[1] for label in across), default=0) + GAP
    _wrap(ax.xaxis.label, COLUMN_WIDTH - 2 * EDGE)
    _wrap(ax.title, COLUMN_WIDTH - 2 * (EDGE + indent))
    legend = (0.0, 0.0)
    key = ax.get_legend()
    if key is not None:
        box = key.get_window_extent(_renderer())
        legend = (box.width / DPI, max(0, box.y1 - ax.bbox.y1) / DPI)
    top = EDGE + max(_extent(ax.title)[1] + GAP, indent, TICK) + legend[1]
    return _Panel(ax, height, left, right, top, below + _extent(ax.xaxis.label)[1] + 2 * EDGE, legend)


def _place_labels(panel: _Panel, left: float, width: float, height: float, indent: float) -> None:
    """Centre the labels on the axes, or as near to that as the column allows."""
    ax = panel.ax

    def centre(length: float, margin: float = EDGE) -> float:
        wanted = left + width / 2
        return (min(max(wanted, margin + length / 2), COLUMN_WIDTH - EDGE - length / 2) - left) / width

    label_width, label_height = _extent(ax.xaxis.label)
    ax.xaxis.set_label_coords(centre(label_width), -(panel.bottom - 2 * EDGE - label_height) / height)
    ax.yaxis.set_label_coords((EDGE + _extent(ax.yaxis.label)[0] - panel.left) / width, 0.5)
    legend_width, legend_height = panel.legend
    key = ax.get_legend()
    if key is not None and legend_height:
        key.set_bbox_to_anchor((centre(legend_width), 1))
    x = centre(_extent(ax.title)[0], EDGE + indent)
    font = ax.title.get_fontproperties().copy()
    ax.set_title(ax.get_title(), x=x, y=1 + (legend_height + GAP) / height, pad=0, va="bottom", font=font)


def new_figure(n_panels: int, height: float) -> tuple[Figure, list[Axes]]:
    """Make a figure with axes of about the size that they will have, from which they choose their ticks."""
    figure = Figure(figsize=(COLUMN_WIDTH, height), dpi=DPI)
    return figure, [figure.add_axes((0, 0, 0.75, 1)) for _ in range(n_panels)]


def lay_out(figure: Figure, axes: Sequence[Axes], height: float) -> None:
    """Set the axes two abreast, each at least so high, and size the figure to hold them."""
    abreast = min(len(axes), 2)
    # Several panels get letters, by which a paper's text can point to them.
    indent = LETTER if 1 < len(axes) <= len(ascii_lowercase) else 0
    panels = [_measured(ax, height, indent) for ax in axes]
    rows = [panels[first : first + abreast] for first in range(0, len(panels), abreast)]
    bands = [
        [max(getattr(panel, part) for panel in row) for part in ("top", "height", "bottom")] for row in rows
    ]
    whole_width = abreast * COLUMN_WIDTH
    whole_height = math.fsum(map(sum, bands))
    figure.set_size_inches(whole_width, whole_height)
    for position, panel in enumerate(panels):
        row, column = divmod(position, abreast)
        top, own_height, _ = bands[row]
        ceiling = whole_height - math.fsum(map(sum, bands[:row]))
        left = max(other.left for other in panels[column::abreast])
        width = max(COLUMN_WIDTH - left - max(other.right for other in panels[column::abreast]), TICK)
        x = column * COLUMN_WIDTH
        floor = ceiling - top - own_height
        panel.ax.set_position(
            ((x + left) / whole_width, floor / whole_height, width / whole_width, own_height / whole_height)
        )
        _place_labels(panel, left, width, own_height, indent)
        if indent:
            corner = ((x + EDGE) / whole_width, (ceiling - EDGE) / whole_height)
            figure.text(*corner, f"({ascii_lowercase[position]})", va="top")
