"""From the options of `analyze` to its list of jobs, with every check that can be made beforehand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayes_dl.api.model import definitions, models_for
from bayes_dl.data.battery import Battery, prefixed_errors
from bayes_dl.data.design import Formula, between_people, covariate, level_labels
from bayes_dl.data.runs import Layout
from bayes_dl.data.text import file_name
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.across_tasks.generalization import check_target
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS, Reference, against_reference
from bayes_dl.evaluation.pipeline import Job
from bayes_dl.inference.fitting import SAMPLERS, checked_problem, needs_hierarchy
from bayes_dl.inference.record import Problem


def advice(jobs: Sequence[Job], battery: Battery) -> list[str]:
    """What to say before the work starts: how covariates are coded, and whether tasks look like groups."""
    found = list(dict.fromkeys(note for job in jobs for note in job.problem.settings.design.notes))
    for trials in battery.parts:
        runs = trials.to_frame()[["participant", "task"]].drop_duplicates()
        if len(trials.tasks) > 1 and runs["participant"].is_unique:
            found.append(
                f"Nobody did more than one of {listing(trials.tasks)}. "
                "If these are groups, give --label group."
            )
    return found + unmatched(battery)


def unmatched(battery: Battery) -> list[str]:
    return [
        f"No participant of {listing(part.tasks)} ({listing(part.participants, 3)}) is in another task, so "
        "its parameters are set beside no others. If these are the same people, make the ids match."
        for part in battery.strangers()
    ]


def groups_of(battery: Battery, by: str | None) -> dict[str | None, Battery]:
    if by is None:
        return {None: battery}
    groups: dict[str, list[Trials]] = {}
    for part in battery.parts:
        with prefixed_errors(battery.prefix(part)):
            values = level_labels(covariate(part, by))
        if values.nunique() > MOST_GROUPS:
            raise InputError(
                f"The covariate {by!r} has {values.nunique()} values, "
                f"and at most {MOST_GROUPS} groups are fitted apart."
            )
        for level in values.unique():
            groups.setdefault(level, []).append(part.select(participant=list(values.index[values == level])))
    return {level: Battery(tuple(parts)) for level, parts in groups.items()}


def runs_on(definition: Definition, trials: Trials) -> bool:
    try:
        definition.check_runs_on(Layout.of(trials.paradigm))
    except InputError:
        return False
    return True


def models_by_task(battery: Battery, named: Mapping[str, Definition]) -> dict[str, Mapping[str, Definition]]:
    """A named model goes to every task that it runs on. With none named, each task gets its usual ones."""
    for definition in named.values():
        if not any(runs_on(definition, part) for part in battery.parts):
            definition.check_runs_on(Layout.of(battery.parts[0].paradigm))
    found: dict[str, Mapping[str, Definition]] = {}
    for part in battery.parts:
        own = {label: definition for label, definition in named.items() if runs_on(definition, part)}
        if named and not own:
            raise InputError(
                f"None of the models ({listing(named)}) runs on {listing(part.tasks)}. Name one for it too: "
                "`bayes-dl models` lists them by paradigm."
            )
        found |= dict.fromkeys(part.tasks, own or definitions(models_for(part.paradigm)))
    return found


def targets_of(problem: Problem, cohort: Battery) -> tuple[Trials, ...]:
    """The tasks that a fit can predict: its model runs there, on its participants or from its population."""
    if problem.settings.joint:
        return ()
    people, for_anyone = set(problem.trials.participants), problem.settings.method == "hierarchical"
    return tuple(
        trials
        for trials in cohort.by_task().values()
        if (for_anyone or people & set(trials.participants)) and runs_on(problem.definition, trials)
    )


def _fitted_together(cohort: Battery, joint: str | None) -> list[tuple[Trials, str | None]]:
    """Each task alone, then the tasks of each part that a joint model can take."""
    found: list[tuple[Trials, str | None]] = [(trials, None) for trials in cohort.by_task().values()]
    if joint is not None:
        # Where no part has two tasks, `checked_problem` says what is wrong with the first.
        found += [(part, joint) for part in [p for p in cohort.parts if len(p.tasks) > 1] or cohort.parts]
    return found


def fit_file(job: Job) -> str:
    group, task, method = job.place
    parts = [file_name(part) for part in (group, task, method, job.label) if part is not None]
    return f"fits/{'.'.join(parts)}.nc"


def _for_model(formula: Formula, definition: Definition) -> Formula:
    """Models differ in their parameters, so a formula for one parameter applies to those that have it."""
    if isinstance(formula, Mapping):
        return {name: text for name, text in formula.items() if name in definition.parameters} or None
    return formula


def priors_for(priors: Any, definition: Definition) -> Any:
    if isinstance(priors, Mapping):
        return {name: prior for name, prior in priors.items() if name in definition.declared}
    return priors


def plan(
    battery: Battery,
    models: Mapping[str, Mapping[str, Definition]],
    methods: Sequence[str],
    *,
    by: str | None,
    formula: Formula,
    reference: Reference,
    joint: str | None,
    population: str,
    spread: Formula,
    sampler: str | None,
    priors: Any,
    thorough: bool,
    **options: Any,
) -> list[Job]:
    """`models` has each task's, by label."""
    if needs_hierarchy(formula, joint, population, spread) and "hierarchical" not in methods:
        raise InputError("A formula, a joint model or a choice of population needs the hierarchical method.")
    samplers = dict.fromkeys(name for method in methods for name in SAMPLERS[method])
    if sampler is not None and sampler not in samplers:
        raise unknown(f"sampler for {listing(methods)},", sampler, samplers)
    parameters = dict.fromkeys(
        name for own in models.values() for model in own.values() for name in model.declared
    )
    for name in (name for given in (formula, spread, priors) if isinstance(given, Mapping) for name in given):
        if name not in parameters:
            raise unknown("parameter", name, parameters)

    jobs = []
    for method in methods:
        hierarchical = method == "hierarchical"
        for group, cohort in groups_of(battery, by).items():
            for fitted, kind in _fitted_together(cohort, joint if hierarchical else None):
                for label, definition in models[fitted.tasks[0]].items():
                    layer: dict[str, Any] = {}
                    if hierarchical:
                        layer = {
                            "formula": _for_model(formula if kind else between_people(formula), definition),
                            "spread": _for_model(spread, definition),
                            "population": population,
                        }
                    with prefixed_errors(battery.prefix(fitted)):
                        problem = checked_problem(
                            definition,
                            fitted,
                            method=method,
                            joint=kind,
                            sampler=sampler if sampler in SAMPLERS[method] else None,
                            priors=priors_for(priors, definition),
                            **layer,
                            **options,
                        )
                    jobs.append(Job(label, group, problem, targets_of(problem, cohort), thorough))
                    for target in jobs[-1].targets:
                        check_target(problem, target)
    trials = battery.parts[0]
    others = [task for task in trials.tasks if task != jobs[0].problem.task]
    if others and by is None and all(len(job.targets) == 1 for job in jobs):
        check_target(jobs[0].problem, trials.select(task=others))
    problems = against_reference([job.problem for job in jobs], reference)
    return [replace(job, problem=problem) for job, problem in zip(jobs, problems, strict=True)]
