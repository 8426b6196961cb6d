"""Arithmetic that writes LLVM vector instructions, so that kernels read like NumPy.

The vectors are explicit, so no processor or compiler heuristic can turn the code scalar: LLVM splits them
into whatever registers the machine has. Calls to libm would be scalar, which is why exp and log are here.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

INDEX = ir.IntType(64)
SMALL_INTEGER = ir.IntType(32)
# ln 2 in two parts. The first has few enough bits that its whole multiples are exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469057e-4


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


DOUBLE = Precision(np.float64, ir.DoubleType(), 8, exp_terms=13, log_terms=10, tail_degree=21)
# Over twice as quick, and good to about six digits. Only proposals use it.
SINGLE = Precision(np.float32, ir.FloatType(), 16, exp_terms=7, log_terms=5, tail_degree=9)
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
    return a.like(a.builder.uitofp(test(symbol, a.value, a.like(b).value), a.value.type))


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


def exp_in_range(x: Lanes) -> Lanes:
    """e^x = 2^n e^r with |r| <= ln(2) / 2. The result must be neither tiny nor far too large."""
    builder = x.builder
    precision = builder.precision
    # Adding this rounds to a whole number, and leaves the bits of the exponent of 2^(n - 1) at the low end.
    rounder = 1.5 * 2.0**precision.limits.nmant + precision.limits.maxexp - 2
    shifted = x * (1 / math.log(2)) + rounder
    n = shifted - rounder
    r = x - n * LN2_HIGH - n * LN2_LOW
    bits = builder.shl(
        builder.bitcast(shifted.value, precision.integers), _integers(precision, precision.limits.nmant)
    )
    twice = polynomial(r, [2 / math.factorial(i) for i in range(precision.exp_terms)])
    return twice * builder.bitcast(bits, x.value.type)


def _lowest_exponent(x: Lanes) -> int:
    return math.ceil(math.log(x.builder.precision.limits.tiny)) + 1


def exp(x: Lanes) -> Lanes:
    """Return e^x. Results under 1e-307, or 1e-37 in single precision, are 0."""
    highest = math.ceil(math.log(x.builder.precision.limits.max))
    return where(x < _lowest_exponent(x), 0.0, where(x > highest, math.inf, exp_in_range(x)))


def exp_of_negative(x: Lanes) -> Lanes:
    """Do as `exp` for an x that is not positive, which saves one test."""
    return where(x < _lowest_exponent(x), 0.0, exp_in_range(x))


def log(x: Lanes) -> Lanes:
    """ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is within a factor sqrt(2) of 1."""
    builder = x.builder
    precision = builder.precision
    vector = x.value.type
    mantissa = _integers(precision, precision.limits.nmant)
    # A number too small to be normal has no exponent to read, so it is scaled up first.
    tiny = x < precision.limits.tiny
    bits = builder.bitcast(where(tiny, x * 2.0**100, x).value, precision.integers)
    root_half = builder.bitcast(x.like(math.sqrt(0.5)).value, precision.integers)
    exponent = builder.ashr(builder.sub(bits, root_half), mantissa)
    m = x.like(builder.bitcast(builder.sub(bits, builder.shl(exponent, mantissa)), vector))
    n = x.like(builder.sitofp(builder.trunc(exponent, precision.vector(SMALL_INTEGER)), vector))
    n = n - where(tiny, 100.0, 0.0)
    s = (m - 1) / (m + 1)
    series = polynomial(s * s, [2 / (2 * i + 1) for i in range(precision.log_terms)])
    result = n * LN2_HIGH + (s * series + n * LN2_LOW)
    return where(x > 0, where(x < math.inf, result, x), where(compare("==", x, 0), -math.inf, math.nan))


def expm1(x: Lanes) -> Lanes:
    """Return e^x - 1. Near 0, where that would cancel, it is the series of exp without its first term."""
    terms = [1 / math.factorial(i + 1) for i in range(x.builder.precision.exp_terms)]
    return where(intrinsic("fabs", x) < math.log(2) / 2, x * polynomial(x, terms), exp(x) - 1)


def log1p(x: Lanes) -> Lanes:
    """ln(1 + x) = ln(u) x / (u - 1), where u is 1 + x as rounded, so that the rounding error cancels."""
    u = x + 1
    is_x = compare("==", u, 1) + compare("==", x, math.inf)
    return where(is_x, x, log(u) * (x / (u - 1)))
