"""Prospect theory for even odds."""

from bayes_dl.modelling.agent import Agent, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import power


class Prospect(Agent):
    """P(gamble) = logistic(tau [(gain^rho - lambda loss^rho) / 2 - cert^rho]) (Sokol-Hessner et al. 2009)."""

    title = "prospect theory"
    parameters = {
        "rho": Parameter("shape of utility", (0, 2)),
        "lambda": Parameter("loss aversion", (0, 5)),
        "tau": Parameter("inverse temperature", (0, 30)),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        gain, loss, sure = (power(trial.observe(name), p["rho"]) for name in ("gain", "loss", "cert"))
        gamble = (gain - p["lambda"] * loss) / 2
        trial.choose("gamble", logits=[0, p["tau"] * (gamble - sure)])
        return {"value_gamble": gamble, "value_sure": sure}
