"""What a result says when the numbers alone would mislead."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.evaluation.across_tasks.counterparts import agreement_table
from bayes_dl.evaluation.estimates.people import Flag
from bayes_dl.inference import fitting, options
from bayes_dl.report.sections.methods import methods_text

QUIET = {"seed": 1, "jobs": 1, "progress": False}


@pytest.fixture
def without_page(monkeypatch):
    """Drawing the report takes most of a small analysis's time."""
    monkeypatch.setattr("bayes_dl.report.render", lambda *arguments: {})


@pytest.mark.parametrize(
    ("truth", "values", "words"),
    [
        ("wsls", {"stay": 0.9, "shift": 0.9}, "no verdict, because the best model, wsls, is not"),
        (
            "pvl_decay",
            {"alpha": 0.3, "lambda": 1, "A": 0.8, "c": 0.7},
            "decay learning; this leaves out wsls",
        ),
    ],
)
def test_the_verdict_on_rules_never_passes_over_a_model(truth, values, words):
    trials = bdl.simulate(truth, "igt", parameters=values, n_participants=10, seed=0)
    fits = bdl.fit_models(trials, ["pvl_decay", "pvl_delta", "wsls"], method="individual", **QUIET)
    assert bdl.compare(fits).verdict.startswith(words)


def test_estimates_on_a_flat_likelihood_are_flagged_and_left_out_of_summaries(tmp_path, without_page):
    values = {"alpha": 0.5, "lambda": 1, "A": 0.8, "c": 0.7}
    frame = bdl.simulate("pvl_decay", ["igt", "sgt"], parameters=values, n_participants=6, seed=0).to_frame()
    frame.loc[frame["participant"] == "sim001", ["gain", "loss"]] = 0
    frame.loc[frame["participant"] == "sim002", "loss"] = 0
    found = bdl.analyze(bdl.read(frame, scale=1), out=tmp_path, models="pvl_decay", methods="mle", **QUIET)
    rows = found.tables["parameters"].query("task == 'igt'")
    flat = rows[rows["flag"] == Flag.UNDETERMINED].groupby("participant")["parameter"].agg(set)
    assert flat.to_dict() == {"sim001": set(values), "sim002": {"lambda"}}
    others = rows.query("parameter == 'lambda' and participant > 'sim002'")["estimate"]
    mean = found.paper_tables()["estimates"].loc[("igt", "pvl_decay"), ("lambda", "mean")]
    assert mean == pytest.approx(others.mean())
    assert agreement_table(found.tables["parameters"])["n_participants"].max() == 5
    fit = found.fits(task="igt", method="mle")["PU-DRI-TIC"]
    assert any(Flag.UNDETERMINED in note and "lambda for 2 participants" in note for note in fit.notes)
    printed = next(s for s in fit._sections() if isinstance(s, pd.DataFrame)).set_index("parameter")
    assert printed.loc["lambda", "mean"] == pytest.approx(others.mean())


def test_a_population_of_one_carries_a_warning(igt, fits):
    with pytest.warns(bdl.ResultWarning, match="cannot be estimated from 1 participant"):
        fit = bdl.fit(igt.select(participant="sim001"), fits["mle"].model, **QUIET)
    assert "cannot be estimated" in repr(fit) and fit.population["warning"].str.contains("cannot be").all()
    assert not fits["hierarchical"].warnings


def test_the_terminal_ends_with_the_answer_and_the_methods_give_sizes(tmp_path, igt, fits, without_page):
    frame = igt.to_frame().drop(columns="task")
    guesses = frame["participant"] == "sim002"
    frame.loc[guesses, "deck"] = np.resize(list("ABCD"), guesses.sum())
    asked = {"models": {"ours": fits["mle"].model}, "exclude": "sim001", "scale": 1, "formula": "~ group"}
    found = bdl.analyze(frame, out=tmp_path, **asked, **QUIET)
    assert any("better than chance" in text for text in found.warnings)
    tables, answer = repr(found).split("\n\nThe answer")
    assert answer.split("\n\n")[1].startswith("Which model. Only ours was fitted")
    assert "Estimates under ours (hierarchical fit)" in tables and " best" not in tables
    text = " ".join(paragraph.text for paragraph in methods_text(found._study))
    draws = found.fits(task="task", method="hierarchical")["ours"].tree["posterior"].sizes["draw"]
    assert text.startswith("We excluded 1 participant. We analysed 280 trials of 7 participants.")
    assert "By group, the sizes were 4 (even) and 3 (odd)." in text
    assert f"kept {draws:,} draws per chain, after " in text and "kept 2,000 draws per participant" in text


def test_without_nutpie_only_nuts_is_refused(igt, monkeypatch):
    for module in (fitting, options):
        monkeypatch.setattr(module, "find_spec", lambda name: None if name == "nutpie" else name)
    monkeypatch.setattr(fitting, "versions", fitting.versions.__wrapped__)
    with pytest.raises(bdl.InputError, match="NUTS needs nutpie"):
        bdl.fit(igt, "wsls", sampler="nuts", **QUIET)
    versions = bdl.fit(igt, "wsls", method="mle", **QUIET)._record.versions
    assert "pymc" in versions and "nutpie" not in versions


def test_each_model_recovers_its_own_population_or_that_of_its_fit(fits):
    task, own = bdl.get_task("igt", n_trials=20), fits["hierarchical"]

    def truths(models, **truth):
        found = bdl.recover(models, task, method="mle", n_participants=4, **truth, **QUIET)
        return found.estimates.set_index(["model", "parameter", "participant"])["true"].sort_index()

    wsls = {"stay": (0, 0), "shift": (1, 0)}
    given = truths(["wsls", "ev"], population={"wsls": wsls, "ev": dict.fromkeys("WAc", (0, 0))})
    low, high = bdl.get_model("wsls").parameters["shift"].range
    assert given["wsls", "shift"].tolist() == pytest.approx([low + (high - low) * 0.8413447] * 4)
    assert given["ev", "W"].tolist() == [0.5] * 4
    models, table = {"wsls": "wsls", "own": own.model}, own.population.set_index("parameter")
    by_hand = truths(models, population={"wsls": wsls, "own": {"A": table.loc["A", ["mu", "sigma"]]}})
    pd.testing.assert_series_equal(truths(models, population={"wsls": wsls, "own": own}), by_hand)
    pd.testing.assert_series_equal(truths(models | {"own": own}, population={"wsls": wsls}), by_hand)
    assert truths(fits["mle"]).tolist() == fits["mle"].parameters["estimate"].tolist()
    for population, words in (
        (wsls, "give the population for each"),
        ({"wsls": wsls}, "but none for own"),
        ({"wsls": own, "own": own}, "cannot give the population of wsls"),
        ({"wsls": wsls, "own": fits["mle"]}, "has no population"),
    ):
        with pytest.raises(bdl.InputError, match=words):
            truths(models, population=population)
