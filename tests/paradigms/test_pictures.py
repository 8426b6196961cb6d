"""Each paradigm's picture of behaviour, on trials whose answer is known."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.model import models_for
from bayes_dl.api.reading import describe
from bayes_dl.paradigms import find_paradigm, paradigm_names


def picture(paradigm, **columns):
    trials = describe(pd.DataFrame({"participant": "a", **columns}), paradigm=paradigm).trials
    return bdl.behaviour(trials).table.set_index(["series", "level"])["mean"].to_dict()


def test_staying_goes_by_the_last_reward_and_transition():
    found = picture(
        "two_step", choice1=[1, 1, 2, 2, 1, 2], state=list("AAAABB"), choice2=1, reward=[1, 0, 0, 1, 1, 0]
    )
    assert found == {
        ("common transition", "rewarded"): 1,
        ("common transition", "unrewarded"): 0,
        ("rare transition", "rewarded"): 0,
        ("rare transition", "unrewarded"): 1,
    }


def test_perseveration_is_sorting_again_by_an_attribute_that_was_wrong():
    cards = {"colour": [1, 2, 3, 4, 1], "form": [2, 3, 4, 1, 2], "number": [3, 4, 1, 2, 3]}
    found = picture("card_sorting", **cards, choice=[1, 2, 3, 1, 2], correct=[1, 0, 0, 1, 1])
    assert found == {("after a right sort", 1): 1, ("after a wrong sort", 1): 0.5}


def test_accuracy_is_counted_from_the_reversal():
    choice = [1] * 23 + [2] * 17
    found = picture("reversal", choice=choice, net=[1] * 20 + [-1] * 3 + [1] * 17)
    assert found == {("accuracy", trial): float(not 0 <= trial < 3) for trial in range(-5, 10)}


def test_balloons_that_burst_do_not_count():
    assert picture("balloons", pumps=[10, 3, 20], explosion=[0, 1, 0]) == {("adjusted pumps", 1): 15}


def test_the_discount_curve_is_that_of_a_consistent_discounter():
    sooner, days = (x.ravel() for x in np.meshgrid(np.arange(0.5, 20), [10, 30, 90]))
    offers = {"amount_sooner": sooner, "delay_sooner": 0, "amount_later": 20, "delay_later": days}
    found = picture("discounting", **offers, choice=1 * (20 / (1 + 0.1 * days) > sooner))
    assert found == pytest.approx({("worth", 10): 0.5, ("worth", 30): 0.25, ("worth", 90): 0.1})


@pytest.mark.parametrize("name", paradigm_names()[1:])
def test_a_model_predicts_its_own_behaviour_on_the_schedule_seen(name):
    """People drawn from the prior lie in the prior's 95% intervals, at most points."""
    model = bdl.get_model(models_for(find_paradigm(name))[0])
    trials = bdl.simulate(model, name, n_participants=6, seed=0)
    # A model of ratings alone makes no choices, so it is only checked one step ahead.
    mode = "one step ahead" if name == "happiness" else "simulated"
    table = model.predict(trials, runs=40, seed=1).table.query(f"mode == '{mode}'").dropna()
    seen = bdl.behaviour(trials).table
    both = table.merge(seen, on=["series", "level", "measure", "axis"])
    assert len(both) == len(seen)
    np.testing.assert_allclose(both["observed"], both["mean"])
    assert both["observed"].between(both["lower"], both["upper"]).mean() > 0.5
