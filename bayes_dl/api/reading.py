"""`read`, `describe` and `fetch`."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.api.labelled import as_list
from bayes_dl.data import fetch as public
from bayes_dl.data.checks import accepting, checked, refuse_contradictions
from bayes_dl.data.description import Description
from bayes_dl.data.design import level_label
from bayes_dl.data.exclusion import without
from bayes_dl.data.reading.conventions import conventions_of
from bayes_dl.data.reading.options import ReadOptions
from bayes_dl.data.reading.pipeline import read_trials
from bayes_dl.data.reading.tables.sources import Source, Table
from bayes_dl.data.text import printable
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, ResultWarning, Severity, listing, unknown
from bayes_dl.modelling.card import names_in
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.paradigms import find_paradigm, rivals_of

type Labels = Sequence[str | float | Sequence[str | float]]


def read(
    source: Source,
    *,
    paradigm: str | Paradigm | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    rows: str | None = None,
    derive: Mapping[str, str] | None = None,
    pattern: str | None = None,
    scale: float | None = None,
    decks: int | None = None,
    options: int | Labels | Mapping[str, Labels] | None = None,
    missing: object = None,
    label: str = "task",
    covariates: Table | None = None,
    shown: Sequence[str] | Mapping[str, Labels | None] | None = None,
    decimal: str | None = None,
    cards: Table | None = None,
    offers: Table | None = None,
    delay_unit: str | None = None,
    time_unit: str | None = None,
    deadline: float | None = None,
    accept: str | Sequence[str] | None = None,
) -> Trials:
    """Read and check trials. `trials.notes` says how they were read, and `trials.warnings` what is odd.

    Args:
        source: A file, a folder, a DataFrame, a list of those, or a dict from labels to any of those.
        paradigm: The kind of task, by name ("gambling" by default), or a `Paradigm` of your own, as
            itself or as "mine.py:NAME".
        columns: Role -> column, where names are unknown or ambiguous. A column is a name, a position from 1,
            several names joined by "+", or None if no column has the role. The roles are participant, task,
            session, block, afresh, trial, rt, and the paradigm's columns.
        rows: A condition on the file's columns, such as "phase == 'learn'". Only those rows are read.
        derive: Name -> expression, such as {"press": "rt > 0"}: new columns from the file's own. A name that
            is a role takes it.
        pattern: What the files' names mean, such as "{participant}_{session}.txt". Each field is a column,
            and files that differ in `run` are joined in its order. BIDS names need none.
        scale: What amounts are divided by. By default 1, or 100 for gambling and play or pass in points.
        decks: The number of decks or arms, from 2 to 12. By default 4 decks, or the highest arm chosen.
        options: The file's labels for the first choice, in order, or their number; or labels by column.
            Several labels for one option go in a list of their own.
        missing: The code, or codes, of a missed choice. Empty cells and negative codes always are. With "NA",
            a trial that lacks any other value counts as missed too. A dict gives codes for one column alone.
        label: What a dict's labels are: "task", "session", "participant", or a covariate such as "group".
        covariates: A second table, with a row for each participant.
        shown: Further columns for models to read on each trial: names, or name -> labels (None for numbers).
        decimal: The decimal mark, "." or ",", where a number such as 1.250 could be read either way.
        cards: For card sorting, an answer sheet with another order of cards than the standard one.
        offers: For discounting, a table of the offers, where the files have only the answers.
        delay_unit: For discounting, what the delays count, such as "months".
        time_unit: The unit of the response times, "s" or "ms", where their column's name does not say.
        deadline: The seconds that people had to respond. Models of response times then score omissions.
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
        is_as_declared = isinstance(paradigm, Paradigm)
        trials = read_trials(source, options, chosen, rivals_of(chosen), is_as_declared=is_as_declared)
    except InputError as error:
        raise InputError(printable(error)) from None
    return replace(trials, _factors=_factors_in([source, options.covariates]))


def _factors_in(source: object) -> dict[str, list[str]]:
    """Find the categorical columns of any DataFrames in a source, each with its levels in their order."""
    if isinstance(source, pd.DataFrame):
        return {
            str(name).strip(): [level_label(level).strip() for level in column.cat.categories]
            for name, column in source.items()
            if isinstance(column.dtype, pd.CategoricalDtype)
        }
    factors: dict[str, list[str]] = {}
    if isinstance(source, Mapping | list | tuple):
        for part in as_list(source):
            for name, levels in _factors_in(part).items():
                factors[name] = list(dict.fromkeys([*factors.get(name, []), *levels]))
    return factors


def described(trials: Trials, accepted: Collection[str], *, refuses: bool) -> Description:
    """Check trials. Those that were simulated, or read before, are not refused for what is found now."""
    trials = accepting(checked(trials), accepted)
    if refuses:
        refuse_contradictions(trials._findings)
    errors = {issue.code for issue in trials.issues if issue.severity == Severity.ERROR}
    return Description(accepting(trials, errors), conventions_of(trials.paradigm))


def fetch(name: str, *, folder: str | PathLike[str] | None = None) -> Trials:
    """Give the trials of a public data set, downloaded unless they are already there. Prints the citation.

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
