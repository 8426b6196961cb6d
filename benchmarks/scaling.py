"""Growth with the number of participants, on the 617 of Steingroever et al. (2015)."""

import tempfile
import threading
import time
from contextlib import suppress
from functools import partial

import numpy as np
import psutil

import bayes_dl as bdl
from benchmarks.measuring import MODEL, QUIET, Row, real, timed


def growth() -> list[Row]:
    """CPU seconds of PU-DEL-TIC for 50 and for 500 random participants with 100 trials each."""
    everyone = real("steingroever2015")
    people = np.random.default_rng(0).permutation([p for p in everyone.participants if p.startswith("100_")])
    bdl.compare(bdl.fit(everyone.select(participant=people[0]), MODEL, method="individual", **QUIET))
    times: dict[str, list[float]] = {}
    for size in (50, 500):
        trials = everyone.select(participant=list(people[:size]))
        for method in ("mle", "hierarchical", "individual"):
            fit, seconds = timed(partial(bdl.fit, trials, MODEL, method=method, **QUIET))
            times.setdefault(method, []).append(seconds)
        times.setdefault("criteria", []).append(timed(partial(bdl.compare, fit, jobs=1, progress=False))[1])
    return [
        {"work": name, "50": few, "500": many, "ratio": many / few} for name, (few, many) in times.items()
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
