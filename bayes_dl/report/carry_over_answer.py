"""The opening sentences on what carries over from one task to another."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl.evaluation.estimates.robustness import task_correlations
from bayes_dl.plots.canvas import split
from bayes_dl.report.blocks import Paragraph
from bayes_dl.report.generalization_answer import own_against_others
from bayes_dl.report.phrases import in_group, interval, is_clear, joined
from bayes_dl.report.study import Study, leading, like, ranked, warned


def carry_over_sentences(study: Study) -> list[Paragraph]:
    """From the best joint fit or, without one, from the estimates on each task alone."""
    return list(_from_joint_fits(study)) or list(_from_separate_fits(study))


def between_tasks(study: Study, effects: pd.DataFrame) -> pd.Series:
    """Which of one fit's effects are a parameter's correlation with itself on another task."""
    return effects["term"].isin(task_correlations(study.battery.tasks))


def _from_joint_fits(study: Study) -> Iterator[Paragraph]:
    for comparison in study.comparisons:
        best = ranked(comparison).iloc[0]
        if best["task"] in study.battery.tasks:
            continue
        effects = like(study.valued("effects", "mean"), best, "task", "model")
        if len(effects):
            for own in split(effects[between_tasks(study, effects)], "term"):
                tasks = own["term"].iloc[0].removeprefix("correlation[").removesuffix("]")
                yield Paragraph(_correlations(study, own), _lead(" and ".join(tasks.rsplit(", ", 1)), best))
        for _, row in like(study["carry_over_summary"], best, "model").iterrows():
            text = own_against_others(row, f"choices on {row['source']}", "the other people alone")
            text += f" This uses the others' choices on {row['target']}, unlike the test of generalization."
            yield Paragraph(
                text, f"From {row['source']} to {row['target']}{in_group(row)}, by the joint fit."
            )


def _from_separate_fits(study: Study) -> Iterator[Paragraph]:
    for rows in leading(study["agreement"], "pearson", "group", "first", "second"):
        first = rows.iloc[0]
        source = first.rename({"first": "task"})
        for comparison in (c for c in study.comparisons if len(like(c, source, "task"))):
            if len(own := like(rows, ranked(comparison).iloc[0], "model")):
                yield Paragraph(
                    f"{_correlations(study, own.rename(columns={'pearson': 'mean'}))} Estimation error pulls "
                    "these correlations towards 0, which a joint fit (--joint correlated) avoids.",
                    _lead(joined([first["first"], first["second"]]), own.iloc[0]),
                )


def _lead(tasks: str, fit: pd.Series) -> str:
    return f"Between {tasks}{in_group(fit)}, under {fit['model']}."


def _correlations(study: Study, rows: pd.DataFrame) -> str:
    def listed(chosen: pd.DataFrame) -> str:
        return "; ".join(
            f"{study.named(row.model, row.parameter)}, {interval(row.mean, row.lower, row.upper)}"
            for row in chosen.sort_values("mean", ascending=False, kind="stable").itertuples()
        )

    clear = is_clear(rows)
    kinds = {
        "What carries over, with its correlation:": rows[clear & (rows["mean"] > 0)],
        "What is reversed:": rows[clear & (rows["mean"] < 0)],
        "What is not shown to carry over:": rows[~clear],
    }
    sentences = [f"{words} {listed(chosen)}." for words, chosen in kinds.items() if len(chosen)]
    if warned(rows).any():
        sentences.append("This is provisional: a warning on this fit could change it.")
    return " ".join(sentences)
