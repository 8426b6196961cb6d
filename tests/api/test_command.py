import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.cli import main
from bayes_dl.cli.formulas import formula_of
from bayes_dl.data.text import shell_word


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, cohort):
    """Run a command line in a folder with a few files. Returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("warnings.formatwarning", warnings.formatwarning)
    frame = cohort.to_frame().drop(columns="group")
    frame.to_csv("study.csv", index=False)
    frame.assign(age=frame["age"].mask(frame["participant"] == "sim003")).to_csv("gap.csv", index=False)
    frame.drop(columns="deck").to_csv("no_deck.csv", index=False)
    frame.replace({"deck": {"D": "Q"}}).to_csv("odd_deck.csv", index=False)
    frame.assign(participant=frame["task"] + frame["participant"]).to_csv("strangers.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["bayes-dl", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("analyze no_deck.csv", ["deck", "participant"]),
        ("analyze odd_deck.csv", ["'Q'", "A"]),
        ("analyze absent.csv", ["absent.csv"]),
        ("analyze study.csv --model PU-DEL", ["Unknown model 'PU-DEL'", "PU-DEL-TIC"]),
        ("analyze study.csv --method bayes", ["Unknown method", "hierarchical"]),
        ("analyze study.csv --formula ~iq", ["'iq'", "age"]),
        ("analyze study.csv --sampler gibbs", ["'gibbs'", "nuts"]),
        ("analyze strangers.csv --method mle", ["shares no participant"]),
        ("analyze study.csv --exclude sim01", ["'sim01'", "sim001"]),
        ("analyze gap.csv --formula ~age", ["sim003", "--exclude"]),
        ("recover wsls ev --population stay=0:1,shift=0:1", ["--population wsls:"]),
        ("simulate wsls --parameters stay=2,shift=0.5", ["stay must be a number from"]),
        ("recover wsls --task poker", ["Unknown task", "igt"]),
    ],
)
def test_bad_input_gets_one_message_and_status_2_before_any_work(run, tmp_path, line, words):
    status, output, errors = run(f"{line} --out results")
    assert (status, output, errors.count("Error:")) == (2, "", 1) and all(word in errors for word in words)
    assert not list(tmp_path.glob("results/*.csv"))


@pytest.mark.slow
def test_the_demo_finds_the_model_that_made_its_data_and_its_report_is_rebuilt(run, monkeypatch):
    monkeypatch.setattr("bayes_dl.report.render", lambda study, workers=None: {})
    status, output, _ = run("demo --seed 7 --jobs 1")
    assert status == 0 and "simulated" in output
    comparison = pd.read_csv("demo-results/comparison.csv")
    evidence = comparison.query("criterion == 'log_evidence'")
    assert set(evidence["model"]) == set(bdl.AHN_2008) and set(evidence["status"]) == {"ok"}
    assert evidence["model"].iloc[0] == "PU-DRI-TIC" and evidence["delta"].iloc[1] > 3
    predicted = pd.read_csv("demo-results/generalization_summary.csv").query("target == 'sgt'")
    assert len(predicted) == 8 and predicted.set_index("model")["median"]["PU-DRI-TIC"] > 0

    assert run("report demo-results --jobs 1")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("demo-results/comparison.csv"), comparison)


def test_simulate_check_analyze_and_report_in_turn(run):
    for group, stay in (("a", 0.2), ("b", 0.9)):
        line = f"simulate wsls --parameters stay={stay},shift=0.5 --participants 3 --seed 1 --out {group}.csv"
        assert run(line)[0] == 0
        frame = pd.read_csv(f"{group}.csv")
        frame.assign(participant=group + frame["participant"]).to_csv(f"{group}.csv", index=False)
    files = "--label group a=a.csv b=b.csv"
    assert "6 participants, 720 trials" in run(f"check {files}")[1]
    status, output, errors = run(
        f"analyze {files} --out out --model wsls --formula stay~group --seed 1 --jobs 1"
    )
    assert status == 0 and "simulated" in output and errors.startswith("6 participants")
    effects = pd.read_csv("out/effects.csv").set_index("term")
    assert effects.loc["group[b - a]", "natural_mean"] == pytest.approx(0.7, abs=0.2)
    assert run("report out --jobs 1")[:2] == (0, output)
    assert run("simulate out/fits/igt.hierarchical.wsls.nc --task sgt --out new.csv")[0] == 0
    assert bdl.read("new.csv").participants == bdl.read(["a.csv", "b.csv"]).participants


def test_recover_writes_its_tables(run):
    status, output, _ = run("recover wsls --method mle --participants 20 --seed 1 --out out")
    assert status == 0 and "simulated" in output
    assert (pd.read_csv("out/recovery_parameters.csv")["correlation"] > 0.7).all()


def test_recover_takes_a_population_for_each_model(run):
    populations = "--population wsls:stay=0:0,shift=0:1 --population ev:W=0:0,A=0:1,c=0:1"
    assert run(f"recover wsls ev {populations} --method mle --participants 3 --jobs 1 --out out")[0] == 0
    true = pd.read_csv("out/recovery_estimates.csv").query("parameter in ['stay', 'W']")["true"]
    assert true.tolist() == [0.5] * 6


def test_exclude_leaves_people_out_and_says_so(run):
    output = run("check gap.csv --exclude sim003,sim004 --exclude sim008")[1]
    assert output.startswith("5 participants") and "Excluded 3 participants" in output


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["~ group", "~ age"], "~ group + age"),
        (["stay ~ group", "stay + shift ~ age"], {"stay": "~ group + age", "shift": "~ age"}),
        (["~ group", "stay ~ age"], {"stay": "~ group + age", "shift": "~ group"}),
    ],
)
def test_the_terms_of_several_formulas_add_up(texts, expected):
    assert formula_of(texts, ["wsls"], None, {}) == expected


@pytest.mark.parametrize(
    ("platform", "text", "quoted"),
    [
        ("linux", "deck=my choice", "'deck=my choice'"),
        ("win32", "deck=my choice", '"deck=my choice"'),
        ("win32", "gain=a,net=b", '"gain=a,net=b"'),
        ("win32", r"heroin=C:\data\a.txt", r"heroin=C:\data\a.txt"),
        ("win32", "C:\\R&D\\", '"C:\\R&D\\\\"'),
    ],
)
def test_suggested_commands_are_quoted_for_the_system(monkeypatch, platform, text, quoted):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        found = shell_word(text)
    assert found == quoted


def test_models_lists_the_cards_and_prints_one_to_copy(run, tmp_path):
    assert all(name in run("models")[1] for name in (*bdl.AHN_2008, "vpp", "orl", "vse", "wsls"))
    (tmp_path / "mine.toml").write_text(run("models pvl_decay")[1].replace("[0, 10]", "[0, 5]"))
    assert bdl.get_model("mine.toml").parameters["lambda"].range == (0, 5)


def test_help_and_import_load_nothing_heavy():
    code = "import sys, bayes_dl.cli; assert not {'numpy', 'pandas', 'pytensor'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_formulas_add_up_and_real_data_are_not_called_simulated(run, igt):
    frame = igt.to_frame().assign(true_positives=lambda rows: rows["age"] % 5)
    frame.assign(participant=frame["participant"].str[3:]).to_csv("real.csv", index=False)
    formulas = "--formula stay~group --formula ~age"
    status, output, errors = run(
        f"analyze real.csv --out r --model wsls --method hierarchical --seed 1 --jobs 1 {formulas}"
    )
    assert status == 0 and "simulated" not in output and "'age' is taken as continuous" in errors
    effects = pd.read_csv("r/effects.csv").query("kind == 'contrast'")
    assert list(effects["parameter"] + ": " + effects["term"]) == [
        "stay: group[odd - even]",
        "stay: age",
        "shift: age",
    ]
    assert "of 3 effects" in Path("r/report.html").read_text("utf-8")
