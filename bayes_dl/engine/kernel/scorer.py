"""Arrays in and out of the compiled kernels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs
from bayes_dl.engine.kernel.codegen import SCORED, Mode, kernel_for
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.nodes import evaluator
from bayes_dl.engine.operations import OPERATIONS
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import COUNT, FRESH, trial_columns
from bayes_dl.native.function import whole_blocks
from bayes_dl.native.simd import DOUBLE, SINGLE, Precision


@dataclass(frozen=True)
class Trace:
    """Everything along a run. Arrays end in (trial, ..., participant).

    `log_probability` has each choice's options. `values` has each state before the trial, and each export.
    """

    log_probability: Mapping[str, Array]
    values: Mapping[str, Array]


def draw_options(log_probability: Array, rng: np.random.Generator) -> Array:
    """One of the options along the first axis, for each of the other elements."""
    reached = np.exp(log_probability[:-1]).cumsum(axis=0)
    return np.asarray((rng.random(log_probability.shape[1:]) >= reached).sum(axis=0))


class FusedScorer:
    def __init__(self, program: Program, layout: Layout, columns: Mapping[str, Array]) -> None:
        """`columns` are `step.trial_columns`, and SCORED unless all trials are."""
        self.trial, (self.size, self.trials) = unroll(program, layout, FRESH in columns), columns[COUNT].shape
        self.unscored = layout.unscored_trials * len(self.trial.responses)
        columns = {SCORED: np.ones(columns[COUNT].shape), **columns}
        value = evaluator(
            self.trial.nodes,
            lambda leaf: leaf[1] if leaf[0] == "constant" else columns[leaf[1]],
            lambda name, *arguments: np.asarray(OPERATIONS[name].numpy(*arguments), dtype=float),
        )
        with np.errstate(all="ignore"):
            fields = [
                *map(columns.__getitem__, (SCORED, *self.trial.columns)),
                *map(value, self.trial.hoisted),
            ]
        self._fields = np.stack(fields, -1, dtype=float)
        self._packed: dict[Precision, Array] = {}

    @classmethod
    def of(cls, program: Program, runs: Runs) -> "FusedScorer":
        return cls(program, runs.layout, trial_columns(program, runs) | {SCORED: runs.counted})

    def _data(self, precision: Precision) -> Array:
        """Lane l scores run l % size, so the data repeat after a few blocks."""
        if precision not in self._packed:
            lanes = np.arange(math.lcm(self.size, precision.width)).reshape(-1, precision.width)
            with np.errstate(over="ignore"):
                by_lane = self._fields.astype(precision.dtype)[lanes % self.size]
            self._packed[precision] = np.ascontiguousarray(by_lane.transpose(0, 2, 3, 1))
        return self._packed[precision]

    def _run(self, mode: Mode, theta: Array, *rows: int, precision: Precision = DOUBLE) -> Array:
        # The kernel checks no bounds, so the shape is checked here.
        if (
            len(theta) != len(self.trial.parameters)
            or self.size not in (1, theta.shape[-1])
            or not theta.size
        ):
            raise ValueError(f"theta of shape {theta.shape} does not fit the parameters and {self.size} runs")
        flat, data = theta.reshape(len(theta), -1), self._data(precision)
        padded = whole_blocks(flat, precision)
        out = np.empty((*rows, padded.shape[1]), precision.dtype)
        kernel_for(self.trial, mode, precision)(padded, data, out, padded.shape[1], self.trials, len(data))
        return out[..., : flat.shape[1]].reshape(*rows, *theta.shape[1:])

    def _summed(self, mode: Mode, theta: Array, float32: bool, *rows: int) -> Array:
        if not float32 or self.trial.needs_double:
            return self._run(mode, theta, *rows)
        with np.errstate(over="ignore"):
            out = self._run(mode, theta, *rows, precision=SINGLE).astype(float)
        # Single precision overflows early, and rounds a parameter near its bound onto it.
        if not (finite := np.isfinite(out)).all():
            return np.where(finite, out, self._run(mode, theta, *rows))
        return out

    def loglik(self, theta: Array, float32: bool = False, rough: bool = False) -> Array:  # BRIDGE
        return self._summed("sum", theta, float32 or rough)

    def gradient(
        self, theta: Array, float32: bool = False, rough: bool = False
    ) -> tuple[Array, Array]:  # BRIDGE
        out = self._summed("gradient", theta, float32 or rough, 1 + len(theta))
        return out[0], out[1:]

    def pointwise(self, theta: Array) -> Array:
        return self._run("pointwise", theta, self.trials * len(self.trial.responses))[self.unscored :]

    def trace(self, theta: Array) -> Trace:
        shapes = [(len(nodes),) for _, nodes in self.trial.responses.values()]
        shapes += [nodes.shape for nodes in self.trial.values.values()]
        ends = np.cumsum([math.prod(shape) for shape in shapes])
        slots = self._run("trace", theta, ends[-1], self.trials)
        parts = (
            part.reshape(*shape, *slots.shape[1:])
            for part, shape in zip(np.split(slots, ends), shapes, strict=False)
        )
        return Trace(
            {name: next(parts) for name in self.trial.responses},
            {name: next(parts) for name in self.trial.values},
        )

    def mistakes(self, theta: Array) -> Array:
        """(mistake, trial, ..., participant): where the model makes each of `self.trial.mistakes`."""
        if not self.trial.mistakes:
            return np.zeros((0, self.trials, *theta.shape[1:]), dtype=bool)
        return self._run("mistakes", theta, len(self.trial.mistakes), self.trials) > 0
