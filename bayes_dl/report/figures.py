"""Charts as files. Each is drawn once, and saved as an image for the page and as a PDF for a paper."""

import base64
import io
import string
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from fontTools import subset
from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.text import Text

from bayes_dl.display.blocks import Chart
from bayes_dl.display.html import Picture
from bayes_dl.display.maths import GREEK
from bayes_dl.inference.workers import Workers
from bayes_dl.plots.fonts import cover_scripts
from bayes_dl.report.layout import lay_out, new_figure

STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "svg.hashsalt": "bayes_dl",
}
UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
USUAL_CHARACTERS = frozenset(
    [*string.printable, *GREEK.values(), *"²±…\N{MINUS SIGN}\N{MULTIPLICATION SIGN}"]
)


class Drawing(NamedTuple):
    """A chart as a picture for the page, and as a file."""

    picture: Picture
    pdf: bytes


@contextmanager
def print_style() -> Iterator[None]:
    """Draw in the report's style. Starting from the defaults keeps the user's own settings out of it."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        # A name in a script that no font on the system has is boxes here, and right in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def figure_of(chart: Chart) -> Figure:
    """Draw a chart at its size in print."""
    figure, axes = new_figure(len(chart.parts), chart.height)
    for part, title, ax in zip(chart.parts, chart.titles, axes, strict=True):
        chart.draw(part, ax=ax)
        ax.title.set_text(title)
        cover_scripts(ax.title)
    if chart.same_scale:
        limits = {
            ax: [other.get_ylim() for other in axes if other.get_ylabel() == ax.get_ylabel()] for ax in axes
        }
        for ax, alike in limits.items():
            ax.set_ylim(min(low for low, _ in alike), max(high for _, high in alike))
    lay_out(figure, axes, chart.height)
    return figure


def draw_charts(charts: Sequence[Chart], workers: Workers) -> dict[Chart, Drawing]:
    """Draw the charts on this machine's workers."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        small_font = Path(folder) / "usual.ttf"
        _write_small_font(small_font)
        drawings = workers.map(partial(_drawing, small_font=small_font), charts)
        return dict(zip(charts, drawings, strict=True))


def _write_small_font(file: Path) -> None:
    """Cut the font down to the usual characters.

    Each PDF embeds the characters that it uses. To pick those from the whole font, which has thousands, takes
    as long as to draw the figure.
    """
    options = subset.Options(glyph_names=True, legacy_kern=True, hinting=False)
    options.drop_tables += ["FFTM", "MATH", "GSUB", "GPOS", "GDEF"]
    cutter = subset.Subsetter(options)
    cutter.populate(text="".join(USUAL_CHARACTERS))
    with print_style(), subset.load_font(font_manager.findfont("DejaVu Sans"), options) as font:
        cutter.subset(font)
        font.save(file)


def _drawing(chart: Chart, small_font: Path) -> Drawing:
    with print_style():
        figure = figure_of(chart)
        address = f"data:image/svg+xml;base64,{base64.b64encode(_saved(figure, 'svg')).decode()}"
        texts = figure.findobj(Text)
        # A system's font need not be TrueType, and would then be embedded as a type that it is not.
        borrowed = any(text.get_fontproperties().get_file() for text in texts)
        if all(USUAL_CHARACTERS.issuperset(text.get_text()) for text in texts):
            for text in texts:
                text.get_fontproperties().set_file(small_font)
        with style.context({"pdf.fonttype": 3} if borrowed else {}):
            pdf = _saved(figure, "pdf")
    return Drawing(Picture(address, is_wide=len(chart.parts) > 1), pdf)


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, metadata=UNDATED[kind])
    return file.getvalue()
