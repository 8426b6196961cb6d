"""The kernels' short cuts give what the plain formulas give."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayes_dl as bdl
from bayes_dl.authoring import Agent, Parameter, pt

pytestmark = pytest.mark.filterwarnings("ignore::bayes_dl.ResultWarning")
PARADIGM = bdl.Paradigm("presses", {"press": bdl.Paradigm.choice(["no", "yes"])})


class Tiring(Agent):
    """Only the data move its count, and they do so at other times for each person."""

    parameters = {"rate": Parameter("tiring", (0, 1)), "lapse": Parameter("lapses", (0, 1))}

    def start(self, p):
        return {"presses": 0.0}

    def step(self, p, state, trial):
        urge = 900 * pt.exp(-p["rate"] * state["presses"]) - 3
        press = trial.choose("press", logits=[0, urge], lapse=p["lapse"])
        return {"presses": state["presses"] + press}


def plain(presses, rate, lapse):
    earlier = presses.cumsum() - presses
    chance = (1 - lapse) * special.expit(900 * np.exp(-rate * earlier) - 3) + lapse / 2
    return np.log(np.where(presses, chance, 1 - chance)).sum()


def test_a_value_that_is_kept_follows_its_count_in_every_lane():
    rng = np.random.default_rng(0)
    presses = rng.random((11, 60)) < np.linspace(0, 1, 11)[:, None]
    rows = {
        "participant": np.repeat(list("abcdefghijk"), 60),
        "press": np.where(presses, "yes", "no").ravel(),
    }
    definition = bdl.get_model(Tiring())._definition
    scorer = definition.scorer(definition.runs(bdl.read(pd.DataFrame(rows), paradigm=PARADIGM)))
    assert scorer.trial.steady

    def by_formula(theta):
        return np.array([plain(own, *values) for own, values in zip(presses, theta.T, strict=True)])

    theta = rng.uniform(0.1, 0.9, (2, 11))
    loglik, gradient = scorer.gradient(theta)
    np.testing.assert_allclose(loglik, by_formula(theta), rtol=1e-12)
    np.testing.assert_allclose(scorer.pointwise(theta).sum(axis=0), loglik, rtol=1e-12)
    for slope, step in zip(gradient, 1e-6 * np.eye(2)[:, :, None], strict=True):
        expected = (by_formula(theta + step) - by_formula(theta - step)) / 2e-6
        np.testing.assert_allclose(slope, expected, rtol=1e-6, atol=1e-6)
