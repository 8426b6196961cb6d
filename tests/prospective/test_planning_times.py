"""Simulation, recovery, power and assessment for models of response times."""

import discounters as d
import numpy as np
import pytest
from scipy import stats

import bayes_dl as bdl

QUIET = {"seed": 1, "progress": False}
POPULATION = {"k": (d.MU, d.SIGMA), "a": (0, 0.2), "tau": (0, 0.2)}


@pytest.fixture(scope="module")
def model():
    return bdl.get_model(d.model(), response="diffusion")


@pytest.fixture(scope="module")
def task():
    return bdl.get_task(d.task(40), deadline=1.5)


def test_a_diffusion_with_omissions_is_calibrated(model, task):
    found = bdl.recover(model, task, n_participants=30, jobs=1, **QUIET)
    assert set(found.calibration["quantity"]) == {*POPULATION, "log-likelihood"}
    assert found.calibration["passed"].all()


def test_power_for_a_parameter_of_times_is_close_to_an_attenuated_t_test(model):
    # On 40 trials, tau is too poorly measured for the t test to be a close guide.
    task = bdl.get_task(d.task(80), deadline=1.5)
    options = {"population": POPULATION, "simulated": 1000, **QUIET}
    explained = bdl.design(model, tasks=[task], **options).table.set_index("parameter")["explained"]
    found = bdl.power(model, task=task, effect={"tau": 0.1}, n=40, **options).table.iloc[0]
    assert explained["tau"] > 0.8
    shift = 0.1 / 0.2 * np.sqrt(explained["tau"] * 40 / 2)
    expected = stats.nct.sf(stats.t.ppf(0.975, 78), 78, shift)
    assert found["power"] == pytest.approx(expected, abs=3 * found["se"] + 0.01)


def test_models_of_different_responses_are_not_picked_among(model, task):
    models = {"timed": model, "plain": d.model()}
    population = {"timed": POPULATION, "plain": d.POPULATION}
    refused = "timed explains choice and rt, but plain explains choice"
    with pytest.raises(bdl.InputError, match=refused):
        bdl.recover(models, task, **QUIET)
    with pytest.raises(bdl.InputError, match=refused):
        bdl.power(models, task=task, population=population, **QUIET)
    with pytest.raises(bdl.InputError, match=refused):
        bdl.design(separate=models, tasks=[task], population=population, **QUIET)


@pytest.mark.filterwarnings("ignore:.*Not converged", "ignore:The fit behind this reference")
def test_a_slow_person_stands_out_against_a_reference(model, task, tmp_path):
    trials = bdl.simulate(model, task, population=POPULATION, n_participants=10, seed=1)
    fit = bdl.fit(trials, model, draws=60, tune=60, jobs=1, **QUIET)
    fit.to_reference().save(tmp_path / "reference.nc")
    slow = bdl.simulate(model, task, parameters={"k": 0.02, "a": 1.5, "tau": 0.6}, n_participants=1, seed=2)
    found = bdl.load_reference(tmp_path / "reference.nc").assess(slow, **QUIET)
    row = found.table.set_index("parameter").loc["tau"]
    assert row["estimate"] == pytest.approx(0.6, abs=row["upper"] - row["lower"])
    assert row["percentile"] > 95
    assert found.participants["predicted"].isna().all()
    assert "not checked for times" in repr(found)
    assert "does not describe" not in found.plot().get_xlabel()
    with pytest.raises(bdl.InputError, match="follows choices alone"):
        fit.track()
    again = bdl.simulate(fit, task, seed=1)
    assert again.column("rt").max() <= 1.5
