"""Kernels that weigh each point of a pool under many normal distributions, one in each lane.

A point's weight is exp(its log ratio - |z|^2 / 2). With y = scale * point + shift, z is y times a lower
triangular matrix, which is given only in the `entries` where it is not the identity.
"""

from functools import cache, reduce
from operator import add
from typing import Literal

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module

# The sum over a pool, each point's weight, or the number of points before the sum reaches a threshold.
type Mode = Literal["sum", "each", "count"]
type Entries = tuple[tuple[int, int], ...]

# A floor far below any weight that counts keeps every sum above zero.
LEAST_LOG_WEIGHT = -690


@cache
def _kernel(dim: int, entries: Entries, mode: Mode) -> Kernel:
    code = Function(pointers=4, integers=3)
    points, log_ratios, normals, out, pools, size, lanes = code.arguments
    with code.loop(pools) as pool, code.blocks(lanes) as first:
        at = (pool, lanes), first
        rows = [code.load(normals, (row, pools, lanes), *at) for row in range(2 * dim + len(entries))]
        matrix = dict(zip(entries, rows[2 * dim :], strict=True))
        threshold = code.load(out, *at)
        total = code.variable(0)
        count = code.variable(0)
        with code.loop(size) as point:
            x = (code.broadcast(points, (row, pools, size), (pool, size), point) for row in range(dim))
            y = [value * rows[row] + rows[dim + row] for row, value in enumerate(x)]
            z = []
            for a in range(dim):
                terms = [matrix[a, b] * y[b] for b in range(a) if (a, b) in matrix]
                z.append(sum(terms, y[a] * matrix.get((a, a), 1)))
            # Several short sums run side by side in the processor, where one long one would wait on itself.
            short_sums = [reduce(add, (value * value for value in z[i::4])) for i in range(min(4, dim))]
            squares = reduce(add, short_sums)
            exponent = code.broadcast(log_ratios, (pool, size), point) - squares * 0.5
            weight = simd.exp_of_negative(exponent.clip(LEAST_LOG_WEIGHT))
            total.set(total.get() + weight)
            count.set(count.get() + (total.get() < threshold))
            if mode == "each":
                code.store(weight, out, (pool, size, lanes), (point, lanes), first)
        if mode != "each":
            code.store(total.get() if mode == "sum" else count.get(), out, *at)
    return compile_module(code.finished())


def reweigh(
    mode: Mode,
    points: Array,
    log_ratios: Array,
    normals: Array,
    entries: Entries,
    thresholds: Array | float = 0,
) -> Array:
    """Weigh the points. The result is (..., normal), or for "each" (..., point, normal).

    `points` is (dim, ..., point), and `log_ratios` (..., point), of which none is positive. `normals` is
    (row, ..., normal): the scales, the shifts and the entries.
    """
    dim = len(points)
    *pools, size = log_ratios.shape
    wanted = normals.shape[-1]
    if points.shape[1:] != log_ratios.shape or normals.shape[:-1] != (2 * dim + len(entries), *pools):
        raise ValueError(f"normals of shape {normals.shape} do not fit points of shape {points.shape}")
    normals = whole_blocks(normals)
    out = np.empty((*pools, size, normals.shape[-1]) if mode == "each" else normals.shape[1:])
    if mode == "count":
        out[..., :wanted] = thresholds
    arrays = np.ascontiguousarray(points), np.ascontiguousarray(log_ratios), normals, out
    _kernel(dim, entries, mode)(*arrays, log_ratios.size // size, size, normals.shape[-1])
    return out[..., :wanted]
