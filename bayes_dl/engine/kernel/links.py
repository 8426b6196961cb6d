"""The parameters' links as a kernel. With SciPy's functions they would cost half as much as the trials."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import Lanes

DEGREE, KNEE, STEP = 21, 5.0, 1e-6


@cache
def _tail_series() -> list[float]:
    """Phi(-x) e^(x^2 / 2) / t, where t = KNEE / (KNEE + x), is smooth enough for a polynomial in 2 t - 1."""

    def scaled_tail(u: Any) -> Any:
        t = (u + 1) / 2
        return special.erfcx((KNEE / t - KNEE) / math.sqrt(2)) / 2 / t

    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(scaled_tail, DEGREE)))


def _phi(x: Lanes) -> Lanes:
    t = KNEE / (simd.intrinsic("fabs", x) + KNEE)
    tail = simd.exp(x * x * -0.5) * t * simd.polynomial(2 * t - 1, _tail_series())
    return simd.where(x < 0, tail, -tail + 1)


def _logistic(x: Lanes) -> Lanes:
    return 1 / (1 + simd.exp(-x))


@lru_cache(maxsize=256)
def _kernel(parameters: tuple[Parameter, ...], slopes: bool) -> Kernel:
    code = Function(pointers=2, integers=2)
    eta, out, tasks, lanes = code.arguments
    with code.loop(tasks) as task, code.blocks(lanes) as first:
        for row, parameter in enumerate(parameters):
            at = (task, len(parameters), lanes), (row, lanes), first
            latent = code.load(eta, *at)
            code.store(theta := parameter.natural(latent, _phi, _logistic), out, *at)
            if slopes:
                ahead = parameter.natural(latent + STEP, _phi, _logistic)
                code.store((ahead - theta) * (1 / STEP), out, (tasks, len(parameters), lanes), *at)
    return compile_module(code.finished())


class Links:
    """As `latent.natural`, to 13 digits."""

    def __init__(self, parameters: Sequence[Parameter], slopes: bool = False) -> None:
        """With `slopes`, a first axis holds theta and then d theta / d eta, as a difference."""
        self.size, self._first_axis = len(parameters), (2,) if slopes else ()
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
