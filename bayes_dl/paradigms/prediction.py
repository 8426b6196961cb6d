"""Binary prediction: say whether the next input will be 0 or 1, and then see it.

The picture is the share of 1s among the responses and among the inputs, by block.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    Agent,
    Array,
    Conventions,
    GaussianFilter,
    Issue,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Summary,
    Task,
    Trial,
    Values,
    association,
    code_of,
    derive_option,
    each,
    pt,
    shares_by_block,
    verdict_on_z,
)

# The standard task's chance of an input of 1, which holds for 20 trials at a time.
CHANCES = np.repeat([0.8, 0.8, 0.8, 0.2, 0.8, 0.2, 0.5, 0.8, 0.2, 0.8, 0.2, 0.2], 20)


class PredictionFiles(Conventions):
    """How files of binary prediction are written."""

    names = {"response": f"{CHOICE_NAMES} y prediction", "input": "u"}

    def with_outcome(self, part: Part) -> Array:
        """An input counts also on a missed trial, if the file has it."""
        codes = {0, 1} - self.missing_in.get("input", frozenset())
        return np.asarray(part.played | each(lambda text: code_of(text) in codes, part.cells("input"), bool))


class Prediction(Paradigm):
    conventions = PredictionFiles
    model_folder = "prediction"
    learns_from_missed_trials = True

    def check(self, trials: Observed) -> Iterator[Issue]:
        frame = trials.to_frame()
        last_input = frame["input"].astype(float).groupby([frame["participant"], frame["task"]]).shift()
        played = frame.dropna(subset="response")
        verdict = verdict_on_z(association(played, played["response"] == "1", last_input[played.index]))
        if verdict:
            advice = (
                "Both columns must use the same code for the same event. If they are opposite, give "
                f"{derive_option('response', '1 - RESPONSE')}."
            )
            yield verdict.issue("choice_reversed", "After an input of 1, a response of 1 is rarer", advice)

    def tasks(self) -> list[Task]:
        description = "inputs that are 1 with chance 0.8 or 0.2, at first steadily and then changing often"
        return [PARADIGM.task(_changing_chances, n_trials=len(CHANCES), description=description)]

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        series = {"responses": chosen["response"], "inputs": runs.values["input"]}
        return shares_by_block(runs, series, block, {"responses": runs.responded, "inputs": runs.played})


PARADIGM = Prediction(
    "prediction",
    {"response": Paradigm.choice(["0", "1"]), "input": Paradigm.outcome(["0", "1"], independent=True)},
    picture=Picture("Share that are 1", block=20),
)


def _changing_chances(player: Player, rng: np.random.Generator) -> None:
    for chance in np.resize(CHANCES, player.n_trials):
        player.choose("response")
        player.finish(input=rng.random(player.size) < chance)


ZETA = Parameter("inverse temperature", scale=2, link="log")


class ThreeLevelPrediction(Agent):
    """P(1) = logistic(zeta mu2), which is the unit-square sigmoid of the filter's prediction."""

    title = "the hierarchical Gaussian filter with three levels"
    beliefs = GaussianFilter(levels=3)
    parameters = {**beliefs.parameters, "zeta": ZETA}

    def start(self, p: Values) -> Values:
        return self.beliefs.start(p)

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.choose("response", logits=[0, p["zeta"] * state["mu2"]])
        return self.beliefs.learn(p, state, trial, trial.observe("input"))


class TwoLevelPrediction(ThreeLevelPrediction):
    """The same, with a volatility that does not change."""

    title = "the hierarchical Gaussian filter with two levels"
    beliefs = GaussianFilter(levels=2)
    parameters = {**beliefs.parameters, "zeta": ZETA}


# hBayesDM draws people with an SD of ten times a HalfNormal(1), on the logistic scale.
THEIR_PRIORS = {"link": "logistic", "sigma": 10}


class InputFirstPrediction(ThreeLevelPrediction):
    """hBayesDM's filter with `input_first`. It starts at mu2 = 0.5, and learns nothing on a missed trial."""

    title = "hBayesDM's hierarchical Gaussian filter"
    parameters = {
        **ThreeLevelPrediction.parameters,
        "kappa": Parameter("coupling of the belief to its volatility", (0, 2), hbayesdm=THEIR_PRIORS),
        "omega2": Parameter("tonic volatility of the belief", (-10, 0), hbayesdm=THEIR_PRIORS),
        "omega3": Parameter("volatility of the volatility", (-15, 0), hbayesdm=THEIR_PRIORS),
        "mu2_0": Parameter("starting belief, in log odds", fixed=0.5),
        "zeta": Parameter("inverse temperature", (0, 2), hbayesdm=THEIR_PRIORS),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        return _unless_missed(trial, super().step(p, state, trial), state)


class StalePrediction(InputFirstPrediction):
    """hBayesDM's default, which responds from the belief of one trial earlier and does not score trial 1."""

    title = "hBayesDM's hierarchical Gaussian filter, one trial behind"

    def start(self, p: Values) -> Values:
        return {**self.beliefs.start(p), "mu2_earlier": p["mu2_0"]}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.score_if(trial.t > 0)
        trial.choose("response", logits=[0, p["zeta"] * state["mu2_earlier"]])
        learnt = self.beliefs.learn(p, state, trial, trial.observe("input"))
        return _unless_missed(trial, learnt | {"mu2_earlier": state["mu2"]}, state)


def _unless_missed(trial: Trial, learnt: Values, state: Values) -> Values:
    missed = trial.observe("response") < 0
    return {**learnt, **{name: pt.switch(missed, state[name], learnt[name]) for name in state}}
