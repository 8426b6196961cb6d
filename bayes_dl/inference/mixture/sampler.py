"""The mixture's sampler: each model's members move as in a plain fit, and particle Gibbs moves everyone.

Everyone has a pool of points under every model, and their current point joins the pool of the model that they
follow. Shares and populations move on the likelihood that the pools give, with memberships summed out. A
model and a point are then picked for each person. As in the plain move, this is exact for pools of any size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.inference.draws import CHAINS, Draws, SamplingTask
from bayes_dl.inference.hierarchical.adaptation import SHORT
from bayes_dl.inference.hierarchical.marginal import FAST, RETUNING_SWEEPS, SLOW, MarginalSampler
from bayes_dl.inference.hierarchical.moves.particle_gibbs import CANDIDATES, KEPT_STEPS, Particles
from bayes_dl.inference.hierarchical.moves.stretch import stretch
from bayes_dl.inference.progress import Report
from bayes_dl.stats.mixture import Mixture, fit_mixture

PARTICLES, COMPONENTS = 112, 10
# Further stretches in each cycle, for a population that nobody follows. Larger ones get fewer.
STRETCHES = 9
# Cycles before each retuning. The populations travel from everyone's to their own members'.
WARM_UP = (5, 10, 20)


@dataclass(frozen=True)
class MixtureDraws:
    shares: Array  # (model, chain, draw)
    membership: Array  # (model, chain, draw, participant): probabilities, given the rest of the draw
    # For each model with a population. Everyone's eta is drawn as if they followed it.
    components: Sequence[Draws]

    @classmethod
    def joined(cls, parts: Sequence["MixtureDraws"], every: int = 1) -> "MixtureDraws":
        def along(arrays: Sequence[Array]) -> Array:
            return np.concatenate(arrays, axis=2)[:, :, ::every]

        by_model = zip(*(part.components for part in parts), strict=True)
        return cls(
            along([part.shares for part in parts]),
            along([part.membership for part in parts]),
            [Draws(along([d.phi for d in own]), along([d.eta for d in own])) for own in by_model],
        )


def population_proposal(task: SamplingTask, phi: Array) -> Mixture:
    """A small population has a mode for each set of members, and without any is back at its prior."""
    # A chain that seldom moved gives few distinct draws. A close fit to those would hold it where it was.
    rng, distinct = task.rng, len(np.unique(phi[0]))
    fitted = fit_mixture(phi, min(COMPONENTS, distinct // (20 * len(phi))), rng).widened(
        1 + 3 / distinct**0.5
    )
    prior = fit_mixture(task.population.sample_prior(2000, rng), 2, rng)
    return Mixture.blend((0.7, fitted), (0.2, fitted.widened(1 + len(phi) ** -0.5)), (0.1, prior))


class MembersOnly(LatentLikelihood):
    """Each person's log-likelihood times a weight: 1 for a model's members, and 0 for everyone else."""

    weights: Array = np.ones(1)

    def _weighted(self, values: Array) -> Array:
        return np.asarray(np.where(self.weights > 0, values, 0) * self.weights)

    def loglik(self, eta: Array, rough: bool = False) -> Array:
        return self._weighted(super().loglik(eta, rough))

    def gradient(self, eta: Array, rough: bool = False) -> tuple[Array, Array]:
        loglik, slopes = super().gradient(eta, rough)
        return self._weighted(loglik), self._weighted(slopes)


class Component(MarginalSampler):
    """One model's chains, which start from its fit to everyone."""

    def __init__(self, task: SamplingTask, alone: Draws) -> None:
        self.likelihood = MembersOnly(task.likelihood.definition, task.likelihood.tasks)
        super().__init__(replace(task, likelihood=self.likelihood))
        self.chains.phi, self.chains.eta = alone.some(CHAINS, task.rng)
        self.members = np.ones((CHAINS, task.population.size), dtype=bool)
        self.tuning.trajectory = SHORT
        self.learn(alone, np.ones(task.population.size))

    def learn(self, draws: Draws, membership: Array) -> None:
        # The variance of a gradient then adds up over the expected members.
        self.likelihood.weights, self.share = np.sqrt(membership), float(membership.mean())
        self.tuning.learn_geometry(self.chains, draws)
        self.tuning.learn_proposals(self.chains, self.task.batches, draws)
        self.tuning.population_proposal = population_proposal(self.task, draws.merged()[0])
        self.admit(self.members, self.chains.eta)
        for _ in range(RETUNING_SWEEPS):
            self.sweep(FAST)

    def stretch(self) -> None:
        """With few members a sigma may be tiny. The pools cannot move it from there, and this can."""
        for _ in range(round(STRETCHES * (1 - self.share))):
            stretch(self.chains, self.tuning.sigma_sds / 2)

    def admit(self, members: Array, eta: Array) -> None:
        """`members` is (chain, participant). The others' eta meets no data, so it is a draw from phi."""
        chains = self.chains
        unobserved = chains.population.latent(chains.phi, chains.rng.standard_normal(eta.shape))
        self.members, self.likelihood.weights = members, members.astype(float)
        chains.eta = np.where(members, eta, unobserved)
        chains.loglik = self.likelihood.loglik(chains.eta)


class MixtureSampler:
    """`guess` is each person's log-likelihood under it: (1, participant), or with no rows."""

    def __init__(
        self, components: Sequence[Component], guess: Array, rng: np.random.Generator, report: Report
    ) -> None:
        self.components, self.guess, self.rng, self.report = components, guess, rng, report
        self.shares = rng.dirichlet(np.ones(len(components) + len(guess)), CHAINS).T

    def warm_up(self) -> None:
        for cycles in WARM_UP:
            draws = self.run(cycles, "warming up", adaptation_rate=SLOW)
            if cycles == WARM_UP[-1]:
                # The populations have arrived, so each person's modes are searched for again.
                for component in self.components:
                    component.tuning.proposals = None
            self.learn(draws)

    def learn(self, draws: MixtureDraws) -> None:
        for component, own, membership in zip(
            self.components, draws.components, draws.membership, strict=False
        ):
            component.learn(own, membership.mean(axis=(0, 1)))

    def run(self, cycles: int, stage: str, every: int = 1, adaptation_rate: float = 0.0) -> MixtureDraws:
        parts = []
        for cycle in range(cycles):
            pools = [component.particles(PARTICLES, rough=False) for component in self.components]
            for component in self.components:
                component.sweep(adaptation_rate)
                component.stretch()
            parts.append(self._particle_gibbs(pools))
            self.report(stage, (cycle + 1) / cycles)
        return MixtureDraws.joined(parts, every)

    def _particle_gibbs(self, pools: Sequence[Particles]) -> MixtureDraws:
        phis, log_ratios, marginals = [], [], []
        for part, own in zip(self.components, pools, strict=True):
            assert part.tuning.population_proposal
            own.join(part.members)
            phi, marginal, log_ratio = own.candidates(part.tuning.population_proposal)
            phis.append(phi)
            log_ratios.append(log_ratio)
            marginals.append(np.moveaxis(marginal, 0, -1))
        marginals += [np.broadcast_to(row, marginals[0].shape) for row in self.guess]
        shares, membership, paths = self._walk(np.array(marginals), np.array(log_ratios))

        followed, drawn = _categorical(membership[:, :, -1], self.rng), []
        for model, part in enumerate(self.components):
            phi = np.take_along_axis(phis[model], paths[model][None], axis=2)
            eta = pools[model].pick(phi)
            part.chains.phi = phi[:, :, -1].copy()
            part.admit(followed == model, eta[:, :, -1])
            drawn.append(Draws(phi, eta))
        return MixtureDraws(shares, membership, drawn)

    def _walk(self, log_marginals: Array, log_ratios: Array) -> tuple[Array, Array, Array]:
        """Independence Metropolis on each population in turn, and Gibbs on the shares.

        Takes (model, chain, candidate, participant) and each candidate's log prior over proposal. Returns
        the kept shares, memberships, and each population's candidates.
        """
        rng, every_chain, kept = self.rng, np.arange(CHAINS), []
        likelihoods = np.exp(np.maximum(log_marginals - log_marginals.max(axis=(0, 2), keepdims=True), -600))
        held, current = np.zeros(log_ratios.shape[:2], dtype=int), likelihoods[:, :, 0].copy()
        models = np.arange(len(current))
        for candidate in range(1, CANDIDATES):
            for model, log_ratio in enumerate(log_ratios):
                share, proposed = self.shares[model, :, None], likelihoods[model, :, candidate]
                others = np.einsum("mc,mcn->cn", self.shares * (models != model)[:, None], current)
                gain = np.log((others + share * proposed) / (others + share * current[model])).sum(axis=1)
                gain += log_ratio[:, candidate] - log_ratio[every_chain, held[model]]
                accept = gain > -rng.standard_exponential(CHAINS)
                held[model, accept], current[model, accept] = candidate, proposed[accept]
            followed = _categorical(self.shares[:, :, None] * current, rng)
            gammas = rng.standard_gamma(1 + (followed == models[:, None, None]).sum(axis=2))
            self.shares = gammas / gammas.sum(axis=0)
            if candidate in KEPT_STEPS:
                joint = self.shares[:, :, None] * current
                kept.append((self.shares, joint / joint.sum(axis=0), held.copy()))
        shares, membership, paths = (np.stack(part, axis=2) for part in zip(*kept, strict=True))
        return shares, membership, paths


def _categorical(weights: Array, rng: np.random.Generator) -> Array:
    """A position along the first axis, in proportion to the weights."""
    totals = weights.cumsum(axis=0)
    return np.asarray((totals < totals[-1] * rng.random(totals.shape[1:])).sum(axis=0))
