"""What a schedule looked like, in too little detail to hold anyone's trials, and whether a run fits it."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs

# Plain JSON: the usual `trials`, whether learning `restarts`, the `unsigned` amounts, and the `parts`.
type Outline = dict[str, Any]

# Values are listed where at most so many, each met by several people, make up this share of all.
MOST_LISTED, LISTED_SHARE = 120, 0.95
# A run differs if this share of a part's values is new, or its mean is off by so many standard errors.
NEW_SHARE, CLEARLY, FEWEST_VALUES = 0.3, 5, 8
LENGTH_FACTOR = 1.25
DIGITS = 6


def _parts(runs: Runs) -> Iterator[tuple[str, Array, Array]]:
    """Each shown number, and each outcome in each situation: its name, values, and where it applies."""
    columns = dict(runs.layout.columns)
    for name, column in columns.items():
        # Where a trial has several steps, what is shown follows from the person's own choices.
        offered = column.kind == "shown" and name != "block" and (runs.lengths == runs.n_trials).all()
        if not (offered or (column.kind == "outcome" and (column.amount or column.given))):
            continue
        for situation in itertools.product(*(enumerate(columns[g].labels or ()) for g in column.given)):
            where = runs.played
            for given, (position, _) in zip(column.given, situation, strict=True):
                where = where & (runs.values[given] == position)
            after = f" after {', '.join(label for _, label in situation)}" if situation else ""
            yield name + after, runs.values[name].round(DIGITS), where


def outline_of(runs: Runs) -> Outline:
    parts = {}
    for name, values, where in _parts(runs):
        each = [own[met] for own, met in zip(values, where, strict=True) if met.any()]
        if len(each) < 2:
            continue
        seen, people = np.unique(np.concatenate([np.unique(own) for own in each]), return_counts=True)
        shared, pooled = seen[people > 1], values[where]
        listed = len(shared) <= MOST_LISTED and np.isin(pooled, shared).mean() >= LISTED_SHARE
        between = np.average([(own.mean() - pooled.mean()) ** 2 for own in each], weights=[*map(len, each)])
        parts[name] = {
            "values": shared.tolist() if listed else None,
            "mean": float(pooled.mean()),
            "sd": float(pooled.std()),
            "sd_of_means": float(np.sqrt(between)),
        }
    amounts = (name for name, column in runs.layout.columns if column.amount)
    return {
        "trials": np.quantile(runs.n_trials[runs.scorable], [0.05, 0.95]).round().tolist(),
        "restarts": bool(runs.values["afresh"].any()),
        "unsigned": [name for name in amounts if runs.values[name].min() >= 0],
        "parts": parts,
    }


def other_schedule(outline: Outline, run: Runs, finished: bool = True) -> list[str]:
    """A warning, if one person's unscaled run does not look like the outline."""
    found = []
    for name, values, where in _parts(run):
        part, own = outline["parts"].get(name), values[where]
        if part is None or len(own) < FEWEST_VALUES:
            continue
        error = np.hypot(part["sd"] / np.sqrt(len(own)), part["sd_of_means"])
        if abs(own.mean() - part["mean"]) > CLEARLY * error + 10**-DIGITS:
            found.append(f"the mean {name} is {own.mean():.3g}, against {part['mean']:.3g}")
        elif part["values"] and (new := own[~np.isin(own, part["values"])]).size > NEW_SHARE * len(own):
            found.append(f"the {name} has values that the reference's lacks, such as {new[0]:g}")
    if finished:
        (fewest, most), length = outline["trials"], int(run.n_trials[0])
        if not fewest / LENGTH_FACTOR <= length <= most * LENGTH_FACTOR:
            found.insert(0, f"there are {length} trials, against {np.clip(length, fewest, most):g}")
        if outline["restarts"] != run.values["afresh"].any():
            found.insert(0, "learning starts afresh in only one of them")
    if not found:
        return []
    return [
        f"The schedule is not the reference's: {'; '.join(found[:2])}. People's parameters shift with the "
        "schedule, so the percentiles may be off."
    ]
