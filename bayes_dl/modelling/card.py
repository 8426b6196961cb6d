"""Model cards: small TOML files that name a model's agent or rules, and set its ranges and priors."""

import runpy
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from bs4 import UnicodeDammit

from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.citations import Work, find_works, models_folder

_KEY_TYPES = {
    "name": str,
    "citation": str,
    "references": list,
    "paradigm": str,
    "agent": str,
    "afresh": str,
    "response": str,
    "aliases": list,
    "sets": list,
    "rules": dict,
    "parameters": dict,
}


@dataclass(frozen=True)
class Card:
    """A model is an `agent`, or `rules` by role in running order. `sets` names lists that it is on.

    `paradigm` is the one it was written for. With `afresh = "block"` it forgets everything at each block.
    With `response = "diffusion"` or "race" it also explains its choice's time. `references` are the works to
    cite for it, by key or in full, and `citation` is a source in the author's own words.
    """

    name: str
    path: Path
    agent: str = ""
    rules: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, Any] = field(default_factory=dict)
    paradigm: str = ""
    afresh: str = ""
    response: str = ""
    aliases: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    references: tuple[Work, ...] = ()
    citation: str = ""


def read_text(path: Path) -> str:
    """Read a file in whichever encoding it was saved. PowerShell's > writes UTF-16."""
    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(read_text(path))


def read_card(path: Path) -> Card:
    try:
        entries = read_toml(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the model card {path}: {error}") from None
    for key, value in entries.items():
        if key not in _KEY_TYPES:
            raise unknown(f"key in {path.name},", key, _KEY_TYPES)
        if not isinstance(value, _KEY_TYPES[key]):
            form = {str: "text in quotes", list: "a list", dict: f"a [{key}] table"}[_KEY_TYPES[key]]
            raise InputError(f"In {path.name}, {key} must be {form}.")
    if bool(entries.get("rules")) == bool(entries.get("agent")):
        raise InputError(
            f'{path.name} needs either a [rules] table, with lines such as utility = "PU", or one agent, '
            'such as agent = "mine.py:MyAgent".'
        )
    if entries.get("afresh", "block") != "block":
        raise InputError(f'In {path.name}, afresh can only be "block".')
    lists = {key: tuple(map(str, entries.get(key, ()))) for key in ("aliases", "sets")}
    try:
        references = find_works(entries.get("references", ()))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    return Card(**{"name": path.stem, **entries, **lists, "references": references}, path=path)


@cache
def built_in_cards() -> tuple[Card, ...]:
    cards = map(read_card, models_folder().glob("*/*.toml"))
    return tuple(sorted(cards, key=lambda card: (not card.rules, card.paradigm, not card.sets, card.name)))


def names_in_set(name: str) -> tuple[str, ...]:
    return tuple(card.name for card in built_in_cards() if name in card.sets)


def usual_models(paradigm: str) -> tuple[str, ...]:
    """Return what is fitted unless models are named: a paradigm's cards that are in a set, or else all."""
    cards = [card for card in built_in_cards() if card.paradigm == paradigm]
    in_a_set = [card for card in cards if card.sets]
    return tuple(card.name for card in in_a_set or cards)


@cache
def _cards_by_name() -> dict[str, Card]:
    return {name: card for card in built_in_cards() for name in (card.name, *card.aliases)}


def built_in_name(name: object) -> str | None:
    """Return the built-in name or alias that this is in some letter case, as its card spells it."""
    if not isinstance(name, str):
        return None
    return next((known for known in _cards_by_name() if known.casefold() == name.strip().casefold()), None)


def _own_name(label: str) -> str:
    """Turn an alias into its card's name, also in front of a response such as '+diffusion'."""
    model, plus, response = label.partition("+")
    known = built_in_name(model)
    return f"{_cards_by_name()[known].name}{plus}{response}" if known else label


class ByModel[T](dict[str, T]):
    """A dict by what the user called each model, in which a built-in model's other names find it too."""

    def _label(self, name: Any) -> Any:
        if not isinstance(name, str) or super().__contains__(name):
            return name
        return next((label for label in self if _own_name(label) == _own_name(name)), name)

    def __getitem__(self, name: str) -> T:
        return super().__getitem__(self._label(name))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._label(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(self._label(name), default)


def find_card(name: str | Path) -> Card:
    """Return a built-in card by name or alias in any letter case, or the card at a path."""
    known = _cards_by_name()
    spelled = built_in_name(name)
    if spelled:
        return known[spelled]
    if isinstance(name, Path) or Path(str(name)).suffix.lower() == ".toml":
        return read_card(Path(name))
    raise InputError(
        f"{unknown('model', name, known)} `bayes-dl models` lists all. A path to a .toml card also works, "
        "and so does an agent in a file, as in my_models.py:MyAgent."
    )


def names_a_class(text: str) -> bool:
    """Return whether text has the form 'file.py:ClassName'."""
    return text.rpartition(":")[0].lower().endswith(".py")


def names_in(file: Path) -> dict[str, Any]:
    """Run a user's Python file, and return what it defines."""
    try:
        return runpy.run_path(str(file))
    except Exception as error:
        raise InputError(f"Cannot run {file.name}: {type(error).__name__}: {error}") from error


def find_part[T](part: Any, kind: type[T], folder: Path, built_in: Callable[[], Iterable[ModuleType]]) -> T:
    """Return a rule or agent given as itself, by a built-in's name, or as 'file.py:Name' in the folder."""
    word = kind.__name__.lower()
    if isinstance(part, kind):
        return part
    if isinstance(part, type) and issubclass(part, kind):
        return part()
    if not isinstance(part, str):
        raise InputError(f"Expected a name or a subclass of bayes_dl.{kind.__name__}, not {part!r}.")
    file, _, name = part.rpartition(":")
    namespaces = [names_in(folder / file)] if file else [vars(module) for module in built_in()]
    known: dict[str, type[T]] = {}
    for namespace in namespaces:
        for label, value in namespace.items():
            is_subclass = isinstance(value, type) and issubclass(value, kind) and value is not kind
            if is_subclass and not label.startswith("_"):
                known[label] = value
    if name in known:
        return known[name]()
    for label, value in known.items():
        if label.casefold() == name.casefold():
            return value()
    raise unknown(word, name, known)
