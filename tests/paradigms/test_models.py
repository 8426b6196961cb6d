"""One contract for every card of an agent, on its paradigm's standard task. Also its priors and listing."""

import itertools

import numpy as np
import pytest
from scipy.special import expit, ndtr

import bayes_dl as bdl
from bayes_dl.cli.inspecting import models
from bayes_dl.engine.interface import bind
from bayes_dl.evaluation.playing import play
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.modelling.parameter import prior_of
from bayes_dl.modelling.prior import Prior
from bayes_dl.paradigms import paradigm_names

CARDS = [card for card in built_in_cards() if not card.rules]
every_card = pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
# hBayesDM's diffusions rule out times below `tau`, and follow other conventions for their priors.
CHOICE_CARDS = [card for card in CARDS if card.paradigm != "two_choice" and not card.name.startswith("pstRT")]
every_card_of_choices = pytest.mark.parametrize("card", CHOICE_CARDS, ids=lambda card: card.name)


def played(name, people, trials=12):
    """The model, each person's parameters from the middle of its prior, and what they did."""
    model, rng = bdl.get_model(name)._definition, np.random.default_rng(0)
    theta = np.array(
        [p.natural(p.mu[0] + rng.uniform(-1, 1, people), ndtr, expit) for p in model.parameters.values()]
    )
    # A balloon is dozens of choices.
    task = bdl.get_task(model.paradigm, n_trials=3 if model.paradigm == "balloons" else trials)
    return model, theta, play(model, theta[:, None], task, rng)


@every_card
def test_the_kernels_agree_and_the_gradient_equals_finite_differences(card):
    model, theta, result = played(card.name, 9)
    kernel = bind(model.program, result.runs)
    value, slope = kernel.gradient(theta)
    np.testing.assert_allclose(kernel.loglik(theta), value, rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(kernel.pointwise(theta).sum(axis=0), value, rtol=1e-10, atol=1e-10)
    for row, nudge in zip(slope, 1e-7 * np.eye(len(theta))[:, :, None], strict=True):
        change = kernel.loglik(theta + nudge) - kernel.loglik(theta - nudge)
        np.testing.assert_allclose(row, change / 2e-7, rtol=1e-4, atol=1e-5)


@every_card
def test_simulated_choices_follow_the_likelihood(card):
    model, theta, result = played(card.name, 1000)
    runs = result.runs
    for column, logs in model.scorer(runs).trace(theta).log_probability.items():
        chances, counted = np.exp(logs), runs.played.T
        np.testing.assert_allclose(chances.sum(axis=0)[counted], 1, atol=1e-12)
        picks = np.arange(len(chances))[:, None, None] == runs.values[column].T
        # Weighted by the chances too, since symmetric options have the right totals under any model.
        for weight in (np.ones(chances.shape), chances - 1 / len(chances)):
            excess = (weight * (picks - chances))[:, counted].sum(axis=1)
            variance = (weight**2 * chances * (1 - chances))[:, counted].sum(axis=1)
            assert (np.abs(excess) < 4.5 * np.sqrt(variance)).all()


@every_card_of_choices
def test_far_out_parameters_have_a_finite_likelihood_and_gradient(card):
    model, _, result = played(card.name, 4, trials=200)
    ends = [p.natural(np.array([-5.0, 5.0]), ndtr, expit) for p in model.parameters.values()]
    theta = np.array(list(itertools.product(*ends))).T[:, :, None].repeat(4, axis=2)
    scorer = bind(model.program, result.runs)
    value, slope = scorer.gradient(theta)
    invalid = scorer.invalid(theta)
    np.testing.assert_array_equal(value == -np.inf, invalid)
    assert np.isfinite(value[~invalid]).all() and np.isfinite(slope).all()


@pytest.mark.parametrize(
    "card",
    [
        # A family's last card stands for it in CI.
        pytest.param(card, id=card.name, marks=pytest.mark.slow if last else pytest.mark.exhaustive)
        for position, card in enumerate(CARDS)
        for last in [card.agent not in [later.agent for later in CARDS[position + 1 :]]]
    ],
)
def test_the_scan_equals_the_kernel(interpreted, card):
    model, theta, result = played(card.name, 3, trials=8)
    scan, kernel = (bind(model.program, result.runs, engine).gradient(theta) for engine in ("scan", "fused"))
    np.testing.assert_allclose(scan[0], kernel[0], rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(scan[1], kernel[1], rtol=1e-7, atol=1e-7)


def test_daws_rule_is_hbayesdms_in_other_parameters():
    shared = {"a1": 0.4, "beta1": 3, "a2": 0.3, "beta2": 2, "w": 0.6}
    theirs = shared | {"lambda": 0.8, "pi": 0.9}
    trials = bdl.simulate("ts_par7", "two_step", parameters=theirs, n_participants=2, seed=0)
    np.testing.assert_allclose(
        bdl.get_model("ts_daw").loglik(trials, shared | {"lambda": 0.8 * (1 - 0.3), "p": 0.9 / 3}),
        bdl.get_model("ts_par7").loglik(trials, theirs),
    )


def test_the_floor_on_the_first_card_changes_that_trial_alone():
    _, theta, result = played("wcs_sql", 9)
    floored, theirs = (
        bind(bdl.get_model(name)._definition.program, result.runs).pointwise(theta)
        for name in ("wcs_floored", "wcs_sql")
    )
    np.testing.assert_allclose(floored[1:], theirs[1:])
    weight = 0.9998 * 3 ** (1 - theta[2])
    np.testing.assert_allclose(np.exp(floored[0]), (weight * np.exp(theirs[0]) + 1e-4) / (weight + 4e-4))


# By the start of a model's name: hBayesDM's parameters that do not run from 0 to 1.
POSITIVE, REAL = "positive", "real"
RANGES = {
    "banditNarm_kalman": {"theta": (0, 100), "mu0": (0, 100), "s0": (0, 15), "sD": (0, 15)},
    "bandit": {"tau": (0, 5), "R": (0, 30), "P": (0, 30)},
    "prl": {"beta": (0, 10), "alpha": REAL},
    "pst": {"beta": (0, 10)},
    "gng": {"b": REAL, "pi": REAL, "rho": POSITIVE, "rhoRew": POSITIVE, "rhoPun": POSITIVE},
    "ts": {"beta": POSITIVE, "beta1": POSITIVE, "beta2": POSITIVE, "pi": (0, 5), "p": REAL},
    "wcs": {"d": (0, 5)},
    "bart_par4": {"eta": POSITIVE, "gam": POSITIVE, "tau": POSITIVE},
    "bart_ewmv": {"rho": (-0.5, 0.5), "tau": POSITIVE, "lambda": POSITIVE},
    "dd": {"beta": (0, 5), "s": (0, 10)},
    "ra": {"rho": (0, 2), "lambda": (0, 5), "tau": (0, 30)},
    "igt_pp": {"betaF": REAL, "betaB": REAL},
    "alt_browning": {"beta": POSITIVE, "gamma": POSITIVE},
    "alt": {"beta": (0, 20), "gamma": (0, 10)},
    "cgt": {"alpha": (0, 5), "rho": POSITIVE, "beta": POSITIVE, "gamma": POSITIVE},
    "cra": {"alpha": (0, 2), "beta": REAL, "gamma": POSITIVE},
    "dbdm_prob_weight": {"rho": (0, 2), "lambda": (0, 5)},
    "peer": {"rho": (0, 2), "tau": POSITIVE, "ocu": REAL},
    "ug": {"alpha": (0, 20), "beta": (0, 10), "tau": (0, 10)},
    "task2AFC": {"d": REAL, "c": REAL},
}
# Likewise the models in which every parameter has another prior on its SD between people.
SIGMAS = {
    "banditNarm_kalman": Prior.of("HalfCauchy", beta=5),
    "cra": Prior.of("HalfNormal", sigma=5),
    "dbdm": Prior.of("HalfCauchy", beta=5),
    "task2AFC": Prior.of("HalfNormal", sigma=0.2),
}
WITH_RANGES = [
    card for card in CHOICE_CARDS if card.name.startswith(tuple(RANGES)) and "hgf" not in card.name
]


@pytest.mark.parametrize("card", WITH_RANGES, ids=lambda card: card.name)
def test_hbayesdms_priors(card):
    ranges = next(found for start, found in RANGES.items() if card.name.startswith(start))
    z = np.linspace(-3, 3, 7)
    for name, parameter in bdl.get_model(card.name, priors="hbayesdm")._definition.parameters.items():
        kind, sigma = ranges.get(name, (0, 1)), Prior.of("HalfNormal", sigma=0.2)
        if kind == REAL:
            expected, sigma = z, Prior.of("HalfCauchy", beta=1)
        elif kind == POSITIVE:
            expected = np.exp(z)
        else:
            expected = kind[0] + (kind[1] - kind[0]) * expit(0.07056 * z**3 + 1.5976 * z)
        sigma = next((own for start, own in SIGMAS.items() if card.name.startswith(start)), sigma)
        mu = Prior.of("Normal", mu=0, sigma=10 if card.paradigm == "go_no_go" and kind == REAL else 1)
        np.testing.assert_allclose(parameter.natural(z, ndtr, expit), expected, err_msg=name)
        assert (prior_of(parameter, "mu"), prior_of(parameter, "sigma")) == (mu, sigma), name


def test_the_command_lists_each_model_under_its_paradigm(capsys):
    models()
    listed = {}
    for section in capsys.readouterr().out.split("--paradigm ")[1:]:
        paradigm, _, *rows = section.split("\n\n")[0].splitlines()
        listed[paradigm] = [row.split()[0] for row in rows]
    assert tuple(listed) == paradigm_names()
    assert listed["risk"] == ["ra_noLA", "ra_noRA", "ra_prospect"]
    assert sum(map(len, listed.values())) == len(built_in_cards())
    models(paradigm="go-no-go")
    assert capsys.readouterr().out.count("--paradigm") == 1
