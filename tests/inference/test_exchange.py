"""Out to PyMC and ArviZ, and back."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import quadrature
from pytensor.graph.traversal import ancestors
from scipy import special, stats
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl.cli import app

QUIET = {"seed": 1, "jobs": 1, "progress": False}
SHORT_RUN = pytest.mark.filterwarnings("ignore:.*Not converged")
SAMPLING = {"random_seed": 1, "progressbar": False, "compute_convergence_checks": False, "cores": 1}


@pytest.fixture(scope="module")
def grouped(cohort):
    """Three groups on two tasks."""
    frame = cohort.to_frame()
    frame["group"] = (frame["participant"].str[3:].astype(int) % 3).map(dict(enumerate("abc")))
    trials = bdl.read(frame, scale=1)
    with pytest.warns(bdl.ResultWarning, match="Not converged"):
        return bdl.fit(
            trials, "wsls", formula={"stay": "~ group"}, joint="correlated", draws=50, tune=30, **QUIET
        )


@pytest.fixture(params=["individual", "hierarchical", "grouped"])
def fit(request, fits):
    return request.getfixturevalue("grouped") if request.param == "grouped" else fits[request.param]


def assert_drawn_as_often_as_likely(predicted, observed, log_likelihood):
    """One step ahead, each observed choice is drawn again with its own probability."""
    chance = np.exp(np.asarray(log_likelihood)).reshape(-1, len(observed))
    hits = np.asarray(predicted).reshape(chance.shape) == np.asarray(observed)
    for rare in (chance < np.median(chance), chance >= np.median(chance)):
        assert abs((hits - chance)[rare].sum()) < 4 * np.sqrt((chance * (1 - chance))[rare].sum())


@pytest.mark.usefixtures("either_backend")
@pytest.mark.parametrize("engine", ["fused", "scan"])
def test_pymc_scores_and_predicts_from_our_draws(fit, engine):
    few = {
        "draw": slice(
            None, None, fit.tree["posterior"].sizes["draw"] * fit.tree["posterior"].sizes["chain"] // 12
        )
    }
    model, tree = fit.to_pymc(engine=engine), fit.tree.isel(few, missing_dims="ignore")
    pm.compute_log_likelihood(tree, model=model, progressbar=False)
    np.testing.assert_allclose(tree["log_likelihood"]["choice"], fit.log_likelihood().isel(few), atol=1e-8)
    predicted = pm.sample_posterior_predictive(tree, model=model, random_seed=1, progressbar=False)
    assert_drawn_as_often_as_likely(
        predicted["posterior_predictive"]["choice"],
        tree["observed_data"]["choice"],
        tree["log_likelihood"]["choice"],
    )


@pytest.mark.filterwarnings(
    "ignore:.*look discrete:UserWarning",
    "ignore:Estimated shape parameter:UserWarning",
    "ignore::FutureWarning:arviz_stats",
)
@SHORT_RUN
def test_arviz_gives_our_loo_and_draws_its_plots(fit):
    tree = fit.to_arviz()
    ours = bdl.compare(fit, progress=False).table.set_index("criterion").loc["elpd_loo"]
    assert az.loo(tree, reff=1).elpd == pytest.approx(ours["value"], abs=ours["mcse"])
    assert_drawn_as_often_as_likely(
        tree["posterior_predictive"]["choice"],
        tree["observed_data"]["choice"],
        tree["log_likelihood"]["choice"],
    )
    top = "eta" if fit.method == "individual" else "mu"
    assert np.isfinite(az.psense_summary(tree, var_names=[top])[["prior", "likelihood"]]).all(axis=None)
    az.plot_ppc_dist(tree, num_samples=5)
    az.plot_prior_posterior(tree, var_names=[top])
    plt.close("all")


@pytest.mark.filterwarnings(
    "ignore:.*look discrete:UserWarning",
    "ignore:Estimated shape parameter:UserWarning",
    "ignore::FutureWarning:arviz_stats",
)
def test_arviz_compares_fits_with_a_choice_that_no_parameter_bears_on(igt):
    frame = igt.to_frame()
    frame.loc[frame["trial"] == 1, ["gain", "loss"]] = 0
    trials = bdl.read(frame.drop(columns="net", errors="ignore"), scale=1)
    fits = bdl.fit_models(
        trials,
        {"delta": quadrature.one_parameter_model(), "wsls": "wsls"},
        method="individual",
        draws=400,
        **QUIET,
    )
    assert (fits["delta"].log_likelihood().std(("chain", "draw")) < 1e-12).any()
    theirs = az.compare({label: fit.to_arviz() for label, fit in fits.items()}, round_to="none")
    ours = bdl.compare(fits, progress=False).table.query("criterion == 'elpd_loo'").set_index("model")
    assert ((theirs["elpd"] - ours["value"]).abs() < ours["mcse"]).all()


@SHORT_RUN
def test_the_prior_its_density_and_the_limit_on_draws(grouped, fits):
    tree = grouped.to_arviz(draws=40)
    for group in ("posterior", "log_likelihood", "posterior_predictive", "log_prior"):
        assert (tree[group].sizes["chain"], tree[group].sizes["draw"]) == (4, 10)
    np.testing.assert_array_equal(tree["posterior"]["mu"], grouped.tree["posterior"]["mu"][:, ::5])
    np.testing.assert_allclose(tree["log_likelihood"]["choice"], grouped.log_likelihood()[:, ::5], atol=1e-8)
    priors = {
        "mu": stats.norm(),
        "effect": stats.norm(0, 0.5),
        "sigma": stats.halfnorm(),
        "correlation": stats.uniform(-1, 2),
    }
    for name, expected in priors.items():
        np.testing.assert_allclose(tree["log_prior"][name], expected.logpdf(tree["posterior"][name]))
        assert stats.kstest(tree["prior"][name].to_numpy().ravel(), expected.cdf).pvalue > 0.001
    with pytest.raises(bdl.InputError, match="from 4 up"):
        grouped.to_arviz(draws=0)
    with pytest.raises(bdl.InputError, match="no draws"):
        fits["mle"].to_arviz()


@SHORT_RUN
def test_effects_have_readable_labels_and_the_draws_behind_their_table(grouped):
    posterior, table = grouped.to_arviz()["posterior"], grouped.effects.set_index(["parameter", "term"])
    assert list(posterior["coefficient"][:2]) == ["stay: group[b vs a]", "stay: group[c vs a, b]"]
    assert list(grouped.tree["posterior"]["coefficient"][:2]) == ["stay~group.1", "stay~group.2"]
    contrast = posterior["contrast"].sel(comparison="stay: group[b - a]")
    np.testing.assert_allclose(
        contrast, np.sqrt(2) * posterior["effect"].sel(coefficient="stay: group[b vs a]")
    )
    assert contrast.mean() == pytest.approx(table.loc[("stay", "group[b - a]"), "mean"])
    medians = posterior["group_median"].sel(level=["stay: group[b]", "stay: group[a]"]).to_numpy()
    assert medians[..., 0].mean() == pytest.approx(table.loc[("stay", "group[b]"), "natural_mean"])
    difference = posterior["median_difference"].sel(main_comparison="stay: group[b - a]")
    np.testing.assert_allclose(difference, medians[..., 0] - medians[..., 1])


@SHORT_RUN
def test_tidy_draws_give_the_tables_again(grouped):
    tidy = grouped.to_frame()
    assert not tidy.duplicated(["draw", "variable", "parameter", "task", "participant", "term"]).any()
    assert (tidy["chain"].max(), tidy["iteration"].max(), tidy["draw"].min(), tidy["draw"].max()) == (
        4,
        50,
        1,
        200,
    )
    for variable, table, keys, column in [
        ("person", grouped.parameters, ["task", "participant", "parameter"], "estimate"),
        ("sigma", grouped.population, ["task", "parameter"], "sigma"),
        ("contrast", grouped.effects.query("kind == 'contrast'"), ["parameter", "term"], "mean"),
    ]:
        means = tidy[tidy["variable"] == variable].groupby(keys)["value"].mean()
        assert means.to_dict() == pytest.approx(table.set_index(keys)[column].to_dict())
    assert grouped.to_frame(draws=20)["draw"].max() == 20


def test_the_command_writes_the_tidy_draws(fits, tmp_path):
    fits["individual"].save(tmp_path / "fit.nc")
    command = ["draws", str(tmp_path / "fit.nc"), "--draws", "50", "--out"]
    assert CliRunner().invoke(app, [*command, str(tmp_path / "draws.csv")]).exit_code == 0
    written = pd.read_csv(tmp_path / "draws.csv").query("participant == 'sim002'")
    np.testing.assert_allclose(written["value"], fits["individual"].tree["posterior"]["A"][0, ::40, 1])
    fits["mle"].save(tmp_path / "fit.nc")
    assert CliRunner().invoke(app, [*command, str(tmp_path / "draws.csv")]).exit_code == 0
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "draws.csv")["value"], fits["mle"].parameters["estimate"]
    )
    assert "must end in .csv" in str(CliRunner().invoke(app, [*command, str(tmp_path / "fit.nc")]).exception)


@pytest.mark.usefixtures("interpreted")
@SHORT_RUN
def test_a_fit_comes_back_as_it_left_even_from_a_copy_of_its_graph(fit):
    back = bdl.from_pymc(fit.to_pymc(engine="fused").copy(), fit.tree, **QUIET)
    for name, columns in {"parameters": ["estimate", "lower"], "effects": ["mean", "bayes_factor"]}.items():
        pd.testing.assert_frame_equal(getattr(back, name)[columns], getattr(fit, name)[columns])
    both = bdl.compare({"left": fit, "back": back}, progress=False).table.query("criterion == 'log_evidence'")
    assert both["delta"].max() <= 4 * np.linalg.norm(both["mcse"]) and both["value"].notna().all()


@pytest.mark.usefixtures("interpreted")
def test_what_is_not_ours_or_not_its_draws_is_refused(fits, igt, cohort):
    fit = fits["hierarchical"]
    model, tree = fit.to_pymc(engine="fused"), fit.tree
    with pm.Model() as foreign:
        pm.Normal("choice", pm.Normal("mu"), observed=0.0)
    with fit.to_pymc(engine="fused") as extended:
        pm.Normal("score", extended["A"], observed=np.zeros(8))
    changed = fit.to_pymc(engine="fused")
    [data] = [v for v in ancestors([changed.rvs_to_values[changed["choice"]]]) if v in changed.data_vars]
    data.set_value(data.get_value()[::-1].copy())
    for graph, draws, message in [
        (foreign, tree, "not a model of bayes_dl's"),
        (tree, model, "not a model of bayes_dl's"),
        (pm.do(model, {"mu": [0.0]}), tree, "fixed, replaced or removed mu"),
        (pm.do(model, {"A": np.full(8, 0.5)}), tree, "were changed after"),
        (changed, tree, "were changed after"),
        (model, fits["mle"].tree, "no posterior draws"),
        (model, fits["individual"].tree, "no draws of mu, sigma, z"),
        (model, tree.isel(draw=slice(5), missing_dims="ignore"), "at least 10 draws"),
        (fit.model.to_pymc(igt.select(participant=igt.participants[1:])), tree, "along 'participant'"),
        (fit.model.to_pymc(cohort.select(task="sgt")), tree, "choices are not those"),
        (extended, tree, "sampled without score"),
    ]:
        with pytest.raises(bdl.InputError, match=message):
            bdl.from_pymc(graph, draws, **QUIET)


@SHORT_RUN
@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("engine", ["fused", "scan"])
@pytest.mark.parametrize("method", ["individual", "hierarchical"])
def test_draws_of_another_model_other_payoffs_or_other_priors_are_refused(igt, method, engine):
    three = igt.select(participant=igt.participants[:3])
    tree = bdl.fit(three, "pvl_delta", method=method, draws=20, tune=10, **QUIET).tree
    frame = three.to_frame()
    frame.loc[7, "gain"] += 0.05
    delta = bdl.get_model("pvl_delta")
    options = {"method": method, "engine": engine}
    for graph, message in [
        (bdl.get_model("pvl_decay").to_pymc(three, **options), "not of PU-DRI-TIC"),
        (delta.to_pymc(bdl.read(frame, scale=1), **options), "other payoffs"),
        (delta.to_pymc(three, priors={"lambda": {"range": (0, 4)}}, **options), "other ranges"),
        (delta.to_pymc(three, priors={"A": {"mu": (0.1, 1)}}, **options), "other priors"),
    ]:
        with pytest.raises(bdl.InputError, match=message):
            bdl.from_pymc(graph, tree, **QUIET)


@SHORT_RUN
@pytest.mark.usefixtures("interpreted")
def test_draws_of_any_step_method_are_known_by_their_signature(igt):
    """Metropolis records no log density, so only the signature can tell."""
    three = igt.select(participant=igt.participants[:3])
    graph = bdl.get_model("pvl_delta").to_pymc(three)
    with graph:
        tree = pm.sample(12, tune=0, chains=2, step=pm.Metropolis(), **SAMPLING)
    assert "draws_unverified" not in [issue.code for issue in bdl.from_pymc(graph, tree, **QUIET).issues]
    with pytest.raises(bdl.InputError, match="not of PU-DRI-TIC"):
        bdl.from_pymc(bdl.get_model("pvl_decay").to_pymc(three), tree, **QUIET)
    with pytest.warns(bdl.ResultWarning, match="could not be checked"):
        bdl.from_pymc(graph, tree.drop_nodes("constant_data"), **QUIET)


@pytest.mark.slow
def test_an_extended_graph_comes_back_with_the_posterior_of_quadrature(
    fits, igt, cohort, likelihoods, tmp_path
):
    scores = np.linspace(0.1, 0.9, 8)

    def with_scores(observed):
        with fits["hierarchical"].to_pymc(engine="fused") as model:
            pm.Normal("score", model["A"], 0.2, observed=observed, dims="participant")
            pm.Gamma("unrelated", 2, 1, shape=2)
        return model

    model = with_scores(scores)
    tree = pm.sample(1000, chains=4, target_accept=0.95, model=model, **SAMPLING)
    bdl.from_pymc(model, tree, **QUIET).save(tmp_path / "fit.nc")
    back = bdl.load(tmp_path / "fit.nc")
    grid = quadrature.Hierarchy(
        likelihoods * stats.norm.pdf(scores[:, None], special.ndtr(quadrature.ETA), 0.2)
    )
    population = back.population.iloc[0]
    assert not back.warnings and "unrelated[1]" in repr(back)
    for name in ("mu", "sigma"):
        assert population[name] == pytest.approx(
            grid.mean(getattr(grid, name)), abs=4 * population[f"{name}_mcse"]
        )
    for name in ("A", "z", "unrelated"):
        np.testing.assert_allclose(back.tree["posterior"][name], tree["posterior"][name], atol=1e-4)

    table = bdl.compare({"back": back, "plain": fits["hierarchical"]}, thorough=["sensitivity"]).table
    table = table.query("model == 'back'").set_index("criterion")
    pm.compute_log_likelihood(tree, model=model, var_names=["choice"], progressbar=False)
    pointwise = tree["log_likelihood"]["choice"].to_numpy().reshape(4000, -1)
    waic = np.log(np.exp(pointwise).mean(axis=0)) - pointwise.var(axis=0, ddof=1)
    assert table.loc["elpd_waic", "value"] == pytest.approx(waic.sum())
    for name in ("log_evidence", "elpd_new_participant"):
        assert np.isnan(table.loc[name, "value"]) and "also explains score" in table.loc[name, "warning"]
    assert len(back.regressors()) == len(igt.to_frame()) and len(back.predict(runs=20, seed=1).table)
    assert bdl.generalize(back, cohort.select(task="sgt"), runs=20).table["g2"].notna().all()
    with pytest.raises(bdl.InputError, match="extended by hand with score"):
        back.to_pymc()
    with pytest.raises(bdl.InputError, match="sampled from another model"):
        bdl.from_pymc(with_scores(scores[::-1]), tree, **QUIET)
    with pytest.warns(bdl.ResultWarning, match="Not converged") as caught:
        bdl.from_pymc(model, tree.isel(draw=slice(20), missing_dims="ignore"), **QUIET)
    assert all(
        name in " ".join(str(w.message) for w in caught) for name in ("mu[A]", "unrelated", "pm.sample")
    )


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(("method", "latent"), [("individual", "eta_"), ("hierarchical", "z_")])
@SHORT_RUN
@pytest.mark.filterwarnings("ignore:.*Do not rely on the results")
def test_parameters_may_have_the_latent_variables_names_and_a_log_link(igt, method, latent):
    class Named(bdl.Rule):
        parameters = {"eta": bdl.Parameter("gain", link="log"), "z": bdl.Parameter("bias", mu=(0, 3))}

        def logit(self, p, state, trial):
            return p["eta"] * state["logit"] + p["z"] * trial.deck

    model = bdl.get_model(
        {"utility": "PU", "learning": "DEL", "choice": Named}, priors={"alpha": 0.5, "lambda": 1, "A": 0.3}
    )
    fit = bdl.fit(
        igt.select(participant=igt.participants[:3]), model, method=method, draws=20, tune=20, **QUIET
    )
    graph = fit.to_pymc(engine="fused")
    assert graph.free_RVs[-1].name == latent and latent in fit.to_arviz()["prior"]
    back = bdl.from_pymc(graph, fit.tree, **QUIET)
    np.testing.assert_allclose(back.parameters["estimate"], fit.parameters["estimate"])
