"""Saved fits come back whole, in this version and in every later one."""

import json
import shutil
from pathlib import Path

import arviz as az
import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_dl as bdl
from bayes_dl.api import analysis
from bayes_dl.api.reading import describe
from bayes_dl.inference import storage
from bayes_dl.study import saved

METHODS = ["mle", "individual", "hierarchical"]
# Simulated data. These files stand for users' own: never rewrite them, and add a folder for a new format.
RELEASED = sorted(Path(__file__).parent.glob("format_*/*.nc"))


def assert_same_fit(found, expected):
    for name in ("participants", "parameters", "population", "effects"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), check_exact=True)
    pd.testing.assert_frame_equal(found.trials.to_frame(), expected.trials.to_frame())
    assert found.tree.equals(expected.tree) and repr(found) == repr(expected)
    assert found.model.parameters == expected.model.parameters and found.issues == expected.issues


@pytest.mark.parametrize("method", METHODS)
def test_a_loaded_fit_gives_the_same_results_without_sampling(tmp_path, fits, cohort, method):
    fits[method].save(tmp_path / "fit.nc")
    loaded = bdl.load(tmp_path / "fit.nc")
    assert_same_fit(loaded, fits[method])
    for use in (
        lambda fit: bdl.compare(fit).table,
        lambda fit: bdl.generalize(fit, cohort, g2_joint=False).table,
        lambda fit: bdl.simulate(fit, "sgt", seed=1).to_frame(),
    ):
        pd.testing.assert_frame_equal(use(loaded), use(fits[method]))
    assert xr.load_datatree(tmp_path / "fit.nc")["observed_data"].sizes["scored"] == 8 * 39
    if method != "mle":
        summary = az.summary(
            az.from_netcdf(tmp_path / "fit.nc"), var_names="A", kind="stats", round_to="none"
        )
        np.testing.assert_allclose(summary["mean"], loaded.parameters["estimate"])


def test_odd_text_missed_trials_formulas_and_warnings_survive(tmp_path, cohort):
    names = {"sim001": "Zoë/1", "sim002": "=1+1", "sim003": "007", "sim004": "<b>x</b>"}
    frame = cohort.to_frame().replace({"participant": names, "group": {"odd": "größe"}})
    frame.loc[5, "deck"] = None
    options = {"formula": {"stay": "~ group * age"}, "joint": "correlated", "draws": 20, "tune": 10}
    with pytest.warns(bdl.ResultWarning, match="Not converged"):
        fit = bdl.fit(bdl.read(frame, scale=1), "wsls", priors="hbayesdm", seed=1, jobs=1, **options)
    fit.save(tmp_path / "fit.nc")
    assert_same_fit(bdl.load(tmp_path / "fit.nc"), fit)


def test_there_is_a_released_file_for_every_method():
    assert {path.stem for path in RELEASED} >= set(METHODS)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_files_still_load_whole(path):
    fit, recorded = bdl.load(path), json.loads(path.with_suffix(".json").read_text())
    assert (fit.method, fit.seed, list(fit.trials.participants)) == tuple(recorded["about"])
    np.testing.assert_allclose(fit.parameters["estimate"], recorded["estimates"], rtol=1e-9)
    np.testing.assert_allclose(fit.model.loglik(fit.trials, fit.parameters), recorded["loglik"], rtol=1e-9)
    found = bdl.compare(fit).table.set_index("criterion")["value"]
    assert found[list(recorded["criteria"])].to_dict() == pytest.approx(recorded["criteria"])


def test_a_format_1_fit_of_an_own_rule_does_all_that_it_did():
    path = Path(__file__).with_name("format_1") / "own_rule.nc"
    fit, recorded = bdl.load(path), json.loads(path.with_suffix(".json").read_text())
    # The covariates that were recorded with them are no longer in the table.
    expected = {name: value for name, value in recorded["regressors"].items() if not name.startswith("true_")}
    row = fit.regressors().iloc[7, 6:]
    assert list(row.index) == list(expected) and row.to_dict() == pytest.approx(expected)
    # It was fitted on three decks, and plays four.
    assert "".join(bdl.simulate(fit, "igt", seed=1).to_frame()["deck"][:40]) == recorded["simulated"]
    assert bdl.get_model(fit.model, priors="hbayesdm").parameters["alpha"].range == (0, 2)


def test_a_newer_truncated_or_foreign_file_gets_a_clear_message(tmp_path, fits):
    fits["individual"].save(path := tmp_path / "fit.nc")
    whole = path.read_bytes()
    with h5netcdf.File(path, "a") as file:
        file.attrs["bayes_dl"] = json.dumps({"format": 99})
    with pytest.raises(bdl.InputError, match="format 99, from a newer"):
        bdl.load(path)
    for size in (0, 100, len(whole) // 2, len(whole) - 50):
        path.write_bytes(whole[:size])
        with pytest.raises(bdl.InputError, match="truncated"):
            bdl.load(path)
    fits["individual"].tree.to_netcdf(path)
    with pytest.raises(bdl.InputError, match="not one saved by bayes_dl"):
        bdl.load(path)


@pytest.mark.parametrize("version", [2, 3])
def test_a_released_mixture_and_reference_still_load(version):
    folder = Path(__file__).with_name(f"format_{version}")
    recorded = json.loads((folder / "other/recorded.json").read_text())
    np.testing.assert_allclose(bdl.load(folder / "other/mixture.nc").shares["share"], recorded["shares"])
    person = bdl.load(folder / "hierarchical.nc").trials.select(participant="sim001")
    with pytest.warns(bdl.ResultWarning, match="had warnings|little better than guessing"):
        found = bdl.load_reference(folder / "other/reference.nc").assess(person, seed=1).table["percentile"]
    # A median of 4,000 draws has an error of at most 0.8 percentile points, and both sides have one.
    np.testing.assert_allclose(found, recorded["percentiles"], atol=4 * 0.8 * 2**0.5)


def test_the_draws_of_a_mixture_average_to_its_shares():
    mixture = bdl.load(Path(__file__).with_name("format_3") / "other/mixture.nc")
    with pytest.warns(bdl.ResultWarning):
        draws = mixture.to_frame()
    means = draws.query("variable == 'share'").groupby("model")["value"].mean()
    assert means.to_dict() == pytest.approx(mixture.shares.set_index("model")["share"].to_dict())


@pytest.mark.parametrize(("version", "rows"), [(1, 8), (2, 10), (3, 20)])
def test_a_released_results_folder_is_rebuilt(tmp_path, monkeypatch, version, rows):
    stored = Path(__file__).with_name(f"format_{version}") / "folder"
    # A later version may well fingerprint the same problem differently.
    monkeypatch.setattr(saved, "fingerprint", lambda problem: "another")
    rebuilt = analysis.rebuild(shutil.copytree(stored, tmp_path / "folder"), jobs=1, progress=False)
    expected = pd.read_csv(stored / "parameters.csv")["estimate"]
    assert rebuilt.tables["parameters"]["estimate"].tolist() == pytest.approx(expected.tolist())
    assert len(expected) == rows and (rebuilt.folder / "report.html").exists()


def test_doubts_about_the_file_are_saved_with_whom_they_are_about(tmp_path, cohort):
    frame = cohort.select(task="igt").to_frame()
    frame.loc[frame["gain"].idxmax(), "gain"] = 9999
    trials = describe(frame, scale=cohort.scale).trials
    bdl.fit(trials, "pvl_delta", method="mle", seed=1, jobs=1, progress=False).save(tmp_path / "fit.nc")
    loaded = bdl.load(tmp_path / "fit.nc")
    (issue,) = [issue for issue in loaded.issues if "9999" in issue.text]
    assert issue in loaded.trials.issues and issue.text in loaded.warnings and "9999" in repr(loaded)
    others = [name for name in trials.participants if name not in issue.participants]
    assert len(others) == 7 and "9999" not in " ".join(loaded.trials.select(participant=others).warnings)


def test_a_file_is_saved_and_opened_without_a_lock(tmp_path, fits):
    """HDF5 refuses a file that it cannot lock, whether another holds the lock or the drive has none."""
    fcntl = pytest.importorskip("fcntl")
    path = tmp_path / "fit.nc"
    fits["mle"].save(path)
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(OSError, match="lock"):
            h5netcdf.File(path, locking=True)
        assert_same_fit(bdl.load(path), fits["mle"])
        fits["individual"].save(path)
    assert bdl.load(path).method == "individual"


def test_a_file_of_another_kind_is_named_for_what_it_is():
    folder = Path(__file__).with_name("format_2")
    with pytest.raises(bdl.InputError, match=r"holds a reference.*load_reference"):
        bdl.load(folder / "other/reference.nc")
    with pytest.raises(bdl.InputError, match="holds the trials of an analysis"):
        bdl.load(folder / "folder/trials.nc")
    with pytest.raises(bdl.InputError, match="holds a mixture"):
        storage.load_fit(folder / "other/mixture.nc")
