"""Imitations of real files that mislead: each is read rightly, or its owner is told."""

import pandas as pd
import pytest
from studies import trials_of

from bayes_dl.api.reading import describe
from bayes_dl.errors import InputError

EVENTS = ["trial", "deck", "gain", "loss"]
JOINED = {"columns": {"participant": "Condition+Subnum"}}


@pytest.fixture
def find(real):
    return lambda start: next((real / "files/field").glob(f"{start}*"))


@pytest.fixture
def clean(find):
    return pd.read_csv(find("clean"), dtype={"gain": float, "loss": float})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("k05", "k06", "k07", "k10a", "k10b", "k11", "s5", "s7")),
        ("k01", {"columns": {"gain": "Prize", "loss": "FeeSize"}}),
        ("k03a", JOINED),
        ("k03b", JOINED),
        ("k08", {"columns": {"participant": 1, "trial": 2, "deck": 3, "gain": 4, "loss": 5}}),
        ("k12", {"options": list("EFGH")}),
    ],
)
def test_the_same_trials_with_no_doubt(find, clean, name, options):
    description = describe(find(name), **options)
    pd.testing.assert_frame_equal(description.trials.to_frame()[EVENTS], clean[EVENTS])
    assert (len(description.trials.participants), len(description.trials.tasks)) == (3, 1)
    assert not description.trials.warnings


@pytest.mark.parametrize("name", ["k02a", "k02b", "k02c"])
def test_the_plays_are_the_same_trials(find, clean, name):
    plays = trials_of(find(name), paradigm="play_or_pass").to_frame().query("play == 'play'")
    assert plays["deck"].tolist() == clean["deck"].tolist()
    assert plays["outcome"].tolist() == (clean["gain"] - clean["loss"]).tolist()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("k02a", {"columns": {"deck": "shown", "net": "money"}}, "'act' always goes with no payoff"),
        ("k02c", {"columns": {"deck": "Presented Deck"}}, "exactly equally often"),
        ("k03a", {"columns": {"session": "Condition"}}, "participant=Condition+Subnum"),
        ("k03b", {"columns": {"task": "Condition"}}, "'Age' changes within participant '1'"),
        ("s1", {}, "9999 (s1_one_wild_amount.csv, line 27)"),
        ("s2", {}, "pasted twice: p1."),
        ("s3", {}, "may be swapped"),
        ("s4", {}, "'net' in s4_running_total.csv looks like a running total"),
    ],
)
def test_doubts_stay_with_the_trials(find, name, options, words):
    assert words in " ".join(describe(trials_of(find(name), **options)).trials.warnings)


@pytest.mark.parametrize(
    ("name", "advice", "misleading"),
    [
        ("k02b", "--paradigm play_or_pass", "--missing"),
        ("k03a", "participant=Condition+Subnum", "session"),
        ("k03b", "participant=Condition+Subnum", "session"),
        ("k04", "gain=NAME", "gain=Reward"),
        ("k09a", "E-DataAid", "fields"),
        ("k12", "--options", "--decks"),
        ("s6", "--missing NA", "--paradigm"),
    ],
)
def test_refusals_give_only_safe_advice(find, name, advice, misleading):
    with pytest.raises(InputError) as error:
        trials_of(find(name))
    assert advice in str(error.value)
    assert misleading not in str(error.value)


@pytest.mark.parametrize(
    ("name", "gain", "causes"),
    [
        ("k01", "Prize", ["'Fee' in k01_fee_flag.xlsx is only 0 or 1", "row 8, column 'After' looks like a"]),
        ("k04", "gain", ["'Reward' of k04_gain_contradicts_reward.csv disagrees"]),
    ],
)
def test_a_contradiction_is_refused_with_its_likely_cause(find, name, gain, causes):
    with pytest.raises(InputError) as error:
        trials_of(find(name), columns={"gain": gain})
    assert all(cause in str(error.value) for cause in causes)


def test_a_trial_without_its_amount_can_count_as_missed(find, clean):
    clean.loc[7, ["deck", "gain", "loss"]] = None
    pd.testing.assert_frame_equal(trials_of(find("s6"), missing="NA").to_frame()[EVENTS], clean[EVENTS])


def test_columns_that_bear_the_amounts_out_raise_no_doubt(clean):
    net = clean["gain"] - clean["loss"]
    total = 2000 + net.groupby(clean["participant"]).cumsum()
    source = clean.assign(
        after=total, before=total - net, reward=clean["gain"] / 100, lucky=net > 0, payoff=net
    )
    for columns in ({"gain": "gain"}, {"net": "payoff", "gain": None, "loss": None}):
        assert not describe(source, columns=columns).trials.warnings


def test_real_gambling_data_raises_no_false_alarm(real):
    assert not describe(real / "data/ahn2014").trials.warnings
    assert describe(real / "data/igt_sgt").trials.warnings == ("One deck was chosen throughout: p08 in igt.",)
