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
from bayes_dl.native.jit import Kernel
from bayes_dl.native.simd import WIDTH


@dataclass(frozen=True)
class Trace:
    """Everything along a run. Arrays end in (trial, ..., participant).

    `log_probability` has each choice's options. `values` has each state before the trial, and each export.
    """

    log_probability: Mapping[str, Array]
    values: Mapping[str, Array]


def whole_blocks(rows: Array) -> Array:
    """Contiguous doubles, with the last lane repeated to fill its block."""
    if spare := -rows.shape[1] % WIDTH:
        rows = np.concatenate([rows, rows[:, -1:].repeat(spare, axis=1)], axis=1)
    return np.ascontiguousarray(rows, dtype=float)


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
        # Lane l scores run l % size. The pattern repeats after this many blocks.
        self.period = self.size // math.gcd(self.size, WIDTH)
        run_of_lane = np.arange(self.period * WIDTH).reshape(-1, WIDTH) % self.size
        self.data = np.ascontiguousarray(np.stack(fields, -1, dtype=float)[run_of_lane].transpose(0, 2, 3, 1))
        self._kernels: dict[Mode, Kernel] = {}

    @classmethod
    def of(cls, program: Program, runs: Runs) -> "FusedScorer":
        return cls(program, runs.layout, trial_columns(program, runs) | {SCORED: runs.counted})

    def _run(self, mode: Mode, theta: Array, *rows: int) -> Array:
        # The kernel checks no bounds, so the shape is checked here.
        if (
            len(theta) != len(self.trial.parameters)
            or self.size not in (1, theta.shape[-1])
            or not theta.size
        ):
            raise ValueError(f"theta of shape {theta.shape} does not fit the parameters and {self.size} runs")
        if mode not in self._kernels:
            self._kernels[mode] = kernel_for(self.trial, mode)
        flat = theta.reshape(len(theta), -1)
        padded = whole_blocks(flat)
        out = np.empty((*rows, padded.shape[1]))
        self._kernels[mode](padded, self.data, out, padded.shape[1], self.trials, self.period)
        return out[..., : flat.shape[1]].reshape(*rows, *theta.shape[1:])

    def loglik(self, theta: Array) -> Array:
        return self._run("sum", theta)

    def gradient(self, theta: Array) -> tuple[Array, Array]:
        out = self._run("gradient", theta, 1 + len(theta))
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
