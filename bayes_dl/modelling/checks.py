"""Evidence that trials contradict their paradigm, for each person and for the study as a whole.

A finding about the study is an error, and makes `read` refuse. One about a few people is a warning that
names them. The thresholds are in standard errors, and are set high because every file meets several tests.
`validation/false_alarms.py` measures how often clean studies pass them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import Issue, Severity, listing
from bayes_dl.modelling.behaviour import has_previous, previous
from bayes_dl.modelling.column import key_of
from bayes_dl.modelling.paradigm import Observed
from bayes_dl.modelling.runs import Runs, runs_in

# By chance, a study passes the first once in 30,000 times, and a person the second once in 4,000.
STUDY_Z = 4.0
PERSON_Z = 3.5
# Below this, other evidence speaks against a finding.
AGAINST_Z = -2.0
# Evidence of late payoffs counts only if the average person shows this much of it.
SMALLEST_MEAN_Z = 0.7
# From this share of the people, what they have in common is a slip in the file and no trait of theirs.
MANY_PEOPLE = 0.2


class Verdict(NamedTuple):
    """How far something holds. `people` are those for whom it does, or nobody if it is the study's."""

    severity: Severity
    people: tuple[str, ...] = ()

    def issue(self, code: str, finding: str, advice: str) -> Issue:
        """Make the issue that reads 'Finding for a, b. Advice.'"""
        whom = f" for {listing(self.people)}" if self.people else ""
        return Issue(code, self.severity, f"{finding}{whom}. {advice}", self.people)


def verdict_on_people(flagged: pd.Series) -> Verdict | None:
    """Judge a Boolean by participant. One odd person is no reason to refuse a study."""
    if not flagged.any():
        return None
    if flagged.all():
        return Verdict(Severity.ERROR)
    many = flagged.sum() >= max(2, MANY_PEOPLE * len(flagged))
    return Verdict(Severity.ERROR if many else Severity.WARNING, tuple(flagged.index[flagged]))


def verdict_on_z(z: pd.Series) -> Verdict | None:
    """Judge each participant's z score, which is standard normal or higher if all is well."""
    z = z.dropna()
    if z.empty:
        return None
    # Stouffer's sum, with each person's part capped so that it takes several to carry a study.
    pooled = z.clip(-PERSON_Z, PERSON_Z).sum() / np.sqrt(len(z))
    if pooled < -STUDY_Z and not (z > PERSON_Z).any():
        return Verdict(Severity.ERROR)
    return verdict_on_people(z < -(PERSON_Z if len(z) > 1 else STUDY_Z))


def association(
    rows: pd.DataFrame, event: pd.Series, value: pd.Series, within: pd.Series | None = None
) -> pd.Series:
    """Return each participant's z score for an event being commoner where a value is higher.

    It is the rank-sum test, summed over a person's tasks and over the levels of `within` (van Elteren 1960).
    It is NaN for someone who has no variation in either.
    """
    keys = [rows["participant"], rows["task"], *([] if within is None else [within])]
    stratum = rows.groupby(keys, sort=False).ngroup().to_numpy()
    usable = value.notna().to_numpy() & (stratum >= 0)
    stratum = stratum[usable]
    ranks = value[usable].groupby(stratum).rank(pct=True)
    happened = event[usable].astype(float)
    x = ranks - ranks.groupby(stratum).transform("mean")
    y = happened - happened.groupby(stratum).transform("mean")
    # Under shuffling within a stratum of n rows, the sum of x y has variance sum(x^2) sum(y^2) / (n - 1).
    spread = (y**2).groupby(stratum).transform("sum") / (y.groupby(stratum).transform("size") - 1).clip(1)
    terms = pd.DataFrame({"sum": x * y, "variance": x**2 * spread})
    totals = terms.groupby(rows["participant"][usable], sort=False).sum()
    return totals["sum"] / np.sqrt(totals["variance"].where(totals["variance"] > 1e-12))


def declared_issues(trials: Observed) -> Iterator[Issue]:
    """Run the checks that follow from the columns that a paradigm declares."""
    paradigm = trials.paradigm
    outcomes = [name for name, column in paradigm.step_columns().items() if column.amount and column.given]
    if not outcomes:
        return
    for task, rows in trials.to_frame().groupby("task", sort=False):
        yield from _late_outcomes(runs_in(paradigm, rows), outcomes, str(task), len(trials.tasks) > 1)


def _late_outcomes(runs: Runs, outcomes: list[str], task: str, name_task: bool) -> Iterator[Issue]:
    """A program that writes its row before the feedback logs each outcome with the next trial."""
    columns = dict(runs.layout.columns)
    given = columns[outcomes[-1]].given
    key = key_of({name: columns[name].options for name in given}, runs.values)
    alike = [runs.values[name] for name in outcomes if columns[name].given == given]
    evidence = [_follows_the_row_before(runs, key, values) for values in alike]
    # One amount that clearly fits its own row clears the others, which share that row.
    by_schedule = max(evidence) if min(evidence) > AGAINST_Z else min(evidence)
    where = f" in {task}" if name_task else ""
    advice = "If each was logged with the next trial, move the payoffs up by one row within each run."
    # Where the choice alone decides the payoff, how people shift is a second witness.
    by_shifts = _shifts_too_soon(runs, key, alike[-1]) if len(given) == 1 else 0.0
    # Schedules that change with time bias both a little, which a large study would add up to proof.
    enough = max(STUDY_Z, SMALLEST_MEAN_Z * np.sqrt(len(runs)))
    if min(by_schedule, by_shifts) < AGAINST_Z:
        return
    if by_schedule > enough:
        text = f"The payoffs{where} fit the choice on the row before, and not that on their own row. {advice}"
        yield Issue("payoffs_late", Severity.ERROR, text, task=task)
    elif by_shifts > enough:
        text = (
            f"People{where} seem to leave an option after a good payoff, and to meet a bad one as they do. "
            f"Learners do the opposite. {advice}"
        )
        yield Issue("payoffs_late", Severity.SERIOUS, text, task=task)


def _follows_the_row_before(runs: Runs, key: Array, outcome: Array) -> float:
    """Return z for an outcome being nearer to what the last choice pays than to what its own does.

    What a choice pays is taken from the trials that repeat it, on which both readings agree. Ranks keep
    a rare large payoff from deciding that.
    """
    outcome = pd.DataFrame(np.where(runs.played, outcome, np.nan)).rank(axis=1, pct=True).fillna(0).to_numpy()
    follows = has_previous(runs)
    repeats = follows & (key == previous(key))
    stretch = np.arange(len(runs))[:, None] * runs.width + runs.values["afresh"].astype(int)
    cells, cell = np.unique(stretch * (key.max() + 1) + key, return_inverse=True)
    totals = np.bincount(cell[repeats], outcome[repeats], len(cells))
    times = np.bincount(cell[repeats], minlength=len(cells))
    own = np.where(times >= 2, totals / times.clip(1), np.nan)[cell]
    last = previous(own)
    return _z_of_sum(np.nan_to_num((outcome - (own + last) / 2) * (last - own)) * (follows & ~repeats))


def _shifts_too_soon(runs: Runs, key: Array, outcome: Array) -> float:
    """Return z for the payoff before a change of option being above the one that comes with the change."""
    shifts = has_previous(runs) & (key != previous(key))
    return _z_of_sum(np.sign(previous(outcome) - outcome) * shifts)


def _z_of_sum(terms: Array) -> float:
    """Combine each run's self-normalised sum of (run, trial) terms, capped as in `verdict_on_z`."""
    spread = np.sqrt(np.square(terms).sum(axis=1))
    z = terms.sum(axis=1)[spread > 0] / spread[spread > 0]
    if len(z) < 2:
        return float(z.sum())
    return float(z.clip(-PERSON_Z, PERSON_Z).sum() / np.sqrt(len(z)))
