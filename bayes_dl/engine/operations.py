"""The fixed list of operations on single numbers that a traced model is made of.

Each has its function in NumPy, its name in PyTensor, and its value and partial derivatives on SIMD lanes.
Truth values are the numbers 0 and 1.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from bayes_dl.native import simd
from bayes_dl.native.special import special


class Operation(NamedTuple):
    arity: int
    numpy: Callable[..., Any]
    pytensor: str
    value: Callable[..., Any]
    # (result, *arguments) -> one partial derivative per argument. None: the result is piecewise constant.
    partials: Callable[..., tuple[Any, ...]] | None = None


def _comparison(symbol: str, numpy: Callable[..., Any], pytensor: str) -> Operation:
    return Operation(2, numpy, pytensor, partial(simd.compare, symbol))


def _llvm(name: str, intrinsic: str, partials: Callable[..., tuple[Any, ...]] | None = None) -> Operation:
    return Operation(1, getattr(np, name), name, partial(simd.intrinsic, intrinsic), partials)


def _special(name: str, arity: int = 1) -> Operation:
    """Its derivatives are central differences, good to about 1e-9, since some have no closed form."""
    value = partial(special, name)

    def partials(_: simd.Lanes, *arguments: simd.Lanes) -> tuple[simd.Lanes, ...]:
        def slope(i: int) -> simd.Lanes:
            step = (simd.intrinsic("fabs", arguments[i]) + 1e-2) * 1e-5
            above, below = (
                value(*arguments[:i], arguments[i] + d, *arguments[i + 1 :]) for d in (step, -step)
            )
            return (above - below) / (step * 2)

        return tuple(map(slope, range(arity)))

    return Operation(arity, getattr(scipy.special, name), name, value, partials)


def _sign(a: simd.Lanes) -> simd.Lanes:
    return (a > 0) - (a < 0)


def _bell(a: simd.Lanes) -> simd.Lanes:
    return simd.exp(-a * a) * (2 / math.sqrt(math.pi))


def _circle(a: simd.Lanes) -> simd.Lanes:
    return simd.intrinsic("sqrt", -a * a + 1)


# By number of arguments.
_SPECIAL = {
    1: "erfcx erfinv erfcinv ndtri_exp gamma gammaln psi i0 i1 j0 j1",
    2: "gammainc gammaincc gammaincinv gammainccinv ive jv kve owens_t",
    3: "betainc betaincinv",
    4: "hyp2f1",
}
DOUBLE_ONLY = {"erf", "erfc", *" ".join(_SPECIAL.values()).split()}

OPERATIONS = {
    "add": Operation(2, np.add, "add", lambda a, b: a + b, lambda y, a, b: (1, 1)),
    "sub": Operation(2, np.subtract, "sub", lambda a, b: a - b, lambda y, a, b: (1, -1)),
    "mul": Operation(2, np.multiply, "mul", lambda a, b: a * b, lambda y, a, b: (b, a)),
    "div": Operation(2, np.divide, "true_div", lambda a, b: a / b, lambda y, a, b: (1 / b, -y * (1 / b))),
    "neg": Operation(1, np.negative, "neg", lambda a: -a, lambda y, a: (-1,)),
    "abs": _llvm("abs", "fabs", lambda y, a: (_sign(a),)),
    "sqrt": _llvm("sqrt", "sqrt", lambda y, a: (0.5 / y,)),
    "exp": Operation(1, np.exp, "exp", simd.exp, lambda y, a: (y,)),
    "log": Operation(1, np.log, "log", simd.log, lambda y, a: (1 / a,)),
    "sign": Operation(1, np.sign, "sign", _sign),
    "floor": _llvm("floor", "floor"),
    "round": _llvm("round", "roundeven"),
    # The value without its derivatives, for a shift that cancels anyway.
    "hold": Operation(1, np.positive, "identity", lambda a: a),
    # A switch selects its branch's derivative outright, so that a NaN in the other branch stays out.
    "switch": Operation(3, np.where, "switch", simd.where),
    "lt": _comparison("<", np.less, "lt"),
    "le": _comparison("<=", np.less_equal, "le"),
    "eq": _comparison("==", np.equal, "eq"),
    "ne": _comparison("!=", np.not_equal, "neq"),
    "sin": _llvm("sin", "sin", lambda y, a: (simd.intrinsic("cos", a),)),
    "cos": _llvm("cos", "cos", lambda y, a: (-simd.intrinsic("sin", a),)),
    "tan": _llvm("tan", "tan", lambda y, a: (y * y + 1,)),
    "arcsin": _llvm("arcsin", "asin", lambda y, a: (1 / _circle(a),)),
    "arccos": _llvm("arccos", "acos", lambda y, a: (-1 / _circle(a),)),
    "arctan": _llvm("arctan", "atan", lambda y, a: (1 / (a * a + 1),)),
    "erf": _special("erf")._replace(partials=lambda y, a: (_bell(a),)),
    "erfc": _special("erfc")._replace(partials=lambda y, a: (-_bell(a),)),
    **{name: _special(name, arity) for arity, names in _SPECIAL.items() for name in names.split()},
}

# Operations that change or use a shape, which `arrays.Arrays` defines. None: any number of arguments.
ARRAY_OPERATIONS = {
    "shape": 1,
    "range": 3,
    "stack": None,
    "concatenate": None,
    "full": None,
    "reshape": 2,
    "shuffle": 2,
    "slice": 5,
    "one_hot": 2,
    "take": 3,
    **dict.fromkeys(["sum", "prod", "max", "softmax", "logsumexp"], 2),
}
