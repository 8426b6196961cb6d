"""A parameter's value where the columns of its formula take given values.

On the latent scale, for person i on trial t (see `data/conditions.py`):

    eta_it = eta_i + x_it' g_i

The population's median follows from the same equation, with the means of eta_i and g_i in their place.
"""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import natural
from bayes_dl.inference.record import Problem

# By column: a factor's level, or a number's distance from its mean in SDs. Other columns are at their centre.
type At = Mapping[str, str | float]
# Gives the latent values of a parameter or a slope, by its name, where the covariates are at these values.
type Latents = Callable[[str, At], Array]


def between_design(problem: Problem) -> Design:
    """Give the design of the terms between people and visits, with the task as a factor like any other."""
    return problem.settings.design.with_tasks(problem.trials.tasks)


def population_means(problem: Problem, phi: Array) -> Latents:
    """Give the population's latent means, each as (chain, draw)."""
    population = problem.population
    design = between_design(problem)

    def coded(name: str, at: At) -> Array:
        if name not in design.levels:
            return np.array([float(at.get(name, 0))])
        if name in at:
            return design.level_rows(name)[str(at[name])]
        return np.zeros(len(design.levels[name]) - 1)

    def mean(name: str, at: At) -> Array:
        total = phi[population.names.index(name)]
        for effect in population.effects:
            if effect.parameter == name:
                row = reduce(np.kron, [coded(covariate, at) for covariate in effect.term])
                total = total + np.tensordot(row, phi[effect.entries], 1)
        return np.asarray(total)

    return mean


def peoples_own(definition: Definition, eta: Array) -> Latents:
    """Give people's own latent values, from an array with the parameters on its first axis."""
    rows = dict(zip(definition.parameters, eta, strict=True))
    return lambda name, _: rows[name]


def latent_at(definition: Definition, latents: Latents, parameter: str, at: At) -> Array:
    total = latents(parameter, at)
    if slopes := definition.conditions.slopes_of(parameter):
        for slope, weight in zip(slopes, definition.conditions.weights(parameter, at), strict=True):
            total = total + weight * latents(slope.name, at)
    return total


def value_at(definition: Definition, latents: Latents, parameter: str, at: At) -> Array:
    """Give the same as `latent_at`, on the parameter's own scale."""
    eta = latent_at(definition, latents, parameter, at)
    return np.asarray(natural([definition.parameters[parameter]], eta[None])[0])


def formula_terms(problem: Problem) -> dict[str, list[tuple[str, ...]]]:
    """List each parameter's terms as its formula has them: between people, within runs, and crossed."""
    conditions = problem.definition.conditions
    slopes = {slope.name: slope for slope in conditions.slopes}
    found = {name: [tuple(term) for term in terms] for name, terms in conditions.design.terms.items()}
    for effect in problem.population.effects:
        slope = slopes.get(effect.parameter)
        name = effect.parameter if slope is None else slope.parameter
        term = (*(() if slope is None else slope.term), *effect.term)
        if term not in found.setdefault(name, []):
            found[name].append(term)
    return {name: found[name] for name in problem.definition.parameters if name in found}
