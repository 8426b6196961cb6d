"""Clocks, fresh processes and the data that every benchmark uses."""

import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.stats.convergence import rhat_and_ess
from benchmarks.printing import cell

MODEL = "PU-DEL-TIC"
CONTROLS = "ahn2014/IGTdata_healthy_control.txt"
GROUPS = {"control": "healthy_control", "heroin": "heroin", "amphetamine": "amphetamine"}
QUIET: dict[str, Any] = {"seed": 1, "jobs": 1, "progress": False}
SEEDS = (1, 2, 3, 4, 5)
CHECKOUT = Path(__file__).parents[1]

type Row = dict[str, Any]


def data_path(name: str) -> Path:
    return Path(os.environ["BAYES_DL_DATA"]).absolute() / "data" / name


def real(name: str) -> Any:
    return bdl.read(data_path(name))


def three_groups() -> Any:
    """All 129 people of Ahn et al. (2014), with their `group`."""
    frames = [real(f"ahn2014/IGTdata_{name}.txt").to_frame().assign(group=g) for g, name in GROUPS.items()]
    return bdl.read(pd.concat(frames))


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


@cache
def _checkout_of(commit: str) -> tempfile.TemporaryDirectory[str]:
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, check=True, capture_output=True)
    folder = tempfile.TemporaryDirectory()
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder.name, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder.name], check=True)
    return folder


def in_new_python(script: str, commit: str | None = None, folder: str | None = None) -> Row:
    """Time a script that imports this checkout's package, or a commit's, with PyTensor's cache empty."""
    package = _checkout_of(commit).name if commit else str(CHECKOUT)
    with tempfile.TemporaryDirectory() as cache_folder:
        settings = {"PYTHONPATH": package, "PYTENSOR_FLAGS": f"base_compiledir={cache_folder}"}
        began = time.perf_counter()
        start = cpu()
        ended = subprocess.run(
            [sys.executable, "-c", script],
            cwd=folder or package,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        times = {"CPU s": cpu() - start, "seconds": time.perf_counter() - began}
    if ended.returncode and not commit:
        print(ended.stderr, file=sys.stderr)
    ended.check_returncode()
    return times


def efficiency(draws: list[Any], seconds: float) -> Row:
    """Give the lowest ESS per second, over the population's and people's draws, each (chain, draw, ...)."""
    stacked = np.concatenate([np.reshape(values, (*values.shape[:2], -1)) for values in draws], axis=2)
    lowest = float(rhat_and_ess(stacked.transpose(2, 0, 1))[1].min())
    return {"CPU s": seconds, "lowest ESS": lowest, "ESS per CPU s": lowest / seconds}


def over_seeds(rows: Sequence[Row]) -> Row:
    """Each figure's median and range."""
    if len(rows) == 1:
        return rows[0]
    ends = {name: np.quantile([row[name] for row in rows], [0.5, 0, 1]) for name in rows[0]}
    return {name: "{} ({} to {})".format(*map(cell, values)) for name, values in ends.items()}
