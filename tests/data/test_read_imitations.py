"""Imitations of real files read as their tidy twins do, or are refused with the cause."""

import pandas as pd
import pytest

from bayes_dl.api.reading import describe
from bayes_dl.errors import InputError

FOUR_ANSWERS = [["firm_no", "mild_no"], ["mild_yes", "firm_yes"]]
CUES = {"cue": [[1, 5], [2, 6], [3, 7], [4, 8]]}
BY_POSITION = {"cue": 1, "press": 2, "outcome": 3}
# File -> its paradigm, and the options with which it is its twin.
READABLE = {
    "bids_runs": ("risk", {"columns": {"gamble": "took", "cert": None}}),
    "delay_in_months.csv": ("discounting", {"derive": {"delay_later": "wait * 30"}}),
    "numbered_within_pair.csv": ("selection", {"columns": {"trial": None}}),
    "stacked_conditions.csv": ("selection", {"columns": {"task": "pill"}}),
    "side_for_option.csv": ("two_step", {"derive": {"choice1": "state if common else 3 - state"}}),
    "cue_order.csv": ("go_no_go", {"options": {"cue": [1, 3, 2, 4]}}),
    "three_option_reversal.csv": ("bandit", {}),
    "practice_rows.csv": ("discounting", {"rows": "stage == 'main'"}),
    "graded_answers.csv": ("risk", {"options": FOUR_ANSWERS, "missing": "timeout"}),
    "symbol_chosen.csv": ("selection", {"options": [list("ACE"), list("BDF")]}),
    "status_code.csv": ("card_sorting", {"options": {"correct": [2, 1]}, "missing": {"correct": 3}}),
    "press_from_rt.csv": ("go_no_go", {"derive": {"press": "rt > 0"}}),
    "burst_from_earnings.csv": ("balloons", {"derive": {"explosion": "banked == 0"}}),
    "new_cues_each_block.csv": ("go_no_go", {"columns": {"afresh": "block"}, "options": CUES}),
    "test_phase.csv": ("selection", {"rows": "phase == 'learn'"}),
    "summary_footer": ("balloons", {}),
    "trial_id_is_text.csv": ("discounting", {}),
    "restart_without_block.csv": ("go_no_go", {"columns": {"trial": None}}),
    "three_decimals.tsv": ("discounting", {}),
    "spaces_in_tsv.tsv": ("bandit", {"columns": {"participant": "who", "choice": "lever", "net": "pts"}}),
    "headerless_false_people": ("go_no_go", {"columns": BY_POSITION | {"participant": None}}),
    "people_by_trials": ("reversal", {}),
}


@pytest.fixture
def described(real):
    def described(name, **options):
        return describe(real / "files/paradigms" / name, **{"paradigm": READABLE[name][0], **options}).trials

    return described


def twin_of(real, name):
    path = real / "files/paradigms" / f"{name.split('.')[0]}.twin.csv"
    return describe(path, paradigm=READABLE[name][0]).trials


@pytest.mark.parametrize("name", READABLE)
def test_each_file_is_its_twin_and_raises_no_alarm(real, described, name):
    trials = described(name, **READABLE[name][1])
    twin = twin_of(real, name)
    pd.testing.assert_frame_equal(trials.to_frame()[list(twin.to_frame())], twin.to_frame())
    alarms = {issue.code for issue in trials.issues if issue.severity != "note"}
    assert alarms == ({"counts_from_zero"} if name == "three_option_reversal.csv" else set())


def test_a_bids_dataset_brings_its_covariates_runs_and_onsets(real, described):
    trials = described("bids_runs", **READABLE["bids_runs"][1])
    assert trials.covariates["arm"].to_dict() == {"sub-p01": "x", "sub-p02": "y", "sub-p03": "x"}
    assert trials.trial_columns.iloc[[0, 1, 24]].to_dict("list") == {"onset": [0, 5.5, 0], "run": [1, 1, 2]}
    files = sorted((real / "files/paradigms/bids_runs").glob("sub-*/func/*.tsv"), reverse=True)
    listed = describe(files, paradigm="risk", **READABLE["bids_runs"][1]).trials
    for person in trials.participants:
        expected = trials.select(participant=person).to_frame().drop(columns="arm")
        pd.testing.assert_frame_equal(listed.select(participant=person).to_frame(), expected)


@pytest.mark.parametrize(
    ("name", "options", "code", "advice"),
    [
        ("stacked_conditions.csv", {}, "stacked_runs", "--columns task=pill"),
        ("practice_rows.csv", {}, "practice", "stage != 'practice'"),
        ("headerless_false_people", {"columns": BY_POSITION}, "file_splits", "participant=none"),
    ],
)
def test_a_warning_names_the_remedy(described, name, options, code, advice):
    (issue,) = (issue for issue in described(name, **options).issues if issue.code == code)
    assert issue.severity == "warning"
    assert advice in issue.text


@pytest.mark.parametrize(
    ("name", "options", "advice", "misleading"),
    [
        ("numbered_within_pair.csv", {}, "trial=none", "block="),
        ("numbered_within_pair.csv", {"columns": {"block": "pair_code"}}, "trial=none", "afresh"),
        ("restart_without_block.csv", {}, "trial=none", "--missing"),
        ("three_option_reversal.csv", {"paradigm": "reversal"}, "Both option 0", "--missing 0"),
        ("three_option_reversal.csv", {"paradigm": "reversal", "missing": 0}, "an option", "--missing 0"),
        ("status_code.csv", {"options": {"correct": [2, 1]}}, "--missing correct=3", "--missing 3"),
        ("press_from_rt.csv", {"columns": {"press": "rt"}}, "--derive", "--missing"),
        ("burst_from_earnings.csv", {"columns": {"explosion": "banked"}}, "== 0", "--missing"),
        ("graded_answers.csv", {"missing": "timeout"}, "LABEL|LABEL", "--missing"),
        ("new_cues_each_block.csv", {"options": CUES}, "--columns afresh=block", "--missing"),
        ("spaces_in_tsv.tsv", {}, "Columns found: who, lever, pts, event.", "fields"),
    ],
)
def test_a_refusal_names_the_remedy_and_nothing_that_would_mislead(
    described, name, options, advice, misleading
):
    with pytest.raises(InputError) as error:
        described(name, **options)
    assert advice in str(error.value)
    assert misleading not in str(error.value)


def test_every_row_twice_is_refused_and_the_advice_mends_it(real):
    folder = real / "files/slips"
    with pytest.raises(InputError, match=r"rows='row % 2 == 0'.*accept=\['repeated_rows'"):
        describe(folder / "bandit.two_rows.csv", paradigm="bandit")
    mended = describe(folder / "bandit.two_rows.csv", paradigm="bandit", rows="row % 2 == 0").trials
    clean = describe(folder / "bandit.clean.csv", paradigm="bandit").trials
    pd.testing.assert_frame_equal(mended.to_frame(), clean.to_frame())


def test_jspsych_keeps_timeouts_and_tells_people_apart(real):
    frame = describe(real / "files/slips/jspsych.timeouts.json").trials.to_frame()
    assert (len(frame), frame["deck"].isna().sum()) == (60, 6)
    frame = describe(real / "files/slips/jspsych.two_people.txt").trials.to_frame()
    assert frame.groupby("participant").size().tolist() == [30, 30]
