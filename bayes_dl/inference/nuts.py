"""NUTS on a PyMC graph, by nutpie."""

from collections.abc import Callable
from contextlib import closing
from functools import lru_cache, partial
from typing import Any

import numpy as np
import nutpie
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.engine.cache import compile_with_fallback, without_c_compiler
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.latent import free_name
from bayes_dl.engine.pymc_choices import model_data
from bayes_dl.engine.pymc_model import build_model
from bayes_dl.inference.draws import CHAINS
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.tree import rows_by_person
from bayes_dl.modelling.runs import Runs

POLL_MILLISECONDS = 20


def compile_model(build: Callable[[], Any], backend: str = "numba", **options: Any) -> Any:
    with without_c_compiler():
        model = build()
    if backend == "jax":
        # JAX's own gradient of a scan takes half the time of PyTensor's.
        options["gradient_backend"] = "jax"
    names = [variable.name for variable in model.free_RVs]
    return compile_with_fallback(
        partial(nutpie.compile_pymc_model, model, backend=backend, var_names=names, **options)
    )


class NutsChains:
    """Chains that pause when they have enough draws, and can run on with their position and tuning.

    Each is a nutpie sampler of its own in the background, which also lets Ctrl-C through: nutpie's blocking
    call swallows it. A chain's draws depend only on its seed, and not on when it was paused.
    """

    def __init__(
        self, compiled: Any, rng: np.random.Generator, tune: int, most_draws: int, target_accept: float
    ) -> None:
        options = {"tune": tune, "draws": most_draws, "target_accept": target_accept, "chains": 1, "cores": 1}
        options |= {"blocking": False, "progress_bar": False, "save_warmup": False}
        self._start = partial(nutpie.sample, compiled, progress_rate=POLL_MILLISECONDS, **options)
        self._seeds = rng.integers(2**32, size=CHAINS).tolist()
        self._tune = tune
        self._samplers: dict[int, Any] = {}
        self._finished: dict[int, xr.DataTree] = {}
        self._done = [0] * CHAINS

    def run_to(self, draws: int, threads: int = 1, report: Report = silent) -> tuple[xr.Dataset, xr.Dataset]:
        """Return the posterior and the statistics of every chain's first so many draws."""
        wanted = self._tune + draws
        trees = dict(self._finished)
        waiting = [chain for chain in range(CHAINS) if chain not in trees]
        running = list[int]()
        while waiting or running:
            while waiting and len(running) < threads:
                running.append(self._resume(waiting.pop(0)))
            for chain in running:
                sampler = self._samplers[chain]
                try:
                    # This returns at the end of the budget, and raises the error of a chain that failed.
                    trees[chain] = sampler.wait(timeout=POLL_MILLISECONDS / 1000)
                except TimeoutError:
                    if self._done[chain] > wanted:
                        sampler.pause()
                        trees[chain] = sampler.inspect()
                else:
                    del self._samplers[chain]
                    self._finished[chain] = trees[chain]
            running = [chain for chain in running if chain not in trees]
            report("NUTS", sum(min(done, wanted) for done in self._done) / (CHAINS * wanted))

        def joined(group: str) -> xr.Dataset:
            parts = [trees[chain][group].to_dataset().isel(draw=slice(draws)) for chain in range(CHAINS)]
            return xr.concat(parts, "chain", join="exact").assign_coords(chain=range(CHAINS))

        return joined("posterior"), joined("sample_stats")

    def _resume(self, chain: int) -> int:
        def note(progress: list[Any]) -> None:
            self._done[chain] = progress[0].finished_draws

        if chain in self._samplers:
            self._samplers[chain].resume()
        else:
            self._samplers[chain] = self._start(seed=self._seeds[chain], progress_callback=note)
        return chain

    def close(self) -> None:
        while self._samplers:
            self._samplers.popitem()[1].cancel()


@lru_cache(maxsize=4)
def _one_person_model(key: "_Key") -> Any:
    # By numba, which is slow to compile a scan, but takes runs of any length and runs one person's faster.
    return compile_model(partial(build_model, key.definition, {"": key.run}, None, key.engine))


class _Key:
    """One compiled model serves every participant: only its data are swapped."""

    def __init__(self, definition: Definition, run: Runs, engine: str) -> None:
        self.definition = definition
        self.run = run
        self.engine = engine
        data = tuple(model_data(definition.program, [run]))
        self._identity = (definition.program, tuple(definition.parameters.items()), run.layout, engine, data)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self._identity == other._identity


def sample_person(
    definition: Definition, run: Runs, engine: str, draws: int, tune: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Return latent draws (parameter, chain, draw) for one run, and the share of divergent transitions."""
    compiled = _one_person_model(_Key(definition, run, engine))
    # A scan graph holds only the data that its rules use.
    used = {variable.name for variable in compiled.shared_var_keys}
    data = {name: values for name, values in model_data(definition.program, [run]).items() if name in used}
    with closing(NutsChains(compiled.with_data(**data), rng, tune, draws, target_accept=0.9)) as chains:
        posterior, statistics = chains.run_to(draws)
    eta = rows_by_person(posterior[free_name("eta", definition.parameters)])[..., 0]
    return eta, float(statistics["diverging"].mean())
