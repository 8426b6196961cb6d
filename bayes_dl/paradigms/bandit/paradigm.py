"""An arm, then its gain and loss. The picture: how often a choice is repeated, by how well it paid."""

from collections.abc import Mapping

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.modelling.behaviour import Picture, Summary, has_previous, mean_where, previous, shares_by_block
from bayes_dl.modelling.paradigm import Column, numbered
from bayes_dl.paradigms.payoffs import PAYOFF, Payoffs


class Bandit(Payoffs):
    option_word = "arm"
    _picture = Picture("Share of choices repeated")

    def _behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        net, stay = runs.values["net"], chosen["choice"] == previous(runs.values["choice"])
        high, follows = previous(net > mean_where(net, runs.played)[:, None]), has_previous(runs)
        after = {"after a high payoff": follows & high, "after a low payoff": follows & ~high}
        return shares_by_block(runs, dict.fromkeys(after, stay), block, after)


PARADIGM = Bandit("bandit", {"choice": Column("choice", numbered(2)), "gain": PAYOFF, "loss": PAYOFF})
