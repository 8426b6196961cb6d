"""`mle` and `individual` against grids, and the promises about seeds and workers."""

import numpy as np
import pandas as pd
import plain
import pytest
import quadrature
from scipy import optimize, special, stats

import bayes_dl as bdl
from bayes_dl.inference import by_person


def test_maxima_are_no_lower_than_a_plain_global_search(igt):
    two = igt.select(participant=igt.participants[:2])
    fit = bdl.fit(two, "EU-DRI-TDC", method="mle")
    names, found = list(fit.model.parameters), fit.participants.set_index("participant")["max_loglik"]
    for who, rows in fit.parameters.groupby("participant"):
        run = plain.run_of(two, who)

        def cost(values, run=run):
            return -plain.loglik("EU-DRI-TDC", dict(zip(names, values, strict=True)), run)

        ranges = [parameter.range for parameter in fit.model.parameters.values()]
        assert found[who] == pytest.approx(-cost(rows["estimate"]))
        assert found[who] >= -optimize.differential_evolution(cost, ranges, rng=0, popsize=8).fun - 1e-4


def test_a_parameter_with_a_log_link_has_its_maximum_among_the_values_that_it_can_take():
    trials = bdl.simulate("gng_m1", "go_no_go", n_participants=16, seed=1)
    fit = bdl.fit(trials, "gng_m1", method="mle", seed=1, jobs=1)
    assert list(fit.model.parameters) == ["xi", "ep", "rho"]
    assert (fit.parameters.query("parameter == 'rho'")["estimate"] >= 0).all()
    found = fit.participants["max_loglik"].to_numpy()
    np.testing.assert_allclose(found, fit.model.loglik(trials, fit.parameters))
    axes = np.linspace(0, 1, 21), np.geomspace(1e-3, 1, 25), np.geomspace(0.01, 1000, 31)
    grid = np.reshape(np.meshgrid(*axes), (3, -1, 1)).repeat(16, axis=2)
    problem = fit._record.problem
    assert (found >= problem.scorer(problem.runs[problem.task]).loglik(grid).max(axis=0) - 1e-6).all()
    # The other methods' AIC and BIC come from the same maxima.
    posterior = bdl.fit(trials, "gng_m1", method="individual", draws=10, seed=1, jobs=1)
    np.testing.assert_array_equal(posterior.participants["max_loglik"], found)


def test_evidence_equals_quadrature(fits, likelihoods):
    people = fits["individual"].participants
    z = (people["log_evidence"] - quadrature.individual_evidence(likelihoods)) / people["log_evidence_se"]
    assert z.abs().max() < 4 and people["log_evidence_se"].max() < 0.02


def test_evidence_in_three_dimensions_equals_quadrature(igt):
    one, nodes = igt.select(participant="sim002"), (np.arange(70) + 0.5) / 70
    fit = bdl.fit(one, "EU-DRI-TDC", method="individual", seed=1)
    low, high = np.array([p.range for p in fit.model.parameters.values()]).T[..., None]
    grid = low + (high - low) * np.reshape(np.meshgrid(nodes, nodes, nodes), (3, -1))
    problem = fit._record.problem
    expected = special.logsumexp(problem.scorer(problem.runs["igt"]).loglik(grid), b=70.0**-3)
    found = fit.participants.iloc[0]
    assert found["log_evidence"] == pytest.approx(expected, abs=4 * found["log_evidence_se"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"engine": "scan"},
        pytest.param({"sampler": "nuts"}, marks=pytest.mark.slow),
        pytest.param({"sampler": "nuts", "engine": "scan"}, marks=pytest.mark.exhaustive),
    ],
    ids=str,
)
def test_posterior_means_equal_quadrature(igt, likelihoods, options):
    three = igt.select(participant=igt.participants[:3])
    fit = bdl.fit(three, quadrature.one_parameter_model(), method="individual", seed=1, jobs=1, **options)
    weights = likelihoods[:3] * stats.norm.pdf(quadrature.ETA)
    expected = weights @ special.ndtr(quadrature.ETA) / weights.sum(axis=1)
    assert ((fit.parameters["estimate"] - expected).abs() < 4 * fit.parameters["mcse"]).all()


@pytest.mark.parametrize("method", ["mle", "individual"])
def test_a_result_depends_on_neither_the_others_nor_the_workers(igt, fits, method, monkeypatch):
    monkeypatch.setattr(by_person, "WORTH_WORKERS", 0)
    monkeypatch.setattr(by_person, "BATCH", 2)
    frame = (
        igt.to_frame()
        .query("participant > 'sim003'")
        .sort_values(["participant", "trial"], ascending=[False, True])
    )
    fit = bdl.fit(bdl.read(frame, scale=1), fits[method].model, method=method, seed=1, jobs=2)
    for name in ("participants", "parameters"):
        found, expected = (getattr(f, name).set_index("participant") for f in (fit, fits[method]))
        pd.testing.assert_frame_equal(found, expected.loc[found.index], check_exact=True)


@pytest.mark.filterwarnings("ignore:Very short runs")
def test_someone_with_one_trial_is_shown_as_failed_and_loses_nobody_else(igt):
    frame = igt.to_frame().query("participant != 'sim001' or trial == 1")
    with pytest.warns(bdl.ResultWarning, match="No result for 1 participant .sim001"):
        fit = bdl.fit(bdl.read(frame, scale=1), "wsls", method="individual", seed=1)
    assert fit.participants["log_evidence"].isna().tolist() == [True] + [False] * 7
    (issue,) = fit._record.issues
    assert (issue.code, issue.participants) == ("no_result", ("sim001",))
    assert [own.code for own in fit._record.issues_of("sim001")] == ["participant_failed"]
    assert not fit._record.issues_of("sim002")
    assert "sim001" in bdl.compare(fit).table["warning"].iloc[0]


@pytest.mark.filterwarnings("ignore:One deck was chosen throughout", "ignore:Nobody chose deck")
@pytest.mark.filterwarnings("ignore:Nobody ever lost anything")
def test_bounds_and_uninformed_posteriors_are_flagged():
    trials = bdl.read(plain.frame_of([[(0, 1.0, 0.0)] * 30]), scale=1)
    estimates, posterior = (
        bdl.fit(trials, "wsls", method=method, seed=1).parameters.set_index("parameter")
        for method in ("mle", "individual")
    )
    assert estimates.loc["stay", ["estimate", "flag"]].tolist() == [0.999, "on a bound"]
    # Nothing was ever lost, so `shift` keeps its prior.
    assert posterior["flag"].to_dict() == {"stay": "", "shift": "no narrower than its prior"}
