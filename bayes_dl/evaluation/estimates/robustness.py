"""Whether an effect holds under other priors and under rival models, and its average over the models."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.evaluation.estimates.effects import (
    EffectDraws,
    correlation_draws,
    effect_draws,
    effects_table,
    spread_draws,
)
from bayes_dl.evaluation.estimates.summaries import INTERVAL, fit_warning
from bayes_dl.inference.record import FitRecord, Problem

# What a row shows: one model under its own priors, under narrower or wider ones, or the models' average.
MODEL, PRIOR, AVERAGE = "model", "prior", "average"
NEGLIGIBLE = 1e-6
FIGURES = [
    *("mean", "lower", "upper", "p_positive"),
    *("natural_mean", "natural_lower", "natural_upper", "bayes_factor"),
]
COLUMNS = [
    *("task", "parameter", "meaning", "term", "variant", "model", "prior_width", "weight"),
    *(*FIGURES, "averaged_with", "warning"),
]


class Question(NamedTuple):
    """Models ask the same one if they have the term, on a parameter of the same name, meaning and scale."""

    parameter: str
    meaning: str
    term: str
    scales: tuple[Any, ...]


class Answer(NamedTuple):
    """One model's: its figures by prior width, and its draws as (latent and natural, draw)."""

    by_width: dict[float, dict[str, Any]]
    draws: Array


def _key(parameter: str, term: str, figure: str, width: float) -> str:
    return f"{figure} of {term} on {parameter}@{width}"


def refit_totals(refit: FitRecord, width: float) -> dict[str, float]:
    """What a fit keeps of the effects in its refit under priors of another width."""
    rows = effects_table(refit, "").query("kind != 'level'").assign(warned=lambda t: t["warning"] != "")
    return {
        _key(row["parameter"], row["term"], figure, width): float(row[figure])
        for row in rows.to_dict("records")
        for figure in (*FIGURES, "warned")
    }


def answers(record: FitRecord, widths: tuple[float, ...]) -> dict[Question, Answer]:
    """Those of one fit, with what `refit_totals` kept for these prior widths."""
    if record.phi is None:
        return {}
    table, found = effects_table(record, "").set_index(["parameter", "term"]), {}
    sources = (effect_draws, spread_draws, correlation_draws)
    for effect in (effect for source in sources for effect in source(record.problem, record.phi)):
        if effect.kind == "level":
            continue
        name, term = effect.parameter, effect.term
        by_width = {1.0: table.loc[(name, term), [*FIGURES, "warning"]].to_dict()}
        for width in widths:
            if (warned := record.totals.get(_key(name, term, "warned", width))) is not None:
                by_width[width] = {f: record.totals[_key(name, term, f, width)] for f in FIGURES}
                doubt = "The fit under these priors did not converge, or its Bayes factor is imprecise."
                by_width[width]["warning"] = doubt if warned else fit_warning(record)
        draws = np.stack([effect.latent.ravel(), effect.natural.ravel()])
        found[_question(record.problem, effect)] = Answer(by_width, draws)
    return found


def task_correlations(tasks: Sequence[str]) -> list[str]:
    """The terms of a parameter's correlation with itself on another task."""
    return [f"correlation[{first}, {second}]" for first, second in itertools.permutations(tasks, 2)]


def _question(problem: Problem, effect: EffectDraws) -> Question:
    parameters = problem.definition.parameters
    involved = [parameters[effect.parameter]]
    if effect.kind == "correlation" and effect.term not in task_correlations(problem.trials.tasks):
        # The term names a second parameter only in its text, so all of them have to mean the same.
        involved = list(parameters.values())
    scales = tuple((p.meaning, p.range, p.link, p.scale) for p in involved)
    return Question(effect.parameter, parameters[effect.parameter].meaning, effect.term, scales)


def robustness_table(
    task: str,
    by_model: Mapping[str, Mapping[Question, Answer]],
    log_evidence: Mapping[str, float],
    doubtful: Mapping[str, bool],
) -> pd.DataFrame:
    """`weight` is a model's posterior probability among those that ask the question, from equal priors."""
    order = sorted(by_model, key=lambda label: -np.nan_to_num(log_evidence[label], nan=-np.inf))
    rows = []
    for question in dict.fromkeys(question for label in order for question in by_model[label]):
        asked = {label: by_model[label][question] for label in order if question in by_model[label]}
        keys = {"task": task, **question._asdict(), "averaged_with": ", ".join(asked)}
        # A missing evidence makes every weight NaN: the model that lacks it might be the best.
        weights = special.softmax([log_evidence[label] for label in asked])
        for (label, answer), weight in zip(asked.items(), weights, strict=True):
            for width, figures in answer.by_width.items():
                variant = {"variant": MODEL, "weight": weight} if width == 1 else {"variant": PRIOR}
                rows.append(keys | variant | {"model": label, "prior_width": width} | figures)
        if len(asked) > 1:
            doubts = _doubts(list(asked), order[0], log_evidence, doubtful)
            rows.append(
                keys
                | {"variant": AVERAGE, "prior_width": 1.0, "warning": " ".join(doubts)}
                | _average([answer.draws for answer in asked.values()], weights)
            )
    return pd.DataFrame(rows).reindex(columns=COLUMNS)


def _doubts(
    asked: list[str], best: str, log_evidence: Mapping[str, float], doubtful: Mapping[str, bool]
) -> Iterator[str]:
    if lacking := [label for label in asked if np.isnan(log_evidence[label])]:
        yield f"Not averaged, for lack of an evidence for {', '.join(lacking)}."
    elif unsure := [label for label in asked if doubtful[label]]:
        yield f"The fit or the evidence of {', '.join(unsure)} has a warning."
    if best not in asked:
        yield f"The best model, {best}, has no such effect, so this average is over worse models only."


def _average(draws: list[Array], weights: Array) -> dict[str, float]:
    """Of the mixture of the models' posteriors (Hoeting, Madigan, Raftery & Volinsky 1999)."""
    if np.isnan(weights).any():
        return {}
    counted = [(x, weight) for x, weight in zip(draws, weights, strict=True) if weight > NEGLIGIBLE]
    each = np.concatenate([np.full(x.shape[1], weight / x.shape[1]) for x, weight in counted])
    latent, natural = np.hstack([x for x, _ in counted])
    found = {"p_positive": min(1.0, float(each @ (latent > 0)))}
    for prefix, values in {"": latent, "natural_": natural}.items():
        # Interpolated as np.quantile does, so that a model with all the weight gives its own interval.
        order = values.argsort()
        before = each[order].cumsum() - each[order]
        lower, upper = np.interp(INTERVAL, before / before[-1], values[order])
        found |= {f"{prefix}mean": each @ values, f"{prefix}lower": lower, f"{prefix}upper": upper}
    return found
