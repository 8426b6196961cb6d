"""The observed variable of a PyMC model: every scored response, given each participant's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.graph import log_densities, log_probabilities
from bayes_dl.engine.kernel.op import ScoredLogDensity
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.observed import (
    as_table,
    columns_by_response,
    observed_name,
    observed_values,
    response_columns,
)
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import trial_columns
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
    trial, choice = np.divmod(position, len(runs.layout.responses))
    place = dict(zip(PLACE, (trial + runs.layout.unscored_trials, choice, run), strict=True))
    return history | place | {f"scored_{observed_name(runs.layout)}": observed_values(runs)}


def observe(
    model: pm.Model, definition: Definition, tasks: Mapping[str, Runs], theta: Any, engine: str
) -> None:
    """Add the observed variable, over one dimension of scored responses. Its draws are one step ahead."""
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
    layout = runs.layout
    name = observed_name(layout)
    values = data.pop(f"scored_{name}")
    shared = {key: pm.Data(key, x, dims=dims if x.ndim == 2 else "scored") for key, x in data.items()}
    history = {column: shared[_data_name(column)] for column in trial_columns(program, runs)}
    place = [shared[key] for key in PLACE]
    observed_dims: tuple[str, ...] = ("scored",)
    if name == "response":
        model.add_coord("response_column", response_columns(layout))
        observed_dims = ("scored", "response_column")
    observed = {"observed": pm.Data(f"scored_{name}", values, dims=observed_dims), "dims": observed_dims}
    if engine == "scan" and len(runs) == 1:
        # Samplers later fix the shapes, and a scan refuses an input that has become broadcastable.
        theta = pt.specify_broadcastable(theta, 1)
        history = {key: pt.specify_broadcastable(column, 1) for key, column in history.items()}
    if engine == "scan" and name == "choice":
        _by_scan(program, layout, theta, history, place, observed)
    else:
        _by_history(program, layout, engine, theta, history, place, observed)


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
    pm.CustomDist(
        "choice", log_probability, logp=_picked, random=_draw, signature="(d)->()", dtype="int64", **observed
    )


def _picked(value: Any, log_probability: Any) -> Any:
    options = log_probability.shape[-1]
    chosen = pt.eq(value[..., None], pt.arange(options))
    return _in_range(value, options, pt.switch(chosen, log_probability, 0.0).sum(-1))


def _draw(log_probability: Any, rng: np.random.Generator, size: Any) -> Any:
    shape = log_probability.shape if size is None else (*size, log_probability.shape[-1])
    return draw_options(np.moveaxis(np.broadcast_to(log_probability, shape), -1, 0), rng)


def _by_history(
    program: Program,
    layout: Layout,
    engine: str,
    theta: Any,
    history: Mapping[str, Any],
    place: list[Any],
    observed: Any,
) -> None:
    """Add the observed variable as one of theta and the history, whose density runs the trials itself."""
    name = observed_name(layout)
    responses = columns_by_response(layout)
    options = [column.options for column in layout.responses.values()]

    def unpacked(inputs: Sequence[Any]) -> tuple[Any, dict[str, Any], tuple[Any, ...]]:
        # PyMC gives the matrices a leading axis to broadcast against the scored responses.
        theta, *columns = (matrix[(0,) * (matrix.ndim - 2)] for matrix in inputs[: 1 + len(history)])
        place = inputs[1 + len(history) :][: len(PLACE)]
        return theta, dict(zip(history, columns, strict=True)), tuple(place)

    def logp(value: Any, *inputs: Any) -> Any:
        theta, columns, (trial, response, run) = unpacked(inputs)
        rows = value[:, None] if name == "choice" else value
        if engine == "fused":
            op = ScoredLogDensity(program, layout, list(columns))
            logp, _ = op(theta, pt.stack(list(columns.values())), rows, trial, response, run)
        else:
            # What is not asked about stays as the history has it.
            table = as_table(layout, columns, pt)[trial, run, response].set(rows)
            answers: dict[str, Any] = {}
            for position, names in enumerate(responses):
                answers |= {column: table[:, :, position, k] for k, column in enumerate(names)}
            by_trial = pt.stack(log_densities(program, layout, theta, columns, answers), axis=1)
            logp = by_trial[trial, response, run]
        # A sum compiles far sooner than an index would.
        n_options = sum(pt.eq(response, position) * count for position, count in enumerate(options))
        return pt.switch(n_options, _in_range(rows[:, 0], n_options, logp), logp)

    def random(*inputs: Any, rng: np.random.Generator, size: Any) -> Any:
        theta, columns, (trial, response, run) = unpacked(inputs)
        trace = FusedScorer(program, layout, {key: column.T for key, column in columns.items()}).trace(theta)
        repeats = np.ndindex((size or ())[:-1])
        draws = np.array([as_table(layout, trace.draw(rng), np)[trial, run, response] for _ in repeats])
        draws = draws.reshape(*(size or [-1]), draws.shape[-1])
        return draws[..., 0] if name == "choice" else draws

    inputs = [theta, *history.values(), *place]
    signature = f"(k,r),{'(t,r),' * len(history)}(),(),()"
    if name == "choice":
        pm.CustomDist(
            name, *inputs, logp=logp, random=random, signature=f"{signature}->()", dtype="int64", **observed
        )
    else:
        # The last input only tells PyMC how long a row is.
        row = np.zeros(len(response_columns(layout)))
        pm.CustomDist(
            name, *inputs, row, logp=logp, random=random, signature=f"{signature},(c)->(c)", **observed
        )


def _in_range(value: Any, options: Any, logp: Any) -> Any:
    return pt.switch((value >= 0) & (value < options), logp, -np.inf)
