"""A trial with its arrays written out element by element, which is the form that LLVM gets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial, reduce

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout
from bayes_dl.engine.arrays import Arrays, Shape, Value, is_constant
from bayes_dl.engine.nodes import LEAVES, Node, NodeList, influences, leaves_of
from bayes_dl.engine.operations import DOUBLE_ONLY, OPERATIONS
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import COUNT, FRESH, columns_read, starting_state, take_step

# An operation and the operand that leaves the other as it is.
NEUTRAL = {"add": 0.0, "mul": 1.0}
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
        return np.asarray(self.lifted(x)[..., 0], dtype=int)

    def shape_of(self, x: Value) -> Shape:
        return tuple(x.shape[:-1])

    def lifted(self, x: Value) -> Value:
        return np.frompyfunc(self.built.number, 1, 1)(x) if is_constant(x) else x

    def _node(self, name: str, *arguments: int) -> int:
        known = [self.built.nodes[i][1] if self.built.nodes[i][0] == "constant" else None for i in arguments]
        if None not in known:
            with np.errstate(all="ignore"):
                return self.built.number(float(OPERATIONS[name].numpy(*known)))
        if name == "switch" and (known[0] is not None or arguments[1] == arguments[2]):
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
        parts = list(zip(np.split(hot, hot.shape[axis], axis), np.split(x, x.shape[axis], axis), strict=True))
        otherwise = parts[0][1] if in_range else np.array([math.nan])
        for here, element in parts:
            otherwise = self._elementwise("switch", [here, element, otherwise])
        return otherwise


@dataclass(frozen=True, eq=False)
class Unrolled:
    """All numbers here are indices of `nodes`. A state leaf is named by its position in `states`."""

    nodes: Sequence[Node]
    parameters: tuple[str, ...]
    states: list[tuple[int, int]]  # each one's start and update
    responses: dict[str, tuple[str, list[int]]]
    values: dict[str, Array]  # each state before the trial, then each export, in its own shape
    mistakes: list[tuple[int, str]]
    columns: tuple[str, ...]  # those that a trial must hold

    @cached_property
    def leaves(self) -> list[frozenset[Node]]:
        return leaves_of(self.nodes)

    @cached_property
    def needs_double(self) -> bool:
        return any(node[0] in DOUBLE_ONLY for node in self.nodes)

    def parameters_in(self, state: int) -> list[str]:
        """Those by which the state's derivative can be other than zero."""
        reaching = influences(self.leaves, dict(enumerate(self.states)), self.states[state])
        return [name for name in self.parameters if ("parameter", name) in reaching]

    @cached_property
    def hoisted(self) -> list[int]:
        """The costly nodes that depend on the data alone, which are worked out once and not on every call."""
        found, seen = [], set()
        pending = [update for _, update in self.states]
        pending += [node for _, nodes in self.responses.values() for node in nodes]
        while pending:
            if (index := pending.pop()) not in seen and (node := self.nodes[index])[0] not in LEAVES:
                seen.add(index)
                if node[0] not in CHEAP and all(kind == "column" for kind, _ in self.leaves[index]):
                    found.append(index)
                else:
                    pending += node[1:]
        return sorted(found)


def _flat(arrays: Scalars, values: Iterable[Value]) -> list[int]:
    return [node for value in values for node in arrays.elements(value).ravel().tolist()]


@lru_cache(maxsize=256)
def unroll(program: Program, layout: Layout, restarts: bool) -> Unrolled:
    """With `restarts`, learning may start afresh on any trial."""
    arrays = Scalars()
    parameters = {name: arrays.leaf("parameter", name) for name in program.parameters}
    start, state, first = starting_state(program, layout, arrays, parameters), {}, 0
    for name, value in start.items():
        leaves = [arrays.built.node("state", first + i) for i in range(value.size)]
        state[name], first = np.array(leaves, dtype=object).reshape(value.shape), first + value.size
    columns = list(dict.fromkeys(columns_read(program, layout).values()))
    trial = {name: arrays.leaf("column", name) for name in (*columns, COUNT)}
    if restarts:
        trial[FRESH] = arrays.leaf("column", FRESH)
    step = take_step(program, layout, arrays, parameters, state, trial)

    states = list(zip(_flat(arrays, start.values()), _flat(arrays, step.after.values()), strict=True))
    responses = {name: (kind, _flat(arrays, [value])) for name, (kind, value) in step.responses.items()}
    values = {name: arrays.elements(value) for name, value in (step.before | step.exports).items()}
    mistakes = [(node, message) for value, message in arrays.mistakes for node in _flat(arrays, [value])]
    return Unrolled(arrays.built.nodes, program.parameters, states, responses, values, mistakes, tuple(trial))
