"""One gradient in each implementation, after checking that they agree; and simulating against scoring."""

import resource
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

import bayes_dl as bdl
from bayes_dl.engine.interface import bind
from bayes_dl.engine.latent import natural
from bayes_dl.evaluation.playing import in_batches, play
from bayes_dl.inference.fitting import pose
from benchmarks.baselines import jax_gradient, stan_data, stan_model
from benchmarks.measuring import CONTROLS, MODEL, Row, alone, microseconds, peak_megabytes, real, timed


def _point() -> tuple[Any, Any, Any]:
    """The problem on the controls, and a point (phi, z) near its posterior."""
    problem = pose(bdl.get_model(MODEL)._definition, real(CONTROLS), method="hierarchical", priors="hbayesdm")
    phi = np.array([[-0.6, -1.2, -2.0, -0.4, *np.log([0.35, 0.5, 0.6, 0.2])]]).T
    return problem, phi, np.random.default_rng(0).normal(size=(4, 1, 48))


def _likelihood_gradient(engine: str) -> Row:
    problem, phi, z = _point()
    runs, program = problem.runs["task"], problem.definition.program
    theta = natural(problem.likelihood.parameters, problem.population.latent(phi, z))[:, 0]
    if engine == "fused":
        from bayes_dl.engine.codegen import kernel_for

        kernel_for.cache_clear()  # Posing the problem compiled it.

    def first_call() -> tuple[Any, Any]:
        gradient = jax_gradient(runs) if engine == "jax" else bind(program, runs, engine).gradient
        return gradient, gradient(theta)

    (gradient, (value, slope)), cold = timed(first_call)
    expected, expected_slope = bind(program, runs).gradient(theta)
    np.testing.assert_allclose(np.sum(value), expected.sum(), rtol=1e-10)
    np.testing.assert_allclose(slope, expected_slope, rtol=1e-7, atol=1e-9)
    return {"microseconds": microseconds(partial(gradient, theta), 300), "cold CPU s": cold}


def _stan_gradient() -> Row:
    problem, phi, z = _point()
    (model, cold), data = timed(stan_model), stan_data(problem.runs["task"])
    point = {"mu": phi[:4, 0], "sigma": np.exp(phi[4:, 0]), "z": z[:, 0]}
    loglik = problem.likelihood.loglik(problem.population.latent(phi, z)).sum()
    expected = loglik + problem.population.log_prior(phi)[0] + stats.norm.logpdf(z).sum()
    np.testing.assert_allclose(model.log_prob(point, data, sig_figs=15)["lp__"][0], expected, rtol=1e-10)
    # Tiny steps make every trajectory 255 gradients long, so that nearly all the time goes on them.
    steps = {
        "adapt_engaged": False,
        "iter_warmup": 0,
        "iter_sampling": 30,
        "step_size": 1e-5,
        "max_treedepth": 8,
    }
    fit, seconds = timed(
        lambda: model.sample(data, chains=1, inits=point, seed=1, show_progress=False, **steps)
    )
    each = 1e6 * seconds / fit.method_variables()["n_leapfrog__"].sum()
    return {"microseconds": each, "cold CPU s": cold, "peak MB": peak_megabytes(resource.RUSAGE_CHILDREN)}


def gradient() -> list[Row]:
    """One gradient of PU-DEL-TIC, 48 participants x 100 trials."""
    rows = {engine: alone(_likelihood_gradient, engine) for engine in ("fused", "jax", "scan")}
    rows["stan"] = alone(_stan_gradient)
    ours = rows["fused"]["microseconds"]
    return [
        {"engine": name, **row, "times the kernel": row["microseconds"] / ours} for name, row in rows.items()
    ]


def simulation() -> list[Row]:
    """Simulating 36 participants x 100 runs x 120 trials, against scoring as many trials."""
    definition, task, rng = bdl.get_model(MODEL)._definition, bdl.get_task("igt"), np.random.default_rng(0)
    theta = rng.uniform(0.1, 0.9, (4, 100, 36))
    scorer = bind(definition.program, play(definition, theta[:, :1], task, rng).runs(task))

    def simulate() -> None:
        for part in in_batches(theta, task):
            play(definition, part, task, rng, forecast=True, own_deals=False)

    works = {
        "score, summed": partial(scorer.loglik, theta),
        "score, by trial": partial(scorer.pointwise, theta),
        "simulate, with shuffles and each deck's probability": simulate,
    }
    times = {name: microseconds(work, 5) / 1000 for name, work in works.items()}
    return [{"work": name, "ms": ms, "ratio": ms / times["score, summed"]} for name, ms in times.items()]
