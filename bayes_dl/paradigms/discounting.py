"""Delay discounting: two amounts with their delays in days, and the choice.

The picture is the discount curve. In every model, an amount after t days is worth amount D(t), and
P(later) = logistic(beta (V_later - V_sooner)).
"""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    CHOICE_NAMES,
    Agent,
    Array,
    Expression,
    InputError,
    Issue,
    ListedOffers,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Runs,
    Severity,
    Summary,
    Task,
    Trial,
    Unscaled,
    Values,
    check_amounts,
    check_reversed,
    code_of,
    each,
    key,
    listing,
    power,
    pt,
    task_of_offers,
    unknown,
    verdict_on_people,
)

MOST_DELAYS = 12
# The standard task sets each later amount, at each delay, against 10 now.
LATER_AMOUNTS = np.geomspace(10.5, 50, 9).round(1)
OFFERS = [(10, 0, amount, delay) for amount in LATER_AMOUNTS for delay in (1, 6, 15, 28, 85, 170)]

# In days. A month counts as 30 and a year as 365, as in most papers.
DELAY_UNITS = {
    "seconds": 1 / 86_400,
    "minutes": 1 / 1440,
    "hours": 1 / 24,
    "days": 1.0,
    "weeks": 7.0,
    "months": 30.0,
    "years": 365.0,
}
# A longest delay outside these limits is hardly in days.
USUAL_DAYS = (21, 36_500)
_DELAY_NAMES = {
    "delay_sooner": "delaysooner soonerdelay ssdelay delayss",
    "delay_later": "delaylater laterdelay lldelay delayll delay",
}
_UNIT = re.compile("(second|minute|hour|day|week|month|year)s?$")
_WRITTEN_OUT = re.compile(r"(?:in )?(\d+(?:\.\d+)?) ?([a-z]+)")
_NO_DELAY = ("now", "today", "immediately", "immediate")


def _unit_in(text: str) -> str | None:
    """Return the unit of time in which a name or a cell ends."""
    match = _UNIT.search(key(text))
    return f"{match[1]}s" if match else None


def _with_units(names: str) -> str:
    """Let each name of a delay end in a unit too, as `delay_months` and `Delay (in weeks)` do."""
    endings = ["", *DELAY_UNITS, *(f"in{unit}" for unit in DELAY_UNITS)]
    return " ".join(name + ending for name in names.split() for ending in endings)


class DiscountingFiles(ListedOffers, Unscaled):
    """How files of delay discounting are written. Delays are turned into days."""

    names = {
        "amount_sooner": "sooneramount ssamount amountss immediateamount",
        "delay_sooner": _with_units(_DELAY_NAMES["delay_sooner"]),
        "amount_later": "lateramount llamount amountll delayedamount",
        "delay_later": _with_units(_DELAY_NAMES["delay_later"]),
        "choice": CHOICE_NAMES,
    }
    zero_if_none = ("delay_sooner",)
    codes = {"choice": ("0 ss now immediate", "1 ll delayed")}
    takes = ("offers", "delay_unit")
    usual_amount = 10
    telltale_names = "(amount|delay)(sooner|later)"
    telltale_values = ({"sooner", "later"},)

    def check_roles(self, part: Part, named: set[str]) -> None:
        """Delays that are written out, as "6 months" is, become days before they are read as numbers."""
        super().check_roles(part, named)
        for role in _DELAY_NAMES.keys() & part.roles.keys():
            cells = part.cells(role)
            days = {text: _days_in(text) for text in set(cells) if code_of(text) not in ("", 0)}
            if not days or None in days.values():
                continue
            if "delay_unit" in self.settings and any(days.values()):
                raise InputError(f"{part.name(role)!r} says the unit of each delay. Leave delay_unit out.")
            written = {text: f"{value:.12g}" for text, value in days.items()}
            part.sheet.exact |= set(written.values())
            cells[:] = [written.get(text, text) for text in cells]
            if any(days.values()):
                part.sheet.header[part.roles[role]] += " (in days)"

    def complete(self, parts: Sequence[Part]) -> None:
        unstated = []
        for part in parts:
            for role in _DELAY_NAMES:
                part.refuse(part.values[role] < 0, role, "is negative, which a delay cannot be. Correct it.")
            if not self._into_days(part):
                unstated.append(part)
        if unstated:
            _ask_unless_days(unstated)

    def _into_days(self, part: Part) -> bool:
        """Convert the delays. Returns whether the user or the file said which unit they have."""
        stated = self.settings.get("delay_unit")
        if stated is not None:
            if not _UNIT.fullmatch(key(str(stated))):
                raise unknown("delay_unit", stated, DELAY_UNITS)
            stated = _unit_in(str(stated))
        headed = {role: _unit_in(part.name(role)) for role in _DELAY_NAMES if role in part.roles}
        for role, unit in headed.items():
            if stated and unit and unit != stated:
                raise InputError(
                    f"{part.sheet.name}: {part.name(role)!r} says {unit}, and delay_unit (--delay-unit) says "
                    f"{stated}. Leave that out, or rename the column."
                )
        common = stated or headed["delay_later"]
        if not common:
            return _by_column_of_units(part)
        for role, own in headed.items():
            part.values[role] = part.values[role] * DELAY_UNITS[own or common]
        if common != "days":
            part.sheet.note(
                f"The delays are in {common}, and are now in days ({DELAY_UNITS[common]:.3g} each)."
            )
        return True


def _days_in(text: str) -> float | None:
    if text.casefold() in _NO_DELAY:
        return 0.0
    match = _WRITTEN_OUT.fullmatch(text.casefold())
    if not match or not _UNIT.fullmatch(match[2]):
        return None
    return float(match[1]) * DELAY_UNITS[str(_unit_in(match[2]))]


def _by_column_of_units(part: Part) -> bool:
    """Convert the delays by a spare column that has each row's unit, if there is one."""
    for _, name, cells in part.spare():
        texts = set(cells[part.played])
        if not texts or not all(_UNIT.fullmatch(key(text)) for text in texts):
            continue
        days = each(lambda text: DELAY_UNITS.get(_unit_in(text) or "", np.nan), cells, float)
        longer = part.played & (days > 1)
        # The lab may have converted the delays, and kept the unit in which they were shown.
        if longer.any() and (part.values["delay_later"][longer] >= 0.9 * days[longer]).all():
            return False
        for role in _DELAY_NAMES:
            part.values[role] = part.values[role] * days
        part.sheet.note(f"The delays are in the units of {name!r}, and are now in days.")
        return True
    return False


def _ask_unless_days(parts: Sequence[Part]) -> None:
    """The rates of discounting are per day, and reach their bound of 1 if the delays are in months."""
    delays = np.unique(np.concatenate([part.values["delay_later"][part.played] for part in parts]))
    like_months = 12 in delays and (delays[delays > 12] % 6 == 0).all()
    like_weeks = {26, 52} <= set(delays) and len(delays) <= MOST_DELAYS
    if USUAL_DAYS[0] <= delays[-1] <= USUAL_DAYS[1] and not like_months and not like_weeks:
        return
    text = (
        f"The delays ({listing(f'{delay:g}' for delay in delays)}) do not look like days, for which the "
        "models' rates are made. Give their unit, as in delay_unit='months' (--delay-unit months), or "
        "delay_unit='days' if they are."
    )
    for part in parts:
        part.sheet.contradict("delay_unit", text, "the delays")


class Discounting(Paradigm):
    conventions = DiscountingFiles
    model_folder = "discounting"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, DiscountingFiles.usual_amount)
        played = trials.to_frame().dropna(subset="choice")
        if 0 < played["delay_later"].max() < 1:
            text = (
                "Every delay is under a day, which the models' rates of at most 1 a day can hardly discount. "
                "To get rates in the file's own unit, give its bare numbers with delay_unit='days'."
            )
            yield Issue("short_delays", Severity.SERIOUS, text)
        sooner = played["amount_sooner"].abs()
        later = played["amount_later"].abs()
        wait = played["delay_later"] - played["delay_sooner"]
        backwards = pd.DataFrame({"delays": wait < 0, "amounts": later < sooner})
        shares = backwards.groupby(played["participant"], sort=False).mean()
        # A few such trials are there to catch those who do not read the offers.
        verdict = verdict_on_people((shares["delays"] > 0.2) | (shares["amounts"] > 0.5))
        if verdict:
            advice = (
                "The columns must hold the sooner and the later offer, and not the left and the right one."
            )
            yield verdict.issue("offers_swapped", "The later offer is often the first or the smaller", advice)
            return
        # The rate of discounting at which the offers are equal, roughly.
        rate = (played["amount_later"] - played["amount_sooner"]) / (sooner * played["delay_later"])
        # A staircase settles at another rate for each delay, so offers are compared within a delay.
        repeated = played.groupby(["participant", "task", "delay_later"]).size().median() >= 4
        within = played["delay_later"] if repeated else None
        yield from check_reversed(trials, rate, "later offer", within=within)

    def tasks(self) -> list[Task]:
        description = "10 now against 10.5 to 50 after 1 to 170 days; 54 offers"
        return [task_of_offers(PARADIGM, description, OFFERS, repeats=2)]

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
