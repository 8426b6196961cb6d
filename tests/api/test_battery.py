"""One analysis of tasks of different paradigms, which the same simulated people did."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.analysis import rebuild
from bayes_dl.api.battery import describe_parts
from bayes_dl.cli.formulas import formula_of
from bayes_dl.data.battery import Battery
from bayes_dl.evaluation.across_tasks.counterparts import counterparts_table
from bayes_dl.study import evaluated

QUIET = {"methods": "mle", "seed": 1, "jobs": 1, "progress": False}
MODELS = ["pvl_delta", "ra_noRA", "banditNarm_delta"]
BATTERY_FILE = """
[igt]
file = "igt.csv"
scale = 1

[risk]
file = ["risk.csv"]
paradigm = "risk"
columns = { gamble = "took it" }
"""


@pytest.fixture(scope="module")
def battery():
    people = pd.DataFrame({"lambda": np.linspace(0.4, 2, 6)}, index=list("abcdef"))
    gamblers = people.assign(alpha=0.8, A=0.2, c=1.2)
    return {
        "igt": bdl.simulate("pvl_delta", bdl.get_task("igt", n_trials=60), parameters=gamblers, seed=1),
        # In another order, and without one person, so that only the ids can pair them.
        "risk": bdl.simulate("ra_noRA", "risk", parameters=people[:0:-1].assign(tau=2), seed=2),
        "arms": bdl.simulate("pvl_delta", bdl.get_task("two_arms", n_trials=40), parameters=gamblers, seed=3),
    }


@pytest.fixture(scope="module")
def result(battery, tmp_path_factory):
    return bdl.analyze(battery, models=MODELS, out=tmp_path_factory.mktemp("battery"), **QUIET)


@pytest.fixture
def folder(battery, tmp_path):
    battery["igt"].to_frame().to_csv(tmp_path / "igt.csv", index=False)
    battery["risk"].to_frame().rename(columns={"gamble": "took it"}).to_csv(
        tmp_path / "risk.csv", index=False
    )
    (tmp_path / "battery.toml").write_text(BATTERY_FILE)
    return tmp_path


@pytest.mark.slow
def test_each_model_is_fitted_and_generalized_wherever_it_runs(result, battery):
    fitted = result.tables["participants"].groupby("task")["model"].agg(set).to_dict()
    learners = {"pvl_delta", "banditNarm_delta"}
    assert fitted == {"igt": learners, "arms": learners, "risk": {"ra_noRA"}}
    pairs = set(result.tables["generalization"][["source", "target"]].itertuples(index=False, name=None))
    assert {pair for pair in pairs if len(set(pair)) == 2} == {("igt", "arms"), ("arms", "igt")}
    alone = bdl.fit(battery["risk"], "ra_noRA", method="mle", seed=1, jobs=1, progress=False)
    within = result.fits(task="risk", method="mle")["ra_noRA"]
    np.testing.assert_allclose(within.participants["max_loglik"], alone.participants["max_loglik"], atol=1e-5)


def test_parameters_are_paired_by_meaning_and_people_by_id(battery):
    def rows(task, name, parameter, estimates):
        meaning = bdl.get_model(name).parameters[parameter].meaning
        keys = {"task": task, "method": "mle", "model": name, "parameter": parameter, "meaning": meaning}
        return pd.DataFrame(keys | {"participant": estimates.keys(), "estimate": estimates.values()})

    parameters = pd.concat(
        [
            rows("igt", "pvl_delta", "lambda", {"a": 9, "b": 1, "c": 2, "d": 3, "e": 5}),
            rows("igt", "banditNarm_kalman_filter", "lambda", {"b": 0.1, "c": 0.2, "d": 0.3, "e": 0.4}),
            rows("risk", "ra_noRA", "lambda", {"f": 0, "e": 4, "d": 1, "c": 3, "b": 2}),
        ]
    )
    parts = Battery((battery["igt"], battery["risk"]))
    (pair,) = counterparts_table(parameters.assign(warning=""), parts).itertuples()
    assert (pair.meaning, pair.first_model, pair.second_model) == ("loss aversion", "pvl_delta", "ra_noRA")
    assert (pair.n_participants, pair.first_median) == (4, 2.5)
    assert pair.pearson == pytest.approx(np.corrcoef([1, 2, 3, 5], [2, 3, 1, 4])[0, 1])


@pytest.mark.slow
def test_the_report_has_each_task_in_its_own_terms(result):
    page = (result.folder / "report.html").read_text(encoding="utf-8")
    assert "In igt, the first trial of each run was not scored" in page
    assert "In risk and arms, every choice was scored" in page
    assert "igt: pvl_delta, lambda" in page
    tables = (result.folder / "tables/paper_estimates.md").read_text(encoding="utf-8")
    assert "igt" in tables
    assert "risk" not in tables


@pytest.mark.slow
def test_a_battery_resumes_and_its_report_is_rebuilt(result, battery, monkeypatch):
    monkeypatch.setattr("bayes_dl.study.jobs.attempt", lambda *_: pytest.fail("fitted again"))
    rebuilt = rebuild(result.folder, jobs=1, progress=False)
    shutil.rmtree(result.folder / evaluated.FOLDER)
    again = bdl.analyze(battery, models=MODELS, out=result.folder, **QUIET)
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(rebuilt.tables[name], table)
        pd.testing.assert_frame_equal(again.tables[name], table)


def test_a_battery_file_gives_each_task_its_own_options(folder, battery):
    igt, risk = (part.trials for part in describe_parts([str(folder / "battery.toml")], exclude="a, c"))
    assert (igt.tasks, igt.participants) == (("igt",), tuple("bdef"))
    expected = battery["risk"].select(participant=list("bdef")).to_frame()
    assert risk.to_frame()["gamble"].tolist() == expected["gamble"].tolist()
    assert formula_of(["~ age", "W ~ sex"], None, folder / "battery.toml", {})["tau"] == "~ age"


def test_visits_keep_their_numbers(folder):
    visits = '[lottery]\nfile = { 1 = "risk.csv", 2 = "risk.csv" }\nlabel = "session"\nparadigm = "risk"\n'
    (folder / "battery.toml").write_text(visits + 'columns = { gamble = "took it" }')
    pd.read_csv(folder / "risk.csv").drop(columns="task").to_csv(folder / "risk.csv", index=False)
    assert describe_parts(folder / "battery.toml")[0].trials.tasks == ("lottery:1", "lottery:2")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file = 'igt.csv'", {}, "a table for each task"),
        ("[igt", {}, "Cannot read the battery file"),
        (BATTERY_FILE.replace("scale", "scael"), {}, r"under \[igt\].*scael"),
        (BATTERY_FILE.replace('"risk.csv"', '"gone.csv"'), {}, "risk: .*gone.csv"),
        (BATTERY_FILE, {"exclude": "z"}, "participant to exclude"),
        (BATTERY_FILE, {"models": "pvl_delta"}, "None of the models .* runs on risk"),
        (BATTERY_FILE, {"models": ["pvl_delta", "ra_noRA", "gng_m1"]}, "gng_m1 cannot run"),
    ],
)
def test_a_wrong_battery_is_refused_before_anything_is_written(folder, text, options, message):
    (folder / "battery.toml").write_text(text)
    with pytest.raises(bdl.InputError, match=message):
        bdl.analyze(folder / "battery.toml", out=folder / "results", **options, **QUIET)
    assert not (folder / "results").exists()


def test_doubts_about_a_file_outlast_the_naming_of_its_task(battery, folder):
    frame = battery["igt"].to_frame()
    frame.loc[3, "gain"] = 9999
    frame.assign(task="first").to_csv(folder / "igt.csv", index=False)
    assert "9999" in describe_parts(folder / "battery.toml")[0].short()
    assert "9999" not in describe_parts(folder / "battery.toml", exclude="a")[0].short()


def test_one_person_cannot_be_in_two_groups(battery, folder):
    groups = dict(zip("abcdef", ["control"] * 3 + ["patient"] * 3, strict=True))
    for name, own in {"igt": groups, "risk": groups | {"c": "patient"}}.items():
        frame = pd.read_csv(folder / f"{name}.csv")
        frame.assign(group=frame["participant"].map(own)).to_csv(folder / f"{name}.csv", index=False)
    with pytest.raises(bdl.InputError, match="risk: The group of c is patient here, but control in igt"):
        describe_parts(folder / "battery.toml")
    assert len(describe_parts(folder / "battery.toml", exclude="c")) == 2
    parts = Battery(
        tuple(part.trials for part in describe_parts(folder / "battery.toml", accept="covariates_disagree"))
    )
    with pytest.raises(bdl.InputError, match="group of c"):
        parts.require_agreement(["group"])


def test_a_condition_in_one_file_excludes_people_from_every_task(folder):
    frame = pd.read_csv(folder / "igt.csv")
    frame.assign(reject=frame["participant"].isin(["b", "d"])).to_csv(folder / "igt.csv", index=False)
    igt, risk = describe_parts(folder / "battery.toml", exclude="reject == 1")
    assert (igt.trials.participants, risk.trials.participants) == (tuple("acef"), tuple("fec"))


def test_a_paradigms_file_is_sought_beside_the_battery_file(folder, monkeypatch, tmp_path_factory):
    code = "import bayes_dl as bdl\nOWN = bdl.Paradigm({!r}, {{'deck': bdl.Paradigm.choice(list('ABCD'))}})"
    (folder / "own.py").write_text(code.format("beside"))
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    Path("own.py").write_text(code.format("elsewhere"))
    (folder / "battery.toml").write_text('[igt]\nfile = "igt.csv"\nparadigm = "own.py:OWN"')
    assert describe_parts(folder / "battery.toml")[0].trials.paradigm.name == "beside"
