"""Risky choice: a gamble's gain and loss at even odds, a sure amount, and the choice.

The picture is the share of gambles taken, by what is risked.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Array,
    Issue,
    ListedOffers,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Runs,
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    check_amounts,
    check_reversed,
    code_of,
    in_expression,
    key,
    listing,
    loss_magnitudes,
    means_by_level,
    option,
    power,
    rows_option,
    task_of_offers,
)

_CHANCE_NAME = re.compile("prob(?!e|lem|and)|chance|odds|^p(win|gain|loss|lose|gamble|risky)?$")
RATIOS = np.arange(1, 9) / 4
# The mixed gambles of Sokol-Hessner et al. (2009), and gambles without a loss, as (gain, loss, sure).
MIXED = [(gain, gain * eighths / 8, 0) for gain in (2, 4, 5, 6, 8, 9, 10, 12) for eighths in range(2, 17)]
GAINS_ONLY = [(sure * times, 0, sure) for sure in (1, 3, 6, 10) for times in (1.5, 1.8, 2, 2.4, 3)]


class RiskFiles(ListedOffers, Unscaled):
    """How files of risky choice are written."""

    names = {
        "gain": "gainamount win",
        "loss": "lossamount lose",
        "cert": "certain sure safe sureamount",
        "gamble": f"{CHOICE_NAMES} gambled accept accepted",
    }
    zero_if_none = ("cert",)
    codes = {"gamble": (f"{NO} safe certain reject", f"{YES} risky accept")}
    usual_amount = 6
    telltale_names = "cert|gamble"

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            for role in ("gain", "cert"):
                part.refuse(
                    part.values[role] < 0, role, f"is negative, and these models need a {role} of 0 or more."
                )
            part.values["loss"] = loss_magnitudes(part)
            _check_even_odds(part)


def _check_even_odds(part: Part) -> None:
    """The models know no chances but even ones, so a column of others would be ignored."""
    for _, name, cells in part.spare():
        if not _CHANCE_NAME.search(key(name)):
            continue
        chances = {code_of(text.removesuffix("%")) for text in set(cells[part.played])} - {""}
        numbers = sorted(chance for chance in chances if isinstance(chance, float))
        if len(numbers) < len(chances) or not numbers or numbers[0] < 0 or numbers[-1] > 100:
            continue
        whole = 1 if numbers[-1] <= 1 else 100
        if set(numbers) - {0, whole / 2, whole}:
            even = f"{in_expression(name)} == {whole / 2:g}"
            text = (
                f"{name!r} in {part.sheet.name} holds the chances {listing(f'{x:g}' for x in numbers)}, but "
                f"these models take every gamble to be 50:50. Keep those with "
                f"{rows_option(even)}, or give {option('shown', name)} and a model of your own that reads it."
            )
            part.sheet.contradict("uneven_chances", text)


class Risk(Paradigm):
    conventions = RiskFiles
    model_folder = "risk"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, RiskFiles.usual_amount)
        rows = trials.to_frame()
        lead = (rows["gain"] - rows["loss"]) / 2 - rows["cert"]
        # People weigh losses differently, so gambles with one are set only against each other.
        yield from check_reversed(trials, lead, "gamble", within=rows["loss"] > 0)

    def tasks(self) -> list[Task]:
        description = "120 mixed gambles against 0, and 20 gains against a sure amount"
        return [task_of_offers(PARADIGM, description, MIXED + GAINS_ONLY)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        gain = runs.values["gain"]
        loss = runs.values["loss"]
        sure = runs.values["cert"]
        # Someone who goes by expected value gambles below 1.
        ratio = (sure + loss) / (gain - sure).clip(1e-300)
        level = np.searchsorted(RATIOS[:-1] + 1e-9, ratio)
        found: Summary = {}
        for name, kind in {"mixed gambles": loss > 0, "gains only": loss == 0}.items():
            found |= means_by_level(name, chosen["gamble"], runs.played & kind, level, RATIOS.tolist())
        return found


PARADIGM = Risk(
    "risk",
    {
        "gain": Paradigm.shown(amount=True),
        "loss": Paradigm.shown(amount=True),
        "cert": Paradigm.shown(amount=True),
        "gamble": Paradigm.choice(["sure", "gamble"]),
    },
    picture=Picture("Share of gambles taken", "Amount risked / amount to be won"),
)


class Prospect(Agent):
    """P(gamble) = logistic(tau [(gain^rho - lambda loss^rho) / 2 - cert^rho]) (Sokol-Hessner et al. 2009)."""

    title = "prospect theory"
    parameters = {
        "rho": Parameter("shape of utility", (0, 2)),
        "lambda": Parameter("loss aversion", (0, 5)),
        "tau": Parameter("inverse temperature", (0, 30)),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        gain = power(trial.observe("gain"), p["rho"])
        loss = power(trial.observe("loss"), p["rho"])
        sure = power(trial.observe("cert"), p["rho"])
        gamble = (gain - p["lambda"] * loss) / 2
        trial.choose("gamble", logits=[0, p["tau"] * (gamble - sure)])
        return {"value_gamble": gamble, "value_sure": sure}
