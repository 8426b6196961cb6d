"""Risk and ambiguity (Levy et al. 2010): a lottery whose chance may be partly hidden, or an even chance.

The picture is the share of lotteries taken by their amount, with a line for each chance and hidden share.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Array,
    Expression,
    Issue,
    ListedOffers,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Runs,
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    check_amounts,
    check_reversed,
    power,
    task_of_offers,
)

# As (chance, share hidden).
LOTTERIES = [(0.125, 0), (0.25, 0), (0.375, 0), (0.5, 0.25), (0.5, 0.5), (0.5, 0.75)]
OFFERS = [(*lottery, amount, 50) for lottery in LOTTERIES for amount in (50, 95, 180, 340, 650)]
MOST_LINES = 8


class AmbiguityFiles(ListedOffers, Unscaled):
    """How files of choices under risk and ambiguity are written."""

    names = {
        "prob": "probability chance",
        "ambig": "ambiguity ambiguitylevel",
        "reward_var": "amount lotteryamount",
        "reward_fix": "fixedamount referenceamount",
        "choice": CHOICE_NAMES,
    }
    codes = {"choice": (f"{NO} reference", f"{YES} variable")}
    usual_amount = 25
    telltale_names = "ambig(uity)?"


class Ambiguity(Paradigm):
    conventions = AmbiguityFiles
    model_folder = "ambiguity"
    responds_on_cue = True

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, AmbiguityFiles.usual_amount)
        rows = trials.to_frame()
        lead = rows["prob"] * rows["reward_var"] - rows["reward_fix"] / 2
        # People feel differently about ambiguity, so lotteries are set only against those with as much of it.
        yield from check_reversed(trials, lead, "lottery", within=rows["ambig"])

    def tasks(self) -> list[Task]:
        description = "lotteries for 50 to 650, with three known and three partly hidden chances, against 50"
        return [task_of_offers(PARADIGM, description, OFFERS, repeats=3)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        chance = runs.values["prob"]
        hidden = runs.values["ambig"]
        kinds = [(p, a) for a in np.unique(hidden) for p in np.unique(chance[hidden == a])]
        lines = {"chance known": hidden == 0, "partly hidden": hidden > 0}
        if len(kinds) <= MOST_LINES:
            lines = {_name(p, a): (chance == p) & (hidden == a) for p, a in kinds}
        return self.picture.summary(runs, chosen, block, lines=lines)


def _name(chance: float, hidden: float) -> str:
    """Name a lottery by the chances that it may have, as in "25%" or "25 to 75%"."""
    if not hidden:
        return f"{100 * chance:g}%"
    return f"{100 * (chance - hidden / 2):g} to {100 * (chance + hidden / 2):g}%"


PARADIGM = Ambiguity(
    "ambiguity",
    {
        "prob": Paradigm.shown(low=0, high=1),
        "ambig": Paradigm.shown(low=0, high=1),
        "reward_var": Paradigm.shown(amount=True, low=0),
        "reward_fix": Paradigm.shown(amount=True, low=0),
        "choice": Paradigm.choice(["fixed", "lottery"]),
    },
    picture=Picture("Share of lotteries taken", "The lottery's amount", option="lottery", by="reward_var"),
)

WIDE = {"mu": (0, 1), "sigma": 5, "sigma_family": "halfnormal"}


class LinearAmbiguity(Agent):
    """P(lottery) = logistic(gamma [W reward_var^alpha - reward_fix^alpha / 2]) (Levy et al. 2010).

    The chance p, of which the share a is hidden, has the weight W = p - beta a / 2.
    """

    title = "ambiguity subtracts from the chance"
    parameters = {
        "alpha": Parameter("shape of utility", (0, 2), mu=(-0.4, 0.5), hbayesdm=WIDE),
        "beta": Parameter("ambiguity aversion", hbayesdm=WIDE),
        "gamma": Parameter("inverse temperature", link="log", scale=0.5, mu=(0, 1.5), hbayesdm=WIDE),
    }

    def weight(self, p: Values, chance: Expression, hidden: Expression) -> Expression:
        return chance - p["beta"] * hidden / 2

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        weight = self.weight(p, trial.observe("prob"), trial.observe("ambig"))
        lottery = weight * power(trial.observe("reward_var"), p["alpha"])
        fixed = power(trial.observe("reward_fix"), p["alpha"]) / 2
        trial.choose("choice", logits=[0, p["gamma"] * (lottery - fixed)])
        return {"weight": weight, "value_lottery": lottery, "value_fixed": fixed}


class ExponentialAmbiguity(LinearAmbiguity):
    """The same with W = p^(1 + beta a), after Hsu et al. (2005), in whose task a was 0 or 1."""

    title = "ambiguity bends the chance"

    def weight(self, p: Values, chance: Expression, hidden: Expression) -> Expression:
        return power(chance, 1 + p["beta"] * hidden)
