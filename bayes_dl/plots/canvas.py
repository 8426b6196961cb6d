"""What all figures share: a panel for each part of a table, and labels that stay plain text."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text

from bayes_dl.data.text import printable
from bayes_dl.display.rows import place, split, with_scoring
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.plots.colours import GREY
from bayes_dl.plots.fonts import cover_scripts

# In inches, for a new figure.
PANEL_WIDTH = 4.8
PANEL_HEIGHT = 3.4
ROW_HEIGHT = 0.3
MARGINS_HEIGHT = 1.2
# In letters.
LONGEST_LABEL = 26
TITLE_WIDTH = 36

MOST_PANELS = 64


def checked(table: pd.DataFrame, name: str, *columns: str) -> pd.DataFrame:
    """Refuse a table that has no rows or lacks these columns. One with a `TableSpec` is checked by that."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a DataFrame like the {name} table, not a {type(table).__name__}.")
    if table.empty:
        raise InputError(f"The {name} table is empty, so there is nothing to plot.")
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"This figure takes the {name} table, but this one lacks {listing(absent)}.")
    return table


def having(table: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    """Keep the rows that an option picks, or refuse a value that no row has."""
    known = list(table[column].unique())
    if value not in known:
        raise unknown(column, value, known)
    return table[table[column] == value]


def height_for(rows: float) -> float:
    """Give the height of a panel with so many rows of bars."""
    return MARGINS_HEIGHT + ROW_HEIGHT * max(rows, 2)


def panels(
    table: pd.DataFrame,
    keys: Sequence[str],
    draw: Callable[[pd.DataFrame, Axes], None],
    ax: Axes | None,
    height: float = PANEL_HEIGHT,
    untitled: Sequence[str] = (),
) -> Axes:
    """Draw each part of the table, on `ax` if there is one part and otherwise on panels in its place."""
    parts = split(with_scoring(table), *keys)
    if len(parts) > MOST_PANELS:
        varying = [key for key in keys if key in table and table[key].nunique() > 1]
        raise InputError(f"That would be {len(parts)} panels. First select rows by {listing(varying)}.")
    columns = min(len(parts), 2 if len(parts) <= 8 else 4)
    rows = math.ceil(len(parts) / columns)
    if ax is None:
        from matplotlib import pyplot  # only here, because it picks a backend

        ax = pyplot.figure(figsize=(PANEL_WIDTH * columns, height * rows), layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    for part, panel in zip(parts, _divided(ax, rows, columns, len(parts)), strict=True):
        panel.spines[["top", "right"]].set_visible(False)
        title = place(part, *(key for key in keys if key not in untitled))
        panel.set_title(textwrap.fill(printable(title), TITLE_WIDTH), fontsize="medium")
        draw(part, panel)
        # Names such as $a_b$ are not formulas.
        for text in (panel.title, panel.xaxis.label, panel.yaxis.label):
            _as_written(text)
        cover_scripts(panel)
    return ax


def _divided(ax: Axes, rows: int, columns: int, number: int) -> list[Axes]:
    if number == 1:
        return [ax]
    cell = ax.get_subplotspec()
    if cell is None:
        raise InputError(f"The table needs {number} panels. Select the rows of one, or pass a subplot as ax.")
    ax.set_axis_off()
    grid = cell.subgridspec(rows, columns)
    return [ax.figure.add_subplot(grid[position]) for position in range(number)]


def _as_written(text: Text) -> None:
    text.set(parse_math=False, usetex=False)


def short(name: object) -> str:
    """Shorten a name to fit beside an axis. Its ends are kept, since names tend to differ there."""
    text = printable(name)
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def parameter_label(row: pd.Series) -> str:
    """Write 'lambda: loss aversion', from a row of a table."""
    return printable(f"{row['parameter']}: {row['meaning']}")


def term_labels(rows: pd.DataFrame) -> list[str]:
    """Name each row's effect. Where all compare one covariate's groups, 'group[a - b]' is just 'a - b'."""
    columns = rows.reindex(columns=["covariate", "level", "reference"]).replace("", None)
    if columns.notna().all(axis=None) and columns["covariate"].nunique() == 1:
        return [printable(f"{row.level} - {row.reference}") for row in columns.itertuples()]
    return [printable(term) for term in rows["term"]]


def label_rows(ax: Axes, labels: Iterable[str]) -> None:
    """Name the rows at y = 0, 1, ..., from the top."""
    labels = list(labels)
    ax.set_yticks(range(len(labels)), labels)
    for text in ax.get_yticklabels():
        _as_written(text)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, handles: Mapping[str, Artist], columns: int, **options: Any) -> None:
    """Put a legend along the top of the axes, where the caller has left room."""
    style = {"frameon": False, "edgecolor": "none", "framealpha": 1, "columnspacing": 1, "handletextpad": 0.4}
    names = [printable(name).replace("$", r"\$") for name in handles]
    ax.legend(handles.values(), names, loc="upper center", ncols=columns, borderaxespad=0, **style | options)


def remark(ax: Axes, text: str, x: float, row: float) -> None:
    """Write a few words to the right of a point."""
    ax.annotate(text, (x, row), (4, 0), textcoords="offset points", va="center", fontsize="small")


def reference(ax: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """Draw a dotted line at chance, at zero or at a threshold."""
    style: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 0.9, "zorder": 0}
    if x is not None:
        ax.axvline(x, **style)
    if y is not None:
        ax.axhline(y, **style)
