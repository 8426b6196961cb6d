"""The section of a battery's report on parameters that mean the same in two tasks."""

import pandas as pd
from matplotlib.axes import Axes

from bayes_dl.data.text import printable
from bayes_dl.evaluation.across_tasks.counterparts import SIDES, side_by_side
from bayes_dl.plots.canvas import panels
from bayes_dl.plots.colours import INK
from bayes_dl.report.blocks import Block, Paragraph, TextTable
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.phrases import DAGGER_NOTE, cells, daggers, fixed, interval, labels
from bayes_dl.report.study import Study, leading, like, ranked


def counterparts(study: Study) -> list[Block]:
    pairs = leading(study["counterparts"], "pearson", "group", *SIDES, "meaning")
    if not pairs:
        return []
    rows = pd.concat(_of_best_models(study, pair) for pair in pairs)
    columns = labels(rows, "group", "meaning")
    for side in SIDES:
        columns[side.capitalize()] = (
            rows[side] + ": " + rows[f"{side}_model"] + ", " + rows[f"{side}_parameter"]
        )
    words = len(columns)
    columns |= {
        "Medians": fixed(rows["first_median"], 2) + " and " + fixed(rows["second_median"], 2),
        "n": rows["n_participants"].astype(str),
        "Pearson [95% interval]": cells(interval, rows, "pearson", "lower", "upper") + daggers(rows),
        "Spearman": fixed(rows["spearman"], 2),
    }
    note = (
        f"Estimation error pulls correlations towards zero. counterparts.csv has every model. {DAGGER_NOTE}"
    )
    points = [_points(study, row) for _, row in rows.iterrows()]
    return [
        Paragraph(
            "These parameters have the same meaning in two tasks. Each comes from the best-ranked model "
            "that has it. Their values depend on each task's units, so compare the order of people."
        ),
        TextTable("The same parameter in two tasks", pd.DataFrame(columns), words, note, "counterparts"),
        *charts_by_group("counterparts", "Each point is a participant.", _scatter, points),
    ]


def _of_best_models(study: Study, pair: pd.DataFrame) -> pd.DataFrame:
    first, behind = pair.iloc[0], pd.Series(0.0, pair.index)
    for side in SIDES:
        comparison = like(study["comparison"], first.rename({side: "task"}), "task", "method")
        behind += pair[f"{side}_model"].map(ranked(comparison).set_index("model")["delta"])
    return pair.loc[[behind.fillna(float("inf")).idxmin()]]


def _points(study: Study, pair: pd.Series) -> pd.DataFrame:
    fits, titles = [], {}
    for side in SIDES:
        fit = pair.rename({side: "task", f"{side}_model": "model", f"{side}_parameter": "parameter"})
        fits.append(like(study["parameters"], fit, "task", "method", "model", "parameter"))
        titles[f"{side}_title"] = f"{fit['task']}: {fit['model']}, {fit['parameter']}"
    return side_by_side(*fits).assign(**titles, **pair.filter(["group", "meaning", "method"]))


def _scatter(points: pd.DataFrame, *, ax: Axes) -> Axes:
    def draw(rows: pd.DataFrame, ax: Axes) -> None:
        ax.scatter(rows["first"], rows["second"], s=10, color=INK, alpha=0.7, linewidths=0)
        ax.set(xlabel=printable(rows["first_title"].iloc[0]), ylabel=printable(rows["second_title"].iloc[0]))

    return panels(points, ["group", "meaning", "method"], draw, ax)
