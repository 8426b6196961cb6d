"""Which column could play which role, from the names that task programs and labs use.

Here too is the wording of the options with which messages advise the user.
"""

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError, unknown

# Names as `key` spells them. Loop counters (`trials.thisN`) are left out on purpose.
PLACE_NAMES = {
    "participant": """participantid participantnumber participantnr participantno participantnum
        participantcode subject subjectid subjectnumber subjectnr subjectno subjectnum subjectcode subj subjid
        subjnum sub subid subnum subno id pid sid ppt pptid patient patientid person personid userid workerid
        prolificpid subjects subjidx""",
    "task": "taskname",
    "session": "sessionnumber sessionnum sessionnr sessionno sess ses visit timepoint",
    "block": "blocknumber blocknum blocknr blockno",
    "afresh": "",
    "trial": "trials trialnumber trialnum trialnr trialno trialindex trialid trialcount",
}
# A column of a matrix: `Choice_12`, `choice1_t12` or `wins12`.
_NUMBERED = re.compile(r"(.+?)[\W_]*(?:t|trial)?[\W_]*(\d{1,9})\W*", re.IGNORECASE)
_UNIT = re.compile(r"[(\[]\s*([$€£¥]|points|pts|dollars|usd|eur|gbp|m?s|m?secs?|seconds)\s*[)\]]")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """Give a name without its case, spacing, punctuation or unit: `Net Reward ($)` is `netreward`."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name.casefold())))


def option(name: str, value: object) -> str:
    """Write an option as in Python and on the command line."""
    return f"{name}={value} (--{name.replace('_', '-')} {value})"


def if_missed(code: object) -> str:
    return f"If that marks a missed trial, give {option('missing', code)}."


def column_option(role: str, name: str | None = "NAME") -> str:
    flag = f"{role}={'none' if name is None else name}"
    return f"columns={{{role!r}: {name!r}}} (--columns {shell_word(flag)})"


def rows_option(condition: str) -> str:
    return f"rows={condition!r} (--rows {shell_word(condition)})"


def derive_option(name: str, expression: str) -> str:
    return f"derive={{{name!r}: {expression!r}}} (--derive {shell_word(f'{name}={expression}')})"


def pattern_option(pattern: str) -> str:
    return f"pattern={pattern!r} (--pattern {shell_word(pattern)})"


def in_expression(name: str) -> str:
    """Write a column's name as an expression needs it."""
    is_plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in name.split("."))
    return name if is_plain else f"`{name}`"


def columns_called(name: str, header: Sequence[str]) -> list[int]:
    """Find the columns that are spelled exactly so, or else nearly so."""
    exact = [i for i, column in enumerate(header) if column == name]
    return exact or [i for i, column in enumerate(header) if key(column) == key(name) != ""]


@dataclass(frozen=True)
class Naming:
    """What the names of columns mean, in one paradigm and to one user.

    Attributes:
        known: The role of each known name.
        events: The roles of what happens in a trial.
        choice: The role of its first choice.
        given: The user's own column for a role, or None where they say that no column plays it.
        mentioned: The columns that the user's expressions read, by which a header can be known too.
    """

    known: Mapping[str, str] = field(default_factory=dict)
    events: tuple[str, ...] = ()
    choice: str = ""
    given: Mapping[str, str | None] = field(default_factory=dict)
    mentioned: frozenset[str] = frozenset()

    @classmethod
    def of(cls, names: Mapping[str, str], choice: str, columns: Mapping[str, object] | None) -> "Naming":
        """`names` has the other names of each event's role, and `columns` is the user's option."""
        if not isinstance(columns, Mapping | None):
            raise InputError(f"columns must map roles to names, as in {column_option(choice)}.")
        everything = {**PLACE_NAMES, **names}
        roles = {key(role): role for role in everything}
        given: dict[str, str | None] = {}
        for typed, name in (columns or {}).items():
            if key(str(typed)) not in roles:
                raise unknown("column role", typed, everything)
            text = str(name).strip()
            given[roles[key(str(typed))]] = None if text.casefold() in ("", "none") else text
        known = {name: role for role, others in everything.items() for name in others.split()}
        return cls(known | roles, tuple(names), choice, given)

    @property
    def roles(self) -> tuple[str, ...]:
        return (*PLACE_NAMES, *self.events)

    def role_called(self, name: str) -> str | None:
        """Give the role whose own name this is, in any case or punctuation."""
        return next((role for role in self.roles if key(role) == key(name)), None)

    def role_of(self, name: str) -> str | None:
        """Give the role that a column of this name usually plays."""
        return self.known.get(key(name))

    def event_of(self, word: str) -> str | None:
        """Give the event that a matrix's name stands for, as `responses` does for the choice."""
        named = [role for role in self.events if key(self.given.get(role) or "") == key(word) != ""]
        role = named[0] if named else self.role_of(word) or self.role_of(key(word).removesuffix("s"))
        return role if role in self.events else None

    def is_switched_off(self, role: str) -> bool:
        """Whether the user has said that no column plays this role."""
        return role in self.given and self.given[role] is None

    def named(self, role: str, header: Sequence[str]) -> list[int]:
        """Find the columns that the user named for a role, by their name or by position."""
        name = self.given.get(role)
        if name is None:
            return []
        found = columns_called(name, header)
        if found:
            return found
        if name.isdecimal() and 1 <= int(name) <= len(header):
            return [int(name) - 1]
        if role != "afresh":
            return []
        # `Trials.to_frame()` has the column under the role's own name. Or the name is another role's.
        own = [i for i, column in enumerate(header) if column == role]
        other = self.named(name, header) if name != role else []
        return own or other or [i for i, column in enumerate(header) if self.role_of(column) == name]

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Find, for each role that some column could play, those columns."""
        named = {role: self.named(role, header) for role in self.given}
        named = {role: columns for role, columns in named.items() if columns}
        # The column at which learning starts afresh keeps its other role.
        taken = {i for role, columns in named.items() for i in columns if role != "afresh"}
        known: dict[str, list[int]] = {}
        for i, column in enumerate(header):
            role = self.role_of(column)
            if role and role not in named and not self.is_switched_off(role) and i not in taken:
                known.setdefault(role, []).append(i)
        return known | named

    @cached_property
    def _by_name(self) -> "Naming":
        """Any row has a third cell, so a position says nothing about which row is the header."""
        by_name = {role: name for role, name in self.given.items() if not (name and name.isdecimal())}
        return replace(self, given=by_name)

    def score(self, header: Sequence[str]) -> int:
        """Say how much a row looks like a header: the roles that it names, with a matrix counting as two."""
        words = [text for text in header if text.strip("0123456789.,-")]
        mentioned = self.mentioned.intersection(map(key, words)).difference(self.known)
        return len(self._by_name.candidates(words)) + len(mentioned) + 2 * len(self.matrices(words))

    def matrices(self, header: Iterable[str]) -> dict[str, list[tuple[int, int]]]:
        """Find numbered columns such as `Choice_1, Choice_2`, as role -> (trial, column) in trial order."""
        found: dict[str, list[tuple[int, int]]] = {}
        for i, column in enumerate(header):
            match = _NUMBERED.fullmatch(_UNIT.sub("", column)) if len(column) < 100 else None
            if not match or self.role_of(column):
                continue
            # The t of `net1` belongs to the name, and that of `choice_t1` does not.
            role = self.event_of(column[: match.start(2)]) or self.event_of(match[1])
            if role:
                found.setdefault(role, []).append((int(match[2]), i))
        return {role: sorted(columns) for role, columns in found.items() if len(columns) > 1}
