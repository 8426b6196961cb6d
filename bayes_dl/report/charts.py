"""From parts of a table to the report's charts."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from bayes_dl.data.text import file_name
from bayes_dl.display.blocks import Chart

# In inches: what titles and axis labels take, one row of bars, and a panel of lines.
MARGINS_HEIGHT = 0.95
ROW_HEIGHT = 0.17
PANEL_HEIGHT = 2.4
FEWEST_ROWS = 3


def charts_by_group(
    name: str,
    caption: str,
    draw: Callable[..., Any],
    parts: Sequence[pd.DataFrame],
    n_rows: Callable[[pd.DataFrame], float] | None = None,
) -> list[Chart]:
    """Make a chart for each group that was fitted apart, and none if there are no parts.

    Args:
        n_rows: Counts the rows of bars that a part's panel needs. Without it, panels have a fixed height.
    """
    parts_by_file: dict[str, list[pd.DataFrame]] = {}
    for part in parts:
        suffix = f".{file_name(part['group'].iloc[0])}" if "group" in part else ""
        parts_by_file.setdefault(name + suffix, []).append(part)
    charts = []
    for file, own in parts_by_file.items():
        height = PANEL_HEIGHT
        if n_rows is not None:
            height = MARGINS_HEIGHT + ROW_HEIGHT * max(FEWEST_ROWS, *map(n_rows, own))
        charts.append(Chart(file, caption, draw, own, height))
    return charts


def n_models(rows: pd.DataFrame) -> int:
    """Count the rows of a panel that has one for each model."""
    return int(rows["model"].nunique())
