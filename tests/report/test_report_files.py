"""The report's files and outline."""

import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from bayes_dl.evaluation.estimates.effects import COLUMNS as EFFECT_COLUMNS
from bayes_dl.evaluation.estimates.summaries import POPULATION_COLUMNS
from bayes_dl.report import charts, estimate_tables, model_tables, render
from bayes_dl.report.blocks import Chart, TextTable
from bayes_dl.report.export import latex, markdown
from bayes_dl.report.groups import tables as group_tables
from bayes_dl.report.methods import methods
from bayes_dl.report.sections import sections
from bayes_dl.report.study import Study


def keeping(analysed, **wanted):
    """The results with only the rows that have these values."""
    tables, context = dict(analysed[0]), analysed[1]
    for column, value in wanted.items():
        tables = {name: t[t[column] == value] if column in t else t for name, t in tables.items()}
    return tables, context


def outline(tables, context):
    return {section.anchor: section.blocks for section in sections(Study(tables, context))}


def test_the_files_and_their_names(files):
    tables = ["comparison", "generalization", "paper_estimates", "paper_short_term", "paper_long_term"]
    figures = ["comparison", "good_decks", "decks", "families", "best_models", "generalization", "curves"]
    assert {f"tables/{name}.{kind}" for name in tables for kind in ("tex", "md")} <= set(files)
    assert {f"figures/{name}.pdf" for name in figures} <= set(files)
    assert all(re.fullmatch(r"report\.html|(figures|tables)/\w+\.\w+", name) for name in files)


def test_figures_are_vector_with_embedded_truetype_at_page_width(files):
    pdf = files["figures/curves.pdf"]
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Type3|/Subtype /Image|CreationDate", pdf)
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) / 72 * 25.4 == pytest.approx(170)


def test_the_bytes_repeat_whatever_the_users_style(analysed):
    tables = {"comparison": analysed[0]["comparison"]}
    first = render(tables, analysed[1])
    with matplotlib.rc_context({"font.size": 30, "axes.grid": True, "figure.autolayout": True}):
        assert render(tables, analysed[1]) == first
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


@pytest.mark.parametrize(
    ("sampler", "words"), [("marginal", "particle Gibbs"), ("nuts", "sampler of nutpie")]
)
def test_the_methods_name_the_hierarchical_sampler_and_the_formula(analysed, sampler, words):
    tables, context = analysed
    changes = {
        "settings": {"hierarchical": {"sampler": sampler, "priors": "default"}},
        "run": context["run"] | {"formula": {"A": "~ age"}, "simulated": False},
    }
    text = " ".join(paragraph.text for paragraph in methods(Study(tables, context | changes)))
    assert words in text
    assert "covariates (A ~ age)" in text
    assert "of 6 participants" in text
    assert "sequential Monte Carlo" not in text


def test_the_criteria_table_has_the_comparisons_numbers(analysed):
    shown = model_tables.comparison(Study(*analysed))[0].cells.set_index("Criterion")
    rows = analysed[0]["comparison"].query("task == 'igt' and criterion == 'log_evidence'")
    best, second = rows.sort_values("rank").itertuples()
    assert shown.loc["log evidence", best.model] == "best"
    assert shown.loc["log evidence", second.model] == f"{second.delta:.1f} ({second.delta_se:.1f})"
    assert list(shown.loc[["BIC", "BIC against baseline"], "Better"]) == ["lower", "higher"]


def test_sections_without_data_are_left_out(analysed):
    whole = set(outline(*analysed))
    assert whole - set(outline(*keeping(analysed, task="igt", source="igt", target="igt"))) == {
        "generalization"
    }
    assert whole - set(outline(*keeping(analysed, method="mle"))) == {"families"}
    tables, context = keeping(analysed, model="50%|&")
    alone = outline(tables | dict.fromkeys(["families", "selection"], pd.DataFrame()), context)
    assert whole - set(alone) == {"families", "people"}
    assert "no models are compared" in alone["answer"][0].items[0].lead
    assert not any(isinstance(block, Chart) for block in alone["answer"])
    assert outline({}, context)["answer"][0].items == ["No fit gave a result."]


def test_one_participant_gets_no_claim_that_needs_a_sample(analysed):
    tables, context = keeping(analysed, participant="p4")
    tables["comparison"] = tables["comparison"].assign(delta_se=np.nan, n_participants=1)
    answer = outline(tables, context)["answer"]
    assert not re.search("error|most common", answer[0].items[0].text)
    assert "of 1 participant (" in answer[3].items[0].text
    assert "beats each other model" not in answer[3].items[0].text


def test_a_failed_model_is_shown_as_failed_and_its_warning_comes_first(analysed):
    tables, context = analysed
    keys = ["task", "source", "target", "method", "model", "participant", "parameter", "criterion", "score"]
    broken = {}
    for name in ("comparison", "participants", "parameters", "generalization", "generalization_summary"):
        rows = tables[name].query("model == '50%|&'").filter(keys)
        broken[name] = pd.concat(
            [tables[name], rows.assign(model="X", warning="failed: boom")], ignore_index=True
        )
    warnings = [*(f"Lesser {i}." for i in range(9)), "igt, mle: X: failed: boom"]
    models = context["models"] | {"X": context["models"]["50%|&"]}
    found = outline(
        tables | broken,
        context
        | {"warnings": warnings, "serious": warnings[-1:], "suspicions": ["Odd ids."], "models": models},
    )
    assert "leaves out X (failed)" in found["answer"][0].items[0].text
    serious, data, lesser = found["answer"][-3:]
    assert serious.alert and serious.items == warnings[-1:] and data.items == ["Odd ids."]
    assert not lesser.alert and lesser.items == [*warnings[:4], "Diagnostics lists 5 more warnings."]
    assert set(warnings) <= set(found["diagnostics"][0].items)
    assert set(found["criteria"][0].cells["X"]) == {"failed"}
    assert set(found["generalization"][-1].cells.query("Model == 'X†'")["Median G²"]) == {"failed"}


def test_groups_get_their_own_safely_named_figures(analysed):
    table = pd.concat(analysed[0]["comparison"].assign(group=group) for group in ("old", "../A"))
    found = charts.comparison(Study({"comparison": table}, analysed[1]))
    assert [{part["group"].iloc[0] for part in chart.parts} for chart in found] == [{"old"}, {"../A"}]
    assert found[0].name == "comparison.old"
    assert re.fullmatch(r"comparison\.A~\w+", found[1].name)


def test_population_and_effects_tables_keep_a_joint_fit_apart(analysed):
    keys = {"task": "igt", "model": "50%|&", "parameter": "W", "warning": "", "flag": ""}
    keys |= {"median_lower": 0.1, "median_upper": 0.9}
    fits = [keys | {"median": 0.25}, keys | {"median": 0.75, "task": "igt (joint)"}]
    effect = keys | {
        "term": "age",
        "kind": "contrast",
        "mean": -0.5,
        "lower": -1,
        "upper": 0,
        "p_positive": 0,
    }
    tables = {
        "population": pd.DataFrame(fits).reindex(columns=POPULATION_COLUMNS),
        "effects": pd.DataFrame([effect]).reindex(columns=EFFECT_COLUMNS),
    }
    study = Study(tables, analysed[1])
    own, joint = estimate_tables.population(study)
    assert "| W | attention to losses | 0.250 \\[0.100, 0.900\\] |" in markdown([own])
    assert "igt (joint)" in joint.title
    assert "0.750" in markdown([joint])
    assert r"$-$0.50 {[}$-$1.00, 0.00{]} & \textless{} 0.001" in latex(group_tables.effects(study))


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
