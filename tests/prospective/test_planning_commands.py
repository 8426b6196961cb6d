"""The commands give the functions' numbers, and write their files."""

from pathlib import Path

import discounters as d
import pandas as pd
import pytest
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::bayes_dl.ResultWarning")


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
    assert "no diagnosis" in run("assess reference.nc new.csv --seed 1 --out out")
    assert_written("assess", fits["hierarchical"].assess(new, seed=1).table)
    with pytest.raises(bdl.InputError, match="already exists"):
        run("assess fit.nc --share fit.nc")
