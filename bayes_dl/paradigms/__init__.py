"""The built-in paradigms, a file each. Gambling, which has more to it, is a folder.

Each holds how labs' files name its columns, a subclass of `Paradigm` with its checks, tasks and picture, its
instance `PARADIGM`, and its agents. They import only `bayes_dl.authoring`, as a user's paradigm would.
"""

import pkgutil
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.errors import InputError, ResultWarning, unknown
from bayes_dl.modelling.behaviour import Picture
from bayes_dl.modelling.column import Column
from bayes_dl.modelling.paradigm import Paradigm, class_label

DEFAULT = "gambling"


@cache
def agent_modules() -> tuple[ModuleType, ...]:
    """Return the modules beside this one, which hold the built-in paradigms and agents."""
    return tuple(import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__))


@cache
def _built_in() -> dict[str, Paradigm]:
    """A module that has a `PARADIGM` of its own name is found, so a new one needs no entry anywhere."""
    found = {module.__name__.rpartition(".")[2]: vars(module).get("PARADIGM") for module in agent_modules()}
    paradigms = {name: own for name, own in found.items() if own is not None and own.name == name}
    return {DEFAULT: paradigms[DEFAULT], **paradigms}


def paradigm_names() -> tuple[str, ...]:
    """Return the names of the built-in paradigms, the default first."""
    return tuple(_built_in())


def find_paradigm(source: str | Paradigm | None) -> Paradigm:
    """Return a paradigm that is given as itself, or by a built-in's name in any letter case."""
    if isinstance(source, Paradigm):
        return source
    name = DEFAULT if source is None else str(source).strip().casefold().replace("-", "_").replace(" ", "_")
    if name not in _built_in():
        raise InputError(f"{unknown('paradigm', source, _built_in())} A bayes_dl.Paradigm also works.")
    return _built_in()[name]


def rule_modules() -> list[ModuleType]:
    """Return the modules that hold the built-in rules."""
    return [import_module(f"{__name__}.{DEFAULT}.rules")]


def rivals_of(paradigm: Paradigm) -> dict[str, type[Conventions]]:
    """Return the paradigms whose files could be taken for this one's. Whoever writes their own has chosen."""
    built_in = {name: own.conventions or Conventions for name, own in _built_in().items()}
    if paradigm.conventions not in built_in.values():
        return {}
    return {name: kind for name, kind in built_in.items() if kind is not paradigm.conventions}


def paradigm_from_json(stored: Mapping[str, Any]) -> Paradigm:
    """Rebuild a paradigm from `Paradigm.to_json`.

    No code is stored, and none is run. A user's subclass is found again if it has been defined by now.
    Otherwise its nearest ancestor that is defined stands in for it, provided that it scores the same choices.
    """
    agent_modules()  # A class can be found only once its module is imported.
    # A class that was defined twice, as in a notebook, is taken in its later form.
    defined = {class_label(kind): kind for kind in _with_subclasses(Paradigm)}
    wanted = stored["classes"][0]
    kind = next(defined[label] for label in stored["classes"] if label in defined)
    columns = {name: _column(entries) for name, entries in stored["columns"].items()}
    paradigm = kind(stored["name"], columns, afresh=stored.get("afresh"), deadline=stored.get("deadline"))
    advice = f"Define or import the class {wanted} before you open the file."
    same_steps = list(paradigm.step_columns()) == stored["steps"]
    if not same_steps or kind.scores_first_trial != stored["scores_first_trial"]:
        raise InputError(f"The paradigm {paradigm.name} scores its trials in a way of its own. {advice}")
    # The stored titles would mislabel what another class draws.
    if stored["drawn_by"] in defined:
        paradigm = replace(paradigm, picture=Picture(**stored["picture"]))
    if wanted not in defined:
        text = f"The paradigm {paradigm.name} is opened without the methods of its own class. {advice}"
        warnings.warn(text, ResultWarning, stacklevel=2)
    return paradigm


def _with_subclasses(kind: type[Paradigm]) -> Iterator[type[Paradigm]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)


def _column(entries: Mapping[str, Any]) -> Column:
    fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in entries.items()
    }
    return Column(**fields)
