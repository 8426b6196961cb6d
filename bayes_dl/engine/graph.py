"""A program as a PyTensor graph, with a `scan` over trials: the model as users see and extend it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.scalar.basic import Identity
from pytensor.tensor.elemwise import Elemwise

from bayes_dl.engine.arrays import Arrays, Shape, is_constant
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.operations import on_tensors
from bayes_dl.engine.program import VALID, Program
from bayes_dl.engine.step import COUNT, FRESH, log_density, starting_state, take_step
from bayes_dl.modelling.response import Choice, Response, Value
from bayes_dl.modelling.runs import Layout


class Tensors(Arrays):
    """Values are PyTensor variables, whose last axis is as long as that of `like`."""

    module = pt

    def __init__(self, like: Any) -> None:
        super().__init__()
        self.like = like
        # Comparisons as they were before they became numbers, which a switch takes more plainly.
        self._truths: dict[Any, Any] = {}

    def shape_of(self, x: Value) -> Shape:
        return tuple(x.shape[:-1] if is_constant(x) else x.type.shape[:-1])

    def lifted(self, x: Value) -> Value:
        return pt.broadcast_to(x, (*self.shape_of(x), self.like.shape[-1])) if is_constant(x) else x

    def _elementwise(self, name: str, arguments: Sequence[Value]) -> Value:
        if name in ("switch", "only_if") and not is_constant(arguments[0]):
            arguments = [self._truths.get(arguments[0], arguments[0]), *arguments[1:]]
        result = on_tensors(name, *arguments)
        if result.dtype != "bool":
            return result
        number = result.astype("float64")
        self._truths[number] = result
        return number

    def _reduce(self, name: str, x: Value, axis: int) -> Value:
        if name != "max":
            return getattr(x, name)(axis, keepdims=True)
        # PyTensor would give each of several equal maxima the whole gradient.
        at_peak = pt.eq(x, x.max(axis, keepdims=True))
        return pt.switch(at_peak & pt.eq(at_peak.cumsum(axis), 1), x, 0.0).sum(axis, keepdims=True)

    def _pick(self, hot: Value, x: Value, axis: int, in_range: bool) -> Value:
        return pt.switch(hot, x, 0.0).sum(axis, keepdims=True)

    def only_where(self, used: Value, x: Value) -> Value:
        return x if is_constant(x) else self.apply("switch", used, x, 1)

    def softmax(self, x: Value, axis: Value) -> Value:
        if is_constant(x):
            return super().softmax(x, axis)
        return pt.special.softmax(x, axis=int(axis.item()))

    def log_softmax(self, x: Value, axis: Value) -> Value:
        if is_constant(x):
            return super().log_softmax(x, axis)
        return pt.special.log_softmax(x, axis=int(axis.item()))

    def logsumexp(self, x: Value, axis: Value) -> Value:
        if is_constant(x):
            return super().logsumexp(x, axis)
        return pt.logsumexp(x, axis=int(axis.item()), keepdims=True)


class Label(Identity):
    """The same value under a name, which PyTensor otherwise drops inside a scan. Compiling removes it."""

    def __init__(self, text: str) -> None:
        self.name = text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Label) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)


def _labelled(value: Any, text: str) -> Any:
    # Only work that is elementwise gets moved out of the loop where it does not depend on the state.
    return Elemwise(Label(text), name=text)(value)


def _named(variable: Any, name: str) -> Any:
    variable.name = name
    return variable


def _scan_responses(
    program: Program, layout: Layout, theta: Any, history: Mapping[str, Any]
) -> tuple[list[Response], Any]:
    """Run the trials in a scan, and return the responses, whose arguments are (trial, ..., participant).

    Densities are left until after the scan, where one operation serves every trial. The second result is
    whether the parameters are valid, as (trial, participant), or None if they always are.
    """
    parameters = {name: _named(theta[row], name) for row, name in enumerate(program.parameters)}
    outside = Tensors(theta)
    start = starting_state(program, layout, outside, parameters)
    responses: dict[str, Response] = {}

    def one_trial(*inputs: Any) -> list[Any]:
        remaining = iter(inputs)

        def next_inputs(names: Iterable[str]) -> dict[str, Any]:
            return {name: _labelled(next(remaining), name) for name in names}

        trial = next_inputs(history)
        state = next_inputs(start)
        arrays = Tensors(inputs[0])
        step = take_step(program, layout, arrays, next_inputs(parameters), state, trial)
        responses.update(step.responses)
        results = {f"next {name}": value for name, value in step.after.items()}
        for column, response in step.responses.items():
            for name, value in zip(response.argument_names, response.arguments, strict=False):
                results[f"{name} of {column}"] = value
        return [_labelled(arrays.lifted(value), text) for text, value in results.items()]

    # The unrolled trial knows how many arguments the responses have once they are bound.
    bound = unroll(program, layout, FRESH in history).responses.values()
    n_arguments = sum(len(response.arguments) for response in bound)

    results = pytensor.scan(
        one_trial,
        sequences=[_named(column.astype("float64").copy(), name) for name, column in history.items()],
        outputs_info=[
            *(_named(outside.lifted(x).copy(), name) for name, x in start.items()),
            *[None] * n_arguments,
        ],
        non_sequences=list(parameters.values()),
        name="trials",
        return_updates=False,
    )
    results = results if isinstance(results, list) else [results]
    arguments = iter(results[len(start) :])
    scanned = [
        replace(response, arguments=tuple(next(arguments) for _ in response.arguments))
        for response in responses.values()
    ]
    return scanned, dict(zip(start, results, strict=False)).get(VALID)


def _on_every_trial(
    formula: Callable[[Response, Arrays, Mapping[str, Any]], Any],
    response: Response,
    history: Mapping[str, Any],
) -> Any:
    """Apply a formula that is written for one trial's response and columns to all the trials at once."""
    by_trial = {}

    def one_trial(values: Any) -> Any:
        variable = pt.tensor(dtype=values.dtype, shape=values.type.shape[1:])
        by_trial[variable] = values
        return variable

    columns = {name: one_trial(column) for name, column in history.items()}
    result = formula(response.map(one_trial), Tensors(columns[COUNT]), columns)
    return vectorize_graph(result, by_trial)


def log_densities(
    program: Program, layout: Layout, theta: Any, history: Mapping[str, Any], answers: Mapping[str, Any]
) -> list[Any]:
    """Return, for each response of a trial, the log density of `answers` as (trial, participant).

    `theta` is (parameter, participant), and `history` has `step.trial_columns` as (trial, participant).
    `answers` has each scored column in that shape. Learning follows the history, also where they differ.
    """

    def formula(response: Response, arrays: Arrays, columns: Mapping[str, Any]) -> Any:
        return log_density(response, layout, arrays, columns)

    responses, valid = _scan_responses(program, layout, theta, history)
    found = [_on_every_trial(formula, response, {**history, **answers}) for response in responses]
    return found if valid is None else [pt.switch(valid, density, -float("inf")) for density in found]


def log_probabilities(program: Program, layout: Layout, theta: Any, history: Mapping[str, Any]) -> list[Any]:
    """Return, for each response of a trial, ln p of its options as (trial, participant, option).

    All the responses must be choices. The arguments are those of `log_densities`.
    """

    def formula(response: Response, arrays: Arrays, columns: Mapping[str, Any]) -> Any:
        assert isinstance(response, Choice)
        return response.log_probabilities(arrays).T

    responses, valid = _scan_responses(program, layout, theta, history)
    found = [_on_every_trial(formula, response, history) for response in responses]
    return found if valid is None else [pt.switch(valid[..., None], x, -float("inf")) for x in found]
