"""Arithmetic that writes LLVM vector instructions, so that kernels read like NumPy.

The vectors are explicit, so no processor or compiler heuristic can turn the code scalar: LLVM splits them
into whatever registers the machine has. Calls to libm would be scalar, which is why exp and log are here.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

WIDTH = 8
DOUBLE, INDEX = ir.DoubleType(), ir.IntType(64)
VECTOR, INTEGERS = ir.VectorType(DOUBLE, WIDTH), ir.VectorType(INDEX, WIDTH)
SMALL_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
# ln 2 in two parts. The first has few enough bits that its whole multiples are exact.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469057e-4


class Lanes:
    """WIDTH doubles. Comparisons give 0 or 1."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder = builder
        self.value = value if isinstance(value, ir.Value) else ir.Constant(VECTOR, [float(value)] * WIDTH)

    def like(self, value: Any) -> "Lanes":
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

    def __rtruediv__(self, other: Any) -> "Lanes":
        return self.like(other) / self

    def __neg__(self) -> "Lanes":
        return self.like(self.builder.fneg(self.value))

    def __lt__(self, other: Any) -> "Lanes":
        return compare("<", self, other)

    def __gt__(self, other: Any) -> "Lanes":
        return compare(">", self, other)


def compare(symbol: str, a: Lanes, b: Any) -> Lanes:
    test = a.builder.fcmp_unordered if symbol == "!=" else a.builder.fcmp_ordered
    return a.like(a.builder.uitofp(test(symbol, a.value, a.like(b).value), VECTOR))


def where(condition: Lanes, then: Any, otherwise: Any) -> Lanes:
    builder, like = condition.builder, condition.like
    mask = builder.fcmp_unordered("!=", condition.value, like(0).value)
    return like(builder.select(mask, like(then).value, like(otherwise).value))


def intrinsic(name: str, a: Lanes) -> Lanes:
    module, symbol = a.builder.module, f"llvm.{name}.v{WIDTH}f64"
    function = module.globals.get(symbol) or ir.Function(module, ir.FunctionType(VECTOR, [VECTOR]), symbol)
    return a.like(a.builder.call(function, [a.value]))


def _integers(value: int) -> ir.Constant:
    return ir.Constant(INTEGERS, [value] * WIDTH)


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    """Horner's scheme on the even and odd terms apart, which halves the chain of dependent steps."""
    square = x * x
    halves = []
    for terms in (coefficients[::2], coefficients[1::2]):
        total = x.like(terms[-1])
        for term in reversed(terms[:-1]):
            total = total * square + term
        halves.append(total)
    return halves[1] * x + halves[0]


def exp(x: Lanes) -> Lanes:
    """e^x = 2^n e^r with |r| <= ln(2) / 2. Results under 1e-307 are 0."""
    builder = x.builder
    # Adding 1.5 * 2^52 rounds to a whole number and leaves n + 1022 in the low bits.
    rounder = 1.5 * 2.0**52 + 1022
    shifted = x * (1 / math.log(2)) + rounder
    n = shifted - rounder
    r = x - n * LN2_HIGH - n * LN2_LOW
    half_scale = builder.bitcast(builder.shl(builder.bitcast(shifted.value, INTEGERS), _integers(52)), VECTOR)
    result = _polynomial(r, [2 / math.factorial(i) for i in range(13)]) * half_scale
    return where(x < -707.0, 0.0, where(x > 710.0, math.inf, result))


def log(x: Lanes) -> Lanes:
    """ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is within a factor sqrt(2) of 1."""
    builder = x.builder
    tiny = x < 2.0**-1000
    bits = builder.bitcast(where(tiny, x * 2.0**100, x).value, INTEGERS)
    root_half_bits = 0x3FE6A09E667F3BCD
    exponent = builder.ashr(builder.sub(bits, _integers(root_half_bits)), _integers(52))
    m = x.like(builder.bitcast(builder.sub(bits, builder.shl(exponent, _integers(52))), VECTOR))
    n = x.like(builder.sitofp(builder.trunc(exponent, SMALL_INTEGERS), VECTOR)) - where(tiny, 100.0, 0.0)
    s = (m - 1) / (m + 1)
    result = n * LN2_HIGH + (s * _polynomial(s * s, [2 / (2 * i + 1) for i in range(10)]) + n * LN2_LOW)
    return where(x > 0, where(x < math.inf, result, x), where(compare("==", x, 0), -math.inf, math.nan))


class Function:
    """A function under construction, of pointers to doubles and then whole numbers."""

    def __init__(self, name: str, pointers: int, integers: int) -> None:
        self.module = ir.Module()
        signature = ir.FunctionType(ir.VoidType(), [ir.PointerType()] * pointers + [INDEX] * integers)
        function = ir.Function(self.module, signature, name)
        self.arguments = function.args
        self.builder = ir.IRBuilder(function.append_basic_block())

    def lanes(self, value: Any) -> Lanes:
        return Lanes(self.builder, value)

    def offset(self, *terms: Any) -> Any:
        """A sum of products: offset((i, 3), j) is 3 i + j."""
        total = INDEX(0)
        for term in terms:
            product = INDEX(1)
            for factor in term if isinstance(term, tuple) else (term,):
                product = self.builder.mul(product, INDEX(factor) if isinstance(factor, int) else factor)
            total = self.builder.add(total, product)
        return total

    def _address(self, array: Any, *terms: Any) -> Any:
        return self.builder.gep(array, [self.offset(*terms)], source_etype=DOUBLE)

    def load(self, array: Any, *terms: Any) -> Lanes:
        return self.lanes(self.builder.load(self._address(array, *terms), align=8, typ=VECTOR))

    def store(self, value: Lanes, array: Any, *terms: Any) -> None:
        self.builder.store(value.value, self._address(array, *terms), align=8)

    def variable(self, initial: Lanes) -> "Variable":
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(VECTOR)
        variable = Variable(self.builder, slot)
        variable.set(initial)
        return variable

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        """for index in range(count), where count is at least 1."""
        builder, entry = self.builder, self.builder.block
        body, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        index = builder.phi(INDEX)
        index.add_incoming(INDEX(0), entry)
        yield index
        following = builder.add(index, INDEX(1))
        index.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, count), body, done)
        builder.position_at_end(done)


class Variable:
    """A value that a loop carries. LLVM keeps it in registers where they suffice."""

    def __init__(self, builder: ir.IRBuilder, slot: Any) -> None:
        self.builder, self.slot = builder, slot

    def get(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.slot, typ=VECTOR))

    def set(self, value: Lanes) -> None:
        self.builder.store(value.value, self.slot)
