"""The guide's lines for PsychoPy and jsPsych pay what the task itself pays."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import bayes_dl as bdl

PAGE = Path(__file__).parents[2] / "docs/guides/better-task.md"


def lines_for(language):
    (code,) = re.findall(rf"^```{language}\n(.*?)^```$", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return code


@pytest.fixture
def played(tmp_path, monkeypatch):
    """One simulated person's trials, in a folder with the exports of their task, which is not shuffled."""
    monkeypatch.chdir(tmp_path)
    task = bdl.get_task("igt", n_trials=100, shuffle=False)
    task.export("cards.json")
    cards = task.export("cards.csv")
    person = {"stay": 0.6, "shift": 0.6}
    trials = bdl.simulate("wsls", task, parameters=person, n_participants=1, seed=1).to_frame()
    by_trial = [cards.loc[row, f"loss_{deck}"] for row, deck in enumerate(trials["deck"])]
    assert by_trial != list(trials["loss"]), "Paying by trial must fail these tests."
    return trials


def test_the_lines_for_psychopy(played):
    # PsychoPy's importConditions gives a dict for each row.
    names = {"data": SimpleNamespace(importConditions=lambda file: pd.read_csv(file).to_dict("records"))}
    exec(lines_for("py"), names)
    paid = [list(names["draw"](deck)) for deck in played["deck"]]
    assert paid == played[["gain", "loss"]].to_numpy().tolist()


@pytest.mark.skipif(shutil.which("node") is None, reason="needs node on the path")
def test_the_lines_for_jspsych(played):
    script = f"""
    const cards = {Path("cards.json").read_text("utf-8")};
    {lines_for("js")}
    console.log(JSON.stringify({json.dumps(list(played["deck"]))}.map(draw)));
    """
    printed = subprocess.run(["node"], input=script, capture_output=True, text=True, check=True).stdout
    assert json.loads(printed) == played[["gain", "loss"]].to_numpy().tolist()
