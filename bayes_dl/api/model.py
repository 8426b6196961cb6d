"""Models: by name, from a card, from an agent, or from rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.api.display import Printable, Shown
from bayes_dl.api.labelled import by_label
from bayes_dl.api.results import ModelEquations, Prediction
from bayes_dl.data.formula import Formula
from bayes_dl.data.terms import Reference
from bayes_dl.data.trials import Trials
from bayes_dl.display.typesetting import equations_of
from bayes_dl.engine.definition import Definition, from_agent, from_card, from_rules
from bayes_dl.engine.interface import bind
from bayes_dl.engine.probe import check_sound
from bayes_dl.engine.timed import PROCESSES
from bayes_dl.errors import InputError
from bayes_dl.evaluation.cohorts import given_values
from bayes_dl.evaluation.prediction import check_predictions
from bayes_dl.inference.exchange.graph import graph_of
from bayes_dl.inference.options import FitOptions
from bayes_dl.modelling.agent import Agent
from bayes_dl.modelling.card import built_in_cards, built_in_name, find_card, names_a_class, names_in_set
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.parameter import Parameter, Priors, prior_of
from bayes_dl.paradigms.tasks import TaskSource

type ModelSource = str | PathLike[str] | Mapping[str, Any] | Agent | type[Agent] | Model
type ModelSources = ModelSource | Iterable[ModelSource] | Mapping[str, ModelSource]

AHN_2008 = names_in_set("AHN_2008")


class Model(Printable):
    """A model with its ranges and priors, as made by `get_model`."""

    def __init__(self, definition: Definition, label: str | None = None) -> None:
        self._definition = definition
        # What the user called it, which may be an alias. Seeds and fingerprints go by the definition's name.
        self._label = label or definition.name

    @property
    def name(self) -> str:
        return self._definition.name

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The parameters that are estimated, by name."""
        return self._definition.parameters

    @property
    def equations(self) -> ModelEquations:
        """The model's equations, derived from what is fitted. `.latex` has them for a paper."""
        return ModelEquations(equations_of(self._definition, self._label))

    def loglik(self, trials: Trials, params: Any, *, engine: str = "fused") -> pd.Series:
        """Return each participant's log-likelihood. In gambling tasks it leaves out trial 1.

        `params` is a DataFrame indexed by participant with a column per parameter, a fit's `parameters`,
        or one dict for everyone. Values may lie outside the ranges, which are priors.
        """
        definition = self._definition
        runs = definition.runs(trials)
        table = given_values(definition, params, runs.participants)
        theta = table.to_numpy().T
        check_sound(definition, runs, theta, definition.scorer(runs))
        return pd.Series(bind(definition.program, runs, engine).loglik(theta), table.index, name="loglik")

    def to_pymc(
        self,
        trials: Trials,
        *,
        method: str = "hierarchical",
        engine: str = "fused",
        priors: Priors = None,
        formula: Formula = None,
        joint: str | None = None,
        population: str = "independent",
        spread: Formula = None,
        reference: Reference = None,
    ) -> Any:
        """A plain `pm.Model` whose observed variable, `choice`, has one value per scored choice.

        For a model of times or ratings it is `response`, with a row such as (option, time) for each.

        With engine="scan" the likelihood is a `pytensor.scan` over trials; with "fused" it is the same
        function as one compiled operation. Predictive draws are one step ahead of the observed history.
        """
        options = FitOptions(
            method=method,
            engine=engine,
            priors=priors,
            formula=formula,
            joint=joint,
            population=population,
            spread=spread,
            reference=reference,
        )
        return graph_of(options.problem(self._definition, trials), options.engine)

    def predict(
        self, target: TaskSource, *, runs: int = 400, block: int | None = None, seed: int | None = None
    ) -> Prediction:
        """A prior predictive check: as `Fit.predict`, with parameters from the `individual` prior."""
        return Prediction(*check_predictions(self._definition, target, runs=runs, block=block, seed=seed))

    def _sections(self) -> Iterable[Shown]:
        definition = self._definition
        rows = [
            {
                "parameter": name,
                "meaning": p.meaning,
                "range": _describe_range(p),
                "mu": str(prior_of(p, "mu")),
                "sigma": str(prior_of(p, "sigma")),
                "effect": str(prior_of(p, "effect")),
            }
            for name, p in definition.declared.items()
        ]
        return [
            f"{self._label}: {', '.join(definition.titles.values())}",
            pd.DataFrame(rows),
            definition.citation,
            *map(str, definition.references),
        ]


def _describe_range(parameter: Parameter) -> str:
    if parameter.fixed is not None:
        return f"fixed at {parameter.fixed:g}"
    if parameter.range:
        return f"{parameter.range[0]:g} to {parameter.range[1]:g}"
    return f"{'positive' if parameter.link == 'log' else 'any'}, scale {parameter.scale:g}"


@cache
def _built_in(name: str) -> Definition:
    return from_card(find_card(name))


def get_model(
    source: ModelSource, *, name: str | None = None, priors: Priors = None, response: str | None = None
) -> Model:
    """A model to fit, simulate or inspect.

    Args:
        source: A name or alias in any letter case; the path of a card; an `Agent`, or one in a file, as in
            "my_models.py:MyAgent"; or rules by role, in running order, each a built-in's name or a `Rule`:
            `{"utility": "PU", "learning": MyRule, "choice": "TIC"}`.
        name: What tables call it. By default the card's name, the agent's, or the rules' joined.
        priors: "hbayesdm", or changes by parameter: `{"lambda": {"range": (0, 5)}, "alpha": 0.5}`, where a
            number fixes the parameter, another's name ties it to that, and a dict
            sets fields of `Parameter`.
        response: "diffusion" (for two options) or "race" (for any number), to explain the choice's time too.
            Text can say the same, as in "pst_Q+diffusion".
    """
    if isinstance(source, str):
        plain, _, process = source.rpartition("+")
        if plain and process.strip().casefold() in PROCESSES:
            source = get_model(plain.strip(), response=process.strip().casefold())
    if isinstance(source, Model):
        definition = source._definition
    elif isinstance(source, Mapping):
        definition = from_rules(source)
    elif isinstance(source, Agent) or (isinstance(source, type) and issubclass(source, Agent)):
        definition = from_agent(source)
    elif isinstance(source, str | PathLike) and names_a_class(fspath(source)):
        definition = from_agent(fspath(source))
    elif isinstance(source, str | PathLike):
        card = find_card(source if isinstance(source, str) else Path(source))
        definition = _built_in(card.name) if card in built_in_cards() else from_card(card)
    else:
        given = f"a {type(source).__name__}" if isinstance(source, Printable) else repr(source)
        raise InputError(
            f"A model is a name, a card's path, an Agent, or a dict of rules by role, not {given}."
        )
    label = source._label if isinstance(source, Model) else built_in_name(source) or definition.name
    if response is not None:
        definition = definition.with_response(response)
        label = f"{label}+{response}"
    return Model(replace(definition, name=name or definition.name).with_priors(priors), name or label)


def definitions(models: ModelSources) -> dict[str, Definition]:
    """Return the models by label: a mapping's keys, or else what the user called each."""
    labelled = by_label(models, get_model, lambda model: model._label, "model")
    return {label: model._definition for label, model in labelled.items()}


def paradigm_of(models: Iterable[Definition]) -> str | None:
    """Return the paradigm that these models were written for, if they agree on one."""
    written_for = {model.paradigm for model in models} - {""}
    return written_for.pop() if len(written_for) == 1 else None


def models_for(paradigm: Paradigm) -> Sequence[ModelSource]:
    """Return the models to fit when none are named."""
    models = paradigm.usual_models()
    if not models:
        raise InputError(f"No model is built in for the paradigm {paradigm.name}. Give yours with models=.")
    return models
