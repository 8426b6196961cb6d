"""Criteria and tables are declared once, and everything else follows from the declaration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import quadrature
from scipy import stats

import bayes_dl as bdl
from bayes_dl.api.fits import Fit
from bayes_dl.data.battery import Battery
from bayes_dl.errors import Issue
from bayes_dl.evaluation.across_tasks.counterparts import agreement_table
from bayes_dl.evaluation.criteria.criterion import Criterion, Score, Term
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.scores import score
from bayes_dl.evaluation.estimates.population import range_issues
from bayes_dl.evaluation.study import compared, completed, evaluate_fit
from bayes_dl.evaluation.table_spec import Column, gather
from bayes_dl.evaluation.tables import TABLES, failed_tables

QUIET = {"seed": 1, "jobs": 1, "progress": False}
FAILURE = Issue("fit_failed", "error", "failed: ValueError: no reason", models=("lost",))
HANNAN_QUINN = Criterion(
    name="hqc",
    words="Hannan-Quinn criterion",
    better="lower",
    compute=lambda fit: Score(-2 * fit.max_loglik + 2 * fit.n_parameters * np.log(np.log(fit.n_responses))),
    glossary=Term(
        "Hannan-Quinn criterion", "Hannan-Quinn criterion", "Its charge grows slowly with the data."
    ),
    methods_text="the criterion of Hannan and Quinn",
    from_maxima=True,
)


def read(folder, name):
    return pd.read_csv(folder / f"{name}.csv", encoding="utf-8-sig")


def test_a_criterion_is_added_in_one_place(igt, fits, tmp_path, monkeypatch):
    monkeypatch.setitem(CRITERIA, "hqc", HANNAN_QUINN)
    bdl.analyze(igt, out=tmp_path, models=["wsls", "pvl_delta"], methods="mle", **QUIET)
    rows = read(tmp_path, "comparison").query("criterion == 'hqc'").set_index("model")
    maxima = read(tmp_path, "participants").groupby("model")["max_loglik"].sum()
    expected = -2 * maxima + 2 * 8 * pd.Series({"wsls": 2, "pvl_delta": 4}) * np.log(np.log(40))
    assert rows["value"].to_dict() == pytest.approx(expected.to_dict())
    assert rows["rank"].to_dict() == expected.rank().to_dict()
    assert rows["wins"].sum() == 8
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for words in (HANNAN_QUINN.words, HANNAN_QUINN.methods_text, HANNAN_QUINN.glossary.meaning):
        assert words in page
    assert "hqc" in set(
        failed_tables(fits["mle"]._record.problem, "lost", (), FAILURE)["comparison"]["criterion"]
    )


def test_a_criterion_applies_only_to_the_methods_and_responses_that_it_names(fits, monkeypatch):
    monkeypatch.setitem(CRITERIA, "hqc", replace(HANNAN_QUINN, methods=("individual",)))
    monkeypatch.setitem(CRITERIA, "timed", replace(HANNAN_QUINN, name="timed", responses=("diffusion",)))
    found = {method: score(fits[method]._record).criteria for method in ("mle", "individual")}
    assert "hqc" in found["individual"]
    assert "hqc" not in found["mle"]
    assert "timed" not in found["individual"]


def test_a_column_is_added_in_one_place(igt, fits, tmp_path, monkeypatch):
    spec = TABLES["participants"]
    per_trial = Column(
        "loglik_per_trial", "The mean log-likelihood.", lambda fit: fit.max_loglik / fit.n_trials
    )
    monkeypatch.setitem(vars(spec), "columns", (*spec.columns, per_trial))
    bdl.analyze(igt, out=tmp_path, models="wsls", methods="mle", **QUIET)
    for table in (read(tmp_path, "participants"), fits["mle"].participants):
        np.testing.assert_allclose(table["loglik_per_trial"], table["max_loglik"] / 40)
    failed = failed_tables(fits["mle"]._record.problem, "lost", (), FAILURE)["participants"]
    assert failed["loglik_per_trial"].isna().all()


@pytest.fixture(scope="module")
def study(cohort, tmp_path_factory):
    """An analysis by group, of a file that also holds what identifies people."""
    frame = cohort.to_frame()
    frame["full_name"] = "Secret Name " + frame["participant"]
    frame["born"] = "1971-02-1" + frame["participant"].str[-1]
    out = tmp_path_factory.mktemp("study")
    trials = bdl.read(frame, scale=1)
    return bdl.analyze(trials, out=out, models=["wsls", "pvl_delta"], methods="mle", by="group", **QUIET)


@pytest.mark.slow
def test_a_folder_holds_the_declared_columns_and_no_others(study):
    assert {"agreement", "generalization_summary", "predictive", "curves"} <= set(study.tables)
    for name in study.tables:
        undeclared = set(read(study.folder, name)).difference(TABLES[name].names)
        assert undeclared <= {"group", "covariate_group"}, name
    for name, spec in TABLES.items():
        assert (study.folder / f"{name}.csv").exists() or not spec.always


@pytest.mark.slow
def test_no_table_holds_a_column_that_the_analysis_did_not_use(study):
    for path in [*study.folder.glob("*.csv"), *study.folder.glob("tables/*"), study.folder / "report.html"]:
        text = path.read_text(encoding="utf-8-sig")
        assert "Secret Name" not in text, path.name
        assert "1971-02" not in text, path.name
    assert set(study.tables["parameters"]["covariate_group"]) == {"odd", "even"}
    regressors = study.fits(task="igt", method="mle", group="odd")["wsls"].regressors()
    assert not {"full_name", "born", "age"} & set(regressors)


def test_a_failed_fit_has_rows_wherever_a_finished_one_has_results(fits, cohort):
    record = fits["hierarchical"]._record
    targets = [cohort.select(task="sgt")]
    failed = failed_tables(record.problem, "lost", targets, FAILURE)
    assert {name for name, spec in TABLES.items() if spec.always} <= set(failed)
    for name, rows in failed.items():
        assert list(rows) == TABLES[name].names
        assert set(rows["status"]) == {"failed"}
        assert set(rows["warning"]) == {FAILURE.text}
    usual = compared({"kept": score(record)}).tables["comparison"]
    assert list(failed["comparison"]["criterion"]) == list(usual["criterion"])

    tables = gather([evaluate_fit(record, "kept", targets=targets).tables, failed])
    summary = completed(tables, (), Battery((cohort,))).tables["generalization_summary"]
    assert summary.set_index("model")["status"].to_dict() == {"kept": "ok", "lost": "failed"}


def test_tables_that_share_out_probability_say_which_rival_is_missing(fits):
    scores = dict.fromkeys(["a", "b"], score(fits["individual"]._record))
    tables, issues = compared(scores, failures=[FAILURE])
    assert FAILURE in issues
    assert set(tables["selection"]["warning"]) == {"Without lost: failed: ValueError: no reason"}
    assert set(tables["selection"]["status"]) == {"warning"}


def test_the_error_of_a_difference_says_what_it_is_over(fits):
    table = bdl.compare({"a": fits["hierarchical"], "b": fits["hierarchical"]}, jobs=1).table
    kinds = table.groupby("criterion")["delta_se_kind"].agg(set)
    assert kinds.pop("log_evidence") == {"monte carlo"}
    assert all(kind == {"participants"} for kind in kinds)


def test_an_agreement_repeats_the_issues_of_its_own_two_fits_only(fits):
    one = fits["mle"].parameters.assign(model="m")
    parameters = pd.concat([one.assign(task=task) for task in "abc"])
    doubt = Issue("not_converged", "serious", "Not converged.", task="c", method="mle", models=("m",))
    of_a_rival = replace(doubt, task="a", models=("other",))
    table = agreement_table(parameters, [doubt, of_a_rival]).set_index(["first", "second"])
    assert table["warning"].to_dict() == {("a", "b"): "", ("a", "c"): doubt.text, ("b", "c"): doubt.text}


def with_population(fit, median, ends=(0, 1)):
    """The one-parameter fit, as if its population were narrow and had this median."""
    record = fit._record
    model = bdl.get_model("PU-DEL-TIC", priors=quadrature.FIXED | {"A": {"range": ends}})
    mu = stats.norm.ppf(np.interp(median, ends, [0, 1]))
    phi = np.array([mu, np.log(0.2)])[:, None, None] + 1e-9 * record.phi
    return Fit(replace(record, problem=replace(record.problem, definition=model._definition), phi=phi))


@pytest.mark.parametrize(
    ("median", "ends", "side"),
    [(0.993, (0, 1), "upper"), (0.9, (0, 1), ""), (0.505, (0.5, 1), "lower"), (0.01, (0, 1), "")],
)
def test_a_population_that_presses_against_a_bound_is_said_with_the_estimates(fits, median, ends, side):
    fit = with_population(fits["hierarchical"], median, ends)
    row = fit.population.iloc[0]
    assert row["pressed_bound"] == side
    assert row["status"] == ("warning" if side else "ok")
    issues = range_issues(fit.population)
    assert [issue.code for issue in issues] == (["presses_bound"] if side else [])
    for issue in issues:
        assert issue.text == row["warning"]
        assert issue.text in " ".join(repr(fit).split())


def test_effects_say_what_they_are_of_whatever_the_levels_are_called(cohort):
    frame = cohort.to_frame().replace({"group": {"odd": "b - c", "even": "a]"}})
    trials = bdl.read(frame, scale=1)
    fit = bdl.fit(trials, quadrature.one_parameter_model(), formula="~ group", joint="correlated", **QUIET)
    effects = fit.effects
    contrast = effects.query("kind == 'contrast' and covariate == 'group'").squeeze()
    levels = effects.query("kind == 'level' and covariate == 'group'").set_index("level")["mean"]
    assert contrast["mean"] == pytest.approx(levels[contrast["level"]] - levels[contrast["reference"]])
    correlation = effects.query("kind == 'correlation'").squeeze()
    assert correlation[["first", "second", "between_tasks"]].tolist() == ["igt", "sgt", True]

    population = evaluate_fit(fit._record, "m").tables["population"]
    assert list(population["task"]) == ["igt (joint)", "sgt (joint)"]
    assert population["joint"].all()
    assert set(population["fit_task"]) == {"igt+sgt"}

    draws = fit.to_frame(draws=8).query("variable == 'group_median'")
    assert {"group[b - c]", "group[a]]"} <= set(draws["term"])


def test_the_draws_of_a_maximum_likelihood_fit_are_its_maxima(fits):
    table = fits["mle"].to_frame()
    assert table["value"].tolist() == fits["mle"].parameters["estimate"].tolist()
    assert set(table["draw"]) == {1}
