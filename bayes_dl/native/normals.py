"""Standard normal numbers in bulk. NumPy's are four times slower, and would take a tenth of a large fit."""

import math
from functools import cache

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.function import Function
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import WIDTH

# Of sin(x) / x in x^2. Up to a right angle, the terms that are left out change no digit.
SINE_SERIES = [(-1) ** i / math.factorial(2 * i + 1) for i in range(11)]


@cache
def _kernel() -> Kernel:
    """Turn pairs of uniform numbers into pairs of normal ones, in place (Box & Muller 1958)."""
    code = Function(pointers=1, integers=1)
    numbers, lanes = code.arguments
    with code.blocks(lanes) as first:
        pair = code.rows(numbers, lanes, first)
        radius = simd.intrinsic("sqrt", -2 * simd.log_of_normal(1 - pair[0]))
        # The cosine of half the angle is never negative, so it follows from the sine.
        half_angle = (pair[1] - 0.5) * math.pi
        sine = half_angle * simd.polynomial(half_angle * half_angle, SINE_SERIES)
        cosine = simd.intrinsic("sqrt", abs(1 - sine * sine))
        pair[0] = radius * (1 - 2 * sine * sine)
        pair[1] = radius * (2 * sine * cosine)
    return compile_module(code.finished())


def standard_normals(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draw independent standard normal numbers, from the generator's uniform ones."""
    size = math.prod(shape)
    pairs = (size // (2 * WIDTH) + 1) * WIDTH
    numbers = rng.random(2 * pairs)
    _kernel()(numbers, pairs)
    return numbers[:size].reshape(shape)
