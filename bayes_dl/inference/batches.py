"""Work on people in small batches, on any number of threads with the same results.

Given the population, people are independent. A batch is large enough for kernels, which let other threads
run, to do nearly all of its work. It is small enough for its arrays to stay in the processor's cache.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.workers import single_threaded

BATCH = 16

type Seed = Array | np.random.Generator


@dataclass(frozen=True, eq=False)
class Batch:
    """Some people's likelihood, and the population with their covariates."""

    likelihood: LatentLikelihood
    population: Population

    @classmethod
    def of(cls, likelihood: LatentLikelihood, population: Population, people: Sequence[int]) -> "Batch":
        return cls(likelihood.take(people), population.take(people))

    def loglik(self, points: Array, float32: bool = False) -> Array:
        """Score points (latent, person, ...). The result is (person, ...)."""
        values = self.likelihood.loglik(np.moveaxis(points, 1, -1), float32)
        return np.ascontiguousarray(np.moveaxis(values, -1, 0))


class _Job[T]:
    """A call that is made once, by whichever thread comes to it first. Its arguments may be other jobs."""

    def __init__(self, work: Callable[..., T], *arguments: Any) -> None:
        self._work = work
        self._arguments: Sequence[Any] | None = arguments
        self._lock = threading.Lock()

    def result(self) -> T:
        with self._lock:
            if self._arguments is not None:
                self._result = self._work(
                    *(x.result() if isinstance(x, _Job) else x for x in self._arguments)
                )
                self._arguments = None
        return self._result

    def run_if_free(self) -> None:
        if not self._lock.locked():
            self.result()


@dataclass(frozen=True)
class Pending[T]:
    """A result for each batch, which may not have been worked out yet."""

    jobs: Sequence[_Job[T]]

    def results(self, report: Report = silent, stage: str = "") -> list[T]:
        # This thread works too. Starting from the far end keeps it out of the other threads' way.
        for done, job in enumerate(reversed(self.jobs), 1):
            job.run_if_free()
            report(stage, done / len(self.jobs))
        return [job.result() for job in self.jobs]


class Batches:
    """Everyone, in batches. Without `threads`, work is done when its results are asked for."""

    def __init__(
        self, likelihood: LatentLikelihood, population: Population, threads: ThreadPoolExecutor | None
    ) -> None:
        people = range(population.size)
        self.people = [people[first : first + BATCH] for first in people[::BATCH]]
        self.each = [Batch.of(likelihood, population, own) for own in self.people]
        self._threads = threads

    def start[T](self, work: Callable[..., T], *arguments: Pending[Any] | Sequence[Any]) -> Pending[T]:
        """Begin to call `work` for each batch, with that batch's item of each argument."""
        by_batch = zip(*(x.jobs if isinstance(x, Pending) else x for x in arguments), strict=True)
        jobs = [_Job(work, *own) for own in by_batch]
        if self._threads:
            for job in jobs:
                self._threads.submit(job.run_if_free)
        return Pending(jobs)

    def split(self, values: Array) -> list[Array]:
        """Cut an array into one part for each batch, along its last axis, which is the participants'."""
        return [values[..., own.start : own.stop] for own in self.people]

    def seeds(self, rng: np.random.Generator) -> list[Array]:
        """Draw a seed for each batch, so that it does not matter on which thread or when a job runs."""
        return list(rng.integers(2**63, size=(len(self.people), 2)))


@contextmanager
def batching(likelihood: LatentLikelihood, population: Population, cores: int) -> Iterator[Batches]:
    """Share the people among threads. Worker processes would take longer to start than most fits take."""
    threads = ThreadPoolExecutor(cores - 1) if cores > 1 else None
    try:
        with single_threaded():
            yield Batches(likelihood, population, threads)
    finally:
        if threads:
            threads.shutdown(cancel_futures=True)
