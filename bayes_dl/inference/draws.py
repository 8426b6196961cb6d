"""What the hierarchical samplers are given, and what they give back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.inference.batches import Batches
from bayes_dl.inference.progress import Report

CHAINS = 4
# Each extension doubles the run, so a fit's budget is 16 times its first run.
EXTENSIONS = 4


@dataclass(frozen=True)
class SamplingTask:
    likelihood: LatentLikelihood
    population: Population
    tasks: tuple[str, ...]
    rng: np.random.Generator
    batches: Batches
    cores: int
    report: Report


@dataclass(frozen=True)
class Draws:
    phi: Array  # (entry, chain, draw)
    eta: Array  # (latent, chain, draw, participant)
    statistics: Mapping[str, Array] = field(default_factory=dict)  # each (chain, draw)

    def merged(self) -> tuple[Array, Array]:
        """phi and eta, with the chains end to end."""
        return self.phi.reshape(len(self.phi), -1), self.eta.reshape(len(self.eta), -1, self.eta.shape[-1])

    def some(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Up to this many draws in random order, with the chains merged."""
        chain, draw = np.unravel_index(rng.permutation(self.phi[0].size)[:size], self.phi.shape[1:])
        return self.phi[:, chain, draw], self.eta[:, chain, draw]
