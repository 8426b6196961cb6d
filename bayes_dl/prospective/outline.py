"""What a schedule looked like, in too little detail to hold anyone's trials, and whether a run fits it."""

import itertools
from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import Issue, Severity
from bayes_dl.modelling.runs import Runs

# A part's values are listed if at most so many, each met by several people, make up this share of all.
MOST_LISTED = 120
LISTED_SHARE = 0.95
# A run differs if this share of a part's values is new, or if its mean is off by so many standard errors.
NEW_SHARE = 0.3
STANDARD_ERRORS = 5
FEWEST_VALUES = 8
# It also differs if it is longer or shorter than the usual runs by this factor.
LENGTH_FACTOR = 1.25
DIGITS = 6


class PartOutline(TypedDict):
    """One shown number, or one outcome in one situation, over all people."""

    values: list[float] | None  # None if they are too many to list, or are people's own
    mean: float
    sd: float
    sd_of_means: float


class Outline(TypedDict):
    """A schedule in outline. It is plain JSON, which a saved reference holds as it is."""

    trials: list[float]  # the 5th and 95th percentiles of the runs' lengths
    restarts: bool  # whether learning ever starts afresh
    unsigned: list[str]  # the amounts that are never below 0
    parts: dict[str, PartOutline]


def outline_of(runs: Runs) -> Outline:
    """Sum up the schedule that these unscaled runs were played on."""
    parts = {
        name: _part_outline(values, applies)
        for name, values, applies in _parts(runs)
        if applies.any(axis=1).sum() >= 2
    }
    amounts = [name for name, column in runs.layout.columns if column.amount]
    return Outline(
        trials=np.quantile(runs.n_trials[runs.scorable], [0.05, 0.95]).round().tolist(),
        restarts=bool(runs.values["afresh"].any()),
        unsigned=[name for name in amounts if runs.values[name].min() >= 0],
        parts=parts,
    )


def schedule_issues(outline: Outline, run: Runs, finished: bool = True) -> list[Issue]:
    """Warn if one person's unscaled run does not look like the outline."""
    differences = []
    if finished:
        if outline["restarts"] != run.values["afresh"].any():
            differences.append("learning starts afresh in only one of them")
        fewest, most = outline["trials"]
        length = int(run.n_trials[0])
        if not fewest / LENGTH_FACTOR <= length <= most * LENGTH_FACTOR:
            differences.append(f"there are {length} trials, against {np.clip(length, fewest, most):g}")
    for name, values, applies in _parts(run):
        part = outline["parts"].get(name)
        own = values[applies]
        if part is None or len(own) < FEWEST_VALUES:
            continue
        error = np.hypot(part["sd"] / np.sqrt(len(own)), part["sd_of_means"])
        if abs(own.mean() - part["mean"]) > STANDARD_ERRORS * error + 10**-DIGITS:
            differences.append(f"the mean {name} is {own.mean():.3g}, against {part['mean']:.3g}")
        elif part["values"]:
            new = own[~np.isin(own, part["values"])]
            if new.size > NEW_SHARE * len(own):
                differences.append(f"the {name} has values that the reference's lacks, such as {new[0]:g}")
    if not differences:
        return []
    text = (
        f"Their task differs from the reference's: {'; '.join(differences[:2])}. People's parameters shift "
        "with the task, so the percentiles may be off."
    )
    return [Issue("other_schedule", Severity.WARNING, text)]


def _parts(runs: Runs) -> Iterator[tuple[str, Array, Array]]:
    """Yield each shown number, and each outcome in each situation: its name, values, and where it applies."""
    columns = dict(runs.layout.columns)
    # Where a trial has several steps, what is shown follows from the person's own choices.
    one_step_a_trial = (runs.lengths == runs.n_trials).all()
    for name, column in columns.items():
        is_offer = column.kind == "shown" and name != "block" and one_step_a_trial
        is_payoff = column.kind == "outcome" and (column.amount or column.given)
        if not (is_offer or is_payoff):
            continue
        labels_by_given = [enumerate(columns[given].labels or ()) for given in column.given]
        for situation in itertools.product(*labels_by_given):
            applies = runs.played
            for given, (position, _) in zip(column.given, situation, strict=True):
                applies = applies & (runs.values[given] == position)
            after = f" after {', '.join(label for _, label in situation)}" if situation else ""
            yield name + after, runs.values[name].round(DIGITS), applies


def _part_outline(values: Array, applies: Array) -> PartOutline:
    by_person = [own[met] for own, met in zip(values, applies, strict=True) if met.any()]
    pooled = values[applies]
    seen, people = np.unique(np.concatenate([np.unique(own) for own in by_person]), return_counts=True)
    # A value that only one person met would say something about them.
    shared = seen[people > 1]
    is_listed = len(shared) <= MOST_LISTED and np.isin(pooled, shared).mean() >= LISTED_SHARE
    squared_offsets = [(own.mean() - pooled.mean()) ** 2 for own in by_person]
    return PartOutline(
        values=shared.tolist() if is_listed else None,
        mean=float(pooled.mean()),
        sd=float(pooled.std()),
        sd_of_means=float(np.sqrt(np.average(squared_offsets, weights=[len(own) for own in by_person]))),
    )
