from dataclasses import asdict, replace

import pytest

import bayes_dl as bdl
from bayes_dl.errors import merged, notes_of, warnings_of

NOTE = bdl.Issue("scale", "note", "Amounts are points.")
UNSETTLED = bdl.Issue("not_converged", "serious", "Not converged.", ["p1"], task="igt")


def test_a_finding_that_models_share_is_said_once_and_before_lesser_ones():
    shared = [replace(UNSETTLED, models=[name]) for name in ("ev", "vpp", "ev")]
    elsewhere = replace(UNSETTLED, task="sgt", models=["ev"])
    issues = [NOTE, *shared, elsewhere]
    assert merged(issues) == (replace(UNSETTLED, models=["ev", "vpp"]), elsewhere, NOTE)
    assert warnings_of(issues) == ("igt: ev, vpp: Not converged.", "sgt: ev: Not converged.")
    assert notes_of(issues) == ("Amounts are points.",)


def test_an_issue_comes_back_from_its_fields_and_a_mistyped_severity_is_refused():
    assert bdl.Issue.from_json(asdict(UNSETTLED)) == UNSETTLED
    with pytest.raises(bdl.InputError, match="Did you mean 'warning'"):
        bdl.Issue("odd", "warn", "Odd.")
