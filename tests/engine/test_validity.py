"""Agents that call some parameters invalid, or leave some trials unscored."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit

import bayes_dl as bdl

QUIET = {"seed": 1, "jobs": 1, "progress": False}
COIN = bdl.Paradigm("coin", {"side": bdl.Paradigm.choice(["heads", "tails"])})
LIMIT = 0.5


def tosses(player, rng):
    for _ in range(player.n_trials):
        player.choose("side")
        player.finish()


TASK = COIN.task(tosses, n_trials=30)


class Limited(bdl.Agent):
    parameters = {"bias": bdl.Parameter("bias")}

    def step(self, p, state, trial):
        trial.choose("side", logits=[0, p["bias"]])
        trial.require(p["bias"] < LIMIT)


class Idle(bdl.Agent):
    """`extra` has next to no bearing on the choices, so no cut of its prior should move the evidence."""

    parameters = {"bias": bdl.Parameter("bias"), "extra": bdl.Parameter("extra")}

    def step(self, p, state, trial):
        trial.choose("side", logits=[0, p["bias"] + 1e-3 * p["extra"]])


class IdleAndLimited(Idle):
    def step(self, p, state, trial):
        super().step(p, state, trial)
        trial.require(p["extra"] < LIMIT)


def trials_with(*tails):
    """Each person tosses 30 times."""
    rows = [
        {"id": i, "side": "tails" if t % 30 < n else "heads"}
        for i, n in enumerate(tails)
        for t in range(0, 210, 7)
    ]
    return bdl.read(pd.DataFrame(rows), paradigm=COIN)


def test_the_maximum_stops_at_the_edge_of_the_valid_values():
    fit = bdl.fit(trials_with(24), Limited, method="mle", **QUIET)
    assert LIMIT - 0.01 < fit.parameters["estimate"].item() < LIMIT


def test_one_persons_evidence_is_that_of_the_valid_part_of_the_prior():
    fit = bdl.fit(trials_with(18), Limited, method="individual", **QUIET)
    mass, _ = integrate.quad(
        lambda b: stats.norm.pdf(b) * expit(b) ** 18 * expit(-b) ** 12, -8, LIMIT, epsabs=0
    )
    found = fit._record.log_evidence
    assert found.value == pytest.approx(np.log(mass / stats.norm.cdf(LIMIT)), abs=4 * found.mcse)
    assert 4 * found.mcse < -stats.norm.logcdf(LIMIT) / 2
    assert fit._record.theta.max() < LIMIT
    assert fit._record.people["invalid_share"].item() == pytest.approx(stats.norm.sf(LIMIT), abs=0.04)
    assert "invalid_prior" in [issue.code for issue in fit.issues]


def test_a_cut_that_the_choices_do_not_bear_on_leaves_the_hierarchical_evidence():
    trials = trials_with(10, 14, 18, 21, 16)
    whole, cut = (bdl.fit(trials, model, **QUIET)._record for model in (Idle, IdleAndLimited))
    error = np.hypot(whole.log_evidence.mcse, cut.log_evidence.mcse)
    assert cut.log_evidence.value == pytest.approx(whole.log_evidence.value, abs=4 * error)
    # Under this prior all five are valid less than half of the time, which would cost 0.7 or more.
    assert 4 * error < 0.5
    assert cut.theta[1].max() < LIMIT


def test_people_drawn_from_the_prior_follow_its_valid_part():
    biases = bdl.simulate(Limited, TASK, n_participants=2000, seed=1).covariates["true_bias"]
    assert stats.kstest(biases, stats.truncnorm(-np.inf, LIMIT).cdf).pvalue > 0.001


@pytest.mark.parametrize("engine", [pytest.param("fused", marks=pytest.mark.slow), "scan"])
def test_the_pymc_graph_is_minus_infinity(interpreted, engine):
    graph = bdl.get_model(Limited).to_pymc(trials_with(18), method="individual", engine=engine)
    logp = graph.compile_logp()
    slope = graph.compile_dlogp()
    ((name, start),) = graph.initial_point().items()
    assert np.isfinite(logp({name: start}))
    assert logp({name: start + 1}) == -np.inf
    assert np.isfinite(slope({name: start + 1})).all()


def test_a_condition_is_one_comparison():
    class Vague(Limited):
        def step(self, p, state, trial):
            trial.choose("side", logits=[0, p["bias"]])
            trial.require(p["bias"])

    with pytest.raises(bdl.InputError, match="takes one comparison"):
        bdl.get_model(Vague)


def test_which_trials_are_scored_cannot_depend_on_a_parameter():
    class Evasive(Limited):
        def step(self, p, state, trial):
            trial.choose("side", logits=[0, p["bias"]])
            trial.score_if(p["bias"] > 0)

    with pytest.raises(bdl.InputError, match="depends on the parameter 'bias'"):
        bdl.get_model(Evasive)


def test_a_timed_model_learns_from_a_choice_that_has_no_time():
    values = {"A": 0.4, "tau": 2.0, "a": 1.5, "tau_rt": 0.2}
    model = bdl.get_model("bandit2arm_delta+diffusion")
    whole = bdl.simulate(model, "bandit", parameters=values, n_participants=1, seed=1)
    frame = whole.to_frame().join(whole.trial_columns).filter(regex="^(?!true_)")
    gapped = bdl.read(
        frame.assign(rt=frame["rt"].mask(frame.index == 2)), paradigm="bandit", scale=whole.scale
    )

    definition = model._definition
    theta = np.array([[values[name]] for name in definition.parameters])
    expected = definition.scorer(definition.runs(whole)).pointwise(theta)
    expected[2] = 0
    runs = definition.runs(gapped)
    np.testing.assert_allclose(definition.scorer(runs).pointwise(theta), expected)
    assert runs.scored.sum() == len(frame) - 1


class Tiring(bdl.Agent):
    """A bias that grows, and is invalid once it reaches the limit. So a longer run rules more of it out."""

    parameters = {"growth": bdl.Parameter("growth of the bias", (0, 0.05))}

    def step(self, p, state, trial):
        trial.choose("side", logits=[0, p["growth"] * trial.t])
        trial.require(p["growth"] * trial.t < LIMIT)


def test_draws_that_are_invalid_on_other_trials_do_not_predict_them():
    long = trials_with(20)
    fit = bdl.fit(long.select(where="trial <= 4"), Tiring, method="individual", **QUIET)
    growth = fit._record.theta.ravel()
    valid = growth[growth * 29 < LIMIT]
    assert len(valid) < len(growth) / 2
    signs = np.where(long.to_frame()["side"] == "tails", 1, -1)
    expected = 2 * np.log(2 * expit(np.outer(valid, signs * np.arange(30))).mean(axis=0)).sum()
    found = bdl.generalize(fit, long, progress=False).table["g2"].item()
    assert found == pytest.approx(expected, abs=0.05)
