"""The kernels that integrate people out, against SciPy, and the moves that rest on single precision."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import quadrature
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.engine.latent import LatentLikelihood, natural
from bayes_dl.inference import evidence
from bayes_dl.inference.diagnosis import diagnose
from bayes_dl.inference.hierarchical.fit import _redraw_and_diagnose, fit_hierarchical, sampling_task
from bayes_dl.inference.hierarchical.marginal import MarginalSampler
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.pool import Pool, PopulationDensities
from bayes_dl.inference.progress import silent
from bayes_dl.inference.sampler_settings import EvidenceSettings, SamplerSettings
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.density_regression import MOST_WIDENING, regressed_normal
from bayes_dl.stats.mixture import Mixture

POPULATIONS = {
    "plain": {},
    "covariates": {"formula": "~ age", "spread": "~ group"},
    "correlated": {"population": "correlated", "spread": "~ age"},
    "two tasks": {"joint": "correlated", "formula": "~ group"},
}


@pytest.mark.parametrize("options", POPULATIONS.values(), ids=POPULATIONS)
def test_a_pool_weighs_and_picks_by_the_normal_density(cohort, igt, options):
    trials, rng = cohort if "joint" in options else igt, np.random.default_rng(0)
    everyone = FitOptions(**options).problem(bdl.get_model("ev")._definition, trials).population
    people, dim = [5, 0, 2], everyone.dim
    phi = rng.normal(0, 0.3, (everyone.entries, 11))
    points, log_ratio = rng.normal(size=(dim, len(people), 13)), rng.normal(-80, 1, (len(people), 13))
    log_weights = np.empty((len(people), 11, 13))
    for i, person in enumerate(people):
        # The model's own equation at z = 0 and at each unit vector gives the mean and a covariance root.
        z = np.broadcast_to(np.eye(dim, dim + 1)[:, None], (dim, 11, dim + 1))
        for draw, at in enumerate(everyone.latent(phi, z, [person]).swapaxes(0, 1)):
            root = at[:, :dim] - at[:, dim:]
            normal = stats.multivariate_normal(at[:, dim], root @ root.T)
            log_weights[i, draw] = log_ratio[i] + normal.logpdf(points[:, i].T)
    pool = Pool(everyone.take(people), points, log_ratio)
    densities, shares = PopulationDensities(everyone, phi), special.softmax(log_weights, axis=2)
    np.testing.assert_allclose(
        pool.log_marginal(densities), special.logsumexp(log_weights, 2, b=1 / 13), 1e-12
    )
    np.testing.assert_allclose(list(pool.shares(densities)), shares.swapaxes(1, 2), 1e-9)
    picks = pool.pick(PopulationDensities(everyone, phi[:, [0] * 5000]), rng)
    for own, expected in zip(picks, shares[:, 0], strict=True):
        assert stats.binom.pmf(np.bincount(own, minlength=13), 5000, expected).min() > 1e-7


@pytest.mark.parametrize("model", ["pvl_delta", "vpp", "orl"])
def test_float32_likelihoods_are_close_but_not_the_exact_ones(igt, model):
    problem = FitOptions().problem(bdl.get_model(model)._definition, igt)
    parameters = problem.likelihood.parameters
    theta = natural(parameters, np.random.default_rng(0).normal(-0.5, 0.5, (len(parameters), 50, 8)))
    scorer = problem.scorer(problem.runs["igt"])
    for exact, rough in zip(scorer.gradient(theta), scorer.gradient(theta, float32=True), strict=True):
        assert 0 < np.abs(rough - exact).max() < 1e-5 * np.abs(exact).max()


def test_where_single_precision_overflows_the_exact_likelihood_is_used(igt):
    problem = FitOptions(method="mle").problem(bdl.get_model("orl")._definition, igt)
    theta = np.array([[1e40 if name == "betaF" else 0.5] * 8 for name in problem.definition.parameters])
    scorer = problem.scorer(problem.runs["igt"])
    assert np.isfinite(scorer.loglik(theta)).all()
    np.testing.assert_array_equal(scorer.loglik(theta, float32=True), scorer.loglik(theta))


@pytest.mark.parametrize(
    "close_enough", [0, SamplerSettings.least_exact_acceptance], ids=["kept", "given up"]
)
def test_a_wrong_float32_likelihood_leaves_the_posterior_right(igt, exact, monkeypatch, close_enough):
    honest = LatentLikelihood.loglik
    # Untested, this would move mu by over 10 of its Monte Carlo errors.
    monkeypatch.setattr(
        LatentLikelihood, "loglik", lambda own, eta, float32=False: honest(own, eta) + float32 * eta[0]
    )
    problem = FitOptions(seed=1, draws=1000).problem(quadrature.one_parameter_model()._definition, igt)
    settings = SamplerSettings(least_exact_acceptance=close_enough)
    with sampling_task(problem, Workers(1), silent) as task:
        record = fit_hierarchical(problem, replace(task, sampler_settings=settings), evidence=False)
    for name, (draws,) in problem.population.values(record.phi).items():
        assert draws.mean() == pytest.approx(exact.mean(getattr(exact, name)), abs=4 * mean_error(draws))


def test_the_evidence_is_right_without_the_narrowest_populations(igt, exact, monkeypatch):
    honest = evidence._truncate_small_sigma
    monkeypatch.setattr(evidence, "_truncate_small_sigma", lambda *given: honest(*given[:-1], 0.4))
    found = bdl.fit(igt, quadrature.one_parameter_model(), seed=1, jobs=1)._record.log_evidence
    # The share left out is worth 0.5.
    assert found.mcse < 0.05
    assert found.value == pytest.approx(exact.log_evidence, abs=4 * found.mcse)


@pytest.mark.filterwarnings("ignore:.*Not converged")
def test_maxima_are_those_of_maximum_likelihood(igt):
    fits = (bdl.fit(igt, "ev", method=m, seed=1, jobs=2, draws=20, tune=10) for m in ("mle", "hierarchical"))
    pd.testing.assert_series_equal(*(fit.participants["max_loglik"] for fit in fits), check_exact=True)


def test_regression_finds_a_normal_from_its_density_at_points_of_another():
    rng, mean = np.random.default_rng(0), np.array([0.4, -0.3, 0.2])
    covariance = np.array([[1.5, 0.6, 0], [0.6, 0.8, -0.2], [0, -0.2, 0.5]])
    points, sets = rng.standard_normal((3, 2000, 8)), 2000
    log_density = stats.multivariate_normal(mean, covariance).logpdf(np.moveaxis(points, 0, -1))
    log_density += rng.normal(0, 50, (sets, 1))  # each set has its own constant
    log_density[::7, 0] = -np.inf  # as for a candidate out of reach
    start = Mixture.independent(np.full(3, 0.1), np.full(3, 1.2))
    found = regressed_normal(points, log_density, log_density + (points**2).sum(axis=0) / 2, start)
    # The start counts as one more set, so it pulls by a few parts in the number of sets.
    np.testing.assert_allclose(found.means[0], mean, atol=5 / sets)
    np.testing.assert_allclose(found.covariances[0], covariance, atol=5 / sets)


def test_regression_on_a_density_without_a_peak_gives_a_wide_normal():
    points = np.random.default_rng(0).standard_normal((2, 50, 20))
    found = regressed_normal(points, points[0] ** 2, np.zeros((50, 20)), Mixture.independent([0, 0], [1, 1]))
    np.testing.assert_allclose(np.linalg.eigvalsh(found.covariances[0]), MOST_WIDENING)


def test_a_person_whose_chain_has_lingered_is_drawn_again_from_their_posterior(igt, likelihoods, exact):
    problem = FitOptions(seed=1).problem(quadrature.one_parameter_model()._definition, igt)
    with sampling_task(problem, Workers(1), silent) as task:
        draws = MarginalSampler(task).sample(500, 80)
        # One chain of the third person stays at their highest draw for half of the run.
        draws.eta[0, 0, :250, 2] = draws.eta[..., 2].max()
        before = draws.eta.copy()
        assert diagnose(draws).slow_people.tolist() == [2]
        diagnosis = _redraw_and_diagnose(task, draws)
    assert not diagnosis.slow_people.size
    np.testing.assert_array_equal(diagnosis.person_ess, diagnose(draws).person_ess)
    np.testing.assert_array_equal(np.delete(draws.eta, 2, axis=-1), np.delete(before, 2, axis=-1))
    expected = exact.mean(exact.marginal(likelihoods[2] * quadrature.ETA, 2) / exact.marginals[2])
    own = draws.eta[0, :, :, 2]
    assert own.mean() == pytest.approx(expected, abs=4 * mean_error(own))
    assert abs(before[0, :, :, 2].mean() - expected) > 8 * mean_error(own)


def test_candidates_that_are_dealt_among_pools_give_the_evidence_and_its_error(igt, exact):
    problem = FitOptions(seed=1).problem(quadrature.one_parameter_model()._definition, igt)
    always_dealt = EvidenceSettings(tolerated_noise=np.inf, points=1024, refit_pareto_k=np.inf)
    with sampling_task(problem, Workers(1), silent) as task:
        draws = MarginalSampler(task).sample(500, 80)
        task = replace(task, evidence_settings=always_dealt)
        found = [evidence.hierarchical_evidence(task, draws) for _ in range(20)]
    z = np.array([(each.log_evidence - exact.log_evidence) / each.error for each in found])
    assert 0.001 < stats.chi2.cdf(z @ z, len(z)) < 0.999
