"""Colour, form and number, twice over. The rule moves on after ten right in a row."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError
from bayes_dl.modelling.task import Player, Task
from bayes_dl.paradigms.card_sorting.cards import STANDARD_CARDS
from bayes_dl.paradigms.card_sorting.paradigm import ATTRIBUTES, PARADIGM
from bayes_dl.paradigms.seen import seen_runs

IN_A_ROW, RULES = 10, 6
# The share of recorded feedback that the standard rules must explain for them to be taken as the schedule.
AGREEMENT = 0.98


class _Examiner:
    def __init__(self, people: int) -> None:
        self.rules_done, self.streak = np.zeros((2, people), dtype=int)

    def judge(self, cards: Array, pile: Array) -> Array:
        """Whether each person's pile is right, for cards (person, attribute)."""
        right = pile == cards[np.arange(len(pile)), self.rules_done % len(ATTRIBUTES)]
        self.streak = (self.streak + 1) * right
        self.rules_done, self.streak = self.rules_done + self.streak // IN_A_ROW, self.streak % IN_A_ROW
        return np.asarray(right)


def _sort(order: Array, player: Player, rng: np.random.Generator) -> None:
    examiner = _Examiner(player.size)
    for trial in range(player.n_trials):
        card = order[trial % len(order)]
        pile = player.choose("choice", **dict(zip(ATTRIBUTES, card, strict=True)))
        right = examiner.judge(np.tile(card, (player.size, 1)), pile)
        player.finish(correct=right, ends_run=examiner.rules_done >= RULES)


STANDARD = Task(
    "card_sorting",
    PARADIGM,
    128,
    "the standard cards; six rules, each until ten right in a row",
    partial(_sort, STANDARD_CARDS),
    _open_ended=True,
)
TASKS = (STANDARD,)


def seen(trials: Trials) -> Task:
    runs = seen_runs(trials)
    cards, examiner = (
        np.stack([runs.values[name] for name in ATTRIBUTES], axis=2).astype(int),
        _Examiner(len(runs)),
    )
    judged = np.column_stack(
        [examiner.judge(cards[:, t], runs.values["choice"][:, t]) for t in range(runs.width)]
    )
    if (judged == runs.values["correct"])[runs.played].mean() < AGREEMENT:
        raise InputError(
            f"The schedule of {trials.tasks[0]} cannot be inferred: its feedback does not follow the rules "
            f"{', '.join(ATTRIBUTES)}, each until {IN_A_ROW} right in a row."
        )
    longest = runs.lengths.argmax()
    origin = "the cards of the longest run in the data, under the standard rules, which explain its feedback"
    script = partial(_sort, cards[longest, : runs.lengths[longest]])
    return replace(
        STANDARD, name=trials.tasks[0], n_trials=max(2, runs.width), _origin=origin, _script=script
    )
