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
from bayes_dl.engine.tracing.recipes import Recipes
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
    """Collects the nodes of PyTensor variables.

    Attributes:
        inputs: The leaf that each symbolic input stands for.
        aliases: Variables that stand for others of equal value.
        reductions_of_one: Each sum, maximum and so on of a single number, with that number's node.
    """

    def __init__(self) -> None:
        super().__init__()
        self.inputs: dict[Any, Node] = {}
        self.aliases: dict[Any, Any] = {}
        self.reductions_of_one: list[tuple[str, int]] = []
        self._seen: dict[Any, int] = {}
        self._recipes = Recipes(self)

    def lower(self, variable: Any) -> int:
        """Return the index of a variable's node."""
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
        op = variable.owner.op
        if isinstance(op, Elemwise):
            name = type(op.scalar_op).__name__
            found = self._elementwise(name, variable)
        else:
            op = op.core_op if isinstance(op, Blockwise) else op
            name = type(op).__name__
            found = self._other_operation(name, op, variable)
        if found is None:
            raise InputError(
                f"It uses PyTensor's {name}, which a model cannot hold. Arithmetic, comparisons, the usual "
                "functions, sums, maxima, products of matrices and indexing all work."
            )
        return found

    def _elementwise(self, name: str, variable: Any) -> int | None:
        inputs = variable.owner.inputs
        if name == "Second":
            return self._filled_like(*inputs)
        recipe = self._recipes.find(name, variable.dtype, inputs[0].dtype)
        return recipe(*map(self.lower, inputs)) if recipe else None

    def _other_operation(self, name: str, op: Any, variable: Any) -> int | None:
        inputs = variable.owner.inputs
        if name in OVER_SEVERAL and inputs[0].ndim == 0:
            self.reductions_of_one.append((name, self.lower(inputs[0])))
        if name in SAME_VALUE:
            return self.lower(inputs[0])
        found = self._array_operation(name, op, inputs)
        if found is None and isinstance(op, OpFromGraph):
            return self._inlined(op.inner_inputs, op.inner_outputs[variable.index], inputs)
        return found

    def _inlined(self, inner_inputs: Sequence[Any], inner_output: Any, inputs: Sequence[Any]) -> int:
        """Lower an operation that is a small graph itself. Its inner variables are the same in every use."""
        given = dict(zip(inner_inputs, map(self.lower, inputs), strict=True))
        outer = self._seen
        self._seen = given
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
        """Lay a vector along one of so many axes."""
        return self._shuffled(vector, (0 if other == axis else -1 for other in range(ndim)))

    def _zeros_like(self, x: int, ndim: int) -> int:
        return self.node("full", self.number(0), *(self._size(x, axis) for axis in range(ndim)))

    def _filled_like(self, model: Any, value: Any) -> int:
        if model.ndim == 0:
            return self.lower(value)
        return self.node("add", self.lower(value), self._zeros_like(self.lower(model), model.ndim))

    def _reduced(self, operation: str, x: int, axes: Sequence[int]) -> int:
        """Reduce along these axes, which are kept."""
        return reduce(lambda x, axis: self.node(operation, x, self.number(axis)), axes, x)

    def _dropping(self, x: int, axes: Sequence[int], ndim: int) -> int:
        return self._shuffled(x, (axis for axis in range(ndim) if axis not in axes))

    def _array_operation(self, name: str, op: Any, inputs: Sequence[Any]) -> int | None:
        if name in ("Subtensor", "AdvancedSubtensor"):
            return self._indexed(self.lower(inputs[0]), indices_from_subtensor(inputs[1:], op.idx_list))
        if name in ("IncSubtensor", "AdvancedIncSubtensor"):
            indices = indices_from_subtensor(inputs[2:], op.idx_list)
            return self._updated(inputs[0], inputs[1], indices, op.set_instead_of_inc)
        if name in (*REDUCTIONS, "Argmax", "Softmax", "LogSoftmax", "CumOp", "SortOp"):
            return self._along_axes(name, op, self.lower(inputs[0]), inputs[0].ndim)
        node = self.node
        recipes: dict[str, Any] = {
            "Shape": lambda x: node("shape", x),
            "Shape_i": lambda x: self._size(x, op.i),
            "ARange": lambda *ends: node("range", *ends),
            "MakeVector": lambda *scalars: node("stack", *scalars),
            "Join": lambda *parts: node("concatenate", self.number(op.axis), *parts),
            "Alloc": lambda *arguments: node("full", *arguments),
            "Reshape": lambda x, sizes: node("reshape", x, sizes),
            "JoinDims": lambda x: self._joined(x, op.start_axis, op.n_axes, inputs[0].ndim),
            "DimShuffle": lambda x: self._shuffled(x, (-1 if axis == "x" else axis for axis in op.new_order)),
            "Eye": self._eye,
            "Dot": lambda a, b: self._matrix_product(a, b, inputs[0].ndim),
        }
        return recipes[name](*map(self.lower, inputs)) if name in recipes else None

    def _eye(self, rows: int, columns: int, offset: int) -> int:
        shifted_rows = self.node("add", self._along(self._positions(rows), 0, 2), offset)
        return self.node("eq", shifted_rows, self._positions(columns))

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
        axes = list(range(ndim))
        if op.axis is not None:
            axes = [axis % ndim for axis in np.atleast_1d(op.axis).tolist()]
        if name in REDUCTIONS:
            if name in ("Any", "All"):
                x = self.node("ne", x, self.number(0))
            return self._dropping(self._reduced(REDUCTIONS[name], x, axes), axes, ndim)
        if name in ("Softmax", "LogSoftmax"):
            if len(axes) == 1:
                return self.node("softmax" if name == "Softmax" else "log_softmax", x, self.number(axes[0]))
            logarithm = self.node("sub", x, self._reduced("logsumexp", x, axes))
            return logarithm if name == "LogSoftmax" else self.node("exp", logarithm)
        if name == "Argmax" and not axes:
            return self.number(0)
        if len(axes) != 1:
            raise InputError(f"{name} needs one axis to work along, as in axis=0.")
        if name == "Argmax":
            return self._argmax(x, axes[0], ndim)
        if name == "CumOp":
            return self._cumulative(op.mode, x, axes[0], ndim)
        return self._sorted(x, axes[0], ndim)

    def _argmax(self, x: int, axis: int, ndim: int) -> int:
        """Return the position of the first of the maxima, as NumPy does."""
        node = self.node
        size = self._size(x, axis)
        at_peak = node("eq", x, node("max", x, self.number(axis)))
        candidates = node("switch", at_peak, self._along(self._positions(size), axis, ndim), size)
        first = node("neg", node("max", node("neg", candidates), self.number(axis)))
        return self._dropping(first, [axis], ndim)

    def _all_pairs(self, x: int, axis: int, ndim: int) -> tuple[int, int, int, int]:
        """Set each element along `axis` against every other one, along a new last axis.

        Returns the element, its position, the other one, and the other's position.
        """
        own = self._shuffled(x, [*range(ndim), -1])
        other = self._shuffled(x, [*(-1 if a == axis else a for a in range(ndim)), axis])
        other_position = self._positions(self._size(x, axis))
        return own, self._along(other_position, axis, ndim + 1), other, other_position

    def _cumulative(self, mode: str, x: int, axis: int, ndim: int) -> int:
        node = self.node
        _, own_position, other, other_position = self._all_pairs(x, axis, ndim)
        operation = "sum" if mode == "add" else "prod"
        neutral = self.number(0 if mode == "add" else 1)
        terms = node("switch", node("le", other_position, own_position), other, neutral)
        return self._dropping(node(operation, terms, self.number(ndim)), [ndim], ndim + 1)

    def _sorted(self, x: int, axis: int, ndim: int) -> int:
        """Send each element to its rank, which is the number of elements that come before it."""
        node = self.node
        own, own_position, other, other_position = self._all_pairs(x, axis, ndim)
        earlier = node("lt", own_position, other_position)
        comes_before = node("switch", node("eq", own, other), earlier, node("lt", own, other))
        other_rank = node("sum", comes_before, self.number(axis))
        terms = node("switch", node("eq", other_rank, own_position), other, self.number(0))
        return self._dropping(node("sum", terms, self.number(ndim)), [ndim], ndim + 1)

    def _indexed(self, x: int, indices: Sequence[Any]) -> int:
        axes = [axis for axis, index in enumerate(indices) if not isinstance(index, slice)]
        if any(indices[axis].type.dtype == "bool" for axis in axes):
            raise InputError("A mask as an index would change an array's size. Use pt.switch(mask, x, 0).")
        n_arrays = sum(getattr(indices[axis], "ndim", 0) > 0 for axis in axes)
        slice_between = bool(axes) and len(axes) <= axes[-1] - axes[0]
        if n_arrays > 1 or (n_arrays and slice_between):
            raise InputError("Index by one array at a time, as in x[rows][:, columns].")
        # From the last axis back, so that the earlier ones keep their numbers.
        for axis, index in reversed(list(enumerate(indices))):
            if axis in axes:
                x = self.node("take", x, self.number(axis), self.lower(index))
            elif index != slice(None):
                given = (index.start, index.stop, index.step)
                ends = [self.number(math.inf) if end is None else self.lower(end) for end in given]
                x = self.node("slice", x, self.number(axis), *ends)
        return x

    def _updated(self, array: Any, new: Any, indices: Sequence[Any], replacing: bool) -> int:
        """Lower x[indices].set(new) or .inc(new), as a switch over the whole of x."""
        x = self.lower(array)
        values = self.lower(new)
        if all(map(_is_one_or_all, indices)):
            here, values = self._at_single_indices(x, array.ndim, values, new.ndim, indices)
        else:
            here, values = self._at_any_indices(x, values, indices, replacing)
        return self.node("switch", here, values if replacing else self.node("add", x, values), x)

    def _at_single_indices(
        self, x: int, ndim: int, values: int, values_ndim: int, indices: Sequence[Any]
    ) -> tuple[int, int]:
        """Return a mask of the elements that are indexed, and the new values lined up with x."""
        axes = [axis for axis, index in enumerate(indices) if not isinstance(index, slice)]
        here = self.number(1)
        for axis in axes:
            hot = self.node("one_hot", self.lower(indices[axis]), self._size(x, axis))
            here = self.node("mul", here, self._along(hot, axis, ndim))
        # The new values line up with the last of the axes that are not indexed.
        free = [axis for axis in range(ndim) if axis not in axes][ndim - len(axes) - values_ndim :]
        return here, self._shuffled(
            values, (free.index(axis) if axis in free else -1 for axis in range(ndim))
        )

    def _at_any_indices(
        self, x: int, values: int, indices: Sequence[Any], replacing: bool
    ) -> tuple[int, int]:
        """Return the same for slices and arrays as indices.

        It numbers the elements, sees which numbers the indices pick, and sends each new value to its own.
        """
        node = self.node
        zero = self.number(0)
        shape = node("shape", x)
        numbers = self._positions(self._dropping(self._reduced("prod", shape, [0]), [0], 1))
        picked = self._indexed(node("reshape", numbers, shape), indices)
        as_column = self._numbers([-1, 1])
        # Adding zeros broadcasts the values to the shape of what is picked.
        values = node("reshape", node("add", values, node("mul", picked, zero)), as_column)
        hits = node("eq", node("reshape", picked, as_column), numbers)
        times_picked = node("sum", hits, zero)
        received = node("sum", node("switch", hits, values, zero), zero)
        if replacing:
            received = node("div", received, node("switch", times_picked, times_picked, self.number(1)))
        return node("reshape", times_picked, shape), node("reshape", received, shape)


def _is_one_or_all(index: Any) -> bool:
    """Return whether an index is a single number, or the slice that takes a whole axis."""
    return index == slice(None) if isinstance(index, slice) else getattr(index, "ndim", 0) == 0
