"""Two choices with a transition between them. The picture: staying, by the last reward and transition."""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, has_previous, mean_where, previous
from bayes_dl.modelling.paradigm import Column, Paradigm, numbered


class TwoStep(Paradigm):
    _picture = Picture("Share of first choices repeated", "Previous trial")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        first, state, reward = (previous(runs.values[name]) for name in ("choice1", "state", "reward"))
        stay, follows = chosen["choice1"] == first, has_previous(runs)
        return {
            (transition, result): mean_where(stay, follows & as_usual & paid)
            for transition, as_usual in {
                "common transition": state == first,
                "rare transition": state != first,
            }.items()
            for result, paid in {"rewarded": reward > 0, "unrewarded": reward <= 0}.items()
        }


PARADIGM = TwoStep(
    "two_step",
    {
        "choice1": Column("choice", numbered(2)),
        # First choice 1 usually leads to A, and 2 to B.
        "state": Column("outcome", ("A", "B"), given=("choice1",)),
        "choice2": Column("choice", numbered(2), given=("state",)),
        "reward": Column("outcome", amount=True, given=("state", "choice2")),
    },
)
