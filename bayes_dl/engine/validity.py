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
from bayes_dl.engine.kernel.scorer import FusedScorer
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
    return ValidMass.of(_invalid_members(definition, tasks, population, rng))


def valid_for_mixture(
    components: Sequence[tuple[Definition, Sequence[Runs], Population]],
    n_shares: int,
    rng: np.random.Generator,
) -> ValidMass:
    """Measure the prior of a mixture, whose shares are uniform. A share beyond the components' is valid."""
    size = components[0][2].size
    bounds = rng.dirichlet(np.ones(n_shares), DRAWS).cumsum(axis=1)
    follows = (rng.random((DRAWS, size, 1)) > bounds[:, None]).sum(axis=2)
    invalid = np.zeros((DRAWS, size), dtype=bool)
    for position, component in enumerate(components):
        invalid |= (follows == position) & _invalid_members(*component, rng)
    return ValidMass.of(invalid)


def _invalid_members(
    definition: Definition, tasks: Sequence[Runs], population: Population, rng: np.random.Generator
) -> Array:
    phi = population.sample_prior(DRAWS, rng)
    parts = []
    for first in range(0, population.size, BATCH):
        people = list(range(first, min(first + BATCH, population.size)))
        z = rng.standard_normal((population.dim, DRAWS, len(people)))
        eta = population.take(people).latent(phi, z)
        parts.append(_invalid(definition, [runs.take(people) for runs in tasks], eta))
    return np.hstack(parts)


def valid_draws(scorer: FusedScorer, theta: Array) -> Array:
    """Put valid draws of theta (parameter, draw) in the place of those that are invalid on the scorer's run.

    Draws from a fit of other trials may be invalid on these. If all are, they stay as they are.
    """
    invalid = scorer.invalid(theta)
    if invalid.all() or not invalid.any():
        return theta
    valid = np.flatnonzero(~invalid)
    kept = np.arange(len(invalid))
    kept[invalid] = valid[np.linspace(0, len(valid) - 1, invalid.sum()).astype(int)]
    return theta[:, kept]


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
