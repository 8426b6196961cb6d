"""Growth with the number of participants: the 617 of Steingroever et al. (2015), and simulated ones."""

import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import psutil

import bayes_dl as bdl
from benchmarks.measuring import MODEL, QUIET, Row, alone, real, timed

POPULATION = {"alpha": (-0.4, 0.6), "lambda": (-1.1, 0.5), "A": (-0.5, 0.6), "c": (-0.9, 0.3)}


def growth() -> list[Row]:
    """CPU seconds of PU-DEL-TIC for 500 participants with 100 trials, and on average for ten groups of 50."""
    everyone = real("steingroever2015")
    people = np.random.default_rng(0).permutation([p for p in everyone.participants if p.startswith("100_")])
    bdl.compare(bdl.fit(everyone.select(participant=people[0]), MODEL, method="individual", **QUIET))

    def seconds(group: Iterable[str]) -> dict[str, float]:
        trials = everyone.select(participant=list(group))
        times = {}
        for method in ("mle", "hierarchical", "individual"):
            fit, times[method] = timed(partial(bdl.fit, trials, MODEL, method=method, **QUIET))
        return times | {"criteria": timed(partial(bdl.compare, fit, jobs=1, progress=False))[1]}

    # People differ in what they cost, so both sizes cover the same ones.
    few = pd.DataFrame(map(seconds, people[:500].reshape(10, 50))).mean()
    many = seconds(people[:500])
    return [
        {"work": name, "50": few[name], "500": many[name], "ratio": many[name] / few[name]} for name in many
    ]


def _simulated_fit(people: int) -> Row:
    trials = bdl.simulate(
        MODEL, bdl.get_task("igt", n_trials=100), population=POPULATION, n_participants=people, seed=1
    )
    began = time.perf_counter()
    fit, seconds = timed(partial(bdl.fit, trials, MODEL, **QUIET))
    times = {"seconds": time.perf_counter() - began, "CPU s": seconds}
    return {
        "people": people,
        **times,
        "converged": fit._record.converged,
        "evidence error": fit._record.log_evidence.mcse,
    }


def ten_thousand() -> list[Row]:
    """One hierarchical fit of simulated people with 100 trials, on one core, each in a new process."""
    return [alone(_simulated_fit, people) for people in (1000, 10_000)]


def large() -> list[Row]:
    """`analyze` on all 617 participants, with the default settings."""
    peaks: dict[int, int] = {}

    def watch() -> None:
        while True:
            for process in (psutil.Process(), *psutil.Process().children()):
                with suppress(psutil.Error):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss // 2**20)
            time.sleep(0.2)

    threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as out:
        found = bdl.analyze(real("steingroever2015"), out=out, seed=1)
        size = (found.folder / "report.html").stat().st_size
    seconds = sum(sum(p.cpu_times()[:4]) for p in (psutil.Process(), *psutil.Process().children()))
    print(f"\n{seconds / 60:.0f} CPU min, at most {max(peaks.values())} MB in a process.")
    print(f"The report is {size / 1e6:.1f} MB.")
    rows = found.tables["comparison"].query("method == 'hierarchical' and criterion == 'log_evidence'")
    return [
        {"model": r.model, "log evidence": f"{r.value:.1f}", "error": r.mcse, "warning": r.warning}
        for r in rows.itertuples()
    ]
