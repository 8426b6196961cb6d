"""The deck offered, play or pass, and the net payoff. The picture: how often each deck is played."""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, shares_by_label
from bayes_dl.modelling.paradigm import Column, Paradigm

DECKS = tuple("ABCD")


class PlayOrPass(Paradigm):
    _picture = Picture("Share of offers played")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        return shares_by_label(runs, chosen["play"], "deck", [f"deck {deck}" for deck in DECKS], block)


PARADIGM = PlayOrPass(
    "play_or_pass",
    {
        "deck": Column("shown", DECKS),
        "play": Column("choice", ("pass", "play"), given=("deck",)),
        "outcome": Column("outcome", amount=True, given=("deck", "play")),
    },
)
