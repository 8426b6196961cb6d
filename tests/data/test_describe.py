import numpy as np
import pandas as pd
import pytest

from bayes_dl.api.reading import describe, read
from bayes_dl.errors import InputError, ResultWarning


def run(person, length=40, task="igt", seed=0, **changes):
    """A simulated run of random choices."""
    random = np.random.default_rng([seed, *person.encode(), *task.encode()])
    deck = random.integers(1, 5, length)
    frame = pd.DataFrame({"subjID": person, "task": task, "trial": np.arange(1, length + 1), "choice": deck})
    frame = frame.assign(gain=np.where(deck < 3, 100, 50), loss=-250 * (random.random(length) < 0.2))
    return frame.assign(**changes)


def test_the_report_shows_the_reading_and_each_decks_payoff():
    frame = pd.concat([run("a", age=30), run("b", age=41)], ignore_index=True)
    frame.loc[3, "choice"] = -1
    description = describe(frame)
    assert description.trials.warnings == ()
    for words in [
        "2 participants, 80 trials (1 missed)",
        "deck = 'choice'",
        "from 1",
        "negative",
        "scale 100",
    ]:
        assert words in description.short()
        assert words in description.full()
    second = frame[frame["choice"] == 2]
    line = next(line.split() for line in description.full().splitlines() if line.split()[:1] == ["B"])
    assert int(line[1]) == len(second)
    assert float(line[-1]) == pytest.approx((second["gain"] + second["loss"]).mean(), abs=0.005)
    assert "age: numbers from 30 to 41" in description.full()


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (run("a").assign(subjID="twin"), "identical, trial for trial: a = twin."),
        (run("c", choice=3), "One deck was chosen throughout: c."),
        (run("c", length=8), "half the usual number): c."),
        (run("c").drop(index=5), "nothing happened: c."),
        (run("c", choice=[1, 2, 3, -1] * 10), "were missed: c."),
        (run("a", task="sgt"), "1 id found only in the task igt: b."),
        (run("A"), "different people: a and A."),
        (run("c", gain=1, loss=0), "another unit: c (1)."),
        (run("c", age=30), "age is missing for: a, b."),
        (run("c", block="Practice"), "'Practice' looks like practice"),
    ],
)
def test_each_suspicion_names_who_it_is_about(extra, words):
    (sentence,) = describe(pd.concat([run("a"), run("b"), extra]), scale=100).trials.warnings
    assert words in sentence


@pytest.mark.parametrize(
    ("values", "words"),
    [((30, -999), "is -999 for b"), ((30, "old"), "because of 'old'"), (("m", "M"), "only in case")],
)
def test_odd_covariates(values, words):
    (sentence,) = describe([run("a", x=values[0]), run("b", x=values[1])]).trials.warnings
    assert words in sentence


BANDIT = {"paradigm": "bandit"}
TWO_ARMS = run("a")[["subjID", "trial"]].assign(choice=[1, 2, 2] * 13 + [1], reward=[1, 1, 0, 1] * 10)
RARELY = np.arange(40) == 7


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (run("a", choice=lambda r: r.choice.mask(RARELY, 5)), {"decks": 5}, "--missing 5"),
        (run("a", choice=lambda r: r.choice.mask(RARELY, 0)), {"decks": 5}, "--missing 0"),
        (TWO_ARMS.assign(choice=[1, 2, 3, 1] * 9 + [2, 1, 3, 2]), BANDIT, "arm 3 never pays"),
        (TWO_ARMS.assign(reward=lambda r: r.reward + 1), BANDIT, "only 1 or 2"),
        (TWO_ARMS.assign(Verlust=[-1, 0] * 20), BANDIT, "'Verlust' seems to hold losses"),
        (TWO_ARMS.assign(kind=["win", "loss", "win", "win"] * 10), BANDIT, "'kind' seems to hold losses"),
        (
            TWO_ARMS.assign(choice=list("fjj" * 13 + "f"), left_image=["owl", "cat"] * 20),
            BANDIT | {"options": ["f", "j"]},
            "'left_image' changes between trials",
        ),
        (
            TWO_ARMS.rename(columns={"choice": "is_correct"}),
            BANDIT | {"columns": {"choice": "is_correct"}},
            "whether the choice was right",
        ),
        (run("a").rename(columns={"trial": "Nr"}).sort_values("choice"), {}, "--columns trial=Nr"),
        (run("a", practice=[True] * 5 + [False] * 35), {}, "'True' looks like practice"),
    ],
)
def test_columns_and_codes_that_may_mean_something_else(source, options, words):
    *from_zero, sentence = sorted(describe(source, **options).trials.warnings)
    assert len(from_zero) == (words == "--missing 0")
    assert words in sentence


def test_spare_columns_that_agree_raise_no_doubt():
    source = TWO_ARMS.rename(columns={"trial": "Nr"}).assign(
        choice=list("fjj" * 13 + "f"),
        left_image="owl",
        reward_left=[0, 1] * 20,
        kind=["win", "win", "loss", "win"] * 10,
        punishment_sensitivity=12,
        group="training",
    )
    other = source.assign(subjID="b", left_image="cat", choice=list("jfj" * 13 + "f"))
    assert not describe(pd.concat([source, other]), paradigm="bandit", options=["f", "j"]).trials.warnings


def test_ignoring_an_id_column_is_advised_only_if_that_merges_nobody():
    both = pd.concat([run("a"), run("b")], ignore_index=True)
    for source, advised in [(both, False), (both[:40], True)]:
        with pytest.raises(InputError, match="participant is empty") as error:
            read(source.assign(subjID=source["subjID"].where(source["trial"] == 1)))
        assert ("participant=none" in str(error.value)) == advised


def test_a_doubt_leaves_with_the_person_it_is_about():
    source = pd.concat([run("a"), run("b"), run("c")], ignore_index=True)
    source.loc[[5, 45], "gain"] = 9999
    with pytest.warns(ResultWarning, match="row 5.*row 45"):
        trials = read(source)
    (sentence,) = describe(trials, exclude="a").trials.warnings
    assert "row 45" in sentence
    assert "row 5" not in sentence
    for description in (describe(source, exclude="a,b"), describe(trials.select(participant="c"))):
        assert "9999" not in description.full()


def test_options_that_do_not_fit_the_data():
    unused, scale = describe(run("a"), decks=5, scale=1).trials.warnings
    assert "Nobody chose deck E" in unused
    assert "At scale 1" in scale


def test_ready_trials_are_described_as_they_are():
    trials = describe(run("\x1b[2J", length=5)).trials
    description = describe(trials)
    assert description.trials.issues == trials.issues
    assert "\\x1b[2J" in description.full()
    assert "\x1b" not in description.full()
    with pytest.raises(InputError, match="already read"):
        describe(trials, scale=1)
