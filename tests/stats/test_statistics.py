"""Array statistics against ArviZ, SciPy and published tables."""

import arviz as az
import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal, stats

from bayes_dl.stats import anova, criteria
from bayes_dl.stats.convergence import mean_error, rhat_and_ess
from bayes_dl.stats.importance import resample
from bayes_dl.stats.mixture import Mixture, fit_mixture
from bayes_dl.stats.selection import exceedance, family_evidence, random_effects


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("memory", "shift"), [(0, 0), (0.9, 0), (-0.4, 0), (0.5, 0.4)])
def test_rhat_ess_and_error_equal_arviz(rng, memory, shift):
    draws = signal.lfilter([1], [1, -memory], rng.standard_t(4, (4, 1001))) + shift * np.arange(4)[:, None]
    draws = draws.round(2)  # Metropolis chains have ties.
    rhat, ess = rhat_and_ess(draws)
    assert rhat == pytest.approx(array_stats.rhat(draws), abs=1e-4)
    assert ess == pytest.approx(array_stats.ess(draws, method="bulk"), rel=0.01)
    assert mean_error(draws) == pytest.approx(array_stats.mcse(draws, method="mean"), rel=0.01)


def test_a_stuck_quantity_never_counts_as_converged():
    assert rhat_and_ess(np.ones((4, 100))) == (np.inf, 0)


def normal_mean_model(rng, draws):
    """y ~ N(theta, 1) under a flat prior, with one outlier: (unit, draw) log-likelihoods."""
    y = np.append(rng.normal(size=11), 3.5)
    return y, stats.norm.logpdf(y[:, None], rng.normal(y.mean(), len(y) ** -0.5, draws))


def test_loo_and_pareto_k_equal_arviz(rng):
    _, pointwise = normal_mean_model(rng, 2000)
    tree = az.from_dict({"log_likelihood": {"y": pointwise.T[None]}, "posterior": {"x": pointwise[:1]}})
    expected, (elpd, pareto_k) = az.loo(tree, pointwise=True, reff=1.0), criteria.loo(pointwise)
    np.testing.assert_allclose(elpd, expected.elpd_i, atol=1e-8)
    np.testing.assert_allclose(pareto_k, expected.pareto_k, atol=1e-8)


def test_loo_and_waic_approach_their_closed_forms(rng):
    y, pointwise = normal_mean_model(rng, 400_000)
    n, residual = len(y), y - y.mean()
    held_out = stats.norm.logpdf(y, (y.sum() - y) / (n - 1), np.sqrt(1 + 1 / (n - 1)))
    waic = stats.norm.logpdf(residual, 0, np.sqrt(1 + 1 / n)) - (residual**2 / n + 0.5 / n**2)
    # Per unit, the Monte Carlo error is under 0.003.
    np.testing.assert_allclose(criteria.loo(pointwise)[0], held_out, atol=0.012)
    np.testing.assert_allclose(criteria.waic(pointwise), waic, atol=0.012)


def test_a_trial_that_no_parameter_affects_keeps_its_own_score():
    elpd, pareto_k = criteria.loo(np.full((1, 500), np.log(0.25)))
    assert elpd == pytest.approx(np.log(0.25)) and np.isnan(pareto_k).all()


@pytest.mark.parametrize(
    ("wins", "prior_count", "expected"),
    [
        ([7, 3], 1, (0.887, 0.563, 0.669)),
        ([7, 3], 1 / 2, (0.898, 0.642, 0.643)),
        ([14, 8, 4, 4, 2, 2, 1, 1], 1, (0.884, 0.005, 0.880)),
        ([14, 8, 4, 4, 2, 2, 1, 1], 1 / 8, (0.896, 0.812, 0.270)),
    ],
)
def test_random_effects_with_decisive_evidence(wins, prior_count, expected):
    found = random_effects(50 * (np.eye(len(wins)).repeat(wins, axis=0) - 1), prior_count)
    values = found.exceedance[0], found.omnibus_risk, found.protected_exceedance[0]
    np.testing.assert_allclose(values, expected, atol=1e-3)


def test_exceedance_equals_counting_dirichlet_draws(rng):
    counts = np.array([0.3, 4.5, 6, 2])
    counted = np.bincount(rng.dirichlet(counts, 400_000).argmax(axis=1)) / 400_000
    np.testing.assert_allclose(exceedance(counts), counted, atol=4 * 0.5 / np.sqrt(400_000))


def test_a_family_gains_nothing_by_its_size():
    names, evidence = family_evidence(np.log([2.0, 4.0, 6.0, 4.0]), ["a", "a", "a", "b"])
    assert names == ["a", "b"] and np.exp(evidence) == pytest.approx([4, 4])


def test_tests_reduce_to_those_of_scipy(rng):
    values, groups = rng.normal(0.3, 1, (15, 2)), np.array(list("aabbbcccccabcaa"))
    change, paired = values[:, 0] - values[:, 1], stats.ttest_rel(*values.T)
    assert anova.t_test(change).p == pytest.approx(paired.pvalue)
    assert anova.repeated_measures(values).statistic == pytest.approx(paired.statistic**2)
    between = stats.f_oneway(*(change[groups == name] for name in "abc"))
    mixed = anova.mixed_interaction(values, groups)
    assert (mixed.statistic, mixed.p) == pytest.approx(tuple(between))


def test_mixtures_side_by_side_each_follow_their_own_points(rng):
    points = rng.normal(size=(2, 3, 801)).cumsum(axis=0) * np.array([0.1, 1, 5])[:, None] + rng.normal(
        0, 9, (2, 3, 1)
    )
    mixtures = fit_mixture(points, 4, rng)
    drawn, densities = mixtures.sample(20_003, rng), mixtures.log_density(points)
    for i in range(3):
        own = Mixture(mixtures.weights[i], mixtures.means[i], mixtures.covariances[i])
        np.testing.assert_array_equal(densities[i], own.log_density(points[:, i]))
        assert (
            np.abs(drawn[:, i].mean(axis=1) - points[:, i].mean(axis=1)) < 4 * stats.sem(drawn[:, i], 1)
        ).all()
        np.testing.assert_allclose(
            np.cov(drawn[:, i]), mixtures.as_normal.covariances[i, 0], 6 * (3 / 20_000) ** 0.5
        )


def test_resampling_keeps_each_point_as_often_as_its_weight_says(rng):
    weights = rng.dirichlet(np.ones(7), 5) * [1, 0, 1, 1, 1, 1, 0]
    with np.errstate(divide="ignore"):
        counts = [np.bincount(row, minlength=7) for row in resample(np.log(weights), 50, rng)]
    assert (np.abs(counts - 50 * weights / weights.sum(axis=1, keepdims=True)) < 1).all()


def test_a_mixture_has_the_density_that_it_samples_from(rng):
    points = np.hstack([rng.normal(-3, 0.3, (2, 200)), rng.normal(2, 1, (2, 600)).cumsum(axis=0)])
    mixture = fit_mixture(points, 3, rng).defended(Mixture.independent(np.zeros(2), np.ones(2)))
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    expected = sum(w * stats.multivariate_normal(mean, cov).pdf(points.T) for w, mean, cov in parts)
    np.testing.assert_allclose(mixture.log_density(points), np.log(expected), atol=1e-9)
    drawn = mixture.sample(50_000, rng)
    weights = stats.norm.pdf(drawn).prod(axis=0) / np.exp(mixture.log_density(drawn))
    assert weights.mean() == pytest.approx(1, abs=4 * stats.sem(weights))
