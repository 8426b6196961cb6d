"""Instrumental learning with a bias to go and a Pavlovian pull."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards

CUES, WIDE = 4, {"mu": (0, 10)}


class Pavlovian(Agent):
    """P(go) = (1 - xi) logistic(Q_go - Q_nogo + b + pi V) + xi / 2 (Guitart-Masip et al. 2012).

    With u = rhoRew x if the outcome x >= 0, else rhoPun x (Cavanagh et al. 2013), the cue's V and its Q for
    the action taken both move towards u at ep.
    """

    title = "instrumental and Pavlovian learning"
    parameters = {
        "xi": Parameter("lapse rate", (0, 1)),
        "ep": Parameter("learning rate", (0, 1)),
        "b": Parameter("bias to go", scale=2, hbayesdm=WIDE),
        "pi": Parameter("Pavlovian bias", scale=2, hbayesdm=WIDE),
        "rhoRew": Parameter("sensitivity to rewards", scale=3, link="log"),
        "rhoPun": Parameter("sensitivity to punishments", scale=3, link="log"),
    }

    def start(self, p: Values) -> Values:
        return {"action_value": pt.zeros((CUES, 2)), "cue_value": pt.zeros(CUES)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        q, v, cue = state["action_value"], state["cue_value"], trial.observe("cue")
        press = trial.choose("press", logits=q[cue][1].inc(p["b"] + p["pi"] * v[cue]), lapse=p["xi"])
        outcome = trial.observe("outcome")
        utility = pt.switch(outcome >= 0, p["rhoRew"], p["rhoPun"]) * outcome
        return {
            "action_value": q[cue, press].set(towards(q[cue][press], utility, p["ep"])),
            "cue_value": v[cue].set(towards(v[cue], utility, p["ep"])),
            "prediction_error": utility - q[cue][press],
        }
