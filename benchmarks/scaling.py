"""Growth with the number of participants, on the 617 of Steingroever et al. (2015)."""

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
from benchmarks.measuring import MODEL, QUIET, Row, real, timed


def growth() -> list[Row]:
    """CPU seconds of PU-DEL-TIC for 500 participants with 100 trials, and on average for ten groups of 50."""
    everyone = real("steingroever2015")
    people = np.random.default_rng(0).permutation([p for p in everyone.participants if p.startswith("100_")])
    bdl.compare(bdl.fit(everyone.select(participant=people[0]), MODEL, method="individual", **QUIET))

    def seconds(group: Iterable[str]) -> dict[str, float]:
        trials, times = everyone.select(participant=list(group)), {}
        for method in ("mle", "hierarchical", "individual"):
            fit, times[method] = timed(partial(bdl.fit, trials, MODEL, method=method, **QUIET))
        return times | {"criteria": timed(partial(bdl.compare, fit, jobs=1, progress=False))[1]}

    # People differ in what they cost, so both sizes cover the same ones.
    few, many = pd.DataFrame(map(seconds, people[:500].reshape(10, 50))).mean(), seconds(people[:500])
    return [
        {"work": name, "50": few[name], "500": many[name], "ratio": many[name] / few[name]} for name in many
    ]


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
