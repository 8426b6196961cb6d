"""The reader on files in the layouts of real programs, and on public data."""

import numpy as np
import pandas as pd
import pytest
from studies import trials_of

from bayes_dl.api.reading import describe
from bayes_dl.data.trials import runs_of
from bayes_dl.errors import InputError

CORE_COLUMNS = ("participant", "task", "trial", "deck", "gain", "loss")


def nets(trials):
    values = runs_of(trials).values
    return values["gain"] - values["loss"]


@pytest.fixture
def clean(real):
    """clean.csv, as pandas alone reads it."""
    frame = pd.read_csv(real / "files/clean.csv", dtype={"participant": "str", "gain": float, "loss": float})
    return frame.assign(task="task")[list(CORE_COLUMNS)]


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "hbayesdm.txt",
        "positive_loss.txt",
        "pebl.csv",
        "zero_based_shuffled.csv",
        "no_trial_column.csv",
        "workbook.xlsx",
        "one_file_each",
        "psychopy",
        "wide",
    ],
)
def test_each_layout_reads_as_the_clean_file(real, clean, name):
    columns = {"deck": "mouse.clicked_name"} if name == "psychopy" else None
    trials = trials_of(real / "files" / name, columns=columns)
    pd.testing.assert_frame_equal(trials.to_frame()[list(CORE_COLUMNS)], clean)
    assert trials.scale == 100


def test_dollars_give_the_same_model_input(real, clean):
    trials = trials_of(real / "files/dollars_semicolon.csv")
    assert trials.scale == 1
    np.testing.assert_allclose(nets(trials), nets(trials_of(clean)), rtol=1e-15)


def test_a_signed_amount_gives_the_same_nets(real, clean):
    trials = trials_of(real / "files/net_only.csv")
    np.testing.assert_array_equal(nets(trials), nets(trials_of(clean)))
    assert trials._net_only == {"task"}


def test_missed_trials_keep_their_rows_and_lose_their_amounts(real, clean):
    frame = trials_of(real / "files/missed.csv").to_frame()
    missed = [4, 11, 27]
    assert frame.loc[missed, ["deck", "gain", "loss"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(frame.drop(missed), clean.drop(missed))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("header_only", "no trials"),
        ("two_runs_one_id", "line 22.*'007' repeats.*task or session column"),
        ("net_disagrees", "line 5.*gain - loss is not the net"),
        ("mixed_loss_signs", "line 5.*positive in some rows and negative in others"),
        ("play_or_pass", "chosen deck.*subject, trial, offered, played, outcome"),
        ("text_in_amount", "line 8, column 'gain': '5O'"),
        ("unknown_unit", "neither dollars.*5000.*--scale"),
    ],
)
def test_refusals_name_the_file_and_the_cause(real, name, words):
    with pytest.raises(InputError, match=f"{name}.csv.*{words}"):
        trials_of(real / f"files/refuse/{name}.csv")


def test_steingroever_matches_its_matrices(real):
    folder = real / "data/steingroever2015"
    description = describe(folder)
    frame, study = description.trials.to_frame(), description.trials.covariates["study"]
    assert len(study) == 617
    assert description.trials.tasks == ("task",)
    for length in (95, 100, 150):
        choice, win, loss, index = (
            pd.read_csv(folder / f"{kind}_{length}.csv") for kind in ("choice", "wi", "lo", "index")
        )
        ids = [f"{length}_{name}" for name in choice.index]
        rows = frame[frame["participant"].isin(ids)]
        assert rows["deck"].tolist() == ["ABCD"[code - 1] for code in choice.to_numpy().ravel()]
        np.testing.assert_array_equal(rows[["gain", "loss"]].T, [np.ravel(win), np.abs(np.ravel(loss))])
        assert study[ids].tolist() == index["Study"].tolist()
    identical, one_deck = description.trials.warnings
    assert "100_Subj_164 = 100_Subj_179, 100_Subj_460 = 100_Subj_461." in identical
    assert "150_Subj_8, 150_Subj_57." in one_deck


def test_labelled_groups_of_ahn2014(real):
    groups = {"control": "healthy_control", "heroin": "heroin", "amphetamine": "amphetamine"}
    trials = trials_of({k: real / f"data/ahn2014/IGTdata_{v}.txt" for k, v in groups.items()}, label="group")
    assert trials.covariates["group"].value_counts().to_dict() == dict(zip(groups, (48, 43, 38), strict=True))
