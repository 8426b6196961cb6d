"""Sixty people who played both the IGT and the SGT, against a separate plain implementation."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl

QUIET = {"jobs": 1, "progress": False}
# By pingouin and SciPy: good-deck shares; block F and epsilon; t of A - B and C - D; deck x order F.
BEHAVIOUR = {
    "igt": ([0.4825, 0.5425, 0.5333, 0.5258, 0.5400], 1.782, 0.8269, -2.873, -1.303, 0.066),
    "sgt": ([0.3033, 0.3067, 0.3942, 0.4442, 0.4667], 11.319, 0.6781, 4.359, 1.364, 3.011),
}


@pytest.fixture(scope="module")
def trials(real):
    with pytest.warns(bdl.ResultWarning, match="One deck was chosen throughout"):
        return bdl.read(real / "data/igt_sgt/igt_sgt.csv")


@pytest.mark.parametrize("task", BEHAVIOUR)
def test_behavioural_statistics(trials, task):
    shares, block, epsilon, *others = BEHAVIOUR[task]
    found = bdl.behaviour(trials.select(task=task), by="order")
    tests = found.tests.set_index("test").drop(["order", "block x order"])
    np.testing.assert_allclose(found.table["good_share"], shares, atol=5e-5)
    np.testing.assert_allclose(tests["statistic"], [block, *others], atol=5e-4)
    assert tests.loc["block", "epsilon"] == pytest.approx(epsilon, abs=5e-5)
    assert tests.loc["deck x order", ["df1", "df2"]].tolist() == [3, 174]


@pytest.mark.parametrize(
    ("source", "method"),
    [
        pytest.param("igt", "mle", marks=pytest.mark.slow),
        pytest.param("sgt", "mle", marks=pytest.mark.exhaustive),
        pytest.param("igt", "individual", marks=pytest.mark.exhaustive),
        pytest.param("sgt", "individual", marks=pytest.mark.exhaustive),
    ],
)
def test_generalization_one_step_ahead_and_in_simulation(real, trials, source, method):
    fits = bdl.fit_models(trials.select(task=source), bdl.AHN_2008, method=method, seed=1, **QUIET)
    found, keys = bdl.generalize(fits, trials, **QUIET), ["source", "target", "method", "model"]

    expected = pd.read_csv(real / "reference/igt_sgt_simulation.csv")
    msd = found.simulation.merge(expected, on=keys, suffixes=("", "_expected"))
    share, least = (0.25, 4) if method == "mle" else (0.15, 2)
    wrong = (msd["msd"] - msd["msd_expected"]).abs() > np.maximum(share * msd["msd_expected"], least)
    assert len(msd) == 16 and not wrong.any(), msd[wrong].to_string()
    if method == "mle":
        return  # Estimates on a ridge are not unique, so their G2 is not either.

    expected = pd.read_csv(real / "reference/igt_sgt_generalization.csv")
    rows = found.summary.merge(expected, on=[*keys, "score"], suffixes=("", "_expected"))
    apart = {n: (rows[n] - rows[f"{n}_expected"]).abs() for n in ("mean", "median", "percent_positive")}
    right = np.where(
        rows["score"] == "g2",
        (apart["median"] <= np.maximum(2, 0.15 * rows["median_expected"].abs()))
        & (apart["percent_positive"].round(1) <= 5),
        (apart["mean"] <= 2) & (apart["median"] <= 2),
    )
    assert len(rows) == 16 and right.all(), rows[~right].to_string()
