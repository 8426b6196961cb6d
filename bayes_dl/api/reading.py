"""`read`, `describe` and `fetch`: the user's options, checked and handed to the reader."""

import math
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.data import fetch as public
from bayes_dl.data.description import Description, without
from bayes_dl.data.reading import read_trials
from bayes_dl.data.reading.cells import code_of
from bayes_dl.data.reading.conventions import Conventions
from bayes_dl.data.reading.file_checks import doubts
from bayes_dl.data.reading.naming import Naming, key
from bayes_dl.data.reading.tables.sources import Source, Table, single_table
from bayes_dl.data.text import printable
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, ResultWarning, listing, unknown
from bayes_dl.modelling.card import names_in
from bayes_dl.modelling.paradigm import MAX_OPTIONS, Paradigm
from bayes_dl.paradigms import find_paradigm
from bayes_dl.paradigms.conventions import conventions_of, rivals_of

type Labels = Sequence[str | float]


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
) -> Trials:
    """Read and check trials. `trials.notes` says how they were read.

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

    Raises:
        InputError: The input is damaged or could mean two things. The message says where, and what to do.
    """
    try:
        paradigm = _from_file(paradigm)
        chosen = find_paradigm(paradigm)
        conventions = conventions_of(_showing(chosen, shown), columns)
        if not _set_options(conventions, decks, options) and not isinstance(paradigm, Paradigm):
            conventions.leave_count_open()
        codes = missing if isinstance(missing, list | tuple | set | frozenset) else [missing]
        conventions.missing = frozenset(code_of(str(code)) for code in codes if code is not None)
        if cards is not None:
            if not conventions.takes_cards:
                raise InputError(f"cards (--cards) is for card sorting, and not for {chosen.name}.")
            conventions.cards = single_table(cards, Naming(), "cards")
        meaning, scale = _label(label, conventions.naming), _scale(scale)
        trials = read_trials(source, conventions, rivals_of(chosen), meaning, scale, covariates)
    except InputError as error:
        raise InputError(printable(error)) from None
    for text in trials.warnings:
        warnings.warn(text, ResultWarning, stacklevel=2)
    return trials


def describe(source: Source | Trials, *, exclude: Any = None, **options: Any) -> Description:
    """Describe trials, or anything that `read` accepts, with `read`'s options, less the ids in `exclude`."""
    if not isinstance(source, Trials):
        # What `read` warns of is in the description.
        with warnings.catch_warnings(action="ignore", category=ResultWarning):
            source = read(source, **options)
    elif given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"The trials are already read, so {listing(given)} cannot apply. Give it to read.")
    trials = source if exclude is None else without(source, exclude)
    conventions = conventions_of(trials.paradigm)
    return Description(trials, doubts(trials, conventions), conventions)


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


def _from_file(paradigm: str | Paradigm | None) -> str | Paradigm | None:
    file, _, name = str(paradigm).rpartition(":")
    if not isinstance(paradigm, str) or not file.lower().endswith(".py"):
        return paradigm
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
