"""The observed variable of a PyMC model: every scored choice, given each participant's parameters."""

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

HISTORY = ("choice", "gain", "loss", "net")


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


def observe(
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
