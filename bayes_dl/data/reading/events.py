"""What was shown, what was chosen and what followed."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import code_of, each, is_blank, numbers
from bayes_dl.data.reading.coding import Coder
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.reading.naming import column_option, derive_option, if_missed, in_expression
from bayes_dl.errors import InputError
from bayes_dl.modelling.paradigm import Column

_TRUTH = {"true": "1", "false": "0"}


def read_events(parts: Sequence[Part], conventions: Conventions) -> None:
    """Give each part its missed trials, and the values of the paradigm's columns."""
    choice = conventions.naming.choice
    coders = {role: Coder(role, parts, conventions) for role in conventions.naming.events}
    for role in (*conventions.options, *conventions.missing_in):
        if not any(role in part.roles for part in parts):
            raise conventions.no_column(parts[0].sheet, role)
    for part in parts:
        _find_missed(part, coders)
    if not any(part.played.any() for part in parts):
        raise InputError(
            f"{parts[0].sheet.name}: no trial has a {choice} in {parts[0].name(choice)!r}, with all that "
            f"follows it. Name the column of choices with {column_option(choice)}."
        )
    _check_codes_of_misses(parts, coders[choice])
    _check_missing_is_no_option(parts, coders[choice], coders)
    for coder in coders.values():
        if coder.labels:
            coder.decode()
    for part in parts:
        numeric = [coder for role, coder in coders.items() if role in part.roles and not coder.labels]
        part.amounts = _amounts(part, numeric)
        part.values |= part.amounts
        for coder in numeric:
            if coder.kind in ("rating", "shown"):
                _check_scale(part, coder.role, conventions.paradigm.columns[coder.role])
        for role in set(conventions.zero_if_none) - part.roles.keys():
            part.values[role] = np.zeros(len(part.played))
    conventions.complete(parts)


def _amounts(part: Part, coders: list[Coder]) -> dict[str, Array]:
    for coder in coders:
        cells = part.cells(coder.role)
        words = (text.casefold() for text in set(cells) if not is_blank(text))
        if (
            coder.kind == "outcome"
            and not all(map(is_blank, cells))
            and all(word in _TRUTH for word in words)
        ):
            cells[:] = [_TRUTH.get(text.casefold(), text) for text in cells]
            part.sheet.note(f"In {part.name(coder.role)!r}, true is 1 and false is 0.")
    by_column = {part.roles[coder.role]: coder for coder in coders}
    needed = np.array([coder.rows(part) for coder in coders], dtype=bool)
    values = numbers(part.sheet, list(by_column), needed, lambda row, i: by_column[i].if_no_number(part, row))
    return {coder.role: column for coder, column in zip(coders, values, strict=True)}


def _check_scale(part: Part, role: str, column: Column) -> None:
    low = -math.inf if column.low is None else column.low
    high = math.inf if column.high is None else column.high
    values = part.values[role]
    is_outside = (values < low) | (values > high)
    if not is_outside.any():
        return
    if column.kind == "rating":
        advice = (
            f"If it means that no rating was given, give missing={{{role!r}: CODE}} (--missing {role}=CODE)."
        )
    elif high == 1 and 0 <= np.nanmin(values) <= np.nanmax(values) <= 100:
        advice = (
            f"If it is in percent, give {derive_option(role, f'{in_expression(part.name(role))} / 100')}."
        )
    else:
        advice = f"Correct it, or name another column with {column_option(role)}."
    allowed = f"on the scale from {low:g} to {high:g}" if high < math.inf else f"{low:g} or more"
    part.refuse(is_outside, role, f"is not {allowed}. {advice}")


def _written(code: object) -> str:
    return f"{code:g}" if isinstance(code, float) else str(code or "none")


def _check_codes_of_misses(parts: Sequence[Part], choice: Coder) -> None:
    """An option written as -1 or as no key passes for a missed trial, and a code for that for an option."""
    if choice.given or not choice.labels:
        return
    counts = choice.code_counts()
    chosen = {code_of(text) for part in parts for text in set(part.cells(choice.role)[part.played])}
    # Such a code is 0, or the one after an even number of options.
    suspects = {0, len(chosen)} if len(chosen) % 2 else {0}
    for code, n in counts.items():
        written = _written(code)
        is_unasked = code not in chosen and code not in choice.missing
        is_rare = len(chosen) > 2 and n < 0.25 * counts.total() / len(chosen)
        if is_unasked and len(chosen) < len(choice.labels) and choice.is_common(code):
            text = (
                f"A {choice.role} of {written} counts as a missed trial, but is common. If it is an option, "
                f"list all of them in order, that one as {written}, with {choice.option}."
            )
            for part in parts:
                part.sheet.warn("common_miss", text, written)
        elif choice.counts and code in chosen & suspects and is_rare:
            for part in parts:
                part.sheet.warn("rare_option", f"Few choices are {written}. {if_missed(written)}", written)


def _check_missing_is_no_option(parts: Sequence[Part], choice: Coder, coders: dict[str, Coder]) -> None:
    """A code that is common and is followed by outcomes as any option is, is an option, whatever was said."""
    outcomes = [role for role, coder in coders.items() if coder.kind == "outcome"]
    for code in choice.missing:
        if not isinstance(code, float) or code < 0 or not choice.labels or not choice.is_common(code):
            continue
        followed_by: set[tuple[str, object]] = set()
        for part in parts:
            rows = each(code_of, part.cells(choice.role), object) == code
            for role in set(outcomes) & part.roles.keys():
                followed_by |= {
                    (role, code_of(text)) for text in set(part.cells(role)[rows]) if not is_blank(text)
                }
        if max(Counter(role for role, _ in followed_by).values(), default=0) < 2:
            continue
        counts = choice.code_counts()
        text = (
            f"A {choice.role} of {code:g} is given as missing, but it is {counts[code] / counts.total():.0%} "
            "of all, and has outcomes as the others have. If it is an option, leave missing (--missing) out; "
            f"a code for one column alone is written missing={{COLUMN: {code:g}}} (--missing "
            f"COLUMN={code:g}). {choice.conventions.advice_on_labels(choice.role, counts)}"
        )
        for part in parts:
            part.sheet.contradict("missing_is_an_option", text.strip(), f"{code:g}")


def _find_missed(part: Part, coders: dict[str, Coder]) -> None:
    part.played = np.ones(len(part.sheet.cells), dtype=bool)
    marks: set[str] = set()
    for role in coders.keys() & part.roles.keys():
        cells = part.cells(role)
        found = coders[role].marks_of_misses(cells)
        if found:
            part.played &= ~each(found.__contains__, cells, bool)
        marks |= found
    if marks:
        written = sorted(repr(text) if text else "an empty cell" for text in marks)
        part.sheet.note(f"A missed trial is marked by {' or '.join(written[:8])}; its amounts are ignored.")
        if sum(coder.kind == "choice" for coder in coders.values()) > 1:
            part.sheet.note("A trial in which any choice was missed counts as missed altogether.")
