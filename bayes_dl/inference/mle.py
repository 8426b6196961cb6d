"""Each participant's maximum likelihood: score a dense set of points, then climb from the best of them."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.interface import Scorer
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.stats.optimise import climb

POINTS_PER_PARAMETER = 4096
STARTS, FINALISTS = 128, 16
# Two log-likelihoods closer than this are the same to any reader.
TIE = 1e-6
FLATNESS_POINTS = 9


@cache
def _survey(dim: int) -> Array:
    """Quasi-random points of the unit cube, by the generalised golden ratio, many at or near its faces.

    Optima often lie at a learning rate of 0.001 or on a bound, where evenly spread points never land.
    The points are the same for every seed, so a participant's maximum is too.
    """
    ratio = np.roots([1, *[0] * (2 * dim - 1), -1, -1]).real.max()
    steps = ratio ** -np.arange(1.0, 2 * dim + 1)
    where, kind = np.split((0.5 + np.outer(steps, np.arange(POINTS_PER_PARAMETER * dim))) % 1, 2)
    near = 10 ** (-4 * where)
    return np.select([kind < 0.55, kind < 0.75, kind < 0.84, kind < 0.92], [where, near, 1 - near, 0.0], 1.0)


class _Box:
    """low + width sin^2(u) for a bounded parameter, which is smooth and reaches both bounds; else width u."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.bounded = np.array([[p.range is not None] for p in parameters])
        self.low, self.high = np.array([p.range or (0, 3 * p.scale) for p in parameters]).T[:, :, None]
        self.width = self.high - self.low

    def from_cube(self, cube: Array) -> Array:
        return np.where(self.bounded, np.arcsin(np.sqrt(cube)), np.sinh(3 * (2 * cube - 1)) / 5)

    def natural(self, u: Array) -> Array:
        return np.asarray(self.low + self.width * np.where(self.bounded, np.sin(u) ** 2, u))

    def slope(self, u: Array) -> Array:
        return np.asarray(self.width * np.where(self.bounded, np.sin(2 * u), 1))


def maximise(scorer: Scorer, parameters: Sequence[Parameter], people: int) -> tuple[Array, Array]:
    """The estimates (parameter, participant) and their log-likelihoods. Nobody's depend on the others."""
    box, dim = _Box(parameters), len(parameters)

    def objective(u: Array, rough: bool) -> tuple[Array, Array]:
        flat = u.reshape(dim, -1)
        value, gradient = scorer.gradient(box.natural(flat).reshape(u.shape), rough)
        return value, gradient * box.slope(flat).reshape(u.shape)

    points = box.from_cube(_survey(dim))
    values = scorer.loglik(box.natural(points)[:, :, None].repeat(people, axis=2), rough=True)
    starts = points[:, np.transpose([_starts(own, dim) for own in np.nan_to_num(values.T, nan=-np.inf)])]
    # The slope of sin^2 vanishes on a bound, so a start exactly there could never leave it.
    points, values = climb(partial(objective, rough=True), starts + 1e-3, iterations=10 * max(4, dim))
    finalists = np.take_along_axis(points, np.argsort(-values, axis=0, kind="stable")[None, :FINALISTS], 1)
    points, values = climb(partial(objective, rough=False), finalists, iterations=300)
    best = points[:, values.argmax(axis=0), np.arange(people)]
    return _onto_bounds(scorer, box, box.natural(best), values.max(axis=0))


def _starts(values: Array, dim: int) -> Array:
    """Positions in the survey: good points, but not all from one basin."""
    # The best of each of many interleaved subsets, and then the best of the rest.
    groups, rest = values.reshape(-1, STARTS // 2), values.copy()
    spread = groups.argmax(axis=0) * groups.shape[1] + np.arange(groups.shape[1])
    rest[spread] = -np.inf
    best = np.argpartition(-rest, STARTS // 4)[: STARTS // 4]
    return np.concatenate([spread, best, [slab[values[slab].argmax()] for slab in _slabs(dim)]])


@cache
def _slabs(dim: int) -> list[Array]:
    """For each parameter, the points in each eighth of its range. Each gives a start, however poor."""
    eighths = np.minimum(_survey(dim) * 8, 7).astype(int)
    return [np.flatnonzero(row == eighth) for row in eighths for eighth in range(8)]


def undetermined(scorer: Scorer, parameters: Sequence[Parameter], estimate: Array) -> Array:
    """Which parameters can take any value without changing the likelihood, the others staying as estimated.

    Their estimates are only where the search stopped. So it is with loss aversion for someone who met no
    loss, and with every other parameter for someone whose best fit is to choose at random.
    """
    box, size = _Box(parameters), len(parameters)
    grid = box.natural(box.from_cube(np.tile(np.linspace(0, 1, FLATNESS_POINTS), (size, 1))))
    # (parameter, the one that moves, point)
    moved = np.where(np.eye(size, dtype=bool)[:, :, None], grid[:, None], estimate[:, None, None])
    change = scorer.loglik(moved.reshape(size, -1)) - scorer.loglik(estimate[:, None])
    return np.asarray((np.abs(change) <= TIE).reshape(size, -1).all(axis=1))


def _onto_bounds(scorer: Scorer, box: _Box, estimates: Array, values: Array) -> tuple[Array, Array]:
    """Put an estimate that has all but reached a bound exactly on it, where that costs nothing."""
    for j in np.flatnonzero(box.bounded):
        for bound in (box.low[j, 0], box.high[j, 0]):
            moved = estimates.copy()
            moved[j] = bound
            there = scorer.loglik(moved)
            better = (np.abs(estimates[j] - bound) < 1e-4 * box.width[j, 0]) & (there >= values - TIE)
            estimates, values = np.where(better, moved, estimates), np.where(better, there, values)
    return estimates, values
