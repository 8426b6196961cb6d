"""The ordinary `pm.Model` of a definition and its data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.data.runs import NO_CHOICE, Runs
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.graph import Graph, chosen_log_probability
from bayes_dl.engine.interface import bind
from bayes_dl.engine.kernel_op import fused_pointwise
from bayes_dl.engine.population import Population, colour

HISTORY = ("choice", "gain", "loss", "net")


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
        _observe(model, definition, tasks, pt.stack(rows), engine)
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


def model_data(tasks: Sequence[Runs]) -> dict[str, Array]:
    """The model's `pm.Data`: the history (trial, run), then each scored choice and where it falls."""
    length = max(runs.choice.shape[1] for runs in tasks)

    def stacked(name: str) -> Array:
        arrays, padding = [getattr(runs, name) for runs in tasks], NO_CHOICE * (name == "choice")
        return np.vstack(
            [np.pad(a, [(0, 0), (0, length - a.shape[1])], constant_values=padding) for a in arrays]
        ).T

    following = stacked("choice")[1:]
    run, step = np.nonzero(following.T != NO_CHOICE)
    history = {f"history_{name}": stacked(name)[:-1] for name in HISTORY}
    return history | {"after_trial": step, "of_run": run, "scored_choice": following[step, run]}


def _observe(
    model: pm.Model, definition: Definition, tasks: Mapping[str, Runs], theta: Any, engine: str
) -> None:
    """Add `choice`, over one flat dimension of scored trials. Its draws are one step ahead of the history."""
    program, decks = definition.program, next(iter(tasks.values())).decks
    data = model_data(list(tasks.values()))
    model.add_coords(
        {"trial": np.arange(len(data["history_choice"])) + 1, "scored": np.arange(len(data["of_run"]))}
    )
    if len(tasks) > 1:
        model.add_coord(
            "run", [f"{task}, {name}" for task, runs in tasks.items() for name in runs.participants]
        )
    dims = ("trial", "run" if len(tasks) > 1 else "participant")
    shared = [
        pm.Data(name, array, dims=dims if array.ndim == 2 else "scored") for name, array in data.items()
    ]
    history, where = shared[:4], shared[4:6]
    observed = {"observed": shared[6], "dims": "scored", "dtype": "int64"}

    if engine == "scan":
        if data["history_choice"].shape[1] == 1:
            # Samplers later fix the shapes, and a scan refuses an input that has become broadcastable.
            theta, *history = (pt.specify_broadcastable(matrix, 1) for matrix in (theta, *history))
        log_probability = Graph(program, decks, theta).along(*history)[0][where[0], where[1]]
        pm.CustomDist("choice", log_probability, logp=_picked, random=_draw, signature="(d)->()", **observed)
        return

    def logp(value: Any, *inputs: Any) -> Any:
        # PyMC gives the matrices a leading axis to broadcast against the scored trials.
        theta, *history = (matrix.reshape(matrix.shape[-2:], ndim=2) for matrix in inputs[:-2])
        following = pt.full_like(history[0], NO_CHOICE)[inputs[-2:]].set(value)
        return _on_decks(
            value, decks, fused_pointwise(program, decks, theta, history, following)[inputs[-2:]]
        )

    def random(*inputs: Any, rng: np.random.Generator, size: Any) -> Any:
        theta, *history = (matrix.reshape(matrix.shape[-2:]) for matrix in inputs[:-2])
        choice, gain, loss, net = (field.T for field in history)
        runs = Runs(("",) * theta.shape[1], decks, choice, gain, loss, net, row=choice)
        return _draw(bind(program, runs).trace(theta).log_probability[:, *inputs[-2:]].T, rng=rng, size=size)

    signature = "(k,r),(t,r),(t,r),(t,r),(t,r),(),()->()"
    pm.CustomDist(
        "choice", theta, *history, *where, logp=logp, random=random, signature=signature, **observed
    )


def _picked(value: Any, log_probability: Any) -> Any:
    return _on_decks(value, log_probability.shape[-1], chosen_log_probability(log_probability, value))


def _on_decks(value: Any, decks: Any, logp: Any) -> Any:
    return pt.switch((value >= 0) & (value < decks), logp, -np.inf)


def _draw(log_probability: Any, rng: np.random.Generator, size: Any) -> Any:
    """The Gumbel-max trick, which needs no probabilities and so cannot underflow."""
    shape = log_probability.shape if size is None else (*size, log_probability.shape[-1])
    return (log_probability + rng.gumbel(size=shape)).argmax(axis=-1)
