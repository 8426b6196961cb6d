"""Cross-task scores and predictive checks against grids and a plain simulator."""

import numpy as np
import pandas as pd
import plain
import pytest
import quadrature
from scipy import stats

import bayes_dl as bdl

CHANCE = 39 * np.log(1 / 4)


@pytest.fixture(scope="module")
def sgt(cohort):
    return cohort.select(task="sgt")


@pytest.fixture(scope="module")
def target_likelihoods(sgt):
    return quadrature.likelihoods_on_grid(sgt)


def test_estimates_are_scored_on_the_target_against_chance(fits, sgt):
    found = bdl.generalize(fits["mle"], sgt)
    expected = [
        2
        * (
            plain.loglik("PU-DEL-TIC", quadrature.FIXED | {"A": r.estimate}, plain.run_of(sgt, r.participant))
            - CHANCE
        )
        for r in fits["mle"].parameters.itertuples()
    ]
    np.testing.assert_allclose(found.table["g2"], expected, atol=1e-9)
    assert found.table["g2_joint"].isna().all()
    summary = found.summary.iloc[0][["p10", "median", "p90", "mean"]].tolist()
    assert summary == pytest.approx([*np.percentile(expected, [10, 50, 90]), np.mean(expected)])


def test_posterior_scores_equal_quadrature(fits, cohort, sgt, likelihoods, target_likelihoods):
    table = bdl.generalize(fits["individual"], cohort).table
    assert table.query("target == 'igt'")["g2_joint"].isna().all()
    weights = likelihoods * stats.norm.pdf(quadrature.ETA)
    weights /= weights.sum(axis=1, keepdims=True)
    for i, row in enumerate(table.query("target == 'sgt'").itertuples()):
        by_trial = np.log(weights[i] @ np.exp(quadrature.pointwise_on_grid(sgt, row.participant))).sum()
        assert row.g2 == pytest.approx(2 * (by_trial - CHANCE), abs=4 * row.g2_se)
        joint = np.log(weights[i] @ target_likelihoods[i])
        assert row.g2_joint == pytest.approx(2 * (joint - CHANCE), abs=4 * row.g2_joint_se)


def test_a_population_predicts_its_own_people_and_strangers(
    fits, sgt, exact, likelihoods, target_likelihoods
):
    frame = sgt.to_frame().replace({"participant": {"sim008": "stranger"}})
    table = bdl.generalize(fits["hierarchical"], bdl.read(frame, scale=1)).table
    assert table["seen_in_source"].tolist() == [True] * 7 + [False]
    for i, row in enumerate(table.itertuples()):
        source = likelihoods[i] if row.seen_in_source else np.ones(len(quadrature.ETA))
        joint = exact.mean(exact.marginal(source * target_likelihoods[i], i) / exact.marginal(source, i))
        assert row.g2_joint == pytest.approx(2 * (np.log(joint) - CHANCE), abs=4 * row.g2_joint_se)
    chances = np.exp(quadrature.pointwise_on_grid(sgt, "sim008")).T
    by_trial = sum(np.log(exact.mean(exact.marginal(chance, 7))) for chance in chances)
    assert row.g2 == pytest.approx(2 * (by_trial - CHANCE), abs=4 * row.g2_se)


def test_fits_by_participant_need_someone_in_the_target(fits, sgt):
    strangers = bdl.read(sgt.to_frame().assign(participant=lambda f: "x" + f["participant"]), scale=1)
    with pytest.raises(bdl.InputError, match=r"shares no participant.*hierarchical"):
        bdl.generalize(fits["individual"], strangers)


def test_long_term_error_equals_that_of_an_exact_markov_chain():
    # Decks A and B always win and C and D always lose, so win-stay-lose-shift is a Markov chain.
    task = bdl.get_task({"A": [1], "B": [1], "C": [-1], "D": [-1]}, n_trials=30)
    trials = bdl.simulate("wsls", task, parameters={"stay": 0.8, "shift": 0.7}, n_participants=6, seed=0)
    fit, shares = bdl.fit(trials, "wsls", method="mle", seed=1), np.zeros((30, 4))
    for stay, shift in fit.parameters["estimate"].to_numpy().reshape(-1, 2):
        repeat = np.array([[stay], [stay], [1 - shift], [1 - shift]])
        moves = np.where(np.eye(4), repeat, (1 - repeat) / 3)
        shares += [np.full(4, 0.25) @ np.linalg.matrix_power(moves, t) / 6 for t in range(30)]
    picks = pd.crosstab(*(trials.to_frame()[name] for name in ("trial", "deck"))).to_numpy() / 6
    smoothed = np.array([picks[max(0, t - 3) : t + 4].mean(axis=0) for t in range(30)])
    found = bdl.generalize(fit, trials, runs=2000).simulation.iloc[0]
    assert found["msd"] == pytest.approx(np.square(100 * (shares - smoothed)).mean(), abs=4 * found["msd_se"])
    assert "seen in the data" in found["schedule"]

    predicted = fit.predict(task, runs=4000, block=10).table.pivot(
        index="level", columns="series", values="predicted"
    )
    # A share's SD is at most 0.5, and there are 24,000 runs.
    np.testing.assert_allclose(
        predicted, shares.reshape(3, 10, 4).mean(axis=1), atol=4 * 0.5 / np.sqrt(24_000)
    )


def test_predictive_intervals_cover_data_from_the_same_model(fits):
    check = fits["individual"].predict()
    people = check.participants
    assert set(people["mode"]) == {"simulated", "one step ahead"} and len(people) == 2 * 8 * 2 * 4
    assert people["observed"].between(people["lower"], people["upper"]).mean() > 0.9
    np.testing.assert_allclose(check.table.groupby(["mode", "level"])[["observed", "predicted"]].sum(), 1)


def test_a_prior_check_needs_no_data():
    table = bdl.get_model("wsls").predict({"A": [1], "B": [1]}, runs=2000, seed=1).table
    assert table["observed"].isna().all()
    np.testing.assert_allclose(table["predicted"], 0.5, atol=4 * 0.5 / np.sqrt(2000))


def test_behaviour_counts_good_decks_from_the_payoffs():
    decks = np.random.default_rng(0).integers(4, size=(2, 40))
    trials = bdl.read(
        plain.frame_of([[(deck, 1.0, 3.0 * (deck > 0)) for deck in run] for run in decks]), scale=1
    )
    by_block = decks.reshape(2, 2, 20)
    stated = bdl.behaviour(trials, good=["c", "D"])
    np.testing.assert_allclose(stated.table["good_share"], (by_block >= 2).mean(axis=(0, 2)))
    assert not stated.warnings
    found = bdl.behaviour(trials)
    assert "the good decks are A, and not C, D" in found.warnings[0]
    assert found.table["good_decks"].tolist() == ["A", "A"]
    np.testing.assert_allclose(found.table["good_share"], (by_block == 0).mean(axis=(0, 2)))
    with pytest.raises(bdl.InputError, match="Unknown deck 'E'"):
        bdl.behaviour(trials, good=["E"])


def test_only_people_whom_the_fit_never_saw_need_covariates_and_they_are_pointed_out(igt, sgt):
    seen = list(igt.participants[:6])
    fit = bdl.fit(
        igt.select(participant=seen), quadrature.one_parameter_model(), formula="~ age", seed=1, jobs=1
    )
    bare = bdl.read(sgt.to_frame().drop(columns="age"), scale=1)
    found, expected = (bdl.generalize(fit, target.select(participant=seen[:2])) for target in (bare, sgt))
    pd.testing.assert_frame_equal(found.table, expected.table)
    with pytest.raises(bdl.InputError, match="'age' has no value for participants sim007, sim008"):
        bdl.generalize(fit, bare)
    assert "2 of 8 predicted people" in bdl.generalize(fit, sgt, g2_joint=False).summary["warning"][0]


def test_a_target_with_only_net_payoffs_is_warned_of_if_the_model_parts_them(igt):
    frame = igt.to_frame()
    target = bdl.read(frame.assign(net=frame.pop("gain") - frame.pop("loss")), scale=1)
    found = bdl.generalize(bdl.fit_models(igt, ["ev", "wsls"], method="mle", seed=1, jobs=1), target)
    assert found.summary["warning"].str.contains("only net payoffs").tolist() == [True, False]
