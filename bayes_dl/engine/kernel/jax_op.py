"""The fused kernel inside a graph that JAX compiles. Only such a graph imports this, and JAX with it."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from pytensor.link.jax.dispatch import jax_funcify

from bayes_dl.engine.kernel.op import TrialLoglik


class JaxTrialLoglik(TrialLoglik):
    """The same operation, for which JAX calls back to the kernel and takes the derivatives from it."""


@jax_funcify.register(JaxTrialLoglik)
def _jax_trial_loglik(op: JaxTrialLoglik, **_: Any) -> Callable[[Any, Any], tuple[Any, Any]]:
    @jax.custom_jvp
    def run(theta: Any, data: Any) -> Any:
        shape = (1 + theta.shape[0], data.shape[1] * len(op.program.responses), theta.shape[1])
        result = jax.ShapeDtypeStruct(shape, np.float64)
        return jax.pure_callback(op.run, result, theta, data, vmap_method="sequential")

    @run.defjvp
    def run_with_tangent(inputs: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
        out = run(*inputs)
        by_theta = (out[1:] * tangents[0][:, None]).sum(axis=0)
        # The kernel has no second derivatives, so the Jacobian's own rows get no tangent.
        return out, jax.numpy.zeros_like(out).at[0].set(by_theta)

    def trial_loglik(theta: Any, data: Any) -> tuple[Any, Any]:
        out = run(theta, data)
        return out[0], out[1:]

    return trial_loglik
