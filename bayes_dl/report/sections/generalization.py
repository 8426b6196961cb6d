"""The sections on predicting one task from another: with nothing fitted to the target, and by a joint fit."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, TextTable, introduced
from bayes_dl.display.numbers import cells, fixed, with_error
from bayes_dl.display.rows import PAIR, failed, leading, like, split, titled
from bayes_dl.evaluation.across_tasks.generalization import SMOOTHING, with_own_parameters
from bayes_dl.report.charts import charts_by_group, n_models
from bayes_dl.report.columns import DAGGER_NOTE, daggers, labels, own_against_others
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import transfers
from bayes_dl.report.wording.phrases import random_baseline

SPREAD = "the median, the quartiles (thick) and the 10th to 90th percentile (thin)"
SAME_TASK = "Where source and target are the same task, this is fit and not prediction."


def generalization_section(study: Study) -> list[Block]:
    if not transfers(study):
        return []
    introduction = (
        "Parameters that were estimated on the source task predict the same people on the target task."
    )
    return introduced(introduction, [*_short_term_charts(study), *_long_term_charts(study), *_tables(study)])


def _short_term_charts(study: Study) -> list[Chart]:
    against_chance = (
        f"One step ahead: G² over participants, as {SPREAD}. Right of the dotted line is better than chance. "
        f"{SAME_TASK}"
    )
    against_others = (
        "Is the prediction personal? Each person's G² from their own parameters, less that from other "
        f"people's, as {SPREAD}. Right of the dotted line, knowing the person helps."
    )
    people = leading(study["generalization"], "g2", *PAIR)
    compared = [rows for rows in people if with_own_parameters(rows)["g2_others"].notna().any()]
    return [
        *charts_by_group("generalization", against_chance, plots.generalization, people, n_models),
        *charts_by_group("personal", against_others, plots.personal, compared, n_models),
    ]


def _long_term_charts(study: Study) -> list[Chart]:
    caption = (
        f"Long term: observed choice shares (a running mean of {SMOOTHING} trials) against those of a model "
        f"that plays alone, for the model with the lowest MSD in each panel. {SAME_TASK}"
    )
    curves = []
    for rows in leading(study["simulation"], "msd", *PAIR):
        closest = rows.loc[rows["msd"].idxmin()]
        curves.append(like(study["curves"], closest, *PAIR, "method", "model"))
    return charts_by_group("curves", caption, plots.curves, curves)


def scores_by_model(summary: pd.DataFrame, simulation: pd.DataFrame) -> pd.DataFrame:
    """Put each fit's short-term and long-term scores on one row, with each pair's best median G² first."""
    keys = [key for key in (*PAIR, "method", "model") if key in summary]
    joint = summary[summary["score"] == "g2_joint"][[*keys, "median"]]
    table = summary[summary["score"] == "g2"]
    table = table.merge(joint.rename(columns={"median": "median_joint"}), how="left")
    table = table.merge(simulation.reindex(columns=[*keys, "msd", "msd_se"]), how="left")
    pairs = split(table, *PAIR, "method")
    return pd.concat(rows.sort_values("median", ascending=False, kind="stable") for rows in pairs)


def score_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Write the rows that `scores_by_model` gives."""
    columns = labels(rows, "source", "target") | {
        "Model": rows["model"] + daggers(rows),
        "n": rows["n_participants"].astype(str),
        "Median G²": fixed(rows["median"], 1).mask(failed(rows), "failed"),
        "Mean G²": fixed(rows["mean"], 1),
        "% above chance": fixed(rows["percent_positive"], 0),
    }
    columns |= own_against_others(rows)
    columns["MSD (MC error)"] = cells(with_error, rows, "msd", "msd_se")
    if rows["median_joint"].notna().any():
        columns["Median joint G²"] = fixed(rows["median_joint"], 1)
    return pd.DataFrame(columns)


def _tables(study: Study) -> list[TextTable]:
    note = (
        f"G² is one step ahead against {random_baseline(study)}; higher is better. One person can move its "
        "mean, so read the median. Others is the median G² from other people's parameters, and p is that of "
        "a sign test of own against others'. MSD is the long-term error in squared percentage points, with "
        f"its Monte Carlo error; lower is better. {SAME_TASK} {DAGGER_NOTE}"
    )
    tables = []
    for rows in split(
        scores_by_model(study["generalization_summary"], study["simulation"]), "group", "method"
    ):
        title = titled("Generalization", rows, "group", "method")
        lesser = rows["method"].iloc[0] != study.methods[-1]
        tables.append(
            TextTable(title, score_cells(rows), labels=3, note=note, file="generalization", folded=lesser)
        )
    return tables


def carry_over_section(study: Study) -> list[Block]:
    caption = (
        "What a person's choices on the source add to the G² of their target, when a joint fit has learnt "
        "from the other people how the tasks relate. Right of the dotted line, knowing the person helps."
    )
    charts = charts_by_group(
        "carry_over", caption, plots.personal, split(study["carry_over"], *PAIR), n_models
    )
    return [*charts, *map(carry_over_table, split(study["carry_over_summary"], "group"))]


def carry_over_table(summary: pd.DataFrame) -> TextTable:
    """Write one group's rows of `carry_over_summary`."""
    note = (
        "Median G² on the target, given the person's choices on the source, and from the other people alone "
        "(Others). Higher is better. A joint fit learnt from those other people how the tasks relate, so "
        "unlike the test of generalization this uses their choices on the target. p is that of a sign test. "
        f"{DAGGER_NOTE}"
    )
    columns = labels(summary, "source", "target")
    columns["Model"] = summary["model"] + daggers(summary)
    columns["Median G²"] = fixed(summary["median"], 1)
    frame = pd.DataFrame(columns | own_against_others(summary))
    title = titled("Prediction from the joint fit", summary, "group")
    return TextTable(title, frame, labels=3, note=note, file="carry_over")
