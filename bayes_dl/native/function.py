"""A kernel under construction: its arguments, loops and variables, and how it reads and writes arrays."""

import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from bayes_dl.arrays import Array
from bayes_dl.native.simd import DOUBLE, INDEX, SMALL_INTEGER, Builder, Lanes, Precision, declared

# The bits of x86's control register that treat numbers too small to be normal as zero.
FLUSH_TO_ZERO = 0x8040
# Vectors that find no register wait on the stack. Unaligned there, they can halve a gradient's speed.
REALIGN_STACK = '"stackrealign"'


def whole_blocks(rows: Array, precision: Precision = DOUBLE) -> Array:
    """Return contiguous numbers, with the last lane repeated to fill its block."""
    spare = -rows.shape[-1] % precision.width
    if spare:
        rows = np.concatenate([rows, rows[..., -1:].repeat(spare, axis=-1)], axis=-1)
    return np.ascontiguousarray(rows, dtype=precision.dtype)


class _Attributes(ir.FunctionAttributes):
    """llvmlite's own list of attributes lacks this one."""

    _known = frozenset([REALIGN_STACK])


class Function:
    """A kernel whose arguments are pointers to arrays and then whole numbers."""

    def __init__(self, pointers: int, integers: int, precision: Precision = DOUBLE) -> None:
        self.module = ir.Module()
        self.precision = precision
        signature = ir.FunctionType(ir.VoidType(), [ir.PointerType()] * pointers + [INDEX] * integers)
        function = ir.Function(self.module, signature, "kernel")
        function.attributes = _Attributes([REALIGN_STACK])
        self.arguments = function.args
        self.builder = Builder(function.append_basic_block())
        self.builder.precision = precision

    def finished(self) -> ir.Module:
        self.builder.ret_void()
        return self.module

    @contextmanager
    def flushing_to_zero(self) -> Iterator[None]:
        """Treat tiny numbers as 0. Decaying values soon underflow in float32, and x86 then crawls."""
        if self.precision is DOUBLE or platform.machine() not in ("x86_64", "AMD64"):
            yield
            return
        builder = self.builder
        save = declared(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), ir.PointerType())
        restore = declared(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), ir.PointerType())
        before = builder.alloca(SMALL_INTEGER)
        during = builder.alloca(SMALL_INTEGER)
        builder.call(save, [before])
        builder.store(builder.or_(builder.load(before), SMALL_INTEGER(FLUSH_TO_ZERO)), during)
        builder.call(restore, [during])
        yield
        builder.call(restore, [before])

    def lanes(self, value: Any) -> Lanes:
        return Lanes(self.builder, value)

    def offset(self, *terms: Any) -> Any:
        """Return a sum of products: offset((i, 3), j) is 3 i + j."""

        def product(term: Any) -> Any:
            factors = term if isinstance(term, tuple) else (term,)
            return reduce(self.builder.mul, (INDEX(x) if isinstance(x, int) else x for x in factors))

        return reduce(self.builder.add, map(product, terms or (0,)))

    def address(self, array: Any, *terms: Any) -> Any:
        return self.builder.gep(array, [self.offset(*terms)], source_etype=self.precision.scalar)

    def _read(self, kind: Any, array: Any, *terms: Any) -> Any:
        return self.builder.load(self.address(array, *terms), align=self.precision.limits.bits // 8, typ=kind)

    def load(self, array: Any, *terms: Any) -> Lanes:
        """Load consecutive numbers, from the `offset` of these terms on."""
        return self.lanes(self._read(self.precision.vector(), array, *terms))

    def broadcast(self, array: Any, *terms: Any) -> Lanes:
        """Load one number into every lane."""
        number = self._read(self.precision.scalar, array, *terms)
        zeros = self.lanes(0).value
        first = self.builder.insert_element(zeros, number, INDEX(0))
        return self.lanes(
            self.builder.shuffle_vector(first, zeros, self.precision.vector(SMALL_INTEGER)(None))
        )

    def gather(self, array: Any, positions: Lanes, stride: Any, *terms: Any) -> Lanes:
        """Load into each lane the number that lies so many strides further on."""
        builder = self.builder
        result = self.lanes(0).value
        whole = builder.fptosi(positions.value, self.precision.vector(INDEX))
        for lane in map(INDEX, range(self.precision.width)):
            number = self._read(
                self.precision.scalar, array, (builder.extract_element(whole, lane), stride), *terms
            )
            result = builder.insert_element(result, number, lane)
        return self.lanes(result)

    def store(self, value: Lanes, array: Any, *terms: Any) -> None:
        self.builder.store(value.value, self.address(array, *terms), align=self.precision.limits.bits // 8)

    def load_doubles(self, count: int, array: Any, *terms: Any) -> Lanes:
        """Load so many doubles, whatever the kernel's precision, and repeat them to fill the lanes."""
        builder = self.builder
        address = builder.gep(array, [self.offset(*terms)], source_etype=DOUBLE.scalar)
        doubles = builder.load(address, align=8, typ=ir.VectorType(DOUBLE.scalar, count))
        repeated = self._shuffled(doubles, [lane % count for lane in range(self.precision.width)])
        return self.lanes(builder.fptrunc(repeated, self.precision.vector()))

    def store_doubles(self, count: int, value: Lanes, array: Any, *terms: Any) -> None:
        """Store so many doubles, each the total of the lanes that `load_doubles` would give it to."""
        builder = self.builder
        doubles = builder.fpext(value.value, self.precision.vector(DOUBLE.scalar))
        parts = [self._shuffled(doubles, range(i, i + count)) for i in range(0, self.precision.width, count)]
        address = builder.gep(array, [self.offset(*terms)], source_etype=DOUBLE.scalar)
        builder.store(reduce(builder.fadd, parts), address, align=8)

    def _shuffled(self, vector: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(
            vector, vector, ir.VectorType(SMALL_INTEGER, len(lanes))(list(lanes))
        )

    def across(self, combine: Callable[[Lanes, Lanes], Lanes], value: Lanes) -> Lanes:
        """Combine all lanes in pairs, as for their sum, and put the result in each."""
        width = self.precision.width
        for bit in range(width.bit_length() - 1):
            partners = [lane ^ (1 << bit) for lane in range(width)]
            value = combine(value, self.lanes(self._shuffled(value.value, partners)))
        return value

    def rows(self, array: Any, stride: Any, *terms: Any) -> "Rows":
        """View an array as rows that lie a stride apart, from the `offset` of these terms on."""
        return Rows(self, self.address(array, *terms), stride)

    def integers_in(self, table: Any, first: int, count: int) -> list[Any]:
        """Load some of the arguments that `jit.argument_table` has put in one."""
        addresses = (self.builder.gep(table, [INDEX(first + i)], source_etype=INDEX) for i in range(count))
        return [self.builder.load(address, typ=INDEX) for address in addresses]

    def pointers_in(self, table: Any, first: int, count: int) -> list[Any]:
        return [self.builder.inttoptr(x, ir.PointerType()) for x in self.integers_in(table, first, count)]

    def call(self, kernel: Any, *arguments: Any) -> None:
        """Call the kernel at this address."""
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        self.builder.call(
            self.builder.inttoptr(self.builder.ptrtoint(kernel, INDEX), signature.as_pointer()), arguments
        )

    def total(self, count: Any, term: Callable[[Any], Lanes]) -> Lanes:
        """Write `sum(term(index) for index in range(count))`, where count is at least 1."""
        total = self.variable(0)
        with self.loop(count) as index:
            total.add(term(index))
        return total.get()

    def variable(self, initial: Any) -> "Variable":
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(self.precision.vector())
        variable = Variable(self.builder, slot)
        variable.set(self.lanes(0).like(initial))
        return variable

    @contextmanager
    def if_any(self, condition: Lanes) -> Iterator[None]:
        """Write a branch that is run only if the condition holds in some lane. Only variables outlast it."""
        builder = self.builder
        mask = builder.fcmp_unordered("!=", condition.value, self.lanes(0).value)
        bits = builder.bitcast(mask, ir.IntType(self.precision.width))
        with builder.if_then(builder.icmp_unsigned("!=", bits, bits.type(0)), likely=False):
            yield

    @contextmanager
    def blocks(self, lanes: Any) -> Iterator[Any]:
        """Write `for first in range(0, lanes, width)`, where the width divides `lanes`."""
        width = self.precision.width
        with self.loop(self.builder.udiv(lanes, INDEX(width))) as block:
            yield self.offset((block, width))

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        """Write `for index in range(count)`, where count is at least 1."""
        builder = self.builder
        entry = builder.block
        body = builder.append_basic_block()
        done = builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        index = builder.phi(INDEX)
        index.add_incoming(INDEX(0), entry)
        yield index
        following = builder.add(index, INDEX(1))
        index.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, count), body, done)
        builder.position_at_end(done)


@dataclass(frozen=True)
class Rows:
    """Part of an array, whose rows are loaded and stored as lanes by their index."""

    code: Function
    array: Any
    stride: Any

    def __getitem__(self, row: Any) -> Lanes:
        return self.code.load(self.array, (row, self.stride))

    def __setitem__(self, row: Any, value: Lanes) -> None:
        self.code.store(value, self.array, (row, self.stride))


class Variable:
    """A value that a loop carries. LLVM keeps it in registers where they suffice."""

    def __init__(self, builder: Builder, slot: Any) -> None:
        self.builder = builder
        self.slot = slot

    def get(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.slot, typ=self.builder.precision.vector()))

    def set(self, value: Lanes) -> None:
        self.builder.store(value.value, self.slot)

    def add(self, value: Any) -> None:
        self.set(self.get() + value)
