"""What format 2 kept as text and under string keys comes back typed.

The files hold fits of simulated data, made by version 0.2. They stand for users' own: never rewrite them.
"""

import json
from pathlib import Path

import pytest

import bayes_dl as bdl
from bayes_dl.evaluation.criteria import thorough
from bayes_dl.inference import migrations

FOLDER = Path(__file__).with_name("format_2")
RELEASED = Path(__file__).parents[1] / "api"


def codes(issues):
    return [issue.code for issue in issues]


def test_the_costly_analyses_come_back_and_are_not_run_again(tmp_path, monkeypatch):
    monkeypatch.setattr(thorough, "solve", lambda *_, **__: pytest.fail("fitted again"))
    recorded = json.loads((FOLDER / "thorough.json").read_text())
    old = bdl.load(FOLDER / "thorough.nc")
    old.save(tmp_path / "again.nc")
    for fit in (old, bdl.load(tmp_path / "again.nc")):
        refits = fit._record.thorough.refits
        assert [refit.width for refit in refits] == [0.5, 2]
        assert [(e.parameter, e.term) for e in refits[0].effects] == [("stay", "group[c@2.0 - a on b]")]
        found = bdl.compare(fit, thorough=True, jobs=1, progress=False)
        criteria = found.table.set_index("criterion")["value"].dropna().to_dict()
        assert criteria == pytest.approx(recorded["criteria"])
        assert found.sensitivity["log_evidence"].tolist() == pytest.approx(recorded["sensitivity"])
        assert found.robustness["bayes_factor"].tolist() == pytest.approx(recorded["robustness"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_warning_becomes_an_issue_with_its_code(version):
    record = bdl.load(RELEASED / f"format_{version}/hierarchical.nc")._record
    assert codes(record.issues) == ["not_converged"] and not record.converged
    assert codes(record.issues_of("sim001")) == ["participant_not_converged"]


def test_a_participant_who_failed_is_still_known():
    record = bdl.load(FOLDER / "failed.nc")._record
    assert codes(record.issues) == ["no_result"]
    assert [(issue.code, issue.participants) for issue in record.person_issues] == [
        ("participant_failed", ("sim001",))
    ]


def test_maxima_outside_a_parameters_bounds_are_called_wrong():
    fit = bdl.load(FOLDER / "negative_rho.nc")
    assert "stale_maxima" in codes(fit.issues) and fit._record.theta.min() < 0
    assert "stale_maxima" not in codes(bdl.load(RELEASED / "format_1/mle.nc").issues)


def test_the_one_warning_of_a_mixtures_score_is_split_by_what_it_is_about():
    text = (
        "Not converged: do not report this fit yet. The evidence is imprecise, and may be further off. "
        "The score for predicting a new person is too favourable."
    )
    stored = {"log_evidence": -9.0, "mcse": 0.6, "elpd": [-4.0, -3.0], "elpd_mcse": 0.1, "warning": text}
    score = migrations._score(stored)
    parts = [score["fit_issues"], score["log_evidence"]["issues"], score["elpd"]["issues"]]
    assert [issue["code"] for (issue,) in parts] == [
        "not_converged",
        "evidence_imprecise",
        "elpd_high_pareto_k",
    ]
    assert " ".join(issue["text"] for (issue,) in parts) == text
