"""The default hierarchical sampler: the order of its moves, and when it may tune them."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.diagnosis import POPULATION_LIMITS, Diagnosis
from bayes_dl.inference.draws import CHAINS, Draws, SamplingTask
from bayes_dl.inference.hierarchical.adaptation import Tuning
from bayes_dl.inference.hierarchical.chains import start
from bayes_dl.inference.hierarchical.moves.centred_gibbs import draw_coefficients, walk_scales
from bayes_dl.inference.hierarchical.moves.crank_nicolson import crank_nicolson
from bayes_dl.inference.hierarchical.moves.differential_evolution import differential_evolution
from bayes_dl.inference.hierarchical.moves.hamiltonian import hamiltonian
from bayes_dl.inference.hierarchical.moves.particle_gibbs import MoveStats, Particles, particle_gibbs
from bayes_dl.inference.hierarchical.moves.stretch import stretch


class MarginalSampler:
    """`sample` warms up and draws; `extend` re-tunes and doubles the run."""

    def __init__(self, task: SamplingTask) -> None:
        settings = task.sampler_settings
        self.task = task
        self.settings = settings
        self.thin = 1
        self._iterations = 0  # of each chain so far
        self.tune = min(
            max(settings.least_tune, settings.tune_per_row * task.population.dim), settings.most_tune
        )
        self.chains = start(task.likelihood, task.population, CHAINS, task.rng)
        self.tuning = Tuning(self.chains, settings)
        self.move_stats: list[MoveStats] = []

    def sample(self, draws: int, tune: int) -> Draws:
        for share in (0.25, 0.25, 0.5):
            window = [self.sweep(self.settings.fast_adaptation) for _ in range(max(6, int(share * tune)))]
            early = _stacked(window[len(window) // 3 :])
            self.tuning.learn_geometry(self.chains, early)
            self.task.report("warming up", share / 2)
        self.tuning.learn_proposals(self.chains, self.task.batches, early)
        if self.task.population.entries <= self.settings.most_entries:
            self._try_particle_gibbs(early, tune)
        else:
            self.tuning.give_up_particle_gibbs()
        if not self.tuning.population_proposal:
            # The draws so far were mostly repeats or from short trajectories, and taught little.
            self._retune(self._tuning_run(math.ceil(tune / 2)), self.settings.useful_acceptance)
        self.tune = self._iterations
        return self._run(draws, "sampling")

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        """Run for as long again, and thin the draws so that the number kept stays the same."""
        size = draws.phi.shape[2]
        if diagnosis.lowest_ess < POPULATION_LIMITS.ess / 2:
            self.tuning.lengthen_trajectories()
        self._retune(draws, self.settings.useful_acceptance)
        self.tuning.sweeps = self.settings.sweeps
        if not diagnosis.chains_met:
            # What they drew so far was still warm-up.
            self.tune = self._iterations
            return self._run(size, "sampling again")
        self.thin *= 2
        more = self._run(size // 2, "extending")
        phi = np.concatenate([draws.phi[:, :, ::2], more.phi], axis=2)
        eta = np.concatenate([draws.eta[:, :, ::2], more.eta], axis=2)
        return Draws(phi, eta)

    def close(self) -> None:
        """Nothing runs in the background."""

    def sweep(self, adaptation_rate: float) -> tuple[Array, Array]:
        """Make the cheap moves: participants given the population, the population given them, then both."""
        chains = self.chains
        tuning = self.tuning
        z = chains.z
        if tuning.archive is None:
            for _ in range(3):
                z = crank_nicolson(chains, z, power=2)
        else:
            # Differential evolution takes the small steps, so these can be bold.
            z = crank_nicolson(chains, z, power=0.5)
            for _ in range(2):
                z = differential_evolution(chains, z, tuning.archive)
        draw_coefficients(chains)
        walk_scales(chains)
        stretch(chains, tuning.sigma_sds)
        accepted = hamiltonian(chains, tuning.metric, tuning.step_size, tuning.leapfrog_steps, tuning.float32)
        tuning.adapt_step_size(accepted, adaptation_rate)
        self._iterations += 1
        return chains.phi.copy(), chains.eta.copy()

    def particles(self, size: int, float32: bool) -> Particles:
        assert self.tuning.proposals
        return Particles(self.chains, self.task.batches, self.tuning.proposals, size, float32)

    def _cycles(self, adaptation_rate: float) -> Iterator[tuple[Array, Array]]:
        """Give phi and eta after each sweep, and at each draw that particle Gibbs keeps, without end."""
        tuning = self.tuning
        while True:
            particles = self.particles(tuning.particles, tuning.float32)
            swept = [self.sweep(adaptation_rate) for _ in range(tuning.sweeps)]
            drawn, stats = particle_gibbs(particles, tuning.population_proposal)
            del particles  # or there would be two sets of them at a time
            self.move_stats.append(stats)
            yield from swept
            if tuning.population_proposal:
                self._iterations += drawn.phi.shape[2]
                yield from zip(np.moveaxis(drawn.phi, 2, 0), np.moveaxis(drawn.eta, 2, 0), strict=True)

    def _run(self, size: int, stage: str, adaptation_rate: float = 0.0) -> Draws:
        dim, chains, people = self.chains.eta.shape
        kept = Draws(np.empty((*self.chains.phi.shape, size)), np.empty((dim, chains, size, people)))
        for i, (phi, eta) in enumerate(islice(self._cycles(adaptation_rate), 0, size * self.thin, self.thin)):
            kept.phi[:, :, i] = phi
            kept.eta[:, :, i] = eta
            self.task.report(stage, (i + 1) / size)
        return kept

    def _tuning_run(self, size: int) -> Draws:
        return self._run(size, "tuning", self.settings.slow_adaptation)

    def _try_particle_gibbs(self, early: Draws, tune: int) -> None:
        settings = self.settings
        self.tuning.start_particle_gibbs(self.chains, early)
        self._retune(self._tuning_run(tune), settings.hopeless_acceptance)
        if settings.hopeless_acceptance <= self.tuning.acceptance < settings.good_acceptance:
            # Its first proposal came from the warm-up. The next can do five times as well, and may have to.
            needed = settings.useful_acceptance
            if self.tuning.acceptance < needed:
                needed *= 2
            self._retune(self._tuning_run(tune), needed)

    def _retune(self, draws: Draws, needed_acceptance: float) -> None:
        self.tuning.learn_geometry(self.chains, draws)
        self.tuning.learn_proposals(self.chains, self.task.batches, draws)
        self.tuning.judge_particle_gibbs(self.chains, self.move_stats, needed_acceptance)
        self.move_stats = []
        for _ in range(self.settings.retuning_sweeps):
            self.sweep(self.settings.slow_adaptation)


def _stacked(draws: list[tuple[Array, Array]]) -> Draws:
    phi, eta = zip(*draws, strict=True)
    return Draws(np.stack(phi, axis=2), np.stack(eta, axis=2))
