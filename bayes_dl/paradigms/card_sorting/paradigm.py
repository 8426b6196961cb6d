"""The pile that the card matches on each attribute, the pile chosen, and the feedback.

The picture: how often cards are sorted by each attribute, which shows the rules being found in turn.
"""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, shares_by_block
from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

ATTRIBUTES, PILES = ("colour", "form", "number"), 4


class CardSorting(Paradigm):
    option_word = "pile"
    _picture = Picture("Share of cards sorted by", "Half block")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        matches = {name: chosen["choice"] == runs.values[name] for name in ATTRIBUTES}
        return shares_by_block(runs, matches, max(1, block // 2))


PARADIGM = CardSorting(
    "card_sorting",
    {
        **dict.fromkeys(ATTRIBUTES, Column("shown", numbered(PILES))),
        "choice": Column("choice", numbered(PILES)),
        "correct": Column("outcome", ("wrong", "right")),
    },
)
