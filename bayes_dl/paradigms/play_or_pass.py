"""The play-or-pass IGT: the deck offered, play or pass, and the net payoff.

The picture is how often each deck is played.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    OUTCOME_NAMES,
    YES,
    Agent,
    Array,
    InDollars,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Task,
    Trial,
    Values,
    check_dollars,
    code_of,
    each,
    pt,
    shuffled,
    towards,
)
from bayes_dl.paradigms.gambling import IGT
from bayes_dl.paradigms.gambling.rules import ORL

DECKS = tuple("ABCD")
# The IGT's net payoffs, as (deck, card).
NETS = IGT.to_frame().eval("gain - loss").to_numpy().reshape(len(DECKS), -1)


class PlayOrPassFiles(InDollars):
    """How files of the play-or-pass IGT are written."""

    names = {
        "deck": "card cardname deckname offered offereddeck deckoffered shown presented presenteddeck stim",
        "play": f"{CHOICE_NAMES} played playpass playorpass cardplay act action ydata",
        "outcome": f"{OUTCOME_NAMES} money rewlos",
    }
    codes = {"play": (f"{NO} 2 passed", f"{YES} played")}
    timeouts = {"play": "pass"}
    prefixes = "deck|card|pile"
    telltale_names = "(deck|card)?(offered|presented|shown)(deck|card)?|(deck|card)?play(ed)?|play(or)?pass"
    telltale_values = ({"play", "pass"},)

    def with_outcome(self, part: Part) -> Array:
        filled = each(code_of, part.cells("outcome"), object) != ""
        return np.asarray(part.played & ((part.values["play"] == 1) | filled))

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            passed = part.values["play"] == 0
            outcome = np.nan_to_num(part.values["outcome"])
            if not outcome[~passed].any():
                part.refuse(
                    passed & (outcome != 0),
                    "outcome",
                    "follows a pass, and no play pays anything. Give the file's codes for pass and play, in "
                    "that order, with options=[...] (--options PASS,PLAY).",
                )
            paid = np.flatnonzero(passed & (outcome != 0))
            for row in paid[np.unique(part.run[paid], return_index=True)[1]]:  # The first of each run.
                doubt = (
                    f"{part.sheet.place(row)} is a pass with a payoff. Such payoffs count as 0. Check that "
                    f"{part.name('play')!r} says whether the card was played."
                )
                part.sheet.warn(
                    "pass_with_payoff", doubt, repr(part.values["participant"][row]), part.runs([row])
                )
            part.values["outcome"][passed] = 0.0


class PlayOrPass(Paradigm):
    conventions = PlayOrPassFiles
    model_folder = "play_or_pass"

    def check(self, trials: Observed) -> Iterator[Issue]:
        return check_dollars(trials, trials.to_frame()["outcome"])

    def tasks(self) -> list[Task]:
        description = "the IGT's decks in fixed order, offered in shuffled sets of 20"
        return [PARADIGM.task(_offers, n_trials=120, description=description)]


PARADIGM = PlayOrPass(
    "play_or_pass",
    {
        "deck": Paradigm.shown(DECKS),
        "play": Paradigm.choice(["pass", "play"], given="deck"),
        "outcome": Paradigm.outcome(given=["deck", "play"]),
    },
    picture=Picture(
        "Share of offers played", option="play", lines="deck", names=[f"deck {deck}" for deck in DECKS]
    ),
)


def _offers(player: Player, rng: np.random.Generator) -> None:
    """Each deck is offered equally often, and advances only when it is played."""
    everyone = np.arange(player.size)
    drawn = np.zeros((player.size, len(NETS)), dtype=int)
    for deck in shuffled(player, len(NETS), 20, rng):
        play = player.choose("play", deck=deck)
        player.finish(outcome=np.where(play, NETS[deck, drawn[everyone, deck] % NETS.shape[1]], 0))
        drawn[everyone, deck] += play


class PlayOrPassORL(Agent):
    """P(play) = logistic(E + betaF F + betaB) (Haynes, Haines, Sullivan-Toole & Olino 2024).

    A pass changes nothing. After a play that nets x, with (a, b) = (Arew, Apun) if x >= 0 and else swapped,
    the deck's E moves towards x and its F towards sign(x) at a; each other F towards -sign(x) / 3 at b.
    """

    title = "outcome-representation learning"
    parameters = {**ORL.parameters, "betaB": Parameter("bias to play", scale=3)}

    def start(self, p: Values) -> Values:
        return {"expectancy": pt.zeros(len(DECKS)), "frequency": pt.zeros(len(DECKS))}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        expectancy = state["expectancy"]
        frequency = state["frequency"]
        deck = trial.observe("deck")
        value = expectancy[deck] + p["betaF"] * frequency[deck] + p["betaB"]
        play = trial.choose("play", logits=[0, value])
        x = trial.observe("outcome")
        own = play * pt.switch(x >= 0, p["Arew"], p["Apun"])
        fictive = play * pt.switch(x >= 0, p["Apun"], p["Arew"])
        others = towards(frequency, -pt.sign(x) / (len(DECKS) - 1), fictive)
        return {
            "expectancy": expectancy[deck].set(towards(expectancy[deck], x, own)),
            "frequency": others[deck].set(towards(frequency[deck], pt.sign(x), own)),
            "value": value,
            "prediction_error": play * (x - expectancy[deck]),
        }
