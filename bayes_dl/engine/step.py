"""A program meets a paradigm: one trial, checked against its columns, on either kind of arrays."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.arrays import Arrays, constant
from bayes_dl.engine.nodes import Node, evaluator
from bayes_dl.engine.program import SCORE_IF, VALID, Program, coded_name
from bayes_dl.errors import InputError, joined, listing
from bayes_dl.modelling.response import Response, Value, describe_shape
from bayes_dl.modelling.runs import Layout, Runs

# A trial has further columns beside the paradigm's, whose own names never have a space.
# How many trials came before this one since learning started.
COUNT = "trials so far"
# Whether learning starts afresh on this trial.
FRESH = "starts afresh"
# Stands for an empty rating, as it does for the time of an omission. PyMC allows no NaN in its data.
ABSENT = np.inf


class Step(NamedTuple):
    """Everything that a model computes on one trial.

    Attributes:
        before: The states before the trial.
        responses: The bound responses in time order, by the paradigm's name for the first column of each.
        after: The states after the trial.
        exports: Further values, for the regressors.
        valid: Whether the parameters have been valid up to the end of the trial. None if they always are.
        scored_if: The model's own condition for scoring the trial, if it has one.
    """

    before: dict[str, Value]
    responses: dict[str, Response]
    after: dict[str, Value]
    exports: dict[str, Value]
    valid: Value | None
    scored_if: Value | None

    @property
    def regressors(self) -> dict[str, Value]:
        """The author's own states before the trial, and the exports."""
        return {name: value for name, value in self.before.items() if name != VALID} | self.exports


@lru_cache(maxsize=256)
def columns_read(program: Program, layout: Layout) -> dict[str, str]:
    """Return the paradigm's name for each column that the model reads, or say why the model cannot run."""
    known = {alias: name for name, column in layout.columns for alias in column.aliases}
    known |= {name: name for name, _ in layout.columns}
    explained = [column for response in program.responses for column in response.columns]
    asked = explained + [node[1] for node in program.nodes if node[0] == "column"]
    absent = [name for name in dict.fromkeys(asked) if name not in known]
    if absent:
        raise InputError(
            f"It reads {listing(map(repr, absent))}, which the paradigm {layout.paradigm} does not supply. "
            f"Its columns are {listing((name for name, _ in layout.columns), 20)}. Read the file as another "
            "paradigm, or keep a further column of the file with shown= (--shown)."
        )
    made = [known[column] for column in explained]
    if sorted(made) != sorted(layout.scored):
        raise InputError(
            f"It chooses {listing(map(repr, made))}, but the choices of the paradigm {layout.paradigm} are "
            f"{listing(map(repr, layout.scored))}. A model makes each once, and observes the other columns."
        )
    for response in program.responses:
        found = tuple(layout.scored[known[column]].kind for column in response.columns)
        if found != response.column_kinds:
            wanted = " and its ".join(response.column_kinds)
            raise InputError(
                f"It takes {joined(map(repr, response.columns))} for a {wanted}, but in the paradigm "
                f"{layout.paradigm} that is a {' and a '.join(found)}."
            )
    order = [name for name, _ in layout.columns]
    for response in program.responses:
        made_at = min(order.index(known[column]) for column in response.columns)
        for kind, name in sorted(program.inputs_of(response)):
            if kind == "column" and order.index(known[name]) >= made_at:
                raise InputError(
                    f"Its choice of {response.columns[0]!r} depends on {name!r}, which is not known before "
                    "that choice. To use the last trial's value, keep it as a state."
                )
    return {name: known[name] for name in asked}


def _with_deadline(layout: Layout) -> list[str]:
    """Return the columns of times in which a trial can be an omission."""
    return [name for name in layout.times if layout.scored[name].deadline is not None]


def omitted(layout: Layout, values: Mapping[str, Array]) -> Array:
    """Return where a response did not come by its deadline, in the shape of the columns in `values`."""
    return np.asarray(np.any([values[name] == ABSENT for name in _with_deadline(layout)], axis=0))


def _evaluator(
    program: Program, layout: Layout, arrays: Arrays, leaf: Callable[[Node], Value]
) -> Callable[[int], Value]:
    def any_leaf(node: Node) -> Value:
        if node == ("trial", "n_options"):
            return constant(layout.options)
        return constant(node[1]) if node[0] == "constant" else leaf(node)

    return evaluator(program.nodes, any_leaf, arrays.apply)


def starting_state(
    program: Program, layout: Layout, arrays: Arrays, parameters: Mapping[str, Value]
) -> dict[str, Value]:
    """Compute the states before the first trial."""
    value = _evaluator(program, layout, arrays, lambda node: parameters[node[1]])
    return {name: value(node) for name, node in program.start}


def take_step(
    program: Program,
    layout: Layout,
    arrays: Arrays,
    parameters: Mapping[str, Value],
    state: Mapping[str, Value],
    trial: Mapping[str, Value],
) -> Step:
    """Compute one trial. `trial` has the values of `trial_columns` on it."""
    names = columns_read(program, layout)
    columns = dict(layout.columns)
    for name in names.values():
        arrays.note_labels(trial[name], name, columns[name].options)
    before = dict(state)
    if FRESH in trial:
        start = starting_state(program, layout, arrays, parameters)
        before = {name: arrays.apply("switch", trial[FRESH], start[name], state[name]) for name in state}

    def leaf(node: Node) -> Value:
        kind, name = node
        if kind == "trial":
            return trial[COUNT]
        if kind == "condition":
            return trial[coded_name(name)]
        if kind == "column":
            return trial[names[name]]
        return parameters[name] if kind == "parameter" else before[name]

    value = _evaluator(program, layout, arrays, leaf)
    responses = {}
    for response in program.responses:
        own_names = tuple(names[name] for name in response.columns)
        bound = response.map(value).bound(arrays, [columns[name] for name in own_names])
        responses[own_names[0]] = replace(bound, columns=own_names)
    after = {name: value(node) for name, node in program.update}
    for name in after:
        _check_same_shape(name, arrays.shape_of(state[name]), arrays.shape_of(after[name]))
    exports = {name: value(node) for name, node in program.exports}
    scored_if = exports.pop(SCORE_IF, None)
    for time in _with_deadline(layout):
        # Nothing was chosen on an omission, so nothing is learnt, and what followed the choice is unknown.
        is_omitted = arrays.apply("le", ABSENT, trial[time])
        after = {name: arrays.apply("switch", is_omitted, before[name], after[name]) for name in after}
        for name in exports:
            leaves = program.leaves[dict(program.exports)[name]]
            read = [columns[names[leaf[1]]] for leaf in leaves if leaf[0] == "column"]
            if any(column.kind != "shown" for column in read):
                exports[name] = arrays.apply("switch", is_omitted, np.nan, exports[name])
    in_time_order = {name: responses[name] for name in layout.responses}
    if VALID in after:
        # What a model does with parameters that it has called invalid is no mistake of its own.
        arrays.mistakes = [(arrays.apply("switch", after[VALID], x, 0), text) for x, text in arrays.mistakes]
    return Step(before, in_time_order, after, exports, after.get(VALID), scored_if)


def _check_same_shape(name: str, old: tuple[int, ...], new: tuple[int, ...]) -> None:
    if new != old:
        raise InputError(
            f"The state {name!r} starts as {describe_shape(old)}, but step returns {describe_shape(new)} for "
            "it. A state keeps its shape: for a value per option, start it as pt.zeros(self.n_options)."
        )


def log_density(response: Response, layout: Layout, arrays: Arrays, answers: Mapping[str, Value]) -> Value:
    """Compute a bound response's log density at `answers`, which has a value for each of its columns."""
    observed = [answers[name] for name in response.columns]
    for name, value in zip(response.columns, observed, strict=True):
        arrays.note_labels(value, name, layout.scored[name].options)
    if layout.scored[response.columns[0]].kind != "rating":
        return response.log_density(arrays, observed)
    is_empty = arrays.apply("le", ABSENT, observed[0])
    harmless = [arrays.apply("switch", is_empty, 0, value) for value in observed]
    return arrays.apply("switch", is_empty, 0, response.log_density(arrays, harmless))


def trial_columns(program: Program, runs: Runs) -> dict[str, Array]:
    """Return what `take_step` needs of each trial, as arrays (participant, trial)."""
    restarts_so_far = runs.values["afresh"]
    if program.afresh_each_block:
        # Both count upwards, so their sum changes whenever either does.
        restarts_so_far = restarts_so_far + runs.values["block"]
    fresh = np.diff(restarts_so_far, axis=1, prepend=restarts_so_far[:, :1]) != 0
    columns = {name: runs.values[name] for name in columns_read(program, runs.layout).values()}
    for name, column in runs.layout.responses.items():
        if column.kind == "rating":
            columns[name] = np.where(np.isnan(columns[name]), ABSENT, columns[name])
    for name in runs.layout.times:
        # A choice without a time is not scored, but its density must not be NaN.
        columns[name] = np.where(np.isnan(columns[name]), 1.0, columns[name])
    answered = ~(omitted(runs.layout, runs.values) | runs.missed)
    earlier = answered.cumsum(axis=1) - answered
    columns[COUNT] = earlier - np.maximum.accumulate(np.where(fresh, earlier, 0), axis=1)
    for name in program.coded_columns:
        if name not in runs.values:
            raise InputError(
                "This model has parameters that vary within a run, but these trials come without the columns "
                "that they vary with."
            )
        columns[name] = runs.values[name]
    if fresh.any():
        columns[FRESH] = fresh
    return columns
