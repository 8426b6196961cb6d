"""The tables of a study: those of one fit, those that compare rivals, and those that need all of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_dl.data.battery import Battery
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, Issue, Severity, count, listing, merged
from bayes_dl.evaluation.across_tasks import generalization
from bayes_dl.evaluation.across_tasks.carry_over import (
    carry_over_issues,
    carry_over_summary,
    carry_over_table,
)
from bayes_dl.evaluation.across_tasks.counterparts import agreement_table, counterparts_table
from bayes_dl.evaluation.behaviour import By, describe_behaviour, splits_of
from bayes_dl.evaluation.criteria.comparison import comparison_table, sensitivity_table, unpredicted
from bayes_dl.evaluation.criteria.criterion import responses_noun
from bayes_dl.evaluation.criteria.families import families_table, selection_table
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.estimates.distributions import distributions_table
from bayes_dl.evaluation.estimates.effects import effects_table
from bayes_dl.evaluation.estimates.groups import groupings
from bayes_dl.evaluation.estimates.people import conditions_table, parameters_table, participants_table
from bayes_dl.evaluation.estimates.population import estimate_issues, population_table
from bayes_dl.evaluation.estimates.robustness import robustness_table
from bayes_dl.evaluation.prediction import check_predictions
from bayes_dl.evaluation.table_spec import Evaluation, Status, Tables, gather, row_issues, status_of
from bayes_dl.evaluation.tables import CHECKS, TABLES
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.task import UnknownSchedule

# Simulated runs per participant in a study's predictive checks.
PREDICTIVE_RUNS = 200


def together(parts: Iterable[Evaluation]) -> Evaluation:
    """Join the tables, and the issues, of several evaluations."""
    listed = list(parts)
    return Evaluation(gather(part.tables for part in listed), [i for part in listed for i in part.issues])


def evaluate_fit(
    record: FitRecord,
    label: str,
    *,
    targets: Sequence[Trials] = (),
    thorough: bool = False,
    covariates: Sequence[str] = (),
) -> Evaluation:
    """Give one fit's rows in every table but those that compare it with others, and all its issues.

    Args:
        targets: The other tasks that it is to predict.
        thorough: Whether to work out `g2_joint`.
        covariates: Those that the analysis uses besides the formulas'. The table of parameters shows them.
    """
    problem = record.problem
    own = together([_estimates(record, label, covariates), _predictive_checks(record, label)])
    place = {"task": problem.task, "method": record.method, "models": (label,)}
    placed = Evaluation(own.tables, [replace(issue, **place) for issue in (*record.issues, *own.issues)])  # type: ignore[arg-type]
    return together([placed, *(_transfer(record, label, target, thorough) for target in targets)])


def _transfer(record: FitRecord, label: str, target: Trials, thorough: bool) -> Evaluation:
    try:
        record.definition.runs(target)
    except InputError as error:
        # It lacks a column that the model needs, which is no reason to lose the rest of the study.
        pair = f"{record.problem.task} to {target.tasks[0]}"
        issue = Issue(
            "target_skipped", Severity.WARNING, f"Not predicted: {error}", task=pair, models=(label,)
        )
        return Evaluation({}, [issue])
    return generalization.generalization_of(record, label, target, generalization.REPEATS, thorough)


def _estimates(record: FitRecord, label: str, covariates: Sequence[str]) -> Evaluation:
    tables = {
        "participants": participants_table(record, label),
        "parameters": parameters_table(record, label, covariates),
        "conditions": conditions_table(record, label, covariates),
        "population": population_table(record, label),
        "effects": effects_table(record, label),
        "distributions": distributions_table(record, label),
    }
    issues = list(estimate_issues(record, tables["parameters"], tables["population"]))
    if record.problem.settings.joint:
        tables["carry_over"] = carry_over_table(record, label)
    for table in tables.values():
        if "fit_task" in table:
            # A joint fit's rows for one task must not be taken for those of the fit to that task alone.
            table.loc[table["task"] != table["fit_task"], "task"] += " (joint)"
    return Evaluation(tables, issues)


def _predictive_checks(record: FitRecord, label: str) -> Evaluation:
    problem = record.problem
    shared = {"task": problem.task, "method": record.method, "model": label, "issues": row_issues(record)}
    by: list[By] = [*groupings(problem), *splits_of(record.definition)]
    parts = []
    issues = []
    for task in problem.trials.tasks:
        trials = problem.trials.select(task=task)
        try:
            check, found = check_predictions(record, trials, runs=PREDICTIVE_RUNS, by=by, each_person=False)
        except InputError as error:
            # That a schedule is unknown is ordinary. Anything else that stops the check is not.
            severity = Severity.NOTE if isinstance(error, UnknownSchedule) else Severity.WARNING
            issues.append(Issue("not_predicted", severity, f"No predictive check on {task}: {error}"))
            continue
        issues += [
            replace(issue, severity=Severity.NOTE) for issue in found if issue.code == "schedule_unknown"
        ]
        for part, spec in CHECKS.items():
            if part in check:
                block = shared | check[part].to_dict("series") | {"played": task}
                parts.append({spec.name: spec.from_blocks([block])})
    return Evaluation(gather(parts), issues)


def compared(
    scores: Mapping[str, Scores], prior_count: float = 1.0, failures: Sequence[Issue] = ()
) -> Evaluation:
    """Compare fits of the same trials. Those that score different responses are ranked apart.

    The issues are those that matter for the leading criteria, and name their models.

    Args:
        prior_count: The Dirichlet prior count per model in random-effects selection.
        failures: The issues of rivals that gave no result, each with its model.
    """
    if not scores:
        return Evaluation({}, list(failures))
    # These tables share out probabilities, or pick a best model, among the models that are left.
    without = [
        replace(issue, text=f"Without {issue}", models=(), task=None, method=None, group=None)
        for issue in failures
    ]
    rivals: dict[str, dict[str, Scores]] = {}
    for label, fit in scores.items():
        rivals.setdefault(fit.responses, {})[label] = fit
    tables, issues = together(_ranked(own, prior_count, without) for own in rivals.values())
    if len(rivals) > 1:
        sets = "; ".join(f"{listing(own)} ({responses})" for responses, own in rivals.items())
        text = (
            f"Models that score different responses are ranked apart: {sets}. In Python, "
            'compare(fits, on="choices") sets them side by side on how well they predict the choices.'
        )
        issues.append(Issue("ranked_apart", Severity.NOTE, text))
    return Evaluation(tables, [*failures, *issues])


def _ranked(scores: Mapping[str, Scores], prior_count: float, without: Sequence[Issue]) -> Evaluation:
    tables = {
        "comparison": comparison_table(scores),
        "selection": selection_table(scores, prior_count, without),
        "families": families_table(scores, prior_count, without),
        "sensitivity": sensitivity_table(scores, without),
        "robustness": _robustness(scores, without),
    }
    return Evaluation(tables, _ranking_issues(scores))


def compared_on_choices(scores: Mapping[str, Scores]) -> Evaluation:
    """Set fits of any responses side by side, from their scores of the choices alone."""
    issues = [replace(issue, models=(label,)) for label, fit in scores.items() for issue in fit.issues]
    return Evaluation({"comparison": comparison_table(scores)}, [*issues, *_swayed(scores, "elpd_choices")])


def _swayed(scores: Mapping[str, Scores], criterion: str) -> Iterator[Issue]:
    if swayed := [label for label, fit in scores.items() if fit.issues_of(criterion)]:
        under = "every model" if len(swayed) == len(scores) > 1 else listing(swayed)
        noun = responses_noun(scores[swayed[0]].problem)
        text = (
            f"The leave-one-out score is somewhat too favourable for {under}, because some single {noun} "
            "sway the estimates. Do not rely on small differences in it. The evidence is not affected."
        )
        yield Issue("loo_too_favourable", Severity.WARNING, text)


def _ranking_issues(scores: Mapping[str, Scores]) -> list[Issue]:
    found = []
    for label, fit in scores.items():
        issues = list(fit.issues)
        for name, criterion in CRITERIA.items():
            # What is said of the others stays in their rows of the table.
            if fit.method in criterion.leads and not criterion.from_maxima:
                issues += fit.issues_of(name)
        found += [replace(issue, models=(label,)) for issue in issues]
    found += _swayed(scores, "elpd_loo")
    if lost := unpredicted(scores):
        text = (
            f"No model predicts better than chance for {count(len(lost), 'participant')}: "
            f"{listing(lost, 20)}. They count in the ranking, but their own estimates mean little."
        )
        found.append(Issue("at_chance", Severity.WARNING, text, tuple(lost)))
    return list(merged(found))


def _robustness(scores: Mapping[str, Scores], issues: Sequence[Issue]) -> pd.DataFrame:
    fits = {label: fit for label, fit in scores.items() if fit.method == "hierarchical"}
    doubtful = [
        label
        for label, fit in fits.items()
        if status_of([*fit.issues, *fit.issues_of("log_evidence")]) != Status.OK
    ]
    first = next(iter(scores.values()))
    return robustness_table(
        first.problem.task,
        first.responses,
        {label: fit.effects for label, fit in fits.items()},
        {label: fit.totals.get("log_evidence", np.nan) for label, fit in fits.items()},
        doubtful,
        issues,
    )


def completed(tables: Tables, issues: Sequence[Issue], battery: Battery) -> Evaluation:
    """Add to a study's gathered tables those that sum them up, and those that a folder always has.

    `issues` are those that `evaluate_fit` gave. Only what is newly found is returned.
    """
    found = {name: spec.empty() for name, spec in TABLES.items() if spec.always} | tables
    found["generalization_summary"] = generalization.summarise(found["generalization"])
    new_issues = generalization.tail_issues(found["generalization"])
    if "carry_over" in found:
        found["carry_over_summary"] = carry_over_summary(found["carry_over"])
        new_issues += carry_over_issues(found["carry_over"])
    fitted_apart = found["parameters"][found["parameters"]["joint"].eq(False)]
    found["agreement"] = agreement_table(fitted_apart, issues)
    found["counterparts"] = counterparts_table(fitted_apart, battery, issues)
    return Evaluation(
        {name: table for name, table in found.items() if len(table) or TABLES[name].always}, new_issues
    )


def behaviour_tables(
    trials: Trials,
    block: int | None = None,
    by: Sequence[By] = (),
    stated: Iterable[str] | None = None,
    *,
    times: bool = False,
) -> Evaluation:
    """Describe what people did on each task. `stated` names the good options, where a paradigm has such.

    With `times`, the response times are described even if the paradigm does not declare them.
    """
    found = (describe_behaviour(trials.select(task=task), block, by, stated, times) for task in trials.tasks)
    return together(Evaluation(tables, issues) for tables, issues in found)
