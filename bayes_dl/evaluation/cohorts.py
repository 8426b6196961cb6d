"""Where simulated people's parameters come from: given values, the prior, a population, or a fit."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import individual_prior, natural
from bayes_dl.engine.population import Population
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.inference.record import FitRecord, Problem, population_of

DEFAULT_SIZE = 30
MOST_SIMULATED_TRIALS = 20_000_000


def whole_number(name: str, value: Any, lowest: int = 1) -> int:
    if not isinstance(value, Integral) or value < lowest:
        raise InputError(f"{name} must be a whole number from {lowest} up, not {value!r}.")
    return int(value)


def check_size(people: int, trials: int) -> None:
    if people * trials > MOST_SIMULATED_TRIALS:
        raise InputError(
            f"That is {people * trials:,} trials, "
            f"and at most {MOST_SIMULATED_TRIALS:,} are simulated at once."
        )


def simulated_ids(size: int) -> list[str]:
    return [f"sim{i + 1:0{max(3, len(str(size)))}}" for i in range(size)]


def _check_names(definition: Definition, names: Iterable[str]) -> None:
    for name in names:
        if name not in definition.declared:
            raise unknown("parameter", name, definition.parameters)
        if name not in definition.parameters:
            raise InputError(
                f"{definition.name} fixes {name} at {definition.declared[name].fixed:g}. Leave it out."
            )


def given_values(
    definition: Definition, values: Any, participants: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row per participant and a column per parameter, from such a table, a fit's long one, or one dict."""
    if isinstance(values, pd.DataFrame):
        table = values
        if {"participant", "parameter", "estimate"} <= set(table):
            if table.duplicated(["participant", "parameter"]).any():
                raise InputError(
                    "The table has several estimates per participant. Keep one task, method and model."
                )
            table = table.pivot(index="participant", columns="parameter", values="estimate")
        elif "participant" in table:
            table = table.set_index("participant")
        table = table.set_axis(table.index.astype(str))
    elif isinstance(values, Mapping | pd.Series):
        _check_names(definition, dict(values))
        try:
            table = pd.DataFrame(dict(values), index=participants)
        except ValueError as error:
            raise InputError(f"Give each parameter one value, or one per participant ({error}).") from None
        table = table.set_axis(table.index.astype(str))
    else:
        raise InputError(f"Parameters are a DataFrame by participant or a dict by name, not {values!r}.")
    if absent := [name for name in definition.parameters if name not in table]:
        raise InputError(
            f"{definition.name} needs values for {listing(absent)} too. Given: {listing(table.columns)}."
        )
    if table.index.has_duplicates:
        raise InputError(
            f"Participants {listing(table.index[table.index.duplicated()].unique())} have several rows."
        )
    if participants is not None:
        if absent := [name for name in participants if name not in table.index]:
            raise InputError(f"There are no parameters for participants {listing(absent)}.")
        table = table.loc[list(participants)]
    table = table[list(definition.parameters)].apply(pd.to_numeric, errors="coerce").astype(float)
    if (bad := np.argwhere(~np.isfinite(table.to_numpy()))).size:
        raise InputError(
            f"{table.columns[bad[0, 1]]} is not a number for participant {table.index[bad[0, 0]]}."
        )
    return table.rename_axis(index="participant", columns=None)


def from_prior(definition: Definition, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    eta = individual_prior(definition).sample(int(np.prod(shape)), rng)
    return natural(list(definition.parameters.values()), eta).reshape(-1, *shape)


def stated_population(definition: Definition, population: Any) -> Array:
    """(2, parameter): each parameter's latent mu and sigma, from a dict or a fit's population table."""
    if isinstance(population, pd.DataFrame) and {"parameter", "mu", "sigma"} <= set(population):
        if population["parameter"].duplicated().any():
            raise InputError("The population table has several rows per parameter. Keep one task and model.")
        population = dict(zip(population["parameter"], population[["mu", "sigma"]].to_numpy(), strict=True))
    _check_names(definition, population if isinstance(population, Mapping) else ())
    with suppress(LookupError, TypeError, ValueError):
        stated = np.array([population[name] for name in definition.parameters], dtype=float).T
        mu, sigma = stated
        if mu.ndim == 1 and np.isfinite(stated).all() and (sigma >= 0).all():
            return stated
    raise InputError(
        "A population gives (mu, sigma) on the latent scale, with sigma >= 0, "
        f"for each of {listing(definition.parameters)}."
    )


def from_population(definition: Definition, population: Any, size: int, rng: np.random.Generator) -> Array:
    mu, sigma = stated_population(definition, population)[:, :, None]
    return natural(list(definition.parameters.values()), rng.normal(mu, sigma, (len(mu), size)))


def cohort(
    definition: Definition, size: int, parameters: Any, population: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """A row of parameters per person: those given, or drawn from the population, or else from the prior."""
    ids = simulated_ids(size)
    if parameters is not None:
        if population is not None:
            raise InputError("Give parameters or a population, not both.")
        table = given_values(definition, parameters, None if isinstance(parameters, pd.DataFrame) else ids)
        for name, parameter in definition.parameters.items():
            if parameter.range and not table[name].between(*parameter.range).all():
                raise InputError(
                    f"{name} must be from {parameter.range[0]:g} to {parameter.range[1]:g}, but runs from "
                    f"{table[name].min():g} to {table[name].max():g}. To allow that, "
                    "widen its range with priors."
                )
        return table
    theta = (
        from_prior(definition, (size,), rng)
        if population is None
        else from_population(definition, population, size, rng)
    )
    return pd.DataFrame(theta.T, index=ids, columns=list(definition.parameters))


def covariates_for(problem: Problem, target: Trials) -> pd.DataFrame:
    """By participant of the target: the covariates that the fit had for them, or else the target's."""
    given, fitted = target.covariates, problem.trials.covariates
    seen = given.index.isin(fitted.index)
    parts = [fitted.loc[given.index[seen]], given[~seen]]
    return pd.concat([part for part in parts if len(part)]).loc[given.index]


def population_for(problem: Problem, covariates: pd.DataFrame) -> Population:
    """The fit's population layer for other people, who need the covariates of its formula."""
    return population_of(problem.definition, problem.settings, covariates, len(problem.trials.tasks))


def newcomers(record: FitRecord, covariates: pd.DataFrame, draws: Array, rng: np.random.Generator) -> Array:
    """(parameter, draw, person) for people whom a hierarchical fit never saw, at these of its draws."""
    assert record.phi is not None
    population, phi = (
        population_for(record.problem, covariates),
        record.phi.reshape(len(record.phi), -1)[:, draws],
    )
    eta = population.latent(phi, rng.standard_normal((population.dim, len(draws), population.size)))
    return natural(list(record.definition.parameters.values()), eta)


def rows_for_task(record: FitRecord, task: str) -> slice:
    """Which rows of the fit's theta play this task. Only a correlated joint fit has a choice."""
    k, tasks = len(record.definition.parameters), record.problem.trials.tasks
    if len(record.theta) == k:
        return slice(0, k)
    if task not in tasks:
        raise InputError(f"This joint fit has parameters for {listing(tasks)}, but none for {task!r}.")
    return slice(tasks.index(task) * k, (tasks.index(task) + 1) * k)


def draws_for(record: FitRecord, covariates: pd.DataFrame, rng: np.random.Generator) -> Array:
    """All draws (parameter, draw, person) for these people, matched by id.

    Those whom the fit never saw come from its population if it has one, and are otherwise NaN.
    """
    merged = record.theta.reshape(len(record.theta), -1, record.theta.shape[-1])
    position = record.people.index.get_indexer(covariates.index)
    theta, unseen = merged[:, :, position], position < 0
    if unseen.any():
        hierarchical = record.phi is not None
        theta[:, :, unseen] = (
            newcomers(record, covariates[unseen], np.arange(merged.shape[1]), rng) if hierarchical else np.nan
        )
    return np.asarray(theta)


def repeated(theta: Array, repeats: int, rng: np.random.Generator) -> Array:
    """A fresh draw for each repeat, while they last."""
    return theta[:, np.resize(rng.permutation(theta.shape[1]), repeats)]
