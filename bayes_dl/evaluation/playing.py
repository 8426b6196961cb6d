"""Let a model play a task, on the compiled path that comes from its one definition."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.authoring.units import SIMULATED
from bayes_dl.data.findings import note
from bayes_dl.data.trials import Trials, with_trial_columns
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.player import RESET_COLUMNS, KernelPlayer, play_task
from bayes_dl.engine.probe import explain
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.task import Task

# Steps played per call, which keeps the arrays near the processor.
CELLS = 400_000
# A step costs Python as much as this many runs cost the kernels, so long runs are played in larger batches.
FEWEST_RUNS = 1000
# Those are bounded in turn, since a step of one run takes about 100 bytes.
MOST_CELLS = 4_000_000
# How many times longer than expected a batch's runs may turn out, at worst.
MOST_UNDERESTIMATE = 3
# How often people whose parameters are invalid are drawn again.
REDRAWS = 100


@dataclass(frozen=True)
class Played:
    """A run per repeat and participant, with the participants running fastest.

    A run is empty if the model found its parameters invalid on it.
    """

    unscaled: Runs
    scale: float
    _player: KernelPlayer

    @property
    def forecast(self) -> Array:
        """The probabilities of each step's first choice, as (step, option, run). For a race they are slow."""
        return self._player.forecast

    @property
    def invalid(self) -> Array:
        """Boolean mask by run: True where the model found its parameters invalid."""
        return self._player.invalid

    @property
    def runs(self) -> Runs:
        return self.unscaled.in_model_units(self.scale)


def play(
    definition: Definition,
    theta: Array,
    task: Task,
    rng: np.random.Generator,
    *,
    people: Sequence[str] | None = None,
    own_deals: bool = True,
    lengths: Array | None = None,
) -> Played:
    """Play one run for each of theta (parameter, repeat, participant).

    A task seen in data shows each of `people` what they were shown. Without `own_deals`, a repeat's
    participants all face one shuffle. That leaves every average as it is, and saves shuffling far more
    outcomes than are drawn. `lengths` has the trials of each participant that will be kept, over which a
    number that moves a parameter is centred.
    """
    flat = theta.reshape(len(theta), -1)
    lanes = np.arange(flat.shape[1])
    names = people or [""] * theta.shape[2]
    deals = lanes if own_deals else lanes // theta.shape[2]
    columns = {}
    for name in task.conditions.keys() & set(definition.conditions.columns):
        columns[name] = task.conditions[name].dealt(names, len(lanes), task.n_trials)
        if lengths is not None:
            kept = np.arange(task.n_trials)[:, None] < np.resize(lengths, len(lanes))
            columns[name] = np.where(kept, columns[name], np.nan)
    player = play_task(definition, task, flat, names, deals, rng, columns)
    played = Played(player.history(), task.scale, player)
    if player.broken.any():
        first = int(player.broken.argmax())
        raise InputError(f"On {task.name}, {explain(definition, played.runs.take([first]), flat[:, first])}")
    return played


def invalid_people(
    definition: Definition, people: pd.DataFrame, tasks: Sequence[Task], rng: np.random.Generator
) -> Array:
    """Mark those whose row of parameters will prove invalid, if they play the tasks next with this `rng`."""
    invalid = np.zeros(len(people), dtype=bool)
    if definition.program.can_be_invalid:
        rehearsal = copy.deepcopy(rng)
        theta = people.to_numpy().T[:, None]
        for task in tasks:
            invalid |= play(definition, theta, task, rehearsal, people=list(people.index)).invalid
    return invalid


def valid_people(
    definition: Definition,
    draw: Callable[[np.random.Generator], pd.DataFrame],
    tasks: Sequence[Task],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Draw a row of parameters for each person, and draw again for the `invalid_people`."""
    people = draw(rng)
    for _ in range(REDRAWS):
        invalid = invalid_people(definition, people, tasks, rng)
        if not invalid.any():
            break
        # A stream of its own leaves the tasks' schedules as they were rehearsed.
        again = draw(rng.spawn(1)[0])
        if again.equals(people):
            break
        people.loc[invalid] = again.loc[invalid]
    return people


def in_batches(theta: Array, steps: int) -> Iterator[Array]:
    """Split theta into groups of repeats that are small enough to play at once, for runs of so many steps."""
    runs = min(max(CELLS // steps, FEWEST_RUNS), MOST_CELLS // steps)
    size = max(1, runs // theta.shape[2])
    return (theta[:, first : first + size] for first in range(0, theta.shape[1], size))


def play_like(
    definition: Definition,
    theta: Array,
    task: Task,
    observed: Runs | None,
    rng: np.random.Generator,
    own_deals: bool = True,
) -> Iterator[Played]:
    """Play batch by batch. A run ends where its participant's observed one did, unless the task decides."""
    people = None if observed is None else observed.participants
    lengths = None if observed is None or task.open_ended else observed.n_trials
    steps = task.n_trials * task.steps_per_trial
    if observed is not None and task.steps_per_trial > 1:
        # Trials seldom take the most steps that they can, so the observed runs are a better guide.
        steps = min(steps, max(observed.width, steps // MOST_UNDERESTIMATE))
    for part in in_batches(theta, steps):
        played = play(definition, part, task, rng, people=people, own_deals=own_deals, lengths=lengths)
        if lengths is not None:
            row = played.unscaled.row
            kept = row < np.tile(lengths, part.shape[1])[:, None]
            played = replace(played, unscaled=replace(played.unscaled, row=np.where(kept, row, -1)))
        yield played


def simulated_trials(
    definition: Definition,
    thetas: list[Array],
    tasks: list[Task],
    people: pd.DataFrame,
    rng: np.random.Generator,
) -> Trials:
    """Simulate trials from one theta (parameter, participant) per task. `people` holds their covariates."""
    first = tasks[0]
    alike = all((task.paradigm, task.scale) == (first.paradigm, first.scale) for task in tasks)
    if not alike or len({task.name for task in tasks}) < len(tasks):
        given = "; ".join(
            f"{t.name} is {t.paradigm.name} with {Layout.of(t.paradigm).options} {t.paradigm.option_word}s "
            f"and scale {t.scale:g}"
            for t in tasks
        )
        raise InputError(
            "Tasks simulated together need different names, and the same paradigm, options and scale, but "
            f"{given}. Simulate them one at a time."
        )
    frames = []
    carried = []
    for theta, task in zip(thetas, tasks, strict=True):
        played = play(definition, theta[:, None], task, rng, people=list(people.index))
        if played.invalid.any():
            example = zip(definition.parameters, theta[:, played.invalid.argmax()], strict=True)
            values = ", ".join(f"{name} = {value:.4g}" for name, value in example)
            raise InputError(
                f"On {task.name}, {definition.name} finds the parameters of "
                f"{listing(people.index[played.invalid])} invalid, such as {values}. Give other values, or "
                "another seed if the task's schedule is random."
            )
        frames.append(_as_rows(played.unscaled, task, people.index))
        carried.append(_conditions_met(definition, task, frames[-1], people.index))
    frame = pd.concat(frames, ignore_index=True)
    for name in RESET_COLUMNS:
        if frame[name].any():
            frame[name] = frame[name].astype(int) + 1
        else:
            del frame[name]
    notes = tuple(note(f"Simulated from {definition.name} on {task!r}.", SIMULATED) for task in tasks)
    conditions = pd.concat(carried, ignore_index=True)
    # The blocks are written under the labels by which the model knows them.
    for name in conditions.columns.intersection(RESET_COLUMNS):
        frame[name] = conditions.pop(name)
    # A time that the paradigm does not declare is a further column, as it is in a file.
    if TIME in frame and TIME not in first.paradigm.columns:
        conditions[TIME] = frame.pop(TIME)
    frame = frame.join(people, on="participant")
    return with_trial_columns(Trials(frame, first.scale, first.paradigm, notes), dict(conditions.items()))


def _conditions_met(definition: Definition, task: Task, rows: pd.DataFrame, people: pd.Index) -> pd.DataFrame:
    """Return the conditions of simulated rows. Of those seen in real trials, only the model's are kept."""
    trial = rows["trial"].to_numpy() - 1
    lane = people.get_indexer(rows["participant"])
    met = {
        name: condition.dealt(list(people), len(people), task.n_trials)[trial, lane]
        for name, condition in task.conditions.items()
        if not condition.owners or name in definition.conditions.columns
    }
    return pd.DataFrame(met, index=range(len(rows))).infer_objects()


def _as_rows(runs: Runs, task: Task, people: pd.Index) -> pd.DataFrame:
    place = {
        "participant": people.repeat(runs.lengths),
        "task": task.name,
        "trial": runs.row[runs.played] + 1,
    }
    paradigm = task.paradigm
    rows = paradigm.to_rows(pd.DataFrame(place | {name: x[runs.played] for name, x in runs.values.items()}))
    for name, column in paradigm.columns.items():
        if column.labels:
            rows[name] = np.array(column.labels)[rows[name].astype(int)]
    # An omission is a missed trial, which has only what was shown. What the model does not score is empty.
    columns = list(dict.fromkeys([*paradigm.columns, *runs.layout.times]))
    rows = rows.reindex(columns=[*place, *columns, *RESET_COLUMNS])
    shown = [name for name, column in paradigm.columns.items() if column.kind == "shown"]
    omitted = np.isinf(rows[list(runs.layout.times)]).any(axis=1)
    if omitted.any():
        rows.loc[omitted, [name for name in columns if name not in shown]] = np.nan
    return rows
