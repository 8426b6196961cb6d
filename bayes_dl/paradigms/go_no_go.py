"""Go/no-go learning (Guitart-Masip et al. 2012): a cue, press or not, and the outcome.

The picture is the rate of going, by cue.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    OUTCOME_NAMES,
    YES,
    Agent,
    Array,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Task,
    Trial,
    Unscaled,
    Values,
    association,
    check_amounts,
    column_option,
    derive_option,
    key,
    listing,
    option,
    pt,
    shuffled,
    towards,
    verdict_on_people,
    verdict_on_z,
)

CUES = ("go to win", "no-go to win", "go to avoid loss", "no-go to avoid loss")
# By cue: whether going is right, and what the worse of its two outcomes pays.
RIGHT_ACTION = np.array([1, 0, 1, 0])
WORSE_OUTCOME = np.array([0, 0, -1, -1])
VALIDITY = 0.8
_STIMULUS_NAME = re.compile("stim|image|img|picture|fractal|robot|symbol|cue")


class GoNoGoFiles(Unscaled):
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

    def advice_on_labels(self, role: str, codes: Counter[Any]) -> str:
        values = set(codes) - {""}
        if role == "cue" and len(values) == len(CUES):
            return (
                f"List the labels for {listing(CUES)} in that order, with options={{'cue': [...]}} "
                "(--options cue=LABEL,LABEL,...)."
            )
        if role == "cue" and len(values) > len(CUES) and len(values) % len(CUES) == 0:
            return (
                f"If each block has new cues, list those of each kind ({listing(CUES)}), as in "
                "options={'cue': [[1, 5], [2, 6], [3, 7], [4, 8]]}, and give "
                f"{column_option('afresh', 'BLOCK')}, so that learning starts afresh. Or name a column that "
                f"has each cue's kind with {column_option('cue')}, and list its labels in that order."
            )
        return ""

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            for _, name, cells in part.spare():
                if _STIMULUS_NAME.search(key(name)) and _several_of_each_kind(part, cells):
                    text = (
                        f"{name!r} in {part.sheet.name} has several stimuli of each kind of cue at the same "
                        "time. The models know one of each kind, so they pool what is learnt about different "
                        f"ones. To keep them apart, give {option('shown', name)} and an agent of your own."
                    )
                    part.sheet.warn("pooled_stimuli", text)


def _several_of_each_kind(part: Part, stimuli: Array) -> bool:
    """Test whether each stimulus is of one cue and comes back often, in turn with others of that cue."""
    rows = pd.DataFrame(
        {
            "run": part.run,
            "stretch": pd.factorize(part.values["afresh"])[0],
            "cue": part.values["cue"],
            "stimulus": stimuli,
        }
    ).iloc[part.order]
    by_stimulus = rows.groupby(["run", "stretch", "stimulus"])["cue"]
    if rows.empty or by_stimulus.nunique().max() > 1 or by_stimulus.size().median() < 4:
        return False
    by_cue = rows.groupby(["run", "stretch", "cue"])["stimulus"]
    changes = (rows["stimulus"] != by_cue.shift()).sum()
    return bool(changes > 2 * by_cue.nunique().sum())


class GoNoGo(Paradigm):
    conventions = GoNoGoFiles
    model_folder = "go_no_go"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, GoNoGoFiles.usual_amount)
        played = trials.to_frame().dropna(subset="press")
        cue = played["cue"].astype(int) - 1
        outcome = played["outcome"]
        went = played["press"] == "go"
        impossible = np.sign(outcome) == np.where(WORSE_OUTCOME[cue] < 0, 1, -1)
        verdict = verdict_on_people(impossible.groupby(played["participant"], sort=False).sum() > 1)
        if verdict and not (outcome < 0).any():
            advice = (
                "If 1 is the better outcome and 0 the worse, a loss must become -1 and an avoided loss 0, as "
                f"with {derive_option('outcome', 'outcome - 1 if cue > 2 else outcome')}."
            )
            yield verdict.issue(
                "outcome_coding", "No outcome is a loss, and the cues to avoid one pay", advice
            )
            return
        # With the cues in order, the action that is right for each pays better than the other.
        for i, action in enumerate(RIGHT_ACTION):
            rows = cue == i
            verdict = verdict or verdict_on_z(association(played[rows], went[rows] == action, outcome[rows]))
        if verdict:
            finding = f"The outcomes do not fit cues 1 to 4 being {listing(CUES)}"
            odd = played["participant"].isin(verdict.people or played["participant"])
            yield verdict.issue("cue_order", finding, _advice_on_cues(cue[odd], went[odd], outcome[odd]))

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


def _advice_on_cues(cue: pd.Series, went: pd.Series, outcome: pd.Series) -> str:
    """Say what each cue seems to be, judging by the sign of its outcomes and by which action pays."""
    paid = outcome.groupby([cue, went]).mean().unstack().reindex(range(len(CUES)), columns=[False, True])
    kinds = 2 * (paid.mean(axis=1) < 0) + (paid[False] > paid[True])
    mixed = outcome.groupby(cue).agg(lambda own: own.min() < 0 < own.max()).any()
    if mixed or sorted(kinds) != list(range(len(CUES))) or kinds.is_monotonic_increasing:
        return (
            "The cue must be its kind, and not a picture that differs between people, and each outcome must "
            "be on its own trial's row. List the file's cues in that order with options={'cue': [...]} "
            "(--options cue=LABEL,...)."
        )
    order = (np.argsort(kinds.to_numpy()) + 1).tolist()
    advice = (
        f"If the file numbers them 1 to 4, give options={{'cue': {order}}} "
        f"(--options cue={','.join(map(str, order))})."
    )
    if order == [2, 1, 4, 3]:
        # Both slips look alike, but the wrong remedy would turn a bias to go into its opposite.
        return f"Either go and no-go are swapped, so check their codes first, or the cues are. {advice}"
    return f"They look like {listing(CUES[kind] for kind in kinds)}. {advice}"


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
