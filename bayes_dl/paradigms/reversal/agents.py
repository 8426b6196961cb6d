"""Models of reversal learning. Below, c is the option chosen and x the sign of its payoff."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards

BETA = Parameter("inverse temperature", (0, 10))


class RewardPunishment(Agent):
    """P = softmax(beta V); V_c moves towards x at Arew if x > 0, else at Apun (den Ouden et al. 2013)."""

    title = "separate rates for reward and punishment"
    parameters = {
        "Apun": Parameter("learning rate after a loss", (0, 1)),
        "Arew": Parameter("learning rate after a gain", (0, 1)),
        "beta": BETA,
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        choice = trial.choose("choice", logits=p["beta"] * value)
        x = pt.sign(trial.observe("net"))
        learnt = towards(value[choice], x, pt.switch(x > 0, p["Arew"], p["Apun"]))
        return {"value": value[choice].set(learnt), "prediction_error": x - value[choice]}


class ExperienceWeighted(Agent):
    """P = softmax(beta V); n' = rho n_c + 1; V_c <- (phi n_c V_c + x) / n'; n_c <- n'.

    From den Ouden et al. (2013).
    """

    title = "experience-weighted attraction"
    parameters = {
        "phi": Parameter("share of past payoffs kept", (0, 1)),
        "rho": Parameter("share of experience kept", (0, 1)),
        "beta": BETA,
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options), "experience": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value, experience = state["value"], state["experience"]
        choice = trial.choose("choice", logits=p["beta"] * value)
        x, weight = pt.sign(trial.observe("net")), p["rho"] * experience[choice] + 1
        learnt = (p["phi"] * experience[choice] * value[choice] + x) / weight
        return {"value": value[choice].set(learnt), "experience": experience[choice].set(weight)}


class Fictitious(Agent):
    """What was not chosen is taken to have paid the opposite (Gläscher, Hampton & O'Doherty 2009).

    P(1) = logistic(beta (V_1 - V_2 - alpha)). V_c moves towards x and the other towards -x, both at eta_pos
    if x >= V_c, else at eta_neg.
    """

    title = "fictitious updating"
    parameters = {
        "eta_pos": Parameter("learning rate for good news", (0, 1)),
        "eta_neg": Parameter("learning rate for bad news", (0, 1)),
        "alpha": Parameter("bias towards option 2"),
        "beta": BETA,
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        choice = trial.choose("choice", logits=p["beta"] * value[0].inc(-p["alpha"]))
        x = pt.sign(trial.observe("net"))
        rate = pt.switch(x >= value[choice], p["eta_pos"], p["eta_neg"])
        targets = pt.full_like(value, -x)[choice].set(x)
        return {"value": towards(value, targets, rate), "prediction_error": x - value[choice]}
