"""Model cards: small TOML files that name a model's rules and set its ranges and priors."""

import runpy
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.rule import Rule

RULE_MODULES = ("utility", "learning", "habits", "choice")
_KEY_TYPES = {"name": str, "aliases": list, "citation": str, "sets": list, "rules": dict, "parameters": dict}


@dataclass(frozen=True)
class Card:
    """`rules` maps each role to a rule's name, in running order. `sets` names lists that it is on."""

    name: str
    path: Path
    rules: Mapping[str, str]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    sets: tuple[str, ...] = ()
    citation: str = ""


def read_card(path: Path) -> Card:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the model card {path}: {error}") from None
    for key, value in entries.items():
        if key not in _KEY_TYPES:
            raise unknown(f"key in {path.name},", key, _KEY_TYPES)
        if not isinstance(value, _KEY_TYPES[key]):
            form = {str: "text in quotes", list: "a list", dict: f"a [{key}] table"}[_KEY_TYPES[key]]
            raise InputError(f"In {path.name}, {key} must be {form}.")
    if not entries.get("rules"):
        raise InputError(f'{path.name} needs a [rules] table, with lines such as utility = "PU".')
    lists = {key: tuple(map(str, entries.get(key, ()))) for key in ("aliases", "sets")}
    return Card(**{"name": path.stem, **entries, **lists}, path=path)


@cache
def built_in_cards() -> tuple[Card, ...]:
    # A wheel carries the cards beside this file; a checkout keeps them where people find them.
    here = Path(__file__).resolve().parent
    folder = here / "_cards" if (here / "_cards").is_dir() else here.parents[1] / "models"
    cards = map(read_card, folder.glob("*/*.toml"))
    return tuple(sorted(cards, key=lambda card: (not card.sets, card.name)))


def names_in_set(name: str) -> tuple[str, ...]:
    return tuple(card.name for card in built_in_cards() if name in card.sets)


def find_card(name: str | Path) -> Card:
    """A built-in card by name or alias in any letter case, or the card at a path."""
    known = {label: card for card in built_in_cards() for label in (card.name, *card.aliases)}
    for label, card in known.items():
        if isinstance(name, str) and label.casefold() == name.strip().casefold():
            return card
    if isinstance(name, Path) or Path(str(name)).suffix.lower() == ".toml":
        return read_card(Path(name))
    raise InputError(f"{unknown('model', name, known)} A path to a .toml card also works.")


def find_rule(rule: str | Rule | type[Rule], folder: Path) -> Rule:
    """A rule given as itself, by a built-in's name, or as 'file.py:ClassName' relative to the folder."""
    if isinstance(rule, Rule):
        return rule
    if isinstance(rule, type) and issubclass(rule, Rule):
        return rule()
    if not isinstance(rule, str):
        raise InputError(f"A rule is a name or a subclass of bayes_dl.Rule, not {rule!r}.")
    file, _, name = rule.rpartition(":")
    if file:
        try:
            namespaces = [runpy.run_path(str(folder / file))]
        except Exception as error:
            raise InputError(f"Cannot run {file}: {type(error).__name__}: {error}") from error
    else:
        namespaces = [vars(import_module(f"bayes_dl.paradigms.gambling.{module}")) for module in RULE_MODULES]
    known = {
        label: value
        for namespace in namespaces
        for label, value in namespace.items()
        if isinstance(value, type) and issubclass(value, Rule) and value is not Rule and label[0] != "_"
    }
    for label, value in known.items():
        if label.casefold() == name.casefold():
            return value()
    raise unknown("rule", name, known)
