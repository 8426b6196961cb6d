"""A cue, press or not, and the outcome. The picture: the rate of going, by cue."""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, shares_by_label
from bayes_dl.modelling.paradigm import Column, Paradigm, numbered

# The reader doubts a file whose outcomes do not fit this order.
CUES = ("go to win", "no-go to win", "go to avoid loss", "no-go to avoid loss")


class GoNoGo(Paradigm):
    _picture = Picture("Share of go responses", block=40)

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        return shares_by_label(runs, chosen["press"], "cue", CUES, block)


PARADIGM = GoNoGo(
    "go_no_go",
    {
        "cue": Column("shown", numbered(len(CUES))),
        "press": Column("choice", ("no-go", "go"), given=("cue",)),
        "outcome": Column("outcome", amount=True, given=("cue", "press")),
    },
)
