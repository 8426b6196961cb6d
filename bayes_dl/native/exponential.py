"""exp for large arrays. Without AVX-512, NumPy's is scalar, and would take most of a fit's time."""

from functools import cache

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.jit import Kernel, compile_module


@cache
def _kernel() -> Kernel:
    code = simd.Function("kernel", pointers=3, integers=3)
    values, _, _, blocks, _, _ = code.arguments
    with code.loop(blocks) as block:
        code.store(simd.exp(code.load(values, (block, simd.WIDTH))), values, (block, simd.WIDTH))
    code.builder.ret_void()
    return compile_module(code.module)


def exp_reusing(scratch: Array) -> Array:
    """e to the power of each value, in the same memory where that is possible."""
    values = np.require(scratch, float, ["C", "W"])
    blocks, flat = values.size // simd.WIDTH, values.reshape(-1)
    if blocks:
        _kernel()(flat, flat, flat, blocks, 0, 0)
    rest = flat[blocks * simd.WIDTH :]
    np.exp(rest, out=rest)
    return values
