"""BFGS from many starts in step, so that each iteration is one batched call of the kernel."""

from collections.abc import Callable

import numpy as np

from bayes_dl.arrays import Array


def batched_bfgs(
    objective: Callable[[Array], tuple[Array, Array]], starts: Array, iterations: int
) -> tuple[Array, Array]:
    """Maximise from `starts` (dim, start, ...). Further axes hold separate problems, and each stops alone.

    `objective` gives values and gradients for such points. Each start keeps its own step length: a step that
    does not gain enough is shortened on the next iteration, so no start waits for another's line search.
    Returns the points and their values.
    """

    def evaluate(points: Array) -> tuple[Array, Array]:
        value, slope = objective(points)
        usable = np.isfinite(value) & np.isfinite(slope).all(axis=0)
        return np.where(usable, value, -np.inf), np.where(usable, slope, 0)

    points = starts.copy()
    values, slopes = evaluate(points)
    inverse = np.multiply.outer(np.eye(len(points)), 0.1 / (1 + np.sqrt(_dot(slopes, slopes))))
    lengths = np.ones(values.shape)
    idle = np.zeros(values.shape)
    going = np.True_
    for _ in range(iterations):
        steps = _dot(inverse, slopes)
        steps *= np.minimum(lengths, 0.5 / (np.abs(steps).max(axis=0) + 1e-300))
        new_values, new_slopes = evaluate(points + steps)
        with np.errstate(invalid="ignore"):
            gains = new_values - values
        moved = going & (gains >= 1e-4 * _dot(steps, slopes))

        changes = slopes - new_slopes
        curvature = _dot(steps, changes)
        expected = _dot(inverse, changes)
        curved = moved & (curvature > 1e-14)
        weight = curved / np.where(curved, curvature, 1)
        half = steps[:, None] * (weight * ((1 + weight * _dot(changes, expected)) / 2 * steps - expected))
        inverse += half + half.swapaxes(0, 1)

        points += steps * moved
        values = np.where(moved, new_values, values)
        slopes = np.where(moved, new_slopes, slopes)
        # Where the surface curves upwards BFGS learns nothing, so the step is lengthened instead.
        lengths = np.where(curved, 1, np.minimum(lengths * np.where(moved, 3, 0.3), 1e6))
        idle = np.where(moved & (gains > 1e-7), 0, idle + 1)
        going &= ((idle < 8) & (values >= values.max(axis=0) - 2)).any(axis=0)
        if not going.any():
            break
    return points, values


def _dot(a: Array, b: Array) -> Array:
    """Over the first axis of both. `a` may be a symmetric matrix for each start."""
    return np.asarray((a * (b if a.ndim == b.ndim else b[:, None])).sum(axis=0))
