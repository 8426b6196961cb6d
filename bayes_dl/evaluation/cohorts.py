"""Where simulated people's parameters come from: given values, the prior, a population, or a fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import individual_prior, natural
from bayes_dl.engine.population import Population
from bayes_dl.errors import InputError, is_whole, listing
from bayes_dl.evaluation.people import People, check_parameter_names
from bayes_dl.inference.record import FitRecord, Problem, population_of

# A row for each person, or such a table for each task where covariates change between visits.
type Covariates = pd.DataFrame | Sequence[pd.DataFrame]

DEFAULT_SIZE = 30
MOST_SIMULATED_TRIALS = 20_000_000


def whole_number(name: str, value: Any, lowest: int = 1) -> int:
    """Return the value of the option with this name, or refuse it."""
    if not is_whole(value) or value < lowest:
        raise InputError(f"{name} must be a whole number from {lowest} up, not {value!r}.")
    return int(value)


def check_size(people: int, trials: int) -> None:
    """Refuse a simulation that would not fit in memory."""
    if people * trials > MOST_SIMULATED_TRIALS:
        raise InputError(
            f"That is {people * trials:,} trials, "
            f"and at most {MOST_SIMULATED_TRIALS:,} are simulated at once."
        )


def simulated_ids(size: int) -> list[str]:
    """Return the ids sim001, sim002 and so on, which sort as text in their own order."""
    digits = max(3, len(str(size)))
    return [f"sim{number:0{digits}}" for number in range(1, size + 1)]


# From a model.


def cohort(
    definition: Definition, size: int, parameters: Any, population: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """Return a row of parameters per person: those given, or draws from the population, or from the prior."""
    if parameters is not None and population is not None:
        raise InputError("Give parameters or a population, not both.")
    ids = simulated_ids(size)
    if parameters is not None:
        table = given_values(definition, parameters, None if isinstance(parameters, pd.DataFrame) else ids)
        check_bounds(definition, table.to_numpy().T)
        return table
    if population is None:
        theta = from_prior(definition, (size,), rng)
    else:
        people = People.stated(definition, population)
        theta = people.natural(people.sample(size, rng))
    return pd.DataFrame(theta.T, index=ids, columns=list(definition.parameters))


def from_prior(definition: Definition, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draw theta (parameter, *shape) from the prior of an `individual` fit."""
    eta = individual_prior(definition).sample(int(np.prod(shape)), rng)
    return natural(list(definition.parameters.values()), eta).reshape(-1, *shape)


def check_bounds(definition: Definition, theta: Array) -> None:
    """Refuse to simulate from theta (parameter, participant) that the model's parameters cannot take."""
    for (name, parameter), values in zip(definition.parameters.items(), theta, strict=True):
        if parameter.contains(values).all():
            continue
        lowest = f"{values.min():g}"
        highest = f"{values.max():g}"
        found = f"is {lowest}" if lowest == highest else f"runs from {lowest} to {highest}"
        remedy = " To allow that, widen its range with priors." if parameter.range else ""
        raise InputError(f"{name} must be {parameter.allowed}, but {found}.{remedy}")


def given_values(
    definition: Definition, values: Any, participants: Sequence[str] | None = None
) -> pd.DataFrame:
    """Return a row per participant and a column per parameter.

    Args:
        values: Such a table, a fit's long table of estimates, or one dict for everyone.
        participants: Whose rows to keep, in which order. By default, all as they are.
    """
    table = _as_table(definition, values, participants)
    table = table.set_axis(table.index.astype(str))
    if absent := [name for name in definition.parameters if name not in table]:
        raise InputError(
            f"{definition.name} needs values for {listing(absent)} too. Given: {listing(table.columns)}."
        )
    if table.index.has_duplicates:
        repeated_ids = table.index[table.index.duplicated()].unique()
        raise InputError(f"Participants {listing(repeated_ids)} have several rows.")
    if participants is not None:
        if absent := [name for name in participants if name not in table.index]:
            raise InputError(f"There are no parameters for participants {listing(absent)}.")
        table = table.loc[list(participants)]
    table = table[list(definition.parameters)].apply(pd.to_numeric, errors="coerce").astype(float)
    rows, columns = np.nonzero(~np.isfinite(table.to_numpy()))
    if rows.size:
        raise InputError(
            f"{table.columns[columns[0]]} is not a number for participant {table.index[rows[0]]}."
        )
    return table.rename_axis(index="participant", columns=None)


def _as_table(definition: Definition, values: Any, participants: Sequence[str] | None) -> pd.DataFrame:
    if isinstance(values, Mapping | pd.Series):
        check_parameter_names(definition, dict(values))
        try:
            return pd.DataFrame(dict(values), index=participants)
        except ValueError as error:
            raise InputError(f"Give each parameter one value, or one per participant ({error}).") from None
    if not isinstance(values, pd.DataFrame):
        raise InputError(f"Parameters are a DataFrame by participant or a dict by name, not {values!r}.")
    if {"participant", "parameter", "estimate"} <= set(values):
        if values.duplicated(["participant", "parameter"]).any():
            raise InputError(
                "The table has several estimates per participant. Keep one task, method and model."
            )
        return values.pivot(index="participant", columns="parameter", values="estimate")
    return values.set_index("participant") if "participant" in values else values


# From a fit.


def covariates_for(problem: Problem, target: Trials) -> pd.DataFrame:
    """Return the covariates of the target's participants: those that the fit had, or else the target's."""
    given = target.covariates
    fitted = problem.trials.covariates
    seen = given.index.isin(fitted.index)
    parts = [fitted.loc[given.index[seen]], given[~seen]]
    return pd.concat([part for part in parts if len(part)]).loc[given.index]


def population_for(problem: Problem, covariates: Covariates) -> Population:
    """Return the fit's population layer for other people, who need the covariates of its formula."""
    return population_of(problem.definition, problem.settings, covariates, len(problem.trials.tasks))


def newcomers(record: FitRecord, covariates: Covariates, draws: Array, rng: np.random.Generator) -> Array:
    """Draw theta (parameter, draw, person) for people whom a hierarchical fit never saw, at these draws."""
    return members(record, population_for(record.problem, covariates), draws, rng)


def members(record: FitRecord, population: Population, draws: Array, rng: np.random.Generator) -> Array:
    """Do as `newcomers`, for the people of a population layer that `population_for` has made."""
    assert record.phi is not None
    phi = record.phi.reshape(len(record.phi), -1)[:, draws]
    eta = population.latent(phi, rng.standard_normal((population.dim, len(draws), population.size)))
    return natural(list(record.definition.parameters.values()), eta)


def rows_for_task(record: FitRecord, task: str) -> slice:
    """Return the rows of the fit's theta that play this task. Only a correlated joint fit has a choice."""
    k = len(record.definition.parameters)
    tasks = record.problem.trials.tasks
    if len(record.theta) == k:
        return slice(0, k)
    if task not in tasks:
        raise InputError(f"This joint fit has parameters for {listing(tasks)}, but none for {task!r}.")
    return record.problem.rows(task)


def draws_for(record: FitRecord, covariates: pd.DataFrame, rng: np.random.Generator) -> Array:
    """Return all draws (parameter, draw, person) for these people, who are matched by id.

    Those whom the fit never saw come from its population if it has one, and are otherwise NaN.
    """
    position = record.people.index.get_indexer(covariates.index)
    theta = record.draws()[:, :, position]
    unseen = position < 0
    if record.phi is None:
        theta[:, :, unseen] = np.nan
    elif unseen.any():
        theta[:, :, unseen] = newcomers(record, covariates[unseen], np.arange(theta.shape[1]), rng)
    return np.asarray(theta)


def repeated(theta: Array, repeats: int, rng: np.random.Generator) -> Array:
    """Pick a fresh draw of theta (parameter, draw, person) for each repeat, for as long as they last."""
    return theta[:, np.resize(rng.permutation(theta.shape[1]), repeats)]
