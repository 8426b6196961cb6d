"""How files of delay discounting are written."""

from collections.abc import Iterator, Sequence

from bayes_dl.data.reading.conventions import CHOICE_NAMES, Conventions, Part
from bayes_dl.data.trials import Trials
from bayes_dl.paradigms.payoff_reading import falls_with


class Reading(Conventions):
    names = {
        "amount_sooner": "sooneramount ssamount amountss immediateamount",
        "delay_sooner": "soonerdelay ssdelay delayss",
        "amount_later": "lateramount llamount amountll delayedamount",
        "delay_later": "laterdelay lldelay delayll delay",
        "choice": CHOICE_NAMES,
    }
    zero_if_none = ("delay_sooner",)
    codes = {"choice": ("0 ss now immediate", "1 ll delayed")}
    usual_amount = 10
    telltale_names = "(amount|delay)(sooner|later)"
    telltale_values = ({"sooner", "later"},)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            for role in ("delay_sooner", "delay_later"):
                part.refuse(part.values[role] < 0, role, "is negative, which a delay cannot be. Correct it.")

    def doubts(self, trials: Trials) -> Iterator[str]:
        played = trials._frame.dropna(subset="choice")
        sooner, later = played["amount_sooner"].abs(), played["amount_later"].abs()
        if (played["delay_later"] < played["delay_sooner"]).any() or (later < sooner).mean() > 0.5:
            yield "The later offer comes first on some trials, or is mostly the smaller. Check the columns."
        # The rate of discounting at which the offers are equal, roughly.
        rate = (played["amount_later"] - played["amount_sooner"]) / (sooner * played["delay_later"])
        if falls_with(played["choice"] == "later", rate):
            yield "The better the later offer, the less often it is taken. Check the coding of the choice."
