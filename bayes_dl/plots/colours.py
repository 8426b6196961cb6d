"""A colour and a marker for each series and model, from colour-blind-safe schemes by Okabe, Ito and Tol."""

import zlib
from collections import Counter
from functools import cache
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


@cache
def _positions() -> dict[str, int]:
    """Number each paradigm's built-in models, under all their names."""
    n_earlier: Counter[str] = Counter()
    positions: dict[str, int] = {}
    for card in built_in_cards():
        positions |= dict.fromkeys((card.name, *card.aliases), n_earlier[card.paradigm])
        n_earlier[card.paradigm] += 1
    return positions


def model_style(model: str) -> dict[str, Any]:
    """Give a model's colour and marker in every figure. They depend on its name alone."""
    is_built_in = model in _positions()
    position = _positions()[model] if is_built_in else zlib.crc32(ascii(str(model)).encode())
    colours = _BUILT_IN if is_built_in else _OTHERS
    return {"color": colours[position % len(colours)], "marker": _MARKERS[position % len(_MARKERS)]}


def model_colour(model: str) -> str:
    """Give a model's colour in every figure. It depends on the name alone, not on the others shown."""
    return str(model_style(model)["color"])


def model_points(model: str) -> dict[str, Any]:
    """Give the style of a model's estimates: its marker in white, which shows on a coloured line."""
    return model_style(model) | {
        "linestyle": "none",
        "markersize": 4.5,
        "mfc": "white",
        "mec": INK,
        "mew": 0.7,
    }
