"""The pile that the card matches on each attribute, the pile chosen, and the feedback.

The picture: how often a card is sorted by an attribute that the last one was. After "wrong" that is
perseveration, and after "right" it is keeping to the rule.
"""

from collections.abc import Mapping

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, has_previous, previous, shares_by_block
from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

ATTRIBUTES, PILES = ("colour", "form", "number"), 4


class CardSorting(Paradigm):
    option_word = "pile"
    _picture = Picture("Cards sorted as the last one was")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        values, follows = runs.values, has_previous(runs)
        repeats = np.any(
            [
                (chosen["choice"] == values[name]) & previous(values["choice"] == values[name])
                for name in ATTRIBUTES
            ],
            axis=0,
        )
        right = previous(values["correct"] == 1)
        after = {"after a right sort": follows & right, "after a wrong sort": follows & ~right}
        return shares_by_block(runs, dict.fromkeys(after, repeats), block, after)


PARADIGM = CardSorting(
    "card_sorting",
    {
        **dict.fromkeys(ATTRIBUTES, Column("shown", numbered(PILES))),
        "choice": Column("choice", numbered(PILES)),
        "correct": Column("outcome", ("wrong", "right")),
    },
)
