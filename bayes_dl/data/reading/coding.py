"""How one column's text stands for a paradigm's labels, and what to advise where it does not."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import code_of, each, is_blank
from bayes_dl.data.reading.conventions import Conventions, Part
from bayes_dl.data.reading.naming import column_option, derive_option, if_missed, in_expression, option
from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError, listing
from bayes_dl.modelling.paradigm import MAX_OPTIONS, numbered

# A code on so many rows, and such a share of them, is more likely an option than a missed trial.
_COMMON_COUNT = 10
_COMMON_SHARE = 0.2


class Coder:
    """How one column's text stands for its labels, in all the tables that have it.

    Attributes:
        labels: Empty for a column of numbers.
        given: The user's labels for each of ours, if they gave any.
        counts: Whether the labels only count, 1 to N or A onwards, and so may be letters or numbers.
    """

    def __init__(self, role: str, parts: Sequence[Part], conventions: Conventions) -> None:
        columns = conventions.paradigm.columns
        self.role = role
        self.parts = [part for part in parts if role in part.roles]
        self.conventions = conventions
        self._code_counts: Counter[str | float] = Counter()
        self.kind = columns[role].kind if role in columns else "outcome"
        self.labels = conventions.labels(role, parts) or ()
        self.word = conventions.word(role)
        self.given = conventions.options.get(role)
        self.own_missing = conventions.missing_in.get(role, frozenset())
        self.missing = conventions.missing | self.own_missing
        spellings = self.given
        if not spellings:
            others = conventions.codes.get(role, [""] * len(self.labels))
            spellings = [[label, *more.split()] for label, more in zip(self.labels, others, strict=True)]
        # A paradigm's own label "none" is a word. The user's option of that name stands for any empty cell.
        self.words = set() if self.given else {label.casefold() for label in self.labels if is_blank(label)}
        self.table = {self._code(text): i for i, texts in enumerate(spellings) for text in texts}
        self.is_lettered = self.labels == tuple(ascii_uppercase[: len(self.labels)])
        is_counting = self.is_lettered or self.labels == numbered(len(self.labels))
        self.counts = bool(self.labels) and is_counting and not self.given
        self.pattern = re.compile(
            rf"(?:(?:{conventions.prefixes})[\s_.-]*)?(?:([a-z])['\u2032]?|(\d{{1,6}})(?:[.,]0*)?)"
        )
        flag = "" if role == conventions.naming.choice else f"{role}="
        self.option = f"options={{{role!r}: [...]}} (--options {flag}LABEL,LABEL,...)"

    def _code(self, text: str) -> str | float:
        return text.casefold() if text.casefold() in self.words else code_of(text)

    def code_counts(self) -> Counter[str | float]:
        """Count the column's values, over all their spellings."""
        if not self._code_counts:
            for part in self.parts:
                for text, n in Counter(part.cells(self.role)).items():
                    self._code_counts[code_of(text)] += n
        return self._code_counts

    def is_common(self, code: str | float) -> bool:
        counts = self.code_counts()
        return counts[code] >= max(_COMMON_COUNT, _COMMON_SHARE * counts.total())

    def marks_of_misses(self, cells: Array) -> set[str]:
        """Give the texts among these cells that mark a missed trial."""
        if self.kind in ("time", "rating"):
            # Where people learn, a choice counts whether or not it was timed.
            is_omission = self.kind == "time" and not self.conventions.paradigm.learns
            return set(filter(self._is_absent, set(cells))) if is_omission else set()
        if self.conventions.timeouts:
            # A missed choice then counts as an option, and leaves its outcome empty.
            codes = () if self.role in self.conventions.timeouts else self.own_missing
            return {text for text in set(cells) if self._code(text) in codes} if codes else set()
        if self.kind != "choice" and not self.missing:
            return set()
        return set(filter(self._marks_missed, set(cells)))

    def _is_absent(self, text: str) -> bool:
        """Whether a cell has no time or rating. A time of 0 or less is a code for none."""
        if self.kind == "time" and text[:1] not in ("", "-", "0") and not self.own_missing:
            return is_blank(text)  # Most cells are settled so, which spares parsing each.
        code = code_of(text)
        return (
            code == ""
            or code in self.own_missing
            or (self.kind == "time" and isinstance(code, float) and code <= 0)
        )

    def _marks_missed(self, text: str) -> bool:
        code = self._code(text)
        if code in self.own_missing:
            return True
        if self.kind == "choice":
            is_usual = code == "" or (isinstance(code, float) and code < 0)
            return code in self.missing or (is_usual and code not in self.table)
        # A code such as 0 may well be a real amount or label, so only what cannot be one marks a miss here.
        is_impossible = code == "" or (self.counts and self.kind == "outcome")
        return code in self.missing and is_impossible and code not in self.table

    def rows(self, part: Part) -> Array:
        """Give a Boolean mask of the rows that are read. A missed trial keeps what was shown."""
        if self.kind == "outcome":
            return self.conventions.with_outcome(part)
        if self.kind in ("time", "rating"):
            is_given = ~each(self._is_absent, part.cells(self.role), bool)
            return np.asarray(is_given & part.played if self.kind == "time" else is_given)
        if self.kind != "shown" or part.played.all():
            return part.played
        nothing = ({"", *self.missing} if self.labels else {""}) - self.table.keys() | self.own_missing
        is_absent = each(lambda text: self._code(text) in nothing, part.cells(self.role), bool)
        return np.asarray(part.played | ~is_absent)

    def decode(self) -> None:
        """Store each row's position among the labels.

        The tables decide together where numbers start, since one person may never pick option 0.
        """
        numeric = [part for part in self.parts if self._store_as_written(part)]
        if not self.counts:
            return
        top = len(self.labels)
        places = {code: self._first_place(numeric, code) for code in (0, 1, top, top + 1)}
        start = 1
        if places[0]:
            start = 0
        elif places[top + 1]:
            start = 2
        low = 0 if places[0] else 1
        high = top if places[0] and not places[top + 1] else top + 1
        if places[low] and places[high]:
            raise InputError(
                f"Both {self.word} {low} ({places[low]}) and {self.word} {high} ({places[high]}) occur, but "
                f"there are {top} {self.word}s. {self._if_one_too_many(low)}"
            )
        are_numbers = set(numeric)
        for part in self.parts:
            part.values[self.role] -= start if part in are_numbers else 1
            self._note_start(part, start if part in are_numbers else None)

    def _first_place(self, parts: Sequence[Part], count: int) -> str | None:
        for part in parts:
            rows = part.values[self.role] == count
            if rows.any():
                return part.sheet.place(int(rows.argmax()), part.roles[self.role])
        return None

    def _if_one_too_many(self, low: int) -> str:
        advice = self.conventions.advice_on_labels(self.role, self.code_counts())
        if advice:
            return advice
        missed = f"If {low} marks a missed trial, give {option('missing', low)}."
        if self.is_common(low):
            missed = f"There are too many of {low} for it to mark missed trials."
        more = self._if_more(len(self.labels) + 1)
        return f"{missed}{more} If files number their {self.word}s differently, recode them."

    def _note_start(self, part: Part, start: int | None) -> None:
        words = f"{self.word.capitalize()}s"
        if start is None:
            text = f"{words} are the letters A to {ascii_uppercase[len(self.labels) - 1]}."
        elif self.is_lettered:
            end = start + len(self.labels) - 1
            text = f"{words} count from {start}: {start} is {self.labels[0]} and {end} is {self.labels[-1]}."
        else:
            text = f"{words} count from {start} in the file, and from 1 here."
        if start == 0 and self._zero_may_be_missed():
            advice = f"If 0 marks a missed trial, give {option('missing', 0)}."
            part.sheet.warn("counts_from_zero", f"{text} {advice}", self.role)
        elif self.is_lettered or start != 1:
            part.sheet.note(text)

    def _zero_may_be_missed(self) -> bool:
        """Of two options, 0 cannot be a missed trial unless nobody ever took the second."""
        # Where the number of options is open, there are more labels than options.
        if len(self.labels) == 2 or (self._if_more(2) and set(self.code_counts()) <= {0, 1, ""}):
            return False
        return self.role == self.conventions.naming.choice or not self.is_common(0)

    def _store_as_written(self, part: Part) -> bool:
        """Store each row's position, or its count with A as 1. Returns whether the counts are numbers."""
        cells = part.cells(self.role)
        rows = self.rows(part)
        values = {text: self._value(text) for text in dict.fromkeys(cells[rows])}
        top = len(self.labels)
        top_number = top + 1 if self.role in self.conventions.from_two else top
        strange = [text for text in values if values[text] > (top if self._is_letter(text) else top_number)]
        if strange:
            raise self._unknown(part, int((rows & (cells == strange[0])).argmax()), values, strange)
        part.values[self.role] = np.where(rows, each(values.get, cells, float), np.nan)
        if not self.counts:
            pairs = sorted((int(i), text) for text, i in values.items() if self.labels[int(i)] != text)
            if pairs:
                meanings = listing((f"{text!r} is {self.labels[i]}" for i, text in pairs), 24)
                part.sheet.note(f"In {part.name(self.role)!r}, {meanings}.")
            return False
        letters = [text for text in values if self._is_letter(text)]
        digits = [text for text in values if not self._is_letter(text)]
        if letters and digits:
            row = max(int((cells == text).argmax()) for text in (letters[0], digits[0]))
            raise InputError(
                f"{part.sheet.place(row, part.roles[self.role])}: {self.word}s are both letters "
                f"({letters[0]!r}) and numbers ({digits[0]!r}). Use one kind, or give "
                f"{option('missing', 'CODE')} if one marks a missed trial."
            )
        return not letters

    def _match(self, text: str) -> re.Match[str] | None:
        code = code_of(text)
        return self.pattern.fullmatch(f"{code:g}" if isinstance(code, float) else code)

    def _is_letter(self, text: str) -> bool:
        match = self._match(text)
        return bool(match and match[1])

    def _value(self, text: str) -> float:
        """Give a text's position among the labels, or its count, or infinity if it has neither."""
        timeout = self.conventions.timeouts.get(self.role)
        if timeout and self._marks_missed(text):
            return self.labels.index(timeout)
        if not self.counts:
            return self.table.get(self._code(text), math.inf)
        match = self._match(text)
        if not match:
            return math.inf
        return ord(match[1]) - ord("a") + 1 if match[1] else int(match[2])

    def _if_more(self, count: float) -> str:
        name = self.conventions.count_option
        if not name or self.role != self.conventions.naming.choice or count > MAX_OPTIONS:
            return ""
        return f" If there are more {self.word}s, give {option(name, int(count))}."

    def _unknown(self, part: Part, row: int, values: dict[str, float], strange: list[str]) -> InputError:
        cell = row, part.roles[self.role]
        top = len(self.labels)
        valid = f"They are {listing(map('|'.join, self.given) if self.given else self.labels, MAX_OPTIONS)}"
        if self.counts:
            valid = f"They are A to {ascii_uppercase[top - 1]}, 1 to {top} or 0 to {top - 1}"
        if is_blank(strange[0]):
            return InputError(
                f"{part.sheet.place(*cell)}: the {self.word} is an empty cell. {valid}. Fill it in, also on "
                f"trials where it does not matter.{self._if_blank(part)}"
            )
        advice = self.conventions.advice_on_labels(self.role, self.code_counts())
        return InputError(
            f"{part.sheet.place(*cell)}: unknown {self.word} {part.sheet.shown(*cell)}. {valid}, and the "
            f"column holds {listing(sorted(text[:60] for text in values), MAX_OPTIONS)}. "
            f"{advice or self._if_unknown(part, values, strange)}"
        )

    def _if_unknown(self, part: Part, values: dict[str, float], strange: list[str]) -> str:
        """Give each piece of advice only where the column's other values bear it out."""
        name = in_expression(part.name(self.role))
        are_many = len(values) > (6 if len(self.labels) == 2 else 2 * MAX_OPTIONS)
        if are_many and all(isinstance(code_of(text), float) for text in values):
            # Which is right depends on what the numbers mean: a time, or a balloon's earnings.
            example = derive_option(self.role, f"{name} > 0")
            return (
                f"If the {self.role} follows from these numbers, say when it is {self.labels[-1]}, as with "
                f"{example} or '{name} == 0'."
            )
        advice = []
        code = shell_word(strange[0])
        if len(strange) == 1 and len(values) > 2 and not self.is_common(code_of(strange[0])):
            if self.kind == "choice":
                advice.append(if_missed(code))
            elif self.kind == "outcome":
                own = f"missing={{{self.role!r}: {strange[0]!r}}} (--missing {self.role}={code})"
                advice.append(f"If that marks a missed trial, give {own}.")
        if self.counts and min(values.values()) <= 1:
            advice.append(self._if_more(max(values.values())).strip())
        # Where the number of options is open, the list sets it.
        is_open = self._if_more(2) and not self.is_lettered
        which = "them in" if is_open else f"those for {listing(self.labels, 4)} in that"
        advice.append(f"If the file has other labels, list {which} order, with {self.option}.")
        if len(values) > len(self.labels) + 1:
            advice.append("Several labels for one go in a list of their own (LABEL|LABEL).")
            if len(strange) > 1 and len(values) % len(self.labels) and self.kind == "choice":
                advice.append("A label of missed trials goes in missing= (--missing) instead.")
        if not part.played.all():
            advice.append("Write none if one of them is an empty cell.")
        return " ".join(filter(None, advice))

    def if_no_number(self, part: Part, row: int) -> str:
        """Advise on a cell that should be a number."""
        cells = part.cells(self.role)
        name = in_expression(part.name(self.role))
        if self.kind in ("time", "rating"):
            code = f"missing={{{self.role!r}: {cells[row][:40]!r}}} (--missing {self.role}=CODE)"
            return f"If it means that there is no {self.kind}, give {code}."
        column = self.conventions.paradigm.columns.get(self.role)
        if column is not None and column.low is not None and not column.amount:
            return "Correct it. It must be a number on every trial that has a choice."
        advice = "Correct it; where nothing was won or lost, write 0."
        if is_blank(cells[row]):
            zero = derive_option(self.role, f"0 if {name} == None else {name}")
            return f"{advice}{self._if_blank(part)} If every empty cell stands for 0, give {zero}."
        if self.kind == "shown" and self.role not in self.conventions.names:
            return "Correct it, or list its labels: shown={NAME: [...]} (--shown NAME=A,B,...)."
        if any(isinstance(code_of(text), float) for text in set(cells)):
            return advice
        # Only the user knows which word is the good one.
        example = derive_option(self.role, f"1 if {name} == 'WORD' else 0")
        return (
            f"The column holds {listing(sorted(repr(text[:40]) for text in set(cells)))}. Name another with "
            f"{column_option(self.role)}, or say what each word is worth, as with {example}."
        )

    def _if_blank(self, part: Part) -> str:
        """Many empty cells more likely stand for 0. In a doubtful file, they may be another task's."""
        is_empty = each(is_blank, part.cells(self.role)[part.played], bool)
        if self.conventions.timeouts or part.sheet.remarks or is_empty.sum() > max(1, len(is_empty) / 10):
            return ""
        return f" To count such trials as missed, give {option('missing', 'NA')}."
