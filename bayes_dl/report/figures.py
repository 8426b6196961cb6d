"""Charts as files: each panel apart for the page, so that they stack on a phone, and as one for a paper."""

import base64
import io
import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.text import Text

from bayes_dl.display.blocks import Chart
from bayes_dl.display.html import Picture

# One column of a journal, 85 mm. Two panels side by side fill the page's width.
COLUMN_WIDTH = 85 / 25.4
STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "svg.hashsalt": "bayes_dl",
}
UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


class Drawing(NamedTuple):
    """A chart's panels for the page, and the whole of it as a file."""

    panels: list[Picture]
    pdf: bytes


def draw_chart(chart: Chart) -> Drawing:
    panels = []
    for part in chart.parts:
        title, svg = _drawn(chart, [part], "svg")
        panels.append(Picture(title, f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"))
    _, pdf = _drawn(chart, chart.parts, "pdf")
    return Drawing(panels, pdf)


def _drawn(chart: Chart, parts: Sequence[pd.DataFrame], kind: str) -> tuple[str, bytes]:
    """Draw these parts two abreast. Return the first panel's title, and a file of this kind."""
    columns = min(len(parts), 2)
    rows = math.ceil(len(parts) / 2)
    file = io.BytesIO()
    # Starting from the defaults keeps the user's own settings out of the files.
    with style.context(["default", STYLE]), warnings.catch_warnings():
        # A name in a script that no font on the system has is boxes here, and right in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        # Text is measured in pixels, too coarsely for a vector file at the default resolution.
        figure = Figure(figsize=(COLUMN_WIDTH * columns, chart.height * rows), dpi=300)
        grid = figure.add_gridspec(rows, columns)
        for position, part in enumerate(parts):
            chart.draw(part, ax=figure.add_subplot(grid[position]))
        figure.tight_layout(pad=0.7, w_pad=1.5, h_pad=1.5)
        # With an engine in place, saving would draw everything twice.
        figure.set_layout_engine(None)
        # A system's font need not be TrueType, and would then be embedded as a type that it is not.
        borrowed = any(text.get_fontproperties().get_file() for text in figure.findobj(Text))
        with style.context({"pdf.fonttype": 3} if borrowed else {}):
            figure.savefig(file, format=kind, metadata=UNDATED[kind])
    return figure.axes[0].get_title(), file.getvalue()
