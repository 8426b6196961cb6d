"""A symbol for each quantity of a model, made from the name that its author gave it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

from bayes_dl.display.maths import COMMA, GREEK, Maths, letter, lowered, spelled, words
from bayes_dl.display.typesetting.terms import Term

# A quantity: its kind of leaf, and its name.
type Key = tuple[str, str]

# The letters that the field uses for these words, where they are not the initial, or that is often taken.
CUSTOMARY = {
    "choice": ["c", "k"],
    "net": ["x"],
    "outcome": ["x"],
    "rt": ["T"],
    "n_options": ["N"],
    "prediction_error": ["delta"],
    "learning_rate": ["kappa"],
    "action_value": ["Q"],
    "cue_value": ["V"],
}
# Kinds of quantity, in the order in which they take their pick of the letters.
KINDS = ("parameter", "trial", "index", "state", "logit", "column", "named", "condition", "part")
_GREEK_NAME = re.compile(rf"({'|'.join(sorted(GREEK, key=len, reverse=True))})(?![a-z])_?(.*)")
_LETTER_NAME = re.compile(r"([a-z](?![a-z])|[A-Z](?![a-z]{4}))_?(.*)")


class Symbol(NamedTuple):
    """A letter, a Greek letter's name or a whole word, with what belongs to it in the subscript."""

    base: str
    mark: str = ""

    def written(self, subscripts: Sequence[Maths] = (), name: str | None = None) -> Maths:
        """Write it with further subscripts. In plain text it is `name`, if that is given."""
        is_letter = self.base in GREEK or (len(self.base) == 1 and self.base.isascii())
        base = letter(self.base) if is_letter else words(self.base)
        marks = [words(self.mark)] if self.mark else []
        text = name or "_".join(filter(None, self))
        if subscripts:
            text += f"[{COMMA.join(subscripts)}]"
        return spelled(
            lowered(base, COMMA.join([*marks, *subscripts])) if marks or subscripts else base, text
        )


def as_symbol(name: str) -> Symbol | None:
    """Read a name that is a symbol already, such as alpha_pos, betaF, Arew or mu2."""
    if name.isalpha() and name.isupper():
        return Symbol(name)
    found = _GREEK_NAME.fullmatch(name) or _LETTER_NAME.fullmatch(name)
    return Symbol(*found.groups()) if found else None


def _from_words(name: str, *, capital: bool) -> Iterator[Symbol]:
    """Yield symbols for a name in words, the most telling first."""
    first, *rest = re.findall(r"[^\W\d_]+|\d+", name) or ["x"]
    if name.endswith("_error") and name not in CUSTOMARY:
        yield Symbol("delta", first)
    bases = CUSTOMARY.get(name) or CUSTOMARY.get(first) or [first[0].upper() if capital else first[0].lower()]
    # A state has subscripts enough, so it takes a letter alone while one is free.
    if name in CUSTOMARY or (capital and not any(word.isdigit() for word in rest)):
        yield from map(Symbol, bases)
    yield from (Symbol(base, " ".join(rest)) for base in bases)
    for character in [*(word[0] for word in rest), *first[1:]]:
        if character in ascii_lowercase and character not in "aeiout":
            yield Symbol(character.upper() if capital else character)


def _candidates(kind: str, name: str, marks: dict[Key, str]) -> Iterator[Symbol]:
    mark = marks.get((kind, name), "")
    if kind == "logit":
        yield from (Symbol(base, mark) for base in "zy")
    elif kind == "condition":
        yield from (Symbol(base, mark) for base in "uwy")
    elif kind == "part":
        yield from (Symbol(base, mark) for base in "hfqy")
    elif kind == "index":
        yield from map(Symbol, [name, *"jikmnlrs"])
    elif mark:
        # A slope's own name is too long for an equation.
        yield from (Symbol(base, mark) for base in ("gamma", "b"))
    else:
        own = as_symbol(name)
        if own and name not in CUSTOMARY:
            yield own
        if kind != "parameter":
            yield from _from_words(name, capital=kind == "state")
    yield Symbol(name if kind != "part" else "h", mark)
    yield from (Symbol(f"y{number}") for number in count(1))


def symbols_for(terms: Iterable[Term], slopes: Sequence[str]) -> dict[Key, Symbol]:
    """Give every quantity among the terms a symbol of its own. `slopes` names the parameters that are."""
    keys = dict.fromkeys(("parameter" if term[0] == "varying" else term[0], term[1]) for term in terms)
    ordered = [key for kind in KINDS for key in keys if key[0] == kind]
    # Quantities of these kinds share a letter, and are numbered if there are several.
    numbered = [[key for key in ordered if key[0] == kind] for kind in ("logit", "condition", "part")]
    marks = {key: str(n) for group in numbered if len(group) > 1 for n, key in enumerate(group, 1)}
    marks |= {("parameter", name): str(number) for number, name in enumerate(slopes, 1)}
    symbols: dict[Key, Symbol] = {}
    for key in ordered:
        candidates = _candidates(*key, marks)
        symbols[key] = next(symbol for symbol in candidates if _is_free(symbol, key[0], symbols))
    return symbols


def _is_free(symbol: Symbol, kind: str, taken: dict[Key, Symbol]) -> bool:
    """The letter of a parameter or a state serves nothing else, since a mark could be read as an index."""
    for (other_kind, _), other in taken.items():
        is_reserved = other_kind in ("parameter", "state") and other_kind != kind and not other.mark
        # Numbered parts would also be confused with any other use of their letter.
        is_reserved = is_reserved or (kind == "part" and other_kind != kind)
        if other == symbol or (is_reserved and other.base == symbol.base):
            return False
    return True
