"""From the options of `analyze` to its list of jobs, with every check that can be made beforehand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayes_dl.data.battery import Battery, prefixed_errors
from bayes_dl.data.design import level_labels
from bayes_dl.data.formula import Formula, columns_in
from bayes_dl.data.terms import coding_issues, covariate
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import InputError, Issue, Severity, listing, unknown
from bayes_dl.evaluation.across_tasks.generalization import check_target
from bayes_dl.evaluation.criteria.comparison import check_comparable
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS
from bayes_dl.evaluation.table_spec import responses_of
from bayes_dl.inference.mixture import MIXTURE
from bayes_dl.inference.options import FitOptions, check_reference
from bayes_dl.inference.record import Problem
from bayes_dl.study.jobs import Job


class MixtureModels(NamedTuple):
    """A mixture's models by label, and whether uniform guessing is one more."""

    definitions: Mapping[str, Definition]
    guess: bool


@dataclass(frozen=True)
class StudyOptions:
    """What a study is to fit.

    Attributes:
        models: Each task's models, by label.
        by_method: The options of each method's fits, from the least complete method to the most.
        by: The covariate whose groups are fitted apart.
        include: Covariates that the user wants in the tables, though no fit uses them.
    """

    models: Mapping[str, Mapping[str, Definition]]
    by_method: Mapping[str, FitOptions]
    by: str | None = None
    thorough: bool = False
    mixture: MixtureModels | None = None
    include: Sequence[str] = ()

    @property
    def fullest(self) -> FitOptions:
        """The options of the most complete method, which has every formula."""
        return list(self.by_method.values())[-1]


def plan(battery: Battery, options: StudyOptions) -> list[Job]:
    """List the jobs by method, group, task and model, with the mixtures last."""
    _check_parameter_names(options)
    for name in options.include:
        if name not in battery.covariates:
            raise unknown("covariate to include,", name, battery.covariates.columns)
    used = columns_used(options.by, options.fullest.formula, options.fullest.spread)
    battery.require_agreement(used)
    cohorts = groups_of(battery, options.by)
    jobs = []
    problems = []
    for of_method in options.by_method.values():
        for group, cohort in cohorts.items():
            for trials, own in _fitted_together(cohort, of_method):
                for label, definition in options.models[trials.tasks[0]].items():
                    with prefixed_errors(battery.prefix(trials)):
                        problem = own.for_model(definition).problem(definition, trials)
                    targets = targets_of(problem, cohort)
                    for target in targets:
                        check_target(problem, target)
                    problems.append(problem)
                    jobs.append(
                        Job(label, group, problem, targets, options.thorough, (*used, *options.include))
                    )
    check_reference(problems, options.fullest.reference)
    _check_rivals(jobs)

    # Tasks of one file that predict only themselves probably have ids that differ. `check_target` says so.
    others = [task for task in battery.parts[0].tasks if task != problems[0].task]
    if others and options.by is None and all(len(job.targets) == 1 for job in jobs):
        check_target(problems[0], battery.parts[0].select(task=others))
    return jobs + _mixtures(cohorts, options)


def _check_rivals(jobs: Sequence[Job]) -> None:
    """Models that will be ranked together must score the same trials."""
    rivals: dict[tuple[str | None, ...], dict[str, Problem]] = {}
    for job in jobs:
        problem = job.problem
        if isinstance(problem, Problem):
            table = (job.group, problem.task, problem.settings.method, responses_of(problem))
            rivals.setdefault(table, {})[job.label] = problem
    for problems in rivals.values():
        check_comparable(problems)


def columns_used(by: str | None, formula: Formula, spread: Formula) -> list[str]:
    """List the columns that a study uses. Results are sent round, so they show no other unless asked to."""
    grouping = [] if by is None else [by]
    return [*grouping, *columns_in(formula), *columns_in(spread)]


def _check_parameter_names(options: StudyOptions) -> None:
    """A formula or prior for one parameter applies to the models that have it, so some model must."""
    models = [model for own in options.models.values() for model in own.values()]
    parameters = list(dict.fromkeys(name for model in models for name in model.declared))
    for given in (options.fullest.formula, options.fullest.spread, options.fullest.priors):
        if isinstance(given, Mapping):
            for name in given:
                is_slope = given is options.fullest.priors and any(
                    options.fullest.can_name(name, model) for model in models
                )
                if name not in parameters and not is_slope:
                    raise unknown("parameter", name, parameters)


def _fitted_together(cohort: Battery, options: FitOptions) -> list[tuple[Trials, FitOptions]]:
    """Each task alone, then the tasks of each part that a joint model can take."""
    found = [(trials, options.for_single_task()) for trials in cohort.by_task().values()]
    if options.joint is not None:
        # Where no part has two tasks, the problem's own check says what is wrong with the first.
        parts = [part for part in cohort.parts if len(part.tasks) > 1] or cohort.parts
        found += [(part, options) for part in parts]
    return found


def _mixtures(cohorts: Mapping[str | None, Battery], options: StudyOptions) -> list[Job]:
    """One for every group and task that all the mixture's models run on."""
    if options.mixture is None:
        return []
    if "hierarchical" not in options.by_method:
        raise InputError("A mixture needs the hierarchical method.")
    definitions, guess = options.mixture
    jobs = [
        Job(MIXTURE, group, options.fullest.mixture_problem(definitions, guess, trials))
        for group, cohort in cohorts.items()
        for trials in cohort.by_task().values()
        if all(runs_on(definition, trials) for definition in definitions.values())
    ]
    if not jobs:
        raise InputError(f"There is no task on which all the mixture's models run ({listing(definitions)}).")
    return jobs


def groups_of(battery: Battery, by: str | None) -> dict[str | None, Battery]:
    """Split the battery by a covariate. Without one, everyone is in the group None."""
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
            members = list(values.index[values == level])
            groups.setdefault(level, []).append(part.select(participant=members))
    return {level: Battery(tuple(parts)) for level, parts in groups.items()}


def runs_on(definition: Definition, trials: Trials) -> bool:
    """Whether the trials have every column that the model reads."""
    try:
        definition.layout(trials.paradigm)
    except InputError:
        return False
    return True


def targets_of(problem: Problem, cohort: Battery) -> tuple[Trials, ...]:
    """The tasks that a fit can predict: its model runs there, on its participants or from its population."""
    if problem.settings.joint:
        return ()
    people = set(problem.trials.participants)
    for_anyone = problem.settings.method == "hierarchical"
    return tuple(
        trials
        for trials in cohort.by_task().values()
        if (for_anyone or people & set(trials.participants)) and runs_on(problem.definition, trials)
    )


def advice(jobs: Sequence[Job], battery: Battery) -> list[str]:
    """What to say before the work starts: how covariates are coded, and whether tasks look like groups."""
    # The models of one place code their columns alike, unless their formulas differ.
    problems = [job.problem for job in jobs if isinstance(job.problem, Problem)]
    distinct = {(problem.task, str(problem.terms)): problem for problem in problems}.values()
    coding = [issue for problem in distinct for issue in coding_issues(problem.terms, problem.trials)]
    found = list(dict.fromkeys(issue.text for issue in coding))
    for trials in battery.parts:
        runs = trials.to_frame()[["participant", "task"]].drop_duplicates()
        if len(trials.tasks) > 1 and runs["participant"].is_unique:
            found.append(
                f"Nobody did more than one of {listing(trials.tasks)}. "
                "If these are groups, give --label group."
            )
    return found + [issue.text for issue in unmatched(battery)]


def unmatched(battery: Battery) -> list[Issue]:
    """Name each part of a battery that shares no participant with another."""
    return [
        Issue(
            "no_shared_participants",
            Severity.WARNING,
            f"No participant of {listing(part.tasks)} ({listing(part.participants, 3)}) is in another task, "
            "so its parameters are set beside no others. If these are the same people, make the ids match.",
        )
        for part in battery.strangers()
    ]
