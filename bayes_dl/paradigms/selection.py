"""Probabilistic selection (Frank et al. 2007): a pair, one of its symbols, and the reward.

The picture is the share of choices of each pair's first, better symbol.
"""

from collections.abc import Iterator

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    OUTCOME_NAMES,
    Agent,
    Conventions,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Player,
    Severity,
    Task,
    Trial,
    Values,
    check_amounts,
    falls_with,
    pt,
    shuffled,
    towards,
)

PAIRS = ("AB", "CD", "EF")
WIN_CHANCES = np.array([[0.8, 0.2], [0.7, 0.3], [0.6, 0.4]])


class SelectionFiles(Conventions):
    """How files of probabilistic selection are written."""

    names = {"pair": "type pairtype stimpair", "choice": CHOICE_NAMES, "reward": OUTCOME_NAMES}
    codes = {"pair": ("12", "34", "56"), "choice": ("1 true", "0 false")}
    telltale_values = ({"12", "34", "56"}, {"ab", "cd", "ef"})


class Selection(Paradigm):
    option_word = "symbol"
    conventions = SelectionFiles
    model_folder = "selection"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, usual=1)
        played = trials.to_frame().dropna(subset="choice")
        if falls_with(played["choice"] == "first", played["reward"]):
            text = "The second symbols pay more often than the first. Check the coding of the choice."
            yield Issue("choice_reversed", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        description = "pairs that win 80:20, 70:30 and 60:40, in shuffled blocks of 60"
        return [PARADIGM.task(_training, n_trials=360, description=description)]


PARADIGM = Selection(
    "selection",
    {
        "pair": Paradigm.shown(PAIRS),
        "choice": Paradigm.choice(["first", "second"], given="pair"),
        "reward": Paradigm.outcome(given=["pair", "choice"]),
    },
    picture=Picture(
        "Choices of A, C and E",
        block=60,
        option="first",
        lines="pair",
        names=[f"pair {pair}" for pair in PAIRS],
    ),
)


def _training(player: Player, rng: np.random.Generator) -> None:
    for pair in shuffled(player, len(WIN_CHANCES), 60, rng):
        symbol = player.choose("choice", pair=pair)
        player.finish(reward=rng.random(player.size) < WIN_CHANCES[pair, symbol])


class PairedQ(Agent):
    """P = softmax(beta Q) within the pair (Frank et al. 2007).

    The chosen symbol's Q moves towards the reward x at alpha_pos if x >= Q, else at alpha_neg.
    """

    title = "Q-learning"
    parameters = {
        "alpha_pos": Parameter("learning rate for good news", (0, 1)),
        "alpha_neg": Parameter("learning rate for bad news", (0, 1)),
        "beta": Parameter("inverse temperature", (0, 10)),
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros((3, 2))}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        pair = trial.observe("pair")
        symbol = trial.choose("choice", logits=p["beta"] * value[pair])
        reward = trial.observe("reward")
        expected = value[pair][symbol]
        rate = pt.switch(reward >= expected, p["alpha_pos"], p["alpha_neg"])
        return {
            "value": value[pair, symbol].set(towards(expected, reward, rate)),
            "prediction_error": reward - expected,
        }
