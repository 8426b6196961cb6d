"""The criteria table against plain formulas and grids."""

import numpy as np
import pandas as pd
import plain
import pytest
import quadrature
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.evaluation.criteria import thorough
from bayes_dl.paradigms.gambling.rules import TIC


@pytest.fixture(scope="module")
def rivals(igt, fits):
    return {"rate": fits["individual"], "wsls": bdl.fit(igt, "wsls", method="individual", seed=1)}


def by_criterion(fit, **options):
    return bdl.compare(fit, jobs=1, **options).table.set_index("criterion")


def test_criteria_of_the_maxima_follow_their_definitions(igt, fits):
    found, sse, baseline_sse = fits["mle"].participants.set_index("participant"), 0, 0
    for row in fits["mle"].parameters.itertuples():
        run, values = plain.run_of(igt, row.participant), quadrature.FIXED | {"A": row.estimate}
        best, picks = plain.loglik("PU-DEL-TIC", values, run), np.eye(4)[[deck for deck, _, _ in run[1:]]]
        gain = 2 * (best - np.log(picks @ picks.mean(axis=0)).sum())
        expected = [2 - 2 * best, np.log(40) - 2 * best, gain, gain - (1 - 3) * np.log(40)]
        names = ["aic", "bic", "g2_baseline", "bic_vs_baseline"]
        assert found.loc[row.participant, names].tolist() == pytest.approx(expected)
        sse += np.square(np.exp(plain.log_probabilities("PU-DEL-TIC", values, run)[:-1]) - picks).sum()
        baseline_sse += np.square(picks - picks.mean(axis=0)).sum()
    totals = by_criterion(fits["mle"])["value"]
    expected = [sse, np.sqrt(sse / (8 * 39 * 4)), 1 - sse / baseline_sse]
    assert totals[["sse", "rmse", "pvaf"]].tolist() == pytest.approx(expected)
    # Whichever method made the fit, BIC rests on the true maxima.
    assert [by_criterion(fit).loc["bic", "value"] for fit in fits.values()] == [totals["bic"]] * 3


def test_waic_and_loo_equal_quadrature(igt, fits):
    waic = loo = 0
    for who in igt.participants:
        pointwise = quadrature.pointwise_on_grid(igt, who)
        weights = special.softmax(pointwise.sum(axis=1) + stats.norm.logpdf(quadrature.ETA))
        variance = weights @ pointwise**2 - (weights @ pointwise) ** 2
        waic += (np.log(weights @ np.exp(pointwise)) - variance).sum()
        loo -= np.log(weights @ np.exp(-pointwise)).sum()
    found = by_criterion(fits["individual"])
    for name, expected in {"elpd_waic": waic, "elpd_loo": loo}.items():
        assert found.loc[name, "value"] == pytest.approx(expected, abs=4 * found.loc[name, "mcse"])


def test_differences_are_paired_and_give_bayes_factors(rivals):
    table = bdl.compare(rivals).table.query("criterion == 'log_evidence'").set_index("model")
    change = rivals["rate"].participants["log_evidence"] - rivals["wsls"].participants["log_evidence"]
    assert table["rank"].to_dict() == {"rate": 1, "wsls": 2}
    found = table.loc["wsls", ["delta", "delta_se", "bayes_factor", "probability", "wins"]]
    total = change.sum()
    expected = [total, np.sqrt(8) * change.std(), np.exp(total), special.expit(-total), (change < 0).sum()]
    assert found.tolist() == pytest.approx(expected)
    wins = bdl.compare(rivals).table.pivot(index="model", columns="criterion", values="wins")
    assert wins["sse"].tolist() == wins["rmse"].tolist() == wins["pvaf"].tolist()


def test_families_decide_only_what_the_data_decide():
    values = {"alpha": 0.3, "lambda": 1.0, "A": 0.8, "c": 0.7}
    trials = bdl.simulate("PU-DRI-TIC", "igt", parameters=values, n_participants=10, seed=0)
    models = {"delta": "PU-DEL-TIC", "decay": "PU-DRI-TIC"}
    # A rule that only differs in name cannot be told from its twin.
    twin = type("Twin", (TIC,), {})
    models |= {
        f"{label} twin": bdl.get_model({"utility": "PU", "learning": rule, "choice": twin})
        for label, rule in (("delta", "DEL"), ("decay", "DRI"))
    }
    fits = bdl.fit_models(trials, models, method="individual", seed=1, jobs=1)
    comparison = bdl.compare(fits)
    assert comparison.verdict == "decay learning; the choice rule is undecided"
    assert comparison.selection["protected_exceedance"].sum() == pytest.approx(1)
    confounded = bdl.compare({label: fits[label] for label in ("delta twin", "decay")})
    assert "not every combination" in confounded.verdict


def test_future_scores_and_prior_sensitivity_equal_quadrature(igt, fits, likelihoods, exact):
    early = quadrature.likelihoods_on_grid(bdl.read(igt.to_frame().query("trial <= 20"), scale=1))

    def independent(values, width=1.0):
        return np.log(values @ stats.norm.pdf(quadrature.ETA, 0, width) * quadrature.STEP).sum()

    def pooled(values, width=1.0):
        return quadrature.Hierarchy(values, width=width).log_evidence

    for method, evidence in {"individual": independent, "hierarchical": pooled}.items():
        found = bdl.compare(fits[method], thorough=["elpd_future", "sensitivity"], jobs=1)
        future = found.table.set_index("criterion").loc["elpd_future"]
        assert future["value"] == pytest.approx(
            evidence(likelihoods) - evidence(early), abs=4 * future["mcse"]
        )
        assert found.sensitivity["prior_width"].tolist() == [0.5, 1, 2]
        for row in found.sensitivity.itertuples():
            assert row.log_evidence == pytest.approx(evidence(likelihoods, row.prior_width), abs=4 * row.se)


def test_the_future_score_of_estimates_holds_out_the_second_half(igt, fits):
    early = bdl.read(igt.to_frame().query("trial <= 20"), scale=1)
    expected = sum(
        plain.pointwise("PU-DEL-TIC", quadrature.FIXED | {"A": r.estimate}, plain.run_of(igt, r.participant))[
            19:
        ].sum()
        for r in bdl.fit(early, fits["mle"].model, method="mle").parameters.itertuples()
    )
    assert by_criterion(fits["mle"], thorough="elpd_future").loc["elpd_future", "value"] == pytest.approx(
        expected
    )


def test_mdl_equals_its_closed_form_for_a_coin():
    # With no losses, win-stay is a coin, whose information per scored trial is 1 / (p (1 - p)).
    model, task = bdl.get_model("wsls", priors={"shift": 0.5}), {deck: [1] for deck in "ABCD"}
    trials = bdl.simulate(model, task, parameters={"stay": 0.6}, n_participants=1, seed=0)
    fit = bdl.fit(trials, model, method="mle", seed=1)
    volume = 2 * (np.arcsin(0.999**0.5) - np.arcsin(0.001**0.5)) * np.sqrt(119 / 120)
    expected = -fit.participants["max_loglik"][0] + np.log(120 / (2 * np.pi)) / 2 + np.log(volume)
    assert by_criterion(fit, thorough="mdl").loc["mdl", "value"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "scale", "message"),
    [
        (lambda f: f, 2, "scales differ.*1 against 2"),
        (lambda f: f.query("participant != 'sim003'"), 1, "sim003 are in only one"),
        (lambda f: f.query("trial < 40"), 1, "sim001 has 40 trials in one and 39"),
        (
            lambda f: f.assign(gain=f["gain"] + (f.index == 44)),
            1,
            "gain of participant sim002 differs on trial 5",
        ),
        (lambda f: f.assign(task="other"), 1, "different tasks"),
    ],
)
def test_fits_of_different_trials_are_refused_with_the_difference(igt, fits, change, scale, message):
    other = bdl.fit(bdl.read(change(igt.to_frame()), scale=scale), "wsls", method="mle")
    with pytest.raises(bdl.InputError, match=message):
        bdl.compare([fits["mle"], other])


@pytest.mark.filterwarnings("ignore:The second half of the run repeats the first")
def test_a_person_whom_nothing_predicts_is_named(igt):
    cycling = plain.frame_of([[(t % 4, 1.0, 0.0) for t in range(40)]]).assign(task="igt")
    trials = bdl.read(pd.concat([cycling, igt.to_frame()[cycling.columns]]), scale=1)
    issues = bdl.compare(bdl.fit(trials, "pvl_delta", method="mle")).issues
    assert any(issue.code == "at_chance" and "p0" in issue.participants for issue in issues)


def test_regressors_line_up_with_the_rows_and_equal_a_plain_average(igt):
    frame = igt.to_frame().query("participant == 'sim001'")
    frame.loc[[3, 39], "deck"] = None
    trials = bdl.read(frame, scale=1)
    fit = bdl.fit(trials, quadrature.one_parameter_model(), method="individual", seed=1, draws=30)
    found, run = fit.regressors(), plain.run_of(trials, "sim001")
    draws = [quadrature.FIXED | {"A": rate} for rate in fit.tree["posterior"]["A"].to_numpy().ravel()]
    following = np.array([plain.log_probabilities("PU-DEL-TIC", p, run) for p in draws])
    expectancy = np.mean([list(plain._composed("PU-DEL-TIC", p, run, 4)) for p in draws], axis=0) / (
        3**1.2 - 1
    )
    used = trials.to_frame().drop(columns=["age", "group"])
    pd.testing.assert_frame_equal(found[used.columns], used)
    seen = found["deck"].notna().cumsum().to_numpy()[:-1] - 1
    for name, expected in {"probability": np.exp(following).mean(axis=0), "expectancy": expectancy}.items():
        np.testing.assert_allclose(
            found[[f"{name}_{deck}" for deck in "ABCD"]][1:], expected[seen], atol=1e-12
        )
    played = found.dropna(subset="deck")
    surprise = -np.mean([plain.pointwise("PU-DEL-TIC", p, run) for p in draws], axis=0)
    np.testing.assert_allclose(played["surprise"], [np.log(4), *surprise])
    np.testing.assert_allclose(played["utility"], [plain._prospect(draws[0], g - x) for _, g, x in run])
    np.testing.assert_allclose(
        played["prediction_error"], played["utility"] - played["expectancy"], atol=1e-12
    )
    assert found.loc[[3, 39], ["utility", "surprise"]].isna().all(axis=None)
    np.testing.assert_allclose(fit.log_likelihood().mean(("chain", "draw")), -surprise)


def test_regressors_keep_the_order_and_the_trial_numbers_of_the_input(igt, tmp_path):
    frame = igt.to_frame().query("participant < 'sim003'")
    shuffled = frame.assign(trial=frame["trial"] - 1).sample(frac=1, random_state=0)
    bdl.fit(bdl.read(shuffled, scale=1), "wsls", method="mle", seed=1).save(tmp_path / "fit.nc")
    found = bdl.load(tmp_path / "fit.nc").regressors()
    in_order = bdl.fit(bdl.read(frame, scale=1), "wsls", method="mle", seed=1).regressors()
    assert found.pop("trial_in_file").tolist() == shuffled["trial"].tolist()
    pd.testing.assert_frame_equal(found, in_order.loc[shuffled.index].reset_index(drop=True))


def test_a_criterion_that_only_one_fit_has_ranks_nothing(fits):
    table = bdl.compare({name: fits[name] for name in ("mle", "individual")}).table.set_index("criterion")
    lone = table.loc["log_evidence"]
    assert pd.notna(lone["value"]) and lone[["rank", "probability", "wins"]].isna().all()
    assert table.loc["bic", "rank"].notna().all()


@pytest.mark.slow
def test_mdl_is_withheld_where_its_volume_does_not_settle_and_its_error_reaches_the_difference(igt):
    trials = bdl.simulate("pvl_decay", bdl.get_task("igt", n_trials=100), n_participants=4, seed=0)
    fits = bdl.fit_models(trials, ["PU-DRI-TDC", "wsls"], method="mle", seed=1, jobs=1)
    row = (
        bdl.compare(fits, thorough="mdl", jobs=1)
        .table.set_index(["criterion", "model"])
        .loc["mdl", "PU-DRI-TDC"]
    )
    assert pd.isna(row["value"]) and "does not settle" in row["warning"]
    # One model under two seeds differs only by simulation error, which is the same for every participant.
    twins = {str(seed): bdl.fit(igt, "EU-DRI-TIC", method="mle", seed=seed) for seed in (1, 2)}
    rows = bdl.compare(twins, thorough="mdl", jobs=1).table.query("criterion == 'mdl'")
    assert 0 < rows["delta"].max() < 3 * rows["delta_se"].max()


def test_a_refit_that_lacks_someone_gives_no_bayes_factor(igt, monkeypatch):
    refit = thorough._refit

    def losing_one(problem):
        record = refit(problem)
        record.people.loc["sim001", "log_evidence"] = np.nan
        return record

    monkeypatch.setattr(thorough, "_refit", losing_one)
    fit = bdl.fit(igt.select(participant=["sim001", "sim002"]), "wsls", method="individual", seed=1, jobs=1)
    table = bdl.compare(fit, thorough="sensitivity", jobs=1).sensitivity
    assert table["log_evidence"].isna().tolist() == table["warning"].ne("").tolist() == [True, False, True]
