"""Hierarchical posteriors, evidence and effects against grids over the whole model."""

import numpy as np
import pandas as pd
import pytest
import quadrature
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.inference.hierarchical.savage_dickey import log_bayes_factor

SHORT_RUN = pytest.mark.filterwarnings("ignore:.*Not converged")


def criteria(fit, **options):
    return bdl.compare(fit, **options).table.set_index("criterion")


@pytest.mark.parametrize(
    "options",
    [{}, {"sampler": "nuts"}, pytest.param({"engine": "scan"}, marks=pytest.mark.exhaustive)],
    ids=str,
)
def test_posterior_and_evidence_equal_quadrature(igt, likelihoods, exact, options):
    fit = bdl.fit(igt, quadrature.one_parameter_model(), seed=1, jobs=1, **options)
    population = fit.population.iloc[0]
    assert not fit.warnings and population["rhat"] <= 1.01 and population["ess"] >= 400
    for name in ("mu", "sigma"):
        expected = exact.mean(getattr(exact, name))
        assert population[name] == pytest.approx(expected, abs=4 * population[f"{name}_mcse"])
    rates = [
        exact.mean(exact.marginal(row * special.ndtr(quadrature.ETA), i) / exact.marginals[i])
        for i, row in enumerate(likelihoods)
    ]
    assert ((fit.parameters["estimate"] - rates).abs() < 4 * fit.parameters["mcse"]).all()
    found = criteria(fit)
    for name, expected in {
        "log_evidence": exact.log_evidence,
        "elpd_new_participant": exact.elpd_new_participant().sum(),
    }.items():
        assert found.loc[name, "value"] == pytest.approx(expected, abs=4 * found.loc[name, "mcse"])


def test_new_participant_scores_equal_really_refitting_without_each(igt):
    five = igt.select(participant=igt.participants[:5])

    def fitted(trials):
        return bdl.fit(trials, "wsls", seed=1, jobs=1, draws=300)

    whole = criteria(fitted(five))
    rests = [
        criteria(fitted(five.select(participant=[p for p in five.participants if p != left]))).loc[
            "log_evidence"
        ]
        for left in five.participants
    ]
    expected = sum(whole.loc["log_evidence", "value"] - rest["value"] for rest in rests)
    errors = [5 * whole.loc["log_evidence", "mcse"], whole.loc["elpd_new_participant", "mcse"]]
    error = np.linalg.norm(errors + [rest["mcse"] for rest in rests])
    assert error < 0.2
    assert whole.loc["elpd_new_participant", "value"] == pytest.approx(expected, abs=4 * error)


@SHORT_RUN
def test_reported_errors_match_the_spread_over_seeds(igt, exact):
    model = quadrature.one_parameter_model()
    fits = [bdl.fit(igt, model, seed=seed, jobs=1, draws=100, tune=30) for seed in range(16)]
    estimates = [fit._record.log_evidence for fit in fits]
    z = np.array([(found.value - exact.log_evidence) / found.mcse for found in estimates])
    assert 0.001 < stats.chi2.cdf(z @ z, len(z)) < 0.999


def test_a_slope_its_bayes_factor_and_the_evidence_equal_quadrature(igt, likelihoods, exact):
    age = igt.covariates["age"].to_numpy()
    with_age = quadrature.Hierarchy(likelihoods, (age - age.mean()) / age.std(ddof=1))
    fit = bdl.fit(igt, quadrature.one_parameter_model(), formula="~ age", seed=1, jobs=1)
    effect, evidence = fit.effects.iloc[0], criteria(fit).loc["log_evidence"]
    assert "standardised" in " ".join(fit.notes).lower()
    assert effect["mean"] == pytest.approx(with_age.mean(with_age.b), abs=4 * effect["mcse"])
    assert evidence["value"] == pytest.approx(with_age.log_evidence, abs=4 * evidence["mcse"])
    assert np.log(effect["bayes_factor"]) == pytest.approx(
        with_age.log_evidence - exact.log_evidence, abs=4 * effect["log_bayes_factor_se"]
    )


@pytest.mark.parametrize(("factor", "called_large"), [(0.4, False), (12, False), (1e6, True)])
def test_an_imprecise_bayes_factor_is_called_large_only_if_it_is(factor, called_large):
    densities = np.full((4, 100), 1e-9)
    densities[:, 50] = 1  # Four draws hold the whole mean, so its relative error is a half.
    found = log_bayes_factor(np.log(factor * densities.mean()), np.log(densities))
    (issue,) = found.issues
    assert np.exp(found.value) == pytest.approx(factor) and found.mcse == pytest.approx(0.5, abs=0.05)
    assert issue.code == "bayes_factor_imprecise" and ("large" in issue.text) == called_large


def test_a_group_difference_equals_quadrature(igt, likelihoods):
    odd = (igt.covariates["group"] == "odd").to_numpy()
    grid = quadrature.Hierarchy(likelihoods, np.where(odd, 1, -1) / np.sqrt(2))
    fit = bdl.fit(igt, quadrature.one_parameter_model(), formula="~ group", seed=1, jobs=1)
    effects, half = fit.effects.set_index("term"), grid.b / np.sqrt(2)
    for term, expected in {"group[odd]": half, "group[odd - even]": 2 * half}.items():
        found = effects.loc[term]
        assert found["mean"] == pytest.approx(grid.mean(expected), abs=4 * found["mcse"])
    # The slope of Phi is under 0.4, which bounds the error on the natural scale.
    medians = special.ndtr(grid.mu + half) - special.ndtr(grid.mu - half)
    assert found["natural_mean"] == pytest.approx(grid.mean(medians), abs=4 * 0.4 * found["mcse"])


def test_shared_parameters_equal_quadrature_on_both_tasks(cohort, likelihoods):
    both = quadrature.Hierarchy(likelihoods * quadrature.likelihoods_on_grid(cohort.select(task="sgt")))
    found = criteria(bdl.fit(cohort, quadrature.one_parameter_model(), joint="shared", seed=1, jobs=1))
    assert found.loc["log_evidence", "value"] == pytest.approx(
        both.log_evidence, abs=4 * found.loc["log_evidence", "mcse"]
    )
    assert np.isnan(found.loc["bic", "value"]) and "Not given" in found.loc["bic", "warning"]


def test_a_planted_shift_and_retest_correlation_are_recovered():
    rng, size = np.random.default_rng(0), 60
    eta = rng.multivariate_normal([-0.3, 0.3], 0.64 * np.array([[1, 0.7], [0.7, 1]]), size).T
    model, visits = bdl.get_model("wsls", priors={"shift": 0.5}), []
    for visit, values in enumerate(eta, 1):
        table = pd.DataFrame({"stay": 0.001 + 0.998 * special.ndtr(values)})
        visits.append(
            bdl.simulate(model, "igt", parameters=table, seed=visit).to_frame().assign(session=visit)
        )
    fit = bdl.fit(bdl.read(pd.concat(visits)), model, joint="correlated", seed=1, jobs=1)
    effects = fit.effects.set_index("term")
    planted = {"task[igt:2 - igt:1]": 0.6, "correlation[igt:1, igt:2]": 0.7}
    for term, value in planted.items():
        assert effects.loc[term, "sd"] < 0.12
        assert effects.loc[term, "mean"] == pytest.approx(value, abs=3 * effects.loc[term, "sd"])


@SHORT_RUN
def test_the_same_seed_gives_the_same_draws_on_any_number_of_cores(igt, monkeypatch):
    monkeypatch.setattr("bayes_dl.inference.batches.BATCH", 3)
    first, second, other = (
        bdl.fit(igt, "wsls", seed=seed, jobs=jobs, draws=40, tune=20)
        for seed, jobs in ((1, 1), (1, 2), (2, 1))
    )
    assert first.tree.equals(second.tree) and not first.tree.equals(other.tree)
    assert first._record.evidence_summary == second._record.evidence_summary


def test_a_short_fit_is_flagged_wherever_it_is_used(cohort, igt):
    with pytest.warns(bdl.ResultWarning, match=r"Not converged: do not report.*mu\[.*too short"):
        fit = bdl.fit(igt, "pvl_decay", seed=1, jobs=1, draws=15, tune=10)
    comparison, generalization = bdl.compare(fit), bdl.generalize(fit, cohort, g2_joint=False)
    for table in (fit.participants, fit.parameters, fit.population, comparison.table, generalization.table):
        assert table["warning"].str.contains("Not converged").all()
    assert all("Not converged" in repr(result) for result in (fit, comparison, generalization))


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        ({}, "~ weight", "Unknown covariate 'weight'.*age"),
        ({"site": "x"}, "~ site", "site"),
        ({"years": lambda f: 2 * f["age"]}, "~ age + years", "'years' duplicates 'age'"),
        ({"age": lambda f: f["age"].mask(f["participant"] == "sim004")}, "~ age", "age.*sim004"),
        ({}, {"lamda": "~ age"}, "Unknown parameter.*'lamda'"),
    ],
)
@pytest.mark.filterwarnings("ignore:The covariate age is missing")
def test_a_bad_covariate_is_named(igt, change, formula, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.fit(bdl.read(igt.to_frame().assign(**change), scale=1), "pvl_delta", formula=formula)


@SHORT_RUN
@pytest.mark.filterwarnings("ignore:Very short runs")
def test_estimates_without_data_are_flagged_and_interactions_have_no_natural_scale(igt):
    trials = bdl.read(igt.to_frame().query("participant != 'sim001' or trial == 1"), scale=1)
    fit = bdl.fit(trials, quadrature.one_parameter_model(), formula="~ group * age", seed=1, draws=50, jobs=1)
    assert fit.parameters["flag"].str.startswith("from the population").tolist() == [True] + [False] * 7
    assert fit.effects["natural_mean"].isna().tolist() == fit.effects["term"].str.contains(":").tolist()


def test_the_priors_of_hbayesdm_keep_what_the_user_has_set():
    own = bdl.get_model(
        "pvl_delta", priors={"alpha": {"range": (0, 0.5)}, "A": {"mu": (1, 0.2), "sigma": 0.7}}
    )
    found = bdl.get_model(own, priors="hbayesdm").parameters
    assert (found["alpha"].range, found["A"].mu, found["A"].sigma, found["c"].sigma) == (
        (0, 0.5),
        (1, 0.2),
        0.7,
        0.2,
    )
