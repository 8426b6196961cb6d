"""Settle the roles of a table's columns, or say which question the user has to answer."""

import numpy as np

from bayes_dl.data.cells import is_blank, number
from bayes_dl.data.roles import AMOUNTS, ROLES, Naming, column_option, offers_decks, surely_net
from bayes_dl.data.sheet import Sheet
from bayes_dl.data.text import shell_word
from bayes_dl.data.trials import CORE_COLUMNS
from bayes_dl.errors import InputError, listing

_HOLDS = {"deck": "the chosen deck", "participant": "the participant", "gain": "the gain", "loss": "the loss"}


def assign_roles(sheet: Sheet, naming: Naming) -> dict[str, int]:
    """Role -> column, for a table with one row per trial."""
    candidates = naming.candidates(sheet.header)
    named = {role for role in candidates if naming.named(role, sheet.header)}
    if not len(sheet.cells) and "deck" in candidates:
        raise no_trials(sheet)
    if tuple(sheet.header[: len(CORE_COLUMNS)]) == CORE_COLUMNS:
        # The layout of `Trials.to_frame()`, whose covariates may have any name.
        for role in candidates.keys() - named:
            found = candidates[role]
            candidates[role] = [i for i in found if sheet.header[i] == role or _varies(sheet, i, 0)]
    if "net" in named:
        # A column given as the net stands alone, unless it can be checked against both of its parts.
        _drop_lone_part(candidates, named)
    elif "net" in candidates:
        candidates["net"] = _net_candidates(sheet, candidates)

    roles = {}
    for role in ROLES:
        found = candidates.get(role, [])
        filled = [i for i in found if any(sheet.cells[:, i])]
        if len(filled) > 1:
            raise ambiguous(sheet, role, filled)
        # An empty deck, gain or loss column keeps its role, so that it is reported and not worked around.
        if filled or (found and (role in named or role in ("deck", "gain", "loss"))):
            roles[role] = (filled or found)[0]

    if "deck" not in roles:
        raise no_column(sheet, "deck")
    if "deck" not in named and (offers := [name for name in sheet.header if offers_decks(name)]):
        raise InputError(
            f"{sheet.name} has a column {offers[0]!r}, as in the play-or-pass task, which these models do "
            "not describe. If participants did choose the deck, give "
            f"{column_option('deck', sheet.header[roles['deck']])}."
        )
    _check_amounts(sheet, roles, named)
    return roles


def _varies(sheet: Sheet, column: int, participant: int | None) -> bool:
    people = [""] * len(sheet.cells) if participant is None else sheet.cells[:, participant]
    return len(set(zip(people, sheet.cells[:, column], strict=True))) > len(set(people))


def _drop_lone_part(candidates: dict[str, list[int]], named: set[str]) -> None:
    parts = [role for role in ("gain", "loss") if candidates.get(role)]
    if len(parts) == 1 and parts[0] not in named:
        del candidates[parts[0]]


def _net_candidates(sheet: Sheet, candidates: dict[str, list[int]]) -> list[int]:
    sure = [i for i in candidates["net"] if surely_net(sheet.header[i])]
    if sure or not (candidates.get("gain") or candidates.get("loss")):
        return sure or candidates["net"]
    # Beside other amounts, an `outcome` may be a word for the trial, or the result of a treatment.
    participant = next(iter(candidates.get("participant", [])), None)
    return [
        i
        for i in candidates["net"]
        if _varies(sheet, i, participant)
        and all(
            is_blank(t) or number(t) is not None or number(t, ",") is not None for t in set(sheet.cells[:, i])
        )
    ]


def _check_amounts(sheet: Sheet, roles: dict[str, int], named: set[str]) -> None:
    present = [role for role in AMOUNTS if role in roles]
    if present in ([], ["loss"]):
        raise no_column(sheet, "gain")
    if len(present) == 2 and "net" in present and "net" not in named:
        other, net = (sheet.header[roles[role]] for role in present)
        if not surely_net(net):
            absent = "loss" if "gain" in roles else "gain"
            raise InputError(
                f"{sheet.name}: beside {other!r}, the column {net!r} could be the {absent}, the net payoff "
                f"or neither. Give {column_option(absent, net)}, or name the {present[0]} and the net, as in "
                f"--columns {shell_word(f'{present[0]}={other},net={net}')}, "
                f"or give {column_option('net', None)}."
            )


def check_single_run(sheet: Sheet, roles: dict[str, int]) -> None:
    """With neither ids nor trial numbers, an id column of an unknown name would merge people unseen."""
    for i, name in enumerate(sheet.header):
        cells = sheet.cells[:, i]
        starts = np.flatnonzero(np.r_[True, cells[1:] != cells[:-1]])
        distinct = 1 < len(starts) == len(set(cells)) and all(cells[starts])
        if name and i not in roles.values() and distinct and len(cells) >= 5 * len(starts):
            raise InputError(
                f"{sheet.name} has no participant or trial column, but {name!r} splits its rows into "
                f"{len(starts)} parts. If those are people, give {column_option('participant', name)}. If "
                f"the file is one person's run, give {column_option('participant', None)}."
            )


def ambiguous(sheet: Sheet, role: str, columns: list[int]) -> InputError:
    names = [sheet.header[i] for i in columns]
    fix = f"Pick one, as in {column_option(role, names[0])}" if len(set(names)) > 1 else "Rename all but one"
    return InputError(
        f"{sheet.name}: the columns {listing(map(repr, names))} could each be the {role} column. {fix}."
    )


def no_column(sheet: Sheet, role: str) -> InputError:
    signed = f", or one signed amount with {column_option('net')}" if role in AMOUNTS else ""
    return InputError(
        f"{sheet.name}: no column holds {_HOLDS[role]}. {sheet.found()} "
        f"Name it with {column_option(role)}{signed}."
    )


def no_trials(sheet: Sheet) -> InputError:
    return InputError(f"{sheet.name} has column names but no trials. Export it again, or leave it out.")
