"""The default hierarchical sampler: the order of its moves, and when it may tune them."""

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

# The first sweeps come in windows of these shares of the warm-up. Each tunes the next.
WINDOWS = (0.25, 0.5)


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
        for share in WINDOWS:
            window = [self.sweep(self.settings.fast_adaptation) for _ in range(max(6, int(share * tune)))]
            early = _stacked(window[len(window) // 3 :])
            self.tuning.learn_geometry(self.chains, early)
            self.task.report("warming up", share)
        self.tuning.learn_proposals(self.chains, self.task.batches, early)
        # With few people and a long step, trajectories are so cheap that particle Gibbs must do well to pay.
        long_step = self.tuning.step_size > self.settings.smallest_counted_step
        self.tuning.sweeps_suffice = self.tuning.few_people and long_step
        trials = self._try_particle_gibbs(early)
        self._retune(_joined(*trials, self._tuning_run(tune)))
        self.tune = self._iterations
        return self._run(draws, "sampling")

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        """Run for as long again, and thin the draws so that the number kept stays the same."""
        tuning = self.tuning
        size = draws.phi.shape[2]
        if diagnosis.lowest_ess < POPULATION_LIMITS.ess / 2:
            tuning.lengthening *= 2
            tuning.sweeps_suffice = False
            tuning.modes = None
        self._retune(draws)
        if not tuning.population_proposal and not tuning.sweeps_suffice:
            self._try_particle_gibbs(draws)
        if not diagnosis.chains_met:
            # What they drew so far was still warm-up.
            self.tune = self._iterations
            return self._run(size, "sampling again")
        self.thin *= 2
        more = self._run(size // 2, "extending")
        return _joined(Draws(draws.phi[:, :, ::2], draws.eta[:, :, ::2]), more)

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
        for _ in range(tuning.cycle.trajectories):
            accepted = hamiltonian(
                chains, tuning.force, tuning.metric, tuning.step_size, tuning.leapfrog_steps
            )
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
            particles = self.particles(tuning.cycle.particles, tuning.float32)
            swept = [self.sweep(adaptation_rate) for _ in range(tuning.cycle.sweeps)]
            drawn, stats = particle_gibbs(particles, tuning.population_proposal, tuning.cycle)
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

    def _try_particle_gibbs(self, draws: Draws) -> list[Draws]:
        """Let it move phi, and refit its proposals for as long as that helps. Keep it only if it then pays.

        It reaches modes and tails that the sweeps do not, so its first proposals can be far off. Returns the
        draws of its last trials, or none if it was given up.
        """
        settings = self.settings
        tuning = self.tuning
        if self.task.population.entries > settings.most_entries:
            tuning.share_the_work(accepted=0)
            return []
        tuning.start_particle_gibbs(self.chains, draws)
        trials = []
        best = 0.0
        for _ in range(settings.most_trials):
            trials.append(self._tuning_run(settings.trial_draws))
            accepted = self._learn_from_moves()
            improving = accepted > max(settings.trial_gain * best, settings.hopeless_acceptance)
            best = max(best, accepted)
            if accepted >= settings.good_acceptance or not improving:
                break
            tuning.learn_proposals(self.chains, self.task.batches, _joined(draws, *trials))
        if len(trials) > 1:
            # The population may have moved far since people's modes were searched for.
            tuning.modes = None
        tuning.share_the_work(best)
        if not tuning.population_proposal:
            return []
        tuning.learn_proposals(self.chains, self.task.batches, _joined(draws, *trials))
        return trials[-2:]

    def _learn_from_moves(self) -> float:
        """Learn from the moves of particle Gibbs since the last time, and return their acceptance."""
        moves = self.move_stats
        self.move_stats = []
        self.tuning.learn_from_moves(self.chains, moves)
        return float(np.mean([move.acceptance for move in moves]))

    def _retune(self, draws: Draws) -> None:
        self.tuning.learn_geometry(self.chains, draws)
        self.tuning.learn_proposals(self.chains, self.task.batches, draws)
        self.tuning.share_the_work(self._learn_from_moves())
        for _ in range(self.settings.retuning_sweeps):
            self.sweep(self.settings.slow_adaptation)


def _joined(*parts: Draws) -> Draws:
    phi = np.concatenate([part.phi for part in parts], axis=2)
    return Draws(phi, np.concatenate([part.eta for part in parts], axis=2))


def _stacked(draws: list[tuple[Array, Array]]) -> Draws:
    phi, eta = zip(*draws, strict=True)
    return Draws(np.stack(phi, axis=2), np.stack(eta, axis=2))
