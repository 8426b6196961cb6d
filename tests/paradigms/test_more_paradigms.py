"""Seven paradigms of offers and shocks: their published rules, files, tasks and pictures."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import log_expit

import bayes_dl as bdl
from bayes_dl.api.reading import describe
from bayes_dl.evaluation.behaviour import describe_behaviour
from bayes_dl.modelling.agent import Agent
from bayes_dl.paradigms import agent_modules, find_paradigm

PEOPLE = {
    "aversive_learning": ("alt_browning", {"A": 0.4, "beta": 0.1, "gamma": 1.5}),
    "cambridge_gambling": ("cgt_romeu", {"alpha": 2, "c": 0.5, "rho": 1, "beta": 0.2, "gamma": 10}),
    "ambiguity": ("cra_linear", {"alpha": 0.6, "beta": 0.5, "gamma": 0.8}),
    "described_gambles": ("dbdm_cumulative", {"tau": 0.7, "rho": 0.8, "lambda": 1.5, "beta": 0.3}),
    "peer_influence": ("peer_ocu", {"rho": 0.7, "tau": 1, "ocu": 1}),
    "ultimatum": ("ug_delta", {"alpha": 2, "tau": 0.8, "ep": 0.1}),
    "detection": ("sdt", {"d": 1.5, "c": 0.2}),
}


def simulated(paradigm, people=8):
    model, parameters = PEOPLE[paradigm]
    frame = bdl.simulate(model, paradigm, parameters=parameters, n_participants=people, seed=1).to_frame()
    return frame[["participant", "trial", *find_paradigm(paradigm).columns]]


def read(paradigm, **columns):
    return describe(pd.DataFrame({"participant": "a", **columns}), paradigm=paradigm).trials


def picture(trials):
    return bdl.behaviour(trials).table.set_index(["series", "level"])["mean"].to_dict()


def test_no_two_built_in_agents_share_a_name():
    values = {
        value for module in agent_modules() for value in vars(module).values() if isinstance(value, type)
    }
    names = [kind.__name__ for kind in values if issubclass(kind, Agent) and kind.__name__[0] != "_"]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("paradigm", PEOPLE)
def test_a_clean_study_passes_and_reversed_keys_are_refused(paradigm):
    frame = simulated(paradigm)
    trials = bdl.read(frame, paradigm=paradigm)
    choice = trials.paradigm.choice_columns[0]
    with pytest.raises(bdl.InputError, match="choice_reversed"):
        bdl.read(frame, paradigm=paradigm, options={choice: trials.paradigm.columns[choice].labels[::-1]})


def test_the_published_rules_are_the_defaults():
    usual = {paradigm: find_paradigm(paradigm).usual_models() for paradigm in PEOPLE}
    assert usual["aversive_learning"] == ("alt_browning",)
    assert usual["cambridge_gambling"] == ("cgt_romeu",)
    assert usual["described_gambles"] == ("dbdm_cumulative",)
    assert usual["detection"] == ("sdt",)


def test_shocks_that_were_felt_are_told_from_the_option_that_had_them():
    frame = simulated("aversive_learning")
    felt = frame.assign(outcome=(frame["outcome"] == frame["choice"]).astype(int))
    with pytest.raises(bdl.InputError, match=r"shocked=outcome.*outcome_coding"):
        bdl.read(felt, paradigm="aversive_learning")
    mended = bdl.read(felt, paradigm="aversive_learning", columns={"shocked": "outcome"})
    renamed = bdl.read(felt.rename(columns={"outcome": "Shocked"}), paradigm="aversive_learning")
    for trials in (mended, renamed):
        assert trials.to_frame()["outcome"].tolist() == frame["outcome"].tolist()
    values = PEOPLE["aversive_learning"][1]
    ours, theirs = (bdl.get_model(name).loglik(mended, values) for name in ("alt_browning", "alt_delta"))
    np.testing.assert_allclose(ours, theirs)


def test_each_persons_own_shocks_are_replayed():
    trials = bdl.read(simulated("aversive_learning", 3), paradigm="aversive_learning")
    again = bdl.simulate("alt_gamma", trials, n_participants=3, seed=2).to_frame()
    seen = trials.to_frame()
    preset = ["blue_size", "orange_size", "outcome"]
    pd.testing.assert_frame_equal(again[preset], seen[preset], check_dtype=False)
    assert (again["choice"] != seen["choice"]).any()


def test_practice_is_scored_by_hbayesdms_model_alone(tmp_path):
    frame = simulated("cambridge_gambling", 2)
    frame.loc[frame["trial"] <= 4, "stage"] = "practice"
    whole = bdl.read(frame, paradigm="cambridge_gambling")
    tests = bdl.read(frame.query("stage == 'test'").drop(columns="stage"), paradigm="cambridge_gambling")
    values = PEOPLE["cambridge_gambling"][1]
    ours = bdl.get_model("cgt_romeu").loglik(whole, values)
    np.testing.assert_allclose(ours, bdl.get_model("cgt_cm").loglik(tests, values))
    assert (bdl.get_model("cgt_cm").loglik(whole, values) < ours).all()
    assert picture(whole) == picture(tests)
    fits = {name: bdl.fit(whole, name, method="mle", seed=1, jobs=1) for name in ("cgt_romeu", "cgt_cm")}
    with pytest.raises(bdl.InputError, match="only one of them scores trial 1"):
        bdl.compare(fits)
    with pytest.raises(bdl.InputError, match="only one of them scores trial 1"):
        bdl.analyze(whole, models=list(fits), methods=["mle"], out=tmp_path, jobs=1, progress=False)
    with pytest.raises(bdl.InputError, match="only one of them scores trial 1"):
        bdl.fit_mixture(whole, list(fits), jobs=1, progress=False)
    without = bdl.fit(tests, "cgt_romeu", method="mle", seed=1, jobs=1)
    np.testing.assert_allclose(fits["cgt_romeu"].participants["bic"], without.participants["bic"], atol=0.02)


def test_points_move_by_the_stake_and_restart_with_each_block():
    frame = simulated("cambridge_gambling")
    starts = frame["trial"] % 9 == 1
    assert (frame.loc[starts, "points"] == 100).all()
    assert (frame.groupby(starts.cumsum())["red_boxes"].nunique() == 9).all()
    assert (frame.groupby("participant")["direction"].value_counts() == 36).all()
    staked = (frame["points"] * frame["stake"].astype(int) / 100).shift()
    moved = frame["points"].diff().abs()
    assert ((moved - staked).abs() <= 0.5 + 1e-9)[~starts & (frame["points"] > 1)].all()


def prospect(chance, first, second, tau, rho, loss_aversion):
    """Cumulative prospect theory as it is defined: each weight is a difference of weighted tail chances."""

    def w(p):
        return math.exp(-((-math.log(min(p, 1))) ** tau)) if p > 0 else 0

    outcomes = [(first, chance), (second, 1 - chance)]
    total = 0
    for sign, factor in [(1, 1), (-1, -loss_aversion)]:
        further = 0
        for size, p in sorted(((sign * x, p) for x, p in outcomes if sign * x > 0), reverse=True):
            total += (w(further + p) - w(further)) * factor * size**rho
            further += p
    return total


def test_cumulative_weights_with_sure_tied_and_swapped_amounts():
    rng = np.random.default_rng(0)
    chances = rng.choice([0, 0.125, 0.5, 0.75, 1], (2, 200))
    amounts = rng.choice([-30, -10, 0, 10, 30], (4, 200))
    choice = rng.integers(1, 3, 200)
    names = ["chance1", "chance2", "high1", "high2", "low1", "low2"]
    trials = read("described_gambles", **dict(zip(names, [*chances, *amounts], strict=True)), choice=choice)
    worth = np.vectorize(prospect, otypes=[float])(chances, amounts[:2], amounts[2:], 1.3, 0.8, 2)
    expected = log_expit(0.2 * (worth[0] - worth[1]) * (3 - 2 * choice)).sum()
    model = bdl.get_model("dbdm_cumulative")
    assert model.loglik(trials, {"tau": 1.3, "rho": 0.8, "lambda": 2, "beta": 0.2}).item() == pytest.approx(
        expected
    )
    scorer = model._definition.scorer(model._definition.runs(trials))
    assert np.isfinite(scorer.gradient(np.array([[0.5], [0.8], [2], [0.2]]))[1]).all()


def test_detection_gives_the_textbook_estimates():
    trials = read("detection", stimulus=[1] * 50 + [0] * 50, response=[1] * 40 + [0] * 45 + [1] * 15)
    hit, false_alarm = stats.norm.ppf([0.8, 0.3])
    estimates = bdl.fit(trials, "sdt", method="mle", seed=1, jobs=1).parameters.set_index("parameter")[
        "estimate"
    ]
    assert estimates.to_dict() == pytest.approx(
        {"d": hit - false_alarm, "c": -(hit + false_alarm) / 2}, abs=1e-3
    )
    assert picture(trials) == pytest.approx({("hits", 1): 0.8, ("false alarms", 2): 0.3})
    points = describe_behaviour(trials, None, [], None)[0]["behaviour_people"]
    assert points.query("participant == 'a'")[["x", "y"]].to_numpy().tolist() == [[0.3, 0.8]]
    curve = points[points["series"] == "d' = 2"]
    np.testing.assert_allclose(stats.norm.ppf(curve["y"]) - stats.norm.ppf(curve["x"]), 2, atol=1e-6)


def test_chances_in_percent_are_refused_with_the_mend():
    frame = simulated("ambiguity")
    percent = frame.assign(prob=100 * frame["prob"])
    with pytest.raises(bdl.InputError, match=r"not on the scale from 0 to 1.*'prob / 100'"):
        bdl.read(percent, paradigm="ambiguity")
    mended = bdl.read(percent, paradigm="ambiguity", derive={"prob": "prob / 100"})
    np.testing.assert_allclose(mended.to_frame()["prob"], frame["prob"])
    with pytest.raises(bdl.InputError, match="is not 0 or more"):
        bdl.read(frame.assign(reward_fix=-50), paradigm="ambiguity")


def test_jittered_amounts_are_drawn_at_their_middles():
    frame = simulated("ambiguity")
    jitter = np.random.default_rng(0).integers(-4, 5, len(frame))
    jittered = bdl.read(frame.assign(reward_var=frame["reward_var"] + jitter), paradigm="ambiguity")
    found = picture(jittered)
    assert found == picture(bdl.read(frame, paradigm="ambiguity"))
    hidden = frame.query("ambig == 0.5 and reward_var == 180")
    assert found["25 to 75%", 180] == pytest.approx((hidden["choice"] == "lottery").mean())


def test_offers_out_of_another_sum_need_a_scale():
    frame = simulated("ultimatum")
    percent = frame.assign(offer=5 * frame["offer"])
    with pytest.raises(bdl.InputError, match=r"out of 20.*amount_unit"):
        bdl.read(percent, paradigm="ultimatum")
    model, values = PEOPLE["ultimatum"]
    scaled = bdl.get_model(model).loglik(bdl.read(percent, paradigm="ultimatum", scale=5), values)
    np.testing.assert_allclose(
        scaled, bdl.get_model(model).loglik(bdl.read(frame, paradigm="ultimatum"), values)
    )
    with pytest.warns(bdl.ResultWarning, match="the largest is"):
        bdl.read(frame.assign(offer=frame["offer"] * 0.75), paradigm="ultimatum")


def test_rejections_are_split_by_the_offer_before():
    trials = read("ultimatum", offer=[2, 5, 10, 5, 10], accept=[0, 1, 1, 0, 1])
    assert picture(trials) == {
        ("after a low offer", 5): 0,
        ("after a low offer", 10): 0,
        ("after a high offer", 5): 1,
    }


def test_runs_are_called_identical_only_if_chance_would_not_make_them_so():
    def twins(share_at_random):
        rng = np.random.default_rng(0)
        offer = np.tile(np.arange(1, 13), 5)
        accept = np.where(rng.random((20, 60)) < share_at_random, rng.integers(2, size=(20, 60)), offer > 4)
        accept[1] = accept[0]
        rows = {
            "participant": np.arange(20).repeat(60),
            "offer": np.tile(offer, 20),
            "accept": accept.ravel(),
        }
        issues = describe(pd.DataFrame(rows), paradigm="ultimatum").trials.issues
        return [issue.participants for issue in issues if issue.code == "identical_runs"]

    assert twins(0.02) == []
    assert twins(0.5) == [("0", "1")]
