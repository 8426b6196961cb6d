"""Things in valid trials that their owner should look at before fitting."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from bayes_dl.data.amounts import fits, payoff_sizes, runs_in_other_units
from bayes_dl.data.cells import number
from bayes_dl.data.covariates import CODE
from bayes_dl.data.text import folded, printable
from bayes_dl.data.trials import Trials, deck_names
from bayes_dl.errors import count, listing

SHORT_RUN = 20
MISSED_SHARE = 0.1
# Below this, two people can make the same choices, or keep to one deck, by chance.
_TELLING_RUN = 10


def suspicions(trials: Trials) -> tuple[str, ...]:
    frame = trials.to_frame()
    found = (*_runs(frame), *_ids(frame), *_payoffs(frame, trials), *_covariates(trials.covariates))
    return tuple(map(printable, found))


def _runs(frame: pd.DataFrame) -> Iterator[str]:
    several = frame["task"].nunique() > 1

    def names(runs: Iterable[tuple[str, str]]) -> list[str]:
        return [f"{person} in {task}" if several else person for person, task in runs]

    by_run = frame.groupby(["participant", "task"], sort=False)
    runs = by_run.agg(
        rows=("trial", "size"), played=("deck", "count"), decks=("deck", "nunique"), last=("trial", "max")
    )
    cards = pd.util.hash_pandas_object(frame[["deck", "gain", "loss"]], index=False).to_numpy()
    twins: dict[bytes, list[tuple[str, str]]] = {}
    positions = by_run.indices
    for run in runs.index[runs["played"] >= _TELLING_RUN]:
        twins.setdefault(cards[positions[run]].tobytes(), []).append(run)
    if same := [" = ".join(names(group[:8])) for group in twins.values() if len(group) > 1]:
        yield f"Some runs are identical, choice for choice and card for card: {listing(same)}."

    usual = runs["played"].groupby(level="task").transform("median")
    kinds = {
        "One deck was chosen throughout": (runs["decks"] == 1) & (runs["played"] >= _TELLING_RUN),
        f"Very short runs (under {SHORT_RUN} choices, or under half the usual number)": (
            (runs["played"] < SHORT_RUN) | (runs["played"] < usual / 2)
        ),
        f"Over {MISSED_SHARE:.0%} of the trials were missed": runs["played"]
        < (1 - MISSED_SHARE) * runs["rows"],
        "The trial numbers have gaps, across which learning carries on as if nothing happened": (
            runs["last"] > runs["rows"]
        ),
    }
    for text, flagged in kinds.items():
        if flagged.any():
            yield f"{text}: {listing(names(runs.index[flagged]))}."
    if "block" in frame:
        blocks = map(str, frame["block"].dropna().unique())
        if practice := [name for name in blocks if re.match("prac|train|demo", name, re.IGNORECASE)]:
            yield f"The block {practice[0]!r} looks like practice, but its trials count like any others."


def _ids(frame: pd.DataFrame) -> Iterator[str]:
    runs = frame[["participant", "task"]].drop_duplicates()
    if runs["task"].nunique() > 1:
        alone = runs.drop_duplicates("participant", keep=False)
        for task, people in alone.groupby("task", sort=False)["participant"]:
            yield f"{count(len(people), 'id')} found only in the task {task}: {listing(people)}."
    if len(tasks := runs["task"].unique()) > len(set(map(folded, tasks))):
        yield f"Names that differ only in case count as different tasks: {listing(tasks)}."
    spellings: dict[str, list[str]] = {}
    for name in runs["participant"].unique():
        plain = re.sub(r"(?<!\d)0+(?=\d)|\.0$|\s", "", folded(name))
        spellings.setdefault(plain, []).append(name)
    if alike := [" and ".join(names[:8]) for names in spellings.values() if len(names) > 1]:
        yield f"Ids that differ only in case, spaces or zeros count as different people: {listing(alike)}."


def _payoffs(frame: pd.DataFrame, trials: Trials) -> Iterator[str]:
    for task, rows in frame.groupby("task", sort=False):
        where = f" in {task}" * (len(rows) < len(frame))
        chosen = set(rows["deck"].dropna().unique())
        if unused := [deck for deck in deck_names(trials.decks) if deck not in chosen]:
            yield f"Nobody chose deck {listing(unused, 12)}{where}. Check the coding and the number of decks."
        if not (rows["loss"] > 0).any():
            yield f"Nobody ever lost anything{where}. Check the column of losses."
    sizes = payoff_sizes(frame).groupby(frame["task"], sort=False).median().dropna()
    if len(unfit := sizes[~fits(sizes, trials.scale)]):
        yield (
            f"At scale {trials.scale:g} a typical card pays {unfit.iloc[0] / trials.scale:.3g}, where the "
            "models' ranges and priors expect about 1."
        )
    elif odd := runs_in_other_units(frame, trials.scale):
        yield f"The median net payoff of some runs suggests another unit: {listing(odd)}."


def _covariates(table: pd.DataFrame) -> Iterator[str]:
    for name, column in table.items():
        if column.isna().any():
            yield f"The covariate {name} is missing for {listing(column.index[column.isna()])}."
        present = column.dropna()
        if pd.api.types.is_numeric_dtype(column):
            if len(coded := present[present.isin([-99, -999, -9999, 999, 9999])]):
                yield (
                    f"The covariate {name} is {coded.iloc[0]:g} for {listing(coded.index)}, which counts as "
                    "a number. If it means missing, empty the cell."
                )
            continue
        levels = [str(level) for level in present.unique()]
        words = [level for level in levels if number(level) is None and number(level, ",") is None]
        if 0 < len(words) <= len(levels) / 2:
            yield f"The covariate {name} counts as text because of {listing(map(repr, words), 3)}."
        elif not words and not any(CODE.fullmatch(level) for level in levels) and levels:
            yield f"The covariate {name} counts as text, because the decimal mark of its numbers is unclear."
        if len({level.casefold() for level in levels}) < len(levels):
            yield f"The covariate {name} has values that differ only in case: {listing(sorted(levels))}."
