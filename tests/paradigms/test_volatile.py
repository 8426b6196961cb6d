"""Stable and volatile blocks: the models against a plain transcription, the reader, and real people."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_expit, logit

import bayes_dl as bdl

QUIET = {"seed": 1, "jobs": 1, "progress": False}
SHARED = {"alpha": 0.3, "alpha_shift": 1.2, "beta": 6, "beta_shift": -0.4}
ADDITIVE = SHARED | {"lambda": 0.6, "lambda_shift": -0.5}
MULTIPLICATIVE = SHARED | {"gamma": 1.8, "gamma_shift": 0.3}
HAPPY = ADDITIVE | {"w0": 0.6, "w_ppe": 0.3, "w_rpe": 0.2, "gamma": 0.5, "sigma_rating": 0.2}


@pytest.fixture(scope="module")
def simulated():
    return bdl.simulate("volatile_happiness", "volatile", parameters=HAPPY, n_participants=40, seed=1)


@pytest.fixture(scope="module")
def rows(simulated):
    frame = simulated.select(participant="sim001").to_frame().filter(regex="^(?!true_)")
    return frame.astype({"choice": int, "winner": int})


def plain_loglik(rows, p):
    chance, ppe, rpe, total = 0.5, 0.0, 0.0, 0.0
    for row in rows.itertuples():
        side = 0.5 if row.environment == "volatile" else -0.5
        first, second = row.magnitude_1 / 80, row.magnitude_2 / 80
        if "lambda" in p:
            weight = expit(logit(p["lambda"]) + side * p["lambda_shift"])
            lead = weight * (2 * chance - 1) * np.sign(first) + (1 - weight) * (second - first)
        else:
            q = np.clip(p["gamma"] * np.exp(side * p["gamma_shift"]) * (chance - 0.5) + 0.5, 0, 1)
            lead = q * second - (1 - q) * first
        total += log_expit(p["beta"] * np.exp(side * p["beta_shift"]) * (lead if row.choice == 2 else -lead))
        if "w0" in p:
            believed, magnitude = (chance, second) if row.choice == 2 else (1 - chance, first)
            won = row.choice == row.winner
            ppe = p["gamma"] * ppe + won - believed
            rpe = p["gamma"] * rpe + won * magnitude - believed * magnitude
            feeling = stats.norm(p["w0"] + p["w_ppe"] * ppe + p["w_rpe"] * rpe, p["sigma_rating"])
            at_ends = {0: feeling.logcdf(0), 1: feeling.logsf(1)}
            total += np.nan_to_num(at_ends.get(row.happiness, feeling.logpdf(row.happiness)))
        chance += expit(logit(p["alpha"]) + side * p["alpha_shift"]) * (row.winner - 1 - chance)
    return total


@pytest.mark.parametrize(
    ("model", "values", "sign"),
    [
        ("volatile_additive", ADDITIVE, 1),
        ("volatile_additive", ADDITIVE, -1),
        ("volatile_multiplicative", MULTIPLICATIVE, 1),
        ("volatile_multiplicative", MULTIPLICATIVE, -1),
        ("volatile_happiness", HAPPY, 1),
    ],
)
def test_the_models_equal_the_transcription_for_rewards_and_punishments(rows, model, values, sign):
    signed = rows.assign(magnitude_1=sign * rows["magnitude_1"], magnitude_2=sign * rows["magnitude_2"])
    trials = bdl.read(signed, paradigm="volatile")
    assert bdl.get_model(model).loglik(trials, values).item() == pytest.approx(plain_loglik(signed, values))


def test_a_file_by_side_reads_as_one_by_option(rows):
    swapped = np.random.default_rng(0).random(len(rows)) < 0.5
    by_side = rows[["participant", "trial", "happiness"]].assign(
        block=rows["environment"],
        left_option=1 + swapped,
        left_points=np.where(swapped, rows["magnitude_2"], rows["magnitude_1"]),
        right_points=np.where(swapped, rows["magnitude_1"], rows["magnitude_2"]),
        side=np.where(swapped, 3 - rows["choice"], rows["choice"]),
        outcome=np.where(rows["choice"] == rows["winner"], 1, -1),
    )
    found, expected = (bdl.read(table, paradigm="volatile") for table in (by_side, rows))
    columns = list(expected.paradigm.columns)
    pd.testing.assert_frame_equal(found.to_frame()[columns], expected.to_frame()[columns])


def test_what_a_file_lacks_is_asked_for(rows):
    with pytest.raises(bdl.InputError, match="kind of block"):
        bdl.read(rows.drop(columns="environment"), paradigm="volatile")
    unrated = bdl.read(rows.drop(columns="happiness"), paradigm="volatile")
    with pytest.raises(bdl.InputError, match="these trials have none"):
        bdl.fit(unrated, "volatile_happiness", method="mle", **QUIET)


def test_the_standard_task_keeps_its_better_option_only_in_the_stable_half(simulated):
    frame = simulated.to_frame()
    stretch = (frame["trial"] - 1) % 80 // 20
    shares = (frame["winner"] == "2").groupby([frame["environment"], frame["participant"], stretch]).mean()
    leads = (2 * shares - 1).unstack()
    for environment, expected in {"stable": 0.36, "volatile": -0.36}.items():
        products = leads.loc[environment, 0] * leads.loc[environment, 1]
        assert products.mean() == pytest.approx(expected, abs=4 * products.sem())


def test_the_picture_counts_choices_of_earlier_winners_within_a_block(simulated):
    frame = simulated.to_frame().query("environment == 'volatile'")
    earlier = frame.groupby("participant")["winner"].shift(2).dropna()
    expected = (frame["choice"][earlier.index] == earlier).mean()
    table = bdl.behaviour(simulated).table.set_index(["series", "level"])
    assert table.loc[("volatile", 2), "mean"] == pytest.approx(expected)


@pytest.mark.slow
def test_real_people_learn_faster_when_volatile_and_are_happy_about_probability(real):
    """Blain & Rutledge (2020), eLife 9:e57977."""
    file = real / "data" / "responses" / "blain2020.csv"
    trials = bdl.read(file, paradigm="volatile", columns={"afresh": "block"})
    population = bdl.fit(trials, "volatile_happiness", **QUIET).population.set_index("parameter")
    assert population.loc["alpha_shift", "median_lower"] > 0
    assert population.loc["w_ppe", "median_lower"] > population.loc["w_rpe", "median_upper"]
