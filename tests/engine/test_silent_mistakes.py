"""Code that would run, and yet be another model than its author meant. Each is right, or refused."""

import random

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import special

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.engine.probe import probe

GENERATOR = np.random.default_rng(0)
MEMORY = []


@pytest.fixture(scope="module")
def trials():
    return bdl.simulate("banditNarm_delta", bdl.get_task("two_arms", n_trials=30), n_participants=4, seed=0)


class Learner(bdl.Agent):
    """Delta learning. Each mistake below replaces one of its parts."""

    parameters = {"eta": bdl.Parameter("learning rate", (0, 1)), "beta": bdl.Parameter("consistency", (0, 5))}

    def start(self, p):
        return {"value": pt.zeros(2)}

    def logits(self, p, state, trial):
        return p["beta"] * state["value"]

    def learn(self, p, state, choice, error):
        return {"value": state["value"][choice].inc(p["eta"] * error)}

    def step(self, p, state, trial):
        choice = trial.choose("choice", logits=self.logits(p, state, trial))
        return self.learn(p, state, choice, trial.observe("net") - state["value"][choice])


class MemoryOnSelf(Learner):
    last = 0

    def logits(self, p, state, trial):
        return super().logits(p, state, trial)[1].inc(self.last)

    def learn(self, p, state, choice, error):
        self.last = choice
        return super().learn(p, state, choice, error)


class CounterOnSelf(Learner):
    seen = 0

    def logits(self, p, state, trial):
        self.seen += 1
        return super().logits(p, state, trial) * (2 if self.seen > 20 else 1)


class MemoryInAList(Learner):
    def logits(self, p, state, trial):
        MEMORY.append(state["value"])
        return p["beta"] * sum(MEMORY)


class DefaultForAState(Learner):
    def logits(self, p, state, trial):
        return super().logits(p, state, trial)[1].inc(state.get("last", 0))


class AsksForAState(Learner):
    def logits(self, p, state, trial):
        return super().logits(p, state, trial)[1].inc(state["last"] if "last" in state else 0)  # noqa: SIM401

    def learn(self, p, state, choice, error):
        return {**super().learn(p, state, choice, error), "last": choice}


class MisspeltState(Learner):
    def start(self, p):
        return {**super().start(p), "last": 0.0}

    def learn(self, p, state, choice, error):
        return {**state, **super().learn(p, state, choice, error), "Last": choice}


class DroppedSet(Learner):
    def learn(self, p, state, choice, error):
        value = p["eta"] * state["value"] + 1
        value[choice].set(error)
        return {"value": value}


class DroppedIncrease(Learner):
    def learn(self, p, state, choice, error):
        value = p["eta"] * state["value"] + 1
        pt.inc_subtensor(value[[choice]], error)
        return {"value": value}


def with_logits(formula):
    return type(
        "Mine", (Learner,), {"logits": lambda self, p, state, trial: formula(p, state["value"], trial)}
    )


def with_rate(formula):
    def learn(self, p, state, choice, error):
        return {"value": state["value"][choice].inc(formula(p, choice) * error)}

    return type("Mine", (Learner,), {"learn": learn})


class OwnGenerator(Learner):
    rng = np.random.default_rng(0)

    def logits(self, p, state, trial):
        return super().logits(p, state, trial) * float(self.rng.random() < 0.999)


class NewGenerator(Learner):
    def step(self, p, state, trial):
        return super().step(
            p | {"beta": p["beta"] * float(np.random.default_rng().random() < 0.999)}, state, trial
        )


class RandomStart(Learner):
    def start(self, p):
        return {"value": pt.as_tensor(GENERATOR.normal(size=2))}


def softmax_by_hand(p, value, trial):
    weights = pt.exp(p["beta"] * value)
    return weights / weights.sum()


def logistic_pair(p, value, trial):
    second = pt.sigmoid(p["beta"] * (value[1] - value[0]))
    return [1 - second, second]


RANDOM = "draws a random number.* drawn once"
MISTAKES = {
    "memory on self": (MemoryOnSelf, r"MemoryOnSelf.step: It keeps a value in self.last.* in start"),
    "counter on self": (CounterOnSelf, "keeps a value in self.seen"),
    "memory in a global": (MemoryInAList, "other equations each time.* outside the state"),
    "state.get": (DefaultForAState, "Unknown state 'last'.* first value in start"),
    "in state": (AsksForAState, "asks whether the state has 'last', which it never will"),
    "misspelt state": (MisspeltState, "'last', but no step changes it. Is 'Last' meant to be it?"),
    "dropped set": (DroppedSet, r"DroppedSet.step: Line \d+ changes nothing"),
    "dropped inc_subtensor": (DroppedIncrease, r"Line \d+ changes nothing"),
    "np.random": (with_rate(lambda p, c: p["eta"] + np.random.normal()), RANDOM),  # noqa: NPY002
    "a rare coin": (with_rate(lambda p, c: p["eta"] * float(np.random.rand() < 0.999)), RANDOM),  # noqa: NPY002
    "random": (with_rate(lambda p, c: p["eta"] * float(random.random() < 0.999)), RANDOM),
    "own generator": (OwnGenerator, RANDOM),
    "new generator": (NewGenerator, RANDOM),
    "random start": (RandomStart, f"RandomStart.start: It {RANDOM}"),
    "dict.get": (
        with_rate(lambda p, c: p["eta"] * {0: 1.0, 1: 0.5}.get(c, 1.0)),
        "in a dict or set.*pt.stack",
    ),
    "dict": (with_rate(lambda p, c: p["eta"] * {0: 1.0, 1: 0.5}[c]), "in a dict or set"),
    "set": (with_rate(lambda p, c: p["eta"] * (1 + (c in {0}))), "in a dict or set"),
    "NumPy array": (
        with_rate(lambda p, c: p["eta"] * np.eye(2)[c][0]),
        r"NumPy array is indexed.*pt.as_tensor",
    ),
    "list": (
        with_rate(lambda p, c: p["eta"] * [1.0, 0.5][c]),
        r"pt.stack\(\[a, b\]\)\[i\] for \[a, b\]\[i\]",
    ),
    "impossible label": (with_rate(lambda p, c: p["eta"] * (c != 2)), "compares 'choice' with 2.* as 0 to 1"),
    "softmax": (with_logits(lambda p, v, t: pt.special.softmax(p["beta"] * v)), "probabilities already"),
    "softmax by hand": (with_logits(softmax_by_hand), "probabilities already"),
    "logistic pair": (with_logits(logistic_pair), "probabilities already"),
    "added to every logit": (with_logits(lambda p, v, t: v + p["beta"]), "'beta' has no effect.* cancel out"),
    "divided out": (
        with_logits(lambda p, v, t: (p["beta"] + 1) * v / (p["beta"] + 1)),
        "'beta' has no effect",
    ),
    "times 0": (with_rate(lambda p, c: 0.3 + p["eta"] * (c > 1)), "'eta' has no effect"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_it_is_refused_in_the_authors_terms(trials, name):
    agent, message = MISTAKES[name]
    with pytest.raises(bdl.InputError, match=message):
        bdl.fit(trials, agent, method="mle")


def test_the_same_holds_for_rules():
    class Remembering(bdl.Rule):
        def update(self, p, state, trial):
            return {"streak": state.get("streak", 0) + trial.chosen}

    class Noisy(bdl.Rule):
        def logit(self, p, state, trial):
            return state.get("logit", 0) + random.gauss()

    for rule, message in [(Remembering, "Unknown state 'streak'"), (Noisy, RANDOM)]:
        with pytest.raises(bdl.InputError, match=message):
            bdl.get_model({"extra": rule, "utility": "PU", "learning": "DEL", "choice": "TIC"})


class KeepsItsArguments(Learner):
    """Setting an attribute is no mistake where no later trial reads it."""

    def step(self, p, state, trial):
        self.p = p
        self.scaled = p["beta"] * state["value"]
        return super().step(p, state, trial)

    def logits(self, p, state, trial):
        return self.scaled


class ReplacesItsParentsUpdate(Learner):
    """Nor is it one to leave a result unused."""

    def learn(self, p, state, choice, error):
        one_hot = pt.as_tensor(np.eye(2))[choice]
        return {**super().learn(p, state, choice, 0), "value": state["value"] + one_hot * p["eta"] * error}


@pytest.mark.parametrize("agent", [KeepsItsArguments, ReplacesItsParentsUpdate])
def test_what_only_looks_like_a_mistake_is_the_model_that_was_meant(trials, agent):
    model = bdl.get_model(agent)
    assert probe(model._definition, runs_of(trials)) == []
    expected = bdl.get_model("banditNarm_delta").loglik(trials, {"A": 0.3, "tau": 2})
    np.testing.assert_allclose(model.loglik(trials, {"eta": 0.3, "beta": 2}), expected)


@pytest.mark.parametrize(
    "formula",
    [
        lambda p, v, trial: v * pt.switch(trial.t > 100, p["beta"], 1.0),
        lambda p, v, trial: v * pt.switch(abs(v).max() > 50, p["beta"], 1.0),
        lambda p, v, trial: v * (trial.t > 4 * p["beta"]),
        lambda p, v, trial: p["beta"] * pt.special.softmax(v),
    ],
    ids=["in later trials", "at larger payoffs", "as a threshold", "as the weight of probabilities"],
)
def test_a_parameter_that_can_matter_is_not_refused(trials, formula):
    assert probe(bdl.get_model(with_logits(formula))._definition, runs_of(trials)) == []


def test_an_agent_without_a_state_returns_nothing_and_its_comparisons_add_up(trials):
    class Drifting(bdl.Agent):
        parameters = {"bias": bdl.Parameter("bias")}

        def step(self, p, state, trial):
            trial.choose("choice", logits=[0, p["bias"] * ((trial.t > 9) + (trial.t > 19))])

    sign = 2 * runs_of(trials).choices - 1
    expected = special.log_expit(sign * 0.7 * (np.arange(30) // 10)).sum(axis=1)
    np.testing.assert_allclose(bdl.get_model(Drifting).loglik(trials, {"bias": 0.7}), expected)


def test_pytensor_is_left_as_it_was_after_a_refusal():
    with pytest.raises(bdl.InputError):
        bdl.get_model(DroppedSet)
    x = pt.vector()
    x[0].set(1)
    assert {x: 1}[x] == 1 and (x == 0) is False
