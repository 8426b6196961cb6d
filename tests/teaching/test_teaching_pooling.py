import numpy as np
from scipy.stats import betabinom

from bayes_dl.teaching import pool_rates


def test_partial_pooling_matches_weighted_draws_from_the_prior():
    correct, trials = np.array([0, 3, 9, 14]), np.array([2, 10, 10, 30])
    rng = np.random.default_rng(1)
    mean, concentration = rng.random((200_000, 1)), 1000 ** rng.random((200_000, 1))
    a, b = mean * concentration, (1 - mean) * concentration
    weights = betabinom.pmf(correct, trials, a, b).prod(axis=1)
    weights /= weights.sum()
    rates = rng.beta(a + correct, b + trials - correct)
    expected = weights @ rates
    error = np.sqrt(weights**2 @ (rates - expected) ** 2)
    table = pool_rates(correct, trials)
    assert (np.abs(table["partial"] - expected) < 4 * error).all()
    np.testing.assert_allclose(table["none"], [0, 0.3, 0.9, 14 / 30])
    np.testing.assert_allclose(table["complete"], 0.5)
