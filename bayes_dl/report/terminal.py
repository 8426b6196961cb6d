"""What a comparison and a whole analysis print: a few of the page's columns, and its own answer."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from bayes_dl.display.blocks import Block, Paragraph, TextTable
from bayes_dl.display.numbers import cells, fixed, interval, number, rounded
from bayes_dl.display.rows import PAIR, has_monte_carlo_error, leading, like, ranked, titled
from bayes_dl.evaluation.criteria.registry import CRITERIA, leading_criteria
from bayes_dl.evaluation.estimates.people import determined
from bayes_dl.report.columns import distances
from bayes_dl.report.sections.generalization import score_cells, scores_by_model
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.brief import in_brief
from bayes_dl.report.wording.phrases import METHOD_NAMES, among

RANKING = "how far each model is behind the best"
# So that a table of estimates fits on a line.
LONGEST_MEANING = 45


def _in_words(criterion: str) -> str:
    return CRITERIA[criterion].words


def ranking_table(
    title: str, comparison: pd.DataFrame, criteria: Sequence[str], heading: Callable[[str], str] = str
) -> TextTable:
    """Make a line for each model and a column for each of these criteria that ranks any."""
    columns = {}
    for criterion in _with_results(comparison, criteria):
        rows = comparison[comparison["criterion"] == criterion]
        columns[heading(criterion)] = distances(rows).set_axis(rows["model"])
    if not columns:
        return TextTable(title, pd.DataFrame())
    # The first criterion sets the order.
    frame = pd.concat(columns, axis=1, sort=False).fillna("")
    return TextTable(title, frame.rename_axis("model").reset_index())


def _with_results(comparison: pd.DataFrame, criteria: Sequence[str]) -> list[str]:
    ranking = set(comparison.dropna(subset="delta")["criterion"])
    return [criterion for criterion in criteria if criterion in ranking]


def scores_table(comparison: pd.DataFrame, criteria: Sequence[str]) -> TextTable:
    """Give one model's own scores, since it has no rival to be behind."""
    rows = comparison[comparison["criterion"].isin(criteria)].dropna(subset="value")
    lines = [
        (name, number(value, CRITERIA[name].decimals), CRITERIA[name].better)
        for name, value in zip(rows["criterion"], rows["value"], strict=True)
    ]
    return TextTable("", pd.DataFrame(lines, columns=["criterion", "value", "better"]))


def ranking_key(
    comparison: pd.DataFrame, criteria: Sequence[str], heading: Callable[[str], str] = str
) -> str:
    """Say how to read the tables that `ranking_table` makes of these rows."""
    names_by_question: dict[str, list[str]] = {}
    for name in _with_results(comparison, criteria):
        names_by_question.setdefault(CRITERIA[name].question, []).append(heading(name))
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
    serious = [issue for issue in study.warnings(about_data=False) if issue.is_serious]
    return [
        *_rankings(study),
        *_predictions(study),
        Paragraph(f"Seed {study.seed}. Tables, fits and report.html are in {folder}."),
        Paragraph("The answer, for simulated data:" if study.simulated else "The answer:"),
        *in_brief(study),
        *(Paragraph(str(issue), "Warning:") for issue in (*study.warnings(about_data=True), *serious)),
    ]


def _rankings(study: Study) -> Iterator[Block]:
    """Show each ranking, or the estimates of a model that has no rival, and then the winner's effects."""
    criteria = {method: leading_criteria(method) for method in study.methods}
    contested = [rows for rows in study.comparisons if rows["model"].nunique() > 1]
    if contested:
        shown = [rows[rows["criterion"].isin(criteria[rows["method"].iloc[0]])] for rows in contested]
        yield Paragraph(ranking_key(pd.concat(shown), list(CRITERIA), _in_words))
    for rows in study.comparisons:
        best = ranked(rows).iloc[0]
        if rows["model"].nunique() > 1:
            title = (
                f"{titled('Ranking', rows, 'group', 'task')} ({METHOD_NAMES[best['method']]} fit): {RANKING}"
            )
            yield ranking_table(title, rows, criteria[best["method"]], _in_words)
        else:
            yield _estimates(study, rows)
        effects = like(study.valued("effects", "mean"), best, "task", "method", "model")
        if len(effects):
            title = (
                f"Effects under {best['model']}, on the latent scale with 95% intervals (more in "
                "effects.csv):"
            )
            yield TextTable(title, rounded(effect_rows(effects)), labels=2)


def _estimates(study: Study, comparison: pd.DataFrame) -> TextTable:
    """Give the population's medians or, without a hierarchical fit, those of people's own estimates."""
    fit = comparison.iloc[0]
    if fit["method"] == "hierarchical":
        rows = like(study["population"], fit, "task", "model")
        medians = {
            "median [95% interval]": cells(
                interval, rows, "median", "median_lower", "median_upper", decimals=3
            )
        }
    else:
        people = determined(like(study["parameters"], fit, "task", "method", "model"))
        quartiles = people.groupby("parameter", sort=False)["estimate"].quantile([0.25, 0.5, 0.75]).unstack()
        rows = quartiles.set_axis(["lower_quartile", "median", "upper_quartile"], axis=1).reset_index()
        medians = {"median": fixed(rows["median"], 3)}
    parameters = study.models[fit["model"]].parameters
    columns = {
        "parameter": rows["parameter"],
        "meaning": [
            textwrap.shorten(parameters[name].meaning, LONGEST_MEANING, placeholder=" ...")
            for name in rows["parameter"]
        ],
        **medians,
        "middle half of people": fixed(rows["lower_quartile"], 3) + " to " + fixed(rows["upper_quartile"], 3),
    }
    title = titled(f"Estimates under {fit['model']}", comparison, "group", "task")
    return TextTable(f"{title} ({METHOD_NAMES[fit['method']]} fit)", pd.DataFrame(columns), labels=2)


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
