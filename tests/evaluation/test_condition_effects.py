"""What is reported of terms within runs, against plain recomputation from the draws, and planted effects."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.evaluation.study import evaluate_fit

QUIET = {"seed": 1, "jobs": 1, "progress": False}
SHIFTS = {"calm": -0.7, "mild": 0.0, "wild": 0.7}
TAU = 4.0
N_TRIALS = 120


def plain_loglik(choices, payoffs, rates):
    """The delta rule on two arms, by trial, where each trial has a learning rate of its own."""
    values = np.zeros(2)
    found = []
    for choice, payoff, rate in zip(choices, payoffs, rates, strict=True):
        found.append(special.log_softmax(TAU * values)[choice])
        values[choice] += rate * (payoff - values[choice])
    return np.array(found)


@pytest.fixture(scope="module")
def frame():
    """Twelve simulated people on a bandit that reverses. They learn faster the wilder the condition."""
    rng = np.random.default_rng(0)
    rows = []
    for person in range(12):
        values = np.zeros(2)
        level = rng.normal(-0.4, 0.3)
        about = {"participant": f"p{person:02}", "group": "ab"[person % 2], "age": 20.0 + 3 * person}
        for trial in range(N_TRIALS):
            condition = list(SHIFTS)[(trial // 10 + person) % 3]
            choice = int(rng.random() < special.expit(TAU * (values[1] - values[0])))
            payoff = rng.choice([1.0, -1.0], p=[0.75, 0.25]) * (1 if choice == trial // 17 % 2 else -1)
            values[choice] += special.ndtr(level + SHIFTS[condition]) * (payoff - values[choice])
            own = {"choice": choice + 1, "net": payoff, "condition": condition, "drift": trial + rng.normal()}
            scan = {"run": 1 + trial // 60, "onset": 4.0 * (trial % 60), "feedback": 4.0 * (trial % 60) + 2}
            rows.append(about | {"trial": trial + 1, "surname": f"Secret{person}"} | own | scan)
    return pd.DataFrame(rows)


def read(frame, **options):
    return bdl.read(frame, paradigm="bandit", scale=1, **options)


@pytest.fixture(scope="module")
def model():
    return bdl.get_model("banditNarm_delta", priors={"tau": TAU})


@pytest.fixture(scope="module")
def crossed(frame, model):
    return bdl.fit(read(frame), model, formula="~ condition * group", **QUIET)


@pytest.fixture(scope="module")
def by_maxima(frame, model):
    return bdl.fit(read(frame), model, formula="~ condition", method="mle", **QUIET)


def latent_by_condition(level, mild, wild):
    """The slopes are mild - calm, and wild - the mean of those two. The three average to the level."""
    return {
        "calm": level - mild / 2 - wild / 3,
        "mild": level + mild / 2 - wild / 3,
        "wild": level + 2 * wild / 3,
    }


def test_contrasts_and_levels_follow_from_the_slopes_and_find_what_was_planted(crossed):
    mu = crossed.tree["posterior"]["mu"].transpose("parameter", ...).to_numpy()
    latent = latent_by_condition(*mu)
    rows = crossed.effects.query("covariate == 'condition'")
    assert set(rows["parameter"]) == {"A"}
    assert rows["within"].all()
    levels = rows.query("kind == 'level'").set_index("level")["natural_mean"]
    assert levels.to_dict() == pytest.approx({name: special.ndtr(eta).mean() for name, eta in latent.items()})
    contrasts = rows.query("kind == 'contrast'")
    assert len(contrasts) == 3
    for row in contrasts.itertuples():
        difference = latent[row.level] - latent[row.reference]
        assert (row.lower, row.upper) == pytest.approx(tuple(np.quantile(difference, [0.025, 0.975])))
        assert row.natural_mean == pytest.approx(levels[row.level] - levels[row.reference])
        assert row.mean == pytest.approx(SHIFTS[row.level] - SHIFTS[row.reference], abs=4 * row.sd)
        assert row.bayes_factor > 100


def test_an_interaction_is_the_difference_between_the_groups_differences(crossed):
    # Each parameter has one coefficient, and the groups lie at -1 and +1 over root 2 times it.
    gaps = np.sqrt(2) * crossed.tree["posterior"]["effect"].mean(("chain", "draw")).to_numpy()
    gap = latent_by_condition(*gaps)
    rows = crossed.effects.query("interaction").set_index("term")
    assert rows.loc["condition[wild - calm]:group[b - a]", "mean"] == pytest.approx(gap["wild"] - gap["calm"])
    assert rows.loc["condition[mild - calm]:group[b - a]", "mean"] == pytest.approx(gap["mild"] - gap["calm"])
    assert rows["natural_mean"].isna().all()
    assert rows["bayes_factor"].nunique() == 1
    assert "condition[wild - calm]" in set(crossed.to_frame(draws=8).query("parameter == 'A'")["term"])
    assert "condition[wild - calm]" in set(bdl.compare(crossed, jobs=1).robustness["term"])


@pytest.mark.parametrize("name", ["crossed", "by_maxima"])
def test_a_persons_value_in_a_condition_is_the_one_that_their_trials_were_scored_with(name, request):
    fit = request.getfixturevalue(name)
    table = fit.conditions.set_index(["participant", "level"])["estimate"]
    on_trials = fit.regressors().groupby(["participant", "condition"])["A"].mean()
    np.testing.assert_allclose(table.loc[on_trials.index], on_trials, atol=1e-6)


def test_the_values_in_the_conditions_give_the_maximum_likelihood(by_maxima, frame):
    table = by_maxima.conditions.set_index(["participant", "level"])["estimate"]
    for row in by_maxima.participants.itertuples():
        own = frame[frame["participant"] == row.participant]
        rates = table[row.participant][own["condition"]]
        assert plain_loglik(own["choice"] - 1, own["net"], rates).sum() == pytest.approx(row.max_loglik)


def test_without_a_population_an_effect_is_the_mean_of_peoples_own_with_a_t_interval(frame, model):
    two = frame.replace({"condition": {"mild": "calm"}})
    fit = bdl.fit(read(two), model, formula="~ condition", method="individual", **QUIET)
    slopes = fit.parameters.query("parameter == 'A_by_condition'")["estimate"]
    row = fit.effects.query("kind == 'contrast'").squeeze()
    interval = stats.ttest_1samp(slopes, 0).confidence_interval()
    assert row[["mean", "lower", "upper"]].tolist() == pytest.approx([slopes.mean(), *interval])
    assert row[["bayes_factor", "p_positive"]].isna().all()


def test_each_condition_has_its_posterior_and_its_people(crossed):
    rows = crossed.distributions.query("within and subgroup == 'wild'")
    level = crossed.effects.set_index("term").loc["condition[wild]"]
    quantiles = rows.query("kind == 'group median'").set_index("probability")["value"]
    assert quantiles[[0.025, 0.975]].tolist() == pytest.approx(
        level[["natural_lower", "natural_upper"]].tolist()
    )
    people = crossed.conditions.query("level == 'wild'")["estimate"]
    np.testing.assert_allclose(rows.query("kind == 'participant'")["value"], people)


def test_behaviour_and_a_studys_predictive_checks_are_split_by_the_condition(by_maxima):
    checks = evaluate_fit(by_maxima._record, "m").tables["predictive_groups"]
    observed = bdl.behaviour(by_maxima.trials, by="condition").groups
    assert checks["within"].all()
    keys = ["subgroup", "series", "level"]
    found = checks.query("mode == 'simulated'").set_index(keys)["observed"]
    assert set(observed["subgroup"]) == set(SHIFTS)
    assert found.to_dict() == pytest.approx(observed.set_index(keys)["mean"].to_dict())


def test_a_trend_follows_the_polynomial_in_the_files_units(frame, model):
    fit = bdl.fit(read(frame), model, formula="~ poly(age, 2) + drift", **QUIET)
    posterior = fit.tree["posterior"]
    level, slope = posterior["mu"].transpose("parameter", ...).to_numpy()
    linear, square = posterior["effect"].transpose("coefficient", ...).to_numpy()
    ages = frame.groupby("participant")["age"].first()
    sd = np.sqrt(frame.groupby("participant")["drift"].var().mean())
    medians = fit.distributions.query("kind == 'trend' and probability == 0.5")
    for row in medians.itertuples():
        z = (row.at - frame["drift"].mean()) / sd if row.within else (row.at - ages.mean()) / ages.std()
        eta = level + slope * z if row.within else level + linear * z + square * z**2
        assert row.value == pytest.approx(np.median(special.ndtr(eta)))
    assert medians.query("covariate == 'age'")["at"].agg(["min", "max"]).tolist() == [20, 53]
    assert set(medians["covariate"]) == {"age", "drift"}
    assert fit.effects.query("covariate == 'age'")["power"].tolist() == [1, 2]


def test_later_trials_are_scored_under_the_coding_of_the_whole_run(frame, model):
    """`drift` rises through the run, so its mean over the first half is far from its mean over all."""
    one = frame.query("participant == 'p00'")
    fit = bdl.fit(read(one), model, formula="~ drift", method="mle", **QUIET)
    half = bdl.fit(read(one.query("trial <= 60")), model, formula="~ drift", method="mle", **QUIET)
    level, slope = half.parameters["estimate"]
    early = one["drift"][:60]
    rates = special.ndtr(special.ndtri(level) + slope * (one["drift"] - early.mean()) / early.std())
    expected = plain_loglik(one["choice"] - 1, one["net"], rates)[60:].sum()
    table = bdl.compare(fit, thorough="elpd_future", jobs=1).table.set_index("criterion")
    assert table.loc["elpd_future", "value"] == pytest.approx(expected, abs=0.01)


def test_a_target_is_predicted_with_its_own_conditions_or_not_at_all(by_maxima, frame):
    swapped = frame.replace({"condition": {"calm": "wild", "wild": "calm"}}).assign(task="later")
    found = bdl.generalize(by_maxima, read(swapped), runs=2).table.set_index("participant")["g2"]
    table = by_maxima.conditions.set_index(["participant", "level"])["estimate"]
    for who, own in swapped.groupby("participant"):
        loglik = plain_loglik(own["choice"] - 1, own["net"], table[who][own["condition"]]).sum()
        assert found[who] == pytest.approx(2 * (loglik - N_TRIALS * np.log(0.5)), abs=1e-4)

    assert bdl.generalize(by_maxima, read(swapped), runs=2).simulation["msd"].notna().all()

    lacking = read(swapped.drop(columns="condition"))
    with pytest.raises(bdl.InputError, match="vary with 'condition', which these trials lack"):
        bdl.generalize(by_maxima, lacking)
    tables, issues = evaluate_fit(by_maxima._record, "m", targets=[lacking])
    assert "generalization" not in tables
    assert "target_skipped" in {issue.code for issue in issues}


@pytest.fixture(scope="module")
def scanned(frame, model):
    """Two people in two scans, one of whom missed a trial."""
    two = frame.query("participant < 'p02'").astype({"choice": float})
    two.loc[64, ["choice", "net"]] = np.nan
    return bdl.fit(read(two), model, formula="~ condition", method="mle", **QUIET)


def test_events_files_hold_each_scans_trials_beside_their_onsets(scanned, tmp_path):
    paths = scanned.write_events(tmp_path, onset={"choice": "onset", "outcome": "feedback"}, duration=1.5)
    assert [path.relative_to(tmp_path).as_posix() for path in paths] == [
        f"sub-{who}/func/sub-{who}_task-task_run-{run}_events.tsv" for who in ("p00", "p01") for run in (1, 2)
    ]
    table = pd.read_csv(paths[1], sep="\t", na_values="n/a", keep_default_na=False)
    assert list(table)[:3] == ["onset", "duration", "trial_type"]
    assert table["onset"].tolist() == list(range(0, 240, 2))
    assert table["trial_type"].tolist() == ["choice", "outcome"] * 60
    outcomes = table.query("trial_type == 'outcome'")
    expected = scanned.regressors().query("participant == 'p00' and trial > 60")
    for name in ("trial", "prediction_error", "A"):
        np.testing.assert_allclose(outcomes[name], expected[name])
    assert outcomes.query("missed == 1")["trial"].tolist() == [65]
    assert "prediction_error" in json.loads(paths[1].with_suffix(".json").read_text())
    assert not any("Secret" in path.read_text() for path in tmp_path.rglob("*.*"))


@pytest.mark.filterwarnings("ignore:Each person's files are joined as blocks")
def test_a_bids_dataset_gets_its_own_file_names_back(frame, model, tmp_path):
    names = []
    for (who, run), rows in frame.query("participant < 'p02'").groupby(["participant", "run"]):
        names.append(f"sub-{who}/ses-pre/func/sub-{who}_ses-pre_task-bets_run-0{run}_events.tsv")
        path = tmp_path / "raw" / names[-1]
        path.parent.mkdir(parents=True, exist_ok=True)
        rows[["onset", "choice", "net"]].assign(duration=1.0).to_csv(path, sep="\t", index=False)
    (tmp_path / "raw" / "dataset_description.json").write_text('{"Name": "bets"}')
    fit = bdl.fit(read(tmp_path / "raw"), model, method="mle", **QUIET)
    assert [
        path.relative_to(tmp_path / "out").as_posix() for path in fit.write_events(tmp_path / "out")
    ] == names
    with pytest.raises(bdl.InputError, match="Nothing was written"):
        fit.write_events(tmp_path / "raw")


def test_a_loaded_fit_takes_its_onsets_from_the_same_data_and_no_other(scanned, frame, tmp_path):
    scanned.save(tmp_path / "fit.nc")
    loaded = bdl.load(tmp_path / "fit.nc")
    with pytest.raises(bdl.InputError, match="no column 'onset'"):
        loaded.write_events(tmp_path / "a")
    with pytest.raises(bdl.InputError, match="trial 65 of p00"):
        loaded.write_events(tmp_path / "a", trials=read(frame))
    found = loaded.write_events(tmp_path / "a", trials=scanned.trials)
    expected = scanned.write_events(tmp_path / "b")
    assert [path.read_bytes() for path in found] == [path.read_bytes() for path in expected]


def test_only_our_own_unedited_events_files_are_overwritten(scanned, tmp_path):
    first, *_, last = scanned.write_events(tmp_path)
    assert scanned.write_events(tmp_path, duration=2)[0] == first
    before = first.read_bytes()
    last.write_text("onset\tduration\n")
    with pytest.raises(bdl.InputError, match="Nothing was written"):
        scanned.write_events(tmp_path, duration=3)
    assert first.read_bytes() == before
    assert last.read_text() == "onset\tduration\n"


def test_ids_become_distinct_labels_that_stay_inside_the_folder(frame, model, tmp_path):
    names = {"p00": "../a_1", "p01": "A1", "p02": "sub-07"}
    some = frame.query("participant < 'p03' and run == 1").replace({"participant": names})
    paths = bdl.fit(read(some), model, method="mle", **QUIET).write_events(tmp_path)
    folders = [path.relative_to(tmp_path).parts[0] for path in paths]
    assert len({folder.lower() for folder in folders}) == 3
    assert all(folder.removeprefix("sub-").isalnum() for folder in folders)
    assert folders[2] == "sub-07"


def test_scans_that_nothing_tells_apart_are_refused(frame, model, tmp_path):
    fit = bdl.fit(read(frame.query("participant == 'p00'").drop(columns="run")), model, method="mle", **QUIET)
    with pytest.raises(bdl.InputError, match="go back at trial 61"):
        fit.write_events(tmp_path)
