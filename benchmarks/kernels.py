"""One gradient in each implementation, after checking that they agree; and simulating against scoring."""

import resource
from functools import partial
from typing import Any

import numpy as np

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.engine.definition import from_card
from bayes_dl.engine.interface import bind
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.latent import natural
from bayes_dl.evaluation.playing import play, play_like
from bayes_dl.inference.options import FitOptions
from bayes_dl.modelling.card import built_in_cards
from benchmarks.baselines import (
    check_stan_density,
    jax_gradient,
    jax_two_step_gradient,
    stan_data,
    stan_model,
)
from benchmarks.measuring import CONTROLS, MODEL, Row, alone, microseconds, peak_megabytes, real, timed


def _point() -> tuple[Any, Any, Any]:
    """The problem on the controls, and a point (phi, z) near its posterior."""
    options = FitOptions(method="hierarchical", priors="hbayesdm")
    problem = options.problem(bdl.get_model(MODEL)._definition, real(CONTROLS))
    phi = np.array([[-0.6, -1.2, -2.0, -0.4, *np.log([0.35, 0.5, 0.6, 0.2])]]).T
    return problem, phi, np.random.default_rng(0).normal(size=(4, 1, 48))


def _likelihood_gradient(engine: str) -> Row:
    problem, phi, z = _point()
    runs, program = problem.runs["task"], problem.definition.program
    theta = natural(problem.likelihood.parameters, problem.population.latent(phi, z))[:, 0]
    if engine == "fused":
        from bayes_dl.engine.kernel.codegen import kernel_for

        kernel_for.cache_clear()  # Checking the problem compiled it.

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
    point = check_stan_density(model, problem, phi, z)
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


def two_step() -> list[Row]:
    """One gradient of ts_par7, 48 simulated participants x 200 trials."""
    model, task = bdl.get_model("ts_par7"), bdl.get_task("two_step", n_trials=200)
    runs = runs_of(bdl.simulate(model, task, n_participants=48, seed=0))
    theta = np.random.default_rng(0).uniform(0.1, 0.9, (7, 48))
    gradients = {"fused": model._definition.scorer(runs).gradient, "jax": jax_two_step_gradient(runs)}
    (value, slope), (expected, expected_slope) = (gradient(theta) for gradient in gradients.values())
    np.testing.assert_allclose(value.sum(), expected, rtol=1e-10)
    np.testing.assert_allclose(slope, expected_slope, rtol=1e-7, atol=1e-9)
    times = {name: microseconds(partial(gradient, theta), 100) for name, gradient in gradients.items()}
    return [
        {"engine": name, "microseconds": t, "times the kernel": t / times["fused"]}
        for name, t in times.items()
    ]


def _ready_to_fit() -> Row:
    bdl.simulate("wsls", "igt")  # This imports PyTensor and starts LLVM.
    seconds = {}
    for card in built_in_cards():
        runs = runs_of(bdl.simulate(bdl.get_model(card.name), card.paradigm, n_participants=8, seed=0))

        def first_calls(card: Any = card, runs: Any = runs) -> None:
            scorer = from_card(card).scorer(runs)
            theta = np.full((len(scorer.trial.parameters), len(runs)), 0.3)
            scorer.loglik(theta), scorer.gradient(theta)

        unroll.cache_clear()
        seconds[card.name] = timed(first_calls)[1]
    slowest = max(seconds, key=seconds.__getitem__)
    return {
        "median CPU s": np.median(list(seconds.values())),
        "slowest": slowest,
        "its CPU s": seconds[slowest],
    }


def new_model() -> list[Row]:
    """From a model's source to its first log-likelihood and gradient, for every card."""
    return [alone(_ready_to_fit)]


def simulation() -> list[Row]:
    """Simulating 36 participants x 100 runs x 120 trials, against scoring as many trials."""
    definition, task, rng = bdl.get_model(MODEL)._definition, bdl.get_task("igt"), np.random.default_rng(0)
    theta = rng.uniform(0.1, 0.9, (4, 100, 36))
    scorer = bind(definition.program, play(definition, theta[:, :1], task, rng).runs)

    def simulate() -> None:
        list(play_like(definition, theta, task, None, rng, own_deals=False))

    works = {
        "score, summed": partial(scorer.loglik, theta),
        "score, by trial": partial(scorer.pointwise, theta),
        "simulate, with shuffles and each option's probability": simulate,
    }
    times = {name: microseconds(work, 5) / 1000 for name, work in works.items()}
    return [{"work": name, "ms": ms, "ratio": ms / times["score, summed"]} for name, ms in times.items()]
