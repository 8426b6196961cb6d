"""Ordinary notation for the formulas of responses, which then run in an engine and on NumPy arrays alike.

A formula is written with + - * / < and the functions here. Given `Symbol`s it builds an engine's operations,
and given arrays it computes at once. In both, a vector has its options along the first axis.

Keep both branches of a `where` finite, by giving the unused one a harmless input. Reverse-mode derivatives
multiply the unused branch by 0, and 0 times infinity is NaN.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayes_dl.modelling.response import Arithmetic, Value

# A `Symbol`, a NumPy array or a plain number.
type Number = Any

# Stands for ln 0 inside a formula, where a difference of two infinities would be NaN.
LOG_ZERO = -1e30


@dataclass(frozen=True, eq=False)
class Symbol:
    """One of an engine's values, with Python's operators."""

    arithmetic: Arithmetic
    value: Value

    # This makes NumPy's numbers hand an operation over to the methods here.
    __array_ufunc__ = None

    def apply(self, name: str, *arguments: Number) -> "Symbol":
        """Apply one of the engine's operations to symbols and plain numbers."""
        values = [x.value if isinstance(x, Symbol) else float(x) for x in arguments]
        return Symbol(self.arithmetic, self.arithmetic.apply(name, *values))

    def vector(self, numbers: Iterable[float]) -> "Symbol":
        """Make a constant vector in the same engine."""
        return self.apply("stack", *numbers)

    def __add__(self, other: Number) -> "Symbol":
        return self.apply("add", self, other)

    def __radd__(self, other: Number) -> "Symbol":
        return self.apply("add", other, self)

    def __sub__(self, other: Number) -> "Symbol":
        return self.apply("sub", self, other)

    def __rsub__(self, other: Number) -> "Symbol":
        return self.apply("sub", other, self)

    def __mul__(self, other: Number) -> "Symbol":
        return self.apply("mul", self, other)

    def __rmul__(self, other: Number) -> "Symbol":
        return self.apply("mul", other, self)

    def __truediv__(self, other: Number) -> "Symbol":
        return self.apply("div", self, other)

    def __rtruediv__(self, other: Number) -> "Symbol":
        return self.apply("div", other, self)

    def __neg__(self) -> "Symbol":
        return self.apply("neg", self)

    def __lt__(self, other: Number) -> "Symbol":
        return self.apply("lt", self, other)

    def __le__(self, other: Number) -> "Symbol":
        return self.apply("le", self, other)

    def __gt__(self, other: Number) -> "Symbol":
        return self.apply("lt", other, self)

    def __ge__(self, other: Number) -> "Symbol":
        return self.apply("le", other, self)


def _operation(name: str, on_arrays: Callable[..., Any]) -> Callable[..., Number]:
    def function(*arguments: Number) -> Number:
        for argument in arguments:
            if isinstance(argument, Symbol):
                return argument.apply(name, *arguments)
        return on_arrays(*arguments)

    return function


where = _operation("switch", np.where)
exp = _operation("exp", np.exp)
expm1 = _operation("expm1", np.expm1)
log = _operation("log", np.log)
sqrt = _operation("sqrt", np.sqrt)
sin = _operation("sin", np.sin)
cos = _operation("cos", np.cos)
erfcx = _operation("erfcx", special.erfcx)
log_ndtr = _operation("log_ndtr", special.log_ndtr)


def is_zero(x: Number) -> bool:
    """Say whether a number is 0 whatever the parameters and the data, so that a term can be left out."""
    return x.arithmetic.is_zero(x.value) if isinstance(x, Symbol) else not np.any(x)


def total(vector: Number) -> Number:
    """Add up the elements of a vector."""
    if isinstance(vector, Symbol):
        return vector.apply("take", vector.apply("sum", vector, 0), 0, 0)
    return vector.sum(axis=0)


def largest(vector: Symbol) -> Symbol:
    """Return the largest element without its derivatives, for a shift that cancels."""
    return vector.apply("hold", vector.apply("take", vector.apply("max", vector, 0), 0, 0))


def one_hot(option: Number, like: Number) -> Number:
    """Return a vector as long as `like` that is true at this option alone."""
    if isinstance(like, Symbol):
        return like.apply("one_hot", option, like.arithmetic.shape_of(like.value)[0])
    return np.arange(len(like))[:, None] == option


def log_or_zero(x: Number) -> Number:
    """Return ln x, or `LOG_ZERO` where rounding has left a tiny positive quantity at 0 or below."""
    is_positive = x > 0
    return where(is_positive, log(where(is_positive, x, 1)), LOG_ZERO)


def log_difference(larger: Number, smaller: Number) -> Number:
    """Return ln(exp(larger) - exp(smaller))."""
    gap = smaller - larger
    return larger + log_or_zero(-expm1(where(gap < 0, gap, 0)))
