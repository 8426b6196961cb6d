"""The kernel of the whole log-likelihood as a PyTensor operation, for a graph that is only sampled.

Its data are packed once, and it keeps nothing by trial, so it is several times quicker than `op.py`'s.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph.basic import Apply
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel.codegen import kernel_for
from bayes_dl.engine.kernel.op import KernelOp, for_numba
from bayes_dl.engine.kernel.scorer import FusedScorer
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import trial_columns
from bayes_dl.modelling.runs import Runs
from bayes_dl.native.function import whole_blocks
from bayes_dl.native.jit import Kernel
from bayes_dl.native.simd import DOUBLE, WIDTH


class SummedLoglik(KernelOp):
    """From theta (parameter, run) and the packed data, to the log-likelihood and its gradient."""

    def kernel(self) -> Kernel:
        return kernel_for(self.trial, "gradient")

    def make_node(self, theta: Any, data: Any) -> Apply:
        return Apply(self, [theta, data], [pt.dvector(), pt.dmatrix()])

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        return [shapes[0][1:], shapes[0]]

    def function(self, call_kernel: Callable[..., None]) -> Callable[..., tuple[Array, Array]]:
        n_parameters = len(self.program.parameters)

        def summed_loglik(theta: Array, data: Array) -> tuple[Array, Array]:
            n_runs = theta.shape[1]
            lanes = len(data) * WIDTH
            # The kernel checks no bounds.
            if len(theta) != n_parameters or not lanes - WIDTH < n_runs <= lanes:
                raise ValueError("The parameters do not match the participants in the data.")
            by_lane = np.empty((n_parameters, lanes))
            for parameter in range(n_parameters):
                for lane in range(lanes):
                    by_lane[parameter, lane] = theta[parameter, min(lane, n_runs - 1)]
            out = np.empty((1 + n_parameters, lanes))
            call_kernel(by_lane, data, out, lanes, data.shape[1], len(data))
            return out[0, :n_runs], out[1:, :n_runs]

        return summed_loglik

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False], [False, False]]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        return [outputs[1] * cotangents[0], DisconnectedType()()]


register_funcify_and_cache_key(SummedLoglik)(for_numba)


def summed_loglik(program: Program, runs: Runs, theta: Any) -> Any:
    """Return each run's log-likelihood, as a graph of theta (parameter, run)."""
    run_of_lane = whole_blocks(np.arange(len(runs))).astype(int)
    data = FusedScorer.of(program, runs).packed(run_of_lane, DOUBLE)
    loglik, _ = SummedLoglik(program, runs.layout, list(trial_columns(program, runs)))(
        theta, pt.constant(data)
    )
    return loglik
