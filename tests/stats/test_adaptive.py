"""The adaptive importance sampler against integrals and moments in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from bayes_dl.stats.adaptive import (
    ImportanceSettings,
    WeightedPoints,
    adapt_proposal,
    sample_many,
    sample_one,
)
from bayes_dl.stats.mixture import Mixture

ONE_NORMAL = ImportanceSettings(components=1, points=256, wanted_ess=80, fitting_ess_per_dim=4, most_rounds=9)
MIXTURES = ImportanceSettings(components=3, points=512, fitted_points=256, wanted_ess=150, most_rounds=9)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def standard_normal(dim):
    return Mixture.independent(np.zeros(dim), np.ones(dim))


def from_prior(loglik, dim, size, rng):
    points = rng.standard_normal((dim, size))
    return WeightedPoints(points, loglik(points))


def assert_standard_normal(z):
    """The errors, each divided by its stated error, have mean 0 and SD 1."""
    assert abs(z.mean()) < 4 / np.sqrt(z.size)
    assert abs(z.std() - 1) < 4 / np.sqrt(2 * z.size)


@pytest.mark.parametrize("settings", [ONE_NORMAL, MIXTURES])
def test_many_normal_posteriors_have_their_evidence_mean_and_variance(settings, rng):
    """x ~ N(0, I) and y ~ N(x, noise^2), where some targets are a hundred times narrower than the prior."""
    dim, targets = 3, 200
    noise = np.geomspace(0.01, 3, targets)
    y = rng.normal(0, np.hypot(1, noise), (dim, targets))
    calls = []

    def loglik(points, which):
        return stats.norm.logpdf(y[:, which, None], points, noise[which, None]).sum(axis=0)

    def log_targets(points, which):
        calls.append(which)
        return loglik(points, which) + stats.norm.logpdf(points).sum(axis=0)

    points = rng.standard_normal((dim, targets, settings.points))
    start = WeightedPoints(points, loglik(points, np.arange(targets)))
    found = sample_many(log_targets, start, standard_normal(dim), settings, rng)

    assert (found.ess >= settings.wanted_ess).all()
    evidence = stats.norm.logpdf(y, 0, np.hypot(1, noise)).sum(axis=0)
    assert_standard_normal((found.log_integral - evidence) / found.log_integral_error)
    variance = noise**2 / (1 + noise**2)
    errors = (found.mean - y / (1 + noise**2)) / np.sqrt(variance / found.ess)
    assert np.abs(errors).max() < 5
    ratios = found.variance / variance
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios, axis=None))
    # Only the targets that need it are drawn again, and the first sample is not written over.
    assert set(calls[0]) == set(np.flatnonzero(start.ess < settings.wanted_ess))
    assert len(calls[-1]) < len(calls[0]) < targets


def test_two_distant_modes_keep_their_shares(rng):
    modes = np.array([[-1.5, 1.0], [1.5, -0.5]])
    heights = np.array([0.25, 0.75])

    def loglik(points):
        each = stats.norm.logpdf(points, modes[:, :, None], 0.1).sum(axis=1)
        return special.logsumexp(each, b=heights[:, None], axis=0)

    prior = standard_normal(2)
    settings = ImportanceSettings(points=4096, wanted_ess=2000)
    start = from_prior(loglik, 2, 1024, rng)
    found = sample_one(lambda x: loglik(x) + prior.log_density(x), start, prior, settings, rng)

    masses = heights * stats.norm.pdf(modes, 0, np.hypot(1, 0.1)).prod(axis=1)
    assert found.ess > 2000
    assert found.log_integral == pytest.approx(np.log(masses.sum()), abs=4 * found.log_integral_error)
    share = (found.resampled(10_000, rng)[0] > 0).mean()
    assert share == pytest.approx(masses[1] / masses.sum(), abs=4 * 0.5 / np.sqrt(found.ess))


def test_a_target_that_is_zero_in_most_places_or_everywhere(rng):
    edges = np.array([2.0, np.inf])

    def loglik(points, which):
        return np.where(points[0] > edges[which, None], 0, -np.inf)

    points = rng.standard_normal((1, 2, ONE_NORMAL.points))
    start = WeightedPoints(points, loglik(points, np.arange(2)))
    found = sample_many(
        lambda x, which: loglik(x, which) + stats.norm.logpdf(x[0]),
        start,
        standard_normal(1),
        ONE_NORMAL,
        rng,
    )
    tail = found.take(0)
    assert tail.log_integral == pytest.approx(stats.norm.logsf(2), abs=4 * tail.log_integral_error)
    assert found.log_integral[1] == -np.inf
    assert found.ess[1] == 0


def test_a_target_that_runs_out_of_rounds_shows_it(rng):
    def loglik(points):
        return stats.norm.logpdf(points, 1, 1e-4).sum(axis=0)

    prior = standard_normal(4)
    start = from_prior(loglik, 4, 256, rng)
    found = sample_one(
        lambda x: loglik(x) + prior.log_density(x), start, prior, replace(ONE_NORMAL, most_rounds=1), rng
    )
    assert found.ess < 5


def test_a_proposal_does_not_collapse_onto_the_few_points_that_have_the_weight(rng):
    start = from_prior(lambda x: -1e4 * np.square(x - 1).sum(axis=0), 2, 256, rng)
    assert start.ess < 2
    proposal = adapt_proposal(start, None, ONE_NORMAL, rng)
    sds = np.sqrt(np.diag(proposal.covariances[0]))
    assert (sds > 0.05).all()
    assert (np.abs(proposal.means[0] - 1) < 2 * sds).all()


def test_draws_given_some_dimensions_have_the_conditional_moments(rng):
    covariances = np.array([[[1, 0.8], [0.8, 1]], [[4, -0.6], [-0.6, 0.25]]])
    mixture = Mixture(np.array([0.3, 0.7]), np.array([[0.0, 0.0], [1.0, 2.0]]), covariances)
    size = 20_000
    drawn = mixture.sample_given(slice(1, 2), np.full((1, size), 1.2), rng)
    assert drawn[1] == pytest.approx(1.2)

    grid = np.linspace(-10, 12, 2001)
    line = np.column_stack([grid, np.full(len(grid), 1.2)])
    parts = zip(mixture.weights, mixture.means, covariances, strict=True)
    density = sum(share * stats.multivariate_normal.pdf(line, mean, cov) for share, mean, cov in parts)
    below = (density.cumsum() - density / 2) / density.sum()
    assert stats.kstest(drawn[0], lambda x: np.interp(x, grid, below)).pvalue > 0.001
