"""Aversive learning (Browning et al. 2015): two shocks' sizes, the choice, and which option had its shock.

The picture is the share of choices of blue over the trials, by which shock is the smaller.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    Agent,
    Array,
    Expression,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Sheet,
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    association,
    check_amounts,
    check_reversed,
    column_option,
    pt,
    towards,
    verdict_on_z,
)

STABLE = [0.75] * 70
STABLE_THEN_VOLATILE = [0.75] * 90 + ([0.2] * 20 + [0.8] * 20) * 2 + [0.2] * 10


class AversiveFiles(Unscaled):
    """How files of aversive learning are written. Whether a person was shocked can give the outcome."""

    names = {
        "blue_size": "bluepunish bluemagnitude blueshock",
        "orange_size": "orangepunish orangemagnitude orangeshock",
        "choice": CHOICE_NAMES,
        "shocked": "",
    }
    codes = {"choice": ("1", "2"), "outcome": ("0", "1")}
    usual_amount = 50

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        is_shocked_read = "shocked" in named or not candidates.get("outcome")
        candidates.pop("outcome" if is_shocked_read else "shocked", None)

    def check_roles(self, part: Part, named: set[str]) -> None:
        stand_in = {"outcome": part.roles["shocked"]} if "shocked" in part.roles else {}
        super().check_roles(replace(part, roles=part.roles | stand_in), named)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if "shocked" in part.roles:
                shocked = part.values["shocked"]
                part.refuse(part.played & ~np.isin(shocked, [0, 1]), "shocked", "is neither 0 nor 1.")
                part.values["outcome"] = np.where(part.values["choice"] == 0, shocked, 1 - shocked)


class AversiveLearning(Paradigm):
    conventions = AversiveFiles
    model_folder = "aversive_learning"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, AversiveFiles.usual_amount)
        rows = trials.to_frame().dropna(subset="choice")
        yield from check_reversed(trials, rows["blue_size"] - rows["orange_size"], "option")
        # After a choice of orange, a shock on blue is a reason to stay, and a shock felt one to leave.
        before = rows.groupby(["participant", "task"])[["choice", "outcome"]].shift()
        was_blue = (before["outcome"] == "blue").astype(float).where(before["choice"] == "orange")
        verdict = verdict_on_z(association(rows, rows["choice"] == "orange", was_blue))
        if verdict:
            advice = (
                "The outcome must be 1 if blue had the shock, whatever was chosen. If it is 1 when the "
                f"person was shocked, give {column_option('shocked', 'outcome')}."
            )
            yield verdict.issue("outcome_coding", "People turn to the option that just had the shock", advice)

    def tasks(self) -> list[Task]:
        stable = PARADIGM.task(
            partial(_shocks, STABLE), n_trials=70, description="blue has 75% of the shocks"
        )
        changing = PARADIGM.task(
            partial(_shocks, STABLE_THEN_VOLATILE),
            n_trials=180,
            name="changing_shocks",
            description="blue has 75% of the shocks for 90 trials, then 20% and 80% by turns of 20",
        )
        return [stable, changing.with_conditions({"phase": ["stable"] * 90 + ["volatile"] * 90})]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        is_smaller = runs.values["blue_size"] < runs.values["orange_size"]
        lines = {"blue's shock is smaller": is_smaller, "as large or larger": ~is_smaller}
        return self.picture.summary(runs, chosen, block, lines=lines)


PARADIGM = AversiveLearning(
    "aversive_learning",
    {
        "blue_size": Paradigm.shown(amount=True, low=0),
        "orange_size": Paradigm.shown(amount=True, low=0),
        "choice": Paradigm.choice(["blue", "orange"]),
        "outcome": Paradigm.outcome(["orange", "blue"], independent=True),
    },
    picture=Picture("Choices of blue", block=10, option="blue"),
)


def _shocks(chances: Sequence[float], player: Player, rng: np.random.Generator) -> None:
    for chance in np.resize(chances, player.n_trials):
        blue, orange = rng.integers(3, 100, (2, player.size))
        player.choose("choice", blue_size=blue, orange_size=orange)
        player.finish(outcome=rng.random(player.size) < chance)


def _weight(chance: Expression, gamma: Expression) -> Expression:
    return pt.clip(gamma * (chance - 0.5) + 0.5, 0, 1)


class ShockLearner(Agent):
    """P(blue) = logistic(beta [f(1 - p) orange_size - f(p) blue_size]) (Browning et al. 2015).

    f(p) = gamma (p - 1/2) + 1/2, held within 0 and 1. The chance p that blue has the shock starts at 1/2, and
    moves towards each outcome at A, whatever was chosen.
    """

    title = "learning which option shocks"
    parameters = {
        "A": Parameter("learning rate", (0, 1)),
        "beta": Parameter("inverse temperature", link="log", scale=0.1),
        "gamma": Parameter("weight of the chance against the size", link="log"),
    }

    def start(self, p: Values) -> Values:
        return {"chance": 0.5}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        chance = state["chance"]
        blue = _weight(chance, p["gamma"]) * trial.observe("blue_size")
        orange = _weight(1 - chance, p["gamma"]) * trial.observe("orange_size")
        trial.choose("choice", logits=[0, p["beta"] * (blue - orange)])
        error = trial.observe("outcome") - chance
        learnt = chance + p["A"] * error
        return {"chance": learnt, "cost_blue": blue, "cost_orange": orange, "prediction_error": error}


class ShockLearnerAsInHBayesDM(ShockLearner):
    """The same rule within hBayesDM's ranges. Their middles would give logits in the hundreds."""

    parameters = {
        "A": ShockLearner.parameters["A"],
        "beta": Parameter("inverse temperature", (0, 20), mu=(-2.5, 0.5), hbayesdm={"mu": (0, 1)}),
        "gamma": Parameter(
            "weight of the chance against the size", (0, 10), mu=(-1.3, 0.7), hbayesdm={"mu": (0, 1)}
        ),
    }


class RememberedShocks(ShockLearnerAsInHBayesDM):
    """P(blue) = logistic(beta (G_orange - G_blue)), as in hBayesDM's `alt_gamma`.

    The chosen option's chance p moves towards the outcome at A, as if a 1 said that the person was shocked.
    Its cost G is then f(p) times its size on that trial, so the sizes now on screen play no part.
    """

    title = "remembered costs, blind to the sizes on screen"

    def start(self, p: Values) -> Values:
        return {"chance": pt.zeros(2), "cost": pt.zeros(2)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        choice = trial.choose("choice", logits=-p["beta"] * state["cost"])
        chance = towards(state["chance"][choice], trial.observe("outcome"), p["A"])
        size = pt.switch(choice == 0, trial.observe("blue_size"), trial.observe("orange_size"))
        cost = _weight(chance, p["gamma"]) * size
        return {"chance": state["chance"][choice].set(chance), "cost": state["cost"][choice].set(cost)}
