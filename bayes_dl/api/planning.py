"""From the options of `analyze` to its list of jobs, with every check that can be made beforehand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayes_dl.data.design import Formula, covariate, level_labels
from bayes_dl.data.text import file_name
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.across_tasks.generalization import check_target
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS, Reference, against_reference
from bayes_dl.evaluation.pipeline import Job
from bayes_dl.inference.fitting import SAMPLERS, pose
from bayes_dl.inference.record import Problem


def advice(jobs: Sequence[Job], trials: Trials) -> list[str]:
    """What to say before the work starts: how covariates are coded, and whether tasks look like groups."""
    found = list(dict.fromkeys(note for job in jobs for note in job.problem.settings.design.notes))
    runs = trials.to_frame()[["participant", "task"]].drop_duplicates()
    if len(trials.tasks) > 1 and runs["participant"].is_unique:
        found.append(
            f"Nobody did more than one of {listing(trials.tasks)}. If these are groups, give --label group."
        )
    return found


def groups_of(trials: Trials, by: str | None) -> dict[str | None, Trials]:
    if by is None:
        return {None: trials}
    values = level_labels(covariate(trials, by))
    if values.nunique() > MOST_GROUPS:
        raise InputError(
            f"The covariate {by!r} has {values.nunique()} values, "
            f"and at most {MOST_GROUPS} groups are fitted apart."
        )
    return {
        level: trials.select(participant=list(values.index[values == level])) for level in values.unique()
    }


def targets_of(problem: Problem, cohort: Trials) -> tuple[Trials, ...]:
    """The tasks that a fit can predict: those that share participants with it or, for a population, all."""
    if problem.settings.joint:
        return ()
    tasks, people = (cohort.select(task=task) for task in cohort.tasks), set(problem.trials.participants)
    return tuple(
        t for t in tasks if problem.settings.method == "hierarchical" or people & set(t.participants)
    )


def fit_file(job: Job) -> str:
    group, task, method = job.place
    parts = [file_name(part) for part in (group, task, method, job.label) if part is not None]
    return f"fits/{'.'.join(parts)}.nc"


def _for_model(formula: Formula, definition: Definition) -> Formula:
    """Models differ in their parameters, so a formula for one parameter applies to those that have it."""
    if isinstance(formula, Mapping):
        return {name: text for name, text in formula.items() if name in definition.parameters} or None
    return formula


def plan(
    trials: Trials,
    models: Mapping[str, Definition],
    methods: Sequence[str],
    *,
    by: str | None,
    formula: Formula,
    reference: Reference,
    joint: str | None,
    sampler: str | None,
    priors: Any,
    thorough: bool,
    **options: Any,
) -> list[Job]:
    if (formula is not None or joint is not None) and "hierarchical" not in methods:
        raise InputError("A formula or a joint model needs the hierarchical method.")
    samplers = dict.fromkeys(name for method in methods for name in SAMPLERS[method])
    if sampler is not None and sampler not in samplers:
        raise unknown(f"sampler for {listing(methods)},", sampler, samplers)
    parameters = dict.fromkeys(name for definition in models.values() for name in definition.declared)
    for name in (name for given in (formula, priors) if isinstance(given, Mapping) for name in given):
        if name not in parameters:
            raise unknown("parameter", name, parameters)

    jobs = []
    for method in methods:
        for group, cohort in groups_of(trials, by).items():
            layouts: list[tuple[Trials, str | None]] = [
                (cohort.select(task=task), None) for task in cohort.tasks
            ]
            layouts += [(cohort, joint)] * (joint is not None and method == "hierarchical")
            for fitted, kind in layouts:
                for label, definition in models.items():
                    problem = pose(
                        definition,
                        fitted,
                        method=method,
                        formula=_for_model(formula, definition) if method == "hierarchical" else None,
                        joint=kind,
                        sampler=sampler if sampler in SAMPLERS[method] else None,
                        priors={n: v for n, v in priors.items() if n in definition.declared}
                        if isinstance(priors, Mapping)
                        else priors,
                        **options,
                    )
                    jobs.append(Job(label, group, problem, targets_of(problem, cohort), thorough))
                    for target in jobs[-1].targets:
                        check_target(problem, target)
    others = [task for task in trials.tasks if task != jobs[0].problem.task]
    if others and by is None and all(len(job.targets) == 1 for job in jobs):
        check_target(jobs[0].problem, trials.select(task=others))
    problems = against_reference([job.problem for job in jobs], reference)
    return [replace(job, problem=problem) for job, problem in zip(jobs, problems, strict=True)]
