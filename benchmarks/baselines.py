"""The same model in Stan and in JAX."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs


def stan_model() -> Any:
    """Compiled in a new folder, so always from cold."""
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    source = shutil.copy(Path(__file__).with_name("pvl_delta.stan"), tempfile.mkdtemp())
    return cmdstanpy.CmdStanModel(stan_file=source)


def stan_data(runs: Runs) -> dict[str, Any]:
    people, longest = runs.choice.shape
    shape = {"people": people, "longest": longest, "length": runs.lengths}
    return shape | {"choice": runs.choice + 1, "net": runs.net}


def jax_gradient(runs: Runs) -> Callable[[Array], tuple[Any, Any]]:
    """One-hot choices, with the utility and the softmax outside the scan."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    net, chosen = runs.net.T[:-1], np.asarray(runs.choice.T[:, None] == np.arange(4)[:, None], dtype=float)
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
