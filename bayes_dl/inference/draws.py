"""What the hierarchical samplers are given, and what they give back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel import force
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.inference.batches import Batches
from bayes_dl.inference.progress import Report
from bayes_dl.inference.sampler_settings import EvidenceSettings, SamplerSettings

CHAINS = force.CHAINS


@dataclass(frozen=True)
class SamplingTask:
    """A hierarchical posterior, with the workers, the random stream and the settings to sample it with."""

    likelihood: LatentLikelihood
    population: Population
    tasks: tuple[str, ...]
    rng: np.random.Generator
    batches: Batches
    cores: int
    report: Report
    sampler_settings: SamplerSettings = field(default_factory=SamplerSettings)
    evidence_settings: EvidenceSettings = field(default_factory=EvidenceSettings)


@dataclass(frozen=True)
class Draws:
    phi: Array  # (entry, chain, draw)
    eta: Array  # (latent, chain, draw, participant)
    statistics: Mapping[str, Array] = field(default_factory=dict)  # each (chain, draw)

    def merged(self) -> tuple[Array, Array]:
        """Return phi and eta with the chains end to end."""
        return self.phi.reshape(len(self.phi), -1), self.eta.reshape(len(self.eta), -1, self.eta.shape[-1])

    def subsample(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return phi and eta for up to this many draws, in random order and with the chains merged."""
        chain, draw = np.unravel_index(rng.permutation(self.phi[0].size)[:size], self.phi.shape[1:])
        return self.phi[:, chain, draw], self.eta[:, chain, draw]
