"""What people chose, block by block, with the tests of Ahn et al. (2008)."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_dl.data.design import covariate, level_labels
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.behaviour import mean_where
from bayes_dl.paradigms.gambling.paradigm import deck_names
from bayes_dl.paradigms.gambling.tasks import IGT, good_decks
from bayes_dl.paradigms.seen import seen_runs, seen_schedule
from bayes_dl.stats import anova


def tables(
    trials: Trials, block: int, by: Sequence[str], stated: Iterable[str] | None
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """For one task. Unless they are stated, the good decks are taken from its payoffs."""
    (task,), names, warnings = trials.tasks, deck_names(trials.decks), []
    good = tuple(sorted({str(deck).upper() for deck in stated or ()}))
    for deck in set(good).difference(names):
        raise unknown("deck", deck, names)
    try:
        runs = seen_runs(trials)
        if not good:
            good = good_decks(
                seen_schedule(trials, runs, ("choice",), ["gain", "loss", "net"])[0], trials.scale
            )
            if trials.decks == IGT.decks and good != IGT.good_decks:
                warnings.append(
                    f"By the cards seen in {task}, the good decks are {', '.join(good) or 'none'}, and not "
                    f"{', '.join(IGT.good_decks)} as usual. Check the deck coding. If too few cards were "
                    "seen to show the rare payoffs, name the good decks with behaviour(good=...)."
                )
    except InputError as error:
        return {}, [f"No behavioural statistics for {task}: {error}"]
    found = _statistics(trials, good, block, by)
    found["blocks"]["good_decks"] = ", ".join(good)
    return {f"behaviour_{name}": table for name, table in found.items()}, warnings


def headline(values: pd.DataFrame, found: Mapping[str, pd.DataFrame]) -> pd.DataFrame | None:
    """The series on which groups are tested: the good decks together, if those are known."""
    good = found["behaviour_blocks"]["good_decks"].iloc[0] if found else ""
    if not good:
        return None
    return pd.concat({f"good decks ({good})": sum(values[deck] for deck in good.split(", "))}, axis=1)


def _statistics(
    trials: Trials, good: Sequence[str], block: int, by: Sequence[str]
) -> dict[str, pd.DataFrame]:
    """The tables `blocks`, `decks` and `tests`. Missed trials are not counted, and each row states its n."""
    (task,), runs, names = trials.tasks, runs_of(trials), deck_names(trials.decks)
    runs = runs.take(np.flatnonzero(runs.lengths))
    # (deck, block, participant)
    shares = np.reshape(
        list(trials.paradigm._behaviour(runs, runs.values, block).values()), (len(names), -1, len(runs))
    )
    good_share = pd.DataFrame(np.tensordot(np.isin(names, good), shares, 1).T)

    blocks = []
    for number, column in enumerate((column.dropna() for _, column in good_share.items()), 1):
        test = anova.t_test(column.to_numpy() - len(good) / len(names))
        row = {"block": number, "n": len(column), "good_share": column.mean(), "sem": column.sem()}
        blocks.append(row | {"t": test.statistic, "df": test.df1, "p": test.p})
    decks = [
        pd.DataFrame({"block": table.columns + 1, "deck": name, "share": table.mean(), "sem": table.sem()})
        for name, table in zip(names, map(pd.DataFrame, shares.transpose(0, 2, 1)), strict=True)
    ]

    complete = anova.complete_cases(good_share).to_numpy()
    overall = np.column_stack(
        [mean_where(runs.values["choice"] == i, runs.played) for i in range(len(names))]
    )
    tests = {"block": (anova.repeated_measures(complete), len(complete))}
    for first in range(0, len(names) - 1, 2):
        tests[f"{names[first]} - {names[first + 1]}"] = (
            anova.t_test(overall[:, first] - overall[:, first + 1]),
            len(runs),
        )
    for name in by:
        groups = level_labels(covariate(trials, name)).loc[list(runs.participants)].to_numpy()
        tests[f"deck x {name}"] = anova.mixed_interaction(overall, groups), len(runs)
    found = {
        "blocks": pd.DataFrame(blocks),
        "decks": pd.concat(decks, ignore_index=True),
        "tests": pd.DataFrame(
            [{"test": name, **outcome._asdict(), "n": n} for name, (outcome, n) in tests.items()]
        ),
    }
    for table in found.values():
        table.insert(0, "task", task)
    return found
