"""The diffusion model on the 14 patients of Cavanagh et al. (2011), against HSSM and the paper."""

import pandas as pd
import pytest

import bayes_dl as bdl
from benchmarks.against_hssm import FILE, PRIORS, PROBIT_PER_LOGIT, READING

QUIET = {"seed": 1, "jobs": 1, "progress": False}
# HSSM 0.5.0's posterior means and SDs of each mu and sigma, from benchmarks/hssm_fit.py with seed 1.
HSSM = pd.DataFrame(
    {
        "v": [0.459, 0.078, 0.289, 0.064],
        "a": [-0.02, 0.046, 0.174, 0.04],
        "w": [-0.037, 0.032, 0.067, 0.041],
        "tau": [-0.755, 0.065, 0.246, 0.054],
    },
    index=["mu", "mu_sd", "sigma", "sigma_sd"],
)
HSSM_ESS = 141  # the lowest of that one chain


def test_the_population_is_that_of_hssm_under_its_priors(real):
    trials = bdl.read(real / "data" / FILE, **READING)
    found = bdl.fit(trials, "ddm", priors=PRIORS, **QUIET).population.set_index("parameter")
    expected = HSSM.assign(w=HSSM["w"] * PROBIT_PER_LOGIT).T
    assert set(found.index) == set(expected.index)
    for name in ("mu", "sigma"):
        error = (expected[f"{name}_sd"] ** 2 / HSSM_ESS + found[f"{name}_mcse"] ** 2) ** 0.5
        assert ((found[name] - expected[name]).abs() < 4 * error).all()


@pytest.mark.slow
@pytest.mark.parametrize(("stimulation", "sign"), [(0, 1), (1, -1)])
def test_under_high_conflict_theta_raises_the_threshold_and_with_stimulation_lowers_it(
    real, stimulation, sign
):
    """The effect is small, so only its direction is tested."""
    trials = bdl.read(real / "data" / FILE, rows=f"conf == 'HC' and dbs == {stimulation}", **READING)
    fit = bdl.fit(trials, "ddm", formula={"a": "~ theta", "v": "~ stim"}, **QUIET)
    slope = fit.effects.set_index(["parameter", "term"]).loc["a", "theta"]
    assert sign * slope["mean"] > 4 * slope["mcse"]
