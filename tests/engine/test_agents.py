"""Users' own agents and paradigms, each against a plain loop in NumPy."""

import numpy as np
import pandas as pd
import plain
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.graph.traversal import ancestors
from pytensor.scan.op import Scan
from scipy import special

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.engine.interface import bind

pytestmark = pytest.mark.usefixtures("interpreted")
P, RATE = bdl.Paradigm, bdl.Parameter("learning rate", (0, 1))
SHORT_RUNS = pytest.mark.filterwarnings("ignore:Very short runs")
VALUES = {"eta": 0.3, "beta": 1.7}


@pytest.fixture(scope="module")
def trials():
    task = bdl.get_task("igt", n_trials=15)
    frame = bdl.simulate(
        "wsls", task, parameters={"stay": 0.5, "shift": 0.7}, n_participants=3, seed=0
    ).to_frame()
    frame.loc[4, "deck"] = None
    return bdl.read(frame.drop(index=[28, 29]), scale=1, accept=["short_runs"])


def learner(choose=None, **methods):
    """Delta learning on any number of options. `choose` gives the keywords of its choice."""

    def step(self, p, state, trial):
        value = state["value"]
        how = choose(p, value, trial) if choose else {"logits": p["beta"] * value}
        choice = trial.choose("choice", **how)
        return {"value": value[choice].inc(p["eta"] * (trial.observe("net") - value[choice]))}

    parameters = {"eta": RATE, "beta": bdl.Parameter("inverse temperature", link="log")}
    own = {
        "parameters": parameters,
        "start": lambda self, p: {"value": pt.zeros(self.n_options)},
        "step": step,
    }
    return type("Mine", (bdl.Agent,), own | methods)


def plain_loglik(trials, chances, eta=0.3, beta=1.7):
    totals = []
    for who in trials.participants:
        value, total = np.zeros(4), 0.0
        for t, (deck, gain, loss) in enumerate(plain.run_of(trials, who)):
            total += np.log(chances(value, beta)[deck]) if t else 0
            value[deck] += eta * (gain - loss - value[deck])
        totals.append(total)
    return np.array(totals)


def assert_equals_plain(agent, trials, chances):
    program, theta = bdl.get_model(agent)._definition.program, np.array([[0.3] * 3, [1.7] * 3])
    slopes = [
        (
            plain_loglik(trials, chances, *(theta[:, 0] + d))
            - plain_loglik(trials, chances, *(theta[:, 0] - d))
        )
        / 2e-6
        for d in 1e-6 * np.eye(2)
    ]
    for engine in ("fused", "scan"):
        value, slope = bind(program, runs_of(trials), engine).gradient(theta)
        np.testing.assert_allclose(value, plain_loglik(trials, chances), rtol=1e-10)
        np.testing.assert_allclose(slope, slopes, rtol=1e-5, atol=1e-6)


MATRIX, TILT = np.arange(16.0).reshape(4, 4) % 5 / 7, np.array([0.01, 0.04, 0.03, 0.02])
# Each works on NumPy arrays with m = np, and on PyTensor's with m = pt.
ARRAY_FORMULAS = {
    "normalised across options": lambda m, v: v / (1 + m.sum(abs(v))),
    "standardised": lambda m, v: (v - v.mean()) / (1 + (v + TILT).std()),
    "range": lambda m, v: (v - v.min()) / (1 + v.max() - v.min()) * m.prod(1 + 0.1 * v),
    "matrices": lambda m, v: (
        MATRIX @ m.outer(v, v + 1).sum(axis=0) + m.dot(v, MATRIX) @ (m.eye(4) + MATRIX.T)
    ),
    "slices": lambda m, v: m.concatenate([v[2:], v[:2][::-1]]) + m.roll(v, 1) + v[[3, 3, 0, 1]] * v[-1],
    "reshaping": lambda m, v: v.reshape((2, 2)).T.ravel() + m.stack([v, 2 * v])[1] + m.tile(v[:2], 2),
    "order": lambda m, v: m.sort(v + TILT) + m.cumsum(v) + v[(v + TILT).argmax()] * m.arange(4),
    "logic": lambda m, v: (
        m.where((v > 0).any(), v, 2 * v) + (v == v.max()) * (v >= -1).all() + m.ones_like(v)
    ),
}


@pytest.mark.parametrize("name", ARRAY_FORMULAS)
def test_array_operations_mean_what_they_say(trials, name):
    formula = ARRAY_FORMULAS[name]
    agent = learner(lambda p, v, trial: {"logits": p["beta"] * formula(pt, v)})
    assert_equals_plain(agent, trials, lambda v, beta: special.softmax(beta * formula(np, v)))


def test_parts_of_an_array_can_be_set_and_increased(trials):
    def symbolic(p, v, trial):
        table = pt.outer(v, pt.as_tensor(TILT))[:, 1].set(v)[2].inc(v)[1:3, ::2].set(v[0])
        return {"logits": p["beta"] * (table.sum(axis=1) + v[[0, 0, 2]].inc(v[1:]) + v[[3, 1]].set(0.5))}

    def numeric(v, beta):
        table, increased, replaced = np.outer(v, TILT), v.copy(), v.copy()
        table[:, 1] = v
        table[2] += v
        table[1:3, ::2], replaced[[3, 1]] = v[0], 0.5
        np.add.at(increased, [0, 0, 2], v[1:])
        return special.softmax(beta * (table.sum(axis=1) + increased + replaced))

    assert_equals_plain(learner(symbolic), trials, numeric)


def test_epsilon_greedy(trials):
    def greedy(v):
        return (v == v.max()) / (v == v.max()).sum()

    agent = learner(lambda p, v, trial: {"probabilities": greedy(v), "lapse": p["beta"] / 10})
    assert_equals_plain(agent, trials, lambda v, beta: (1 - beta / 10) * greedy(v) + beta / 40)


class Mixture(bdl.Agent):
    parameters = {"eta": RATE, "w": bdl.Parameter("share of win-stay, lose-shift", (0, 1))}

    def start(self, p):
        return {"value": pt.zeros(self.n_options), "habit": pt.ones(self.n_options) / self.n_options}

    def step(self, p, state, trial):
        learnt = pt.special.softmax(state["value"])
        deck = trial.choose("deck", probabilities=p["w"] * state["habit"] + (1 - p["w"]) * learnt)
        net, same = trial.observe("outcome"), pt.arange(self.n_options) == deck
        return {
            "value": state["value"] + same * p["eta"] * (net - state["value"]),
            "habit": pt.switch(net >= 0, same, (1 - same) / (self.n_options - 1)),
        }


def test_a_mixture_of_probabilities_is_fitted_saved_and_run_on_other_options(trials, tmp_path):
    expected = []
    for who in trials.participants:
        value, habit, total = np.zeros(4), None, 0.0
        for deck, gain, loss in plain.run_of(trials, who):
            total += 0 if habit is None else np.log(0.4 * habit[deck] + 0.6 * special.softmax(value)[deck])
            value[deck] += 0.3 * (gain - loss - value[deck])
            habit = np.eye(4)[deck] if gain >= loss else (1 - np.eye(4)[deck]) / 3
        expected.append(total)
    fits = bdl.fit_models(trials, [Mixture, "banditNarm_delta"], method="individual", seed=1, jobs=2)
    fits["Mixture"].save(tmp_path / "fit.nc")
    fit = bdl.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(fit.model.loglik(trials, {"eta": 0.3, "w": 0.4}), expected)
    assert bdl.compare(fits).table.query("criterion == 'elpd_loo'")["value"].notna().sum() == 2
    assert bdl.simulate(fit, "two_arms", seed=1).decks == 2
    columns = fit.regressors()
    np.testing.assert_allclose(columns.filter(regex="^probability_").sum(axis=1), 1)
    assert {"value", "value_A", "habit_D", "surprise"} <= set(columns)


def test_a_parameter_can_depend_on_any_column_of_the_file(trials):
    frame = trials.to_frame().assign(threat=lambda rows: np.where(rows["trial"] % 3, "safe", "shock"))
    agent = learner(lambda p, v, trial: {"logits": pt.stack([p["beta"], 0.0])[trial.observe("threat")] * v})
    shown = bdl.read(frame, scale=1, shown={"threat": ["safe", "shock"]}, accept=["short_runs"])
    played = frame.dropna(subset="deck")
    safe = iter(played[played.duplicated("participant")]["threat"] == "safe")
    expected = plain_loglik(trials, lambda v, beta: special.softmax(beta * next(safe) * v))
    np.testing.assert_allclose(bdl.get_model(agent).loglik(shown, VALUES), expected)
    with pytest.raises(bdl.InputError, match=r"reads 'threat', which the paradigm gambling does not.*shown="):
        bdl.fit(trials, agent)
    # Simulated people are shown what the real ones were.
    again = bdl.simulate(bdl.fit(shown, agent, method="mle"), shown, seed=1).to_frame()
    assert again["threat"][:14].tolist() == played["threat"][:14].tolist()


@SHORT_RUNS
@pytest.mark.filterwarnings("ignore:One arm was chosen throughout")
@pytest.mark.parametrize("model", ["banditNarm_delta", "EU-DEL-TDC"])
def test_learning_afresh_equals_separate_runs(model):
    frame = bdl.simulate(model, bdl.get_task("two_arms", n_trials=30), n_participants=2, seed=3).to_frame()
    frame = frame.filter(regex="^(?!true_)").assign(game=(frame["trial"] - 1) // 10)
    afresh = bdl.read(frame, paradigm="bandit", columns={"afresh": "game"})
    apart = bdl.read(
        frame.assign(participant=frame["participant"] + frame["game"].astype(str)).drop(columns="trial"),
        paradigm="bandit",
    )
    values = dict.fromkeys((model := bdl.get_model(model)).parameters, 0.4)
    expected = model.loglik(apart, values).to_numpy().reshape(2, 3).sum(axis=1)
    for engine in ("fused", "scan"):
        np.testing.assert_allclose(model.loglik(afresh, values, engine=engine), expected)


EFFORT = P(
    "effort",
    {
        "cue": P.shown(["red", "green", "blue"]),
        "accept": P.choice(["no", "yes"]),
        "luck": P.outcome(2),
        "lever": P.choice(3),
        "reward": P.outcome(),
    },
)


class Worker(bdl.Agent):
    parameters = {"eta": RATE, "z": bdl.Parameter("bias")}

    def start(self, p):
        return {"value": pt.zeros((3, 3))}

    def step(self, p, state, trial):
        value, cue = state["value"], trial.observe("cue")
        trial.choose("accept", logits=[0, value[cue].max() + p["z"]])
        lever = trial.choose("lever", logits=(2 + trial.observe("luck")) * value[cue])
        return {"value": value[cue, lever].inc(p["eta"] * (trial.observe("reward") - value[cue, lever]))}


def effort_task(player, rng):
    for _ in range(player.n_trials):
        cue = rng.integers(3, size=player.size)
        accept = player.choose("accept", cue=cue)
        lever = player.choose("lever", luck=rng.integers(2, size=player.size))
        player.finish(reward=accept * (lever == cue) + rng.normal(0, 0.1, player.size))


@pytest.fixture(scope="module")
def effort():
    task, values = EFFORT.task(effort_task, n_trials=150), {"eta": 0.3, "z": -0.5}
    return bdl.read(
        bdl.simulate(Worker, task, parameters=values, n_participants=12, seed=0).to_frame(), paradigm=EFFORT
    )


@SHORT_RUNS
def test_an_own_paradigm_with_a_cue_and_two_choices(effort, tmp_path):
    short, expected = bdl.read(effort.to_frame().query("trial <= 9").head(18), paradigm=EFFORT), []
    for _, rows in short.to_frame().groupby("participant"):
        value = {cue: np.zeros(3) for cue in ("red", "green", "blue")}
        for row in rows.itertuples():
            own, lever = value[row.cue], int(row.lever) - 1
            expected.append(special.log_softmax([0, own.max() - 0.5])[int(row.accept == "yes")])
            expected.append(special.log_softmax((1 + int(row.luck)) * own)[lever])
            own[lever] += 0.3 * (row.reward - own[lever])
    point = np.array([[special.ndtri(0.3)] * 2, [-0.5] * 2])
    for engine in ("fused", "scan"):
        graph = bdl.get_model(Worker).to_pymc(short, method="individual", engine=engine)
        found = graph.compile_logp(graph.observed_RVs, sum=False)({graph.value_vars[0].name: point})[0]
        np.testing.assert_allclose(found, expected)

    bdl.fit(effort, Worker, method="mle", jobs=1).save(tmp_path / "fit.nc")
    fit = bdl.load(tmp_path / "fit.nc")
    estimates = fit.parameters.groupby("parameter")["estimate"].agg(["mean", "sem"])
    assert (abs(estimates["mean"] - pd.Series({"eta": 0.3, "z": -0.5})) < 4 * estimates["sem"]).all()
    assert fit.trials.paradigm == EFFORT
    np.testing.assert_allclose(fit.participants["random_loglik"], -150 * np.log(6))
    np.testing.assert_allclose(fit.participants["bic"], -2 * fit.participants["max_loglik"] + 2 * np.log(300))


def test_without_a_task_simulation_says_what_it_lacks(effort):
    fit = bdl.fit(effort.select(participant="sim001"), Worker, method="mle")
    for target in (effort, EFFORT):
        with pytest.raises(bdl.InputError, match=r"effort has no task.*paradigm\.task"):
            bdl.simulate(fit, target)
    check = fit.predict(runs=20)
    assert set(check.table["mode"]) == {"one step ahead"} and "has no task" in check.warnings[0]
    free = fit.predict(task=EFFORT.task(effort_task, n_trials=10), runs=20).table.query("mode == 'simulated'")
    np.testing.assert_allclose(free["observed"], check.table["observed"])
    with pytest.raises(bdl.InputError, match="another paradigm"):
        fit.predict(task="igt")


@pytest.mark.parametrize(
    ("play", "message"),
    [
        (lambda player, rng: player.choose("accept"), "not yet given or asked for 'cue'"),
        (lambda player, rng: player.choose("accept", cue=[0, 1]), "one number, or one for each"),
        (lambda player, rng: player.choose("accept", queue=0), "Unknown column 'queue'"),
        (lambda player, rng: None, "never called player.finish"),
        (
            lambda p, rng: (p.choose("accept", cue=3), p.choose("lever", luck=0), p.finish(reward=1)),
            "'cue' a value that is not a label's position, 0 to 2",
        ),
    ],
)
def test_mistakes_in_a_task_are_named(play, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.simulate(Worker, EFFORT.task(play, n_trials=5), seed=0)


def test_a_comparison_with_a_label_that_cannot_occur_is_refused(effort):
    class CountsFromOne(Worker):
        def step(self, p, state, trial):
            return super().step(p | {"z": p["z"] * (trial.observe("cue") == 3)}, state, trial)

    with pytest.raises(bdl.InputError, match=r"compares 'cue' with 3.* as 0 to 2"):
        bdl.fit(effort, CountsFromOne, method="mle")


@SHORT_RUNS
def test_an_own_paradigm_is_found_in_its_file(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "from bayes_dl import Paradigm as P\nflip = P('flip', {'side': P.choice(2), 'won': P.outcome(2)})"
    )
    frame = pd.DataFrame({"participant": "a", "side": [1, 2, 2], "won": [2, 1, 2]})
    assert bdl.read(frame, paradigm=f"{file}:flip").paradigm.name == "flip"
    with pytest.raises(bdl.InputError, match="Did you mean 'flip'"):
        bdl.read(frame, paradigm=f"{file}:flop")
    with pytest.raises(bdl.InputError, match=r"empty cell.* Fill it in"):
        bdl.read(frame.assign(won=[2, None, 1]), paradigm=f"{file}:flip")


def test_an_agent_in_a_file_needs_no_card_and_may_subclass_a_built_in_one(trials, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from bayes_dl.paradigms.bandit import Delta\n"
        "class Twice(Delta):\n"
        "    def step(self, p, state, trial):\n"
        "        return super().step(p | {'tau': 2 * p['tau']}, state, trial)\n"
    )
    model = bdl.get_model(f"{tmp_path / 'mine.py'}:Twice")
    expected = plain_loglik(trials, lambda v, beta: special.softmax(beta * v))
    assert model.name == "Twice"
    np.testing.assert_allclose(model.loglik(trials, {"A": 0.3, "tau": 0.85}), expected)
    with pytest.raises(bdl.InputError, match="Did you mean 'Twice'"):
        bdl.get_model(f"{tmp_path / 'mine.py'}:Twise")


def logits(formula):
    return learner(lambda p, v, trial: {"logits": p["beta"] * formula(v, trial)})


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (logits(lambda v, trial: v * trial.observe("loss")), "depends on 'loss', which is not known before"),
        (logits(lambda v, trial: v[trial.observe("choice")] + v), "depends on 'choice', which is not known"),
        (
            logits(lambda v, trial: v * trial.observe("stake")),
            "reads 'stake'.* Its columns are block, choice",
        ),
        (logits(lambda v, trial: v * trial.net), r"no 'net'. For a column: trial.observe\('net'\)"),
        (logits(lambda v, trial: v.sum()), "wrong shape"),
        (logits(lambda v, trial: v[:3]), r"has 4 options, so it needs 4 logits, but gets .*\(3,\)"),
        (logits(lambda v, trial: v + pt.ones(3)), r"shapes \(4,\) and \(3,\)"),
        (logits(lambda v, trial: v + v[4]), "index is out of range: it is 4"),
        (logits(lambda v, trial: v + v[trial.t]), "index is out of range.* participant sim001 on trial 5 "),
        (logits(lambda v, trial: v + (v[trial.t - 1] > 0)), "index is out of range.* on trial 1 "),
        (logits(lambda v, trial: v + v[trial.t / 100]), "index is out of range.* on trial 2 "),
        (logits(lambda v, trial: v + v[v > 0].sum()), "pt.switch"),
        (logits(lambda v, trial: v + pt.zeros(5000).sum()), "limit is 1,024"),
        (logits(lambda v, trial: v * pt.linalg.det(pt.outer(v, v))), "PyTensor's Det"),
        (learner(start=lambda self, p: {"value": pt.zeros(2)}), "4 options, so it needs 4 logits"),
        (learner(start=lambda self, p: {"value": 0.0}), "wrong shape"),
        (learner(start=lambda self, p: {"value": pt.zeros(4), "last": 0}), "'last', but no step returns it"),
        (learner(lambda p, v, trial: {"probabilities": pt.sigmoid(p["beta"] * v)}), "do not sum to 1"),
        (learner(lambda p, v, trial: {"probabilities": 0.25 + p["beta"] * (v - v.mean())}), "a negative one"),
        (learner(lambda p, v, trial: {"logits": v}), "'beta' has no effect"),
        (learner(lambda p, v, trial: {}), "either logits= or probabilities="),
        (learner(step=lambda self, p, state, trial: dict(state)), "never calls trial.choose"),
        (Worker, "reads 'accept', 'lever', 'cue', 'luck'"),
    ],
)
def test_mistakes_are_named_in_the_authors_terms(trials, agent, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.fit(trials, agent, method="mle")


def test_a_mistake_stops_a_simulation_too():
    with pytest.raises(bdl.InputError, match="do not sum to 1"):
        bdl.simulate(learner(lambda p, v, trial: {"probabilities": pt.sigmoid(p["beta"] * v)}), "igt", seed=0)


@pytest.mark.parametrize(("name", "state"), [("pvl_delta", "expectancy"), ("banditNarm_delta", "value")])
def test_the_scan_carries_the_models_names_and_does_not_grow_with_the_options(name, state):
    sizes = set()
    for decks in (3, 12):
        task = bdl.get_task({"decks": dict.fromkeys("ABCDEFGHIJKL"[:decks], (1, -1)), "n_trials": 5})
        graph = bdl.get_model(name).to_pymc(bdl.simulate(name, task, n_participants=2, seed=0), engine="scan")
        (scan,) = {v.owner for v in ancestors(graph.observed_RVs) if v.owner and isinstance(v.owner.op, Scan)}
        sizes.add(len(list(ancestors(scan.op.inner_outputs))))
    inner = pytensor.dprint(scan.outputs, file="str").split("Inner graphs")[1]
    assert len(sizes) == 1 and all(f" {word} [id" in inner for word in ("A", "net", "choice", state))
