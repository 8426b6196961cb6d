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

from bayes_dl.native import simd, special
from bayes_dl.native.simd import Lanes
from bayes_dl.native.special import by_scipy

# The step of a central difference, as a share of the scale on which the function changes.
RELATIVE_STEP = 1e-5
HALF_ROOT_PI = math.sqrt(math.pi) / 2


class Operation(NamedTuple):
    """One operation in each of its forms.

    Attributes:
        arity: The number of its arguments.
        numpy: The function on arrays.
        pytensor: Its name in `pytensor.tensor`, or a function of that module and the arguments.
        value: The function on lanes.
        partials: From the result and the arguments to the derivative by each argument, on lanes. None if the
            result is piecewise constant.
        needs_double: Whether it has no form in single precision.
    """

    arity: int
    numpy: Callable[..., Any]
    pytensor: str | Callable[..., Any]
    value: Callable[..., Any]
    partials: Callable[..., tuple[Any, ...]] | None = None
    needs_double: bool = False


def _comparison(symbol: str, numpy: Callable[..., Any], pytensor: str) -> Operation:
    return Operation(2, numpy, pytensor, partial(simd.compare, symbol))


def _llvm(name: str, intrinsic: str, partials: Callable[..., tuple[Any, ...]] | None = None) -> Operation:
    return Operation(1, getattr(np, name), name, partial(simd.intrinsic, intrinsic), partials)


# For each domain that an argument can have, the scale on which a function changes near a point in it.


def _real(x: Lanes) -> Lanes:
    return simd.intrinsic("fabs", x) + 1e-2


def _positive(x: Lanes) -> Lanes:
    return simd.where(x > 0, x, _real(x))


class ByDifferences(NamedTuple):
    """Marks a derivative without a closed form. A central difference gives it to about nine digits."""

    scale: Callable[[Lanes], Lanes]


REAL = ByDifferences(_real)
POSITIVE = ByDifferences(_positive)


def _special(name: str, *derivatives: Callable[..., Lanes] | ByDifferences) -> Operation:
    """Return one of SciPy's functions. Each argument's derivative is a function of (result, *arguments)."""
    value = partial(by_scipy, name)

    def difference(arguments: tuple[Lanes, ...], position: int, step: Lanes) -> Lanes:
        before = arguments[:position]
        after = arguments[position + 1 :]
        above = value(*before, arguments[position] + step, *after)
        below = value(*before, arguments[position] - step, *after)
        return (above - below) / (step * 2)

    def partials(result: Lanes, *arguments: Lanes) -> tuple[Lanes, ...]:
        slopes = []
        for position, derivative in enumerate(derivatives):
            if isinstance(derivative, ByDifferences):
                step = derivative.scale(arguments[position]) * RELATIVE_STEP
                slopes.append(difference(arguments, position, step))
            else:
                slopes.append(derivative(result, *arguments))
        return tuple(slopes)

    return Operation(len(derivatives), getattr(scipy.special, name), name, value, partials, needs_double=True)


def _sign(a: Lanes) -> Lanes:
    return (a > 0) - (a < 0)


def _erf_slope(a: Lanes) -> Lanes:
    return simd.exp(-a * a) * (1 / HALF_ROOT_PI)


def _erfc(a: Lanes) -> Lanes:
    return special.ndtr(a * -math.sqrt(2)) * 2


def _arcsin_slope(a: Lanes) -> Lanes:
    return 1 / simd.intrinsic("sqrt", (1 - a) * (1 + a))


def _gamma_density(shape: Lanes, x: Lanes) -> Lanes:
    return simd.exp(by_scipy("xlogy", shape - 1, x) - x - by_scipy("gammaln", shape))


def _beta_density(a: Lanes, b: Lanes, x: Lanes) -> Lanes:
    return simd.exp(by_scipy("xlogy", a - 1, x) + by_scipy("xlog1py", b - 1, -x) - by_scipy("betaln", a, b))


def _hyp2f1_slope(_: Lanes, a: Lanes, b: Lanes, c: Lanes, x: Lanes) -> Lanes:
    return a * b / c * by_scipy("hyp2f1", a + 1, b + 1, c + 1, x)


def _ndtr_graph(pt: Any, a: Any) -> Any:
    return pt.erfc(a * -(0.5**0.5)) / 2


def _log_ndtr_graph(pt: Any, a: Any) -> Any:
    below = pt.switch(a < 0, a, 0.0)
    above = pt.switch(a < 0, 0.0, a)
    if_below = pt.log(pt.erfcx(below * -(0.5**0.5)) / 2) - below * below / 2
    return pt.switch(a < 0, if_below, pt.log1p(-_ndtr_graph(pt, -above)))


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
    "expm1": Operation(1, np.expm1, "expm1", simd.expm1, lambda y, a: (simd.exp(a),)),
    "log1p": Operation(1, np.log1p, "log1p", simd.log1p, lambda y, a: (1 / (1 + a),)),
    "sign": Operation(1, np.sign, "sign", _sign),
    "floor": _llvm("floor", "floor"),
    "round": _llvm("round", "roundeven"),
    # The value without its derivatives, for a shift that cancels anyway.
    "hold": Operation(1, np.positive, "identity", lambda a: a),
    # A switch selects its branch's derivative outright, so that a NaN in the other branch stays out.
    "switch": Operation(3, np.where, "switch", simd.where),
    # A switch whose first branch is costly. The kernels skip that where no lane takes it.
    "only_if": Operation(3, np.where, "switch", simd.where),
    "lt": _comparison("<", np.less, "lt"),
    "le": _comparison("<=", np.less_equal, "le"),
    "eq": _comparison("==", np.equal, "eq"),
    "ne": _comparison("!=", np.not_equal, "neq"),
    "sin": _llvm("sin", "sin", lambda y, a: (simd.intrinsic("cos", a),)),
    "cos": _llvm("cos", "cos", lambda y, a: (-simd.intrinsic("sin", a),)),
    "tan": _llvm("tan", "tan", lambda y, a: (y * y + 1,)),
    "arcsin": _llvm("arcsin", "asin", lambda y, a: (_arcsin_slope(a),)),
    "arccos": _llvm("arccos", "acos", lambda y, a: (-_arcsin_slope(a),)),
    "arctan": _llvm("arctan", "atan", lambda y, a: (1 / (a * a + 1),)),
    "erf": _special("erf", lambda y, a: _erf_slope(a)),
    "erfc": Operation(1, scipy.special.erfc, "erfc", _erfc, lambda y, a: (-_erf_slope(a),)),
    "erfcx": Operation(
        1, scipy.special.erfcx, "erfcx", special.erfcx, lambda y, a: (special.erfcx_slope(a),)
    ),
    "ndtr": Operation(
        1, scipy.special.ndtr, _ndtr_graph, special.ndtr, lambda y, a: (special.normal_density(a),)
    ),
    "log_ndtr": Operation(
        1,
        scipy.special.log_ndtr,
        _log_ndtr_graph,
        special.log_ndtr,
        lambda y, a: (special.log_ndtr_slope(a),),
    ),
    "erfinv": _special("erfinv", lambda y, a: 1 / _erf_slope(y)),
    "erfcinv": _special("erfcinv", lambda y, a: -1 / _erf_slope(y)),
    "ndtri_exp": _special("ndtri_exp", lambda y, a: simd.exp(a + y * y * 0.5) * math.sqrt(math.tau)),
    "gamma": _special("gamma", lambda y, a: y * by_scipy("psi", a)),
    "gammaln": _special("gammaln", lambda y, a: by_scipy("psi", a)),
    "psi": _special("psi", POSITIVE),
    "i0": _special("i0", lambda y, a: by_scipy("i1", a)),
    "i1": _special("i1", lambda y, a: (by_scipy("i0", a) + by_scipy("iv", a.like(2), a)) * 0.5),
    "j0": _special("j0", lambda y, a: -by_scipy("j1", a)),
    "j1": _special("j1", lambda y, a: (by_scipy("j0", a) - by_scipy("jv", a.like(2), a)) * 0.5),
    "gammainc": _special("gammainc", POSITIVE, lambda y, a, x: _gamma_density(a, x)),
    "gammaincc": _special("gammaincc", POSITIVE, lambda y, a, x: -_gamma_density(a, x)),
    "gammaincinv": _special("gammaincinv", POSITIVE, lambda y, a, p: 1 / _gamma_density(a, y)),
    "gammainccinv": _special("gammainccinv", POSITIVE, lambda y, a, p: -1 / _gamma_density(a, y)),
    "ive": _special("ive", REAL, POSITIVE),
    "jv": _special("jv", REAL, lambda y, v, x: (by_scipy("jv", v - 1, x) - by_scipy("jv", v + 1, x)) * 0.5),
    "kve": _special("kve", REAL, POSITIVE),
    "owens_t": _special("owens_t", REAL, REAL),
    "betainc": _special("betainc", POSITIVE, POSITIVE, lambda y, a, b, x: _beta_density(a, b, x)),
    "betaincinv": _special("betaincinv", POSITIVE, POSITIVE, lambda y, a, b, p: 1 / _beta_density(a, b, y)),
    "hyp2f1": _special("hyp2f1", REAL, REAL, REAL, _hyp2f1_slope),
}


def on_tensors(name: str, *arguments: Any) -> Any:
    """Apply an operation to PyTensor's variables."""
    import pytensor.tensor as pt  # slow to import, and workers never need it

    function = OPERATIONS[name].pytensor
    return getattr(pt, function)(*arguments) if isinstance(function, str) else function(pt, *arguments)


def on_arrays(name: str, *arguments: Any) -> Any:
    """Apply an operation to NumPy arrays, with truth values as numbers."""
    with np.errstate(all="ignore"):
        return np.asarray(OPERATIONS[name].numpy(*arguments), dtype=float)


# The operations that `arrays.Arrays` defines, with their numbers of arguments. None is any number.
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
    "sum": 2,
    "prod": 2,
    "max": 2,
    "softmax": 2,
    "log_softmax": 2,
    "logsumexp": 2,
    "only_where": 2,
}
