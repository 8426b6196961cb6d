"""Kinds of response, and rules' choices on their own trial."""

import json
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.engine.interface import bind
from bayes_dl.engine.kernel.player import KernelPlayer
from bayes_dl.engine.nodes import NodeList
from bayes_dl.engine.program import KINDS, Program
from bayes_dl.modelling.paradigm import Column
from bayes_dl.modelling.response import Categorical, Response, Softmax
from bayes_dl.modelling.runs import Layout

pytestmark = pytest.mark.usefixtures("interpreted")


class TwoRatings(Response):
    """A kind that the engines have never heard of: two columns, each normal with the same mean and SD."""

    kind = "two ratings"
    column_kinds = ("rating", "time")
    argument_names = ("mean", "sd")
    n_required = 2

    def bound(self, arithmetic, columns):
        return self

    def log_density(self, arithmetic, observed):
        apply = arithmetic.apply
        mean, sd = self.arguments
        total = apply("mul", -2, apply("log", apply("mul", sd, np.sqrt(2 * np.pi))))
        for rating in observed:
            z = apply("div", apply("sub", rating, mean), sd)
            total = apply("sub", total, apply("mul", 0.5, apply("mul", z, z)))
        return total

    def draw(self, rng):
        return tuple(rng.normal(*self.arguments) for _ in self.columns)

    @classmethod
    def baseline_log_density(cls, columns, observed):
        return stats.norm.logpdf(observed).sum(axis=0)


def mood_model():
    """mood <- kept mood + reward. Both ratings are the mood before the reward, with noise."""
    built = NodeList()
    mood = built.node("state", "mood")
    update = built.node(
        "add", built.node("mul", built.node("parameter", "kept"), mood), built.node("column", "reward")
    )
    response = TwoRatings(("happy", "calm"), (mood, built.node("parameter", "noise")))
    start = built.number(0)
    return Program(
        tuple(built.nodes), ("kept", "noise"), (("mood", start),), (response,), (("mood", update),), ()
    )


def test_a_new_kind_of_response_is_drawn_scored_by_both_engines_and_stored(monkeypatch):
    columns = {
        "block": Column("shown"),
        "happy": Column("rating"),
        "calm": Column("time"),
        "reward": Column("outcome"),
    }
    layout = Layout("mood", tuple(columns.items()), 0)
    program = mood_model()
    rng = np.random.default_rng(0)
    theta = rng.uniform(0.2, 0.9, (2, 30))
    player = KernelPlayer(program, layout, theta, 20, 1, [""] * 30, np.arange(30), rng)
    for _ in range(20):
        player.rate("happy")
        player.finish(reward=rng.normal(size=30))
    runs = player.history()
    ratings = np.array([runs.values["happy"], runs.values["calm"]])

    def moods(kept):
        mood = np.zeros((30, 20))
        for t in range(1, 20):
            mood[:, t] = kept * mood[:, t - 1] + runs.values["reward"][:, t - 1]
        return mood

    def pointwise(theta):
        return stats.norm.logpdf(ratings, moods(theta[0]), theta[1][:, None]).sum(axis=0).T

    assert stats.kstest(((ratings - moods(theta[0])) / theta[1][:, None]).ravel(), "norm").pvalue > 0.001
    steps = 1e-6 * np.eye(2)[:, :, None]
    slopes = [(pointwise(theta + step) - pointwise(theta - step)).sum(axis=0) / 2e-6 for step in steps]
    for engine in ("fused", "scan"):
        scorer = bind(program, runs, engine)
        np.testing.assert_allclose(scorer.pointwise(theta), pointwise(theta), rtol=1e-10)
        value, slope = scorer.gradient(theta)
        np.testing.assert_allclose(value, pointwise(theta).sum(axis=0), rtol=1e-10)
        np.testing.assert_allclose(slope, slopes, rtol=1e-6, atol=1e-6)

    stored = json.loads(json.dumps(program.to_json()))
    with pytest.raises(ValueError, match="unknown kind of response"):
        Program.from_json(stored)
    monkeypatch.setitem(KINDS, TwoRatings.kind, TwoRatings)
    assert Program.from_json(stored) == program


@pytest.mark.parametrize("kind", [Softmax, Categorical])
def test_choices_are_drawn_with_their_probabilities(kind):
    probabilities = np.array([0.1, 0.0, 0.6, 0.3])
    with np.errstate(divide="ignore"):
        argument = np.log(probabilities) + 7 if kind is Softmax else probabilities
    (drawn,) = kind(("choice",), (argument[:, None].repeat(20_000, axis=1),)).draw(np.random.default_rng(0))
    error = np.sqrt(probabilities * (1 - probabilities) / len(drawn))
    assert (np.abs(np.bincount(drawn) / len(drawn) - probabilities) <= 4 * error).all()


@pytest.fixture(scope="module")
def runs():
    return runs_of(bdl.simulate("pvl_delta", bdl.get_task("igt", n_trials=12), n_participants=3, seed=0))


def test_a_rules_choice_parameter_acts_on_its_own_trial(runs):
    program = bdl.get_model("pvl_delta")._definition.program
    # c + 1 on the sixth trial alone. The new nodes go first, so that every other index moves by `shift`.
    first = [("parameter", "c"), ("trial", "t"), ("constant", 5.0), ("eq", 1, 2)]
    shift = len(first)
    moved = [
        node if isinstance(node[1], str | float) else (node[0], *(index + shift for index in node[1:]))
        for node in program.nodes
    ]
    moved[program.nodes.index(("parameter", "c"))] = ("add", 0, 3)
    changed = replace(
        program,
        nodes=(*first, *moved),
        start=tuple((name, index + shift) for name, index in program.start),
        responses=(program.responses[0].map(lambda index: index + shift),),
        update=tuple((name, index + shift) for name, index in program.update),
        exports=(),
    )
    theta = np.full((4, 3), 0.5)
    differs = (bind(changed, runs).pointwise(theta) != bind(program, runs).pointwise(theta)).any(axis=1)
    # Trial 1 is not scored, so the first row is trial 2.
    assert (np.flatnonzero(differs) + 2).tolist() == [6]


def test_a_logit_need_not_be_defined_before_any_feedback(runs):
    class MeanSoFar(bdl.Rule):
        parameters = {"weight": bdl.Parameter("weight of gains", (0, 1))}

        def start(self, p):
            return {"total": 0.0}

        def update(self, p, state, trial):
            return {"total": state["total"] + 1 + trial.chosen * p["weight"] * trial.gain}

        def logit(self, p, state, trial):
            return p["weight"] * pt.log(state["total"] / trial.t)

    def plain(weight):
        chosen = runs.values["choice"][:, :, None] == np.arange(4)
        totals = np.cumsum(1 + chosen * weight * runs.values["gain"][:, :, None], axis=1)
        return (special.log_softmax(weight * np.log(totals), axis=2)[:, :-1] * chosen[:, 1:]).sum(axis=(1, 2))

    program = bdl.get_model({"learning": MeanSoFar})._definition.program
    for engine in ("fused", "scan"):
        value, slope = bind(program, runs, engine).gradient(np.full((1, 3), 0.4))
        np.testing.assert_allclose(value, plain(0.4), rtol=1e-10)
        np.testing.assert_allclose(slope[0], (plain(0.4 + 1e-6) - plain(0.4 - 1e-6)) / 2e-6, rtol=1e-5)
