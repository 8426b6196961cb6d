"""Each effect's Bayes factor: its prior density at zero over its posterior density there (Dickey 1971).

Given eta and the scales, the coefficients have a normal likelihood. So each draw gives a conditional density
at zero, and their mean is the posterior density there, with no smoothing of draws.
"""

import math

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.priors import LOG_ROOT_TAU, IndependentPriors
from bayes_dl.errors import Issue, Severity
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import log_mean_exp

# A parameter, and the columns of one term of its formula.
type TermOf = tuple[str, tuple[str, ...]]

# Points per draw from each of two proposals, where a prior is not normal.
POINTS = 128
# A Bayes factor whose log has a larger Monte Carlo error than this is imprecise.
IMPRECISE_ERROR = 0.3
# An imprecise factor is called large if it is still above this, two errors down.
LARGE_FACTOR = 10


def tested_terms(problem: Problem) -> dict[TermOf, list[int]]:
    """Give each term of the formulas, as a user writes it, the entries of phi that are zero without it.

    A term within runs is the population means of its slopes. Crossed with a term between people, it is that
    term's coefficients for all those slopes. Such a term lists its columns within runs first.
    """
    population = problem.population
    slopes = {slope.name: slope for slope in problem.definition.conditions.slopes}
    found: dict[TermOf, list[int]] = {}
    for effect in population.effects:
        slope = slopes.get(effect.parameter)
        term = (slope.parameter, (*slope.term, *effect.term)) if slope else (effect.parameter, effect.term)
        found.setdefault(term, []).extend(range(effect.entries.start, effect.entries.stop))
    for entry, name in enumerate(population.names):
        if name in slopes:
            found.setdefault((slopes[name].parameter, slopes[name].term), []).append(entry)
    return found


def term_bayes_factors(record: FitRecord) -> dict[TermOf, Estimate]:
    """Give the log Bayes factor in favour of each of a hierarchical fit's `tested_terms`."""
    terms = tested_terms(record.problem)
    if record.effect_log_density_at_zero is None:
        return dict.fromkeys(
            terms, _undefined("No Bayes factor is given for a model that was extended by hand.")
        )
    population = record.problem.population
    log_priors = population.log_prior_terms(np.zeros((population.entries, 1)))
    return {
        term: log_bayes_factor(float(log_priors[entries].sum()), log_densities)
        for (term, entries), log_densities in zip(
            terms.items(), record.effect_log_density_at_zero, strict=True
        )
    }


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


def log_densities_at_zero(problem: Problem, draws: Draws, rng: np.random.Generator) -> Array | None:
    """Give the conditional log density at zero of each of the `tested_terms`, as (term, chain, draw)."""
    terms = list(tested_terms(problem).values())
    if not terms:
        return None
    population = problem.population
    phi, eta = draws.merged()
    precision, shift = population.regression(phi, eta)
    prior = population.coefficient_prior
    if prior.all_normal:
        # The other coefficients integrate out.
        centres, sds = prior.centres_and_sds[:, :, 0]
        covariance = np.linalg.inv(precision + np.diag(sds**-2))
        mean = covariance @ (shift + centres / sds**2)[..., None]
        densities = [_log_normal(-mean[:, at], covariance[:, at][:, :, at])[:, 0] for at in terms]
    else:
        coefficients = phi[population.coefficients].T[..., None]
        slope = shift[..., None] - precision @ coefficients
        densities = []
        for at in terms:
            # This term's likelihood, given the other coefficients.
            covariance = np.linalg.inv(precision[:, at][:, :, at])
            mean = coefficients[:, at] + covariance @ slope[:, at]
            own_prior = IndependentPriors([prior.priors[entry] for entry in at])
            densities.append(_by_sampling(own_prior, mean, covariance, rng))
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
