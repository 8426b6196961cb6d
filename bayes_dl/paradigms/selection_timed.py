"""hBayesDM's diffusion models: one for speeded decisions, and three for probabilistic selection.

None has contaminants. Those of selection (Pedersen et al. 2017) start midway, and their drift runs towards
the first symbol of the pair.
"""

from dataclasses import replace

from bayes_dl.authoring import (
    NON_DECISION,
    SEPARATION,
    START,
    Agent,
    Expression,
    Parameter,
    Trial,
    Values,
    pt,
    towards,
)

# They are declared so that priors="hbayesdm" gives hBayesDM's priors. Its own for tau
# rests on each person's fastest response, so tau keeps ours.
_SEPARATION = Parameter(SEPARATION.meaning, link="log", scale=SEPARATION.scale)
_NON_DECISION = replace(NON_DECISION, hbayesdm={"scale": NON_DECISION.scale})


def _drift(meaning: str, scale: float = 1.0) -> Parameter:
    return Parameter(meaning, scale=scale, hbayesdm={"sigma": 0.2, "sigma_family": "halfnormal"})


class PlainDiffusion(Agent):
    """hBayesDM's diffusion (Ratcliff 1978): one drift towards option 2, no stimulus, and no contaminants."""

    title = "drift diffusion without contaminants"
    parameters = {
        "alpha": _SEPARATION,
        "beta": Parameter(START.meaning, (0, 1)),
        "delta": _drift("drift towards option 2", scale=2),
        "tau": _NON_DECISION,
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        trial.diffuse(
            "choice",
            drift=p["delta"],
            separation=p["alpha"],
            start=p["beta"],
            non_decision=p["tau"],
            contaminants=0,
        )
        return {}


_FIRST_VALUE = 0.5
_DRIFT_SCALE = _drift("drift per unit of value", scale=4)


def _decide(trial: Trial, drift: Expression, separation: Expression, tau: Expression) -> Expression:
    """Choose a symbol. A positive drift favours the first."""
    return trial.diffuse("choice", drift=-drift, separation=separation, non_decision=tau, contaminants=0)


class DriftByPair(Agent):
    """Nothing is learned, and each pair has a drift of its own."""

    title = "a drift for each pair"
    parameters = {
        "a": _SEPARATION,
        "tau": _NON_DECISION,
        "d1": _drift("drift towards A"),
        "d2": _drift("drift towards C"),
        "d3": _drift("drift towards E"),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        drift = pt.stack([p["d1"], p["d2"], p["d3"]])[trial.observe("pair")]
        _decide(trial, drift, p["a"], p["tau"])
        return {"drift": drift}


class LearningDiffusion(Agent):
    """The drift is v (Q_first - Q_second), and the chosen symbol's Q moves towards the reward at alpha."""

    title = "Q-learning with a diffusion"
    parameters = {
        "a": _SEPARATION,
        "tau": _NON_DECISION,
        "v": _DRIFT_SCALE,
        "alpha": Parameter("learning rate", (0, 1)),
    }

    def start(self, p: Values) -> Values:
        return {"value": pt.zeros((3, 2)) + _FIRST_VALUE}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        pair = trial.observe("pair")
        drift = p["v"] * (value[pair][0] - value[pair][1])
        symbol = _decide(trial, drift, p["a"], p["tau"])
        reward = trial.observe("reward")
        expected = value[pair][symbol]
        return {
            "value": value[pair, symbol].set(towards(expected, reward, p["alpha"])),
            "drift": drift,
            "prediction_error": reward - expected,
        }


class ChangingBoundary(LearningDiffusion):
    """The same with a rate for good news and one for bad, and the separation a (n / 10)^bp.

    n counts the trials of the pair that is shown, from 1.
    """

    title = "Q-learning with a diffusion whose boundaries move"
    parameters = {
        "a": _SEPARATION,
        "bp": Parameter("power by which the separation changes", (-0.3, 0.3)),
        "tau": _NON_DECISION,
        "v": _DRIFT_SCALE,
        "alpha_pos": Parameter("learning rate for good news", (0, 1)),
        "alpha_neg": Parameter("learning rate for bad news", (0, 1)),
    }

    def start(self, p: Values) -> Values:
        return {**super().start(p), "seen": pt.zeros(3)}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        value = state["value"]
        pair = trial.observe("pair")
        seen = state["seen"][pair] + 1
        drift = p["v"] * (value[pair][0] - value[pair][1])
        symbol = _decide(trial, drift, p["a"] * (seen / 10) ** p["bp"], p["tau"])
        reward = trial.observe("reward")
        expected = value[pair][symbol]
        rate = pt.switch(reward > expected, p["alpha_pos"], p["alpha_neg"])
        return {
            "value": value[pair, symbol].set(towards(expected, reward, rate)),
            "seen": state["seen"][pair].set(seen),
            "drift": drift,
            "prediction_error": reward - expected,
        }
