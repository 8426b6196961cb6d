"""Adaptive importance sampling (Cappé et al. 2008), for one target density or for many at once.

Points are drawn from a proposal q and weighted by target / q. Where the weights are too uneven, a mixture of
normals is fitted to the weighted points and becomes the next proposal. Every round draws new points, so the
errors of one round do not pass to the next.

Points are (dim, ..., point) and log weights (..., point). The axes between hold separate targets, such as
each person's posterior.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.stats.importance import effective_size, log_mean_error, log_mean_exp, normalised, resample
from bayes_dl.stats.mixture import Mixture, fit_mixture

# The unnormalised log density (..., point) at points (dim, ..., point).
type LogDensity = Callable[[Array], Array]
# The same for some of many targets. It takes points (dim, target, point) and those targets' positions.
type LogDensities = Callable[[Array, Array], Array]


@dataclass(frozen=True, kw_only=True)
class ImportanceSettings:
    """How a proposal is fitted, and how long sampling goes on.

    Attributes:
        components: The most normals in a proposal. One is fitted from the weighted moments, without EM.
        sweeps: Iterations of EM.
        fitted_points: EM sees so many points, resampled by their weights.
        fitting_ess: Weights are flattened until their effective size is this, and `fitting_ess_per_dim`
            more for each dimension. A fit to fewer points would collapse onto them.
        flattening: The power that the weights are raised to in each step of flattening.
        widening: The factor on the SDs of the fitted normals.
        points: Points drawn in each round, or `points_per_dim` for each dimension if that is more.
        wanted_ess: A target is done when its weights have this effective size.
        most_rounds: After so many new proposals a target is left as it is. Its `ess` shows that.
    """

    components: int = 4
    sweeps: int = 12
    fitted_points: int = 1024
    fitting_ess: float = 0
    fitting_ess_per_dim: float = 16
    flattening: float = 0.7
    widening: float = 1.0
    points: int = 2048
    points_per_dim: int = 0
    wanted_ess: float = 500
    most_rounds: int = 6

    def points_in(self, dim: int) -> int:
        """Return the number of points in a round, for a target of this dimension."""
        return max(self.points, self.points_per_dim * dim)


@dataclass(frozen=True, eq=False)
class WeightedPoints:
    """An importance sample. Its log weights are ln(target / proposal), and are not normalised."""

    points: Array  # (dim, ..., point)
    log_weights: Array  # (..., point)

    @classmethod
    def equal(cls, points: Array) -> Self:
        """Wrap draws that already come from the target, as those of a Markov chain do."""
        return cls(points, np.zeros(points.shape[1:]))

    @classmethod
    def drawn(cls, log_target: LogDensity, proposal: Mixture, size: int, rng: np.random.Generator) -> Self:
        """Draw so many points from the proposal, and weigh them."""
        points = proposal.sample(size, rng)
        return cls(points, log_target(points) - proposal.log_density(points))

    @property
    def log_integral(self) -> Array:
        """The log of the target's integral. Where the target is prior times likelihood, the log evidence."""
        return log_mean_exp(self.log_weights)

    @property
    def log_integral_error(self) -> Array:
        """The Monte Carlo standard error of `log_integral`."""
        return log_mean_error(self.log_weights)

    @property
    def has_weight(self) -> Array:
        """Whether the target is above zero at any of its points."""
        return np.asarray(np.isfinite(self.log_weights).any(axis=-1))

    @property
    def ess(self) -> Array:
        """The effective number of points, which is 0 where none has any weight."""
        has_weight = self.has_weight
        sizes = np.zeros(has_weight.shape)
        sizes[has_weight] = effective_size(self.log_weights[has_weight])
        return sizes

    @property
    def mean(self) -> Array:
        """The target's mean (dim, ...)."""
        return np.asarray((self.points * normalised(self.log_weights)).sum(axis=-1))

    @property
    def variance(self) -> Array:
        """The target's variance (dim, ...), without the bias of a small effective size."""
        weights = normalised(self.log_weights)
        spread = (np.square(self.points - self.mean[..., None]) * weights).sum(axis=-1)
        return np.asarray(spread / (1 - np.square(weights).sum(axis=-1)).clip(0.1))

    def resampled(self, size: int, rng: np.random.Generator) -> Array:
        """Return equally weighted draws (dim, ..., draw)."""
        return np.take_along_axis(self.points, resample(self.log_weights, size, rng)[None], axis=-1)

    def take(self, targets: Array | int) -> Self:
        """Return the sample of some of the targets, or of one."""
        return type(self)(self.points[:, targets], self.log_weights[targets])

    def halves(self) -> tuple[Self, Self]:
        """Return two samples of the same targets, whose errors are independent."""
        even = type(self)(self.points[..., 0::2], self.log_weights[..., 0::2])
        odd = type(self)(self.points[..., 1::2], self.log_weights[..., 1::2])
        return even, odd


def adapt_proposal(
    sample: WeightedPoints, fallback: Mixture | None, settings: ImportanceSettings, rng: np.random.Generator
) -> Mixture:
    """Fit a proposal to each target's weighted points. Every target must have a point with weight.

    Args:
        fallback: A distribution that covers the targets, usually their prior: one for all, or one for each.
            The proposal then has heavier tails and a share of it, which bounds the weights.
    """
    flattened = _flattened(sample, settings)
    if settings.components == 1:
        fitted = _weighted_normal(flattened)
    else:
        is_weighted = sample.log_weights.any()
        points = flattened.resampled(settings.fitted_points, rng) if is_weighted else sample.points
        fitted = fit_mixture(points, settings.components, rng, settings.sweeps)
    fitted = fitted.widened(settings.widening)
    return fitted if fallback is None else fitted.defended(fallback)


def sample_many(
    log_targets: LogDensities,
    start: WeightedPoints,
    fallback: Mixture,
    settings: ImportanceSettings,
    rng: np.random.Generator,
) -> WeightedPoints:
    """Adapt and draw again, until every target's sample is good enough. Each target stops on its own.

    A sample that happens to hit the target well is the likelier to be kept. That raises `log_integral`, by
    about a third of its error where the effective size is near `wanted_ess`. If that matters, as in a sum
    over many targets, draw once more from `adapt_proposal`.

    Args:
        start: A first sample (dim, target, point), usually of the prior, weighted by the likelihood. With
            several targets it has as many points as a round. A target that is zero at all of them keeps it.
        fallback: As for `adapt_proposal`, and one for all targets.
    """
    sample = WeightedPoints(start.points.copy(), start.log_weights.copy())
    size = settings.points_in(fallback.dim)
    pending = np.flatnonzero(sample.has_weight)
    for _ in range(settings.most_rounds):
        pending = pending[effective_size(sample.log_weights[pending]) < settings.wanted_ess]
        if not pending.size:
            break
        proposal = adapt_proposal(sample.take(pending), fallback, settings, rng)
        points = proposal.sample(size, rng)
        new = WeightedPoints(points, log_targets(points, pending) - proposal.log_density(points))

        # A round that misses the target altogether says less than the one before it.
        found = new.has_weight
        if found.sum() == len(sample.log_weights):
            sample = new
        elif found.any():
            sample.points[:, pending[found]] = new.points[:, found]
            sample.log_weights[pending[found]] = new.log_weights[found]
    return sample


def sample_one(
    log_target: LogDensity,
    start: WeightedPoints,
    fallback: Mixture,
    settings: ImportanceSettings,
    rng: np.random.Generator,
) -> WeightedPoints:
    """Do as `sample_many` for a single target, whose points are (dim, point)."""

    def log_targets(points: Array, _: Array) -> Array:
        return log_target(points[:, 0])[None]

    batch_of_one = WeightedPoints(start.points[:, None], start.log_weights[None])
    return sample_many(log_targets, batch_of_one, fallback, settings, rng).take(0)


def _flattened(sample: WeightedPoints, settings: ImportanceSettings) -> WeightedPoints:
    """Raise the weights to a power below 1, where a few points hold nearly all of them.

    A proposal that is fitted to the result moves part of the way to the target, as in tempering.
    """
    log_weights = sample.log_weights.reshape(-1, sample.log_weights.shape[-1]).copy()
    wanted = settings.fitting_ess + settings.fitting_ess_per_dim * len(sample.points)
    # No power gives weight to a point that has none.
    needed = np.minimum(wanted, np.isfinite(log_weights).sum(axis=-1) / 4)
    uneven = np.flatnonzero(effective_size(log_weights) < needed)
    while uneven.size:
        log_weights[uneven] *= settings.flattening
        uneven = uneven[effective_size(log_weights[uneven]) < needed[uneven]]
    return WeightedPoints(sample.points, log_weights.reshape(sample.log_weights.shape))


def _weighted_normal(sample: WeightedPoints) -> Mixture:
    """Return the normal with each target's weighted mean and covariance."""
    points = np.moveaxis(sample.points, 0, -2)  # (..., dim, point)
    weights = normalised(sample.log_weights)[..., None]
    mean = points @ weights
    deviations = points - mean
    covariance = deviations @ (deviations.swapaxes(-1, -2) * weights)
    # The ridge keeps it positive definite where fewer points than dimensions have weight.
    covariance += 1e-8 * np.eye(len(sample.points))
    return Mixture(np.ones((*mean.shape[:-2], 1)), mean.swapaxes(-1, -2), covariance[..., None, :, :])
