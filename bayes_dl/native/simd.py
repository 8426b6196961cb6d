"""Arithmetic that writes LLVM vector instructions, so that kernels read like NumPy.

The vectors are explicit, so no processor or compiler heuristic can turn the code scalar: LLVM splits them
into whatever registers the machine has. Calls to libm would be scalar, which is why exp and log are here.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.polynomial import chebyshev

INDEX = ir.IntType(64)
SMALL_INTEGER = ir.IntType(32)
# ln 2 in two parts. The first has few enough bits that its whole multiples are exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469057e-4
HALF_LN2 = math.log(2) / 2


class Precision(NamedTuple):
    """A kind of number, how many fill a vector, and the lengths of the series for exp, log and Phi."""

    dtype: Any
    scalar: Any
    width: int
    exp_terms: int
    log_terms: int
    tail_degree: int

    @property
    def limits(self) -> Any:
        return np.finfo(self.dtype)

    def vector(self, element: Any = None) -> Any:
        return ir.VectorType(element or self.scalar, self.width)

    @property
    def integers(self) -> Any:
        return self.vector(ir.IntType(self.limits.bits))


DOUBLE = Precision(np.float64, ir.DoubleType(), 8, exp_terms=11, log_terms=10, tail_degree=21)
# Over twice as quick, and good to about six digits. Only proposals use it.
SINGLE = Precision(np.float32, ir.FloatType(), 16, exp_terms=5, log_terms=5, tail_degree=9)
WIDTH = DOUBLE.width


class Builder(ir.IRBuilder):
    precision: Precision


class _Splat(ir.FormattedConstant):
    """The same number in every lane. Written out lane by lane, such constants would be most of the text."""

    def __init__(self, kind: Any, number: ir.Constant) -> None:
        self.type = kind
        self.constant = f"splat ({number})"

    def _to_string(self) -> str:
        return f"{self.type} {self.constant}"


@cache
def _constant(precision: Precision, text: str) -> ir.Constant:
    """Given as text, which tells 0 from -0 and finds NaN again."""
    with np.errstate(over="ignore"):
        value = ir.Constant(precision.scalar, float(precision.dtype(text)))
    return _Splat(precision.vector(), value)


class Lanes:
    """A vector of numbers. Comparisons give 0 or 1."""

    def __init__(self, builder: Builder, value: Any) -> None:
        self.builder = builder
        self.value = value if isinstance(value, ir.Value) else _constant(builder.precision, str(float(value)))

    def like(self, value: Any) -> "Lanes":
        """Return a number as lanes of the same kernel, and lanes as they are."""
        return value if isinstance(value, Lanes) else Lanes(self.builder, value)

    def _arithmetic(self, instruction: str, other: Any) -> "Lanes":
        # Only fused multiply-add is allowed. Reassociation would undo the range reduction in exp.
        emit = getattr(self.builder, instruction)
        return self.like(emit(self.value, self.like(other).value, flags=["contract"]))

    def __add__(self, other: Any) -> "Lanes":
        return self._arithmetic("fadd", other)

    def __sub__(self, other: Any) -> "Lanes":
        return self._arithmetic("fsub", other)

    def __mul__(self, other: Any) -> "Lanes":
        return self._arithmetic("fmul", other)

    def __truediv__(self, other: Any) -> "Lanes":
        return self._arithmetic("fdiv", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Any) -> "Lanes":
        return self.like(other) - self

    def __rtruediv__(self, other: Any) -> "Lanes":
        return self.like(other) / self

    def __neg__(self) -> "Lanes":
        return self.like(self.builder.fneg(self.value))

    def __abs__(self) -> "Lanes":
        return intrinsic("fabs", self)

    def __lt__(self, other: Any) -> "Lanes":
        return compare("<", self, other)

    def __gt__(self, other: Any) -> "Lanes":
        return compare(">", self, other)

    def clip(self, low: Any, high: Any = None) -> "Lanes":
        raised = where(self < low, low, self)
        return raised if high is None else where(raised > high, high, raised)

    def exp(self) -> "Lanes":
        """Let `np.exp` take lanes."""
        return exp(self)


def compare(symbol: str, a: Lanes, b: Any) -> Lanes:
    test = a.builder.fcmp_unordered if symbol == "!=" else a.builder.fcmp_ordered
    return a.like(a.builder.select(test(symbol, a.value, a.like(b).value), a.like(1).value, a.like(0).value))


def where(condition: Lanes, then: Any, otherwise: Any) -> Lanes:
    builder = condition.builder
    like = condition.like
    mask = builder.fcmp_unordered("!=", condition.value, like(0).value)
    return like(builder.select(mask, like(then).value, like(otherwise).value))


def declared(builder: Builder, symbol: str, result: Any, *arguments: Any) -> ir.Function:
    """Return an outside function, which is declared in the module on its first use."""
    module = builder.module
    return module.globals.get(symbol) or ir.Function(module, ir.FunctionType(result, arguments), symbol)


def intrinsic(name: str, a: Lanes) -> Lanes:
    """Apply one of LLVM's own functions, such as "sqrt"."""
    precision = a.builder.precision
    vector = a.value.type
    function = declared(a.builder, f"llvm.{name}.v{precision.width}f{precision.limits.bits}", vector, vector)
    return a.like(a.builder.call(function, [a.value]))


def _integers(precision: Precision, value: int) -> ir.Constant:
    return _Splat(precision.integers, precision.integers.element(value))


def polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    """Use Horner's scheme on the even and odd terms apart, which halves the chain of dependent steps."""
    square = x * x
    halves = []
    for terms in (coefficients[::2], coefficients[1::2]):
        total = x.like(terms[-1])
        for term in reversed(terms[:-1]):
            total = total * square + term
        halves.append(total)
    return halves[1] * x + halves[0]


@cache
def _expm1_series(terms: int) -> list[float]:
    """Return the coefficients of (e^r - 1) / r for |r| <= ln(2) / 2.

    Cut short as a Chebyshev series, Taylor's is as accurate with a term or two fewer.
    """
    powers = HALF_LN2 ** np.arange(2 * terms)
    taylor = powers / [math.factorial(i + 1) for i in range(2 * terms)]
    return list(chebyshev.cheb2poly(chebyshev.poly2cheb(taylor)[:terms]) / powers[:terms])


def exp_of_negative(x: Lanes) -> Lanes:
    """Do as `exp` without its test for overflow, which an x that is not positive never needs.

    e^x = 2^n e^r, where |r| <= ln(2) / 2.
    """
    builder = x.builder
    precision = builder.precision
    limits = precision.limits
    # At this bound the bits of 2^(n - 1) are those of 0.
    x = x.clip(limits.minexp * math.log(2))
    # Adding this rounds to a whole number, and leaves the bits of the exponent of 2^(n - 1) at the low end.
    rounder = 1.5 * 2.0**limits.nmant + limits.maxexp - 2
    shifted = x * (1 / math.log(2)) + rounder
    n = shifted - rounder
    # In single precision, ln 2 happens to round so well that it needs no second part.
    r = x - n * math.log(2) if limits.bits == 32 else x - n * LN2_HIGH - n * LN2_LOW
    bits = builder.shl(builder.bitcast(shifted.value, precision.integers), _integers(precision, limits.nmant))
    twice = polynomial(r, [2 * term for term in (1, *_expm1_series(precision.exp_terms))])
    return twice * builder.bitcast(bits, x.value.type)


def exp(x: Lanes) -> Lanes:
    """Return e^x. Results under 1e-307, or 1e-37 in single precision, may be 0."""
    # At this bound the bits of 2^(n - 1) are those of infinity.
    highest = (x.builder.precision.limits.maxexp + 1) * math.log(2)
    return exp_of_negative(where(x > highest, highest, x))


def exponent_and_mantissa(x: Lanes) -> tuple[Lanes, Lanes]:
    """Return n and m, where x = 2^n m and m is within a factor sqrt(2) of 1. x is as for `log_of_normal`."""
    builder = x.builder
    precision = builder.precision
    vector = x.value.type
    digits = _integers(precision, precision.limits.nmant)
    bits = builder.bitcast(x.value, precision.integers)
    root_half = builder.bitcast(x.like(math.sqrt(0.5)).value, precision.integers)
    exponent = builder.ashr(builder.sub(bits, root_half), digits)
    n = builder.sitofp(builder.trunc(exponent, precision.vector(SMALL_INTEGER)), vector)
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, digits)), vector)
    return x.like(n), x.like(m)


def log_of_parts(n: Lanes, m: Lanes) -> Lanes:
    """ln(2^n m) = n ln 2 + 2 atanh((m - 1) / (m + 1)), for the parts of `exponent_and_mantissa`."""
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, [2 / (2 * i + 1) for i in range(m.builder.precision.log_terms)])
    return n * LN2_HIGH + (s * series + n * LN2_LOW)


def log_of_normal(x: Lanes) -> Lanes:
    """Do as `log`, in half the time, for an x that is NaN or else positive, finite and not tiny."""
    return where(x > 0, log_of_parts(*exponent_and_mantissa(x)), x)


def log(x: Lanes) -> Lanes:
    """Return ln x."""
    # A number too small to be normal has no exponent to read, so it is scaled up first.
    tiny = x < x.builder.precision.limits.tiny
    n, m = exponent_and_mantissa(where(tiny, x * 2.0**100, x))
    result = log_of_parts(n - where(tiny, 100.0, 0.0), m)
    return where(x > 0, where(x < math.inf, result, x), where(compare("==", x, 0), -math.inf, math.nan))


def expm1(x: Lanes) -> Lanes:
    """Return e^x - 1. Near 0, where that would cancel, it is the series of exp without its first term."""
    series = polynomial(x, _expm1_series(x.builder.precision.exp_terms))
    return where(abs(x) < HALF_LN2, x * series, exp(x) - 1)


def log1p(x: Lanes) -> Lanes:
    """ln(1 + x) = ln(u) x / (u - 1), where u is 1 + x as rounded, so that the rounding error cancels."""
    u = x + 1
    is_x = compare("==", u, 1) + compare("==", x, math.inf)
    return where(is_x, x, log(u) * (x / (u - 1)))
