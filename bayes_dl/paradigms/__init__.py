"""The built-in paradigms, a folder each: its columns, reading, tasks, models and behaviour."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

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
