"""What is valid but unlikely, and shows only in a file's own lines and spare columns."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.checks import SHORT_RUN, TELLING_RUN
from bayes_dl.data.reading.cells import as_numbers, code_of, is_blank, varies
from bayes_dl.data.reading.conventions import YES, Conventions, Part, pair_numbers
from bayes_dl.data.reading.naming import column_option, derive_option, in_expression, key, option, rows_option
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.times import sounds_like_time

_NINES = [999, 9999, 99999]
# An amount that is so many times the next largest stands out.
_WILD_RATIO = 8
# A pattern that is less likely than this is no accident.
_BY_CHANCE = 1e-4
_PRACTICE = re.compile(r"(?<![a-z])(prac|train|demo|tutorial)", re.IGNORECASE)
# A column that says where the options lay, and not what each side would have paid.
_SIDE = re.compile("(?!.*(rew|prob|pay|out|val|amount|win|gain|loss)).*(left|side|position|swap|flip)")


def check_paradigm(sheet: Sheet, own: Conventions, others: Mapping[str, type[Conventions]]) -> None:
    """A file read as the wrong paradigm can give numbers that look right, so its columns have to tell."""
    for i, name in enumerate(sheet.header):
        texts = set(sheet.cells[:1000, i]) - {""}
        if len(texts) < 2:
            continue
        values = {key(text) for text in texts if not is_blank(text)} if len(texts) < 9 else None
        for paradigm, other in others.items():
            by_name = re.fullmatch(other.telltale_names, key(name)) and not own.naming.role_of(name)
            by_values = values in other.telltale_values and key(name) not in own.paradigm.columns
            if by_name or by_values:
                sheet.warn(
                    f"looks_like_{paradigm}",
                    f"The column {name!r} of {sheet.name} is typical of the {paradigm.replace('_', ' ')} "
                    f"task, but the file is read as {own.paradigm.name}. If it is of that task, give "
                    f"{option('paradigm', paradigm)}.",
                )


def check_files(parts: Sequence[Part], conventions: Conventions) -> None:
    """Run the checks that need the values too."""
    for role in dict.fromkeys(role for part in parts for role in part.amounts):
        having = [part for part in parts if role in part.amounts]
        column = conventions.paradigm.columns.get(role)
        if column is None or column.kind not in ("time", "rating"):
            _check_wild(having, role)
        if column is None or column.kind == "outcome":
            for part in having:
                _check_payoff(part, role)
    for part in parts:
        if "trial" not in part.roles and "trial" not in conventions.naming.given:
            _check_order(part)
        _check_practice(part)
        _check_sides(part, conventions)
    _check_timeouts(parts, conventions)


def _check_order(part: Part) -> None:
    """With no trial column, a column of another name may show that the rows are out of order."""
    if len(part.order) < SHORT_RUN:
        return
    for _, name, cells in part.spare():
        # PsychoPy's `thisIndex` is the row in its table of conditions, which is shuffled on purpose.
        if "thisIndex" in name or not all(text.isdecimal() and len(text) < 6 for text in cells):
            continue
        by_run = pd.Series(cells.astype(int)).groupby(part.run)
        is_count = (by_run.nunique() == by_run.size()) & (by_run.max() - by_run.min() < by_run.size())
        if is_count.all() and not by_run.is_monotonic_increasing.all():
            part.sheet.warn(
                "row_order",
                f"The rows of {part.sheet.name} are taken to be in order, but {name!r} numbers them "
                f"otherwise. If it counts the trials, give {column_option('trial', name)}.",
            )


def _check_practice(part: Part) -> None:
    """Look for a block or an id that is called practice, or a column that calls a part of a run so."""
    columns = {name: cells for _, name, cells in part.spare() if len(set(cells)) <= 5}
    spare = set(columns)
    if "participant" in part.roles:
        columns[part.name("participant")] = part.cells("participant")
    if "block" in part.roles:
        columns[part.name("block")] = part.cells("block")
    for name, cells in columns.items():
        for text in dict.fromkeys(cells):
            if not _PRACTICE.search(name if text.casefold() in YES.split() else text):
                continue
            if name in spare and not varies(cells, part.run):
                break
            part.sheet.warn(
                "practice",
                f"In {name!r}, {text[:40]!r} looks like practice, but its trials count like any others. To "
                f"leave them out, give {rows_option(f'{in_expression(name)} != {text!r}')}.",
                repr(text[:40]),
                part.runs(cells == text),
            )
    if "participant" not in part.roles and _PRACTICE.search(part.values["participant"][0]):
        part.sheet.warn("practice", f"{part.sheet.name} looks like practice, but is read as a participant.")


def _check_sides(part: Part, conventions: Conventions) -> None:
    """A key or a side says which option was chosen only if the options keep their places."""
    choice = conventions.naming.choice
    labels = {str(code_of(label)) for labels in conventions.options.get(choice, ()) for label in labels}
    is_one_each = len(labels) == len(conventions.options.get(choice, ()))
    if not is_one_each or not any("left" in label or len(label) == 1 for label in labels):
        return
    blocks = pair_numbers(part.run, part.values["block"])[part.played]
    for _, name, cells in part.spare():
        places = set(map(code_of, set(cells))) if _SIDE.match(name.lower()) else set()
        if 1 < len(places) <= 12 and not labels <= places and varies(cells[part.played], blocks):
            example = derive_option(choice, "LEFT_OPTION if KEY == 'left' else RIGHT_OPTION")
            part.sheet.warn(
                "sides_change",
                f"{part.name(choice)!r} looks like a key or a side, but {name!r} changes between trials. If "
                f"the options change places, the {choice} must be the one chosen, wherever it lay: "
                f"{example}.",
                "the choices",
            )


def _check_timeouts(parts: Sequence[Part], conventions: Conventions) -> None:
    """E-Prime and PsychoPy score a timeout as a wrong answer, which would pass for a choice."""
    choice = conventions.naming.choice
    if conventions.timeouts or not conventions.paradigm.columns[choice].labels:
        return
    by_name: dict[str, list[tuple[Part, Array]]] = {}
    for part in parts:
        for _, name, cells in part.spare():
            times = as_numbers(part.sheet, cells) if sounds_like_time(name) else None
            if times is not None:
                by_name.setdefault(name, []).append((part, times[part.played]))
    for name, found in by_name.items():
        chosen = np.concatenate([part.values[choice][part.played] for part, _ in found])
        is_untimed = ~(np.concatenate([times for _, times in found]) > 0)
        if len(np.unique(chosen[is_untimed])) != 1:
            continue
        is_alike = chosen == chosen[is_untimed][0]
        untimed = int(is_untimed.sum())
        # An option that mostly has no time is holding back, as in go/no-go.
        if is_alike.mean() ** (untimed - 1) > _BY_CHANCE or 2 * untimed > is_alike.sum():
            continue
        for part, _ in found:
            missed = f"{in_expression(part.name(choice))} if {in_expression(name)} > 0 else None"
            text = (
                f"{untimed} trials have no time in {name!r}, and all have the same {part.name(choice)!r}, as "
                f"timeouts do that are written as a choice. Mark them as missed with "
                f"{derive_option(choice, missed)}."
            )
            part.sheet.contradict("timeouts_as_choices", text, "the choices")


def _check_wild(parts: Sequence[Part], role: str) -> None:
    """A rare amount far above all others, or a row of nines, is a slip or a code. One moves an estimate."""
    all_sizes = np.abs(np.concatenate([part.amounts[role] for part in parts]))
    sizes = np.sort(all_sizes[all_sizes > 0])
    if np.isfinite(all_sizes).sum() < SHORT_RUN or len(sizes) < 5:
        return
    top = sizes[-max(3, len(sizes) // 50) :]
    wild = top[1:][np.logical_or.accumulate(top[1:] >= _WILD_RATIO * top[:-1])].tolist()
    if np.count_nonzero(np.diff(sizes)) < 99:
        wild += _NINES
    usual = sizes[~np.isin(sizes, wild)].max(initial=0)
    for part in parts:
        for row in np.flatnonzero(np.isin(np.abs(part.amounts[role]), wild)).tolist():
            cell = f"{part.amounts[role][row]:g} ({part.sheet.place(row)})"
            text = (
                f"In {part.name(role)!r}, whose other values are at most {usual:g} in size, {cell} stands "
                "out. Correct any slip or code, since one can move a person's estimates."
            )
            part.sheet.warn("wild_amount", text, cell, part.runs([row]))


def _check_payoff(part: Part, role: str) -> None:
    name = part.name(role)
    values = np.unique(part.amounts[role][part.order])
    if values.tolist() == [1, 2] and len(part.order) >= TELLING_RUN:
        example = derive_option(role, f"1 if {in_expression(name)} == 1 else 0")
        text = f"{name!r} is only 1 or 2. If those are codes, say what each one paid, as with {example}."
        part.sheet.warn("payoff_codes", text)
    # A running total takes many values in a few kinds of step. With payoffs it is the other way round.
    changes = part.changes(part.amounts[role])
    steps = len(np.unique(changes[~np.isnan(changes)].round(6)))
    if steps > 1 and len(values) >= max(TELLING_RUN, 2 * steps):
        part.sheet.warn(
            "running_total",
            f"{name!r} in {part.sheet.name} looks like a running total: it moves in a few kinds of step. If "
            "it is one, replace it by its change on each trial.",
        )
