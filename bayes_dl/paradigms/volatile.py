"""Stable and volatile blocks: two options show their magnitudes, and exactly one of them pays.

The picture is how often people choose the option that paid on each of the last few trials. A quick learner's
curve starts high and falls steeply. In the models, p is the believed chance that option 2 pays.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_dl.authoring import (
    CHOICE_NAMES,
    OUTCOME_NAMES,
    Agent,
    Array,
    Conventions,
    Expression,
    GaussianFilter,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Sheet,
    Summary,
    Task,
    Trial,
    Values,
    check_reversed,
    column_option,
    key,
    mean_where,
    pt,
    towards,
)

ENVIRONMENTS = ("stable", "volatile")
# The picture looks back over so many trials.
LAGS = 6
# The standard task, after Blain & Rutledge (2020). Each pair of magnitudes comes either way round.
PAIRS = np.array([(10, 10), (10, 40), (10, 60), (10, 80), (20, 40), (40, 40)])
WIN_CHANCE = 0.8
REVERSES_EVERY = 20


class VolatileFiles(Conventions):
    """How files of stable and volatile blocks are written."""

    names = {
        "environment": "volatility blocktype",
        "magnitude_1": "points1 reward1 leftpoints leftmagnitude",
        "magnitude_2": "points2 reward2 rightpoints rightmagnitude",
        "choice": f"{CHOICE_NAMES} side",
        "winner": "rewarded correctoption",
        "happiness": "happy mood rating",
        "won": OUTCOME_NAMES,
        "on_left": "leftoption leftcar",
    }
    optional = ("environment", "winner", "happiness")

    def narrow(self, sheet: Sheet, candidates: dict[str, list[int]], named: set[str]) -> None:
        """Where the options stood matters only if the choice is a side, and a win only without the winner."""
        is_by_side = any(key(sheet.header[i]) == "side" for i in candidates.get("choice", []))
        if not is_by_side and "on_left" not in named:
            candidates.pop("on_left", None)
        if candidates.get("winner"):
            candidates.pop("won", None)

    def check_roles(self, part: Part, named: set[str]) -> None:
        super().check_roles(part, named)
        if not {"winner", "won"} & set(part.roles):
            raise self.no_column(part.sheet, "winner", "option that paid")
        blocks = {key(text) for text in part.cells("block")} if "block" in part.roles else {""}
        if "environment" not in part.roles and not blocks <= set(ENVIRONMENTS):
            raise self.no_column(part.sheet, "environment", "kind of block, stable or volatile")

    def complete(self, parts: Sequence[Part]) -> None:
        for part in parts:
            values = part.values
            values.setdefault("happiness", np.full(len(part.played), np.nan))
            if "environment" not in part.roles:
                values["environment"] = np.array(
                    [ENVIRONMENTS.index(key(x)) for x in part.cells("block")], float
                )
            opposite = values["magnitude_1"] * values["magnitude_2"] < 0
            part.refuse(opposite, "magnitude_2", "has the other sign than the first magnitude.")
            if "winner" not in part.roles:
                advice = "is a punishment, so name the option that carried it in a column 'winner'."
                part.refuse(values["magnitude_1"] < 0, "magnitude_1", advice)
                values["winner"] = np.where(values["won"] > 0, values["choice"], 1 - values["choice"])
            if "on_left" in part.roles:
                _from_sides_to_options(part)
            if "block" in part.roles and "afresh" not in part.roles:
                restart = column_option("afresh", "block")
                part.sheet.note(
                    f"Learning carries on across blocks. If each had new options, give {restart}."
                )

    def scale(self, frame: pd.DataFrame, source: str, notes: list[str]) -> float:
        largest = float(frame[["magnitude_1", "magnitude_2"]].abs().max(axis=None)) or 1.0
        notes.append(f"The magnitudes are divided by the largest, which is {largest:g}.")
        return largest


def _from_sides_to_options(part: Part) -> None:
    """People learn about the options, wherever those stand."""
    del part.amounts["on_left"]  # It is no payoff, and must not be checked as one.
    values = part.values
    part.refuse(part.played & ~np.isin(values["on_left"], (1, 2)), "on_left", "is neither option 1 nor 2.")
    swapped = values["on_left"] == 2
    left = values["magnitude_1"]
    right = values["magnitude_2"]
    values["magnitude_1"] = np.where(swapped, right, left)
    values["magnitude_2"] = np.where(swapped, left, right)
    for role in ("choice", "winner"):
        values[role] = np.where(swapped, 1 - values[role], values[role])
    part.sheet.note(f"The file is by side, left first. {part.name('on_left')!r} turns sides into options.")


class Volatile(Paradigm):
    conventions = VolatileFiles
    model_folder = "volatile"

    def check(self, trials: Observed) -> Iterator[Issue]:
        frame = trials.to_frame()
        yield from check_reversed(trials, frame["magnitude_2"] - frame["magnitude_1"], "second magnitude")

    def tasks(self) -> list[Task]:
        description = (
            "a stable and a volatile half, in either order; one option pays with chance 0.8, and in the "
            "volatile half they swap every 20 trials"
        )
        task = PARADIGM.task(_two_halves, n_trials=160, description=description)
        return [replace(task, scale=float(PAIRS.max()))]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        found: Summary = {}
        for position, name in enumerate(ENVIRONMENTS):
            inside = runs.values["environment"] == position
            for lag in range(1, LAGS + 1):
                follows = chosen["choice"] == np.roll(runs.values["winner"], lag, axis=1)
                counted = (
                    runs.responded & inside & np.roll(inside, lag, axis=1) & (np.arange(runs.width) >= lag)
                )
                found[name, lag] = mean_where(follows, counted)
        return found


PARADIGM = Volatile(
    "volatile",
    {
        "environment": Paradigm.shown(ENVIRONMENTS),
        "magnitude_1": Paradigm.shown(amount=True),
        "magnitude_2": Paradigm.shown(amount=True),
        "choice": Paradigm.choice(2),
        "winner": Paradigm.outcome(2, independent=True),
        "happiness": Paradigm.rating(0, 1),
    },
    picture=Picture("Choices of an earlier winner", "Trials back"),
)


def _two_halves(player: Player, rng: np.random.Generator) -> None:
    half = (player.n_trials + 1) // 2
    volatile_first = rng.integers(2, size=player.size)
    better_at_first = rng.integers(2, size=(2, player.size))
    for trial in range(player.n_trials):
        block, position = divmod(trial, half)
        is_volatile = volatile_first ^ block
        better = better_at_first[block] ^ (is_volatile * (position // REVERSES_EVERY % 2))
        first, second = rng.permuted(rng.choice(PAIRS, player.size), axis=1).T
        player.choose("choice", block=block, environment=is_volatile, magnitude_1=first, magnitude_2=second)
        winner = better ^ (rng.random(player.size) >= WIN_CHANCE)
        player.rate("happiness", trial % 7 in (3, 6), winner=winner)
        player.finish(winner=winner)


# Each parameter of choice is midway between the kinds of block, and has a shift from stable to volatile.
# With one beta and lambda for both, a slow rate stands in for noisier choices, and the rates' shift is lost.
RATES = {
    "alpha": Parameter("learning rate", (0, 1)),
    "alpha_shift": Parameter("rise of the learning rate in volatile blocks, in log odds", scale=1.5),
}
BETA = {
    "beta": Parameter("inverse temperature", scale=7, link="log"),
    "beta_shift": Parameter("rise of ln beta in volatile blocks"),
}
ADDITIVE = {
    "lambda": Parameter("weight of the chance against the magnitude", (0, 1)),
    "lambda_shift": Parameter("rise of that weight in volatile blocks, in log odds"),
    **BETA,
}


def _scaled(p: Values, name: str, trial: Trial) -> Expression:
    """Return a parameter times e to half of its shift in a volatile block, and over that in a stable one."""
    half = p[f"{name}_shift"] / 2
    return p[name] * pt.switch(trial.observe("environment"), pt.exp(half), pt.exp(-half))


def _share(p: Values, name: str, trial: Trial) -> Expression:
    """Return a parameter from 0 to 1 whose odds are `_scaled`."""
    scaled = _scaled(p, name, trial)
    return scaled / (scaled + (1 - p[name]))


def _additive_logit(p: Values, chance: Expression, trial: Trial) -> Expression:
    """Return beta [lambda (2 p - 1) + (1 - lambda)(M_2 - M_1)]. The first term is negated for punishments."""
    first = trial.observe("magnitude_1")
    second = trial.observe("magnitude_2")
    valence = pt.switch(first + second < 0, -1.0, 1.0)
    weight = _share(p, "lambda", trial)
    return _scaled(p, "beta", trial) * (weight * valence * (2 * chance - 1) + (1 - weight) * (second - first))


class AdditiveChoice(Agent):
    """The chance and the magnitudes are weighed and added (Blain & Rutledge 2020).

    p starts at 1/2, and moves towards the winner at the rate alpha.
    """

    title = "additive choice"
    parameters = {**RATES, **ADDITIVE}

    def start(self, p: Values) -> Values:
        return {"chance": 0.5}

    def logit(self, p: Values, chance: Expression, trial: Trial) -> Expression:
        return _additive_logit(p, chance, trial)

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        chance = state["chance"]
        trial.choose("choice", logits=[0, self.logit(p, chance, trial)])
        rate = _share(p, "alpha", trial)
        return {"chance": towards(chance, trial.observe("winner"), rate), "learning_rate": rate}


class MultiplicativeChoice(AdditiveChoice):
    """The logit is beta [q M_2 - (1 - q) M_1], with q = gamma (p - 1/2) + 1/2 within 0..1 (Behrens 2007)."""

    title = "multiplicative choice"
    parameters = {
        **RATES,
        "gamma": Parameter("distortion of the chance", link="log"),
        "gamma_shift": Parameter("rise of ln gamma in volatile blocks"),
        **BETA,
    }

    def logit(self, p: Values, chance: Expression, trial: Trial) -> Expression:
        q = pt.clip(_scaled(p, "gamma", trial) * (chance - 0.5) + 0.5, 0, 1)
        lead = q * trial.observe("magnitude_2") - (1 - q) * trial.observe("magnitude_1")
        return _scaled(p, "beta", trial) * lead


class FilteredChoice(Agent):
    """Additive choice, with p = logistic(mu2) from a filter that finds the volatility out for itself."""

    title = "additive choice with the hierarchical Gaussian filter"
    beliefs = GaussianFilter(levels=3)
    parameters = {**beliefs.parameters, **ADDITIVE}

    def start(self, p: Values) -> Values:
        return self.beliefs.start(p)

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.choose("choice", logits=[0, _additive_logit(p, pt.sigmoid(state["mu2"]), trial)])
        return self.beliefs.learn(p, state, trial, trial.observe("winner"))


class ChoiceAndHappiness(AdditiveChoice):
    """Additive choice, and happiness ~ N(w0 + w_ppe PPE + w_rpe RPE, sigma_rating) (Blain & Rutledge 2020).

    The probability prediction error is 1 if the chosen option paid and 0 if not, less the chance that it was
    given. The reward prediction error is that times its magnitude. PPE and RPE are their traces, each of
    which is gamma times what it was, plus this trial's error.
    """

    title = "additive choice, with happiness from prediction errors"
    parameters = {
        **AdditiveChoice.parameters,
        "w0": Parameter("baseline happiness", (0, 1)),
        "w_ppe": Parameter("weight of probability prediction errors", scale=0.3),
        "w_rpe": Parameter("weight of reward prediction errors", scale=0.5),
        "gamma": Parameter("share of the past kept", (0, 1)),
        "sigma_rating": Parameter("noise of ratings", (0.005, 1), mu=(-0.8, 0.7)),
    }

    def start(self, p: Values) -> Values:
        return {**super().start(p), "PPE": 0.0, "RPE": 0.0}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        learnt = super().step(p, state, trial)
        second = trial.observe("choice")
        error = (2 * second - 1) * (trial.observe("winner") - state["chance"])
        magnitude = pt.switch(second, trial.observe("magnitude_2"), trial.observe("magnitude_1"))
        ppe = p["gamma"] * state["PPE"] + pt.switch(magnitude < 0, -error, error)
        rpe = p["gamma"] * state["RPE"] + magnitude * error
        mean = p["w0"] + p["w_ppe"] * ppe + p["w_rpe"] * rpe
        trial.rate("happiness", mean=mean, sd=p["sigma_rating"])
        return {**learnt, "PPE": ppe, "RPE": rpe}
