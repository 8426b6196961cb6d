"""The opening sentences, against tables whose answer is known."""

import numpy as np
import pandas as pd
import pytest

from bayes_dl.report.fit_answer import disagreement, fit_sentences, rule_sentence
from bayes_dl.report.generalization_answer import (
    fit_against_generalization,
    generalization_sentences,
    transfers,
)
from bayes_dl.report.study import Study


def study(models=None, **tables):
    context = dict.fromkeys(["trials", "settings", "run", "notes"]) | {"warnings": [], "suspicions": []}
    return Study(tables, context | {"models": models})


def ranking(distances, criterion="log_evidence", method="individual", people=40, warning=""):
    """`distances` gives each model's distance from the best, and its error."""
    delta, error = np.array(list(distances.values()), dtype=float).T
    weight = {"log_evidence": 1, "bic": 0.5}.get(criterion, np.nan)
    columns = {"model": list(distances), "value": -delta, "delta": delta, "delta_se": error}
    keys = {"task": "igt", "method": method, "criterion": criterion, "n_participants": people}
    return pd.DataFrame(keys | columns | {"bayes_factor": np.exp(weight * delta), "warning": warning})


def answer(*rankings, **tables):
    results = study(comparison=pd.concat(rankings, ignore_index=True), **tables)
    paragraph = fit_sentences(results, results.comparisons[0])
    return f"{paragraph.lead} {paragraph.text}"


@pytest.mark.parametrize(
    ("delta", "words"),
    [
        (9, "over 1,000 times as probable (the Bayes factor). The evidence in this sample is decisive."),
        (3, "20 times as probable (the Bayes factor). The evidence in this sample is strong."),
        (1.5, "4.5 times as probable (the Bayes factor). The evidence in this sample is moderate."),
        (0.5, "1.6 times as probable (the Bayes factor). It is not distinguishable from B, so name no"),
    ],
)
def test_the_grade_follows_the_bayes_factor(delta, words):
    assert words in answer(ranking({"B": (delta, 0.1), "A": (0, 0)}))


def test_a_huge_bayes_factor_within_the_paired_error_is_not_decisive():
    text = answer(ranking({"A": (0, 0), "B": (30, 25)}))
    assert "A ranks first, but not clearly" in text
    assert "not distinguishable from B" in text
    assert "decisive" not in text


def test_a_distant_rival_with_a_large_error_is_named():
    assert "not distinguishable from C," in answer(ranking({"A": (0, 0), "B": (30, 2), "C": (80, 70)}))


@pytest.mark.parametrize(("people", "claim"), [(3, "not clearly"), (40, "fits best")])
def test_few_participants_widen_the_interval(people, claim):
    assert claim in answer(ranking({"A": (0, 0), "B": (30, 10)}, people=people))


def test_a_hierarchical_evidence_is_qualified_by_new_participants():
    evidence = ranking({"A": (0, 0), "B": (29, 0.1)}, method="hierarchical")

    def with_new(distances):
        return answer(evidence, ranking(distances, "elpd_new_participant", "hierarchical"))

    assert "Monte Carlo error 0.10" in answer(evidence)
    assert "though, it is not distinguishable from B" in with_new({"A": (0, 0), "B": (27, 26)})
    assert "But B predicts a new participant best" in with_new({"A": (5, 26), "B": (0, 0)})
    assert "also predicts a new participant best" in with_new({"A": (0, 0), "B": (27, 2)})


def test_failed_and_unscored_models_are_named_and_warnings_make_it_provisional():
    text = answer(
        ranking({"A": (0, 0), "B": (30, 1)}, warning=["", "Not converged."]),
        ranking({"C": (np.nan, np.nan)}, warning="failed: boom"),
        ranking({"D": (np.nan, np.nan)}, warning="Not given."),
    )
    assert "leaves out C (failed); D (no log evidence)" in text
    assert "provisional: the warnings on B could change the order." in text


def test_a_method_that_failed_throughout_does_not_lead():
    broken = ranking({"A": (np.nan, np.nan)}, method="hierarchical", warning="failed: boom")
    text = answer(ranking({"A": (4, 1), "B": (0, 0)}, "bic", "mle"), broken)
    assert "It leads A by 4.0 in BIC (maximum likelihood fit; standard error 1.0)" in text
    assert "7.4 times as probable (an approximate Bayes factor)" in text


@pytest.mark.parametrize("value", [-5, 5])
def test_it_says_when_the_winner_loses_to_the_baseline(value):
    baseline = ranking({"A": (0, 0)}, "bic_vs_baseline").assign(value=value)
    assert ("no better than a baseline" in answer(ranking({"A": (0, 0), "B": (9, 1)}), baseline)) == (
        value < 0
    )


@pytest.mark.parametrize(("chance", "claim"), [(0.6, "it is open which"), (0.99, "B is the most common")])
def test_the_most_common_model_needs_a_high_protected_exceedance(chance, claim):
    columns = {"model": ["A", "B"], "frequency": [0.3, 0.7], "protected_exceedance": [1 - chance, chance]}
    assert claim in answer(ranking({"A": (0, 0), "B": (9, 1)}), selection=pd.DataFrame(columns))


def test_disagreements_are_named_without_counting_a_criterion_twice():
    a_first, b_first = {"A": (0, 0), "B": (9, 1)}, {"A": (9, 1), "B": (0, 0)}
    common = [ranking(a_first, "bic", "mle"), ranking(a_first, "bic"), ranking(b_first, "sse")]
    assert "all 2 criteria that pay for complexity put A first" in disagreement(
        pd.concat([*common, ranking(a_first)])
    )
    assert "A is first by BIC; B is first by log evidence (individual)." in disagreement(
        pd.concat([*common, ranking(b_first)])
    )


def test_rules_are_judged_by_each_method_and_confounding_is_flagged():
    rules = {"role": list("uucc"), "rule": list("EPDI"), "title": ["eu", "pu", "tdc", "tic"], "task": "igt"}
    families = pd.concat(
        pd.DataFrame(rules | {"method": method, "support": support})
        for method, support in {"individual": [0.4, 0.6, 0, 1], "hierarchical": [0, 1, 0, 1]}.items()
    )

    assert rule_sentence(families.assign(crossed=True)) == (
        "On igt, if everyone follows the same rules: pu and tic. "
        "But if people differ: tic; the u rule is undecided."
    )
    assert "not every combination" in rule_sentence(families.assign(crossed=False))


def test_no_method_gives_a_verdict_on_rules_if_the_best_model_is_in_no_family():
    rules = {
        "role": "learning",
        "title": ["delta", "decay"],
        "support": [0, 1],
        "task": "igt",
        "crossed": True,
    }
    families = pd.concat(
        pd.DataFrame(rules | {"method": method, "left_out": "orl", "best_left_out": best})
        for method, best in {"individual": "", "hierarchical": "orl"}.items()
    )
    assert "best model, orl" in rule_sentence(families) and "decay" not in rule_sentence(families)


@pytest.mark.parametrize(("missed", "told"), [(0, False), (2, False), (10, True)])
def test_it_says_when_the_winner_does_not_reproduce_the_behaviour(missed, told):
    def shares(model, mode, outside):
        observed = np.where(np.arange(20) < outside, 0.5, 0.25)
        return pd.DataFrame({"model": model, "mode": mode, "observed": observed, "lower": 0.2, "upper": 0.3})

    parts = [
        shares("A", "simulated", missed),
        shares("A", "one step ahead", 20),
        shares("B", "simulated", 20),
    ]
    text = answer(ranking({"A": (0, 0), "B": (9, 1)}), predictive=pd.concat(parts))
    assert (f"does not reproduce the behaviour: {missed} of 20" in text) == told


def predictions(g2, msd):
    keys = {"source": "igt", "target": "sgt", "method": "mle", "warning": ""}
    people = pd.DataFrame(g2).rename_axis("participant").reset_index()
    curves = [{"model": m, "deck": d, "observed": o} for m in msd for d, o in {"A": 0.6, "B": 0.4}.items()]
    results = study(
        generalization=people.melt("participant", var_name="model", value_name="g2").assign(**keys),
        simulation=pd.DataFrame(keys | {"model": list(msd), "msd": list(msd.values()), "msd_se": 1.0}),
        curves=pd.DataFrame(curves).assign(**keys),
        comparison=ranking({"A": (0, 0), "B": (9, 1)}, "bic", "mle"),
    )
    (rows,) = transfers(results)
    short, long = generalization_sentences(results, rows)
    return short.text, long.text, fit_against_generalization(results, rows)


def test_the_median_leads_although_one_person_ruins_the_mean():
    short, long, both = predictions({"A": [10] * 11 + [-1e6], "B": [2] * 12}, {"A": 64, "B": 25})
    assert short.startswith("A predicts each next choice best") and "median G² 10.0" in short
    assert "beats chance for 11 of 12" in short
    assert "beats each other model" in short
    assert "B comes nearest to people's choices: about 5.0 percentage points off (MSD 25.0)." in long
    assert "Random choice has an MSD of 100.0." in long
    assert "disagree: A is first in fit to igt, A in predicting sgt in the short term and B in the" in both


def test_weak_predictions_are_called_weak():
    short, long, both = predictions({"A": [3, 3, 3, -1, -1], "B": [1] * 5}, {"A": 120, "B": 121})
    assert "not distinguishable from chance" in short
    assert "not distinguishable from B" in short
    assert "no model does better than that" in long
    assert "lead over B is within the simulation's error" in long
    assert "generalization agree: A is first" in both
    short, *_ = predictions({"A": [-1] * 9, "B": [-5] * 9}, {"A": 1, "B": 9})
    assert "no model predicts the typical participant better than chance" in short
