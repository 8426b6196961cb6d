"""Gambling tasks, such as the IGT: a deck, then its card's gain and loss.

The picture is each deck's share by block. The models are made of the rules in `rules/`.
"""

from collections.abc import Iterable, Iterator

import pandas as pd

from bayes_dl.authoring import (
    PAYOFF,
    Groups,
    Issue,
    ModelUse,
    Observed,
    Paradigm,
    Payoffs,
    Severity,
    Statistics,
    Task,
    check_dollars,
    inferred_task,
    listing,
    net_only_tasks,
)
from bayes_dl.paradigms.gambling.decks import BUILT_IN, Decks, deck_names, decks_in
from bayes_dl.paradigms.gambling.reading import GamblingFiles
from bayes_dl.paradigms.gambling.statistics import deck_statistics

__all__ = ["IGT", "PARADIGM", "SGT", "Decks", "Gambling", "GamblingFiles", "decks_in"]

_BY_BLOCK = "by block of 20 trials, with the standard error of the mean."


class Gambling(Payoffs):
    option_word = "deck"
    # As in Ahn et al. (2008).
    scores_first_trial = False
    has_paper_tables = True
    conventions = GamblingFiles
    model_folder = "gambling"
    captions = {
        "behaviour_blocks": f"The share of good decks {_BY_BLOCK}",
        "behaviour_decks": f"Each deck's share {_BY_BLOCK} The dotted line is chance.",
        "behaviour_tests": (
            "Block: a repeated-measures ANOVA of the share of good decks. Pairs of decks: paired t tests of "
            "their shares."
        ),
    }

    def option_labels(self, options: int) -> tuple[str, ...]:
        return deck_names(options)

    def check(self, trials: Observed) -> Iterator[Issue]:
        frame = trials.to_frame()
        for task, rows in frame.dropna(subset="deck").groupby("task", sort=False):
            where = f" in {task}" if len(trials.tasks) > 1 else ""
            if not (rows["loss"] > 0).any():
                text = f"Nobody ever lost anything{where}. Check the column of losses."
                yield Issue("no_losses", Severity.WARNING, text, task=str(task))
            elif len(rows) >= 10 and (rows["loss"] > 0).all() and (rows["gain"] == 0).any():
                text = (
                    f"Every card loses something{where}, and only some win. Unless this is the inverted IGT, "
                    "the columns of gains and losses may be swapped."
                )
                yield Issue("gain_and_loss_swapped", Severity.WARNING, text, task=str(task))
        yield from super().check(trials)
        yield from check_dollars(trials, frame["gain"] - frame["loss"])

    def check_model(self, model: ModelUse, trials: Observed) -> Iterator[Issue]:
        tasks = net_only_tasks(trials)
        if tasks and {"gain", "loss"} & model.columns:
            text = (
                f"This model uses gains and losses apart, but {listing(tasks)} has only net payoffs. "
                "That is right for the SGT; for the IGT, whose cards carry both, it changes the model."
            )
            yield Issue("net_only", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        return [IGT, SGT]

    def infer_task(self, trials: Observed) -> Task:
        return inferred_task(trials, by_draw=True)

    def statistics(
        self, trials: Observed, values: pd.DataFrame, block: int, groups: Groups, good: Iterable[str] | None
    ) -> Statistics:
        return deck_statistics(trials, values, block, groups, good)


PARADIGM = Gambling("gambling", {"deck": Paradigm.choice(deck_names(4)), "gain": PAYOFF, "loss": PAYOFF})
IGT = decks_in(PARADIGM, {"decks": BUILT_IN["igt"]}, "igt", "the schedule of Ahn et al. (2008)")
SGT = decks_in(PARADIGM, {"decks": BUILT_IN["sgt"]}, "sgt", "the schedule of Ahn et al. (2008)")
