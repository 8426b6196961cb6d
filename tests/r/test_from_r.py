"""The guide to R, and every main call, run in R."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import bayes_dl as bdl

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.manual


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The manual's files, in a folder whose `.venv` is this Python's environment."""
    if shutil.which("Rscript") is None:
        if "CI" in os.environ:
            pytest.fail(
                "CI must run the tests of R. Put Rscript, with reticulate and posterior, on the path."
            )
        pytest.skip("needs Rscript on the path, with the packages reticulate, posterior and tibble")
    folder = tmp_path_factory.mktemp("r")
    (folder / ".venv").symlink_to(sys.prefix)
    with chdir(folder):
        runpy.run_path(ROOT / "docs/example_study.py")
    return folder


def run_r(code, folder):
    """Run R code, in which a warning that is not caught is an error, and return what it prints."""
    (folder / "script.R").write_text(f"options(warn = 2)\n{code}", "utf-8")
    done = subprocess.run(["Rscript", "script.R"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "leaked" not in done.stderr, "Worker processes have outlived R."
    return done.stdout


def guide_blocks():
    page = (ROOT / "docs/guides/r.md").read_text("utf-8")
    return re.findall(r"^```r\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def test_the_guide_runs_and_its_tables_are_those_that_python_shows(study):
    keep = """
    write.csv(fit$effects, "effects_in_r.csv", row.names = FALSE)
    write.csv(summarise_draws(draws, "mean"), "means_in_r.csv", row.names = FALSE)
    fit$save("fit_in_r.nc")
    stopifnot(nchains(draws) == 4, ndraws(draws) == 2000)
    """
    printed = run_r("".join(guide_blocks()) + keep, study)
    assert "hierarchical fit of 30 participants" in printed

    # Under R's libraries LAPACK can round otherwise, so a second fit in Python would have other draws.
    fit = bdl.load(study / "fit_in_r.nc")
    pd.testing.assert_frame_equal(fit.trials.to_frame(), bdl.read(study / "igt.csv").to_frame())
    columns = ["parameter", "term", "mean", "lower", "upper", "bayes_factor"]
    in_r = pd.read_csv(study / "effects_in_r.csv")
    pd.testing.assert_frame_equal(in_r[columns], fit.effects[columns], check_dtype=False)

    means = pd.read_csv(study / "means_in_r.csv", index_col="variable")["mean"]
    for row in fit.parameters.itertuples():
        assert means[f"{row.parameter}[{row.participant}]"] == pytest.approx(row.estimate)
    for row in fit.population.itertuples():
        assert means[f"mu[{row.parameter}]"] == pytest.approx(row.mu)

    # The factor's order holds, though it is not the alphabet's, and the planted effect is found.
    effects = pd.read_csv(study / "dots-results/effects.csv").set_index(["parameter", "term"])
    caution = effects.loc["a", "emphasis[accuracy - speed]"]
    assert 0 < caution["lower"] < 0.5 < caution["upper"]
    assert (study / "dots-results/report.html").stat().st_size > 0


def test_every_main_call_takes_and_gives_what_is_usual_in_r(study):
    checks = Path(__file__).with_name("calls.R").read_text("utf-8")
    assert "All checks were made." in run_r(guide_blocks()[0] + checks, study)
