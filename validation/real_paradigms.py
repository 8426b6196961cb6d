"""Three questions that the public data of other paradigms can answer."""

import os
from pathlib import Path

import numpy as np
from scipy import stats

import bayes_dl as bdl
from bayes_dl.api.fits import Fit
from bayes_dl.data.trials import runs_of
from benchmarks.measuring import QUIET, Row

# At a scale of 10. The card's ranges are for payoffs from 1 to 100, but these are as often negative. The
# temperature gets the delta rule's range, and the noise is the task's.
KALMAN_RANGES = {
    "theta": {"range": (-10, 10)},
    "mu0": {"range": (-10, 10)},
    "beta": {"range": (0, 5)},
    "s0": {"range": (0, 5)},
    "sD": {"range": (0, 5)},
    "sO": 0.4,
}


def _data(name: str) -> Path:
    return Path(os.environ["BAYES_DL_DATA"]) / "data" / name


def _effects(fit: Fit, kind: str) -> list[Row]:
    return [
        {
            "parameter": row.parameter,
            "mean": row.mean,
            "95% interval": f"{row.lower:.2f} to {row.upper:.2f}",
            "P(positive)": f"{row.p_positive:.3f}",
            "warnings": row.warning,
        }
        for row in fit.effects[fit.effects["kind"] == kind].itertuples()
    ]


def planning_and_age() -> list[Row]:
    """Slopes per SD of age under ts_daw in Nussenbaum et al. (2020), and a correlation without a model."""
    trials = bdl.read(
        _data("two_step/trials.csv"), paradigm="two_step", missing=0, covariates=_data("two_step/ages.csv")
    )
    runs = runs_of(trials)
    stay = trials.paradigm.behaviour(runs, runs.values, 0)
    common, rare = (
        stay[f"{kind} transition", "rewarded"] - stay[f"{kind} transition", "unrewarded"]
        for kind in ("common", "rare")
    )
    known = np.isfinite(common - rare)
    test = stats.pearsonr(trials.covariates["age"][list(runs.participants)][known], (common - rare)[known])
    plain = {
        "parameter": "r of age with reward x transition in staying",
        "mean": test.statistic,
        "95% interval": "{:.2f} to {:.2f}".format(*test.confidence_interval()),
    }
    return [*_effects(bdl.fit(trials, "ts_daw", formula="~ age", **QUIET), "contrast"), plain]


def retest() -> list[Row]:
    """Test-retest correlations under igt_pp_orl in Haynes et al. (2024), from the joint model."""
    files = {str(visit): _data(f"play_or_pass/session{visit}.csv") for visit in (1, 2)}
    trials = bdl.read(files, paradigm="play_or_pass", label="session")
    return _effects(bdl.fit(trials, "igt_pp_orl", joint="correlated", **QUIET), "correlation")


def restless() -> list[Row]:
    """Ten models on Speekenbrink & Konstantinidis (2015), by the evidence of individual fits."""
    trials = bdl.read(
        _data("restless_bandit"), paradigm="bandit", columns={"participant": "id2", "afresh": None}, scale=10
    )
    models = [
        bdl.get_model("banditNarm_kalman_filter", priors=KALMAN_RANGES),
        "banditNarm_delta",
        *bdl.AHN_2008,
    ]
    fits = bdl.fit_models(trials, models, method="individual", **QUIET)
    table = bdl.compare(fits, jobs=1).table.query("criterion == 'log_evidence'").sort_values("delta")
    evidence = {name: fit.participants["log_evidence"].to_numpy() for name, fit in fits.items()}
    best = np.max(list(evidence.values()), axis=0)
    return [
        {
            "model": row.model,
            "behind the best": row.delta,
            "standard error": row.delta_se,
            "people for whom it is best": int((evidence[row.model] == best).sum()),
            "warnings": row.warning,
        }
        for row in table.itertuples()
    ]
