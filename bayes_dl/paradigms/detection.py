"""Signal detection (Green & Swets 1966): whether there was a signal, and whether the person said so.

The picture is each person's rate of hits against that of false alarms, over the curves of equal d'.
"""

import math
from collections.abc import Iterable, Iterator
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Conventions,
    Expression,
    Groups,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Statistics,
    Task,
    Trial,
    Values,
    check_reversed,
    pt,
    task_of_offers,
)


class DetectionFiles(Conventions):
    """How files of signal detection are written."""

    names = {"stimulus": "stim signal target", "response": f"{CHOICE_NAMES} answer"}
    codes = {
        "stimulus": (f"{NO} absent new", f"{YES} present old"),
        "response": (f"{NO} noise absent new", f"{YES} signal present old"),
    }


class Detection(Paradigm):
    conventions = DetectionFiles
    model_folder = "detection"
    captions = {**Paradigm.captions, "behaviour_people": "Each person's rates, over the curves of equal d'."}

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_reversed(trials, trials.to_frame()["stimulus"] == "signal", "answer")

    def tasks(self) -> list[Task]:
        description = "a signal on half of the trials, in shuffled blocks of 20"
        return [task_of_offers(PARADIGM, description, [[0], [1]] * 10, repeats=15)]

    def statistics(
        self, trials: Observed, values: pd.DataFrame, block: int, groups: Groups, good: Iterable[str] | None
    ) -> Statistics:
        rows = trials.to_frame().dropna(subset="response")
        rates = (rows["response"] == "yes").groupby([rows["participant"], rows["stimulus"]]).mean().unstack()
        people = rates.reindex(columns=["noise", "signal"]).set_axis(["x", "y"], axis=1).reset_index()
        phi = np.vectorize(NormalDist().cdf)
        z = np.linspace(-5, 3, 41)
        curves = [pd.DataFrame({"series": f"d' = {d}", "x": phi(z), "y": phi(z + d)}) for d in range(4)]
        points = pd.concat([people, *curves], ignore_index=True)
        points = points.assign(task=trials.tasks[0], measure="Rate of hits", axis="Rate of false alarms")
        found = super().statistics(trials, values, block, groups, good)
        return Statistics({**found.tables, "behaviour_people": points})


PARADIGM = Detection(
    "detection",
    {
        "stimulus": Paradigm.shown(["noise", "signal"]),
        "response": Paradigm.choice(["no", "yes"], given="stimulus"),
    },
    picture=Picture("Share of yes", block=50, option="yes", lines="stimulus", names=["false alarms", "hits"]),
)

NARROW = {"mu": (0, 1), "sigma": 0.2, "sigma_family": "halfnormal"}


class SignalDetection(Agent):
    """P(yes) = Phi(d / 2 - c) for a signal, and Phi(-d / 2 - c) for noise (Green & Swets 1966)."""

    title = "signal detection with equal variances"
    parameters = {
        "d": Parameter("sensitivity d'", mu=(1, 1.5), hbayesdm=NARROW),
        "c": Parameter("criterion, or reluctance to say yes", hbayesdm=NARROW),
    }

    def respond(self, trial: Trial, z: Expression) -> None:
        # Each tail is worked out on its own, so that an unlikely answer keeps its digits.
        tails = [pt.erfc(side * z / math.sqrt(2)) / 2 for side in (1, -1)]
        trial.choose("response", probabilities=tails)

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        z = p["d"] * (trial.observe("stimulus") - 0.5) - p["c"]
        self.respond(trial, z)
        return {"z": z}


class ApproximateSignalDetection(SignalDetection):
    """The same with logistic(0.07056 z^3 + 1.5976 z) in place of Phi(z), as in hBayesDM."""

    title = "signal detection with an approximate normal curve"

    def respond(self, trial: Trial, z: Expression) -> None:
        trial.choose("response", logits=[0, 0.07056 * z**3 + 1.5976 * z])
