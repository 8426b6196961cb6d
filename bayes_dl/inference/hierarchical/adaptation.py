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
from bayes_dl.inference.hierarchical.moves.particle_gibbs import Experience
from bayes_dl.inference.hierarchical.population_proposal import from_draws, from_moves
from bayes_dl.inference.pool import fit_proposal
from bayes_dl.stats.mixture import Mixture

TARGET_ACCEPTANCE = 0.75
# Trajectory lengths, in posterior SDs: where particle Gibbs does well, less well, and nothing for phi.
SHORT, MEDIUM, LONG = 2.0, 4.0, 9.0
# Where one stiff participant forces smaller steps than this, trajectories get shorter, not dearer.
SMALLEST_COUNTED_STEP = 0.17
# Particles per participant and chain. With fewer candidates for phi accepted than USEFUL_ACCEPTANCE, particle
# Gibbs only redraws the participants, from FEW_PARTICLES.
PARTICLES, FEW_PARTICLES, USEFUL_ACCEPTANCE = 384, 48, 0.08
# With fewer than this, no better proposal for phi will make it useful. Nor is it tried on a longer phi.
HOPELESS_ACCEPTANCE, MOST_ENTRIES = 0.015, 40
# Sweeps between two particle Gibbs moves. With GOOD_ACCEPTANCE, that move does nearly all the work.
SWEEPS, FEW_SWEEPS, GOOD_ACCEPTANCE = 4, 1, 0.3
# Where the exact likelihood accepts fewer of the draws than this, single precision is given up.
CLOSE_ENOUGH = 0.98
ARCHIVE, PROPOSAL_DRAWS, COMPONENTS = 256, 2000, 5


class Tuning:
    """Every setting of the moves."""

    def __init__(self, chains: Chains) -> None:
        population = chains.population
        self.step_size, self.trajectory = 0.1, MEDIUM
        self.metric = Metric(
            np.eye(population.entries) * 0.3 / math.sqrt(population.size), np.full((1, 1, 1), 0.5)
        )
        self.sigma_sds = np.full(population.dim, 0.3)
        self.archive: Array | None = None
        self.particles, self.sweeps = PARTICLES, FEW_SWEEPS
        self.rough = True
        self.proposals: Pending[Mixture] | None = None
        self.population_proposal: Mixture | None = None
        self.acceptance = 0.0  # of its candidates, when last judged

    @property
    def leapfrog_steps(self) -> int:
        return math.ceil(self.trajectory / max(self.step_size, SMALLEST_COUNTED_STEP))

    def adapt_step_size(self, accepted: float, rate: float) -> None:
        """Stochastic approximation on the log scale (Andrieu & Thoms 2008)."""
        self.step_size *= math.exp(rate * (accepted - TARGET_ACCEPTANCE))

    def lengthen_trajectories(self) -> None:
        self.trajectory = min(2 * self.trajectory, 2 * LONG)

    def learn_geometry(self, chains: Chains, draws: Draws) -> None:
        """The archive for differential evolution, the steps of the stretch, and the Hamiltonian metric."""
        phi, eta = draws.some(ARCHIVE, chains.rng)
        self.archive = np.ascontiguousarray(chains.population.standardised(phi, eta))
        self.sigma_sds = chains.population.values(phi)["sigma"].std(axis=1)
        self.metric = learn_metric(chains, phi, self.archive, self.rough)

    def learn_proposals(self, chains: Chains, batches: Batches, draws: Draws) -> None:
        """Each person's mixture for particle Gibbs. The first time, other modes are searched for too."""
        phi, eta = draws.some(PROPOSAL_DRAWS, chains.rng)
        learn = partial(fit_proposal, phi=phi, components=COMPONENTS, search=self.proposals is None)
        self.proposals = batches.start(learn, batches.each, batches.split(eta), batches.seeds(chains.rng))

    def start_particle_gibbs(self, chains: Chains, draws: Draws) -> None:
        self.population_proposal = from_draws(chains, draws.merged()[0])
        self.particles, self.sweeps, self.trajectory = PARTICLES, FEW_SWEEPS, SHORT

    def give_up_particle_gibbs(self) -> None:
        """For phi. It still redraws the participants."""
        self.population_proposal, self.particles, self.sweeps = None, FEW_PARTICLES, SWEEPS
        self.trajectory = max(self.trajectory, LONG)

    def judge_particle_gibbs(self, chains: Chains, moves: Sequence[Experience], needed: float) -> None:
        """It cannot move a sigma near zero, or very many parameters. Longer trajectories then take over."""
        self.rough = self.rough and bool(np.mean([move.exact_acceptance for move in moves]) >= CLOSE_ENOUGH)
        self.acceptance = float(np.mean([move.acceptance for move in moves]))
        self.sweeps = FEW_SWEEPS if self.acceptance >= GOOD_ACCEPTANCE else SWEEPS
        if self.acceptance < needed or not self.population_proposal:
            self.give_up_particle_gibbs()
        else:
            self.trajectory = max(self.trajectory, SHORT if self.acceptance >= GOOD_ACCEPTANCE else MEDIUM)
            self.population_proposal = from_moves(chains, moves, self.population_proposal)
