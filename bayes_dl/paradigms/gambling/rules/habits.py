"""Pulls towards or away from a deck that come from having chosen it, not from its expectancy."""

from bayes_dl.authoring import Expression, Parameter, Rule, RuleTrial, Values, pt


class PERSEVERANCE(Rule):
    """P <- K P + d (epP if net >= 0 else epN); logit <- w logit + (1 - w) P (Worthy, Pang & Byrne 2013)."""

    title = "perseverance"
    parameters = {
        "K": Parameter("share of perseverance kept", (0, 1)),
        "w": Parameter("weight of expectancy against perseverance", (0, 1)),
        "epP": Parameter("perseverance after a gain", scale=2),
        "epN": Parameter("perseverance after a loss", scale=2),
    }

    def start(self, p: Values) -> Values:
        return {"perseverance": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        impact = pt.switch(trial.net >= 0, p["epP"], p["epN"])
        return {"perseverance": p["K"] * state["perseverance"] + trial.chosen * impact}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return p["w"] * state["logit"] + (1 - p["w"]) * state["perseverance"]


class RECENCY(Rule):
    """P <- (1 if chosen else P) / 3^K; logit <- logit + betaP P (Haines, Vassileva & Ahn 2018)."""

    title = "recency"
    parameters = {
        "K": Parameter("decay of perseverance", (0, 5)),
        "betaP": Parameter("weight of perseverance", scale=3),
    }

    def start(self, p: Values) -> Values:
        return {"perseverance": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"perseverance": pt.switch(trial.chosen, 1.0, state["perseverance"]) * 3.0 ** -p["K"]}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["betaP"] * state["perseverance"]


class EXPLORATION(Rule):
    """X starts at phi; X <- 0 if chosen else X + rate (phi - X); logit <- logit + X (Ligneul 2019)."""

    title = "sequential exploration"
    parameters = {
        "rate": Parameter("recovery of the exploration bonus", (0, 1)),
        "phi": Parameter("exploration bonus", (-10, 10)),
    }

    def start(self, p: Values) -> Values:
        return {"exploration": p["phi"]}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        recovered = state["exploration"] + p["rate"] * (p["phi"] - state["exploration"])
        return {"exploration": pt.switch(trial.chosen, 0.0, recovered)}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + state["exploration"]


class WSLS(Rule):
    """Win-stay, lose-shift: repeat with probability `stay` after a net >= 0, else 1 - `shift`.

    The other decks share the rest.
    """

    title = "win-stay, lose-shift"
    parameters = {
        "stay": Parameter("probability of staying after a win", (0.001, 0.999)),
        "shift": Parameter("probability of shifting after a loss", (0.001, 0.999)),
    }

    def start(self, p: Values) -> Values:
        return {"log_odds": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        def against_one_other(repeat: Expression) -> Expression:
            return pt.log(repeat * (trial.n_decks - 1) / (1 - repeat))

        odds = pt.switch(trial.net >= 0, against_one_other(p["stay"]), against_one_other(1 - p["shift"]))
        return {"log_odds": trial.chosen * odds}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["log_odds"]
