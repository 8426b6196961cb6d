"""Risky choice: a gamble's gain and loss at even odds, a sure amount, and the choice.

The picture is the share of gambles taken, by what is risked.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Array,
    Conventions,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Severity,
    Summary,
    Task,
    Trial,
    Values,
    check_amounts,
    falls_with,
    loss_magnitudes,
    means_by_level,
    power,
    shuffled,
)

RATIOS = np.arange(1, 9) / 4
# The mixed gambles of Sokol-Hessner et al. (2009), and gambles without a loss, as (gain, loss, sure).
MIXED = [(gain, gain * eighths / 8, 0) for gain in (2, 4, 5, 6, 8, 9, 10, 12) for eighths in range(2, 17)]
GAINS_ONLY = [(sure * times, 0, sure) for sure in (1, 3, 6, 10) for times in (1.5, 1.8, 2, 2.4, 3)]
OFFERS = np.array(MIXED + GAINS_ONLY)


class RiskFiles(Conventions):
    """How files of risky choice are written."""

    names = {
        "gain": "gainamount win",
        "loss": "lossamount lose",
        "cert": "certain sure safe sureamount",
        "gamble": f"{CHOICE_NAMES} gambled accept accepted",
    }
    zero_if_none = ("cert",)
    codes = {"gamble": (f"{NO} safe certain reject", f"{YES} risky accept")}
    telltale_names = "cert|gamble"

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            for role in ("gain", "cert"):
                part.refuse(
                    part.values[role] < 0, role, f"is negative, and these models need a {role} of 0 or more."
                )
            part.values["loss"] = loss_magnitudes(part)


class Risk(Paradigm):
    conventions = RiskFiles
    model_folder = "risk"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, usual=6)
        played = trials.to_frame().dropna(subset="gamble")
        if falls_with(played["gamble"] == "gamble", (played["gain"] - played["loss"]) / 2 - played["cert"]):
            text = "The better the gamble, the less often it is taken. Check the coding of the choice."
            yield Issue("choice_reversed", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        description = "120 mixed gambles against 0, and 20 gains against a sure amount"
        return [PARADIGM.task(_offers, n_trials=len(OFFERS), description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        gain, loss, sure = (runs.values[name] for name in ("gain", "loss", "cert"))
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


def _offers(player: Player, rng: np.random.Generator) -> None:
    for offer in shuffled(player, len(OFFERS), len(OFFERS), rng):
        gain, loss, sure = OFFERS[offer].T
        player.choose("gamble", gain=gain, loss=loss, cert=sure)
        player.finish()


class Prospect(Agent):
    """P(gamble) = logistic(tau [(gain^rho - lambda loss^rho) / 2 - cert^rho]) (Sokol-Hessner et al. 2009)."""

    title = "prospect theory"
    parameters = {
        "rho": Parameter("shape of utility", (0, 2)),
        "lambda": Parameter("loss aversion", (0, 5)),
        "tau": Parameter("inverse temperature", (0, 30)),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        gain, loss, sure = (power(trial.observe(name), p["rho"]) for name in ("gain", "loss", "cert"))
        gamble = (gain - p["lambda"] * loss) / 2
        trial.choose("gamble", logits=[0, p["tau"] * (gamble - sure)])
        return {"value_gamble": gamble, "value_sure": sure}
