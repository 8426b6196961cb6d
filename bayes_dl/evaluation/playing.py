"""Let a model play a task, on the compiled path that comes from its one definition."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.data.tasks import Task, deal
from bayes_dl.data.trials import Trials, deck_names
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import Table, engine_for
from bayes_dl.errors import InputError
from bayes_dl.paradigms import find_paradigm

# Trials played per call, which bounds memory and keeps the output in the processor's cache.
CELLS = 100_000


@dataclass(frozen=True)
class Played:
    """Arrays end in (trial, repeat, participant)."""

    card: Array
    cards: Array  # (gain and loss, deal, deck, draw), in the task's units
    probability: Array  # (deck, ...), empty unless a forecast was asked for

    @property
    def choice(self) -> Array:
        _, _, decks, trials = self.cards.shape
        return np.asarray(self.card.astype(np.int32) // trials % decks)

    @property
    def amounts(self) -> Array:
        return np.asarray(self.cards.reshape(2, -1)[:, self.card.astype(int)])

    def runs(self, task: Task) -> Runs:
        choice, gain, loss = (array.reshape(len(self.card), -1).T for array in (self.choice, *self.amounts))
        gain, loss, net = _in_model_units(gain, loss, task)
        return Runs(("",) * len(choice), task.decks, choice, gain, loss, net, row=choice)


def _in_model_units(gain: Array, loss: Array, task: Task) -> Array:
    return np.array([gain, loss, gain - loss]) / task.scale


def play(
    definition: Definition,
    theta: Array,
    task: Task,
    rng: np.random.Generator,
    *,
    forecast: bool = False,
    own_deals: bool = True,
) -> Played:
    """One run for each of theta (parameter, repeat, participant).

    Without `own_deals`, a repeat's participants all face one shuffle. That leaves every average as it is,
    and saves shuffling far more cards than are drawn.
    """
    repeats, people = theta.shape[1:]
    lanes = np.arange(repeats * people)
    deals = lanes if own_deals else lanes // people
    cards = deal(task, deals[-1] + 1, rng)
    restarts = np.isin(np.arange(task.n_trials), task._restarts)
    table = Table(
        _in_model_units(cards[0], cards[1], task), deals, restarts, rng.random((task.n_trials, len(lanes)))
    )
    card, probability = engine_for(definition.program).play(
        definition.program, theta.reshape(len(theta), -1), table, forecast
    )
    if np.isnan(card.sum()):
        where = theta.reshape(len(theta), -1)[:, np.isnan(card).any(axis=0).argmax()]
        values = ", ".join(
            f"{name} = {value:.4g}" for name, value in zip(definition.parameters, where, strict=True)
        )
        raise InputError(f"{definition.name} gives NaN choice probabilities on {task.name} at {values}.")
    shape = (task.n_trials, repeats, people)
    return Played(card.reshape(shape), cards, probability.reshape(len(probability), *shape))


def in_batches(theta: Array, task: Task) -> Iterator[Array]:
    """theta in groups of repeats that are small enough to play at once."""
    step = max(1, CELLS // (theta.shape[2] * task.n_trials))
    return (theta[:, first : first + step] for first in range(0, theta.shape[1], step))


def simulated_trials(
    definition: Definition,
    thetas: list[Array],
    tasks: list[Task],
    people: pd.DataFrame,
    rng: np.random.Generator,
) -> Trials:
    """Ordinary trials from one theta (parameter, participant) per task. `people` holds their covariates."""
    if len({(t.decks, t.scale) for t in tasks}) > 1 or len({t.name for t in tasks}) < len(tasks):
        given = "; ".join(f"{t.name} has {t.decks} decks and scale {t.scale:g}" for t in tasks)
        raise InputError(
            f"Tasks simulated together need different names, and the same decks and scale, but {given}. "
            "Simulate them one at a time."
        )
    frames = []
    for theta, task in zip(thetas, tasks, strict=True):
        played = play(definition, theta[:, None], task, rng)
        gain, loss = played.amounts[:, :, 0].transpose(0, 2, 1).reshape(2, -1)
        columns = {
            "participant": people.index.repeat(task.n_trials),
            "task": task.name,
            "trial": np.tile(np.arange(task.n_trials) + 1, len(people)),
            "deck": np.array(deck_names(task.decks))[played.choice[:, 0].T.ravel()],
        }
        frames.append(pd.DataFrame(columns | {"gain": gain, "loss": loss}))
    frame = pd.concat(frames, ignore_index=True).join(people, on="participant")
    notes = tuple(f"Simulated from {definition.name} on {task!r}." for task in tasks)
    return Trials(frame, tasks[0].scale, find_paradigm(None)._with_options(tasks[0].decks), notes)
