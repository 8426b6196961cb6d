"""Q-learning of symbols that come in pairs."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards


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
        value, pair = state["value"], trial.observe("pair")
        symbol = trial.choose("choice", logits=p["beta"] * value[pair])
        reward, expected = trial.observe("reward"), value[pair][symbol]
        rate = pt.switch(reward >= expected, p["alpha_pos"], p["alpha_neg"])
        return {
            "value": value[pair, symbol].set(towards(expected, reward, rate)),
            "prediction_error": reward - expected,
        }
