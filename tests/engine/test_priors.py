"""Any scalar PyMC distribution as a prior, and the one population that the graph and the sampler share."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import quadrature
from quadrature import samplers_gradient
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.data.design import Design
from bayes_dl.engine.population import Population
from bayes_dl.engine.priors import IndependentPriors
from bayes_dl.inference.options import FitOptions
from bayes_dl.modelling.parameter import prior_of

QUIET = {"seed": 1, "jobs": 1, "progress": False}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((1, 2), stats.norm(1, 2)),
        (pm.HalfNormal.dist(tau=4), stats.halfnorm(scale=0.5)),
        ("HalfCauchy(2)", stats.halfcauchy(scale=2)),
        ("pm.Uniform.dist(-1, upper=3)", stats.uniform(-1, 4)),
        (pm.Gamma.dist(2, 4), stats.gamma(2, scale=0.25)),
        (pm.Exponential.dist(3), stats.expon(scale=1 / 3)),
        pytest.param(
            "Truncated(Logistic(0, 2), lower=0)", stats.halflogistic(scale=2), marks=pytest.mark.slow
        ),
    ],
)
def test_densities_and_draws_equal_scipys(given, expected):
    prior, points = prior_of(bdl.Parameter("x", mu=given), "mu"), np.array([-1.5, -0.2, 0.3, 2.5, 4])
    found = IndependentPriors([prior])
    np.testing.assert_allclose(found.log_density(points[None]), expected.logpdf(points))
    assert stats.kstest(found.sample(2000, np.random.default_rng(0))[0], expected.cdf).pvalue > 0.001
    assert prior.support == expected.support()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"sigma": pm.Normal.dist()}, "allows a negative SD"),
        ({"sigma": "Gamma(0.001, 0.001)"}, "cannot be told from zero"),
        ({"sigma": "HalfStudent(3)"}, "Did you mean 'HalfStudentT'"),
        ({"sigma": "HalfStudentT(3)", "sigma_family": "halfcauchy"}, "goes with a number"),
        ({"mu": pm.Normal.dist([0, 1])}, "one distribution"),
        ({"mu": pm.Normal.dist(pm.Normal.dist())}, "must be constants"),
        ({"mu": pm.Flat.dist()}, "proper, continuous"),
        ({"mu": pm.Poisson.dist(1)}, "proper, continuous"),
        ({"mu": "Normal(0, -1)"}, "PyMC cannot use it"),
        ({"mu": "Normal(0, 1, size=5)"}, "Unknown argument"),
        ({"mu": "Normal(0, print(1))"}, "Unknown distribution 'print'"),
        ({"effect": 0}, "effect must be a positive number"),
        (pm.Normal.dist(), "say whose prior this is"),
        ("Normal(0, 1)", r"say whose prior this is: {'mu': 'Normal\(0, 1\)'}"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(setting, message):
    with pytest.raises(bdl.InputError, match=f"'A'.*{message}"):
        bdl.get_model("pvl_delta", priors={"A": setting})


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    ("method", "options"), [("hierarchical", {"formula": "~ age", "joint": "correlated"}), ("individual", {})]
)
def test_the_graph_has_the_priors_that_were_given(cohort, method, options):
    priors = {
        "stay": {"mu": "StudentT(4, 1, sigma=2)", "sigma": "Uniform(0, 2)", "effect": "Laplace(0, 0.3)"},
        "shift": {"mu": "Exponential(2)", "sigma": 0.4, "effect": 0.2},
    }
    trials = (cohort if options else cohort.select(task="igt")).select(participant=cohort.participants[:3])
    model = bdl.get_model("wsls").to_pymc(trials, method=method, priors=priors, **options)
    mu = [stats.t(4, 1, 2), stats.expon(scale=0.5)]
    expected = {"eta": np.repeat(mu, 3)}
    if options:
        expected = {
            "mu": mu,
            "sigma": [stats.uniform(0, 2), stats.halfnorm(scale=0.4)] * 2,
            "effect": [stats.laplace(0, 0.3)] * 2 + [stats.norm(0, 0.2)] * 2,
        }
    for name, each in expected.items():
        values = np.linspace(0.1, 1.5, len(each))
        found = pm.logp(model[name], values.reshape(model[name].shape.eval())).eval().ravel()
        np.testing.assert_allclose(found, [one.logpdf(x) for one, x in zip(each, values, strict=True)])
    assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


@pytest.mark.usefixtures("interpreted")
def test_the_samplers_gradient_equals_pytensors(cohort):
    priors = {"stay": {"sigma": pm.Gamma.dist(2, 4)}, "shift": {"sigma_family": "halfcauchy", "mu": (1, 3)}}
    options = {"formula": {"stay": "~ age"}, "joint": "correlated", "priors": priors}
    trials, rng = cohort.select(participant=cohort.participants[:3]), np.random.default_rng(0)
    model = bdl.get_model("wsls").to_pymc(trials, **options)
    problem = FitOptions(method="hierarchical", **options).problem(bdl.get_model("wsls")._definition, trials)
    population = problem.population
    phi, z = rng.normal(0, 0.5, (population.entries, 1)), rng.normal(size=(population.dim, 1, 3))
    slopes = samplers_gradient(problem, phi, z)
    # PyMC's unconstrained correlation is twice atanh.
    stretch = np.ones(population.entries + z.size)
    stretch[population.entries_of["correlation"]] = 2
    rest, point = np.concatenate([phi.ravel(), z.ravel()]) * stretch, {}
    for name, first in model.initial_point().items():
        point[name], rest = rest[: first.size].reshape(first.shape), rest[first.size :]
    own = np.concatenate(slopes, axis=None)
    np.testing.assert_allclose(own, model.compile_dlogp()(point) * stretch, rtol=1e-4, atol=1e-4)


def test_the_equation_its_inverse_and_density_agree_for_three_correlated_rows():
    parameters = {"a": bdl.Parameter("a"), "b": bdl.Parameter("b")}
    population, rng = (
        Population(parameters, Design(), pd.DataFrame(index=range(5)), 3),
        np.random.default_rng(0),
    )
    phi, z = rng.normal(0, 0.5, (population.entries, 1)), rng.normal(size=(6, 1, 5))
    eta = population.latent(phi, z)
    np.testing.assert_allclose(population.standardised(phi, eta), z)
    covariance = np.linalg.inv(population.precision(phi)[0])
    np.testing.assert_allclose(np.sqrt(np.diag(covariance)), population.spread(phi)[0][:, 0])
    np.testing.assert_allclose(
        (population.log_normaliser(phi) - z**2 / 2).sum(axis=0)[0],
        stats.multivariate_normal(cov=covariance).logpdf((eta - population.mean(phi))[:, 0].T),
    )


def test_posterior_evidence_and_bayes_factor_under_other_priors_equal_quadrature(igt, likelihoods):
    def density(mu, b, sigma):
        return stats.logistic.pdf(mu, 0.5, 0.3) * stats.t.pdf(b, 5, 0, 0.2) * (sigma < 0.7)

    priors = {
        "A": {
            "mu": pm.Logistic.dist(0.5, 0.3),
            "sigma": "Uniform(0, 0.7)",
            "effect": "StudentT(5, sigma=0.2)",
        }
    }
    fit = bdl.fit(igt, quadrature.one_parameter_model(), priors=priors, formula="~ age", **QUIET)
    age = igt.covariates["age"].to_numpy()
    grid = quadrature.Hierarchy(likelihoods, (age - age.mean()) / age.std(ddof=1), density=density)
    population, effect, evidence = fit.population.iloc[0], fit.effects.iloc[0], fit._record.log_evidence
    assert not fit.warnings
    for name in ("mu", "sigma"):
        expected = grid.mean(getattr(grid, name))
        assert population[name] == pytest.approx(expected, abs=4 * population[f"{name}_mcse"])
    assert effect["mean"] == pytest.approx(grid.mean(grid.b), abs=4 * effect["mcse"])
    assert evidence.value == pytest.approx(grid.log_evidence, abs=4 * evidence.mcse)
    assert np.log(effect["bayes_factor"]) == pytest.approx(
        grid.log_evidence - quadrature.Hierarchy(likelihoods, density=density).log_evidence,
        abs=4 * effect["log_bayes_factor_se"],
    )


def test_a_card_gives_each_person_its_prior_and_the_fit_keeps_it(igt, likelihoods, tmp_path):
    card = tmp_path / "own.toml"
    card.write_text(
        '[rules]\nutility = "PU"\nlearning = "DEL"\nchoice = "TIC"\n'
        '[parameters]\nA = { mu = "Logistic(0.5, 0.3)" }\n'
    )
    fit = bdl.fit(igt, bdl.get_model(card, priors=quadrature.FIXED), method="individual", **QUIET)
    fit.save(tmp_path / "fit.nc")
    loaded = bdl.load(tmp_path / "fit.nc")
    assert loaded.model.parameters == fit.model.parameters and "Logistic(mu=0.5, s=0.3)" in repr(loaded.model)
    weights = likelihoods * stats.logistic.pdf(quadrature.ETA, 0.5, 0.3) * quadrature.STEP
    people, rates = loaded.participants, weights @ special.ndtr(quadrature.ETA) / weights.sum(axis=1)
    assert (
        (people["log_evidence"] - np.log(weights.sum(axis=1))).abs() < 4 * people["log_evidence_se"]
    ).all()
    assert ((loaded.parameters["estimate"] - rates).abs() < 4 * loaded.parameters["mcse"]).all()
    # Twice as wide, around the same median. That is known to a few hundredths, from draws.
    wider = bdl.compare(loaded, thorough="sensitivity").sensitivity.set_index("prior_width").loc[2]
    expected = np.log(likelihoods @ stats.logistic.pdf(quadrature.ETA, 0.5, 0.6) * quadrature.STEP).sum()
    assert wider["log_evidence"] == pytest.approx(expected, abs=0.2)


def test_a_mean_that_the_data_ignore_keeps_all_of_a_wide_prior(igt):
    # With a learning rate of 0, loss aversion has no effect.
    priors = {"A": 0.0, "alpha": 0.5, "c": 1.0, "lambda": {"mu": (20, 10), "sigma": 2}}
    fit = bdl.fit(igt, "pvl_delta", priors=priors, **QUIET)
    population, evidence = fit.population.iloc[0], fit._record.log_evidence
    assert population["mu"] == pytest.approx(20, abs=4 * population["mu_mcse"])
    assert population["sigma"] == pytest.approx(
        stats.halfnorm(scale=2).mean(), abs=4 * population["sigma_mcse"]
    )
    chance = fit.participants["random_loglik"].sum()
    assert evidence.value == pytest.approx(chance, abs=4 * evidence.mcse)
    # The link has rounded nearly every draw to the bound, yet z is whole.
    z = fit.tree["posterior"]["z"].to_numpy()
    assert abs(z.mean()) < 0.1 and abs(z.std() - 1) < 0.1


def test_a_default_fit_does_not_import_pymc():
    script = (
        "import sys, bayes_dl as bdl\n"
        "trials = bdl.simulate('orl', 'igt', n_participants=2, seed=1)\n"
        "print(bdl.fit(trials, 'orl', priors='hbayesdm', draws=10, tune=10, jobs=1))\n"
        "assert 'pymc' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
