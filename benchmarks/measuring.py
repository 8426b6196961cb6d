"""Clocks, fresh processes and the data that every benchmark uses."""

import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import bayes_dl as bdl

MODEL = "PU-DEL-TIC"
CONTROLS = "ahn2014/IGTdata_healthy_control.txt"
QUIET: dict[str, Any] = {"seed": 1, "jobs": 1, "progress": False}

type Row = dict[str, Any]


def real(name: str) -> Any:
    return bdl.read(Path(os.environ["BAYES_DL_DATA"]) / "data" / name)


def cpu() -> float:
    """CPU seconds of this process and of its finished children."""
    return sum(os.times()[:4])


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> int:
    return resource.getrusage(who).ru_maxrss // 1024


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    start = cpu()
    return work(), cpu() - start


def microseconds(work: Callable[[], object], calls: int) -> float:
    """CPU time per call: the median of nine batches, after a call that may compile."""
    work()
    batches = []
    for _ in range(9):
        start = time.process_time()
        for _ in range(calls):
            work()
        batches.append(time.process_time() - start)
    return 1e6 * sorted(batches)[4] / calls


def _with_memory(work: Callable[..., Row], *arguments: Any) -> Row:
    row = work(*arguments)
    return row | {"peak MB": row.get("peak MB", peak_megabytes())}


def alone(work: Callable[..., Row], *arguments: Any) -> Row:
    """Run in a new process, so that its first call is cold and its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(_with_memory, work, *arguments).result()
