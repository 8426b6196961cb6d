"""The tasks that a search may try, each as a point: payoffs where choices have them, and otherwise offers.

Neither kind knows a paradigm by name. Both read its columns, and what a given task of it deals and shows.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import qmc

from bayes_dl.arrays import Array
from bayes_dl.authoring.schedules import Schedule
from bayes_dl.authoring.table_task import TableTask, table_task
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.people import People
from bayes_dl.evaluation.playing import play
from bayes_dl.modelling.column import key_of
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.modelling.task import Task

CYCLE = 10
MOST_OFFERS = 200
PLAYERS = 400
NAME = "designed"


@dataclass(frozen=True)
class Limits:
    """As the user gave them."""

    options: int | None = None
    amounts: Mapping[str, Any] | None = None
    round_to: float | Mapping[str, float] | None = None
    good: Sequence[str] = ()


@dataclass(frozen=True)
class Grid:
    """The multiples of `step` from `low` to `high`."""

    low: float
    high: float
    step: float

    @classmethod
    def within(cls, name: str, low: float, high: float, step: float) -> "Grid":
        grid = cls(math.ceil(low / step - 1e-9) * step, math.floor(high / step + 1e-9) * step, step)
        if grid.low > grid.high:
            raise InputError(f"No {name} from {low:g} to {high:g} is a multiple of {step:g}.")
        return grid

    def at(self, x: Array) -> Array:
        """Values for real numbers, of which -2 to 2 cover the grid. Small amounts lie closer together."""
        share = (x / 2).clip(-1, 1)
        if self.low < 0 < self.high:
            values = np.where(share < 0, self.low, self.high) * share**2
        else:
            near, far = sorted((self.low, self.high), key=abs)
            values = near + (far - near) * ((share + 1) / 2) ** 2
        return np.asarray(((values / self.step).round() * self.step).round(10) + 0.0)


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _range(limits: Limits, name: str, seen: Array, signed: bool = False) -> tuple[float, float]:
    """A limit is (lowest, highest), or the highest alone. Without one, the given task's range holds."""
    given: Any = (limits.amounts or {}).get(name, float(seen.max()))
    pair = (min(float(seen.min()), given), given) if _is_amount(given) else given
    if not (isinstance(pair, list | tuple) and len(pair) == 2 and all(map(_is_amount, pair))):
        raise InputError(f"The limit of {name} is its highest value, or (lowest, highest), not {given!r}.")
    if pair[0] > pair[1]:
        raise InputError(f"The lowest {name}, {pair[0]:g}, is above the highest, {pair[1]:g}.")
    if pair[0] < 0 <= seen.min() and not signed:
        raise InputError(f"Give the limit of {name} as a size, without its sign, not {given!r}.")
    return pair[0], pair[1]


def _step(limits: Limits, name: str, seen: Array) -> float:
    """By default, the largest round unit of which all the given task's amounts are multiples."""
    given = limits.round_to.get(name) if isinstance(limits.round_to, Mapping) else limits.round_to
    if given is not None:
        if not _is_amount(given) or given <= 0:
            raise InputError(f"round_to must be a positive number, not {given!r}.")
        return float(given)
    top = math.floor(math.log10(np.abs(seen).max() or 1))
    values = np.unique(seen)
    units = [unit * 10.0**power for power in range(top, top - 3, -1) for unit in (5, 2.5, 1)]
    return next((u for u in units if np.allclose(values / u, (values / u).round(), 0, 1e-6)), units[-1])


def _check_columns(limits: Limits, known: Sequence[str]) -> None:
    if not isinstance(limits.amounts or {}, Mapping):
        raise InputError(f"limits is a dict by column, such as {{{known[0]!r}: 2}}, not {limits.amounts!r}.")
    for name in (*(limits.amounts or ()), *(limits.round_to if isinstance(limits.round_to, Mapping) else ())):
        if name not in known:
            raise unknown("column to limit", name, known)


def _net_range(limits: Limits, signs: Sequence[str], runs: Runs) -> tuple[float, float]:
    """A gain or a loss may be as large as the largest amount of both, unless the given task never has it."""
    _check_columns(limits, signs)
    amounts = {name: runs.values[name][runs.played] for name in signs}
    largest = max(values.max() for values in amounts.values())
    highest = []
    for name, values in amounts.items():
        low, high = _range(limits, name, np.array([0, largest if values.any() else 0]))
        if low:
            raise InputError("A card may gain or lose nothing, so give only the highest gain and loss.")
        highest.append(high)
    gain, loss = highest
    return -loss, gain


def _shown(runs: Runs) -> pd.DataFrame:
    """Return what the first person was shown."""
    names = [name for name, column in runs.layout.columns if column.kind == "shown" and name != "block"]
    return pd.DataFrame({name: runs.values[name][0, runs.played[0]] for name in names})


class PayoffSpace:
    """In each situation, such as a deck, some cards of ten pay one amount and the others another.

    A point has those three numbers for each. What is shown and any other outcome stay as in the given task,
    and so does a situation that never pays there, such as passing.
    """

    def __init__(self, like: Task, runs: Runs, column: str, limits: Limits) -> None:
        self.like = like
        self.column = column
        self.paradigm = like.paradigm
        # The gain and the loss that a net payoff is made of, if it is one.
        self.signs = dict(runs.layout.columns)[column].difference_of
        seen = runs.values[column][runs.played]
        if self.signs:
            low, high = _net_range(limits, self.signs, runs)
            step = max(_step(limits, name, seen) for name in self.signs)
        else:
            _check_columns(limits, [column])
            low, high = _range(limits, column, seen, signed=True)
            step = _step(limits, column, seen)
        self.grid = Grid.within("payoff", low, high, step)
        if self.grid.low == self.grid.high:
            raise InputError(f"Only one payoff from {low:zg} to {high:g} is a multiple of {step:g}.")

        if limits.options not in (None, runs.layout.options):
            if not like.paradigm.any_number_of_options:
                raise InputError(f"The paradigm {like.paradigm.name} fixes its options. Leave options out.")
            self.paradigm = like.paradigm.with_options(limits.options or 0)
        self.columns = dict(Layout.of(self.paradigm).columns)
        self.given = self._given(column)
        self.keys = math.prod(self.given.values())
        self.varied = np.arange(self.keys)
        if not self.signs:
            key = np.broadcast_to(key_of(self.given, runs.values), runs.row.shape)[runs.played]
            self.varied = np.setdiff1d(self.varied, np.setdiff1d(key, key[seen != 0]))
        self.dim = 3 * len(self.varied)
        self.offers = _shown(runs)
        self.others = tuple(
            self._as_dealt(name, runs)
            for name, other in self.columns.items()
            if other.kind == "outcome" and name not in (column, *self.signs)
        )
        self.good = self._good(limits.good)

    def _given(self, name: str) -> dict[str, int]:
        """Where a paradigm does not say what an outcome depends on, all earlier labels count."""
        earlier = list(self.columns)[: list(self.columns).index(name)]
        given = self.columns[name].given or [other for other in earlier if self.columns[other].labels]
        return {other: self.columns[other].options for other in given}

    def _as_dealt(self, name: str, runs: Runs) -> Schedule:
        """Make a cycle of ten with the frequencies that the given task has in each situation."""
        given = self._given(name)
        marks = (np.arange(CYCLE) + 0.5) / CYCLE
        key = key_of(given, runs.values)[runs.played]
        values = runs.values[name][runs.played]
        cards = [
            np.quantile(values[key == each] if each in key else values, marks, method="inverted_cdf")
            for each in range(math.prod(given.values()))
        ]
        return _schedule({name: np.array(cards)}, given)

    def _good(self, names: Sequence[str]) -> Array | None:
        """Mark the labels that must be the good ones, of the first column that payoffs depend on."""
        labels = self.columns[next(iter(self.given))].labels or ()
        for name in names:
            if name not in labels:
                raise unknown("option to keep good,", name, labels)
        if set(names) == set(labels):
            raise InputError("A good option pays more than the average one, so they cannot all be good.")
        return np.isin(labels, names) if names else None

    def _cards(self, points: Array) -> Array:
        """Return the payoffs as (point, situation, card)."""
        first, second, share = points.reshape(len(points), 3, -1, 1).swapaxes(0, 1)
        seconds = np.minimum(special.ndtr(share) * CYCLE / 2 + 1, CYCLE // 2).astype(int)
        cards = np.zeros((len(points), self.keys, CYCLE))
        cards[:, self.varied] = np.where(
            np.arange(CYCLE) < CYCLE - seconds, *map(self.grid.at, (first, second))
        )
        return cards

    def allows(self, points: Array) -> Array:
        if self.good is None:
            return np.ones(len(points), dtype=bool)
        means = self._cards(points).reshape(len(points), len(self.good), -1).mean(axis=2)
        good = means[:, self.good].min(axis=1)
        others = means[:, ~self.good].max(axis=1)
        average = means.mean(axis=1)
        # A lead that nobody could notice would keep the limit in name only.
        lead = min(self.grid.step, (self.grid.high - self.grid.low) / 20) * len(self.varied) / self.keys
        kept = (good - others > lead - 1e-9) & (others + 1e-9 < average) & (average < good - 1e-9)
        return np.asarray(kept & (good > 1e-9) if self.grid.high > 0 else kept)

    def task(self, point: Array) -> TableTask:
        cards = self._cards(point[None])[0]
        outcomes = {self.column: cards}
        if self.signs:
            gain, loss = self.signs
            outcomes = {gain: cards.clip(0), loss: (-cards).clip(0) + 0.0, **outcomes}
        return _like(self.like, self.paradigm, (*self.others, _schedule(outcomes, self.given)), self.offers)


def _schedule(outcomes: Mapping[str, Array], given: Mapping[str, int]) -> Schedule:
    """Make a schedule from each outcome's values as (situation, card)."""
    key, card = np.divmod(np.arange(math.prod(given.values()) * CYCLE), CYCLE)
    columns = {name: cards.ravel() for name, cards in outcomes.items()}
    return Schedule(pd.DataFrame({"key": key, "position": card + 1, **columns}), given)


class OfferSpace:
    """An even cloud of offers, of which a point gives the centre, the widths and the tilt."""

    def __init__(self, like: Task, runs: Runs, numbers: list[str], limits: Limits) -> None:
        if limits.good or limits.options not in (None, runs.layout.options):
            raise InputError(
                f"In {like.paradigm.name}, only offers are searched. Leave options and good out."
            )
        _check_columns(limits, numbers)
        seen = {name: runs.values[name][runs.played] for name in numbers}
        grids = {}
        self.like = like
        self.fixed = _shown(runs).iloc[:MOST_OFFERS]
        for name, values in seen.items():
            low, high = _range(limits, name, values)
            if low == high:
                self.fixed = self.fixed.assign(**{name: float(low)})
            else:
                grids[name] = Grid.within(name, low, high, _step(limits, name, values))
        if all(grid.low == grid.high for grid in grids.values()):
            raise InputError(f"These limits leave {listing(numbers)} one value each, and nothing to search.")
        self.grids = grids
        self.dim = len(grids) * (len(grids) + 3) // 2
        self.cloud = special.ndtri(qmc.Halton(len(grids), scramble=False).random(len(self.fixed) + 1)[1:]).T

    def allows(self, points: Array) -> Array:
        return np.ones(len(points), dtype=bool)

    def task(self, point: Array) -> TableTask:
        size = len(self.grids)
        centre, widths, tilts = np.split(point, [size, 2 * size])
        root = np.diag(np.exp(widths - 0.5))
        root[np.tril_indices(size, -1)] = 0.7 * tilts
        rows = zip(self.grids.items(), centre[:, None] + root @ self.cloud, strict=True)
        offers = self.fixed.assign(**{name: grid.at(x) for (name, grid), x in rows})
        return _like(self.like, self.like.paradigm, (), offers)


type Space = PayoffSpace | OfferSpace


def _like(like: Task, paradigm: Paradigm, schedules: tuple[Schedule, ...], offers: pd.DataFrame) -> TableTask:
    return table_task(
        paradigm,
        NAME,
        like.n_trials,
        f"searched from {like.name}",
        scale=like.scale,
        shuffle=True,
        conditions={name: own for name, own in like.conditions.items() if not own.owners},
        schedules=schedules,
        offers=offers if offers.size else None,
    )


def space_like(like: Task, people: People, limits: Limits, rng: np.random.Generator) -> Space:
    """What `like` shows and pays is learned by letting people play it, which works for any task."""
    theta = people.natural(people.sample(PLAYERS, rng))
    runs = play(people.definition, theta[:, None], like, rng).unscaled
    columns = {name: column for name, column in runs.layout.columns if name != "block"}
    outcomes = [name for name, column in columns.items() if column.kind == "outcome"]
    payoffs = [name for name in outcomes if columns[name].amount]
    numbers = [name for name, column in columns.items() if column.kind == "shown" and not column.labels]
    side_by_side = "Tasks of your own can still be scored side by side, with tasks=."
    if runs.values["afresh"].any() or runs.values["block"].any():
        raise InputError(f"The task {like.name} has blocks, and searched tasks have none. {side_by_side}")
    if payoffs:
        return PayoffSpace(like, runs, payoffs[-1], limits)
    if numbers and not outcomes:
        return OfferSpace(like, runs, numbers, limits)
    raise InputError(f"The paradigm {like.paradigm.name} has no payoffs or offers to search. {side_by_side}")
