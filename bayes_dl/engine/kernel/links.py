"""The parameters' links as a kernel. With SciPy's functions they would cost half as much as the trials."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import Lanes
from bayes_dl.native.special import ndtr


def _logistic(x: Lanes) -> Lanes:
    return 1 / (1 + simd.exp(-x))


@lru_cache(maxsize=256)
def _kernel(parameters: tuple[Parameter, ...]) -> Kernel:
    code = Function(pointers=2, integers=2)
    eta, out, tasks, lanes = code.arguments
    with code.loop(tasks) as task, code.blocks(lanes) as first:
        for row, parameter in enumerate(parameters):
            at = code.offset((task, len(parameters), lanes), (row, lanes), first)
            code.store(parameter.natural(code.load(eta, at), ndtr, _logistic), out, at)
    return compile_module(code.finished())


class Links:
    """Does what `latent.natural` does, to 13 digits."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.size = len(parameters)
        # Without their names and priors, many models' parameters are the same, and share a kernel.
        unnamed = tuple(Parameter("", p.range, scale=p.scale, link=p.link) for p in parameters)
        self._kernel = _kernel(unnamed)

    def __call__(self, eta: Array) -> Array:
        if len(eta) % self.size or not eta.size:
            raise ValueError(f"eta of shape {eta.shape} does not fit {self.size} parameters")
        padded = whole_blocks(eta.reshape(len(eta), -1))
        out = np.empty(padded.shape)
        self._kernel(padded, out, len(eta) // self.size, padded.shape[1])
        return out[:, : eta.size // len(eta)].reshape(eta.shape)
