"""Paradigms of money, whose files may count in any unit."""

import numpy as np
import pytest

import bayes_dl as bdl
from bayes_dl.api.reading import describe

RISK, PATIENCE = {"rho": 0.8, "lambda": 1.6, "tau": 1.5}, {"k": 0.02, "beta": 0.5}
GO = {"xi": 0.1, "ep": 0.2, "rho": 3}
CASES = [
    ("ra_prospect", "risk", RISK),
    ("dd_hyperbolic", "discounting", PATIENCE),
    ("gng_m1", "go_no_go", GO),
]


def in_cents(trials):
    frame = trials.to_frame()
    return frame.assign(
        **{name: 100 * frame[name] for name, c in trials.paradigm.columns.items() if c.amount}
    )


@pytest.mark.parametrize(("name", "paradigm", "values"), CASES)
def test_cents_are_refused_and_a_scale_mends_them(name, paradigm, values):
    model, dollars = (
        bdl.get_model(name),
        bdl.simulate(name, paradigm, parameters=values, n_participants=2, seed=0),
    )
    with pytest.raises(bdl.InputError, match="scale=100 "):
        bdl.read(in_cents(dollars), paradigm=paradigm)
    with pytest.warns(bdl.ResultWarning, match="a typical amount"):
        bdl.read(in_cents(dollars), paradigm=paradigm, scale=1)
    scaled = describe(in_cents(dollars), paradigm=paradigm, scale=100)
    assert not scaled.trials.warnings
    np.testing.assert_allclose(model.loglik(scaled.trials, values), model.loglik(dollars, values))
    # Simulations of those offers keep the file's unit, and the model's.
    again, expected = (
        bdl.simulate(name, task, parameters=values, seed=1) for task in (scaled.trials, dollars)
    )
    np.testing.assert_allclose(model.loglik(again, values), model.loglik(expected, values))
    assert again.scale == 100


def test_a_scale_changes_the_temperature_alone():
    for name, paradigm, values, change in [
        ("ra_prospect", "risk", RISK, {"tau": 1.5 * 4**0.8}),
        ("dd_hyperbolic", "discounting", PATIENCE, {"beta": 0.5 * 4}),
    ]:
        model, trials = bdl.get_model(name), bdl.simulate(name, paradigm, parameters=values, seed=0)
        quarters = bdl.read(trials.to_frame(), paradigm=paradigm, scale=4)
        np.testing.assert_allclose(model.loglik(quarters, values | change), model.loglik(trials, values))


def test_play_or_pass_finds_its_own_scale():
    trials = bdl.simulate("igt_pp_orl", "play_or_pass", seed=0)
    assert describe(in_cents(trials), paradigm="play_or_pass").trials.scale == 100
