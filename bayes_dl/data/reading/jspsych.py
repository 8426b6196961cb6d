"""jsPsych writes a record for every screen. Which of them are trials, and whose are they?"""

from collections import Counter

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import ABSENT, as_numbers, each, is_blank
from bayes_dl.data.reading.conventions import Part
from bayes_dl.data.reading.naming import Naming, column_option, rows_option
from bayes_dl.data.reading.sheet import Sheet

_SCREEN_NUMBER = "trial_index"
# Columns that differ from screen to screen, whatever their kind.
_COUNTERS = (_SCREEN_NUMBER, "time_elapsed", "internal_node_id", "rt")
_FEWEST_SCREENS = 5


def is_jspsych(sheet: Sheet) -> bool:
    return {"trial_type", _SCREEN_NUMBER} <= set(sheet.header)


def without_screen_numbers(sheet: Sheet, columns: list[int]) -> list[int]:
    """Take jsPsych's counter away from the candidates for the trial's number: it counts all screens."""
    return [i for i in columns if sheet.header[i] != _SCREEN_NUMBER]


def separate_people(sheet: Sheet, naming: Naming) -> None:
    """Give ids to records that have none. The screens are counted from 0 again for each new person."""
    if "participant" in naming.candidates(sheet.header) or "participant" in naming.given or not sheet.stem:
        return
    screens = as_numbers(sheet, sheet.cells[:, sheet.header.index(_SCREEN_NUMBER)])
    if screens is None or not len(screens):
        return
    person = np.cumsum(np.diff(screens, prepend=np.inf) < 0)
    if person[-1] == 1 or np.bincount(person)[1:].min() < _FEWEST_SCREENS:
        return
    if sheet.is_one_person:
        start = int((person == person[-1]).argmax())
        sheet.contradict(
            "restarted",
            f"At {sheet.place(start)} the screens are counted from the start again, as after a reload, so "
            f"two attempts would be read as one. Keep one with {rows_option('CONDITION')}, or remove the "
            "other.",
        )
        return
    sheet.add_column("participant", np.array([f"{sheet.stem}({n})" for n in person], dtype=object))
    sheet.note(
        f"The records have no id, and {_SCREEN_NUMBER} starts again for each of {person[-1]} people. If they "
        f"are one person's, give {column_option('participant', None)}."
    )


def trial_records(part: Part, signs: list[str], choice: str) -> Array:
    """Give a Boolean mask of the records that are trials: those with any of the `signs`, and timeouts.

    Any screen may have a response, so only an outcome or an offer marks a trial.
    """
    is_empty = [each(lambda text: text.casefold() in ABSENT, part.cells(role), bool) for role in signs]
    is_trial = ~np.all(is_empty, axis=0)
    names = " or ".join(map(part.name, signs))
    timeouts = _timeouts(part, is_trial, choice) if is_trial.any() else is_trial
    if not (is_trial | timeouts).all():
        part.sheet.note(f"jsPsych's records are trials if they have {names}.")
    if timeouts.any():
        part.sheet.note(
            f"Records that are like the trials, but have no response and no {names}, are missed trials."
        )
    return np.asarray(is_trial | timeouts)


def _timeouts(part: Part, is_trial: Array, choice: str) -> Array:
    """On a timeout the response is null, and a payoff that would be worked out from it is not written."""
    is_like = ~is_trial & each(is_blank, part.cells(choice), bool)
    describing = [cells for _, name, cells in part.spare() if name not in _COUNTERS]
    for cells in describing:
        seen = set(cells[is_trial])
        is_label = 4 * len(seen) <= is_trial.sum() or len(seen) == 1
        if is_label and as_numbers(part.sheet, cells) is None:
            # What else follows from a response, such as `correct`, is not written either.
            is_like &= each({*seen, "", "null", "false"}.__contains__, cells, bool)
    # A fixation cross can look like a timeout, but comes with every trial.
    rows = np.flatnonzero(is_like)
    kinds = [tuple(bool(cells[row]) for cells in describing) for row in rows]
    counts = Counter(kinds)
    is_like[rows] = pd.Series([counts[kind] < 0.8 * is_trial.sum() for kind in kinds], dtype=bool)
    return np.asarray(is_like)
