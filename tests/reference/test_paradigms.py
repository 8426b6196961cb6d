"""The models of choices beside gambling, against the log-likelihoods of their authors' Stan programs."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.reading import describe
from bayes_dl.modelling.card import built_in_cards

# These have tests of their own.
ELSEWHERE = ("gambling", "two_choice", "happiness", "prediction", "volatile")
NOT_IN_HBAYESDM = {"ts_daw", "wcs_floored", "alt_browning", "cgt_romeu", "dbdm_cumulative", "sdt"}
NAMES = [
    name
    for card in built_in_cards()
    if card.paradigm not in ELSEWHERE and not card.name.startswith("pstRT") and "hgf" not in card.name
    if card.name not in NOT_IN_HBAYESDM
    for name in (card.name, *card.aliases)
    if not name.endswith("_single")
]


@pytest.fixture(scope="module")
def reference(real):
    files = [real / "reference" / name for name in ("tasks_loglik.csv", "more_tasks_loglik.csv")]
    rows = pd.concat(pd.read_csv(file, dtype={"participant": str}) for file in files)
    return rows[~rows["model"].str.startswith(("rdt", "hgf"))]


@cache
def example(path, paradigm):
    return describe(path, paradigm=paradigm).trials


def test_every_reference_has_a_model(reference):
    assert sorted(NAMES) == sorted(reference["model"].unique())
    assert len(NAMES) == 51


@pytest.mark.parametrize("name", NAMES)
def test_log_likelihoods(real, reference, name):
    rows = reference[reference["model"] == name]
    model = bdl.get_model(name)
    values = rows.pivot(index="participant", columns="parameter", values="value")
    trials = example(real / "data/hbayesdm_examples" / rows["file"].iloc[0], model._definition.paradigm)
    found = model.loglik(trials.select(participant=list(values.index)), values.drop(columns="loglik"))
    assert set(found.index) == set(values.index)
    np.testing.assert_allclose(found, values["loglik"][found.index], rtol=1e-8)


@pytest.mark.parametrize(
    ("file", "paradigm"),
    {
        "alt": "aversive_learning",
        "cgt": "cambridge_gambling",
        "cra": "ambiguity",
        "dbdm": "described_gambles",
        "peer": "peer_influence",
        "ug": "ultimatum",
        "task2AFC": "detection",
    }.items(),
)
def test_the_example_files_raise_no_false_alarm(real, file, paradigm):
    trials = example(real / f"data/hbayesdm_examples/{file}_exampleData.txt", paradigm)
    alarms = [(issue.code, issue.participants) for issue in trials.issues if issue.severity != "note"]
    # In one file, a participant is a copy of another in every column.
    assert alarms == ([("identical_runs", ("1", "4"))] if file == "peer" else [])
