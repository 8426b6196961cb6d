"""The methods text on the models: which they are, what they score, and what varies within a run."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from bayes_dl.data.formula import Term, term_label
from bayes_dl.data.trials import Trials, on_tasks
from bayes_dl.display.blocks import Citation, Span, sentences
from bayes_dl.display.rows import failed, like
from bayes_dl.engine.program import Program
from bayes_dl.errors import count, joined
from bayes_dl.modelling.responses.rating import Rating
from bayes_dl.modelling.responses.timing import Timed
from bayes_dl.modelling.runs import Runs
from bayes_dl.report.study import Study
from bayes_dl.report.wording.phrases import METHOD_NAMES, Sentence, cite


def model_sentences(study: Study) -> Iterator[Sentence]:
    described: dict[tuple[Span, ...], list[str]] = {}
    for label, model in study.models.items():
        source = (Citation(model.references), f" ({model.citation})" if model.citation else "")
        described.setdefault(source, []).append(f"{label} ({', '.join(model.titles.values())})")
    spans: list[Span] = [f"We fitted {count(len(study.models), 'model')}: "]
    for cited, names in described.items():
        spans += [joined(names), ", after earlier work" if any(map(str, cited)) else "", *cited, "; "]
    yield *spans[:-1], "."
    fitted = list(dict.fromkeys(study["participants"].get("task", study.battery.tasks)))
    if set(study.battery.tasks) - set(fitted):
        yield f"Only the trials of {joined(fitted)} were fitted."
    forgetful = [label for label, definition in study.models.items() if definition.program.afresh_each_block]
    has_blocks = any("block" in part.to_frame() for part in study.battery.parts)
    if forgetful and has_blocks:
        yield f"Under {joined(forgetful)}, learning started afresh in each block."
    comparison = study["comparison"]
    if len(comparison) and failed(comparison).any():
        broken = comparison["model"][failed(comparison)].unique()
        yield f"A fit of {joined(broken)} failed, and was left out of its comparison."
    if study.by:
        yield f"Each group of {study.by} was fitted and compared on its own."
    yield "The equations follow, with options numbered from 0."


def response_sentences(study: Study) -> Iterator[Sentence]:
    """State the conventions for times and ratings, once for all the models that share them."""
    models_by_text: dict[tuple[Span, ...], list[str]] = {}
    for label, definition in study.models.items():
        program = definition.program
        for response in program.responses:
            if response.methods_text:
                timing = _timing(program, response) if isinstance(response, Timed) else []
                spans = (response.methods_text, cite(*response.references), sentences(".", *timing))
                models_by_text.setdefault(spans, []).append(label)
    for text, labels in models_by_text.items():
        yield f"Under {joined(dict.fromkeys(labels))}, ", *text
    yield from _timed_trials(study)
    yield from _ratings(study)
    if "scoring" in study["comparison"] and study["comparison"]["scoring"].notna().any():
        yield "Models that scored different responses were ranked apart."


def _timing(program: Program, response: Timed) -> Iterator[str]:
    arguments = dict(zip(response.argument_names, response.arguments, strict=True))
    share = program.constant(arguments["contaminants"])
    longest = program.constant(arguments["longest"])
    if share == 0:
        yield "No response was taken as a contaminant."
    else:
        chance = "an estimated probability" if share is None else f"probability {share:g}"
        limit = "an estimated limit" if longest is None else f"{longest:g} s"
        yield (
            f"With {chance}, a response was instead a contaminant: a random option, at a time that was "
            f"uniform up to the deadline or, without one, {limit}."
        )
    if ("trial", "fastest_time") in program.leaves[arguments["non_decision"]]:
        yield "The non-decision time was bounded by the participant's fastest response."
    else:
        yield "The non-decision time had no bound from the data."


def _runs_with(study: Study, kind: type) -> Iterator[tuple[str, Runs]]:
    """Give each task to which a model with this kind of response was fitted, with its runs."""
    for task, trials in study.battery.by_task().items():
        fitted = like(study["participants"], pd.Series({"task": task}), "task").get("model", ())
        for label in dict.fromkeys(fitted):
            definition = study.models[label]
            if any(isinstance(response, kind) for response in definition.program.responses):
                yield task, definition.runs(trials)
                break


def _ratings(study: Study) -> Iterator[str]:
    for task, runs in _runs_with(study, Rating):
        rated = [name for name, column in runs.layout.scored.items() if column.kind == "rating"]
        n_ratings = sum(int((np.isfinite(runs.values[name]) & runs.counted).sum()) for name in rated)
        yield f"Models of ratings{on_tasks([task])} were fitted to {count(n_ratings, 'rating')}."


def _timed_trials(study: Study) -> Iterator[str]:
    """Count the trials that models of times scored, which need not be those that have a choice."""
    for task, runs in _runs_with(study, Timed):
        n_responses = int((runs.responded & runs.played).sum())
        text = (
            f"Models of times{on_tasks([task])} were fitted to {count(n_responses, 'timed response')}, in "
            "seconds"
        )
        deadline = runs.layout.scored[next(iter(runs.layout.times))].deadline
        if deadline is None:
            yield f"{text}. No deadline was given, so a trial without a time scored nothing."
        else:
            omissions = count(int(runs.played.sum()) - n_responses, "omission")
            yield f"{text}, and to {omissions}, each scored as no response by the deadline of {deadline:g} s."


def trial_columns(study: Study) -> set[str]:
    """Name the columns with which some model's parameters vary within a run."""
    return {name for definition in study.models.values() for name in definition.conditions.columns}


def within_run_sentences(study: Study) -> Iterator[str]:
    designs = {label: model.conditions.design for label, model in study.models.items() if model.conditions}
    if not designs:
        return
    models_by_terms: dict[str, list[str]] = {}
    for label, design in designs.items():
        formulas = {name: written_terms(terms) for name, terms in design.terms.items() if terms}
        models_by_terms.setdefault(written_formula(formulas), []).append(label)
    described = joined(f"{joined(labels)} ({terms})" for terms, labels in models_by_terms.items())
    yield f"Parameters varied from trial to trial in {described}."
    yield (
        "On the latent scale, a parameter's value on a trial was the participant's own level plus their own "
        "slope times each coded column."
    )
    if any(study.models[label].program.start for label in designs):
        yield (
            "That value governed the trial's response and the learning from its outcome, and learning "
            "carried on across these changes."
        )
    factors = dict.fromkeys(name for design in designs.values() for name in design.levels)
    numbers = dict.fromkeys(name for design in designs.values() for name in design.standardised)
    if factors:
        yield f"We coded {joined(factors)} by sum-to-zero contrasts."
    if numbers:
        yield f"We centred {joined(numbers)} within each run, and divided by the pooled within-run SD."
    n_empty = sum(_n_with_empty_cell(part, [*factors, *numbers]) for part in study.battery.parts)
    if n_empty:
        yield f"On {count(n_empty, 'trial')}, an empty cell took its run's mean, and the trial was kept."
    if "hierarchical" in study.methods:
        yield (
            "In the hierarchical fits, each slope had a population mean and SD of its own. We report that "
            "mean as the effect, with its Savage-Dickey Bayes factor."
        )
    unpooled = [METHOD_NAMES[method] for method in study.methods if method != "hierarchical"]
    if unpooled:
        yield (
            f"In the {joined(unpooled)} fits, the effect was the mean of the participants' slopes, with a t "
            "interval."
        )


def _n_with_empty_cell(trials: Trials, columns: Iterable[str]) -> int:
    """Count the played trials on which one of these columns is empty."""
    cells = pd.DataFrame({name: trials.column(name) for name in columns if name in trials.columns})
    return int((cells.isna().any(axis=1) & trials.paradigm.played_rows(trials.to_frame())).sum())


def written_terms(terms: Iterable[Term]) -> str:
    return "~ " + " + ".join(map(term_label, terms))


def written_formula(formula: str | Mapping[str, str]) -> str:
    """Write 'A, c ~ group; lambda ~ group + age'."""
    if isinstance(formula, str):
        return formula
    names_by_terms: dict[str, list[str]] = {}
    for name, terms in formula.items():
        names_by_terms.setdefault(terms, []).append(name)
    return "; ".join(f"{', '.join(names)} {terms}" for terms, names in names_by_terms.items())
