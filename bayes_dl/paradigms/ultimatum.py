"""The ultimatum game: a share of 20 that is offered, and whether it is accepted.

The picture is the share of offers that are rejected, by their size and by the offer before.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Array,
    Conventions,
    Expression,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Player,
    Runs,
    Severity,
    Summary,
    Task,
    Trial,
    Values,
    check_one_unit,
    check_reversed,
    has_previous,
    mean_where,
    previous,
    pt,
    towards,
)

POT = 20
# The mean and SD of the offers in each half of the standard task.
LOW_OFFERS = (3.6, 1.4)
MEDIUM_OFFERS = (8.0, 1.6)
# In the Bayesian model, the first norm weighs as much as so many offers.
PRIOR_OFFERS = 4


class UltimatumFiles(Conventions):
    """How files of the ultimatum game are written."""

    names = {"offer": "offered offeramount", "accept": f"{CHOICE_NAMES} accepted"}
    codes = {"accept": (f"{NO} rejected", f"{YES} accepted")}

    def scale(self, frame: pd.DataFrame, source: str, notes: list[str]) -> float:
        """The first norm is half of the pot, so the size of that must be known."""
        largest = frame["offer"].max()
        if POT / 2 <= largest <= POT:
            notes.append(f"No scale is given, so the offers are taken to be out of {POT}.")
            return 1.0
        text = (
            f"The models take offers to be out of {POT}, but the largest is {largest:g}. As the scale, "
            f"give the sum that was split, divided by {POT}: scale=0.5 (--scale 0.5) if it was 10, 1 if it "
            "was 20, or 5 if the offers are in percent."
        )
        severity = Severity.WARNING if POT / 4 < largest <= POT else Severity.ERROR
        self.issues.append(Issue("amount_unit", severity, text))
        return 1.0


class Ultimatum(Paradigm):
    conventions = UltimatumFiles
    model_folder = "ultimatum"
    learns = True

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_one_unit(trials)
        rows = trials.to_frame()
        # Some people reject offers that are too good, so only the lower ones are looked at.
        is_low = rows["offer"] <= rows.groupby(["participant", "task"])["offer"].transform("median")
        yield from check_reversed(trials, rows["offer"].where(is_low), "offer")

    def tasks(self) -> list[Task]:
        description = "offers of about 3.6 out of 20 in the first half, and about 8 in the second"
        return [PARADIGM.task(_low_then_medium, n_trials=60, description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        offer = runs.values["offer"]
        was_low = previous(offer) < mean_where(offer, runs.whole.played)[:, None]
        follows = has_previous(runs)
        lines = {"after a low offer": follows & was_low, "after a high offer": follows & ~was_low}
        return self.picture.summary(runs, chosen, block, lines=lines)


PARADIGM = Ultimatum(
    "ultimatum",
    {"offer": Paradigm.shown(amount=True, low=0), "accept": Paradigm.choice(["reject", "accept"])},
    picture=Picture("Share of offers rejected", "Offer", option="reject", by="offer"),
)


def _low_then_medium(player: Player, rng: np.random.Generator) -> None:
    for trial in range(player.n_trials):
        mean, sd = LOW_OFFERS if trial < player.n_trials / 2 else MEDIUM_OFFERS
        player.choose("accept", offer=rng.normal(mean, sd, player.size).round().clip(1, 12))
        player.finish()


# The middles of these ranges would reject every offer but an even split, so the priors lie lower.
LOW: dict[str, Any] = {"mu": (-1.3, 0.7), "hbayesdm": {"mu": (0, 1)}}
# With a guilt above 1, a better offer would be worth less.
SMALL: dict[str, Any] = LOW | {"mu": (-2, 0.5)}
ENVY = Parameter("aversion to getting less than the norm", (0, 20), **LOW)
TAU = Parameter("inverse temperature", (0, 10), **LOW)
FIRST_NORM = Parameter("norm before the first offer", (0, POT), fixed=POT / 2)


def _worth(p: Values, offer: Expression, norm: Expression) -> Expression:
    return offer - p["alpha"] * pt.maximum(norm - offer, 0)


class DeltaNorm(Agent):
    """P(accept) = logistic(tau [x - alpha max(f - x, 0)]) for the offer x (Gu et al. 2015).

    The norm f starts at f0, and after each choice it moves towards the offer at ep.
    """

    title = "a norm that follows the latest offers"
    parameters = {"alpha": ENVY, "tau": TAU, "ep": Parameter("learning rate", (0, 1)), "f0": FIRST_NORM}

    def start(self, p: Values) -> Values:
        return {"norm": p["f0"]}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        offer = trial.observe("offer")
        utility = _worth(p, offer, state["norm"])
        trial.choose("accept", logits=[0, p["tau"] * utility])
        error = offer - state["norm"]
        return {"norm": state["norm"] + p["ep"] * error, "utility": utility, "prediction_error": error}


class BayesianNorm(DeltaNorm):
    """P(accept) = logistic(tau [x - alpha max(f - x, 0) - beta max(x - f, 0)]) (Xiang et al. 2013).

    On trial t the norm is f = (4 f0 + x_1 + ... + x_t) / (4 + t), so it includes the present offer.
    """

    title = "a norm that averages all offers"
    parameters = {
        "alpha": ENVY,
        "beta": Parameter("aversion to getting more than the norm", (0, 10), **SMALL),
        "tau": TAU,
        "f0": FIRST_NORM,
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        offer = trial.observe("offer")
        norm = towards(state["norm"], offer, 1 / (PRIOR_OFFERS + trial.t + 1))
        utility = _worth(p, offer, norm) - p["beta"] * pt.maximum(offer - norm, 0)
        trial.choose("accept", logits=[0, p["tau"] * utility])
        return {"norm": norm, "utility": utility, "prediction_error": offer - state["norm"]}
