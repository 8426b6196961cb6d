"""One fit of an analysis, from its problem to its rows in every table. This is what workers run."""

from dataclasses import dataclass

import pandas as pd

from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError
from bayes_dl.evaluation.across_tasks import generalization
from bayes_dl.evaluation.across_tasks.carry_over import carry_over_table
from bayes_dl.evaluation.criteria.scores import CRITERIA, Scores, score
from bayes_dl.evaluation.criteria.thorough import EXTRAS, add_extras
from bayes_dl.evaluation.estimates import summaries
from bayes_dl.evaluation.estimates.distributions import distributions_table
from bayes_dl.evaluation.estimates.effects import effects_table
from bayes_dl.evaluation.estimates.groups import groupings
from bayes_dl.evaluation.prediction import predictive_check
from bayes_dl.evaluation.study import Tables, gather
from bayes_dl.inference.fitting import HERE, attempt, failure
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.workers import Workers

PREDICTIVE_RUNS = 200

type Place = tuple[str | None, str, str]


@dataclass(frozen=True, eq=False)
class Job:
    """`saved` is a finished fit of the same problem, and `maxima` those of its maximum-likelihood twin."""

    label: str
    group: str | None
    problem: Problem
    targets: tuple[Trials, ...]
    thorough: bool
    saved: FitRecord | None = None
    maxima: pd.Series | None = None

    @property
    def place(self) -> Place:
        """Group, task and method. Jobs of the same place are compared with each other."""
        return self.group, self.problem.task, self.problem.settings.method


@dataclass(frozen=True, eq=False)
class JobResult:
    """`record` is set only if there is something new to save. `draws` is per chain."""

    tables: Tables
    record: FitRecord | None = None
    scores: Scores | None = None
    maxima: pd.Series | None = None
    failure: str = ""
    notes: tuple[str, ...] = ()
    draws: int | None = None


def run_job(job: Job, workers: Workers = HERE, report: Report = silent) -> JobResult:
    record = job.saved or attempt(job.problem, workers, report, job.maxima)
    if isinstance(record, str):
        return JobResult(_failed(job, record), failure=record)
    try:
        record = add_extras(record, EXTRAS if job.thorough else ())
        tables, scores = _tables(job, record), score(record)
    except Exception as error:
        # The fit itself is sound, so it is still saved.
        return JobResult(_failed(job, failure(error)), record, failure=failure(error))
    notes = summaries.notes(
        record, tables["parameters"], tables.get("population", pd.DataFrame(columns=["parameter", "flag"]))
    )
    new, maxima = None if record is job.saved else record, record.people["max_loglik"]
    return JobResult(tables, new, scores, maxima, notes=notes, draws=record.theta.shape[2])


def _tables(job: Job, record: FitRecord) -> Tables:
    own = {
        "participants": summaries.participants_table(record, job.label),
        "parameters": summaries.parameters_table(record, job.label),
        "population": summaries.population_table(record, job.label),
        "effects": effects_table(record, job.label),
        "distributions": distributions_table(record, job.label),
    }
    if record.problem.settings.joint:
        own["carry_over"] = carry_over_table(record, job.label)
    if record.problem.population.copies > 1:
        # These rows are by task, and must not be taken for those of the fit to that task alone.
        for name in ("parameters", "population", "distributions"):
            own[name].loc[own[name]["task"] != record.problem.task, "task"] += " (joint)"
    parts = [
        own,
        *(
            generalization.generalize(record, job.label, t, generalization.REPEATS, job.thorough)
            for t in job.targets
        ),
    ]
    by = groupings(record.problem)
    for task in record.problem.trials.tasks:
        try:
            check, _ = predictive_check(
                record,
                record.problem.trials.select(task=task),
                PREDICTIVE_RUNS,
                None,
                None,
                by,
                each_person=False,
            )
        except InputError:
            continue  # The schedule is unknown, which the simulation table says.
        for name, part in {"predictive": "group", "predictive_groups": "subgroups"}.items():
            if part in check:
                rows = check[part].assign(played=task, warning=summaries.fit_warning(record))
                parts.append({name: summaries.labelled(record, job.label, rows.to_dict("list"))})
    return gather(parts)


def _failed(job: Job, message: str) -> Tables:
    """Rows that say so, in every table that the fit would have been in."""
    problem, method = job.problem, job.problem.settings.method
    people, names = list(problem.trials.participants), list(problem.definition.parameters)
    keys = {"method": [method], "model": [job.label], "warning": [message]}
    own, pairs = (
        {"task": [problem.task], **keys},
        {"source": [problem.task], "target": [t.tasks[0] for t in job.targets], **keys},
    )
    layouts = {
        "participants": own | {"participant": people},
        "parameters": own | {"participant": people, "parameter": names},
        "comparison": own
        | {
            "criterion": [
                name
                for name in CRITERIA
                if name in ("aic", "bic", "bic_vs_baseline")
                or (method != "mle" and name in ("log_evidence", "elpd_loo", "elpd_waic"))
            ]
        },
        "generalization": pairs | {"participant": people, "flag": [message]},
        "simulation": pairs,
        "curves": pairs,
        "predictive": own | {"played": list(problem.trials.tasks)},
    }
    if method == "hierarchical":
        layouts["population"] = {key: value for key, value in own.items() if key != "method"} | {
            "parameter": names
        }
        if problem.population.effects:
            layouts["effects"] = layouts["population"]
    return {
        name: pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(index=False)
        for name, levels in layouts.items()
    }
