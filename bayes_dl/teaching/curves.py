"""Models of a probability that changes with x, small enough to integrate by brute force."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.stats import qmc

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, Issue, ResultWarning, Severity, listing
from bayes_dl.stats.importance import effective_size, log_mean_exp
from bayes_dl.teaching.counts import Counts, numbers, points, trial_numbers

# Powers of two, by the number of parameters, keep Sobol points balanced.
PRIOR_POINTS = {1: 2**12, 2: 2**15, 3: 2**17}
SEARCH_POINTS = 2**12
FEWEST_EFFECTIVE_POINTS = 10
SMALLEST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Curve:
    """A probability of a correct answer at each x, with one to three parameters.

    Args:
        name: What tables and legends call it.
        formula: `formula(x, *parameters)`, written with NumPy so that it broadcasts.
        ranges: (low, high) by parameter, in the formula's order. The prior is uniform over them.
    """

    name: str
    formula: Callable[..., Array]
    ranges: Mapping[str, tuple[float, float]]

    def __post_init__(self) -> None:
        if len(self.ranges) not in PRIOR_POINTS:
            raise InputError(f"A curve has one to three parameters, not {len(self.ranges)}.")
        for name, bounds in self.ranges.items():
            if len(numbers(f"The range of {name}", bounds)) != 2 or bounds[0] >= bounds[1]:
                raise InputError(f"The range of {name} must be (low, high), not {bounds!r}.")

    def predict(self, x: ArrayLike, parameters: Mapping[str, float]) -> Array:
        """The probability at each x."""
        if set(parameters) != set(self.ranges):
            raise InputError(f"{self.name} takes {listing(self.ranges)}, not {listing(parameters)}.")
        return probabilities(self, numbers("x", x), np.array([parameters[name] for name in self.ranges]))

    def simulate(
        self,
        x: ArrayLike,
        parameters: Mapping[str, float],
        *,
        n_trials: ArrayLike,
        seed: int | np.random.Generator | None = None,
    ) -> Counts:
        """Binomial counts at each x. Pass one generator as `seed` to draw many data sets."""
        chance = self.predict(x, parameters)
        trials = trial_numbers(n_trials, len(chance))
        return Counts(x, np.random.default_rng(seed).binomial(trials, chance), trials)

    def loglik(self, counts: Counts, parameters: Mapping[str, float]) -> float:
        """ln p of the answers in the order given, so with no binomial coefficient."""
        return float(loglik_by_x(counts, self.predict(counts.x, parameters)).sum())

    def least_squares(self, x: ArrayLike, y: ArrayLike) -> dict[str, float]:
        """The parameters, within their ranges, with the smallest sum of squared errors."""
        at, observed = points(x, y)
        return _minimise(self, at, lambda chance: np.square(chance - observed).sum(axis=-1))

    def maximum_likelihood(self, counts: Counts) -> dict[str, float]:
        """The parameters, within their ranges, that make the counts most probable."""
        return _minimise(self, counts.x, lambda chance: -loglik_by_x(counts, chance).sum(axis=-1))

    def log_evidence(self, counts: Counts) -> float:
        """ln of the marginal likelihood: the mean likelihood over points that fill the prior evenly."""
        return float(log_mean_exp(weigh_prior(self, counts)[1]))

    def log_volume(self, x: ArrayLike, *, n_trials: ArrayLike = 1) -> float:
        """ln of the integral of sqrt(det I) over the ranges: the term of MDL that measures flexibility.

        I is the Fisher information of one trial: the mean over trials of grad p grad p' / (p (1 - p)).
        So only the ratios of `n_trials` matter. With fewer distinct x than parameters I is singular: NaN.
        """
        at = numbers("x", x)
        theta = prior_points(self)
        widths = np.ptp(_bounds(self), axis=0)
        trials = trial_numbers(n_trials, len(at))
        if len(np.unique(at)) < len(widths):
            return np.nan
        steps = 1e-6 * widths
        central_differences = [
            probabilities(self, at, theta + step) - probabilities(self, at, theta - step)
            for step in np.diag(steps)
        ]
        slopes = np.stack(central_differences, axis=-1) / (2 * steps)
        chance = probabilities(self, at, theta)
        weights = trials / trials.sum() / (chance * (1 - chance))
        information = (slopes * weights[..., None]).transpose(0, 2, 1) @ slopes
        return float(np.log(np.sqrt(np.abs(np.linalg.det(information))).mean() * widths.prod()))


def _bounds(curve: Curve) -> Array:
    """Return the parameters' lower bounds in row 0, and their upper bounds in row 1."""
    return np.array(list(curve.ranges.values()), dtype=float).T


@cache
def _unit_points(dim: int) -> Array:
    """Sobol points, moved to the middles of their cells. In one dimension this is the midpoint rule."""
    size = PRIOR_POINTS[dim]
    return np.asarray(qmc.Sobol(dim, scramble=False).random(size) + 0.5 / size)


def prior_points(curve: Curve) -> Array:
    """Return an array (point, parameter) of points that fill the ranges evenly."""
    low, high = _bounds(curve)
    return np.asarray(low + (high - low) * _unit_points(len(low)))


def probabilities(curve: Curve, x: Array, theta: Array) -> Array:
    """Return the probability at each x, as (..., x), for parameters whose shape is (..., parameter).

    It is kept just inside 0 to 1, so that no answer is impossible.
    """
    chance = curve.formula(x, *theta.T[..., None]) + np.zeros_like(x)
    return np.asarray(np.clip(chance, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))


def loglik_by_x(counts: Counts, chance: Array) -> Array:
    """Return the log-likelihood of the answers at each x, for probabilities whose last axis is x."""
    return np.asarray(
        counts.correct * np.log(chance) + (counts.n_trials - counts.correct) * np.log1p(-chance)
    )


def weigh_prior(curve: Curve, counts: Counts) -> tuple[Array, Array]:
    """Return the probabilities (point, x) at the prior's points, and each point's log-likelihood."""
    chance = probabilities(curve, counts.x, prior_points(curve))
    loglik = loglik_by_x(counts, chance).sum(axis=-1)
    if effective_size(loglik) < FEWEST_EFFECTIVE_POINTS:
        text = (
            "The posterior is too narrow for the grid, so integrals over it are rough. "
            "Narrow the ranges or use fewer trials."
        )
        issue = Issue("grid_too_coarse", Severity.WARNING, text, models=(curve.name,))
        warnings.warn(str(issue), ResultWarning, stacklevel=3)
    return chance, loglik


def _minimise(curve: Curve, x: Array, loss: Callable[[Array], Array]) -> dict[str, float]:
    """A coarse look at the whole range finds the deepest valley, and a local search finds its floor."""
    starts = prior_points(curve)[:SEARCH_POINTS]
    result = minimize(
        lambda theta: loss(probabilities(curve, x, theta)),
        starts[loss(probabilities(curve, x, starts)).argmin()],
        method="L-BFGS-B",
        bounds=_bounds(curve).T,
        options={"ftol": 1e-12, "gtol": 1e-7},
    )
    return dict(zip(curve.ranges, result.x.tolist(), strict=True))
