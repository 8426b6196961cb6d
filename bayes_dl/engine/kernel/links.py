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

# The step on the latent scale by which a link is differenced.
STEP = 1e-6


def _logistic(x: Lanes) -> Lanes:
    return 1 / (1 + simd.exp(-x))


@lru_cache(maxsize=256)
def _kernel(parameters: tuple[Parameter, ...], slopes: bool) -> Kernel:
    code = Function(pointers=2, integers=2)
    eta, out, tasks, lanes = code.arguments
    with code.loop(tasks) as task, code.blocks(lanes) as first:
        for row, parameter in enumerate(parameters):
            at = code.offset((task, len(parameters), lanes), (row, lanes), first)
            latent = code.load(eta, at)
            theta = parameter.natural(latent, ndtr, _logistic)
            code.store(theta, out, at)
            if slopes:
                ahead = parameter.natural(latent + STEP, ndtr, _logistic)
                code.store((ahead - theta) * (1 / STEP), out, (tasks, len(parameters), lanes), at)
    return compile_module(code.finished())


class Links:
    """Does what `latent.natural` does, to 13 digits.

    With `slopes`, the result has a first axis that holds theta and then d theta / d eta, as a difference.
    """

    def __init__(self, parameters: Sequence[Parameter], slopes: bool = False) -> None:
        self.size = len(parameters)
        self._first_axis = (2,) if slopes else ()
        # Without their names and priors, many models' parameters are the same, and share a kernel.
        unnamed = tuple(Parameter("", p.range, scale=p.scale, link=p.link) for p in parameters)
        self._kernel = _kernel(unnamed, slopes)

    def __call__(self, eta: Array) -> Array:
        if len(eta) % self.size or not eta.size:
            raise ValueError(f"eta of shape {eta.shape} does not fit {self.size} parameters")
        padded = whole_blocks(eta.reshape(len(eta), -1))
        out = np.empty(self._first_axis + padded.shape)
        self._kernel(padded, out, len(eta) // self.size, padded.shape[1])
        return out[..., : eta.size // len(eta)].reshape(self._first_axis + eta.shape)
