"""The models of choices beside gambling, against the log-likelihoods of their authors' Stan programs."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.api.reading import describe
from bayes_dl.modelling.card import built_in_cards

NOT_IN_HBAYESDM = {"ts_daw", "wcs_floored"}
NAMES = [
    name
    for card in built_in_cards()
    if card.paradigm not in ("gambling", "two_choice") and not card.name.startswith("pstRT")
    if card.name not in NOT_IN_HBAYESDM
    for name in (card.name, *card.aliases)
    if not name.endswith("_single")
]


@pytest.fixture(scope="module")
def reference(real):
    return pd.read_csv(real / "reference/tasks_loglik.csv", dtype={"participant": str})


def test_every_reference_has_a_model(reference):
    assert sorted(NAMES) == sorted(reference["model"].unique())
    assert len(NAMES) == 41


@pytest.mark.parametrize("name", NAMES)
def test_log_likelihoods(real, reference, name):
    rows, model = reference[reference["model"] == name], bdl.get_model(name)
    values = rows.pivot(index="participant", columns="parameter", values="value")
    path = real / "data/hbayesdm_examples" / rows["file"].iloc[0]
    trials = describe(path, paradigm=model._definition.paradigm).trials
    found = model.loglik(trials, values.drop(columns="loglik"))
    assert set(found.index) == set(values.index)
    np.testing.assert_allclose(found, values["loglik"][found.index], rtol=1e-8)
