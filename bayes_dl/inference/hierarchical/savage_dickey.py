"""Each effect's posterior density at zero, for its Bayes factor (Dickey 1971).

Given eta and the scales, the coefficients have a normal likelihood. So each draw gives a conditional density
at zero, and their mean is the posterior density there, with no smoothing of draws.
"""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.population import Population
from bayes_dl.engine.priors import LOG_ROOT_TAU, IndependentPriors
from bayes_dl.inference.draws import Draws
from bayes_dl.stats.importance import log_mean_exp

# Points per draw from each of two proposals, where a prior is not normal.
POINTS = 128


def log_densities_at_zero(population: Population, draws: Draws, rng: np.random.Generator) -> Array:
    """(effect, chain, draw)."""
    phi, eta = draws.merged()
    precision, shift = population.regression(phi, eta)
    prior, terms = population.coefficient_prior, [effect.entries for effect in population.effects]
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
    """(draw, point), for offsets from the mean (draw, coefficient, point)."""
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
