"""Formulas become the columns that a textbook would write by hand."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.data.formula import keeping, parse
from bayes_dl.data.terms import build_terms, check_reference, coding_issues, covariates_by_task, table_of

PARAMETERS = ["A", "c"]


@pytest.fixture(scope="module")
def frame(cohort):
    rows = cohort.to_frame()
    number = rows["participant"].str[3:].astype(int)
    pupil = 10 * number + np.random.default_rng(0).normal(size=len(rows))
    return rows.assign(
        condition=np.where(rows["trial"] % 4 == 0, "threat", "safe"),
        odour=np.array(["x", "y", "z"])[rows["trial"] % 3],
        pupil=pupil.mask(rows["trial"] == 7),
        drug=np.where((number <= 4) == (rows["task"] == "igt"), "placebo", "ldopa"),
    )


@pytest.fixture(scope="module")
def visits(frame):
    return bdl.read(frame, scale=1)


@pytest.fixture(scope="module")
def trials(visits):
    return visits.select(task="igt")


@pytest.mark.parametrize(
    "formula",
    [
        "~ age + age^2",
        "~ age + age**2",
        "~ age + I(age^2)",
        "~ age + {age**2}",
        "~ poly(age, 2)",
        "~ poly(`age`, 2)",
    ],
)
def test_every_way_to_write_a_square_gives_the_square(trials, formula):
    design, _ = build_terms(trials, PARAMETERS, formula)
    assert design.terms["A"] == [["age"], ["age", "age"]]
    age = trials.covariates["age"]
    squared = design.columns(["age", "age"], trials.covariates)[:, 0]
    np.testing.assert_allclose(squared, ((age - age.mean()) / age.std()) ** 2)
    assert list(design.contrasts(["age", "age"])) == ["age^2"]


def test_a_formula_that_is_cut_down_reads_as_its_remaining_terms():
    kept = keeping("~ poly(age, 2) * C(`my site`) + session", ["age", "my site"])
    assert parse(kept) == parse("~ poly(age, 2) * C(`my site`)")
    assert keeping({"A": "~ session", "c": "~ age"}, ["age"]) == {"A": "~ 1", "c": "~ age"}


def test_an_interaction_with_a_group_shifts_the_slope(trials):
    design, conditions = build_terms(trials, PARAMETERS, {"A": "~ condition * group"})
    assert [slope.name for slope in conditions.slopes] == ["A_by_condition"]
    assert design.terms == {"A": [["group"]], "A_by_condition": [["group"]]}


@pytest.mark.parametrize(("reference", "higher"), [(None, "threat"), ({"condition": "threat"}, "safe")])
def test_the_slope_of_two_conditions_is_their_difference(trials, reference, higher):
    _, conditions = build_terms(trials, PARAMETERS, "~ condition", reference=reference)
    table = table_of(trials, conditions.columns)
    expected = np.where(table["condition"] == higher, 0.5, -0.5)
    np.testing.assert_allclose(conditions.coded(table)["by_condition"], expected)
    assert conditions.slopes[0].label.startswith(f"condition[{higher} - ")


def test_contrasts_and_cells_agree_with_the_coded_trials(trials):
    _, conditions = build_terms(trials, PARAMETERS, {"A": "~ odour * condition"})
    table = table_of(trials, conditions.columns)
    slopes = np.random.default_rng(1).normal(size=5)
    coded = conditions.coded(table)
    shift = pd.Series(np.column_stack([coded[slope.column] for slope in conditions.slopes]) @ slopes)
    cells = shift.groupby([table["odour"], table["condition"]]).first()
    for cell in conditions.cells("A"):
        assert conditions.weights("A", cell) @ slopes == pytest.approx(
            cells[cell["odour"], cell["condition"]]
        )
    first, second = conditions.contrasts(["odour"])["odour[z - x]"]
    assert (first - second) @ slopes[:2] == pytest.approx(cells["z"].mean() - cells["x"].mean())
    assert slopes[1] == pytest.approx(cells["z"].mean() - cells[["x", "y"]].mean())


def test_a_number_is_centred_in_each_run_and_a_blink_keeps_its_trial(trials):
    terms = build_terms(trials, PARAMETERS, {"c": "~ pupil"})
    table = table_of(trials, ["pupil"])
    pupil = table["pupil"].to_numpy().reshape(8, 40)
    pooled_sd = np.sqrt(np.nanvar(pupil, axis=1, ddof=1).mean())
    expected = np.nan_to_num((pupil - np.nanmean(pupil, axis=1, keepdims=True)) / pooled_sd)
    np.testing.assert_allclose(terms.conditions.coded(table)["by_pupil"], expected.ravel(), atol=1e-12)
    (filled,) = [issue for issue in coding_issues(terms, trials) if issue.code == "empty_cells_filled"]
    assert filled.participants == trials.participants


def test_a_covariate_may_change_between_visits(visits):
    design, conditions = build_terms(visits, PARAMETERS, "~ drug")
    first, second = covariates_by_task(visits, design)
    assert not conditions and design.by_visit == ["drug"]
    assert list(first["drug"]) == ["placebo"] * 4 + ["ldopa"] * 4 == list(second["drug"])[::-1]


def test_visits_are_set_against_the_stated_one(visits):
    terms = build_terms(visits, PARAMETERS, "~ session", reference={"session": "sgt"})
    check_reference({"session": "sgt"}, [terms])
    stated = terms.design.with_tasks(visits.tasks).contrasts(["task"])
    usual = build_terms(visits, PARAMETERS, "~ session").design.with_tasks(visits.tasks).contrasts(["task"])
    np.testing.assert_array_equal(stated["task[igt - sgt]"], usual["task[sgt - igt]"][::-1])


@pytest.mark.parametrize(
    ("formula", "change", "cause"),
    [
        ("~ age^2", {}, r"needs age too. Write poly\(age, 2\)"),
        ("~ gain", {}, "the trial's own outcome"),
        ("~ deck", {}, "the trial's own choice"),
        ("~ condition + twin", {"twin": lambda rows: rows["condition"] == "safe"}, "duplicates 'condition'"),
        ("~ age", {"age": lambda rows: rows["age"].mask(rows.index == 3, 99)}, r"only 1 of 8 .*sim001"),
        ("~ C(trial)", {}, "40 labels"),
    ],
)
@pytest.mark.filterwarnings("ignore:.age. changes within participant")
def test_terms_that_cannot_mean_what_they_seem_to_are_refused(frame, formula, change, cause):
    trials = bdl.read(frame.query("task == 'igt'").assign(**change), scale=1)
    with pytest.raises(bdl.InputError, match=cause):
        build_terms(trials, PARAMETERS, formula)
