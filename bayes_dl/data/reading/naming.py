"""Which column could play which role, from the names that task programs and labs use."""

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
        prolificpid""",
    "task": "taskname",
    "session": "sessionnumber sessionnum sessionnr sessionno sess ses visit timepoint",
    "block": "blocknumber blocknum blocknr blockno",
    "afresh": "",
    "trial": "trials trialnumber trialnum trialnr trialno trialindex trialid trialcount",
}
_NUMBERED = re.compile(r"(\D+?)(?:t|trial)?(\d{1,9})")
_UNIT = re.compile(r"[(\[]\s*([$€£¥]|points|pts|dollars|usd|eur|gbp)\s*[)\]]")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A column's name without its case, spacing, punctuation or unit: `Net Reward ($)` is `netreward`."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name.casefold())))


def option(name: str, value: object) -> str:
    """An option as it is written in Python and on the command line."""
    return f"{name}={value} (--{name} {value})"


def if_missed(code: object) -> str:
    return f"If that marks a missed trial, give {option('missing', code)}."


def rows_option(condition: str) -> str:
    return f"rows={condition!r} (--rows {shell_word(condition)})"


def column_option(role: str, name: str | None = "NAME") -> str:
    flag = f"{role}={'none' if name is None else name}"
    return f"columns={{{role!r}: {name!r}}} (--columns {shell_word(flag)})"


@dataclass(frozen=True)
class Naming:
    # Known name -> role.
    known: Mapping[str, str] = field(default_factory=dict)
    # The roles of what happens in a trial, and that of its first choice.
    events: tuple[str, ...] = ()
    choice: str = ""
    # The user's own: role -> column, or None where no column plays the role.
    given: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, names: Mapping[str, str], choice: str, columns: Mapping[str, object] | None) -> "Naming":
        """`names` has the other names of each event's role, and `columns` is the user's option."""
        if not isinstance(columns, Mapping | None):
            raise InputError(f"columns must map roles to names, as in {column_option(choice)}.")
        everything = {**PLACE_NAMES, **names}
        roles = {key(role): role for role in everything}
        given: dict[str, str | None] = {}
        for typed, name in (columns or {}).items():
            if not (role := roles.get(key(str(typed)))):
                raise unknown("column role", typed, everything)
            text = str(name).strip()
            if role != "afresh" and text in [other for r, other in given.items() if r != "afresh"]:
                raise InputError(f"The column {text!r} is given two roles. Give each role its own column.")
            given[role] = None if text.casefold() in ("", "none") else text
        known = {name: role for role, others in everything.items() for name in others.split()}
        return cls(known | roles, tuple(names), choice, given)

    @property
    def roles(self) -> tuple[str, ...]:
        return (*PLACE_NAMES, *self.events)

    def named(self, role: str, header: Sequence[str]) -> list[int]:
        """The columns that the user named for a role: spelled exactly so, nearly so, or by position."""
        name = self.given.get(role)
        if name is None:
            return []
        exact = [i for i, column in enumerate(header) if column == name]
        near = exact or [i for i, column in enumerate(header) if key(column) == key(name) != ""]
        if not near and name.isdecimal() and 1 <= int(name) <= len(header):
            return [int(name) - 1]
        if not near and role == "afresh":
            # `Trials.to_frame()` has the column under the role's own name. Or the name is another role's.
            own = [i for i, column in enumerate(header) if column == role]
            other = self.named(name, header) if name != role else []
            return own or other or [i for i, column in enumerate(header) if self.role_of(column) == name]
        return near

    def role_of(self, name: str) -> str | None:
        return self.known.get(key(name))

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role that some column could play, those columns."""
        named = {role: found for role in self.given if (found := self.named(role, header))}
        # The column at which learning starts afresh keeps its other role.
        taken = {i for role, found in named.items() for i in found if role != "afresh"}
        settled = {*named, *(role for role, name in self.given.items() if name is None)}
        known: dict[str, list[int]] = {}
        for i, column in enumerate(header):
            if (role := self.role_of(column)) and role not in settled and i not in taken:
                known.setdefault(role, []).append(i)
        return known | named

    @cached_property
    def _by_name(self) -> "Naming":
        """Any row has a third cell, so a position says nothing about which row is the header."""
        return replace(self, given={r: n for r, n in self.given.items() if not (n and n.isdecimal())})

    def score(self, header: Sequence[str]) -> int:
        """How much a row looks like a header: the roles that it names, with a matrix counting as two."""
        words = [text for text in header if text.strip("0123456789.,-")]
        return len(self._by_name.candidates(words)) + 2 * len(self.matrices(words))

    def matrices(self, header: Iterable[str]) -> dict[str, list[tuple[int, int]]]:
        """Numbered columns such as `Choice_1, Choice_2, ...`, as role -> (trial, column) in trial order."""
        found: dict[str, list[tuple[int, int]]] = {}
        for i, column in enumerate(header):
            match = _NUMBERED.fullmatch(key(column))
            if match and (role := self.known.get(match[1], "")) in self.events:
                found.setdefault(role, []).append((int(match[2]), i))
        return {role: sorted(columns) for role, columns in found.items() if len(columns) > 1}
