"""The parts that a search chooses from, the models that they make, and a model's card."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from bayes_dl.engine.definition import Definition, from_rules
from bayes_dl.errors import InputError
from bayes_dl.modelling.card import find_part
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.prior import Prior
from bayes_dl.modelling.rule import Rule
from bayes_dl.paradigms import rule_modules

# Where a card looks for a user's rule that is in no file of its own.
RULES_FILE = "my_rules.py"


@dataclass(frozen=True, eq=False)
class Part:
    """A rule as a search uses it.

    Attributes:
        role: A model has at most one part for each.
        parameters: The rule's, with any changes that the first model makes to their ranges and priors.
        file: The file that holds a user's rule, if it is known.
    """

    rule: Rule
    role: str
    parameters: Mapping[str, Parameter]
    file: Path | None = None

    @classmethod
    def of(cls, source: Any, folder: Path = Path(), role: str = "") -> "Part":
        """Find a rule as a card does. `role` serves one that names none, and otherwise its name does."""
        rule = find_part(source, Rule, folder, rule_modules)
        if isinstance(source, str):
            file_name = source.rpartition(":")[0]
            file = (folder / file_name).resolve() if file_name else None
        else:
            file = _file_of(rule)
        return cls(rule, rule.role or role or type(rule).__name__.lower(), rule.parameters, file)

    @property
    def name(self) -> str:
        return type(self.rule).__name__

    @property
    def title(self) -> str:
        return self.rule.title or self.name

    @property
    def is_built_in(self) -> bool:
        return any(vars(module).get(self.name) is type(self.rule) for module in rule_modules())


def _file_of(rule: Rule) -> Path | None:
    """Return the file from which a card could make the same rule. Running a script again would not do."""
    kind = type(rule)
    module = sys.modules.get(kind.__module__)
    if kind.__module__ == "__main__" or vars(rule) or getattr(module, kind.__name__, None) is not kind:
        return None
    file = getattr(module, "__file__", None)
    return Path(file).resolve() if file else None


# A model's parts, in running order.
type Recipe = tuple[Part, ...]


def name_of(recipe: Recipe) -> str:
    return "-".join(part.name for part in recipe)


def size_of(recipe: Recipe) -> int:
    """Count the parameters that are estimated."""
    return sum(parameter.fixed is None for part in recipe for parameter in part.parameters.values())


def bulk_of(recipe: Recipe) -> tuple[int, int]:
    """Order models from simple to complex: by their parameters, and then by their parts."""
    return size_of(recipe), len(recipe)


def without(recipe: Recipe, part: Part) -> Recipe:
    return tuple(other for other in recipe if other is not part)


def traced(recipe: Recipe, paradigm: str) -> Definition:
    """Make the model of these parts, or raise an InputError that says why they do not fit together."""
    definition = from_rules({part.role: part.rule for part in recipe})
    declared = {name: parameter for part in recipe for name, parameter in part.parameters.items()}
    return replace(definition, declared=declared, paradigm=paradigm).with_priors(None)


class Library:
    """Parts in running order. Those of a user run where the others of their role do, or else last.

    Args:
        start: The first model. Its parts are in the library too, in place of any with the same name.
        paradigm: What the models are said to be written for.
    """

    def __init__(self, listed: Sequence[Part], own: Sequence[Part], start: Recipe, paradigm: str) -> None:
        self.start = start
        self.paradigm = paradigm
        self.parts = list(listed)
        for part in own:
            self._insert(part)
        for part in start:
            twins = [other for other in self.parts if other.name == part.name and other.role == part.role]
            if twins:
                self.parts[self.parts.index(twins[0])] = part
            else:
                self._insert(part)
        self._definitions: dict[Recipe, Definition | None] = {}
        _check_distinct(self.parts, start)

    def _insert(self, part: Part) -> None:
        alike = [position for position, other in enumerate(self.parts) if other.role == part.role]
        self.parts.insert(alike[-1] + 1 if alike else len(self.parts), part)

    def with_part(self, recipe: Recipe, part: Part) -> Recipe:
        """Add a part, in place of any that has its role."""
        others = [other for other in recipe if other.role != part.role]
        earlier = self.parts[: self.parts.index(part)]
        place = max((position + 1 for position, other in enumerate(others) if other in earlier), default=0)
        return (*others[:place], part, *others[place:])

    def definition(self, recipe: Recipe) -> Definition | None:
        """Return the model, or None if its parts do not fit together, as when one needs a utility."""
        if recipe not in self._definitions:
            try:
                self._definitions[recipe] = traced(recipe, self.paradigm)
            except InputError:
                self._definitions[recipe] = None
        return self._definitions[recipe]

    def neighbours(self, recipe: Recipe) -> list[Recipe]:
        """Return the models that add, drop or swap one part."""
        added = [self.with_part(recipe, part) for part in self.parts if part not in recipe]
        dropped = [without(recipe, part) for part in recipe]
        return self._whole([*added, *dropped])

    def lacking(self, recipe: Recipe, part: Part) -> list[Recipe]:
        """Return the model without this part. If it needs one in that role, return those with another.

        If no other will do, the parts that need this one go with it.
        """
        rivals = [other for other in self.parts if other.role == part.role and other is not part]
        dropped = self._whole([without(recipe, part)])
        swapped = dropped or self._whole(self.with_part(recipe, other) for other in rivals)
        if swapped:
            return swapped
        position = recipe.index(part)
        kept = recipe[:position]
        for later in recipe[position + 1 :]:
            if self.definition((*kept, later)) is not None:
                kept = (*kept, later)
        return self._whole([kept])

    def first_with(self, part: Part) -> Definition:
        """Return the first model with this part, and with one other if it needs that, or say why not."""
        starts = [self.start, *(self.with_part(self.start, other) for other in self.parts)]
        fitting = (self.definition(self.with_part(start, part)) for start in starts)
        return next(filter(None, fitting), None) or traced(self.with_part(self.start, part), self.paradigm)

    def _whole(self, recipes: Iterable[Recipe]) -> list[Recipe]:
        return [recipe for recipe in recipes if self.definition(recipe) is not None]


def _check_distinct(parts: Sequence[Part], start: Recipe) -> None:
    names = [part.name for part in parts]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two of the parts are called {name}. Give each once, or rename your class.")
    roles = [part.role for part in start]
    for role in roles:
        if roles.count(role) > 1:
            raise InputError(f"The first model has two parts in the role {role!r}. Keep one.")


def card_text(recipe: Recipe, name: str, paradigm: str, citation: str, folder: Path) -> str:
    """Write the card of a model, for a file in this folder."""
    head = {"name": name, "paradigm": paradigm} if paradigm else {"name": name}
    head["citation"] = citation
    rules = {part.role: _rule_in_card(part, folder) for part in recipe}
    changes = {
        key: dict(_settings(parameter, part.rule.parameters[key]))
        for part in recipe
        for key, parameter in part.parameters.items()
        if parameter != part.rule.parameters[key]
    }
    return tomli_w.dumps({**head, "rules": rules, **({"parameters": changes} if changes else {})})


def _rule_in_card(part: Part, folder: Path) -> str:
    if part.is_built_in:
        return part.name
    if part.file is None:
        return f"{RULES_FILE}:{part.name}"
    folder = folder.resolve()
    # On Windows, no relative path leads to another drive.
    file = Path(os.path.relpath(part.file, folder)) if part.file.drive == folder.drive else part.file
    return f"{file.as_posix()}:{part.name}"


def _settings(parameter: Parameter, usual: Parameter) -> Iterator[tuple[str, Any]]:
    """Give the settings of a parameter that differ from its rule's."""
    for key in ("meaning", "range", "scale", "link", "mu", "sigma", "sigma_family", "effect", "fixed"):
        value = getattr(parameter, key)
        if value != getattr(usual, key):
            yield key, str(value) if isinstance(value, Prior) else value
