"""The report's outline. A section with nothing to show is left out."""

from collections.abc import Sequence

import pandas as pd

from bayes_dl.data.trials import on_tasks, task_name
from bayes_dl.errors import count
from bayes_dl.evaluation.estimates.summaries import piled_sentences
from bayes_dl.plots.canvas import place, split
from bayes_dl.plots.weights import model_weights
from bayes_dl.report import charts, estimate_tables, model_tables, study_tables
from bayes_dl.report.blocks import Block, Bullets, Paragraph, Section
from bayes_dl.report.carry_over_answer import carry_over_sentences
from bayes_dl.report.counterparts import counterparts
from bayes_dl.report.fit_answer import disagreement, fit_sentences, rule_sentence
from bayes_dl.report.generalization_answer import (
    fit_against_generalization,
    generalization_sentences,
    transfers,
)
from bayes_dl.report.groups import charts as group_charts
from bayes_dl.report.groups import tables as group_tables
from bayes_dl.report.groups.answer import effect_sentences
from bayes_dl.report.methods import GENERALIZATION_PAPER, methods
from bayes_dl.report.phrases import METHOD_NAMES, in_group, joined
from bayes_dl.report.populations import mixture_answer, mixture_section
from bayes_dl.report.study import Study, leading

WARNINGS_ON_TOP = 4


def headline(study: Study) -> str:
    people, models = count(len(study.battery.participants), "participant"), count(len(study.models), "model")
    ways = joined(METHOD_NAMES[method] for method in study.run["methods"])
    return f"{people}{on_tasks(study.battery.tasks, joined)} · {models} · {ways} fits"


def sections(study: Study) -> list[Section]:
    assigned = _own_evidence(study)
    outline: dict[tuple[str, str], Sequence[Block]] = {
        ("answer", "The answer"): _answer(study),
        ("effects", "Effects"): [
            *group_charts.posteriors(study),
            *group_tables.medians(study),
            *group_charts.effects(study),
            *group_tables.effects(study),
        ],
        ("robustness", "Whether the effects hold"): [
            *group_charts.rivals(study),
            *group_tables.rivals(study),
            *group_charts.priors(study),
            *group_tables.priors(study),
        ],
        ("data", "Data and behaviour"): [
            *study_tables.data(study),
            *group_tables.participants(study),
            *_bullets("How the files were read", _reading_notes(study)),
            *group_charts.behaviour(study),
            *charts.behaviour(study),
            *study_tables.behaviour(study),
        ],
        ("criteria", "All criteria"): [*model_tables.comparison(study), *model_tables.sensitivity(study)],
        ("families", "Rules as families"): _introduced(
            "Models that share a rule form a family. Individual fits ask which rule is the most common among "
            "people; hierarchical fits ask which rule is best if everyone follows the same one.",
            charts.families(study),
        ),
        ("people", "Who follows which model"): [
            *charts.best_models(assigned),
            *model_tables.selection(study),
            *model_tables.assignments(assigned),
        ],
        ("mixture", "A mixture of models"): mixture_section(study),
        ("parameters", "Parameters"): [
            *charts.parameters(study),
            *charts.population(study),
            *estimate_tables.population(study),
            *estimate_tables.agreement(study),
        ],
        ("counterparts", "Across tasks"): counterparts(study),
        ("generalization", "Generalization"): _introduced(
            "Parameters that were estimated on the source task predict the same people on the target task.",
            [*charts.generalization(study), *model_tables.generalization(study)] if transfers(study) else [],
        ),
        ("carry-over", "What carries over"): [*charts.carry_over(study), *model_tables.carry_over(study)],
        ("checks", "Predictive checks"): [
            *_bullets("What the models miss", _misses(study)),
            *charts.predictive(study),
        ],
        ("paper", "Tables as in Ahn et al."): _introduced(
            f"These results, in the layout of: {GENERALIZATION_PAPER}",
            estimate_tables.paper(study),
        ),
        ("diagnostics", "Diagnostics"): [
            *_bullets("All warnings", study.warnings if len(study.warnings) > WARNINGS_ON_TOP else []),
            *study_tables.diagnostics(study),
            *study_tables.notes(study),
        ],
        ("methods", "Methods"): [*methods(study), *study_tables.priors(study)],
    }
    return [Section(anchor, title, blocks) for (anchor, title), blocks in outline.items() if blocks]


def short_answer(study: Study) -> list[str]:
    """The first sentences of the answer, as plain text."""
    fits = [fit_sentences(study, comparison) for comparison in study.comparisons]
    predictions = [generalization_sentences(study, rows)[0] for rows in transfers(study)]
    return [
        *([f"{p.lead} {p.text}" for p in fits] or ["No fit gave a result."]),
        *(f"{p.lead} {p.text}" for p in effect_sentences(study)),
        *mixture_answer(study),
        *map(rule_sentence, split(study["families"], "group", "task")),
        *(f"{p.lead} {p.text}" for p in (*predictions, *carry_over_sentences(study))),
    ]


def _answer(study: Study) -> list[Block]:
    fits = [fit_sentences(study, comparison) for comparison in study.comparisons]
    pairs = transfers(study)
    agreements = [
        *map(disagreement, split(study["comparison"], "group", "task")),
        *(fit_against_generalization(study, rows) for rows in pairs),
    ]
    return [
        *_bullets("Which model fits", [*fits] or ["No fit gave a result."]),
        *_bullets("Which effects are clear", effect_sentences(study)),
        *charts.comparison(study),
        *_bullets("Whether people follow different models", mixture_answer(study)),
        *_bullets(
            "Which rules the evidence favours",
            [rule_sentence(r) for r in split(study["families"], "group", "task")],
        ),
        *_bullets("Where a median misleads", _piled(study)),
        *_bullets("Which model generalizes", [p for r in pairs for p in generalization_sentences(study, r)]),
        *_bullets("What carries over between tasks", carry_over_sentences(study)),
        *_bullets("Whether the criteria agree", [text for text in agreements if text]),
        *_cautions(study),
    ]


def _reading_notes(study: Study) -> list[str]:
    battery = study.battery
    return [battery.prefix(part) + note for part in battery.parts for note in part.notes]


def _piled(study: Study) -> list[Paragraph]:
    found = []
    for rows in study.of_best(study["population"]):
        if sentences := piled_sentences(rows):
            first = rows.iloc[0]
            lead = f"On {task_name(first['task'])}{in_group(first)}, under {first['model']}."
            found.append(Paragraph(" ".join(sentences), lead))
    return found


def _cautions(study: Study) -> list[Block]:
    """Sorted by what they mean for the answer. None of the serious ones is left to Diagnostics."""
    lesser = [text for text in study.warnings if text not in (*study.serious, *study.suspicions)]
    lead = "Warnings on the fits, which could change the answer"
    blocks: list[Block] = [Bullets(lead, study.serious or ["No check raised one."], bool(study.serious))]
    if study.suspicions:
        lead = "Check these in your data, since the answer rests on them"
        blocks.append(Bullets(lead, _first_few(study.suspicions), alert=True))
    return blocks + _bullets("Other cautions, which do not change which model fits best", _first_few(lesser))


def _first_few(warnings: Sequence[str]) -> list[str]:
    shown = list(warnings[:WARNINGS_ON_TOP])
    if rest := len(warnings) - len(shown):
        shown.append(f"Diagnostics lists {count(rest, 'more warning')}.")
    return shown


def _misses(study: Study) -> list[str]:
    found = []
    checks = (study.valued(name, "observed") for name in ("predictive", "predictive_groups"))
    for fit in (fit for table in checks for fit in study.of_best(table)):
        for rows in split(fit, "played", "covariate", "subgroup"):
            outside = ~rows["observed"].between(rows["lower"], rows["upper"])
            tallies = outside.groupby(rows["mode"], sort=False).agg(["sum", "size"])
            counts = joined(f"{missed} of {total} ({mode})" for mode, missed, total in tallies.itertuples())
            where = place(rows, "group", "task", "played", "model", "subgroup")
            found.append(f"{where}: of the observed points, {counts} lie outside their 95% interval.")
    return found


def _own_evidence(study: Study) -> list[pd.DataFrame]:
    """For each task with models to choose from, the participants' rows that they are best assigned by."""
    table = study["participants"]
    if table.empty:
        return []
    # A hierarchical fit gives nobody an evidence of their own, so it serves only if there is no other.
    unpooled = table[table["method"] != "hierarchical"]
    parts = leading(unpooled if len(unpooled) else table, "bic", "group", "task")
    return [rows for rows in parts if model_weights(rows).shape[1] > 1]


def _bullets(lead: str, items: Sequence[str | Paragraph]) -> list[Block]:
    return [Bullets(lead, items)] if items else []


def _introduced(text: str, blocks: Sequence[Block]) -> list[Block]:
    return [Paragraph(text), *blocks] if blocks else []
