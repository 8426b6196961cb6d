"""Comparing fits, testing how they generalize, and describing behaviour."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from bayes_dl.api.fits import Fit
from bayes_dl.api.labelled import by_label
from bayes_dl.api.results import Behaviour, Comparison, Generalization
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, Issue, Severity, listing, unknown
from bayes_dl.evaluation.across_tasks import generalization
from bayes_dl.evaluation.behaviour import split_by
from bayes_dl.evaluation.cohorts import whole_number
from bayes_dl.evaluation.criteria.comparison import check_comparable
from bayes_dl.evaluation.criteria.criterion import CHOICE, response_kinds
from bayes_dl.evaluation.criteria.scores import Scores, score
from bayes_dl.evaluation.criteria.thorough import EXTRAS, add_extras
from bayes_dl.evaluation.study import behaviour_tables, compared, compared_on_choices, together
from bayes_dl.evaluation.table_spec import Evaluation
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.workers import Workers

type Fits = Mapping[str, Fit] | Collection[Fit] | Fit

# Below this many participants in all, starting worker processes takes longer than it saves.
WORTH_WORKERS = 150
COMPARED_ON = ("all", "choices")


def _checked_fit(fit: object) -> Fit:
    if not isinstance(fit, Fit):
        raise InputError("Give fits from fit, fit_models or load: one, a list, or a dict by label.")
    return fit


def _labelled(fits: Fits) -> dict[str, Fit]:
    return by_label(fits, _checked_fit, lambda fit: fit._label, "fit")


def _workers(fits: Collection[Fit], jobs: int | None, scheduler: Any, *, costly: bool = False) -> Workers:
    workers = Workers(jobs, scheduler)
    if costly or sum(len(fit._record.people) for fit in fits) >= WORTH_WORKERS:
        return workers
    return Workers(1, scheduler)


def _checked_extras(thorough: bool | Collection[str]) -> frozenset[str]:
    if thorough is True:
        return frozenset(EXTRAS)
    extras = frozenset([thorough] if isinstance(thorough, str) else thorough or ())
    for name in extras.difference(EXTRAS):
        raise unknown("extra", name, EXTRAS)
    return extras


def _data_warnings(trials: Iterable[Trials]) -> list[Issue]:
    """What the reader found wrong or unlikely stays with every result that rests on the data."""
    return [issue for own in trials for issue in own.issues if issue.severity != Severity.NOTE]


def _score(extras: frozenset[str], record: FitRecord) -> Scores:
    return score(add_extras(record, extras))


def compare(
    fits: Fits,
    *,
    on: str = "all",
    thorough: bool | Collection[str] = False,
    prior_count: float = 1.0,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Comparison:
    """Rank fits of the same trials on every criterion that their methods give.

    Args:
        fits: Label -> fit, so that one model can be compared under two priors or formulas.
        on: "all" for everything that the models score, which must be the same. "choices" sets models with
            and without response times or ratings side by side, on how well they predict the choices.
        thorough: Add the costly extras, which refit or simulate: True for all, or some of "mdl",
            "elpd_future" and "sensitivity".
        prior_count: The Dirichlet prior count per model in random-effects selection.
    """
    labelled = _labelled(fits)
    extras = _checked_extras(thorough)
    if not isinstance(prior_count, Real) or not prior_count > 0:
        raise InputError(f"prior_count must be a positive number, not {prior_count!r}.")
    if on not in COMPARED_ON:
        raise unknown("responses to compare on,", on, COMPARED_ON)
    check_comparable(
        {label: fit._record.problem for label, fit in labelled.items()}, of_choices=on == "choices"
    )
    if on == "choices":
        if extras:
            raise InputError('thorough has no effect with on="choices". Leave one of them out.')
        return _compare_choices(labelled, Workers(jobs, scheduler), progress)
    pending = [fit for fit in labelled.values() if extras not in fit._scores]
    with progress_bar("compare", progress and bool(pending)) as report:
        workers = _workers(pending, jobs, scheduler, costly=bool(extras))
        done = workers.map(partial(_score, extras), [fit._record for fit in pending], report, "criteria")
    for fit, scores in zip(pending, done, strict=True):
        fit._scores[extras] = scores
    tables, issues = compared({label: fit._scores[extras] for label, fit in labelled.items()}, prior_count)
    return Comparison(tables, [*issues, *_data_warnings(fit.trials for fit in labelled.values())])


def _compare_choices(fits: Mapping[str, Fit], workers: Workers, progress: bool) -> Comparison:
    for label, fit in fits.items():
        if fit.method == "mle":
            raise InputError(
                f"Choices are predicted from a posterior, and {label!r} has none. Fit it with "
                'method="individual" or "hierarchical".'
            )
        if CHOICE not in response_kinds(fit._record.problem):
            raise InputError(f"{label!r} does not predict the choices, so it cannot be compared on them.")
    with progress_bar("compare", progress) as report:
        records = [fit._record for fit in fits.values()]
        scores = workers.map(partial(score, of_choices=True), records, report, "choices")
    tables, issues = compared_on_choices(dict(zip(fits, scores, strict=True)))
    return Comparison(tables, [*issues, *_data_warnings(fit.trials for fit in fits.values())])


def _generalize(runs: int, joint: bool, item: tuple[FitRecord, str, Trials]) -> Evaluation:
    return generalization.generalization_of(*item, runs, joint)


def generalize(
    fits: Fits,
    target: Trials,
    *,
    runs: int = generalization.REPEATS,
    g2_joint: bool = True,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Generalization:
    """Predict the same people, matched by id, on each task in `target`. Nothing is fitted to the target.

    A hierarchical fit also predicts people it never saw, from its population.

    Args:
        runs: Simulated runs per participant for the long-term MSD.
        g2_joint: Also score ln p(target given source), which takes most of the time.
    """
    labelled = _labelled(fits)
    if not isinstance(target, Trials):
        raise InputError(
            "The target is observed trials. For a task that nobody has played, use fit.predict(task)."
        )
    items = [
        (fit._record, label, target.select(task=task))
        for task in target.tasks
        for label, fit in labelled.items()
    ]
    issues = _data_warnings([*(fit.trials for fit in labelled.values()), target])
    for record, label, trials in items:
        generalization.check_target(record.problem, trials)
        issues += [replace(issue, models=(label,)) for issue in record.issues]
        absent = [name for name in trials.participants if name not in record.people.index]
        if absent and record.phi is None:
            text = (
                f"Not predicted on {trials.tasks[0]}, as {record.problem.task} lacks them: {listing(absent)}."
            )
            issues.append(Issue("not_in_source", Severity.WARNING, text, tuple(absent)))
    work = partial(_generalize, whole_number("runs", runs, 2), g2_joint)
    with progress_bar("generalize", progress) as report:
        workers = _workers(labelled.values(), jobs, scheduler)
        tables, of_pairs = together(workers.map(work, items, report, "predicting"))
    tables["generalization_summary"] = generalization.summarise(tables["generalization"])
    return Generalization(tables, [*issues, *of_pairs, *generalization.tail_issues(tables["generalization"])])


def behaviour(
    trials: Trials,
    *,
    block: int | None = None,
    by: str | None = None,
    good: Collection[str] | None = None,
    times: bool = False,
) -> Behaviour:
    """The picture of behaviour that suits the paradigm; for gambling, with the tests of Ahn et al. (2008).

    Args:
        block: Trials per block. By default the paradigm's: 20 for gambling.
        by: A covariate, such as diagnosis or task order: gives each group's curves, and mixed ANOVAs.
            A column that varies within runs gives each condition's, and repeated-measures ANOVAs.
        good: For gambling, the good decks, such as ["C", "D"]. By default they follow from the payoffs.
        times: Also describe the response times, which a paradigm that is about them always does.
    """
    groups = [] if by is None else [split_by(trials, by)]
    block = None if block is None else whole_number("block", block)
    return Behaviour(*behaviour_tables(trials, block, groups, good, times=times))
