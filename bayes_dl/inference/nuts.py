"""NUTS on the PyMC graph, by nutpie."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import nutpie

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.cache import despite_damaged_cache
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.pymc_choices import model_data
from bayes_dl.engine.pymc_model import build_model
from bayes_dl.inference.diagnosis import DIVERGENT_SHARE, Diagnosis
from bayes_dl.inference.draws import CHAINS, Draws, Report, SamplingTask
from bayes_dl.inference.pool import across_people, fit_proposal, score
from bayes_dl.stats.importance import normalised

REDRAW_CANDIDATES = 16


def _compile(build: Callable[[], Any], **options: Any) -> Any:
    def compiled() -> Any:
        model = build()
        return nutpie.compile_pymc_model(model, var_names=[v.name for v in model.free_RVs], **options)

    return despite_damaged_cache(compiled)


def _sample(compiled: Any, rng: np.random.Generator, report: Report | None = None, **options: Any) -> Any:
    def callback(chains: list[Any]) -> None:
        if report:
            report("NUTS", sum(c.finished_draws for c in chains) / sum(c.total_draws for c in chains))

    options |= {"chains": CHAINS, "seed": int(rng.integers(2**32)), "progress_callback": callback}
    # A blocking call would swallow Ctrl-C and return the draws so far.
    running = nutpie.sample(compiled, blocking=False, progress_bar=False, save_warmup=False, **options)
    try:
        return running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise


class NutsSampler:
    """`sample` tunes and draws; `extend` starts over with twice the run, and smaller steps if it diverged."""

    tune = 600

    def __init__(self, task: SamplingTask) -> None:
        self.task, self.thin, self.target_accept = task, 1, 0.85
        task.report("compiling", 0)
        likelihood = task.likelihood
        tasks = dict(zip(task.tasks, likelihood.tasks, strict=True))
        build = partial(build_model, likelihood.definition, tasks, task.population, likelihood.engine)
        # Frozen data are packed for the kernel once, not on every gradient.
        self.compiled = _compile(build, freeze_model=True)

    def sample(self, draws: int, tune: int) -> Draws:
        task, population, self.tune = self.task, self.task.population, tune
        options = {"draws": draws * self.thin, "tune": tune, "target_accept": self.target_accept}
        tree = _sample(self.compiled, task.rng, task.report, cores=task.threads, **options)
        posterior = tree["posterior"].to_dataset().isel(draw=slice(None, None, self.thin))
        scales: dict[str, Any] = {
            "mu": np.asarray,
            "effect": np.asarray,
            "sigma": np.log,
            "correlation": np.arctanh,
        }
        parts = [
            scale(posterior[n].to_numpy()).reshape(CHAINS * draws, -1)
            for n, scale in scales.items()
            if n in posterior
        ]
        phi = np.hstack(parts).T
        z = posterior["z"].to_numpy().reshape(CHAINS * draws, population.dim, -1).transpose(1, 0, 2)
        eta = self._redraw(phi, population.latent(phi, z))
        statistics = {
            str(n): v.to_numpy()[:, :: self.thin]
            for n, v in tree["sample_stats"].items()
            if v.ndim == 2 and v.dtype.kind in "biuf"
        }
        return Draws(phi.reshape(-1, CHAINS, draws), eta.reshape(len(eta), CHAINS, draws, -1), statistics)

    def extend(self, draws: Draws, diagnosis: Diagnosis) -> Draws:
        self.thin *= 2
        if diagnosis.divergent > DIVERGENT_SHARE:
            self.target_accept = min(0.99, 1 - (1 - self.target_accept) / 3)
        return self.sample(draws.phi.shape[2], min(2 * self.tune, 2000))

    def _redraw(self, phi: Array, eta: Array) -> Array:
        """One exact importance step per participant and draw, which crosses between modes as NUTS cannot."""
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
            z = population.whiten(phi, points - population.mean(phi, [i]))
            picked = rng.multinomial(1, normalised(ratios - (z**2).sum(axis=0) / 2)).argmax(axis=1)
            return points[:, np.arange(len(picked)), picked]

        return np.stack(across_people(redraw, population.size, task.threads), axis=-1)


@lru_cache(maxsize=4)
def _one_person_model(key: "_Key") -> Any:
    return _compile(partial(build_model, key.definition, {"": key.run}, None, key.engine))


class _Key:
    """One compiled model serves every participant: only its data are swapped."""

    def __init__(self, definition: Definition, run: Runs, engine: str) -> None:
        self.definition, self.run, self.engine = definition, run, engine
        self._identity = (definition.program, tuple(definition.parameters.items()), run.decks, engine)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self._identity == other._identity


def sample_person(
    definition: Definition, run: Runs, engine: str, draws: int, tune: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Latent draws (parameter, chain, draw) for one run, and the share of divergent transitions."""
    compiled = _one_person_model(_Key(definition, run, engine))
    # A scan graph holds only the data that its rules use.
    used = {variable.name for variable in compiled.shared_var_keys}
    data = {name: values for name, values in model_data([run]).items() if name in used}
    tree = _sample(compiled.with_data(**data), rng, draws=draws, tune=tune, cores=1, target_accept=0.9)
    eta = tree["posterior"]["eta"].to_numpy()[..., 0].transpose(2, 0, 1)
    return eta, float(tree["sample_stats"]["diverging"].mean())
