"""Learning models with response times and ratings, against plain loops with densities of their own."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayes_dl as bdl
from bayes_dl.engine.interface import bind
from bayes_dl.engine.kernel.player import play_task
from bayes_dl.engine.latent import latent_of
from bayes_dl.engine.observed import observed_values
from bayes_dl.engine.probe import probe
from bayes_dl.engine.pymc_model import build_model

pytestmark = pytest.mark.usefixtures("interpreted")
DEADLINE = 1.0
PEOPLE = 3
# With the chance of an omission, the scan's graph takes some seconds to build.
ENGINES = ["fused", pytest.param("scan", marks=pytest.mark.slow)]


def paradigm_with(options, deadline=None, rating=False):
    columns = {
        "choice": bdl.Paradigm.choice(options),
        "rt": bdl.Paradigm.time(deadline=deadline),
        "net": bdl.Paradigm.outcome(),
    }
    if rating:
        columns["mood"] = bdl.Paradigm.rating(0, 1)
    return bdl.Paradigm("timed", columns)


def script(player, rng):
    for trial in range(player.n_trials):
        choice = player.choose("choice")
        net = choice * 0.5 + rng.normal(size=player.size)
        player.rate("mood", asked=trial % 3 == 1, net=net)
        player.finish(net=net)


def play(definition, paradigm, theta, n_trials=16):
    lanes = np.arange(theta.shape[1])
    task = paradigm.task(script, n_trials=n_trials)
    player = play_task(definition, task, theta, [""] * len(lanes), lanes, np.random.default_rng(0), {})
    return player, replace(player.history(), participants=tuple(f"p{lane}" for lane in lanes))


def everyone(*values, people=PEOPLE):
    return np.array(values, dtype=float)[:, None].repeat(people, axis=1)


def wiener(t, option, drift, separation):
    """The series of images, with far more terms than it needs. The start is midway."""
    if t <= 0:
        return 0.0
    drift = -drift if option else drift
    images = 0.5 + 2 * np.arange(-40, 41)
    u = t / separation**2
    series = (images * np.exp(-(images**2) / (2 * u))).sum() / np.sqrt(2 * np.pi * u**3)
    return series * np.exp(-drift * separation / 2 - drift**2 * t / 2) / separation**2


def plain_diffusion(runs, rate, consistency, separation, non_decision):
    """(trial, person), and the chance that each response was a contaminant."""
    logliks = np.zeros((runs.width, len(runs)))
    contaminated = np.zeros(logliks.shape)
    for person in range(len(runs)):
        value = np.zeros(2)
        for t in range(runs.width):
            choice, time, net = (runs.values[name][person, t] for name in ("choice", "rt", "net"))
            drift = consistency * (value[1] - value[0]) / separation
            if np.isinf(time):
                ends = (0, DEADLINE - non_decision)
                decided = sum(
                    integrate.quad(wiener, *ends, (option, drift, separation), epsabs=1e-13)[0]
                    for option in (0, 1)
                )
                logliks[t, person] = np.log(0.98 * (1 - decided))
                continue
            contaminant = 0.02 / (2 * DEADLINE)
            density = 0.98 * wiener(time - non_decision, choice, drift, separation) + contaminant
            logliks[t, person] = np.log(density)
            contaminated[t, person] = contaminant / density
            value[int(choice)] += rate * (net - value[int(choice)])
    return logliks, contaminated


@pytest.fixture(scope="module")
def learning_diffusion():
    definition = bdl.get_model("banditNarm_delta", response="diffusion")._definition
    theta = everyone(0.3, 2, 1.5, 0.3)
    runs = play(definition, paradigm_with(2, DEADLINE), theta, n_trials=8)[1]
    assert 3 < np.isinf(runs.values["rt"]).sum() < 12
    return definition, theta, runs


@pytest.mark.parametrize("engine", ENGINES)
def test_a_learning_diffusion_with_omissions_equals_a_plain_loop(learning_diffusion, engine):
    definition, theta, runs = learning_diffusion
    assert list(definition.parameters) == ["A", "tau", "a", "tau_rt"]
    point = theta[:, 0]
    expected, contaminated = plain_diffusion(runs, *point)
    slopes = [
        (plain_diffusion(runs, *(point + step))[0] - plain_diffusion(runs, *(point - step))[0]).sum(axis=0)
        / 2e-5
        for step in 1e-5 * np.eye(4)
    ]
    scorer = bind(definition.program, runs, engine)
    np.testing.assert_allclose(scorer.pointwise(theta), expected, rtol=1e-9)
    np.testing.assert_allclose(scorer.gradient(theta)[1], slopes, rtol=1e-5, atol=1e-6)
    scorer = definition.scorer(runs)
    for single, double in zip(scorer.gradient(theta, float32=True), scorer.gradient(theta), strict=True):
        assert 0 < np.abs(single - double).max() < 1e-4 * np.abs(double).max()
    values = scorer.trace(theta).values
    np.testing.assert_allclose(values["contaminant_probability"], contaminated, rtol=1e-9)
    np.testing.assert_array_equal(np.isnan(values["prediction_error"]), np.isinf(runs.values["rt"].T))
    assert probe(definition, runs) == []


@pytest.mark.parametrize("engine", ENGINES)
def test_the_pymc_graph_has_that_density_and_draws_one_step_ahead(learning_diffusion, engine):
    definition, theta, runs = learning_diffusion
    model = build_model(definition, {"task": runs}, None, engine)
    point = {"eta": latent_of(list(definition.parameters.values()), theta)}
    (found,) = model.compile_logp(model.observed_RVs, sum=False)(point)
    np.testing.assert_allclose(found, plain_diffusion(runs, *theta[:, 0])[0].T.ravel(), rtol=1e-9)
    if engine == "fused":
        # The scan's gradient has sums of more terms than PyTensor can interpret.
        assert np.isfinite(model.compile_dlogp()(point)).all()
    np.testing.assert_array_equal(observed_values(runs)[:, 1], runs.values["rt"].ravel())

    drawn = pm.draw(pm.do(model, point)["response"], draws=60, random_seed=1)
    assert drawn.shape == (60, PEOPLE * runs.width, 2)
    omitted = np.isinf(runs.values["rt"]).ravel()
    chance = np.exp(found[omitted])
    missed = np.isinf(drawn[:, omitted, 1]).sum()
    assert abs(missed - 60 * chance.sum()) < 4 * np.sqrt(60 * (chance * (1 - chance)).sum())


@pytest.mark.parametrize("name", ["banditNarm_delta", "banditNarm_lapse", "EU-DEL-TDC", "wsls"])
def test_a_diffusion_keeps_a_models_choice_probabilities(name):
    plain = bdl.get_model(name)._definition
    timed = bdl.get_model(f"{name}+diffusion", priors={"contaminants": 0})._definition
    task = bdl.get_task("two_arms", n_trials=12)
    lanes = np.arange(PEOPLE)
    theta = everyone(*[0.4] * len(plain.parameters), 1.3, 0.3)
    player = play_task(timed, task, theta, [""] * PEOPLE, lanes, np.random.default_rng(0), {})
    runs = player.history().in_model_units(task.scale)
    expected = (
        plain.scorer(replace(runs, layout=plain.layout(task.paradigm)))
        .trace(theta[:-2])
        .log_probability["choice"]
    )
    np.testing.assert_allclose(player.forecast.swapaxes(0, 1), np.exp(expected), atol=1e-12)
    np.testing.assert_allclose(
        timed.scorer(runs).trace(theta).log_probability["choice"], expected, atol=1e-10
    )


def test_a_race_among_three_equals_scipys_inverse_gaussian():
    definition = bdl.get_model("banditNarm_delta", response="race", priors={"contaminants": 0})._definition
    theta = everyone(0.2, 0.8, 1.4, 2.5, 0.2)
    runs = play(definition, paradigm_with(3), theta)[1]
    expected = np.zeros(PEOPLE)
    for person in range(PEOPLE):
        value = np.zeros(3)
        for choice, time, net in zip(
            *(runs.values[name][person] for name in ("choice", "rt", "net")), strict=True
        ):
            drifts = 2.5 + 0.8 * (value - (value.sum() - value) / 2)
            finishing = stats.invgauss(1 / (1.4 * drifts), scale=1.4**2)
            won = np.arange(3) == choice
            expected[person] += np.where(won, finishing.logpdf(time - 0.2), finishing.logsf(time - 0.2)).sum()
            value[won] += 0.2 * (net - value[won])
    for engine in ("fused", "scan"):
        np.testing.assert_allclose(bind(definition.program, runs, engine).loglik(theta), expected, rtol=1e-9)


def test_an_omission_is_not_counted_among_the_trials():
    class Counting(bdl.Agent):
        parameters = {"growth": bdl.Parameter("growth of the drift")}

        def step(self, p, state, trial):
            trial.diffuse("choice", drift=p["growth"] * trial.t, separation=1.5, non_decision=0.3)
            return {"t": trial.t}

    definition = bdl.get_model(Counting)._definition
    theta = everyone(0.05)
    player, runs = play(definition, paradigm_with(2, DEADLINE), theta)
    answered = np.isfinite(runs.values["rt"].T)
    trace = definition.scorer(runs).trace(theta)
    assert not answered.all()
    np.testing.assert_array_equal(trace.values["t"], answered.cumsum(axis=0) - answered)
    np.testing.assert_allclose(player.forecast.swapaxes(0, 1), np.exp(trace.log_probability["choice"]))


class Moody(bdl.Agent):
    parameters = {
        "bias": bdl.Parameter("bias"),
        "weight": bdl.Parameter("weight"),
        "sd": bdl.Parameter("noise", (0.01, 1)),
    }

    def start(self, p):
        return {"recent": 0.0}

    def choose(self, p, trial):
        trial.choose("choice", logits=[0, p["bias"]])

    def step(self, p, state, trial):
        self.choose(p, trial)
        recent = 0.5 * state["recent"] + trial.observe("net")
        trial.rate("mood", mean=0.5 + p["weight"] * recent, sd=p["sd"])
        return {"recent": recent}


def test_a_choice_and_a_rating_that_is_asked_on_some_trials():
    class RatesOnly(Moody):
        parameters = {name: Moody.parameters[name] for name in ("weight", "sd")}

        def choose(self, p, trial):
            pass

    paradigm = paradigm_with(2, rating=True)
    definition = bdl.get_model(Moody)._definition
    theta = everyone(0.4, 0.3, 0.2)
    runs = play(definition, paradigm, theta, n_trials=24)[1]
    mood = runs.values["mood"].T
    assert np.isnan(mood).all(axis=1).tolist() == [True, False, True] * 8 and {0, 1} < set(mood.ravel())
    weights = np.tril(0.5 ** np.subtract.outer(np.arange(24.0), np.arange(24)))
    feeling = stats.norm(0.5 + 0.3 * weights @ runs.values["net"].T, 0.2)
    by_rating = np.select(
        [mood == 0, mood == 1, mood > 0], [feeling.logcdf(0), feeling.logsf(1), feeling.logpdf(mood)]
    )
    by_choice = special.log_expit(0.4 * (2 * runs.values["choice"].T - 1))
    expected = np.stack([by_choice, by_rating], axis=1).reshape(-1, PEOPLE)
    point = {"eta": latent_of(list(definition.parameters.values()), theta)}
    for engine in ("fused", "scan"):
        scorer = bind(definition.program, runs, engine)
        np.testing.assert_allclose(scorer.pointwise(theta), expected, rtol=1e-10)
        assert np.isfinite(scorer.gradient(theta)[1]).all()
        model = build_model(definition, {"task": runs}, None, engine)
        (found,) = model.compile_logp(model.observed_RVs, sum=False)(point)
        np.testing.assert_allclose(found, expected.T[runs.scored], rtol=1e-10)

    alone = bdl.get_model(RatesOnly)._definition
    ratings = replace(runs, layout=alone.layout(paradigm))
    np.testing.assert_allclose(alone.scorer(ratings).pointwise(theta[1:]), by_rating, rtol=1e-10)
    # It has no say in the choices, so it makes them at random.
    choices = play(alone, paradigm, theta[1:], n_trials=400)[1].values["choice"]
    assert choices.mean() == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(choices.size))


@pytest.mark.parametrize("truncated", [False, True])
def test_a_ballistic_agent_gets_its_own_arguments(truncated):
    class Racing(bdl.Agent):
        parameters = {"lead": bdl.Parameter("drift of the second option")}

        def step(self, p, state, trial):
            own = {"start_range": 0.7, "gap": 0.4, "drift_sd": 0.9, "truncated": truncated}
            trial.ballistic("choice", drifts=[1, p["lead"]], non_decision=0.2, contaminants=0, **own)

    def finished(drift, t):
        """The chance that a start, uniform below 0.7, and a normal drift pass 1.1 by t."""
        return integrate.quad(lambda start: stats.norm.sf((1.1 - start) / t, drift, 0.9), 0, 0.7)[0] / 0.7

    def density(choice, t):
        drifts = np.array([1, 1.8])[[int(choice), 1 - int(choice)]]
        positive = stats.norm.cdf(drifts / 0.9)
        wins = (finished(drifts[0], t + 1e-6) - finished(drifts[0], t - 1e-6)) / 2e-6
        if truncated:
            return wins / positive[0] * (1 - finished(drifts[1], t) / positive[1])
        return wins * (1 - finished(drifts[1], t)) / (1 - np.prod(1 - positive))

    definition = bdl.get_model(Racing)._definition
    theta = everyone(1.8, people=1)
    runs = play(definition, paradigm_with(2), theta, n_trials=5)[1]
    expected = list(map(density, runs.values["choice"][0], runs.values["rt"][0] - 0.2))
    np.testing.assert_allclose(np.exp(definition.scorer(runs).pointwise(theta)[:, 0]), expected, rtol=1e-6)


def test_a_card_can_ask_for_a_response(tmp_path):
    card = tmp_path / "mine.toml"
    card.write_text('agent = "PairedQ"\nresponse = "diffusion"\n[parameters]\ntau = 0.25')
    model = bdl.get_model(card)
    assert model.name == "mine" and list(model.parameters) == ["alpha_pos", "alpha_neg", "beta", "a"]
    assert "w" in bdl.get_model("pst_Q", response="diffusion", priors={"w": {"fixed": None}}).parameters


def test_of_two_choices_in_a_trial_the_last_is_timed():
    values = {"a": 0.4, "beta": 2.0, "pi": 0.3, "w": 0.6}
    timing = {"a_rt": 1.5, "tau": 0.2}
    task = bdl.get_task("two_step", n_trials=30)
    trials = bdl.simulate("ts_par4+diffusion", task, parameters=values | timing, n_participants=1, seed=1)
    choices_alone = bdl.fit(trials, "ts_par4", method="mle", jobs=1, progress=False)
    rows = choices_alone.regressors()
    drifts = special.logit(rows["choice2_probability_2"]) / timing["a_rt"]
    decisions = zip(trials.column("rt") - timing["tau"], rows["choice2"] == "2", drifts, strict=True)
    densities = np.array([wiener(*decision, timing["a_rt"]) for decision in decisions])
    expected = np.log(rows["choice1_probability"]).sum() + np.log(0.98 * densities + 0.02 / 20).sum()
    estimates = choices_alone.parameters.set_index("parameter")["estimate"].to_dict()
    found = bdl.get_model("ts_par4+diffusion").loglik(trials, estimates | timing)
    assert found.item() == pytest.approx(expected, rel=1e-9)
    with pytest.warns(bdl.ResultWarning, match="taken as those of 'choice2'"):
        bdl.fit(trials, "ts_par4+diffusion", method="mle", jobs=1, progress=False)


def test_what_cannot_have_a_time_is_refused():
    class RatesItsChoice(Moody):
        def choose(self, p, trial):
            trial.rate("choice", mean=p["bias"], sd=1)

    for make, message in [
        (lambda: bdl.get_model("pst_Q", response="difusion"), "Did you mean 'diffusion'"),
        (lambda: bdl.get_model("pst_Q+race", response="race"), "no plain choice"),
        (
            lambda: bdl.get_model("banditNarm_delta+diffusion")._definition.layout(paradigm_with(3)),
            "Use a race",
        ),
        (
            lambda: bdl.get_model(RatesItsChoice)._definition.layout(paradigm_with(2, rating=True)),
            "'choice' for a rating",
        ),
    ]:
        with pytest.raises(bdl.InputError, match=message):
            make()
