"""What a program's array operations mean, once the number of options is known.

The scan graph and the kernel each supply a few primitives, and share the rest. Every value has one last axis
beyond its own shape, for the participants. Constants are float arrays, and are worked out at once, which is
how shapes come to be known. Nothing here reads memory at an index: picking is done by comparing.
"""

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_dl.engine.operations import OPERATIONS, on_arrays
from bayes_dl.errors import InputError
from bayes_dl.modelling.response import Value

type Shape = tuple[int, ...]

# The kernel has a line of code for each element.
LARGEST_ARRAY = 1024


def constant(value: Any) -> Value:
    """Make a value that is the same for everyone on every trial."""
    return np.asarray(value, dtype=float)[..., None]


def is_constant(value: Value) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == float


def _as_integers(value: Value) -> Any:
    """Return a constant as an int, or as a list of them."""
    if not is_constant(value):
        raise InputError("The size of an array, or the end of a slice, cannot change from trial to trial.")
    return value[..., 0].astype(int).tolist()


def _within_limit(shape: Sequence[int]) -> Shape:
    if not 0 <= math.prod(shape) <= LARGEST_ARRAY:
        raise InputError(
            f"An array has the shape {tuple(shape)}, and the limit is {LARGEST_ARRAY:,} numbers."
        )
    return tuple(shape)


def _common_shape(*shapes: Shape) -> Shape:
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        named = " and ".join(str(shape) for shape in dict.fromkeys(shapes) if shape)
        raise InputError(f"Arrays of the shapes {named} are combined, but do not fit each other.") from None
    return _within_limit(shape)


def _at(axis: int, index: Any) -> tuple[Any, ...]:
    """Return the subscript that applies an index along one axis."""
    return (*[slice(None)] * axis, index)


class LabelledColumn(NamedTuple):
    """A column whose values are the positions of its labels. Holding `value` keeps its id unique."""

    name: str
    n_labels: int
    value: Value


class Arrays:
    """The operations of one engine. It is also the `Arithmetic` with which responses are computed.

    Attributes:
        module: NumPy or PyTensor, whose functions for moving elements about have the same names.
        mistakes: Values that are 1 on a trial where the model makes a mistake, each with its message.
    """

    module: Any

    def __init__(self) -> None:
        self.mistakes: list[tuple[Value, str]] = []
        self._labelled: dict[int, LabelledColumn] = {}

    # What each engine supplies.

    def shape_of(self, x: Value) -> Shape:
        """Return the shape without the participants' axis."""
        raise NotImplementedError

    def lifted(self, x: Value) -> Value:
        """Turn a constant into a value of this engine's kind, and leave any other value as it is."""
        raise NotImplementedError

    def _elementwise(self, name: str, arguments: Sequence[Value]) -> Value:
        raise NotImplementedError

    def _reduce(self, name: str, x: Value, axis: int) -> Value:
        raise NotImplementedError

    def _pick(self, hot: Value, x: Value, axis: int, in_range: bool) -> Value:
        """Return the element at which `hot` is 1, and keep the axis. With `in_range`, there surely is one."""
        raise NotImplementedError

    def only_where(self, used: Value, x: Value) -> Value:
        """Return x where `used` is true. Elsewhere it may be anything, and no NaN gets back to its gradient.

        It marks the input of a branch that a switch may drop. Only reverse-mode derivatives act on it.
        """
        raise NotImplementedError

    # What they share.

    def apply(self, name: str, *arguments: Value | float) -> Value:
        """Apply an operation by its name. Plain numbers among the arguments are constants."""
        values = [constant(x) if isinstance(x, int | float) else x for x in arguments]
        if name not in OPERATIONS:
            return getattr(self, name)(*values)
        _common_shape(*map(self.shape_of, values))
        if all(map(is_constant, values)):
            return on_arrays(name, *values)
        if name in ("eq", "ne"):
            self._check_label(values[0], values[1])
            self._check_label(values[1], values[0])
        return self._elementwise(name, values)

    def only_if(self, condition: Value, compute: Callable[[], Value], otherwise: Value | float) -> Value:
        return self.apply("only_if", condition, compute(), otherwise)

    def is_zero(self, x: Value) -> bool:
        return is_constant(x) and not x.any()

    def watch(self, mistake: Value, message: str) -> None:
        self.mistakes.append((mistake, message))

    def note_labels(self, value: Value, column: str, n_labels: int) -> None:
        """Remember that a value is a column with so many labels, unless it is a number and has none."""
        if n_labels:
            self._labelled[id(value)] = LabelledColumn(column, n_labels, value)

    def _check_label(self, value: Value, other: Value) -> None:
        """A comparison with a label that the column cannot hold would silently never change."""
        column = self._labelled.get(id(value))
        if column and is_constant(other) and other.size and not np.isin(other, range(column.n_labels)).any():
            raise InputError(
                f"It compares {column.name!r} with {other.flat[0]:g}, which that column never is. Models see "
                f"its {column.n_labels} labels as 0 to {column.n_labels - 1}."
            )

    def _module(self, x: Value) -> Any:
        return np if is_constant(x) else self.module

    def _expanded(self, x: Value, first: int, number: int) -> Value:
        """Insert so many axes of size 1, from the axis `first` on."""
        if not number:
            return x
        return self._module(x).expand_dims(x, tuple(builtins.range(first, first + number)))

    def shape(self, x: Value) -> Value:
        return constant(self.shape_of(x))

    def range(self, *ends: Value) -> Value:
        numbers = builtins.range(*map(_as_integers, ends))
        _within_limit([len(numbers)])
        return constant(numbers)

    def stack(self, *scalars: Value) -> Value:
        if not scalars:
            return constant([])
        return self.concatenate(constant(0), *(self._expanded(x, 0, 1) for x in scalars))

    def concatenate(self, axis: Value, *parts: Value) -> Value:
        along = _as_integers(axis)
        shapes = [self.shape_of(part) for part in parts]
        if len({shape[:along] + shape[along + 1 :] for shape in shapes}) > 1:
            raise InputError(f"Arrays of the shapes {shapes} cannot be joined.")
        if all(map(is_constant, parts)):
            return np.concatenate(parts, along)
        return self.module.concatenate([self.lifted(part) for part in parts], along)

    def full(self, x: Value, *sizes: Value) -> Value:
        """Broadcast x to these sizes."""
        shape = tuple(map(_as_integers, sizes))
        if _common_shape(self.shape_of(x), shape) != shape:
            raise InputError(f"An array of the shape {self.shape_of(x)} cannot fill one of {shape}.")
        return x if self.shape_of(x) == shape else self._module(x).broadcast_to(x, (*shape, x.shape[-1]))

    def reshape(self, x: Value, sizes: Value) -> Value:
        old = self.shape_of(x)
        wanted = _as_integers(sizes)
        try:
            new = np.empty(old).reshape(wanted).shape
        except ValueError:
            raise InputError(f"An array of the shape {old} cannot take {wanted}.") from None
        return x if new == old else x.reshape((*new, x.shape[-1]))

    def shuffle(self, x: Value, order: Value) -> Value:
        """Put the axes in this order, with -1 for a new one. Those that are left out have size 1."""
        axes = _as_integers(order)
        module = self._module(x)
        kept = [axis for axis in axes if axis >= 0]
        dropped = tuple(axis for axis in builtins.range(len(self.shape_of(x))) if axis not in kept)
        new = tuple(position for position, axis in enumerate(axes) if axis < 0)
        if dropped:
            x = module.squeeze(x, dropped)
        if kept != sorted(kept):
            x = module.transpose(x, (*map(sorted(kept).index, kept), len(kept)))
        return module.expand_dims(x, new) if new else x

    def slice(self, x: Value, axis: Value, *ends: Value) -> Value:
        """Take start:stop:step along an axis. An infinite end is one that was left open."""
        given = [None if is_constant(end) and np.isinf(end).all() else _as_integers(end) for end in ends]
        return x[_at(_as_integers(axis), builtins.slice(*given))]

    def _checked_index(self, index: Value, size: int) -> Value:
        """Return the index, once it is known to be in range or is being watched."""
        advice = f"but the array has {size} elements along that axis, numbered 0 to {size - 1}."
        if is_constant(index):
            outside = index[(index < -size) | (index >= size)]
            if outside.size:
                raise InputError(f"An index is out of range: it is {outside[0]:g}, {advice}")
            return index % size
        column = self._labelled.get(id(index))
        if column is None:
            apply = self.apply
            fraction = apply("lt", apply("floor", index), index)
            beyond = apply("add", apply("lt", index, 0), apply("le", size, index))
            message = f"An index is out of range: it is negative, too large or no whole number, {advice}"
            self.watch(apply("add", fraction, beyond), message)
        elif column.n_labels > size:
            raise InputError(
                f"An index is out of range: {column.name!r} has {column.n_labels} values, {advice}"
            )
        return index

    def one_hot(self, index: Value, size: Value) -> Value:
        """Return an array (*index's shape, size) that is 1 at each index and 0 elsewhere."""
        length = _as_integers(size)
        index = self._checked_index(index, length)
        with_last_axis = self._expanded(index, len(self.shape_of(index)), 1)
        return self.apply("eq", with_last_axis, constant(np.arange(length)))

    def take(self, x: Value, axis: Value, index: Value) -> Value:
        """Index x along one axis, by a number or an array of them."""
        along = _as_integers(axis)
        shape = self.shape_of(x)
        if is_constant(index):
            return x[_at(along, _as_integers(self._checked_index(index, shape[along])))]
        # Line both up as (earlier axes, the index's axes, the axis to pick along, later axes).
        index_axes = len(self.shape_of(index))
        hot = self.one_hot(index, constant(shape[along]))
        hot = self._expanded(hot, index_axes + 1, len(shape) - along - 1)
        hot = self._expanded(hot, 0, along)
        x = self._expanded(x, along, index_axes)
        picked = self._pick(hot, x, along + index_axes, id(index) in self._labelled)
        return self.module.squeeze(picked, along + index_axes)

    def _reduced(self, name: str, x: Value, axis: Value) -> Value:
        """Reduce along one axis, which is kept."""
        if is_constant(x):
            return getattr(x, name)(axis=_as_integers(axis), keepdims=True)
        return self._reduce(name, x, _as_integers(axis))

    def sum(self, x: Value, axis: Value) -> Value:
        return self._reduced("sum", x, axis)

    def prod(self, x: Value, axis: Value) -> Value:
        return self._reduced("prod", x, axis)

    def max(self, x: Value, axis: Value) -> Value:
        return self._reduced("max", x, axis)

    def _peak_and_terms(self, x: Value, axis: Value) -> tuple[Value, Value]:
        """Return the largest element, and exp(x - largest), which cannot overflow."""
        peak = self.apply("hold", self.max(x, axis))
        return peak, self.apply("exp", self.apply("sub", x, peak))

    def softmax(self, x: Value, axis: Value) -> Value:
        _, terms = self._peak_and_terms(x, axis)
        return self.apply("mul", terms, self.apply("div", 1, self.sum(terms, axis)))

    def log_softmax(self, x: Value, axis: Value) -> Value:
        peak, terms = self._peak_and_terms(x, axis)
        return self.apply("sub", self.apply("sub", x, peak), self.apply("log", self.sum(terms, axis)))

    def logsumexp(self, x: Value, axis: Value) -> Value:
        peak, terms = self._peak_and_terms(x, axis)
        return self.apply("add", peak, self.apply("log", self.sum(terms, axis)))
