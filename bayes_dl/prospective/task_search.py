"""How well a task measures parameters or tells populations apart, and the search for the best one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.task import Task
from bayes_dl.paradigms.tabled import TabledTask
from bayes_dl.prospective.people import People, drawn
from bayes_dl.prospective.posteriors import BATCH, posteriors
from bayes_dl.prospective.task_space import Space

GENERATIONS, ELITE_SHARE, SMOOTHING = 12, 0.2, 0.7
SEARCH_PEOPLE, FINALISTS, FINAL_PEOPLE = 96, 8, 3 * BATCH
# Points drawn at once, and how often, in the hope of enough that keep the limits.
PROPOSED, TRIES = 2000, 50

type Goal = Callable[[Task, int, np.random.Generator], float]


@dataclass(frozen=True)
class Score:
    """`expected` estimates the same as `value` with less noise, but relies on the posteriors being exact."""

    value: Array
    se: Array
    expected: Array
    poor: Array


def _sizes(people: int) -> list[int]:
    return [len(part) for part in np.array_split(np.arange(people), -(-people // BATCH))]


def explained(people: People, task: Task, size: int, rng: np.random.Generator) -> Score:
    """By parameter: 1 - (mean squared error of the posterior mean) / (variance between people), on eta."""
    centre, covariance = people.typical
    errors, distances, variances, poor = [], [], [], []
    for batch in _sizes(size):
        eta = drawn(centre, covariance, batch, rng)
        found = posteriors(people.definition, people.play(eta, [task], rng), centre, covariance, rng)
        # The product of two estimates' errors is free of their own Monte Carlo noise.
        first, second = found.halves()
        errors.append((eta - first.mean) * (eta - second.mean))
        distances.append(np.square(eta - centre))
        variances.append(found.variance)
        poor.append(found.poor)
    error, distance = np.hstack(errors), np.hstack(distances)
    left = error.mean(axis=1) / distance.mean(axis=1)
    se = stats.sem(error - left[:, None] * distance, axis=1) / distance.mean(axis=1)
    return Score(1 - left, se, 1 - np.hstack(variances).mean(axis=1) / np.diag(covariance), np.hstack(poor))


def separation(candidates: Sequence[People], task: Task, size: int, rng: np.random.Generator) -> Score:
    """The share of people, equally many from each population, for whom their own has the highest evidence."""
    right, sure, poor = [], [], []
    for position, people in enumerate(candidates):
        for batch in _sizes(max(8, size // len(candidates))):
            runs = people.play(drawn(*people.typical, batch, rng), [task], rng)
            found = [posteriors(rival.definition, runs, *rival.typical, rng) for rival in candidates]
            evidence = np.array([each.log_evidence for each in found])
            right.append(evidence.argmax(axis=0) == position)
            sure.append(special.softmax(evidence, axis=0).max(axis=0))
            poor.append(found[position].poor)
    hits = np.hstack(right).astype(float)
    return Score(np.asarray(hits.mean()), stats.sem(hits), np.hstack(sure).mean(), np.hstack(poor))


def _allowed(space: Space, mean: Array, sd: Array, size: int, rng: np.random.Generator) -> Array:
    found = np.empty((0, space.dim))
    for _ in range(TRIES):
        points = rng.normal(mean, sd, (PROPOSED, space.dim))
        if len(found := np.vstack([found, points[space.allows(points)]])) >= size:
            break
    return found[:size]


def search(
    space: Space, goal: Goal, candidates: int, seed: int, advance: Callable[[float], None]
) -> TabledTask:
    """The cross-entropy method (Rubinstein 1999), and then a closer look at the best few.

    The tasks of one generation are played by the same people, so that they differ less by chance.
    """
    size, rng = -(-candidates // GENERATIONS), stream(seed, "design", "points")
    mean, sd, leaders = np.zeros(space.dim), np.ones(space.dim), np.empty((0, space.dim))
    work = GENERATIONS * size * SEARCH_PEOPLE + FINALISTS * FINAL_PEOPLE

    def ranked(points: Array, people: int, stage: object) -> Array:
        scores = []
        for point in points:
            scores.append(goal(space.task(point), people, stream(seed, "design", stage)))
            advance(people / work)
        return points[np.argsort(scores)[::-1]]

    for generation in range(GENERATIONS):
        # The last generation's best two run again, so that a lucky find is not lost.
        points = np.vstack([leaders[:2], _allowed(space, mean, sd, size - len(leaders[:2]), rng)])
        if not len(points):
            raise InputError(
                "No task was found in which just those options are good. Allow larger amounts or finer "
                "rounding, or keep fewer options good."
            )
        leaders = ranked(points, SEARCH_PEOPLE, generation)
        elite = leaders[: max(2, round(ELITE_SHARE * size))]
        # Spread is measured from the old mean, which keeps the search wide for as long as it is moving.
        sd = np.sqrt((1 - SMOOTHING / 2) * sd**2 + SMOOTHING / 2 * np.square(elite - mean).mean(axis=0) * 0.7)
        mean = (1 - SMOOTHING) * mean + SMOOTHING * elite.mean(axis=0)
    finalists = np.vstack([mean[None][space.allows(mean[None])], leaders])[:FINALISTS]
    return space.task(ranked(finalists, FINAL_PEOPLE, "final")[0])
