"""One colour per series and per model, from colour-blind-safe schemes by Okabe and Ito and Paul Tol."""

import zlib
from itertools import groupby
from string import ascii_uppercase
from typing import Any

from bayes_dl.errors import unknown
from bayes_dl.modelling.card import built_in_cards

INK = "#222222"
GREY = "#777777"
PALE = "#cccccc"
# In pairs, a warm one and then a cold one, since options A and B are often set against C and D.
_SERIES = ("#d55e00", "#e69f00", "#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#000000")
_GROUPS = ("#444444", "#009988", "#cc3311", "#0077bb", "#ee7733", "#aa3377", "#999933")
_MARKERS = "os^DvPX<>ph*"
_LETTERS = tuple(ascii_uppercase[: len(_MARKERS)])
_MUTED = ("#332288", "#88ccee", "#44aa99", "#117733", "#999933", "#ddcc77", "#cc6677", "#882255", "#aa4499")
_MEDIUM_CONTRAST = ("#6699cc", "#997700", "#ee99aa", "#004488")
_BUILT_IN = _MUTED + _MEDIUM_CONTRAST
_OTHERS = ("#ee7733", "#0077bb", "#ee3377", "#009988", "#cc3311", "#555555", "#33bbee")


def deck_colour(deck: str) -> str:
    """Give the colour of deck "A", "B", ... in every figure."""
    if deck not in _LETTERS:
        raise unknown("deck", deck, _LETTERS)
    return str(series_style(deck, 0)["color"])


def series_style(name: str, position: int) -> dict[str, Any]:
    """A lettered option keeps its look whichever others are shown. Any other series goes by its position."""
    position = _LETTERS.index(name) if name in _LETTERS else position
    return {
        "color": _SERIES[position % len(_SERIES)],
        "marker": _MARKERS[position % len(_MARKERS)],
        "markersize": 4,
    }


def group_style(position: int) -> dict[str, Any]:
    """The first group, which is the reference, is dark grey."""
    return series_style("", position) | {"color": _GROUPS[position % len(_GROUPS)]}


def model_colour(model: str) -> str:
    """Give a model's colour in every figure. It depends on the name alone, not on the others shown."""
    by_paradigm = groupby(built_in_cards(), lambda card: card.paradigm)
    built_in = {
        card.name: colour for _, cards in by_paradigm for card, colour in zip(cards, _BUILT_IN, strict=False)
    }
    return built_in.get(model) or _OTHERS[zlib.crc32(ascii(str(model)).encode()) % len(_OTHERS)]
