"""Effective draws per CPU second of whole hierarchical fits: ours and Stan's."""

import pickle
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.inference.options import FitOptions
from benchmarks.baselines import check_stan_density, stan_data, stan_model
from benchmarks.measuring import (
    CONTROLS,
    MODEL,
    SEEDS,
    Row,
    data_path,
    efficiency,
    in_new_python,
    over_seeds,
    timed,
)


class Case(NamedTuple):
    model: str
    file: str
    reading: dict[str, str]


# By the name of the Stan program.
CASES = {
    "pvl_delta": Case(MODEL, CONTROLS, {}),
    "gng_m3": Case("gng_m3", "hbayesdm_examples/gng_exampleData.txt", {"paradigm": "go_no_go"}),
    "ts_par7": Case("ts_par7", "hbayesdm_examples/ts_exampleData.txt", {"paradigm": "two_step"}),
}
# The cold time includes starting Python, importing, reading and compiling. The warm one is that of the same
# fit again, and so leaves those out, as Stan's does. Both include the evidence and the maxima.
COLD_FIT = """
import os, pickle
import bayes_dl as bdl
trials = bdl.read({file!r}, **{reading!r})
options = dict(priors="hbayesdm", seed={seed}, jobs=1, progress=False, **{options!r})
fit = bdl.fit(trials, {model!r}, **options)
cold = sum(os.times()[:4])
bdl.fit(trials, {model!r}, **options)
warm = sum(os.times()[:4]) - cold
with open({out!r}, "wb") as out:
    pickle.dump((cold, warm, [values.to_numpy() for values in fit.tree["posterior"].values()]), out)
"""


def stan_fit(name: str) -> Row:
    """Its time leaves out compiling."""
    case = CASES[name]
    rng = np.random.default_rng(0)
    trials = bdl.read(data_path(case.file), **case.reading)
    model = stan_model(name)
    definition = bdl.get_model(case.model)._definition
    problem = FitOptions(priors="hbayesdm").problem(definition, trials)
    size = problem.population.dim, 1, problem.population.size
    check_stan_density(model, problem, rng.uniform(-1.5, -0.5, (2 * size[0], 1)), rng.standard_normal(size))
    options = {"chains": 4, "parallel_chains": 1, "adapt_delta": 0.95, "seed": 1, "show_progress": False}
    data = stan_data(runs_of(trials))
    fit, seconds = timed(lambda: model.sample(data, iter_warmup=1000, iter_sampling=1000, **options))
    draws = [fit.stan_variable(name).reshape(4, 1000, -1) for name in ("mu", "sigma", "theta")]
    return efficiency(draws, seconds)


def our_fit(name: str, seed: int, **options: str) -> tuple[Row, Row]:
    """Give the efficiency of a fit in a new process: cold, and warm."""
    case = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "draws"
        fields = case._asdict() | {"file": str(data_path(case.file)), "out": str(out)}
        in_new_python(COLD_FIT.format(**fields, seed=seed, options=options))
        cold, warm, draws = pickle.loads(out.read_bytes())
    return efficiency(draws, cold), efficiency(draws, warm)


def hierarchical() -> list[Row]:
    """With priors="hbayesdm", each from a new process. Ours are medians and ranges over five seeds."""
    rows = []
    for name in CASES:
        stan = stan_fit(name)
        cold, warm = zip(*(our_fit(name, seed) for seed in SEEDS), strict=True)
        runs = {"default, cold": cold, "default, warm": warm}
        if name == "pvl_delta":
            runs["NUTS, cold"] = our_fit(name, SEEDS[0], sampler="nuts")[:1]
        for sampler, own in (runs | {"Stan": (stan,)}).items():
            own = [row | {"over Stan's": row["ESS per CPU s"] / stan["ESS per CPU s"]} for row in own]
            rows.append({"model": name, "sampler": sampler} | over_seeds(own))
    return rows
