"""Work on people in small batches: here, on threads, or on a Dask cluster. The results are the same on each.

Given the population, people are independent. A batch is large enough for kernels, which let other threads
run, to do nearly all of its work. It is small enough for its arrays to stay in the processor's cache.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import LatentLikelihood
from bayes_dl.engine.population import Population
from bayes_dl.inference.progress import Report, silent
from bayes_dl.inference.workers import Workers, guarded, single_threaded

BATCH = 8
# Batches are dealt into jobs, at most this many or four for each core.
JOBS = 32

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


@dataclass(frozen=True)
class Pending[T]:
    """A result for each batch. It stays where it was made until `results` fetches it."""

    jobs: Sequence[Any]

    def results(self, report: Report = silent, stage: str = "") -> list[T]:
        # This thread works too. Starting from the far end keeps it out of the other threads' way.
        for done, job in enumerate(reversed(self.jobs), 1):
            if isinstance(job, _LocalJob):
                job.run_if_free()
            else:
                job.result()
            report(stage, done / len(self.jobs))
        return [item for job in self.jobs for item in job.result()]


class Batches:
    """Everyone, in batches that stay with the workers. `submit` starts a job, as an executor's does."""

    def __init__(
        self, likelihood: LatentLikelihood, population: Population, submit: Callable[..., Any], cores: int
    ) -> None:
        people = range(population.size)
        self.people = [people[first : first + BATCH] for first in people[::BATCH]]
        self._submit = submit
        numbers = range(len(self.people))
        each = math.ceil(len(numbers) / max(JOBS, 4 * cores))
        self._jobs = [numbers[first : first + each] for first in numbers[::each]]
        batches = [Batch.of(likelihood, population, own) for own in self.people]
        self.each: Pending[Batch] = self.start(_itself, batches)

    def start[T](self, work: Callable[..., T], *arguments: Pending[Any] | Sequence[Any]) -> Pending[T]:
        """Begin to call `work` for each batch, with that batch's item of each argument."""
        jobs = []
        for job, batches in enumerate(self._jobs):
            own = [x.jobs[job] if isinstance(x, Pending) else [x[i] for i in batches] for x in arguments]
            jobs.append(self._submit(partial(_for_each, work), *own))
        return Pending(jobs)

    def split(self, values: Array) -> list[Array]:
        """Cut an array into one part for each batch, along its last axis, which is the participants'."""
        return [values[..., own.start : own.stop] for own in self.people]

    def seeds(self, rng: np.random.Generator) -> list[Array]:
        """Draw a seed for each batch, so that it does not matter where, when or how often a job runs."""
        return list(rng.integers(2**63, size=(len(self.people), 2)))


def _itself[T](item: T) -> T:
    return item


def _for_each[T](work: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    return list(map(work, *arguments))


class _LocalJob:
    """Run once, by whichever thread comes to it first. Its arguments may be other jobs, as on Dask."""

    def __init__(self, *call: Any) -> None:
        self._call = call
        self._lock = threading.Lock()
        self._result = None

    def result(self) -> Any:
        with self._lock:
            if self._call:
                work, *arguments = (x.result() if isinstance(x, _LocalJob) else x for x in self._call)
                self._result = work(*arguments)
                self._call = ()
        return self._result

    def run_if_free(self) -> None:
        if not self._lock.locked():
            self.result()


type Batching = Callable[[LatentLikelihood, Population], Batches]


@contextmanager
def batching(workers: Workers) -> Iterator[Batching]:
    """Worker processes would take longer to start than most fits take, so local cores run threads."""
    with ExitStack() as stack:
        stack.enter_context(single_threaded())
        submit: Callable[..., Any] = _LocalJob
        if workers.scheduler is not None:
            client = workers.client(stack)

            def submit(job: Callable[..., Any], *arguments: Any) -> Any:
                return client.submit(partial(guarded, job), *arguments, pure=False)

        elif workers.cores > 1:
            threads = ThreadPoolExecutor(workers.cores - 1)
            stack.callback(threads.shutdown, cancel_futures=True)

            def submit(job: Callable[..., Any], *arguments: Any) -> Any:
                local = _LocalJob(job, *arguments)
                threads.submit(local.run_if_free)
                return local

        yield partial(Batches, submit=submit, cores=workers.cores)
