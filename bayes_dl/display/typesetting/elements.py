"""From a program's arrays to their elements: what stands in a node at subscripts such as (i, j)."""

import math
from collections.abc import Callable, Mapping
from functools import cache, reduce
from typing import Any

import numpy as np

from bayes_dl.display.typesetting.terms import REDUCTIONS, Value, make, within
from bayes_dl.engine.arrays import Arrays, Shape, constant
from bayes_dl.engine.nodes import LEAVES, Node, evaluator
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.program import Program
from bayes_dl.errors import InputError
from bayes_dl.modelling.column import MAX_OPTIONS

type Subscripts = tuple[Value, ...]

N_OPTIONS = make("trial", "n_options")
# The indices of sums. Those that stand on the left of an equation have other letters.
SUMMED = "mnlrs"


class _Constants(Arrays):
    """The array operations on constants alone, which is enough to find every node's shape."""

    module = np

    def shape_of(self, x: Any) -> Shape:
        return tuple(x.shape[:-1])

    def only_where(self, used: Any, x: Any) -> Any:
        return x


def _dry_run(program: Program, n_options: int) -> list[Any]:
    """Work out every node with zeros for the data and the parameters."""
    start = dict(program.start)

    def leaf(node: Node) -> Any:
        if node[0] == "state":
            return np.zeros_like(value(start[node[1]]))
        if node == ("trial", "n_options"):
            return constant(n_options)
        return constant(node[1] if node[0] == "constant" else 0)

    def apply(operation: str, *arguments: Any) -> Any:
        # An index that is computed from the data can be anything here, and only its shape matters.
        if operation == "one_hot":
            arguments = (np.zeros_like(arguments[0]), arguments[1])
        return _Constants().apply(operation, *arguments)

    value = evaluator(program.nodes, leaf, apply)
    return [value(index)[..., 0] for index in range(len(program.nodes))]


class Elements:
    """Gives the elements of a program's nodes as terms.

    The program is tried with two numbers of options, which shows the sizes that follow that number.

    Args:
        probabilities: The nodes to be written as the probabilities of a choice, each with its column.
    """

    def __init__(self, program: Program, probabilities: Mapping[int, str] | None = None) -> None:
        self._probabilities = probabilities or {}
        self._nodes = program.nodes
        self._runs: dict[int, list[Any]] = {}
        for n_options in range(2, MAX_OPTIONS + 1):
            try:
                self._runs[n_options] = _dry_run(program, n_options)
            except InputError:
                continue
            if len(self._runs) == 2:
                break
        if not self._runs:
            raise InputError("Its arrays do not fit each other, whatever the number of options.")
        self._values = self._runs[max(self._runs)]
        self.at: Callable[[int, Subscripts], Value] = cache(self._at)

    def shape(self, node: int) -> Shape:
        """Return a node's shape, for some number of options."""
        return tuple(self._values[node].shape)

    def length(self, node: int, axis: int) -> Value:
        """Return a node's size along an axis, as a number or in terms of the number of options."""
        return self._general(lambda values: values[node].shape[axis])

    def _general(self, count: Callable[[list[Any]], int]) -> Value:
        """Write a whole number that depends on the number of options, if at all, in a straight line."""
        few = min(self._runs)
        many = max(self._runs)
        slope = (count(self._runs[many]) - count(self._runs[few])) / max(many - few, 1)
        return make("add", make("mul", slope, N_OPTIONS), count(self._runs[few]) - slope * few)

    def _whole(self, node: int) -> Any:
        """Return an axis, or a list of them."""
        return self._values[node].astype(int).tolist()

    def _broadcast(self, node: int, where: Subscripts) -> Value:
        """Return the element that broadcasting puts at these subscripts."""
        shape = self.shape(node)
        own = where[len(where) - len(shape) :]
        return self.at(node, tuple(0.0 if n == 1 else index for n, index in zip(shape, own, strict=True)))

    def _at(self, node: int, where: Subscripts) -> Value:
        kind, *given = self._nodes[node]
        if node in self._probabilities:
            return make("probability", make("column", self._probabilities[node]), *where)
        if kind == "constant":
            return float(given[0])
        if kind in LEAVES:
            return make(kind, given[0], *where)
        if kind in OPERATIONS:
            return make(kind, *(self._broadcast(argument, where) for argument in given))
        if kind in (*REDUCTIONS, "softmax", "log_softmax", "logsumexp"):
            return self._reduced(kind, given[0], self._whole(given[1]), where)
        match kind, given:
            case ("full", [x, *_]) | ("only_where", [_, x]):
                return self._broadcast(x, where)
            case "shape", [x]:
                return _picked(where[0], [self.length(x, axis) for axis in range(len(self.shape(x)))])
            case "range", [first, _, step]:
                return make("add", self.at(first, ()), make("mul", self.at(step, ()), where[0]))
            case "stack", parts:
                return _picked(where[0], [self.at(part, ()) for part in parts])
            case "concatenate", [axis, *parts]:
                return self._joined(parts, self._whole(axis), where)
            case "reshape", [x, _]:
                return self._reshaped(x, node, where)
            case "shuffle", [x, order]:
                moved = dict(zip(self._whole(order), where, strict=True))
                return self.at(x, tuple(moved.get(axis, 0.0) for axis in range(len(self.shape(x)))))
            case "slice", [x, axis, *ends]:
                return self._sliced(x, self._whole(axis), ends, where)
            case "one_hot", [index, size]:
                return make("eq", where[-1], _from_start(self.at(index, where[:-1]), self.at(size, ())))
            case "take", [x, axis, index]:
                first = self._whole(axis)
                last = first + len(self.shape(index))
                position = _from_start(self.at(index, where[first:last]), self.length(x, first))
                return self.at(x, (*where[:first], position, *where[last:]))
        raise InputError(f"It uses {kind}, which cannot be typeset.")

    def _reduced(self, kind: str, x: int, axis: int, where: Subscripts) -> Value:
        in_use = set(within(*where))
        index = next(make("index", name) for name in SUMMED if make("index", name) not in in_use)
        each = self._broadcast(x, _with(where, axis, index))
        if kind in REDUCTIONS:
            return make(kind, index, self.length(x, axis), each)
        total = make("sum", index, self.length(x, axis), make("exp", each))
        if kind == "softmax":
            return make("div", make("exp", self.at(x, where)), total)
        if kind == "log_softmax":
            return make("sub", self.at(x, where), make("log", total))
        return make("log", total)

    def _joined(self, parts: list[int], axis: int, where: Subscripts) -> Value:
        first, *others = parts
        if not others:
            return self.at(first, where)
        length = self.length(first, axis)
        is_in_first = make("lt", where[axis], length)
        if is_in_first == 1:
            return self._broadcast(first, where)
        later = self._joined(others, axis, _with(where, axis, make("sub", where[axis], length)))
        return (
            later if is_in_first == 0 else make("switch", is_in_first, self._broadcast(first, where), later)
        )

    def _reshaped(self, x: int, node: int, where: Subscripts) -> Value:
        position: Value = 0.0
        for axis, index in enumerate(where):
            position = make("add", make("mul", position, self.length(node, axis)), index)
        own: list[Value] = []
        for axis in reversed(range(1, len(self.shape(x)))):
            length = self.length(x, axis)
            if isinstance(position, float) and isinstance(length, float):
                rows: Value = float(math.floor(position / length))
            else:
                rows = position if length == 1 else make("floor", make("div", position, length))
            own.insert(0, 0.0 if length == 1 else make("sub", position, make("mul", length, rows)))
            position = rows
        return self.at(x, (position, *own) if self.shape(x) else ())

    def _sliced(self, x: int, axis: int, ends: list[int], where: Subscripts) -> Value:
        def kept(values: list[Any]) -> range:
            given = (None if np.isinf(values[end]) else int(values[end]) for end in ends)
            return range(values[x].shape[axis])[slice(*given)]

        first = self._general(lambda values: kept(values).start)
        step = float(kept(self._values).step)
        return self.at(x, _with(where, axis, make("add", first, make("mul", step, where[axis]))))


def _with(where: Subscripts, axis: int, index: Value) -> Subscripts:
    return (*where[:axis], index, *where[axis + 1 :])


def _from_start(index: Value, length: Value) -> Value:
    """Count a position from the start if it was given from the end, as -1 is."""
    return make("add", length, index) if isinstance(index, float) and index < 0 else index


def _picked(index: Value, values: list[Value]) -> Value:
    """Return the value at an index, which may be a symbol."""
    *earlier, last = values
    rows = reversed(list(enumerate(earlier)))
    return reduce(
        lambda rest, row: make("switch", make("eq", index, float(row[0])), row[1], rest), rows, last
    )
