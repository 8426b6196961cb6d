"""The hierarchical Gaussian filter against a plain transcription and published values, in each paradigm."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import bayes_dl as bdl
from bayes_dl.engine.interface import bind

QUIET = {"seed": 1, "jobs": 1, "progress": False}
USUAL = {"omega2": -3.0, "omega3": -4.0, "zeta": 1.5}
INVALID = {"omega2": -0.1, "omega3": -0.1, "zeta": 1.5}


def beliefs(inputs, omega2, omega3=None, kappa=1.0, mu2=0.0):
    """mu2 before each input, or None if a precision is not positive or the volatility runs away."""
    sigma2, mu3, sigma3 = 0.1, 1.0, 1.0
    found = []
    for u in inputs:
        found.append(mu2)
        p = expit(mu2)
        log_nu = omega2 if omega3 is None else kappa * mu3 + omega2
        if log_nu > 40:
            return None
        nu = math.exp(log_nu)
        s = sigma2 + nu
        sigma2 = 1 / (1 / s + p * (1 - p))
        mu2 += sigma2 * (u - p)
        if omega3 is not None:
            r = nu / s
            delta = (sigma2 + (sigma2 * (u - p)) ** 2) / s - 1
            precision = 1 / (sigma3 + math.exp(omega3)) + kappa**2 * r * (r + (2 * r - 1) * delta) / 2
            if precision <= 0:
                return None
            sigma3 = 1 / precision
            mu3 += sigma3 * kappa * r * delta / 2
    return np.array(found)


def plain_loglik(rows, zeta, **filter_settings):
    mu2 = beliefs(rows["u"], **filter_settings)
    return -np.inf if mu2 is None else np.nansum(log_expit((2 * rows["y"] - 1) * zeta * mu2))


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    inputs = (rng.random(120) < np.repeat([0.85, 0.15, 0.85], 40)).astype(int)
    responses = rng.random(120) < expit(2 * beliefs(inputs, -2.5))
    return pd.DataFrame({"id": "a", "trial": np.arange(120) + 1, "u": inputs, "y": responses.astype(float)})


@pytest.fixture(scope="module")
def trials(rows):
    return bdl.read(rows, paradigm="prediction")


def test_three_levels_equal_the_transcription_and_are_invalid_where_it_is(rows, trials):
    model = bdl.get_model("hgf_3")._definition
    theta = np.random.default_rng(0).uniform([-6, -6, 0.5], [0, 0, 3], (300, 3))
    expected = np.array([plain_loglik(rows, omega2=a, omega3=b, zeta=zeta) for a, b, zeta in theta])
    assert 30 < np.isinf(expected).sum() < 270
    scorer = model.scorer(model.runs(trials))
    value, slope = scorer.gradient(theta.T)
    for found in (value, scorer.loglik(theta.T), scorer.pointwise(theta.T).sum(axis=0)):
        np.testing.assert_allclose(found, expected, rtol=1e-7)
    np.testing.assert_array_equal(scorer.invalid(theta.T), np.isinf(expected))
    assert np.isfinite(slope).all()
    assert not np.isnan(scorer.loglik(theta.T, float32=True)).any()


def test_two_levels_equal_the_transcription(rows, trials):
    found = bdl.get_model("hgf_2").loglik(trials, {"omega2": -1.5, "zeta": 2}).item()
    assert found == pytest.approx(plain_loglik(rows, omega2=-1.5, zeta=2), rel=1e-12)


def test_the_scan_is_minus_infinity_too_with_a_finite_gradient(interpreted, rows):
    short = rows.iloc[:60]
    model = bdl.get_model("hgf_3")._definition
    runs = model.runs(bdl.read(short.drop(columns="trial"), paradigm="prediction"))
    theta = np.array([list(USUAL.values()), list(INVALID.values())]).T
    value, slope = bind(model.program, runs, "scan").gradient(theta)
    np.testing.assert_allclose(value, [plain_loglik(short, **USUAL), -np.inf])
    np.testing.assert_allclose(slope, model.scorer(runs).gradient(theta)[1], rtol=1e-7)


def test_a_missed_response_is_learnt_from_except_under_hbayesdms_name(rows):
    missed = rows.assign(y=rows["y"].mask(rows["trial"].isin([1, 7, 8, 50])))
    trials = bdl.read(missed, paradigm="prediction")
    assert bdl.get_model("hgf_3").loglik(trials, USUAL).item() == pytest.approx(plain_loglik(missed, **USUAL))

    answered = missed.dropna()
    theirs = USUAL | {"kappa": 0.8}
    found = bdl.get_model("hgf_ibrb_input_first").loglik(trials, theirs).item()
    assert found == pytest.approx(plain_loglik(answered, **theirs, mu2=0.5))
    stale = beliefs(answered["u"], -3, -4, 0.8, 0.5)[:-1]
    expected = log_expit((2 * answered["y"][1:] - 1) * 1.5 * stale).sum()
    assert bdl.get_model("hgf_ibrb").loglik(trials, theirs).item() == pytest.approx(expected)

    fit = bdl.fit(trials, "hgf_2", method="individual", **QUIET)
    surprise = fit.regressors()["surprise"]
    assert surprise.isna().tolist() == missed["y"].isna().tolist()
    assert fit.predict(runs=5).table["observed"].between(0, 1).all()


def test_the_stale_filter_refuses_to_be_compared_with_one_that_scores_trial_one(trials):
    fits = [bdl.fit(trials, name, method="mle", **QUIET) for name in ("hgf_2", "hgf_ibrb")]
    with pytest.raises(bdl.InputError, match="only one of them scores trial 1 of participant a"):
        bdl.compare(fits)


@pytest.mark.parametrize(("levels", "values"), [(2, {"omega2": -2, "zeta": 1.5}), (3, USUAL)])
def test_on_reversal_data_the_input_is_which_option_was_right(rows, levels, values):
    played = rows[["id"]].assign(choice=rows["y"] + 1, net=np.where(rows["y"] == rows["u"], 1, -1))
    found = bdl.get_model(f"prl_hgf_{levels}").loglik(bdl.read(played, paradigm="reversal"), values)
    assert found.item() == pytest.approx(plain_loglik(rows, **values))


def test_on_volatile_data_the_filter_gives_the_chance(rows):
    same = {"environment": "stable", "magnitude_1": 1, "magnitude_2": 1}
    played = rows[["id"]].assign(**same, choice=rows["y"] + 1, winner=rows["u"] + 1)
    values = {"omega2": -3, "omega3": -4, "lambda": 0.5, "lambda_shift": 0, "beta": 4, "beta_shift": 0}
    logit = 2 * (2 * expit(beliefs(rows["u"], -3, -4)) - 1)
    found = bdl.get_model("volatile_hgf").loglik(bdl.read(played, paradigm="volatile"), values)
    assert found.item() == pytest.approx(log_expit((2 * rows["y"] - 1) * logit).sum())


def test_opposite_codes_are_refused(rows):
    everyone = pd.concat([rows.assign(id=name, y=1 - rows["y"]) for name in "abcd"])
    with pytest.raises(bdl.InputError, match="a response of 1 is rarer"):
        bdl.read(everyone, paradigm="prediction")


def test_simulated_people_are_valid_and_invalid_ones_are_refused():
    model = bdl.get_model("hgf_3")
    trials = bdl.simulate(model, "prediction", n_participants=100, seed=1)
    truth = trials.covariates.rename(columns=lambda name: name.removeprefix("true_"))
    assert np.isfinite(model.loglik(trials, truth)).all()
    with pytest.raises(bdl.InputError, match=r"invalid, such as omega2 = -0\.1"):
        bdl.simulate(model, "prediction", parameters=INVALID, seed=1)


def test_hbayesdms_priors():
    for parameter in bdl.get_model("hgf_ibrb", priors="hbayesdm")._definition.parameters.values():
        low, high = parameter.range
        assert parameter.natural(1.3, None, expit) == pytest.approx(low + (high - low) * expit(1.3))
        assert (parameter.mu, parameter.sigma, parameter.sigma_family) == ((0, 1), 10, "halfnormal")


def test_the_published_values_of_tapas_and_pyhgf(real):
    inputs = np.loadtxt(real / "data" / "responses" / "hgf_binary_input.txt")
    responses = np.loadtxt(real / "data" / "responses" / "hgf_binary_response.txt")

    def surprise(model, scored, values):
        trials = bdl.read(pd.DataFrame({"id": "a", "u": inputs, "y": scored}), paradigm="prediction")
        return -model.loglik(trials, values).item()

    tapas = surprise(bdl.get_model("hgf_3"), inputs, {"omega2": -3.4295, "omega3": -6.0087, "zeta": 1})
    assert 2 * tapas + 2 * 2 == pytest.approx(411.9067, abs=5e-5)
    pyhgf = surprise(bdl.get_model("hgf_2", priors={"sigma2_0": 1}), responses, {"omega2": -4, "zeta": 4})
    # pyhgf works in single precision.
    assert pyhgf == pytest.approx(138.89925, rel=2e-7)


@pytest.mark.parametrize(
    ("model", "paradigm"),
    [("hgf_ibrb", "prediction"), ("hgf_ibrb_input_first", "prediction"), ("rdt_happiness", "happiness")],
)
def test_hbayesdms_names_give_its_numbers(real, model, paradigm):
    reference = pd.read_csv(real / "reference" / "more_tasks_loglik.csv", dtype={"participant": str})
    reference = reference[reference["model"] == model]
    table = reference.pivot(index="participant", columns="parameter", values="value")
    trials = bdl.read(real / "data" / "hbayesdm_examples" / reference["file"].iloc[0], paradigm=paradigm)
    found = bdl.get_model(model).loglik(trials.select(participant=table.index), table.drop(columns="loglik"))
    np.testing.assert_allclose(found, table["loglik"], rtol=1e-8)
