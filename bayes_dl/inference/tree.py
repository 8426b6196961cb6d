"""Draws as the labelled arrays of PyMC and ArviZ, and back."""

from typing import Any

import numpy as np
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.observed import observed_name, observed_values, response_columns
from bayes_dl.engine.population import Population
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.mixture.record import MixtureRecord
from bayes_dl.inference.record import FitRecord, Problem

DRAW = ("chain", "draw")


def labelled(values: Array, coords: dict[str, Any]) -> xr.DataArray:
    """Label draws (entry, chain, draw), whose entries are in row-major order over these coordinates."""
    chains, draws = values.shape[1:]
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)} | coords
    shape = [len(labels) for labels in coords.values()]
    return xr.DataArray(np.moveaxis(values, 0, -1).reshape(shape), coords, list(coords))


def unlabelled(variable: xr.DataArray) -> Array:
    """The inverse of `labelled`."""
    values = variable.transpose(*DRAW, ...).to_numpy()
    return np.moveaxis(values.reshape(*values.shape[:2], -1), -1, 0)


def labelled_blocks(problem: Problem, values: dict[str, Array]) -> dict[str, xr.DataArray]:
    """Make a variable for each block of the population, from its (entry, chain, draw)."""
    coords = problem.population.coords(problem.trials.tasks)
    return {
        block.name: labelled(
            values[block.name], {dim: np.array(coords[dim], dtype=object) for dim in block.dims}
        )
        for block in problem.population.blocks
    }


def by_person(problem: Problem, values: Array) -> xr.DataArray:
    """Label draws (latent, chain, draw, participant) as (chain, draw, [task], parameter, participant)."""
    names = list(problem.definition.parameters)
    labels = {"parameter": names, "participant": problem.trials.participants}
    if len(values) > len(names):
        labels = {"task": problem.trials.tasks} | labels
    coords = {"chain": np.arange(values.shape[1]), "draw": np.arange(values.shape[2])}
    coords |= {dim: np.array(given, dtype=object) for dim, given in labels.items()}
    shape = [len(given) for given in coords.values()]
    return xr.DataArray(np.moveaxis(values, 0, 2).reshape(shape), coords, list(coords))


def population_variables(problem: Problem, phi: Array) -> dict[str, xr.DataArray]:
    """Label the population's blocks, and add the plain correlations where the unknowns are partial ones."""
    variables = labelled_blocks(problem, problem.population.values(phi))
    if "partial_correlation" in variables:
        correlations = np.moveaxis(np.asarray(problem.population.spread(phi)[1]), 0, -1)
        variables["correlation"] = variables["partial_correlation"].copy(data=correlations)
    return variables


def parameter_draws(problem: Problem, theta: Array, phi: Array | None) -> xr.Dataset:
    """Label each participant's parameters, and the population's."""
    people = by_person(problem, theta)
    variables = {name: people.sel(parameter=name, drop=True) for name in problem.definition.parameters}
    if phi is not None:
        variables |= population_variables(problem, phi)
    return xr.Dataset(variables)


def scored_coordinates(problem: Problem) -> xr.Dataset:
    """List each scored response with its task, participant and trial, in the order of every `scored` axis.

    Its one variable is the graph's observed one: "choice", or "response" where times or ratings are scored.
    """
    rows = np.concatenate([runs.choice_rows[runs.scored] for runs in problem.runs.values()])
    values = np.concatenate([observed_values(runs) for runs in problem.runs.values()])
    frame = problem.trials._frame.iloc[rows]
    coords: dict[str, Any] = {"scored": np.arange(len(rows))}
    for name in ("task", "participant", "trial"):
        coords[name] = ("scored", frame[name].to_numpy(int if name == "trial" else object))
    dims = ["scored"]
    if values.ndim == 2:
        dims.append("response_column")
        coords["response_column"] = np.array(response_columns(problem.layout), dtype=object)
    return xr.Dataset({observed_name(problem.layout): (dims, values)}, coords)


def to_tree(record: FitRecord) -> xr.DataTree:
    """Build the tree that is saved. A maximum-likelihood fit has `estimates` in place of a posterior."""
    draws = parameter_draws(record.problem, record.theta, record.phi)
    groups = {"estimates": draws.squeeze(DRAW, drop=True)} if record.method == "mle" else {"posterior": draws}
    if record.sampler_stats:
        statistics = {name: (DRAW, values) for name, values in record.sampler_stats.items()}
        groups["sample_stats"] = xr.Dataset(statistics, {dim: draws[dim] for dim in DRAW})
    return xr.DataTree.from_dict(groups | {"observed_data": scored_coordinates(record.problem)})


def mixture_draws(record: MixtureRecord) -> xr.Dataset:
    """Label the draws of a mixture's shares and memberships."""
    models = {"model": np.array(record.labels, dtype=object)}
    people = {"participant": np.array(record.problem.trials.participants, dtype=object)}
    membership = np.moveaxis(record.membership, -1, 1).reshape(-1, *record.shares.shape[1:])
    return xr.Dataset(
        {"share": labelled(record.shares, models), "membership": labelled(membership, models | people)}
    )


def rows_by_person(variable: xr.DataArray) -> Array:
    """The inverse of `by_person`."""
    values = variable.transpose(..., "parameter", *DRAW, "participant").to_numpy()
    return values.reshape(-1, *values.shape[-3:])


def population_draws(population: Population, posterior: xr.Dataset, z_name: str) -> Draws:
    """Work out phi and eta from draws of the hierarchical graph's free variables."""
    phi = population.phi_of({block.name: unlabelled(posterior[block.name]) for block in population.blocks})
    z = rows_by_person(posterior[z_name])
    eta = population.latent(phi.reshape(len(phi), -1), z.reshape(len(z), -1, population.size))
    return Draws(phi, eta.reshape(z.shape))


def sampler_statistics(statistics: xr.Dataset) -> dict[str, Array]:
    """Keep those of a sampler's statistics that are one number for each draw."""
    return {
        str(name): values.to_numpy()
        for name, values in statistics.items()
        if values.dims == DRAW and values.dtype.kind in "biuf"
    }
