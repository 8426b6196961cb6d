"""Tasks: which cards each deck holds. Built in, described by the user, or recovered from observed trials."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import MAX_DECKS, MAX_TRIALS, Trials, deck_names, runs_of
from bayes_dl.data.units import UNITS, fits
from bayes_dl.errors import InputError, unknown

type TaskSource = str | PathLike[str] | Mapping[str, Any] | Trials | Task

# The schedules of Ahn et al. (2008), in dollars, written as a user's task would be.
BUILT_IN: dict[str, dict[str, Any]] = {
    "igt": {
        "A": {"gain": 1, "loss": [0, 0, 1.5, 0, 3, 0, 2, 0, 2.5, 3.5]},
        "B": {"gain": 1, "loss": [0, 0, 0, 0, 0, 0, 0, 0, 12.5, 0]},
        "C": {"gain": 0.5, "loss": [0, 0, 0.5, 0, 0.75, 0, 0.25, 0, 0.5, 0.5]},
        "D": {"gain": 0.5, "loss": [0, 0, 0, 0, 0, 0, 0, 0, 0, 2.5]},
    },
    "sgt": {
        "A": [1] * 4 + [-5.25],
        "B": [0.5] * 4 + [-3.25],
        "C": [-1] * 4 + [5.25],
        "D": [-0.5] * 4 + [3.25],
    },
}
DEFAULT_TRIALS = 120
SETTINGS = ("name", "n_trials", "shuffle", "scale", "decks")


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A gambling task, as made by `get_task`.

    Attributes:
        n_trials: The length of a run.
        shuffle: Whether each deck's cycle of cards is reshuffled every time it is used up.
        scale: The amount that models take as 1.
    """

    name: str
    # deck, draw, gain, loss. A (deck, draw) with several rows pays one of them at random.
    _cards: pd.DataFrame
    n_trials: int
    shuffle: bool
    scale: float
    _origin: str
    # The trials, counted from 0, before which the decks go back to their first cards.
    _restarts: tuple[int, ...] = ()

    @property
    def decks(self) -> int:
        return int(self._cards["deck"].nunique())

    def to_frame(self) -> pd.DataFrame:
        """One cycle of each deck, unshuffled: deck, draw (from 1), gain, loss."""
        return self._cards.copy()

    @property
    def good_decks(self) -> tuple[str, ...]:
        """The decks that pay more per card than the average deck."""
        # Over all cards seen, so that a late draw which only one person reached carries little weight.
        means = (self._cards["gain"] - self._cards["loss"]).groupby(self._cards["deck"]).mean()
        return tuple(means.index[means > means.mean() + 1e-9 * self.scale])

    def __repr__(self) -> str:
        order = "reshuffled every cycle" if self.shuffle else "in fixed order"
        restarts = ", restarting with each block" * bool(self._restarts)
        return (
            f"{self.name}: {self._origin}; {self.decks} decks {order}{restarts}; {self.n_trials} trials; "
            f"good decks: {', '.join(self.good_decks) or 'none'}"
        )

    @cached_property
    def _layout(self) -> list[tuple[Array, Array, Array]]:
        """For each deck: its (gain, loss) rows, and each draw's first row and number of rows."""
        return [
            (
                rows[["gain", "loss"]].to_numpy(float).T,
                *np.unique(rows["draw"], return_index=True, return_counts=True)[1:],
            )
            for _, rows in self._cards.groupby("deck")
        ]


def deal(task: Task, deals: int, rng: np.random.Generator) -> Array:
    """(gain and loss, deal, deck, draw) in the task's own units. Decks never run out: they wrap round."""
    dealt = np.empty((2, deals, len(task._layout), task.n_trials))
    for deck, (amounts, first, choices) in enumerate(task._layout):
        draws = np.broadcast_to(
            np.arange(len(first)), (deals, math.ceil(task.n_trials / len(first)), len(first))
        )
        draws = (rng.permuted(draws, axis=2) if task.shuffle else draws).reshape(deals, -1)[
            :, : task.n_trials
        ]
        rows = first[draws] + (rng.integers(choices[draws]) if choices.max() > 1 else 0)
        dealt[:, :, deck] = amounts.take(rows, axis=1)
    return dealt


def get_task(
    source: TaskSource,
    *,
    n_trials: int | None = None,
    shuffle: bool | None = None,
    scale: float | None = None,
) -> Task:
    """A task to simulate.

    Args:
        source: "igt" or "sgt" (the paper's: 120 trials, shuffled); the path of a TOML file; the decks as a
            dict, such as `{"A": [1, 1, -5], "B": {"gain": 0.5, "loss": [0, 0, 1]}}`; or observed trials,
            whose schedule is then recovered.
        n_trials: The length of a run.
        shuffle: Reshuffle each deck's cycle whenever it is used up, or keep the order fixed.
        scale: The amount that models take as 1. By default 1 or 100, whichever fits.
    """
    if isinstance(source, Task):
        task = source
    elif isinstance(source, Trials):
        task = _from_trials(source)
    elif isinstance(source, Mapping):
        settings = dict(source) if "decks" in source else {"decks": source}
        task = _described(settings, "custom", "your own schedule", scale)
    elif isinstance(source, str) and source.lower() in BUILT_IN:
        task = _described(
            {"decks": BUILT_IN[source.lower()]}, source.lower(), "the schedule of Ahn et al. (2008)", scale
        )
    elif Path(str(source)).suffix.lower() == ".toml":
        path = Path(source)
        try:
            task = _described(
                tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem, f"from {path.name}", scale
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Task file {path}: {error}") from None
    else:
        raise InputError(f"{unknown('task', source, BUILT_IN)} A .toml file, or observed trials, also work.")
    changes: dict[str, Any] = {"n_trials": n_trials, "shuffle": shuffle, "scale": scale}
    return _checked(replace(task, **{name: value for name, value in changes.items() if value is not None}))


def _checked(task: Task) -> Task:
    if not isinstance(task.n_trials, Integral) or not 2 <= task.n_trials <= MAX_TRIALS:
        raise InputError(f"n_trials must be a whole number from 2 to {MAX_TRIALS:,}, not {task.n_trials!r}.")
    if not isinstance(task.shuffle, bool):
        raise InputError(f"shuffle must be true or false, not {task.shuffle!r}.")
    if not isinstance(task.scale, Real) or not 0 < task.scale < math.inf:
        raise InputError(f"scale must be a positive number, not {task.scale!r}.")
    return task


def _described(settings: Mapping[str, Any], name: str, origin: str, scale: float | None) -> Task:
    for key in settings:
        if key not in SETTINGS:
            raise InputError(f"{unknown('setting', key, SETTINGS)} Decks go under [decks].")
    given = settings.get("decks")
    if not isinstance(given, Mapping) or not 2 <= len(given) <= MAX_DECKS:
        raise InputError(f"A task needs 2 to {MAX_DECKS} decks under [decks], such as A = [1, 1, -5].")
    decks = {str(deck).strip().upper(): cards for deck, cards in given.items()}
    if absent := [deck for deck in deck_names(len(given)) if deck not in decks]:
        raise InputError(
            f"Deck {absent[0]} is missing. Decks are lettered from A; there are {', '.join(map(str, given))}."
        )
    cards = pd.concat([_cycle(deck, decks[deck]) for deck in deck_names(len(decks))], ignore_index=True)
    scale = scale or settings.get("scale") or _unit_of(cards)
    trials, shuffle = settings.get("n_trials", DEFAULT_TRIALS), settings.get("shuffle", True)
    return _checked(Task(str(settings.get("name", name)), cards, trials, shuffle, scale, origin))


def _unit_of(cards: pd.DataFrame) -> float:
    sizes = (cards["gain"] - cards["loss"]).abs()
    median = sizes[sizes > 0].median()
    for unit in UNITS:
        if fits(pd.Series([median]), unit).all():
            return float(unit)
    raise InputError(
        f"The median size of a net payoff is {median:g}, "
        "which is neither dollars (about 1) nor points (about 100). "
        "Give scale: the amount that a typical card pays."
    )


def _cycle(deck: str, cards: Any) -> pd.DataFrame:
    """A list of net amounts, or a table of `gain` and `loss`, each a list or one amount for every card."""
    columns = dict(cards) if isinstance(cards, Mapping) else {"net": cards}
    if isinstance(cards, Mapping) and (not columns or set(columns) - {"gain", "loss"}):
        raise InputError(
            f"Deck {deck} takes gain and loss, or a plain list of net amounts, not {list(columns)}."
        )
    amounts = {}
    for column, values in columns.items():
        listed = list(values) if pd.api.types.is_list_like(values) else [values]
        if not listed:
            raise InputError(f"Deck {deck}, {column}: the cycle is empty. Give at least one card.")
        for card, value in enumerate(listed, 1):
            if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
                raise InputError(f"Deck {deck}, {column}, card {card}: {value!r} is not an amount.")
            if column != "net" and value < 0:
                raise InputError(
                    f"Deck {deck}, {column}, card {card}: write {value!r} as a size, without its sign."
                )
        amounts[column] = np.array(listed, dtype=float)
    if len({len(values) for values in amounts.values()} - {1}) > 1:
        raise InputError(f"Deck {deck} has {len(amounts['gain'])} gains but {len(amounts['loss'])} losses.")
    if "net" in amounts:
        amounts = {"gain": amounts["net"].clip(0), "loss": (-amounts["net"]).clip(0)}
    gain, loss = np.broadcast_arrays(amounts.get("gain", 0.0), amounts.get("loss", 0.0))
    return pd.DataFrame({"deck": deck, "draw": np.arange(len(gain)) + 1, "gain": gain, "loss": loss})


def _from_trials(trials: Trials) -> Task:
    length, played = int(runs_of(trials).lengths.max()), trials.to_frame().dropna(subset="deck")
    if absent := [deck for deck in deck_names(trials.decks) if deck not in set(played["deck"])]:
        raise InputError(f"Nobody chose deck {absent[0]} in {trials.tasks[0]}, so its cards are unknown.")

    def counted(*within: str) -> tuple[pd.DataFrame, float]:
        """The cards by draw number, and the share that differ from the commonest card at their draw."""
        draw = played.groupby(["participant", *within, "deck"], dropna=False).cumcount() + 1
        cards = played.assign(draw=draw)[["deck", "draw", "gain", "loss"]]
        return cards, 1 - cards.value_counts().groupby(["deck", "draw"]).max().sum() / len(cards)

    (cards, varied), restarts = counted(), ()
    if varied > 0 and "block" in played and (by_block := counted("block"))[1] < varied / 2:
        cards, varied = by_block
        longest = played[played["participant"] == played["participant"].value_counts().idxmax()]["block"]
        restarts = tuple(np.flatnonzero(longest.ne(longest.shift()))[1:].tolist())
    origin = "the schedule seen in the data" + (
        ", resampled where people got different cards" if varied > 0 else ""
    )
    cards = (cards if varied > 0 else cards.drop_duplicates()).sort_values(
        list(cards.columns), ignore_index=True
    )
    return Task(trials.tasks[0], cards, max(2, length), False, trials.scale, origin, restarts)
