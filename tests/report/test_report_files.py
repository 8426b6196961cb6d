"""The report's files and outline."""

import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from made_up import conformed, with_tables

import bayes_dl as bdl
from bayes_dl.data.trials import with_issues
from bayes_dl.display.blocks import Chart, TextTable
from bayes_dl.errors import Issue
from bayes_dl.report import render
from bayes_dl.report.export import latex, markdown
from bayes_dl.report.page import sections_of
from bayes_dl.report.sections.answer import answer_section
from bayes_dl.report.sections.checks import checks_section
from bayes_dl.report.sections.criteria import criteria_section
from bayes_dl.report.sections.effects import effects_section
from bayes_dl.report.sections.parameters import parameters_section
from bayes_dl.report.verdicts.across_tasks import generalization_verdicts
from bayes_dl.report.verdicts.fit import fit_verdicts


def keeping(study, **wanted):
    """The study with only the rows that have these values."""
    tables = dict(study.tables)
    for column, value in wanted.items():
        tables = {name: t[t[column] == value] if column in t else t for name, t in tables.items()}
    return replace(study, tables=tables)


def outline(study):
    return {section.anchor: section.blocks for section in sections_of(study)}


def texts(bullets):
    return [str(item) for item in bullets.items]


def test_the_files_and_their_names(files):
    tables = ["comparison", "generalization", "paper_estimates", "paper_short_term", "paper_long_term"]
    figures = ["comparison", "good_decks", "decks", "families", "best_models", "generalization", "curves"]
    assert {f"tables/{name}.{kind}" for name in tables for kind in ("tex", "md")} <= set(files)
    assert {f"figures/{name}.pdf" for name in figures} <= set(files)
    assert all(re.fullmatch(r"report\.html|(figures|tables|methods)/\w+\.\w+", name) for name in files)


def test_figures_are_vector_with_embedded_truetype_at_page_width(files):
    pdf = files["figures/curves.pdf"]
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Type3|/Subtype /Image|CreationDate", pdf)
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) / 72 * 25.4 == pytest.approx(170)


def test_the_bytes_repeat_whatever_the_users_style(analysed):
    study = replace(analysed, tables={"comparison": analysed["comparison"]})
    first = render(study)
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True, "figure.autolayout": True}):
        assert render(study) == first
        assert matplotlib.rcParams["font.size"] == 30
    assert "figures/comparison.pdf" in first


def test_the_page_says_what_was_done_and_shows_names_as_text(files):
    page = BeautifulSoup(files["report.html"], "html.parser")
    assert "simulated, not from people" in page.header.text
    assert not page.select("b, i, script")
    assert "$a_b$<i>" in page.select_one("#answer").text
    text = page.select_one("#methods").text
    assert "seed 77" in text
    assert "sequential Monte Carlo" in text
    assert "particle Gibbs" not in text


def test_the_criteria_table_has_the_comparisons_numbers(analysed):
    table = criteria_section(analysed)[0]
    shown = table.cells.set_index("Criterion")
    rows = analysed["comparison"].query("task == 'igt' and criterion == 'log_evidence'")
    best, second = rows.sort_values("rank").itertuples()
    assert shown.loc["log evidence", best.model] == "best"
    assert shown.loc["log evidence", second.model] == f"{second.delta:.1f} ({second.delta_se:.1f})"
    assert list(shown.loc[["BIC", "BIC against baseline"], "Better"]) == ["lower", "higher"]
    assert len(table.highlighted) == len(shown)
    assert {table.cells.iloc[cell].rstrip("†") for cell in table.highlighted} == {"best"}


def test_sections_without_data_are_left_out(analysed):
    whole = set(outline(analysed))
    assert whole - set(outline(keeping(analysed, task="igt", source="igt", target="igt"))) == {
        "generalization"
    }
    assert whole - set(outline(keeping(analysed, method="mle"))) == {"families"}
    nothing = pd.DataFrame()
    alone = outline(with_tables(keeping(analysed, model="50%|&"), families=nothing, selection=nothing))
    assert whole - set(alone) == {"families", "people"}
    assert "no models are compared" in alone["answer"][0].items[0].text
    assert not any(isinstance(block, Chart) for block in alone["answer"])
    assert texts(outline(replace(analysed, tables={}))["answer"][0]) == ["No fit gave a result."]


def test_one_participant_gets_no_claim_that_needs_a_sample(analysed):
    comparison = analysed["comparison"].assign(delta_se=np.nan, n_participants=1)
    study = with_tables(keeping(analysed, participant="p4"), comparison=comparison)
    assert all(verdict.most_common is None for verdict in fit_verdicts(study))
    assert not any(verdict.short_term.beaten for verdict in generalization_verdicts(study))
    (details,) = (
        b for b in answer_section(study) if getattr(b, "heading", "").startswith("Which model fits")
    )
    assert "error" not in details.items[0].text


def test_a_failed_model_is_shown_as_failed(analysed):
    keys = [
        "task",
        "source",
        "target",
        "method",
        "model",
        "participant",
        "parameter",
        "criterion",
        "score",
        "responses",
    ]
    broken = {}
    for name in ("comparison", "participants", "parameters", "generalization", "generalization_summary"):
        rows = analysed[name].query("model == '50%|&'").filter(keys).assign(model="X", status="failed")
        broken[name] = pd.concat([analysed[name], rows], ignore_index=True)
    study = replace(with_tables(analysed, **broken), models=analysed.models | {"X": analysed.models["50%|&"]})
    found = outline(study)
    assert fit_verdicts(study)[0].failed == ("X",)
    assert set(found["criteria"][0].cells["X"]) == {"failed"}
    assert set(found["generalization"][-1].cells.query("Model == 'X†'")["Median G²"]) == {"failed"}
    assert "A fit of X failed" in found["methods"][2].text


def test_issues_are_sorted_by_what_they_mean_for_the_answer(analysed):
    odd = Issue("odd_ids", "warning", "Odd ids.")
    battery = replace(analysed.battery, parts=(with_issues(analysed.battery.parts[0], [odd]),))
    lesser = [Issue("small", "warning", f"Lesser {i}.") for i in range(9)]
    serious = [Issue("fit_failed", "error", f"Failure {i}.", task="igt", models=("X",)) for i in range(5)]
    note = Issue("on_bound", "note", "On a bound.", method="mle", models=("X",))
    found = outline(replace(analysed, battery=battery, issues=[*lesser, odd, note, *serious]))
    brief, on_fits, on_data, *_, others = found["answer"]
    doubts = brief.items[-1].text
    assert doubts.startswith("5 warnings on the fits could change this answer. The data raised 1 warning.")
    assert doubts.endswith("The report lists 9 lesser cautions.")
    assert (on_fits.alert, texts(on_fits)) == (True, list(map(str, serious)))
    assert (on_data.alert, texts(on_data)) == (True, ["Odd ids."])
    assert not others.alert
    assert texts(others) == [*map(str, lesser[:4]), "Diagnostics lists 5 more warnings."]
    assert set(texts(found["diagnostics"][0])) == set(map(str, [*lesser, odd, *serious]))
    assert found["diagnostics"][-1].cells.to_numpy().tolist() == [["mle, X", "On a bound."]]


def test_a_missing_predictive_check_is_shown_with_its_own_cause(analysed):
    cause = Issue("not_predicted", "warning", "The model needs a column that the task lacks.", models=("X",))
    (shown,) = checks_section(
        replace(analysed, tables={"comparison": analysed["comparison"]}, issues=[cause])
    )
    assert texts(shown) == [str(cause)]


@pytest.mark.parametrize("options", [{"by": "group"}, {"formula": "~ group", "methods": "hierarchical"}])
def test_no_file_that_is_sent_round_holds_a_column_that_was_not_used(options, tmp_path):
    frame = bdl.simulate("wsls", bdl.get_task("igt", n_trials=20), n_participants=8, seed=1).to_frame()
    person = frame["participant"].str[-1].astype(int)
    frame["group"] = np.where(person % 2, "odd", "even")
    frame["surname"] = "Quillfeather" + person.astype(str)
    frame["born"] = "1987-03-0" + person.astype(str)
    frame["income"] = 73_519.0 + person
    options = {"methods": "mle", "models": "wsls", "seed": 1, "jobs": 1, "progress": False} | options
    bdl.analyze(bdl.read(frame, scale=1), out=tmp_path, **options)
    sent = [path for kind in ("html", "csv", "md", "tex", "bib") for path in tmp_path.rglob(f"*.{kind}")]
    assert {"report.html", "participants.md", "parameters.csv"} <= {path.name for path in sent}
    for path in sent:
        # An image is a long run of arbitrary letters and digits.
        text = re.sub(r"base64,[^\"]+", "", path.read_text("utf-8"))
        assert not re.search(r"Quillfeather|1987-03|\b73,?5[12]\d\.", text), path.name
    assert "| Participants | 4 | 4 |" in (tmp_path / "tables/participants.md").read_text("utf-8")


def test_groups_get_their_own_safely_named_figures(analysed):
    table = pd.concat(analysed["comparison"].assign(group=group) for group in ("old", "../A"))
    blocks = answer_section(replace(analysed, tables={"comparison": table}))
    found = [block for block in blocks if isinstance(block, Chart)]
    assert [{part["group"].iloc[0] for part in chart.parts} for chart in found] == [{"old"}, {"../A"}]
    assert found[0].name == "comparison.old"
    assert re.fullmatch(r"comparison\.A~\w+", found[1].name)


def test_population_and_effects_tables_keep_a_joint_fit_apart(analysed):
    keys = {"model": "50%|&", "parameter": "W"}
    medians = {
        "task": ["igt", "igt (joint)"],
        "median": [0.25, 0.75],
        "median_lower": 0.1,
        "median_upper": 0.9,
    }
    effect = {
        "task": "igt",
        "method": "hierarchical",
        "term": "age",
        "kind": "contrast",
        "mean": -0.5,
        "lower": -1,
        "upper": 0,
    }
    tables = {
        "population": conformed("population", pd.DataFrame(keys | medians)),
        "effects": conformed("effects", pd.DataFrame([keys | effect | {"p_positive": 0}])),
    }
    study = replace(analysed, tables=tables)
    own, joint = parameters_section(study)
    assert "| W | attention to losses | 0.250 \\[0.100, 0.900\\] |" in markdown([own])
    assert "igt (joint)" in joint.title
    assert "0.750" in markdown([joint])
    assert r"$-$0.50 {[}$-$1.00, 0.00{]} & \textless{} 0.001" in latex(effects_section(study))


def test_exports_escape_users_text():
    table = TextTable("a_b", pd.DataFrame({"<b>": ["50%|&", "$a_b$", "\\input{x}\n"], "n": "1"}))
    tex, text = latex([table]), markdown([table])
    for line in (r"\caption{a\_b}", r"50\%\textbar{}\& & 1 \\", r"\$a\_b\$ & 1 \\", r"\begin{tabular}{lr}"):
        assert line in tex.splitlines()
    assert "\\input" not in tex
    assert text.splitlines()[2:6] == [
        "| &lt;b&gt; | n |",
        "| :-- | --: |",
        r"| 50%\|&amp; | 1 |",
        r"| \$a\_b\$ | 1 |",
    ]


def test_a_long_latex_table_is_cut_to_fit_pages():
    tex = latex([TextTable("Long", pd.DataFrame({"n": [f"row{i}" for i in range(90)]}))])
    assert tex.count(r"\begin{table}") == 3
    assert re.findall(r"row(\d+)", tex) == [str(i) for i in range(90)]
