"""`read`: from files and DataFrames to checked trials.

`sources` turns everything into sheets of text, `part` parses each sheet, and this module decides what has
to hold across all of them: who is who, how decks are numbered, and the unit.
"""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.amounts import UNITS, infer_scale
from bayes_dl.data.assign import no_column
from bayes_dl.data.cells import missing_codes
from bayes_dl.data.covariates import Covariates, typed
from bayes_dl.data.part import Part, Settings, read_part, run_numbers
from bayes_dl.data.roles import ROLES, Naming, column_option, key, option, surely_net
from bayes_dl.data.sheet import Sheet
from bayes_dl.data.sources import Source, Table, gather, single_table
from bayes_dl.data.text import printable
from bayes_dl.data.trials import INPUT_ROW, INPUT_TRIAL, MAX_DECKS, Trials, deck_names
from bayes_dl.errors import InputError, ResultWarning, listing, unknown
from bayes_dl.paradigms import find_paradigm


def read(
    source: Source,
    *,
    columns: Mapping[str, str | None] | None = None,
    scale: float | None = None,
    decks: int | None = 4,
    missing: object = None,
    label: str = "task",
    covariates: Table | None = None,
) -> Trials:
    """Read and check the trials of a gambling task. `trials.notes` says how they were read.

    Args:
        source: A CSV, TSV, text or Excel file, a folder, a DataFrame, a list of those, or a dict from
            labels to any of those.
        columns: Role -> column, where names are unknown or ambiguous; None says that no column has the
            role. The roles are participant, task, session, block, trial, deck, gain, loss and net.
        scale: The amount that stands for 1 dollar. By default 1 or 100, whichever fits.
        decks: The number of decks, from 2 to 12. It is never inferred from the choices.
        missing: The deck code, or codes, of a missed trial. Empty cells and negative codes always are.
        label: What a dict's labels are: "task", "session", "participant", or a covariate such as "group".
        covariates: A second table, with a row for each participant.

    Raises:
        InputError: The input is damaged or could mean two things. The message says where, and what to do.
    """
    trials, cautions = read_quietly(
        source, columns=columns, scale=scale, decks=decks, missing=missing, label=label, covariates=covariates
    )
    for caution in cautions:
        warnings.warn(caution, ResultWarning, stacklevel=2)
    return trials


def read_quietly(
    source: Source,
    *,
    columns: Mapping[str, str | None] | None = None,
    scale: float | None = None,
    decks: int | None = 4,
    missing: object = None,
    label: str = "task",
    covariates: Table | None = None,
) -> tuple[Trials, tuple[str, ...]]:
    """As `read`, but return the notes that it would warn of."""
    try:
        settings = Settings(Naming.of(columns), _decks(decks), missing_codes(missing), _label(label))
        return _read(source, settings, _scale(scale), covariates)
    except InputError as error:
        raise InputError(printable(error)) from None


def _decks(decks: object) -> int:
    if not (decks is None or (isinstance(decks, Integral) and 2 <= int(decks) <= MAX_DECKS)):
        raise InputError(f"decks (--decks) must be a whole number from 2 to {MAX_DECKS}, not {decks!r}.")
    return int(decks or 4)


def _scale(scale: object) -> float | None:
    if scale is None:
        return None
    if not isinstance(scale, Real) or isinstance(scale, bool) or not 0 < float(scale) < math.inf:
        raise InputError(f"scale (--scale) must be a positive number, such as 100 for points, not {scale!r}.")
    return float(scale)


def _label(label: object) -> str:
    name = label.strip() if isinstance(label, str) else ""
    if key(name) in ("task", "session", "participant"):
        return key(name)
    if not name or key(name) in ROLES:
        raise InputError(
            f"label (--label) must be task, session, participant or a covariate such as group, not {label!r}."
        )
    return name


def _read(
    source: Source, settings: Settings, scale: float | None, table: Table | None
) -> tuple[Trials, tuple[str, ...]]:
    labelled, skipped = gather(source, settings.naming, table)
    sheets = [sheet for _, sheet in labelled]
    for role, name in settings.naming.given.items():
        if name and not any(settings.naming.named(role, sheet.header) for sheet in sheets):
            error = unknown(f"{role} column", name, filter(None, sheets[0].header))
            raise InputError(f"{sheets[0].name}: {error}")
    covariates = Covariates()
    parts = [read_part(sheet, label, settings, covariates) for label, sheet in labelled]
    _check_distinct_runs(parts)
    _check_lone_amounts(parts, settings.naming)
    if labelled[0][0] and (labels := covariates.get(settings.label.casefold())) and labels.varying:
        raise InputError(
            f"These ids occur under more than one {settings.label}: {listing(labels.varying)}. "
            "If they are different people, give them different ids."
        )
    frame = _frame(parts, _deck_positions(parts, settings.decks), settings.decks)

    cautions = _merged(sheets, [sheet.cautions for sheet in sheets])
    notes = _merged(sheets, [sheet.notes for sheet in sheets]) + skipped
    person, participants = pd.factorize(frame["participant"])
    if table is not None:
        notes += covariates.join(single_table(table, settings.naming), settings.naming, list(participants))
    constant = {
        covariate.name: typed([covariate.values.get(name) for name in participants]).array.take(person)
        for covariate in covariates.values()
        if not covariate.varying
    }
    if scale is None:
        scale = infer_scale(frame, listing((sheet.name for sheet in sheets), 2))
        notes.append(f"The amounts look like {UNITS[scale]}, so the scale is {scale:g}.")
    trials = Trials(
        pd.concat([frame, pd.DataFrame(constant, index=frame.index)], axis=1) if constant else frame,
        scale,
        find_paradigm(None)._with_options(settings.decks),
        notes=tuple(map(printable, notes + cautions)),
        _net_only=frozenset(task for part in parts if part.net_only for task in set(part.columns["task"])),
        _varying={c.name: tuple(c.varying) for c in covariates.values() if c.varying},
    )
    return trials, tuple(map(printable, cautions))


def _check_distinct_runs(parts: Sequence[Part]) -> None:
    owners: dict[tuple[str, str], Part] = {}
    for part in parts:
        for run in dict.fromkeys(zip(part.columns["participant"], part.columns["task"], strict=True)):
            if (other := owners.setdefault(run, part)) is not part:
                raise InputError(
                    f"Participant {run[0]!r} is in both {other.sheet.name} and {part.sheet.name}, with no "
                    "task or session to tell the runs apart. Add a task or session column, or label the "
                    "files as tasks: {'igt': ..., 'sgt': ...} (igt=FILE sgt=FILE). Different people need "
                    "different ids."
                )


def _check_lone_amounts(parts: Sequence[Part], naming: Naming) -> None:
    """A lone `reward` that is never negative is a gain whose loss was not found, and not a net payoff."""
    alike: dict[tuple[str, ...], list[Part]] = {}
    for part in parts:
        header = part.sheet.header
        sure = "net" in part.roles and (naming.named("net", header) or surely_net(header[part.roles["net"]]))
        if part.net_only and not sure:
            alike.setdefault(tuple(sorted(map(key, header))), []).append(part)
    for group in alike.values():
        if not any((part.columns["loss"] > 0).any() for part in group):
            raise no_column(group[0].sheet, "loss")


def _deck_positions(parts: Sequence[Part], decks: int) -> Array:
    """Decks from 0, and -1 if missed. The tables decide together: one person may never pick deck 0."""

    def first(code: int) -> str | None:
        for part in parts:
            if not part.lettered and (rows := part.columns["deck"] == code).any():
                return part.sheet.place(int(rows.argmax()), part.roles["deck"])
        return None

    zero = first(0)
    if zero and (last := first(decks)):
        raise InputError(
            f"Both deck 0 ({zero}) and deck {decks} ({last}) occur, but there are {decks} decks. If 0 marks "
            f"a missed trial, give {option('missing', 0)}. If there are more decks, give "
            f"{option('decks', decks + 1)}. If files number their decks differently, recode them."
        )
    if all(np.isnan(part.columns["deck"]).all() for part in parts):
        raise InputError(
            f"{parts[0].sheet.name}: no trial has a deck in "
            f"{parts[0].sheet.header[parts[0].roles['deck']]!r}. Name the column of choices with "
            f"{column_option('deck')}."
        )
    positions, final = [], deck_names(decks)[-1]
    for part in parts:
        start = 0 if zero and not part.lettered else 1
        positions.append(np.nan_to_num(part.columns["deck"] - start, nan=-1).astype(int))
        if start == 0:
            part.sheet.cautions.append(
                f"Decks count from 0: 0 is A and {decks - 1} is {final}. "
                f"If 0 marks a missed trial, give {option('missing', 0)}."
            )
        else:
            coding = (
                f"are the letters A to {final}"
                if part.lettered
                else f"count from 1: 1 is A and {decks} is {final}"
            )
            part.sheet.notes.append(f"Decks {coding}.")
    return np.concatenate(positions)


def _frame(parts: Sequence[Part], deck: Array, decks: int) -> pd.DataFrame:
    columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in parts[0].columns}
    columns["deck"] = np.array([*deck_names(decks), None], dtype=object)[deck]
    order = np.lexsort((columns["trial"], run_numbers(columns["participant"], columns["task"])))
    block = columns.pop("block")[order]
    if np.array_equal(columns[INPUT_TRIAL], columns["trial"]):
        del columns[INPUT_TRIAL]
    if (np.diff(order) < 0).any():
        columns[INPUT_ROW] = np.arange(len(order))
    frame = pd.DataFrame(
        {
            name: pd.Series(values[order], dtype="str" if values.dtype == object else None)
            for name, values in columns.items()
        }
    )
    return frame.assign(block=typed(list(block))) if any(block) else frame


def _merged(sheets: Sequence[Sheet], notes: Iterable[list[str]]) -> list[str]:
    """Each note once, with the tables that it is about unless that is all of them."""
    about: dict[str, list[str]] = {}
    for sheet, own in zip(sheets, notes, strict=True):
        name = sheet.name.replace(str(sheet.path), Path(sheet.path).name, 1) if sheet.path else sheet.name
        for note in dict.fromkeys(own):
            about.setdefault(note, []).append(name)
    return [
        note if len(names) == len(sheets) else f"{listing(names, 3)}: {note}" for note, names in about.items()
    ]
