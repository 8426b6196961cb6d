"""One fit of a study, from its problem to its rows in every table. This is what workers run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from bayes_dl.data.text import file_name
from bayes_dl.data.trials import Trials
from bayes_dl.errors import Issue
from bayes_dl.evaluation.criteria.criterion import Score
from bayes_dl.evaluation.criteria.scores import Scores, score
from bayes_dl.evaluation.criteria.thorough import EXTRAS, add_extras, with_known_mdl
from bayes_dl.evaluation.estimates.mixture import mixture_tables
from bayes_dl.evaluation.study import evaluate_fit
from bayes_dl.evaluation.table_spec import Evaluation
from bayes_dl.evaluation.tables import failed_tables
from bayes_dl.inference.fitting import HERE, FailedFit, attempt
from bayes_dl.inference.mixture import MIXTURE
from bayes_dl.inference.mixture.record import MixtureProblem, MixtureRecord
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.storage import fingerprint
from bayes_dl.inference.workers import Workers
from bayes_dl.study.manifest import Entry


class Place(NamedTuple):
    """Where a fit stands in a study. Fits of the same place are compared with each other."""

    group: str | None
    task: str
    method: str

    def __str__(self) -> str:
        return ", ".join(part for part in self if part is not None)


@dataclass(frozen=True, eq=False)
class Job:
    """One model, or one mixture of models, to fit and evaluate.

    Attributes:
        targets: The tasks that the fit is to predict.
        covariates: Those that its tables may show, besides the ones in its formulas.
        saved: A finished fit of the same problem, which makes fitting needless.
        maxima: The participants' maxima, where a maximum-likelihood fit has found them.
        mdl: Likewise that fit's MDL, in a thorough study.
        alone: For a mixture, the finished fits of its models, by label.
    """

    label: str
    group: str | None
    problem: Problem | MixtureProblem
    targets: tuple[Trials, ...] = ()
    thorough: bool = False
    covariates: tuple[str, ...] = ()
    saved: FitRecord | MixtureRecord | None = None
    maxima: pd.Series | None = None
    mdl: Score | None = None
    alone: Mapping[str, FitRecord] = field(default_factory=dict)

    @property
    def place(self) -> Place:
        method = MIXTURE if isinstance(self.problem, MixtureProblem) else self.problem.settings.method
        return Place(self.group, self.problem.task, method)

    def entry(self) -> Entry:
        """Describe the job as its folder lists it."""
        names = [file_name(part) for part in self.place if part is not None]
        if isinstance(self.problem, Problem):
            names.append(file_name(self.label))
        return Entry(*self.place, self.label, f"fits/{'.'.join(names)}.nc", fingerprint(self.problem))


@dataclass(frozen=True, eq=False)
class JobResult:
    """What a job hands back.

    Attributes:
        evaluation: Its rows in every table, and its issues.
        record: The fit, if there is something new to save.
        failure: Why there are no results, if there are none.
        scores: What the comparison needs. Mixtures, like failed fits, have none.
        maxima: The participants' maximum log-likelihoods.
        draws: Draws per chain.
        warm_up: The iterations that each chain discarded, if it is known.
        version: That of the package which made the fit.
    """

    evaluation: Evaluation
    record: FitRecord | MixtureRecord | None = None
    failure: Issue | None = None
    scores: Scores | None = None
    maxima: pd.Series | None = None
    draws: int | None = None
    warm_up: int | None = None
    version: str | None = None


def run_job(job: Job, workers: Workers = HERE, report: Report = silent) -> JobResult:
    """Fit, unless the job has a saved fit, and evaluate. A failure is a result too, and loses no other."""
    record = job.saved or attempt(job.problem, workers, report, job.maxima, job.alone)
    if isinstance(record, FailedFit):
        return _failed(job, record)
    try:
        result = _of_mixture(record) if isinstance(record, MixtureRecord) else _of_fit(job, record)
    except Exception as error:
        # The fit itself is sound, so it is still saved.
        result = replace(_failed(job, FailedFit.of(error)), record=record)
    return replace(result, record=None) if result.record is job.saved else result


def _of_fit(job: Job, record: FitRecord) -> JobResult:
    if job.mdl is not None and record.thorough.mdl is None:
        record = with_known_mdl(record, job.mdl)
    if job.thorough:
        record = add_extras(record, EXTRAS)
    evaluation = evaluate_fit(
        record, job.label, targets=job.targets, thorough=job.thorough, covariates=job.covariates
    )
    return JobResult(
        evaluation,
        record,
        scores=score(record),
        maxima=record.people["max_loglik"],
        draws=record.theta.shape[2],
        warm_up=record.warm_up,
        version=record.versions["bayes_dl"],
    )


def _of_mixture(record: MixtureRecord) -> JobResult:
    issues = []
    for issue in record.score_issues:
        models = tuple(label for label in issue.models if label != MIXTURE)
        issues.append(replace(issue, task=record.problem.task, method=MIXTURE, models=models))
    return JobResult(Evaluation(mixture_tables(record), issues), record)


def _failed(job: Job, failed: FailedFit) -> JobResult:
    issue = failed.issue
    tables = {}
    if isinstance(job.problem, Problem):
        tables = failed_tables(job.problem, job.label, job.targets, failed.issue)
        issue = replace(issue, models=(job.label,))
    placed = replace(issue, task=job.place.task, method=job.place.method)
    return JobResult(Evaluation(tables, [placed]), failure=issue)
