"""Happiness after gambles: the published rule, hBayesDM's form of it, and a model of ratings alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_dl as bdl

QUIET = {"seed": 1, "jobs": 1, "progress": False}
VALUES = {"w0": 0.3, "w1": 0.5, "w2": 0.3, "w3": 0.8, "gamma": 0.6, "sigma_rating": 0.4}
THEIRS = {"w0": 0.3, "w1": 0.005, "w2": 0.003, "w3": 0.008, "gam": 0.6, "sig": 0.4}


@pytest.fixture(scope="module")
def simulated():
    return bdl.simulate("happiness_rutledge", "happiness", parameters=VALUES, n_participants=8, seed=1)


@pytest.fixture(scope="module")
def rows(simulated):
    """One person's file, as a lab would write it."""
    frame = simulated.select(participant="sim001").to_frame()
    gamble = np.where(frame["won"] == "yes", frame["gain"], -frame["loss"])
    outcome = np.where(frame["gamble"] == "gamble", gamble, frame["cert"])
    return frame[["participant", "gain", "loss", "cert", "gamble", "happy"]].assign(outcome=outcome)


def feelings(rows):
    """The discounted sum over all trials so far, as the paper writes it."""
    expected = (rows["gain"] - rows["loss"]) / 2
    terms = np.where(
        rows["gamble"] == "gamble", 0.3 * expected + 0.8 * (rows["outcome"] - expected), 0.5 * rows["cert"]
    )
    return np.convolve(terms / 100, 0.6 ** np.arange(len(rows)))[: len(rows)]


def test_the_published_rule_and_its_simulation(rows):
    residuals = (rows["happy"] - 0.3 - feelings(rows)).dropna()
    found = bdl.get_model("happiness_rutledge").loglik(bdl.read(rows, paradigm="happiness"), VALUES)
    assert found.item() == pytest.approx(stats.norm.logpdf(residuals, scale=0.4).sum())
    assert len(residuals) == 60
    assert stats.kstest(residuals / 0.4, "norm").pvalue > 0.001


def test_in_hbayesdms_layout_a_rating_precedes_its_row_and_equal_times_hide_it_from_their_model_alone(rows):
    ratings = rows["happy"].shift(fill_value=0.1)
    times = pd.Series(500.0 + rows.index).where(ratings.notna())
    hidden = ratings.dropna().index[5]
    times[hidden] = np.nan
    written = rows.assign(happy=ratings.ffill(), RT_happy=times.ffill(), type=np.sign(rows["cert"]))
    trials = bdl.read(written.assign(cert=rows["cert"].abs()), paradigm="happiness")
    before = np.r_[0, feelings(rows)[:-1]]

    published = stats.norm.logpdf(ratings, 0.3 + before, 0.4)
    assert bdl.get_model("happiness_rutledge").loglik(trials, VALUES).item() == pytest.approx(
        np.nansum(published)
    )
    theirs = stats.norm.logpdf(ratings.where(times.notna()), 0.3 + 0.6 * before, 0.4)
    assert bdl.get_model("rdt_happiness").loglik(trials, THEIRS).item() == pytest.approx(np.nansum(theirs))
    fits = [bdl.fit(trials, name, method="mle", **QUIET) for name in ("happiness_rutledge", "rdt_happiness")]
    with pytest.raises(bdl.InputError, match=f"only one of them scores trial {hidden + 1} "):
        bdl.compare(fits)


def test_times_alone_do_not_move_ratings_to_before_their_trials(rows):
    always = rows.assign(happy=rows["happy"].fillna(0.5), RT_happy=500 + rows.index)
    frame = bdl.read(always, paradigm="happiness").to_frame()
    assert set(frame["rated"]) == {"after"}
    assert frame["happy"].notna().all()


def test_a_sure_loss_without_its_sign_and_a_stray_outcome_are_refused(rows):
    with pytest.raises(bdl.InputError, match="Write a sure loss with its sign"):
        bdl.read(rows.assign(cert=rows["cert"].abs()), paradigm="happiness")
    with pytest.raises(bdl.InputError, match="neither the gain, nor the loss"):
        bdl.read(rows.assign(outcome=rows["outcome"].abs()), paradigm="happiness")


def test_ratings_from_0_to_100_are_refused_with_the_mend(rows):
    on_100 = rows.assign(happy=50 + 10 * rows["happy"])
    with pytest.raises(bdl.InputError, match="happy / 10 - 5"):
        bdl.fit(bdl.read(on_100, paradigm="happiness"), "happiness_rutledge", method="mle", **QUIET)
    mended = bdl.read(on_100, paradigm="happiness", derive={"happy": "happy / 10 - 5"})
    np.testing.assert_allclose(mended.to_frame()["happy"], rows["happy"], atol=1e-9)


def test_the_picture_is_the_mean_rating_after_each_result(simulated):
    frame = simulated.to_frame().query("trial <= 25 and won == 'yes'")
    table = bdl.behaviour(simulated).table.set_index(["series", "level"])
    assert table.loc[("after a win", 1), "mean"] == pytest.approx(
        frame.groupby("participant")["happy"].mean().mean()
    )


def test_a_model_of_ratings_alone_replays_the_choices_that_people_made(simulated):
    again = bdl.simulate(
        "happiness_rutledge", simulated, parameters=VALUES, n_participants=8, seed=2
    ).to_frame()
    events = ["gain", "loss", "cert", "gamble", "won"]
    pd.testing.assert_frame_equal(again[events], simulated.to_frame()[events])
    assert again["happy"].isna().equals(simulated.to_frame()["happy"].isna())
    assert not again["happy"].equals(simulated.to_frame()["happy"])


def test_hbayesdms_priors():
    parameters = bdl.get_model("rdt_happiness", priors="hbayesdm")._definition.parameters.values()
    assert {(p.mu, p.sigma, p.sigma_family, p.scale) for p in parameters} == {((0, 1), 0.2, "halfnormal", 1)}
