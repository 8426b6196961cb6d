"""Preconditioned Crank-Nicolson (Cotter, Roberts, Stuart & White 2013), for each participant given phi.

z' = sqrt(1 - beta^2) z + beta * noise is reversible under z's standard normal prior, so only the likelihood
decides. With beta near 1 it is a fresh draw from the population, which can reach another mode.
"""

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains

# About this many of a person's coordinates move at once, where there are many.
COORDINATES = 1.6


def crank_nicolson(chains: Chains, z: Array, power: float) -> Array:
    """beta is a uniform number to this power. Takes and returns the chains' z."""
    rng = chains.rng
    beta = rng.random(z.shape[1:]) ** power
    beta = np.where(rng.random(z.shape) < COORDINATES / (len(z) + 1), beta, 0)
    return chains.try_people(z, np.sqrt(1 - beta**2) * z + beta * rng.standard_normal(z.shape), 0)
