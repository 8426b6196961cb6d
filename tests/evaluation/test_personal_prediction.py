"""Predictions from other people, and from a joint fit with one person left out, against grids."""

import numpy as np
import pandas as pd
import plain
import pytest
import quadrature
from scipy import stats

import bayes_dl as bdl
from bayes_dl import plots

CHANCE = 39 * np.log(1 / 4)
QUIET = {"seed": 1, "jobs": 1, "progress": False}


def density(hierarchy, weights):
    """Of a new person's latent value, for these weights on the grid of populations."""
    mu, sigma = hierarchy.mu.reshape(-1, 1), hierarchy.sigma.reshape(-1, 1)
    return weights.ravel() @ stats.norm.pdf(quadrature.ETA, mu, sigma)


def g2_and_error(weights, trials, participant, draws):
    """One step ahead under a distribution on the grid, and the error of so many independent draws from it."""
    weights, chances = weights / weights.sum(), np.exp(quadrature.pointwise_on_grid(trials, participant))
    mean = weights @ chances
    influence = (chances / mean - 1).sum(axis=1)
    return 2 * (np.log(mean).sum() - CHANCE), 2 * np.sqrt(weights @ influence**2 / draws)


@pytest.fixture(scope="module")
def sgt(cohort):
    return cohort.select(task="sgt")


def test_other_peoples_estimates_are_pooled_without_the_persons_own(fits, sgt):
    found = bdl.generalize(fits["mle"], sgt, runs=2)
    estimates, expected = fits["mle"].parameters.set_index("participant")["estimate"], []
    for who in estimates.index:
        run = plain.run_of(sgt, who)
        each = [plain.pointwise("PU-DEL-TIC", quadrature.FIXED | {"A": a}, run) for a in estimates.drop(who)]
        expected.append(2 * (np.log(np.exp(each).mean(axis=0)).sum() - CHANCE))
    np.testing.assert_allclose(found.table["g2_others"], expected, atol=1e-9)
    better, summary = int((found.table["g2"] > expected).sum()), found.summary.iloc[0]
    assert (summary["n_own_better"], summary["n_compared"]) == (better, 8)
    assert summary["p_sign_test"] == pytest.approx(stats.binomtest(better, 8).pvalue)
    assert summary["median_others"] == pytest.approx(np.median(expected))
    assert f"{better} of 8" in repr(found)
    (dot,) = plots.personal(found.table).lines[0].get_xdata()
    assert dot == pytest.approx(np.median(found.table["g2"] - expected))


@pytest.mark.parametrize("method", ["individual", "hierarchical"])
def test_other_peoples_posteriors_equal_quadrature(method, fits, sgt, likelihoods, exact):
    own = likelihoods * stats.norm.pdf(quadrature.ETA)
    own /= own.sum(axis=1, keepdims=True)
    population = density(exact, exact.posterior)
    for i, row in enumerate(bdl.generalize(fits[method], sgt, runs=2, g2_joint=False).table.itertuples()):
        others = population if method == "hierarchical" else np.delete(own, i, 0).sum(axis=0)
        expected, error = g2_and_error(others, sgt, row.participant, draws=1000)
        assert row.g2_others == pytest.approx(expected, abs=4 * error)


def test_strangers_and_the_fitted_task_are_no_test_of_what_is_personal(fits, cohort):
    frame = cohort.to_frame().replace({"participant": {"sim008": "stranger"}})
    found = bdl.generalize(fits["hierarchical"], bdl.read(frame, scale=1), runs=2, g2_joint=False)
    assert found.summary.set_index("target")["n_compared"].to_dict() == {"igt": 0, "sgt": 7}


def test_a_shared_joint_fit_leaves_the_person_out_as_a_grid_does(cohort, sgt, likelihoods):
    fit = bdl.fit(cohort, quadrature.one_parameter_model(), joint="shared", **QUIET)
    table = fit.carry_over().table.query("target == 'sgt'")
    exact = quadrature.Hierarchy(likelihoods * quadrature.likelihoods_on_grid(sgt))
    assert (table["flag"] == "").sum() >= 6
    for i, row in enumerate(table.itertuples()):
        anyone = density(exact, exact.prior * np.delete(exact.marginals, i, 0).prod(axis=0))
        for found, weights in ((row.g2, anyone * likelihoods[i]), (row.g2_others, anyone)):
            # The weights that leave a person out make the 2,000 draws worth far fewer.
            expected, error = g2_and_error(weights, sgt, row.participant, draws=300)
            assert row.flag or found == pytest.approx(expected, abs=4 * error)


@pytest.mark.slow
def test_a_reversed_ranking_is_learnt_though_carrying_parameters_over_fails():
    """Whoever learns fast on one task learns slowly on the other."""
    model, rates = quadrature.one_parameter_model(), stats.norm.cdf(np.linspace(-2.5, 1.5, 24))
    runs = [
        bdl.simulate(model, bdl.get_task(task, n_trials=120), parameters=pd.DataFrame({"A": own}), seed=2)
        for task, own in (("igt", rates), ("sgt", rates[::-1]))
    ]
    trials = bdl.read(pd.concat(run.to_frame().drop(columns="true_A") for run in runs), scale=1)
    alone = bdl.fit(trials.select(task="igt"), model, **QUIET)
    unchanged = bdl.generalize(alone, trials.select(task="sgt"), runs=2, g2_joint=False).summary.iloc[0]
    learnt = bdl.fit(trials, model, joint="correlated", **QUIET).carry_over()
    assert unchanged["median_gain"] < 0 < learnt.summary["median_gain"].min()
    assert learnt.summary["p_sign_test"].max() < 0.05
    assert learnt.correlations["upper"].item() < 0


def test_only_a_joint_fit_says_what_carries_over(fits):
    with pytest.raises(bdl.InputError, match="Only a joint fit"):
        fits["hierarchical"].carry_over()
