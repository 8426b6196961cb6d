"""Rows to keep, derived columns, labels and missing codes; and the trials' other columns and issues."""

import numpy as np
import pandas as pd
import pytest
from studies import alarms, assert_is, bandit, read_bandit, trials_of
from typer.testing import CliRunner

from bayes_dl.api.battery import describe_parts
from bayes_dl.api.reading import read
from bayes_dl.cli import app
from bayes_dl.errors import InputError, ResultWarning

STUDY = bandit()
# The same study as a task program might save it.
RAW = pd.concat(
    [
        pd.DataFrame({"Subject": ["p1", "p2"], "phase": "warm up", "key": "space", "Points won": "-"}),
        pd.DataFrame(
            {
                "Subject": STUDY["participant"],
                "phase": "learn",
                "key": np.where(STUDY["choice"] == 1, ["f", "F"] * 60, ["j", "k"] * 60),
                "Points won": (STUDY["net"] + 1) * 50,
            }
        ),
    ],
    ignore_index=True,
)
RECIPE = {
    "rows": "phase == 'learn'",
    "derive": {"net": "`Points won` / 50 - 1"},
    "columns": {"choice": "key"},
}
KEYS = ["f", ["j", "k"]]


def test_one_recipe_in_python_on_the_command_line_and_in_a_battery_file(tmp_path):
    trials = read_bandit(RAW, options=KEYS, **RECIPE)
    assert_is(trials, STUDY)
    assert "Kept the 120 of 122 rows where phase == 'learn'." in trials.notes

    RAW.to_csv(tmp_path / "raw.csv", index=False)
    (tmp_path / "battery.toml").write_text(
        '[arms]\nfile = "raw.csv"\nparadigm = "bandit"\nrows = "phase == \'learn\'"\n'
        'derive = { net = "`Points won` / 50 - 1" }\ncolumns = { choice = "key" }\n'
        'options = ["f", ["j", "k"]]'
    )
    assert_is(describe_parts(tmp_path / "battery.toml")[0].trials, STUDY)

    flags = ["--rows", RECIPE["rows"], "--derive", f"net={RECIPE['derive']['net']}", "--options", "f,j|k"]
    flags += ["--columns", "choice=key", "--paradigm", "bandit", "--missing", "net=-99"]
    printed = CliRunner().invoke(app, ["check", str(tmp_path / "raw.csv"), *flags]).output
    expected = describe_parts(tmp_path / "raw.csv", paradigm="bandit", options=KEYS, **RECIPE)[0].full()
    assert printed.strip() == expected


def test_names_are_the_files_own_columns_then_earlier_derived_ones_then_roles():
    swapped = STUDY.rename(columns={"choice": "net", "net": "choice", "participant": "subjID"})
    derive = {"choice": "net", "net": "choice", "late": "trial > 20", "later": "late and trial > 30"}
    trials = read_bandit(swapped, derive=derive, rows="participant != 'p2' or later > 1")
    assert_is(trials, STUDY.query("participant != 'p2'"))
    assert trials.trial_columns["later"].tolist() == ([0] * 30 + [1] * 10) * 2
    assert "That leaves out 1 id: p2." in trials.notes


def test_a_derived_role_may_come_from_the_column_that_is_named_for_it():
    source = STUDY.assign(arm=STUDY["choice"] * 10).drop(columns="choice")
    assert_is(read_bandit(source, columns={"choice": "arm"}, derive={"choice": "arm / 10"}), STUDY)


def test_a_missing_code_holds_for_its_column_alone():
    source = STUDY.assign(pupil=2.0, age=[2] * 40 + [30] * 80)
    source.loc[5, "net"] = 2
    source.loc[7:, "pupil"] = 3.5 + source["trial"]
    trials = read_bandit(source, missing={"net": 2, "pupil": 2, "age": 2})
    assert np.flatnonzero(trials.column("choice").isna()).tolist() == [5]
    assert trials.column("pupil").isna().sum() == 7
    assert trials.covariates["age"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": "phase == 'Learn'"}, "holds for no row. No cell is 'Learn'"),
        ({"rows": "phase == learn"}, "Unknown column 'learn'.*quotes"),
        ({"rows": "phase = 'learn'"}, "Compare with =="),
        ({"rows": "phase"}, "'a' is not a number"),
        ({"derive": "net * 2"}, "maps names to expressions"),
        ({"derive": {"net": "trial"}, "columns": {"net": "phase"}}, "Leave one of them out"),
        ({"pattern": "{participant}.csv"}, "a DataFrame has none"),
        ({"label": "group"}, "they have none"),
        ({"missing": {"pupil": 0}}, "Unknown column in missing"),
        ({"missing": {"loss": 0}}, "no column holds the loss"),
        ({"options": [[1, 2], [2, 3]]}, "different labels"),
        ({"accept": "cue_order"}, "has no effect"),
        ({"delay_unit": "months"}, "no use for delay_unit"),
        ({"decimal": ";"}, "must be"),
        ({"columns": {"session": "phase", "afresh": None}}, "no effect: each session"),
    ],
)
def test_an_option_that_is_wrong_or_has_no_effect_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_bandit(STUDY.assign(phase=np.where(STUDY["trial"] > 20, "b", "a")), **options)


def test_a_text_that_no_cell_has_is_warned_of():
    with pytest.warns(ResultWarning, match="No cell is 'Practice'"):
        read(STUDY.assign(stage="main"), paradigm="bandit", rows="stage != 'Practice'")


def test_the_decimal_mark_can_be_given(tmp_path):
    STUDY.assign(net=STUDY["net"].map({1: "1.250", -1: "0"})).to_csv(tmp_path / "a.csv", sep=";", index=False)
    with pytest.raises(InputError, match=r"could be 1.25 or 1250.*--decimal"):
        read_bandit(tmp_path / "a.csv")
    for mark, gain in ((".", 1.25), (",", 1250)):
        assert read_bandit(tmp_path / "a.csv", decimal=mark, scale=gain).column("gain").max() == gain


@pytest.fixture
def recorded():
    """A study with a covariate, a condition, and a measure that has a blink and outlasts a missed trial."""
    source = STUDY.assign(
        reject=[0] * 80 + [1] * 40, condition=["safe", "threat"] * 60, pupil=np.arange(120) / 8
    )
    source.loc[3, "pupil"] = None
    source.loc[4, "choice"] = None
    return source


def test_columns_that_vary_are_kept_beside_the_frame(recorded):
    trials = read_bandit(recorded.sample(frac=1, random_state=0))
    order = pd.concat(recorded[recorded["participant"] == name] for name in trials.participants)
    pd.testing.assert_frame_equal(trials.trial_columns, order[["condition", "pupil"]].reset_index(drop=True))
    assert list(trials.to_frame()) == ["participant", "task", "trial", "choice", "gain", "loss", "reject"]
    assert list(trials.keeping(["pupil"]).trial_columns) == ["pupil"]


def test_a_column_that_changes_between_visits_is_a_covariate_of_one_visit():
    visits = pd.concat([STUDY.assign(visit=1, mood=3.5), bandit(seed=1).assign(visit=2, mood=6)])
    trials = read_bandit(visits)
    assert "mood" not in trials.covariates
    assert trials.select(task="task:2").covariates["mood"].tolist() == [6, 6, 6]


def test_select_and_exclude_take_a_condition(recorded):
    trials = read_bandit(recorded)
    assert trials.select(where="reject == 0").participants == ("p1", "p2")
    assert read_bandit(recorded, exclude=["reject == 1", "p1"]).participants == ("p2",)
    assert not alarms(trials.select(where="trial <= 30"))
    threat = trials.select(where="condition == 'threat'", reject=0)
    assert threat.column("pupil").tolist()[2:4] == [5 / 8, 7 / 8]
    assert alarms(threat)["trial_gaps"].participants == ("p1", "p2")
    with pytest.raises(InputError, match="No cell is 'Threat'"):
        trials.select(where="condition != 'Threat'")
    with pytest.raises(InputError, match=r"only some trials.*--rows"):
        read_bandit(recorded, exclude="pupil > 1")


def test_a_condition_on_a_visit_excludes_only_that_run():
    visits = pd.concat(
        [STUDY.assign(visit=1, bad=0), bandit(seed=1).assign(visit=2, bad=[1] * 40 + [0] * 80)]
    )
    trials = read_bandit(visits, exclude="bad == 1")
    assert trials.select(task="task:1").participants == ("p1", "p2", "p3")
    assert trials.select(task="task:2").participants == ("p2", "p3")


def test_read_warns_of_each_issue_and_it_lapses_with_its_people():
    source = pd.concat([STUDY, bandit(["x", "y"], length=12)])
    with pytest.warns(ResultWarning, match=r"Very short runs.*: x, y.$"):
        trials = read(source, paradigm="bandit")
    assert alarms(trials)["short_runs"].participants == ("x", "y")
    assert trials.select(participant=["p1", "y"]).warnings[0].endswith(": y.")
    assert trials.select(participant="p1").warnings == ()


def test_accept_overrules_a_refusal_but_keeps_it_and_exclude_forestalls_it():
    doubled = STUDY.drop(columns="trial").query("participant != 'p3'")
    source = pd.concat([doubled.loc[doubled.index.repeat(2)], STUDY.drop(columns="trial")[80:]])
    with pytest.raises(InputError, match="--accept repeated_rows"):
        read(source, paradigm="bandit")
    trials = read(source, paradigm="bandit", accept=["repeated_rows"])
    assert alarms(trials)["repeated_rows"].severity == "warning"
    assert alarms(trials_of(trials))["repeated_rows"].severity == "warning"
    assert not alarms(read_bandit(source, exclude="p1,p2"))


@pytest.mark.parametrize(("name", "unit"), [("RT", 1000), ("key_resp.rt", 1), ("responseTime", 1000)])
def test_people_who_answer_too_fast_are_listed(name, unit):
    seconds = np.random.default_rng(0).uniform(0.3, 1, 120)
    seconds[:9] = 0.1  # 9 of 40 is over a fifth.
    seconds[40:48] = 0.1
    seconds[80:100] = 0  # A code.
    trials = read_bandit(STUDY.assign(**{name: seconds * unit, "effort": seconds / 10}))
    assert alarms(trials)["fast_responses"].participants == ("p1",)


def test_new_stimuli_in_each_block_are_noticed():
    block = (STUDY["trial"] > 20) + 1
    pictures = STUDY.assign(block=block, left_image=(block * 2 + STUDY["trial"] % 2).map("{}.png".format))
    assert "--columns afresh=block" in alarms(read_bandit(pictures))["new_stimuli"].text
    for afresh in ("block", None):
        assert not alarms(read_bandit(pictures, columns={"afresh": afresh}))
    assert not alarms(read_bandit(pictures.assign(left_image=STUDY["trial"] % 2)))


def test_a_table_of_covariates_may_share_a_name_with_the_trials_and_hold_infinity():
    people = pd.DataFrame(
        {"id": ["p1", "p2", "p3"], "rt": [1, 2, 3], "age": [20, 21, 35], "ratio": [1, np.inf, 2]}
    )
    trials = read_bandit(STUDY.assign(rt=STUDY["trial"] + 200, age=[20] * 40 + [21] * 80), covariates=people)
    assert trials.covariates.to_dict("list") == {
        "rt_person": [1, 2, 3],
        "age_person": [20, 21, 35],
        "age_trials": [20, 21, 21],
        "ratio": [1, np.inf, 2],
    }
    found = alarms(trials)
    assert {code: issue.participants for code, issue in found.items()} == {
        "covariates_disagree": ("p3",),
        "covariate_code": ("p2",),
    }
