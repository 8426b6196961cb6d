"""The network of `headroom`: what it is told, whom it learns from, and what is concluded from it."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
import quadrature
from matplotlib.figure import Figure
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl.cli import app
from bayes_dl.evaluation.criteria.criterion import Score
from bayes_dl.evaluation.headroom import folds, measure, network
from bayes_dl.evaluation.headroom.inputs import network_inputs
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.progress import silent
from bayes_dl.inference.record import Problem, Settings


def problem_of(trials, model):
    return Problem(bdl.get_model(model)._definition, trials, Settings("hierarchical", 1))


def simulated(model, task, people, n_trials):
    return bdl.simulate(model, bdl.get_task(task, n_trials=n_trials), n_participants=people, seed=1)


def log_probabilities(problem, scale):
    """Run the network with random weights of this size, so that every input moves every logit."""
    sequences, cells = network_inputs([problem])
    rng = np.random.default_rng(1)
    weights = {
        name: (scale * rng.standard_normal(values.shape)).astype("float32")
        for name, values in network.initial_weights(sequences, rng).items()
    }
    return network.Network(sequences, cells).predict(weights, np.arange(len(sequences.taken)))


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ("pvl_delta", "igt"),
        ("ts_par4", "two_step"),
        ("gng_m1", "go_no_go"),
        ("bart_ewmv", "balloons"),
        ("wcs_sql", "card_sorting"),
    ],
)
def test_a_choice_is_predicted_from_its_past_alone(model, task):
    """People who share a past, and then take each option and go their own ways, have p that sum to 1."""
    problem = problem_of(simulated(model, task, 8, 12), model)
    (name, runs), *_ = problem.runs.items()
    step = 5
    order = [column for column, _ in runs.layout.columns]
    for position, (choice, column) in enumerate(runs.layout.choices.items()):
        values = {key: array.copy() for key, array in runs.values.items()}
        for key in order:
            shared = step + (order.index(key) < order.index(choice))
            values[key][: column.options, :shared] = values[key][0, :shared]
        values[choice][: column.options, step] = range(column.options)
        problem.runs[name] = replace(runs, values=values)
        p = np.exp(log_probabilities(problem, 0.3)[: column.options, step, position])
        assert p.sum() == pytest.approx(1, abs=1e-5)
        assert np.ptp(p) > 0.01


def test_an_outcome_moves_the_later_predictions_alone():
    problem = problem_of(simulated("gng_m1", "go_no_go", 8, 12), "gng_m1")
    (name, runs), *_ = problem.runs.items()
    before = log_probabilities(problem, 0.3)
    # Swapping two people's outcomes leaves the scale of that input as it was.
    outcomes = runs.values["outcome"].copy()
    other = np.flatnonzero(outcomes[:, 4] != outcomes[0, 4])[0]
    outcomes[[0, other], 4] = outcomes[[other, 0], 4]
    problem.runs[name] = replace(runs, values={**runs.values, "outcome": outcomes})
    change = np.abs(log_probabilities(problem, 0.3) - before)[0, :, 0]
    assert change[:5].max() < 1e-6
    assert change[5:7].min() > 1e-4


def test_a_blank_network_scores_chance_on_the_choices_that_models_score(cohort):
    """Two visits, with missed trials, a short run, and someone who came only once."""
    frame = cohort.to_frame()
    frame.loc[[3, 50, 51], ["deck", "gain", "loss"]] = np.nan
    first, second, *_ = cohort.participants
    is_dropped = (frame["participant"] == first) & (frame["task"] == "igt")
    is_dropped |= (frame["participant"] == second) & (frame["trial"] > 30)
    frame = frame[~is_dropped]
    with pytest.warns(bdl.ResultWarning):
        trials = bdl.read(frame, scale=1)
    played = frame.dropna(subset="deck").groupby(["participant", "task"]).size()
    expected = -np.log(4) * (played - 1).groupby("participant").sum()
    found = log_probabilities(problem_of(trials, "pvl_delta"), 0).sum(axis=(1, 2))
    np.testing.assert_allclose(found, expected[list(trials.participants)], rtol=1e-5)


def test_the_network_is_told_the_covariates_and_conditions_of_any_rival(igt):
    trials = bdl.read(
        igt.to_frame().assign(mood=lambda frame: np.where(frame["trial"] % 3, "up", "down")), scale=1
    )
    plain = problem_of(trials, "pvl_delta")
    options = FitOptions(seed=1, formula={"A": "~ group", "c": "~ mood"})
    facts = network_inputs([plain, options.problem(plain.definition, trials)])[0].facts

    def is_among_facts(indicator):
        return any(
            abs(np.corrcoef(fact.ravel(), indicator)[0, 1]) > 0.999
            for fact in np.moveaxis(facts, -1, 0)
            if np.ptp(fact)
        )

    frame = trials.to_frame()
    assert is_among_facts(frame["group"] == "odd")
    assert is_among_facts(frame["trial"] % 3 == 0)


@pytest.mark.filterwarnings("ignore:One deck was chosen throughout")
def test_nobody_is_on_two_sides_of_a_split_and_copies_stay_together():
    frame = simulated("wsls", "igt", 30, 40).to_frame()
    original = frame["participant"].iloc[0]
    frame = pd.concat([frame, frame[frame["participant"] == original].assign(participant="copy")])

    def splits(rows):
        with pytest.warns(bdl.ResultWarning, match="identical"):
            trials = bdl.read(rows, scale=1)
        names = np.array(trials.participants)
        validation = folds.CrossValidation([problem_of(trials, "wsls")], 1, silent)
        places = np.ndindex(folds.FOLDS, folds.NETWORKS)
        return {place: [set(names[side]) for side in validation.split(*place)] for place in places}

    found = splits(frame)
    for sides in found.values():
        assert sum(map(len, sides)) == len(set.union(*sides)) == 31
        assert all(side and ("copy" in side) == (original in side) for side in sides)
    predicted = [found[fold, 0][2] for fold in range(folds.FOLDS)]
    assert sum(map(len, predicted)) == len(set.union(*predicted)) == 31
    assert splits(frame.sort_values(["participant", "trial"], ascending=[False, True])) == found


@pytest.fixture(scope="module")
def hundred():
    return problem_of(simulated("wsls", "igt", 100, 11), "wsls")


def judged(monkeypatch, problem, *, gain, lead, noise=0.1, doubling=0.0):
    """Judge a model against made-up scores of a network. The arguments are per person."""
    people = list(problem.trials.participants)
    rng = np.random.default_rng(1)
    spread = rng.standard_normal((2, len(people)))
    spread -= spread.mean(axis=1, keepdims=True)
    of_network = pd.Series(-10 * np.log(4) + gain + spread[0], people)
    of_model = of_network - lead + noise * spread[1]
    scores = SimpleNamespace(
        has_enough_people=True, elpd=of_network, gain_from_doubling=pd.Series(doubling, people)
    )
    monkeypatch.setattr(measure, "CrossValidation", lambda *_: scores)
    # In another order, since people are paired by their ids.
    rival = measure.Rival(problem, Score(of_model[::-1]), ())
    tables, issues = measure.measure_headroom({"model": rival}, 1)
    return tables["headroom"].iloc[0], issues, of_model.to_numpy(), of_network.to_numpy()


def test_share_and_errors_match_a_bootstrap(monkeypatch, hundred):
    row, _, of_model, of_network = judged(monkeypatch, hundred, gain=4, lead=1, noise=0.5)
    assert (row["headroom"], row["share"], row["finding"]) == (
        pytest.approx(100),
        pytest.approx(0.75),
        "headroom",
    )
    samples = np.random.default_rng(2).integers(100, size=(4000, 100))
    chance = -10 * np.log(4)
    shares = (of_model - chance)[samples].sum(axis=1) / (of_network - chance)[samples].sum(axis=1)
    assert row["se"] == pytest.approx((of_network - of_model)[samples].sum(axis=1).std(), rel=0.05)
    assert row["share_se"] == pytest.approx(shares.std(), rel=0.05)


@pytest.mark.parametrize(
    "scores",
    [
        {"gain": 0.05, "lead": 0.0},
        {"gain": 4, "lead": -1},
        {"gain": 4, "lead": 0.0, "noise": 3},
        {"gain": 4, "lead": 0.0, "doubling": 1},
    ],
    ids=["at chance", "far behind", "uncertain", "still learning"],
)
def test_a_network_that_has_not_learnt_shows_nothing(monkeypatch, hundred, scores):
    row, issues, *_ = judged(monkeypatch, hundred, **scores)
    assert row["finding"] == "too few people"
    assert np.isnan(row["share"])
    assert [issue.code for issue in issues] == ["headroom_too_few"]


def test_a_network_that_has_learnt_and_ties_finds_none(monkeypatch, hundred):
    row, issues, *_ = judged(monkeypatch, hundred, gain=4, lead=-0.1, doubling=0.1)
    assert (row["finding"], row["share"], issues) == ("none found", pytest.approx(1.025), [])


def test_eight_people_are_too_few_in_python_and_at_the_command(fits, tmp_path):
    fit = fits["hierarchical"]
    result = bdl.headroom(fit)
    row = result.table.iloc[0]
    compared = bdl.compare(fit).table.set_index("criterion")
    assert row["elpd"] == pytest.approx(compared.loc["elpd_new_participant", "value"])
    assert row["chance_elpd"] == pytest.approx(-8 * 39 * np.log(4))
    assert row[["network_elpd", "headroom", "share"]].isna().all()
    assert "cannot learn enough" in str(result)
    assert not result.plot(ax=Figure().add_subplot()).patches

    fit.save(tmp_path / "fit.nc")
    run = CliRunner().invoke(app, ["headroom", str(tmp_path / "fit.nc"), "--out", str(tmp_path / "out.csv")])
    assert run.output.strip() == str(result)
    assert pd.read_csv(tmp_path / "out.csv")["finding"].tolist() == ["too few people"]


def test_what_cannot_be_measured_is_refused(fits, monkeypatch):
    with pytest.raises(bdl.InputError, match='method="hierarchical"'):
        bdl.headroom(fits["individual"])
    with pytest.raises(bdl.InputError, match="seed"):
        bdl.headroom(fits["hierarchical"], seed=-1)
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(bdl.InputError, match=r"bayes-dl\[jax\]"):
        bdl.headroom(fits["hierarchical"])


def test_only_training_imports_jax():
    code = "import sys, bayes_dl.api.headroom, bayes_dl.study.runner; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_training_is_seeded_whatever_precision_jax_is_set_to():
    problem = problem_of(simulated("wsls", "igt", 20, 10), "wsls")
    is_double = jax.config.jax_enable_x64

    def scores(seed):
        return folds.CrossValidation([problem], seed, silent).elpd

    first = scores(1)
    assert jax.config.jax_enable_x64 == is_double
    with jax.enable_x64(not is_double):
        assert scores(1).equals(first)
    assert not scores(2).equals(first)


@pytest.mark.slow
def test_there_is_headroom_with_a_wrong_model_and_none_with_the_true_one():
    population = {"xi": (-1.5, 0.3), "ep": (-0.8, 0.4), "rho": (1.0, 0.3)}

    trials = bdl.simulate("gng_m1", "go_no_go", population=population, n_participants=60, seed=1)
    models = {"true": "gng_m1", "wrong": bdl.get_model("gng_m1", priors={"ep": 1.0, "xi": 0.1})}
    result = bdl.headroom(bdl.fit_models(trials, models, seed=1, jobs=1))
    rows = result.table.set_index("model")
    assert rows["finding"].to_dict() == {"true": "none found", "wrong": "headroom"}
    assert f"true reaches {rows.loc['true', 'share']:.0%}" in str(result)
    bars = result.plot(ax=Figure().add_subplot()).patches
    assert [bar.get_width() for bar in bars] == pytest.approx(100 * rows["share"].to_numpy())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayes_dl.ResultWarning")
def test_a_thorough_study_has_headroom_or_says_that_it_lacks_the_extra(igt, tmp_path, monkeypatch):
    def study():
        model = quadrature.one_parameter_model()
        return bdl.analyze(
            igt, models=model, methods="hierarchical", thorough=True, out=tmp_path, seed=1, jobs=1
        )

    with monkeypatch.context() as patched:
        patched.setitem(sys.modules, "optax", None)
        assert "headroom_skipped" in {issue.code for issue in study().issues}
    assert not (tmp_path / "headroom.csv").exists()

    sentence = "With 8 participants, a neural network cannot learn enough"
    assert sentence in " ".join(str(study()).split())
    assert sentence in (tmp_path / "report.html").read_text("utf-8")
    assert pd.read_csv(tmp_path / "headroom.csv")["finding"].tolist() == ["too few people"]
    assert sentence in CliRunner().invoke(app, ["headroom", str(tmp_path)]).output
