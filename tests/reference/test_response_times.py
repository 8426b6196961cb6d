"""Models of response times, against hBayesDM's log-likelihoods and the findings of published studies."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import bayes_dl as bdl
from bayes_dl.authoring import CONTAMINANTS, NON_DECISION, SEPARATION

QUIET = {"seed": 1, "jobs": 1, "progress": False}


@pytest.mark.parametrize(
    ("name", "paradigm"),
    [
        ("choiceRT_ddm", "two_choice"),
        ("pstRT_ddm", "selection"),
        ("pstRT_rlddm1", "selection"),
        ("pstRT_rlddm6", "selection"),
    ],
)
def test_hbayesdms_log_likelihoods(real, name, paradigm):
    reference = pd.read_csv(real / "reference/responses_loglik.csv", dtype={"participant": str})
    rows = reference[reference["model"] == name]
    values = rows.pivot(index="participant", columns="parameter", values="value")
    trials = bdl.read(real / "data/hbayesdm_examples" / rows["file"].iloc[0], paradigm=paradigm)
    found = bdl.get_model(name).loglik(trials, values.drop(columns="loglik"))
    assert set(found.index) == set(values.index)
    np.testing.assert_allclose(found, values["loglik"][found.index], rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "threshold"), [("ddm", "a"), pytest.param("race", "b", marks=pytest.mark.slow)]
)
def test_a_cue_for_speed_lowers_the_threshold(real, model, threshold):
    """Forstmann et al. (2008), by each person's maximum likelihood."""
    trials = bdl.read(
        real / "data/responses/forstmann2008.csv",
        paradigm="two_choice",
        columns={"stimulus": "S", "choice": "R"},
        rows="E != 'neutral'",
    )
    fit = bdl.fit(trials, model, method="mle", formula={threshold: "~ E"}, **QUIET)
    (contrast,) = fit.effects.query("term == 'E[speed - accuracy]'").itertuples()
    assert contrast.upper < 0


FEEDBACK_ON_BOTH = bdl.Paradigm(
    "feedback on both",
    {
        "cor_option": bdl.Paradigm.shown(4),
        "inc_option": bdl.Paradigm.shown(4),
        "accuracy": bdl.Paradigm.choice([0, 1]),
        "rt": bdl.Paradigm.time(),
        "f_cor": bdl.Paradigm.outcome(),
        "f_inc": bdl.Paradigm.outcome(),
    },
    afresh="block_label",
)


class ValueDiffusion(bdl.Agent):
    """The drift saturates with the difference of the two values, and the separation follows their mean."""

    parameters = {
        "alpha": bdl.Parameter("learning rate", (0, 1)),
        "v": bdl.Parameter("largest drift", link="log"),
        "k": bdl.Parameter("sensitivity to value", link="log"),
        "a": SEPARATION,
        "m": bdl.Parameter("change in the separation with value", scale=0.2),
        "tau": NON_DECISION,
        "contaminants": CONTAMINANTS,
    }

    def start(self, p):
        return {"value": pt.zeros(4) + 2.75}

    def step(self, p, state, trial):
        value = state["value"]
        better = trial.observe("cor_option")
        worse = trial.observe("inc_option")
        drift = p["v"] * pt.tanh(p["k"] * (value[better] - value[worse]))
        separation = p["a"] * pt.exp(p["m"] * ((value[better] + value[worse]) / 2 - 2.75))
        timing = {"non_decision": p["tau"], "contaminants": p["contaminants"]}
        trial.diffuse("accuracy", drift=drift, separation=separation, **timing)
        for option, payoff in ((better, "f_cor"), (worse, "f_inc")):
            value = value[option].set(value[option] + p["alpha"] * (trial.observe(payoff) - value[option]))
        return {"value": value, "drift": drift, "separation": separation}


def test_a_learning_diffusion_is_faster_for_easy_pairs_and_for_valuable_ones(real):
    """Fontanesi et al. (2019). The mean decision time of a diffusion is a / (2 v) tanh(a v / 2)."""
    trials = bdl.read(
        real / "data/responses/fontanesi2019.csv",
        paradigm=FEEDBACK_ON_BOTH,
        columns={"trial": "trial_block"},
        scale=10,
    )
    fit = bdl.fit(trials, ValueDiffusion, method="mle", **QUIET)
    rows = fit.regressors()
    drift = rows["drift"].where(rows["drift"] != 0, 1e-9)
    tau = rows["participant"].map(
        fit.parameters.query("parameter == 'tau'").set_index("participant")["estimate"]
    )
    predicted = tau + rows["separation"] / (2 * drift) * np.tanh(rows["separation"] * drift / 2)
    pair = rows["cor_option"] + rows["inc_option"]
    for times in (rows["rt"], predicted):
        mean = times.groupby(pair).mean()
        assert mean["31"] + mean["42"] < mean["21"] + mean["43"]  # Pairs that differ more.
        assert mean["42"] + mean["43"] < mean["21"] + mean["31"]  # Pairs that are worth more.
    # Within the study's own effects, which are about 0.1 s.
    np.testing.assert_allclose(predicted.groupby(pair).mean(), rows["rt"].groupby(pair).mean(), atol=0.1)
