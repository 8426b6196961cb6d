"""Made-up files with the oddities of what task programs and survey tools export."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.data.trials import untimed_choices
from bayes_dl.errors import InputError, Severity
from bayes_dl.modelling.paradigm import ModelUse

ITEMS = pd.DataFrame(
    {"amount_sooner": np.arange(10, 37), "delay_sooner": 0, "amount_later": 40, "delay_later": 30}
)


def arms():
    rng = np.random.default_rng(0)
    people = np.repeat(["a", "b", "c"], 100)
    cells = {"choice": rng.integers(2, size=300), "net": rng.choice([-1, 1], 300)}
    return pd.DataFrame({"id": people, **cells, "rt": rng.uniform(0.4, 1.5, 300)})


def test_two_arms_that_count_from_0_are_ordinary():
    assert not bdl.read(arms(), paradigm="bandit").warnings


def test_timeouts_that_are_written_as_a_choice_are_refused_and_the_advice_mends_them():
    table = arms()
    table.loc[::15, ["choice", "rt"]] = 0
    with pytest.raises(InputError, match=r"20 trials have no time.*'choice if rt > 0 else None'"):
        bdl.read(table, paradigm="bandit")
    trials = bdl.read(table, paradigm="bandit", derive={"choice": "choice if rt > 0 else None"})
    np.testing.assert_array_equal(trials.to_frame()["choice"].isna(), table["rt"] == 0)


def test_choices_that_a_model_of_times_leaves_out_are_counted():
    table = arms()
    table.loc[[3, 4, 250], "rt"] = None
    trials = bdl.read(table, paradigm="bandit")
    with pytest.warns(bdl.ResultWarning, match="3 choices"):
        fit = bdl.fit(trials, "banditNarm_delta+race", method="mle", jobs=1, progress=False)
    (issue,) = [issue for issue in fit.issues if issue.code == "untimed_choices"]
    assert issue.participants == ("a", "c")
    assert "3 choices" in issue.text
    assert "2 of a, 1 of c" in issue.text
    assert not untimed_choices(trials, None)


@pytest.mark.parametrize(("factor", "severity"), [(1, Severity.NOTE), (50, Severity.WARNING)])
def test_the_kalman_filter_warns_only_of_a_unit_that_the_user_chose(factor, severity):
    table = arms()
    trials = bdl.read(table.assign(net=factor * table["net"]), paradigm="bandit", scale=factor)
    (issue,) = trials.paradigm.check_model(ModelUse("banditNarm_kalman_filter", frozenset(), {}), trials)
    assert issue.severity == severity


def test_pumps_of_control_balloons_do_not_go_to_the_next_balloon():
    pumps = np.random.default_rng(0).integers(1, 9, 24).tolist()
    rows = []
    for n in pumps:
        rows += [("control", "pump")] * 3 * (n % 2)
        rows += [("real", "pump")] * n + [("real", "burst" if n < 4 else "cash")]
    table = pd.DataFrame(rows, columns=["kind", "action"]).assign(id=1)
    with pytest.raises(InputError, match="kind != 'control'"):
        bdl.read(table, paradigm="balloons")
    trials = bdl.read(table, paradigm="balloons", rows="kind != 'control'")
    np.testing.assert_array_equal(trials.to_frame()["pumps"], pumps)


def test_common_and_rare_give_the_state():
    truth = bdl.simulate("ts_par4", "two_step", n_participants=2, seed=0).to_frame()
    is_common = (truth["choice1"] == "1") == (truth["state"] == "A")
    table = truth.drop(columns="state").assign(transition=np.where(is_common, "Common", "Rare"))
    with pytest.raises(InputError, match="'common' or 'rare'"):
        bdl.read(table, paradigm="two_step")
    trials = bdl.read(table, paradigm="two_step", columns={"state": "transition"})
    assert trials.to_frame()["state"].tolist() == truth["state"].tolist()


def test_a_qualtrics_questionnaire_reads_and_like_answers_are_no_alarm():
    names = ["ResponseId", *(f"Q{n}" for n in range(1, 28))]
    headings = [["Some text"] * 28, [f'{{"ImportId":"{name}"}}' for name in names]]
    answers = [[f"R_{i}", *(np.arange(27) < turn).astype(int)] for i, turn in enumerate([9, 9, 20])]
    table = pd.DataFrame(headings + answers, columns=names)
    trials = bdl.read(table, paradigm="discounting", offers=ITEMS)
    later = trials.to_frame().query("choice == 'later'").groupby("participant").size()
    assert later.to_dict() == {"R_0": 9, "R_1": 9, "R_2": 20}
    assert not trials.warnings
    with pytest.raises(InputError, match="participant=row"):
        bdl.read(table.drop(columns="ResponseId"), paradigm="discounting", offers=ITEMS)


def test_every_lacking_column_is_named_at_once():
    table = pd.DataFrame({"id": 1, "gain": [10, 12], "loss": [5, 6], "answer": [0, 1]})
    with pytest.raises(InputError, match=r"holds the gamble.*too: cert \(None if"):
        bdl.read(table, paradigm="risk")


def test_the_advice_does_not_guess_which_word_is_the_reward():
    table = pd.DataFrame({"id": 1, "pair": "AB", "choice": [0, 1], "feedback": ["Incorrect", "Correct"]})
    with pytest.raises(InputError, match=r"holds 'Correct', 'Incorrect'.*feedback == 'WORD'"):
        bdl.read(table, paradigm="selection")


def test_the_point_is_the_decimal_mark_of_a_bids_dataset(tmp_path):
    for person, rows in arms().groupby("id"):
        path = tmp_path / f"sub-{person}" / "func" / f"sub-{person}_task-arms_events.tsv"
        path.parent.mkdir(parents=True)
        rows.drop(columns="id").assign(duration="3.000").to_csv(path, sep="\t", index=False)
    assert bdl.read(tmp_path, paradigm="bandit").covariates["duration"].tolist() == [3, 3, 3]
