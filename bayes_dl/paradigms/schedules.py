"""Tasks whose outcomes come from a table, and how to recover that table from observed trials."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.own_schedules import OwnSchedule

# What an outcome can follow: how often its option was taken before, in the run or the block; or the trial.
BY_DRAW, BY_DRAW_IN_BLOCK, BY_TRIAL = "draw", "draw within the block", "trial"
# Or it may be equally likely at any time, which is a cycle of one position.
BY_CHANCE = "choice alone"


@dataclass(frozen=True, eq=False)
class Schedule:
    """Outcomes by key (the values of the `given` columns, as one number) and position (from 1).

    `cards` has key, position and a column per outcome, sorted. A position with several rows pays one of them
    at random, and one with none pays as its nearest neighbour does. Past the last, a key starts over.
    """

    cards: pd.DataFrame
    given: Mapping[str, int]  # each column's number of labels
    follows: str = BY_DRAW

    @cached_property
    def outcomes(self) -> list[str]:
        return list(self.cards.columns[2:])

    def key(self, values: Mapping[str, Array]) -> Array:
        return key_of(self.given, values)

    @cached_property
    def _by_key(self) -> list[tuple[Array, Array, Array]]:
        """For each key: its rows (outcome, row), and each position's first row and number of rows."""
        found = []
        for _, rows in self.cards.groupby("key"):
            seen, first, counts = np.unique(rows["position"], return_index=True, return_counts=True)
            last = self.cards["position"].max() if self.follows == BY_TRIAL else seen[-1]
            nearest = np.interp(np.arange(1, last + 1), seen, np.arange(len(seen))).round().astype(int)
            found.append((rows[self.outcomes].to_numpy(float).T, first[nearest], counts[nearest]))
        return found

    def deal(self, deals: int, length: int, shuffle: bool, rng: np.random.Generator) -> Array:
        """(outcome, deal, key, position). With `shuffle`, each cycle of positions is in a new order."""
        dealt = np.empty((len(self.outcomes), deals, len(self._by_key), length))
        for key, (values, first, counts) in enumerate(self._by_key):
            cycles = np.broadcast_to(
                np.arange(len(first)), (deals, math.ceil(length / len(first)), len(first))
            )
            positions = (rng.permuted(cycles, axis=2) if shuffle else cycles).reshape(deals, -1)[:, :length]
            rows = first[positions] + (rng.integers(counts[positions]) if counts.max() > 1 else 0)
            dealt[:, :, key] = values.take(rows, axis=1)
        return dealt


def key_of(given: Mapping[str, int], values: Mapping[str, Array]) -> Array:
    key = np.zeros((), dtype=int)
    for name, options in given.items():
        key = key * options + np.asarray(values[name], dtype=int)
    return key


class Dealer:
    """Hands out one schedule's outcomes to a player, trial after trial."""

    def __init__(
        self, schedule: Schedule, player: Player, length: int, shuffle: bool, rng: np.random.Generator
    ) -> None:
        dealt = schedule.deal(player._deal.max() + 1, length, shuffle, rng)
        keys = dealt.shape[2]
        self.schedule, self.length, self.cards = schedule, length, dealt.reshape(len(dealt), -1)
        self.first_key, self.own_keys = player._deal * keys, np.arange(player.size) * keys
        self.draws, self.block = np.zeros(player.size * keys, dtype=int), np.zeros(player.size)

    def next(self, known: Mapping[str, Array], trial: Array | int) -> dict[str, Array]:
        key, position = self.schedule.key(known), trial
        if self.schedule.follows == BY_DRAW_IN_BLOCK:
            self.draws.reshape(len(self.block), -1)[known["block"] != self.block] = 0
            self.block = known["block"]
        if self.schedule.follows != BY_TRIAL:
            position = self.draws[own := self.own_keys + key]
            self.draws[own] = position + 1
        cards = self.cards.take((self.first_key + key) * self.length + position, axis=1)
        return dict(zip(self.schedule.outcomes, cards, strict=True))


class OwnDealer:
    """Hands out what each person's own schedule pays. Past the end of their run, it starts over."""

    def __init__(
        self, schedule: OwnSchedule, person: Array, lengths: Array, rng: np.random.Generator
    ) -> None:
        self.schedule, self.lengths, self.trial = schedule, lengths, 0
        self.dealt = {name: process.deal(person, rng) for name, process in schedule.processes.items()}

    def next(self, known: Mapping[str, Array]) -> dict[str, Array]:
        place = self.trial % self.lengths, np.arange(len(self.lengths)), key_of(self.schedule.given, known)
        self.trial += 1
        return self.schedule.as_outcomes(**{name: values[place] for name, values in self.dealt.items()})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScheduledTask(Task):
    """Outcomes come from schedules. What is shown, if anything, is what each person in `_seen` was shown."""

    _schedules: tuple[Schedule, ...]
    # For the outcomes that no shared schedule gives.
    _own: OwnSchedule | None = None
    # Unscaled, and with each trial's `position` among the trials, counted from 0.
    _seen: Runs | None = None
    shuffle: bool = field(default=False)

    def _play(self, player: Player, rng: np.random.Generator) -> None:
        inputs, seen, length = self.paradigm._inputs(), self._seen, self.n_trials
        replayed, own = {}, None
        if seen is not None:
            # Strangers take the seen runs in turn.
            person = pd.Index(seen.participants).get_indexer(player._people)
            person = np.resize(np.where(person < 0, np.arange(len(person)) % len(seen), person), player.size)
            lengths, length = seen.lengths[person], max(length, int(seen.values["position"].max()) + 1)
            names = [name for name in seen.values if name not in inputs or inputs[name].kind == "shown"]
            replayed = {
                name: seen.values[name] for name in names if name in inputs or seen.values[name].any()
            }
            own = self._own and OwnDealer(self._own, person, lengths, rng)
        dealers = [Dealer(schedule, player, length, self.shuffle, rng) for schedule in self._schedules]
        dealer_of = {name: dealer for dealer in dealers for name in dealer.schedule.outcomes}
        for trial in range(self.n_trials):
            known = {name: values[person, trial % lengths] for name, values in replayed.items()}
            position = np.asarray(known.pop("position", trial), dtype=int)
            for name, column in inputs.items():
                if column.kind == "choice":
                    known[name] = player.choose(name, **known)
                elif name in dealer_of and name not in known:
                    known |= dealer_of[name].next(known, position)
                elif own and name not in known:
                    known |= own.next(known)
            player.finish(**known)
