"""The observed variable of a PyMC model: every scored choice, given each participant's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.graph import log_probabilities
from bayes_dl.engine.kernel.op import fused_pointwise
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import COUNT, trial_columns
from bayes_dl.modelling.response import draw_options
from bayes_dl.modelling.runs import Layout, Runs, joined

# Where each scored choice falls: after how many trials, as which of its trial's choices, and in which run.
PLACE = ("after_trial", "of_choice", "of_run")


def _data_name(column: str) -> str:
    return f"history_{column.replace(' ', '_')}"


def model_data(program: Program, tasks: Sequence[Runs]) -> dict[str, Array]:
    """Return the model's `pm.Data`: the history (trial, run), then each scored choice and where it falls."""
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
    program = definition.program
    runs = joined(list(tasks.values()))
    data = model_data(program, [runs])
    model.add_coords({"trial": np.arange(runs.width) + 1, "scored": np.arange(len(data["of_run"]))})
    dims = ("trial", "participant")
    if len(tasks) > 1:
        dims = ("trial", "run")
        model.add_coord(
            "run", [f"{task}, {name}" for task, own in tasks.items() for name in own.participants]
        )
    shared = {name: pm.Data(name, x, dims=dims if x.ndim == 2 else "scored") for name, x in data.items()}
    history = {name: shared[_data_name(name)] for name in trial_columns(program, runs)}
    place = [shared[name] for name in PLACE]
    observed = {"observed": shared["scored_choice"], "dims": "scored", "dtype": "int64"}
    if engine == "fused":
        _by_kernel(program, runs.layout, theta, history, place, observed)
        return
    if len(runs) == 1:
        # Samplers later fix the shapes, and a scan refuses an input that has become broadcastable.
        theta = pt.specify_broadcastable(theta, 1)
        history = {name: pt.specify_broadcastable(column, 1) for name, column in history.items()}
    _by_scan(program, runs.layout, theta, history, place, observed)


def _by_scan(
    program: Program, layout: Layout, theta: Any, history: Mapping[str, Any], place: list[Any], observed: Any
) -> None:
    """Add `choice` as a variable of ln p (scored choice, option), which a scan computes."""
    most = max(column.options for column in layout.choices.values())
    by_choice = log_probabilities(program, layout, theta, history)
    for position, column in enumerate(layout.choices.values()):
        if column.options < most:
            trials, people, _ = by_choice[position].shape
            absent = pt.full((trials, people, most - column.options), -np.inf)
            by_choice[position] = pt.concatenate([by_choice[position], absent], axis=2)
    trial, choice, run = place
    if len(by_choice) == 1:
        log_probability = by_choice[0][trial, run]
    else:
        log_probability = pt.stack(by_choice, axis=1)[trial, choice, run]
    pm.CustomDist("choice", log_probability, logp=_picked, random=_draw, signature="(d)->()", **observed)


def _picked(value: Any, log_probability: Any) -> Any:
    options = log_probability.shape[-1]
    chosen = pt.eq(value[..., None], pt.arange(options))
    return _in_range(value, options, pt.switch(chosen, log_probability, 0.0).sum(-1))


def _draw(log_probability: Any, rng: np.random.Generator, size: Any) -> Any:
    shape = log_probability.shape if size is None else (*size, log_probability.shape[-1])
    return draw_options(np.moveaxis(np.broadcast_to(log_probability, shape), -1, 0), rng)


def _by_kernel(
    program: Program, layout: Layout, theta: Any, history: Mapping[str, Any], place: list[Any], observed: Any
) -> None:
    """Add `choice` as a variable of theta and the history, whose density is one compiled operation."""
    options = np.array([column.options for column in layout.choices.values()])

    def unpacked(inputs: Sequence[Any]) -> tuple[Any, dict[str, Any], tuple[Any, ...]]:
        # PyMC gives the matrices a leading axis to broadcast against the scored choices.
        theta, *columns = (matrix[(0,) * (matrix.ndim - 2)] for matrix in inputs[: -len(PLACE)])
        return theta, dict(zip(history, columns, strict=True)), tuple(inputs[-len(PLACE) :])

    def logp(value: Any, *inputs: Any) -> Any:
        theta, columns, place = unpacked(inputs)
        trials, people = columns[COUNT].shape
        responses = pt.full((trials, len(options), people), -1.0)[place].set(value)
        logp = fused_pointwise(program, layout, theta, columns, responses)[place]
        return _in_range(value, pt.constant(options)[place[1]], logp)

    def random(*inputs: Any, rng: np.random.Generator, size: Any) -> Any:
        theta, columns, place = unpacked(inputs)
        scorer = FusedScorer(program, layout, {name: column.T for name, column in columns.items()})
        by_choice = scorer.trace(theta).log_probability.values()
        draws = []
        for _ in np.ndindex((size or ())[:-1]):
            drawn = np.stack([draw_options(log_probability, rng) for log_probability in by_choice], axis=1)
            draws.append(drawn[place])
        return np.reshape(draws, size or -1)

    signature = f"(k,r),{'(t,r),' * len(history)}(),(),()->()"
    pm.CustomDist(
        "choice", theta, *history.values(), *place, logp=logp, random=random, signature=signature, **observed
    )


def _in_range(value: Any, options: Any, logp: Any) -> Any:
    return pt.switch((value >= 0) & (value < options), logp, -np.inf)
