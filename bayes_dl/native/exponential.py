"""exp for large arrays. Without AVX-512, NumPy's is scalar, and would take most of a fit's time."""

from functools import cache

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.function import Function
from bayes_dl.native.jit import Kernel, compile_module


@cache
def _kernel() -> Kernel:
    code = Function(pointers=1, integers=1)
    values, lanes = code.arguments
    with code.blocks(lanes) as first:
        code.store(simd.exp(code.load(values, first)), values, first)
    return compile_module(code.finished())


def exp_reusing(scratch: Array) -> Array:
    """Return e to the power of each value, in the same memory where that is possible."""
    values = np.require(scratch, float, ["C", "W"])
    flat = values.reshape(-1)
    lanes = values.size - values.size % simd.WIDTH
    if lanes:
        _kernel()(flat, lanes)
    rest = flat[lanes:]
    np.exp(rest, out=rest)
    return values
