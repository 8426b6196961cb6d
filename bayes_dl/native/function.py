"""A kernel under construction: its arguments, loops and variables, and how it reads and writes arrays."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from bayes_dl.arrays import Array
from bayes_dl.native.simd import DOUBLE, INDEX, SMALL_INTEGER, Builder, Lanes, Precision, declared

# The bits of x86's control register that treat numbers too small to be normal as zero.
FLUSH_TO_ZERO = 0x8040


def whole_blocks(rows: Array, precision: Precision = DOUBLE) -> Array:
    """Contiguous numbers, with the last lane repeated to fill its block."""
    if spare := -rows.shape[-1] % precision.width:
        rows = np.concatenate([rows, rows[..., -1:].repeat(spare, axis=-1)], axis=-1)
    return np.ascontiguousarray(rows, dtype=precision.dtype)


class Function:
    """Its arguments are pointers to arrays and then whole numbers."""

    def __init__(self, pointers: int, integers: int, precision: Precision = DOUBLE) -> None:
        self.module, self.precision = ir.Module(), precision
        signature = ir.FunctionType(ir.VoidType(), [ir.PointerType()] * pointers + [INDEX] * integers)
        function = ir.Function(self.module, signature, "kernel")
        self.arguments = function.args
        self.builder = Builder(function.append_basic_block())
        self.builder.precision = precision

    def finished(self) -> ir.Module:
        self.builder.ret_void()
        return self.module

    @contextmanager
    def flushing_to_zero(self) -> Iterator[None]:
        """Decaying values soon get too small for single precision, and Intel's processors then crawl."""
        if self.precision is DOUBLE or platform.machine() not in ("x86_64", "AMD64"):
            yield
            return
        builder = self.builder
        save, restore = (
            declared(builder, f"llvm.x86.sse.{name}mxcsr", ir.VoidType(), ir.PointerType())
            for name in ("st", "ld")
        )
        before, during = builder.alloca(SMALL_INTEGER), builder.alloca(SMALL_INTEGER)
        builder.call(save, [before])
        builder.store(builder.or_(builder.load(before), SMALL_INTEGER(FLUSH_TO_ZERO)), during)
        builder.call(restore, [during])
        yield
        builder.call(restore, [before])

    def lanes(self, value: Any) -> Lanes:
        return Lanes(self.builder, value)

    def offset(self, *terms: Any) -> Any:
        """A sum of products: offset((i, 3), j) is 3 i + j."""

        def product(term: Any) -> Any:
            factors = term if isinstance(term, tuple) else (term,)
            return reduce(self.builder.mul, (INDEX(x) if isinstance(x, int) else x for x in factors))

        return reduce(self.builder.add, map(product, terms or (0,)))

    def _address(self, array: Any, *terms: Any) -> Any:
        return self.builder.gep(array, [self.offset(*terms)], source_etype=self.precision.scalar)

    def _read(self, kind: Any, array: Any, *terms: Any) -> Any:
        return self.builder.load(
            self._address(array, *terms), align=self.precision.limits.bits // 8, typ=kind
        )

    def load(self, array: Any, *terms: Any) -> Lanes:
        """Consecutive numbers."""
        return self.lanes(self._read(self.precision.vector(), array, *terms))

    def broadcast(self, array: Any, *terms: Any) -> Lanes:
        """One number in every lane."""
        number, zeros = self._read(self.precision.scalar, array, *terms), self.lanes(0).value
        first = self.builder.insert_element(zeros, number, INDEX(0))
        return self.lanes(
            self.builder.shuffle_vector(first, zeros, self.precision.vector(SMALL_INTEGER)(None))
        )

    def gather(self, array: Any, positions: Lanes, stride: Any, *terms: Any) -> Lanes:
        """In each lane, the number that lies so many strides further on."""
        builder, result = self.builder, self.lanes(0).value
        whole = builder.fptosi(positions.value, self.precision.vector(INDEX))
        for lane in map(INDEX, range(self.precision.width)):
            number = self._read(
                self.precision.scalar, array, (builder.extract_element(whole, lane), stride), *terms
            )
            result = builder.insert_element(result, number, lane)
        return self.lanes(result)

    def store(self, value: Lanes, array: Any, *terms: Any) -> None:
        self.builder.store(value.value, self._address(array, *terms), align=self.precision.limits.bits // 8)

    def store_sum(self, value: Lanes, array: Any, *terms: Any) -> None:
        """One number: the total of the lanes."""
        scalar, name = self.precision.scalar, f"v{self.precision.width}f{self.precision.limits.bits}"
        add = declared(self.builder, f"llvm.vector.reduce.fadd.{name}", scalar, scalar, value.value.type)
        self.builder.store(self.builder.call(add, [scalar(0), value.value]), self._address(array, *terms))

    def variable(self, initial: Any) -> "Variable":
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(self.precision.vector())
        variable = Variable(self.builder, slot)
        variable.set(self.lanes(0).like(initial))
        return variable

    @contextmanager
    def blocks(self, lanes: Any) -> Iterator[Any]:
        """for first in range(0, lanes, width), where the width divides `lanes`."""
        width = self.precision.width
        with self.loop(self.builder.udiv(lanes, INDEX(width))) as block:
            yield self.offset((block, width))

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

    def __init__(self, builder: Builder, slot: Any) -> None:
        self.builder, self.slot = builder, slot

    def get(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.slot, typ=self.builder.precision.vector()))

    def set(self, value: Lanes) -> None:
        self.builder.store(value.value, self.slot)
