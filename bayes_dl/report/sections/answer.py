"""The opening section: a few lines, the warnings on them, the rankings, and every verdict folded below."""

from collections.abc import Sequence

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, Paragraph, TextTable, bullets
from bayes_dl.display.numbers import bayes_factor, cells
from bayes_dl.display.rows import ranked, split, titled
from bayes_dl.errors import Issue, count
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.report.charts import charts_by_group, n_models
from bayes_dl.report.columns import DAGGER_NOTE, daggers, distances
from bayes_dl.report.sections.mixture import mixture_answer
from bayes_dl.report.sections.parameters import range_findings
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import (
    carry_over_verdicts,
    generalization_verdicts,
    joint_predictions,
)
from bayes_dl.report.verdicts.effects import effects_verdicts
from bayes_dl.report.verdicts.fit import criteria_verdicts, fit_verdicts, ranking_of
from bayes_dl.report.verdicts.rules import rule_verdicts
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.across_tasks import (
    carry_over_paragraph,
    fit_against_generalization,
    generalization_paragraphs,
    joint_prediction_paragraph,
)
from bayes_dl.report.wording.brief import in_brief
from bayes_dl.report.wording.effects import effects_paragraphs
from bayes_dl.report.wording.fit import criteria_sentences, fit_paragraph, rule_sentences

# Of the warnings that are not serious, the answer shows this many of each kind, and Diagnostics the rest.
LESSER_WARNINGS_SHOWN = 4
# The note that models of different responses are no rivals, without which two winners would be a puzzle.
RANKED_APART = "ranked_apart"


def answer_section(study: Study) -> list[Block]:
    predictions = generalization_verdicts(study)
    agreements = [criteria_sentences(verdict) for verdict in criteria_verdicts(study)]
    agreements += [fit_against_generalization(v) for v in predictions if v.short_term.is_contested]
    details: dict[str, Sequence[Paragraph | str]] = {
        "Which model fits, in detail": _fits(study),
        "Which effects are clear": _effects(study),
        "Whether people follow different models": mixture_answer(study),
        "Which rules the evidence favours": _rules(study),
        "Where a median misleads": range_findings(study),
        "Which model generalizes": [text for v in predictions for text in generalization_paragraphs(v)],
        "What carries over between tasks": _carry_over(study),
        "Whether the criteria agree": agreements,
        "Lesser cautions": _first_few([i for i in study.warnings(about_data=False) if not i.is_serious]),
    }
    return [
        *bullets("In brief", in_brief(study)),
        *_alerts(study),
        *(_ranking_table(study, rows) for rows in study.comparisons if len(ranked(rows)) > 1),
        *_ranking_charts(study),
        *(block for heading, texts in details.items() for block in bullets(heading, texts, folded=True)),
    ]


def _fits(study: Study) -> list[Paragraph]:
    paragraphs = [fit_paragraph(verdict) for verdict in fit_verdicts(study)]
    apart = dict.fromkeys(issue.text for issue in study.issues if issue.code == RANKED_APART)
    return [*map(Paragraph, apart), *paragraphs]


def _effects(study: Study) -> list[Paragraph]:
    return [
        paragraph for verdict in effects_verdicts(study) for paragraph in effects_paragraphs(study, verdict)
    ]


def _rules(study: Study) -> list[Paragraph]:
    paragraphs = []
    for rows in split(study["families"], "group", "task"):
        paragraphs.append(Paragraph(rule_sentences(Scope.of(rows.iloc[0]), rule_verdicts(rows))))
    return paragraphs


def _carry_over(study: Study) -> list[Paragraph]:
    correlations = [carry_over_paragraph(study, verdict) for verdict in carry_over_verdicts(study)]
    return [*correlations, *map(joint_prediction_paragraph, joint_predictions(study))]


def _ranking_table(study: Study, comparison: pd.DataFrame) -> TextTable:
    """Say what each model is, and how it stands."""
    order = ranked(comparison)
    ranking = ranking_of(order)
    models = [study.models[label] for label in order["model"]]
    standings = dict.fromkeys(ranking.close_rivals, "not distinguishable") | {ranking.winner: "first"}
    columns = {
        "Model": order["model"] + daggers(order),
        "What it is": [", ".join(model.titles.values()) for model in models],
        "Standing": [standings.get(label, "behind") for label in order["model"]],
        "Parameters": [str(len(model.parameters)) for model in models],
        f"Behind in {CRITERIA[ranking.criterion].words}": distances(order),
        "Bayes factor against it": cells(bayes_factor, order, "bayes_factor").where(order["delta"] > 0, ""),
    }
    note = (
        "In brackets is the standard error over participants, or after MC the Monte Carlo error. "
        f"{DAGGER_NOTE if daggers(order).any() else ''}"
    )
    title = titled("Ranking", comparison, "group", "task")
    return TextTable(title, pd.DataFrame(columns), labels=3, note=note, file="ranking", term_columns=[2])


def _ranking_charts(study: Study) -> list[Chart]:
    caption = (
        "How far each model is behind the best; shorter is better. Lines show the standard error over "
        "participants or, for a hierarchical log evidence, the Monte Carlo error."
    )
    parts = [rows for rows in study.comparisons if len(ranked(rows)) > 1]
    return charts_by_group("comparison", caption, plots.comparison, parts, n_models)


def _alerts(study: Study) -> list[Block]:
    """Show the warnings on which the answer may hang."""
    serious = [str(issue) for issue in study.warnings(about_data=False) if issue.is_serious]
    on_data = _first_few(study.warnings(about_data=True))
    return [
        *bullets("Warnings on the fits, which could change the answer", serious, alert=True),
        *bullets("Check these in your data, since the answer rests on them", on_data, alert=True),
    ]


def _first_few(issues: Sequence[Issue]) -> list[str]:
    """No serious warning is ever left to Diagnostics."""
    n_shown = max(LESSER_WARNINGS_SHOWN, sum(issue.is_serious for issue in issues))
    texts = [str(issue) for issue in issues[:n_shown]]
    if len(issues) > n_shown:
        texts.append(f"Diagnostics lists {count(len(issues) - n_shown, 'more warning')}.")
    return texts
