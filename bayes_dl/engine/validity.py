"""How much of a prior a model finds valid, where it calls some parameters invalid by `Trial.require`.

Invalid parameters predict no data at all. Left in the prior, they would lower the evidence by their share,
whatever people did. So the prior is taken to be cut to the valid part, and the evidence is divided by that
part's mass. The posterior is the same either way.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import individual_prior, natural
from bayes_dl.engine.population import Population
from bayes_dl.engine.unknowns import task_rows
from bayes_dl.errors import Issue, Severity
from bayes_dl.modelling.runs import Runs

DRAWS = 2000
# So many people are tried at a time, which bounds the memory.
BATCH = 64
# From this share on, the prior as it is stated says little about the one that was used.
LARGE_SHARE = 0.5


class ValidMass(NamedTuple):
    """What draws from a prior show.

    Attributes:
        log_mass: ln of the chance that everyone's parameters are valid.
        error: Its Monte Carlo standard error.
        invalid_share: The chance that one person's are not.
    """

    log_mass: float
    error: float
    invalid_share: float

    @classmethod
    def of(cls, invalid: Array) -> "ValidMass":
        """Sum up a mask (draw, participant). If no draw is valid, half of one is taken to be."""
        valid = max(float((~invalid.any(axis=1)).sum()), 0.5)
        error = math.sqrt(1 / valid - 1 / len(invalid))
        return cls(math.log(valid / len(invalid)), error, float(invalid.mean()))


def _invalid(definition: Definition, tasks: Sequence[Runs], eta: Array) -> Array:
    """Return a mask (draw, participant) of where eta (latent, draw, participant) is invalid on any task."""
    parameters = list(definition.parameters.values())
    theta = natural(parameters, eta)
    by_task = [
        definition.scorer(runs).invalid(theta[task_rows(task, len(parameters), len(theta))])
        for task, runs in enumerate(tasks)
    ]
    return np.asarray(np.any(by_task, axis=0))


def valid_for_one(definition: Definition, tasks: Sequence[Runs], rng: np.random.Generator) -> ValidMass:
    """Measure the prior of an `individual` fit, on one participant's run of each task."""
    eta = individual_prior(definition).sample(DRAWS, rng)
    return ValidMass.of(_invalid(definition, tasks, eta[..., None]))


def valid_for_all(
    definition: Definition, tasks: Sequence[Runs], population: Population, rng: np.random.Generator
) -> ValidMass:
    """Measure the prior of a hierarchical fit. Each draw is a population, and everyone drawn from it."""
    phi = population.sample_prior(DRAWS, rng)
    parts = []
    for first in range(0, population.size, BATCH):
        people = list(range(first, min(first + BATCH, population.size)))
        z = rng.standard_normal((population.dim, DRAWS, len(people)))
        eta = population.take(people).latent(phi, z)
        parts.append(_invalid(definition, [runs.take(people) for runs in tasks], eta))
    return ValidMass.of(np.hstack(parts))


def invalid_prior(share: float) -> list[Issue]:
    """Report the share of the prior that is invalid, if any is."""
    if not share > 0:
        return []
    text = (
        f"On these trials, the model finds {100 * share:.2g}% of its prior invalid. No estimate lies there, "
        "and the evidence is that of the rest of the prior."
    )
    if share < LARGE_SHARE:
        return [Issue("invalid_prior", Severity.NOTE, text)]
    return [Issue("invalid_prior", Severity.WARNING, f"{text} Consider narrower ranges or priors.")]
