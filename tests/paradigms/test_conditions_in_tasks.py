"""Behaviour, tasks and predictive checks by a column that varies within a run. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_dl as bdl
from bayes_dl.api.model import Model
from bayes_dl.evaluation.behaviour import describe_behaviour, split_by
from bayes_dl.evaluation.prediction import check_predictions
from bayes_dl.paradigms import paradigm_names

MOODS = [["safe"] * 20 + ["threat"] * 20, ["threat"] * 20 + ["safe"] * 20]
LEARNER = {"A": 0.5, "tau": 2}


def moody(people=6, **more):
    task = bdl.get_task("two_arms", n_trials=80).with_conditions({"mood": MOODS, **more})
    return bdl.simulate("banditNarm_delta", task, parameters=LEARNER, n_participants=people, seed=0)


def table_of(trials):
    return trials.to_frame().join(trials.trial_columns)


def test_people_take_the_orders_in_turn_and_meet_their_own_again():
    trials = moody(3)
    met = table_of(trials).groupby("participant")["mood"].agg(list).tolist()
    assert met == [MOODS[0] * 2, MOODS[1] * 2, MOODS[0] * 2]
    dealt = bdl.get_task(trials).conditions["mood"].dealt(["sim002", "stranger", "sim001"], 3, 80)
    assert dealt.T.tolist() == [met[1], met[1], met[0]]


def test_a_saved_task_keeps_its_conditions(tmp_path):
    task = bdl.get_task("igt", n_trials=40).with_conditions({"mood": MOODS, "stake": [1, 5]})
    task.save(tmp_path / "task.toml")
    played = (bdl.simulate("wsls", each, n_participants=2, seed=1) for each in (task, tmp_path / "task.toml"))
    pd.testing.assert_frame_equal(*map(table_of, played))
    assert task.export(tmp_path / "task.csv")["mood"].tolist() == MOODS[0]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"choice": [1, 2]}, "already"),
        ({"mood": []}, "a value for each trial"),
        ({"mood": [[1], [1, 2]]}, "equally"),
    ],
)
def test_mistaken_conditions_are_refused(conditions, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.get_task("two_arms").with_conditions(conditions)


@pytest.mark.parametrize("name", ["mood", "arousal"])
def test_behaviour_by_condition_equals_a_count_by_hand(name):
    trials = moody(arousal=np.random.default_rng(0).normal([[0], [5]], 1, (2, 80)))
    rows = table_of(trials).eval("net = gain - loss")
    by_person = rows.groupby("participant")
    rows["arousal"] = np.where(rows["arousal"] > by_person["arousal"].transform("median"), "high", "low")
    rows["stay"] = rows["choice"] == by_person["choice"].shift()
    # The trial before counts whatever its own condition was.
    after_high = rows[by_person["net"].shift() > by_person["net"].transform("mean")]
    expected = after_high.groupby(["participant", name])["stay"].mean().unstack()

    tables, _ = describe_behaviour(trials, 80, [split_by(trials, name)], None)
    found = tables["behaviour_groups"].query("series == 'after a high payoff'")
    assert found.set_index("subgroup")["mean"].to_dict() == pytest.approx(expected.mean().to_dict())
    # The test does not depend on how the blocks cut across the conditions.
    tables, _ = describe_behaviour(trials, 30, [split_by(trials, name)], None)
    test = tables["behaviour_tests"].query("series == 'after a high payoff'").iloc[0]
    assert test["within"] and test["p"] == pytest.approx(stats.ttest_rel(*expected.to_numpy().T).pvalue)


@pytest.mark.parametrize("paradigm", paradigm_names())
def test_a_condition_that_holds_nearly_throughout_gives_the_whole_picture(paradigm):
    task = bdl.get_task(paradigm)
    task = task.with_conditions({"mood": ["safe"] * (task.n_trials - 1) + ["threat"]})
    trials = bdl.simulate(task.paradigm.usual_models()[0], task, n_participants=3, seed=0)
    tables, _ = describe_behaviour(trials, None, [split_by(trials, "mood")], None)
    whole = tables.get("behaviour", tables.get("behaviour_decks"))
    safe = tables["behaviour_groups"].query("subgroup == 'safe'").merge(whole, on=["series", "level"])
    assert len(safe) >= len(whole) - 1
    # The last trial counts towards every point of one picture, where it is one of over 70.
    tolerance, most_points = (1 / 70, len(whole)) if paradigm == "volatile" else (1e-8, 5)
    assert np.isclose(safe["mean_x"], safe["mean_y"], atol=tolerance).mean() >= 0.25
    assert len(tables["behaviour_groups"].query("subgroup == 'threat'")) <= most_points


def test_a_predictive_check_by_condition_follows_a_parameter_that_the_condition_moves():
    trials = moody()
    priors = {
        "A": 0.5,
        "tau_by_mood": {"mu": (-6, 0.01), "sigma": 0.01},
        "tau": {"mu": (-1.5, 0.01), "sigma": 0.01},
    }
    definition, _ = bdl.get_model("banditNarm_delta")._definition.with_formula(
        trials, priors, {"tau": "~ mood"}
    )
    by = [split_by(trials, "mood")]
    tables, _ = check_predictions(definition, trials, runs=40, block=80, seed=1, by=by)
    found = tables["subgroups"].query("series == 'after a high payoff'").set_index(["mode", "subgroup"])
    seen = describe_behaviour(trials, 80, by, None)[0]["behaviour_groups"].query(
        "series == 'after a high payoff'"
    )
    for mode in ("simulated", "one step ahead"):
        assert found.loc[mode, "observed"].tolist() == seen["mean"].tolist()
        assert found.loc[(mode, "safe"), "lower"] > 0.8
        assert found.loc[(mode, "threat"), "predicted"] == pytest.approx(0.5, abs=0.04)
    again = bdl.simulate(Model(definition), trials, n_participants=6, seed=1)
    pd.testing.assert_frame_equal(again.trial_columns, trials.trial_columns)
