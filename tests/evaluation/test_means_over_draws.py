"""The quick forms of the averages over draws, against the plain ones."""

import numpy as np
import pytest
from scipy import special, stats

from bayes_dl.stats import anova, criteria
from bayes_dl.stats.importance import means_over_draws


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("draws", [1, 4, 24, 25, 1001])
@pytest.mark.parametrize("spread", [0.0, 0.3, 5.0, 150.0, 2000.0])
def test_loo_from_the_tail_alone_equals_loo_from_every_weight(rng, draws, spread):
    pointwise = -spread * rng.exponential(size=(9, draws)) - 1
    elpd, pareto_k = criteria.loo(pointwise)
    expected, expected_k = criteria.loo(pointwise, np.zeros(draws))
    np.testing.assert_allclose(elpd, expected, rtol=1e-11)
    np.testing.assert_allclose(pareto_k, expected_k, rtol=1e-9)


def test_means_over_draws_follow_their_definitions(rng):
    log_values = rng.normal(-800, 3, (5, 203))
    found = means_over_draws(log_values)
    shares = special.softmax(log_values, axis=1)
    np.testing.assert_allclose(found.log_mean, special.logsumexp(log_values, axis=1, b=1 / 203))
    np.testing.assert_allclose(found.effective_size, 1 / np.square(shares).sum(axis=1))
    np.testing.assert_allclose(found.influence, 203 * shares.sum(axis=0))


def test_a_response_that_is_impossible_at_some_draws_or_at_all_has_its_mean():
    found = means_over_draws(np.array([[-np.inf, np.log(0.5)], [-np.inf, -np.inf]]))
    assert found.log_mean == pytest.approx([np.log(0.25), -np.inf])
    assert np.isfinite(found.influence).all()


@pytest.mark.parametrize("position", [0, 5, 15, 18])
@pytest.mark.parametrize("others", [0, -np.inf])
def test_one_nan_among_the_draws_makes_its_mean_nan_and_no_other(position, others):
    log_values = np.zeros((2, 19))
    log_values[0] = others
    log_values[0, position] = np.nan
    np.testing.assert_equal(means_over_draws(log_values).log_mean, [np.nan, 0])


def test_the_t_and_f_tests_equal_those_of_scipy(rng):
    values = rng.normal(0.3, 1, (15, 4))
    groups = np.array(list("aabbbcccccabcaa"))
    t = anova.t_test(-values[:, 0])
    assert (t.statistic, t.p) == pytest.approx(tuple(stats.ttest_1samp(-values[:, 0], 0)))
    f = anova.between_groups(values, groups)
    expected = stats.f_oneway(*(values[groups == name].mean(axis=1) for name in "abc"))
    assert (f.statistic, f.p) == pytest.approx(tuple(expected))
