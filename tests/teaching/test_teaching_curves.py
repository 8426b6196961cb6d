import itertools

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import betaln, logsumexp, polygamma

from bayes_dl import InputError, ResultWarning
from bayes_dl.teaching import (
    DELAYS,
    M_A,
    M_B,
    WAVE,
    Counts,
    Curve,
    criteria_table,
    leave_one_out,
    pitt_myung_table,
)

COIN = Curve("coin", lambda x, p: p, {"p": (0, 1)})
TWO_COINS = Curve("two coins", lambda x, p, q: np.where(x == 0, p, q), {"p": (0, 1), "q": (0, 1)})
RECALL = Counts(DELAYS, [19, 13, 11, 8, 9], 20)


def coin_evidence(heads, tosses):
    return betaln(heads + 1, tosses - heads + 1)


def test_a_coin_scores_as_its_closed_forms():
    row = criteria_table([COIN], Counts([0, 1], [4, 10], [8, 12])).loc["coin"]
    best = 14 * np.log(0.7) + 6 * np.log(0.3)
    np.testing.assert_allclose(
        row[["k", "max_loglik", "aic", "bic", "log_evidence"]],
        [1, best, 2 - 2 * best, np.log(20) - 2 * best, coin_evidence(14, 20)],
    )
    # The integral of 1 / sqrt(p (1 - p)) is pi. The midpoint rule loses 1.21 / sqrt(points) at the two poles.
    assert row["mdl"] == pytest.approx(-best + np.log(20 / 2 / np.pi) / 2 + np.log(np.pi), abs=0.007)


def test_volume_weighs_each_x_by_its_trials():
    inner = Curve("inner", TWO_COINS.formula, {"p": (0.25, 0.75), "q": (0.25, 0.5)})
    expected = np.log(np.sqrt(0.1 * 0.9) * np.pi / 3 * np.pi / 6)
    assert inner.log_volume([0, 1], n_trials=[10, 90]) == pytest.approx(expected, abs=1e-4)
    assert np.isnan(inner.log_volume([1, 1]))


def test_volume_does_not_depend_on_how_the_parameter_is_written():
    plain = Curve("a", M_A.formula, {"a": (0.1, 2)})
    logged = Curve("ln a", lambda t, z: (1 + t) ** -np.exp(z), {"z": (np.log(0.1), np.log(2))})
    assert plain.log_volume(DELAYS) == pytest.approx(logged.log_volume(DELAYS), abs=1e-5)


def test_evidence_of_three_parameters_matches_gauss_legendre_quadrature():
    nodes, weights = np.polynomial.legendre.leggauss(60)
    a, b, c = (v[..., None] for v in np.meshgrid(nodes + 1, 1.5 + nodes / 2, nodes + 1, indexing="ij"))
    p = (b + c * RECALL.x) ** -a
    likelihood = (p**RECALL.correct * (1 - p) ** (20 - RECALL.correct)).prod(axis=-1)
    expected = np.log(likelihood @ weights @ weights @ weights / 8)
    assert M_B.log_evidence(RECALL) == pytest.approx(expected, abs=0.01)


def test_evidence_of_a_multimodal_curve_matches_adaptive_quadrature():
    counts = Counts([1, 4.3], [7, 4], 10)
    area = quad(lambda a: np.exp(WAVE.loglik(counts, {"a": a})), 0, 20, limit=500, epsabs=0)[0]
    assert WAVE.log_evidence(counts) == pytest.approx(np.log(area / 20), abs=1e-5)


@pytest.mark.parametrize("curve", [M_A, WAVE])
def test_evidence_adds_to_one_over_every_sequence_of_answers(curve):
    sequences = itertools.product([0, 1], repeat=5)
    evidence = [curve.log_evidence(Counts([1, 4], [sum(s[:2]), sum(s[2:])], [2, 3])) for s in sequences]
    assert logsumexp(evidence) == pytest.approx(0, abs=1e-10)


def test_a_posterior_narrower_than_the_grid_is_flagged():
    with pytest.warns(ResultWarning, match="too narrow"):
        COIN.log_evidence(Counts([0], [10**7], 3 * 10**7))


@pytest.mark.parametrize(("curve", "truth"), [(M_B, {"a": 0.7, "b": 1.3, "c": 0.4}), (WAVE, {"a": 13.7})])
def test_least_squares_finds_the_curve_behind_exact_data(curve, truth):
    assert curve.least_squares(DELAYS, curve.predict(DELAYS, truth)) == pytest.approx(truth, abs=0.005)


def test_maximum_likelihood_passes_the_local_maxima():
    best = max(WAVE.loglik(RECALL, {"a": a}) for a in np.linspace(0, 20, 3001))
    assert WAVE.loglik(RECALL, WAVE.maximum_likelihood(RECALL)) >= best


def test_simulated_counts_are_binomial_and_seeded():
    first, again = (M_A.simulate([3] * 2000, {"a": 1}, n_trials=16, seed=1).correct for _ in range(2))
    assert (first == again).all()
    assert first.mean() == pytest.approx(4, abs=4 * np.sqrt(3 / 2000))
    assert first.var() == pytest.approx(3, rel=4 * np.sqrt(2 / 2000))


def test_leaving_out_a_trial_follows_the_rule_of_succession():
    total = leave_one_out(COIN, Counts([0, 1], [4, 10], 10), seed=1).sum()
    in_sample = 14 * np.log(15 / 22) + 6 * np.log(7 / 22)
    exact = 14 * np.log(14 / 21) + 6 * np.log(6 / 21)
    penalty = 14 * polygamma(1, 15) + 6 * polygamma(1, 7) - 20 * polygamma(1, 22)
    np.testing.assert_allclose(total[["in_sample", "exact"]], [in_sample, exact])
    # The penalty is a variance of about 0.9, estimated from 4,000 draws.
    error = 4 * 0.9 * np.sqrt(2 / 4000)
    np.testing.assert_allclose(total[["waic", "psis"]], [in_sample - penalty, exact], atol=error)


def test_leaving_out_an_x_is_a_ratio_of_evidences():
    table = leave_one_out(COIN, Counts([5, 2], [4, 10], [8, 12]), unit="x", seed=1)
    expected = {
        5: coin_evidence(14, 20) - coin_evidence(10, 12),
        2: coin_evidence(14, 20) - coin_evidence(4, 8),
    }
    assert table["exact"].to_dict() == pytest.approx(expected)


def test_pareto_k_flags_a_unit_that_has_a_parameter_to_itself():
    counts = Counts([0, 1], [60, 30], 100)
    assert leave_one_out(TWO_COINS, counts, unit="x", seed=1)["pareto_k"].max() > 0.7
    assert leave_one_out(TWO_COINS, counts, unit="trial", seed=1)["pareto_k"].max() < 0.7


def test_the_pitt_myung_pattern_is_reproduced():
    size = 40
    table = pitt_myung_table(n_datasets=size, seed=1)
    assert (table["percent_M_B"] == 100).all()
    # One data set's RMSE has a standard deviation of about 0.015. Allow three standard errors.
    error = 3 * 0.015 / np.sqrt(size)
    assert table["rmse_M_A"].iloc[0] == pytest.approx(0.036, abs=error)
    np.testing.assert_allclose(table["rmse_M_B"], 0.029, atol=error)
    assert table["rmse_M_A"].iloc[1:].is_monotonic_increasing


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Counts([1], [3], 2), "from 0 to n_trials"),
        (lambda: Counts([1], [0.5], 2), "whole numbers"),
        (lambda: Counts([1, 2], [1, 1], [2, 2, 2]), "or 2 of them"),
        (lambda: Curve("none", np.exp, {}), "one to three"),
        (lambda: Curve("upside down", np.add, {"a": (1, 0)}), r"\(low, high\)"),
        (lambda: M_B.predict(DELAYS, {"a": 1}), "takes a, b, c"),
        (lambda: leave_one_out(M_A, RECALL, unit="delay"), "trial, x"),
        (lambda: pitt_myung_table(n_datasets=0), "at least 2"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()
