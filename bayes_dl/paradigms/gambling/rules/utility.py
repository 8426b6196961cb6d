"""How good an outcome feels. Each rule exports `utility` for the learning rule that follows it."""

from bayes_dl.authoring import Parameter, Rule, RuleTrial, Values, power, pt


class EU(Rule):
    """Expectancy utility: u = (1 - W) gain - W loss (Ahn et al. 2008)."""

    title = "expectancy utility"
    role = "utility"
    references = ("ahn2008",)
    parameters = {"W": Parameter("attention to losses", (0, 1))}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": (1 - p["W"]) * trial.gain - p["W"] * trial.loss}


class PU(Rule):
    """Prospect utility of the net x: x^alpha if x > 0, -lambda |x|^alpha if x < 0 (Ahn et al. 2008)."""

    title = "prospect utility"
    role = "utility"
    references = ("ahn2008",)
    parameters = {
        "alpha": Parameter("shape of utility", (0, 1), hbayesdm={"range": (0, 2)}),
        "lambda": Parameter("loss aversion", (0, 10)),
    }

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": pt.switch(trial.net < 0, -p["lambda"], 1.0) * power(abs(trial.net), p["alpha"])}


class SPU(Rule):
    """Separate power utility: u = gain^alpha - loss^alpha (Ligneul 2019)."""

    title = "separate power utility"
    role = "utility"
    references = ("ligneul2019",)
    parameters = {"alpha": Parameter("sensitivity to amounts", (0, 1), hbayesdm={"range": (0, 2)})}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": power(trial.gain, p["alpha"]) - power(trial.loss, p["alpha"])}


class SLU(Rule):
    """Separate power utility with loss aversion: u = gain^alpha - lambda loss^alpha.

    It values a gain and a loss apart (Ligneul 2019), each as Tversky & Kahneman (1992) do.
    """

    title = "separate power utility with loss aversion"
    role = "utility"
    references = ("tversky1992", "ligneul2019")
    parameters = PU.parameters

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": power(trial.gain, p["alpha"]) - p["lambda"] * power(trial.loss, p["alpha"])}


class LINEAR(Rule):
    """The net payoff as it is: u = x (Rescorla & Wagner 1972)."""

    title = "linear utility"
    role = "utility"
    references = ("rescorla1972",)

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": trial.net}


class SIGN(Rule):
    """Only winning or losing counts: u = sign(x) (den Ouden et al. 2013)."""

    title = "win-or-lose utility"
    role = "utility"
    references = ("denouden2013",)

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": pt.sign(trial.net)}


class POWER(Rule):
    """Prospect utility without loss aversion: u = sign(x) |x|^alpha (Tversky & Kahneman 1992)."""

    title = "power utility"
    role = "utility"
    references = ("tversky1992",)
    parameters = {"alpha": PU.parameters["alpha"]}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"utility": pt.sign(trial.net) * power(abs(trial.net), p["alpha"])}
