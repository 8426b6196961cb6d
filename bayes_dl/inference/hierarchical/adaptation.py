"""What the default sampler learns from its own draws. It affects speed only, and is fixed while sampling."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.batches import Batches, Pending
from bayes_dl.inference.draws import Draws
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.hierarchical.metric import learn_metric
from bayes_dl.inference.hierarchical.moves.hamiltonian import Metric
from bayes_dl.inference.hierarchical.moves.particle_gibbs import MoveStats
from bayes_dl.inference.pool import fit_proposal
from bayes_dl.inference.sampler_settings import SamplerSettings
from bayes_dl.stats.density_regression import regressed_normal
from bayes_dl.stats.mixture import Mixture, fit_mixture


class Tuning:
    """The step sizes, proposals and schedule of the moves, as they have been learnt so far."""

    def __init__(self, chains: Chains, settings: SamplerSettings) -> None:
        population = chains.population
        self.settings = settings
        # For the Hamiltonian move and the stretch. These first guesses last for a quarter of the warm-up.
        self.step_size = 0.1
        self.trajectory = settings.medium_trajectory
        root = np.eye(population.entries) * 0.3 / math.sqrt(population.size)
        self.metric = Metric(root, np.full((1, 1, 1), 0.5))
        self.sigma_sds = np.full(population.dim, 0.3)
        # For differential evolution.
        self.archive: Array | None = None
        # For particle Gibbs.
        self.particles = settings.particles
        self.sweeps = settings.few_sweeps
        self.float32 = True
        self.proposals: Pending[Mixture] | None = None
        self.population_proposal: Mixture | None = None
        self.acceptance = 0.0  # of its candidates for phi, when last judged

    @property
    def leapfrog_steps(self) -> int:
        return math.ceil(self.trajectory / max(self.step_size, self.settings.smallest_counted_step))

    def adapt_step_size(self, accepted: float, rate: float) -> None:
        """Stochastic approximation on the log scale (Andrieu & Thoms 2008)."""
        self.step_size *= math.exp(rate * (accepted - self.settings.target_acceptance))

    def lengthen_trajectories(self) -> None:
        self.trajectory = min(2 * self.trajectory, 2 * self.settings.long_trajectory)

    def learn_geometry(self, chains: Chains, draws: Draws) -> None:
        """Learn the archive of differential evolution, the steps of the stretch, and the metric."""
        phi, eta = draws.subsample(self.settings.archive_draws, chains.rng)
        self.archive = np.ascontiguousarray(chains.population.standardised(phi, eta))
        self.sigma_sds = chains.population.values(phi)["sigma"].std(axis=1)
        self.metric = learn_metric(chains, phi, self.archive, self.float32)

    def learn_proposals(self, chains: Chains, batches: Batches, draws: Draws) -> None:
        """Fit each person's proposal for particle Gibbs. The first time, also search for other modes."""
        phi, eta = draws.subsample(self.settings.person_proposal_draws, chains.rng)
        components = self.settings.person_components
        learn = partial(fit_proposal, phi=phi, components=components, search=self.proposals is None)
        self.proposals = batches.start(learn, batches.each, batches.split(eta), batches.seeds(chains.rng))

    def start_particle_gibbs(self, chains: Chains, draws: Draws) -> None:
        phi, _ = draws.merged()
        self.population_proposal = self._defended(chains, fit_mixture(phi, 1, chains.rng))
        self.particles = self.settings.particles
        self.sweeps = self.settings.few_sweeps
        self.trajectory = self.settings.short_trajectory

    def give_up_particle_gibbs(self) -> None:
        """Stop moving phi by particle Gibbs. It still redraws the participants."""
        self.population_proposal = None
        self.particles = self.settings.few_particles
        self.sweeps = self.settings.sweeps
        self.trajectory = max(self.trajectory, self.settings.long_trajectory)

    def judge_particle_gibbs(self, chains: Chains, moves: Sequence[MoveStats], needed: float) -> None:
        """Keep it for phi only if it accepted the `needed` share of its candidates.

        It cannot move a sigma near zero, or very many parameters. Longer trajectories then take over.
        """
        settings = self.settings
        if np.mean([move.exact_acceptance for move in moves]) < settings.least_exact_acceptance:
            self.float32 = False
        self.acceptance = float(np.mean([move.acceptance for move in moves]))
        if self.acceptance < needed or not self.population_proposal:
            self.give_up_particle_gibbs()
            return
        good = self.acceptance >= settings.good_acceptance
        self.sweeps = settings.few_sweeps if good else settings.sweeps
        self.trajectory = max(
            self.trajectory, settings.short_trajectory if good else settings.medium_trajectory
        )
        self.population_proposal = self._proposal_from_moves(chains, moves, self.population_proposal)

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
        """Add a tail for each sigma, or a chain that the stretch takes near 0 would stick there."""
        whole = fitted.as_normal
        lower = self.settings.tail_length * np.eye(whole.dim)[chains.population.entries_of["sigma"]]
        tails = Mixture(
            np.full(len(lower), 1 / len(lower)),
            whole.means - lower,
            whole.covariances + lower[:, :, None] * lower[:, None, :],
        )
        parts = (fitted, fitted.widened(1 + whole.dim**-0.5), tails)
        return Mixture.blend(*zip(self.settings.population_shares, parts, strict=True))
