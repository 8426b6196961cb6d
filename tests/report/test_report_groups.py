"""What the report says about effects and about personal predictions, on tables whose answer is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import quadrature
from test_report_answer import ranking

import bayes_dl as bdl
from bayes_dl.report.carry_over_answer import carry_over_sentences
from bayes_dl.report.generalization_answer import generalization_sentences
from bayes_dl.report.groups import tables as group_tables
from bayes_dl.report.groups.answer import effect_sentences
from bayes_dl.report.study import Study

# A group's name may look like a contrast.
TERM = "arm[b - c - a]"


def study(task="igt", **tables):
    battery = SimpleNamespace(tasks=("igt", "sgt"), covariates=pd.DataFrame(columns=["arm", "age"]))
    models = dict.fromkeys("AB", bdl.get_model("pvl_delta")._definition)
    context = dict.fromkeys(["settings", "run", "notes"]) | {"warnings": [], "suspicions": []}
    comparison = ranking({"A": (0, 0), "B": (9, 0.1)}, method="hierarchical").assign(task=task)
    return Study({"comparison": comparison, **tables}, context | {"trials": battery, "models": models})


def effect(mean, width=0.3, **others):
    ends = {"mean": mean, "lower": mean - width, "upper": mean + width}
    keys = {
        "task": "igt",
        "model": "A",
        "parameter": "lambda",
        "term": TERM,
        "kind": "contrast",
        "warning": "",
    }
    figures = {"p_positive": 0.5 + 0.475 * np.clip(mean / width, -1, 1), "bayes_factor": 12.0}
    return keys | ends | {f"natural_{name}": 2 * value for name, value in ends.items()} | figures | others


def effects(*rows):
    levels = [effect(0.5, term="arm[a]", kind="level"), effect(0.1, term="arm[b - c]", kind="level")]
    return pd.DataFrame([*levels, *rows])


def told(paragraphs):
    return " ".join(f"{p.lead} {p.text}" for p in paragraphs)


def test_a_clear_difference_is_told_in_the_parameters_own_words():
    text = told(
        effect_sentences(study(effects=effects(effect(-0.4), effect(0.1, term="age"), effect(5, model="B"))))
    )
    assert "under A, 1 of 2 effects is clear" in text
    assert "Loss aversion (lambda) is lower for b - c than for a. The medians are 0.200 and 1.000" in text
    assert "any effect of arm on it is 12, which is strong evidence for one" in text
    assert "age" not in text


@pytest.mark.parametrize(("mean", "is_told"), [(0.28, True), (0.1, False)])
def test_an_unclear_slope_is_told_only_if_it_comes_near(mean, is_told):
    text = told(effect_sentences(study(effects=effects(effect(mean, term="age")))))
    assert "none of 1 effect is clear" in text
    assert ("may be higher in people with a higher age" in text) == is_told


@pytest.mark.parametrize(
    ("kind", "term", "words"),
    [
        ("spread", "ln sigma: arm[b - a]", "spread of loss aversion (lambda) is narrower for b than for a."),
        ("correlation", "correlation[lambda, c]", "The link between lambda and c is negative."),
        ("contrast", "arm[b - a]:age", "The effect arm[b - a]:age on loss aversion (lambda) is negative."),
    ],
)
def test_other_kinds_of_effect_are_not_told_as_a_difference_of_medians(kind, term, words):
    assert words in told(effect_sentences(study(effects=effects(effect(-0.4, kind=kind, term=term)))))


def test_other_priors_and_rivals_can_contradict_an_effect():
    rows = [
        effect(-0.4, variant="model", prior_width=1.0, weight=0.6),
        effect(-0.1, variant="prior", prior_width=0.5, bayes_factor=2.0),
        effect(-0.9, variant="prior", prior_width=2.0, bayes_factor=5.0),
        effect(0.7, variant="model", prior_width=1.0, weight=0.4, model="B"),
        effect(0.04, variant="average", prior_width=1.0, model=np.nan),
        effect(0.7, variant="model", prior_width=1.0, weight=1.0, model="B", term="age"),
    ]
    robustness = pd.DataFrame(rows).assign(averaged_with="A, B", meaning="loss aversion")
    results = study(effects=effects(effect(-0.4)), robustness=robustness)
    text = told(effect_sentences(results))
    assert "Under wider priors it is clear; under narrower priors it points the same way but" in text
    assert "Under B it is clearly reversed. Averaged over these models it is not clear, with 60%" in text
    assert "ranks lower: loss aversion (lambda), age, under B." in text
    (table,) = group_tables.rivals(results)
    assert list(table.cells.columns[2:]) == ["A", "B", "Averaged over models"]
    assert table.cells["B"].tolist() == ["0.70 [0.40, 1.00]"]


@pytest.mark.parametrize(
    ("better", "words"),
    [(18, "is personal"), (12, "is not shown to be personal"), (2, "makes the prediction worse")],
)
def test_beating_chance_is_not_called_personal_unless_it_beats_other_people(better, words):
    keys = {"source": "igt", "target": "sgt", "method": "mle", "model": "A", "warning": ""}
    own = np.where(np.arange(20) < better, 11.0, 9.0)
    rows = pd.DataFrame(keys | {"participant": range(20), "g2": own, "g2_others": 10.0})
    text = told(generalization_sentences(study(), rows))
    assert "beats chance for 20 of 20" in text
    assert f"{words}: other people's parameters give a median G² of 10.0" in text
    assert f"do better for {better} of 20" in text


def test_correlations_between_tasks_are_told_as_what_carries_over():
    joint = {"task": "igt+sgt", "kind": "correlation", "term": "correlation[igt, sgt]"}
    results = study(
        "igt+sgt", effects=pd.DataFrame([effect(0.6, **joint), effect(0.1, parameter="A", **joint)])
    )
    text = told(carry_over_sentences(results))
    assert "What carries over, with its correlation: loss aversion (lambda), 0.60 [0.30, 0.90]." in text
    assert "not shown to carry over: learning rate (A), 0.10" in text
    assert not effect_sentences(results)


@pytest.mark.slow
def test_one_analysis_gives_a_papers_figures_and_tables(igt, tmp_path):
    frame = igt.to_frame().replace({"group": {"even": "<b>$x$</b>"}})
    rival = bdl.get_model("PU-DEL-TIC", priors=quadrature.FIXED | {"c": 1.0})
    options = {"methods": "hierarchical", "formula": "~ group", "reference": {"group": "odd"}, "seed": 1}
    models = {"true": quadrature.one_parameter_model(), "rival": rival}
    found = bdl.analyze(
        bdl.read(frame, scale=1), out=tmp_path, models=models, jobs=1, progress=False, **options
    )
    figures = {path.stem for path in tmp_path.glob("figures/*.pdf")}
    assert {"behaviour_by_group", "group_posteriors", "population", "effects_by_model"} <= figures
    assert {"options_by_group", "predictive_simulated_by_group"} <= figures
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>$x$" not in page
    assert page.index('id="effects"') < page.index('id="data"')

    evidence = found.tables["comparison"].query("criterion == 'log_evidence'").set_index("model")["value"]
    means = found.tables["effects"].query("kind == 'contrast'").set_index("model")["mean"]
    (average,) = found.tables["robustness"].query("variant == 'average'")["mean"]
    assert average == pytest.approx(
        np.average(means[evidence.index], weights=np.exp(evidence - evidence.max()))
    )
    leading = (tmp_path / "tables/effects.md").read_text("utf-8")
    assert evidence.idxmax() in leading
    assert evidence.idxmin() not in leading
    ages = igt.covariates.query("group == 'odd'")["age"]
    assert f"| age | {ages.mean():.2f} ({ages.std():.2f}) |" in (
        tmp_path / "tables/participants.md"
    ).read_text("utf-8")
