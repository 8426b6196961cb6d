"""Parameters that vary within a run, against a plain loop that applies the links itself."""

import json

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.data.design import Design
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import bind
from bayes_dl.engine.kernel.player import play_task
from bayes_dl.engine.population import Population
from bayes_dl.modelling.parameter import prior_of

pytestmark = pytest.mark.usefixtures("interpreted")
PEOPLE, TRIALS = 3, 24


@pytest.fixture(scope="module")
def frame():
    values = {"alpha": 0.5, "lambda": 1.5, "A": 0.3, "c": 0.7}
    task = bdl.get_task("igt", n_trials=TRIALS)
    rows = bdl.simulate("pvl_delta", task, parameters=values, n_participants=PEOPLE, seed=0).to_frame()
    pupil = np.random.default_rng(0).normal(5, 2, len(rows))
    return rows.filter(regex="^(?!true_)").assign(
        mood=np.where(rows["trial"] % 3 == 0, "threat", "safe"),
        once=np.where(rows["trial"] == 6, "yes", "no"),
        pupil=np.where(rows["trial"] == 9, np.nan, pupil),
    )


@pytest.fixture(scope="module")
def trials(frame):
    return bdl.read(frame, scale=1)


def with_formula(model, trials, formula, priors=None):
    return bdl.get_model(model)._definition.with_formula(trials, priors, formula)[0]


class EveryLink(bdl.Agent):
    parameters = {
        "rate": bdl.Parameter("learning rate", (0, 1)),
        "beta": bdl.Parameter("inverse temperature", link="log", scale=2),
        "bias": bdl.Parameter("bias to deck A, and first value", scale=3),
        "kept": bdl.Parameter("share kept", (0.2, 1), link="approximate_probit"),
        "prior": bdl.Parameter("first value of deck B"),
    }

    def start(self, p):
        return {"value": pt.stack([p["bias"], p["prior"], 0, 0])}

    def step(self, p, state, trial):
        value = state["value"]
        choice = trial.choose("choice", logits=p["beta"] * value[0].inc(p["bias"]))
        return {"value": (p["kept"] * value)[choice].inc(p["rate"] * (trial.observe("net") - value[choice]))}


def plain_natural(latent):
    rate, beta, bias, kept = latent[:4]
    return np.array(
        [
            special.ndtr(rate),
            2 * np.exp(beta),
            3 * bias,
            0.2 + 0.8 * special.expit(0.07056 * kept**3 + 1.5976 * kept),
        ]
    )


def plain_loglik(frame, point):
    """`point` has five latent values, and then each of the first four's slopes by mood and by pupil."""
    pooled_sd = np.sqrt(frame.groupby("participant")["pupil"].var().mean())
    slopes = point[5:].reshape(4, 2)
    totals = []
    for _, rows in frame.groupby("participant"):
        pupil = ((rows["pupil"] - rows["pupil"].mean()) / pooled_sd).fillna(0)
        value = np.array([3 * point[2], point[4], 0, 0])
        total = 0.0
        for row, size in zip(rows.itertuples(), pupil, strict=True):
            rate, beta, bias, kept = plain_natural(point[:4] + slopes @ [(row.mood == "threat") - 0.5, size])
            deck = "ABCD".index(row.deck)
            if row.trial > 1:
                total += special.log_softmax(beta * (value + bias * np.eye(4)[0]))[deck]
            value = kept * value + np.eye(4)[deck] * rate * (row.gain - row.loss - value[deck])
        totals.append(total)
    return np.array(totals)


@pytest.mark.parametrize("rate", [-4, 0, 0.3, 3])
def test_both_engines_equal_a_plain_loop_for_every_link(frame, trials, rate):
    definition = with_formula(EveryLink, trials, "~ mood + pupil")
    assert list(definition.parameters)[4:8] == ["prior", "rate_by_mood", "rate_by_pupil", "beta_by_mood"]
    point = np.r_[rate, -0.5, 0.1, rate / 2, 0.4, np.random.default_rng(1).normal(0, 0.6, 8)]

    def natural(point):
        return np.r_[plain_natural(point), point[4:]]

    steps = 1e-5 * np.eye(len(point))
    expected_slopes = [
        (plain_loglik(frame, point + step) - plain_loglik(frame, point - step))
        / (natural(point + step) - natural(point - step)).sum()
        for step in steps
    ]
    theta = natural(point)[:, None].repeat(PEOPLE, axis=1)
    for engine in ("fused", "scan"):
        value, slope = bind(definition.program, definition.runs(trials), engine).gradient(theta)
        np.testing.assert_allclose(value, plain_loglik(frame, point), rtol=1e-10)
        np.testing.assert_allclose(slope, expected_slopes, rtol=1e-5, atol=1e-6)
    single = bind(definition.program, definition.runs(trials)).loglik(theta, float32=True)
    assert 0 < np.abs(single / value - 1).max() < 1e-4


@pytest.mark.parametrize(
    ("model", "parameter", "first_changed", "alone"),
    [
        ("pvl_delta", "c", 6, True),
        ("EU-DRI-TDC", "c", 6, True),
        ("banditNarm_delta", "tau", 6, True),
        ("pvl_delta", "A", 7, False),
        ("banditNarm_delta", "A", 7, False),
    ],
)
def test_a_trials_value_governs_its_choice_and_the_learning_from_it(
    trials, model, parameter, first_changed, alone
):
    plain = bdl.get_model(model)._definition
    definition = with_formula(model, trials, {parameter: "~ once"})
    theta = np.full((len(plain.parameters), PEOPLE), 0.4)
    # The other trials are at -1/2, so a base half a slope higher leaves them at the plain model's value.
    low, high = plain.parameters[parameter].bounds
    raised = theta.copy()
    raised[list(plain.parameters).index(parameter)] = low + (high - low) * special.ndtr(
        special.ndtri((0.4 - low) / (high - low)) + 0.5
    )
    varied = definition.scorer(definition.runs(trials)).pointwise(np.vstack([raised, np.ones(PEOPLE)]))
    differs = np.abs(varied - plain.scorer(plain.runs(trials)).pointwise(theta)).max(axis=1) > 1e-9
    changed = np.flatnonzero(differs) + 2
    assert changed[0] == first_changed and (len(changed) == 1) == alone


def test_a_value_on_a_bound_stays_finite(trials):
    definition = with_formula("pvl_delta", trials, "~ mood")
    low, high = np.array([p.range or (-3, 3) for p in definition.parameters.values()]).T
    theta = np.where(np.random.default_rng(0).random((64, PEOPLE, 8)) < 0.5, low, high).transpose(2, 0, 1)
    for float32 in (False, True):
        value, slope = definition.scorer(definition.runs(trials)).gradient(theta, float32)
        assert np.isfinite(value).all() and np.isfinite(slope).all()


def test_an_omission_has_its_own_condition(frame):
    missed = frame["trial"].isin([3, 4])
    rows = frame.assign(rt=0.5 + frame["trial"] / 100)
    rows.loc[missed, ["deck", "gain", "loss", "rt"]] = np.nan
    timed = bdl.read(rows, scale=1, deadline=2)
    runs = with_formula("pvl_delta+race", timed, {"b": "~ mood"}).runs(timed)
    np.testing.assert_array_equal(np.isinf(runs.values["rt"]).ravel(), missed)
    np.testing.assert_allclose(runs.values["coded by_mood"].ravel(), (frame["mood"] == "threat") - 0.5)


def test_a_parameter_of_the_start_alone_cannot_vary(trials):
    with pytest.raises(bdl.InputError, match="'prior' only sets the state before the first trial"):
        with_formula(EveryLink, trials, {"prior": "~ mood"})


def test_a_slope_has_the_prior_of_an_effect_unless_it_is_given_one(trials):
    priors = {"A": {"effect": 0.3}, "c_by_mood": {"mu": (1, 2)}, "alpha": 0.5}
    definition = with_formula("pvl_delta", trials, "~ mood", priors)
    assert list(definition.parameters) == ["lambda", "A", "c", "lambda_by_mood", "A_by_mood", "c_by_mood"]
    # Two groups differ by sqrt(2) times the coefficient of their contrast.
    assert definition.parameters["A_by_mood"].mu == pytest.approx((0, 0.3 * np.sqrt(2)))
    preset = definition.with_priors("hbayesdm").parameters["A_by_mood"]
    assert prior_of(preset, "sigma") == prior_of(definition.parameters["A_by_mood"], "sigma")
    again, _ = definition.with_formula(trials, formula={"c": "~ mood"})
    assert list(again.parameters) == ["lambda", "A", "c", "c_by_mood"]
    assert again.parameters["c_by_mood"].mu == (1, 2)
    assert definition.with_formula(trials)[0] == definition
    assert Definition.from_json(json.loads(json.dumps(definition.to_json()))).program == definition.program
    with pytest.raises(bdl.InputError, match="Did you mean 'A_by_mood'"):
        with_formula("pvl_delta", trials, "~ mood", {"A_by_mud": 0})


def test_a_slope_cannot_take_a_parameters_name(trials):
    tied = bdl.get_model("pvl_delta", priors={"alpha": "c_by_mood", "A": "c_by_mood"})
    with pytest.raises(bdl.InputError, match="would be called 'c_by_mood'"):
        with_formula(tied, trials, {"c": "~ mood"})


def play(definition, task, theta, columns):
    lanes = np.arange(theta.shape[1])
    return play_task(definition, task, theta, [""] * len(lanes), lanes, np.random.default_rng(0), columns)


def test_simulated_people_meet_the_columns_as_real_ones_did(frame, trials):
    definition = with_formula("pvl_delta", trials, {"c": "~ mood * pupil + trial"})
    task = bdl.get_task("igt", n_trials=TRIALS)
    theta = np.full((len(definition.parameters), PEOPLE), 0.4)
    columns = {name: frame[name].to_numpy().reshape(PEOPLE, TRIALS).T for name in ("mood", "pupil")}
    player = play(definition, task, theta, columns)
    runs = player.history()
    for name in definition.program.coded_columns:
        np.testing.assert_allclose(runs.values[name], definition.runs(trials).values[name], atol=1e-12)
    scored = np.exp(definition.scorer(runs).trace(theta).log_probability["choice"])
    np.testing.assert_allclose(player.forecast.swapaxes(0, 1), scored, atol=1e-12)
    with pytest.raises(bdl.InputError, match="vary with 'pupil', which the task does not supply"):
        play(definition, task, theta, {"mood": columns["mood"]})


def test_a_column_of_the_paradigm_is_coded_as_the_task_shows_it():
    paradigm = bdl.Paradigm(
        "offers",
        {
            "colour": bdl.Paradigm.shown(["red", "blue"]),
            "stake": bdl.Paradigm.shown(),
            "accept": bdl.Paradigm.choice(2),
        },
    )

    def script(player, rng):
        for _ in range(player.n_trials):
            stake = rng.normal(10 * np.arange(player.size), 1)
            player.choose("accept", colour=rng.integers(2, size=player.size), stake=stake)
            player.finish()

    class Biased(bdl.Agent):
        parameters = {"bias": bdl.Parameter("bias")}

        def step(self, p, state, trial):
            trial.choose("accept", logits=[0, p["bias"]])

    task = paradigm.task(script, n_trials=40)
    definition = with_formula(
        Biased, bdl.simulate(Biased, task, n_participants=4, seed=1), "~ colour + stake"
    )
    player = play(definition, task, np.array([[0.2], [1.0], [0.5]]).repeat(5, axis=1), {})
    shown = player.history().values
    sd = definition.conditions.design.standardised["stake"][1]
    # The levels are in alphabetical order, so the slope is red minus blue.
    logit = (
        0.2
        + (0.5 - shown["colour"])
        + 0.5 * stats.zscore(shown["stake"], axis=1) * shown["stake"].std(axis=1)[:, None] / sd
    )
    np.testing.assert_allclose(player.forecast[:, 1].T, special.expit(logit))


def test_each_visit_has_its_own_value_of_a_covariate():
    design = Design({"a": [["dose"]]}, standardised={"dose": (0, 1)}, by_visit=["dose"])
    visits = [pd.DataFrame({"dose": [1.0, 2.0]}), pd.DataFrame({"dose": [5.0, 0.0]})]
    population = Population({"a": bdl.Parameter("a")}, design, visits, copies=2)
    phi = np.zeros((population.entries, 1))
    phi[population.effects[0].entries] = 3
    np.testing.assert_allclose(population.mean(phi)[:, 0], [[3, 6], [15, 0]])
