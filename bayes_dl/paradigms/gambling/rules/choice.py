"""How sharply the valued decks are chosen: softmax(theta logit)."""

from bayes_dl.authoring import Expression, Parameter, Rule, RuleTrial, Values


class TDC(Rule):
    """Trial-dependent choice: theta = (t / 10)^c after t trials of feedback (Ahn et al. 2008)."""

    title = "trial-dependent choice"
    parameters = {"c": Parameter("change of consistency over trials", (-5, 5))}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return (trial.t / 10) ** p["c"] * state["logit"]


class TIC(Rule):
    """Trial-independent choice: theta = 3^c - 1 (Ahn et al. 2008)."""

    title = "trial-independent choice"
    parameters = {"c": Parameter("consistency", (0, 5))}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return (3.0 ** p["c"] - 1) * state["logit"]
