"""Find how a paradigm's files are written: a built-in's `reading.py` says, and any other has the defaults."""

from collections.abc import Mapping
from importlib import import_module

from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.naming import Naming
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.paradigms import find_paradigm, paradigm_names


def conventions_of(paradigm: Paradigm, columns: Mapping[str, object] | None = None) -> Conventions:
    """`columns` is the user's option of that name."""
    kind = _built_in(paradigm.name) if _is_built_in(paradigm) else Conventions
    if paradigm.afresh and isinstance(columns, Mapping | None):
        columns = {"afresh": paradigm.afresh, **(columns or {})}
    names = dict.fromkeys(paradigm.columns, "") | dict(kind.names)
    return kind(paradigm, Naming.of(names, paradigm._choices[0], columns))


def rivals_of(paradigm: Paradigm) -> dict[str, type[Conventions]]:
    """The paradigms whose files could be taken for this one's. Whoever writes their own has chosen."""
    names = paradigm_names() if _is_built_in(paradigm) else ()
    return {name: _built_in(name) for name in names if name != paradigm.name}


def _built_in(name: str) -> type[Conventions]:
    kind: type[Conventions] = import_module(f"bayes_dl.paradigms.{name}.reading").Reading
    return kind


def _is_built_in(paradigm: Paradigm) -> bool:
    """A user's own may share a built-in's name. The built-in may differ in its options and what is shown."""
    if paradigm.name not in paradigm_names():
        return False
    built_in = find_paradigm(paradigm.name)
    if options := paradigm.columns[paradigm._choices[0]].options:
        built_in = built_in._with_options(options) if _built_in(paradigm.name).count_option else built_in
    return all(paradigm.columns.get(name) == column for name, column in built_in.columns.items())
