"""How files of risky choice are written."""

from collections.abc import Iterator, Sequence

from bayes_dl.data.reading.conventions import CHOICE_NAMES, NO, YES, Conventions, Part
from bayes_dl.data.trials import Trials
from bayes_dl.paradigms.payoff_reading import falls_with, loss_magnitudes


class Reading(Conventions):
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

    def doubts(self, trials: Trials) -> Iterator[str]:
        played = trials._frame.dropna(subset="gamble")
        if falls_with(played["gamble"] == "gamble", (played["gain"] - played["loss"]) / 2 - played["cert"]):
            yield "The better the gamble, the less often it is taken. Check the coding of the choice."
