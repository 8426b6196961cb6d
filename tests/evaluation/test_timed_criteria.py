"""What is reported of fits that score response times, beside fits of the same choices that do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.evaluation.criteria.scores import score
from bayes_dl.evaluation.study import compared, evaluate_fit
from bayes_dl.evaluation.tables import TABLES

QUIET = {"seed": 1, "jobs": 1, "progress": False}
TAU = 2.0
N_TRIALS = 60
CONTAMINANTS = 0.02


def chances_of_choices(rows, rates):
    """(trial, draw): the delta rule's probability of each choice that was made, for each learning rate."""
    values = np.zeros((2, len(rates)))
    found = []
    for choice, payoff in zip(rows["choice"].astype(int) - 1, rows["net"], strict=True):
        found.append(special.softmax(TAU * values, axis=0)[choice])
        values[choice] += rates * (payoff - values[choice])
    return np.array(found)


@pytest.fixture(scope="module")
def frame():
    """Four simulated people on a bandit. The first makes one response far too early, and misses another."""
    rng = np.random.default_rng(0)
    rows = []
    for person in range(4):
        values = np.zeros(2)
        for trial in range(N_TRIALS):
            choice = int(rng.random() < special.expit(TAU * (values[1] - values[0])))
            payoff = 1.0 if rng.random() < (0.7 if choice == trial // 20 % 2 else 0.3) else -1.0
            values[choice] += 0.3 * (payoff - values[choice])
            time = min(0.35 + rng.gamma(2.5, 0.15), 2.4)
            rows.append({"participant": f"p{person}", "choice": choice + 1.0, "net": payoff, "rt": time})
    table = pd.DataFrame(rows).assign(trial=np.tile(np.arange(N_TRIALS) + 1, 4))
    table.loc[10, "rt"] = 0.16
    table.loc[30, ["choice", "net", "rt"]] = np.nan
    return table


@pytest.fixture(scope="module")
def rivals(frame):
    trials = bdl.read(frame, paradigm="bandit", scale=1, time_unit="s", deadline=2.5)
    models = {
        "plain": bdl.get_model("banditNarm_delta", priors={"tau": TAU}),
        "timed": bdl.get_model("banditNarm_delta", priors={"tau": TAU}, response="diffusion"),
    }
    return bdl.fit_models(trials, models, method="individual", **QUIET)


def test_criteria_that_mean_nothing_for_times_are_left_out(rivals):
    fit = rivals["timed"]
    table = bdl.compare(fit, thorough="mdl", jobs=1).table
    assert set(table["criterion"]) == {"log_evidence", "elpd_loo", "elpd_waic", "aic", "bic"}
    assert set(table["responses"]) == {"choice, rt"}
    people = fit.participants
    assert people[["g2_baseline", "bic_vs_baseline", "bernoulli_loglik"]].isna().all(axis=None)
    # A choice and its time are one observation, and so is an omission.
    penalty = len(set(fit.parameters["parameter"])) * np.log(N_TRIALS)
    np.testing.assert_allclose(people["bic"], penalty - 2 * people["max_loglik"])


def test_responding_at_random_is_a_coin_and_an_exponential_time(rivals, frame):
    # The mean time is half of the deadline.
    time = stats.expon(scale=1.25)
    by_trial = pd.Series(np.log(0.5) + time.logpdf(frame["rt"])).fillna(time.logsf(2.5))
    expected = by_trial.groupby(frame["participant"]).sum()
    np.testing.assert_allclose(rivals["timed"].participants["random_loglik"], expected)


def test_fits_of_different_responses_are_never_ranked_together(rivals):
    with pytest.raises(bdl.InputError, match='on="choices"'):
        bdl.compare(rivals)
    tables, issues = compared({label: score(fit._record) for label, fit in rivals.items()})
    assert set(tables["comparison"]["rank"]) == {1}
    assert "selection" not in tables
    assert "ranked_apart" in {issue.code for issue in issues}


def test_the_choices_alone_are_scored_by_leaving_each_out_with_its_time(rivals, frame):
    found = bdl.compare(rivals, on="choices", jobs=1).table.set_index("model")
    assert set(found["criterion"]) == {"elpd_choices"}
    usual = bdl.compare(rivals["plain"], jobs=1).table.set_index("criterion").loc["elpd_loo"]
    assert found.loc["plain", "value"] == pytest.approx(usual["value"], abs=4 * found.loc["plain", "mcse"])

    # The diffusion keeps the agent's choice probabilities, apart from its contaminants.
    fit = rivals["timed"]
    pointwise = fit.log_likelihood().stack(sample=("chain", "draw"))
    expected = 0
    for who, rows in frame.groupby("participant"):
        rates = fit.tree["posterior"]["A"].sel(participant=who).to_numpy().ravel()
        chances = (1 - CONTAMINANTS) * chances_of_choices(rows.dropna(), rates) + CONTAMINANTS / 2
        own = pointwise.to_numpy()[pointwise["participant"] == who][rows["rt"].notna()]
        expected += np.log((special.softmax(-own, axis=1) * chances).sum(axis=1)).sum()
    assert found.loc["timed", "value"] == pytest.approx(expected, abs=4 * found.loc["timed", "mcse"])


def test_regressors_find_the_contaminant_and_give_an_omission_no_choice(rivals):
    rows = rivals["timed"].regressors()
    assert rows["contaminant_probability"].idxmax() == 10
    assert rows.loc[10, "contaminant_probability"] > 0.9
    assert rows.loc[10, "rt"] == 0.16
    assert rows.loc[30, ["choice_probability", "surprise", "prediction_error"]].isna().all()
    assert rows.drop(index=30)["surprise"].notna().all()
    np.testing.assert_allclose(rows["probability_1"] + rows["probability_2"], 1)


def test_arviz_gets_choices_and_times_drawn_one_step_ahead(rivals):
    tree = rivals["timed"].to_arviz(draws=200)
    observed = tree["observed_data"]["response"]
    drawn = tree["posterior_predictive"]["response"]
    assert drawn.dims == ("chain", "draw", *observed.dims)
    assert tree["log_likelihood"]["response"].sizes["scored"] == 4 * N_TRIALS
    medians = np.median(drawn.to_numpy()[..., 1], axis=-1)
    assert np.median(observed.to_numpy()[:, 1]) == pytest.approx(medians.mean(), abs=4 * medians.std())


def test_a_timed_fit_predicts_choices_and_times_on_another_task(rivals, frame):
    fit = rivals["timed"]
    again = bdl.read(frame.assign(task="again"), paradigm="bandit", scale=1, time_unit="s", deadline=2.5)
    found = bdl.generalize(fit, again, runs=4, jobs=1)
    pointwise = np.log(np.exp(fit.log_likelihood()).mean(("chain", "draw")))
    gain = pointwise.groupby("participant").sum().to_numpy() - fit.participants["random_loglik"]
    np.testing.assert_allclose(found.table["g2"], 2 * gain)
    assert set(found.summary["responses"]) == {"choice, rt"}
    assert found.simulation["msd"].notna().all()
    np.testing.assert_allclose(found.curves.groupby("trial")["observed"].sum(), 1)


def test_a_study_has_the_observed_and_predicted_times_under_their_declared_columns(rivals, frame):
    fit = rivals["timed"]
    tables = evaluate_fit(fit._record, "m").tables | bdl.behaviour(fit.trials, times=True)._tables
    medians = frame.groupby(["choice", "participant"])["rt"].median().groupby("choice").mean()
    for name in ("times", "behaviour_times"):
        found = tables[name].query("quantile == 0.5").groupby("series")["observed"].mean()
        np.testing.assert_allclose(found, medians)
    for name in ("times", "time_bins", "behaviour_times", "behaviour_time_bins"):
        assert set(tables[name]) == set(TABLES[name].names)
    assert tables["times"]["predicted"].notna().all()
