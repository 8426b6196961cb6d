"""A pair, one of its symbols, and the reward. The picture: choices of each pair's first, better symbol."""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, shares_by_label
from bayes_dl.modelling.paradigm import Column, Paradigm

PAIRS = ("AB", "CD", "EF")


class Selection(Paradigm):
    option_word = "symbol"
    _picture = Picture("Choices of A, C and E", block=60)

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        return shares_by_label(runs, chosen["choice"] == 0, "pair", [f"pair {pair}" for pair in PAIRS], block)


PARADIGM = Selection(
    "selection",
    {
        "pair": Column("shown", PAIRS),
        "choice": Column("choice", ("first", "second"), given=("pair",)),
        "reward": Column("outcome", amount=True, given=("pair", "choice")),
    },
)
