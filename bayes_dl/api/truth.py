"""The true values of a recovery study, sorted out by model from the forms in which users give them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from typing import Any

import pandas as pd

from bayes_dl.api.display import warn
from bayes_dl.api.fits import Fit
from bayes_dl.api.model import definitions, get_model
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.parameter import Priors

type ByModel = dict[str, Any]


def models_and_truth(
    models: Any, priors: Priors, parameters: Any, population: Any
) -> tuple[dict[str, Definition], ByModel, ByModel]:
    """The models by label, and each one's parameters or population. A fit stands for its model and both."""
    if isinstance(models, Mapping):
        sources = list(models.values())
        chosen = definitions({label: _model_of(source) for label, source in models.items()})
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str | PathLike)
        sources = list(models) if several else [models]
        chosen = definitions([_model_of(source) for source in sources])
    chosen = {label: definition.with_priors(priors) for label, definition in chosen.items()}
    values = _by_model("parameters", parameters, chosen)
    populations = _by_model("population", population, chosen)
    for label, source in zip(chosen, sources, strict=True):
        if isinstance(source, Fit) and label not in values | populations:
            (populations if source.method == "hierarchical" else values)[label] = source
    if (values or populations) and (absent := [n for n in chosen if n not in values | populations]):
        raise InputError(
            f"There are true values for {listing(values | populations)}, but none for {listing(absent)}. "
            "Give them for every model, or for none."
        )
    for what, given in {"parameters": values, "population": populations}.items():
        given |= {n: _from_fit(fit, what, chosen[n]) for n, fit in given.items() if isinstance(fit, Fit)}
    return chosen, values, populations


def _model_of(source: Any) -> Any:
    return source.model if isinstance(source, Fit) else source


def _from_fit(fit: Fit, what: str, definition: Definition) -> pd.DataFrame:
    if fit._record.definition.name != definition.name:
        raise InputError(f"A fit of {fit.model.name} cannot give the {what} of {definition.name}.")
    warn(fit.warnings)
    if what == "parameters":
        return fit.parameters.dropna(subset="estimate")
    if fit.method != "hierarchical":
        raise InputError(
            f"The {fit.method} fit of {fit.model.name} has no population. Give it as parameters."
        )
    if (settings := fit._record.problem.settings).population == "correlated" or settings.design.spread:
        raise InputError(
            f"The population of this fit of {fit.model.name} has correlations or a spread, which a recovery "
            "study would drop. Give the fit as parameters, or simulate from it."
        )
    for name, ours in definition.parameters.items():
        theirs = fit._record.definition.parameters.get(name, ours)
        if (ours.range, ours.scale) != (theirs.range, theirs.scale):
            raise InputError(
                f"The fit of {definition.name} has another range or scale for {name}, so its population "
                "would mean something else here. Give the fit in place of the model."
            )
    return fit.population


def _by_model(what: str, given: Any, models: Mapping[str, Definition]) -> ByModel:
    """From one entry per model, fits, a table with a `model` column, or one entry that suits them all."""
    if given is None:
        return {}
    if isinstance(given, Fit):
        given = [given]
    if isinstance(given, list | tuple) and all(isinstance(entry, Fit) for entry in given):
        given = {fit._label: fit for fit in given}
    elif isinstance(given, pd.DataFrame) and "model" in given and given["model"].nunique() > 1:
        given = {name: rows for name, rows in given.groupby("model") if name in models}
        if not given:
            raise InputError(f"The table of true values has no rows for {listing(models)}.")
    if (
        isinstance(given, Mapping)
        and given
        and all(isinstance(entry, Mapping | pd.DataFrame | Fit) for entry in given.values())
    ):
        return {_label(key, models): entry for key, entry in given.items()}
    if isinstance(given, Mapping) and len({frozenset(d.parameters) for d in models.values()}) > 1:
        first = next(iter(models))
        raise InputError(
            f"{listing(models)} differ in their parameters, so give the {what} for each: "
            f"{what}={{{first!r}: {{...}}, ...}} (--{what} {first}:NAME=...). Or give fits as the models."
        )
    return dict.fromkeys(models, given)


def _label(key: Any, models: Mapping[str, Definition]) -> str:
    """A model may be named by its label, or in any way that `get_model` accepts."""
    if key in models:
        return str(key)
    with suppress(InputError):
        name = get_model(key).name
        if len(labels := [label for label, model in models.items() if model.name == name]) == 1:
            return labels[0]
    raise unknown("model", key, models)
