"""What people chose, block by block, with the tests of Ahn et al. (2008)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import covariate, level_labels
from bayes_dl.data.trials import Trials, deck_names, runs_of
from bayes_dl.evaluation.baselines import chosen
from bayes_dl.stats import anova


def block_shares(picked: Array, starts: Array) -> Array:
    """Each deck's share (deck, block, ...) of the picks (deck, trial, ...). NaN past the end of a run."""
    counts = np.add.reduceat(picked, starts, axis=1, dtype=np.int32)
    with np.errstate(invalid="ignore"):
        return np.asarray(counts / counts.sum(axis=0))


def behaviour(
    trials: Trials, task: str, good: Sequence[str], *, block: int, by: str | None = None
) -> dict[str, pd.DataFrame]:
    """The tables `blocks`, `decks` and `tests`. Missed trials are not counted, and each row states its n."""
    runs, names = runs_of(trials, task), deck_names(trials.decks)
    runs = runs.take(np.flatnonzero(runs.lengths))
    picked = chosen(runs)
    shares = block_shares(picked, np.arange(0, runs.lengths.max(), block))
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

    # The ANOVA takes the blocks that most people reached, and the people who reached them.
    complete = good_share.loc[:, good_share.notna().mean() > 0.5].dropna().to_numpy()
    overall = (picked.sum(axis=1) / runs.lengths).T
    tests = {"block": (anova.repeated_measures(complete), len(complete))}
    for first in range(0, len(names) - 1, 2):
        tests[f"{names[first]} - {names[first + 1]}"] = (
            anova.t_test(overall[:, first] - overall[:, first + 1]),
            len(runs),
        )
    if by is not None:
        groups = level_labels(covariate(trials, by)).loc[list(runs.participants)].to_numpy()
        tests[f"deck x {by}"] = anova.mixed_interaction(overall, groups), len(runs)
    tables = {
        "blocks": pd.DataFrame(blocks),
        "decks": pd.concat(decks, ignore_index=True),
        "tests": pd.DataFrame(
            [{"test": name, **outcome._asdict(), "n": n} for name, (outcome, n) in tests.items()]
        ),
    }
    for table in tables.values():
        table.insert(0, "task", task)
    return tables
