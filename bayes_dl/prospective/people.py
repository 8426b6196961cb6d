"""The population that a study or a task is planned for, and simulated people from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.data.trials import on_tasks
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError, listing
from bayes_dl.evaluation.cohorts import stated_population
from bayes_dl.evaluation.playing import play
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.task import Task
from bayes_dl.prospective.reference import population_draws
from bayes_dl.stats.mixture import Mixture


@dataclass(frozen=True, eq=False)
class People:
    """A model, and how its latent values vary between people.

    Attributes:
        latent: A normal for each posterior draw of the population, or the one that was stated.
        two_visits: From a correlated joint fit: each draw's covariance of its first two tasks' rows.
    """

    definition: Definition
    latent: Mixture
    origin: str
    two_visits: Array | None = None

    @classmethod
    def stated(cls, definition: Definition, population: Any) -> "People":
        mu, sigma = stated_population(definition, population)
        if fixed := [name for name, sd in zip(definition.parameters, sigma, strict=True) if sd == 0]:
            raise InputError(
                f"The population gives {listing(fixed)} a sigma of 0. If everyone has the same value, fix "
                f"it in the model: get_model(..., priors={{{fixed[0]!r}: VALUE}})."
            )
        return cls(definition, Mixture.independent(mu, sigma), "the stated population")

    @classmethod
    def fitted(cls, record: FitRecord, task: str, among: Array | None = None) -> "People":
        """With the mean and the covariance that the fit gives its people, or those `among`, on average.

        A correlated joint fit gives its rows for this task, or else for its first.
        """
        phi, population = population_draws(record), record.problem.population
        chosen = range(population.size) if among is None else np.flatnonzero(among).tolist()
        each = [population.predictive(phi, person) for person in chosen]
        means = np.mean([normals.means for normals in each], axis=0)
        covariances = np.mean([normals.covariances for normals in each], axis=0)
        k, first, two_visits = len(record.definition.parameters), 0, None
        origin = f"the population fitted to {len(each)} people{on_tasks([record.problem.task])}"
        if population.copies > 1:
            tasks = record.problem.trials.tasks
            position = tasks.index(task) if task in tasks else 0
            first, two_visits = position * k, covariances[:, : 2 * k, : 2 * k]
            origin += f" (its part for {tasks[position]})"
        rows = slice(first, first + k)
        latent = Mixture(each[0].weights, means[:, rows], covariances[:, rows, rows])
        return cls(record.definition, latent, origin, two_visits)

    @property
    def names(self) -> list[str]:
        return list(self.definition.parameters)

    @property
    def typical(self) -> tuple[Array, Array]:
        """The mean (latent, 1) and the covariance, averaged over the draws."""
        return self.latent.means.mean(axis=0)[:, None], self.latent.covariances.mean(axis=0)

    def play(self, eta: Array, tasks: Sequence[Task], rng: np.random.Generator) -> list[Runs]:
        """Each task's runs, for eta (latent, person) with the parameters once for each task."""
        thetas = np.split(natural(list(self.definition.parameters.values()), eta), len(tasks))
        return [
            play(self.definition, theta[:, None], task, rng).runs
            for theta, task in zip(thetas, tasks, strict=True)
        ]


def drawn(centre: Array, covariance: Array, size: int, rng: np.random.Generator) -> Array:
    """eta (latent, person) from a normal, with a centre (latent, person) for each person or one for all."""
    return np.asarray(centre + np.linalg.cholesky(covariance) @ rng.standard_normal((len(covariance), size)))
