"""Priors as numbers, for the samplers that work on arrays.

The default families have closed forms here, so that a default fit never imports PyMC. Any other density is
PyMC's own `logp`, compiled once.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.cache import compile_with_fallback
from bayes_dl.modelling.prior import Prior, reference_draws
from bayes_dl.stats.mixture import Mixture

LOG_ROOT_TAU = math.log(math.tau) / 2


class Standard(NamedTuple):
    """ln p(u) = constant - squares * u^2 / 2 - tails * ln(1 + u^2), from low to high.

    A beta distribution adds edges * ln(u (1 - u)).
    """

    constant: float
    squares: float
    tails: float
    low: float
    high: float
    quantile: Callable[[Any], Any]
    edges: float = 0


NORMAL = Standard(-LOG_ROOT_TAU, 1, 0, -math.inf, math.inf, special.ndtri)
HALF_NORMAL = Standard(math.log(2) - LOG_ROOT_TAU, 1, 0, 0, math.inf, lambda p: -special.ndtri((1 - p) / 2))
HALF_CAUCHY = Standard(math.log(2 / math.pi), 0, 1, 0, math.inf, lambda p: np.tan(p * math.pi / 2))
UNIFORM = Standard(0, 0, 0, 0, 1, lambda p: p)


def _symmetric_beta(shape: float) -> Standard:
    quantile = partial(special.betaincinv, shape, shape)
    return Standard(-special.betaln(shape, shape), 0, 0, 0, 1, quantile, shape - 1)


# From PyMC's arguments to a standard form, its location and its scale.
CLOSED_FORMS: dict[str, Callable[..., tuple[Standard, float, float]]] = {
    "Normal": lambda mu, sigma: (NORMAL, mu, sigma),
    "HalfNormal": lambda sigma: (HALF_NORMAL, 0, sigma),
    "HalfCauchy": lambda beta: (HALF_CAUCHY, 0, beta),
    "Uniform": lambda lower, upper: (UNIFORM, lower, upper - lower),
    "Beta": lambda alpha, beta: (_symmetric_beta(alpha), 0, 1),
}


@cache
def _closed_form(prior: Prior) -> tuple[Standard, float, float] | None:
    lopsided = prior.family == "Beta" and prior.arguments["alpha"] != prior.arguments["beta"]
    if prior.family not in CLOSED_FORMS or lopsided:
        return None
    standard, location, scale = CLOSED_FORMS[prior.family](**prior.arguments)
    return standard, prior.shift + prior.stretch * location, prior.stretch * scale


@cache
def _compiled_log_density(prior: Prior) -> Callable[[Array], Array]:
    import pymc as pm
    import pytensor

    def compile_graph() -> Any:
        values = pytensor.tensor.dvector()
        # The bare numba function is quicker to call than PyTensor's wrapper, and safe in threads.
        function = pytensor.function([values], [pm.logp(prior.distribution(), values)], mode="NUMBA")
        function(np.ones(1))
        return function.vm.jit_fn

    compiled = compile_with_fallback(compile_graph)
    return lambda values: compiled(values.ravel())[0].reshape(values.shape)


def quantile(prior: Prior, shares: Any) -> Any:
    """Return quantiles: exact ones for a closed form, and otherwise those of a few thousand draws."""
    closed = _closed_form(prior)
    if closed:
        standard, location, scale = closed
        return location + scale * standard.quantile(np.asarray(shares))
    return np.quantile(reference_draws(prior), shares)


def centre_and_sd(prior: Prior) -> tuple[float, float]:
    """Return the mean and SD of the normal with the same median, and the same width of its central 95%."""
    closed = _closed_form(prior)
    if closed and closed[0] is NORMAL:
        return closed[1:]
    lower, median, upper = quantile(prior, [0.025, 0.5, 0.975])
    return float(median), float((upper - lower) / (2 * special.ndtri(0.975)))


class IndependentPriors:
    """One prior for each row of the points, which are (row, point)."""

    def __init__(self, priors: Sequence[Prior]) -> None:
        self.priors = list(priors)
        self.all_normal = all(prior.family == "Normal" for prior in priors)
        forms = [_closed_form(prior) or (NORMAL, 0, 1) for prior in priors]
        standards = [standard for standard, _, _ in forms]

        def column(values: Iterable[float]) -> Array:
            return np.array(list(values), dtype=float)[:, None]

        self._location = column(location for _, location, _ in forms)
        self._scale = column(scale for _, _, scale in forms)
        self._constant = column(standard.constant for standard in standards) - np.log(self._scale)
        self._squares = column(standard.squares for standard in standards)
        self._tails = column(standard.tails for standard in standards)
        self._any_tails = self._tails.any()
        self._low = column(standard.low for standard in standards)
        self._high = column(standard.high for standard in standards)
        edges = column(standard.edges for standard in standards)
        self._betas = np.flatnonzero(edges)
        self._edges = edges[self._betas]
        # The rows of each prior that has no closed form here.
        self._by_pymc = {
            prior: np.flatnonzero([other == prior for other in priors])
            for prior in priors
            if not _closed_form(prior)
        }

    def __len__(self) -> int:
        return len(self.priors)

    @cached_property
    def centres_and_sds(self) -> Array:
        """Each row's `centre_and_sd`, as (2, row, 1)."""
        return np.array([centre_and_sd(prior) for prior in self.priors]).T[:, :, None]

    @cached_property
    def as_normal(self) -> Mixture:
        """The normal approximation, for proposals."""
        return Mixture.independent(*self.centres_and_sds[:, :, 0])

    def terms(self, points: Array) -> Array:
        """Return each row's log density."""
        u = (points - self._location) / self._scale
        terms = self._constant - self._squares / 2 * u * u
        if self._any_tails:
            terms -= self._tails * np.log1p(u * u)
        if self._betas.size:
            terms[self._betas] += special.xlogy(self._edges, u[self._betas] * (1 - u[self._betas]))
        if not self.all_normal:
            terms[(u < self._low) | (u > self._high)] = -np.inf
        for prior, rows in self._by_pymc.items():
            terms[rows] = _compiled_log_density(prior)(points[rows])
        return np.asarray(terms)

    def log_density(self, points: Array) -> Array:
        return np.asarray(self.terms(points).sum(axis=0))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        points = self.as_normal.sample(size, rng)
        for row, prior in enumerate(self.priors):
            if prior in self._by_pymc:
                points[row] = prior.draw(size, rng)
            elif prior.family != "Normal":
                points[row] = quantile(prior, rng.random(size))
        return points
