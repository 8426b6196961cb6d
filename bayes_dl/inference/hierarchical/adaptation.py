"""What the default sampler learns from its own draws. It affects speed only, and is fixed while sampling."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.kernel.force import Force
from bayes_dl.inference.batches import Batches, Pending
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.hierarchical.metric import learn_metric
from bayes_dl.inference.hierarchical.moves.hamiltonian import Metric
from bayes_dl.inference.hierarchical.moves.particle_gibbs import MoveStats
from bayes_dl.inference.pool import proposal_from, search_modes
from bayes_dl.inference.sampler_settings import SamplerSettings
from bayes_dl.stats.density_regression import regressed_normal
from bayes_dl.stats.mixture import Mixture, fit_mixture


class Tuning:
    """The step sizes, proposals and schedule of the moves, as they have been learnt so far."""

    def __init__(self, chains: Chains, settings: SamplerSettings) -> None:
        population = chains.population
        self.settings = settings
        # For the Hamiltonian move. These first guesses last for a quarter of the warm-up.
        self.step_size = 0.1
        self.lengthening = 1
        self.few_people = population.size < settings.few_people
        self._smallest_counted_step = (
            settings.smallest_counted_step_of_few if self.few_people else settings.smallest_counted_step
        )
        root = np.eye(population.entries) * 0.3 / math.sqrt(population.size)
        self.metric = Metric(root, np.full((population.dim, 1, population.size), 0.5))
        self.force = Force(chains.likelihood, population, float32=True)
        self.force.tune(np.full(population.dim, settings.first_knee), chains.phi)
        # For differential evolution.
        self.archive: Array | None = None
        # For particle Gibbs.
        self.cycle = settings.trial
        self.sweeps_suffice = False
        self.float32 = True
        self.modes: Pending[Array] | None = None
        self.proposals: Pending[Mixture] | None = None
        self.population_proposal: Mixture | None = None

    @property
    def leapfrog_steps(self) -> int:
        length = min(self.lengthening * self.cycle.trajectory, self.settings.longest_trajectory)
        return math.ceil(length / max(self.step_size, self._smallest_counted_step))

    def adapt_step_size(self, accepted: float, rate: float) -> None:
        """Stochastic approximation on the log scale (Andrieu & Thoms 2008)."""
        self.step_size *= math.exp(rate * (accepted - self.settings.target_acceptance))

    def learn_geometry(self, chains: Chains, draws: Draws) -> None:
        """Learn the archive of differential evolution, and the Hamiltonian coordinates and metric."""
        phi, eta = draws.subsample(self.settings.archive_draws, chains.rng)
        self.archive = np.ascontiguousarray(chains.population.standardised(phi, eta))
        sigma_sds = chains.population.values(phi)["sigma"].std(axis=1)
        self.force.tune(self.settings.knee * sigma_sds + self.settings.least_knee, phi)
        self.metric = learn_metric(self.force, self.force.coordinates.from_phi(phi), self.archive)
        # A chain in a stiff corner shrinks the step quickly, and it would be slow to grow again.
        self.step_size = max(self.step_size, self.settings.least_restarting_step)

    def learn_proposals(self, chains: Chains, batches: Batches, draws: Draws) -> None:
        """Fit each person's proposal for particle Gibbs. The first time, also search for other modes."""
        phi, eta = draws.subsample(self.settings.person_proposal_draws, chains.rng)
        if self.modes is None:
            self.modes = batches.start(
                partial(search_modes, phi=phi), batches.each, batches.seeds(chains.rng)
            )
        learn = partial(proposal_from, phi=phi, components=self.settings.person_components)
        self.proposals = batches.start(
            learn, batches.each, batches.split(eta), self.modes, batches.seeds(chains.rng)
        )

    def start_particle_gibbs(self, chains: Chains, draws: Draws) -> None:
        phi, _ = draws.merged()
        self.population_proposal = self._defended(chains, fit_mixture(phi, 1, chains.rng))
        self.cycle = self.settings.trial

    def learn_from_moves(self, chains: Chains, moves: Sequence[MoveStats]) -> None:
        """Refit the proposal for phi, and give up single precision if the exact likelihood disagrees."""
        if np.mean([move.exact_acceptance for move in moves]) < self.settings.least_exact_acceptance:
            self.float32 = False
        if self.population_proposal:
            self.population_proposal = self._proposal_from_moves(chains, moves, self.population_proposal)

    def share_the_work(self, accepted: float) -> None:
        """The less particle Gibbs accepts, the more the sweeps do. In the end it only redraws the people.

        It cannot move a sigma near zero, or very many parameters.
        """
        cycles = self.settings.cycles_of_few if self.sweeps_suffice else self.settings.cycles
        self.cycle = next(cycle for needed, cycle in cycles if accepted >= needed)
        if self.cycle.candidates == 1:
            self.population_proposal = None

    def _proposal_from_moves(self, chains: Chains, moves: Sequence[MoveStats], used: Mixture) -> Mixture:
        """Blend a regression, which is the more precise, with a mixture, which can follow a skew."""
        settings = self.settings
        visited = np.hstack([move.visited for move in moves])
        components = min(settings.population_components, visited.shape[1] // (50 * len(visited)))
        fitted = fit_mixture(visited, components, chains.rng)

        recent = moves[-settings.regressed_moves :]
        candidates = np.concatenate([move.candidates for move in recent], axis=1)
        log_weights = np.concatenate([move.log_weights for move in recent])
        log_proposal = used.log_density(candidates.reshape(len(visited), -1)).reshape(log_weights.shape)
        # Few distinct points give chance correlations, so the start has weaker ones.
        whole = fitted.as_normal
        start = Mixture(whole.weights, whole.means, whole.covariances * (0.8 + 0.2 * np.eye(whole.dim)))
        regressed = regressed_normal(candidates, log_weights + log_proposal, log_weights, start)
        share = settings.regressed_share
        return self._defended(chains, Mixture.blend((share, regressed), (1 - share, fitted)))

    def _defended(self, chains: Chains, fitted: Mixture) -> Mixture:
        """Add a tail for each sigma, or a chain that a sweep takes near 0 would stick there."""
        whole = fitted.as_normal
        lower = self.settings.tail_length * np.eye(whole.dim)[chains.population.entries_of["sigma"]]
        tails = Mixture(
            np.full(len(lower), 1 / len(lower)),
            whole.means - lower,
            whole.covariances + lower[:, :, None] * lower[:, None, :],
        )
        parts = (fitted, fitted.widened(1 + whole.dim**-0.5), tails)
        return Mixture.blend(*zip(self.settings.population_shares, parts, strict=True))
