"""How good an outcome feels. Each rule exports `utility` for the learning rule that follows it."""

from bayes_dl.authoring import Parameter, Rule, RuleTrial, Values, power, pt


class EU(Rule):
    """Expectancy utility: u = (1 - W) gain - W loss (Ahn et al. 2008)."""

    title = "expectancy utility"
    parameters = {"W": Parameter("attention to losses", (0, 1))}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": (1 - p["W"]) * trial.gain - p["W"] * trial.loss}


class PU(Rule):
    """Prospect utility of the net x: x^alpha if x > 0, -lambda |x|^alpha if x < 0 (Ahn et al. 2008)."""

    title = "prospect utility"
    parameters = {
        "alpha": Parameter("shape of utility", (0, 1), hbayesdm={"range": (0, 2)}),
        "lambda": Parameter("loss aversion", (0, 10)),
    }

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": pt.switch(trial.net < 0, -p["lambda"], 1.0) * power(abs(trial.net), p["alpha"])}


class SPU(Rule):
    """Separate power utility: u = gain^alpha - loss^alpha (Ligneul 2019)."""

    title = "separate power utility"
    parameters = {"alpha": Parameter("sensitivity to amounts", (0, 1), hbayesdm={"range": (0, 2)})}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": power(trial.gain, p["alpha"]) - power(trial.loss, p["alpha"])}
