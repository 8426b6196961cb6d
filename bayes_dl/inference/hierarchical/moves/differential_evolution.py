"""Differential evolution with an archive (ter Braak & Vrugt 2008), for each participant given phi.

A step is a multiple of the difference of two of the person's earlier draws, so it has their posterior's own
shape and scale. The two are equally likely in either order, which makes the proposal symmetric.
"""

import math

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.hierarchical.chains import Chains

# The multiple is log-uniform over this range, divided by the root of the dimension.
LOG_MULTIPLES = (math.log(0.3), math.log(2))


def differential_evolution(chains: Chains, z: Array, archive: Array) -> Array:
    """`archive` is z (latent, earlier draw, participant). Takes and returns the chains' z."""
    rng = chains.rng
    dim, draws, people = archive.shape
    pair = rng.integers(draws, size=(2, *z.shape[1:])) * people + np.arange(people)
    ends = archive.reshape(dim, -1).take(pair, axis=1)
    multiple = np.exp(rng.uniform(*LOG_MULTIPLES, size=z.shape[1:])) / math.sqrt(dim)
    proposed = z + multiple * (ends[:, 0] - ends[:, 1])
    return chains.try_people(z, proposed, (z * z - proposed * proposed).sum(axis=0) / 2)
