"""Response times: which column holds them, and in which unit.

Models work in seconds. Times in milliseconds would fit without complaint and give nonsense, so the unit is
taken from the user or from the column's name, or else asked for.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.modelling.column import TIME

# The code of the note that the user has given the unit.
UNIT_GIVEN = "time_unit"
# The usual names, in lower case and without punctuation or unit.
TIME_NAMES = ("rt", "responsetime", "reactiontime", "resptime", "choicert", "resprt", "responsert", "latency")
SECONDS_IN = {"s": 1.0, "ms": 0.001}
_SPELLINGS = {
    "s": ("s", "sec", "secs", "second", "seconds"),
    "ms": ("ms", "msec", "msecs", "millisecond", "milliseconds"),
}
# No task of choices has a median response of so many seconds.
LONGEST_MEDIAN = 50
# Nor of fewer.
_SHORTEST_MEDIAN = 0.05
_TIME_WORD = re.compile(r"(?<![a-z])rt(?![a-z])|(resp(onse)?|reaction|decision|choice).?time|latency")
_OTHER_WORD = re.compile(r"log|(?<![a-z])(z|iti|isi)(?![a-z])|feedback|fix|instr|onset|stamp|diff|cent")
_GIVE_UNIT = "time_unit='ms' (--time-unit ms), or 's'"


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=RT)(?=[a-z])", " ", name).casefold())


def checked_unit(unit: object) -> str:
    """Give "s" or "ms" for any spelling of them."""
    for short, spellings in _SPELLINGS.items():
        if str(unit).strip().casefold() in spellings:
            return short
    raise unknown("time_unit (--time-unit)", unit, _SPELLINGS)


def unit_in_name(name: str) -> str | None:
    """Give the unit of a column such as `RT (ms)` or `rt_sec`."""
    last = _words(name)[1:][-1:]
    return next((short for short, spellings in _SPELLINGS.items() if last and last[0] in spellings), None)


def is_time_name(name: str) -> bool:
    """Whether a name surely stands for the time of the trial's choice."""
    words = _words(name)
    return "".join(words[:-1] if unit_in_name(name) else words) in TIME_NAMES


def sounds_like_time(name: str) -> bool:
    """Whether a name may stand for the time of some response, as `key_resp_2.rt` does."""
    words = " ".join(_words(name))
    return bool(_TIME_WORD.search(words)) and not _OTHER_WORD.search(words)


def time_column(names: Iterable[str]) -> str | None:
    """Find the one column that surely holds the times."""
    found = [name for name in names if is_time_name(name)]
    if TIME in found:
        return TIME
    return found[0] if len(found) == 1 else None


def no_times(names: Iterable[str], why: str) -> InputError:
    """Give the error for trials that have no such column. `why` says what needs one."""
    likely = [name for name in names if sounds_like_time(name)]
    found = (
        f"it is not clear which column holds them ({listing(likely)})" if likely else "the trials have none"
    )
    return InputError(
        f"{why} needs response times, but {found}. Name their column when you read the file, with "
        f"columns={{'{TIME}': 'NAME'}} (--columns {TIME}=NAME)."
    )


def in_seconds(times: pd.Series, people: pd.Series, unit: str | None) -> pd.Series:
    """Convert times to seconds. Zero and negative codes become NaN, as empty cells are.

    Args:
        times: Named as in the file.
        unit: The user's, if they gave one.
    """
    name = str(times.name)
    if not pd.api.types.is_numeric_dtype(times):
        words = times.dropna()[pd.to_numeric(times.dropna(), errors="coerce").isna()]
        if words.empty:
            raise InputError(f"The decimal mark in {name!r} is unclear. Give decimal='.' or ',' (--decimal).")
        raise InputError(
            f"{name!r} holds {words.iloc[0][:40]!r}, which is no time. If it marks a trial without one, give "
            f"missing={{{name!r}: {words.iloc[0][:40]!r}}} (--missing COLUMN=CODE) when you read the file."
        )
    stated = unit or unit_in_name(name)
    seconds = times.where(times > 0) * SECONDS_IN[stated or "s"]
    medians = seconds.groupby(np.asarray(people), sort=False).median().dropna()
    if medians.empty:
        raise InputError(f"{name!r} holds no positive time. Name another column with columns= (--columns).")
    typical = medians.median()
    odd = medians[(medians > 100 * typical) | (medians < typical / 100)]
    if len(odd) or medians.max() > 300 * medians.min():
        raise InputError(
            f"The times in {name!r} seem to mix units: their median is {medians.max():g} for "
            f"{medians.idxmax()} and {medians.min():g} for {medians.idxmin()}. Put them in one, as with "
            f"derive={{'{TIME}': '{TIME} / 1000 if participant in [...] else {TIME}'}} (--derive)."
        )
    if typical > LONGEST_MEDIAN and not stated:
        raise InputError(
            f"The median of {name!r} is {typical:g}, which is too long for seconds. Give its unit when you "
            f"read the file: {_GIVE_UNIT}."
        )
    if typical < _SHORTEST_MEDIAN:
        raise InputError(
            f"In {stated or 's'}, the median of {name!r} is {1000 * typical:.3g} ms, which is too short for "
            f"a response. Check the column, and its unit: {_GIVE_UNIT}."
        )
    return seconds
