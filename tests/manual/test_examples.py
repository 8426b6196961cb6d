"""Every Python block and `bayes-dl` line in the README and the docs runs, on simulated files."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture
def files(tmp_path, monkeypatch, cohort):
    monkeypatch.chdir(tmp_path)
    frame = cohort.to_frame()
    frame.to_csv("study.csv", index=False)
    frame.groupby("participant")["age"].first().to_csv("ages.csv")
    for name, rows in {
        "igt": "task == 'igt'",
        "sgt": "task == 'sgt'",
        "controls": "task == 'igt' and group == 'odd'",
        "patients": "task == 'igt' and group == 'even'",
    }.items():
        frame.query(rows).drop(columns=["task", "group", "age"]).to_csv(f"{name}.csv", index=False)


@pytest.mark.manual
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(files, page):
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for arguments in re.findall(r"bayes-dl (.*)", code) if language == "bash" else ():
            subprocess.run(
                [sys.executable, "-m", "bayes_dl", *shlex.split(arguments, comments=True)], check=True
            )
