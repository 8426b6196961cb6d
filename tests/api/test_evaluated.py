"""Results that a folder keeps are used again only where they would come out the same."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.analysis import rebuild
from bayes_dl.errors import Issue, Severity
from bayes_dl.paradigms import find_paradigm
from bayes_dl.study import evaluated, jobs
from bayes_dl.study.typed_json import TypedJson

OPTIONS = {"models": "wsls", "methods": "mle", "seed": 1, "jobs": 1, "progress": False}


@pytest.fixture
def rows(cohort):
    return cohort.select(participant=cohort.participants[:4]).to_frame()


@pytest.fixture
def worked_out(monkeypatch):
    """The task of each fit that is really evaluated."""
    tasks = []
    evaluate_fit = jobs.evaluate_fit

    def spy(record, *arguments, **options):
        tasks.append(record.problem.task)
        return evaluate_fit(record, *arguments, **options)

    monkeypatch.setattr(jobs, "evaluate_fit", spy)
    return tasks


@pytest.fixture
def folder(rows, tmp_path, worked_out, monkeypatch):
    monkeypatch.setattr("bayes_dl.report.render", lambda study, workers=None: {})
    bdl.analyze(rows, out=tmp_path, **OPTIONS)
    worked_out.clear()
    return tmp_path


def kept_in(folder):
    return sorted((folder / evaluated.FOLDER).iterdir())


def results_in(folder):
    files = [path for path in folder.rglob("*.*") if path.is_file()]
    return {path.name: path.read_bytes() for path in files if path.suffix not in (".gz", ".json")}


def test_every_file_is_the_same_from_kept_results_as_from_the_fits(rows, tmp_path, worked_out):
    group = rows["participant"].isin(rows["participant"].unique()[:2]).map({True: "a", False: "b"})
    options = OPTIONS | {"methods": ["mle", "hierarchical"], "formula": "~ group"}
    first = bdl.analyze(rows.assign(group=group), out=tmp_path, **options)
    files = results_in(tmp_path)
    worked_out.clear()
    again = rebuild(tmp_path, jobs=1, progress=False)
    assert not worked_out
    assert results_in(tmp_path) == files
    assert again.issues == first.issues
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table, check_exact=True)

    shutil.rmtree(tmp_path / evaluated.FOLDER)
    rebuild(tmp_path, jobs=1, progress=False)
    assert len(worked_out) == 4
    assert results_in(tmp_path) == files


def test_adding_a_model_evaluates_only_that_one(folder, rows, worked_out):
    bdl.analyze(rows, out=folder, **OPTIONS | {"models": ["wsls", "ev"]})
    assert worked_out == ["igt", "sgt"]
    assert len(kept_in(folder)) == 4


def test_a_fit_is_evaluated_again_if_the_task_that_it_predicts_has_changed(folder, rows, worked_out):
    before = kept_in(folder)
    written = next(folder.glob("fits/igt*")).stat().st_mtime_ns
    bdl.analyze(rows.iloc[:-1], out=folder, **OPTIONS)
    assert next(folder.glob("fits/igt*")).stat().st_mtime_ns == written
    assert worked_out == ["igt", "sgt"]
    # What was known of the earlier data is gone.
    assert not set(before) & set(kept_in(folder))


def test_other_code_evaluates_everything_again(folder, worked_out, monkeypatch):
    monkeypatch.setattr(evaluated, "source_digest", lambda: "edited")
    rebuild(folder, jobs=1, progress=False)
    assert worked_out == ["igt", "sgt"]


def test_nothing_is_kept_if_the_code_on_disk_is_newer_than_that_which_runs(folder, worked_out, monkeypatch):
    monkeypatch.setattr("bayes_dl._source.IMPORTED_AT", 0)
    rebuild(folder, jobs=1, progress=False)
    assert worked_out == ["igt", "sgt"]
    assert not kept_in(folder)


def test_a_stopped_run_leaves_no_result_of_the_earlier_data_and_all_other_files(folder, rows, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    mine = folder / evaluated.FOLDER / "mine.json.gz"
    mine.write_text("mine")
    monkeypatch.setattr(jobs, "attempt", stop)
    with pytest.raises(KeyboardInterrupt):
        bdl.analyze(rows[rows["participant"] != rows["participant"].iloc[0]], out=folder, **OPTIONS)
    assert kept_in(folder) == [mine]


def test_a_newer_version_fits_again_though_its_report_has_used_the_old_fits(
    folder, rows, worked_out, monkeypatch
):
    monkeypatch.setattr("bayes_dl.study.runner.__version__", "99")
    rebuild(folder, jobs=1, progress=False)
    assert not worked_out
    bdl.analyze(rows, out=folder, **OPTIONS)
    assert worked_out == ["igt", "sgt"]


@pytest.mark.parametrize("cut", [slice(0, 0), slice(0, -20), slice(20, None)])
def test_a_damaged_result_is_worked_out_again(folder, worked_out, cut):
    files = results_in(folder)
    damaged = kept_in(folder)[0]
    damaged.write_bytes(damaged.read_bytes()[cut])
    rebuild(folder, jobs=1, progress=False)
    assert len(worked_out) == 1
    assert results_in(folder) == files


def test_nothing_is_kept_for_a_paradigm_with_the_users_own_code(folder, rows):
    standard = find_paradigm("gambling")

    class Mine(type(standard)):
        pass

    trials = bdl.read(rows, paradigm=Mine(standard.name, standard.columns))
    bdl.analyze(trials, out=folder, **OPTIONS)
    assert not kept_in(folder)


def test_tables_keep_their_types_and_gaps():
    table = pd.DataFrame(
        {
            "number": [0.1 + 0.2, np.nan, -np.inf],
            "whole": pd.array([1, None, 3], dtype="Int64"),
            "text": ["a", None, "1"],
            "mixed": [True, np.nan, ("1", 1)],
            "truth": [True, False, True],
        }
    )
    issue = Issue("code", Severity.NOTE, "Text.", ("7",), task="igt")
    stored = TypedJson(Issue, Severity)
    found = stored.unpacked(json.loads(json.dumps(stored.packed({(1.0, None): [table, issue]}))))
    pd.testing.assert_frame_equal(found[1.0, None][0], table, check_exact=True)
    assert found[1.0, None][1] == issue


def test_a_type_that_is_not_listed_is_neither_stored_nor_built():
    issue = Issue("code", Severity.NOTE, "Text.")
    with pytest.raises(TypeError, match="Issue cannot be stored"):
        TypedJson().packed(issue)
    with pytest.raises(KeyError):
        TypedJson().unpacked(TypedJson(Issue, Severity).packed(issue))
