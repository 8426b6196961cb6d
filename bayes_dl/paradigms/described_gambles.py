"""Described gambles: a choice between two gambles, each with two amounts and a stated chance.

The picture is the share of choices of gamble 1, by how much more it pays on average.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    Agent,
    Array,
    Expression,
    Issue,
    ListedOffers,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Player,
    Runs,
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    check_amounts,
    check_reversed,
    means_by_level,
    power,
    pt,
)

# The columns of each gamble: the chance of its high amount, that amount, and the low one.
GAMBLES = [(f"chance{number}", f"high{number}", f"low{number}") for number in (1, 2)]
STEPS_TO_EACH_SIDE = 4


class DescribedFiles(ListedOffers, Unscaled):
    """How files of choices between described gambles are written."""

    names = {
        "chance1": "opt1hprob p1",
        "high1": "opt1hval",
        "low1": "opt1lval",
        "chance2": "opt2hprob p2",
        "high2": "opt2hval",
        "low2": "opt2lval",
        "choice": CHOICE_NAMES,
    }
    usual_amount = 20


def _lead_of_first(shown: Any) -> Any:
    """Return the difference in expected value, from a table or from arrays by column."""
    first, second = (shown[p] * shown[high] + (1 - shown[p]) * shown[low] for p, high, low in GAMBLES)
    return first - second


class DescribedGambles(Paradigm):
    conventions = DescribedFiles
    model_folder = "described_gambles"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, DescribedFiles.usual_amount)
        yield from check_reversed(trials, -_lead_of_first(trials.to_frame()), "gamble")

    def tasks(self) -> list[Task]:
        description = "new pairs for each person, with chances of 0.1 to 0.9 and amounts of -50 to 50"
        return [PARADIGM.task(_pairs, n_trials=300, description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        # The step is a round number, so that observed and simulated offers get the same one.
        largest = max(np.abs(runs.values[name]).max() for _, *amounts in GAMBLES for name in amounts)
        step = float(f"{largest / (STEPS_TO_EACH_SIDE + 1):.1g}") or 1.0
        steps = np.round(_lead_of_first(runs.values) / step).clip(-STEPS_TO_EACH_SIDE, STEPS_TO_EACH_SIDE)
        levels = (step * np.arange(-STEPS_TO_EACH_SIDE, STEPS_TO_EACH_SIDE + 1)).round(12).tolist()
        return means_by_level(
            "gamble 1", chosen["choice"] == 0, runs.played, steps + STEPS_TO_EACH_SIDE, levels
        )


PARADIGM = DescribedGambles(
    "described_gambles",
    {
        "chance1": Paradigm.shown(low=0, high=1),
        "high1": Paradigm.shown(amount=True),
        "low1": Paradigm.shown(amount=True),
        "chance2": Paradigm.shown(low=0, high=1),
        "high2": Paradigm.shown(amount=True),
        "low2": Paradigm.shown(amount=True),
        "choice": Paradigm.choice(2),
    },
    picture=Picture("Choices of gamble 1", "Its lead in expected value"),
)


def _pairs(player: Player, rng: np.random.Generator) -> None:
    for _ in range(player.n_trials):
        shown = {}
        for chance, high, low in GAMBLES:
            shown[chance] = rng.integers(1, 10, player.size) / 10
            one = rng.integers(101, size=player.size)
            another = (one + rng.integers(1, 101, player.size)) % 101
            shown[high] = np.maximum(one, another) - 50
            shown[low] = np.minimum(one, another) - 50
        player.choose("choice", **shown)
        player.finish()


def _weight(p: Values, chance: Expression) -> Expression:
    """w(p) = exp(-(-ln p)^tau), and w(0) = 0 (Prelec 1998)."""
    surprise = -pt.log(pt.switch(chance > 0, chance, 1.0))
    return pt.switch(chance > 0, pt.exp(-power(surprise, p["tau"])), 0.0)


def _utility(p: Values, amount: Expression) -> Expression:
    return pt.switch(amount >= 0, 1.0, -p["lambda"]) * power(abs(amount), p["rho"])


WIDE = {"sigma": 5, "sigma_family": "halfcauchy"}


class SeparateWeights(Agent):
    """A gamble is worth w(p) u(high) + w(1 - p) u(low), and P(1) = logistic(beta (U_1 - U_2)) (hBayesDM).

    u(x) = x^rho for a gain, and -lambda |x|^rho for a loss. The two weights need not sum to 1, so a gamble
    can be worth less than both of its amounts.
    """

    title = "prospect theory with separate weights"
    parameters = {
        "tau": Parameter("sensitivity to chances", (0, 1), hbayesdm=WIDE),
        "rho": Parameter("shape of utility", (0, 2), hbayesdm=WIDE),
        "lambda": Parameter("loss aversion", (0, 5), hbayesdm=WIDE),
        "beta": Parameter("inverse temperature", (0, 1), hbayesdm=WIDE),
    }

    def weights(self, p: Values, chance: Expression, high: Expression, low: Expression) -> list[Expression]:
        return [_weight(p, chance), _weight(p, 1 - chance)]

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        found: dict[str, Expression] = {}
        for number, (chance, high, low) in enumerate(GAMBLES, 1):
            weights = self.weights(p, trial.observe(chance), trial.observe(high), trial.observe(low))
            utilities = [_utility(p, trial.observe(amount)) for amount in (high, low)]
            found |= {f"weight_{high}": weights[0], f"weight_{low}": weights[1]}
            found |= {f"utility_{high}": utilities[0], f"utility_{low}": utilities[1]}
            found[f"value_{number}"] = weights[0] * utilities[0] + weights[1] * utilities[1]
        trial.choose("choice", logits=[0, p["beta"] * (found["value_2"] - found["value_1"])])
        return found


class CumulativeWeights(SeparateWeights):
    """Cumulative prospect theory (Tversky & Kahneman 1992), with the same w and u.

    Of two gains or two losses, the larger has the weight w of its chance, and the other has the rest.
    """

    title = "cumulative prospect theory"
    parameters = {
        **SeparateWeights.parameters,
        "tau": Parameter("sensitivity to chances", (0, 2), hbayesdm=WIDE),
        "beta": Parameter("inverse temperature", link="log", scale=0.3, hbayesdm=WIDE),
    }

    def weights(self, p: Values, chance: Expression, high: Expression, low: Expression) -> list[Expression]:
        of_high, of_low = super().weights(p, chance, high, low)
        are_alike = high * low > 0
        weight_high = pt.switch(are_alike & (abs(high) < abs(low)), 1 - of_low, of_high)
        weight_low = pt.switch(are_alike & (abs(high) >= abs(low)), 1 - of_high, of_low)
        return [weight_high, weight_low]
