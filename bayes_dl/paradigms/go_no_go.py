"""Go/no-go learning (Guitart-Masip et al. 2012): a cue, press or not, and the outcome.

The picture is the rate of going, by cue.
"""

from collections.abc import Iterator

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    OUTCOME_NAMES,
    YES,
    Agent,
    Conventions,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Player,
    Severity,
    Task,
    Trial,
    Values,
    check_amounts,
    falls_with,
    pt,
    shuffled,
    towards,
)

CUES = ("go to win", "no-go to win", "go to avoid loss", "no-go to avoid loss")
# By cue: whether going is right, and what the worse of its two outcomes pays.
RIGHT_ACTION = np.array([1, 0, 1, 0])
WORSE_OUTCOME = np.array([0, 0, -1, -1])
VALIDITY = 0.8


class GoNoGoFiles(Conventions):
    """How files of go/no-go learning are written."""

    names = {
        "cue": "stimulus stim",
        "press": f"{CHOICE_NAMES} keypressed pressed go action",
        "outcome": OUTCOME_NAMES,
    }
    codes = {"press": (f"{NO} nogo no_go", YES)}
    prefixes = "cue"
    telltale_names = "cue"
    telltale_values = ({"go", "nogo"},)


class GoNoGo(Paradigm):
    conventions = GoNoGoFiles
    model_folder = "go_no_go"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, usual=1)
        played = trials.to_frame().dropna(subset="press")
        to_win = played["cue"].isin(["1", "2"])
        outcome = played["outcome"]
        right = (played["press"] == "go") == played["cue"].isin(["1", "3"])
        backwards = any(falls_with(right[rows.index], rows) for _, rows in outcome.groupby(played["cue"]))
        if backwards or (outcome[to_win] < 0).any() or (outcome[~to_win] > 0).any():
            text = (
                "The outcomes do not fit cues 1 to 4 being go to win, no-go to win, go to avoid loss and "
                "no-go to avoid loss. Check the coding of the presses, and list the file's cues in that "
                "order with options={'cue': [...]} (--options cue=LABEL,...)."
            )
            yield Issue("cue_order", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        description = "four shuffled cues; the right action gives the better outcome with chance 0.8"
        return [PARADIGM.task(_orthogonal, n_trials=240, description=description)]


PARADIGM = GoNoGo(
    "go_no_go",
    {
        "cue": Paradigm.shown(len(CUES)),
        "press": Paradigm.choice(["no-go", "go"], given="cue"),
        "outcome": Paradigm.outcome(given=["cue", "press"]),
    },
    picture=Picture("Share of go responses", block=40, option="go", lines="cue", names=CUES),
)


def _orthogonal(player: Player, rng: np.random.Generator) -> None:
    for cue in shuffled(player, len(RIGHT_ACTION), player.n_trials, rng):
        right = player.choose("press", cue=cue) == RIGHT_ACTION[cue]
        better = rng.random(player.size) < np.where(right, VALIDITY, 1 - VALIDITY)
        player.finish(outcome=WORSE_OUTCOME[cue] + better)


WIDE = {"mu": (0, 10)}


class Pavlovian(Agent):
    """P(go) = (1 - xi) logistic(Q_go - Q_nogo + b + pi V) + xi / 2 (Guitart-Masip et al. 2012).

    With u = rhoRew x if the outcome x >= 0, else rhoPun x (Cavanagh et al. 2013), the cue's V and its Q for
    the action taken both move towards u at ep.
    """

    title = "instrumental and Pavlovian learning"
    parameters = {
        "xi": Parameter("lapse rate", (0, 1)),
        "ep": Parameter("learning rate", (0, 1)),
        "b": Parameter("bias to go", scale=2, hbayesdm=WIDE),
        "pi": Parameter("Pavlovian bias", scale=2, hbayesdm=WIDE),
        "rhoRew": Parameter("sensitivity to rewards", scale=3, link="log"),
        "rhoPun": Parameter("sensitivity to punishments", scale=3, link="log"),
    }

    def start(self, p: Values) -> Values:
        return {"action_value": pt.zeros((len(CUES), 2)), "cue_value": pt.zeros(len(CUES))}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        q = state["action_value"]
        v = state["cue_value"]
        cue = trial.observe("cue")
        press = trial.choose("press", logits=q[cue][1].inc(p["b"] + p["pi"] * v[cue]), lapse=p["xi"])
        outcome = trial.observe("outcome")
        utility = pt.switch(outcome >= 0, p["rhoRew"], p["rhoPun"]) * outcome
        return {
            "action_value": q[cue, press].set(towards(q[cue][press], utility, p["ep"])),
            "cue_value": v[cue].set(towards(v[cue], utility, p["ep"])),
            "prediction_error": utility - q[cue][press],
        }
