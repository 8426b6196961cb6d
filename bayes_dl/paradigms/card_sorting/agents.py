"""Attention that shifts between a card's attributes."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Expression, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.card_sorting.paradigm import ATTRIBUTES, PILES
from bayes_dl.paradigms.formulas import towards


def _normalised(weights: Expression) -> Expression:
    return weights / weights.sum()


def _floored(shares: Expression) -> Expression:
    return 0.9998 * shares + 0.0001


class SequentialAttention(Agent):
    """Attention a starts even. M_kj is 1 if the card matches pile j on attribute k (Bishara et al. 2010).

    P is proportional to f(sum_k a_k^d M_kj), where f keeps shares off 0 and 1. After "right", a moves at r
    towards the normalised a_k M_kc; after "wrong", at p towards the normalised a_k (1 - M_kc). Then f.
    """

    title = "sequential learning of attention"
    parameters = {
        "r": Parameter("shift of attention after a right sort", (0, 1)),
        "p": Parameter("shift of attention after a wrong sort", (0, 1)),
        "d": Parameter("consistency", (0, 5)),
    }

    def chances(self, p: Values, attention: Expression, matches: Expression, trial: Trial) -> Expression:
        return _normalised(_floored(attention ** p["d"] @ matches))

    def start(self, p: Values) -> Values:
        return {"attention": _normalised(pt.ones(len(ATTRIBUTES)))}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        attention, card = state["attention"], pt.stack([trial.observe(name) for name in ATTRIBUTES])
        matches = 1.0 * pt.eq(card[:, None], pt.arange(PILES))
        pile = trial.choose("choice", probabilities=self.chances(p, attention, matches, trial))
        right = trial.observe("correct")
        signal = _normalised(attention * pt.eq(matches[:, pile], right))
        return {
            "attention": _floored(_normalised(towards(attention, signal, pt.switch(right, p["r"], p["p"]))))
        }


class SequentialAttentionAsInHBayesDM(SequentialAttention):
    """Trial 1 has no floor, so a first card put on a pile that matches nothing has probability 0."""

    title = "sequential learning of attention, as in hBayesDM"

    def chances(self, p: Values, attention: Expression, matches: Expression, trial: Trial) -> Expression:
        return pt.switch(trial.t > 0, super().chances(p, attention, matches, trial), attention @ matches)
