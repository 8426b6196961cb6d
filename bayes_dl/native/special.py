"""Special functions on lanes.

The normal distribution's are vector code in both precisions. The others are SciPy's, which are called one
lane at a time, on doubles.
"""

import ctypes
import math
import re
from functools import cache
from typing import Any

import scipy.special
from llvmlite import binding
from numpy.polynomial import chebyshev, polynomial
from scipy import LowLevelCallable

from bayes_dl.native import simd
from bayes_dl.native.simd import DOUBLE, INDEX, SMALL_INTEGER, WIDTH, Lanes, declared

ROOT_TWO = math.sqrt(2)
ROOT_TAU = math.sqrt(math.tau)
# The normal tail is a polynomial in t = KNEE / (KNEE + x), which runs from 1 at x = 0 to 0 at infinity.
KNEE = 5.0


@cache
def _tail_series(degree: int) -> list[float]:
    """Return the coefficients of Phi(-x) e^(x^2 / 2) / t as a polynomial in 2 t - 1."""

    def scaled_tail(u: Any) -> Any:
        t = (u + 1) / 2
        return scipy.special.erfcx((KNEE / t - KNEE) / ROOT_TWO) / 2 / t

    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, degree)))


def _tail_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return t and the polynomial. Their product is Phi(-|x|) e^(x^2 / 2), to 13 digits on doubles."""
    t = KNEE / (simd.intrinsic("fabs", x) + KNEE)
    return t, simd.polynomial(2 * t - 1, _tail_series(x.builder.precision.tail_degree))


def _bell(x: Lanes) -> Lanes:
    return simd.exp(x * x * -0.5)


def normal_density(x: Lanes) -> Lanes:
    return _bell(x) * (1 / ROOT_TAU)


def ndtr(x: Lanes) -> Lanes:
    """Return Phi(x), the standard normal distribution function."""
    t, series = _tail_parts(x)
    tail = _bell(x) * t * series
    return simd.where(x < 0, tail, -tail + 1)


def log_ndtr(x: Lanes) -> Lanes:
    """Return ln Phi(x). Below 0 the exponent stays out of the logarithm, so that nothing underflows."""
    t, series = _tail_parts(x)
    return simd.where(x < 0, simd.log(t * series) - x * x * 0.5, simd.log1p(-(_bell(x) * t * series)))


def log_ndtr_slope(x: Lanes) -> Lanes:
    """Return phi(x) / Phi(x)."""
    t, series = _tail_parts(x)
    negative = x < 0
    return simd.where(negative, 1, _bell(x)) / (simd.where(negative, t * series, ndtr(x)) * ROOT_TAU)


def erfcx(x: Lanes) -> Lanes:
    """Return e^(x^2) erfc(x)."""
    t, series = _tail_parts(x * ROOT_TWO)
    of_size = 2 * t * series
    return simd.where(x < 0, 2 * simd.exp(x * x) - of_size, of_size)


def erfcx_slope(x: Lanes) -> Lanes:
    """Differentiate the polynomial itself, because 2 x erfcx(x) - 2 / sqrt(pi) cancels for large x."""
    t, series = _tail_parts(x * ROOT_TWO)
    coefficients = list(polynomial.polyder(_tail_series(x.builder.precision.tail_degree)))
    by_t = series + 2 * t * simd.polynomial(2 * t - 1, coefficients)
    of_size = t * t * by_t * (-2 * ROOT_TWO / KNEE)
    return simd.where(x < 0, 4 * x * simd.exp(x * x) + of_size, of_size)


@cache
def _symbol(name: str, arity: int) -> str:
    """Make the version for real numbers, among those that Cython exports, known to LLVM."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * arity}int __pyx_skip_dispatch)"
    capsule = next(
        capsule
        for key, capsule in cython_special.__pyx_capi__.items()
        if re.fullmatch(rf"(__pyx_fuse[_\d]+)?{name}", key)
        and LowLevelCallable(capsule).signature == signature
    )
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature.encode())
    binding.add_symbol(f"bayes_dl_{name}", address)
    return f"bayes_dl_{name}"


def by_scipy(name: str, *arguments: Lanes) -> Lanes:
    """Call the function of this name in `scipy.special` on each lane."""
    builder = arguments[0].builder
    symbol = _symbol(name, len(arguments))
    function = declared(builder, symbol, DOUBLE.scalar, *[DOUBLE.scalar] * len(arguments), SMALL_INTEGER)
    result = arguments[0].value
    for lane in map(INDEX, range(WIDTH)):
        scalars = [builder.extract_element(argument.value, lane) for argument in arguments]
        result = builder.insert_element(result, builder.call(function, [*scalars, SMALL_INTEGER(0)]), lane)
    return arguments[0].like(result)
