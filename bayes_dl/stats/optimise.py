"""BFGS from many starts in step, so that each iteration is one batched call of the kernel."""

from collections.abc import Callable

import numpy as np

from bayes_dl.arrays import Array


def climb(
    objective: Callable[[Array], tuple[Array, Array]], starts: Array, iterations: int
) -> tuple[Array, Array]:
    """Maximise from each column of `starts`. `objective` gives values and gradients for such columns.

    Each start keeps its own step length: a step that does not gain enough is shortened on the next
    iteration, so no start waits for another's line search. Returns the points and their values.
    """

    def evaluate(rows: Array) -> tuple[Array, Array]:
        value, slope = objective(rows.T)
        usable = np.isfinite(value) & np.isfinite(slope).all(axis=0)
        return np.where(usable, value, -np.inf), np.where(usable, slope, 0).T

    points = starts.T.copy()
    values, slopes = evaluate(points)
    identity = np.eye(points.shape[1])
    inverse = identity * (0.1 / (1 + np.linalg.norm(slopes, axis=1)))[:, None, None]
    lengths, idle = np.ones(len(points)), np.zeros(len(points))
    for _ in range(iterations):
        steps = (inverse @ slopes[:, :, None])[:, :, 0]
        steps *= np.minimum(lengths, 0.5 / (np.abs(steps).max(axis=1) + 1e-300))[:, None]
        new_values, new_slopes = evaluate(points + steps)
        with np.errstate(invalid="ignore"):
            gains = new_values - values
        moved = gains >= 1e-4 * (steps * slopes).sum(axis=1)

        changes = slopes - new_slopes
        curvature = (steps * changes).sum(axis=1)
        curved = moved & (curvature > 1e-14)
        weight = (curved / np.where(curved, curvature, 1))[:, None, None]
        left = identity - weight * steps[:, :, None] * changes[:, None, :]
        inverse = left @ inverse @ left.transpose(0, 2, 1) + weight * steps[:, :, None] * steps[:, None, :]

        points += steps * moved[:, None]
        values, slopes = np.where(moved, new_values, values), np.where(moved[:, None], new_slopes, slopes)
        # Where the surface curves upwards BFGS learns nothing, so the step is lengthened instead.
        lengths = np.where(curved, 1, np.minimum(lengths * np.where(moved, 3, 0.3), 1e6))
        idle = np.where(moved & (gains > 1e-7), 0, idle + 1)
        if idle[values >= values.max() - 2].min() >= 8:
            break
    return points.T, values
