"""The section of a battery's report on parameters that mean the same in two tasks."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Paragraph, TextTable
from bayes_dl.display.numbers import cells, fixed, interval
from bayes_dl.display.rows import leading, like, ranked
from bayes_dl.evaluation.across_tasks.counterparts import SIDES, side_by_side
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import DAGGER_NOTE, daggers, labels
from bayes_dl.report.study import Study

INTRODUCTION = (
    "These parameters have the same meaning in two tasks. Each comes from the best-ranked model that has it. "
    "Their values depend on each task's units, so compare the order of people."
)


def counterparts_section(study: Study) -> list[Block]:
    pairs = leading(study["counterparts"], "pearson", "group", *SIDES, "meaning")
    if not pairs:
        return []
    rows = pd.concat(_of_best_models(study, pair) for pair in pairs)
    points = [_points(study, row) for _, row in rows.iterrows()]
    caption = "Each point is a participant."
    charts = charts_by_group(
        "counterparts", caption, plots.counterparts, points, title_of=lambda part: part["meaning"].iloc[0]
    )
    return [Paragraph(INTRODUCTION), _table(rows), *charts]


def _of_best_models(study: Study, pair: pd.DataFrame) -> pd.DataFrame:
    """Keep the row whose two models are together the least far behind the best of their tasks."""
    behind = pd.Series(0.0, pair.index)
    for side in SIDES:
        comparison = like(study["comparison"], pair.iloc[0].rename({side: "task"}), "task", "method")
        behind += pair[f"{side}_model"].map(ranked(comparison).set_index("model")["delta"])
    return pair.loc[[behind.fillna(float("inf")).idxmin()]]


def _table(rows: pd.DataFrame) -> TextTable:
    words = labels(rows, "group", "meaning")
    for side in SIDES:
        words[side.capitalize()] = (
            rows[side] + ": " + rows[f"{side}_model"] + ", " + rows[f"{side}_parameter"]
        )
    numbers = {
        "Medians": fixed(rows["first_median"], 2) + " and " + fixed(rows["second_median"], 2),
        "n": rows["n_participants"].astype(str),
        "Pearson [95% interval]": cells(interval, rows, "pearson", "lower", "upper") + daggers(rows),
        "Spearman": fixed(rows["spearman"], 2),
    }
    note = (
        f"Estimation error pulls correlations towards zero. counterparts.csv has every model. {DAGGER_NOTE}"
    )
    frame = pd.DataFrame(words | numbers)
    return TextTable(
        "The same parameter in two tasks", frame, labels=len(words), note=note, file="counterparts"
    )


def _points(study: Study, pair: pd.Series) -> pd.DataFrame:
    fits = []
    titles = {}
    for side in SIDES:
        fit = pair.rename({side: "task", f"{side}_model": "model", f"{side}_parameter": "parameter"})
        fits.append(like(study["parameters"], fit, "task", "method", "model", "parameter"))
        titles[f"{side}_title"] = f"{fit['task']}: {fit['model']}, {fit['parameter']}"
    return side_by_side(*fits).assign(**titles, **pair.filter(["group", "meaning", "method"]))
