"""One participant's posterior and evidence: tempered SMC finds the mass, importance sampling measures it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.priors import IndependentPriors
from bayes_dl.stats.importance import effective_size, log_mean_error, log_mean_exp, resample
from bayes_dl.stats.mixture import Mixture, fit_mixture

type Loglik = Callable[[Array], Array]

PARTICLES_PER_PARAMETER = 256
# The two estimates of the evidence must agree this well, and its error be this small, or the run is redone.
AGREEMENT, TARGET_ERROR = 0.3, 0.02
EFFORTS = (1, 6)


@dataclass(frozen=True)
class Integral:
    draws: Array  # (latent, draw), equally weighted
    log_evidence: float
    error: float
    ess: float
    disagreement: float


def _at(values: Array, positions: Array) -> Array:
    """The values (..., row, particle) at each row's own positions. There need be no axis of rows."""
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
    archive, log_prior, shape = points, prior.log_density(points), values.shape
    for _ in range(steps):
        first, second = rng.integers(shape[-1], size=(2, *shape))
        lengths = np.exp(rng.uniform(math.log(0.15), math.log(2), shape)) / math.sqrt(len(points))
        proposed = points + lengths * (_at(archive, first) - _at(archive, second))
        new_values, new_prior = loglik(proposed), prior.log_density(proposed)
        accept = power * (new_values - values) + new_prior - log_prior > -rng.standard_exponential(shape)
        points, values = np.where(accept, proposed, points), np.where(accept, new_values, values)
        log_prior = np.where(accept, new_prior, log_prior)
    return points, values


def temper(
    loglik: Loglik, prior: Mixture | IndependentPriors, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Particles from the posterior, and a rough log evidence (Del Moral, Doucet & Jasra 2006).

    With a prior for each of several people, each has their own particles and their own steps.
    """
    # A wide first look is cheap, and narrow modes that it misses are hard to find later.
    points = prior.sample(6 * size, rng)
    values = loglik(points)
    if not np.isfinite(values).any(axis=-1).all():
        raise FloatingPointError("the likelihood is zero at every draw from the prior")
    remaining, log_evidence = np.ones((*values.shape[:-1], 1)), np.zeros(values.shape[:-1])
    while remaining.any():
        wanted, step = np.minimum(size, np.isfinite(values).sum(axis=-1)) / 2, remaining
        while (too_far := effective_size(step * values) < wanted).any():
            step = np.where(too_far[..., None], 0.7 * step, step)
        remaining, log_evidence = remaining - step, log_evidence + log_mean_exp(step * values)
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
    """Draws and the log evidence. A run that disagrees with itself, or is imprecise, is redone larger.

    `slack` multiplies both limits, for a caller that needs the evidence less exactly.
    """
    for effort in EFFORTS:
        result = _integrate(likelihood, prior, draws, effort, rng)
        if result.disagreement <= slack * AGREEMENT and result.error <= slack * TARGET_ERROR:
            break
    return result


def _integrate(
    likelihood: LatentLikelihood,
    prior: Mixture | IndependentPriors,
    draws: int,
    effort: int,
    rng: np.random.Generator,
) -> Integral:
    size = PARTICLES_PER_PARAMETER * max(prior.as_normal.means.shape[1], 3) * effort
    # Until the last weights, all this only shapes a proposal.
    loglik, roughly = likelihood.loglik, partial(likelihood.loglik, float32=True)
    particles, rough = temper(roughly, prior, size, rng)
    components = 8 if effort == 1 else 16

    def weigh(score: Loglik, proposal: Mixture, count: int) -> tuple[Array, Array, Array]:
        points = proposal.sample(count, rng)
        values = score(points)
        return points, values, values + prior.log_density(points) - proposal.log_density(points)

    # One round of adaptation picks up tails that the particles under-represent.
    points, _, log_weights = weigh(
        roughly, fit_mixture(particles, components, rng).defended(prior.as_normal), 4 * size
    )
    both = np.hstack([particles, points[:, resample(log_weights, size, rng)]])
    proposal = fit_mixture(both, components, rng).defended(prior.as_normal)
    points, values, log_weights = weigh(loglik, proposal, max(12 * size, 4 * draws))

    kept = resample(log_weights, draws, rng)
    # A few more steps part the duplicates that resampling made.
    sample = _move(loglik, prior, points[:, kept], values[kept], 1, 3, rng)[0] if draws else points[:, :0]
    log_evidence = float(log_mean_exp(log_weights))
    error, ess = float(log_mean_error(log_weights)), float(effective_size(log_weights))
    return Integral(sample, log_evidence, error, ess, abs(log_evidence - float(rough)))
