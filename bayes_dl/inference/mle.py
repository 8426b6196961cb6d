"""One participant's maximum likelihood: score a dense set of points, then climb from the best of them."""

from collections.abc import Sequence
from functools import cache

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


def maximise(scorer: Scorer, parameters: Sequence[Parameter]) -> tuple[Array, float]:
    """The estimates and their log-likelihood, for a scorer of one run."""
    box = _Box(parameters)

    def objective(u: Array) -> tuple[Array, Array]:
        value, gradient = scorer.gradient(box.natural(u))
        return value, gradient * box.slope(u)

    points = box.from_cube(_survey(len(parameters)))
    values = np.nan_to_num(scorer.loglik(box.natural(points)), nan=-np.inf)
    # The best of each of many interleaved subsets: good points, but not all from one basin.
    groups = values.reshape(-1, STARTS // 2)
    spread = groups.argmax(axis=0) * groups.shape[1] + np.arange(groups.shape[1])
    others = np.setdiff1d(np.arange(len(values)), spread)
    best = others[np.argsort(-values[others], kind="stable")[: STARTS // 4]]
    starts = points[:, np.concatenate([spread, best, _best_by_face(_survey(len(parameters)), values)])]
    # The slope of sin^2 vanishes on a bound, so a start exactly there could never leave it.
    points, values = climb(objective, starts + 1e-3, iterations=40)
    points, values = climb(
        objective, points[:, np.argsort(-values, kind="stable")[:FINALISTS]], iterations=300
    )
    if not np.isfinite(values.max()):
        raise FloatingPointError("the likelihood is zero or NaN wherever it was tried")
    return _onto_bounds(scorer, box, box.natural(points)[:, values.argmax()], float(values.max()))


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


def _best_by_face(cube: Array, values: Array) -> Array:
    """For each parameter, the best point in each eighth of its range, however poor beside the others."""
    slabs = np.minimum(cube * 8, 7).astype(int)
    return np.array([np.where(row == slab, values, -np.inf).argmax() for row in slabs for slab in range(8)])


def _onto_bounds(scorer: Scorer, box: _Box, estimate: Array, value: float) -> tuple[Array, float]:
    """Put an estimate that has all but reached a bound exactly on it, where that costs nothing."""
    for j in np.flatnonzero(box.bounded):
        for bound in (box.low[j, 0], box.high[j, 0]):
            if abs(estimate[j] - bound) < 1e-4 * box.width[j, 0]:
                moved = np.where(np.arange(len(estimate)) == j, bound, estimate)
                if (there := float(scorer.loglik(moved[:, None])[0])) >= value - TIE:
                    estimate, value = moved, there
    return estimate, value
