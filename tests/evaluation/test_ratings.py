"""What is reported of fits that score ratings, with the choices and without."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_dl as bdl

QUIET = {"seed": 1, "jobs": 1, "progress": False}
N_TRIALS = 45
MOODS = bdl.Paradigm(
    "moods",
    {
        "choice": bdl.Paradigm.choice(["a", "b"]),
        "net": bdl.Paradigm.outcome(),
        "mood": bdl.Paradigm.rating(0, 1),
    },
)
OF_MOOD = {"weight": bdl.Parameter("weight", (0, 1)), "sd": bdl.Parameter("noise", (0.01, 1))}


class Chooser(bdl.Agent):
    parameters = {"bias": bdl.Parameter("bias")}

    def step(self, p, state, trial):
        trial.choose("choice", logits=[0, p["bias"]])


class Rater(bdl.Agent):
    parameters = OF_MOOD

    def step(self, p, state, trial):
        trial.observe("choice")
        trial.rate("mood", mean=0.5 + p["weight"] * trial.observe("net"), sd=p["sd"])


class Both(bdl.Agent):
    parameters = Chooser.parameters | OF_MOOD

    def step(self, p, state, trial):
        trial.choose("choice", logits=[0, p["bias"]])
        trial.rate("mood", mean=0.5 + p["weight"] * trial.observe("net"), sd=p["sd"])


@pytest.fixture(scope="module")
def frame():
    """Four simulated people, who rate their mood after every third trial."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"participant": np.repeat(list("pqrs"), N_TRIALS), "trial": [*range(1, 46)] * 4})
    table["choice"] = rng.choice(["a", "b"], len(table), p=[0.3, 0.7])
    table["net"] = rng.uniform(-1, 1, len(table))
    table["mood"] = (0.5 + 0.2 * table["net"] + rng.normal(0, 0.05, len(table))).where(
        table["trial"] % 3 == 0
    )
    return table


@pytest.fixture(scope="module")
def rivals(frame):
    models = {"chooser": Chooser, "rater": Rater, "both": Both}
    return bdl.fit_models(bdl.read(frame, paradigm=MOODS, scale=1), models, method="individual", **QUIET)


def test_only_the_ratings_that_were_given_count(rivals, frame):
    rated = frame.dropna()
    at_random = stats.norm.logpdf(rated["mood"], 0.5, 12**-0.5).reshape(4, -1).sum(axis=1)
    expected = {"rater": (2, 15, at_random), "both": (3, 60, at_random + N_TRIALS * np.log(0.5))}
    for label, (n_parameters, n_responses, random_loglik) in expected.items():
        people = rivals[label].participants
        np.testing.assert_allclose(
            people["bic"], n_parameters * np.log(n_responses) - 2 * people["max_loglik"]
        )
        np.testing.assert_allclose(people["random_loglik"], random_loglik)
        drawn = rivals[label].to_arviz(draws=40)["posterior_predictive"]["response"]
        assert drawn.sizes["scored"] == 4 * n_responses
        assert drawn.notnull().all()


def test_ratings_that_share_no_parameter_leave_the_score_of_the_choices_as_it_was(rivals):
    table = bdl.compare({label: rivals[label] for label in ("chooser", "both")}, on="choices", jobs=1).table
    assert table["delta"].max() < 4 * np.hypot(*table["mcse"])
    with pytest.raises(bdl.InputError, match="'rater' does not predict the choices"):
        bdl.compare(rivals, on="choices")


def test_a_study_ranks_each_set_of_responses_apart(frame, tmp_path):
    two_tasks = pd.concat([frame.assign(task="first"), frame.assign(task="second", net=frame["net"] * 0.9)])
    trials = bdl.read(two_tasks, paradigm=MOODS, scale=1)
    models = {"chooser": Chooser, "rater": Rater, "both": Both}
    study = bdl.analyze(trials, out=tmp_path, models=models, methods="mle", **QUIET)
    comparison = study.tables["comparison"]
    assert set(comparison["status"]) == {"ok"}
    assert set(comparison["rank"]) == {1}
    responses = comparison.groupby("model")["responses"].first().to_dict()
    assert responses == {"both": "choice, mood", "chooser": "choice", "rater": "mood"}
    assert study.tables["generalization"]["g2"].notna().all()
    assert len(study.fits(task="first", method="mle")["rater"].regressors()) == len(frame)
