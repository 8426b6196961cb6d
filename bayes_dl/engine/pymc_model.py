"""The ordinary `pm.Model` of a definition and its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.data.runs import Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.population import Population, colour
from bayes_dl.engine.pymc_choices import observe


def build_model(
    definition: Definition, tasks: Mapping[str, Runs], population: Population | None, engine: str
) -> pm.Model:
    """Without a population, every participant has the independent prior of the `individual` method."""
    first, k = next(iter(tasks.values())), len(definition.parameters)
    with pm.Model(
        coords={"participant": first.participants, "parameter": list(definition.parameters)}
    ) as model:
        if len(tasks) > 1:
            model.add_coord("task", list(tasks))
        if population is None:
            mean, sd = np.array([parameter.mu for parameter in definition.parameters.values()]).T[:, :, None]
            eta = pm.Normal("eta", mean, sd, dims=("parameter", "participant"))
        else:
            eta = _population_layer(model, population)
        own_values = population is not None and population.copies == 2
        rows = []
        for j, (name, parameter) in enumerate(definition.parameters.items()):
            value = parameter.natural(eta[j::k] if own_values else eta[j], _phi, pt.sigmoid)
            value = pm.Deterministic(
                name, value, dims=("task", "participant") if own_values else "participant"
            )
            rows.append(value.ravel() if own_values else pt.concatenate([value] * len(tasks)))
        observe(model, definition, tasks, pt.stack(rows), engine)
    return model


def _phi(eta: Any) -> Any:
    return pt.erfc(eta * -(0.5**0.5)) / 2


def _population_layer(model: pm.Model, population: Population) -> Any:
    """Non-centred latent values (latent, participant)."""
    k = len(population.names)
    dims = ("task", "parameter")[2 - population.copies :]
    coefficients = pm.Normal("mu", population.prior_mean[:k, 0], population.prior_sd[:k, 0], dims="parameter")
    if population.effects:
        model.add_coord("coefficient", population.effect_labels)
        coefficients = pt.concatenate(
            [coefficients, pm.Normal("effect", 0, population.prior_sd[k:, 0], dims="coefficient")]
        )

    scale, cauchy = population.sigma_scale[:k, 0], population.sigma_cauchy[:k, 0]
    if cauchy.any():
        shares = np.column_stack([~cauchy, cauchy]).astype(float)
        families = [pm.HalfNormal.dist(scale), pm.HalfCauchy.dist(scale)]
        sigma = pm.Mixture("sigma", shares, families, dims=dims)
    else:
        sigma = pm.HalfNormal("sigma", scale, dims=dims)
    correlation = pm.Uniform("correlation", -1, 1, dims="parameter")[:, None] if len(dims) == 2 else None
    z = pm.Normal("z", dims=(*dims, "participant")).reshape((population.dim, -1))
    mean = (
        (population.patterns * coefficients[:, None]).sum(axis=1)
        if population.effects
        else coefficients[:, None]
    )
    return mean + colour(z, sigma.ravel()[:, None], correlation, pt.concatenate)
