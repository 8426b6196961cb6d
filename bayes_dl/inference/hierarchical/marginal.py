"""The default hierarchical sampler: the order of its moves, and when it may tune them."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.diagnosis import POPULATION_ESS, Diagnosis
from bayes_dl.inference.draws import CHAINS, Draws, SamplingTask
from bayes_dl.inference.hierarchical.adaptation import (
    GOOD_ACCEPTANCE,
    HOPELESS_ACCEPTANCE,
    MOST_ENTRIES,
    SWEEPS,
    USEFUL_ACCEPTANCE,
    Tuning,
)
from bayes_dl.inference.hierarchical.chains import start
from bayes_dl.inference.hierarchical.moves.centred_gibbs import draw_coefficients, walk_scales
from bayes_dl.inference.hierarchical.moves.crank_nicolson import crank_nicolson
from bayes_dl.inference.hierarchical.moves.differential_evolution import differential_evolution
from bayes_dl.inference.hierarchical.moves.hamiltonian import hamiltonian
from bayes_dl.inference.hierarchical.moves.particle_gibbs import Experience, Particles, particle_gibbs
from bayes_dl.inference.hierarchical.moves.stretch import stretch

RETUNING_SWEEPS = 12
# Warm-up iterations for each of a person's latent values, and the limits of their total.
TUNE_PER_ROW, LEAST_TUNE, MOST_TUNE = 20, 80, 160
# How fast the step size adapts, in the first warm-up and later.
FAST, SLOW = 0.3, 0.15


class MarginalSampler:
    """`sample` warms up and draws; `extend` re-tunes and doubles the run."""

    def __init__(self, task: SamplingTask) -> None:
        self.task, self.thin = task, 1
        self.tune = min(max(LEAST_TUNE, TUNE_PER_ROW * task.population.dim), MOST_TUNE)
        self.chains = start(task.likelihood, task.population, CHAINS, task.rng)
        self.tuning = Tuning(self.chains)
        self.experience: list[Experience] = []

    def sample(self, draws: int, tune: int) -> Draws:
        for share in (0.25, 0.25, 0.5):
            window = [self.sweep(FAST) for _ in range(max(6, int(share * tune)))]
            early = _stacked(window[len(window) // 3 :])
            self.tuning.learn_geometry(self.chains, early)
            self.task.report("warming up", share / 2)
        self.tuning.learn_proposals(self.chains, self.task.batches, early)
        if self.task.population.entries <= MOST_ENTRIES:
            self._try_particle_gibbs(early, tune)
        else:
            self.tuning.give_up_particle_gibbs()
        if not self.tuning.population_proposal:
            # The draws so far were mostly repeats or from short trajectories, and taught little.
            self._retune(self._run(math.ceil(tune / 2), "tuning", SLOW))
        return self._run(draws, "sampling")

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        """As many draws again, thinned so that the number kept stays the same."""
        size = draws.phi.shape[2]
        if diagnosis.lowest_ess < POPULATION_ESS / 2:
            self.tuning.lengthen_trajectories()
        self._retune(draws)
        self.tuning.sweeps = SWEEPS
        if not diagnosis.chains_met:
            # What they drew so far was still warm-up.
            return self._run(size, "sampling again")
        self.thin *= 2
        more = self._run(size // 2, "extending")
        pairs = ((draws.phi, more.phi), (draws.eta, more.eta))
        phi, eta = (np.concatenate([old[:, :, ::2], new], axis=2) for old, new in pairs)
        return Draws(phi, eta)

    def close(self) -> None:
        """Nothing runs in the background."""

    def sweep(self, adaptation_rate: float) -> tuple[Array, Array]:
        """The cheap moves: participants given the population, the population given them, then both."""
        chains, tuning, z = self.chains, self.tuning, self.chains.z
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
        accepted = hamiltonian(chains, tuning.metric, tuning.step_size, tuning.leapfrog_steps, tuning.rough)
        tuning.adapt_step_size(accepted, adaptation_rate)
        return chains.phi.copy(), chains.eta.copy()

    def particles(self, size: int, rough: bool) -> Particles:
        assert self.tuning.proposals
        return Particles(self.chains, self.task.batches, self.tuning.proposals, size, rough)

    def _cycles(self, adaptation_rate: float) -> Iterator[tuple[Array, Array]]:
        tuning = self.tuning
        while True:
            particles = self.particles(tuning.particles, tuning.rough)
            swept = [self.sweep(adaptation_rate) for _ in range(tuning.sweeps)]
            drawn, experience = particle_gibbs(particles, tuning.population_proposal)
            del particles  # or there would be two sets of them at a time
            self.experience.append(experience)
            yield from swept
            if tuning.population_proposal:
                yield from zip(np.moveaxis(drawn.phi, 2, 0), np.moveaxis(drawn.eta, 2, 0), strict=True)

    def _run(self, size: int, stage: str, adaptation_rate: float = 0.0) -> Draws:
        dim, chains, people = self.chains.eta.shape
        kept = Draws(np.empty((*self.chains.phi.shape, size)), np.empty((dim, chains, size, people)))
        for i, draw in enumerate(islice(self._cycles(adaptation_rate), 0, size * self.thin, self.thin)):
            kept.phi[:, :, i], kept.eta[:, :, i] = draw
            self.task.report(stage, (i + 1) / size)
        return kept

    def _try_particle_gibbs(self, early: Draws, tune: int) -> None:
        self.tuning.start_particle_gibbs(self.chains, early)
        self._retune(self._run(tune, "tuning", SLOW), needed=HOPELESS_ACCEPTANCE)
        if HOPELESS_ACCEPTANCE <= self.tuning.acceptance < GOOD_ACCEPTANCE:
            # Its first proposal came from the warm-up. The next can do five times as well, and may have to.
            needed = USEFUL_ACCEPTANCE * (2 if self.tuning.acceptance < USEFUL_ACCEPTANCE else 1)
            self._retune(self._run(tune, "tuning", SLOW), needed)

    def _retune(self, draws: Draws, needed: float = USEFUL_ACCEPTANCE) -> None:
        self.tuning.learn_geometry(self.chains, draws)
        self.tuning.learn_proposals(self.chains, self.task.batches, draws)
        self.tuning.judge_particle_gibbs(self.chains, self.experience, needed)
        self.experience = []
        for _ in range(RETUNING_SWEEPS):
            self.sweep(SLOW)


def _stacked(draws: list[tuple[Array, Array]]) -> Draws:
    phi, eta = zip(*draws, strict=True)
    return Draws(np.stack(phi, axis=2), np.stack(eta, axis=2))
