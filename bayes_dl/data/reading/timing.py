"""Response times as they are read: in seconds, and held against the deadline."""

from collections.abc import Sequence

import pandas as pd

from bayes_dl.data.findings import Finding, note
from bayes_dl.data.reading.conventions import Part
from bayes_dl.data.times import UNIT_GIVEN, in_seconds, no_times, time_column, unit_in_name
from bayes_dl.data.trials import TRIAL_COLUMN
from bayes_dl.errors import InputError, Severity
from bayes_dl.modelling.column import TIME
from bayes_dl.modelling.paradigm import Paradigm

# A program's clock lets a few responses through just after the deadline, but not this share of them.
_LATE_SHARE = 0.05
# A deadline of so many times the median response was most likely given in milliseconds.
_LONGEST_DEADLINE = 200


def settle_times(
    frame: pd.DataFrame, parts: Sequence[Part], paradigm: Paradigm, unit: str | None
) -> list[Finding]:
    """Put the frame's times in seconds.

    A paradigm with no column of times may still have them among its other columns. Those are left as they
    are until a model needs them, unless the user has spoken of their unit or deadline.
    """
    findings = []
    own = {name: column for name, column in paradigm.columns.items() if column.kind == "time"}
    for role, column in own.items():
        names = {part.name(role) for part in parts if role in part.roles}
        if unit is None and len(set(map(unit_in_name, names))) > 1:
            raise InputError(f"The files give the times in different units: {sorted(names)}. Convert some.")
        name = min(names, default=role)
        frame[role] = in_seconds(frame[role].rename(name), frame["participant"], unit)
        findings += _findings(frame[role], name, unit, paradigm.deadline or column.deadline)
    if own or (unit is None and paradigm.deadline is None):
        return findings

    others = [name.removeprefix(TRIAL_COLUMN) for name in frame if name.startswith(TRIAL_COLUMN)]
    found = time_column(others)
    if found is None:
        raise no_times(others, "time_unit (--time-unit)" if unit else "deadline (--deadline)")
    seconds = in_seconds(frame[TRIAL_COLUMN + found].rename(found), frame["participant"], unit)
    frame[TRIAL_COLUMN + TIME] = seconds
    return _findings(seconds, found, unit, paradigm.deadline)


def _findings(seconds: pd.Series, name: str, unit: str | None, deadline: float | None) -> list[Finding]:
    findings = []
    stated = unit or unit_in_name(name)
    if stated:
        findings.append(
            note(f"The times in {name!r} are in {stated} in the file, and in seconds here.", UNIT_GIVEN)
        )
    if deadline is None:
        return findings
    if deadline > _LONGEST_DEADLINE * seconds.median():
        raise InputError(
            f"deadline (--deadline) is in seconds, whatever the unit of the file, not {deadline:g}."
        )
    late = (seconds > deadline).sum() / seconds.count()
    if late > _LATE_SHARE:
        text = (
            f"{late:.0%} of the responses came after the deadline of {deadline:g} s, up to {seconds.max():g} "
            "s, and would count as omissions. Check the deadline."
        )
        findings.append(Finding("past_deadline", Severity.ERROR, text))
    text = f"For models of response times, a trial with no response within {deadline:g} s is an omission."
    return [*findings, note(text)]
