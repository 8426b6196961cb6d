"""What people chose, block by block, with the tests of Ahn et al. (2008)."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    Groups,
    Issue,
    Observed,
    Runs,
    Severity,
    Statistics,
    UnknownSchedule,
    anova,
    mean_where,
    means_table,
    seen_runs,
    seen_schedule,
    unknown,
)
from bayes_dl.paradigms.gambling.decks import good_decks

USUAL_DECKS = 4
USUAL_GOOD = ("C", "D")


def deck_statistics(
    trials: Observed, values: pd.DataFrame, block: int, groups: Groups, stated: Iterable[str] | None
) -> Statistics:
    """Analyse one task. Unless they are stated, the good decks are taken from its payoffs."""
    (task,) = trials.tasks
    names = trials.paradigm.columns["deck"].labels or ()
    good = tuple(sorted({str(deck).upper() for deck in stated or ()}))
    for deck in good:
        if deck not in names:
            raise unknown("deck", deck, names)
    issues = []
    try:
        runs = seen_runs(trials)
        if not good:
            seen = seen_schedule(trials, runs, ("choice",), ["gain", "loss", "net"], by_draw=True)
            good = good_decks(seen.schedule, trials.scale)
            if len(names) == USUAL_DECKS and good != USUAL_GOOD:
                issues.append(_unusual(task, good))
    except UnknownSchedule as error:
        text = f"No behavioural statistics for {task}: {error}"
        return Statistics({}, [Issue("no_behaviour", Severity.WARNING, text)])

    # Missed trials are not counted, and each row states its n.
    played = values.loc[list(runs.participants)].dropna(axis=1, how="all")
    good_share = sum((played[deck] for deck in good), 0 * played[names[0]])
    tables = {
        "behaviour_blocks": _blocks(good_share, len(good) / len(names)).assign(good_decks=", ".join(good)),
        "behaviour_tests": _tests(runs, names, good_share, groups),
    }
    for table in tables.values():
        table.insert(0, "task", task)
    tables["behaviour_decks"] = means_table(task, values).assign(**trials.paradigm.picture.titles(block))
    return Statistics(tables, issues, {f"good decks ({', '.join(good)})": good} if good else {})


def _unusual(task: str, good: Sequence[str]) -> Issue:
    text = (
        f"By the cards seen in {task}, the good decks are {', '.join(good) or 'none'}, and not "
        f"{', '.join(USUAL_GOOD)} as usual. Check the deck coding. If too few cards were "
        "seen to show the rare payoffs, name the good decks with behaviour(good=...)."
    )
    return Issue("unusual_good_decks", Severity.WARNING, text)


def _blocks(good_share: pd.DataFrame, chance: float) -> pd.DataFrame:
    """Test each block's share of good decks against chance."""
    rows = []
    for number, column in good_share.items():
        shares = column.dropna()
        test = anova.t_test(shares.to_numpy() - chance)
        row = {"block": number, "n": len(shares), "good_share": shares.mean(), "sem": shares.sem()}
        rows.append(row | {"t": test.statistic, "df": test.df1, "p": test.p})
    return pd.DataFrame(rows)


def _tests(runs: Runs, names: Sequence[str], good_share: pd.DataFrame, groups: Groups) -> pd.DataFrame:
    """Test for learning over blocks, for a preference within each pair of decks, and for groups' tastes."""

    def row(test: str, outcome: anova.Significance, people: int) -> dict[str, Any]:
        return {"test": test, **outcome._asdict(), "n": people}

    complete = anova.complete_cases(good_share).to_numpy()
    rows = [row("block", anova.repeated_measures(complete), len(complete))]
    overall = np.column_stack(
        [mean_where(runs.values["choice"] == i, runs.played) for i in range(len(names))]
    )
    for first in range(0, len(names) - 1, 2):
        outcome = anova.t_test(overall[:, first] - overall[:, first + 1])
        rows.append(row(f"{names[first]} - {names[first + 1]}", outcome, len(runs)))
    for covariate, members in groups.items():
        level_of = {person: level for level, people in members.items() for person in people}
        levels = np.array([level_of[person] for person in runs.participants])
        rows.append(row(f"deck x {covariate}", anova.mixed_interaction(overall, levels), len(runs)))
    return pd.DataFrame(rows)
