"""What all figures share: a panel for each part of a table, and labels that stay plain text."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Text

from bayes_dl.data.text import printable
from bayes_dl.display.maths import GREEK
from bayes_dl.display.numbers import MINUS
from bayes_dl.display.rows import split, with_scoring
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.plots.colours import GREY
from bayes_dl.plots.fonts import cover_scripts
from bayes_dl.plots.titles import constant_labels, in_words

# In inches, for a new figure.
PANEL_WIDTH = 4.8
PANEL_HEIGHT = 3.4
ROW_HEIGHT = 0.3
MARGINS_HEIGHT = 1.2
# In letters.
LONGEST_LABEL = 26
TITLE_WIDTH = 36
LEGEND_WIDTH = 54
# What a legend's mark and the gap after its name take.
LEGEND_MARK = 7
# A longer name is shortened, since it would leave no room for the data.
MOST_LINES = 6
# A longer name of a parameter, such as a slope's, says nothing that its meaning does not.
LONGEST_SYMBOL = 10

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
    # One method is no news, and its name means little to a reader.
    if "method" in table and table["method"].nunique() == 1:
        untitled = [*untitled, "method"]
    for part, panel in zip(parts, _divided(ax, rows, columns, len(parts)), strict=True):
        panel.spines[["top", "right"]].set_visible(False)
        title = in_words(constant_labels(part, [key for key in (*keys, "scoring") if key not in untitled]))
        panel.set_title(textwrap.fill(title, TITLE_WIDTH), fontsize="medium")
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


def short(name: object, width: int = LONGEST_LABEL) -> str:
    """Break a name into lines that fit beside an axis. Of an endless one, the ends are kept."""
    lines = textwrap.wrap(printable(name), width)
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 2 : -1] = ["…"]
    return "\n".join(lines)


def symbol(parameter: object) -> str:
    """Write a parameter's name, as a Greek letter if it is the name of one."""
    return GREEK.get(str(parameter), printable(parameter))


def parameter_label(row: pd.Series) -> str:
    """Write 'Loss aversion (λ)', from a row of a table."""
    meaning = printable(row["meaning"]) if pd.notna(row["meaning"]) else ""
    name = symbol(row["parameter"])
    if not meaning:
        return name
    label = meaning[0].upper() + meaning[1:]
    if len(name) > LONGEST_SYMBOL:
        return label
    return f"{label}, {name}" if label.endswith(")") else f"{label} ({name})"


def term_labels(rows: pd.DataFrame) -> list[str]:
    """Name each row's effect. Where all compare one covariate's groups, 'group[a - b]' is just 'a - b'."""
    columns = rows.reindex(columns=["covariate", "level", "reference"]).replace("", None)
    if columns.notna().all(axis=None) and columns["covariate"].nunique() == 1:
        return [printable(f"{row.level} {MINUS} {row.reference}") for row in columns.itertuples()]
    return [printable(term) for term in rows["term"]]


def label_rows(ax: Axes, labels: Iterable[str]) -> None:
    """Name the rows at y = 0, 1, ..., from the top."""
    labels = list(labels)
    ax.set_yticks(range(len(labels)), labels)
    for text in ax.get_yticklabels():
        _as_written(text)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def legend(ax: Axes, handles: Mapping[str, Any], columns: int | None = None, **options: Any) -> None:
    """Put a legend between the axes and their title, in as many columns as fit, or at most so many."""
    names = [short(name, LEGEND_WIDTH - LEGEND_MARK).replace("$", r"\$") for name in handles]
    longest = max(len(line) for name in names for line in name.split("\n"))
    fitting = min(max(1, LEGEND_WIDTH // (longest + LEGEND_MARK)), columns or len(names))
    rows = math.ceil(len(names) / fitting)
    style: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 1, "handletextpad": 0.4}
    style |= {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0, "labelspacing": 0.3}
    key = ax.legend(handles.values(), names, ncols=math.ceil(len(names) / rows), **style | options)
    line_height = 1.4 * key.prop.get_size_in_points()
    ax.set_title(ax.get_title(), fontsize="medium", pad=line_height * (rows + 1))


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
