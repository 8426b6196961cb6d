"""The fixed list of operations that a traced model is made of.

Each has its value and partial derivatives on SIMD lanes, and the name of its PyTensor function.
Truth values are the numbers 0 and 1.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from bayes_dl.native import simd


class Operation(NamedTuple):
    arity: int
    pytensor: str
    value: Callable[..., Any]
    # (result, *arguments) -> one partial derivative per argument. None: the result is piecewise constant.
    partials: Callable[..., tuple[Any, ...]] | None = None


def _comparison(symbol: str, pytensor: str) -> Operation:
    return Operation(2, pytensor, lambda a, b: simd.compare(symbol, a, b))


def _sign(a: simd.Lanes) -> simd.Lanes:
    return (a > 0) - (a < 0)


OPERATIONS = {
    "add": Operation(2, "add", lambda a, b: a + b, lambda y, a, b: (1, 1)),
    "sub": Operation(2, "sub", lambda a, b: a - b, lambda y, a, b: (1, -1)),
    "mul": Operation(2, "mul", lambda a, b: a * b, lambda y, a, b: (b, a)),
    "div": Operation(2, "true_div", lambda a, b: a / b, lambda y, a, b: (1 / b, -y * (1 / b))),
    "neg": Operation(1, "neg", lambda a: -a, lambda y, a: (-1,)),
    "abs": Operation(1, "abs", lambda a: simd.intrinsic("fabs", a), lambda y, a: (_sign(a),)),
    "sqrt": Operation(1, "sqrt", lambda a: simd.intrinsic("sqrt", a), lambda y, a: (0.5 / y,)),
    "exp": Operation(1, "exp", simd.exp, lambda y, a: (y,)),
    "log": Operation(1, "log", simd.log, lambda y, a: (1 / a,)),
    "sign": Operation(1, "sign", _sign),
    "floor": Operation(1, "floor", lambda a: simd.intrinsic("floor", a)),
    # A switch selects its branch's derivative outright, so that a NaN in the other branch stays out.
    "switch": Operation(3, "switch", simd.where),
    "lt": _comparison("<", "lt"),
    "le": _comparison("<=", "le"),
    "eq": _comparison("==", "eq"),
    "ne": _comparison("!=", "neq"),
}
