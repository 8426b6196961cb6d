"""An amount after t days is worth amount D(t), and P(later) = logistic(beta (V_later - V_sooner))."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Expression, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import power

BETA = Parameter("inverse temperature", (0, 5))


class _Discounter(Agent):
    def discount(self, p: Values, days: Expression) -> Expression:
        raise NotImplementedError

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        sooner, later = (
            trial.observe(f"amount_{when}") * self.discount(p, trial.observe(f"delay_{when}"))
            for when in ("sooner", "later")
        )
        trial.choose("choice", logits=[0, p["beta"] * (later - sooner)])
        return {"value_sooner": sooner, "value_later": later}


class Hyperbolic(_Discounter):
    """D(t) = 1 / (1 + k t) (Mazur 1987)."""

    title = "hyperbolic discounting"
    parameters = {"k": Parameter("discount rate per day", (0, 1)), "beta": BETA}

    def discount(self, p: Values, days: Expression) -> Expression:
        return 1 / (1 + p["k"] * days)


class ConstantSensitivity(_Discounter):
    """D(t) = exp(-(r t)^s), and D(0) = 1 (Ebert & Prelec 2007). With s = 1 it is exponential."""

    title = "exponential discounting of perceived time"
    parameters = {
        "r": Parameter("discount rate per day", (0, 1)),
        "s": Parameter("sensitivity to time", (0, 10)),
        "beta": BETA,
    }

    def discount(self, p: Values, days: Expression) -> Expression:
        return pt.exp(-power(p["r"] * days, p["s"]))
