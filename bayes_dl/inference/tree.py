"""A fit's draws as an ArviZ tree."""

from typing import Any

import numpy as np
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.inference.observed import scored_coordinates
from bayes_dl.inference.record import FitRecord

DRAW = ("chain", "draw")


def to_tree(record: FitRecord) -> xr.DataTree:
    """The draws as ArviZ expects them. Maximum-likelihood fits have `estimates` in place of a posterior."""
    problem, names = record.problem, list(record.definition.parameters)
    theta = record.theta.reshape(-1, len(names), *record.theta.shape[1:])
    tasks = ("task",) * (len(theta) > 1)
    variables: dict[str, Any] = {
        name: ((*DRAW, *tasks, "participant"), np.moveaxis(theta[:, j], 0, 2) if tasks else theta[0, j])
        for j, name in enumerate(names)
    }
    coords: dict[str, Any] = {"chain": range(theta.shape[2]), "draw": range(theta.shape[3])}
    statistics = xr.Dataset(
        {name: (DRAW, value) for name, value in record.extras.items() if value.ndim == 2}, coords
    )
    coords |= {"participant": np.array(problem.trials.participants, dtype=object)}
    if tasks:
        coords["task"] = np.array(problem.trials.tasks, dtype=object)
    if record.phi is not None:
        population, k = problem.population, len(names)
        sigma, correlation = population.spread(record.phi)

        def last(values: Array, *dims: str) -> tuple[tuple[str, ...], Array]:
            shape = (*values.shape[1:], *(len(coords[dim]) for dim in dims))
            return (*DRAW, *dims), np.moveaxis(values, 0, -1).reshape(shape)

        coords["parameter"] = names
        variables |= {"mu": last(record.phi[:k], "parameter"), "sigma": last(sigma, *tasks, "parameter")}
        if population.effects:
            coords["coefficient"] = population.effect_labels
            variables["effect"] = last(record.phi[population.coefficients][k:], "coefficient")
        if correlation is not None:
            variables["correlation"] = last(correlation, "parameter")
    draws = xr.Dataset(variables, coords)
    groups = {"estimates": draws.squeeze(DRAW, drop=True)} if record.method == "mle" else {"posterior": draws}
    if statistics.data_vars:
        groups["sample_stats"] = statistics
    return xr.DataTree.from_dict(groups | {"observed_data": scored_coordinates(problem)})
