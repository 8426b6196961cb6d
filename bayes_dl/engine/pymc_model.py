"""The ordinary `pm.Model` of a definition and its data, or of a mixture of several."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.summed_op import summed_loglik
from bayes_dl.engine.latent import free_name, individual_prior
from bayes_dl.engine.observed import observed_name
from bayes_dl.engine.operations import on_tensors
from bayes_dl.engine.population import Population
from bayes_dl.engine.pymc_choices import observe
from bayes_dl.modelling.prior import Prior
from bayes_dl.modelling.runs import Runs, joined


def build_model(
    definition: Definition, tasks: Mapping[str, Runs], population: Population | None, engine: str
) -> pm.Model:
    """Build the model. Without a population, every participant has the prior of the `individual` method."""
    with pm.Model(coords={"participant": next(iter(tasks.values())).participants}) as model:
        theta = parameter_layer(model, definition, list(tasks), population)
        observe(model, definition, tasks, theta, engine)
    return model


def build_posterior(definition: Definition, tasks: Mapping[str, Runs], population: Population) -> pm.Model:
    """Build a model with the density of `build_model`'s but no observed variable. It samples far faster."""
    with pm.Model(coords={"participant": next(iter(tasks.values())).participants}) as model:
        theta = parameter_layer(model, definition, list(tasks), population)
        pm.Potential("the responses", summed_loglik(definition.program, joined(list(tasks.values())), theta))
    return model


def build_mixture(
    labels: Sequence[str],
    models: Sequence[tuple[Definition, Population]],
    guess: Array,
    tasks: Mapping[str, Runs],
    engine: str,
) -> pm.Model:
    """Build a mixture of models, with each person's membership summed out.

    A model's variables are "label::mu" and so on. `guess` has a row of log-likelihoods for guessing, or none.
    """
    people = next(iter(tasks.values())).participants
    with pm.Model(coords={"model": list(labels), "participant": people}) as mixture:
        shares = pm.Dirichlet("share", np.ones(len(labels)), dims="model")
        logliks = []
        name = observed_name(next(iter(tasks.values())).layout)
        for label, (definition, population) in zip(labels, models, strict=False):
            with pm.Model(name=label) as own:
                theta = parameter_layer(own, definition, list(tasks), population)
            # The choices are observed once, below. This model only lends its log density.
            with pm.Model(coords={"participant": people}, model=None) as lender:
                observe(lender, definition, tasks, theta, engine)
            pointwise = pm.logp(lender[name], lender[f"scored_{name}"], warn_rvs=False)
            logliks.append(pt.zeros(len(people))[lender["of_run"]].inc(pointwise))
        joint = pt.log(shares)[:, None] + pt.stack([*logliks, *guess])
        by_person = pt.logsumexp(joint, axis=0)
        pm.Deterministic("membership", pt.exp(joint - by_person), dims=("model", "participant"))
        pm.Potential("choices", by_person, dims="participant")
    return mixture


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
    varies_by_task = population is not None and population.copies > 1
    phi = partial(on_tensors, "ndtr")
    n_parameters = len(definition.parameters)
    # `pt.zeros` would take numba two seconds longer to compile.
    theta = pt.alloc(np.zeros((1, 1)), n_parameters, len(tasks) * len(model.coords["participant"]))
    for j, (name, parameter) in enumerate(definition.parameters.items()):
        # Linking all rows and adding one in looks wasteful, but compiles far sooner than stacking them.
        linked = parameter.natural(eta, phi, pt.sigmoid)
        if varies_by_task:
            row = pm.Deterministic(name, linked[j::n_parameters], dims=("task", "participant")).ravel()
        else:
            row = pt.concatenate([pm.Deterministic(name, linked[j], dims="participant")] * len(tasks))
        theta = theta[j].inc(row)
    return theta


def _population_layer(model: pm.Model, population: Population, z_name: str) -> Any:
    """Return non-centred latent values (latent, participant). To the population, the graph is one draw."""
    values = {}
    for block in population.blocks:
        variable = _variable(model, block.name, block.priors, tuple(map(model.name_for, block.dims)))
        values[block.name] = variable.ravel()[:, None]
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
    """Add one variable with a prior for each entry along `dims`, and the same all along `repeated`."""
    shape = tuple(len(model.coords[dim]) for dim in dims)
    if repeated:
        shape = (*shape, 1)
        dims = (*dims, repeated)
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
        by_prior = [pm.logp(prior.distribution(), rows[i]) for i, prior in enumerate(priors)]
        return pt.stack(by_prior).reshape(whole)

    low, high = np.array([prior.support for prior in priors]).T.reshape(2, *shape)
    return pm.CustomDist(name, dist=dist, logp=logp, dims=dims, default_transform=_transform(low, high))


def _transform(low: Any, high: Any) -> Any:
    if np.isinf(high).all() and np.isinf(low).all():
        return None
    if np.isinf(high).all() and not low.any():
        return pm.distributions.transforms.log
    return pm.distributions.transforms.Interval(bounds_fn=lambda *_: (pt.constant(low), pt.constant(high)))
