"""What a comparison and a whole analysis print: a few of the page's columns, and its own answer."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from bayes_dl.data.trials import task_name
from bayes_dl.display.blocks import Block, Paragraph, TextTable
from bayes_dl.display.numbers import rounded
from bayes_dl.display.rows import PAIR, has_monte_carlo_error, leading, like, ranked
from bayes_dl.errors import count
from bayes_dl.evaluation.criteria.registry import CRITERIA, leading_criteria
from bayes_dl.report.columns import distances
from bayes_dl.report.sections.answer import short_answer
from bayes_dl.report.sections.generalization import score_cells, scores_by_model
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.phrases import among

RANKING = "how far each model is behind the best"


def ranking_table(title: str, comparison: pd.DataFrame, criteria: Sequence[str]) -> TextTable:
    """Make a line for each model and a column for each of these criteria that ranks any."""
    columns = {}
    for criterion in _with_results(comparison, criteria):
        rows = comparison[comparison["criterion"] == criterion]
        columns[criterion] = distances(rows).set_axis(rows["model"])
    if not columns:
        return TextTable(title, pd.DataFrame())
    # The first criterion sets the order.
    frame = pd.concat(columns, axis=1, sort=False).fillna("")
    return TextTable(title, frame.rename_axis("model").reset_index())


def _with_results(comparison: pd.DataFrame, criteria: Sequence[str]) -> list[str]:
    ranking = set(comparison.dropna(subset="delta")["criterion"])
    return [criterion for criterion in criteria if criterion in ranking]


def ranking_key(comparison: pd.DataFrame, criteria: Sequence[str]) -> str:
    """Say how to read the tables that `ranking_table` makes of these rows."""
    names_by_question: dict[str, list[str]] = {}
    for name in _with_results(comparison, criteria):
        names_by_question.setdefault(CRITERIA[name].question, []).append(name)
    if not names_by_question:
        return ""
    asked = "; ".join(f"{question} ({', '.join(names)})" for question, names in names_by_question.items())
    key = f"The criteria ask how well a model {asked}. In brackets is the standard error over participants"
    behind = comparison[comparison["criterion"].isin(criteria) & (comparison["delta"] > 0)]
    if has_monte_carlo_error(behind).any():
        return f"{key}, or after MC the error of the computation alone."
    return f"{key}."


def effect_rows(effects: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows and columns of `effects` that are printed: differences, slopes and correlations."""
    columns = ["parameter", "term", "mean", "lower", "upper", "p_positive", "bayes_factor"]
    rows = effects[effects["kind"] != "level"]
    if rows["p_positive"].isna().all():
        # Without a hierarchical fit there is only the mean of people's own estimates, and its interval.
        columns = ["parameter", "term", "mean", "lower", "upper"]
    return rows[columns]


def analysis_blocks(study: Study, folder: Path) -> list[Block]:
    """Make what an analysis prints. It ends with the answer, and the warnings that bear on it."""
    on_results = study.warnings(about_data=False)
    serious = [issue for issue in on_results if issue.is_serious]
    n_lesser = len(on_results) - len(serious)
    blocks = [*_rankings(study), *_predictions(study)]
    blocks.append(Paragraph(f"Seed {study.seed}. Tables, fits and report.html are in {folder}."))
    if n_lesser:
        blocks.append(Paragraph(f"The report lists {count(n_lesser, 'lesser caution')}."))
    blocks.append(Paragraph("The answer, for simulated data:" if study.simulated else "The answer:"))
    blocks += short_answer(study)
    blocks += [Paragraph(str(issue), "Warning:") for issue in (*study.warnings(about_data=True), *serious)]
    return blocks


def _rankings(study: Study) -> Iterator[Block]:
    """Show the rankings that the answer rests on, each with its winner's effects."""
    if not study.comparisons:
        return
    criteria = {method: leading_criteria(method) for method in study.methods}
    shown = [rows[rows["criterion"].isin(criteria[rows["method"].iloc[0]])] for rows in study.comparisons]
    yield Paragraph(ranking_key(pd.concat(shown), list(CRITERIA)))
    for rows in study.comparisons:
        best = ranked(rows).iloc[0]
        title = f"Fit on {task_name(best['task'])}{among(Scope.of(best))} ({best['method']}): {RANKING}"
        yield ranking_table(title, rows, criteria[best["method"]])
        effects = like(study.valued("effects", "mean"), best, "task", "method", "model")
        if len(effects):
            title = (
                f"Effects under {best['model']}, on the latent scale with 95% intervals (more in "
                "effects.csv):"
            )
            yield TextTable(title, rounded(effect_rows(effects)), labels=2)


def _predictions(study: Study) -> Iterator[Block]:
    summary = study["generalization_summary"]
    if summary.empty:
        return
    scores = scores_by_model(summary, study["simulation"])
    for rows in leading(scores[scores["source"] != scores["target"]], "median", *PAIR):
        first = rows.iloc[0]
        title = (
            f"Predicting {first['target']} from {first['source']}{among(Scope.of(first, 'source'))} "
            f"({first['method']}): G² scores each next {'choice' if study.of_choices_alone else 'response'} "
            "(higher is better), and MSD a whole run (lower is better). Others is the median G² from other "
            "people's parameters."
        )
        columns = ["Model", "Median G²", "Others", "% above chance", "MSD (MC error)"]
        yield TextTable(title, score_cells(rows)[columns])
