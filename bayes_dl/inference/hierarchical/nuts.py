"""NUTS (Hoffman & Gelman 2014) on the hierarchical PyMC graph."""

from functools import partial

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.cache import compile_scan
from bayes_dl.engine.latent import free_name
from bayes_dl.engine.pymc_model import build_model
from bayes_dl.inference.diagnosis import DIVERGENT_SHARE, Diagnosis
from bayes_dl.inference.draws import EXTENSIONS, Draws, SamplingTask
from bayes_dl.inference.nuts import NutsChains, compile_model
from bayes_dl.inference.pool import across_people, fit_proposal, score
from bayes_dl.inference.tree import population_draws, sampler_statistics
from bayes_dl.stats.importance import normalised

TARGET_ACCEPT = 0.85
REDRAW_CANDIDATES = 16


class NutsSampler:
    """`sample` tunes and draws; `extend` lets the same chains run on for as long again."""

    tune = 600

    def __init__(self, task: SamplingTask, engine: str) -> None:
        self.task, self.thin, self.target_accept = task, 1, TARGET_ACCEPT
        task.report("compiling", 0)
        likelihood = task.likelihood
        tasks = dict(zip(task.tasks, likelihood.tasks, strict=True))
        build = partial(build_model, likelihood.definition, tasks, task.population, engine)
        # Frozen data are packed for the kernel once, not on every gradient.
        compile_by = partial(compile_model, build, freeze_model=True)
        self.compiled = compile_scan(compile_by) if engine == "scan" else compile_by()
        self.chains: NutsChains | None = None

    def sample(self, draws: int, tune: int) -> Draws:
        self.close()
        self.tune, most = tune, draws * 2**EXTENSIONS
        self.chains = NutsChains(self.compiled, self.task.rng, tune, most, self.target_accept)
        return self._run(draws)

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        """Thinned so that the number kept stays the same."""
        size = draws.phi.shape[2]
        self.thin *= 2
        if diagnosis.divergent <= DIVERGENT_SHARE and diagnosis.chains_met:
            return self._run(size)
        # The tuning failed, which more draws cannot mend.
        if diagnosis.divergent > DIVERGENT_SHARE:
            self.target_accept = min(0.99, 1 - (1 - self.target_accept) / 3)
        return self.sample(size, min(2 * self.tune, 2000))

    def close(self) -> None:
        if self.chains:
            self.chains.close()

    def _run(self, size: int) -> Draws:
        task = self.task
        assert self.chains
        posterior, statistics = (
            group.isel(draw=slice(None, None, self.thin))
            for group in self.chains.run_to(size * self.thin, task.threads, task.report)
        )
        found = population_draws(
            task.population, posterior, free_name("z", task.likelihood.definition.parameters)
        )
        eta = self._redraw(*found.merged())
        return Draws(found.phi, eta.reshape(found.eta.shape), sampler_statistics(statistics))

    def _redraw(self, phi: Array, eta: Array) -> Array:
        """Iterated importance resampling, once per participant and draw (Andrieu, Doucet & Holenstein 2010).

        It is exact, since the current point is a candidate, and crosses between modes as NUTS cannot.
        """
        task, population = self.task, self.task.population
        order, streams = task.rng.permutation(phi.shape[1])[:2000], task.rng.spawn(population.size)
        some = phi[:, order], eta[:, order]

        def redraw(i: int) -> Array:
            person, rng = task.likelihood.person(i), streams[i]
            proposal = fit_proposal(person, population, i, *some, 6, True, rng)
            points = proposal.sample(phi.shape[1] * REDRAW_CANDIDATES, rng)
            points[:, ::REDRAW_CANDIDATES] = eta[:, :, i]
            ratios = score(person, proposal, points)[1].reshape(-1, REDRAW_CANDIDATES)
            points = points.reshape(len(points), *ratios.shape)
            z = population.standardised(phi, points, [i])
            picked = rng.multinomial(1, normalised(ratios - (z**2).sum(axis=0) / 2)).argmax(axis=1)
            return points[:, np.arange(len(picked)), picked]

        return np.stack(across_people(redraw, population.size, task.threads), axis=-1)
