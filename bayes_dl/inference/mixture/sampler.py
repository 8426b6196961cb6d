"""The mixture's sampler: each model's members move as in a plain fit, and particle Gibbs moves everyone.

Everyone has a pool of points under every model, and their current point joins the pool of the model that they
follow. Shares and populations move on the likelihood that the pools give, with memberships summed out. A
model and a point are then picked for each person. As in the plain move, this is exact for pools of any size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.inference.diagnosis import Diagnosis
from bayes_dl.inference.draws import CHAINS, Draws, SamplingTask
from bayes_dl.inference.hierarchical.marginal import MarginalSampler
from bayes_dl.inference.hierarchical.moves.particle_gibbs import Particles
from bayes_dl.inference.progress import Report
from bayes_dl.inference.sampler_settings import MixtureSettings
from bayes_dl.stats.mixture import Mixture, fit_mixture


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


def population_proposal(task: SamplingTask, phi: Array, settings: MixtureSettings) -> Mixture:
    """Fit a proposal to draws of one model's phi.

    A small population has a mode for each set of members, and without any is back at its prior.
    """
    # A chain that seldom moved gives few distinct draws. A close fit to those would hold it where it was.
    distinct = len(np.unique(phi[0]))
    components = min(settings.population_components, distinct // (20 * len(phi)))
    fitted = fit_mixture(phi, components, task.rng).widened(1 + 3 / distinct**0.5)
    prior = fit_mixture(task.population.sample_prior(2000, task.rng), 2, task.rng)
    parts = (fitted, fitted.widened(1 + len(phi) ** -0.5), prior)
    return Mixture.blend(*zip(settings.population_shares, parts, strict=True))


class MembersOnly(LatentLikelihood):
    """Each person's log-likelihood for a model's `members`, and 0 for everyone else."""

    members: Array = np.ones(1, dtype=bool)

    def loglik(self, eta: Array, float32: bool = False) -> Array:
        return np.where(self.members, super().loglik(eta, float32), 0)


class Component(MarginalSampler):
    """One model's chains, which start from its fit to everyone."""

    def __init__(self, task: SamplingTask, alone: Draws, settings: MixtureSettings) -> None:
        self.likelihood = MembersOnly(task.likelihood.definition, task.likelihood.tasks)
        super().__init__(replace(task, likelihood=self.likelihood))
        self.mixture_settings = settings
        self.chains.phi, self.chains.eta = alone.subsample(CHAINS, task.rng)
        self.members = np.ones((CHAINS, task.population.size), dtype=bool)
        self.tuning.cycle = settings.cycle
        self.learn(alone, np.ones(task.population.size))

    def learn(self, draws: Draws, membership: Array, search: bool = False) -> None:
        """Tune the moves to these draws. With `search`, look for each person's modes again."""
        # The variance of a gradient then adds up over the expected members.
        self.tuning.force.weigh(np.sqrt(membership))
        self.share = float(membership.mean())
        if search:
            self.tuning.modes = None
        self.tuning.learn_geometry(self.chains, draws)
        self.tuning.learn_proposals(self.chains, self.task.batches, draws)
        phi, _ = draws.merged()
        self.tuning.population_proposal = population_proposal(self.task, phi, self.mixture_settings)
        self.admit(self.members, self.chains.eta)
        for _ in range(self.settings.retuning_sweeps):
            self.sweep(self.settings.fast_adaptation)

    def sweep_members(self, adaptation_rate: float) -> None:
        """With few members a sigma may be tiny. The pools cannot move it from there, and more sweeps can."""
        settings = self.mixture_settings
        for _ in range(settings.cycle.sweeps + round(settings.further_sweeps * (1 - self.share))):
            self.sweep(adaptation_rate)

    def admit(self, members: Array, eta: Array) -> None:
        """Set the `members` (chain, participant). The others' eta meets no data, so it is drawn from phi."""
        chains = self.chains
        unobserved = chains.population.latent(chains.phi, chains.rng.standard_normal(eta.shape))
        self.members = members
        self.likelihood.members = members
        self.tuning.force.weigh(members)
        chains.eta = np.where(members, eta, unobserved)
        chains.loglik = self.likelihood.loglik(chains.eta)


class MixtureSampler:
    """`sample` warms up and draws; `extend` re-tunes and doubles the run.

    `guess` is each person's log-likelihood under uniform choice: (1, participant), or with no rows.
    """

    def __init__(
        self,
        components: Sequence[Component],
        guess: Array,
        rng: np.random.Generator,
        report: Report,
        settings: MixtureSettings,
    ) -> None:
        self.components = components
        self.guess = guess
        self.rng = rng
        self.report = report
        self.settings = settings
        self.shares = rng.dirichlet(np.ones(len(components) + len(guess)), CHAINS).T
        self.thin = 1

    def sample(self, draws: int) -> MixtureDraws:
        rate = self.components[0].settings.slow_adaptation
        *first, last = self.settings.warm_up_cycles
        for cycles in first:
            self._learn(self._run(cycles, "warming up", rate))
        # The populations have now arrived, so each person's modes are searched for again.
        self._learn(self._run(last, "warming up", rate), search=True)
        return self._run(math.ceil(draws / self.settings.cycle.kept), "sampling")

    def extend(self, draws: MixtureDraws, diagnosis: Diagnosis) -> MixtureDraws:
        """Run for as long again, and thin the draws so that the number kept stays the same."""
        self._learn(draws)
        more = self._run(draws.shares.shape[2] // self.settings.cycle.kept * self.thin, "extending")
        self.thin *= 2
        return MixtureDraws.joined([draws, more], every=2)

    def _learn(self, draws: MixtureDraws, search: bool = False) -> None:
        for model, component in enumerate(self.components):
            component.learn(draws.components[model], draws.membership[model].mean(axis=(0, 1)), search)

    def _run(self, cycles: int, stage: str, adaptation_rate: float = 0.0) -> MixtureDraws:
        parts = []
        for cycle in range(cycles):
            pools = [part.particles(self.settings.cycle.particles, float32=False) for part in self.components]
            for component in self.components:
                component.sweep_members(adaptation_rate)
            parts.append(self._particle_gibbs(pools))
            self.report(stage, (cycle + 1) / cycles)
        return MixtureDraws.joined(parts, self.thin)

    def _particle_gibbs(self, pools: Sequence[Particles]) -> MixtureDraws:
        phis = []
        log_ratios = []
        marginals = []
        for part, own in zip(self.components, pools, strict=True):
            assert part.tuning.population_proposal
            own.join(part.members)
            phi, marginal, log_ratio = own.candidates(
                part.tuning.population_proposal, self.settings.cycle.candidates
            )
            phis.append(phi)
            log_ratios.append(log_ratio)
            marginals.append(np.moveaxis(marginal, 0, -1))
        marginals += [np.broadcast_to(row, marginals[0].shape) for row in self.guess]
        shares, membership, paths = self._walk(np.array(marginals), np.array(log_ratios))

        followed = _categorical(membership[:, :, -1], self.rng)
        drawn = []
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
        rng = self.rng
        every_chain = np.arange(CHAINS)
        kept = []
        likelihoods = np.exp(np.maximum(log_marginals - log_marginals.max(axis=(0, 2), keepdims=True), -600))
        held = np.zeros(log_ratios.shape[:2], dtype=int)
        current = likelihoods[:, :, 0].copy()
        models = np.arange(len(current))
        for candidate in range(1, self.settings.cycle.candidates):
            for model, log_ratio in enumerate(log_ratios):
                share = self.shares[model, :, None]
                proposed = likelihoods[model, :, candidate]
                others = np.einsum("mc,mcn->cn", self.shares * (models != model)[:, None], current)
                gain = np.log((others + share * proposed) / (others + share * current[model])).sum(axis=1)
                gain += log_ratio[:, candidate] - log_ratio[every_chain, held[model]]
                accept = gain > -rng.standard_exponential(CHAINS)
                held[model, accept] = candidate
                current[model, accept] = proposed[accept]
            followed = _categorical(self.shares[:, :, None] * current, rng)
            gammas = rng.standard_gamma(1 + (followed == models[:, None, None]).sum(axis=2))
            self.shares = gammas / gammas.sum(axis=0)
            if candidate in self.settings.cycle.kept_steps:
                joint = self.shares[:, :, None] * current
                kept.append((self.shares, joint / joint.sum(axis=0), held.copy()))
        shares, membership, paths = (np.stack(part, axis=2) for part in zip(*kept, strict=True))
        return shares, membership, paths


def _categorical(weights: Array, rng: np.random.Generator) -> Array:
    """Draw a position along the first axis, in proportion to the weights."""
    totals = weights.cumsum(axis=0)
    return np.asarray((totals < totals[-1] * rng.random(totals.shape[1:])).sum(axis=0))
