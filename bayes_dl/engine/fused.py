"""The default engine: arrays in and out of the compiled kernels."""

import math

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import NO_CHOICE, Runs
from bayes_dl.engine.codegen import FIELDS, Mode, hoistable, kernel_for
from bayes_dl.engine.interface import Table, Trace, unpack_trace
from bayes_dl.engine.program import Program
from bayes_dl.native.jit import Kernel
from bayes_dl.native.simd import WIDTH


def _whole_blocks(rows: Array) -> Array:
    """Contiguous doubles, with the last lane repeated to fill its block."""
    if spare := -rows.shape[1] % WIDTH:
        rows = np.concatenate([rows, rows[:, -1:].repeat(spare, axis=1)], axis=1)
    return np.ascontiguousarray(rows, dtype=float)


class FusedScorer:
    def __init__(self, program: Program, runs: Runs) -> None:
        self.program, self.decks, self.size = program, runs.decks, len(runs)
        self.trials = runs.choice.shape[1]
        following = np.roll(runs.choice, -1, axis=1)
        following[:, -1] = NO_CHOICE
        fields = {"t": np.arange(1, self.trials + 1), "next": following}
        table = np.zeros((self.size, self.trials, len(FIELDS) + len(hoistable(program))))
        for position, name in enumerate(FIELDS):
            table[..., position] = fields[name] if name in fields else getattr(runs, name)
        # Lane l scores run l % size. The pattern repeats after this many blocks.
        self.period = self.size // math.gcd(self.size, WIDTH)
        run_of_lane = np.arange(self.period * WIDTH).reshape(-1, WIDTH) % self.size
        self.data = np.ascontiguousarray(table[run_of_lane].transpose(0, 2, 3, 1))
        self._kernels: dict[Mode, Kernel] = {}
        if hoistable(program):
            prepare = kernel_for(program, self.decks, "prepare")
            prepare(self.data, self.data, self.data, run_of_lane.size, self.trials, self.period)

    def _run(self, mode: Mode, theta: Array, *rows: int) -> Array:
        # The kernel checks no bounds, so the shape is checked here.
        if (
            len(theta) != len(self.program.parameters)
            or self.size not in (1, theta.shape[-1])
            or not theta.size
        ):
            raise ValueError(f"theta of shape {theta.shape} does not fit the parameters and {self.size} runs")
        if mode not in self._kernels:
            self._kernels[mode] = kernel_for(self.program, self.decks, mode)
        flat = theta.reshape(len(theta), -1)
        padded = _whole_blocks(flat)
        out = np.empty((*rows, padded.shape[1]))
        self._kernels[mode](padded, self.data, out, padded.shape[1], self.trials, self.period)
        return out[..., : flat.shape[1]].reshape(*rows, *theta.shape[1:])

    def loglik(self, theta: Array) -> Array:
        return self._run("sum", theta)

    def gradient(self, theta: Array) -> tuple[Array, Array]:
        out = self._run("gradient", theta, 1 + len(theta))
        return out[0], out[1:]

    def pointwise(self, theta: Array) -> Array:
        return self._run("pointwise", theta, self.trials)[:-1]

    def trace(self, theta: Array) -> Trace:
        slots = self.decks * (1 + len(self.program.start) + len(self.program.exports))
        return unpack_trace(self.program, self.decks, self._run("trace", theta, slots, self.trials))


bind = FusedScorer


def play(program: Program, theta: Array, table: Table, forecast: bool) -> tuple[Array, Array]:
    cards, deal, uniform = table.cards, table.deal, table.uniform
    _, deals, decks, trials = cards.shape
    if uniform.shape != (trials, theta.shape[1]) or not 0 <= deal.min() <= deal.max() < deals:
        raise ValueError("the cards, deals and random numbers do not fit each other")
    rows = _whole_blocks(np.vstack([theta, deal * decks * trials]))
    lanes = theta.shape[1]
    out = np.empty((1 + decks * forecast, trials, rows.shape[1]))
    out[0, :, :lanes], out[0, :, lanes:] = uniform, 0.5
    kernel = kernel_for(program, decks, "forecast" if forecast else "simulate")
    data = np.concatenate([cards.ravel(), table.restarts.reshape(trials).repeat(WIDTH)], dtype=float)
    kernel(rows, data, out, rows.shape[1], trials, cards[0].size)
    return out[0, :, :lanes], out[1:, :, :lanes]
