"""One colour per deck and per model, from the colour-blind-safe schemes of Okabe and Ito and of Paul Tol."""

import zlib

from bayes_dl.data.trials import MAX_DECKS, deck_names
from bayes_dl.errors import unknown
from bayes_dl.modelling.card import built_in_cards

INK, GREY, PALE = "#222222", "#777777", "#cccccc"
# Warm for A and B and cold for C and D, which are the bad and the good decks of the standard tasks.
_DECKS = ("#d55e00", "#e69f00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#000000")
_MARKERS = "os^DvPX<>ph*"
_BUILT_IN = (
    *("#332288", "#88ccee", "#44aa99", "#117733", "#999933", "#ddcc77", "#cc6677", "#882255"),
    *("#aa4499", "#6699cc", "#997700", "#ee99aa", "#004488"),
)
_OTHERS = ("#ee7733", "#0077bb", "#ee3377", "#009988", "#cc3311", "#555555", "#33bbee")


def deck_colour(deck: str) -> str:
    """The colour of deck "A", "B", ... in every figure."""
    return _DECKS[_deck_position(deck) % len(_DECKS)]


def deck_marker(deck: str) -> str:
    return _MARKERS[_deck_position(deck)]


def _deck_position(deck: str) -> int:
    if deck not in (names := deck_names(MAX_DECKS)):
        raise unknown("deck", deck, names)
    return names.index(deck)


def model_colour(model: str) -> str:
    """The colour of a model in every figure. It depends on the name alone, not on the other models shown."""
    built_in = dict(zip((card.name for card in built_in_cards()), _BUILT_IN, strict=False))
    return built_in.get(model) or _OTHERS[zlib.crc32(ascii(str(model)).encode()) % len(_OTHERS)]
