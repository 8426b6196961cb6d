"""How well a task measures parameters or tells populations apart, and the search for the best one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from bayes_dl.arrays import Array
from bayes_dl.authoring import TableTask
from bayes_dl.errors import InputError
from bayes_dl.evaluation.people import People
from bayes_dl.evaluation.table_spec import MODEL, PARAMETER, Column, TableSpec
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.task import Task
from bayes_dl.prospective.posteriors import BATCH, is_rough, posteriors
from bayes_dl.prospective.task_space import Space

# Scores a task on so many simulated people. Higher is better.
type Goal = Callable[[Task, int, np.random.Generator], float]

SCORED_TASK = Column("task", "The task that is scored.")
SE = Column("se", "The standard error of the score.", lambda source: source["score"].se)
EXPLAINED = TableSpec(
    "design",
    "A row for each task, model and parameter.",
    (
        SCORED_TASK,
        PARAMETER,
        Column(
            "explained",
            "The share of the variance between people that one run recovers, on the latent scale.",
            lambda source: source["score"].value,
        ),
        SE,
        MODEL,
    ),
)
SEPARATION = TableSpec(
    "design_separation",
    "A row for each task.",
    (
        SCORED_TASK,
        Column(
            "correct",
            "The share of people who are assigned to their own model or group.",
            lambda source: float(source["score"].value),
        ),
        SE,
    ),
)


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The tuning of the search. `validation/task_design.py` checks what it finds against full refits.

    Attributes:
        generations: The candidates are spread over so many.
        carried_over: So many of a generation's best run again, so that a lucky find is not lost.
        elite_share: The best share of a generation, which the next one is drawn around.
        mean_step: How far the mean moves towards the elite's, as a share of the way.
        variance_step: Likewise for the variance.
        narrowing: The factor on the elite's variance.
        people: Simulated people who play each candidate.
        finalists: The best few, who are played by `final_people`.
        proposed: Points drawn at once, up to `tries` times, in the hope of enough that keep the limits.
    """

    generations: int = 12
    carried_over: int = 2
    elite_share: float = 0.2
    mean_step: float = 0.7
    variance_step: float = 0.35
    narrowing: float = 0.7
    people: int = 96
    finalists: int = 8
    final_people: int = 3 * BATCH
    proposed: int = 2000
    tries: int = 50


SEARCH = SearchSettings()


@dataclass(frozen=True)
class Score:
    """How good a task is.

    Attributes:
        value: Measured against the simulated people's true values.
        se: Its standard error.
        expected: Estimates the same with less noise, but relies on the posteriors being exact.
        rough: By person, whether their posterior was measured too roughly.
    """

    value: Array
    se: Array
    expected: Array
    rough: Array


def _batch_sizes(people: int) -> list[int]:
    return [len(part) for part in np.array_split(np.arange(people), math.ceil(people / BATCH))]


def explained(people: People, task: Task, size: int, rng: np.random.Generator) -> Score:
    """Score each parameter: 1 - (mean squared error of the posterior mean) / (variance between people).

    Both are on the latent scale.
    """
    errors = []
    distances = []
    variances = []
    rough = []
    for batch in _batch_sizes(size):
        eta = people.sample(batch, rng)
        runs = people.play(eta, [task], rng)
        found = posteriors(people.definition, runs, people.centre, people.covariance, rng)
        # The product of two estimates' errors is free of their own Monte Carlo noise.
        first, second = found.halves()
        errors.append((eta - first.mean) * (eta - second.mean))
        distances.append(np.square(eta - people.centre))
        variances.append(found.variance)
        rough.append(is_rough(found))

    squared_error = np.hstack(errors)
    squared_distance = np.hstack(distances)
    between_people = squared_distance.mean(axis=1)
    unexplained = squared_error.mean(axis=1) / between_people
    return Score(
        value=1 - unexplained,
        # The delta method, for a ratio of two means.
        se=stats.sem(squared_error - unexplained[:, None] * squared_distance, axis=1) / between_people,
        expected=1 - np.hstack(variances).mean(axis=1) / np.diag(people.covariance),
        rough=np.hstack(rough),
    )


def separation(candidates: Sequence[People], task: Task, size: int, rng: np.random.Generator) -> Score:
    """Score the share of people whose own population has the highest evidence, with as many from each."""
    right = []
    certainty = []
    models = [each.definition for each in candidates]
    rough = []
    for position, people in enumerate(candidates):
        for batch in _batch_sizes(max(8, size // len(candidates))):
            played = people.play_for(models, people.sample(batch, rng), task, rng)
            found = [
                posteriors(each.definition, [runs], each.centre, each.covariance, rng)
                for each, runs in zip(candidates, played, strict=True)
            ]
            log_evidence = np.array([each.log_integral for each in found])
            right.append(log_evidence.argmax(axis=0) == position)
            certainty.append(special.softmax(log_evidence, axis=0).max(axis=0))
            rough.append(is_rough(found[position]))
    hits = np.hstack(right).astype(float)
    return Score(
        value=np.asarray(hits.mean()),
        se=stats.sem(hits),
        expected=np.hstack(certainty).mean(),
        rough=np.hstack(rough),
    )


def search(
    space: Space, goal: Goal, candidates: int, seed: int, advance: Callable[[float], None]
) -> TableTask:
    """Search by the cross-entropy method (Rubinstein 1999), and then look closer at the best few.

    The tasks of one generation are played by the same people, so that they differ less by chance.
    """
    rng = stream(seed, "design", "points")
    size = math.ceil(candidates / SEARCH.generations)
    work = SEARCH.generations * size * SEARCH.people + SEARCH.finalists * SEARCH.final_people

    def best_first(points: Array, people: int, stage: object) -> Array:
        scores = []
        for point in points:
            scores.append(goal(space.task(point), people, stream(seed, "design", stage)))
            advance(people / work)
        return points[np.argsort(scores)[::-1]]

    mean = np.zeros(space.dim)
    sd = np.ones(space.dim)
    ranked = np.empty((0, space.dim))
    for generation in range(SEARCH.generations):
        kept = ranked[: SEARCH.carried_over]
        points = np.vstack([kept, _within_limits(space, mean, sd, size - len(kept), rng)])
        if not len(points):
            raise InputError(
                "No task was found in which just those options are good. Allow larger amounts or finer "
                "rounding, or keep fewer options good."
            )
        ranked = best_first(points, SEARCH.people, generation)
        elite = ranked[: max(2, round(SEARCH.elite_share * size))]
        # Spread is measured from the old mean, which keeps the search wide for as long as it is moving.
        elite_variance = SEARCH.narrowing * np.square(elite - mean).mean(axis=0)
        sd = np.sqrt((1 - SEARCH.variance_step) * sd**2 + SEARCH.variance_step * elite_variance)
        mean = (1 - SEARCH.mean_step) * mean + SEARCH.mean_step * elite.mean(axis=0)

    if space.allows(mean[None])[0]:
        ranked = np.vstack([mean, ranked])
    return space.task(best_first(ranked[: SEARCH.finalists], SEARCH.final_people, "final")[0])


def _within_limits(space: Space, mean: Array, sd: Array, size: int, rng: np.random.Generator) -> Array:
    """Draw up to so many points that the space allows."""
    found = np.empty((0, space.dim))
    for _ in range(SEARCH.tries):
        points = rng.normal(mean, sd, (SEARCH.proposed, space.dim))
        found = np.vstack([found, points[space.allows(points)]])
        if len(found) >= size:
            break
    return found[:size]
