"""A problem's PyMC graph, marked so that it and its draws are known again when they come back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.cache import make_pytensor_importable, without_c_compiler
from bayes_dl.engine.latent import LatentLikelihood, individual_prior
from bayes_dl.errors import InputError
from bayes_dl.inference.record import Problem
from bayes_dl.inference.seeds import stream

MARK = "bayes_dl_origin"
# The name of the signature among a graph's data, which `pm.sample` copies to the tree's `constant_data`.
SIGNATURE = "bayes_dl_signature"
SIGNATURE_POINTS = 4
# A log density counts as no lower than this in a signature, so that one impossible value hides no others.
FLOOR = -1e4


@dataclass(frozen=True, eq=False)
class Origin:
    problem: Problem
    variables: frozenset[str]  # the names that the graph had before anything was added


def graph_of(problem: Problem, engine: str) -> Any:
    """Build the `pm.Model` of a problem."""
    make_pytensor_importable()
    import pymc as pm

    from bayes_dl.engine.pymc_model import build_model

    population = problem.population if problem.settings.method == "hierarchical" else None
    with without_c_compiler():
        model = build_model(problem.definition, problem.runs, population, engine)
    pm.Data(SIGNATURE, signature(problem), model=model)
    # PyMC's copies keep a variable's tag, but not a model's attributes.
    for variable in model.basic_RVs:
        setattr(variable.tag, MARK, Origin(problem, frozenset(model.named_vars)))
    return model


def origin_of(model: Any) -> Origin:
    """Find the problem that a graph was built for, even if it has since been extended or copied."""
    for variable in getattr(model, "basic_RVs", ()):
        origin = getattr(variable.tag, MARK, None)
        if isinstance(origin, Origin):
            return origin
    raise InputError(
        "This is not a model of bayes_dl's. Start from fit.to_pymc() or get_model(...).to_pymc(trials), add "
        "to that model, and pass it here. For the evidence of any other PyMC model, use bridge_sample."
    )


def signature(problem: Problem) -> Array:
    """Give a few numbers that tell this posterior from any other: (likelihood or prior, point).

    They are the log-likelihood and the log prior at fixed points. So they change with the model, its
    priors, the covariates and any value in the trials, but not with the engine or with how a model was
    written, as a digest of its code would.
    """
    rng = stream(0, SIGNATURE)
    population = problem.population
    shape = (population.dim, SIGNATURE_POINTS, population.size)
    eta = rng.normal(0, 0.5, shape)
    likelihood = LatentLikelihood(problem.definition, list(problem.runs.values()))
    loglik = np.maximum(likelihood.loglik(eta), FLOOR).sum(axis=1)
    if problem.settings.method == "hierarchical":
        phi = rng.normal(0, 0.5, (population.entries, SIGNATURE_POINTS))
        people = population.log_normaliser(phi) - population.standardised(phi, eta) ** 2 / 2
        log_prior = np.maximum(population.log_prior_terms(phi), FLOOR).sum(axis=0) + people.sum(axis=(0, 2))
    else:
        log_prior = np.maximum(individual_prior(problem.definition).terms(eta[:, :, 0]), FLOOR).sum(axis=0)
    return np.stack([loglik, log_prior])


def signed(tree: xr.DataTree, problem: Problem) -> xr.DataTree:
    """Put the signature in a tree of this problem's draws, where `pm.sample` would have put it."""
    if "posterior" in tree.children:
        dims = (f"{SIGNATURE}_dim_0", f"{SIGNATURE}_dim_1")
        tree["constant_data"] = xr.Dataset({SIGNATURE: (dims, signature(problem))})
    return tree
