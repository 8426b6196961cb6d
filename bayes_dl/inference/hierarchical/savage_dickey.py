"""Each effect's Bayes factor: its prior density at zero over its posterior density there (Dickey 1971).

Given eta and the scales, the coefficients have a normal likelihood. So each draw gives a conditional density
at zero, and their mean is the posterior density there, with no smoothing of draws.
"""

import math

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.population import Population
from bayes_dl.engine.priors import LOG_ROOT_TAU, IndependentPriors
from bayes_dl.errors import Issue, Severity
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.record import FitRecord
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import log_mean_exp

# Points per draw from each of two proposals, where a prior is not normal.
POINTS = 128
# A Bayes factor whose log has a larger Monte Carlo error than this is imprecise.
IMPRECISE_ERROR = 0.3
# An imprecise factor is called large if it is still above this, two errors down.
LARGE_FACTOR = 10


def log_bayes_factors(record: FitRecord) -> tuple[Estimate, ...]:
    """Give the log Bayes factor in favour of each of the population's effects, which are whole terms."""
    population = record.problem.population
    if record.effect_log_density_at_zero is None:
        by_hand = _undefined("No Bayes factor is given for a model that was extended by hand.")
        return (by_hand,) * len(population.effects)
    log_priors = population.log_prior_terms(np.zeros((population.entries, 1)))
    return tuple(
        log_bayes_factor(float(log_priors[effect.entries].sum()), log_densities)
        for effect, log_densities in zip(population.effects, record.effect_log_density_at_zero, strict=True)
    )


def log_bayes_factor(log_prior: float, log_densities: Array) -> Estimate:
    """Compute one from the log prior density at zero and the conditional ones (chain, draw)."""
    if not math.isfinite(log_prior):
        return _undefined("No Bayes factor is given: this prior rules out zero, or is infinite there.")
    densities = np.exp(log_densities - log_densities.max())
    value = float(log_prior - log_densities.max() - np.log(densities.mean()))
    error = float(mean_error(densities) / densities.mean())
    if not error > IMPRECISE_ERROR:
        return Estimate(value, error)
    if value - 2 * error > math.log(LARGE_FACTOR):
        text = "The effect is so far from zero that its Bayes factor is imprecise. Read it only as large."
    else:
        low = math.exp(value - 2 * error)
        high = math.exp(value + 2 * error)
        text = (
            f"This Bayes factor is imprecise: another seed could give anything from about {_rounded(low)} to "
            f"{_rounded(high)}. Read the effect's interval instead, or ask for more draws=."
        )
    return Estimate(value, error, (Issue("bayes_factor_imprecise", Severity.WARNING, text),))


def _rounded(factor: float) -> str:
    return np.format_float_positional(factor, precision=2, fractional=False, trim="-")


def _undefined(text: str) -> Estimate:
    return Estimate(math.nan, issues=(Issue("bayes_factor_undefined", Severity.WARNING, text),))


def log_densities_at_zero(population: Population, draws: Draws, rng: np.random.Generator) -> Array | None:
    """Give each effect's conditional log density at zero as (effect, chain, draw), or None if it has none."""
    if not population.effects:
        return None
    phi, eta = draws.merged()
    precision, shift = population.regression(phi, eta)
    prior = population.coefficient_prior
    terms = [effect.entries for effect in population.effects]
    if prior.all_normal:
        # The other coefficients integrate out.
        centres, sds = prior.centres_and_sds[:, :, 0]
        covariance = np.linalg.inv(precision + np.diag(sds**-2))
        mean = covariance @ (shift + centres / sds**2)[..., None]
        densities = [_log_normal(-mean[:, at], covariance[:, at, at])[:, 0] for at in terms]
    else:
        coefficients = phi[population.coefficients].T[..., None]
        slope = shift[..., None] - precision @ coefficients
        densities = []
        for at in terms:
            # This term's likelihood, given the other coefficients.
            covariance = np.linalg.inv(precision[:, at, at])
            mean = coefficients[:, at] + covariance @ slope[:, at]
            densities.append(_by_sampling(IndependentPriors(prior.priors[at]), mean, covariance, rng))
    return np.reshape(densities, (-1, *draws.phi.shape[1:]))


def _log_normal(offsets: Array, covariance: Array) -> Array:
    """Give the normal log density (draw, point) at offsets from the mean (draw, coefficient, point)."""
    distance = (offsets * np.linalg.solve(covariance, offsets)).sum(axis=1)
    log_determinant = np.linalg.slogdet(covariance)[1][:, None]
    return np.asarray(-(distance + log_determinant) / 2 - offsets.shape[1] * LOG_ROOT_TAU)


def _by_sampling(prior: IndependentPriors, mean: Array, covariance: Array, rng: np.random.Generator) -> Array:
    """Likelihood times prior at zero, over its integral. Either may be the narrower, so both propose."""
    draws, width = mean.shape[:2]
    from_likelihood = mean + np.linalg.cholesky(covariance) @ rng.standard_normal((draws, width, POINTS))
    from_prior = prior.sample(draws * POINTS, rng).reshape(width, draws, POINTS).swapaxes(0, 1)
    points = np.concatenate([np.zeros_like(mean), from_likelihood, from_prior], axis=2)
    log_likelihood = _log_normal(points - mean, covariance)
    log_prior = prior.log_density(points.swapaxes(0, 1).reshape(width, -1)).reshape(draws, -1)
    log_proposal = np.logaddexp(log_likelihood[:, 1:], log_prior[:, 1:]) - np.log(2)
    product = log_likelihood + log_prior
    return np.asarray(product[:, 0] - log_mean_exp(product[:, 1:] - log_proposal))
