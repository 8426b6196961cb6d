"""NUTS (Hoffman & Gelman 2014) on the hierarchical PyMC graph."""

from functools import partial

import numpy as np

from bayes_dl.engine.cache import compile_scan
from bayes_dl.engine.latent import free_name
from bayes_dl.engine.pymc_model import build_model, build_posterior
from bayes_dl.inference.diagnosis import Diagnosis
from bayes_dl.inference.draws import Draws, SamplingTask
from bayes_dl.inference.nuts import NutsChains, compile_model
from bayes_dl.inference.pool import redrawn
from bayes_dl.inference.tree import population_draws, sampler_statistics

TARGET_ACCEPT = 0.85


class NutsSampler:
    """`sample` tunes and draws; `extend` lets the same chains run on for as long again."""

    tune = 600

    def __init__(self, task: SamplingTask, engine: str) -> None:
        self.task = task
        self.thin = 1
        self.target_accept = TARGET_ACCEPT
        task.report("compiling", 0)
        likelihood = task.likelihood
        tasks = dict(zip(task.tasks, likelihood.tasks, strict=True))
        parts = (likelihood.definition, tasks, task.population)
        if engine == "scan":
            build = partial(build_model, *parts, engine)
            self.compiled = compile_scan(partial(compile_model, build, freeze_model=True))
        else:
            self.compiled = compile_model(partial(build_posterior, *parts), freeze_model=True)
        self.chains: NutsChains | None = None

    def sample(self, draws: int, tune: int) -> Draws:
        self.close()
        self.tune = tune
        most = draws * 2**self.task.sampler_settings.most_extensions
        self.chains = NutsChains(self.compiled, self.task.rng, tune, most, self.target_accept)
        return self._run(draws)

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        """Run on for as long again, and thin the draws so that the number kept stays the same."""
        size = draws.phi.shape[2]
        self.thin *= 2
        if diagnosis.chains_met and not diagnosis.diverges:
            return self._run(size)
        # The tuning failed, which more draws cannot mend.
        if diagnosis.diverges:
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
            for group in self.chains.run_to(size * self.thin, task.cores, task.report)
        )
        found = population_draws(
            task.population, posterior, free_name("z", task.likelihood.definition.parameters)
        )
        phi, eta = found.merged()
        batches = task.batches
        redraw = partial(redrawn, phi=phi)
        parts = batches.start(redraw, batches.each, batches.split(eta), batches.seeds(task.rng)).results()
        eta = np.concatenate(parts, axis=-1).reshape(found.eta.shape)
        return Draws(found.phi, eta, sampler_statistics(statistics))
