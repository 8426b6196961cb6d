"""The 48 controls of Ahn et al. (2014), against Stan and a separate plain implementation."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl

QUIET = {"seed": 1, "jobs": 1, "progress": False}
SLOW, EXHAUSTIVE = pytest.mark.slow, pytest.mark.exhaustive
# Only the product of A and the sensitivity is identified, so the reference itself is less sure.
RIDGE = "EU-DEL-TIC"


@pytest.fixture(scope="module")
def controls(real):
    return bdl.read(real / "data/ahn2014/IGTdata_healthy_control.txt")


def reference(real, name):
    return pd.read_csv(real / f"reference/{name}.csv", dtype={"participant": str})


@pytest.mark.parametrize("name", ["controls_loglik", "controls_loglik_hbayesdm"])
def test_likelihoods_at_fixed_parameters(real, controls, name):
    for model, rows in reference(real, name).groupby("model"):
        found = bdl.get_model(model).loglik(controls, rows)
        np.testing.assert_allclose(found[rows["participant"]], rows["loglik"], rtol=1e-8)


@pytest.mark.slow
def test_maxima_evidence_and_means_by_participant(real, controls):
    expected = reference(real, "controls_individual").set_index(["model", "participant"])
    fits = bdl.fit_models(controls, bdl.AHN_2008, method="individual", **QUIET).values()
    people = pd.concat(fit.participants for fit in fits).set_index(["model", "participant"])
    short = (expected["max_loglik"] - people["max_loglik"]).dropna()
    assert len(short) == 8 * 48 and (short <= 0.01).mean() >= 0.99 and short.max() <= 0.5
    apart = (expected["log_evidence"] - people["log_evidence"]).abs()
    assert (apart <= 0.1).mean() >= 0.95 and (apart <= 1).all()
    z = [
        (row.estimate - (known := expected.loc[row.model, row.participant])[row.parameter])
        / known[f"{row.parameter}_sd"]
        for fit in fits
        for row in fit.parameters.itertuples()
    ]
    assert np.mean(np.abs(z) <= 0.15) >= 0.95


def distance_in_sds(fit, expected):
    found, expected = fit.population.set_index("parameter"), expected.set_index("parameter")
    assert set(found.index) == set(expected.index)
    return max(((found[n] - expected[n]) / expected[f"{n}_sd"]).abs().max() for n in ("mu", "sigma"))


@pytest.mark.parametrize(
    "model", [pytest.param(name, marks=SLOW if name == "PU-DEL-TIC" else EXHAUSTIVE) for name in bdl.AHN_2008]
)
def test_population_evidence_and_new_participants(real, controls, model):
    fit = bdl.fit(controls, model, **QUIET)
    assert model == RIDGE or not fit.warnings
    population = reference(real, "controls_population").query("model == @model")
    assert distance_in_sds(fit, population) <= (0.5 if model == RIDGE else 0.3)
    expected = reference(real, "controls_hierarchical").set_index("model").loc[model]
    found = bdl.compare(fit, progress=False).table.set_index("criterion")
    assert found.loc["log_evidence", "mcse"] < 0.3
    assert found.loc["log_evidence", "value"] == pytest.approx(expected["log_evidence"], abs=0.5)
    assert found.loc["elpd_new_participant", "value"] == pytest.approx(
        expected["elpd_new_participant"], abs=3 if model == RIDGE else 1
    )


@pytest.mark.parametrize(
    ("model", "sampler"),
    [
        pytest.param("pvl_delta", None, marks=SLOW),
        pytest.param("orl", None, marks=SLOW),
        pytest.param("pvl_decay", None, marks=EXHAUSTIVE),
        pytest.param("vpp", None, marks=EXHAUSTIVE),
        pytest.param("pvl_delta", "nuts", marks=EXHAUSTIVE),
    ],
)
def test_populations_under_the_priors_of_hbayesdm(real, controls, model, sampler):
    fit = bdl.fit(controls, model, priors="hbayesdm", sampler=sampler, **QUIET)
    expected = reference(real, "controls_population_hbayesdm").query("model == @model")
    assert distance_in_sds(fit, expected) <= (0.5 if model == "orl" else 0.3)
    if model == "orl":
        # Control 331 has a mode on each side of 0, and every chain must visit both.
        above = (fit.tree["posterior"]["betaP"].sel(participant="331") > 0).mean("draw")
        assert ((above > 0.02) & (above < 0.5)).all()


@pytest.mark.exhaustive
def test_the_evidence_of_eight_parameters_repeats_across_seeds(controls):
    first, second = (
        bdl.fit(controls, "vpp", method="individual", **QUIET | {"seed": seed}).participants
        for seed in (1, 2)
    )
    error = np.hypot(first["log_evidence_se"], second["log_evidence_se"])
    z = (first["log_evidence"] - second["log_evidence"]) / error
    # Of 48 honest comparisons, one is past 3 standard errors in 12% of runs, and two in under 1%.
    assert (z.abs() > 3).sum() <= 1 and error.max() < 0.2
