"""Run independent jobs here, in local processes, or on a Dask cluster. The results are the same on each."""

import gc
import importlib
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from bayes_dl.errors import InputError, is_whole
from bayes_dl.inference.progress import Report, silent

CONNECT_SECONDS = 5


# Finding the libraries takes milliseconds, and NumPy's is the only one that fits use.
_libraries = cache(ThreadpoolController)


def single_threaded() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: more would oversubscribe the cores, and change the order of sums."""
    return _libraries().limit(limits=1)


def _numbered[T, R](function: Callable[[T], R], index: int, item: T) -> tuple[int, R]:
    with single_threaded():
        return index, function(item)


def _prepare_worker() -> None:
    # Ctrl-C reaches every process. Only the caller's reacts, and stops the others as it unwinds.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Full collections over the objects of pandas and xarray would take a tenth of a short job.
    gc.set_threshold(10_000)


def _import(modules: Sequence[str]) -> None:
    for name in modules:
        importlib.import_module(name)


def _abandon(results: Generator[Any]) -> None:
    """Stop joblib's workers without the warnings that would follow a user's Ctrl-C."""
    with warnings.catch_warnings(action="ignore"):  # of unused results
        results.close()
    # loky does not wait for this thread. If Python exits while it frees its locks, loky reports a leak.
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":
            thread.join(timeout=1)


@dataclass(frozen=True)
class Workers:
    """`jobs` local processes (None or -1: one per core), or the cluster of a Dask address or client."""

    jobs: int | None = None
    scheduler: Any = None

    def __post_init__(self) -> None:
        if self.jobs not in (None, -1) and not (is_whole(self.jobs) and self.jobs >= 1):
            raise InputError(
                f"jobs must be a whole number from 1 up, or -1 for every core, not {self.jobs!r}."
            )

    @property
    def cores(self) -> int:
        if self.jobs is not None and self.jobs > 0:
            return int(self.jobs)
        import joblib  # slow to import, and one core never needs it

        return int(joblib.cpu_count())

    def as_finished[T, R](
        self, function: Callable[[T], R], items: Iterable[T], size: int
    ) -> Generator[tuple[int, R]]:
        """Give each item's position and result, as soon as it is ready. Closing it stops the work."""
        job = partial(_numbered, function)
        if self.scheduler is not None:
            yield from self._on_cluster(job, items)
        elif self.cores == 1 or size <= 1:
            yield from map(job, range(size), items)
        else:
            with self._in_processes(partial(job, *pair) for pair in enumerate(items)) as results:
                for result in results:  # noqa: UP028 (`yield from` would close it before `_abandon`)
                    yield result

    @contextmanager
    def _in_processes[R](self, calls: Iterable[Callable[[], R]]) -> Iterator[Iterator[R]]:
        """Start the calls at once in the local processes, which are kept from one use to the next."""
        import joblib

        with joblib.parallel_config("loky", inner_max_num_threads=1, initializer=_prepare_worker):
            parallel = joblib.Parallel(
                self.cores, return_as="generator_unordered", batch_size=1, max_nbytes=None
            )
        results = parallel(joblib.delayed(call)() for call in calls)
        try:
            yield results
        except BaseException:
            _abandon(results)
            raise

    @contextmanager
    def warming_up(self, *modules: str) -> Iterator[None]:
        """Have the local processes start and import these modules, while the block prepares their work."""
        if self.cores == 1:
            yield
            return
        with self._in_processes([partial(_import, modules)] * self.cores) as results:
            yield
            list(results)

    def map[T, R](
        self, function: Callable[[T], R], items: Sequence[T], report: Report = silent, stage: str = ""
    ) -> list[R]:
        results = {}
        report(stage, 0)
        with closing(self.as_finished(function, items, len(items))) as finished:
            for index, result in finished:
                results[index] = result
                report(stage, len(results) / len(items))
        return [results[index] for index in range(len(items))]

    def check(self) -> None:
        """Fail now if the cluster cannot be reached."""
        if self.scheduler is not None:
            with ExitStack() as stack:
                self._client(stack)

    def _client(self, stack: ExitStack) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask. Install bayes-dl with its `dask` extra.") from None
        client = self.scheduler
        if isinstance(client, str):
            try:
                client = stack.enter_context(Client(client, timeout=CONNECT_SECONDS, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {self.scheduler} ({error}). Check the address that "
                    "`dask scheduler` printed, or leave the scheduler out to work on this machine."
                ) from None
        return client

    def _on_cluster(self, job: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
        with ExitStack() as stack:
            client = self._client(stack)
            from distributed import as_completed

            # Bound as a partial, an item travels as it is; as an argument, Dask would walk through it.
            futures = [client.submit(partial(job, *pair), pure=False) for pair in enumerate(items)]
            stack.callback(client.cancel, futures)
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
                future.release()
