"""Simulation-based calibration: true values from the prior must rank uniformly among the draws."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

import bayes_dl as bdl
from bayes_dl.evaluation.recovery_tables import calibration
from benchmarks.measuring import Row

IGT = bdl.get_task("igt", n_trials=100)
ONE_OF_EACH_PARADIGM = (
    *("banditNarm_delta", "prl_fictitious", "pst_gainloss_Q", "gng_m3", "ts_par4"),
    *("wcs_floored", "bart_par4", "dd_hyperbolic", "ra_prospect", "igt_pp_orl"),
)


def _calibrate(models: Iterable[Any], task: Any = IGT, **design: Any) -> list[Row]:
    """Without a task, each model plays its paradigm's standard one."""
    results = {
        model.name: bdl.recover(model, task or model._definition.paradigm, seed=1, **design)
        for model in map(bdl.get_model, models)
    }
    # One family-wise level covers every model and quantity in the table.
    tests = calibration(pd.concat(result.ranks for result in results.values()))
    return [
        {
            "model": model,
            "quantities": len(rows),
            "lowest p": f"{rows[['p_location', 'p_spread']].min(axis=None):.3f}",
            "passes": "yes" if rows["passed"].all() else "no",
            "95% coverage": f"{results[model].table['coverage'].mean():.1%}",
            "fits with warnings": len(results[model]._tables.get("warnings", ())),
        }
        for model, rows in tests.groupby("model", sort=False)
    ]


def individual() -> list[Row]:
    """300 simulated participants per model, 100 IGT trials each."""
    return _calibrate(bdl.AHN_2008, method="individual", n_participants=300)


def by_paradigm() -> list[Row]:
    """100 simulated participants per model, on its paradigm's standard task, by the individual method."""
    return _calibrate(ONE_OF_EACH_PARADIGM, None, method="individual", n_participants=100)


def hierarchical() -> list[Row]:
    """40 simulated cohorts of 8 per model, 100 IGT trials each."""
    other_priors = {
        "alpha": {"mu": "StudentT(4)", "sigma": "Gamma(2, 4)"},
        "lambda": {"range": None, "link": "log", "mu": (0, 3), "sigma": "HalfStudentT(3)"},
        "A": {"sigma": "Uniform(0, 2)"},
    }
    models = [
        "EU-DRI-TIC",
        "PU-DRI-TIC",
        bdl.get_model("PU-DEL-TIC", name="other priors", priors=other_priors),
    ]
    return _calibrate(models, method="hierarchical", n_participants=8, repeats=40)


def many_people() -> list[Row]:
    """120 simulated cohorts of 30 per model. From 25 people on, the sampler shares its work in other ways."""
    return _calibrate(["EU-DRI-TIC", "PU-DEL-TIC"], method="hierarchical", n_participants=30, repeats=120)
