"""A population, stated by the user or fitted to a pilot study, and simulated people from it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import on_tasks
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.playing import play, simulated_trials
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.runs import Runs
from bayes_dl.modelling.task import Task
from bayes_dl.stats.mixture import Mixture

# So many posterior draws of a fitted population stand for all that the fit leaves uncertain about it.
KEPT_DRAWS = 240


@dataclass(frozen=True, eq=False)
class People:
    """A model, and how its latent values vary between people.

    Attributes:
        latent: A normal for each posterior draw of the population, or the one that was stated.
        origin: Where the population comes from, in words.
        two_visits: From a correlated joint fit: each draw's covariance of its first two tasks' rows.
    """

    definition: Definition
    latent: Mixture
    origin: str
    two_visits: Array | None = None

    @classmethod
    def stated(cls, definition: Definition, population: Any) -> Self:
        """Take each parameter's latent (mu, sigma) from a dict, or from a fit's population table."""
        mu, sigma = _mu_and_sigma(definition, population)
        return cls(definition, Mixture.independent(mu, sigma), "the stated population")

    @classmethod
    def fitted(cls, record: FitRecord, task: str, among: Array | None = None) -> Self:
        """Take the mean and the covariance that the fit gives its people, on average.

        Args:
            task: A correlated joint fit gives its rows for this task, or else for its first.
            among: A Boolean mask of the people to average over. By default, everyone.
        """
        phi = population_draws(record)
        problem = record.problem
        chosen = range(problem.population.size) if among is None else np.flatnonzero(among).tolist()
        each = [problem.population.predictive(phi, person) for person in chosen]
        means = np.mean([normals.means for normals in each], axis=0)
        covariances = np.mean([normals.covariances for normals in each], axis=0)
        latent = Mixture(each[0].weights, means, covariances)
        origin = f"the population fitted to {len(each)} people{on_tasks([problem.task])}"
        if problem.population.copies == 1:
            return cls(record.definition, latent, origin)

        played = task if task in problem.trials.tasks else problem.trials.tasks[0]
        first_two = slice(0, 2 * len(record.definition.parameters))
        return cls(
            record.definition,
            latent.marginal(problem.rows(played)),
            f"{origin} (its part for {played})",
            two_visits=latent.marginal(first_two).covariances,
        )

    @property
    def names(self) -> list[str]:
        """The names of the parameters."""
        return list(self.definition.parameters)

    @property
    def centre(self) -> Array:
        """The latent mean (latent, 1), averaged over the population's draws."""
        return np.asarray(self.latent.means.mean(axis=0)[:, None])

    @property
    def covariance(self) -> Array:
        """The latent covariance, averaged over the population's draws."""
        return np.asarray(self.latent.covariances.mean(axis=0))

    def with_means(self, means: Mapping[str, float]) -> Self:
        """Return the same people, with other latent means for some parameters."""
        moved = self.latent.means.copy()
        for name, mean in means.items():
            moved[:, self.names.index(name)] = mean
        return replace(self, latent=replace(self.latent, means=moved))

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw the latent values (latent, person) of new people from the average population."""
        return drawn(self.centre, self.covariance, size, rng)

    def natural(self, eta: Array) -> Array:
        """Return the parameters that these latent values stand for."""
        return natural(list(self.definition.parameters.values()), eta)

    def play(self, eta: Array, tasks: Sequence[Task], rng: np.random.Generator) -> list[Runs]:
        """Let people play each task. `eta` (latent, person) holds the parameters once for each task."""
        thetas = np.split(self.natural(eta), len(tasks))
        return [
            play(self.definition, theta[:, None], task, rng).runs
            for theta, task in zip(thetas, tasks, strict=True)
        ]

    def play_for(
        self, models: Sequence[Definition], eta: Array, task: Task, rng: np.random.Generator
    ) -> list[Runs]:
        """Let people play once, and return their runs as each of these models needs them."""
        if all(model.conditions == self.definition.conditions for model in models):
            return self.play(eta, [task], rng) * len(models)
        people = pd.DataFrame(index=[str(number) for number in range(eta.shape[1])])
        task = recording(task, columns_of(models))
        trials = simulated_trials(self.definition, [self.natural(eta)], [task], people, rng)
        return [model.runs(trials) for model in models]


def columns_of(models: Iterable[Definition]) -> set[str]:
    """Return the columns by which any of these models' parameters vary within a run."""
    return {name for model in models for name in model.conditions.columns}


def recording(task: Task, columns: Iterable[str]) -> Task:
    """Have simulated trials keep these columns of a task seen in data, even if their model reads none.

    People then take the rows of those columns in turn, as they do with any conditions that were given.
    """
    given = {name: task.conditions[name]._replace(owners=()) for name in columns if name in task.conditions}
    return replace(task, conditions={**task.conditions, **given})


def drawn(centre: Array, covariance: Array, size: int, rng: np.random.Generator) -> Array:
    """Draw eta (latent, person) from a normal, with a centre (latent, person) for each or one for all."""
    # A value that is the same for everyone has no variance, which Cholesky's method cannot take.
    constant = np.diag(np.diag(covariance) == 0)
    root = np.linalg.cholesky(covariance + constant) - constant
    return np.asarray(centre + root @ rng.standard_normal((len(covariance), size)))


def population_draws(record: FitRecord) -> Array:
    """Return draws phi (entry, draw) of a fit's population, thinned evenly over the chains."""
    if record.phi is None:
        raise InputError(
            f"The {record.method} fit of {record.definition.name} has no population. "
            'Fit it with method="hierarchical".'
        )
    phi = record.phi.reshape(len(record.phi), -1)
    return phi[:, np.unique(np.linspace(0, phi.shape[1] - 1, KEPT_DRAWS).astype(int))]


def check_parameter_names(definition: Definition, names: Iterable[str]) -> None:
    """Refuse a name that is not one of the model's free parameters."""
    for name in names:
        if name not in definition.declared:
            raise unknown("parameter", name, definition.parameters)
        if name not in definition.parameters:
            raise InputError(
                f"{definition.name} fixes {name} at {definition.declared[name].fixed:g}. Leave it out."
            )


def _mu_and_sigma(definition: Definition, population: Any) -> tuple[Array, Array]:
    if isinstance(population, pd.DataFrame) and {"parameter", "mu", "sigma"} <= set(population):
        if population["parameter"].duplicated().any():
            raise InputError("The population table has several rows per parameter. Keep one task and model.")
        population = dict(zip(population["parameter"], population[["mu", "sigma"]].to_numpy(), strict=True))
    if isinstance(population, Mapping):
        check_parameter_names(definition, population)
    with suppress(LookupError, TypeError, ValueError):
        stated = np.array([population[name] for name in definition.parameters], dtype=float).T
        mu, sigma = stated
        if mu.ndim == 1 and np.isfinite(stated).all() and (sigma >= 0).all():
            return mu, sigma
    raise InputError(
        "A population gives (mu, sigma) on the latent scale, with sigma >= 0, "
        f"for each of {listing(definition.parameters)}."
    )
