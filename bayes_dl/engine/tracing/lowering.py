"""Turn PyTensor expressions into a program's nodes."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Constant
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.subtensor import indices_from_subtensor

from bayes_dl.engine.arrays import LARGEST_ARRAY
from bayes_dl.engine.nodes import Node, NodeList
from bayes_dl.engine.tracing.recipes import elementwise_recipe
from bayes_dl.errors import InputError

SAME_VALUE = ("ScalarFromTensor", "TensorFromScalar", "SpecifyShape", "CheckAndRaise", "Assert")
REDUCTIONS = {
    "Sum": "sum",
    "Prod": "prod",
    "Max": "max",
    "Any": "max",
    "All": "prod",
    "LogSumExp": "logsumexp",
}
# Operations that only mean something for several numbers at once.
OVER_SEVERAL = (*REDUCTIONS, "Min", "Argmax", "Softmax", "LogSoftmax", "Reshape", "JoinDims")


class Lowering(NodeList):
    """`inputs` maps symbolic variables to the leaves they are, and `aliases` to variables of equal value."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: dict[Any, Node] = {}
        self.aliases: dict[Any, Any] = {}
        # Each sum, maximum and so on that was taken of a single number, with that number's node.
        self.reductions_of_one: list[tuple[str, int]] = []
        self._seen: dict[Any, int] = {}

    def lower(self, variable: Any) -> int:
        if variable not in self._seen:
            self._seen[variable] = self._lower(self.aliases.get(variable, variable))
        return self._seen[variable]

    def _lower(self, variable: Any) -> int:
        if variable in self.inputs:
            return self.node(*self.inputs[variable])
        if isinstance(variable, Constant):
            return self._constant(np.asarray(variable.data, dtype=float))
        if variable.owner is None:
            raise InputError(f"It uses the variable {variable}, which is not a parameter, state or column.")
        op, inputs = variable.owner.op, variable.owner.inputs
        if isinstance(op, Elemwise):
            name = type(op.scalar_op).__name__
            if name == "Second":
                return self._filled_like(*inputs)
            if recipe := elementwise_recipe(self, name, variable.dtype, inputs[0].dtype):
                return recipe(*map(self.lower, inputs))
        else:
            op = op.core_op if isinstance(op, Blockwise) else op
            name = type(op).__name__
            if name in OVER_SEVERAL and inputs[0].ndim == 0:
                self.reductions_of_one.append((name, self.lower(inputs[0])))
            if name in SAME_VALUE:
                return self.lower(inputs[0])
            if (found := self._array_operation(name, op, inputs)) is not None:
                return found
            if isinstance(op, OpFromGraph):
                return self._inlined(op.inner_inputs, op.inner_outputs[variable.index], inputs)
        raise InputError(
            f"It uses PyTensor's {name}, which a model cannot hold. Arithmetic, comparisons, the usual "
            "functions, sums, maxima, products of matrices and indexing all work."
        )

    def _inlined(self, inner_inputs: Sequence[Any], inner_output: Any, inputs: Sequence[Any]) -> int:
        """An operation that is a small graph itself. Its inner variables are the same in every use."""
        given = dict(zip(inner_inputs, map(self.lower, inputs), strict=True))
        outer, self._seen = self._seen, given
        try:
            return self.lower(inner_output)
        finally:
            self._seen = outer

    def _constant(self, values: Any) -> int:
        if values.size > LARGEST_ARRAY:
            raise InputError(f"An array has {values.size:,} numbers, and the limit is {LARGEST_ARRAY:,}.")
        if values.ndim == 0:
            return self.number(values)
        return self.node("reshape", self._numbers(values.ravel()), self._numbers(values.shape))

    def _numbers(self, values: Iterable[float]) -> int:
        return self.node("stack", *map(self.number, values))

    def _size(self, x: int, axis: int) -> int:
        return self.node("take", self.node("shape", x), self.number(0), self.number(axis))

    def _positions(self, size: int) -> int:
        return self.node("range", self.number(0), size, self.number(1))

    def _shuffled(self, x: int, order: Iterable[int]) -> int:
        return self.node("shuffle", x, self._numbers(order))

    def _along(self, vector: int, axis: int, ndim: int) -> int:
        return self._shuffled(vector, (0 if other == axis else -1 for other in range(ndim)))

    def _zeros_like(self, x: int, ndim: int) -> int:
        return self.node("full", self.number(0), *(self._size(x, axis) for axis in range(ndim)))

    def _filled_like(self, model: Any, value: Any) -> int:
        if model.ndim == 0:
            return self.lower(value)
        return self.node("add", self.lower(value), self._zeros_like(self.lower(model), model.ndim))

    def _reduced(self, operation: str, x: int, axes: Sequence[int]) -> int:
        """With the axes kept."""
        return reduce(lambda x, axis: self.node(operation, x, self.number(axis)), axes, x)

    def _dropping(self, x: int, axes: Sequence[int], ndim: int) -> int:
        return self._shuffled(x, (axis for axis in range(ndim) if axis not in axes))

    def _array_operation(self, name: str, op: Any, inputs: Sequence[Any]) -> int | None:
        n, c = self.node, self.number
        if name in ("Subtensor", "AdvancedSubtensor"):
            return self._indexed(self.lower(inputs[0]), indices_from_subtensor(inputs[1:], op.idx_list))
        if name in ("IncSubtensor", "AdvancedIncSubtensor"):
            indices = indices_from_subtensor(inputs[2:], op.idx_list)
            return self._updated(inputs[0], inputs[1], indices, op.set_instead_of_inc)
        if name in (*REDUCTIONS, "Argmax", "Softmax", "LogSoftmax", "CumOp", "SortOp"):
            return self._along_axes(name, op, self.lower(inputs[0]), inputs[0].ndim)
        recipes: dict[str, Any] = {
            "Shape": lambda x: n("shape", x),
            "Shape_i": lambda x: self._size(x, op.i),
            "ARange": lambda *ends: n("range", *ends),
            "MakeVector": lambda *scalars: n("stack", *scalars),
            "Join": lambda *parts: n("concatenate", c(op.axis), *parts),
            "Alloc": lambda *arguments: n("full", *arguments),
            "Reshape": lambda x, sizes: n("reshape", x, sizes),
            "JoinDims": lambda x: self._joined(x, op.start_axis, op.n_axes, inputs[0].ndim),
            "DimShuffle": lambda x: self._shuffled(x, (-1 if a == "x" else a for a in op.new_order)),
            "Eye": lambda rows, columns, offset: n(
                "eq", n("add", self._along(self._positions(rows), 0, 2), offset), self._positions(columns)
            ),
            "Dot": lambda a, b: self._matrix_product(a, b, inputs[0].ndim),
        }
        return recipes[name](*map(self.lower, inputs)) if name in recipes else None

    def _joined(self, x: int, first: int, number: int, ndim: int) -> int:
        sizes = [self._size(x, axis) for axis in range(ndim)]
        return self.node(
            "reshape", x, self.node("stack", *sizes[:first], self.number(-1), *sizes[first + number :])
        )

    def _matrix_product(self, a: int, b: int, ndim: int) -> int:
        *batch, rows, columns = range(ndim)
        terms = self.node(
            "mul",
            self._shuffled(a, [*batch, rows, columns, -1]),
            self._shuffled(b, [*batch, -1, rows, columns]),
        )
        return self._dropping(self._reduced("sum", terms, [columns]), [columns], ndim + 1)

    def _along_axes(self, name: str, op: Any, x: int, ndim: int) -> int:
        n, c = self.node, self.number
        axes = (
            list(range(ndim))
            if op.axis is None
            else [axis % ndim for axis in np.atleast_1d(op.axis).tolist()]
        )
        if not axes and name == "Argmax":
            return c(0)
        if name in REDUCTIONS:
            x = n("ne", x, c(0)) if name in ("Any", "All") else x
            return self._dropping(self._reduced(REDUCTIONS[name], x, axes), axes, ndim)
        if name == "Softmax" and len(axes) == 1:
            return n("softmax", x, c(axes[0]))
        if name in ("Softmax", "LogSoftmax"):
            logarithm = n("sub", x, self._reduced("logsumexp", x, axes))
            return logarithm if name == "LogSoftmax" else n("exp", logarithm)
        if len(axes) != 1:
            raise InputError(f"{name} needs one axis to work along, as in axis=0.")
        (axis,), size = axes, self._size(x, axes[0])
        if name == "Argmax":
            # The first of several maxima, as in NumPy.
            at_peak, position = (
                n("eq", x, n("max", x, c(axis))),
                self._along(self._positions(size), axis, ndim),
            )
            first = n("neg", n("max", n("neg", n("switch", at_peak, position, size)), c(axis)))
            return self._dropping(first, axes, ndim)
        # Set each element (`own`, along `axis`) against each other one (along a new last axis).
        own, position = self._shuffled(x, [*range(ndim), -1]), self._positions(size)
        other = self._shuffled(x, [*(-1 if a == axis else a for a in range(ndim)), axis])
        own_position = self._along(position, axis, ndim + 1)
        if name == "CumOp":
            operation, neutral = ("sum", 0) if op.mode == "add" else ("prod", 1)
            terms = n("switch", n("le", position, own_position), other, c(neutral))
            return self._dropping(n(operation, terms, c(ndim)), [ndim], ndim + 1)
        ahead = n("switch", n("eq", own, other), n("lt", own_position, position), n("lt", own, other))
        terms = n("switch", n("eq", n("sum", ahead, c(axis)), own_position), other, c(0))
        return self._dropping(n("sum", terms, c(ndim)), [ndim], ndim + 1)

    def _indexed(self, x: int, indices: Sequence[Any]) -> int:
        axes = [axis for axis, index in enumerate(indices) if not isinstance(index, slice)]
        if any(indices[axis].type.dtype == "bool" for axis in axes):
            raise InputError("A mask as an index would change an array's size. Use pt.switch(mask, x, 0).")
        arrays = sum(getattr(indices[axis], "ndim", 0) > 0 for axis in axes)
        if arrays > 1 or (arrays and len(axes) <= axes[-1] - axes[0]):
            raise InputError("Index by one array at a time, as in x[rows][:, columns].")
        # From the last axis back, so that the earlier ones keep their numbers.
        for axis, index in reversed(list(enumerate(indices))):
            if axis in axes:
                x = self.node("take", x, self.number(axis), self.lower(index))
            elif index != slice(None):
                ends = (index.start, index.stop, index.step)
                x = self.node(
                    "slice",
                    x,
                    self.number(axis),
                    *(self.number(math.inf) if e is None else self.lower(e) for e in ends),
                )
        return x

    def _updated(self, array: Any, new: Any, indices: Sequence[Any], replacing: bool) -> int:
        """x[indices].set(new) or .inc(new), as a switch over the whole of x."""
        n, c, x, y, ndim = self.node, self.number, self.lower(array), self.lower(new), array.ndim
        if all(
            index == slice(None) if isinstance(index, slice) else getattr(index, "ndim", 0) == 0
            for index in indices
        ):
            axes = [axis for axis, index in enumerate(indices) if not isinstance(index, slice)]
            hots = (
                self._along(n("one_hot", self.lower(indices[a]), self._size(x, a)), a, ndim) for a in axes
            )
            here = reduce(lambda a, b: n("mul", a, b), hots, c(1))
            # The new values line up with the last of the axes that are not indexed.
            free = [axis for axis in range(ndim) if axis not in axes][ndim - len(axes) - new.ndim :]
            y = self._shuffled(y, (free.index(axis) if axis in free else -1 for axis in range(ndim)))
        else:
            # Number the elements, see which numbers the indices pick, and send each new value to its own.
            total = self._reduced("prod", n("shape", x), [0])
            numbers = self._positions(self._dropping(total, [0], 1))
            picked, flat = (
                self._indexed(n("reshape", numbers, n("shape", x)), indices),
                self._numbers([-1, 1]),
            )
            values = n("reshape", n("add", y, n("mul", picked, c(0))), flat)
            hits = n("eq", n("reshape", picked, flat), numbers)
            times = n("sum", hits, c(0))
            y = n("sum", n("switch", hits, values, c(0)), c(0))
            y = n("div", y, n("switch", times, times, c(1))) if replacing else y
            here, y = (n("reshape", part, n("shape", x)) for part in (times, y))
        return n("switch", here, y if replacing else n("add", x, y), x)
