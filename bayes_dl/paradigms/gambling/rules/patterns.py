"""Habits of how one moves among the options, which grow by how unexpected each choice was.

`SURPRISE` works out the step, and holds the habit of each option. The other rules have no parameters: each
lets the same step strengthen one more kind of pattern. Below, d is 1 for the chosen option and else 0, and P
is the probability that the model gave the option.
"""

from collections.abc import Sequence

from bayes_dl.authoring import Expression, Parameter, Rule, RuleTrial, Values, pt


class SURPRISE(Rule):
    """A habit that is taught by the action prediction error (after Greenstreet et al. 2025).

    step = Ahabit (d - P); H <- (1 - fade) H + step; logit <- logit + H.
    """

    title = "a habit taught by unexpected choices"
    role = "habit"
    references = ("greenstreet2025", "miller2019")
    parameters = {
        "Ahabit": Parameter("rate at which habits form", (0, 1), mu=(-1, 1)),
        "fade": Parameter("share of a habit lost on each trial", (0, 1), mu=(-1.5, 1)),
    }

    def start(self, p: Values) -> Values:
        return {"habit": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        step = p["Ahabit"] * (trial.chosen - trial.probability)
        return {"habit_step": step, "habit": (1 - p["fade"]) * state["habit"] + step}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + state["habit"]


class CHAIN(Rule):
    """A habit of following one option with another (after Dezfouli & Balleine 2012).

    With i the previous choice: T_i <- (1 - fade) T_i + step; logit <- logit + T_i.
    """

    title = "a habit of which option follows which"
    role = "sequence"
    references = ("dezfouli2012",)
    after_choice = ("chain",)

    def start(self, p: Values) -> Values:
        return {"chain": 0.0}

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        return {"chain": (1 - p["fade"]) * state["chain"] + state["habit_step"]}

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        return state["logit"] + state["chain"]


class _Patterns(Rule):
    """Each pattern has one strength S for all options, and x is 1 for an option that would continue it.

    S <- (1 - fade) S + 2 sum over options of x step; logit <- logit + x S. The step counts twice because
    what strengthens a pattern also weakens its opposite.

    Attributes:
        common: The strengths, in the order of `continues`.
        tracked: The state from which the patterns are told. It starts at 0.
    """

    references: Sequence[str] = ("greenstreet2025",)
    tracked: str

    def track(self, before: Expression, trial: RuleTrial) -> Expression:
        """Return the tracked state after this trial."""
        raise NotImplementedError

    def continues(self, tracked: Expression) -> Sequence[Expression]:
        """Return x for each pattern."""
        raise NotImplementedError

    def start(self, p: Values) -> Values:
        return dict.fromkeys([self.tracked, *self.common], 0.0)

    def update(self, p: Values, state: Values, trial: RuleTrial) -> Values:
        after = {self.tracked: self.track(state[self.tracked], trial)}
        for name, x in zip(self.common, self.continues(state[self.tracked]), strict=True):
            # A common state becomes the mean over options, so n_decks turns that into the sum.
            after[name] = (1 - p["fade"]) * state[name] + 2 * trial.n_decks * x * state["habit_step"]
        return after

    def logit(self, p: Values, state: Values, trial: RuleTrial) -> Expression:
        continued = zip(self.common, self.continues(state[self.tracked]), strict=True)
        return state["logit"] + sum(x * state[name] for name, x in continued)


class RUNS(_Patterns):
    """Habits of staying after one choice of an option, after two in a row, and after more."""

    title = "a habit of how long to stay"
    role = "runs"
    tracked = "run"
    common = ("stay_1", "stay_2", "stay_3")

    def track(self, before: Expression, trial: RuleTrial) -> Expression:
        return trial.chosen * (before + 1)

    def continues(self, tracked: Expression) -> Sequence[Expression]:
        return pt.eq(tracked, 1), pt.eq(tracked, 2), tracked > 2


class ROUNDS(_Patterns):
    """Habits of going back to the option before last, and of going on to one that the last three left out.

    The second is the sequential exploration that Ligneul (2019) found in people's choices.
    """

    title = "a habit of going back or going round"
    role = "rounds"
    references = ("greenstreet2025", "ligneul2019")
    # 3 for the latest choice, 2 for the one before, 1 for the one before that, and else 0.
    tracked = "recency"
    common = ("go_back", "go_round")

    def track(self, before: Expression, trial: RuleTrial) -> Expression:
        return pt.switch(trial.chosen, 3.0, pt.maximum(before - 1, 0))

    def continues(self, tracked: Expression) -> Sequence[Expression]:
        return pt.eq(tracked, 2), pt.eq(tracked, 0)


class NEIGHBOURS(_Patterns):
    """A habit of moving to the next option along. It takes the options to lie in a row, in their order."""

    title = "a habit of moving to a neighbour"
    role = "neighbours"
    tracked = "distance"
    common = ("go_next_door",)

    def track(self, before: Expression, trial: RuleTrial) -> Expression:
        return abs(trial.deck - trial.choice)

    def continues(self, tracked: Expression) -> Sequence[Expression]:
        return (pt.eq(tracked, 1),)
