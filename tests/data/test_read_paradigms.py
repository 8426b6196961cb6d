"""Every paradigm's files, against the same files as pandas alone reads them."""

import numpy as np
import pandas as pd
import pytest

from bayes_dl import get_model, get_task, simulate
from bayes_dl.api.reading import describe, read
from bayes_dl.cli.options import reading
from bayes_dl.data.text import write_csv
from bayes_dl.errors import InputError, ResultWarning
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.paradigms import find_paradigm, paradigm_names
from bayes_dl.paradigms.card_sorting import STANDARD_CARDS

# Most tables here are a few rows.
pytestmark = pytest.mark.filterwarnings("ignore:Very short runs")


def signs(raw, name):
    return {"gain": raw[name].clip(lower=0), "loss": (-raw[name]).clip(lower=0)}


def arms(raw):
    return {"choice": raw["choice"].astype(str), **signs(raw, "outcome")}


def pick(raw, name, labels, start=0):
    return np.array(labels)[raw[name] - start]


EXAMPLES = {
    "bandit2arm": ("bandit", arms),
    "bandit4arm2": ("bandit", arms),
    "bandit4arm": ("bandit", lambda r: {"choice": r.choice.astype(str), "gain": r.gain, "loss": -r.loss}),
    "prl": ("reversal", arms),
    "prl_multipleB": ("reversal", arms),
    "bart": ("balloons", lambda r: {"pumps": r.pumps, "explosion": r.explosion.astype(str)}),
    "dd": (
        "discounting",
        lambda r: {**r.filter(regex="amount|delay"), "choice": pick(r, "choice", ["sooner", "later"])},
    ),
    "gng": (
        "go_no_go",
        lambda r: {
            "cue": r.cue.astype(str),
            "press": pick(r, "keyPressed", ["no-go", "go"]),
            "outcome": r.outcome,
        },
    ),
    "pst": (
        "selection",
        lambda r: {
            "pair": r.type.map({12: "AB", 34: "CD", 56: "EF"}),
            "choice": pick(r, "choice", ["second", "first"]),
            "reward": r.reward,
        },
    ),
    "ra": (
        "risk",
        lambda r: {
            "gain": r.gain,
            "loss": -r.loss,
            "cert": r.cert,
            "gamble": pick(r, "gamble", ["sure", "gamble"]),
        },
    ),
    "ts": (
        "two_step",
        lambda r: {
            "choice1": r.level1_choice.astype(str),
            "state": pick(r, "level2_choice", list("AABB"), 1),
            "choice2": pick(r, "level2_choice", list("1212"), 1),
            "reward": r.reward,
        },
    ),
    "wcs": (
        "card_sorting",
        lambda r: {"choice": r.choice.astype(str), "correct": pick(r, "outcome", ["wrong", "right"])},
    ),
    "igt_pp": (
        "play_or_pass",
        lambda r: {
            "deck": pick(r, "deck", list("ABCD"), 1),
            "play": pick(r, "play", ["pass", "play"]),
            "outcome": r.outcome,
        },
    ),
}


def example(real, name):
    return (
        real / "data/hbayesdm_examples" / f"{name}_{'simulated' if name == 'igt_pp' else 'exampleData'}.txt"
    )


def column(trials, name):
    return trials.to_frame()[name].astype(object).fillna("-").tolist()


def table(**columns):
    return pd.DataFrame({"id": "a", **columns})


@pytest.mark.parametrize("name", EXAMPLES)
def test_hbayesdms_examples_read_by_paradigm_alone(real, name):
    paradigm, expected = EXAMPLES[name]
    description = describe(example(real, name), paradigm=paradigm)
    frame = description.trials.to_frame()
    for role, values in expected(pd.read_csv(example(real, name), sep="\t")).items():
        assert frame[role].tolist() == list(values)
    assert description.trials.scale == (100 if name == "igt_pp" else 1)
    # The two-step file has had its missed trials taken out.
    assert ["gaps" in doubt for doubt in description.trials.warnings] == ([True] if name == "ts" else [])


@pytest.mark.parametrize("name", ["gng", "pst", "ts", "bart", "dd", "ra", "igt_pp"])
@pytest.mark.parametrize("wrong", ["gambling", "bandit"])
def test_a_file_of_another_paradigm_is_noticed(real, name, wrong):
    choice = {"gng": "keyPressed", "ts": "level1_choice", "ra": "gamble", "igt_pp": "deck"}.get(name)
    columns = {"deck" if wrong == "gambling" else "choice": choice} if choice else None
    try:
        said = " ".join(
            describe(example(real, name), paradigm=wrong, columns=columns, scale=1).trials.warnings
        )
    except InputError as error:
        said = str(error)
    assert f"--paradigm {EXAMPLES[name][0]}" in said


def test_real_two_step_with_its_missed_trials(real):
    folder = real / "data/two_step"
    raw = pd.read_csv(folder / "trials.csv")
    description = describe(
        folder / "trials.csv", paradigm="two_step", missing=0, covariates=folder / "ages.csv"
    )
    frame, missed = description.trials.to_frame(), (raw[["choice_1", "choice_2", "state"]] == 0).any(axis=1)
    assert frame.loc[missed, ["choice1", "state", "choice2", "reward"]].isna().all(axis=None)
    assert frame["state"][~missed].tolist() == raw["state"][~missed].map({2: "A", 3: "B"}).tolist()
    assert description.trials.covariates["age"].count() == 151
    assert [doubt[:8] for doubt in description.trials.warnings] == ["Over 10%", "Over 20%"]


def test_real_bandits_and_play_or_pass(real):
    restless = describe(real / "data/restless_bandit", paradigm="bandit", columns={"participant": "cond+id"})
    assert (len(restless.trials.participants), restless.trials.decks) == (80, 4)
    assert restless.trials.warnings == ("One arm was chosen throughout: nts_1.",)
    two = describe(real / "data/two_armed_bandit", paradigm="bandit", columns={"afresh": "block"})
    assert column(two.trials, "afresh")[9:11] == [1, 2]
    assert [issue.code for issue in two.trials.issues if issue.severity != "note"] == ["fast_responses"]
    raw = pd.read_csv(real / "data/play_or_pass/session1.csv")
    offers = describe(real / "data/play_or_pass/session1.csv", paradigm="play_or_pass")
    assert column(offers.trials, "play") == raw["ydata"].map({1: "play", 2: "pass"}).tolist()
    assert not offers.trials.warnings


@pytest.mark.parametrize("name", paradigm_names())
def test_simulated_trials_survive_their_own_csv(tmp_path, name):
    paradigm = find_paradigm(name)
    model = get_model(paradigm.usual_models()[0])
    # Someone from the prior's tail might pass on every card, and so never show the unit of the payoffs.
    typical = dict.fromkeys(model._definition.parameters, (0, 0))
    simulated = simulate(model, get_task(name, n_trials=30), n_participants=1, population=typical, seed=0)
    frame = simulated.to_frame()[["participant", "task", "trial", *paradigm.columns]].assign(
        participant="007"
    )
    if name != "play_or_pass":
        frame.loc[4, [role for role, about in paradigm.columns.items() if about.kind != "shown"]] = np.nan
    frame = frame.assign(block=frame["trial"] // 9, afresh=frame["trial"] // 20, id=3, resp="fast")
    write_csv(frame, tmp_path / "trials.csv")
    again = describe(tmp_path / "trials.csv", paradigm=name).trials
    pd.testing.assert_frame_equal(again.to_frame(), frame, check_dtype=False)


EFFORT = {"force": Paradigm.shown(), "effort": Paradigm.choice(["none", "some"]), "pay": Paradigm.outcome()}


@pytest.mark.parametrize("name", ["effort", "bandit"])
@pytest.mark.filterwarnings("ignore:Over 10% of the trials")
def test_a_paradigm_of_ones_own(name):
    own = Paradigm(name, EFFORT, afresh="round")
    source = table(Force=[1, 2, 3], answer=["None", "SOME.", ""], pay=[0, 5, 5], round=["x", "x", "y"])
    trials = read(source, paradigm=own, columns={"effort": "answer"})
    assert [column(trials, role) for role in (*EFFORT, "afresh")] == [
        [1, 2, 3],
        ["none", "some", "-"],
        [0, 5, "-"],
        ["x", "x", "y"],
    ]
    assert read(trials.to_frame(), paradigm=own).to_frame().equals(trials.to_frame())
    coded = source.assign(effort=[-1, 1, 1])
    assert column(read(coded, paradigm=own, options=[-1, 1]), "effort") == ["none", "some", "some"]
    with pytest.raises(InputError, match="list those for none, some in that order"):
        read(coded, paradigm=own)


@pytest.mark.filterwarnings("ignore:Over 10% of the trials")
def test_further_shown_columns():
    source = table(choice=[1, 2, None], outcome=[1, -1, 0], stake=[5, 6, 7], mood=["Safe", "threat", None])
    trials = read(source, paradigm="bandit", shown={"stake": None, "mood": ["safe", "threat"]})
    assert list(trials.paradigm.columns) == ["stake", "mood", "choice", "gain", "loss"]
    assert (column(trials, "stake"), column(trials, "mood")) == ([5, 6, 7], ["safe", "threat", "-"])
    assert "mean net" in describe(trials).full()
    with pytest.raises(InputError, match=r"'Safe' is not a number.*--shown"):
        read(source, paradigm="bandit", shown=["mood"])


@pytest.mark.filterwarnings("ignore:Nobody chose arm")
def test_arms_are_counted_unless_given():
    source = table(choice=[1, 3], outcome=[1, 0])
    counts = [read(source, paradigm="bandit", **more).decks for more in ({}, {"decks": 5}, {"options": 4})]
    assert counts == [3, 5, 4]
    keys = source.assign(choice=["j", "f"])
    assert column(read(keys, paradigm="bandit", options=["f", "j"]), "choice") == ["2", "1"]
    with pytest.raises(InputError, match="keys or codes"):
        read(keys, paradigm="bandit")
    with pytest.raises(InputError, match="fixes its options"):
        read(source, paradigm="reversal", decks=3)


def test_blocks_that_restart_ask_whether_learning_does():
    source = table(block=[1, 1, 2, 2], trial=[1, 2, 1, 2], choice=[1, 2, 2, 1], reward=[1, 0, 0, 1])
    with pytest.warns(ResultWarning, match="afresh=block"):
        assert "afresh" not in read(source, paradigm="bandit").to_frame()
    for afresh in ("block", None):
        trials = read(source, paradigm="bandit", columns={"afresh": afresh})
        assert "afresh=block" not in " ".join(trials.notes)
        assert list(trials.to_frame())[6:] == (["block", "afresh"] if afresh else ["block"])


@pytest.mark.filterwarnings("ignore:Over 10% of the trials")
@pytest.mark.filterwarnings("ignore:The trial numbers have gaps", "ignore:Nobody chose pile")
def test_cards_go_by_the_number_of_the_trial(real):
    answers = real / "data/hbayesdm_examples/wcs_answersheet.txt"
    cards = pd.read_csv(answers, sep="\t", index_col=0).T
    np.testing.assert_array_equal(np.tile(STANDARD_CARDS, (2, 1)) + 1, cards)
    source = table(trial=[1, 2, 4, 70], choice=[1, 0, 1, 1], outcome=[1, 0, 0, 1])
    for given, order in [(None, cards), (answers, cards), (cards[::-1], cards[::-1])]:
        frame = read(source, paradigm="card_sorting", missing=0, cards=given).to_frame()
        np.testing.assert_array_equal(
            frame[["colour", "form", "number"]].astype(int), order.iloc[[0, 1, 3, 69]]
        )
        assert frame["correct"].fillna("-").tolist() == ["right", "-", "wrong", "right"]
    with pytest.raises(InputError, match="no rule gives the feedback"):
        read(example(real, "wcs"), paradigm="card_sorting", cards=cards[::-1])


def test_true_and_false_are_outcomes_of_1_and_0():
    source = [table(choice=[1, 2], reward=[True, False]), table(id="b", choice=[1], reward=[True])]
    assert column(read(source, paradigm="bandit"), "gain") == [1, 0, 1]


def test_a_timeout_is_a_pass_and_pays_nothing():
    trials = read(
        table(deck=list("ABC"), play=[1, None, 0], outcome=[1, None, None]), paradigm="play_or_pass"
    )
    assert (column(trials, "play"), column(trials, "outcome")) == (["play", "pass", "pass"], [1, 0, 0])


@pytest.mark.parametrize(
    ("paradigm", "columns", "message"),
    [
        ("balloons", {"pumps": [0], "explosion": [1]}, "cannot burst"),
        ("balloons", {"pumps": [2.5], "explosion": [1]}, "whole number"),
        ("balloons", {"pumps": [10**9], "explosion": [0]}, "0 to 512"),
        ("play_or_pass", {"deck": ["A", "B"], "play": [1, 2], "outcome": [0, 100]}, "PASS,PLAY"),
        ("two_step", {"choice1": [1], "choice2": [2], "reward": [1]}, "no column holds the state"),
        ("two_step", {"choice1": [1], "state": ["A"], "choice2": [3], "reward": [1]}, "this row's state"),
        ("two_step", {"choice1": 1, "state": [1, 3], "choice2": 1, "reward": 1}, "Both state value 1"),
        (
            "selection",
            {"type": 12, "choice": [1, 2], "reward": 1},
            r"holds 1, 2\. If the file has other labels.*first, second",
        ),
        (
            "discounting",
            {"amount_sooner": [1], "amount_later": 2, "delay": 3, "choice": 1},
            "delay_sooner=none",
        ),
        ("risk", {"gain": 1, "loss": [1, -1], "cert": 0, "gamble": 1}, "one sign"),
        ("card_sorting", {"trial": [129], "choice": 1, "correct": 1}, "128 cards"),
        ("card_sorting", {"colour": [1], "choice": 1, "correct": 1}, "matches in form"),
    ],
)
def test_impossible_values_are_refused(paradigm, columns, message):
    with pytest.raises(InputError, match=message):
        read(table(**columns), paradigm=paradigm)


@pytest.mark.parametrize(
    ("name", "swapped", "words"),
    [
        ("ts", [2, 1], "does not mostly lead to state A"),
        ("gng", [1, 0], "do not fit cues"),
        ("pst", [0, 1], "second symbols pay more"),
        ("dd", [1, 0], "the less often it is taken"),
        ("ra", [1, 0], "the less often it is taken"),
    ],
)
def test_swapped_codes_are_refused(real, name, swapped, words):
    with pytest.raises(InputError, match=words):
        read(example(real, name), paradigm=EXAMPLES[name][0], options=swapped)


def test_the_flags_become_keywords():
    assert reading(["id=a+b"], ["E,F"], ["stake,size", "mood=safe,threat"], missing=[]) == {
        "columns": {"id": "a+b"},
        "options": ["E", "F"],
        "shown": {"stake": None, "size": None, "mood": ["safe", "threat"]},
        "missing": None,
    }
    assert reading(None, ["3"], None)["options"] == 3
    assert reading(None, ["state=3,2", "choice1=l,r"], None)["options"] == {
        "state": ["3", "2"],
        "choice1": ["l", "r"],
    }
