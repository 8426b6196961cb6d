"""Delay discounting: two amounts with their delays in days, and the choice.

The picture is the discount curve. In every model, an amount after t days is worth amount D(t), and
P(later) = logistic(beta (V_later - V_sooner)).
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    Agent,
    Array,
    Conventions,
    Expression,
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
    power,
    pt,
    shuffled,
)

MOST_DELAYS = 12
# The standard task sets each later amount, at each delay, against SOONER now.
SOONER = 10
AMOUNTS, DELAYS = np.array(
    list(itertools.product(np.geomspace(10.5, 50, 9).round(1), [1, 6, 15, 28, 85, 170]))
).T


class DiscountingFiles(Conventions):
    """How files of delay discounting are written."""

    names = {
        "amount_sooner": "sooneramount ssamount amountss immediateamount",
        "delay_sooner": "soonerdelay ssdelay delayss",
        "amount_later": "lateramount llamount amountll delayedamount",
        "delay_later": "laterdelay lldelay delayll delay",
        "choice": CHOICE_NAMES,
    }
    zero_if_none = ("delay_sooner",)
    codes = {"choice": ("0 ss now immediate", "1 ll delayed")}
    telltale_names = "(amount|delay)(sooner|later)"
    telltale_values = ({"sooner", "later"},)

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            for role in ("delay_sooner", "delay_later"):
                part.refuse(part.values[role] < 0, role, "is negative, which a delay cannot be. Correct it.")


class Discounting(Paradigm):
    conventions = DiscountingFiles
    model_folder = "discounting"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, usual=10)
        played = trials.to_frame().dropna(subset="choice")
        sooner = played["amount_sooner"].abs()
        later = played["amount_later"].abs()
        if (played["delay_later"] < played["delay_sooner"]).any() or (later < sooner).mean() > 0.5:
            text = "The later offer comes first on some trials, or is mostly the smaller. Check the columns."
            yield Issue("offers_swapped", Severity.WARNING, text)
        # The rate of discounting at which the offers are equal, roughly.
        rate = (played["amount_later"] - played["amount_sooner"]) / (sooner * played["delay_later"])
        if falls_with(played["choice"] == "later", rate):
            text = "The better the later offer, the less often it is taken. Check the coding of the choice."
            yield Issue("choice_reversed", Severity.WARNING, text)

    def tasks(self) -> list[Task]:
        description = "10 now against 10.5 to 50 after 1 to 170 days; 54 offers"
        return [PARADIGM.task(_offers, n_trials=2 * len(AMOUNTS), description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        """Find the ratio sooner / later at which choices turn, as the area under P(later | ratio)."""
        values = runs.values
        found = {}
        wait = values["delay_later"] - values["delay_sooner"]
        if len(np.unique(wait)) > MOST_DELAYS:
            wait = 2 ** np.log2(wait.clip(1)).round()
        ratio = (values["amount_sooner"] / values["amount_later"].clip(1e-300)).clip(0, 1)
        for days in np.unique(wait[runs.played]).tolist():
            here = runs.played & (wait == days)
            order = np.argsort(np.where(here, ratio, np.inf), axis=1, kind="stable")
            ratios, later, here = (np.take_along_axis(x, order, 1) for x in (ratio, chosen["choice"], here))
            # Each offer stands for the ratios nearer to it than to its neighbours.
            edges = np.where(here[:, 1:], (ratios[:, 1:] + ratios[:, :-1]) / 2, 1)
            widths = np.diff(edges, axis=1, prepend=0, append=1)
            found["worth", days] = np.where(here[:, 0], (widths * later).sum(axis=1), np.nan)
        return found


PARADIGM = Discounting(
    "discounting",
    {
        "amount_sooner": Paradigm.shown(amount=True),
        "delay_sooner": Paradigm.shown(),
        "amount_later": Paradigm.shown(amount=True),
        "delay_later": Paradigm.shown(),
        "choice": Paradigm.choice(["sooner", "later"]),
    },
    picture=Picture("Worth now of a later amount", "Days of extra waiting"),
)


def _offers(player: Player, rng: np.random.Generator) -> None:
    for offer in shuffled(player, len(AMOUNTS), len(AMOUNTS), rng):
        player.choose(
            "choice",
            amount_sooner=SOONER,
            delay_sooner=0,
            amount_later=AMOUNTS[offer],
            delay_later=DELAYS[offer],
        )
        player.finish()


BETA = Parameter("inverse temperature", (0, 5))


class _Discounter(Agent):
    def discount(self, p: Values, days: Expression) -> Expression:
        raise NotImplementedError

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        sooner, later = (
            trial.observe(f"amount_{when}") * self.discount(p, trial.observe(f"delay_{when}"))
            for when in ("sooner", "later")
        )
        trial.choose("choice", logits=[0, p["beta"] * (later - sooner)])
        return {"value_sooner": sooner, "value_later": later}


class Hyperbolic(_Discounter):
    """D(t) = 1 / (1 + k t) (Mazur 1987)."""

    title = "hyperbolic discounting"
    parameters = {"k": Parameter("discount rate per day", (0, 1)), "beta": BETA}

    def discount(self, p: Values, days: Expression) -> Expression:
        return 1 / (1 + p["k"] * days)


class ConstantSensitivity(_Discounter):
    """D(t) = exp(-(r t)^s), and D(0) = 1 (Ebert & Prelec 2007). With s = 1 it is exponential."""

    title = "exponential discounting of perceived time"
    parameters = {
        "r": Parameter("discount rate per day", (0, 1)),
        "s": Parameter("sensitivity to time", (0, 10)),
        "beta": BETA,
    }

    def discount(self, p: Values, days: Expression) -> Expression:
        return pt.exp(-power(p["r"] * days, p["s"]))
