"""Simulated people: the trial that scores real ones, with responses drawn and the task asked for the rest."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.codegen import fast_softmax, on_lanes
from bayes_dl.engine.kernel.duals import Dual
from bayes_dl.engine.kernel.scorer import split_rows
from bayes_dl.engine.kernel.unroll import Unrolled, unroll
from bayes_dl.engine.nodes import Node
from bayes_dl.engine.program import Program
from bayes_dl.engine.step import ABSENT, COUNT, FRESH, omitted
from bayes_dl.engine.varying import LiveCoder
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.response import Choice, Response
from bayes_dl.modelling.responses.timing import Timed
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.task import Task
from bayes_dl.native import simd
from bayes_dl.native.function import Function, whole_blocks
from bayes_dl.native.jit import Kernel, compile_module
from bayes_dl.native.simd import Lanes

# A task may give these beside the paradigm's columns. Learning may start afresh where their value changes.
RESET_COLUMNS = ("block", "afresh")


def _memory_rows(trial: Unrolled) -> list[Node]:
    """Return the leaf that each row of a player's memory holds."""
    return [
        *(("parameter", name) for name in trial.parameters),
        *(("state", position) for position in range(len(trial.states))),
        *(("column", name) for name in trial.columns),
    ]


def _draw_option(probabilities: Sequence[Lanes], uniform: Lanes) -> Lanes:
    """Return the option in whose share of 0..1 the random number falls, or NaN if a probability is NaN."""
    choice = uniform.like(0)
    for probability in probabilities[:-1]:
        uniform = uniform - probability
        choice = choice + simd.compare(">=", uniform, 0)
    return simd.where(simd.compare("==", uniform, uniform), choice, uniform)


def _respond(trial: Unrolled, column: str, node: Callable[[int], Dual], uniform: Lanes) -> list[Lanes]:
    """For a choice, return the option drawn and each option's probability. Otherwise return the arguments."""
    softmax = fast_softmax(trial, column, node)
    values = softmax.probabilities() if softmax else [node(i).value for i in trial.arguments_of(column)]
    if isinstance(trial.responses[column], Choice):
        return [_draw_option(values, uniform), *values]
    return values


@lru_cache(maxsize=256)
def _kernel(trial: Unrolled, column: str | None) -> Kernel:
    """Compile the kernel that responds in this column, or with None the kernel that learns.

    The one that learns moves the states on in place, and gives the number of mistakes, and then whether the
    parameters are valid if they may not be.
    """
    code = Function(pointers=3, integers=1)
    memory, uniform, out, lanes = code.arguments
    rows = _memory_rows(trial)
    with code.blocks(lanes) as first:
        leaves = {leaf: Dual(code.load(memory, (row, lanes), first)) for row, leaf in enumerate(rows)}
        node = on_lanes(trial, code, leaves)
        if column is None:
            results = [sum((node(index).value for index, _ in trial.mistakes), code.lanes(0))]
            if trial.valid is not None:
                results.append(node(trial.valid).value)
            for position, (_, update) in enumerate(trial.states):
                code.store(node(update).value, memory, (rows.index(("state", position)), lanes), first)
        else:
            results = _respond(trial, column, node, code.load(uniform, first))
        for row, result in enumerate(results):
            code.store(result, out, (row, lanes), first)
    return compile_module(code.finished())


class KernelPlayer:
    """The `modelling.task.Player`, with one person for each lane of theta (parameter, lane).

    Attributes:
        broken: The lanes in which the model made a mistake or a NaN.
        invalid: Those in which it found its parameters invalid. Their runs are empty.
    """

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
        coder: LiveCoder | None = None,
        steps_per_trial: int = 1,
    ) -> None:
        self.size = theta.shape[1]
        self.n_trials = n_trials
        self.trial = np.zeros(self.size, dtype=int)
        self.playing = np.ones(self.size, dtype=bool)
        self.broken = np.zeros(self.size, dtype=bool)
        self.invalid = np.zeros(self.size, dtype=bool)
        self._people = people
        self._deal = deal
        self._layout = layout
        self._columns = dict(layout.columns)
        self._choices = layout.choices
        self._ratings = [name for name, column in layout.columns if column.kind == "rating"]
        # The columns that the task must have given before each column, and under None by the end of a step.
        needed = [name for name in self._columns if name not in (*RESET_COLUMNS, *self._ratings)]
        self._needed: dict[str | None, list[str]] = {None: needed}
        for position, name in enumerate(self._columns):
            self._needed[name] = [other for other in list(self._columns)[:position] if other in needed]
        self._scale = scale
        self._rng = rng
        self._coder = coder
        self._unrolled = unroll(program, layout, restarts=True)
        self._restarts_at = RESET_COLUMNS if program.afresh_each_block else ("afresh",)

        # What the kernels read and write. `_inputs` has a view of each column's row of the memory.
        rows = _memory_rows(self._unrolled)
        self._memory = whole_blocks(np.vstack([theta, np.zeros((len(rows) - len(theta), self.size))]))
        self._memory[rows.index(("column", FRESH))] = 1
        self._inputs = {
            name: self._memory[row, : self.size] for row, (kind, name) in enumerate(rows) if kind == "column"
        }
        lanes = self._memory.shape[1]
        most_arguments = max(len(self._unrolled.arguments_of(column)) for column in self._unrolled.responses)
        self._uniform = np.zeros(lanes)
        self._out = np.empty((1 + most_arguments, lanes))
        self._kernels = {column: _kernel(self._unrolled, column) for column in (*layout.responses, None)}
        self._calls = {
            column: kernel.bound(self._memory, self._uniform, self._out, lanes)
            for column, kernel in self._kernels.items()
        }

        # The history has each column as (step, lane).
        recorded = [*self._columns, *RESET_COLUMNS, *program.coded_columns, "trial"]
        # Zeros take no memory until they are written, so there is room for the most steps that can be taken.
        room = n_trials * steps_per_trial
        self._history = {name: np.zeros((room, self.size)) for name in recorded}
        self._forecast = np.zeros((layout.options, room, self.size))
        self._first_choice = next(iter(self._choices), None)
        # If that is timed, its response on each step, from which a forecast is made only on demand.
        self._timed: list[Response] = []
        self._step = 0
        self._known_in_step: set[str] = set()
        # For each of RESET_COLUMNS: the value that the task last gave, and how often it has changed.
        self._last_label: dict[str, Any] = {}
        self._changes = {name: np.zeros(self.size) for name in RESET_COLUMNS}

    @cached_property
    def forecast(self) -> Array:
        """The probabilities of each step's first choice, as (step, option, lane), once the task has ended."""
        if self._timed:
            by_argument = zip(*(response.arguments for response in self._timed[: self._step]), strict=True)
            whole = replace(
                self._timed[0], arguments=tuple(np.stack(steps, axis=-2) for steps in by_argument)
            )
            assert isinstance(whole, Timed)
            return whole.choice_probabilities().swapaxes(0, 1)
        return self._forecast[:, : self._step].swapaxes(0, 1)

    def _run(self, column: str | None) -> Array:
        self._calls[column]()
        return self._out[:, : self.size]

    def _record(self, name: str) -> Array:
        """Return the place in the history for this step's value of a column."""
        return self._history[name][self._step, :]

    def _count_changes(self, name: str, label: Any) -> Array:
        """Note the task's label for a block, start afresh if that is due, and return the block's number."""
        changed = np.broadcast_to(label != self._last_label.get(name, label), self.size)
        self._last_label[name] = np.copy(label)
        self._changes[name] = self._changes[name] + changed
        if name in self._restarts_at:
            self._inputs[FRESH][changed] = 1
            self._inputs[COUNT][changed] = 0
        return self._changes[name]

    def _note(self, name: str, value: Any) -> None:
        """Record a column's value, and pass it on to the model."""
        if name in RESET_COLUMNS:
            value = self._count_changes(name, value)
        elif name not in self._columns:
            raise InputError(
                f"The task gives a column that the paradigm lacks. {unknown('column', name, self._columns)}"
            )
        self._known_in_step.add(name)
        values = self._record(name)
        try:
            values[:] = value
        except (ValueError, TypeError):
            raise InputError(
                f"The task must give {name!r} as one number, or one for each of player.size."
            ) from None
        if name in self._inputs:
            self._inputs[name][:] = values / self._scale if self._columns[name].amount else values
        if name in self._ratings:
            self._inputs[name][np.isnan(values)] = ABSENT

    def _receive(self, given: Mapping[str, Any], needed: Sequence[str] = ()) -> None:
        """Note what the task gives, and check that nothing is missing that is needed by now."""
        if self._step == self._forecast.shape[1]:
            as_many_again = ((0, self._step), (0, 0))
            self._history = {name: np.pad(steps, as_many_again) for name, steps in self._history.items()}
            self._forecast = np.pad(self._forecast, ((0, 0), *as_many_again))
        for name, value in given.items():
            if name not in self._known_in_step:
                self._note(name, value)
        if not self._known_in_step.issuperset(needed):
            absent = [name for name in needed if name not in self._known_in_step]
            raise InputError(
                f"The task has not yet given or asked for {listing(map(repr, absent))} in this trial."
            )

    def _draw(self, column: str) -> tuple[Array, ...]:
        """Draw a value for each of a response's columns. For speed, the kernel draws a choice."""
        response = self._unrolled.responses[column]
        if not isinstance(response, Choice):
            arguments = split_rows(self._run(column).copy(), (nodes.shape for nodes in response.arguments))
            response = replace(response, arguments=tuple(arguments))
            if column == self._first_choice:
                self._timed[self._step :] = [response]
            return response.draw(self._rng)
        self._rng.random(out=self._uniform[: self.size])
        out = self._run(column)
        if column == self._first_choice:
            self._forecast[:, self._step] = out[1 : 1 + len(self._forecast)]
        return (out[0],)

    def _respond(self, column: str, known: Mapping[str, Any], asked: Any = True) -> Array:
        """Draw a response once the task has given what comes before it, and return its first column."""
        self._receive(known, self._needed[column])
        if self._coder:
            for name, values in self._coder.coded(self.trial, self._record).items():
                self._record(name)[:] = values
                self._inputs[name][:] = values
        for name, drawn in zip(self._unrolled.responses[column].columns, self._draw(column), strict=True):
            if math.isnan(drawn.sum()):
                self.broken |= np.isnan(drawn) & self.playing
                drawn = np.where(np.isnan(drawn), 0, drawn)
            self._note(name, drawn if asked is True else np.where(asked, drawn, np.nan))
        return self._record(column)

    def choose(self, column: str, **known: Any) -> Array:
        if column in self._choices:
            return self._respond(column, known).astype(int)
        if self._choices or column not in self._columns or not self._columns[column].options:
            raise unknown("choice", column, self._choices)
        # A model of ratings alone has no say in the choice, which is then made at random.
        at_random = self._rng.integers(self._columns[column].options, size=self.size)
        self._receive({column: at_random, **known})
        return self._record(column).astype(int)

    def rate(self, column: str, asked: Any = True, **known: Any) -> None:
        if column in self._ratings:
            self._respond(column, known, asked)
        else:
            self._receive(known)

    def finish(self, *, ends_trial: Any = True, ends_run: Any = False, **known: Any) -> None:
        self._receive(known, self._needed[None])
        for name in self._ratings:
            if name not in self._known_in_step:
                self._note(name, np.nan)
        learnt = self._run(None)
        if self._unrolled.mistakes:
            self.broken |= (learnt[0] > 0) & self.playing
        if self._unrolled.valid is not None:
            self.invalid |= (learnt[1] == 0) & self.playing
        for name in self._last_label:
            self._record(name)[:] = self._changes[name]
        self._record("trial")[:] = np.where(self.playing, self.trial, -1)
        self._step += 1
        self._known_in_step = set()
        self.trial = self.trial + ends_trial
        self.playing = self.playing & (self.trial < self.n_trials) & np.logical_not(ends_run)
        self._inputs[FRESH][:] = 0
        self._inputs[COUNT] += ~omitted(self._layout, self._inputs) if self._timed else 1

    def history(self) -> Runs:
        """Return what happened, with amounts in the task's own units. `row` is each step's trial."""
        if not self._step:
            raise InputError("The task never called player.finish, so no trial was played.")
        values = {name: steps[: self._step].T for name, steps in self._history.items()}
        for name, column in self._columns.items():
            if name not in self._layout.scored:
                _check_given(name, values[name], column.options)
        row = values.pop("trial").astype(int)
        row[self.invalid] = -1
        return Runs(("",) * self.size, self._layout, values, row)


def play_task(
    definition: Definition,
    task: Task,
    theta: Array,
    people: Sequence[str],
    deals: Array,
    rng: np.random.Generator,
    columns: Mapping[str, Array],
) -> KernelPlayer:
    """Lead a person for each lane of theta (parameter, lane) through a task, and return the player.

    `columns` has what the task carries beside its paradigm's columns, as labels or numbers (trial, lane). An
    empty cell is NaN or None, and so is each one after a person's last trial.
    """
    layout = definition.layout(task.paradigm)
    conditions = definition.conditions

    def played(coder: LiveCoder | None, rng: np.random.Generator) -> KernelPlayer:
        program = definition.program
        player = KernelPlayer(
            program, layout, theta, task.n_trials, task.scale, people, deals, rng, coder, task.steps_per_trial
        )
        task.play(player, rng)
        return player

    if not conditions:
        return played(None, rng)
    trial_numbers = np.broadcast_to(
        np.arange(1.0, task.n_trials + 1)[:, None], (task.n_trials, theta.shape[1])
    )
    given = {"trial": trial_numbers, **columns}
    coder = LiveCoder(conditions, layout, given, {})
    numbers = [name for name in coder.shown if name in conditions.design.standardised]
    if numbers:
        # A number is centred on its run's mean, which only a rehearsal with the same random numbers can tell.
        runs = played(coder, copy.deepcopy(rng)).history()
        centres = {name: _as_numbers(runs, name).mean(axis=1, where=runs.played) for name in numbers}
        coder = LiveCoder(conditions, layout, given, centres)
    return played(coder, rng)


def _as_numbers(runs: Runs, name: str) -> Array:
    labels = dict(runs.layout.columns)[name].labels
    return np.array(labels, dtype=float)[runs.values[name].astype(int)] if labels else runs.values[name]


def _check_given(name: str, values: Array, n_labels: int) -> None:
    if n_labels and not np.isin(values, range(n_labels)).all():
        raise InputError(
            f"The task gives {name!r} a value that is not a label's position, 0 to {n_labels - 1}."
        )
    if not np.isfinite(values).all():
        raise InputError(f"The task gives {name!r} a value that is not a number.")
