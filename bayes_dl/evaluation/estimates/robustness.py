"""Whether an effect holds under other priors and under rival models, and its average over the models."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.errors import Issue, Severity
from bayes_dl.evaluation import table_spec
from bayes_dl.evaluation.estimates.effects import (
    EFFECT_PARAMETER,
    EFFECTS,
    KIND,
    TERM,
    WHAT_IT_IS,
    Effect,
    EffectRow,
    Kind,
    effect_rows,
)
from bayes_dl.evaluation.table_spec import INTERVAL, Column, TableSpec, row_issues
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.thorough import RefitEffect

# What a row shows: one model under its own priors, under narrower or wider ones, or the models' average.
MODEL = "model"
PRIOR = "prior"
AVERAGE = "average"
# A model with less weight than this is left out of an average.
NEGLIGIBLE = 1e-6
# The columns of the table of effects that are repeated here, and that a fit keeps of its refits.
FIGURES = (
    "mean",
    "lower",
    "upper",
    "p_positive",
    "natural_mean",
    "natural_lower",
    "natural_upper",
    "bayes_factor",
)


class Question(NamedTuple):
    """Models ask the same one if they have the term, on a parameter of the same name, meaning and scale."""

    parameter: str
    meaning: str
    term: str
    scales: tuple[Any, ...]


class Summary(NamedTuple):
    """Some of `FIGURES` by name, and the reasons to doubt them."""

    figures: Mapping[str, float]
    issues: Sequence[Issue] = ()


class Answer(NamedTuple):
    """One model's answer to a question: the effect's draws, and its summary by the width of the priors."""

    effect: Effect
    by_width: Mapping[float, Summary]


@dataclass(frozen=True, eq=False)
class _Row:
    task: str
    responses: str
    meaning: str
    effect: Effect
    averaged_with: str
    variant: str
    figures: Mapping[str, float]
    issues: Sequence[Issue]
    model: str | None = None
    prior_width: float = 1.0
    weight: float = math.nan


def _figure(name: str) -> Column:
    return Column(name, EFFECTS.meaning(name), lambda row: row.figures.get(name, math.nan))


ROBUSTNESS = TableSpec(
    "robustness",
    "A row per effect under each model, under other priors, and averaged over the models.",
    (
        table_spec.TASK,
        EFFECT_PARAMETER,
        table_spec.MEANING,
        TERM,
        Column("variant", f"{MODEL} for one model, {PRIOR} for it under other priors, or {AVERAGE}."),
        table_spec.MODEL,
        Column("prior_width", "What every prior's scale was multiplied by."),
        Column("weight", "The model's posterior probability among those that have the effect."),
        *(_figure(name) for name in FIGURES),
        Column("averaged_with", "The models that have the effect."),
        table_spec.WARNING,
        KIND,
        *WHAT_IT_IS,
        table_spec.RESPONSES,
        table_spec.STATUS,
    ),
)


def _compared_effects(record: FitRecord) -> Iterator[tuple[EffectRow, dict[str, float]]]:
    """Yield every effect that is a difference or a correlation, with its figures."""
    if record.phi is None:
        return
    columns = [column for column in EFFECTS.columns if column.name in FIGURES]
    for row in effect_rows(record, ""):
        if row.effect.kind != Kind.LEVEL:
            yield row, {column.name: float(column.cells(row)) for column in columns}


def refit_effects(refit: FitRecord) -> tuple[RefitEffect, ...]:
    """Give what a fit keeps of the effects in its refit under priors of another width."""
    return tuple(
        RefitEffect(row.effect.parameter, row.effect.term, **figures, issues=row.issues)
        for row, figures in _compared_effects(refit)
    )


def answers(record: FitRecord) -> dict[Question, Answer]:
    """Give one fit's answers, under its own priors and under those of any refits that it keeps."""
    found = {}
    for row, figures in _compared_effects(record):
        effect = row.effect
        by_width = {1.0: Summary(figures, row.issues)}
        for refit in record.thorough.refits or ():
            for kept in refit.effects:
                if (kept.parameter, kept.term) == (effect.parameter, effect.term):
                    kept_figures = {name: getattr(kept, name) for name in FIGURES}
                    by_width[refit.width] = Summary(kept_figures, kept.issues or row_issues(record))
        found[_question(record.problem, effect)] = Answer(effect, by_width)
    return found


def _question(problem: Problem, effect: Effect) -> Question:
    parameters = problem.definition.parameters
    involved = [parameters[effect.parameter]]
    if effect.kind == Kind.CORRELATION and not effect.between_tasks:
        # How two parameters go together depends on which others they share the work with.
        involved = list(parameters.values())
    scales = tuple((p.meaning, p.range, p.link, p.scale) for p in involved)
    return Question(effect.parameter, parameters[effect.parameter].meaning, effect.term, scales)


def robustness_table(
    task: str,
    responses: str,
    by_model: Mapping[str, Mapping[Question, Answer]],
    log_evidence: Mapping[str, float],
    doubtful: Collection[str] = (),
    issues: Sequence[Issue] = (),
) -> pd.DataFrame:
    """Set each effect side by side under all the models that have it, the best model first.

    Args:
        doubtful: The models whose fit or evidence has a warning.
        issues: About the comparison as a whole. They go in every row.
    """
    order = sorted(by_model, key=lambda label: -np.nan_to_num(log_evidence[label], nan=-np.inf))
    rows = []
    for question in dict.fromkeys(question for label in order for question in by_model[label]):
        asked = {label: by_model[label][question] for label in order if question in by_model[label]}
        shared = (task, responses, question.meaning, next(iter(asked.values())).effect, ", ".join(asked))
        # A missing evidence makes every weight NaN: the model that lacks it might be the best.
        weights = special.softmax([log_evidence[label] for label in asked])
        for (label, answer), weight in zip(asked.items(), weights, strict=True):
            for width, (figures, doubts) in answer.by_width.items():
                if width == 1:
                    rows.append(_Row(*shared, MODEL, figures, [*doubts, *issues], label, weight=weight))
                else:
                    rows.append(_Row(*shared, PRIOR, figures, [*doubts, *issues], label, width))
        if len(asked) > 1:
            average = _average([answer.effect for answer in asked.values()], weights)
            doubts = list(_doubts_of_average(list(asked), order[0], log_evidence, doubtful))
            rows.append(_Row(*shared, AVERAGE, average, [*doubts, *issues]))
    return ROBUSTNESS.from_rows(rows)


def _doubts_of_average(
    asked: list[str], best: str, log_evidence: Mapping[str, float], doubtful: Collection[str]
) -> Iterator[Issue]:
    if lacking := [label for label in asked if np.isnan(log_evidence[label])]:
        text = f"Not averaged, for lack of an evidence for {', '.join(lacking)}."
        yield Issue("not_averaged", Severity.WARNING, text)
    elif unsure := [label for label in asked if label in doubtful]:
        text = f"The fit or the evidence of {', '.join(unsure)} has a warning."
        yield Issue("average_doubtful", Severity.WARNING, text)
    if best not in asked and not np.isnan(log_evidence[best]):
        text = f"The best model, {best}, has no such effect, so this average is over worse models only."
        yield Issue("average_lacks_best", Severity.WARNING, text)


def _average(effects: list[Effect], weights: Array) -> dict[str, float]:
    """Summarise the mixture of the models' posteriors (Hoeting, Madigan, Raftery & Volinsky 1999)."""
    if np.isnan(weights).any():
        return {}
    counted = [
        (effect, weight) for effect, weight in zip(effects, weights, strict=True) if weight > NEGLIGIBLE
    ]
    each = np.concatenate(
        [np.full(effect.latent.size, weight / effect.latent.size) for effect, weight in counted]
    )
    latent = np.concatenate([effect.latent.ravel() for effect, _ in counted])
    natural = np.concatenate([effect.natural.ravel() for effect, _ in counted])
    found = {"p_positive": min(1.0, float(each @ (latent > 0)))}
    for prefix, values in {"": latent, "natural_": natural}.items():
        # Interpolated as np.quantile does, so that a model with all the weight gives its own interval.
        order = values.argsort()
        before = each[order].cumsum() - each[order]
        lower, upper = np.interp(INTERVAL, before / before[-1], values[order])
        found |= {f"{prefix}mean": each @ values, f"{prefix}lower": lower, f"{prefix}upper": upper}
    return found
