"""The fused kernel as a PyTensor operation, callable from numba without returning to Python."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from llvmlite import binding
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, grad_not_implemented, grad_undefined
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel.codegen import kernel_for
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import FRESH
from bayes_dl.modelling.runs import Layout
from bayes_dl.native.jit import Kernel
from bayes_dl.native.simd import WIDTH

# Compiled models hold bare addresses, so their kernels must outlive the kernel cache.
_LINKED: list[Kernel] = []


class TrialLoglik(Op):
    """From theta and the packed data to each choice's log-likelihood (choice, lane) and its Jacobian.

    The pullback weights every trial's own derivatives, so it is right for any use of the trials' values,
    not only their sum.
    """

    __props__ = ("program", "layout", "restarts")

    def __init__(self, program: Program, layout: Layout, restarts: bool) -> None:
        self.program = program
        self.layout = layout
        self.restarts = restarts

    def kernel(self) -> Kernel:
        return kernel_for(unroll(self.program, self.layout, self.restarts), "jacobian")

    def __str__(self) -> str:
        return "TrialLoglik"

    def make_node(self, theta: Any, data: Any) -> Apply:
        return Apply(self, [theta.astype("float64"), data.astype("float64")], [pt.dmatrix(), pt.dtensor3()])

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        """Give the results' shapes. JAX can only compile a graph whose shapes are known beforehand."""
        parameters, lanes = shapes[0]
        choices = shapes[1][1] * len(self.program.responses)
        return [(choices, lanes), (parameters, choices, lanes)]

    def run(self, theta: Any, data: Any) -> Array:
        """Return the log-likelihoods and then their derivatives, as (1 + parameter, choice, lane)."""
        theta = np.ascontiguousarray(theta, dtype=float)
        data = np.ascontiguousarray(data, dtype=float)
        out: Array = _allocate(theta, data, len(self.program.parameters), len(self.program.responses))
        self.kernel()(theta, data, out, theta.shape[1], data.shape[1], len(data))
        return out

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        out = self.run(*inputs)
        outputs[0][0] = out[0]
        outputs[1][0] = out[1:]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        if isinstance(cotangents[1].type, DisconnectedType):
            by_theta = (outputs[1] * cotangents[0]).sum(axis=1)
        else:
            by_theta = grad_not_implemented(self, 0, inputs[0], 'Second derivatives need engine="scan".')
        by_data = grad_undefined(self, 1, inputs[1], 'Derivatives by the payoffs need engine="scan".')
        return [by_theta, by_data]


def _allocate(theta: Any, data: Any, parameters: int, responses: int) -> Any:
    # The kernel checks no bounds.
    if theta.shape[0] != parameters or theta.shape[1] != data.shape[0] * data.shape[3] or data.size == 0:
        raise ValueError("The parameters do not match the participants in the data.")
    return np.empty((1 + parameters, data.shape[1] * responses, theta.shape[1]))


@register_funcify_and_cache_key(TrialLoglik)
def _numba_trial_loglik(op: TrialLoglik, **_: Any) -> tuple[Any, str]:
    kernel = op.kernel()
    parameters = len(op.program.parameters)
    responses = len(op.program.responses)
    # Calling by symbol, not by address, lets numba cache the compiled model across processes.
    symbol = f"bayes_dl_{kernel.digest}"
    binding.add_symbol(symbol, kernel.address)
    _LINKED.append(kernel)
    call = numba.types.ExternalFunction(symbol, numba.void(*[numba.uintp] * 3, *[numba.int64] * 3))
    allocate = numba_njit(_allocate)

    @numba_njit
    def run(theta: Any, data: Any, out: Any) -> Any:
        call(theta.ctypes.data, data.ctypes.data, out.ctypes.data, theta.shape[1], data.shape[1], len(data))
        return out[0], out[1:]

    @numba_njit
    def trial_loglik(theta: Any, data: Any) -> Any:
        # Arguments stay alive for the whole of `run`; a local would be freed once its address was taken.
        return run(
            np.ascontiguousarray(theta),
            np.ascontiguousarray(data),
            allocate(theta, data, parameters, responses),
        )

    return trial_loglik, f"TrialLoglik-{kernel.digest}"


@node_rewriter([TrialLoglik])
def _for_jax(fgraph: Any, node: Apply) -> list[Any] | None:
    """Swap in the form that JAX can run. A rewrite does it, so that no other graph has to import JAX."""
    from bayes_dl.engine.kernel.jax_op import JaxTrialLoglik

    op = node.op
    if isinstance(op, JaxTrialLoglik):
        return None
    return list(JaxTrialLoglik(op.program, op.layout, op.restarts)(*node.inputs))


optdb.register("bayes_dl_kernel_for_jax", dfs_rewriter(_for_jax), "jax", position=100)


def fused_pointwise(
    program: Program,
    layout: Layout,
    theta: Any,
    history: Mapping[str, Any],
    answers: Mapping[str, Any],
    scored: Any,
) -> Any:
    """Return the log density of the answers as (trial, response, participant), and 0 where not `scored`.

    `scored`, and each column of the history and of the answers, is (trial, participant).
    """
    op = TrialLoglik(program, layout, FRESH in history)
    trial = unroll(program, layout, op.restarts)
    trials, people = scored.shape
    # The last participant is repeated to fill the last block.
    lanes = pt.minimum(pt.arange((people + WIDTH - 1) // WIDTH * WIDTH), people - 1)
    fields = [
        scored,
        *(history[name] for name in trial.columns),
        *(answers[name] for name in trial.response_columns),
    ]
    table = pt.stack([field.astype("float64") for field in fields])[:, :, lanes]
    data = table.reshape((len(fields), trials, -1, WIDTH)).dimshuffle(2, 1, 0, 3)
    # Flattening makes a constant contiguous once, where the Op would otherwise copy it on every call.
    data = data.ravel().reshape(data.shape)
    loglik, _ = op(theta[:, lanes], data)
    return loglik[:, :people].reshape((trials, len(trial.responses), people))
