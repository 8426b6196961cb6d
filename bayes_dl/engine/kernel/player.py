"""Simulated people: the trial that scores real ones, with choices drawn and the task asked for the rest."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs
from bayes_dl.engine.kernel.codegen import distribution_of, on_lanes
from bayes_dl.engine.kernel.duals import Dual, draw
from bayes_dl.engine.kernel.unroll import Unrolled, unroll
from bayes_dl.engine.nodes import Node
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import COUNT, FRESH
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.paradigm import MAX_OPTIONS
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module

# A task may say, beside the paradigm's columns, in which stretch of learning a trial is.
RESET_COLUMNS = ("block", "afresh")
STRETCHES = RESET_COLUMNS  # BRIDGE


def _rows(trial: Unrolled) -> list[Node]:
    """What the rows of a player's memory hold."""
    return [
        *(("parameter", name) for name in trial.parameters),
        *(("state", position) for position in range(len(trial.states))),
        *(("column", name) for name in trial.columns),
    ]


@lru_cache(maxsize=256)
def _kernel(trial: Unrolled, column: str | None) -> Kernel:
    """Draw this column's choice: out is the choice, then each option's probability. Or, with None, learn:
    the states move on in place, and out counts the mistakes.
    """
    code, rows = Function(pointers=3, integers=1), _rows(trial)
    memory, uniform, out, lanes = code.arguments
    with code.blocks(lanes) as first:
        node = on_lanes(
            trial, code, {leaf: Dual(code.load(memory, (i, lanes), first)) for i, leaf in enumerate(rows)}
        )
        if column is None:
            results = [sum((node(index).value for index, _ in trial.mistakes), code.lanes(0))]
            for position, (_, update) in enumerate(trial.states):
                code.store(node(update).value, memory, (rows.index(("state", position)), lanes), first)
        else:
            distribution = distribution_of(trial, column, node)
            results = [draw(distribution, code.load(uniform, first)), *distribution.probabilities()]
        for row, result in enumerate(results):
            code.store(result, out, (row, lanes), first)
    return compile_module(code.finished())


class KernelPlayer:
    """The `modelling.task.Player`, with one person for each lane of theta (parameter, lane)."""

    def __init__(
        self,
        program: Program,
        layout: Layout,
        theta: Array,
        n_trials: int,
        scale: float,
        people: Sequence[str],
        deal: Array,
        rng: np.random.Generator,
    ) -> None:
        self.size, self.n_trials, self._people, self._deal = theta.shape[1], n_trials, people, deal
        self.trial, self.playing = np.zeros(self.size, dtype=int), np.ones(self.size, dtype=bool)
        self._layout, self._columns, self._scale, self._rng = layout, dict(layout.columns), scale, rng
        self._unrolled = unroll(program, layout, restarts=True)
        self._resets = RESET_COLUMNS if program.afresh_each_block else ("afresh",)
        rows = _rows(self._unrolled)
        self._memory = whole_blocks(np.vstack([theta, np.zeros((len(rows) - len(theta), self.size))]))
        self._row = {
            name: self._memory[i, : self.size] for i, (kind, name) in enumerate(rows) if kind == "column"
        }
        self._memory[rows.index(("column", FRESH))] = 1
        self._uniform, self._out = (
            np.zeros(self._memory.shape[1]),
            np.empty((1 + MAX_OPTIONS, self._memory.shape[1])),
        )
        # The history is (column, step, lane), with room for the steps to come.
        self._recorded = list(dict.fromkeys([*self._columns, *RESET_COLUMNS, "trial"]))
        self._history = np.zeros((len(self._recorded), n_trials, self.size))
        self._forecast = np.zeros((next(iter(layout.choices.values())).options, n_trials, self.size))
        self._step, self._known = 0, set[str]()
        self._last_stretch: dict[str, Any] = {}
        self._stretch = {name: np.zeros(self.size) for name in RESET_COLUMNS}
        # Where the model broke.
        self.broken = np.zeros(self.size, dtype=bool)

    @property
    def forecast(self) -> Array:
        """(step, option, lane): the probabilities of each step's first choice."""
        return self._forecast[:, : self._step].swapaxes(0, 1)

    def _run(self, column: str | None) -> Array:
        _kernel(self._unrolled, column)(self._memory, self._uniform, self._out, self._memory.shape[1])
        return self._out[:, : self.size]

    def _record(self, name: str) -> Array:
        """Where this step's value of a column goes."""
        return np.asarray(self._history[self._recorded.index(name), self._step])

    def _note(self, name: str, value: Any) -> None:
        if name in RESET_COLUMNS:
            changed = np.broadcast_to(value != self._last_stretch.get(name, value), self.size)
            self._last_stretch[name], self._stretch[name] = np.copy(value), self._stretch[name] + changed
            value = self._stretch[name]
            if name in self._resets:
                self._row[FRESH][changed], self._row[COUNT][changed] = 1, 0
        elif name not in self._columns:
            raise InputError(
                f"The task gives a column that the paradigm lacks. {unknown('column', name, self._columns)}"
            )
        self._known.add(name)
        values = self._record(name)
        try:
            values[:] = value
        except (ValueError, TypeError):
            raise InputError(
                f"The task must give {name!r} as one number, or one for each of player.size."
            ) from None
        if name in self._row:
            self._row[name][:] = values / self._scale if self._columns[name].amount else values

    def _take(self, given: Mapping[str, Any], needed: Iterable[str]) -> None:
        if self._step == self._history.shape[1]:
            more = ((0, 0), (0, self._step), (0, 0))
            self._history, self._forecast = np.pad(self._history, more), np.pad(self._forecast, more)
        for name, value in given.items():
            if name not in self._known:
                self._note(name, value)
        if absent := [name for name in needed if name not in self._known and name not in RESET_COLUMNS]:
            raise InputError(
                f"The task has not yet given or asked for {listing(map(repr, absent))} in this trial."
            )

    def choose(self, column: str, **known: Any) -> Array:
        if column not in self._unrolled.responses:
            raise unknown("choice", column, self._unrolled.responses)
        names = list(self._columns)
        self._take(known, names[: names.index(column)])
        self._rng.random(out=self._uniform[: self.size])
        out = self._run(column)
        if column == next(iter(self._unrolled.responses)):
            self._forecast[:, self._step] = out[1 : 1 + len(self._forecast)]
        if np.isnan(out[0].sum()):
            self.broken |= np.isnan(out[0]) & self.playing
            np.nan_to_num(out[0], copy=False)
        self._note(column, out[0])
        return out[0].astype(int)

    def finish(self, *, ends_trial: Any = True, ends_run: Any = False, **known: Any) -> None:
        self._take(known, self._columns)
        mistakes = self._run(None)[0]
        if self._unrolled.mistakes:
            self.broken |= (mistakes > 0) & self.playing
        for name in self._last_stretch:
            self._record(name)[:] = self._stretch[name]
        self._record("trial")[:] = np.where(self.playing, self.trial, -1)
        self._step, self._known, self.trial = self._step + 1, set(), self.trial + ends_trial
        self.playing = self.playing & (self.trial < self.n_trials) & np.logical_not(ends_run)
        self._row[FRESH][:] = 0
        self._row[COUNT] += 1

    def history(self) -> Runs:
        """What happened, with amounts in the task's own units. `row` is each step's trial."""
        if not self._step:
            raise InputError("The task never called player.finish, so no trial was played.")
        values = dict(zip(self._recorded, self._history[:, : self._step].swapaxes(1, 2), strict=True))
        for name, column in self._columns.items():
            if column.kind != "choice":
                x = values[name]
                if not (np.isin(x, range(column.options)).all() if column.options else np.isfinite(x).all()):
                    valid = f"a label's position, 0 to {column.options - 1}" if column.options else "a number"
                    raise InputError(f"The task gives {name!r} a value that is not {valid}.")
        row = values.pop("trial").astype(int)
        return Runs(("",) * self.size, self._layout, values, row)
