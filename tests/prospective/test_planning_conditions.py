"""Simulation, recovery, power and assessment for parameters that vary within a run."""

import discounters as d
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl.cli import app

QUIET = {"seed": 1, "progress": False}
SLOPE = "k_by_mood"
# The four offers come once in each mood, and "tense" is the later level.
MOOD = {"formula": {"k": "~ mood"}, "conditions": {"mood": ["calm"] * 4 + ["tense"] * 4}}
POPULATION = d.POPULATION | {SLOPE: (0.4, 0.2)}


@pytest.fixture(scope="module")
def trials():
    return bdl.simulate(d.model(), d.task(160), population=POPULATION, n_participants=24, **MOOD, seed=1)


@pytest.fixture(scope="module")
def fit(trials):
    return bdl.fit(trials, d.model(), formula=MOOD["formula"], jobs=1, **QUIET)


def whole(trials):
    return trials.to_frame().join(trials.trial_columns)


def chance_of_waiting(frame, x):
    """For each row, from the person's true values and the row's coded condition."""
    eta = special.ndtri(frame["true_k"]) + frame[f"true_{SLOPE}"] * x
    return d.waits(eta)[np.arange(len(frame)), (frame["trial"] - 1) % len(d.OFFERS)]


def assert_chosen_by(frame, x):
    """In each offer and condition, as many wait as the true values say."""
    chances = chance_of_waiting(frame, x)
    parts = pd.DataFrame({"excess": (frame["choice"] == "later") - chances, "var": chances * (1 - chances)})
    cells = parts.groupby([(frame["trial"] - 1) % len(d.OFFERS), x > 0]).sum()
    assert stats.chi2.sf((cells["excess"] ** 2 / cells["var"]).sum(), len(cells)) > 1e-3


def test_a_planted_slope_moves_each_trial_of_its_condition(trials):
    frame = whole(trials)
    assert frame["mood"][:9].tolist() == [*MOOD["conditions"]["mood"], "calm"]
    assert_chosen_by(frame, np.where(frame["mood"] == "tense", 0.5, -0.5))
    with pytest.raises(AssertionError):
        assert_chosen_by(frame, np.where(frame["mood"] == "tense", 1e-9, 0))


def test_a_number_moves_it_per_sd_in_orders_that_people_take_in_turn():
    orders = [[1.0] * 4 + [5.0] * 4, [15.0] * 4 + [11.0] * 4]
    options = {"formula": MOOD["formula"], "conditions": {"mood": orders}, "n_participants": 24, "seed": 1}
    frame = whole(bdl.simulate(d.model(), d.task(160), population=POPULATION, **options))
    assert frame.query("trial == 1")["mood"].tolist() == [1, 15] * 12
    centred = frame["mood"] - frame.groupby("participant")["mood"].transform("mean")
    assert_chosen_by(frame, centred / centred[:160].std())


@pytest.mark.parametrize("size", [None, 40])
def test_a_fit_is_simulated_with_its_own_conditions(fit, size):
    frame = whole(bdl.simulate(fit, d.task(160), n_participants=size, conditions=MOOD["conditions"], seed=1))
    assert_chosen_by(frame, np.where(frame["mood"] == "tense", 0.5, -0.5))
    again = whole(bdl.simulate(fit, fit.trials, n_participants=size, seed=1))
    assert again["mood"].tolist() == frame["mood"].tolist()
    with pytest.raises(bdl.InputError, match="mood"):
        bdl.simulate(fit, d.task(8))


def test_slopes_are_recovered_and_calibrated():
    found = bdl.recover(d.model(beta=0.3), d.task(80), n_participants=40, **MOOD, jobs=1, **QUIET)
    assert set(found.calibration["quantity"]) == {"k", SLOPE, "log-likelihood"}
    assert found.calibration["passed"].all()


def test_models_with_and_without_a_term_are_told_apart(trials):
    models = {"moved": d.model(), "plain": d.model()}
    options = {
        "formula": {"moved": MOOD["formula"]},
        "population": {"moved": d.POPULATION | {SLOPE: (1, 0.1)}, "plain": d.POPULATION},
        **QUIET,
    }
    # The task is the one seen in trials, whose column the plain model's data must keep too.
    confusion = bdl.recover(models, trials, method="mle", n_participants=10, jobs=1, **options).confusion
    assert (confusion.query("criterion == 'bic' and model == picked")["share"] >= 0.8).all()
    picked = bdl.power(models, task=trials, n=10, simulated=1000, **options).table
    assert (picked["power"] > 0.99).all()


def test_where_slopes_are_measured_almost_exactly_the_power_is_a_paired_t_tests():
    offers = bdl.get_task("discounting", n_trials=1080)
    options = {"formula": MOOD["formula"], "conditions": {"mood": ["calm", "tense"]}, "simulated": 1000}
    population = {"k": (-2, 0.2), SLOPE: (5, 0.3)}
    found = bdl.power(
        d.model(beta=3), task=offers, population=population, effect={SLOPE: -0.12}, n=30, **options, **QUIET
    )
    row = found.table.iloc[0]
    expected = stats.nct.sf(stats.t.ppf(0.975, 29), 29, 0.4 * np.sqrt(30))
    assert row["power"] == pytest.approx(expected, abs=3 * row["se"] + 0.01)
    assert "effect of a condition" in repr(found)


def test_a_fit_gives_the_power_for_its_slope_and_for_an_interaction(fit):
    options = {"n": 30, "n_trials": 40, "simulated": 1000, **QUIET}
    null = bdl.power(fit, effect={SLOPE: 0}, **options).table
    assert null["power"].item() == pytest.approx(0.05, abs=0.003)
    within = bdl.power(fit, effect={SLOPE: 0.15}, **options).table
    between = bdl.power(fit, effect={SLOPE: 0.15}, study="groups", **options).table
    # A difference of two groups' means has twice the variance of one mean.
    z_within, z_between = special.ndtri([within["power"].item(), between["power"].item()]) + 1.96
    assert z_within / z_between == pytest.approx(np.sqrt(2), rel=0.1)


def test_a_new_persons_slope_is_assessed_as_on_a_grid(fit, trials, tmp_path):
    new = trials.select(participant="sim001")
    fit.to_reference().save(tmp_path / "reference.nc")
    found = bdl.load_reference(tmp_path / "reference.nc").assess(new, **QUIET).table.set_index("parameter")

    grid = np.linspace(-0.8, 1.6, 81)
    levels, slopes = (axis.ravel() for axis in np.meshgrid(d.GRID[100:400:3], grid))
    mu, sigma = (fit.tree["posterior"][name].to_numpy().reshape(-1, 2)[::20] for name in ("mu", "sigma"))
    points = np.column_stack([levels, slopes])[:, None]
    density = stats.norm.pdf(points, mu, sigma).prod(axis=2).mean(axis=1)
    for mood, run in whole(new).groupby("mood"):
        chances = d.waits(levels + slopes * (0.5 if mood == "tense" else -0.5), run)
        density *= np.where(run["choice"] == "later", chances, 1 - chances).prod(axis=1)
    mean = np.average(slopes, weights=density)
    sd = np.sqrt(np.average((slopes - mean) ** 2, weights=density))
    assert found.loc[SLOPE, "estimate"] == pytest.approx(mean, abs=0.1 * sd)

    with pytest.raises(bdl.InputError, match="a tracker cannot follow"):
        fit.track()
    with pytest.raises(bdl.InputError, match="a search does not place conditions"):
        bdl.design(fit)


@pytest.mark.filterwarnings("ignore:.*Not converged")
def test_a_covariate_that_changes_between_visits_is_simulated_with_its_visit(trials):
    frame = trials.select(participant=trials.participants[:12]).to_frame().filter(regex="^(?!true_)")
    number = frame["participant"].str[3:].astype(int)
    session = 1 + (frame["trial"] > 80)
    visits = bdl.read(frame.assign(session=session, dose=number * session), paradigm="discounting")
    fit = bdl.fit(visits, d.model(), formula="~ dose", draws=30, tune=30, jobs=1, **QUIET)
    tasks = [visits.select(task=task) for task in visits.tasks]
    for size in (None, 5):
        simulated = whole(bdl.simulate(fit, tasks, n_participants=size, seed=1))
        first, second = simulated.groupby(["task", "participant"])["dose"].first().unstack().to_numpy()
        assert (second == 2 * first).all()
        assert len(set(first)) == (size or 12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"conditions": None}, "Give its value on each trial"),
        ({"conditions": {"mood": [["calm"], ["tense"]]}}, "only columns that vary within a run"),
        ({"n_trials": [4, 8]}, "only columns that vary within a run"),
        ({"formula": {"kk": "~ mood"}}, "Did you mean 'k'"),
        ({"population": d.POPULATION}, f"for each of k, {SLOPE}"),
        ({"population": d.POPULATION | {SLOPE: (0, 0)}}, "lets people differ in their slopes"),
        ({"effect": {"k": 0.2}, "study": "conditions"}, f"This model's are {SLOPE}"),
        ({"effect_scale": "natural"}, "on the latent scale"),
    ],
)
def test_what_cannot_be_planned_is_refused(options, message):
    usual = {"task": d.task(8), "population": POPULATION, "effect": {SLOPE: 0.3}, **MOOD, **QUIET}
    with pytest.raises(bdl.InputError, match=message):
        bdl.power(d.model(), **usual | options)


def test_the_commands_take_a_formula_and_conditions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    term = [
        *("wsls", "--formula", "stay ~ mood", "--trials", "40", "--seed", "1"),
        *("--conditions", "mood=safe:20,threat:20", "--conditions", "mood=threat:20,safe:20"),
        *("--population", "stay=0:0.3,shift=0:0.3,stay_by_mood=1:0.5"),
    ]

    def run(*words):
        return CliRunner().invoke(app, [*words, *term], catch_exceptions=False).output

    run("simulate", "--out", "made.csv")
    orders = [["safe"] * 20 + ["threat"] * 20, ["threat"] * 20 + ["safe"] * 20]
    options = {
        "formula": {"stay": "~ mood"},
        "conditions": {"mood": orders},
        "population": {"stay": (0, 0.3), "shift": (0, 0.3), "stay_by_mood": (1, 0.5)},
    }
    expected = whole(bdl.simulate("wsls", bdl.get_task("igt", n_trials=40), **options, seed=1))
    pd.testing.assert_frame_equal(whole(bdl.read("made.csv"))[["deck", "mood"]], expected[["deck", "mood"]])
    assert "stay_by_mood" in run("recover", "--method", "mle", "--participants", "4", "--jobs", "1")
    assert "effect of a condition" in run("power", "--effect", "stay_by_mood=0.5", "--simulated", "1000")
    for text in ("mood", "mood=a:0", "mood=a:x", "=a"):
        with pytest.raises(bdl.InputError, match="--conditions takes"):
            run("simulate", "--out", "other.csv", "--conditions", text)
