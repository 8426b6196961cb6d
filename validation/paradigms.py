"""The paradigms beside gambling: convergence on hBayesDM's example files, and agreement with NUTS."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.data.trials import Trials
from bayes_dl.evaluation.estimates.population import population_table
from bayes_dl.inference.fitting import solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.record import FitRecord
from bayes_dl.stats.convergence import mean_error
from benchmarks.measuring import QUIET, Row, timed


def _example_files() -> pd.Series:
    """By model, under hBayesDM's name."""
    reference = pd.read_csv(Path(os.environ["BAYES_DL_DATA"]) / "reference/tasks_loglik.csv")
    return reference.groupby("model", sort=False)["file"].first()


def _example(name: str) -> Trials:
    path = Path(os.environ["BAYES_DL_DATA"]) / "data/hbayesdm_examples" / _example_files()[name]
    return bdl.read(path, paradigm=bdl.get_model(name)._definition.paradigm)


def _converges(name: str) -> Row:
    trials = _example(name)
    row: Row = {"model": name, "people": len(trials.participants)}
    try:
        fit, seconds = timed(lambda: bdl.fit(trials, name, **QUIET))
    except bdl.InputError as error:
        return row | {"warnings": f"Refused: {error}"}
    return row | {
        "highest R-hat": f"{fit.population['rhat'].max():.3f}",
        "lowest ESS": round(fit.population["ess"].min()),
        "CPU s": round(seconds),
        "warnings": " ".join(fit.warnings),
    }


def convergence() -> list[Row]:
    """The default hierarchical fit of each of hBayesDM's names, on its example file."""
    # bandit4arm and banditNarm are one data set, on which their namesakes are one model.
    names = [name for name in _example_files().index if not name.startswith("bandit4arm_")]
    return [_converges(name) for name in names]


def _population_draws(name: str, sampler: str) -> FitRecord:
    definition = bdl.get_model(name)._definition
    problem = FitOptions(method="hierarchical", seed=1, sampler=sampler).problem(definition, _example(name))
    return solve(problem, maxima=pd.Series(dtype=float), evidence=False)


def _against_nuts(name: str) -> Row:
    (ours, seconds), (nuts, nuts_seconds) = (
        timed(lambda sampler=sampler: _population_draws(name, sampler)) for sampler in ("marginal", "nuts")
    )
    gaps = np.abs(ours.phi.mean(axis=(1, 2)) - nuts.phi.mean(axis=(1, 2)))
    errors = np.array(
        [np.hypot(mean_error(a), mean_error(b)) for a, b in zip(ours.phi, nuts.phi, strict=True)]
    )
    spreads = ours.phi.std(axis=(1, 2)) / nuts.phi.std(axis=(1, 2))
    return {
        "model": name,
        "quantities": len(gaps),
        "largest gap, in posterior SDs": float((gaps / nuts.phi.std(axis=(1, 2))).max()),
        "in Monte Carlo errors": float((gaps / errors).max()),
        "ratio of SDs": f"{spreads.min():.2f} to {spreads.max():.2f}",
        "lowest ESS": " and ".join(f"{population_table(r, name)['ess'].min():.0f}" for r in (ours, nuts)),
        "CPU s": f"{seconds:.0f} and {nuts_seconds:.0f}",
        "warnings of NUTS": " ".join(nuts.warnings),
    }


def against_nuts() -> list[Row]:
    """The population's posterior on the example files, by the default sampler and by NUTS."""
    return [_against_nuts(name) for name in ("gng_m3", "ts_par7")]
