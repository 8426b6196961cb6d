"""Whether draws from PyMC are what they seem: of this graph, which still holds our model and data."""

from typing import Any

import numpy as np
import pytensor
import xarray as xr

from bayes_dl.engine.latent import free_name, individual_prior
from bayes_dl.engine.priors import LOG_ROOT_TAU
from bayes_dl.errors import InputError, listing
from bayes_dl.inference.bridge import to_sampler_scale
from bayes_dl.inference.fitting import FEWEST_DRAWS
from bayes_dl.inference.observed import scored_coordinates
from bayes_dl.inference.record import Problem
from bayes_dl.inference.tree import DRAW, population_draws, rows_by_person

PASS_ITS_TREE = "Pass the tree that pm.sample returned for this model."


def own_variables(problem: Problem) -> list[str]:
    """The free variables of the graph as we built it."""
    if problem.settings.method != "hierarchical":
        return [free_name("eta", problem.definition.parameters)]
    return [
        *(block.name for block in problem.population.blocks),
        free_name("z", problem.definition.parameters),
    ]


def checked_posterior(model: Any, tree: Any, problem: Problem) -> xr.Dataset:
    free = [variable.name for variable in model.free_RVs]
    lost = [name for name in own_variables(problem) if name not in free]
    if "choice" not in [variable.name for variable in model.observed_RVs]:
        lost.append("choice")
    if lost:
        raise InputError(
            f"This model has fixed, replaced or removed {listing(lost)}, so it is no longer "
            f"{problem.definition.name}. Only add to the graph, and change priors with priors=."
        )
    if not isinstance(tree, xr.DataTree) or "posterior" not in tree.children:
        raise InputError(f"There are no posterior draws. {PASS_ITS_TREE}")
    posterior = tree["posterior"].to_dataset()
    if absent := [name for name in free if name not in posterior]:
        raise InputError(f"The tree has no draws of {listing(absent)}. {PASS_ITS_TREE} Leave out var_names.")
    if "chain" not in posterior.dims or posterior.sizes.get("draw", 0) < FEWEST_DRAWS:
        raise InputError(f"A fit needs chains of at least {FEWEST_DRAWS} draws.")
    for dim in {dim for name in own_variables(problem) for dim in model.named_vars_to_dims[name]}:
        if dim not in posterior.coords or list(posterior[dim].to_numpy()) != list(model.coords[dim]):
            raise InputError(f"The tree's labels along {dim!r} are not the model's. {PASS_ITS_TREE}")
    if "observed_data" in tree.children:
        observed, choices = tree["observed_data"], scored_coordinates(problem)["choice"]
        if "choice" not in observed or not np.array_equal(observed["choice"], choices):
            raise InputError(
                f"The tree's choices are not those that the model was built for. {PASS_ITS_TREE}"
            )
        if absent := [v.name for v in model.observed_RVs if v.name not in observed]:
            raise InputError(f"The tree was sampled without {listing(absent)}. {PASS_ITS_TREE}")
    _check_densities(model, tree, problem)
    return posterior


def _check_densities(model: Any, tree: xr.DataTree, problem: Problem) -> None:
    """At a few draws: our part of the graph against our own density, and all of it against the sampler's."""
    posterior = tree["posterior"].to_dataset()
    some = posterior.isel(chain=[0], draw=np.linspace(0, posterior.sizes["draw"] - 1, 3).astype(int))
    # A participant without a result has NaN draws.
    some = some[[variable.name for variable in model.free_RVs]].fillna(0)
    ours = [model[name] for name in (*own_variables(problem), "choice")]
    # Three evaluations are not worth compiling for.
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""), np.errstate(all="ignore"):
        forward = to_sampler_scale(model)
        densities = pytensor.function(
            [model.rvs_to_values[variable] for variable in model.free_RVs],
            model.replace_rvs_by_values([model.logp(ours, jacobian=False), model.logp()]),
            on_unused_input="ignore",
        )
        part, whole = np.array([densities(*forward(some.isel(chain=0, draw=i))) for i in range(3)]).T
    if not np.allclose(part, _own_density(problem, some), rtol=1e-7, atol=1e-4):
        raise InputError(
            "This model's data, priors or likelihood were changed after to_pymc built it. Build it again "
            "from the trials and priors that you want, and only add to it."
        )
    recorded = _recorded_density(tree, some, bool(model.discrete_value_vars))
    if recorded is not None and np.ptp(whole - recorded) > 1e-3:
        raise InputError(
            f"These draws were sampled from another model, or before it was changed. {PASS_ITS_TREE}"
        )


def _own_density(problem: Problem, draws: xr.Dataset) -> Any:
    name = own_variables(problem)[-1]
    latent = rows_by_person(draws[name])[:, 0]
    if problem.settings.method != "hierarchical":
        prior = individual_prior(problem.definition).log_density(latent.reshape(len(latent), -1))
        return (prior.reshape(latent.shape[1:]) + problem.likelihood.loglik(latent)).sum(axis=1)
    population = problem.population
    phi, eta = population_draws(population, draws, name).merged()
    prior = population.prior.log_density(np.concatenate(list(population.values(phi).values())))
    return (
        prior - (latent**2 / 2 + LOG_ROOT_TAU).sum(axis=(0, 2)) + problem.likelihood.loglik(eta).sum(axis=1)
    )


def _recorded_density(tree: xr.DataTree, draws: xr.Dataset, has_discrete: bool) -> Any:
    """The log density at these draws, if NUTS alone drew them: another step would have moved on since."""
    if "sample_stats" not in tree.children:
        return None
    statistics = tree["sample_stats"].to_dataset()
    name = {"nutpie": "logp", "pymc": "lp"}.get(statistics.attrs.get("inference_library", ""))
    other_steps = {"accept", "accepted", "nstep_in", "p_jump"} & set(statistics)
    if name not in statistics or statistics[name].dims != DRAW or other_steps or has_discrete:
        return None
    recorded = statistics[name].reindex({dim: draws[dim] for dim in DRAW}).to_numpy()[0]
    return recorded if np.isfinite(recorded).all() else None
