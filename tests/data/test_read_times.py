"""Response times and ratings as they are read, and the files of speeded decisions."""

import numpy as np
import pandas as pd
import pytest
from studies import alarms, bandit, read_bandit, trials_of

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.errors import InputError

RANDOM = np.random.default_rng(0)
SECONDS = RANDOM.integers(300, 1500, 120) / 1000
STUDY = bandit()
STIMULUS = RANDOM.integers(2, size=120)
CHOICE = np.where(RANDOM.random(120) < 0.85, STIMULUS, 1 - STIMULUS)
SIDES = np.array(["left", "right"])
TIMED = ("choice", "rt")


def speeded(cells, **options):
    return trials_of(pd.DataFrame({"id": STUDY["participant"], **cells}), paradigm="two_choice", **options)


def scored_times(trials):
    runs = runs_of(trials, scored=TIMED)
    return runs.values["rt"][runs.played]


@pytest.mark.parametrize(
    ("name", "factor", "options"),
    [
        ("rt", 1, {}),
        ("RT", 1000, {"time_unit": "ms"}),
        ("rt", 1000, {"time_unit": "Milliseconds"}),
        ("RT (ms)", 1000, {}),
        ("response_time", 1, {}),
        ("rt_ms", 1000, {}),
        ("key.rt", 1, {"columns": {"rt": "key.rt"}}),
        ("took_ms", 1000, {"columns": {"rt": "took_ms"}}),
        ("took_ms", 1000, {"columns": {"rt": "took_ms"}, "time_unit": "ms"}),
    ],
)
def test_times_reach_a_model_in_seconds_and_change_nothing_else(name, factor, options):
    trials = read_bandit(STUDY.assign(**{name: SECONDS * factor}), **options)
    np.testing.assert_allclose(scored_times(trials), SECONDS)
    np.testing.assert_allclose(scored_times(trials.keeping(["rt"])), SECONDS)
    pd.testing.assert_frame_equal(trials.to_frame(), read_bandit(STUDY).to_frame())
    assert not alarms(trials)
    np.testing.assert_allclose(
        speeded({"choice": CHOICE, name: SECONDS * factor}, **options).column("rt"), SECONDS
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"rt": SECONDS * 1000}, "too long for seconds.*--time-unit ms"),
        ({"rt": SECONDS * np.repeat([1, 1, 1000], 40)}, "mix units"),
        ({"rt_ms": SECONDS}, "too short for a response"),
        ({"rt": ["slow", *SECONDS[1:]]}, "'slow'.*missing="),
        ({"rt_1": SECONDS, "rt_2": SECONDS}, "--columns rt=NAME"),
    ],
)
def test_unclear_times_are_refused_but_only_once_they_are_needed(columns, message):
    trials = read_bandit(STUDY.assign(**columns))
    assert not alarms(trials)
    with pytest.raises(InputError, match=message):
        scored_times(trials)
    with pytest.raises(InputError, match=message):
        speeded({"choice": CHOICE, **columns})


def test_a_model_of_times_never_drops_many_choices():
    with pytest.raises(InputError, match="50% of the choices have no response time"):
        scored_times(read_bandit(STUDY.assign(rt=SECONDS * (STUDY["trial"] % 2))))


def test_given_a_deadline_an_empty_row_is_an_omission_unless_it_is_another_screen():
    cells = {"choice": [None] * 3 + list(CHOICE[3:]), "rt": [None] * 3 + list(SECONDS[3:])}
    trials = speeded(cells | {"welcome.keys": ["space"] + [None] * 119}, deadline=2)
    np.testing.assert_array_equal(scored_times(trials), [np.inf] * 2 + list(SECONDS[3:]))


def test_zero_negative_and_empty_times_are_omissions():
    columns = {"choice": CHOICE, "stimulus": STIMULUS, "rt": [0, -1, None, 2.5, *SECONDS[4:]]}
    assert speeded(columns).column("choice").isna().tolist() == [True] * 3 + [False] * 117
    np.testing.assert_array_equal(scored_times(speeded(columns)), [2.5, *SECONDS[4:]])
    np.testing.assert_array_equal(
        scored_times(speeded(columns, deadline=2)), [np.inf] * 4 + list(SECONDS[4:])
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"deadline": 2}, "deadline .* needs response times"),
        ({}, {"time_unit": "ms"}, "time_unit .* needs response times"),
        ({"rt": SECONDS}, {"time_unit": "min"}, "Unknown time_unit"),
        ({"rt": SECONDS * 1000}, {"time_unit": "ms", "deadline": 2000}, "is in seconds"),
        ({"rt": SECONDS}, {"deadline": 1}, "came after the deadline"),
    ],
)
def test_a_unit_or_deadline_that_does_not_fit_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        read_bandit(STUDY.assign(**columns), **options)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"response": CHOICE, "stimulus": STIMULUS}, {}),
        ({"response": CHOICE + 1, "stim": STIMULUS + 1, "correct": CHOICE == STIMULUS}, {}),
        ({"response": SIDES[CHOICE], "corrAns": SIDES[STIMULUS], "stimulus": "dots.png"}, {}),
        ({"response": SIDES[CHOICE], "accuracy": 1 * (CHOICE == STIMULUS)}, {}),
        (
            {"response": np.array(list("fj"))[CHOICE], "target": np.array(list("fj"))[STIMULUS]},
            {"options": ["f", "j"]},
        ),
        (
            {"response": np.array(list("fj"))[CHOICE], "stimulus": np.array(["cat", "dog"])[STIMULUS]},
            {"options": {"choice": ["f", "j"], "stimulus": ["cat", "dog"]}},
        ),
    ],
)
def test_ways_to_write_the_stimulus_and_the_choice(columns, options):
    trials = speeded(columns | {"rt": SECONDS}, **options)
    np.testing.assert_array_equal(
        trials.to_frame()[["stimulus", "choice"]].astype(int).T, [STIMULUS + 1, CHOICE + 1]
    )
    assert not alarms(trials)


def test_without_a_stimulus_the_second_option_is_right():
    trials = speeded({"accuracy": CHOICE == STIMULUS, "rt": SECONDS})
    assert set(trials.column("stimulus")) == {"2"}
    assert (trials.column("choice") == "2").tolist() == list(CHOICE == STIMULUS)
    with pytest.warns(bdl.ResultWarning, match="Fix the starting point"):
        bdl.fit(trials, "ddm", method="mle", seed=1, jobs=1, progress=False)


def test_a_stimulus_that_is_unread_or_reversed_is_noticed():
    unread = speeded({"response": CHOICE, "motion": SIDES[STIMULUS], "rt": SECONDS})
    assert "--columns stimulus=motion" in alarms(unread)["stimulus_unread"].text
    with pytest.raises(InputError, match="against the stimulus"):
        speeded({"response": CHOICE, "stimulus": 1 - STIMULUS, "rt": SECONDS})


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("ddm", {"a": 1.4, "v": 1.2, "w": 0.5, "tau": 0.2}),
        ("race", {"b": 1.2, "v0": 2, "v": 1.5, "tau": 0.2}),
        ("lba", {"A": 0.5, "d": 0.7, "v0": 2, "v": 1.5, "tau": 0.2}),
    ],
)
def test_the_stimulus_signs_the_drift(model, values):
    """Nothing changes if both sides are swapped, or the stimulus and the sign of the drift are."""

    def loglik(choice, stimulus, **changes):
        frame = pd.DataFrame({"id": "a", "choice": choice, "stimulus": stimulus, "rt": SECONDS})
        trials = trials_of(frame, paradigm="two_choice", accept=["choice_reversed"] if changes else None)
        return bdl.get_model(model).loglik(trials, values | changes).item()

    expected = loglik(CHOICE, STIMULUS)
    assert loglik(1 - CHOICE, 1 - STIMULUS) == pytest.approx(expected, rel=1e-12)
    assert loglik(CHOICE, 1 - STIMULUS, v=-values["v"]) == pytest.approx(expected, rel=1e-12)
    assert loglik(CHOICE, 1 - STIMULUS, v=values["v"]) < expected - 20


def test_a_rating_may_be_empty_and_outlasts_a_missed_choice():
    own = bdl.Paradigm("mood", {"choice": bdl.Paradigm.choice(2), "happy": bdl.Paradigm.rating(0, 100)})
    source = pd.DataFrame({"id": "a", "choice": [1, None, 2, 1], "happy": [0, 55.5, None, -99]})
    with pytest.raises(InputError, match="'-99' is not on the scale from 0 to 100"):
        trials_of(source, paradigm=own)
    frame = trials_of(source, paradigm=own, missing={"happy": -99}).to_frame()
    np.testing.assert_array_equal(frame["happy"], [0, 55.5, np.nan, np.nan])
    assert frame["choice"].isna().tolist() == [False, True, False, False]
