"""The methods text says what this analysis did, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_dl as bdl
from bayes_dl.data.battery import Battery
from bayes_dl.report.sections.methods import methods_text


def text_of(study, **changes):
    return " ".join(paragraph.text for paragraph in methods_text(replace(study, **changes)))


@pytest.fixture(scope="module")
def frame():
    """Three simulated people with 40 trials each, in 4 blocks and 2 games."""
    trials = bdl.simulate("wsls", bdl.get_task("igt", n_trials=40), n_participants=3, seed=1).to_frame()
    return trials.assign(block=(trials["trial"] - 1) // 10, game=(trials["trial"] - 1) // 20)


def text_on(study, frame, **options):
    return text_of(study, battery=Battery((bdl.read(frame, scale=1, **options),)))


@pytest.mark.parametrize(
    ("sampler", "words"), [("marginal", "particle Gibbs"), ("nuts", "(Hoffman & Gelman, 2014) of nutpie")]
)
def test_it_names_the_hierarchical_sampler_and_the_formula(analysed, sampler, words):
    text = text_of(analysed, samplers={"hierarchical": sampler}, formula={"A": "~ age"}, simulated=False)
    assert words in text
    assert "covariates (A ~ age)" in text
    assert "of 6 participants" in text
    assert "sequential Monte Carlo" not in text


def test_missed_trials_are_not_counted_as_analysed(analysed, frame):
    whole = text_on(analysed, frame)
    assert "analysed 120 trials" in whole
    assert "missed" not in whole
    frame = frame.copy()
    frame.loc[[5, 6, 50], ["deck", "gain", "loss"]] = np.nan
    text = text_on(analysed, frame)
    assert "analysed 117 trials" in text
    assert "3 missed trials" in text


def test_learning_starts_afresh_where_the_named_column_changes(analysed, frame):
    assert "afresh" not in text_on(analysed, frame)
    assert "afresh in each block" in text_on(analysed, frame, columns={"afresh": "block"})
    by_game = text_on(analysed, frame, columns={"afresh": "game"})
    assert "had 2 parts, and learning started afresh in each part" in by_game
    assert "in each block" not in by_game


def test_a_task_without_amounts_has_no_sentence_on_payoffs(analysed):
    trials = bdl.simulate("wcs_sql", "card_sorting", n_participants=2, seed=1)
    assert "ayoffs were" in text_of(analysed)
    assert "ayoffs were" not in text_of(analysed, battery=Battery((trials,)))
