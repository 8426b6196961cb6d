"""A program meets a paradigm: one trial, checked against its columns, on either kind of arrays."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Layout, Runs
from bayes_dl.engine.arrays import Arrays, Value, constant, is_constant
from bayes_dl.engine.nodes import Node, evaluator
from bayes_dl.engine.program import Program, Response
from bayes_dl.errors import InputError, listing

# Beside the paradigm's columns, a trial has these: how many trials came before it since learning started,
# and whether learning starts afresh on it. No column's name has a space.
COUNT, FRESH = "trials so far", "starts afresh"
SUM_TOLERANCE = 1e-6


class Step(NamedTuple):
    """`responses` has, by column and in time order, the kind of distribution and its parameters."""

    before: dict[str, Value]
    responses: dict[str, tuple[str, Value]]
    after: dict[str, Value]
    exports: dict[str, Value]


@lru_cache(maxsize=256)
def columns_read(program: Program, layout: Layout) -> dict[str, str]:
    """The paradigm's name for each column that the model reads, or an error that says why it cannot run."""
    known = {alias: name for name, column in layout.columns for alias in column.aliases}
    known |= {name: name for name, _ in layout.columns}
    asked = [response.column for response in program.responses]
    asked += [node[1] for node in program.nodes if node[0] == "column"]
    if absent := [name for name in dict.fromkeys(asked) if name not in known]:
        raise InputError(
            f"It reads {listing(map(repr, absent))}, which the paradigm {layout.paradigm} does not supply. "
            f"Its columns are {listing((name for name, _ in layout.columns), 20)}. Read the file as another "
            "paradigm, or keep a further column of the file with shown= (--shown)."
        )
    made = [known[response.column] for response in program.responses]
    if sorted(made) != sorted(layout.choices):
        raise InputError(
            f"It chooses {listing(map(repr, made))}, but the choices of the paradigm {layout.paradigm} are "
            f"{listing(map(repr, layout.choices))}. A model makes each once, and observes the other columns."
        )
    order = [name for name, _ in layout.columns]
    for response, choice in zip(program.responses, made, strict=True):
        for kind, name in sorted(program.leaves[response.node] | program.leaves[response.lapse]):
            if kind == "column" and order.index(known[name]) >= order.index(choice):
                raise InputError(
                    f"Its choice of {response.column!r} depends on {name!r}, which is not known before that "
                    "choice. To use the last trial's value, keep it as a state."
                )
    return {name: known[name] for name in asked}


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
    """`trial` has the columns that are read, COUNT, and FRESH unless learning only ever starts once."""
    names, columns, before = columns_read(program, layout), dict(layout.columns), dict(state)
    arrays.labelled |= {id(trial[n]): (n, columns[n].options) for n in names.values() if columns[n].options}
    if FRESH in trial:
        start = starting_state(program, layout, arrays, parameters)
        before = {name: arrays.apply("switch", trial[FRESH], start[name], state[name]) for name in state}

    def leaf(node: Node) -> Value:
        kind, name = node
        if kind == "trial":
            return trial[COUNT]
        return (
            trial[names[name]] if kind == "column" else {"parameter": parameters, "state": before}[kind][name]
        )

    value = _evaluator(program, layout, arrays, leaf)
    responses = {
        names[r.column]: _distribution(r, columns[names[r.column]].options, arrays, value)
        for r in program.responses
    }
    after = {name: value(node) for name, node in program.update}
    for name in after:
        if (new := arrays.shape_of(after[name])) != (old := arrays.shape_of(state[name])):
            raise InputError(
                f"The state {name!r} starts as {_described(old)}, but step returns {_described(new)} for it. "
                "A state keeps its shape: for a value per option, start it as pt.zeros(self.n_options)."
            )
    exports = {name: value(node) for name, node in program.exports}
    return Step(before, {name: responses[name] for name in layout.choices}, after, exports)


def _described(shape: tuple[int, ...]) -> str:
    return f"an array of the shape {shape}" if shape else "one number"


def _distribution(
    response: Response, options: int, arrays: Arrays, value: Callable[[int], Value]
) -> tuple[str, Value]:
    kind, given, lapse, apply = (
        response.distribution,
        value(response.node),
        value(response.lapse),
        arrays.apply,
    )
    if arrays.shape_of(given) != (options,):
        raise InputError(
            f"The choice {response.column!r} has {options} options, so it needs {options} {kind}, but gets "
            f"{_described(arrays.shape_of(given))}."
        )
    if not (is_constant(lapse) and not lapse.any()):
        deliberate = arrays.softmax(given, constant(0)) if kind == "logits" else given
        random = apply("div", lapse, constant(options))
        kind, given = (
            "probabilities",
            apply("add", apply("mul", apply("sub", constant(1), lapse), deliberate), random),
        )
    if kind == "probabilities":
        excess = apply("abs", apply("sub", arrays.sum(given, constant(0)), constant(1)))
        subject = f"The probabilities of {response.column!r}"
        arrays.mistakes += [
            (apply("lt", constant(SUM_TOLERANCE), excess), f"{subject} do not sum to 1."),
            (apply("lt", given, constant(-SUM_TOLERANCE)), f"{subject} include a negative one."),
        ]
    return kind, given


def trial_columns(program: Program, runs: Runs) -> dict[str, Array]:
    """What `take_step` needs of each trial, as (participant, trial)."""
    learning_runs = runs.values["afresh"]
    if program.afresh_each_block:
        learning_runs = learning_runs + runs.values["block"]
    # Both count upwards, so their sum changes whenever either does.
    fresh = np.diff(learning_runs, axis=1, prepend=learning_runs[:, :1]) != 0
    steps = np.arange(runs.width)
    columns = {name: runs.values[name] for name in columns_read(program, runs.layout).values()}
    columns[COUNT] = steps - np.maximum.accumulate(np.where(fresh, steps, 0), axis=1)
    return columns | {FRESH: fresh} if fresh.any() else columns
