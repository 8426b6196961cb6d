"""Each participant's maximum likelihood: score a dense set of points, then climb from the best of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.interface import Scorer
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.stats.optimise import Ascent, batched_bfgs


@dataclass(frozen=True)
class SearchSettings:
    """The effort of the search. `tests/reference/` holds the maxima that it must reach on real data."""

    points_per_parameter: int = 1024
    # Half of these are the best of interleaved subsets of the grid, and a quarter the best of the rest.
    starts: int = 128
    # Each parameter's range is cut into so many strata, and each gives one more start.
    strata: int = 8
    # The climbs go on in rounds. Each has so many iterations for each parameter, and leaves so many climbs.
    rounds: tuple[tuple[int, int], ...] = ((4, 64), (4, 24), (6, 8))
    # Those go on in double precision, for up to so many iterations.
    final_iterations: int = 300


SETTINGS = SearchSettings()
# Two log-likelihoods closer than this are the same to any reader.
TIE = 1e-6
# An estimate is tried on a bound if it lies within this share of the parameter's width.
NEAR_BOUND = 1e-4
FLATNESS_POINTS = 9
# Climbs that are this close in log-likelihood are taken to be on the same hill.
SAME_HEIGHT = 1e-3


@cache
def _initial_grid(dim: int) -> Array:
    """Give quasi-random points of the unit cube, by the generalised golden ratio, many at or near its faces.

    Optima often lie at a learning rate of 0.001 or on a bound, where evenly spread points never land.
    The points are the same for every seed, so a participant's maximum is too.
    """
    ratio = np.roots([1, *[0] * (2 * dim - 1), -1, -1]).real.max()
    steps = ratio ** -np.arange(1.0, 2 * dim + 1)
    uniform = (0.5 + np.outer(steps, np.arange(SETTINGS.points_per_parameter * dim))) % 1
    where, kind = np.split(uniform, 2)
    near = 10 ** (-4 * where)
    # Anywhere, near 0, near 1, on 0, or else on 1.
    return np.select([kind < 0.55, kind < 0.75, kind < 0.84, kind < 0.92], [where, near, 1 - near, 0.0], 1.0)


class _Coordinates:
    """Unconstrained coordinates u in which the search moves. They are smooth, and reach every finite bound.

    A parameter with two bounds is low + width sin^2(u), one with a lower bound only is low + width u^2, and
    one with none is width u. Without two bounds, the width is three times the parameter's scale.
    """

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        low, high = np.array([parameter.bounds for parameter in parameters], dtype=float).T[:, :, None]
        scales = np.array([[parameter.scale] for parameter in parameters])
        self.kinds = [np.isfinite(high), np.isfinite(low)]
        self.low = np.where(np.isfinite(low), low, 0)
        self.width = np.where(np.isfinite(high), high - low, 3 * scales)

    def from_cube(self, cube: Array) -> Array:
        """Spread the unit cube over a range, from 0 to 33 scales, or over 6 scales on either side of 0."""
        bounded = [np.arcsin(np.sqrt(cube)), np.sinh(3 * cube) / 3]
        return np.select(self.kinds, bounded, np.sinh(3 * (2 * cube - 1)) / 5)

    def natural(self, u: Array) -> Array:
        return self.with_slope(u)[0]

    def with_slope(self, u: Array, dtype: type = np.float64) -> tuple[Array, Array]:
        """Return the parameters, and their derivatives by u."""
        theta = np.empty(u.shape)
        slopes = np.empty(u.shape)
        for row, own in enumerate(u.astype(dtype)):
            has_high, has_low = (kind[row] for kind in self.kinds)
            if has_high:
                share, slope = np.sin(own) ** 2, np.sin(2 * own)
            elif has_low:
                share, slope = own**2, 2 * own
            else:
                share, slope = own, 1
            theta[row] = self.low[row] + self.width[row] * share
            slopes[row] = self.width[row] * slope
        return theta, slopes


def maximise(scorer: Scorer, parameters: Sequence[Parameter], people: int) -> tuple[Array, Array]:
    """Return the estimates (parameter, participant) and their log-likelihoods. Each is found alone."""
    coordinates = _Coordinates(parameters)
    dim = len(parameters)

    def objective(u: Array, float32: bool) -> tuple[Array, Array]:
        theta, by_u = coordinates.with_slope(u, np.float32 if float32 else np.float64)
        value, gradient = scorer.gradient(theta, float32)
        return value, gradient * by_u

    grid, theta = _grid(tuple(parameters))
    values = scorer.loglik(np.broadcast_to(theta[:, :, None], (*theta.shape, people)), float32=True)
    values = np.ascontiguousarray(np.where(np.isnan(values), -np.inf, values).T)
    # The slope vanishes on a bound, so a start exactly there could never leave it.
    points = grid[:, np.transpose([_starts(own, dim) for own in values])] + 1e-3
    inverse = None
    for per_parameter, kept in SETTINGS.rounds:
        iterations = per_parameter * max(4, dim)
        ascent = batched_bfgs(partial(objective, float32=True), points, iterations, inverse)
        points, _, inverse = _best(ascent, kept)
    ascent = batched_bfgs(partial(objective, float32=False), points, SETTINGS.final_iterations)
    best = ascent.take(ascent.values.argmax(axis=0, keepdims=True))
    return _onto_bounds(scorer, parameters, coordinates.natural(best.points[:, 0]), best.values[0])


@lru_cache(maxsize=16)
def _grid(parameters: tuple[Parameter, ...]) -> tuple[Array, Array]:
    """Return the points that are scored first, as u and as parameters."""
    coordinates = _Coordinates(parameters)
    u = coordinates.from_cube(_initial_grid(len(parameters)))
    return u, coordinates.natural(u)


def _best(ascent: Ascent, count: int) -> Ascent:
    """Keep each person's highest climbs. Those that have reached the same height as another come last."""
    order = np.argsort(-ascent.values, axis=0, kind="stable")
    heights = np.take_along_axis(ascent.values, order, 0)
    repeats = np.zeros(heights.shape, dtype=bool)
    repeats[1:] = heights[1:] > heights[:-1] - SAME_HEIGHT
    return ascent.take(np.take_along_axis(order, np.argsort(repeats, axis=0, kind="stable")[:count], 0))


def _starts(values: Array, dim: int) -> Array:
    """Pick positions in the grid from one person's values there: good points, but not all from one basin."""
    subsets = SETTINGS.starts // 2
    of_subsets = values.reshape(-1, subsets).argmax(axis=0) * subsets + np.arange(subsets)
    rest = values.copy()
    rest[of_subsets] = -np.inf
    of_rest = np.argpartition(-rest, SETTINGS.starts // 4)[: SETTINGS.starts // 4]
    of_strata = [stratum[values[stratum].argmax()] for stratum in _strata(dim)]
    return np.concatenate([of_subsets, of_rest, of_strata])


@cache
def _strata(dim: int) -> list[Array]:
    """List the grid's points in each part of each parameter's range. Each gives a start, however poor."""
    parts = np.minimum(_initial_grid(dim) * SETTINGS.strata, SETTINGS.strata - 1).astype(int)
    return [np.flatnonzero(row == part) for row in parts for part in range(SETTINGS.strata)]


def undetermined(scorer: Scorer, parameters: Sequence[Parameter], estimate: Array) -> Array:
    """Boolean mask (parameter): True where no value changes the likelihood, the others being as estimated.

    Such estimates are only where the search stopped. So it is with loss aversion for someone who met no
    loss, and with every other parameter for someone whose best fit is to choose at random.
    """
    coordinates = _Coordinates(parameters)
    size = len(parameters)
    grid = coordinates.natural(coordinates.from_cube(np.tile(np.linspace(0, 1, FLATNESS_POINTS), (size, 1))))
    # (parameter, the one that moves, point)
    moved = np.where(np.eye(size, dtype=bool)[:, :, None], grid[:, None], estimate[:, None, None])
    change = scorer.loglik(moved.reshape(size, -1)) - scorer.loglik(estimate[:, None])
    return np.asarray((np.abs(change) <= TIE).reshape(size, -1).all(axis=1))


def _onto_bounds(
    scorer: Scorer, parameters: Sequence[Parameter], estimates: Array, values: Array
) -> tuple[Array, Array]:
    """Put an estimate that has all but reached a bound exactly on it, where that costs nothing."""
    widths = _Coordinates(parameters).width[:, 0]
    for row, parameter in enumerate(parameters):
        for bound in filter(np.isfinite, parameter.bounds):
            near = np.abs(estimates[row] - bound) < NEAR_BOUND * widths[row]
            if not near.any():
                continue
            moved = estimates.copy()
            moved[row] = bound
            there = scorer.loglik(moved)
            better = near & (there >= values - TIE)
            estimates = np.where(better, moved, estimates)
            values = np.where(better, there, values)
    return estimates, values
