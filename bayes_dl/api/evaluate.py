"""Comparing fits, testing how they generalize, and describing behaviour."""

from collections.abc import Collection, Mapping
from functools import partial
from numbers import Real
from typing import Any

from bayes_dl.api.fits import Fit
from bayes_dl.api.results import Behaviour, Comparison, Generalization
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.across_tasks import generalization
from bayes_dl.evaluation.cohorts import whole_number
from bayes_dl.evaluation.criteria.comparison import check_comparable
from bayes_dl.evaluation.criteria.scores import Scores, score
from bayes_dl.evaluation.criteria.thorough import EXTRAS, add_extras
from bayes_dl.evaluation.estimates.groups import grouping
from bayes_dl.evaluation.study import Tables, behaviour_tables, compared, gather, generalization_warnings
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.workers import Workers

type Fits = Mapping[str, Fit] | Collection[Fit] | Fit

# Below this many participants in all, starting worker processes takes longer than it saves.
WORTH_WORKERS = 150


def _labelled(fits: Fits) -> dict[str, Fit]:
    listed = (
        list(fits.values() if isinstance(fits, Mapping) else fits) if isinstance(fits, Collection) else [fits]
    )
    if not listed or not all(isinstance(fit, Fit) for fit in listed):
        raise InputError("Give fits from fit, fit_models or load: one, a list, or a dict by label.")
    labels = [str(label) for label in fits] if isinstance(fits, Mapping) else [fit._label for fit in listed]
    if len(set(labels)) < len(labels):
        raise InputError(
            f"Some fits have the same name ({listing(labels)}). Pass a dict with a label for each."
        )
    return dict(zip(labels, listed, strict=True))


def _workers(fits: Collection[Fit], costly: bool, jobs: int | None, scheduler: Any) -> Workers:
    workers = Workers(jobs, scheduler)
    return (
        workers
        if costly or sum(len(fit._record.people) for fit in fits) >= WORTH_WORKERS
        else Workers(1, scheduler)
    )


def _score(extras: frozenset[str], record: FitRecord) -> Scores:
    return score(add_extras(record, extras))


def compare(
    fits: Fits,
    *,
    thorough: bool | Collection[str] = False,
    prior_count: float = 1.0,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Comparison:
    """Rank fits of the same trials on every criterion that their methods give.

    Args:
        fits: Label -> fit, so that one model can be compared under two priors or formulas.
        thorough: Add the costly extras, which refit or simulate: True for all, or some of "mdl",
            "elpd_future" and "sensitivity".
        prior_count: The Dirichlet prior count per model in random-effects selection.
    """
    labelled = _labelled(fits)
    extras = frozenset(
        EXTRAS if thorough is True else [thorough] if isinstance(thorough, str) else thorough or ()
    )
    for name in extras.difference(EXTRAS):
        raise unknown("extra", name, EXTRAS)
    if not isinstance(prior_count, Real) or not prior_count > 0:
        raise InputError(f"prior_count must be a positive number, not {prior_count!r}.")
    check_comparable({label: fit._record.problem for label, fit in labelled.items()})
    pending = [fit for fit in labelled.values() if extras not in fit._scores]
    with progress_bar("compare", progress and bool(pending)) as report:
        workers = _workers(pending, bool(extras), jobs, scheduler)
        done = workers.map(partial(_score, extras), [fit._record for fit in pending], report, "criteria")
    for fit, scores in zip(pending, done, strict=True):
        fit._scores[extras] = scores
    return Comparison(*compared({label: fit._scores[extras] for label, fit in labelled.items()}, prior_count))


def _generalize(runs: int, joint: bool, item: tuple[FitRecord, str, Trials]) -> Tables:
    return generalization.generalize(*item, runs, joint)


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
    warnings = []
    for record, _, trials in items:
        generalization.check_target(record.problem, trials)
        absent = [name for name in trials.participants if name not in record.people.index]
        if absent and record.phi is None:
            warnings.append(
                f"Not predicted on {trials.tasks[0]}, as {record.problem.task} lacks them: {listing(absent)}."
            )
    work = partial(_generalize, whole_number("runs", runs, 2), g2_joint)
    with progress_bar("generalize", progress) as report:
        tables = gather(
            _workers(labelled.values(), False, jobs, scheduler).map(work, items, report, "predicting")
        )
    tables["generalization_summary"] = generalization.summarise(tables["generalization"])
    return Generalization(tables, warnings + generalization_warnings(tables))


def behaviour(
    trials: Trials, *, block: int | None = None, by: str | None = None, good: Collection[str] | None = None
) -> Behaviour:
    """The picture of behaviour that suits the paradigm; for gambling, with the tests of Ahn et al. (2008).

    Args:
        block: Trials per block. By default the paradigm's: 20 for gambling.
        by: A covariate, such as diagnosis or task order: gives each group's curves, and mixed ANOVAs.
        good: For gambling, the good decks, such as ["C", "D"]. By default they follow from the payoffs.
    """
    groups = [] if by is None else [grouping(trials, by)]
    block = None if block is None else whole_number("block", block)
    return Behaviour(*behaviour_tables(trials, block, groups, good))
