"""The results folder when something else touches it: another run, a spreadsheet, a scanner, a full disk."""

import errno
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.analysis import rebuild
from bayes_dl.inference import fitting
from bayes_dl.study import lock, saved
from bayes_dl.study.folder import Folder

OPTIONS = {"models": ["wsls", "ev"], "methods": "mle", "seed": 1, "jobs": 1, "progress": False}
WSLS = "fits/igt.mle.wsls.nc"


@pytest.fixture(scope="module")
def trials(cohort):
    return cohort.select(participant=cohort.participants[:2])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, trials):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayes_dl.report.render", lambda study, workers=None: {})
        return bdl.analyze(trials, out=tmp_path_factory.mktemp("unbroken"), **OPTIONS).folder


@pytest.fixture
def copy(tmp_path, unbroken):
    return shutil.copytree(unbroken, tmp_path / "results")


@pytest.fixture(autouse=True)
def plain_report(monkeypatch):
    """A page of the warnings that head the real one, which takes seconds to draw."""

    def render(study, workers=None):
        serious = " ".join(issue.text for issue in study.issues if issue.is_serious)
        return {"report.html": serious.encode(), "tables/priors.md": b"ours"}

    monkeypatch.setattr("bayes_dl.report.render", render)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


@pytest.fixture
def before_sgt(monkeypatch):
    """Do something in mid-run, when the tables hold only the first task."""
    solve = fitting.solve
    monkeypatch.setattr("bayes_dl.study.runner.SECONDS_BETWEEN_TABLES", 0)

    def arrange(action):
        def interrupted(problem, *rest):
            if (problem.task, problem.definition.name) == ("sgt", "wsls"):
                action()
            return solve(problem, *rest)

        monkeypatch.setattr(fitting, "solve", interrupted)

    return arrange


@pytest.fixture
def locked(monkeypatch):
    """File name -> how many more attempts to replace or remove it fail, as they do on Windows."""
    refusals, replace, unlink = {}, Path.replace, Path.unlink

    def check(path):
        if refusals.get(path.name, 0) > 0:
            refusals[path.name] -= 1
            raise PermissionError(13, "Access is denied", str(path))

    monkeypatch.setattr(Path, "replace", lambda path, target: check(target) or replace(path, target))
    monkeypatch.setattr(Path, "unlink", lambda path, **options: check(path) or unlink(path, **options))
    return refusals


def said(analysis, words):
    """Whether both the terminal and the report say it."""
    return (
        words in " ".join(repr(analysis).split()) and words in (analysis.folder / "report.html").read_text()
    )


def same(folder, other, name, other_name=None):
    return (folder / name).read_bytes() == (other / (other_name or name)).read_bytes()


def test_a_second_run_is_refused_and_changes_nothing(tmp_path, trials, igt, unbroken, before_sgt):
    refused = []

    def intrude():
        for second in (lambda: bdl.analyze(igt, out=tmp_path, **OPTIONS), lambda: rebuild(tmp_path)):
            with pytest.raises(bdl.InputError, match="Another run") as error:
                second()
            refused.append(error)

    before_sgt(intrude)
    bdl.analyze(trials, out=tmp_path, **OPTIONS)
    assert len(refused) == 2 and same(tmp_path, unbroken, "comparison.csv")
    assert len(rebuild(tmp_path, jobs=1).tables["participants"]) == 2 * 2 * 2


def test_the_lock_ends_with_a_killed_process(tmp_path):
    code = (
        "import sys; from bayes_dl.study.folder import Folder\n"
        "with Folder(sys.argv[1]) as folder: folder.claim([]); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(bdl.InputError, match="Another run"), Folder(tmp_path):
            pass
        holder.kill()
        holder.wait()
    with Folder(tmp_path) as folder:
        folder.write("next.txt", Path.touch)
    assert (tmp_path / "next.txt").exists()


@pytest.mark.skipif(os.name != "posix", reason="replaces flock")
@pytest.mark.parametrize("code", ["ENOLCK", "ENOTSUP", "ENOSYS"])
def test_a_drive_without_flock_takes_one_run_at_a_time(
    tmp_path, trials, unbroken, monkeypatch, before_sgt, code
):
    def no_flock(*arguments):
        raise OSError(getattr(errno, code), "cannot lock")

    def intrude():
        with pytest.raises(bdl.InputError, match="Another run"):
            rebuild(tmp_path)
        refused.append(True)

    refused = []
    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    before_sgt(intrude)
    bdl.analyze(trials, out=tmp_path, **OPTIONS)
    assert refused and same(tmp_path, unbroken, "comparison.csv")


@pytest.mark.skipif(os.name != "posix", reason="replaces flock")
def test_without_flock_a_run_killed_on_another_node_keeps_nobody_out(tmp_path, monkeypatch):
    code = (
        "import sys, pathlib; from bayes_dl.study import lock\n"
        "lock.LEASE_SECONDS = 0.5; held = lock._lease(pathlib.Path(sys.argv[1])); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        holder.kill()
    # This machine cannot tell whether a process of another is alive.
    marker = tmp_path / lock.LEASE
    assert socket.gethostname() in marker.read_text()
    marker.write_text(marker.read_text().replace(socket.gethostname(), "another-node"))

    def no_flock(*arguments):
        raise OSError(errno.ENOLCK, "cannot lock")

    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.5)
    with Folder(tmp_path) as folder:
        folder.claim([])
    assert (tmp_path / "bayes-dl.json").exists() and not marker.exists()


def test_files_edited_in_mid_run_are_kept_with_ours_beside_them(tmp_path, trials, unbroken, before_sgt):
    def edit():
        with (tmp_path / "comparison.csv").open("a") as file:
            file.write("mine\n")
        (tmp_path / "tables").mkdir()
        for name in ("priors.md", "priors.new.md"):
            (tmp_path / "tables" / name).write_text("mine")

    before_sgt(edit)
    found = bdl.analyze(trials, out=tmp_path, **OPTIONS)
    assert (tmp_path / "comparison.csv").read_text("utf-8").endswith("mine\n")
    assert same(tmp_path, unbroken, "comparison.new.csv", "comparison.csv")
    assert [path.read_text() for path in sorted(tmp_path.glob("tables/*"))] == ["mine", "mine", "ours"]
    assert said(found, "are in comparison.new.csv") and said(found, "are in tables/priors.new2.md")
    (tmp_path / "comparison.csv").unlink()
    rebuild(tmp_path, jobs=1)
    assert same(tmp_path, unbroken, "comparison.csv") and not (tmp_path / "comparison.new.csv").exists()


def test_a_fit_that_cannot_be_saved_is_named(tmp_path, trials, monkeypatch):
    def refuse(record, path):
        raise bdl.InputError("It holds an operation that is not listed.")

    monkeypatch.setattr(saved, "save_record", refuse)
    assert said(bdl.analyze(trials, out=tmp_path, **OPTIONS), f"{WSLS} was not saved")


def test_locks_that_end_before_the_run_does_leave_no_trace(tmp_path, trials, unbroken, locked, before_sgt):
    locked |= {"trials.nc": 3, "bayes-dl.json": 3, "comparison.csv": 10**6, Path(WSLS).name: 10**6}
    before_sgt(locked.clear)
    found = bdl.analyze(trials, out=tmp_path, **OPTIONS)
    assert "Warning" not in repr(found) and not list(tmp_path.rglob("*.new*"))
    assert same(tmp_path, unbroken, "comparison.csv")
    assert list(found.fits(task="igt", method="mle")) == ["wsls", "ev"]


def test_tables_open_in_excel_throughout_are_named(copy, igt, unbroken, locked):
    # One task gives no table of agreement, so this run never writes over the old one.
    with Folder(copy) as folder:
        folder.write_table("agreement", pd.DataFrame({"old": [1]}))
    locked |= {"comparison.csv": 10**6, "agreement.csv": 10**6}
    found = bdl.analyze(igt, out=copy, **OPTIONS)
    assert said(found, "comparison.csv is open in another program")
    assert said(found, "agreement.csv is left from an earlier run")
    assert same(copy, unbroken, "comparison.csv")
    assert set(pd.read_csv(copy / "comparison.new.csv")["n_participants"]) == {8}


@pytest.mark.parametrize("other", ["data", "model", "priors"])
def test_a_swapped_fit_is_refused(copy, unbroken, trials, igt, other):
    own = trials.select(task="igt")
    given = {
        "data": (igt, "wsls"),
        "model": (own, "ev"),
        "priors": (own, bdl.get_model("wsls", priors={"stay": 0.5})),
    }
    bdl.fit(*given[other], method="mle", seed=1, jobs=1).save(copy / WSLS)
    with pytest.raises(bdl.InputError, match=r"wsls\.nc is not the fit that this analysis saved"):
        rebuild(copy, jobs=1)
    assert same(copy, unbroken, "comparison.csv")


def test_trials_of_another_run_are_refused_and_an_old_result_serves_no_new_fits(copy, tmp_path, trials, igt):
    old = bdl.analyze(trials, out=(other := tmp_path / "other"), **OPTIONS | {"models": "wsls"})
    bdl.analyze(igt, out=other, **OPTIONS | {"models": "wsls"})
    with pytest.raises(bdl.InputError, match="not the fit that this analysis saved"):
        old.fits(task="igt", method="mle")
    shutil.copy(other / "trials.nc", copy)
    with pytest.raises(bdl.InputError, match="are of different data: participants sim003"):
        rebuild(copy, jobs=1)


def test_the_data_folder_can_take_the_results(tmp_path, trials):
    trials.to_frame().to_csv(tmp_path / "study.csv", index=False)
    first, second = (bdl.analyze(tmp_path, out=tmp_path, **OPTIONS | {"models": "wsls"}) for _ in range(2))
    pd.testing.assert_frame_equal(first.tables["comparison"], second.tables["comparison"])
    assert len(bdl.read(tmp_path)) == len(trials)


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_gives_one_line_and_keeps_the_finished_fits(tmp_path, trials):
    trials.to_frame().to_csv(tmp_path / "study.csv", index=False)
    # Room for a maximum likelihood fit, but not for one with draws.
    code = (
        "import resource; from bayes_dl.cli import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000)); main()"
    )
    line = f"analyze {tmp_path}/study.csv --out {tmp_path}/out --model wsls --seed 1 --jobs 1"
    done = subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True, text=True)
    *_, progress, last = done.stderr.splitlines()
    assert done.returncode == 1 and progress.startswith("[2/6]") and last.startswith("Error: Cannot write")
    assert "File too large" in last and not list(tmp_path.rglob(".partial*"))
    assert [bdl.load(path).method for path in tmp_path.glob("out/fits/*")] == ["mle", "mle"]
