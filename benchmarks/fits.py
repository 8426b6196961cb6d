"""Whole fits: beside Stan, beside NUTS on `scan`, from a new process, and on two workers."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from typing import Any

import numpy as np
import psutil

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.stats.convergence import rhat_and_ess
from benchmarks.baselines import stan_data, stan_model
from benchmarks.measuring import CONTROLS, MODEL, QUIET, Row, alone, real, timed

UNTIL_SAMPLING = f"""
import os
from bayes_dl.inference.hierarchical import marginal
from benchmarks.measuring import bdl, real
marginal.draw_coefficients = lambda chains: os._exit(0)
bdl.fit(real({CONTROLS!r}), {MODEL!r})
raise SystemExit("sampling never started")
"""


def _efficiency(draws: list[Any], cold: float, warm: float) -> Row:
    """`draws` are (chain, draw, ...): the population's and every participant's parameters."""
    stacked = np.concatenate([np.reshape(values, (*values.shape[:2], -1)) for values in draws], axis=2)
    rhat, ess = rhat_and_ess(stacked.transpose(2, 0, 1))
    figures = {"cold CPU s": cold, "warm CPU s": warm, "highest R-hat": f"{rhat.max():.3f}"}
    return figures | {"lowest ESS": ess.min(), "ESS per CPU s": ess.min() / warm}


def _stan_fit() -> Row:
    (model, compiling), data = timed(stan_model), stan_data(runs_of(real(CONTROLS)))
    options = {"chains": 4, "parallel_chains": 1, "adapt_delta": 0.95, "seed": 1, "show_progress": False}
    fit, seconds = timed(lambda: model.sample(data, iter_warmup=1000, iter_sampling=1000, **options))
    draws = [fit.stan_variable(name).reshape(4, 1000, -1) for name in ("mu", "sigma", "theta")]
    # The children's peak would be the compiler's, which the gradient's table has.
    return _efficiency(draws, compiling + seconds, seconds) | {"peak MB": ""}


def _our_fit(sampler: str) -> Row:
    work = partial(bdl.fit, real(CONTROLS), MODEL, priors="hbayesdm", sampler=sampler, **QUIET)
    (_, cold), (fit, warm) = timed(work), timed(work)
    return _efficiency([values.to_numpy() for values in fit.tree["posterior"].values()], cold, warm)


def _study() -> Row:
    with tempfile.TemporaryDirectory() as out:
        found, seconds = timed(lambda: bdl.analyze(real("igt_sgt/igt_sgt.csv"), out=out, **QUIET))
    doubtful = found.tables["population"].query("warning != ''").groupby(["task", "model"]).ngroups
    return {"cold CPU s": seconds, "highest R-hat": f"{16 - doubtful} of 16 converge"}


def hierarchical() -> list[Row]:
    """PU-DEL-TIC on the 48 controls with priors="hbayesdm", and the whole default study of igt_sgt."""
    rows = {
        "default sampler, with evidence and maxima": alone(_our_fit, "marginal"),
        "NUTS on the kernel, with evidence and maxima": alone(_our_fit, "nuts"),
        "analyze: 48 fits, criteria, generalization, report": alone(_study),
        "Stan": alone(_stan_fit),
    }
    return [{"fit": name, **row} for name, row in rows.items()]


def individual() -> list[Row]:
    """One participant's posterior under PU-DEL-TIC: the mean of four controls, once compiled."""
    from bayes_dl.inference.by_person import posterior
    from bayes_dl.inference.nuts import sample_person
    from bayes_dl.inference.record import Settings

    definition, runs, rng = (
        bdl.get_model(MODEL)._definition,
        runs_of(real(CONTROLS)),
        np.random.default_rng(0),
    )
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


def start() -> list[Row]:
    """From starting Python to a hierarchical fit's first step."""
    rows = []
    for which in ("first", "second"):
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", UNTIL_SAMPLING], check=True)
        rows.append({"process": which, "seconds": time.perf_counter() - began})
    return rows


def workers() -> list[Row]:
    """The eight models on the 48 controls, `individual`. The machine must be otherwise idle."""
    trials, seconds = real(CONTROLS), {}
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
