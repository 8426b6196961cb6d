import numpy as np
import pandas as pd
import pytest

from bayes_dl.api.reading import describe, read
from bayes_dl.errors import InputError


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
    assert description.suspicions == ()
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
        (run("c", age=30), "age is missing for a, b."),
        (run("c", block="Practice"), "'Practice' looks like practice"),
    ],
)
def test_each_suspicion_names_who_it_is_about(extra, words):
    (sentence,) = describe(pd.concat([run("a"), run("b"), extra]), scale=100).suspicions
    assert words in sentence


@pytest.mark.parametrize(
    ("values", "words"),
    [((30, -999), "is -999 for b"), ((30, "old"), "because of 'old'"), (("m", "M"), "only in case")],
)
def test_odd_covariates(values, words):
    (sentence,) = describe([run("a", x=values[0]), run("b", x=values[1])]).suspicions
    assert words in sentence


def test_options_that_do_not_fit_the_data():
    unused, scale = describe(run("a"), decks=5, scale=1).suspicions
    assert "Nobody chose deck E" in unused
    assert "At scale 1" in scale


def test_ready_trials_are_described_as_they_are():
    trials = read(run("\x1b[2J", length=5))
    description = describe(trials)
    assert description.trials is trials
    assert "\\x1b[2J" in description.full()
    assert "\x1b" not in description.full()
    with pytest.raises(InputError, match="already read"):
        describe(trials, scale=1)
