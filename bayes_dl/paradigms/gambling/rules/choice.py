"""How sharply the valued options are chosen: softmax(theta logit), and lapses from it."""

from bayes_dl.authoring import Expression, Parameter, Rule, RuleTrial, Values


class TDC(Rule):
    """Trial-dependent choice: theta = (t / 10)^c after t trials of feedback (Ahn et al. 2008)."""

    title = "trial-dependent choice"
    role = "choice"
    references = ("ahn2008",)
    parameters = {"c": Parameter("change of consistency over trials", (-5, 5))}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return (trial.t / 10) ** p["c"] * state["logit"]


class TIC(Rule):
    """Trial-independent choice: theta = 3^c - 1 (Ahn et al. 2008)."""

    title = "trial-independent choice"
    role = "choice"
    references = ("ahn2008",)
    parameters = {"c": Parameter("consistency", (0, 5))}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return (3.0 ** p["c"] - 1) * state["logit"]


class LAPSE(Rule):
    """Some choices are random: P <- (1 - xi) P + xi / options (Guitart-Masip et al. 2012)."""

    title = "lapses"
    role = "lapse"
    references = ("guitartmasip2012",)
    # The prior median is 7%. A uniform prior would expect half of all choices to be random.
    parameters = {"xi": Parameter("lapse rate", (0, 1), mu=(-1.5, 1))}

    def respond(self, p: Values, probability: Expression, trial: RuleTrial) -> Expression:
        return (1 - p["xi"]) * probability + p["xi"] / trial.n_decks
