"""From a checked problem to its fit, by whichever method it names."""

import platform
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
import pandas as pd

from bayes_dl._version import __version__
from bayes_dl.data.terms import coding_issues
from bayes_dl.engine.validity import invalid_prior, valid_for_all
from bayes_dl.errors import InputError, Issue, Severity, count
from bayes_dl.inference import by_person
from bayes_dl.inference.batches import Batch
from bayes_dl.inference.hierarchical.fit import fit_hierarchical, sampling_task
from bayes_dl.inference.mixture.fit import fit_mixture
from bayes_dl.inference.mixture.record import MixtureProblem, MixtureRecord
from bayes_dl.inference.options import model_issues
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.record import FailedFit, FitRecord, Problem, Settings
from bayes_dl.inference.seeds import stream
from bayes_dl.inference.workers import Workers

FEWEST_FOR_POPULATION = 3
HERE = Workers(1)
# Pass this as `maxima` for a fit whose AIC and BIC nobody will read.
NO_MAXIMA = pd.Series(dtype=float)


def solve(
    problem: Problem,
    workers: Workers = HERE,
    report: Report = silent,
    maxima: pd.Series | None = None,
    evidence: bool = True,
) -> FitRecord:
    """Fit one model.

    Args:
        maxima: The participants' maximum log-likelihoods, where another fit has found them.
        evidence: Whether a hierarchical fit measures its evidence.
    """
    method = problem.settings.method
    if method != "hierarchical":
        estimator = by_person.maxima if method == "mle" else by_person.posteriors
        record = by_person.fit_each(estimator, problem, workers, report, method)
        return completed(record, workers, report, maxima)

    if workers.scheduler is not None:
        # Each step of the chains waits for everyone, so on several workers a fit is slower than on one.
        return workers.map(partial(solve, maxima=maxima, evidence=evidence), [problem], report, method)[0]

    with sampling_task(problem, workers, report) as task:
        # Other cores find the maxima while this one warms up.
        wanted = maxima is None and problem.settings.joint is None
        pending = task.batches.start(_maxima_of, task.batches.each) if wanted else None
        record = fit_hierarchical(problem, task, evidence)
        if pending:
            maxima = pd.Series(np.concatenate(pending.results(report, "maxima")), record.people.index)
    return completed(record, workers, report, maxima)


def solve_mixture(
    problem: MixtureProblem,
    workers: Workers = HERE,
    report: Report = silent,
    alone: Mapping[str, FitRecord] | None = None,
) -> MixtureRecord:
    """Fit a mixture. It starts from each model's fit to everyone, which is made unless `alone` has it."""
    if workers.scheduler is not None:
        return workers.map(partial(solve_mixture, alone=alone), [problem], report, "mixture")[0]
    starts = {}
    issues = []
    for label, component in problem.components.items():
        starts[label] = (
            alone[label] if alone and label in alone else solve(component, workers, report, NO_MAXIMA)
        )
        found = model_issues(component.definition, component.trials)
        issues += [replace(issue, models=(label,)) for issue in found]
    return fit_mixture(problem, starts, tuple(issues), versions(), workers, report)


def attempt(
    problem: Problem | MixtureProblem,
    workers: Workers = HERE,
    report: Report = silent,
    maxima: pd.Series | None = None,
    alone: Mapping[str, FitRecord] | None = None,
) -> FitRecord | MixtureRecord | FailedFit:
    """Run `solve` or `solve_mixture`. A failure is returned, so that it does not lose other fits."""
    try:
        if isinstance(problem, MixtureProblem):
            return solve_mixture(problem, workers, report, alone)
        return solve(problem, workers, report, maxima)
    except InputError:
        raise
    except Exception as error:
        return FailedFit.of(error)


def _maxima_of(batch: Batch) -> list[float]:
    (runs,) = batch.likelihood.tasks
    results = by_person.estimate_batch(
        by_person.maxima, batch.likelihood.definition, Settings("mle", 0), runs
    )
    return [result.figures.get("max_loglik", np.nan) for result in results]


def completed(
    record: FitRecord, workers: Workers, report: Report, maxima: pd.Series | None = None
) -> FitRecord:
    """Add what every fit has beside its draws: the maxima, the general issues, and the versions."""
    if record.definition.program.can_be_invalid:
        record = _under_the_valid_prior(record)
    problem = record.problem
    people = record.people
    if record.method != "mle" and problem.settings.joint is None:
        if maxima is None:
            # The maximum is the same on either engine, so the quick one finds it.
            quick = replace(problem, settings=replace(problem.settings, engine="fused", sampler=None))
            maxima = by_person.fit_each(by_person.maxima, quick, workers, report, "maxima").people.get(
                "max_loglik"
            )
        people = people.assign(max_loglik=maxima)
    if "max_loglik" not in people or people["max_loglik"].isna().all():
        people = people.assign(max_loglik=np.nan)
    if record.method == "hierarchical":
        about_people = _few_participants(problem)
    else:
        about_people = by_person.summed_up(record.person_issues)
    about_model = (
        *model_issues(problem.definition, problem.trials),
        *coding_issues(problem.terms, problem.trials),
    )
    issues = (*record.issues, *about_people, *about_model)
    return replace(record, people=people, issues=issues, versions=versions())


def _under_the_valid_prior(record: FitRecord) -> FitRecord:
    """Report the invalid share of the prior, and take it out of a hierarchical fit's evidence."""
    problem = record.problem
    summary = record.evidence_summary
    if record.method == "hierarchical":
        rng = stream(problem.settings.seed, "valid prior")
        valid = valid_for_all(problem.definition, list(problem.runs.values()), problem.population, rng)
        share = valid.invalid_share
        if summary is not None:
            summary = summary.of_valid_prior(valid)
    else:
        share = record.people["invalid_share"].mean() if "invalid_share" in record.people else 0.0
    return replace(record, evidence_summary=summary, issues=(*record.issues, *invalid_prior(share)))


def _few_participants(problem: Problem) -> list[Issue]:
    size = int(np.any([runs.scored.any(axis=1) for runs in problem.runs.values()], axis=0).sum())
    if size >= FEWEST_FOR_POPULATION:
        return []
    text = (
        f"A population cannot be estimated from {count(size, 'participant')}: its mean and spread "
        "mostly repeat their priors. Use the individual method."
    )
    return [Issue("few_participants", Severity.SERIOUS, text)]


@cache
def versions() -> dict[str, str]:
    """The versions of this package, of Python, and of the libraries that could change a fit's numbers."""
    names = ("numpy", "scipy", "llvmlite", "pytensor", "pymc", "nutpie")
    libraries = {name: version(name) for name in names if find_spec(name)}
    return {"bayes_dl": __version__, "python": platform.python_version(), **libraries}
