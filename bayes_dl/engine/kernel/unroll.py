"""A trial with its arrays written out element by element, which is the form that LLVM gets."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.arrays import Arrays, Shape, is_constant
from bayes_dl.engine.nodes import LEAVES, Node, NodeList, influences, leaves_of
from bayes_dl.engine.operations import OPERATIONS, on_arrays
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import COUNT, FRESH, columns_read, log_density, starting_state, take_step
from bayes_dl.modelling.response import Choice, Response, Softmax, Value
from bayes_dl.modelling.runs import Layout

# An operation, and the operand that leaves the other as it is.
NEUTRAL = {"add": 0.0, "mul": 1.0}
# Operations that take less time than loading their result would.
CHEAP = ("add", "sub", "mul", "neg", "abs", "sign", "floor", "hold", "switch", "lt", "le", "eq", "ne")


class Scalars(Arrays):
    """Values are arrays whose elements are nodes in a list of operations on single numbers."""

    module = np

    def __init__(self) -> None:
        super().__init__()
        self.built = NodeList()

    def leaf(self, *node: object) -> Value:
        return np.array([self.built.node(*node)], dtype=object)

    def elements(self, x: Value) -> Array:
        """Return the index of each element's node, in the value's own shape."""
        return np.asarray(self.lifted(x)[..., 0], dtype=int)

    def flat(self, values: Iterable[Value]) -> list[int]:
        """Return the indices of all elements of these values, end to end."""
        return [node for value in values for node in self.elements(value).ravel().tolist()]

    def shape_of(self, x: Value) -> Shape:
        return tuple(x.shape[:-1])

    def lifted(self, x: Value) -> Value:
        return np.frompyfunc(self.built.number, 1, 1)(x) if is_constant(x) else x

    def only_where(self, used: Value, x: Value) -> Value:
        return x

    def _node(self, name: str, *arguments: int) -> int:
        """Add a node, unless constants among its arguments settle its value."""
        nodes = [self.built.nodes[index] for index in arguments]
        known = [node[1] if node[0] == "constant" else None for node in nodes]
        if None not in known:
            return self.built.number(float(on_arrays(name, *known)))
        if name in ("switch", "only_if") and (known[0] is not None or arguments[1] == arguments[2]):
            return arguments[1 if known[0] else 2]
        if name in NEUTRAL and NEUTRAL[name] in known:
            return arguments[1 - known.index(NEUTRAL[name])]
        return self.built.node(name, *arguments)

    def _elementwise(self, name: str, arguments: Sequence[Value]) -> Value:
        return np.frompyfunc(partial(self._node, name), len(arguments), 1)(*map(self.lifted, arguments))

    def _reduce(self, name: str, x: Value, axis: int) -> Value:
        def joined(a: Value, b: Value) -> Value:
            if name == "max":
                return self.apply("switch", self.apply("lt", a, b), b, a)
            return self.apply("add" if name == "sum" else "mul", a, b)

        return reduce(joined, np.split(x, x.shape[axis], axis))

    def _pick(self, hot: Value, x: Value, axis: int, in_range: bool) -> Value:
        elements = np.split(x, x.shape[axis], axis)
        picked = elements[0] if in_range else np.array([math.nan])
        for here, element in zip(np.split(hot, hot.shape[axis], axis), elements, strict=True):
            picked = self._elementwise("switch", [here, element, picked])
        return picked


@dataclass(frozen=True, eq=False)
class Unrolled:
    """One trial on single numbers. All numbers in it are indices of `nodes`.

    Attributes:
        nodes: Every leaf and operation. A state leaf is named by its position in `states`.
        parameters: The names of the parameters.
        states: The start and the update of each element of each state.
        responses: The bound responses by their first column. Each argument is an array of indices.
        log_densities: Each response's log density at the "answer" leaves. A softmax has none here, because
            the kernels have their own form of it.
        log_probabilities: Likewise, those of all the options of each choice.
        values: Each state before the trial, and then each export, in its own shape.
        mistakes: The nodes that are 1 where the model makes a mistake, each with its message.
        columns: The columns that a trial must hold.
        valid: The node that is 0 once the parameters are invalid, if they can be. ln p is then -inf.
        scored_if: The node of the model's own condition for scoring a trial, if it has one.
    """

    nodes: Sequence[Node]
    parameters: tuple[str, ...]
    states: list[tuple[int, int]]
    responses: dict[str, Response]
    log_densities: dict[str, int]
    log_probabilities: dict[str, list[int]]
    values: dict[str, Array]
    mistakes: list[tuple[int, str]]
    columns: tuple[str, ...]
    valid: int | None
    scored_if: int | None

    @cached_property
    def leaves(self) -> list[frozenset[Node]]:
        return leaves_of(self.nodes)

    @cached_property
    def needs_double(self) -> bool:
        return any(node[0] in OPERATIONS and OPERATIONS[node[0]].needs_double for node in self.nodes)

    @property
    def response_columns(self) -> list[str]:
        return [column for response in self.responses.values() for column in response.columns]

    def arguments_of(self, column: str) -> list[int]:
        """Return the elements of all of a response's arguments, end to end."""
        return [node for argument in self.responses[column].arguments for node in argument.ravel().tolist()]

    def parameters_in(self, *nodes: int) -> list[str]:
        """Return the parameters by which these nodes' derivatives can be other than zero."""
        reaching = influences(self.leaves, dict(enumerate(self.states)), nodes)
        return [name for name in self.parameters if ("parameter", name) in reaching]

    @cached_property
    def per_run(self) -> list[int]:
        """The nodes that depend on the parameters alone, which are worked out before the first trial."""
        return [i for i, leaves in enumerate(self.leaves) if {kind for kind, _ in leaves} == {"parameter"}]

    @cached_property
    def hoisted(self) -> list[int]:
        """The costly nodes that depend on the data alone, which are worked out once and not on every call."""
        return self._last_costly(lambda leaves: all(kind == "column" for kind, _ in leaves))

    @cached_property
    def steady(self) -> list[int]:
        """The costly nodes that depend only on the parameters, and on states that only the data move.

        They are kept until such a state changes. So a belief that is updated once a balloon is worked out
        once a balloon, and not for each pump.
        """
        counters = {("state", i) for i, nodes in enumerate(self.states) if not self.parameters_in(*nodes)}
        allowed = counters | {("parameter", name) for name in self.parameters}
        return self._last_costly(lambda leaves: leaves <= allowed and not counters.isdisjoint(leaves))

    def _last_costly(self, qualifies: Callable[[frozenset[Node]], bool]) -> list[int]:
        """Return the outermost costly nodes whose leaves qualify."""
        pending = [update for _, update in self.states]
        pending += [node for column in self.responses for node in self.arguments_of(column)]
        found = []
        seen = set()
        while pending:
            index = pending.pop()
            operation, *arguments = self.nodes[index]
            if index in seen or operation in LEAVES:
                continue
            seen.add(index)
            if operation not in CHEAP and qualifies(self.leaves[index]):
                found.append(index)
            else:
                pending += arguments
        return sorted(found)


def _state_leaves(arrays: Scalars, start: dict[str, Value]) -> dict[str, Value]:
    """Give each element of each state a leaf, numbered on from the last."""
    state = {}
    first = 0
    for name, value in start.items():
        leaves = [arrays.built.node("state", first + i) for i in range(value.size)]
        state[name] = np.array(leaves, dtype=object).reshape(value.shape)
        first += value.size
    return state


@lru_cache(maxsize=256)
def unroll(program: Program, layout: Layout, restarts: bool) -> Unrolled:
    """Write a trial out for a paradigm. With `restarts`, learning may start afresh on any trial."""
    arrays = Scalars()
    parameters = {name: arrays.leaf("parameter", name) for name in program.parameters}
    start = starting_state(program, layout, arrays, parameters)
    state = _state_leaves(arrays, start)
    columns = [*dict.fromkeys(columns_read(program, layout).values()), COUNT]
    columns += program.coded_columns
    if restarts:
        columns.append(FRESH)
    trial = {name: arrays.leaf("column", name) for name in columns}
    step = take_step(program, layout, arrays, parameters, state, trial)

    answers = {name: arrays.leaf("answer", name) for name in layout.scored}
    for name, answer in answers.items():
        arrays.note_labels(answer, name, layout.scored[name].options)
    log_densities = {}
    log_probabilities = {}
    values = step.regressors
    for column, response in step.responses.items():
        for name, value in response.regressors(arrays, [answers[each] for each in response.columns]).items():
            values[f"{column}_{name}" if name in values else name] = value
        if isinstance(response, Softmax):
            continue
        log_densities[column] = int(arrays.elements(log_density(response, layout, arrays, answers)))
        if isinstance(response, Choice):
            log_probabilities[column] = arrays.flat([response.log_probabilities(arrays)])

    mistakes = [(node, message) for value, message in arrays.mistakes for node in arrays.flat([value])]
    return Unrolled(
        nodes=arrays.built.nodes,
        parameters=program.parameters,
        states=list(zip(arrays.flat(start.values()), arrays.flat(step.after.values()), strict=True)),
        responses={column: response.map(arrays.elements) for column, response in step.responses.items()},
        log_densities=log_densities,
        log_probabilities=log_probabilities,
        values={name: arrays.elements(value) for name, value in values.items()},
        mistakes=list(dict.fromkeys(mistakes)),
        columns=tuple(columns),
        valid=None if step.valid is None else int(arrays.elements(step.valid)),
        scored_if=None if step.scored_if is None else int(arrays.elements(step.scored_if)),
    )
