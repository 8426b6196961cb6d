"""The options of `read`, checked and handed to the paradigm's conventions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import pandas as pd

from bayes_dl.data.reading.cells import code_of
from bayes_dl.data.reading.conventions import Conventions, conventions_of
from bayes_dl.data.reading.naming import Naming, in_expression, key
from bayes_dl.data.reading.preparation import Preparation
from bayes_dl.data.reading.tables.sources import Table, single_table
from bayes_dl.data.times import SECONDS_IN, checked_unit, unit_in_name
from bayes_dl.errors import InputError, is_whole, listing, unknown
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.paradigm import MAX_OPTIONS, Paradigm

# The options that only some paradigms take. Those of the first kind are tables.
_TABLE_SETTINGS = ("cards", "offers")
_OTHER_SETTINGS = ("delay_unit",)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `read`, as the user gave them. `read` says what each means."""

    paradigm: str | Paradigm | None = None
    columns: Mapping[str, str | int | None] | None = None
    rows: str | None = None
    derive: Mapping[str, str] | None = None
    pattern: str | None = None
    scale: float | None = None
    decks: int | None = None
    options: Any = None
    missing: object = None
    label: str = "task"
    covariates: Table | None = None
    shown: Any = None
    decimal: str | None = None
    cards: Table | None = None
    offers: Table | None = None
    delay_unit: str | None = None
    time_unit: str | None = None
    deadline: float | None = None
    accept: str | Sequence[str] | None = None

    @property
    def accepted(self) -> list[str]:
        """The codes in `accept`."""
        texts = [self.accept] if isinstance(self.accept, str) else self.accept or []
        if not pd.api.types.is_list_like(texts):
            raise InputError(f"accept (--accept) takes the codes that a refusal names, not {self.accept!r}.")
        return [code.strip() for text in texts for code in str(text).split(",") if code.strip()]

    @property
    def for_files(self) -> list[str]:
        """The names of the options given that mean something only while a file is read."""
        given = [option.name for option in fields(self) if getattr(self, option.name) is not None]
        return [name for name in given if name != "accept" and (name != "label" or self.label != "task")]

    @property
    def other_tables(self) -> list[Table | None]:
        return [self.covariates, *(getattr(self, name) for name in _TABLE_SETTINGS)]

    def applied_to(self, paradigm: Paradigm, *, is_as_declared: bool) -> tuple[Conventions, Preparation]:
        """Start one reading.

        Args:
            is_as_declared: Whether the user gave the paradigm itself, and so its number of options.
        """
        paradigm = _showing(paradigm, self.shown)
        if self.deadline is not None:
            paradigm = replace(paradigm, deadline=self.deadline)
        columns, derive = _with_time_derived(paradigm, self.columns, self.derive, self.time_unit)
        conventions = conventions_of(paradigm, columns)
        _set_labels(conventions, self.options)
        if not _set_count(conventions, self.decks, self.options) and not is_as_declared:
            conventions.leave_count_open()
        conventions.missing, by_column = _missing_codes(self.missing)
        preparation = Preparation(
            conventions.naming, rows=self.rows, derive=derive, pattern=self.pattern, missing=by_column
        )
        conventions.naming = preparation.naming
        conventions.missing_in = preparation.missing_in
        for name in (*_TABLE_SETTINGS, *_OTHER_SETTINGS):
            value = getattr(self, name)
            if value is None:
                continue
            if name not in conventions.takes:
                flag = name.replace("_", "-")
                raise InputError(
                    f"The paradigm {paradigm.name} has no use for {name} (--{flag}). Leave it out."
                )
            conventions.settings[name] = (
                single_table(value, Naming(), name) if name in _TABLE_SETTINGS else value
            )
        return conventions, preparation

    def checked_scale(self, paradigm: Paradigm) -> float | None:
        scale = self.scale
        if scale is None:
            return None
        if not isinstance(scale, Real) or isinstance(scale, bool) or not 0 < float(scale) < math.inf:
            raise InputError(
                f"scale (--scale) must be a positive number, such as 100 for points, not {scale!r}."
            )
        if scale != 1 and not any(column.amount for column in paradigm.columns.values()):
            raise InputError(
                f"The paradigm {paradigm.name} has no amounts to scale. Leave scale (--scale) out."
            )
        return float(scale)

    def checked_time_unit(self) -> str | None:
        return None if self.time_unit is None else checked_unit(self.time_unit)

    def checked_decimal(self) -> str | None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal (--decimal) must be '.' or ',', not {self.decimal!r}.")
        return self.decimal

    def checked_label(self, naming: Naming, *, has_labels: bool) -> str:
        """Give what the files' labels are: the name of a role, or of a covariate."""
        name = self.label.strip() if isinstance(self.label, str) else ""
        if key(name) in ("task", "session", "participant"):
            name = key(name)
        elif not name or naming.role_called(name):
            raise InputError(
                "label (--label) must be task, session, participant or a covariate such as group, not "
                f"{self.label!r}."
            )
        if name != "task" and not has_labels:
            raise InputError(
                "label (--label) says what the files' labels are, but they have none. Label them, as in "
                "{'control': 'a.csv', 'patient': 'b.csv'} (control=a.csv patient=b.csv)."
            )
        return name


def _showing(paradigm: Paradigm, shown: Any) -> Paradigm:
    if shown is None:
        return paradigm
    if not isinstance(shown, str | Sequence | Mapping):
        raise InputError(f"shown (--shown) is a list of columns, or a dict of their labels, not {shown!r}.")
    if not isinstance(shown, Mapping):
        shown = dict.fromkeys([shown] if isinstance(shown, str) else shown)
    return paradigm.showing({name: Paradigm.shown(labels) for name, labels in shown.items()})


def _with_time_derived(paradigm: Paradigm, columns: Any, derive: Any, unit: str | None) -> tuple[Any, Any]:
    """Any paradigm takes a column for `rt`. Where that is no role, it becomes a derived column."""
    if TIME in paradigm.columns or not isinstance(columns, Mapping) or not isinstance(derive, Mapping | None):
        return columns, derive
    others = {role: name for role, name in columns.items() if key(str(role)) != TIME or name is None}
    named = [str(name).strip() for role, name in columns.items() if role not in others]
    if not named or named[0] == TIME:
        return others, derive
    # The name may give the unit, which the new column would lose.
    seconds = 1 if unit else SECONDS_IN[unit_in_name(named[0]) or "s"]
    expression = in_expression(named[0]) + ("" if seconds == 1 else f" * {seconds:g}")
    return others, {TIME: expression, **(derive or {})}


def _is_list(value: object) -> bool:
    return bool(pd.api.types.is_list_like(value, allow_sets=False)) and not isinstance(value, Mapping)


def _set_labels(conventions: Conventions, options: Any) -> None:
    """Take the file's labels: for each column, and each of its values in order, a list of spellings."""
    if options is None or is_whole(options):
        return
    choice = conventions.naming.choice
    columns = conventions.paradigm.columns
    labelled = [name for name, column in columns.items() if column.labels]
    for name, labels in (options if isinstance(options, Mapping) else {choice: options}).items():
        if name not in labelled:
            raise unknown("column of labels for options (--options),", name, labelled)
        groups = []
        if _is_list(labels):
            groups = [list(map(str, item if pd.api.types.is_list_like(item) else [item])) for item in labels]
        codes = [set(map(code_of, group)) for group in groups]
        if len(groups) < 2 or not all(groups) or len(set().union(*codes)) < sum(map(len, codes)):
            raise InputError(f"options (--options) must list two or more different labels, not {labels!r}.")
        sets_count = name == choice and conventions.count_option
        if len(groups) not in conventions.option_count(name) and not sets_count:
            raise InputError(
                f"options (--options) lists {len(groups)} labels for {name}, which needs one for each of "
                f"{listing(columns[name].labels or ())}. Several labels for one go in a list of their own, "
                "as in [['a', 'b'], ['c', 'd']] (--options 'a|b,c|d')."
            )
        conventions.options = {**conventions.options, name: groups}


def _set_count(conventions: Conventions, decks: Any, options: Any) -> bool:
    """Take the number of options of the first choice. Returns whether it was given."""
    choice = conventions.naming.choice
    counts = {} if decks is None else {"decks": decks}
    if is_whole(options):
        counts["options"] = options
    elif choice in conventions.options:
        counts["options"] = len(conventions.options[choice])
    for name, n in counts.items():
        if not (is_whole(n) and 2 <= int(n) <= MAX_OPTIONS):
            raise InputError(f"{name} (--{name}) must be a whole number from 2 to {MAX_OPTIONS}, not {n!r}.")
        if n != counts.get("decks", n):
            raise InputError("decks and options give different numbers of options. Leave decks out.")
        if conventions.count_option:
            conventions.paradigm = conventions.paradigm.with_options(int(n))
        elif n != conventions.paradigm.columns[choice].options:
            raise InputError(f"The paradigm {conventions.paradigm.name} fixes its options. Leave {name} out.")
    return bool(counts)


def _missing_codes(missing: object) -> tuple[frozenset[object], dict[str, frozenset[object]]]:
    """Give the codes for every choice, and those for one column alone. A list may mix codes and dicts."""

    def items_of(value: Any) -> list[Any]:
        return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]

    everywhere: set[object] = set()
    by_column: dict[str, frozenset[object]] = {}
    for item in items_of(missing):
        if isinstance(item, Mapping):
            for name, codes in item.items():
                by_column[str(name).strip()] = frozenset(code_of(str(code)) for code in items_of(codes))
        elif item is not None:
            everywhere.add(code_of(str(item)))
    return frozenset(everywhere), by_column
