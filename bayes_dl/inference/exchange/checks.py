"""Whether draws from PyMC are what they seem: of this graph, which still holds our model and data."""

from typing import Any

import numpy as np
import pytensor
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import free_name, individual_prior
from bayes_dl.engine.observed import observed_name
from bayes_dl.engine.priors import LOG_ROOT_TAU
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.inference.bridge import to_sampler_scale
from bayes_dl.inference.exchange.graph import SIGNATURE, signature
from bayes_dl.inference.options import FEWEST_DRAWS
from bayes_dl.inference.record import Problem
from bayes_dl.inference.tree import DRAW, population_draws, rows_by_person, scored_coordinates

PASS_ITS_TREE = "Pass the tree that pm.sample returned for this model."
# The draws at which densities are compared.
CHECKED_DRAWS = 3
UNVERIFIED = Issue(
    "draws_unverified",
    Severity.WARNING,
    "Nothing in this tree shows which model and data its draws are of, so that could not be checked. "
    "Pass the whole tree that pm.sample returned, with its constant_data.",
)


def own_variables(problem: Problem) -> list[str]:
    """List the free variables of the graph as we built it."""
    if problem.settings.method != "hierarchical":
        return [free_name("eta", problem.definition.parameters)]
    return [
        *(block.name for block in problem.population.blocks),
        free_name("z", problem.definition.parameters),
    ]


def check_draws(model: Any, tree: Any, problem: Problem) -> tuple[Issue, ...]:
    """Refuse a graph that is no longer the problem's, or draws that are not the graph's.

    Returns an issue if the tree holds nothing by which to tell.
    """
    _check_graph(model, problem)
    _check_variables(model, tree, problem)
    _check_observed(model, tree, problem)
    signed = _check_signature(tree, problem)
    recorded = _check_densities(model, tree, problem)
    return () if signed or recorded else (UNVERIFIED,)


def _check_graph(model: Any, problem: Problem) -> None:
    free = [variable.name for variable in model.free_RVs]
    lost = [name for name in own_variables(problem) if name not in free]
    observed = observed_name(problem.layout)
    if observed not in [variable.name for variable in model.observed_RVs]:
        lost.append(observed)
    if lost:
        raise InputError(
            f"This model has fixed, replaced or removed {listing(lost)}, so it is no longer "
            f"{problem.definition.name}. Only add to the graph, and change priors with priors=."
        )


def _check_variables(model: Any, tree: Any, problem: Problem) -> None:
    if not isinstance(tree, xr.DataTree) or "posterior" not in tree.children:
        raise InputError(f"There are no posterior draws. {PASS_ITS_TREE}")
    posterior = tree["posterior"].to_dataset()
    absent = [variable.name for variable in model.free_RVs if variable.name not in posterior]
    if absent:
        raise InputError(f"The tree has no draws of {listing(absent)}. {PASS_ITS_TREE} Leave out var_names.")
    if "chain" not in posterior.dims or posterior.sizes.get("draw", 0) < FEWEST_DRAWS:
        raise InputError(f"A fit needs chains of at least {FEWEST_DRAWS} draws.")
    for dim in {dim for name in own_variables(problem) for dim in model.named_vars_to_dims[name]}:
        if dim not in posterior.coords or list(posterior[dim].to_numpy()) != list(model.coords[dim]):
            raise InputError(f"The tree's labels along {dim!r} are not the model's. {PASS_ITS_TREE}")


def _check_observed(model: Any, tree: xr.DataTree, problem: Problem) -> None:
    if "observed_data" not in tree.children:
        return
    observed = tree["observed_data"]
    name = observed_name(problem.layout)
    if name not in observed or not np.array_equal(observed[name], scored_coordinates(problem)[name]):
        raise InputError(f"The tree's {name}s are not those that the model was built for. {PASS_ITS_TREE}")
    absent = [variable.name for variable in model.observed_RVs if variable.name not in observed]
    if absent:
        raise InputError(f"The tree was sampled without {listing(absent)}. {PASS_ITS_TREE}")


def _check_signature(tree: xr.DataTree, problem: Problem) -> bool:
    """Compare the tree's signature with the problem's. Returns False if it has none."""
    if "constant_data" not in tree.children or SIGNATURE not in tree["constant_data"]:
        return False
    same = np.isclose(tree["constant_data"][SIGNATURE], signature(problem), rtol=1e-10, atol=1e-8)
    same_likelihood, same_prior = same.all(axis=1)
    if not same_likelihood:
        raise InputError(
            f"These draws are not of {problem.definition.name} on these trials. They were sampled from "
            f"another model, with other ranges, or for other data, such as other payoffs. {PASS_ITS_TREE}"
        )
    if not same_prior:
        raise InputError(f"These draws were sampled under other priors or covariates. {PASS_ITS_TREE}")
    return True


def _check_densities(model: Any, tree: xr.DataTree, problem: Problem) -> bool:
    """At a few draws, compare our part of the graph with our own density, and all of it with the sampler's.

    Returns False if the sampler recorded none.
    """
    posterior = tree["posterior"].to_dataset()
    positions = np.linspace(0, posterior.sizes["draw"] - 1, CHECKED_DRAWS).astype(int)
    # A participant without a result has NaN draws.
    some = posterior[[variable.name for variable in model.free_RVs]].isel(chain=[0], draw=positions).fillna(0)
    ours = [model[name] for name in (*own_variables(problem), observed_name(problem.layout))]
    # So few evaluations are not worth compiling for.
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), np.errstate(all="ignore"):
        forward = to_sampler_scale(model)
        densities = pytensor.function(
            [model.rvs_to_values[variable] for variable in model.free_RVs],
            model.replace_rvs_by_values([model.logp(ours, jacobian=False), model.logp()]),
            on_unused_input="ignore",
        )
        points = [forward(some.isel(chain=0, draw=draw)) for draw in range(CHECKED_DRAWS)]
        our_part, whole = np.array([densities(*point) for point in points]).T
    if not np.allclose(our_part, _own_density(problem, some), rtol=1e-7, atol=1e-4):
        raise InputError(
            "This model's data, priors or likelihood were changed after to_pymc built it. Build it again "
            "from the trials and priors that you want, and only add to it."
        )
    recorded = _recorded_density(tree, some, bool(model.discrete_value_vars))
    if recorded is None:
        return False
    if np.ptp(whole - recorded) > 1e-3:
        raise InputError(
            f"These draws were sampled from another model, or before it was changed. {PASS_ITS_TREE}"
        )
    return True


def _own_density(problem: Problem, draws: xr.Dataset) -> Array:
    name = own_variables(problem)[-1]
    latent = rows_by_person(draws[name])[:, 0]
    if problem.settings.method != "hierarchical":
        prior = individual_prior(problem.definition).log_density(latent.reshape(len(latent), -1))
        return np.asarray((prior.reshape(latent.shape[1:]) + problem.likelihood.loglik(latent)).sum(axis=1))
    population = problem.population
    phi, eta = population_draws(population, draws, name).merged()
    prior = population.prior.log_density(np.concatenate(list(population.values(phi).values())))
    people = -(latent**2 / 2 + LOG_ROOT_TAU).sum(axis=(0, 2))
    return np.asarray(prior + people + problem.likelihood.loglik(eta).sum(axis=1))


def _recorded_density(tree: xr.DataTree, draws: xr.Dataset, has_discrete: bool) -> Array | None:
    """Give the log density at these draws, if NUTS alone drew them: another step would have moved on."""
    if "sample_stats" not in tree.children:
        return None
    statistics = tree["sample_stats"].to_dataset()
    name = {"nutpie": "logp", "pymc": "lp"}.get(statistics.attrs.get("inference_library", ""))
    other_steps = {"accept", "accepted", "nstep_in", "p_jump"} & set(statistics)
    if name not in statistics or statistics[name].dims != DRAW or other_steps or has_discrete:
        return None
    recorded = statistics[name].reindex({dim: draws[dim] for dim in DRAW}).to_numpy()[0]
    return recorded if np.isfinite(recorded).all() else None
