"""One participant's posterior and evidence: tempered SMC finds the mass, importance sampling measures it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.priors import IndependentPriors
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, adapt_proposal
from bayes_dl.stats.importance import effective_size, log_mean_exp, resample
from bayes_dl.stats.mixture import Mixture

type Loglik = Callable[[Array], Array]


@dataclass(frozen=True)
class SmcSettings:
    """The effort for one person. `tests/reference/` holds the evidences that it must reach on real data."""

    particles_per_parameter: int = 192
    # The two estimates of the evidence must agree so well, and its error be this small, or it is redone.
    agreement: float = 0.3
    target_error: float = 0.02
    # For the first run and for that second one: the multiple of the particles, and the normals in a proposal.
    efforts: tuple[tuple[int, int], ...] = ((1, 8), (6, 16))
    # A second run whose error is still above this has met a rare, huge weight. It is redone once more.
    tolerated_error: float = 0.05
    last_effort: tuple[int, int] = (16, 16)
    # Iterations of EM for a proposal.
    sweeps: int = 7
    # The last round has the points that would give this error, within these multiples of the particles.
    planned_error: float = 0.012
    last_round: tuple[int, int] = (8, 32)
    # Resampled draws are moved on if a smaller share of them than this is distinct.
    distinct_share: float = 0.9


SETTINGS = SmcSettings()


@dataclass(frozen=True)
class Integral:
    """One person's posterior and evidence. `disagreement` is how far tempering's own estimate is from it."""

    draws: Array  # (latent, draw), equally weighted
    log_evidence: float
    error: float
    ess: float
    disagreement: float
    invalid_share: float = 0.0  # of the prior


def _at(values: Array, positions: Array) -> Array:
    """Take the values (..., row, particle) at each row's own positions. There need be no axis of rows."""
    rows = np.arange(math.prod(positions.shape[:-1])).reshape(*positions.shape[:-1], 1)
    flat = values.reshape(*values.shape[: -positions.ndim], -1)
    return flat.take(positions + rows * values.shape[-1], axis=-1)


def _move(
    loglik: Loglik,
    prior: Mixture | IndependentPriors,
    points: Array,
    values: Array,
    power: Array | float,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Differential evolution (ter Braak 2006): differences of particles have the posterior's shape."""
    log_prior = prior.log_density(points)
    # The pairs come from the particles as they are now, so all steps can be drawn at once.
    shape = (*values.shape[:-1], steps * values.shape[-1])
    first, second = rng.integers(values.shape[-1], size=(2, *shape))
    lengths = np.exp(rng.uniform(math.log(0.15), math.log(2), shape)) / math.sqrt(len(points))
    jumps = (lengths * (_at(points, first) - _at(points, second))).reshape(*points.shape[:-1], steps, -1)
    thresholds = -rng.standard_exponential((steps, *values.shape))
    for step in range(steps):
        proposed = points + jumps[..., step, :]
        new_values = loglik(proposed)
        new_prior = prior.log_density(proposed)
        accept = power * (new_values - values) + new_prior - log_prior > thresholds[step]
        points = np.where(accept, proposed, points)
        values = np.where(accept, new_values, values)
        log_prior = np.where(accept, new_prior, log_prior)
    return points, values


def _next_step(values: Array, remaining: Array, size: int) -> Array:
    """Find about the largest power of the likelihood that leaves half of `size` points effective."""
    wanted = np.minimum(size, np.isfinite(values).sum(axis=-1)) / 2
    # A longer step than this would leave only a part of the best points with any weight.
    best = np.partition(values, -(size // 2), axis=-1)[..., -(size // 2) :]
    gap = best.max(axis=-1, keepdims=True) - best[..., :1]
    step = np.minimum(remaining, 8 / np.where(np.isfinite(gap), gap + 1e-9, 1e-9))
    too_far = effective_size(step * values) < wanted
    while too_far.any():
        step = np.where(too_far[..., None], 0.7 * step, step)
        too_far = effective_size(step * values) < wanted
    return np.asarray(step)


def temper(
    loglik: Loglik, prior: Mixture | IndependentPriors, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return particles from the posterior, and a first log evidence (Del Moral, Doucet & Jasra 2006).

    With a prior for each of several people, each has their own particles and their own steps.
    """
    # A wide first look is cheap, and narrow modes that it misses are hard to find later.
    points = prior.sample(6 * size, rng)
    values = loglik(points)
    if not np.isfinite(values).any(axis=-1).all():
        raise FloatingPointError("the likelihood is zero at every draw from the prior")
    remaining = np.ones((*values.shape[:-1], 1))
    log_evidence = np.zeros(values.shape[:-1])
    while remaining.any():
        step = _next_step(values, remaining, size)
        remaining = remaining - step
        log_evidence = log_evidence + log_mean_exp(step * values)
        kept = resample(step * values, size, rng)
        points, values = _move(
            loglik, prior, _at(points, kept), _at(values, kept), 1 - remaining, 2 + len(points), rng
        )
    return points, log_evidence


def integrate(
    likelihood: LatentLikelihood,
    prior: Mixture | IndependentPriors,
    draws: int,
    rng: np.random.Generator,
    slack: float = 1,
) -> Integral:
    """Draw from the posterior and measure the evidence. An inconsistent or imprecise run is redone larger.

    `slack` multiplies the limits, for a caller that needs the evidence less exactly.
    """
    for effort, components in SETTINGS.efforts:
        result = _integrate(likelihood, prior, draws, effort, components, rng)
        if (
            result.disagreement <= slack * SETTINGS.agreement
            and result.error <= slack * SETTINGS.target_error
        ):
            break
    if result.error > slack * SETTINGS.tolerated_error:
        return _integrate(likelihood, prior, draws, *SETTINGS.last_effort, rng)
    return result


def _integrate(
    likelihood: LatentLikelihood,
    prior: Mixture | IndependentPriors,
    draws: int,
    effort: int,
    components: int,
    rng: np.random.Generator,
) -> Integral:
    size = SETTINGS.particles_per_parameter * max(prior.as_normal.means.shape[1], 3) * effort
    # Until the last weights, all this only shapes a proposal.
    loglik = likelihood.loglik
    float32_loglik = partial(likelihood.loglik, float32=True)
    particles, by_tempering = temper(float32_loglik, prior, size, rng)

    def proposal_from(draws: Array) -> Mixture:
        settings = ImportanceSettings(components=components, sweeps=SETTINGS.sweeps)
        return adapt_proposal(WeightedPoints.equal(draws), prior.as_normal, settings, rng)

    # One round of adaptation picks up tails that the particles under-represent.
    first = WeightedPoints.drawn(
        lambda points: float32_loglik(points) + prior.log_density(points),
        proposal_from(particles),
        4 * size,
        rng,
    )
    proposal = proposal_from(np.hstack([particles, first.resampled(size, rng)]))
    # The last round keeps its log-likelihoods, which the moves below start from.
    wanted = 4 * size * float(first.log_integral_error / SETTINGS.planned_error) ** 2
    fewest, most = SETTINGS.last_round
    points = proposal.sample(int(max(np.clip(wanted, fewest * size, most * size), 4 * draws)), rng)
    values = loglik(points)
    last = WeightedPoints(points, values + prior.log_density(points) - proposal.log_density(points))

    kept = resample(last.log_weights, draws, rng)
    sample = points[:, kept]
    if len(np.unique(kept)) < SETTINGS.distinct_share * draws:
        # A few more steps part the duplicates that resampling made.
        sample = _move(loglik, prior, sample, values[kept], 1, 3, rng)[0]
    log_evidence = float(last.log_integral)
    disagreement = abs(log_evidence - float(by_tempering))
    return Integral(sample, log_evidence, float(last.log_integral_error), float(last.ess), disagreement)
