"""The search's own pieces: the cheap evidence, the choice among models, and who is set aside."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import quadrature

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.discovery.climbing import Candidate, simplest_of_best
from bayes_dl.discovery.library import Library, Part, name_of
from bayes_dl.discovery.people import people_set_aside
from bayes_dl.discovery.screening import CAREFUL, QUICK, Guess, ScreeningJob, screen
from bayes_dl.inference.seeds import stream


def test_the_evidence_is_near_that_of_quadrature(igt, exact):
    definition = quadrature.one_parameter_model()._definition
    job = ScreeningJob(definition, definition.runs(igt), Guess.of_prior(definition, 8), (QUICK, CAREFUL), 1)
    # Laplace's approximation is at its worst with so few people.
    assert screen(job).log_evidence == pytest.approx(exact.log_evidence, abs=0.5)


def candidate(parts, scores):
    screening = SimpleNamespace(scores=scores, log_evidence=scores.sum())
    return Candidate(tuple(map(Part.of, parts)), None, screening, CAREFUL, 0)


@pytest.mark.parametrize(
    ("gains", "keeps_simple"),
    [
        ([0.1] * 20, True),  # Everyone gains, but the Bayes factor is only 7.
        ([20.0] + [0.0] * 19, True),  # The Bayes factor is huge, but one person makes it.
        ([0.0, 1.0] * 10, False),
        ([200.0] + [2.0] * 19, False),  # One more huge gain must not hide what everyone shows.
    ],
)
def test_the_simpler_model_is_kept_unless_the_other_is_clearly_better(gains, keeps_simple):
    scores = -np.arange(50.0, 70.0)
    simple = candidate(["DEL"], scores)
    larger = candidate(["DEL", "LAPSE"], scores + gains)
    picked = simplest_of_best({each: each.log_evidence for each in (larger, simple)})
    assert (picked is simple) == keeps_simple


def test_a_part_is_measured_against_its_absence_a_rival_or_with_those_that_need_it():
    parts = {name: Part.of(name) for name in ("LINEAR", "DEL", "DRI", "TIC", "HABIT", "SURPRISE", "CHAIN")}
    recipe = tuple(parts[name] for name in ("LINEAR", "DEL", "TIC", "SURPRISE", "CHAIN"))
    library = Library(list(parts.values()), [], recipe, "")
    lacking = {part.name: list(map(name_of, library.lacking(recipe, part))) for part in recipe}
    assert lacking["CHAIN"] == ["LINEAR-DEL-TIC-SURPRISE"]
    assert lacking["DEL"] == ["LINEAR-DRI-TIC-SURPRISE-CHAIN"]
    assert lacking["SURPRISE"] == ["LINEAR-DEL-TIC"]


@pytest.mark.filterwarnings("ignore:Some runs are identical")
def test_the_seed_picks_by_id_and_duplicates_stay_together():
    population = {"stay": (0, 0.3), "shift": (0, 0.3)}
    frame = bdl.simulate("wsls", "igt", population=population, n_participants=30, seed=0).to_frame()
    people = sorted(frame["participant"].unique())
    expected = {people[i] for i in stream(1, "set aside").permutation(30)[:10]}
    assert set(people_set_aside(runs_of(bdl.read(frame)), 1 / 3, 1)) == expected

    twins = frame.assign(participant="twin of " + frame["participant"])
    runs = runs_of(bdl.read(pd.concat([twins, frame])))
    assert set(people_set_aside(runs, 1 / 3, 1)) == expected | {f"twin of {name}" for name in expected}
    assert "sim003" in people_set_aside(runs, [f"twin of {name}" for name in people[:5]], 1)
