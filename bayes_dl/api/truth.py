"""Whom `recover`, `power` and `design` simulate, from the forms in which users say it.

A user gives fits, or models with their true values or populations: for all at once, or by model.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.api.display import warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.labelled import by_label
from bayes_dl.api.model import Model, get_model, paradigm_of
from bayes_dl.data.design import level_labels
from bayes_dl.data.formula import Formula, columns_in
from bayes_dl.data.terms import Varies, covariate, where_it_varies
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, Issue, Severity, joined, listing, unknown, warnings_of
from bayes_dl.evaluation.cohorts import cohort
from bayes_dl.evaluation.people import People, recording
from bayes_dl.evaluation.playing import simulated_trials, valid_people
from bayes_dl.evaluation.recovery import Generator
from bayes_dl.modelling.parameter import Priors
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms import find_paradigm
from bayes_dl.paradigms.tasks import TaskSource, get_task

type Sources = Mapping[str, Fit | Model]

# A formula is checked against the trials of at least so many simulated people.
REHEARSING_PEOPLE = 24


def _fit_or_model(source: Any) -> Fit | Model:
    return source if isinstance(source, Fit) else get_model(source)


def _model_of(source: Fit | Model) -> Model:
    return source.model if isinstance(source, Fit) else source


def doubts_about(fit: Fit) -> list[Issue]:
    """Return the issues that concern what is simulated from a fit too. Slight ones of its data do not."""
    slight = [issue for issue in fit.trials.issues if not issue.is_serious]
    return [issue for issue in fit.issues if issue.severity != Severity.NOTE and issue not in slight]


def by_model(what: str, given: Any, models: Mapping[str, Definition]) -> dict[str, Any]:
    """Sort out true values by the models' labels. A model for which there are none is left out.

    Args:
        what: The option's name, "parameters" or "population".
        given: One entry that suits all models, a dict with an entry for each, a table with a `model` column,
            or fits. A model is named by its label, or in any way that `get_model` accepts.
    """
    if given is None:
        return {}
    if isinstance(given, Fit):
        given = [given]
    if isinstance(given, list | tuple) and all(isinstance(entry, Fit) for entry in given):
        return _matched({fit._label: fit for fit in given}, models)
    if isinstance(given, pd.DataFrame) and "model" in given and given["model"].nunique() > 1:
        return _matched(dict(iter(given.groupby("model"))), models)
    if isinstance(given, Mapping):
        if given and all(isinstance(entry, Mapping | pd.DataFrame | Fit) for entry in given.values()):
            return _matched(given, models)
        if len({frozenset(model.parameters) for model in models.values()}) > 1:
            first = next(iter(models))
            raise InputError(
                f"{listing(models)} differ in their parameters, so give the {what} for each: "
                f"{what}={{{first!r}: {{...}}, ...}} (--{what} {first}:NAME=...). Or give fits as the models."
            )
    return dict.fromkeys(models, given)


def _matched(entries: Mapping[Any, Any], models: Mapping[str, Definition]) -> dict[str, Any]:
    """Give each model the entry under its label, or else the one under any of its names."""
    found = {label: entries[label] for label in models if label in entries}
    unused = []
    for key, entry in entries.items():
        name = key if key in models else _name_of_model(key)
        labels = [label for label, model in models.items() if model.name == name]
        for label in labels:
            found.setdefault(label, entry)
        if not labels and key not in models:
            unused.append(key)
    # Entries for further models do no harm, unless one was meant for a model that is now without.
    if unused and len(found) < len(models):
        raise unknown("model", unused[0], models)
    return found


def _name_of_model(key: Any) -> str | None:
    try:
        return get_model(key).name
    except InputError:
        return None


def check_same_responses(models: Mapping[str, Definition], task: Task) -> None:
    """Refuse to pick among models whose likelihoods are of different things, such as choices and times."""
    scored = {label: list(model.layout(task.paradigm).scored) for label, model in models.items()}
    (first, expected), *others = scored.items()
    for label, columns in others:
        if columns != expected:
            raise InputError(
                f"{first} explains {joined(expected)}, but {label} explains {joined(columns)}, so neither "
                "can be picked over the other. Study them one at a time."
            )


# Conditions within a run.


def task_with(source: TaskSource, conditions: Mapping[str, Any] | None) -> Task:
    """Return a task, with the columns that the option `conditions` gives it."""
    task = get_task(source)
    return task if conditions is None else task.with_conditions(conditions)


def models_with(sources: Sources, task: Task, formula: Any, priors: Priors = None) -> dict[str, Definition]:
    """Return each source's model, with these priors and with the within-run terms of its formula.

    Args:
        formula: One for all models, of which each takes the parameters that it has, or a dict by label.
    """
    models = {label: _model_of(source)._definition for label, source in sources.items()}
    formulas = _formula_by_label(formula, models)
    for label, source in sources.items():
        if formulas.get(label) is None:
            models[label] = models[label].with_priors(priors)
        elif isinstance(source, Fit):
            raise InputError(
                "A fit brings its own formula. To plan for another, give fit.model, with a population that "
                "has the slopes too."
            )
        else:
            models[label] = _with_formula(models[label], task, formulas[label], priors)
    return models


def _formula_by_label(formula: Any, models: Mapping[str, Definition]) -> Mapping[str, Formula]:
    if not isinstance(formula, Mapping):
        return dict.fromkeys(models, formula)
    parameters = dict.fromkeys(name for model in models.values() for name in model.parameters)
    if formula.keys() <= models.keys() and formula.keys().isdisjoint(parameters):
        return formula
    for name in formula:
        if name not in parameters:
            raise unknown("parameter in the formula,", name, parameters)
    return {
        label: {name: text for name, text in formula.items() if name in model.parameters} or None
        for label, model in models.items()
    }


def _with_formula(definition: Definition, task: Task, formula: Formula, priors: Priors) -> Definition:
    """Check and code a formula as a fit would, on the trials of a rehearsal that shows the task's columns."""
    columns = columns_in(formula)
    # Every order of the conditions is played equally often, so that a number gets the SD that it really has.
    orders = max((len(condition.values) for condition in task.conditions.values()), default=1)
    size = orders * math.ceil(REHEARSING_PEOPLE / orders)
    rng = np.random.default_rng(0)
    plain = definition.without_conditions()
    tasks = [recording(task, columns)]
    people = valid_people(plain, partial(cohort, plain, size, None, None), tasks, rng)
    trials = simulated_trials(plain, [people.to_numpy().T], tasks, people[[]], rng)
    for name in columns:
        if name not in trials.columns:
            raise InputError(
                f"The formula names {name!r}, which the task {task.name} does not have. Give its value on "
                f"each trial, as in conditions={{{name!r}: ['a'] * 50 + ['b'] * 50}} "
                f"(--conditions {name}=a:50,b:50)."
            )
        if where_it_varies(trials, name) is not Varies.WITHIN_RUNS:
            raise InputError(
                f"Here a formula takes only columns that vary within a run, and on the task {task.name}, "
                f"{name!r} does not. To simulate groups that differ, give each its own population."
            )
    return definition.with_formula(trials, priors, formula)[0]


# For `recover`.


def generators_of(
    models: Any, task: Task, *, formula: Any, priors: Priors, parameters: Any, population: Any
) -> dict[str, Generator]:
    """Return the models by label, each with its true values. A fit stands for its model and its values."""
    sources = by_label(models, _fit_or_model, lambda source: source._label, "model")
    chosen = models_with(sources, task, formula, priors)
    check_same_responses(chosen, task)
    values = by_model("parameters", parameters, chosen)
    populations = by_model("population", population, chosen)
    for label, source in sources.items():
        if not isinstance(source, Fit) or label in values or label in populations:
            continue
        if source.method == "hierarchical":
            populations[label] = source
        else:
            values[label] = source

    stated = values | populations
    absent = [label for label in chosen if label not in stated]
    if stated and absent:
        raise InputError(
            f"There are true values for {listing(stated)}, but none for {listing(absent)}. "
            "Give them for every model, or for none."
        )
    return {
        label: Generator(
            definition,
            parameters=_parameters_in(values.get(label), definition),
            population=_population_in(populations.get(label), definition),
        )
        for label, definition in chosen.items()
    }


def _check_source(fit: Fit, what: str, definition: Definition) -> None:
    if fit.model.name != definition.name:
        raise InputError(f"A fit of {fit.model.name} cannot give the {what} of {definition.name}.")
    warn(warnings_of(doubts_about(fit)))


def _parameters_in(given: Any, definition: Definition) -> Any:
    if not isinstance(given, Fit):
        return given
    _check_source(given, "parameters", definition)
    return given.parameters.dropna(subset="estimate")


def _population_in(given: Any, definition: Definition) -> Any:
    if not isinstance(given, Fit):
        return given
    _check_source(given, "population", definition)
    if given.method != "hierarchical":
        raise InputError(
            f"The {given.method} fit of {definition.name} has no population. Give it as parameters."
        )
    settings = given._record.problem.settings
    if settings.population == "correlated" or settings.design.spread:
        raise InputError(
            f"The population of this fit of {definition.name} has correlations or a spread, which a recovery "
            "study would drop. Give the fit as parameters, or simulate from it."
        )
    for name, ours in definition.parameters.items():
        theirs = given.model.parameters.get(name, ours)
        if (ours.bounds, ours.scale) != (theirs.bounds, theirs.scale):
            raise InputError(
                f"The fit of {definition.name} has another range or scale for {name}, so its population "
                "would mean something else here. Give the fit in place of the model."
            )
    return given.population


# For `power` and `design`.


def sources_of(given: Any) -> dict[str, Fit | Model]:
    """Return fits and models by label. Two of one model, as for two groups, are numbered."""
    return by_label(given, _fit_or_model, lambda source: source._label, "fit or model", number_repeats=True)


def task_of(sources: Sources) -> Task:
    """Return the schedule seen in the first fit's trials, or the standard task of the first model."""
    first = next(iter(sources.values()))
    if isinstance(first, Fit):
        return get_task(first.trials.select(task=first.trials.tasks[0]))
    return get_task(find_paradigm(paradigm_of([first._definition])))


def people_of(sources: Sources, population: Any, task: Task, formula: Any = None) -> dict[str, People]:
    """Return each source's people: a fit's own population, or the one that is stated for a model."""
    everyone = models_with(sources, task, formula)
    models = {label: everyone[label] for label, source in sources.items() if isinstance(source, Model)}
    if population is not None and not models:
        raise InputError("A fit brings its own population. To state another, give fit.model.")
    stated = by_model("population", population, models)
    found = {}
    for label, source in sources.items():
        if isinstance(source, Fit):
            found[label] = People.fitted(source._record, task.name)
        elif label in stated:
            found[label] = _varying(models[label], _population_in(stated[label], models[label]))
        else:
            raise InputError(
                f"Say who the people are: give a hierarchical fit of {label}, or its population as the "
                f"latent (mu, sigma) of each of {listing(models[label].parameters)} (--population)."
            )
        found[label].definition.layout(task.paradigm)
    return found


def _varying(definition: Definition, population: Any) -> People:
    """Planning asks how well people are told apart, so they must differ on every parameter."""
    people = People.stated(definition, population)
    variances = np.diag(people.covariance)
    constant = [name for name, variance in zip(people.names, variances, strict=True) if variance == 0]
    for slope in definition.conditions.slopes:
        if slope.name in constant:
            raise InputError(
                f"The population gives {slope.name} a sigma of 0, but a fit lets people differ in their "
                "slopes. Give it the SD that you expect, such as half of the effect."
            )
    if constant:
        raise InputError(
            f"The population gives {listing(constant)} a sigma of 0. If everyone has the same value, fix "
            f"it in the model: get_model(..., priors={{{constant[0]!r}: VALUE}})."
        )
    return people


def groups_of(fit: Any, name: str, task: Task) -> dict[str, People]:
    """Return the people at each level of a factor in the fit's formula."""
    levels = fit._record.problem.settings.design.levels if isinstance(fit, Fit) else {}
    if name not in levels:
        raise InputError(
            f"To separate by {name!r}, give a fit with that factor in its formula. Or give separate two fits."
        )
    labels = level_labels(covariate(fit.trials, name))
    return {
        level: People.fitted(fit._record, task.name, (labels == level).to_numpy()) for level in levels[name]
    }


def issues_of_pilots(sources: Sources) -> list[Issue]:
    """Return what casts doubt on the fits, and so on any plan that rests on them."""
    return [
        replace(issue, models=(label,))
        for label, source in sources.items()
        if isinstance(source, Fit)
        for issue in doubts_about(source)
    ]
