"""Sums along the rows of a large table, each in one pass while its row is in the processor's cache."""

import math
from functools import cache
from operator import add

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import DOUBLE, WIDTH, Lanes

# Each step of a product waits for the last, so two vectors of them run side by side.
TWO_VECTORS = DOUBLE._replace(width=2 * WIDTH)


def _larger(a: Lanes, b: Lanes) -> Lanes:
    return a.clip(b)


@cache
def _exponentials_kernel() -> Kernel:
    code = Function(pointers=5, integers=2)
    table, counted, terms, shares, out, rows, lanes = code.arguments
    with code.loop(rows) as row:
        highest = code.variable(-math.inf)
        with code.blocks(lanes) as first:
            highest.set(_larger(code.load(table, (row, lanes), first), highest.get()))
        peak = code.across(_larger, highest.get())
        total = code.variable(0)
        squares = code.variable(0)
        with code.blocks(lanes) as first:
            value = code.load(table, (row, lanes), first)
            # An infinite peak less itself would be NaN.
            below_peak = simd.where(simd.compare("==", value, peak), 0, value - peak)
            term = simd.exp_of_negative(below_peak) * code.load(counted, first)
            code.store(term, terms, first)
            total.add(term)
            squares.add(term * term)
        results = peak, code.across(add, total.get()), code.across(add, squares.get())
        for position, result in enumerate(results):
            code.store(result, out, (position, rows, WIDTH), (row, WIDTH))
        inverse = 1 / results[1]
        with code.blocks(lanes) as first:
            code.store(code.load(shares, first) + code.load(terms, first) * inverse, shares, first)
    return compile_module(code.finished())


def exponentials(table: Array) -> tuple[Array, Array, Array, Array]:
    """Return each row's peak, and the sums of t and t^2, where t = exp(value - peak).

    The fourth result is by column: its shares of each row's sum of t, added up. A value that equals its
    row's peak has a t of 1, even if it is infinite.
    """
    rows, columns = table.shape
    if not columns:
        raise ValueError("a row without values has no peak")
    padded = whole_blocks(table)
    lanes = padded.shape[1]
    counted = (np.arange(lanes) < columns).astype(float)
    shares = np.zeros(lanes)
    out = np.empty((3, rows, WIDTH))
    if rows:
        _exponentials_kernel()(padded, counted, np.empty(lanes), shares, out, rows, lanes)
    peak, total, squares = out[:, :, 0]
    return peak, total, squares, shares[:columns]


@cache
def _log1p_kernel() -> Kernel:
    code = Function(pointers=3, integers=3, precision=TWO_VECTORS)
    factors, values, sums, rows, length, lanes = code.arguments
    with code.loop(rows) as row, code.blocks(lanes) as first:
        factor = code.load(factors, (row, lanes), first)
        # One logarithm of the product will do. Its exponent is kept apart, so that it cannot overflow.
        exponent = code.variable(0)
        mantissa = code.variable(1)
        with code.loop(length) as position:
            term = 1 + factor * code.broadcast(values, (row, length), position)
            n, m = simd.exponent_and_mantissa(mantissa.get() * term)
            exponent.add(n)
            mantissa.set(m)
        code.store(simd.log_of_parts(exponent.get(), mantissa.get()), sums, (row, lanes), first)
    return compile_module(code.finished())


def log1p_of_products(factors: Array, values: Array) -> Array:
    """Return the sum of ln(1 + factor * value) over each row's values, for each of that row's factors.

    Every 1 + factor * value must be positive and finite.
    """
    # The kernel checks no bounds.
    if len(factors) != len(values) or not factors.size or not values.size:
        raise ValueError(f"factors of shape {factors.shape} do not fit values of shape {values.shape}")
    padded = whole_blocks(factors, TWO_VECTORS)
    sums = np.empty(padded.shape)
    _log1p_kernel()(padded, np.ascontiguousarray(values, dtype=float), sums, *values.shape, padded.shape[1])
    return sums[:, : factors.shape[1]]
