"""The fused kernel inside a graph that JAX compiles. Only such a graph imports this, and JAX with it."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from pytensor.link.jax.dispatch import jax_funcify

from bayes_dl.engine.kernel.op import ScoredLogDensity


class JaxScoredLogDensity(ScoredLogDensity):
    """The same operation, for which JAX calls back to the kernel and takes the derivatives from it."""


@jax_funcify.register(JaxScoredLogDensity)
def _for_jax(op: JaxScoredLogDensity, **_: Any) -> Callable[..., tuple[Any, Any]]:
    @jax.custom_jvp
    def scored_log_density(theta: Any, history: Any, answers: Any, *place: Any) -> Any:
        shapes = [(len(answers),), (len(theta), len(answers))]
        results = tuple(jax.ShapeDtypeStruct(shape, np.float64) for shape in shapes)
        return jax.pure_callback(op.run, results, theta, history, answers, *place, vmap_method="sequential")

    @scored_log_density.defjvp
    def with_tangent(inputs: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        log_density, slopes = scored_log_density(*inputs)
        run = inputs[-1]
        by_theta = (slopes * tangents[0][:, run]).sum(axis=0)
        # The kernel has no second derivatives, so the slopes get no tangent.
        return (log_density, slopes), (by_theta, jax.numpy.zeros_like(slopes))

    return scored_log_density
