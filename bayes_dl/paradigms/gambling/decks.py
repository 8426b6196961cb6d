"""Which cards each deck holds, in the built-in tasks and in those that a user lists."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    MAX_OPTIONS,
    Follows,
    InputError,
    Paradigm,
    Schedule,
    TableTask,
    unit_of,
    unknown,
)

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


def deck_names(decks: int) -> tuple[str, ...]:
    return tuple(ascii_uppercase[:decks])


def good_decks(schedule: Schedule, scale: float) -> tuple[str, ...]:
    """Return the decks that pay more per card than the average deck."""
    # Over all cards seen, so that a late draw which only one person reached carries little weight.
    means = schedule.cards.groupby("key")["net"].mean()
    return tuple(np.array(deck_names(len(means)))[means > means.mean() + 1e-9 * scale].tolist())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Decks(TableTask):
    """A `TableTask` in the words of gambling. With `shuffle`, each deck is reshuffled when it is used up."""

    @property
    def decks(self) -> int:
        return self.paradigm.columns["deck"].options

    def to_frame(self) -> pd.DataFrame:
        """Return one cycle of each deck: deck, draw (or trial, if payoffs follow that), gain and loss."""
        cards = self.schedules[0].cards
        position = "trial" if self.schedules[0].follows == Follows.TRIAL else "draw"
        decks = np.array(deck_names(self.decks))[cards["key"]]
        return pd.DataFrame(
            {"deck": decks, position: cards["position"], "gain": cards["gain"], "loss": cards["loss"]}
        )

    @property
    def good_decks(self) -> tuple[str, ...]:
        """The decks that pay more per card than the average deck."""
        return good_decks(self.schedules[0], self.scale)

    def __repr__(self) -> str:
        order = "reshuffled every cycle" if self.shuffle else "in fixed order"
        if self.schedules[0].follows == Follows.DRAW_IN_BLOCK:
            order += ", restarting with each block"
        return (
            f"{self.name}: {self.origin}; {self.decks} decks {order}; {self.n_trials} trials; "
            f"good decks: {', '.join(self.good_decks) or 'none'}"
        )


def decks_in(
    paradigm: Paradigm, settings: Mapping[str, Any], name: str, origin: str, scale: float | None = None
) -> Decks:
    """Make the task whose decks a user has listed, in a dict or under [decks] in a file."""
    for key in settings:
        if key not in SETTINGS:
            raise InputError(f"{unknown('setting', key, SETTINGS)} Decks go under [decks].")
    given = settings.get("decks")
    if not isinstance(given, Mapping) or not 2 <= len(given) <= MAX_OPTIONS:
        raise InputError(f"A task needs 2 to {MAX_OPTIONS} decks under [decks], such as A = [1, 1, -5].")
    decks = {str(deck).strip().upper(): cards for deck, cards in given.items()}
    absent = [deck for deck in deck_names(len(given)) if deck not in decks]
    if absent:
        raise InputError(
            f"Deck {absent[0]} is missing. Decks are lettered from A; there are {', '.join(map(str, given))}."
        )
    cycles = (_cycle(deck, decks[deck]).assign(key=key) for key, deck in enumerate(deck_names(len(decks))))
    cards = pd.concat(cycles, ignore_index=True)[["key", "position", "gain", "loss"]]
    cards["net"] = cards["gain"] - cards["loss"]
    return Decks(
        str(settings.get("name", name)),
        paradigm.with_options(len(decks)),
        settings.get("n_trials", DEFAULT_TRIALS),
        origin,
        scale=scale or settings.get("scale") or unit_of(cards["net"]),
        shuffle=settings.get("shuffle", True),
        schedules=(Schedule(cards, {"choice": len(decks)}),),
    )


def _cycle(deck: str, cards: Any) -> pd.DataFrame:
    """Read a list of net amounts, or a table of `gain` and `loss`, each a list or one amount for all."""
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
    return pd.DataFrame({"position": np.arange(len(gain)) + 1, "gain": gain, "loss": loss})
