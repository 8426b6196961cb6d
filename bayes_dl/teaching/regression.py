"""One straight line, estimated in five ways."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, unknown
from bayes_dl.teaching.counts import points

GRID_POINTS = 41
MOST_STEPS = 20_000
DRAWS = 20_000


def squared_error(x: Array, y: Array, lines: Array) -> Array:
    """SSE = sum of (y - intercept - slope x)^2, for lines whose last axis is (intercept, slope)."""
    return np.asarray(np.square(y - lines[..., :1] - lines[..., 1:] * x).sum(axis=-1))


def _calculus(x: Array, y: Array) -> Array:
    slope = (x - x.mean()) @ y / np.square(x - x.mean()).sum()
    return np.array([[y.mean() - slope * x.mean(), slope]])


def _grid(x: Array, y: Array) -> Array:
    axis = np.linspace(-1, 1, GRID_POINTS)
    lines = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    return np.asarray(lines[np.argsort(-squared_error(x, y, lines))])


def _gradient_descent(x: Array, y: Array) -> Array:
    design = np.column_stack([np.ones_like(x), x])
    # Steps longer than 1 / (largest eigenvalue of X'X) diverge. This one is short enough to converge.
    rate = 0.8 / np.linalg.norm(design, 2) ** 2
    path = [np.zeros(2)]
    for _ in range(MOST_STEPS):
        gradient = -2 * design.T @ (y - design @ path[-1])
        if np.abs(gradient).max() < 1e-6:
            return np.array(path)
        path.append(path[-1] - rate * gradient)
    raise InputError(f"Gradient descent has not arrived after {MOST_STEPS:,} steps. Centre and scale x.")


def _nelder_mead(x: Array, y: Array) -> Array:
    simplex = np.array([[0, 0], [0.1, 0], [0, 0.1]])
    options = {"initial_simplex": simplex, "xatol": 1e-6, "return_all": True}
    result = minimize(
        lambda line: squared_error(x, y, line), simplex[0], method="Nelder-Mead", options=options
    )
    return np.array(result.allvecs)


def _metropolis(x: Array, y: Array, noise: float, rng: np.random.Generator) -> Array:
    design = np.column_stack([np.ones_like(x), x])
    # Proposals follow the valley of the SSE; round ones would mostly hit its walls.
    shape = np.linalg.cholesky(np.linalg.inv(design.T @ design))
    line = np.zeros(2)
    path = []
    error = squared_error(x, y, line)
    for jump in 1.7 * noise * rng.standard_normal((2 * DRAWS, 2)) @ shape.T:
        new_error = squared_error(x, y, line + jump)
        if (new_error - error) / (2 * noise**2) < rng.standard_exponential():
            line = line + jump
            error = new_error
        path.append(line)
    return np.array(path[DRAWS:])


def estimate_line(
    x: ArrayLike, y: ArrayLike, *, method: str = "calculus", noise: float = 0.02, seed: int | None = None
) -> pd.DataFrame:
    """The lines that a method visits in fitting y = intercept + slope x, as rows of intercept, slope and sse.

    The searches start from (0, 0) and are sized for proportions. Their last row is the estimate.

    Args:
        method: "calculus" solves the normal equations. "grid" tries both parameters from -1 to 1 in steps
            of 0.05, and lists the best last. "gradient" and "nelder-mead" walk downhill. "sampling" gives
            Metropolis draws, after warm-up, from the posterior under a flat prior: exp(-SSE / 2 noise^2).
        noise: For "sampling", the standard deviation of y about the line, taken as known.
    """
    x, y = points(x, y)
    if np.ptp(x) == 0:
        raise InputError("A slope needs at least two different values of x.")
    if not noise > 0:
        raise InputError(f"noise must be positive, not {noise!r}.")
    methods: dict[str, Callable[[Array, Array], Array]] = {
        "calculus": _calculus,
        "grid": _grid,
        "gradient": _gradient_descent,
        "nelder-mead": _nelder_mead,
        "sampling": lambda x, y: _metropolis(x, y, noise, np.random.default_rng(seed)),
    }
    if method not in methods:
        raise unknown("method", method, methods)
    lines = methods[method](x, y)
    return pd.DataFrame(lines, columns=["intercept", "slope"]).assign(sse=squared_error(x, y, lines))
