"""Whom a study or a task is planned for, from the forms in which users say it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayes_dl.api.fits import Fit
from bayes_dl.api.model import get_model, paradigm_of
from bayes_dl.data.design import covariate, level_labels
from bayes_dl.data.runs import Layout
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms import find_paradigm
from bayes_dl.paradigms.tasks import get_task
from bayes_dl.prospective.people import People


def labelled(sources: Any) -> dict[str, Any]:
    """Fits and models by label: a dict's keys, or else their names, numbered where those repeat."""
    if isinstance(sources, Mapping):
        named = [(str(label), source) for label, source in sources.items()]
    else:
        named = [("", source) for source in (sources if isinstance(sources, list | tuple) else [sources])]
    if not named:
        raise InputError("Give at least one fit or model.")
    found = [source if isinstance(source, Fit) else get_model(source) for _, source in named]
    names = [
        label or (source._label if isinstance(source, Fit) else source.name)
        for (label, _), source in zip(named, found, strict=True)
    ]
    return {
        f"{name} ({position})" if names.count(name) > 1 else name: source
        for position, (name, source) in enumerate(zip(names, found, strict=True), 1)
    }


def task_of(sources: Mapping[str, Any]) -> Task:
    """The schedule seen in the first fit's trials, or the standard task of the first model's paradigm."""
    first = next(iter(sources.values()))
    if isinstance(first, Fit):
        return get_task(first.trials.select(task=first.trials.tasks[0]))
    return get_task(find_paradigm(paradigm_of([first._definition])))


def _stated_for(label: str, name: str, population: Any) -> Any:
    """The model's own entry, of a dict or a table with one for each."""
    if isinstance(population, pd.DataFrame) and "model" in population and population["model"].nunique() > 1:
        population = dict(iter(population.groupby("model")))
    entries = list(population.values()) if isinstance(population, Mapping) else []
    if not entries or not all(isinstance(entry, Mapping | pd.DataFrame) for entry in entries):
        return population
    if label in population:
        return population[label]
    for key, entry in population.items():
        try:
            if get_model(key).name == name:
                return entry
        except InputError:
            continue
    raise InputError(f"There are populations for {listing(population)}, but none for {label}.")


def people_of(sources: Mapping[str, Any], population: Any, task: Task) -> tuple[dict[str, People], list[str]]:
    """Each source's people, and the warnings of the fits."""
    if population is not None and all(isinstance(source, Fit) for source in sources.values()):
        raise InputError("A fit brings its own population. To state another, give fit.model.")
    found, warnings = {}, list[str]()
    for label, source in sources.items():
        if isinstance(source, Fit):
            found[label] = People.fitted(source._record, task.name)
            warnings += [f"{label}: {message}" for message in source.warnings]
        elif population is None:
            raise InputError(
                f"Say who the people are: give a hierarchical fit of {label}, or its population as the "
                f"latent (mu, sigma) of each of {listing(source.parameters)} (--population)."
            )
        else:
            found[label] = People.stated(source._definition, _stated_for(label, source.name, population))
        found[label].definition.check_runs_on(Layout.of(task.paradigm))
    return found, warnings


def groups_of(fit: Any, name: str, task: Task) -> dict[str, People]:
    """The people at each level of a factor in the fit's formula."""
    levels = fit._record.problem.settings.design.levels if isinstance(fit, Fit) else {}
    if name not in levels:
        raise InputError(
            f"To separate by {name!r}, give a fit with that factor in its formula. Or give separate two fits."
        )
    labels = level_labels(covariate(fit.trials, name))
    return {
        level: People.fitted(fit._record, task.name, (labels == level).to_numpy()) for level in levels[name]
    }
