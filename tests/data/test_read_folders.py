"""One simulated study in folders as programs and archives lay them out."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.io
from studies import EVENTS, alarms, assert_is, bandit, read_bandit

from bayes_dl.errors import InputError

STUDY = bandit()
HALVES = STUDY.assign(run=np.where(STUDY["trial"] > 20, 10, 9))
CARRIES_ON = {"afresh": None}


def write(folder, form, study=HALVES, keep=("choice", "net")):
    """Write a file for each combination of the columns that the form of the name has."""
    fields = [name for name in study if f"{{{name}}}" in form]
    for values, rows in study.groupby(fields):
        path = folder / form.format(**dict(zip(fields, values, strict=True)))
        path.parent.mkdir(parents=True, exist_ok=True)
        rows[list(keep)].to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",", na_rep="n/a")


def test_a_pattern_gives_columns_and_joins_runs_in_the_order_of_their_numbers(tmp_path):
    write(tmp_path, "{group}/{participant}_run{run}_2024.csv", HALVES.assign(group=["a"] * 80 + ["b"] * 40))
    trials = read_bandit(tmp_path, pattern="{group}/{participant}_run{run}_*.csv", columns=CARRIES_ON)
    assert_is(trials, STUDY)
    assert trials.covariates["group"].tolist() == ["a", "a", "b"]
    with pytest.raises(InputError, match=r"subfolders or the files.*--pattern"):
        read_bandit(tmp_path)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("restarts", [False, True])
def test_trial_numbers_run_on_through_a_persons_files(tmp_path, first, restarts):
    numbers = (STUDY["trial"] - 1) % (20 if restarts else 40) + first
    write(tmp_path, "{participant}-{run}.csv", HALVES.assign(trial=numbers), ("trial", "choice", "net"))
    assert_is(read_bandit(tmp_path, pattern="{participant}-{run}", columns=CARRIES_ON), STUDY)
    assert "blocks_restart" in alarms(read_bandit(tmp_path, pattern="{participant}-{run}"))


@pytest.mark.parametrize(("word", "tasks"), [("run", 1), ("session", 2)])
def test_one_persons_files_never_become_two_people(tmp_path, word, tasks):
    write(tmp_path, f"{{participant}}_{word}{{run}}.csv")
    pattern = f"{{participant}}_{word}{{{word}}}"
    with pytest.raises(InputError) as error:
        read_bandit(tmp_path)
    assert f"pattern={pattern!r}" in str(error.value)
    trials = read_bandit(tmp_path, pattern=pattern)
    assert (trials.participants, len(trials.tasks)) == (("p1", "p2", "p3"), tasks)


def test_a_name_that_fits_a_pattern_in_two_ways_or_in_none(tmp_path):
    write(tmp_path, "east_{participant}_{run}.csv")
    with pytest.raises(InputError, match="in two ways"):
        read_bandit(tmp_path, pattern="{participant}_{session}.csv")
    with pytest.raises(InputError, match=r"No table in .* fits the pattern"):
        read_bandit(tmp_path, pattern="{participant}.txt")
    (tmp_path / "east_p3_10.csv").rename(tmp_path / "east p3_10.csv")
    found = alarms(read_bandit(tmp_path, pattern="east_{participant}_{run}.csv"))
    assert "east p3_10.csv" in found["files_unlike_pattern"].text


def test_a_subfolder_for_each_person(tmp_path):
    write(tmp_path, "raw/{participant}/task/data.csv")
    (tmp_path / "raw/p1/survey.csv").write_text("question,answer\nmood,3\n")
    (tmp_path / "results").mkdir()
    (tmp_path / "results/bayes-dl.json").write_text("{}")
    STUDY.to_csv(tmp_path / "results/trials.csv")
    assert_is(read_bandit(tmp_path), STUDY)
    (tmp_path / "raw/p2/task/data.csv").write_text("Wahl,Punkte\n1,1\n")
    with pytest.raises(InputError, match=r"p2.*no column holds the choice"):
        read_bandit(tmp_path)


@pytest.fixture
def bids(tmp_path):
    """Two sessions of two runs. Events are listed by outcome, and another task has no choices."""
    events = HALVES.assign(onset=(HALVES["trial"] - 1) % 20 * 4.5, subject=1, trial_type="cue").sort_values(
        "net"
    )
    for session in ("pre", "post"):
        stem = f"sub-{{participant}}/ses-{session}/func/sub-{{participant}}_ses-{session}_task-"
        write(tmp_path, stem + "arms_run-{run}_events.tsv", events, ("onset", "subject", "choice", "net"))
        write(tmp_path, stem + "rest_events.tsv", events, ("onset", "trial_type"))
    write(tmp_path, "derivatives/sub-{participant}/sub-{participant}_task-arms_events.tsv")
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-p1\t20\nsub-p2\t31\nsub-p3\tn/a\n")
    return tmp_path


def test_a_bids_dataset_reads_from_its_root(bids):
    trials = read_bandit(
        bids, columns=CARRIES_ON, covariates=pd.DataFrame({"id": ["p1", "p2", "p3"], "iq": 99})
    )
    assert set(trials.tasks) == {"task:pre", "task:post"}
    assert trials.covariates[["age", "iq"]].fillna(0).to_dict("list") == {"age": [20, 31, 0], "iq": [99] * 3}
    assert list(alarms(trials)) == ["identical_runs", "covariate_missing"]  # The sessions are copies.
    expected = STUDY.assign(participant="sub-" + STUDY["participant"]).query("participant != 'sub-p3'")
    found = trials.select(task="task:pre", where="age > 0").to_frame()
    pd.testing.assert_frame_equal(found[EVENTS], read_bandit(expected).to_frame()[EVENTS])


def test_a_bids_dataset_with_several_tasks_or_a_damaged_file(bids):
    write(bids, "sub-{participant}/func/sub-{participant}_task-faces_events.tsv", keep=["choice"])
    with pytest.raises(InputError, match=r"task == 'faces'|task == 'arms'"):
        read_bandit(bids)
    assert len(read_bandit(bids, rows="task == 'arms'")) == 240
    next(bids.glob("sub-p2/ses-pre/func/*run-10*")).write_text("")
    with pytest.raises(InputError, match=r"sub-p2_ses-pre_task-arms_run-10_events.tsv is empty"):
        read_bandit(bids, rows="task == 'arms'")


def screens(rows):
    """jsPsych's records of one run: a fixation cross before each trial, and no payoff after a timeout."""
    records = [{"trial_type": "keys", "stimulus": "Welcome", "response": None}]
    for choice, net in zip(rows["choice"], rows["net"], strict=True):
        answer = {"response": None} if np.isnan(choice) else {"response": int(choice), "payoff": net}
        records += [{"trial_type": "keys", "stimulus": "+", "response": None}]
        records += [{"trial_type": "keys", "stimulus": "<img>", "path": [1, 2], **answer}]
    return [record | {"trial_index": i} for i, record in enumerate(records)]


def test_an_unpacked_jatos_archive(tmp_path):
    study = bandit(["study_result_9", "study_result_10"])
    study["choice"] = study["choice"].mask(study["trial"].isin([1, 17]))
    (tmp_path / "metadata.json").write_text('{"data": [{"studyId": 1, "studyResults": [{"id": 9}]}]}')
    contents = {
        person: ['{"consent": true}', json.dumps(screens(rows))]
        for person, rows in study.groupby("participant")
    }
    for person, components in (contents | {"study_result_11": ['{"consent": false}']}).items():
        for number, text in enumerate(components):
            (tmp_path / person / f"comp-result_{number}").mkdir(parents=True)
            (tmp_path / person / f"comp-result_{number}/data.txt").write_text(text)
    trials = read_bandit(tmp_path, accept="ids_without_trials")
    assert_is(trials, study)
    assert "These results hold no trials: study_result_11." in trials.notes
    (tmp_path / "study_result_9/comp-result_1/data.txt").write_text(
        json.dumps(screens(study[:10]) + screens(study[:40]))
    )
    with pytest.raises(InputError, match="two attempts"):
        read_bandit(tmp_path)


MATRICES = {
    name: STUDY.pivot(index="participant", columns="trial", values=column)
    for name, column in {"choices": "choice", "rewards": "net"}.items()
}
NUMBERED = STUDY.assign(participant=STUDY["participant"].str[1:])


@pytest.mark.parametrize("prefix", ["", "V", "trial_"])
def test_matrices_that_only_their_names_explain(tmp_path, prefix):
    for name, matrix in MATRICES.items():
        matrix.add_prefix(prefix).rename_axis(index=None).to_csv(tmp_path / f"bandit_{name}.csv")
    assert_is(read_bandit(tmp_path), STUDY)
    assert_is(read_bandit(tmp_path, rows="trial <= 30"), STUDY.query("trial <= 30"))


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_bare_matrices_need_their_direction(tmp_path, axis):
    arrays = {name: (matrix if axis == "rows" else matrix.T).to_numpy() for name, matrix in MATRICES.items()}
    scipy.io.savemat(tmp_path / "study.mat", arrays | {"screen": np.eye(3)})
    (tmp_path / "text").mkdir()
    for name, array in arrays.items():
        np.savetxt(tmp_path / "text" / f"{name}.csv", array, "%d", ",")
    for source in (tmp_path / "study.mat", tmp_path / "text"):
        assert_is(read_bandit(source, columns={"participant": axis}), NUMBERED)
        with pytest.raises(InputError, match="participant=rows"):
            read_bandit(source)
