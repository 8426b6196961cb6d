"""The observed variable of a PyMC model: every scored choice, given each participant's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs, joined
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.graph import log_probabilities, picked
from bayes_dl.engine.kernel.op import fused_pointwise
from bayes_dl.engine.kernel.scorer import FusedScorer, draw_options
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import trial_columns

# Where each scored choice falls: after how many trials, as which of its trial's choices, and in which run.
PLACE = ("after_trial", "of_choice", "of_run")


def _data_name(column: str) -> str:
    return f"history_{column.replace(' ', '_')}"


def model_data(program: Program, tasks: Sequence[Runs]) -> dict[str, Array]:
    """The model's `pm.Data`: the history (trial, run), then each scored choice and where it falls."""
    runs = joined(tasks)
    history = {
        _data_name(name): column.T.astype(float) for name, column in trial_columns(program, runs).items()
    }
    run, position = np.nonzero(runs.scored)
    trial, choice = np.divmod(position, len(runs.layout.choices))
    place = dict(zip(PLACE, (trial + runs.layout.unscored_trials, choice, run), strict=True))
    return history | place | {"scored_choice": runs.choices[run, position]}


def observe(
    model: pm.Model, definition: Definition, tasks: Mapping[str, Runs], theta: Any, engine: str
) -> None:
    """Add `choice`, over one dimension of scored choices. Its draws are one step ahead of the history."""
    program, runs = definition.program, joined(list(tasks.values()))
    data, layout = model_data(program, [runs]), runs.layout
    model.add_coords({"trial": np.arange(runs.width) + 1, "scored": np.arange(len(data["of_run"]))})
    if len(tasks) > 1:
        model.add_coord(
            "run", [f"{task}, {name}" for task, own in tasks.items() for name in own.participants]
        )
    dims = ("trial", "run" if len(tasks) > 1 else "participant")
    shared = {name: pm.Data(name, x, dims=dims if x.ndim == 2 else "scored") for name, x in data.items()}
    history = {name: shared[_data_name(name)] for name in trial_columns(program, runs)}
    place = [shared[name] for name in PLACE]
    observed = {"observed": shared["scored_choice"], "dims": "scored", "dtype": "int64"}
    if engine == "fused":
        _by_kernel(program, layout, theta, history, place, observed)
        return
    if len(runs) == 1:
        # Samplers later fix the shapes, and a scan refuses an input that has become broadcastable.
        theta = pt.specify_broadcastable(theta, 1)
        history = {name: pt.specify_broadcastable(column, 1) for name, column in history.items()}
    most, padded = max(column.options for column in layout.choices.values()), []
    for options, column in zip(
        log_probabilities(program, layout, theta, history), layout.choices.values(), strict=True
    ):
        if column.options < most:
            absent = pt.full((options.shape[0], most - column.options, options.shape[2]), -np.inf)
            options = pt.concatenate([options, absent], axis=1)
        padded.append(options.dimshuffle(0, 2, 1))
    log_probability = pt.stack(padded, axis=1)[*place] if len(padded) > 1 else padded[0][place[0], place[2]]
    pm.CustomDist("choice", log_probability, logp=_picked, random=_draw, signature="(d)->()", **observed)


def _by_kernel(
    program: Program, layout: Layout, theta: Any, history: Mapping[str, Any], place: list[Any], observed: Any
) -> None:
    options = np.array([column.options for column in layout.choices.values()])

    def unpacked(inputs: Sequence[Any]) -> tuple[Any, dict[str, Any], tuple[Any, ...]]:
        # PyMC gives the matrices a leading axis to broadcast against the scored choices.
        theta, *columns = (matrix[(0,) * (matrix.ndim - 2)] for matrix in inputs[: -len(PLACE)])
        return theta, dict(zip(history, columns, strict=True)), tuple(inputs[-len(PLACE) :])

    def logp(value: Any, *inputs: Any) -> Any:
        theta, columns, place = unpacked(inputs)
        trials, people = next(iter(columns.values())).shape
        responses = pt.full((trials, len(options), people), -1.0)[place].set(value)
        logp = fused_pointwise(program, layout, theta, columns, responses)[place]
        return _in_range(value, pt.constant(options)[place[1]], logp)

    def random(*inputs: Any, rng: np.random.Generator, size: Any) -> Any:
        theta, columns, place = unpacked(inputs)
        scorer = FusedScorer(program, layout, {name: column.T for name, column in columns.items()})
        chances = scorer.trace(theta).log_probability.values()
        draws = [
            np.stack([draw_options(x, rng) for x in chances], axis=1)[place]
            for _ in np.ndindex((size or ())[:-1])
        ]
        return np.reshape(draws, size or -1)

    signature = f"(k,r),{'(t,r),' * len(history)}(),(),()->()"
    pm.CustomDist(
        "choice", theta, *history.values(), *place, logp=logp, random=random, signature=signature, **observed
    )


def _picked(value: Any, log_probability: Any) -> Any:
    return _in_range(value, log_probability.shape[-1], picked(log_probability, value, -1))


def _in_range(value: Any, options: Any, logp: Any) -> Any:
    return pt.switch((value >= 0) & (value < options), logp, -np.inf)


def _draw(log_probability: Any, rng: np.random.Generator, size: Any) -> Any:
    shape = log_probability.shape if size is None else (*size, log_probability.shape[-1])
    return draw_options(np.moveaxis(np.broadcast_to(log_probability, shape), -1, 0), rng)
