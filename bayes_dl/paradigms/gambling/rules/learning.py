"""How outcomes become an expectancy E of each deck. Below, d is 1 for the chosen deck and else 0."""

from bayes_dl.authoring import Expression, Parameter, Rule, RuleTrial, Values, pt, towards


class _Expectancy(Rule):
    role = "learning"

    def start(self, p: Values) -> Values:
        return {"expectancy": 0.0}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["expectancy"]


def delta_step(state: Values, outcome: Expression, rate: Expression, trial: RuleTrial) -> Values:
    """E <- E + rate d (outcome - E)."""
    error = outcome - state["expectancy"]
    return {"expectancy": state["expectancy"] + rate * trial.chosen * error, "prediction_error": error}


class DEL(_Expectancy):
    """Delta rule: E <- E + A d (u - E) (Ahn et al. 2008)."""

    title = "delta learning"
    references = ("ahn2008",)
    parameters = {"A": Parameter("learning rate", (0, 1))}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return delta_step(state, state["utility"], p["A"], trial)


class DRI(_Expectancy):
    """Decay-reinforcement: E <- A E + d u, so A is the share kept (Ahn et al. 2008).

    The exported prediction error, u - E, is descriptive: this rule does not learn from it.
    """

    title = "decay learning"
    references = ("ahn2008",)
    kept = "A"
    parameters = {kept: Parameter("share of expectancy kept", (0, 1))}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {
            "expectancy": p[self.kept] * state["expectancy"] + trial.chosen * state["utility"],
            "prediction_error": state["utility"] - state["expectancy"],
        }


class DECAY(DRI):
    """Decay-reinforcement with its parameter called `decay`, as in Ligneul (2019)."""

    kept = "decay"
    parameters = {kept: DRI.parameters["A"]}


class AVERAGE(_Expectancy):
    """The mean of all an option's utilities: N <- N + d; E <- E + d (u - E) / N (Sutton & Barto 2018)."""

    title = "averaging"
    references = ("sutton2018",)

    def start(self, p: Values) -> Values:
        return {**super().start(p), "count": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        rate = 1 / (state["count"] + 1)
        return {**delta_step(state, state["utility"], rate, trial), "count": state["count"] + trial.chosen}


class ASYMMETRIC(_Expectancy):
    """E <- E + a d (u - E), where a is Apos if u > E and else Aneg (Frank et al. 2007)."""

    title = "separate learning from good and bad news"
    references = ("frank2007",)
    parameters = {
        "Apos": Parameter("learning rate for good news", (0, 1)),
        "Aneg": Parameter("learning rate for bad news", (0, 1)),
    }

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        rate = pt.switch(state["utility"] > state["expectancy"], p["Apos"], p["Aneg"])
        return delta_step(state, state["utility"], rate, trial)


class FICTIVE(_Expectancy):
    """What was not chosen is taken to have paid the opposite (Gläscher, Hampton & O'Doherty 2009).

    The chosen option has E <- E + A (u - E), and the others E <- E + A (-u / (options - 1) - E).
    """

    title = "fictive learning"
    references = ("glascher2009",)
    parameters = DEL.parameters

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        target = pt.switch(trial.chosen, state["utility"], -state["utility"] / (trial.n_decks - 1))
        return {
            "expectancy": towards(state["expectancy"], target, p["A"]),
            "prediction_error": target - state["expectancy"],
        }


class KAL(_Expectancy):
    """Kalman filter with unit noise: k = v / (v + 1); E <- E + k d (u - E); v <- (1 - k d) v + q.

    It is the filter of Daw et al. (2006), without a decay of the means.
    """

    title = "Kalman learning"
    references = ("daw2006",)
    parameters = {
        "v0": Parameter("initial uncertainty", (0, 10)),
        "q": Parameter("growth of uncertainty per trial", (0, 1)),
    }

    def start(self, p: Values) -> Values:
        return {**super().start(p), "variance": p["v0"]}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        rate = state["variance"] / (state["variance"] + 1)
        return {
            **delta_step(state, state["utility"], rate, trial),
            "variance": (1 - rate * trial.chosen) * state["variance"] + p["q"],
            "learning_rate": rate,
        }


class ORL(_Expectancy):
    """Outcome-representation learning (Haines, Vassileva & Ahn 2018), without its perseverance.

    With (a, b) = (Arew, Apun) after a net x >= 0 and swapped otherwise, and g = sign(x): the chosen deck
    has E <- E + a (x - E) and F <- F + a (g - F); the others F <- F + b (-g / (decks - 1) - F).
    The logit is E + betaF F.
    """

    title = "outcome-representation learning"
    references = ("haines2018",)
    parameters = {
        "Arew": Parameter("learning rate after a gain", (0, 1)),
        "Apun": Parameter("learning rate after a loss", (0, 1)),
        "betaF": Parameter("weight of win frequency", scale=3),
    }

    def start(self, p: Values) -> Values:
        return {**super().start(p), "frequency": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        own = pt.switch(trial.net >= 0, p["Arew"], p["Apun"])
        fictive = pt.switch(trial.net >= 0, p["Apun"], p["Arew"])
        sign = pt.sign(trial.net)
        error = pt.switch(trial.chosen, sign, -sign / (trial.n_decks - 1)) - state["frequency"]
        return {
            **delta_step(state, trial.net, own, trial),
            "frequency": state["frequency"] + pt.switch(trial.chosen, own, fictive) * error,
            "frequency_error": error,
            "utility": trial.net,
        }

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["expectancy"] + p["betaF"] * state["frequency"]


class FORGETTING(Rule):
    """After learning, the options that were not chosen have E <- (1 - forget) E (Ito & Doya 2009)."""

    title = "forgetting"
    role = "forgetting"
    references = ("ito2009",)
    parameters = {"forget": Parameter("share forgotten of an option that is not chosen", (0, 1))}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"expectancy": pt.switch(trial.chosen, 1.0, 1 - p["forget"]) * state["expectancy"]}
