"""The fused kernel as a PyTensor operation, callable from numba without returning to Python."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from llvmlite import binding
from pytensor.gradient import DisconnectedType, grad_not_implemented, grad_undefined
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayes_dl.data.runs import Layout
from bayes_dl.engine.kernel.codegen import kernel_for
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import FRESH
from bayes_dl.native.simd import WIDTH


class TrialLoglik(Op):
    """(theta, data) -> each choice's log-likelihood (choice, lane), and its Jacobian (parameter, ...).

    The pullback weights every trial's own derivatives, so it is right for any use of the trials' values,
    not only their sum.
    """

    __props__ = ("program", "layout", "restarts")

    def __init__(self, program: Program, layout: Layout, restarts: bool) -> None:
        self.program, self.layout, self.restarts = program, layout, restarts

    def kernel(self) -> Any:
        return kernel_for(unroll(self.program, self.layout, self.restarts), "jacobian")

    def __str__(self) -> str:
        return "TrialLoglik"

    def make_node(self, theta: Any, data: Any) -> Apply:
        return Apply(self, [theta.astype("float64"), data.astype("float64")], [pt.dmatrix(), pt.dtensor3()])

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        theta, data = map(np.ascontiguousarray, inputs)
        out = _allocate(theta, data, len(self.program.parameters), len(self.program.responses))
        self.kernel()(theta, data, out, theta.shape[1], data.shape[1], len(data))
        outputs[0][0], outputs[1][0] = out[0], out[1:]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        by_theta = (
            (outputs[1] * cotangents[0]).sum(axis=1)
            if isinstance(cotangents[1].type, DisconnectedType)
            else grad_not_implemented(self, 0, inputs[0], 'Second derivatives need engine="scan".')
        )
        return [
            by_theta,
            grad_undefined(self, 1, inputs[1], 'Derivatives by the payoffs need engine="scan".'),
        ]


def _allocate(theta: Any, data: Any, parameters: int, responses: int) -> Any:
    # The kernel checks no bounds.
    if theta.shape[0] != parameters or theta.shape[1] != data.shape[0] * data.shape[3] or data.size == 0:
        raise ValueError("The parameters do not match the participants in the data.")
    return np.empty((1 + parameters, data.shape[1] * responses, theta.shape[1]))


@register_funcify_and_cache_key(TrialLoglik)
def _numba_trial_loglik(op: TrialLoglik, **_: Any) -> tuple[Any, str]:
    kernel, parameters, responses = op.kernel(), len(op.program.parameters), len(op.program.responses)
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


# Compiled models hold bare addresses, so their kernels must outlive the kernel cache.
_LINKED: list[Any] = []


def fused_pointwise(
    program: Program, layout: Layout, theta: Any, history: Mapping[str, Any], responses: Any
) -> Any:
    """(trial, choice, participant): ln p of the responses, of which a trial has all or, as -1, none."""
    op, (trials, choices, people) = TrialLoglik(program, layout, FRESH in history), responses.shape
    lanes = pt.minimum(pt.arange((people + WIDTH - 1) // WIDTH * WIDTH), people - 1)
    fields = [responses[:, 0] > -1, *(history[name] for name in unroll(program, layout, op.restarts).columns)]
    fields += [responses[:, position] for position in range(len(program.responses))]
    table = pt.stack([field.astype("float64") for field in fields])[:, :, lanes]
    data = table.reshape((len(fields), trials, -1, WIDTH)).dimshuffle(2, 1, 0, 3)
    # Flattening makes a constant contiguous once, where the Op would otherwise copy it on every call.
    data = data.ravel().reshape(data.shape)
    return op(theta[:, lanes], data)[0][:, :people].reshape((trials, choices, people))
