"""What was shown, what was chosen and what followed."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import code_of, each, is_blank, numbers
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.reading.naming import column_option, if_missed, option
from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.paradigm import MAX_OPTIONS, numbered

_TRUTH = {"true": "1", "false": "0"}


def read_events(parts: Sequence[Part], conventions: Conventions) -> None:
    """Give each part its missed trials, and the values of the paradigm's columns."""
    columns, choice = conventions.paradigm.columns, conventions.naming.choice
    kinds = {role: columns[role].kind if role in columns else "outcome" for role in conventions.naming.events}
    coders = {role: Coder(role, conventions.labels(role, parts), kinds[role], conventions) for role in kinds}
    for part in parts:
        _find_missed(part, {} if conventions.timeouts else coders)
    if not any(part.played.any() for part in parts):
        raise InputError(
            f"{parts[0].sheet.name}: no trial has a {choice} in {parts[0].name(choice)!r}, with all that "
            f"follows it. Name the column of choices with {column_option(choice)}."
        )
    _doubt_misses(parts, coders[choice])
    for role, coder in coders.items():
        if coder.labels:
            coder.decode([part for part in parts if role in part.roles])
    for part in parts:
        numeric = [coder for role, coder in coders.items() if role in part.roles and not coder.labels]
        part.amounts = _amounts(part, numeric)
        part.values |= part.amounts
        for role in set(conventions.zero_if_none) - part.roles.keys():
            part.values[role] = np.zeros(len(part.played))
    conventions.complete(parts)


def _amounts(part: Part, coders: list["Coder"]) -> dict[str, Array]:
    by_column = {part.roles[coder.role]: coder for coder in coders}
    for coder in coders:
        cells = part.cells(coder.role)
        found = set(map(code_of, set(cells))) - {""}
        if coder.kind == "outcome" and found and found <= _TRUTH.keys():
            cells[:] = [_TRUTH.get(text.casefold(), text) for text in cells]
            part.sheet.notes.append(f"In {part.name(coder.role)!r}, true is 1 and false is 0.")
    needed = np.array([coder.rows(part) for coder in coders], dtype=bool)
    values = numbers(part.sheet, list(by_column), needed, lambda row, i: by_column[i].if_no_number(part, row))
    return {coder.role: column for coder, column in zip(coders, values, strict=True)}


def _doubt_misses(parts: Sequence[Part], choice: "Coder") -> None:
    """An option written as -1 or as no key passes for a missed trial, and a code for that for an option."""
    codes = each(code_of, np.concatenate([part.cells(choice.role) for part in parts]), object)
    chosen = set(codes[np.concatenate([part.played for part in parts])])
    # Such a code is 0, or the one after an even number of options.
    suspects = chosen & {0, len(chosen) if len(chosen) % 2 else 0} if choice.counts else set()
    for code, n in Counter(codes).items() if not choice.given else ():
        written = f"{code:g}" if isinstance(code, float) else code or "none"
        unasked = code not in {*chosen, *choice.conventions.missing}
        if unasked and len(chosen) < len(choice.labels) and n >= max(10, len(codes) / 5):
            doubt = (
                f"A {choice.role} of {written} counts as a missed trial, but is common. If it is an option, "
                f"list all of them in order, that one as {written}, with {choice.option}."
            )
        elif code in suspects and len(chosen) > 2 and n < 0.25 * len(codes) / len(chosen):
            doubt = f"Few choices are {written}. {if_missed(written)}"
        else:
            continue
        for part in parts:
            part.sheet.doubt(f"code {written}", doubt, "the choices")


def _find_missed(part: Part, coders: dict[str, "Coder"]) -> None:
    part.played = np.ones(len(part.sheet.cells), dtype=bool)
    marks: set[str] = set()
    for role in coders.keys() & part.roles.keys():
        cells = part.cells(role)
        found = set(filter(coders[role].marks_missed, set(cells)))
        part.played &= ~each(found.__contains__, cells, bool)
        marks |= found
    if marks:
        written = sorted(repr(text) if text else "an empty cell" for text in marks)
        part.sheet.notes.append(
            f"A missed trial is marked by {' or '.join(written[:8])}; its amounts are ignored."
        )
        if sum(coder.kind == "choice" for coder in coders.values()) > 1:
            part.sheet.notes.append("A trial in which any choice was missed counts as missed altogether.")


class Coder:
    """How one column's text stands for its labels."""

    def __init__(
        self, role: str, labels: tuple[str, ...] | None, kind: str, conventions: Conventions
    ) -> None:
        self.role, self.labels, self.kind, self.conventions = role, labels or (), kind, conventions
        self.word, self.given = conventions.word(role), conventions.options.get(role)
        if self.given:
            spellings = [[text] for text in self.given]
        else:
            others = conventions.codes.get(role, [""] * len(self.labels))
            spellings = [[label, *more.split()] for label, more in zip(self.labels, others, strict=True)]
        # A paradigm's own label "none" is a word. The user's option of that name stands for any empty cell.
        self.words = set() if self.given else {label.casefold() for label in self.labels if is_blank(label)}
        self.table = {self._code(text): i for i, texts in enumerate(spellings) for text in texts}
        # Labels that only count, 1 to N or A onwards, may be written as letters or numbers.
        self.lettered = self.labels == tuple(ascii_uppercase[: len(self.labels)])
        counting = self.lettered or labels == numbered(len(self.labels))
        self.counts = bool(labels) and counting and not self.given
        self.pattern = re.compile(
            rf"(?:(?:{conventions.prefixes})[\s_.-]*)?(?:([a-z])['\u2032]?|(\d{{1,6}})(?:[.,]0*)?)"
        )
        flag = "" if role == conventions.naming.choice else f"{role}="
        self.option = f"options={{{role!r}: [...]}} (--options {flag}LABEL,LABEL,...)"

    def _code(self, text: str) -> str | float:
        return text.casefold() if text.casefold() in self.words else code_of(text)

    def marks_missed(self, text: str) -> bool:
        code, missing = self._code(text), self.conventions.missing
        if self.kind == "choice":
            usual = code == "" or (isinstance(code, float) and code < 0)
            return code in missing or (usual and code not in self.table)
        # A code such as 0 may well be a real amount or label, so only what cannot be one marks a miss here.
        impossible = code == "" or (self.counts and self.kind == "outcome")
        return code in missing and impossible and code not in self.table

    def rows(self, part: Part) -> Array:
        """Where the column is read. A missed trial keeps what was shown, if the file has it."""
        if self.kind == "shown":
            cells = part.cells(self.role)
            nothing = {"", *(self.conventions.missing if self.labels else ())} - self.table.keys()
            absent = each(lambda text: self._code(text) in nothing, cells, bool)
            return np.asarray(part.played | ~absent)
        return self.conventions.with_outcome(part) if self.kind == "outcome" else part.played

    def decode(self, parts: Sequence[Part]) -> None:
        """The tables decide together where numbers start: one person may never pick option 0."""
        numeric = dict.fromkeys(filter(self._as_written, parts))
        top = len(self.labels)

        def first(code: int) -> str | None:
            for part in numeric:
                if (rows := part.values[self.role] == code).any():
                    return part.sheet.place(int(rows.argmax()), part.roles[self.role])
            return None

        start = 0 if first(0) else 2 if first(top + 1) else 1
        low, high = (0, top + bool(first(top + 1))) if start == 0 else (1, top + 1)
        if first(low) and first(high):
            word, more = self.word, self._more(top + 1)
            raise InputError(
                f"Both {word} {low} ({first(low)}) and {word} {high} ({first(high)}) occur, but there are "
                f"{top} {word}s. If {low} marks a missed trial, give {option('missing', low)}.{more} If "
                f"files number their {word}s differently, recode them."
            )
        for part in parts if self.counts else ():
            part.values[self.role] -= start if part in numeric else 1
            self._note(part, start if part in numeric else None)

    def _note(self, part: Part, start: int | None) -> None:
        words, first, last = f"{self.word.capitalize()}s", self.labels[0], self.labels[-1]
        if start is None:
            note = f"{words} are the letters A to {ascii_uppercase[len(self.labels) - 1]}."
        elif self.lettered:
            end = start + len(self.labels) - 1
            note = f"{words} count from {start}: {start} is {first} and {end} is {last}."
        else:
            note = f"{words} count from {start} in the file, and from 1 here."
        if start == 0:
            advice = f"If 0 marks a missed trial, give {option('missing', 0)}."
            part.sheet.warn("counts_from_zero", f"{note} {advice}", self.role)
        elif self.lettered or start != 1:
            part.sheet.notes.append(note)

    def _as_written(self, part: Part) -> bool:
        """Store each row's position, or its count with A as 1. Returns whether the counts are numbers."""
        cells, rows = part.cells(self.role), self.rows(part)
        texts = list(dict.fromkeys(cells[rows]))
        codes = {text: self._value(text) for text in texts}
        top = len(self.labels) + (self.role in self.conventions.from_two)
        if strange := [t for t in texts if codes[t] > (len(self.labels) if self._is_letter(t) else top)]:
            raise self._unknown(part, int((rows & (cells == strange[0])).argmax()), codes, strange)
        kinds = {self._is_letter(text): text for text in reversed(texts)} if self.counts else {}
        if len(kinds) > 1:
            row = max(int((cells == text).argmax()) for text in kinds.values())
            raise InputError(
                f"{part.sheet.place(row, part.roles[self.role])}: {self.word}s are both letters "
                f"({kinds[True]!r}) and numbers ({kinds[False]!r}). Use one kind, or give "
                f"{option('missing', 'CODE')} if one marks a missed trial."
            )
        part.values[self.role] = np.where(rows, each(codes.get, cells, float), np.nan)
        pairs = sorted((codes[t], t) for t in texts if not self.counts and self.labels[int(codes[t])] != t)
        if pairs:
            meanings = listing((f"{text!r} is {self.labels[int(i)]}" for i, text in pairs), 24)
            part.sheet.notes.append(f"In {part.name(self.role)!r}, {meanings}.")
        return self.counts and True not in kinds

    def _match(self, text: str) -> re.Match[str] | None:
        code = code_of(text)
        return self.pattern.fullmatch(f"{code:g}" if isinstance(code, float) else code)

    def _is_letter(self, text: str) -> bool:
        return bool((match := self._match(text)) and match[1])

    def _value(self, text: str) -> float:
        if (timeout := self.conventions.timeouts.get(self.role)) and self.marks_missed(text):
            return self.labels.index(timeout)
        if not self.counts:
            return self.table.get(self._code(text), math.inf)
        match = self._match(text)
        return math.inf if not match else ord(match[1]) - ord("a") + 1 if match[1] else int(match[2])

    def _more(self, count: float) -> str:
        name = self.conventions.count_option
        if not name or self.role != self.conventions.naming.choice or count > MAX_OPTIONS:
            return ""
        return f" If there are more {self.word}s, give {option(name, int(count))}."

    def _unknown(self, part: Part, row: int, codes: dict[str, float], strange: list[str]) -> InputError:
        """Each piece of advice is given only where the column's other values bear it out."""
        cell, top = (row, part.roles[self.role]), len(self.labels)
        valid = f"They are {listing(self.given or self.labels, MAX_OPTIONS)}"
        if self.counts:
            valid = f"They are A to {ascii_uppercase[top - 1]}, 1 to {top} or 0 to {top - 1}"
        if is_blank(strange[0]):
            return InputError(
                f"{part.sheet.place(*cell)}: the {self.word} is an empty cell. {valid}. Fill it in, also on "
                f"trials where it does not matter.{self._if_blank(part)}"
            )
        advice = ""
        if len(strange) == 1 and self.kind == "choice" and len(codes) > 2:
            advice = f" {if_missed(shell_word(strange[0]))}"
        if self.counts and min(codes.values()) <= 1:
            advice += self._more(max(codes.values()))
        empty = "" if part.played.all() else " Write none if one of them is an empty cell."
        # Where the number of options is open, the list sets it.
        is_open = self._more(2) and not self.lettered
        which = "them in" if is_open else f"those for {listing(self.labels, 4)} in that"
        return InputError(
            f"{part.sheet.place(*cell)}: unknown {self.word} {part.sheet.shown(*cell)}. {valid}, and the "
            f"column holds {listing(sorted(text[:20] for text in codes), MAX_OPTIONS)}.{advice} If the file "
            f"has other labels, list {which} order, with {self.option}.{empty}"
        )

    def if_no_number(self, part: Part, row: int) -> str:
        cells = part.cells(self.role)
        advice = "Correct it; where nothing was won or lost, write 0."
        if is_blank(cells[row]):
            return advice + self._if_blank(part)
        if self.kind == "shown" and self.role not in self.conventions.names:
            return "Correct it, or list its labels: shown={NAME: [...]} (--shown NAME=A,B,...)."
        if any(isinstance(code_of(text), float) for text in set(cells)):
            return advice
        return f"Write numbers, or name another column with {column_option(self.role)}."

    def _if_blank(self, part: Part) -> str:
        """Many empty cells more likely stand for 0. In a doubtful file, they may be another task's."""
        blank = each(is_blank, part.cells(self.role)[part.played], bool)
        if self.conventions.timeouts or part.sheet.remarks or blank.sum() > max(1, len(blank) / 10):
            return ""
        return f" To count such trials as missed, give {option('missing', 'NA')}."
