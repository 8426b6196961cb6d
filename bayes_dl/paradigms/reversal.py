"""Reversal learning: one of two options, then its gain or loss.

The picture is accuracy round a reversal. Files rarely say when the options swapped, so that is inferred with
a two-state hidden Markov model. In the models, c is the option chosen and x the sign of its payoff.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from bayes_dl.authoring import (
    AMOUNT_NAMES,
    CHOICE_NAMES,
    PAYOFF,
    Agent,
    Array,
    GainsAndLosses,
    GaussianFilter,
    Issue,
    ModelUse,
    Observed,
    OwnSchedule,
    Paradigm,
    Parameter,
    Part,
    Payoffs,
    Picture,
    Player,
    Runs,
    Severity,
    Summary,
    Task,
    Trial,
    UnknownSchedule,
    Unscaled,
    Values,
    as_payoffs,
    inferred_task,
    maximum,
    means_by_level,
    option,
    previous,
    pt,
    starts_afresh,
    towards,
)
from bayes_dl.paradigms.bandit import check_payoffs_suit
from bayes_dl.paradigms.prediction import ZETA

# How often the better option of the standard task wins.
STANDARD_WIN_CHANCE = 0.7
# The trials that the picture shows before and after a reversal.
BEFORE = 5
AFTER = 10
# What `better_option` assumes: how often it wins, and the chance of a reversal on any trial.
WIN_CHANCE = 0.75
HAZARD = 0.03


class ReversalFiles(Unscaled, GainsAndLosses):
    """How files of reversal learning are written."""

    names = {"choice": f"{CHOICE_NAMES} option action", **AMOUNT_NAMES}

    def advice_on_labels(self, role: str, codes: Counter[Any]) -> str:
        """A code for a missed trial is rare, and a third option is not."""
        options = [code for code, times in codes.items() if code != "" and times >= 0.1 * codes.total()]
        if len(options) < 3:
            return ""
        return (
            f"The choices are spread over {len(options)} values, and this paradigm has two options. If there "
            f"were more, give {option('paradigm', 'bandit')}, on which the reversal models run too."
        )

    def complete(self, parts: Sequence[Part]) -> None:
        super().complete(parts)
        for part in parts:
            if "block" in part.roles and "afresh" not in part.roles:
                part.sheet.note("Learning carries on across blocks, except in the _multipleB models.")


class Reversal(Payoffs):
    conventions = ReversalFiles
    model_folder = "reversal"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from super().check(trials)
        frame = trials.to_frame()
        if not (frame["loss"] > frame["gain"]).any():
            text = (
                "No outcome is negative. The reversal models learn from its sign, so if the worse outcome "
                "was a punishment, write it as -1."
            )
            yield Issue("no_punishment", Severity.WARNING, text)

    def check_model(self, model: ModelUse, trials: Observed) -> Iterator[Issue]:
        return check_payoffs_suit(model, trials)

    def kinds_of_response(self, runs: Runs, choice: str, chosen: Array) -> dict[str, Array]:
        better = better_option(runs.whole)
        return {"correct": chosen == better, "wrong": chosen != better}

    def tasks(self) -> list[Task]:
        description = "the option picked first wins with chance 0.7, the other 0.3; they swap half way"
        return [PARADIGM.task(_one_reversal, n_trials=80, description=description)]

    def infer_task(self, trials: Observed) -> Task:
        return inferred_task(trials, estimate_own=_own_reversals)

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        better = better_option(runs.whole)
        trial = np.arange(runs.width)
        reverses = (better != previous(better)) & ~starts_afresh(runs) & runs.whole.played
        last = np.maximum.accumulate(np.where(reverses, trial, -np.inf), axis=1)
        coming = np.minimum.accumulate(np.where(reverses, trial, np.inf)[:, ::-1], axis=1)[:, ::-1]
        since = trial - last
        until = coming - trial
        # A trial between two close reversals counts for the nearer one.
        distance = np.where((until <= BEFORE) & (until < since), -until, since)
        correct = chosen["choice"] == better
        return means_by_level("accuracy", correct, runs.played, distance + BEFORE, range(-BEFORE, AFTER))


PARADIGM = Reversal(
    "reversal",
    {"choice": Paradigm.choice(2), "gain": PAYOFF, "loss": PAYOFF},
    picture=Picture("Choices of the better option", "Trials from an inferred reversal"),
)


def _one_reversal(player: Player, rng: np.random.Generator) -> None:
    for trial in range(player.n_trials):
        choice = player.choose("choice")
        if trial == 0:
            first_pick = choice
        on_better = (choice == first_pick) == (trial < player.n_trials / 2)
        won = rng.random(player.size) < np.where(on_better, STANDARD_WIN_CHANCE, 1 - STANDARD_WIN_CHANCE)
        player.finish(**as_payoffs(np.where(won, 1.0, -1.0)))


def _own_reversals(runs: Runs) -> OwnSchedule:
    if runs.layout.options != 2:
        raise UnknownSchedule("Each person's own reversals can be inferred only between two options.")
    return OwnSchedule({"net": Reversals(runs)}, {"choice": 2}, as_payoffs)


def _hazards(runs: Runs, hazard: Array) -> Array:
    """Return the chance of a swap just before each trial, as (trial, setting, run). A fresh start forgets."""
    return np.where(starts_afresh(runs).T[:, None], 0.5, hazard[:, None])


def _filter(runs: Runs, win_chance: Array, hazard: Array) -> tuple[Array, Array]:
    """Return each setting's log-likelihood, and the belief after each trial that option 2 is the better."""
    for_second = ((runs.values["choice"] == 1) == (runs.values["net"] > 0)).T[:, None]
    if_second = np.where(for_second, win_chance[:, None], 1 - win_chance[:, None])
    if_second = np.where(runs.responded.T[:, None], if_second, 0.5)
    beliefs, chances = np.empty((2, *if_second.shape))
    belief = np.full(if_second.shape[1:], 0.5)
    for trial, swap in enumerate(_hazards(runs, hazard)):
        belief = belief + swap * (1 - 2 * belief)
        chances[trial] = belief * if_second[trial] + (1 - belief) * (1 - if_second[trial])
        belief = belief * if_second[trial] / chances[trial]
        beliefs[trial] = belief
    return np.log(chances).sum(axis=(0, 2)), beliefs


def _given_next(belief: Array, swap: Array, second_next: Array | int) -> Array:
    """Return the chance that option 2 was better, once it is known whether it is on the next trial."""
    follows = np.where(second_next, 1 - swap, swap)
    return np.asarray(belief * follows / (belief * follows + (1 - belief) * (1 - follows)))


def better_option(runs: Runs) -> Array:
    """Return the likelier better option as (run, trial), with hindsight from the whole run's outcomes."""
    hazard = np.array([HAZARD])
    beliefs = _filter(runs, np.array([WIN_CHANCE]), hazard)[1][:, 0]
    swaps = _hazards(runs, hazard)[:, 0]
    for trial in reversed(range(runs.width - 1)):
        if_first, if_second = (_given_next(beliefs[trial], swaps[trial + 1], option) for option in (0, 1))
        beliefs[trial] = if_first + beliefs[trial + 1] * (if_second - if_first)
    return np.asarray(beliefs.T > 0.5)


class Reversals:
    """The process, with its two chances fitted. The amounts won and lost are resampled from those seen."""

    def __init__(self, runs: Runs) -> None:
        net = runs.values["net"][runs.played]
        best = expit(maximum(lambda z: _filter(runs, *expit(z))[0] / len(net), [1, -3]))
        self.win_chance, self.hazard = best[:, 0]
        self._beliefs = _filter(runs, *best)[1][:, 0]
        self._swaps = _hazards(runs, best[1])[:, 0]
        self._wins = net[net > 0]
        self._losses = net[net <= 0]

    def deal(self, person: Array, rng: np.random.Generator) -> Array:
        second = np.empty((len(self._beliefs), len(person)), dtype=bool)
        chance = self._beliefs[-1, person]
        for trial in reversed(range(len(second))):
            second[trial] = rng.random(len(person)) < chance
            chance = _given_next(self._beliefs[trial - 1, person], self._swaps[trial, person], second[trial])
        chances = np.where(second[..., None] == np.arange(2), self.win_chance, 1 - self.win_chance)
        won = rng.random(chances.shape) < chances
        return np.where(won, rng.choice(self._wins, won.shape), rng.choice(self._losses, won.shape))

    def __str__(self) -> str:
        return (
            f"is a win with chance {self.win_chance:.2f} on the better option, "
            f"which changes about every {1 / self.hazard:.0f} trials"
        )


BETA = Parameter("inverse temperature", (0, 10))


class RewardPunishment(Agent):
    """P = softmax(beta V); V_c moves towards x at Arew if x > 0, else at Apun (den Ouden et al. 2013)."""

    title = "separate rates for reward and punishment"
    parameters = {
        "Apun": Parameter("learning rate after a loss", (0, 1)),
        "Arew": Parameter("learning rate after a gain", (0, 1)),
        "beta": BETA,
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        choice = trial.choose("choice", logits=p["beta"] * value)
        x = pt.sign(trial.observe("net"))
        learnt = towards(value[choice], x, pt.switch(x > 0, p["Arew"], p["Apun"]))
        return {"value": value[choice].set(learnt), "prediction_error": x - value[choice]}


class ExperienceWeighted(Agent):
    """P = softmax(beta V); n' = rho n_c + 1; V_c <- (phi n_c V_c + x) / n'; n_c <- n'.

    From den Ouden et al. (2013).
    """

    title = "experience-weighted attraction"
    parameters = {
        "phi": Parameter("share of past payoffs kept", (0, 1)),
        "rho": Parameter("share of experience kept", (0, 1)),
        "beta": BETA,
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options), "experience": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        experience = state["experience"]
        choice = trial.choose("choice", logits=p["beta"] * value)
        x = pt.sign(trial.observe("net"))
        weight = p["rho"] * experience[choice] + 1
        learnt = (p["phi"] * experience[choice] * value[choice] + x) / weight
        return {"value": value[choice].set(learnt), "experience": experience[choice].set(weight)}


class Fictitious(Agent):
    """What was not chosen is taken to have paid the opposite (Gläscher, Hampton & O'Doherty 2009).

    P(1) = logistic(beta (V_1 - V_2 - alpha)). V_c moves towards x and the other towards -x, both at eta_pos
    if x >= V_c, else at eta_neg.
    """

    title = "fictitious updating"
    parameters = {
        "eta_pos": Parameter("learning rate for good news", (0, 1)),
        "eta_neg": Parameter("learning rate for bad news", (0, 1)),
        "alpha": Parameter("bias towards option 2"),
        "beta": BETA,
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros(self.n_options)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        choice = trial.choose("choice", logits=p["beta"] * value[0].inc(-p["alpha"]))
        x = pt.sign(trial.observe("net"))
        rate = pt.switch(x >= value[choice], p["eta_pos"], p["eta_neg"])
        targets = pt.full_like(value, -x)[choice].set(x)
        return {"value": towards(value, targets, rate), "prediction_error": x - value[choice]}


class ThreeLevelReversal(Agent):
    """P(2) = logistic(zeta mu2), where the filter's input is whether option 2 was the right one.

    The option chosen was right if it won, and otherwise the other was (Mathys et al. 2011).
    """

    title = "the hierarchical Gaussian filter with three levels"
    beliefs = GaussianFilter(levels=3)
    parameters = {**beliefs.parameters, "zeta": ZETA}

    def start(self, p: Values) -> Values:
        return self.beliefs.start(p)

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        choice = trial.choose("choice", logits=[0, p["zeta"] * state["mu2"]])
        right = pt.switch(trial.observe("net") > 0, choice, 1 - choice)
        return self.beliefs.learn(p, state, trial, right)


class TwoLevelReversal(ThreeLevelReversal):
    """The same, with a volatility that does not change."""

    title = "the hierarchical Gaussian filter with two levels"
    beliefs = GaussianFilter(levels=2)
    parameters = {**beliefs.parameters, "zeta": ZETA}
