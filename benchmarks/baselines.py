"""The same model in Stan and in JAX."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from bayes_dl.arrays import Array
from bayes_dl.inference.record import Problem
from bayes_dl.modelling.runs import Runs


def stan_model(name: str = "pvl_delta") -> Any:
    """Compiled in a new folder, so always from cold."""
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    source = shutil.copy(Path(__file__).with_name("stan") / f"{name}.stan", tempfile.mkdtemp())
    return cmdstanpy.CmdStanModel(stan_file=source)


def stan_data(runs: Runs) -> dict[str, Any]:
    people, longest = runs.row.shape
    columns = {name: x.astype(int) if (x % 1 == 0).all() else x for name, x in runs.values.items()}
    return {"people": people, "longest": longest, "length": runs.lengths} | columns


def check_stan_density(model: Any, problem: Problem, phi: Array, z: Array) -> dict[str, Array]:
    """Fail unless the program has the problem's log density at this point, which is returned in its terms."""
    population = problem.population
    (runs,) = problem.runs.values()
    point = {name: values[:, 0] for name, values in population.values(phi).items()} | {"z": z[:, 0]}
    loglik = problem.likelihood.loglik(population.latent(phi, z)).sum()
    expected = loglik + population.log_prior(phi)[0] + stats.norm.logpdf(z).sum()
    np.testing.assert_allclose(
        model.log_prob(point, stan_data(runs), sig_figs=15)["lp__"][0], expected, 1e-10
    )
    return point


def _one_hot(values: Array, options: int) -> Array:
    """(trial, option, participant)."""
    return np.asarray(values.T[:, None] == np.arange(options)[:, None], dtype=float)


def jax_gradient(runs: Runs) -> Callable[[Array], tuple[Any, Any]]:
    """One-hot choices, with the utility and the softmax outside the scan."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    net = runs.values["net"].T[:-1]
    chosen = _one_hot(runs.values["choice"], 4) * runs.played.T[:, None]  # Padding chooses nothing.
    log_size = np.log(np.where(net == 0, 1, np.abs(net)))

    def loglik(theta: Any) -> Any:
        alpha, aversion, rate, consistency = theta
        utility = jnp.exp(alpha * log_size) * ((net > 0) - aversion * (net < 0))

        def step(expectancy: Any, trial: Any) -> Any:
            after = expectancy + rate * trial[0] * (trial[1] - expectancy)
            return after, after

        expectancies = jax.lax.scan(step, jnp.zeros(chosen.shape[1:]), (chosen[:-1], utility))[1]
        return (chosen[1:] * jax.nn.log_softmax((3**consistency - 1) * expectancies, axis=1)).sum()

    compiled = jax.jit(jax.value_and_grad(loglik))
    return lambda theta: jax.block_until_ready(compiled(theta))


def jax_two_step_gradient(runs: Runs) -> Callable[[Array], tuple[Any, Any]]:
    """`ts_par7` for runs of equal length, with one-hot choices and the softmaxes outside the scan."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    values = runs.values
    first = _one_hot(values["choice1"], 2)
    reward = values["reward"].T
    state = _one_hot(values["state"], 2)
    second = _one_hot(2 * values["state"] + values["choice2"], 4)
    last = np.concatenate([0 * first[:1], first[:-1]])
    within = _one_hot(values["choice2"], 2)

    def loglik(theta: Any) -> Any:
        a1, beta1, a2, beta2, pi, w, trace = theta

        def step(carried: Any, trial: Any) -> Any:
            cached, q = carried
            ship, alien, paid = trial
            expected = (alien * q).sum(axis=0)
            passed_back = trace * a1 * (1 - a2) * (paid - expected)
            return (
                cached + ship * (a1 * (expected - cached) + passed_back),
                q + alien * a2 * (paid - q),
            ), carried

        start = jnp.zeros(first.shape[1:]), jnp.zeros(second.shape[1:])
        cached, q = jax.lax.scan(step, start, (first, second, reward))[1]
        q = q.reshape(len(q), 2, 2, -1)
        best = q.max(axis=2)
        at_first = beta1 * (w * (0.7 * best + 0.3 * best[:, ::-1]) + (1 - w) * cached) + pi * last
        at_second = beta2 * (q * state[:, :, None]).sum(axis=1)
        return (first * jax.nn.log_softmax(at_first, 1) + within * jax.nn.log_softmax(at_second, 1)).sum()

    compiled = jax.jit(jax.value_and_grad(loglik))
    return lambda theta: jax.block_until_ready(compiled(theta))
