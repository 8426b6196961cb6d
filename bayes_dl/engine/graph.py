"""A program as a PyTensor graph, with a `scan` over trials: the model as users see and extend it."""

from collections.abc import Mapping, Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.scalar.basic import Identity
from pytensor.tensor.elemwise import Elemwise

from bayes_dl.data.runs import Layout
from bayes_dl.engine.arrays import Arrays, Shape, Value, is_constant
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import starting_state, take_step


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
        if name == "switch" and not is_constant(arguments[0]):
            arguments = [self._truths.get(arguments[0], arguments[0]), *arguments[1:]]
        result = getattr(pt, OPERATIONS[name].pytensor)(*arguments)
        if result.dtype == "bool":
            truth, result = result, result.astype("float64")
            self._truths[result] = truth
        return result

    def _reduce(self, name: str, x: Value, axis: int) -> Value:
        if name != "max":
            return getattr(x, name)(axis, keepdims=True)
        # PyTensor would give each of several equal maxima the whole gradient.
        at_peak = pt.eq(x, x.max(axis, keepdims=True))
        return pt.switch(at_peak & pt.eq(at_peak.cumsum(axis), 1), x, 0.0).sum(axis, keepdims=True)

    def _pick(self, hot: Value, x: Value, axis: int, in_range: bool) -> Value:
        return pt.switch(hot, x, 0.0).sum(axis, keepdims=True)

    def softmax(self, x: Value, axis: Value) -> Value:
        return super().softmax(x, axis) if is_constant(x) else pt.special.softmax(x, axis=int(axis.item()))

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


def log_probabilities(program: Program, layout: Layout, theta: Any, history: Mapping[str, Any]) -> list[Any]:
    """For each choice of a trial, ln p of its options (trial, option, participant).

    `theta` is (parameter, participant), and `history` has `step.trial_columns` as (trial, participant).
    """
    parameters = {name: _named(theta[row], name) for row, name in enumerate(program.parameters)}
    outside = Tensors(theta)
    start = starting_state(program, layout, outside, parameters)
    kinds: list[str] = []

    def one_trial(*inputs: Any) -> list[Any]:
        rest = iter(inputs)
        trial, state, p = (
            {name: _labelled(next(rest), name) for name in names} for names in (history, start, parameters)
        )
        arrays = Tensors(inputs[0])
        step = take_step(program, layout, arrays, p, state, trial)
        kinds[:] = [kind for kind, _ in step.responses.values()]
        after = [_labelled(arrays.lifted(value), f"next {name}") for name, value in step.after.items()]
        given = [
            _labelled(arrays.lifted(x), f"{kind} of {name}") for name, (kind, x) in step.responses.items()
        ]
        return [*after, *given]

    results = pytensor.scan(
        one_trial,
        sequences=[_named(column.astype("float64").copy(), name) for name, column in history.items()],
        outputs_info=[
            *(_named(outside.lifted(x).copy(), name) for name, x in start.items()),
            *[None] * len(layout.choices),
        ],
        non_sequences=list(parameters.values()),
        name="trials",
        return_updates=False,
    )
    given = (results if isinstance(results, list) else [results])[len(start) :]
    return [
        # A probability of 0 is kept out of the logarithm, and so out of the gradient.
        pt.special.log_softmax(x, axis=1)
        if kind == "logits"
        else pt.switch(x > 0, pt.log(pt.switch(x > 0, x, 1.0)), -float("inf"))
        for kind, x in zip(kinds, given, strict=True)
    ]


def picked(log_probability: Any, choice: Any, axis: int) -> Any:
    """ln p of each choice, from that of the options along this axis."""
    options = pt.arange(log_probability.shape[axis])
    hot = pt.eq(
        pt.expand_dims(choice, axis),
        pt.shape_padright(options, log_probability.ndim - 1 - axis % log_probability.ndim),
    )
    return pt.switch(hot, log_probability, 0.0).sum(axis)
