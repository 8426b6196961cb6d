"""Which column plays which role, from the names that task programs and labs use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError, unknown

# Names as `key` spells them. Loop counters (`trials.thisN`) and running totals are left out on purpose.
_NAMES = {
    "participant": """participant participantid participantnumber participantnr participantno participantnum
        participantcode subject subjectid subjectnumber subjectnr subjectno subjectnum subjectcode subj subjid
        subjnum sub subid subnum subno id pid sid ppt pptid patient patientid person personid userid workerid
        prolificpid""",
    "task": "task taskname",
    "session": "session sessionnumber sessionnum sessionnr sessionno sess ses visit timepoint",
    "block": "block blocknumber blocknum blocknr blockno",
    "trial": "trial trials trialnumber trialnum trialnr trialno trialindex trialid trialcount",
    "deck": """deck deckchoice deckchosen chosendeck deckselected selecteddeck deckselection deckpicked
        decknumber decknum deckname deckid choice choices chosen selection pick card cardchoice chosencard
        cardselected response resp keyresponse""",
    "gain": """gain gains win wins won winnings reward rewards gainamount winamount rewardamount amountwon
        moneywon pointswon""",
    "loss": """loss losses lose lost penalty penalties punishment fee lossamount penaltyamount amountlost
        moneylost pointslost""",
    "net": """net netreward netgain netwin netoutcome netpayoff netamount netresult
        outcome outcomes payoff payoffs payout""",
}
ROLES = tuple(_NAMES)
AMOUNTS = ("gain", "loss", "net")
_ROLE_OF = {name: role for role, names in _NAMES.items() for name in names.split()}
_UNIT = re.compile(r"[(\[]\s*([$€£¥]|points|pts|dollars|usd|eur|gbp)\s*[)\]]")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A column's name without its case, spacing, punctuation or unit: `Net Reward ($)` is `netreward`."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name.casefold())))


def option(name: str, value: object) -> str:
    """An option as it is written in Python and on the command line."""
    return f"{name}={value} (--{name} {value})"


def column_option(role: str, name: str | None = "NAME") -> str:
    flag = f"{role}={'none' if name is None else name}"
    return f"columns={{{role!r}: {name!r}}} (--columns {shell_word(flag)})"


@dataclass(frozen=True)
class Naming:
    """The known names, and the user's own: role -> column, or None where no column plays the role."""

    given: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[str, str | None] | None) -> "Naming":
        if not isinstance(columns, Mapping | None):
            raise InputError(f"columns must map roles to names, as in {column_option('deck', 'choice')}.")
        given: dict[str, str | None] = {}
        for role, name in (columns or {}).items():
            if key(str(role)) not in ROLES:
                raise unknown("column role", role, ROLES)
            text = str(name).strip()
            if text in given.values():
                raise InputError(f"The column {text!r} is given two roles. Give each role its own column.")
            given[key(role)] = None if text.casefold() in ("", "none") else text
        return cls(given)

    def named(self, role: str, header: Sequence[str]) -> list[int]:
        """The columns that the user named for a role: spelled exactly so, or failing that, nearly."""
        name = self.given.get(role)
        if name is None:
            return []
        exact = [i for i, column in enumerate(header) if column == name]
        return exact or [i for i, column in enumerate(header) if key(column) == key(name) != ""]

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role that some column could play, those columns."""
        named = {role: found for role in self.given if (found := self.named(role, header))}
        taken = {i for found in named.values() for i in found}
        settled = {*named, *(role for role, name in self.given.items() if name is None)}
        known: dict[str, list[int]] = {}
        for i, column in enumerate(header):
            role = _ROLE_OF.get(key(column))
            if role and role not in settled and i not in taken:
                known.setdefault(role, []).append(i)
        return known | named

    def score(self, header: Sequence[str]) -> int:
        """How much a row looks like a header: the roles that it names, with a matrix counting as two."""
        return len(self.candidates(header)) + 2 * len(matrices(header))


def matrices(header: Iterable[str]) -> dict[str, list[tuple[int, int]]]:
    """Numbered columns such as `Choice_1, Choice_2, ...`, as role -> (trial, column) in trial order."""
    found: dict[str, list[tuple[int, int]]] = {}
    for i, column in enumerate(header):
        match = re.fullmatch(r"(\D+?)(?:t|trial)?(\d{1,9})", key(column))
        if match and (role := _ROLE_OF.get(match[1])) in ("deck", *AMOUNTS):
            found.setdefault(role, []).append((int(match[2]), i))
    return {role: sorted(columns) for role, columns in found.items() if len(columns) > 1}


def surely_net(name: str) -> bool:
    """Whether a name says "net". An `outcome` or `payoff` may as well be the gain, or a win flag."""
    return key(name).startswith("net")


def offers_decks(name: str) -> bool:
    """Whether a column belongs to the play-or-pass variant, in which the computer picks the deck."""
    return key(name) in {"offered", "offereddeck", "deckoffered", "played", "play", "playpass", "playorpass"}
