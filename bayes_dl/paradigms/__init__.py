"""The built-in paradigms, a folder each.

A folder has `paradigm.py` (its columns and its picture of behaviour), `reading.py` (how labs' files name
them), `tasks.py` (its schedules), and `agents.py` or `rules/` (its models).
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from types import ModuleType

from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.paradigm import Paradigm

DEFAULT = "gambling"


@cache
def paradigm_names() -> tuple[str, ...]:
    """The folders are the only list of paradigms."""
    names = (module.name for module in iter_modules(__path__) if module.ispkg)
    return tuple(sorted(names, key=lambda name: (name != DEFAULT, name)))


def find_paradigm(source: str | Paradigm | None) -> Paradigm:
    """A paradigm given as itself, or by a built-in's name in any letter case."""
    if isinstance(source, Paradigm):
        return source
    name = DEFAULT if source is None else str(source).strip().casefold().replace("-", "_").replace(" ", "_")
    if name not in paradigm_names():
        raise InputError(f"{unknown('paradigm', source, paradigm_names())} A bayes_dl.Paradigm also works.")
    paradigm: Paradigm = import_module(f"{__name__}.{name}.paradigm").PARADIGM
    return paradigm


def is_built_in(paradigm: Paradigm) -> bool:
    """A user's own paradigm may well have a built-in's name."""
    return type(paradigm).__module__.startswith(f"{__name__}.")


def is_default(paradigm: Paradigm) -> bool:
    return is_built_in(paradigm) and paradigm.name == DEFAULT


def part_of(paradigm: Paradigm, part: str) -> ModuleType | None:
    """A module in a built-in paradigm's folder, if there is one of that name."""
    name = f"{__name__}.{paradigm.name}.{part}"
    return import_module(name) if is_built_in(paradigm) and find_spec(name) else None


def all_parts(part: str) -> list[ModuleType]:
    return [module for name in paradigm_names() if (module := part_of(find_paradigm(name), part))]
