"""Let a model play a task, on the compiled path that comes from its one definition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.findings import note
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.kernel.player import RESET_COLUMNS, KernelPlayer
from bayes_dl.engine.probe import explain
from bayes_dl.errors import InputError
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.task import Task

# Steps played per call, which bounds memory.
CELLS = 400_000


@dataclass(frozen=True)
class Played:
    """A run per repeat and participant, with the participants running fastest."""

    unscaled: Runs
    scale: float
    forecast: Array  # (step, option, run): the probabilities of the step's first choice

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
) -> Played:
    """Play one run for each of theta (parameter, repeat, participant).

    A task seen in data shows each of `people` what they were shown. Without `own_deals`, a repeat's
    participants all face one shuffle. That leaves every average as it is, and saves shuffling far more
    outcomes than are drawn.
    """
    layout = Layout.of(task.paradigm)
    definition.check_runs_on(layout)
    flat = theta.reshape(len(theta), -1)
    lanes = np.arange(flat.shape[1])
    names = people or [""] * theta.shape[2]
    deals = lanes if own_deals else lanes // theta.shape[2]
    player = KernelPlayer(definition.program, layout, flat, task.n_trials, task.scale, names, deals, rng)
    task.play(player, rng)
    played = Played(player.history(), task.scale, player.forecast)
    if player.broken.any():
        first = int(player.broken.argmax())
        raise InputError(f"On {task.name}, {explain(definition, played.runs.take([first]), flat[:, first])}")
    return played


def in_batches(theta: Array, steps: int) -> Iterator[Array]:
    """Split theta into groups of repeats that are small enough to play at once, for runs of so many steps."""
    size = max(1, CELLS // (theta.shape[2] * steps))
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
    for part in in_batches(theta, task.n_trials * task.steps_per_trial):
        played = play(definition, part, task, rng, people=people, own_deals=own_deals)
        if observed is not None and not task.open_ended:
            row = played.unscaled.row
            lengths = np.tile(observed.n_trials, part.shape[1])
            cut = replace(played.unscaled, row=np.where(row < lengths[:, None], row, -1))
            played = replace(played, unscaled=cut)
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
    for theta, task in zip(thetas, tasks, strict=True):
        played = play(definition, theta[:, None], task, rng, people=list(people.index))
        frames.append(_as_rows(played.unscaled, task, people.index))
    frame = pd.concat(frames, ignore_index=True)
    for name in RESET_COLUMNS:
        if frame[name].any():
            frame[name] = frame[name].astype(int) + 1
        else:
            del frame[name]
    notes = tuple(note(f"Simulated from {definition.name} on {task!r}.") for task in tasks)
    return Trials(frame.join(people, on="participant"), first.scale, first.paradigm, notes)


def _as_rows(runs: Runs, task: Task, people: pd.Index) -> pd.DataFrame:
    place = {
        "participant": people.repeat(runs.lengths),
        "task": task.name,
        "trial": runs.row[runs.played] + 1,
    }
    rows = task.paradigm.to_rows(
        pd.DataFrame(place | {name: x[runs.played] for name, x in runs.values.items()})
    )
    labelled = {
        name: np.array(column.labels)[rows[name].astype(int)]
        for name, column in task.paradigm.columns.items()
        if column.labels
    }
    return rows.assign(**labelled)[[*place, *task.paradigm.columns, *RESET_COLUMNS]]
