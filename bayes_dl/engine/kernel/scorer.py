"""Arrays in and out of the compiled kernels."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel.codegen import SCORED, Mode, kernel_for
from bayes_dl.engine.kernel.unroll import unroll
from bayes_dl.engine.nodes import evaluator
from bayes_dl.engine.operations import on_arrays
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import COUNT, FRESH, trial_columns
from bayes_dl.modelling.response import Choice, Response, Softmax, draw_options
from bayes_dl.modelling.responses.timing import Timed
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.native.function import whole_blocks
from bayes_dl.native.simd import DOUBLE, SINGLE, Precision


@dataclass(frozen=True)
class Trace:
    """Everything along a run. Arrays end in (trial, ..., participant).

    Attributes:
        responses: Each response by its first column, with arrays as its arguments. A plain choice is a
            `Softmax` whose logits are its options' log probabilities.
        values: Each state before the trial, and each export.
    """

    responses: Mapping[str, Response]
    values: Mapping[str, Array]

    @cached_property
    def log_probability(self) -> dict[str, Array]:
        """For each choice, ln p of each of its options. That of a timed one may take a quadrature."""
        found = {}
        for column, response in self.responses.items():
            if isinstance(response, Choice):
                found[column] = response.arguments[0]
            elif isinstance(response, Timed):
                found[column] = np.log(response.choice_probabilities())
        return found

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        """Draw every scored column anew on each trial, given the real trials before it."""
        drawn: dict[str, Array] = {}
        for response in self.responses.values():
            if isinstance(response, Choice):
                drawn[response.columns[0]] = draw_options(response.arguments[0], rng)
            else:
                drawn.update(zip(response.columns, response.draw(rng), strict=True))
        return drawn


def split_rows(rows: Array, shapes: Iterable[tuple[int, ...]]) -> list[Array]:
    """Cut a kernel's rows into arrays whose first axes have these shapes."""
    parts = []
    first = 0
    for shape in shapes:
        size = math.prod(shape)
        parts.append(rows[first : first + size].reshape(*shape, *rows.shape[1:]))
        first += size
    return parts


class FusedScorer:
    """The `interface.Scorer` that runs the kernels.

    `columns` are those of `step.trial_columns`, and SCORED unless all trials are.
    """

    def __init__(self, program: Program, layout: Layout, columns: Mapping[str, Array]) -> None:
        self.trial = unroll(program, layout, FRESH in columns)
        self.n_runs, self.n_trials = columns[COUNT].shape
        self._n_unscored = layout.unscored_trials * len(self.trial.responses)
        columns = {SCORED: np.ones(columns[COUNT].shape), **columns}
        from_data = evaluator(
            self.trial.nodes,
            lambda leaf: leaf[1] if leaf[0] == "constant" else columns[leaf[1]],
            on_arrays,
        )
        fields = [columns[name] for name in (SCORED, *self.trial.columns)]
        fields += [from_data(index) for index in self.trial.hoisted]
        self._fields = np.stack(fields, -1, dtype=float)
        self._packed: dict[Precision, Array] = {}

    @classmethod
    def of(cls, program: Program, runs: Runs) -> "FusedScorer":
        return cls(program, runs.layout, trial_columns(program, runs) | {SCORED: runs.counted})

    def packed(self, run_of_lane: Array, precision: Precision) -> Array:
        """Return the `data` of a kernel whose lanes, which fill whole blocks, score these runs."""
        with np.errstate(over="ignore"):
            by_lane = self._fields.astype(precision.dtype)[run_of_lane.reshape(-1, precision.width)]
        return np.ascontiguousarray(by_lane.transpose(0, 2, 3, 1))

    def _data(self, precision: Precision) -> Array:
        """Lane l scores run l % n_runs, so the data repeat after a few blocks."""
        if precision not in self._packed:
            lanes = np.arange(math.lcm(self.n_runs, precision.width))
            self._packed[precision] = self.packed(lanes % self.n_runs, precision)
        return self._packed[precision]

    def _run(self, mode: Mode, theta: Array, *rows: int, precision: Precision = DOUBLE) -> Array:
        """Run a kernel whose result has the shape `rows`, followed by the further axes of theta."""
        # The kernel checks no bounds, so the shape is checked here.
        fits = len(theta) == len(self.trial.parameters) and self.n_runs in (1, theta.shape[-1])
        if not fits or not theta.size:
            raise ValueError(
                f"theta of shape {theta.shape} does not fit the parameters and {self.n_runs} runs"
            )
        flat = theta.reshape(len(theta), -1)
        padded = whole_blocks(flat, precision)
        data = self._data(precision)
        out = np.empty((*rows, padded.shape[1]), precision.dtype)
        kernel_for(self.trial, mode, precision)(padded, data, out, padded.shape[1], self.n_trials, len(data))
        return out[..., : flat.shape[1]].reshape(*rows, *theta.shape[1:])

    def _summed(self, mode: Mode, theta: Array, float32: bool, rows: int) -> Array:
        """Run a kernel whose first row is the log-likelihood."""
        if not float32 or self.trial.needs_double:
            return self._run(mode, theta, rows)
        with np.errstate(over="ignore"):
            out = self._run(mode, theta, rows, precision=SINGLE).astype(float)
        # Single precision overflows early, and rounds a parameter near its bound onto it.
        usable = np.isfinite(out).all(axis=0)
        if self.trial.valid is not None:
            # Such a model means minus infinity, and gives it often.
            usable |= out[0] == -np.inf
        if not usable.all():
            return np.where(usable, out, self._run(mode, theta, rows))
        return out

    def loglik(self, theta: Array, float32: bool = False) -> Array:
        return self._summed("sum", theta, float32, 1)[0, ...]

    def gradient(self, theta: Array, float32: bool = False) -> tuple[Array, Array]:
        out = self._summed("gradient", theta, float32, 1 + len(theta))
        return out[0], out[1:]

    def pointwise(self, theta: Array) -> Array:
        return self._run("pointwise", theta, self.n_trials * len(self.trial.responses))[self._n_unscored :]

    def trace(self, theta: Array) -> Trace:
        responses = self.trial.responses
        shapes = [argument.shape for response in responses.values() for argument in response.arguments]
        shapes += [nodes.shape for nodes in self.trial.values.values()]
        slots = self._run("trace", theta, sum(map(math.prod, shapes)), self.n_trials)
        parts = iter(split_rows(slots, shapes))
        traced: dict[str, Response] = {}
        for column, response in responses.items():
            arguments = tuple(next(parts) for _ in response.arguments)
            is_choice = isinstance(response, Choice)
            traced[column] = (
                Softmax(response.columns, arguments) if is_choice else replace(response, arguments=arguments)
            )
        return Trace(traced, dict(zip(self.trial.values, parts, strict=True)))

    def invalid(self, theta: Array) -> Array:
        """Return a mask (..., participant) of where the model finds its parameters invalid."""
        if self.trial.valid is None:
            return np.zeros(theta.shape[1:], dtype=bool)
        return np.asarray(self._run("invalid", theta, 1)[0] > 0)

    def mistakes(self, theta: Array) -> Array:
        """Return a mask (mistake, trial, ..., participant) of where each of `trial.mistakes` is made."""
        if not self.trial.mistakes:
            return np.zeros((0, self.n_trials, *theta.shape[1:]), dtype=bool)
        return self._run("mistakes", theta, len(self.trial.mistakes), self.n_trials) > 0
