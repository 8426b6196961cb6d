"""The ordinary `pm.Model` of a definition and its data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import free_name, individual_prior
from bayes_dl.engine.population import Population
from bayes_dl.engine.pymc_choices import observe
from bayes_dl.modelling.prior import Prior
from bayes_dl.modelling.runs import Runs


def build_model(
    definition: Definition, tasks: Mapping[str, Runs], population: Population | None, engine: str
) -> pm.Model:
    """Without a population, every participant has the independent prior of the `individual` method."""
    with pm.Model(coords={"participant": next(iter(tasks.values())).participants}) as model:
        observe(model, definition, tasks, parameter_layer(model, definition, list(tasks), population), engine)
    return model


def parameter_layer(
    model: pm.Model, definition: Definition, tasks: Sequence[str], population: Population | None
) -> Any:
    """Add everything above the choices. Returns the parameters as (parameter, run).

    In a named model, as in a mixture, the dimensions get its name too, since PyMC shares them among all.
    """
    model.add_coord(model.name_for("parameter"), list(definition.parameters))
    if len(tasks) > 1:
        model.add_coord("task", tasks)
    if population is None:
        priors = individual_prior(definition).priors
        eta = _variable(model, free_name("eta", definition.parameters), priors, ("parameter",), "participant")
    else:
        model.add_coords({model.name_for(dim): own for dim, own in population.coords(tasks).items()})
        eta = _population_layer(model, population, free_name("z", definition.parameters))
    own_values, k, rows = population is not None and population.copies > 1, len(definition.parameters), []
    for j, (name, parameter) in enumerate(definition.parameters.items()):
        value = parameter.natural(eta[j::k] if own_values else eta[j], _phi, pt.sigmoid)
        value = pm.Deterministic(name, value, dims=("task", "participant") if own_values else "participant")
        rows.append(value.ravel() if own_values else pt.concatenate([value] * len(tasks)))
    return pt.stack(rows)


def _phi(eta: Any) -> Any:
    return pt.erfc(eta * -(0.5**0.5)) / 2


def _population_layer(model: pm.Model, population: Population, z_name: str) -> Any:
    """Non-centred latent values (latent, participant). To the population, the graph is a single draw."""
    values = {
        block.name: _variable(
            model, block.name, block.priors, tuple(map(model.name_for, block.dims))
        ).ravel()[:, None]
        for block in population.blocks
    }
    if "partial_correlation" in values:
        pm.Deterministic(
            "correlation",
            population.correlations_given(values, pt)[:, 0],
            dims=model.name_for("correlated_pair"),
        )
    z = pm.Normal(z_name, dims=(*map(model.name_for, population.row_dims), "participant"))
    return population.eta_given(values, z.reshape((population.dim, -1))[:, None], pt)[:, 0]


def _variable(
    model: pm.Model, name: str, priors: Sequence[Prior], dims: tuple[str, ...], repeated: str | None = None
) -> Any:
    """One variable with a prior for each entry along `dims`, and the same all along `repeated`."""
    shape = tuple(len(model.coords[dim]) for dim in dims)
    if repeated:
        shape, dims = (*shape, 1), (*dims, repeated)
    family = priors[0].family
    if all(prior.family == family and prior.is_plain for prior in priors):
        arguments = {
            argument: np.reshape([prior.arguments[argument] for prior in priors], shape)
            for argument in priors[0].arguments
        }
        # An argument that all entries share is one number, as one would write it.
        shared = {n: values.flat[0] for n, values in arguments.items() if (values == values.flat[0]).all()}
        return getattr(pm, family)(name, **arguments | shared, dims=dims)

    whole = [len(model.coords[dim]) for dim in dims]

    def dist(size: Any) -> Any:
        return pt.stack([prior.distribution(whole[-1] if repeated else 1) for prior in priors]).reshape(whole)

    def logp(value: Any) -> Any:
        rows = value.reshape((len(priors), -1))
        return pt.stack([pm.logp(prior.distribution(), rows[i]) for i, prior in enumerate(priors)]).reshape(
            whole
        )

    low, high = np.array([prior.support for prior in priors]).T.reshape(2, *shape)
    return pm.CustomDist(name, dist=dist, logp=logp, dims=dims, default_transform=_transform(low, high))


def _transform(low: Any, high: Any) -> Any:
    if np.isinf(high).all() and np.isinf(low).all():
        return None
    if np.isinf(high).all() and not low.any():
        return pm.distributions.transforms.log
    return pm.distributions.transforms.Interval(bounds_fn=lambda *_: (pt.constant(low), pt.constant(high)))
