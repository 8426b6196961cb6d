"""What `simulate`, `recover`, `power` and `design` take as true values, and what they refuse."""

from dataclasses import replace

import discounters as d
import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.fits import Fit
from bayes_dl.api.labelled import by_label
from bayes_dl.api.truth import by_model
from bayes_dl.modelling.card import built_in_cards

QUIET = {"seed": 1, "progress": False}
GO_NO_GO = {"xi": 0.1, "ep": 0.2, "rho": 3.0}


@pytest.mark.parametrize("name", [card.name for card in built_in_cards()])
def test_no_model_is_simulated_beyond_any_bound_of_its_parameters(name):
    model = bdl.get_model(name)
    task = bdl.get_task(model._definition.paradigm, n_trials=4)
    inside = {key: sum(p.range) / 2 if p.range else 1.0 for key, p in model.parameters.items()}
    for key, parameter in model.parameters.items():
        low, high = parameter.bounds
        for value in {low - 0.01, high + 0.01} - {-np.inf, np.inf}:
            with pytest.raises(bdl.InputError, match=f"{key} must be a number"):
                bdl.simulate(model, task, parameters=inside | {key: value})


def test_a_positive_parameter_is_never_negative_by_any_route():
    refused = "rho must be a number of 0 or more"
    table = pd.DataFrame([GO_NO_GO, GO_NO_GO | {"rho": -2}])
    with pytest.raises(bdl.InputError, match=f"{refused}, but runs from -2 to 3"):
        bdl.simulate("gng_m1", "go_no_go", parameters=table)
    with pytest.raises(bdl.InputError, match=f"{refused}, but is -2"):
        bdl.recover("gng_m1", "go_no_go", parameters=GO_NO_GO | {"rho": -2}, **QUIET)
    population = dict.fromkeys(GO_NO_GO, (0, 1))
    with pytest.raises(bdl.InputError, match="outside its range of 0 to inf"):
        bdl.power("gng_m1", population=population, effect={"rho": -1000}, effect_scale="natural", **QUIET)

    # A maximum-likelihood fit that an earlier version saved may hold such values.
    trials = bdl.simulate("gng_m1", "go_no_go", parameters=GO_NO_GO, n_participants=2, seed=1)
    record = bdl.fit(trials, "gng_m1", method="mle", jobs=1, **QUIET)._record
    old = Fit(replace(record, theta=record.theta * np.reshape([1, 1, -1], (3, 1, 1, 1))))
    with pytest.raises(bdl.InputError, match=refused):
        bdl.simulate(old, "go_no_go")
    with pytest.raises(bdl.InputError, match=refused):
        bdl.recover(old, "go_no_go", **QUIET)


def test_a_sigma_of_zero_gives_everyone_the_same_value():
    people = bdl.simulate("wsls", "igt", population={"stay": (0, 0), "shift": (0, 1)}, seed=1).covariates
    assert people["true_stay"].to_numpy() == pytest.approx(0.5)
    assert people["true_shift"].is_unique


def test_one_thing_a_list_and_a_dict_are_labelled():
    def labels(given, **options):
        return by_label(given, str.upper, str.lower, "word", **options)

    assert labels("ab") == {"ab": "AB"}
    assert labels(word for word in ("a", "b")) == {"a": "A", "b": "B"}
    assert labels({1: "a", "two": "a"}) == {"1": "A", "two": "A"}
    assert labels(["a", "b", "A"], number_repeats=True) == {"a (1)": "A", "b": "B", "a (3)": "A"}
    with pytest.raises(bdl.InputError, match="More than one word is called a"):
        labels(["a", "A"])
    with pytest.raises(bdl.InputError, match="at least one word"):
        labels([])


def test_true_values_reach_their_model_by_label_or_by_any_name():
    decay = bdl.get_model("pvl_decay")._definition
    models = {"patients": decay, "controls": decay, "wsls": bdl.get_model("wsls")._definition}
    first, second, third = ({"x": number} for number in range(3))
    given = {"pvl_decay": first, "controls": second, "WSLS": third, "orl": third}
    assert by_model("population", given, models) == {"patients": first, "controls": second, "wsls": third}
    with pytest.raises(bdl.InputError, match="Did you mean 'controls'"):
        by_model("population", {"patients": first, "control": second, "wsls": third}, models)
    with pytest.raises(bdl.InputError, match="differ in their parameters"):
        by_model("population", {"stay": (0, 1), "shift": (0, 1)}, models)


def test_a_plan_carries_the_issues_of_its_pilot(fits):
    doubt = bdl.Issue("not_converged", "serious", "Not converged.")
    pilot = Fit(replace(fits["hierarchical"]._record, issues=(doubt,)), "pilot")
    with pytest.warns(bdl.ResultWarning, match="pilot: Not converged"):
        found = bdl.design(pilot, tasks=["igt"], n_trials=10, simulated=100, **QUIET)
    assert found.issues == (replace(doubt, models=("pilot",)),)
    assert not bdl.design(
        d.model(), population=d.POPULATION, tasks=[d.task(4)], simulated=100, **QUIET
    ).issues
