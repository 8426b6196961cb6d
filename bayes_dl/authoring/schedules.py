"""Outcomes that come from a table which everyone shares, and how they are dealt."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.modelling.column import key_of
from bayes_dl.modelling.task import Player, cycles


class Follows(StrEnum):
    """What an outcome's position in its table is. The values are what reports call it."""

    # How often its option was taken before, in the run or in the block.
    DRAW = "draw"
    DRAW_IN_BLOCK = "draw within the block"
    TRIAL = "trial"
    # It is equally likely at any time, which is a cycle of one position.
    CHANCE = "choice alone"


@dataclass(frozen=True, eq=False)
class Schedule:
    """Outcomes by key (the values of the `given` columns, as one number) and position (from 1).

    A position with several rows pays one of them at random, and one with none pays as its nearest neighbour
    does. Past the last, a key starts over.

    Attributes:
        cards: The columns key and position, sorted, and then one for each outcome.
        given: The number of labels of each column on which the outcomes depend.
    """

    cards: pd.DataFrame
    given: Mapping[str, int]
    follows: Follows = Follows.DRAW

    @cached_property
    def outcomes(self) -> list[str]:
        return list(self.cards.columns[2:])

    @cached_property
    def values(self) -> Array:
        """The cards' outcomes, as (outcome, row)."""
        return np.ascontiguousarray(self.cards[self.outcomes].to_numpy(float).T)

    @cached_property
    def _by_key(self) -> list[tuple[Array, Array]]:
        """For each key: each position's first row among the cards, and its number of rows."""
        found = []
        start = 0
        for _, rows in self.cards.groupby("key"):
            seen, first, counts = np.unique(rows["position"], return_index=True, return_counts=True)
            last = self.cards["position"].max() if self.follows == Follows.TRIAL else seen[-1]
            nearest = np.interp(np.arange(1, last + 1), seen, np.arange(len(seen))).round().astype(int)
            found.append((start + first[nearest], counts[nearest]))
            start += len(rows)
        return found

    def deal_rows(self, deals: int, length: int, shuffle: bool, rng: np.random.Generator) -> Array:
        """Return rows of the cards as (key, deal, position). With `shuffle`, each cycle is in a new order."""
        dealt = np.empty((len(self._by_key), deals, length), dtype=np.int32)
        for rows, (first, counts) in zip(dealt, self._by_key, strict=True):
            positions = cycles(deals, len(first), length, rng if shuffle else None)
            rows[:] = first.take(positions)
            if counts.max() > 1:
                rows += (rng.random(rows.shape) * counts.take(positions)).astype(np.int32)
        return dealt

    def deal(self, deals: int, length: int, shuffle: bool, rng: np.random.Generator) -> Array:
        """Return the outcomes of `deal_rows`, as (outcome, deal, key, position)."""
        return self.values[:, self.deal_rows(deals, length, shuffle, rng).swapaxes(0, 1)]


class Dealer:
    """Hands out one schedule's outcomes to a player, trial after trial."""

    def __init__(
        self, schedule: Schedule, player: Player, length: int, shuffle: bool, rng: np.random.Generator
    ) -> None:
        self._schedule = schedule
        self._rows = schedule.deal_rows(player._deal.max() + 1, length, shuffle, rng)
        keys = len(self._rows)
        # Where each person starts: in a key's rows, which people may share, and among the draws.
        self._first_dealt = player._deal * length
        self._first_drawn = np.arange(player.size) * keys
        self._draws = np.zeros(player.size * keys, dtype=int)
        self._block = np.zeros(player.size)

    def next(self, known: Mapping[str, Array], trial: Array) -> dict[str, Array]:
        """Return the outcomes that follow what is known of this trial, whose position is `trial`."""
        schedule = self._schedule
        key = key_of(schedule.given, known)
        if schedule.follows == Follows.DRAW_IN_BLOCK:
            self._draws.reshape(len(self._block), -1)[known["block"] != self._block] = 0
            self._block = known["block"]
        position = trial
        if schedule.follows != Follows.TRIAL:
            own = self._first_drawn + key
            position = self._draws[own]
            self._draws[own] = position + 1
        rows = self._rows.take(key * self._rows[0].size + self._first_dealt + position)
        cards = schedule.values.take(rows, axis=1)
        return dict(zip(schedule.outcomes, cards, strict=True))
