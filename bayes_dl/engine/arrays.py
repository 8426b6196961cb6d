"""What a program's array operations mean, once the number of options is known.

The scan graph and the kernel each supply a few primitives, and share the rest. Every value has one last axis
beyond its own shape, for the participants. Constants are float arrays, and are worked out at once, which is
how shapes come to be known. Nothing here reads memory at an index: picking is done by comparing.
"""

import builtins
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.errors import InputError

type Value = Any
type Shape = tuple[int, ...]

# The kernel has a line of code for each element.
LARGEST_ARRAY = 1024


def constant(value: Any) -> Value:
    return np.asarray(value, dtype=float)[..., None]


def is_constant(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == float


def _whole(value: Value) -> Any:
    """A constant as an int, or a list of them."""
    if not is_constant(value):
        raise InputError("The size of an array, or the end of a slice, cannot change from trial to trial.")
    return value[..., 0].astype(int).tolist()


def _limited(shape: Sequence[int]) -> Shape:
    if not 0 <= math.prod(shape) <= LARGEST_ARRAY:
        raise InputError(
            f"An array has the shape {tuple(shape)}, and the limit is {LARGEST_ARRAY:,} numbers."
        )
    return tuple(shape)


class Arrays:
    """`module` is NumPy or PyTensor, whose functions for moving elements about have the same names."""

    module: Any

    def __init__(self) -> None:
        # Each is 1 on a trial where the model has made the mistake that its message names.
        self.mistakes: list[tuple[Value, str]] = []
        # By id, the values that are columns of labels: the column's name, and how many labels it has.
        self.labelled: dict[int, tuple[str, int]] = {}

    def shape_of(self, x: Value) -> Shape:
        raise NotImplementedError

    def lifted(self, x: Value) -> Value:
        """A constant as a value of this kind."""
        raise NotImplementedError

    def _elementwise(self, name: str, arguments: Sequence[Value]) -> Value:
        raise NotImplementedError

    def _reduce(self, name: str, x: Value, axis: int) -> Value:
        raise NotImplementedError

    def _pick(self, hot: Value, x: Value, axis: int, in_range: bool) -> Value:
        """The element at which `hot` is 1, keeping the axis. With `in_range`, there surely is one."""
        raise NotImplementedError

    def apply(self, name: str, *arguments: Value) -> Value:
        if name not in OPERATIONS:
            return getattr(self, name)(*arguments)
        self._common_shape(*map(self.shape_of, arguments))
        if all(map(is_constant, arguments)):
            with np.errstate(all="ignore"):
                return np.asarray(OPERATIONS[name].numpy(*arguments), dtype=float)
        if name in ("eq", "neq"):
            self._check_label(*arguments)
            self._check_label(*reversed(arguments))
        return self._elementwise(name, arguments)

    def _check_label(self, column: Value, other: Value) -> None:
        """A comparison with a label that the column cannot hold would silently never be true."""
        name, size = self.labelled.get(id(column), ("", 0))
        if size and is_constant(other) and other.size and not np.isin(other, range(size)).any():
            raise InputError(
                f"It compares {name!r} with {other.flat[0]:g}, which that column never is. Models see its "
                f"{size} labels as 0 to {size - 1}."
            )

    def _common_shape(self, *shapes: Shape) -> Shape:
        try:
            return _limited(np.broadcast_shapes(*shapes))
        except InputError:
            raise
        except ValueError:
            named = " and ".join(str(shape) for shape in dict.fromkeys(shapes) if shape)
            raise InputError(
                f"Arrays of the shapes {named} are combined, but do not fit each other."
            ) from None

    def _module(self, x: Value) -> Any:
        return np if is_constant(x) else self.module

    def _reshaped(self, x: Value, shape: Sequence[int]) -> Value:
        return x if tuple(shape) == self.shape_of(x) else x.reshape((*shape, x.shape[-1]))

    def _expanded(self, x: Value, first: int, number: int) -> Value:
        return self._module(x).expand_dims(x, tuple(builtins.range(first, first + number))) if number else x

    def shape(self, x: Value) -> Value:
        return constant(self.shape_of(x))

    def range(self, *ends: Value) -> Value:
        numbers = builtins.range(*map(_whole, ends))
        _limited([len(numbers)])
        return constant(numbers)

    def stack(self, *scalars: Value) -> Value:
        if not scalars:
            return constant([])
        return self.concatenate(constant(0), *(self._expanded(x, 0, 1) for x in scalars))

    def concatenate(self, axis: Value, *parts: Value) -> Value:
        along = _whole(axis)
        if len({(*s[:along], *s[along + 1 :]) for s in map(self.shape_of, parts)}) > 1:
            raise InputError(f"Arrays of the shapes {list(map(self.shape_of, parts))} cannot be joined.")
        if all(map(is_constant, parts)):
            return np.concatenate(parts, along)
        return self.module.concatenate([self.lifted(part) for part in parts], along)

    def full(self, x: Value, *sizes: Value) -> Value:
        shape = tuple(map(_whole, sizes))
        if self._common_shape(self.shape_of(x), shape) != shape:
            raise InputError(f"An array of the shape {self.shape_of(x)} cannot fill one of {shape}.")
        return x if self.shape_of(x) == shape else self._module(x).broadcast_to(x, (*shape, x.shape[-1]))

    def reshape(self, x: Value, sizes: Value) -> Value:
        try:
            return self._reshaped(x, np.empty(self.shape_of(x)).reshape(_whole(sizes)).shape)
        except ValueError:
            raise InputError(
                f"An array of the shape {self.shape_of(x)} cannot take {_whole(sizes)}."
            ) from None

    def shuffle(self, x: Value, order: Value) -> Value:
        """The axes in this order, with -1 for a new one. Those left out have size 1."""
        axes, ndim, module = _whole(order), len(self.shape_of(x)), self._module(x)
        kept = [axis for axis in axes if axis >= 0]
        if dropped := tuple(axis for axis in builtins.range(ndim) if axis not in kept):
            x = module.squeeze(x, dropped)
        if kept != sorted(kept):
            x = module.transpose(x, (*map(sorted(kept).index, kept), len(kept)))
        new = tuple(position for position, axis in enumerate(axes) if axis < 0)
        return module.expand_dims(x, new) if new else x

    def slice(self, x: Value, axis: Value, *ends: Value) -> Value:
        """An infinite end is one that was left open."""
        part = builtins.slice(*(None if is_constant(e) and np.isinf(e).all() else _whole(e) for e in ends))
        return x[(*[builtins.slice(None)] * _whole(axis), part)]

    def _checked(self, index: Value, size: int) -> Value:
        """The index, once it is known to be in range or is being watched."""
        advice = f"but the array has {size} elements along that axis, numbered 0 to {size - 1}."
        if is_constant(index):
            if (outside := index[(index < -size) | (index >= size)]).size:
                raise InputError(f"An index is out of range: it is {outside[0]:g}, {advice}")
            return index % size
        if id(index) not in self.labelled:
            apply = self.apply
            fraction = apply("lt", apply("floor", index), index)
            beyond = apply("add", apply("lt", index, constant(0)), apply("le", constant(size), index))
            message = f"An index is out of range: it is negative, too large or no whole number, {advice}"
            self.mistakes.append((apply("add", fraction, beyond), message))
        elif (column := self.labelled[id(index)])[1] > size:
            raise InputError(f"An index is out of range: {column[0]!r} has {column[1]} values, {advice}")
        return index

    def one_hot(self, index: Value, size: Value) -> Value:
        """(*index's shape, size): 1 at each index."""
        index = self._checked(index, _whole(size))
        return self.apply(
            "eq", self._expanded(index, len(self.shape_of(index)), 1), constant(np.arange(_whole(size)))
        )

    def take(self, x: Value, axis: Value, index: Value) -> Value:
        along, shape, extra = _whole(axis), self.shape_of(x), len(self.shape_of(index))
        if is_constant(index):
            return x[(*[builtins.slice(None)] * along, _whole(self._checked(index, shape[along])))]
        hot = self._expanded(self.one_hot(index, constant(shape[along])), extra + 1, len(shape) - along - 1)
        hot, x = self._expanded(hot, 0, along), self._expanded(x, along, extra)
        picked = self._pick(hot, x, along + extra, id(index) in self.labelled)
        return self.module.squeeze(picked, along + extra)

    def _reduced(self, name: str, x: Value, axis: Value) -> Value:
        """Along one axis, which is kept."""
        if is_constant(x):
            return getattr(x, name)(axis=_whole(axis), keepdims=True)
        return self._reduce(name, x, _whole(axis))

    def sum(self, x: Value, axis: Value) -> Value:
        return self._reduced("sum", x, axis)

    def prod(self, x: Value, axis: Value) -> Value:
        return self._reduced("prod", x, axis)

    def max(self, x: Value, axis: Value) -> Value:
        return self._reduced("max", x, axis)

    def _peak_and_terms(self, x: Value, axis: Value) -> tuple[Value, Value]:
        peak = self.apply("hold", self.max(x, axis))
        return peak, self.apply("exp", self.apply("sub", x, peak))

    def softmax(self, x: Value, axis: Value) -> Value:
        _, terms = self._peak_and_terms(x, axis)
        return self.apply("mul", terms, self.apply("div", constant(1), self.sum(terms, axis)))

    def logsumexp(self, x: Value, axis: Value) -> Value:
        peak, terms = self._peak_and_terms(x, axis)
        return self.apply("add", peak, self.apply("log", self.sum(terms, axis)))
