"""The default hierarchical sampler: MCMC on the population, with the participants integrated out.

Each cycle hides every participant's current point in a fresh pool of proposals, moves the population on
the likelihood that the pools give, and picks a point from each pool again. Keeping the current point makes
this exact for pools of any size (particle Gibbs: Andrieu, Doucet & Holenstein 2010). Local moves between
cycles cover what pools cannot: a sigma near zero, or many parameters.
"""

import math

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.inference.diagnosis import POPULATION_ESS, Diagnosis
from bayes_dl.inference.draws import CHAINS, Draws, SamplingTask
from bayes_dl.inference.local_moves import LARGEST_PHI, Chains
from bayes_dl.inference.pool import Exponents, Pool, across_people, fit_proposal, score
from bayes_dl.stats.mixture import Mixture, fit_mixture

# Points per participant and chain, candidates for the population, and the draws kept of those.
POOL, CANDIDATES, KEPT_FROM_POOL = 384, 128, 16
# With fewer candidates accepted than this, small pools only redraw participants and local moves do the rest.
USEFUL_ACCEPTANCE, SMALL_POOL = 0.08, 48
SWEEPS_PER_CYCLE = 4
# Trajectory lengths, in posterior SDs: beside the pools, while warming up, and without the pools.
SHORT, MEDIUM, LONG = 2.5, 5.0, 11.0
# Where one stiff participant forces tiny steps, trajectories get shorter, not dearer.
SHORTEST_STEP = 0.17
GUIDES, RETUNING_SWEEPS = 256, 12


class MarginalSampler:
    """`sample` warms up and draws; `extend` re-tunes and doubles the run."""

    tune = 150

    def __init__(self, task: SamplingTask) -> None:
        self.task, self.population, self.rng, self.threads = task, task.population, task.rng, task.threads
        self.people = [task.likelihood.person(i) for i in range(task.population.size)]
        # A stream per person keeps the result the same for any number of threads.
        self.streams = task.rng.spawn(task.population.size)
        self.chains = Chains(task.likelihood, task.population, CHAINS, task.rng)
        self.guides: Array | None = None
        self.acceptance: list[float] = []
        self.integrating, self.length, self.thin = True, MEDIUM, 1

    def sample(self, draws: int, tune: int) -> Draws:
        for share in (0.25, 0.25, 0.5):
            found = [self._sweep(adapt=0.3) for _ in range(max(6, int(share * tune)))]
            early = _stacked(found[len(found) // 3 :])
            self._learn_guides(early)
            self.task.report("warming up", share / 2)
        self._learn_proposals(early, search=True)
        self.length = SHORT
        self._retune(self._run(tune, "tuning", adapt=0.15))
        return self._run(draws, "sampling")

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        """As many draws again, thinned so that the number kept stays the same."""
        size = draws.phi.shape[2]
        if diagnosis.lowest_ess < POPULATION_ESS / 2:
            self.length = min(2 * self.length, 2 * LONG)
        self._retune(draws)
        self.thin *= 2
        if diagnosis.highest_rhat > 1.1:
            # The chains had not met, so what they drew so far was still warm-up.
            self.thin //= 2
            return self._run(size, "sampling again")
        more = self._run(size // 2, "extending")
        pairs = ((draws.phi, more.phi), (draws.eta, more.eta))
        phi, eta = (np.concatenate([old[:, :, ::2], new], axis=2) for old, new in pairs)
        return Draws(phi, eta)

    def _sweep(self, adapt: float = 0.0) -> tuple[Array, Array]:
        self.chains.move_people(self.guides, steps=3)
        self.chains.move_centred()
        self.chains.move_together(math.ceil(self.length / max(self.chains.step, SHORTEST_STEP)), adapt)
        return self.chains.phi.copy(), self.chains.eta.copy()

    def _retune(self, draws: Draws) -> None:
        self._learn_guides(draws)
        self._learn_proposals(draws, search=False)
        if self.integrating and np.mean(self.acceptance) < USEFUL_ACCEPTANCE:
            self.integrating, self.length = False, max(self.length, LONG)
        self.acceptance = []
        for _ in range(RETUNING_SWEEPS):
            self._sweep(adapt=0.15)

    def _learn_guides(self, draws: Draws) -> None:
        phi, eta = draws.some(GUIDES, self.rng)
        self.guides = np.ascontiguousarray(self.population.whiten(phi, eta - self.population.mean(phi)))
        self.chains.learn_metric(phi, self.guides)

    def _learn_proposals(self, draws: Draws, search: bool) -> None:
        phi, eta = draws.some(2000, self.rng)
        fitted = fit_mixture(phi, 1 if search else min(3, phi.shape[1] // (25 * len(phi))), self.rng)
        self.population_proposal = Mixture.blend((0.8, fitted), (0.2, fitted.widened(1 + len(phi) ** -0.5)))

        def learn(i: int) -> Mixture:
            return fit_proposal(self.people[i], self.population, i, phi, eta, 5, search, self.streams[i])

        self.proposals = across_people(learn, len(self.people), self.threads)

    def _run(self, size: int, stage: str, adapt: float = 0.0) -> Draws:
        kept: list[tuple[Array, Array]] = []
        seen = 0
        while len(kept) < size:
            cycle = [self._sweep(adapt) for _ in range(SWEEPS_PER_CYCLE)] + self._pool_cycle()
            kept += [(phi.copy(), eta.copy()) for phi, eta in cycle[-seen % self.thin :: self.thin]]
            seen += len(cycle)
            self.task.report(stage, min(1, len(kept) / size))
        return _stacked(kept[:size])

    def _pool_cycle(self) -> list[tuple[Array, Array]]:
        population, state = self.population, self.chains
        chains, people = state.loglik.shape
        size = POOL if self.integrating else SMALL_POOL

        def fill(i: int) -> tuple[Array, Array, list[Pool]]:
            points = self.proposals[i].sample(chains * size, self.streams[i])
            points[:, ::size] = state.eta[:, :, i]
            values, ratios = score(self.people[i], self.proposals[i], points)
            parts = zip(np.split(points, chains, axis=1), np.split(ratios, chains), strict=True)
            return points, values, [Pool(population, i, *part) for part in parts]

        filled = across_people(fill, people, self.threads)
        if self.integrating:
            paths = [self._walk(c, [pools[c] for *_, pools in filled]) for c in range(chains)]
        else:
            paths = [state.phi[:, [c]] for c in range(chains)]
        exponents = [Exponents(population, path) for path in paths]

        def pick(i: int) -> tuple[Array, Array]:
            points, values, pools = filled[i]
            picked = np.array(
                [c * size + pools[c].pick(exponents[c], self.streams[i]) for c in range(chains)]
            )
            return points[:, picked], values[picked[:, -1]]

        eta, loglik = (
            np.stack(part, axis=-1) for part in zip(*across_people(pick, people, self.threads), strict=True)
        )
        phi = np.stack(paths, axis=1)
        state.phi, state.eta, state.loglik = phi[:, :, -1].copy(), eta[:, :, -1].copy(), loglik
        return [(phi[:, :, j], eta[:, :, j]) for j in range(phi.shape[2] * self.integrating)]

    def _walk(self, chain: int, pools: list[Pool]) -> Array:
        """Independence Metropolis steps for one chain's phi. The candidates are all scored in one batch."""
        proposal = self.population_proposal
        phi = np.hstack([self.chains.phi[:, [chain]], proposal.sample(CANDIDATES, self.rng)])
        exponents = Exponents(self.population, phi.clip(-LARGEST_PHI, LARGEST_PHI))
        marginals = across_people(lambda i: pools[i].log_marginal(exponents), len(pools), self.threads)
        weights = np.sum(marginals, axis=0) + self.population.log_prior(phi) - proposal.log_density(phi)
        weights[np.abs(phi).max(axis=0) >= LARGEST_PHI] = -np.inf
        path = [0]
        for candidate, slack in enumerate(self.rng.standard_exponential(CANDIDATES), 1):
            path.append(candidate if weights[candidate] + slack > weights[path[-1]] else path[-1])
        self.acceptance.append(np.count_nonzero(np.diff(path)) / CANDIDATES)
        return phi[:, path[CANDIDATES // KEPT_FROM_POOL :: CANDIDATES // KEPT_FROM_POOL]]


def _stacked(draws: list[tuple[Array, Array]]) -> Draws:
    phi, eta = zip(*draws, strict=True)
    return Draws(np.stack(phi, axis=2), np.stack(eta, axis=2))
