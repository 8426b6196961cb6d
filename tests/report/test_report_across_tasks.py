"""What the report decides about generalization and carry-over, on tables whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from made_up import ranking, study

from bayes_dl.report.verdicts.across_tasks import Knowing, carry_over_verdicts, generalization_verdicts
from bayes_dl.report.verdicts.effects import effects_verdicts
from bayes_dl.report.verdicts.fit import Agreement
from bayes_dl.report.wording.across_tasks import (
    carry_over_paragraph,
    fit_against_generalization,
    generalization_paragraphs,
)

PAIR = {"source": "igt", "target": "sgt", "method": "mle"}


def verdict_of(g2, msd, g2_others=np.nan):
    """A fits igt clearly best. In sgt, people choose the two options 60% and 40% of the time."""
    people = pd.DataFrame(g2).reset_index(names="participant").melt("participant", None, "model", "g2")
    curves = [
        pd.DataFrame(PAIR | {"model": model, "series": ["A", "B"], "observed": [0.6, 0.4]}) for model in msd
    ]
    results = study(
        generalization=people.assign(**PAIR, g2_others=g2_others, seen_in_source=True),
        simulation=pd.DataFrame(PAIR | {"model": list(msd), "msd": list(msd.values()), "msd_se": 1.0}),
        curves=curves,
        comparison=ranking({"A": (0, 0), "B": (9, 1)}, "bic", "mle"),
    )
    (verdict,) = generalization_verdicts(results)
    return verdict


def test_the_median_leads_although_one_person_ruins_the_mean():
    verdict = verdict_of({"A": [10] * 11 + [-1e6], "B": [2] * 12}, {"A": 64, "B": 25})
    short = verdict.short_term
    assert (short.winner, short.beaten, short.median, short.n_above_chance) == ("A", ("B",), 10, 11)
    assert short.beats_chance
    assert (verdict.long_term.winner, verdict.long_term.beaten) == ("B", ("A",))
    assert verdict.long_term.chance == pytest.approx(10**2)
    assert [str(paragraph) for paragraph in generalization_paragraphs(verdict)] == [
        "From igt to sgt, short term. A predicts each next choice best, and beats chance for 11 of 12 "
        "participants (median G² 10.0, where 0 is chance; maximum likelihood fit). It beats each other model "
        "for most participants (paired sign tests).",
        "From igt to sgt, long term. Playing alone, B comes nearest to people's choices: about 5.0 "
        "percentage points off (MSD 25.0). Random choice has an MSD of 100.0. A follows with 64.0; whether "
        "that order would hold in another sample is not tested.",
    ]


def test_weak_predictions_beat_neither_chance_nor_their_rivals():
    verdict = verdict_of({"A": [3, 3, 3, -1, -1], "B": [1] * 5}, {"A": 120, "B": 121})
    assert not verdict.short_term.beats_chance
    assert verdict.short_term.close_rivals == verdict.long_term.close_rivals == ("B",)
    assert "no model does better" in generalization_paragraphs(verdict)[1].text


@pytest.mark.parametrize(
    ("g2_of_b", "msd_of_b", "expected"),
    [
        ([1] * 9, 30, Agreement.AGREE),
        ([9] * 9, 30, Agreement.DISAGREE),
        ([1] * 9, 10, Agreement.DISAGREE),
        ([9] * 5 + [1] * 4, 30, Agreement.WITHIN_ERROR),
        ([1] * 9, 19, Agreement.WITHIN_ERROR),
    ],
)
def test_fit_and_generalization_disagree_only_beyond_their_errors(g2_of_b, msd_of_b, expected):
    verdict = verdict_of({"A": [5] * 9, "B": g2_of_b}, {"A": 20, "B": msd_of_b})
    assert verdict.agreement == expected
    assert ("generalization disagree" in fit_against_generalization(verdict)) == (
        expected == Agreement.DISAGREE
    )


@pytest.mark.parametrize(
    ("better", "knowing"), [(18, Knowing.HELPS), (12, Knowing.NOT_SHOWN), (2, Knowing.HARMS)]
)
def test_beating_chance_is_not_personal_unless_it_beats_other_people(better, knowing):
    own = np.where(np.arange(20) < better, 11.0, 9.0)
    verdict = verdict_of({"A": own}, {"A": 1}, g2_others=10.0)
    assert verdict.short_term.beats_chance
    assert verdict.short_term.personal["A"][:4] == (knowing, 10, better, 20)
    assert f"do better for {better} of 20" in generalization_paragraphs(verdict)[0].text


def test_a_joint_fits_correlations_between_tasks_are_what_carries_over():
    mean = np.array([0.1, 0.6, -0.5])
    rows = pd.DataFrame(
        {"parameter": ["A", "lambda", "c"], "mean": mean, "lower": mean - 0.3, "upper": mean + 0.3}
    )
    # A task's name may hold anything.
    tasks = {"first": "a, b", "second": "c]", "between_tasks": True}
    results = study(
        comparison=ranking({"A": (0, 0), "B": (9, 0.1)}, method="hierarchical", task="igt+sgt"),
        effects=rows.assign(task="igt+sgt", method="hierarchical", model="A", kind="correlation", **tasks),
    )
    (verdict,) = carry_over_verdicts(results)
    assert (verdict.carried, verdict.reversed, verdict.not_shown) == (["lambda"], ["c"], ["A"])
    assert (verdict.tasks, verdict.joint) == (("a, b", "c]"), True)
    assert "loss aversion (lambda), 0.60 [0.30, 0.90]" in carry_over_paragraph(results, verdict).text
    assert not effects_verdicts(results)


def test_without_a_joint_fit_the_winners_separate_estimates_are_used():
    rows = pd.DataFrame(
        {"model": ["B", "A"], "pearson": [0.9, 0.1], "lower": [0.8, -0.2], "upper": [0.95, 0.4]}
    )
    agreement = rows.assign(method="individual", parameter="c", first="igt", second="sgt")
    (verdict,) = carry_over_verdicts(
        study(comparison=ranking({"A": (0, 0), "B": (9, 1)}), agreement=agreement)
    )
    assert (verdict.model, verdict.joint, verdict.not_shown) == ("A", False, ["c"])
