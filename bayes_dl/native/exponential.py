"""exp for large arrays. Without AVX-512, NumPy's is scalar, and would take most of a fit's time."""

from functools import cache

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.jit import Kernel, compile_module


@cache
def _kernel() -> Kernel:
    code = simd.Function("kernel", pointers=3, integers=3)
    values, floor, _, blocks, _, _ = code.arguments
    with code.loop(blocks) as block:
        x, lowest = code.load(values, (block, simd.WIDTH)), code.load(floor)
        code.store(simd.exp(simd.where(x < lowest, lowest, x)), values, (block, simd.WIDTH))
    code.builder.ret_void()
    return compile_module(code.module)


def exp_reusing(scratch: Array, floor: float = -np.inf) -> Array:
    """e to the power of each value or the floor, in the same memory where that is possible."""
    values = np.require(scratch, float, ["C", "W"])
    blocks, flat = values.size // simd.WIDTH, values.reshape(-1)
    if blocks:
        _kernel()(flat, np.full(simd.WIDTH, float(floor)), flat, blocks, 0, 0)
    rest = flat[blocks * simd.WIDTH :]
    np.exp(np.maximum(rest, floor), out=rest)
    return values
