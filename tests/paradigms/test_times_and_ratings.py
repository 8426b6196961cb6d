"""Times, omissions and ratings in tasks, runs and pictures. All data are simulated."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.evaluation.behaviour import describe_behaviour, split_by
from bayes_dl.evaluation.prediction import check_predictions
from bayes_dl.modelling.runs import runs_in
from bayes_dl.modelling.time_picture import QUANTILES
from bayes_dl.paradigms import paradigm_from_json
from bayes_dl.paradigms.tasks import replaying_omissions

TIMED = "pst_Q+diffusion"
VALUES = {"alpha": 0.2, "beta": 2, "a": 1.5, "tau": 0.3}


def timed_trials(people=4, **more):
    task = bdl.get_task("selection", n_trials=120, **more).with_conditions({"mood": ["safe", "threat"]})
    return bdl.simulate(TIMED, task, parameters=VALUES, n_participants=people, seed=0)


def table_of(trials):
    return trials.to_frame().join(trials.trial_columns)


def test_an_omission_is_a_missed_trial_that_a_timed_model_keeps():
    trials = timed_trials(deadline=1)
    rows = table_of(trials)
    missed = rows["choice"].isna()
    assert 0.05 < missed.mean() < 0.6 and rows["rt"].max() <= 1
    assert rows.loc[missed, ["rt", "reward"]].isna().all(axis=None) and rows["pair"].notna().all()
    runs = runs_in(trials.paradigm, rows, ["choice", "rt"])
    np.testing.assert_array_equal(runs.values["rt"].ravel(), rows["rt"].fillna(np.inf))
    assert runs_in(trials.paradigm, rows).played.sum() == runs.responded.sum() == (~missed).sum()
    assert paradigm_from_json(trials.paradigm.to_json()).deadline == 1


def test_observed_times_equal_those_worked_out_by_hand():
    trials = timed_trials()
    tables, _ = describe_behaviour(trials, None, [split_by(trials, "mood")], None, times=True)
    rows = table_of(trials).query("mood == 'threat'")
    wrong = rows[rows["choice"] == "second"].groupby("participant")["rt"]
    found = tables["behaviour_times"].query("subgroup == 'threat' and series == 'wrong'")
    assert (wrong.size() >= 5).all()
    np.testing.assert_allclose(found["observed"], wrong.quantile(list(QUANTILES)).unstack().mean())
    np.testing.assert_allclose(found["share"], (wrong.size() / 60).mean())
    bins = tables["behaviour_time_bins"].query("subgroup == 'threat' and series == 'wrong'")
    counts, _ = np.histogram(wrong.obj, [*bins["start"], bins["end"].iloc[-1]])
    np.testing.assert_allclose(bins["observed"] * (bins["end"] - bins["start"]), counts / len(rows))


@pytest.mark.parametrize("deadline", [None, 1.5])
def test_the_true_model_predicts_its_own_times_and_a_slower_one_does_not(deadline):
    trials = timed_trials(8, deadline=deadline)

    def check(**changes):
        priors = {**VALUES, **changes, "alpha": {"mu": (-0.84, 0.01), "sigma": 0.01}}
        definition, _ = bdl.get_model(TIMED)._definition.with_formula(trials, priors)
        return check_predictions(definition, trials, runs=60, seed=1, by=[split_by(trials, "mood")])[0][
            "times"
        ]

    times = check()
    assert len(times) == 2 * 3 * 2 * len(QUANTILES)  # modes, views, kinds of response
    assert times["observed"].between(times["lower"], times["upper"]).mean() > 0.75
    slower = check(tau=0.6).query("quantile == 0.1")
    assert (slower["observed"] < slower["lower"]).all()


def test_omitted_trials_are_shown_again_in_their_places():
    trials = timed_trials(deadline=1)
    rows = table_of(trials)
    task = replaying_omissions(bdl.get_task(trials), trials, np.flatnonzero(rows["choice"].isna()))
    again = bdl.simulate(TIMED, task, parameters=VALUES, n_participants=4, seed=1).to_frame()
    assert again["pair"].tolist() == rows["pair"].tolist()
    assert (
        task.conditions["mood"].dealt(trials.participants, 4, 120).T.ravel().tolist() == rows["mood"].tolist()
    )


def mood_paradigm(**picture):
    columns = {
        "bet": bdl.Paradigm.choice(["low", "high"]),
        "win": bdl.Paradigm.outcome(given="bet"),
        "mood": bdl.Paradigm.rating(0, 10),
    }
    return bdl.Paradigm("moods", columns, picture=bdl.Picture(**picture))


class Rater(bdl.Agent):
    parameters = {"joy": bdl.Parameter("mood after a win", (4, 6))}

    def step(self, p, state, trial):
        trial.rate("mood", mean=2 + p["joy"] * trial.observe("win"), sd=0.1)
        return {}


class Better(Rater):
    def step(self, p, state, trial):
        trial.choose("bet", logits=[0, 0])
        return super().step(p, state, trial)


def rated_trials(paradigm):
    def play(player, rng):
        for trial in range(player.n_trials):
            player.rate("mood", trial % 3 == 2, win=player.choose("bet"))
            player.finish()

    return bdl.simulate(
        Better, paradigm.task(play, n_trials=60), parameters={"joy": 5}, n_participants=3, seed=0
    )


def test_ratings_are_asked_for_where_they_were_and_are_drawn():
    trials = rated_trials(mood_paradigm(measure="Mood", mean="mood", by="bet"))
    rows = trials.to_frame()
    assert (rows["mood"].notna() == (rows["trial"] % 3 == 0)).all()
    expected = rows.groupby(["bet", "participant"])["mood"].mean().groupby("bet").mean()
    assert bdl.behaviour(trials).table.set_index("level")["mean"].to_dict() == pytest.approx(
        expected.to_dict()
    )
    for model in (Better, Rater):
        again = bdl.simulate(model, trials, parameters={"joy": 4}, n_participants=3, seed=1).to_frame()
        pd.testing.assert_series_equal(again["mood"].isna(), rows["mood"].isna())
        assert (again["mood"] - 2 - 4 * again["win"]).abs().max() < 0.5
        # A model of ratings alone lives through the person's own choices.
        assert again["bet"].equals(rows["bet"]) == (model is Rater)


@pytest.mark.parametrize(("model", "others"), [(Rater, set()), (Better, {"Share of choices"})])
def test_the_ratings_that_a_model_scores_are_checked(model, others):
    trials = rated_trials(mood_paradigm())
    check = bdl.get_model(model).predict(trials, runs=50, seed=1)
    assert set(check.table["measure"]) == {"Mean mood", *others}
    assert {ax.get_ylabel() for ax in check.plot().figure.axes} - {""} == {"Mean mood", *others}
    table = check.table.query("measure == 'Mean mood' and mode == 'one step ahead'")
    rows = trials.to_frame()
    expected = rows.groupby([(rows["trial"] - 1) // 20, "participant"])["mood"].mean().groupby(level=0).mean()
    np.testing.assert_allclose(table["observed"], expected)
    assert table["observed"].between(table["lower"], table["upper"]).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: bdl.Paradigm("x", {"rt": bdl.Paradigm.time(), "a": bdl.Paradigm.choice(2)}),
            "directly after",
        ),
        (lambda: bdl.simulate("bart_par4+diffusion", "balloons", seed=0), "a row is several choices"),
        (lambda: bdl.Paradigm.rating(5, 1), "from low to high"),
        (lambda: bdl.get_task("selection", deadline=0), "positive number of seconds"),
    ],
)
def test_mistaken_times_and_ratings_are_refused(make, message):
    with pytest.raises(bdl.InputError, match=message):
        make()
