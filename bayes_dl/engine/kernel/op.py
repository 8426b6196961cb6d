"""The fused kernel as a PyTensor operation, callable from numba without returning to Python.

Numba compiles each operation of a graph by itself, and takes seconds over indexing. So this one operation
also packs the data for the kernel and picks the scored responses from its result, in plain loops.
"""

import hashlib
import inspect
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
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
from bayes_dl.engine.kernel.unroll import Unrolled, unroll
from bayes_dl.engine.observed import columns_by_response, response_columns
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import FRESH
from bayes_dl.modelling.runs import Layout
from bayes_dl.native.jit import Kernel
from bayes_dl.native.simd import WIDTH

# Compiled models hold bare addresses, so their kernels must outlive the kernel cache.
_LINKED: list[Kernel] = []
# Marks a column of the observed variable that only fills its row.
NO_FIELD = -1


class KernelOp(Op):
    """An operation that calls one of a program's kernels. `columns` are those of `step.trial_columns`."""

    __props__ = ("program", "layout", "columns")

    def __init__(self, program: Program, layout: Layout, columns: Sequence[str]) -> None:
        self.program = program
        self.layout = layout
        self.columns = tuple(columns)

    def __str__(self) -> str:
        return type(self).__name__

    @property
    def trial(self) -> Unrolled:
        return unroll(self.program, self.layout, FRESH in self.columns)

    @abstractmethod
    def kernel(self) -> Kernel:
        """Return the kernel that it calls."""

    @abstractmethod
    def function(self, call_kernel: Callable[..., None]) -> Callable[..., tuple[Array, Array]]:
        """Return the whole operation as a function that Python can run, and numba can compile."""

    def run(self, *inputs: Any) -> tuple[Array, Array]:
        return self.function(self.kernel())(*map(np.asarray, inputs))

    def perform(self, node: Apply, inputs: list[Any], outputs: list[Any]) -> None:
        for output, result in zip(outputs, self.run(*inputs), strict=True):
            output[0] = result


class ScoredLogDensity(KernelOp):
    """Gives each scored response's log density, and its derivatives (parameter, scored) by its run's theta.

    The inputs are theta (parameter, run), the history (column, trial, run), the answers (scored, column of
    the response), and each answer's trial, response and run. Learning follows the history, also where the
    answers differ from it. The pullback weights every response's own derivatives, so it is right for any
    use of the densities, not only their sum.
    """

    def kernel(self) -> Kernel:
        return kernel_for(self.trial, "jacobian")

    def make_node(self, theta: Any, history: Any, answers: Any, *place: Any) -> Apply:
        numbers = [x.astype("float64") for x in (theta, history, answers)]
        return Apply(self, [*numbers, *place], [pt.dvector(), pt.dmatrix()])

    def infer_shape(self, node: Apply, shapes: list[Any]) -> list[Any]:
        """Give the results' shapes. JAX can only compile a graph whose shapes are known beforehand."""
        scored = shapes[2][0]
        return [(scored,), (shapes[0][0], scored)]

    def function(self, call_kernel: Callable[..., None]) -> Callable[..., tuple[Array, Array]]:
        trial = self.trial
        n_parameters = len(trial.parameters)
        n_responses = len(trial.responses)
        # The kernel's fields are a mark of what is scored, the history's columns, and then the answers.
        sources = np.array([self.columns.index(name) for name in (*trial.columns, *trial.response_columns)])
        fields = np.full((n_responses, len(response_columns(self.layout))), NO_FIELD)
        for response, names in enumerate(columns_by_response(self.layout)):
            for position, name in enumerate(names):
                fields[response, position] = 1 + len(trial.columns) + trial.response_columns.index(name)

        def scored_log_density(
            theta: Array, history: Array, answers: Array, trial: Array, response: Array, run: Array
        ) -> tuple[Array, Array]:
            # The kernel checks no bounds.
            if theta.shape[0] != n_parameters or theta.shape[1] != history.shape[2] or history.size == 0:
                raise ValueError("The parameters do not match the participants in the data.")
            by_lane, data = _packed(theta, history, sources, answers, fields, trial, response, run)
            out = np.empty((1 + n_parameters, history.shape[1], n_responses, by_lane.shape[1]))
            call_kernel(by_lane, data, out, by_lane.shape[1], history.shape[1], len(data))
            return _picked(out, trial, response, run)

        return scored_log_density

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        """The places are whole numbers, which have no derivative."""
        return [[True, True]] * 3 + [[False, False]] * 3

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        theta, history, answers, _, _, run = inputs
        if isinstance(cotangents[1].type, DisconnectedType):
            by_theta = pt.zeros_like(theta)[:, run].inc(outputs[1] * cotangents[0])
        else:
            by_theta = grad_not_implemented(self, 0, theta, 'Second derivatives need engine="scan".')
        by_history = grad_undefined(self, 1, history, 'Derivatives by the payoffs need engine="scan".')
        by_answers = grad_undefined(self, 2, answers, 'Derivatives by the responses need engine="scan".')
        return [by_theta, by_history, by_answers, *[DisconnectedType()()] * 3]


@numba.njit
def _packed(
    theta: Array,
    history: Array,
    sources: Array,
    answers: Array,
    fields: Array,
    trial: Array,
    response: Array,
    run: Array,
) -> tuple[Array, Array]:
    """Lay theta and the data out in the kernel's blocks. The last run is repeated to fill the last block."""
    _, n_trials, n_runs = history.shape
    n_blocks = (n_runs + WIDTH - 1) // WIDTH
    by_lane = np.empty((len(theta), n_blocks * WIDTH))
    data = np.empty((n_blocks, n_trials, 1 + len(sources), WIDTH))
    for block in range(n_blocks):
        for lane in range(WIDTH):
            own = min(block * WIDTH + lane, n_runs - 1)
            for parameter in range(len(theta)):
                by_lane[parameter, block * WIDTH + lane] = theta[parameter, own]
            for t in range(n_trials):
                data[block, t, 0, lane] = 1
                for field in range(len(sources)):
                    data[block, t, 1 + field, lane] = history[sources[field], t, own]
    if not len(answers) == len(trial) == len(response) == len(run) or answers.shape[1] != fields.shape[1]:
        raise ValueError("The responses do not match their places in the data.")
    for i in range(len(answers)):
        if not (0 <= trial[i] < n_trials and 0 <= response[i] < len(fields) and 0 <= run[i] < n_runs):
            raise ValueError("A response has a place outside the data.")
        for column in range(fields.shape[1]):
            field = fields[response[i], column]
            if field != NO_FIELD:
                data[run[i] // WIDTH, trial[i], field, run[i] % WIDTH] = answers[i, column]
    return by_lane, data


@numba.njit
def _picked(out: Array, trial: Array, response: Array, run: Array) -> tuple[Array, Array]:
    """Take the scored responses from the kernel's (1 + parameter, trial, response, lane)."""
    log_density = np.empty(len(run))
    slopes = np.empty((len(out) - 1, len(run)))
    for i in range(len(run)):
        log_density[i] = out[0, trial[i], response[i], run[i]]
        for parameter in range(len(slopes)):
            slopes[parameter, i] = out[1 + parameter, trial[i], response[i], run[i]]
    return log_density, slopes


@register_funcify_and_cache_key(ScoredLogDensity)
def for_numba(op: KernelOp, **_: Any) -> tuple[Any, str]:
    """Return the operation as numba compiles it, and its key in PyTensor's cache."""
    kernel = op.kernel()
    # Calling by symbol, not by address, lets numba cache the compiled model across processes.
    symbol = f"bayes_dl_{kernel.digest}"
    binding.add_symbol(symbol, kernel.address)
    _LINKED.append(kernel)
    call = numba.types.ExternalFunction(symbol, numba.void(*[numba.uintp] * 3, *[numba.int64] * 3))

    @numba_njit
    def call_kernel(theta: Array, data: Array, out: Array, lanes: int, trials: int, period: int) -> None:
        # Arguments stay alive for the whole call; a local would be freed once its address was taken.
        call(theta.ctypes.data, data.ctypes.data, out.ctypes.data, lanes, trials, period)

    return numba_njit(op.function(call_kernel)), _cache_key(op)


def _cache_key(op: KernelOp) -> str:
    """PyTensor's own key would not change with the kernel, nor with the operation's code."""
    facts = (op.kernel().digest, op.columns, op.trial.columns, columns_by_response(op.layout))
    return hashlib.sha256(repr(facts).encode() + Path(inspect.getfile(type(op))).read_bytes()).hexdigest()


@node_rewriter([ScoredLogDensity])
def _for_jax(fgraph: Any, node: Apply) -> list[Any] | None:
    """Swap in the form that JAX can run. A rewrite does it, so that no other graph has to import JAX."""
    from bayes_dl.engine.kernel.jax_op import JaxScoredLogDensity

    op = node.op
    if isinstance(op, JaxScoredLogDensity):
        return None
    return list(JaxScoredLogDensity(op.program, op.layout, op.columns)(*node.inputs))


optdb.register("bayes_dl_kernel_for_jax", dfs_rewriter(_for_jax), "jax", position=100)
