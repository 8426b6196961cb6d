"""Simulation, recovery and calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import quadrature
from scipy import special

import bayes_dl as bdl
from bayes_dl.evaluation import recovery

QUIET = {"seed": 1, "jobs": 1}


@pytest.fixture(scope="module")
def task():
    return bdl.get_task("igt", n_trials=60)


def test_a_population_with_sigma_one_is_recovered_with_its_spread(task):
    population = {"stay": (0.3, 1.0), "shift": (-0.2, 1.0)}
    found = bdl.recover(
        "wsls", "sgt", method="hierarchical", population=population, n_participants=60, **QUIET
    )
    rows = found.population
    assert ((rows["sigma"] - 1).abs() < 3 * rows["sigma_sd"]).all() and (rows["sigma_sd"] < 0.15).all()
    assert (found.table["correlation"] > 0.9).all() and (found.table["coverage"] > 0.85).all()


def test_calibration_passes_and_fails_when_a_wrong_likelihood_is_planted(task, monkeypatch):
    model = bdl.get_model("PU-DEL-TIC", priors={"alpha": 0.5, "lambda": 1.5})
    assert bdl.recover(model, task, n_participants=100, **QUIET).calibration["passed"].all()

    honest = recovery.simulated_trials
    monkeypatch.setattr(recovery, "simulated_trials", lambda *given: replace(honest(*given), scale=2.0))
    wrong = bdl.recover(model, task, n_participants=100, **QUIET)
    assert not wrong.calibration["passed"].all() and "(calibration) fails" in repr(wrong)


def test_hierarchical_calibration_passes(task):
    model = quadrature.one_parameter_model()
    found = bdl.recover(model, task, method="hierarchical", n_participants=3, repeats=12, **QUIET)
    assert set(found.calibration["quantity"]) == {"mu[A]", "sigma[A]", "A", "log-likelihood"}
    assert found.calibration["passed"].all()


def test_the_three_outcomes_are_told_apart(task, monkeypatch):
    def outcomes(task):
        options = {"method": "mle", "parameters": {"stay": 0.9, "shift": 0.7}, "n_participants": 3}
        return set(
            bdl.recover("wsls", bdl.get_task(task, n_trials=2000), **options, **QUIET).outcomes["outcome"]
        )

    assert outcomes("sgt") == {"recovered"}
    # Without losses, nothing bears on `shift`.
    assert outcomes({deck: [1] for deck in "ABCD"}) == {"not identifiable"}

    def stuck(scorer, parameters, people):
        return np.full((2, people), 0.2), scorer.loglik(np.full((2, people), 0.2))

    monkeypatch.setattr("bayes_dl.inference.by_person.maximise", stuck)
    assert outcomes("sgt") == {"search failed"}


def test_model_recovery_tabulates_each_criterion():
    found = bdl.recover(["wsls", "pvl_delta"], "igt", method="mle", n_participants=12, **QUIET).confusion
    np.testing.assert_allclose(found.groupby(["criterion", "model"])["share"].sum(), 1)
    assert (found.query("criterion == 'bic' and model == picked")["share"] > 0.7).all()


def test_simulations_come_from_a_population_or_a_fit(fits):
    drawn = bdl.simulate(fits["mle"].model, "sgt", population={"A": (-1, 0.5)}, n_participants=2000, seed=1)
    eta = special.ndtri(drawn.covariates["true_A"])
    assert (eta.mean(), eta.std()) == pytest.approx((-1, 0.5), abs=4 * 0.5 / np.sqrt(2000))
    again = bdl.simulate(fits["mle"], "sgt", seed=1)
    assert again.covariates["true_A"].tolist() == fits["mle"].parameters["estimate"].tolist()
    pd.testing.assert_frame_equal(again.to_frame(), bdl.simulate(fits["mle"], "sgt", seed=1).to_frame())
    assert len(bdl.simulate(fits["hierarchical"], "igt", n_participants=11, seed=1).participants) == 11
