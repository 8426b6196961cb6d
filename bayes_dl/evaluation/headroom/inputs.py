"""What the network is told of each trial. It follows from the columns that the paradigm declares.

A *cell* is one option of one choice in one situation, such as deck B, or pressing when the cue is 3. The
situations are the values of the columns that the choice is `given`. A *fact* is a number that describes a
trial: a label that was shown, say, or the size of a payoff.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.terms import covariates_by_task
from bayes_dl.inference.record import Problem
from bayes_dl.modelling.column import Column, key_of
from bayes_dl.modelling.runs import Layout

# The work grows with the cells. Past so many for one choice, its situations share them.
MOST_CELLS = 24
# The place in a trial's order of whatever is known before it starts.
BEFOREHAND = -1


class Sequences(NamedTuple):
    """Each person's trials in time order. Every array starts with the axes (participant, trial).

    Attributes:
        facts: (..., fact).
        offered: (..., cell): 1 for the options that the person chose between.
        taken: (..., cell): 1 for those that they chose.
        named: (..., cell, column): 1 where a column has the labels of the cell's choice, and holds the cell's
            own, as a card's colour names a pile.
        afresh: 1 where learning starts afresh.
        counted: 1 where the trial's choices are scored.
    """

    facts: Array
    offered: Array
    taken: Array
    named: Array
    afresh: Array
    counted: Array


class Cells(NamedTuple):
    """What is the same on every trial.

    Attributes:
        choice: (choice, cell): 1 for each choice's own cells.
        knows_fact: (cell, fact): 1 for the facts of a trial that come before the cell's choice.
        knows_named: (cell, column): likewise for the columns of `Sequences.named`.
    """

    choice: Array
    knows_fact: Array
    knows_named: Array


class _Cell(NamedTuple):
    place: int
    column: Column
    option: int
    offered: Array
    taken: Array


def network_inputs(problems: Sequence[Problem]) -> tuple[Sequences, Cells]:
    """Describe the trials of rival problems, for the participants of the first and in their order."""
    layout = problems[0].layout
    values, played, counted = _in_one_sequence(problems)
    places = {name: place for place, (name, _) in enumerate(layout.columns)}
    columns = dict(layout.columns)
    facts = [
        (places.get(name, BEFOREHAND), fact)
        for name, own in values.items()
        for fact in _facts_of(own, columns.get(name), played)
    ]
    cells = list(_cells_of(layout, values, played))
    labelled = [name for name, column in columns.items() if column.labels]
    named = [
        [(values[name] == cell.option) & (columns[name].labels == cell.column.labels) for name in labelled]
        for cell in cells
    ]
    sequences = Sequences(
        facts=np.stack([fact for _, fact in facts], axis=-1),
        offered=np.stack([cell.offered for cell in cells], axis=-1),
        taken=np.stack([cell.taken for cell in cells], axis=-1),
        named=np.moveaxis(np.array(named), (0, 1), (2, 3)),
        afresh=values["starts afresh"],
        counted=counted,
    )
    cell_places = np.array([cell.place for cell in cells])
    structure = Cells(
        choice=np.unique(cell_places)[:, None] == cell_places,
        knows_fact=cell_places[:, None] > [place for place, _ in facts],
        knows_named=cell_places[:, None] > [places[name] for name in labelled],
    )
    return (
        Sequences(*(array.astype(np.float32) for array in sequences)),
        Cells(*(array.astype(np.float32) for array in structure)),
    )


def _in_one_sequence(problems: Sequence[Problem]) -> tuple[dict[str, Array], Array, Array]:
    """Put each person's tasks or visits end to end. Return the values, and the played and scored trials."""
    first = problems[0]
    by_task = [_values_on(task, problems) for task in first.runs]
    played = np.hstack([runs.played for runs in first.runs.values()])
    padding_last = np.argsort(~played, axis=1, kind="stable")[:, : played.sum(axis=1).max()]

    def end_to_end(parts: Sequence[Array]) -> Array:
        return np.take_along_axis(np.hstack(parts), padding_last, axis=1)

    values = {name: end_to_end([own[name] for own in by_task]) for name in by_task[0]}
    return values, end_to_end([played]), end_to_end([runs.counted for runs in first.runs.values()])


def _values_on(task: str, problems: Sequence[Problem]) -> dict[str, Array]:
    """Gather all that any of the models is told on one task: its columns, conditions and covariates."""
    first = problems[0]
    people = first.trials.participants
    runs = first.runs[task]
    values: dict[str, Array] = {}
    for problem in problems:
        values = {**problem.runs[task].of(people).values, **values}
        covariates = covariates_by_task(problem.trials, problem.settings.design)
        table = covariates[problem.trials.tasks.index(task)].loc[list(people)]
        for name in table:
            # The levels are those of every visit, so that each task gets the same facts.
            everywhere = pd.concat([own[name] for own in covariates])
            if pd.api.types.is_numeric_dtype(everywhere):
                values[f"covariate {name}"] = (table[[name]].to_numpy(float) - everywhere.mean()) / (
                    everywhere.std() or 1.0
                )
            else:
                values |= {
                    f"{name} is {level}": table[[name]].to_numpy() == level for level in everywhere.unique()
                }
    values |= {f"task is {other}": np.array(other == task) for other in first.runs}
    trial = np.arange(runs.width)
    afresh = np.diff(values.pop("afresh"), axis=1, prepend=-1) != 0
    values["starts afresh"] = afresh
    values["starts a block"] = np.diff(values["block"], axis=1, prepend=-1) != 0
    values["trials so far"] = np.log1p(trial - np.maximum.accumulate(afresh * trial, axis=1))
    return {name: np.broadcast_to(own, runs.row.shape).astype(float) for name, own in values.items()}


def _facts_of(values: Array, column: Column | None, played: Array) -> Iterator[Array]:
    """Yield an indicator for each label, or for a number its compressed size and its sign."""
    if column is not None and column.labels:
        yield from (values == label for label in range(column.options))
        return
    seen = values[played]
    if seen.min() == seen.max():
        return
    if np.isin(seen, (0, 1)).all():
        yield values
        return
    # Dividing by a typical size makes the unit irrelevant, and asinh keeps a rare large loss in bounds.
    yield _standardised(np.arcsinh(values / np.median(np.abs(seen[seen != 0]))), played)
    if column is not None and np.ptp(np.sign(seen)) > 0:
        yield _standardised(np.sign(values), played)


def _standardised(values: Array, played: Array) -> Array:
    return np.asarray((values - values[played].mean()) / values[played].std())


def _cells_of(layout: Layout, values: Mapping[str, Array], played: Array) -> Iterator[_Cell]:
    columns = dict(layout.columns)
    for place, (name, column) in enumerate(layout.columns):
        if column.kind != "choice":
            continue
        given = {other: columns[other].options for other in column.given}
        situation = np.broadcast_to(key_of(given, values), played.shape)
        if len(np.unique(situation[played])) * column.options > MOST_CELLS:
            situation = np.zeros(played.shape)
        for key in np.unique(situation[played]):
            offered = situation == key
            for option in range(column.options):
                yield _Cell(place, column, option, offered, offered & (values[name] == option))
