"""Outcome-representation learning, for a deck that is offered."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Agent, Trial, Values
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.paradigms.formulas import towards
from bayes_dl.paradigms.gambling.rules import ORL

DECKS = 4


class PlayOrPassORL(Agent):
    """P(play) = logistic(E + betaF F + betaB) (Haynes, Haines, Sullivan-Toole & Olino 2024).

    A pass changes nothing. After a play that nets x, with (a, b) = (Arew, Apun) if x >= 0 and else swapped,
    the deck's E moves towards x and its F towards sign(x) at a; each other F towards -sign(x) / 3 at b.
    """

    title = "outcome-representation learning"
    parameters = {**ORL.parameters, "betaB": Parameter("bias to play", scale=3)}

    def start(self, p: Values) -> Values:
        return {"expectancy": pt.zeros(DECKS), "frequency": pt.zeros(DECKS)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        expectancy, frequency, deck = state["expectancy"], state["frequency"], trial.observe("deck")
        value = expectancy[deck] + p["betaF"] * frequency[deck] + p["betaB"]
        play = trial.choose("play", logits=[0, value])
        x = trial.observe("outcome")
        own = play * pt.switch(x >= 0, p["Arew"], p["Apun"])
        fictive = play * pt.switch(x >= 0, p["Apun"], p["Arew"])
        others = towards(frequency, -pt.sign(x) / (DECKS - 1), fictive)
        return {
            "expectancy": expectancy[deck].set(towards(expectancy[deck], x, own)),
            "frequency": others[deck].set(towards(frequency[deck], pt.sign(x), own)),
            "value": value,
            "prediction_error": play * (x - expectancy[deck]),
        }
