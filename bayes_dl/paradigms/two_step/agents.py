"""Model-based and model-free learning, mixed."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Expression, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards


class Hybrid(Agent):
    """The first choice mixes planned values with cached ones F; the second uses Q (Daw et al. 2011).

    With T the known transitions and s 1 for the last first choice, else 0:
    P(c) = softmax(beta1 [w T max Q + (1 - w) F + p s]), and P(e) = softmax(beta2 Q_state). With q the value
    of Q_e before the reward x: F_c <- F_c + a1 (q - F_c) + lambda a1 (x - q), and Q_e <- q + a2 (x - q).
    """

    title = "model-based and model-free learning"
    parameters = {
        "a1": Parameter("learning rate at stage 1", (0, 1)),
        "beta1": Parameter("inverse temperature at stage 1", link="log"),
        "a2": Parameter("learning rate at stage 2", (0, 1)),
        "beta2": Parameter("inverse temperature at stage 2", link="log"),
        "p": Parameter("perseveration", scale=0.5),
        "w": Parameter("model-based weight", (0, 1)),
        "lambda": Parameter("eligibility trace", (0, 1)),
        "trans_prob": Parameter("chance of the common transition", (0, 1), fixed=0.7),
    }

    def pull_to_repeat(self, p: Values) -> Expression:
        return p["beta1"] * p["p"]

    def eligibility(self, p: Values) -> Expression:
        return p["lambda"]

    def start(self, p: Values) -> Values:
        return {
            "first": pt.zeros(self.n_options),
            "second": pt.zeros((2, 2)),
            "last": pt.zeros(self.n_options),
        }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        first, second = state["first"], state["second"]
        best = second.max(axis=1)
        planned = p["trans_prob"] * best + (1 - p["trans_prob"]) * best[::-1]
        value = p["w"] * planned + (1 - p["w"]) * first
        ship = trial.choose("choice1", logits=p["beta1"] * value + self.pull_to_repeat(p) * state["last"])
        planet = trial.observe("state")
        alien = trial.choose("choice2", logits=p["beta2"] * second[planet])
        reward, expected = trial.observe("reward"), second[planet][alien]
        passed_back = self.eligibility(p) * p["a1"] * (reward - expected)
        return {
            "first": first[ship].set(towards(first[ship], expected, p["a1"]) + passed_back),
            "second": second[planet, alien].set(towards(expected, reward, p["a2"])),
            "last": pt.zeros_like(first)[ship].set(1),
            "state_prediction_error": expected - first[ship],
            "prediction_error": reward - expected,
        }


class HybridAsInHBayesDM(Hybrid):
    """hBayesDM passes back the error that is left after Q_e has moved, which is (1 - a2) times Daw's.

    Its perseveration `pi` is beta1 times Daw's, and cannot be negative.
    """

    title = "model-based and model-free learning, as in hBayesDM"
    parameters = {
        "pi" if name == "p" else name: Parameter("perseveration", (0, 5)) if name == "p" else parameter
        for name, parameter in Hybrid.parameters.items()
    }

    def pull_to_repeat(self, p: Values) -> Expression:
        return p["pi"]

    def eligibility(self, p: Values) -> Expression:
        return p["lambda"] * (1 - p["a2"])
