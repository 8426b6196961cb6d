"""Which model and which rules the report decides on, against tables whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from made_up import ranking, study

from bayes_dl.report.verdicts.fit import Agreement, Grade, OtherSample, criteria_verdicts, fit_verdicts
from bayes_dl.report.verdicts.people import assigned_by, people_verdicts
from bayes_dl.report.verdicts.rules import RuleVerdict, rule_verdicts
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.brief import in_brief
from bayes_dl.report.wording.fit import criteria_sentences, fit_paragraph, people_sentences, rule_sentences

A_CLEARLY = {"A": (0, 0), "B": (9, 1)}
B_CLEARLY = {"A": (9, 1), "B": (0, 0)}
NO_RESULT = (np.nan, np.nan)


def verdict_of(*rankings, **tables):
    (verdict,) = fit_verdicts(study(comparison=list(rankings), **tables))
    # Every verdict can be put into words.
    assert verdict.winner in str(fit_paragraph(verdict))
    return verdict


@pytest.mark.parametrize(
    ("delta", "grade", "close"),
    [(9, Grade.DECISIVE, ()), (3, Grade.STRONG, ()), (1.5, Grade.MODERATE, ()), (0.5, None, ("B",))],
)
def test_the_grade_follows_the_bayes_factor(delta, grade, close):
    verdict = verdict_of(ranking({"B": (delta, 0.1), "A": (0, 0)}))
    assert (verdict.winner, verdict.close_rivals, verdict.grade) == ("A", close, grade)


def test_a_huge_bayes_factor_within_the_paired_error_has_no_grade():
    verdict = verdict_of(ranking({"A": (0, 0), "B": (30, 25)}))
    assert (verdict.close_rivals, verdict.grade) == (("B",), None)


def test_a_distant_rival_with_a_large_error_is_close():
    assert verdict_of(ranking({"A": (0, 0), "B": (30, 2), "C": (80, 70)})).close_rivals == ("C",)


@pytest.mark.parametrize(
    ("people", "method", "close"),
    [(3, "individual", ("B",)), (40, "individual", ()), (3, "hierarchical", ())],
)
def test_few_participants_widen_a_paired_interval_but_not_a_monte_carlo_one(people, method, close):
    assert (
        verdict_of(ranking({"A": (0, 0), "B": (30, 10)}, method=method, people=people)).close_rivals == close
    )


@pytest.mark.parametrize(
    ("distances", "status", "expected"),
    [
        ({"A": (0, 0), "B": (27, 2)}, "ok", OtherSample.WOULD_AGREE),
        ({"A": (0, 0), "B": (27, 2)}, ["ok", "warning"], OtherSample.WOULD_AGREE),
        ({"A": (0, 0), "B": (27, 2)}, ["warning", "ok"], OtherSample.DOUBTFUL),
        ({"A": (0, 0), "B": (27, 26)}, "ok", OtherSample.COULD_REVERSE),
        ({"A": (5, 26), "B": (0, 0)}, "ok", OtherSample.COULD_REVERSE),
        ({"A": (25, 2), "B": (0, 0)}, "ok", OtherSample.FAVOURS_ANOTHER),
        ({"A": (0, 0), "B": (27, np.nan)}, "ok", OtherSample.UNTESTED),
        ({"B": (0, 0), "C": (27, 2)}, "ok", OtherSample.UNTESTED),
    ],
)
def test_new_participants_say_whether_a_hierarchical_lead_would_hold(distances, status, expected):
    evidence = ranking({"A": (0, 0), "B": (29, 0.1)}, method="hierarchical")
    new = ranking(distances, "elpd_new_participant", "hierarchical", status=status)
    assert verdict_of(evidence, new).other_sample == expected


def test_failed_unscored_and_doubtful_models_are_told_apart():
    verdict = verdict_of(
        ranking({"A": (0, 0), "B": (30, 1)}, status=["ok", "warning"]),
        ranking({"C": NO_RESULT}, status="failed"),
        ranking({"D": NO_RESULT}, status="warning"),
    )
    assert (verdict.ranking.doubtful, verdict.failed, verdict.unscored) == (("B",), ("C",), ("D",))


def test_a_method_that_failed_throughout_does_not_lead():
    broken = ranking({"A": NO_RESULT}, method="hierarchical", status="failed")
    verdict = verdict_of(ranking({"A": (4, 1), "B": (0, 0)}, "bic", "mle"), broken)
    assert (verdict.winner, verdict.ranking.criterion, verdict.failed) == ("B", "bic", ())


def test_a_ranking_by_bic_is_never_called_hierarchical():
    no_evidence = ranking({"A": NO_RESULT, "B": NO_RESULT}, method="hierarchical", status="warning")
    assert verdict_of(no_evidence, ranking(A_CLEARLY, "bic", "hierarchical")).ranking.method == "mle"


@pytest.mark.parametrize("value", [-5, 5])
def test_the_winner_is_set_against_the_baseline(value):
    baseline = ranking({"A": (0, 0)}, "bic_vs_baseline").assign(value=value)
    assert verdict_of(ranking(A_CLEARLY), baseline).loses_to_baseline == (value < 0)


@pytest.mark.parametrize("chance", [0.6, 0.99])
def test_the_most_common_model_needs_a_high_protected_exceedance(chance):
    columns = {"model": ["A", "B"], "frequency": [0.3, 0.7], "protected_exceedance": [1 - chance, chance]}
    top = verdict_of(ranking(A_CLEARLY), selection=pd.DataFrame(columns).assign(task="igt")).most_common
    assert (top.model, top.is_decided) == ("B", chance > 0.95)


@pytest.mark.parametrize(("missed", "too_many"), [(0, False), (4, False), (5, True)])
def test_only_the_winners_free_play_decides_whether_it_reproduces_the_behaviour(missed, too_many):
    def shares(model, mode, outside):
        observed = np.where(np.arange(20) < outside, 0.5, 0.25)
        keys = {"task": "igt", "method": "individual", "model": model, "mode": mode}
        return pd.DataFrame(keys | {"observed": observed, "lower": 0.2, "upper": 0.3})

    parts = [
        shares("A", "simulated", missed),
        shares("A", "one step ahead", 20),
        shares("B", "simulated", 20),
    ]
    misses = verdict_of(ranking(A_CLEARLY), predictive=parts).misses
    assert (*misses, misses.too_many) == (missed, 20, too_many)


def test_a_verdict_is_worded_with_its_own_numbers():
    verdict = verdict_of(ranking({"A": (0, 0), "B": (3, 0.1)}, method="hierarchical"))
    assert str(fit_paragraph(verdict)) == (
        "On igt, A fits best. It leads B by 3.0 in log evidence (hierarchical fit; Monte Carlo error 0.10). "
        "That makes the data 20 times as probable (the Bayes factor). The evidence in this sample is strong."
    )


def test_a_gap_in_bic_is_worded_as_an_approximate_bayes_factor():
    text = str(fit_paragraph(verdict_of(ranking({"A": (4, 1), "B": (0, 0)}, "bic", "mle"))))
    assert "It leads A by 4.0 in BIC (maximum likelihood fit; standard error 1.0)" in text
    assert "7.4 times as probable (an approximate Bayes factor)" in text


@pytest.mark.parametrize(
    ("evidence", "bic", "expected"),
    [
        (A_CLEARLY, A_CLEARLY, Agreement.AGREE),
        (A_CLEARLY, B_CLEARLY, Agreement.DISAGREE),
        (A_CLEARLY, {"A": (98, 198), "B": (0, 0)}, Agreement.WITHIN_ERROR),
        ({"A": (0, 0), "B": (0.5, 0.1)}, B_CLEARLY, Agreement.WITHIN_ERROR),
        (A_CLEARLY, {"B": (0, 0), "C": (9, 1)}, Agreement.WITHIN_ERROR),
        # A third model that neither criterion can place does not reconcile them.
        (A_CLEARLY | {"C": (5, 9)}, B_CLEARLY | {"C": (5, 9)}, Agreement.DISAGREE),
    ],
)
def test_criteria_disagree_only_beyond_their_errors(evidence, bic, expected):
    (verdict,) = criteria_verdicts(study(comparison=[ranking(evidence), ranking(bic, "bic")]))
    assert verdict.agreement == expected
    assert ("disagree" in criteria_sentences(verdict)) == (expected == Agreement.DISAGREE)


def test_each_criterion_that_pays_for_complexity_has_one_say():
    rankings = [
        ranking(A_CLEARLY, "bic", "mle"),
        ranking(A_CLEARLY, "bic"),
        ranking(A_CLEARLY, "bic_vs_baseline"),
        ranking(B_CLEARLY, "sse"),
        ranking(A_CLEARLY),
    ]
    (verdict,) = criteria_verdicts(study(comparison=rankings))
    assert [(own.criterion, own.method) for own in verdict.rankings] == [
        ("bic", "mle"),
        ("log_evidence", "individual"),
    ]


def test_models_of_different_responses_are_never_rivals():
    timed = ranking({"C": (0, 0)}).assign(responses="choice, rt")
    other_task = ranking(A_CLEARLY, task="sgt")
    verdicts = fit_verdicts(study(comparison=[ranking(B_CLEARLY), timed, other_task]))
    assert [
        (verdict.scope, verdict.winner, verdict.ranking.beaten, verdict.unscored) for verdict in verdicts
    ] == [
        (Scope("igt", scoring="models of (choice)"), "B", ("A",), ()),
        (Scope("igt", scoring="models of (choice, rt)"), "C", (), ()),
        (Scope("sgt"), "A", ("B",), ()),
    ]


def participants(method, bic, log_evidence=None):
    """Rows for three people, from each model's values."""
    return [
        pd.DataFrame(
            {
                "participant": list("pqr"),
                "bic": bic[model],
                "log_evidence": (log_evidence or {}).get(model, np.nan),
            }
        ).assign(task="igt", method=method, model=model)
        for model in bic
    ]


def test_people_counted_by_bic_are_not_called_hierarchical_and_the_count_is_set_against_the_answer():
    bic = {"A": [10, 10, 0], "B": [5, 5, 90]}
    results = study(
        comparison=ranking(A_CLEARLY, method="hierarchical"), participants=participants("hierarchical", bic)
    )
    (rows,) = assigned_by(results)
    (verdict,) = people_verdicts(results)
    assert set(rows["method"]) == {"mle"}
    assert (verdict.criterion, verdict.commonest, verdict.n_best) == ("bic", ("B",), 2)
    assert verdict.differs_from_answer
    assert "The answer ranks A first" in people_sentences(verdict)


def test_people_are_counted_by_their_own_evidence_where_they_have_one():
    bic = {"A": [10, 10, 0], "B": [5, 5, 90]}
    evidence = {"A": [0, 0, 0], "B": [-1, -1, -1]}
    rows = [
        *participants("mle", bic),
        *participants("individual", bic, evidence),
        *participants("hierarchical", bic),
    ]
    (verdict,) = people_verdicts(
        study(comparison=ranking(A_CLEARLY, method="hierarchical"), participants=rows)
    )
    assert (verdict.criterion, verdict.commonest, verdict.n_best) == ("log_evidence", ("A",), 3)
    assert not verdict.differs_from_answer


def families(**columns):
    rules = {"role": ["utility", "utility", "choice", "choice"], "title": ["eu", "pu", "tdc", "tic"]}
    supports = {"individual": [0.4, 0.6, 0, 1], "hierarchical": [0, 1, 0, 1]}
    parts = [pd.DataFrame(rules | {"method": method, "support": own}) for method, own in supports.items()]
    defaults = {"crossed": True, "left_out": "", "best_left_out": ""}
    return pd.concat(parts, ignore_index=True).assign(**defaults | columns)


def test_rules_are_judged_by_each_method():
    verdicts = rule_verdicts(families())
    assert verdicts == {
        "individual": RuleVerdict(decided=("tic",), undecided=("utility",)),
        "hierarchical": RuleVerdict(decided=("pu", "tic")),
    }
    assert rule_sentences(Scope("igt"), verdicts) == (
        "On igt, assuming that everyone follows the same rules, the evidence favours pu and tic. But "
        "allowing that people differ in their rules, the evidence favours tic. The utility rule is undecided."
    )
    assert rule_verdicts(families(crossed=False))["hierarchical"].confounded


def test_no_method_gives_a_verdict_on_rules_if_the_best_model_is_in_no_family():
    verdicts = rule_verdicts(families(left_out="orl", best_left_out=[""] * 4 + ["orl"] * 4))
    assert set(verdicts.values()) == {RuleVerdict(outsider="orl")}


def brief(**tables):
    return {line.lead: line.text for line in in_brief(study(**tables))}


def test_the_brief_says_once_what_holds_on_every_task():
    clear = {"A": (0, 0), "B": (30, 2)}
    lines = brief(comparison=[ranking(clear), ranking(clear, task="sgt")])
    assert lines == {
        "Which model.": "A fits best of 2 models.",
        "How sure.": "The evidence is decisive (Bayes factor over 1,000 against B) in this sample.",
        "What to doubt.": "No check raised a doubt.",
    }


def test_the_brief_names_no_winner_where_there_is_none_and_says_where():
    close = ranking({"B": (0, 0), "A": (3, 4)}, task="sgt", status="warning")
    lines = brief(comparison=[ranking({"A": (0, 0), "B": (30, 2)}), close])
    assert lines["Which model."] == (
        "On igt, A fits best of 2 models. On sgt, B ranks first of 2 models, but there is no clear winner."
    )
    assert lines["How sure."].endswith("On sgt, the data do not tell B from A.")
    assert lines["What to doubt."] == "On sgt, a warning makes the ranking provisional."


def test_the_brief_does_not_speak_for_a_task_that_was_not_fitted():
    assert brief(comparison=ranking({"A": (0, 0), "B": (30, 2)}))["Which model."].startswith("On igt, A fits")
