"""From parts of a table to the report's charts."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from bayes_dl.data.text import file_name, printable
from bayes_dl.display.blocks import Chart, sentences
from bayes_dl.plots.titles import OF_THE_FIT, constant_labels, in_words, shared_labels

# In inches, without the labels round the axes: one row of bars, and a panel of lines.
ROW_HEIGHT = 0.17
PANEL_HEIGHT = 1.6
FEWEST_ROWS = 3
# The columns that a title always names, and those that it names only to tell its panel from the others.
ALWAYS_TITLED = ("subgroup", "series")
TITLED_IF_THEY_DIFFER = (*OF_THE_FIT, "covariate", "kind")


def charts_by_group(
    name: str,
    caption: str,
    draw: Callable[..., Any],
    parts: Sequence[pd.DataFrame],
    n_rows: Callable[[pd.DataFrame], float] | None = None,
    title_of: Callable[[pd.DataFrame], str] | None = None,
) -> list[Chart]:
    """Make a chart for each group that was fitted apart, and none if there are no parts.

    What all of a chart's panels share is said in its caption, and what tells them apart in their titles.

    Args:
        n_rows: Counts the rows of bars that a part's panel needs. Without it, panels have a fixed height.
        title_of: Gives words of its own for a part's title, in the place of its method and series.
    """
    parts_by_file: dict[str, list[pd.DataFrame]] = {}
    for part in parts:
        suffix = f".{file_name(part['group'].iloc[0])}" if "group" in part else ""
        parts_by_file.setdefault(name + suffix, []).append(part)
    charts = []
    for file, own in parts_by_file.items():
        height = PANEL_HEIGHT if n_rows is None else ROW_HEIGHT * max(FEWEST_ROWS, *map(n_rows, own))
        shared = shared_labels(own, TITLED_IF_THEY_DIFFER)
        titles = [_title(part, shared, title_of) for part in own]
        subject = in_words({key: value for key, value in shared.items() if key in OF_THE_FIT})
        text = sentences(caption, f"Shown: {subject}." if subject else "")
        # Groups and conditions are read against each other.
        of_subgroups = any(constant_labels(part, ["subgroup"]) for part in own)
        if of_subgroups:
            titles = [title or "All trials" for title in titles]
        charts.append(Chart(file, text, draw, own, titles, height, same_scale=of_subgroups))
    return charts


def _title(part: pd.DataFrame, shared: dict[str, str], title_of: Callable[[pd.DataFrame], str] | None) -> str:
    labels = constant_labels(part, (*TITLED_IF_THEY_DIFFER, *ALWAYS_TITLED))
    # A level means little without its covariate, and a target without its source.
    needed = ["covariate"] if "subgroup" in labels else []
    if not {"source", "target"} <= set(shared):
        needed += ["source", "target"]
    labels = {key: value for key, value in labels.items() if key not in shared or key in needed}
    if title_of is None:
        return in_words(labels)
    others = in_words({key: value for key, value in labels.items() if key not in ("method", "series")})
    return ": ".join(filter(None, [others, printable(title_of(part))]))


def n_models(rows: pd.DataFrame) -> int:
    """Count the rows of a panel that has one for each model."""
    return int(rows["model"].nunique())
