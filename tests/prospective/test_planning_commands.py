"""The commands give the functions' numbers, and write their files."""

from pathlib import Path

import discounters as d
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch, fits):
    monkeypatch.chdir(tmp_path)
    fits["hierarchical"].save("fit.nc")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).output


def assert_written(name, expected):
    numbers = expected.select_dtypes("number")
    pd.testing.assert_frame_equal(pd.read_csv(f"out/{name}.csv")[list(numbers)], numbers)
    assert Path(f"out/{name}.pdf").read_bytes().startswith(b"%PDF")


def test_power(run, fits):
    printed = run("power fit.nc --effect A=-0.5 --n 10,40 --trials 20 --simulated 1000 --seed 1 --out out")
    assert "two groups" in printed
    options = {"effect": {"A": -0.5}, "n": [10, 40], "n_trials": 20, "simulated": 1000, "seed": 1}
    assert_written("power", bdl.power(fits["hierarchical"], **options).table)


@pytest.mark.slow
def test_design(run, tmp_path):
    small = "--measure k --limit delay_later=2:60 --trials 8 --candidates 48 --simulated 100 --seed 1"
    run(f"design dd_hyperbolic --population k=-2:0.3,beta=-1:0.2 {small} --out out")
    options = {
        "limits": {"delay_later": (2, 60)},
        "n_trials": 8,
        "candidates": 48,
        "simulated": 100,
        "seed": 1,
    }
    found = bdl.design("dd_hyperbolic", population=d.POPULATION | {"beta": (-1, 0.2)}, measure="k", **options)
    assert_written("design", found.table)
    pd.testing.assert_frame_equal(bdl.get_task("out/design_task.toml").to_frame(), found.task.to_frame())
    listed = pd.read_csv("out/design_trials.csv"), pd.read_json("out/design_trials.json")
    pd.testing.assert_frame_equal(*listed, check_dtype=False)


def test_assess_from_a_shared_reference(run, fits, igt):
    new = igt.select(participant=igt.participants[0])
    new.to_frame().to_csv("new.csv", index=False)
    run("assess fit.nc --share reference.nc")
    assert "not a diagnosis" in run("assess reference.nc new.csv --seed 1 --out out")
    assert_written("assess", fits["hierarchical"].assess(new, seed=1).table)
    with pytest.raises(bdl.InputError, match="already exists"):
        run("assess fit.nc --share fit.nc")


@pytest.mark.filterwarnings("ignore:.*parameters mean little", "ignore:Nobody chose deck E, F")
def test_assess_reads_as_many_options_as_the_reference_has(run):
    task = bdl.get_task({deck: [1, -1, 1] for deck in "ABCDEF"}, n_trials=30)
    trials = bdl.simulate("wsls", task, parameters={"stay": 0.7, "shift": 0.7}, n_participants=6, seed=1)
    bdl.fit(trials, "wsls", seed=1, jobs=1, progress=False).save("six.nc")
    new = trials.select(participant="sim001").to_frame()
    new.assign(deck=new["deck"].replace({"E": "A", "F": "B"})).to_csv("new.csv", index=False)
    run("assess six.nc new.csv --seed 1 --out out")
    assert pd.read_csv("out/assess_participants.csv")["chance"].item() == pytest.approx(1 / 6)


def test_simulate_takes_an_agent_from_a_file(run):
    Path("mine.py").write_text(
        """
import bayes_dl as bdl

class Waiter(bdl.Agent):
    parameters = {"patience": bdl.Parameter("chance of waiting", (0, 1))}

    def step(self, p, state, trial):
        trial.choose("choice", probabilities=[1 - p["patience"], p["patience"]])
"""
    )
    run("simulate mine.py:Waiter --paradigm discounting --parameters patience=1 --out made.csv")
    assert set(pd.read_csv("made.csv")["choice"]) == {"later"}
