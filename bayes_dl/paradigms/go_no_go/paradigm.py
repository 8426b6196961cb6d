"""A cue, press or not, and the outcome. The picture: the rate of going, by cue."""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, shares_by_label
from bayes_dl.modelling.paradigm import Column, Paradigm, numbered


class GoNoGo(Paradigm):
    _picture = Picture("Share of go responses", "Double block")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        # Labs number their cues differently, so they go by number and not by what they ask for.
        return shares_by_label(runs, chosen["press"], "cue", 2 * block)


PARADIGM = GoNoGo(
    "go_no_go",
    {
        "cue": Column("shown", numbered(4)),
        "press": Column("choice", ("no-go", "go"), given=("cue",)),
        "outcome": Column("outcome", amount=True, given=("cue", "press")),
    },
)
