"""The opening section: every verdict in words, and the warnings that bear on them."""

from collections.abc import Sequence

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, Paragraph, bullets
from bayes_dl.display.rows import ranked, split
from bayes_dl.errors import Issue, count
from bayes_dl.report.charts import charts_by_group, n_models
from bayes_dl.report.sections.mixture import mixture_answer
from bayes_dl.report.sections.parameters import range_findings
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import (
    carry_over_verdicts,
    generalization_verdicts,
    joint_predictions,
)
from bayes_dl.report.verdicts.effects import effects_verdicts
from bayes_dl.report.verdicts.fit import criteria_verdicts, fit_verdicts
from bayes_dl.report.verdicts.rules import rule_verdicts
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.across_tasks import (
    carry_over_paragraph,
    fit_against_generalization,
    generalization_paragraphs,
    joint_prediction_paragraph,
    short_term_paragraph,
)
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
    return [
        *bullets("Which model fits", _fits(study)),
        *bullets("Which effects are clear", _effects(study)),
        *_ranking_charts(study),
        *bullets("Whether people follow different models", mixture_answer(study)),
        *bullets("Which rules the evidence favours", _rules(study)),
        *bullets("Where a median misleads", range_findings(study)),
        *bullets("Which model generalizes", [p for v in predictions for p in generalization_paragraphs(v)]),
        *bullets("What carries over between tasks", _carry_over(study)),
        *bullets("Whether the criteria agree", agreements),
        *_cautions(study),
    ]


def short_answer(study: Study) -> list[Paragraph]:
    """Return the main paragraphs of the answer, with which the terminal ends."""
    return [
        *_fits(study),
        *_effects(study),
        *mixture_answer(study),
        *_rules(study),
        *range_findings(study),
        *map(short_term_paragraph, generalization_verdicts(study)),
        *_carry_over(study),
    ]


def _fits(study: Study) -> list[Paragraph]:
    paragraphs = [fit_paragraph(verdict) for verdict in fit_verdicts(study)]
    apart = dict.fromkeys(issue.text for issue in study.issues if issue.code == RANKED_APART)
    return [*map(Paragraph, apart), *paragraphs] or [Paragraph("No fit gave a result.")]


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


def _ranking_charts(study: Study) -> list[Chart]:
    caption = (
        "How far each model is behind the best; shorter is better. Lines show the standard error over "
        "participants or, for a hierarchical log evidence, the Monte Carlo error."
    )
    parts = [rows for rows in study.comparisons if len(ranked(rows)) > 1]
    return charts_by_group("comparison", caption, plots.comparison, parts, n_models)


def _cautions(study: Study) -> list[Block]:
    """Sort the warnings by what they mean for the answer."""
    on_results = study.warnings(about_data=False)
    serious = [str(issue) for issue in on_results if issue.is_serious]
    lesser = [issue for issue in on_results if not issue.is_serious]
    on_data = _first_few(study.warnings(about_data=True))
    heading = "Warnings on the fits, which could change the answer"
    return [
        *bullets(heading, serious or ["No check raised one."], alert=bool(serious)),
        *bullets("Check these in your data, since the answer rests on them", on_data, alert=True),
        *bullets("Other cautions", _first_few(lesser)),
    ]


def _first_few(issues: Sequence[Issue]) -> list[str]:
    """No serious warning is ever left to Diagnostics."""
    n_shown = max(LESSER_WARNINGS_SHOWN, sum(issue.is_serious for issue in issues))
    texts = [str(issue) for issue in issues[:n_shown]]
    if len(issues) > n_shown:
        texts.append(f"Diagnostics lists {count(len(issues) - n_shown, 'more warning')}.")
    return texts
