"""The whole study: its tables, and that no finished work is lost or wrongly reused."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl import plots
from bayes_dl.api.analysis import rebuild
from bayes_dl.inference import fitting
from bayes_dl.study import evaluated

MODELS = ["wsls", "EU-DRI-TIC"]
OPTIONS = {"models": MODELS, "methods": ["mle", "individual"], "seed": 1, "jobs": 1, "progress": False}
COLUMNS = {
    "participants": "task,method,model,participant,n_trials,max_loglik,aic,bic,g2_baseline,bic_vs_baseline,"
    "log_evidence,log_evidence_se",
    "parameters": "task,method,model,participant,parameter,meaning,estimate,sd,lower,upper",
    "population": "task,model,parameter,mu,mu_sd,sigma,sigma_sd,median,median_lower,median_upper,rhat,ess",
    "comparison": "task,method,model,criterion,value,se,delta,delta_se,rank,warning",
    "generalization": "source,target,method,model,participant,g2,g2_joint",
    "simulation": "source,target,method,model,msd",
}


@pytest.fixture(scope="module")
def study(tmp_path_factory, cohort):
    path = tmp_path_factory.mktemp("data") / "study.csv"
    cohort.select(participant=cohort.participants[:4]).to_frame().to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def finished(tmp_path_factory, study):
    return bdl.analyze(study, out=tmp_path_factory.mktemp("finished"), **OPTIONS)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("bayes_dl.report.render", lambda study, workers=None: {})


@pytest.fixture
def copy(tmp_path, finished, no_report):
    return shutil.copytree(finished.folder, tmp_path / "results")


@pytest.fixture
def solved(monkeypatch):
    """The (task, method, model) of each fit that is really made."""
    made, solve = [], fitting.solve

    def spy(problem, *rest):
        made.append((problem.task, problem.settings.method, problem.definition.name))
        return solve(problem, *rest)

    monkeypatch.setattr(fitting, "solve", spy)
    return made


def tables_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def test_tables_keep_their_columns_and_equal_the_separate_calls(finished, study):
    for name, header in COLUMNS.items():
        assert (finished.folder / f"{name}.csv").read_text("utf-8-sig").startswith(header)
    trials, tables = bdl.read(study), finished.tables
    fits = bdl.fit_models(trials.select(task="sgt"), MODELS, method="individual", seed=1, jobs=1)
    for name, key, table in (
        ("comparison", "task", bdl.compare(fits).table),
        ("generalization", "source", bdl.generalize(fits, trials, g2_joint=False).table),
    ):
        rows = tables[name].query(f"{key} == 'sgt' and method == 'individual'")[table.columns]
        pd.testing.assert_frame_equal(
            *(t.sort_values(list(t.columns[:5]), ignore_index=True) for t in (rows, table))
        )
    paper = finished.paper_tables()
    estimates = tables["parameters"].query("task == 'igt' and method == 'mle' and parameter == 'W'")[
        "estimate"
    ]
    assert paper["estimates"].loc[("igt", "EU-DRI-TIC"), ("W", "mean")] == pytest.approx(estimates.mean())
    assert paper["long_term"].shape == (2, 4) and len(paper["short_term"]) == 8


def test_a_second_run_and_a_rebuild_sample_nothing(copy, finished, study, solved):
    shutil.rmtree(copy / evaluated.FOLDER)
    bdl.analyze(study, out=copy, **OPTIONS | {"seed": None})
    assert tables_in(copy) == tables_in(finished.folder)
    (copy / "comparison.csv").unlink()
    shutil.rmtree(copy / evaluated.FOLDER)
    rebuild(copy, jobs=1)
    assert not solved and tables_in(copy) == tables_in(finished.folder)


def test_a_fit_is_kept_under_a_new_label_but_never_lent_to_another_model(copy, finished, study, solved):
    relabelled = bdl.analyze(study, out=copy, **OPTIONS | {"models": {"mine": "wsls", "other": MODELS[1]}})
    assert not solved and list(relabelled.fits(task="igt", method="mle")) == ["mine", "other"]
    for name, column in (("comparison", "value"), ("simulation", "msd")):
        assert relabelled.tables[name][column].equals(finished.tables[name][column])

    # The file that is named after this label holds the fit of "mine".
    passed_on = {"models": {"mine": "wsls", "wsls": "ev"}, "methods": "mle"}
    fits = bdl.analyze(study, out=copy, **OPTIONS | passed_on).fits(task="igt", method="mle")
    assert [fit.model.name for fit in fits.values()] == ["wsls", "EU-DEL-TDC"]


def test_damaged_fits_and_those_of_other_data_settings_or_code_are_made_again(copy, study, solved):
    next(copy.glob("fits/igt.mle.wsls*")).write_bytes(b"cut short")
    frame, options = pd.read_csv(study), OPTIONS | {"methods": "mle", "models": "wsls"}
    changed = frame.assign(gain=frame["gain"] + (frame.index == len(frame) - 1))
    other_code = bdl.get_model("pvl_delta", name="wsls")
    for source, change, tasks in (
        (frame, {}, ["igt"]),
        (changed, {}, ["sgt"]),
        (changed, {"priors": {"stay": {"range": (0.1, 0.9)}}}, ["igt", "sgt"]),
        (changed, {"models": other_code}, ["igt", "sgt"]),
    ):
        solved.clear()
        bdl.analyze(source, out=copy, **options | change)
        assert [task for task, _, _ in solved] == tasks


def test_files_that_are_not_ours_are_never_overwritten(copy, study, solved):
    (copy / "comparison.csv").write_text("my notes")
    with pytest.raises(bdl.InputError, match=r"comparison\.csv, which bayes-dl did not write"):
        bdl.analyze(study, out=copy, **OPTIONS | {"seed": 2})
    with pytest.raises(bdl.InputError, match="Cannot write to the output folder"):
        bdl.analyze(study, out=copy / "comparison.csv" / "below", **OPTIONS)
    assert (copy / "comparison.csv").read_text() == "my notes" and not solved


def test_a_failing_model_is_shown_as_failed_and_loses_no_other(tmp_path, study, finished, monkeypatch):
    solve = fitting.solve
    monkeypatch.setattr(
        fitting, "solve", lambda p, *rest: 1 / 0 if p.definition.name == "wsls" else solve(p, *rest)
    )
    found = bdl.analyze(study, out=tmp_path, **OPTIONS | {"methods": "mle"})
    for name in COLUMNS.keys() - {"population"} | {"curves", "predictive"}:
        table = found.tables[name]
        assert set(table["model"]) == set(MODELS)
        assert table["warning"].str.startswith("failed: ZeroDivision").eq(table["model"] == "wsls").all()
    assert (
        "ZeroDivisionError" in repr(found) and "ZeroDivisionError" in (tmp_path / "report.html").read_text()
    )
    for plot, name in ((plots.curves, "curves"), (plots.prediction, "predictive")):
        rows = pd.read_csv(tmp_path / f"{name}.csv").query("model == 'wsls'")
        with pytest.raises(bdl.InputError, match="nothing to plot"):
            plot(rows)


def test_a_failed_fit_is_named_in_the_selection_and_its_old_file_is_not_served(copy, study, monkeypatch):
    solve = fitting.solve
    monkeypatch.setattr(
        fitting, "solve", lambda p, *rest: 1 / 0 if p.definition.name == "wsls" else solve(p, *rest)
    )
    trials = bdl.read(study).select(task="igt", participant=["sim001", "sim002"])
    found = bdl.analyze(trials, out=copy, **OPTIONS | {"models": [*MODELS, "ev"], "methods": "individual"})
    assert list(found.fits(task="igt", method="individual")) == ["EU-DRI-TIC", "ev"]
    assert found.tables["selection"]["warning"].str.contains("Without wsls: failed").all()


def test_a_headroom_that_fails_is_named_and_loses_no_table(tmp_path, study, no_report, monkeypatch):
    monkeypatch.setattr("bayes_dl.study.runner.study_headroom", lambda *_: 1 / 0)
    monkeypatch.setattr("bayes_dl.study.jobs.add_extras", lambda record, extras: record)
    found = bdl.analyze(study, out=tmp_path, thorough=True, **OPTIONS | {"models": "wsls", "methods": "mle"})
    assert any(issue.code == "headroom_skipped" and "ZeroDivision" in issue.text for issue in found.issues)
    assert len(pd.read_csv(tmp_path / "participants.csv")) == 2 * 4


@pytest.mark.slow
def test_groups_formulas_joint_models_and_the_extras(tmp_path, cohort, no_report):
    options = OPTIONS | {"models": bdl.get_model("wsls", priors={"shift": 0.5})}
    by_group = bdl.analyze(cohort, out=tmp_path / "by", by="group", thorough=True, **options)
    people = by_group.tables["participants"].groupby("group")["participant"].unique()
    assert list(people["even"]) == ["sim002", "sim004", "sim006", "sim008"]
    assert {"mdl", "elpd_future"} <= set(by_group.tables["comparison"].dropna(subset="value")["criterion"])
    alone = bdl.fit(
        cohort.select(task="igt", group="even"), options["models"], method="individual", seed=1, jobs=1
    )
    expected = bdl.compare(alone, thorough="mdl", jobs=1).table.query("criterion == 'mdl'")
    lent = by_group.tables["comparison"].query(
        "group == 'even' and task == 'igt' and method == 'individual' and criterion == 'mdl'"
    )
    assert lent[["value", "mcse"]].to_numpy() == pytest.approx(expected[["value", "mcse"]].to_numpy())
    assert by_group.tables["generalization"]["g2_joint"].notna().sum() == 2 * 8
    options |= {"methods": "hierarchical", "formula": "~ group", "joint": "correlated"}
    joint = bdl.analyze(cohort, out=tmp_path / "joint", **options)
    tables = joint.tables
    assert "group[odd - even]" in repr(joint) and "correlation[igt, sgt]" in repr(joint)
    assert not tables["parameters"].duplicated(["task", "participant", "parameter"]).any()
    effects = tables["effects"]
    assert set(effects["task"]) == {"igt", "sgt", "igt+sgt"}
    assert {"group[odd - even]", "task[sgt - igt]", "correlation[igt, sgt]"} <= set(effects["term"])


def start(study, out):
    command = [sys.executable, "-m", "bayes_dl", "analyze", study, "--out", out, "--seed", "1", "--jobs", "2"]
    command += ["--method=mle", "--method=individual", *(f"--model={name}" for name in MODELS)]
    # A shell starts its background jobs deaf to Ctrl-C, and the command would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    signal.signal(signal.SIGINT, before)
    while not list(out.glob("fits/*.mle.*.nc")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return process


@pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_carries_on_to_the_same_tables(tmp_path, study, finished, solved, no_report, how):
    process = start(study, tmp_path)
    os.killpg(process.pid, signal.Signals[how])
    # The workers hold the pipe too, so it closes only when they have all gone.
    errors = process.communicate(timeout=60)[1]
    assert process.returncode != 0 and "Traceback" not in errors and "Warning:" not in errors
    kept = len(list(tmp_path.glob("fits/[!.]*.nc")))
    bdl.analyze(study, out=tmp_path, **OPTIONS)
    assert 0 < kept < 8 and len(solved) == 8 - kept
    assert tables_in(tmp_path) == tables_in(finished.folder) and not list(tmp_path.rglob(".partial*"))
