"""Whole fits: on two cores against one, and one person's by our sampler against NUTS."""

import time
from functools import partial

import numpy as np
import psutil

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from benchmarks.measuring import (
    CONTROLS,
    MODEL,
    QUIET,
    SEEDS,
    Row,
    alone,
    over_seeds,
    real,
    timed,
)


def two_cores() -> list[Row]:
    """One hierarchical fit of the 48 controls, as the first in its process and as the second."""
    times = [(alone(_two_fits, seed, 1), alone(_two_fits, seed, 2)) for seed in SEEDS]
    return [
        {"fit": fit}
        | over_seeds(
            [
                {"one core, s": one[fit], "two cores, s": two[fit], "speed-up": one[fit] / two[fit]}
                for one, two in times
            ]
        )
        for fit in ("first", "second")
    ]


def _two_fits(seed: int, jobs: int) -> Row:
    trials = real(CONTROLS)
    fit = bdl.fit
    seconds = {}
    for which in ("first", "second"):
        began = time.perf_counter()
        fit(trials, MODEL, seed=seed, jobs=jobs, progress=False)
        seconds[which] = time.perf_counter() - began
    return seconds


def individual() -> list[Row]:
    """One participant's posterior under PU-DEL-TIC: the mean of four controls, once compiled."""
    from bayes_dl.inference.by_person import posterior
    from bayes_dl.inference.nuts import sample_person
    from bayes_dl.inference.record import Settings

    definition = bdl.get_model(MODEL)._definition
    runs = runs_of(real(CONTROLS))
    rng = np.random.default_rng(0)
    works = {
        "SMC, with evidence": lambda run: posterior(definition, Settings("individual", 1), run),
        "NUTS on scan, 4 x (500 + 500)": lambda run: sample_person(definition, run, "scan", 500, 500, rng),
    }
    times = {
        name: [timed(partial(work, runs.take([i])))[1] for i in range(5)] for name, work in works.items()
    }
    ours = np.mean(times["SMC, with evidence"][1:])
    return [
        {"sampler": name, "cold CPU s": cold, "warm CPU s": np.mean(warm), "ratio": np.mean(warm) / ours}
        for name, (cold, *warm) in times.items()
    ]


def workers() -> list[Row]:
    """The eight models on the 48 controls, `individual`. The machine must be otherwise idle."""
    trials = real(CONTROLS)
    seconds = {}
    bdl.fit_models(trials.select(participant="103"), bdl.AHN_2008, method="mle", **QUIET)
    for jobs in (1, 2):
        began = time.perf_counter()
        bdl.fit_models(trials, bdl.AHN_2008, method="individual", **QUIET | {"jobs": jobs})
        seconds[jobs] = time.perf_counter() - began
    busy = sum(t.user_time > 1 for child in psutil.Process().children() for t in child.threads())
    return [
        {"workers": jobs, "seconds": s, "speed-up": seconds[1] / s, "busy threads": busy if jobs > 1 else 1}
        for jobs, s in seconds.items()
    ]
