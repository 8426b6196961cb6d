"""`read`, `describe` and `fetch`: the user's options, checked and handed to the reader."""

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.data import fetch as public
from bayes_dl.data.checks import accepting, checked, refuse_contradictions
from bayes_dl.data.description import Description
from bayes_dl.data.exclusion import without
from bayes_dl.data.reading import read_trials
from bayes_dl.data.reading.cells import code_of
from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.naming import Naming, key
from bayes_dl.data.reading.tables.sources import Source, Table, single_table
from bayes_dl.data.text import printable
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, ResultWarning, Severity, listing, unknown
from bayes_dl.modelling.card import names_in
from bayes_dl.modelling.paradigm import MAX_OPTIONS, Paradigm
from bayes_dl.paradigms import find_paradigm
from bayes_dl.paradigms.conventions import conventions_of, rivals_of

type Labels = Sequence[str | float]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `read`, as the user gave them."""

    paradigm: str | Paradigm | None = None
    columns: Mapping[str, str | int | None] | None = None
    scale: float | None = None
    decks: int | None = None
    options: Any = None
    missing: object = None
    label: str = "task"
    covariates: Table | None = None
    shown: Any = None
    cards: Table | None = None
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
        """The names of those given that only mean something while a file is read."""
        given = [option for option in fields(self) if getattr(self, option.name) is not None]
        changed = [option.name for option in given if option.name != "label" or self.label != option.default]
        return [name for name in changed if name != "accept"]


def read(
    source: Source,
    *,
    paradigm: str | Paradigm | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    scale: float | None = None,
    decks: int | None = None,
    options: int | Labels | Mapping[str, Labels] | None = None,
    missing: object = None,
    label: str = "task",
    covariates: Table | None = None,
    shown: Sequence[str] | Mapping[str, Labels | None] | None = None,
    cards: Table | None = None,
    accept: str | Sequence[str] | None = None,
) -> Trials:
    """Read and check trials. `trials.notes` says how they were read, and `trials.warnings` what is odd.

    Args:
        source: A file, a folder, a DataFrame, a list of those, or a dict from labels to any of those.
        paradigm: The kind of task, by name ("gambling" by default), or a `Paradigm` of your own, as
            itself or as "mine.py:NAME".
        columns: Role -> column, where names are unknown or ambiguous. A column is a name, a position from 1,
            several names joined by "+", or None if no column has the role. The roles are participant, task,
            session, block, afresh, trial, and the paradigm's columns.
        scale: What amounts are divided by. By default 1, or 100 for gambling and play or pass in points.
        decks: The number of decks or arms, from 2 to 12. By default 4 decks, or the highest arm chosen.
        options: The file's labels for the first choice, in order, or their number; or labels by column.
        missing: The code, or codes, of a missed choice. Empty cells and negative codes always are. With "NA",
            a trial that lacks any other value counts as missed too.
        label: What a dict's labels are: "task", "session", "participant", or a covariate such as "group".
        covariates: A second table, with a row for each participant.
        shown: Further columns for models to read on each trial: names, or name -> labels (None for numbers).
        cards: For card sorting, an answer sheet with another order of cards than the standard one.
        accept: The codes of refusals and warnings to overrule, where the data are right as they are.

    Raises:
        InputError: The input is damaged or could mean two things. The message says where, and what to do.
    """
    keywords = {name: value for name, value in locals().items() if name != "source"}
    if isinstance(source, Trials):
        raise InputError(
            "These trials are already read. To read them in another way, give trials.to_frame()."
        )
    trials = describe(source, **keywords).trials
    overruled = ReadOptions(accept=accept).accepted
    for issue in trials.issues:
        if issue.severity != Severity.NOTE and issue.code not in overruled:
            warnings.warn(str(issue), ResultWarning, stacklevel=2)
    return trials


def describe(source: Source | Trials, *, exclude: Any = None, **keywords: Any) -> Description:
    """Describe trials, or anything that `read` accepts, with `read`'s options, less those in `exclude`."""
    options = ReadOptions(**keywords)
    trials = unchecked(source, options)
    if exclude is not None:
        (trials,) = without([trials], exclude)
    description = described(trials, options.accepted, refuses=not isinstance(source, Trials))
    found = [issue.code for issue in description.trials.issues]
    for code in options.accepted:
        if code not in found:
            raise InputError(printable(f"accept (--accept) has no effect. {unknown('issue', code, found)}"))
    return description


def unchecked(source: Source | Trials, options: ReadOptions) -> Trials:
    """Read trials, but leave the checks until it is known who is excluded."""
    if isinstance(source, Trials):
        if options.for_files:
            raise InputError(
                f"The trials are already read, so {listing(options.for_files)} cannot apply. Give it to read."
            )
        return source
    try:
        paradigm = _from_file(options.paradigm)
        chosen = find_paradigm(paradigm)
        conventions = conventions_of(_showing(chosen, options.shown), options.columns)
        if not _set_options(conventions, options.decks, options.options) and not isinstance(
            paradigm, Paradigm
        ):
            conventions.leave_count_open()
        missing = options.missing
        codes = missing if isinstance(missing, list | tuple | set | frozenset) else [missing]
        conventions.missing = frozenset(code_of(str(code)) for code in codes if code is not None)
        if options.cards is not None:
            if not conventions.takes_cards:
                raise InputError(f"cards (--cards) is for card sorting, and not for {chosen.name}.")
            conventions.cards = single_table(options.cards, Naming(), "cards")
        meaning = _label(options.label, conventions.naming)
        scale = _scale(options.scale)
        return read_trials(source, conventions, rivals_of(chosen), meaning, scale, options.covariates)
    except InputError as error:
        raise InputError(printable(error)) from None


def described(trials: Trials, accepted: Collection[str], *, refuses: bool) -> Description:
    """Check trials. Those that were simulated, or read before, are not refused for what is found now."""
    conventions = conventions_of(trials.paradigm)
    trials = accepting(checked(trials, conventions), accepted)
    if refuses:
        refuse_contradictions(trials._findings)
    errors = {issue.code for issue in trials.issues if issue.severity == Severity.ERROR}
    return Description(accepting(trials, errors), conventions)


def fetch(name: str, *, folder: str | PathLike[str] | None = None) -> Trials:
    """The trials of a public data set, downloaded unless they are already there. Prints the citation.

    Args:
        name: "ahn2014" (covariate `group`) or "steingroever2015" (covariate `study`).
        folder: The files are kept in `folder/name`. By default, in the user's cache.
    """
    place = public.download(name, folder=folder)
    data_set = public.DATA_SETS[place.name]
    print(public.credit(place.name))
    if data_set.groups:
        return read({group: place / file for group, file in data_set.groups.items()}, label="group")
    return read([place / file for file in sorted(data_set.files, key=lambda file: (len(file), file))])


def python_file_of(paradigm: object) -> tuple[str, str] | None:
    """Split "mine.py:NAME" into the file and the name. None for a paradigm that is given otherwise."""
    file, _, name = str(paradigm).rpartition(":")
    return (file, name) if isinstance(paradigm, str) and file.lower().endswith(".py") else None


def _from_file(paradigm: str | Paradigm | None) -> str | Paradigm | None:
    own = python_file_of(paradigm)
    if own is None:
        return paradigm
    file, name = own
    known = {label: value for label, value in names_in(Path(file)).items() if isinstance(value, Paradigm)}
    if name not in known:
        raise unknown(f"paradigm in {file},", name, known)
    return known[name]


def _showing(paradigm: Paradigm, shown: Any) -> Paradigm:
    if shown is None:
        return paradigm
    if not isinstance(shown, str | Sequence | Mapping):
        raise InputError(f"shown (--shown) is a list of columns, or a dict of their labels, not {shown!r}.")
    if not isinstance(shown, Mapping):
        shown = dict.fromkeys([shown] if isinstance(shown, str) else shown)
    return paradigm._showing({name: Paradigm.shown(labels) for name, labels in shown.items()})


def _set_options(conventions: Conventions, decks: object, options: Any) -> bool:
    """Take the file's labels and the number of options. Returns whether that number was given."""
    choice, columns = conventions.naming.choice, conventions.paradigm.columns
    counts: dict[str, Any] = {"decks": decks}
    if isinstance(options, Integral):
        counts["options"], options = options, None
    given = options if isinstance(options, Mapping) else {} if options is None else {choice: options}
    labelled = [name for name, column in columns.items() if column.labels]
    for name, labels in given.items():
        if name not in labelled:
            raise unknown("column of labels for options (--options),", name, labelled)
        texts = [str(text) for text in labels] if pd.api.types.is_list_like(labels, allow_sets=False) else []
        if len(set(map(code_of, texts))) < max(2, len(texts)):
            raise InputError(f"options (--options) must list two or more different labels, not {labels!r}.")
        if len(texts) != columns[name].options and not (name == choice and conventions.count_option):
            raise InputError(
                f"options (--options) lists {len(texts)} labels for {name}, which needs one for each of "
                f"{listing(columns[name].labels or ())}."
            )
        conventions.options = {**conventions.options, name: texts}
    if choice in given:
        counts["options"] = len(given[choice])
    counts = {name: n for name, n in counts.items() if n is not None}
    for name, n in counts.items():
        if not (isinstance(n, Integral) and 2 <= int(n) <= MAX_OPTIONS):
            raise InputError(f"{name} (--{name}) must be a whole number from 2 to {MAX_OPTIONS}, not {n!r}.")
        if n != counts.get("decks", n):
            raise InputError("decks and options give different numbers of options. Leave decks out.")
        if conventions.count_option:
            conventions.paradigm = conventions.paradigm._with_options(int(n))
        elif n != columns[choice].options:
            raise InputError(f"The paradigm {conventions.paradigm.name} fixes its options. Leave {name} out.")
    return bool(counts)


def _scale(scale: object) -> float | None:
    if scale is None:
        return None
    if not isinstance(scale, Real) or isinstance(scale, bool) or not 0 < float(scale) < math.inf:
        raise InputError(f"scale (--scale) must be a positive number, such as 100 for points, not {scale!r}.")
    return float(scale)


def _label(label: object, naming: Naming) -> str:
    name = label.strip() if isinstance(label, str) else ""
    if key(name) in ("task", "session", "participant"):
        return key(name)
    if not name or key(name) in map(key, naming.roles):
        raise InputError(
            f"label (--label) must be task, session, participant or a covariate such as group, not {label!r}."
        )
    return name
