"""BFGS from many starts in step, so that each iteration is one batched call of the objective."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import WIDTH

# A step must gain this share of what its slope promised, and may move no coordinate further than this.
SUFFICIENT_GAIN = 1e-4
LONGEST_STEP = 0.5
# A start has arrived when so many iterations in a row have each gained less than this.
IDLE_ITERATIONS = 8
LEAST_GAIN = 1e-7
# A problem is solved when all starts have arrived that are no further than this below its best.
CONTENDING = 2


class Ascent(NamedTuple):
    """Where each start has got to: its point (dim, start, ...), its value, and its inverse Hessian."""

    points: Array
    values: Array
    inverse: Array  # (dim, dim, start, ...)

    def take(self, starts: Array) -> "Ascent":
        """Keep these starts (start, ...) of each problem."""
        return Ascent(
            np.take_along_axis(self.points, starts[None], 1),
            np.take_along_axis(self.values, starts, 0),
            np.take_along_axis(self.inverse, starts[None, None], 2),
        )


@cache
def _iteration() -> Kernel:
    """Compile one iteration: take or refuse each start's step, learn from it, and choose the next."""
    code = Function(pointers=9, integers=2)
    *vectors, numbers, inverses, dim, lanes = code.arguments
    with code.blocks(lanes) as first:
        points, slopes, steps, new_slopes, changes, expected, trials = (
            code.rows(x, lanes, first) for x in vectors
        )
        number = code.rows(numbers, lanes, first)
        value, new_value, length, idle, going = (number[row] for row in range(5))
        inverse = code.rows(inverses, WIDTH, (first, dim, dim))

        gain = new_value - value
        finite = (abs(new_value) + code.total(dim, lambda i: abs(new_slopes[i]))) < math.inf
        promised = code.total(dim, lambda i: steps[i] * slopes[i])
        moved = going * finite * simd.compare(">=", gain, SUFFICIENT_GAIN * promised)
        with code.loop(dim) as i:
            changes[i] = simd.where(moved, slopes[i] - new_slopes[i], 0)
            points[i] = simd.where(moved, trials[i], points[i])
            slopes[i] = simd.where(moved, new_slopes[i], slopes[i])

        curvature = code.total(dim, lambda i: steps[i] * changes[i])
        curved = curvature > 1e-14
        weight = simd.where(curved, 1 / curvature, 0)
        with code.loop(dim) as i:
            expected[i] = code.total(dim, lambda j: inverse[code.offset((i, dim), j)] * changes[j])
        along = 1 + weight * code.total(dim, lambda i: changes[i] * expected[i])
        with code.loop(dim) as i, code.loop(dim) as j:
            update = along * steps[i] * steps[j] - steps[i] * expected[j] - expected[i] * steps[j]
            inverse[code.offset((i, dim), j)] += weight * update

        # Where the surface curves upwards BFGS learns nothing, so the step is lengthened instead.
        rescaled = (length * simd.where(moved, 3, 0.3)).clip(0, 1e6)
        length = simd.where(going, simd.where(curved, 1, rescaled), length)
        number[0] = simd.where(moved, new_value, value)
        number[2] = length
        number[3] = simd.where(moved * (gain > LEAST_GAIN), 0, idle + going)

        largest = code.variable(1e-300)
        with code.loop(dim) as i:
            steps[i] = code.total(dim, lambda j: inverse[code.offset((i, dim), j)] * slopes[j])
            largest.set(abs(steps[i]).clip(largest.get()))
        factor = length.clip(0, LONGEST_STEP / largest.get())
        with code.loop(dim) as i:
            steps[i] *= factor
            trials[i] = points[i] + steps[i]
    return compile_module(code.finished())


def batched_bfgs(
    objective: Callable[[Array], tuple[Array, Array]],
    starts: Array,
    iterations: int,
    inverse: Array | None = None,
) -> Ascent:
    """Maximise from `starts` (dim, start, ...). Further axes hold separate problems, and each stops alone.

    `objective` gives values and gradients for such points. Each start keeps its own step length: a step that
    does not gain enough is shortened on the next iteration, so no start waits for another's line search.
    To go on from an earlier ascent, give its `inverse`.
    """
    dim, *shape = starts.shape
    size = math.prod(shape)
    lanes = size + -size % WIDTH
    vectors = np.zeros((7, dim, lanes))
    numbers = np.zeros((5, lanes))
    points, slopes, _, new_slopes, _, _, trials = vectors[..., :size].reshape(-1, dim, *shape)
    values, new_values, lengths, idle, going = numbers[:, :size].reshape(-1, *shape)

    value, slope = objective(starts)
    usable = np.isfinite(value) & np.isfinite(slope).all(axis=0)
    points[:] = starts
    values[:] = np.where(usable, value, -np.inf)
    slopes[:] = np.where(usable, slope, 0)
    lengths[:] = 1
    if inverse is None:
        inverse = np.multiply.outer(np.eye(dim), 0.1 / (1 + np.linalg.norm(slopes, axis=0)))
    # Each block's matrices lie together, so that they stay in the processor's cache.
    by_block = (
        whole_blocks(inverse.reshape(dim * dim, size)).reshape(dim * dim, -1, WIDTH).swapaxes(0, 1).copy()
    )
    arguments = (*vectors, numbers, by_block, dim, lanes)

    # While no start is going, an iteration only chooses the steps.
    _iteration()(*arguments)
    going[:] = 1
    for _ in range(iterations):
        new_values[:], new_slopes[:] = objective(trials)
        _iteration()(*arguments)
        going *= ((idle < IDLE_ITERATIONS) & (values >= values.max(axis=0) - CONTENDING)).any(axis=0)
        if not going.any():
            break
    return Ascent(
        points, values, by_block.swapaxes(0, 1).reshape(dim, dim, -1)[..., :size].reshape(dim, dim, *shape)
    )
