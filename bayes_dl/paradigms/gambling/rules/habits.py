"""Pulls towards or away from an option, beside its expectancy. Below, d is 1 if it was chosen and else 0."""

from bayes_dl.authoring import Expression, Parameter, Rule, RuleTrial, Values, pt, towards


class PERSEVERANCE(Rule):
    """P <- K P + d (epP if net >= 0 else epN); logit <- w logit + (1 - w) P (Worthy, Pang & Byrne 2013)."""

    title = "perseverance"
    role = "perseveration"
    references = ("worthy2013",)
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
    role = "perseveration"
    references = ("haines2018",)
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
    role = "exploration"
    references = ("ligneul2019",)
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


class STICKINESS(Rule):
    """L <- d; logit <- logit + stick L, a pull to repeat the last choice (Lau & Glimcher 2005)."""

    title = "stickiness"
    role = "perseveration"
    references = ("lau2005",)
    parameters = {"stick": Parameter("pull to repeat the last choice")}

    def start(self, p: Values) -> Values:
        return {"last_choice": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"last_choice": pt.switch(trial.chosen, 1.0, 0.0)}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["stick"] * state["last_choice"]


class HABIT(Rule):
    """H <- H + Ahabit (d - H); logit <- logit + betaH H (Miller, Shenhav & Ludvig 2019)."""

    title = "a slow habit"
    role = "habit"
    references = ("miller2019",)
    parameters = {
        # The prior median is 0.07, a memory of some 15 trials. Faster traces are perseveration.
        "Ahabit": Parameter("rate at which a habit forms", (0, 1), mu=(-1.5, 1)),
        "betaH": Parameter("weight of habit", scale=3),
    }

    def start(self, p: Values) -> Values:
        return {"habit": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"habit": towards(state["habit"], pt.switch(trial.chosen, 1.0, 0.0), p["Ahabit"])}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["betaH"] * state["habit"]


class SEQUENCE(Rule):
    """A habit of following one choice with another (after Dezfouli & Balleine 2012).

    With i the previous choice: T_i <- T_i + Aseq (d - T_i); logit <- logit + betaT T_i.
    """

    title = "a habit of sequences"
    role = "sequence"
    references = ("dezfouli2012",)
    parameters = {
        "Aseq": Parameter("rate at which a sequence is learnt", (0, 1)),
        "betaT": Parameter("weight of learnt sequences", scale=3),
    }
    after_choice = ("sequence",)

    def start(self, p: Values) -> Values:
        return {"sequence": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"sequence": towards(state["sequence"], pt.switch(trial.chosen, 1.0, 0.0), p["Aseq"])}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["betaT"] * state["sequence"]


class OUTCOME(Rule):
    """Whether an option won or lost when it was last chosen (after Haines, Vassileva & Ahn 2018).

    The chosen option has G <- 1 after a gain with no loss, and else -1; logit <- logit + betaG G.
    """

    title = "each option's last outcome"
    role = "frequency"
    references = ("haines2018",)
    parameters = {"betaG": Parameter("weight of an option's last outcome")}

    def start(self, p: Values) -> Values:
        return {"last_outcome": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        outcome = pt.switch((trial.gain > 0) & (trial.loss <= 0), 1.0, -1.0)
        return {"last_outcome": pt.switch(trial.chosen, outcome, state["last_outcome"])}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["betaG"] * state["last_outcome"]


class FREQUENCY(Rule):
    """How often an option loses, whatever the amount (after Haines, Vassileva & Ahn 2018).

    With l = 1 after a net payoff below 0 and else 0: F <- F + Aloss d (l - F); logit <- logit - betaL F.
    """

    title = "loss frequency"
    role = "frequency"
    references = ("haines2018",)
    parameters = {
        "Aloss": Parameter("learning rate for how often an option loses", (0, 1)),
        "betaL": Parameter("aversion to frequent losses", scale=3),
    }

    def start(self, p: Values) -> Values:
        return {"loss_frequency": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        lost = pt.switch(trial.net < 0, 1.0, 0.0)
        return {"loss_frequency": towards(state["loss_frequency"], lost, trial.chosen * p["Aloss"])}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] - p["betaL"] * state["loss_frequency"]


class SHIFT(Rule):
    """Win-stay, lose-shift beside learning (after Worthy, Pang & Byrne 2013).

    S <- d after a net payoff above 0, and else -d; logit <- logit + betaS S.
    """

    title = "staying after a win and shifting after a loss"
    role = "shift"
    references = ("worthy2013",)
    parameters = {"betaS": Parameter("pull to stay after a win and shift otherwise")}

    def start(self, p: Values) -> Values:
        return {"last_result": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"last_result": trial.chosen * pt.switch(trial.net > 0, 1.0, -1.0)}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["betaS"] * state["last_result"]


class NOVELTY(Rule):
    """A bonus for what is little known (after Auer, Cesa-Bianchi & Fischer 2002).

    N <- N + d; logit <- logit + betaN / sqrt(1 + N).
    """

    title = "a bonus for options seldom tried"
    role = "novelty"
    references = ("auer2002",)
    parameters = {"betaN": Parameter("bonus for an option that is untried", scale=3)}

    def start(self, p: Values) -> Values:
        return {"times_chosen": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"times_chosen": state["times_chosen"] + trial.chosen}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + p["betaN"] / pt.sqrt(1 + state["times_chosen"])
