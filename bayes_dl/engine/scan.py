"""The reference engine: the `scan` graph, compiled by PyTensor."""

from functools import lru_cache
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.engine.cache import compile_scan
from bayes_dl.engine.graph import log_densities
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import trial_columns
from bayes_dl.modelling.runs import Layout, Runs

# A scan keeps every trial's state, so lanes go through it in batches.
BATCH = 2048


@lru_cache(maxsize=128)
def _compiled(program: Program, layout: Layout, columns: tuple[str, ...], trials: int, gradient: bool) -> Any:
    """Compile a function of theta, the mask of scored trials, and the columns.

    It gives each response's log density (trial, response, lane). With `gradient` it gives their sum and then
    the derivatives of that, as (1 + parameter, lane).
    """
    theta = pt.dmatrix("theta")
    counted = pt.tensor("counted", dtype="float64", shape=(trials, None))
    history = {name: counted.type(name) for name in columns}
    densities = log_densities(
        program, layout, theta, history, answers={name: history[name] for name in layout.scored}
    )
    output = pt.stack([pt.switch(counted, density, 0.0) for density in densities], axis=1)
    if gradient:
        output = pt.concatenate([output.sum(axis=(0, 1))[None], pt.grad(output.sum(), theta)])

    def compile_graph(backend: str) -> Any:
        inputs = [theta, counted, *history.values()]
        # A mode that the user has set, such as FAST_COMPILE for debugging, is kept.
        mode = backend.upper() if pytensor.config.mode == "Mode" else None
        function = pytensor.function(inputs, output, mode=mode, on_unused_input="ignore")
        if backend == "numba":
            # It reads its cache on the first call.
            with np.errstate(all="ignore"):
                function(np.ones((len(program.parameters), 1)), *np.zeros((1 + len(columns), trials, 1)))
        return function

    return compile_scan(compile_graph)


def _rounded_up(size: int) -> int:
    """Round up to a power of two, from 32, since JAX compiles again for each number of trials and lanes."""
    return max(32, 1 << (size - 1).bit_length())


class ScanScorer:
    """The `interface.Scorer` that runs the scan. It always works in double precision."""

    def __init__(self, program: Program, runs: Runs) -> None:
        padded = runs.padded(_rounded_up(runs.width))
        columns = trial_columns(program, padded)
        self.program = program
        self.runs = runs
        self.columns = tuple(columns)
        self.history = np.array([column.T for column in (padded.counted, *columns.values())], dtype=float)

    def _run(self, theta: Array, gradient: bool) -> Array:
        function = _compiled(self.program, self.runs.layout, self.columns, len(self.history[0]), gradient)
        flat = theta.reshape(len(theta), -1)
        parts = []
        for first in range(0, flat.shape[1], BATCH):
            size = min(BATCH, flat.shape[1] - first)
            lanes = np.resize(np.arange(first, first + size), _rounded_up(size))
            with np.errstate(all="ignore"):
                out = function(flat.take(lanes, axis=1), *self.history.take(lanes % len(self.runs), axis=-1))
            parts.append(np.asarray(out)[..., :size])
        return np.concatenate(parts, axis=-1).reshape(*parts[0].shape[:-1], *theta.shape[1:])

    def loglik(self, theta: Array, float32: bool = False) -> Array:
        return np.asarray(self.pointwise(theta).sum(axis=0))

    def gradient(self, theta: Array, float32: bool = False) -> tuple[Array, Array]:
        out = self._run(theta, gradient=True)
        return out[0], out[1:]

    def pointwise(self, theta: Array) -> Array:
        by_trial = self._run(theta, gradient=False)
        return by_trial[self.runs.layout.unscored_trials : self.runs.width].reshape(-1, *theta.shape[1:])
