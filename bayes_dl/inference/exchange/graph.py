"""A problem's PyMC graph, marked so that it is known again after a user has extended or copied it."""

from dataclasses import dataclass
from typing import Any

from bayes_dl.engine.cache import make_pytensor_importable, without_c_compiler
from bayes_dl.errors import InputError
from bayes_dl.inference.record import Problem

MARK = "bayes_dl_origin"


@dataclass(frozen=True, eq=False)
class Origin:
    problem: Problem
    variables: frozenset[str]  # the names that the graph had before anything was added


def graph_of(problem: Problem, engine: str) -> Any:
    make_pytensor_importable()
    from bayes_dl.engine.pymc_model import build_model

    population = problem.population if problem.settings.method == "hierarchical" else None
    with without_c_compiler():
        model = build_model(problem.definition, problem.runs, population, engine)
    # PyMC's copies keep a variable's tag, but not a model's attributes.
    for variable in model.basic_RVs:
        setattr(variable.tag, MARK, Origin(problem, frozenset(model.named_vars)))
    return model


def origin_of(model: Any) -> Origin:
    for variable in getattr(model, "basic_RVs", ()):
        if isinstance(origin := getattr(variable.tag, MARK, None), Origin):
            return origin
    raise InputError(
        "This is not a model of bayes_dl's. Start from fit.to_pymc() or get_model(...).to_pymc(trials), add "
        "to that model, and pass it here. For the evidence of any other PyMC model, use bridge_sample."
    )
