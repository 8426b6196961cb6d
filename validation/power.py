"""`power` against the share of full refits that find the effect, or pick the true model."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.inference.workers import Workers
from benchmarks.measuring import QUIET, Row
from validation.effects import _effects

REFITS = 60
TRIALS = 60
RETEST = 0.6
POPULATION = {"lambda": (-1.0, 0.6), "A": (0.3, 0.6), "c": (-1.2, 0.3)}
RIVAL_POPULATION = {"A": (0.0, 0.6)}
RIVAL_N = 5
RIVAL_TRIALS = 12
HIGHEST = {"lambda": 10, "A": 1, "c": 5}
SHORT = {"draws": 200, "tune": 120}
# By study: the parameters that are free, `n`, and the effects on the latent scale.
STUDIES: dict[str, tuple[list[str], int, dict[str, float]]] = {
    "groups": (["lambda", "A", "c"], 20, {"lambda": 0.7, "A": 0.0, "c": 0.0}),
    "visits": (["lambda", "A"], 16, {"lambda": 0.0, "A": 0.5}),
    "slope": (["lambda", "A"], 30, {"lambda": -0.25, "A": 0.0}),
}


def _model(free: list[str]) -> Any:
    return bdl.get_model("pvl_decay", priors={"alpha": 0.4} | ({} if "c" in free else {"c": 0.6}))


def _refit(job: tuple[str, int]) -> pd.DataFrame:
    """One study, simulated here without the planning code, and its hierarchical fit's effects."""
    study, seed = job
    free, n, effect = STUDIES[study]
    rng = np.random.default_rng(seed)
    mu, sigma = np.array([POPULATION[name] for name in free]).T
    shift = np.array([effect[name] for name in free])
    model = _model(free)

    def played(z: np.ndarray, x: np.ndarray) -> pd.DataFrame:
        eta = mu + sigma * z + x[:, None] * shift
        truth = pd.DataFrame(special.ndtr(eta) * [HIGHEST[name] for name in free], columns=free)
        task = bdl.get_task("igt", n_trials=TRIALS)
        frame = bdl.simulate(model, task, parameters=truth, seed=int(rng.integers(2**31))).to_frame()
        return frame.filter(regex="^(?!true_)").assign(x=x.repeat(TRIALS))

    if study == "visits":
        first, noise = rng.normal(size=(2, n, len(free)))
        visits = [first, RETEST * first + np.sqrt(1 - RETEST**2) * noise]
        frame = pd.concat(played(z, np.full(n, i)).assign(session=i + 1) for i, z in enumerate(visits))
        return _effects(bdl.read(frame.drop(columns="x")), model, seed, joint="correlated", **SHORT).query(
            "kind == 'contrast'"
        )
    x = np.repeat([0, 1], n) if study == "groups" else rng.normal(size=n)
    formula = "~ C(x)" if study == "groups" else "~ x"
    frame = played(rng.normal(size=(len(x), len(free))), x)
    return _effects(bdl.read(frame), model, seed, formula=formula, **SHORT)


def _against(power: float, hits: int, size: int) -> Row:
    return {
        "power": f"{power:.3f}",
        "refits that succeed": f"{hits} of {size}",
        "binomial p": stats.binomtest(hits, size, power).pvalue,
    }


def _effect_rows(study: str) -> list[Row]:
    free, n, effect = STUDIES[study]
    found = pd.concat(Workers().map(_refit, [(study, seed) for seed in range(REFITS)]))
    options = {"study": study, "retest": RETEST if study == "visits" else None, "seed": 1, "progress": False}
    population = {name: POPULATION[name] for name in free}
    planned = bdl.power(_model(free), population=population, effect=effect, n=n, n_trials=TRIALS, **options)
    rows = []
    for row in planned.table.itertuples():
        own = found[found["parameter"] == row.parameter]
        above = own["lower"] > 0
        below = own["upper"] < 0
        hits = above if row.effect > 0 else below if row.effect < 0 else above | below
        about = {"study": study, "n": n, "parameter": row.parameter, "effect": row.effect}
        rows.append(about | _against(row.power, int(hits.sum()), len(own)))
    return rows


def power_for_effects() -> list[Row]:
    """60 hierarchical refits for each study: PU-DRI-TIC with two or three parameters free, 60 IGT trials."""
    return [row for study in STUDIES for row in _effect_rows(study)]


def _picked(job: tuple[str, int]) -> bool:
    true, seed = job
    task = bdl.get_task("igt", n_trials=RIVAL_TRIALS)
    trials = bdl.simulate(
        _rivals()[true], task, population=RIVAL_POPULATION, n_participants=RIVAL_N, seed=seed
    )
    fits = bdl.fit_models(trials, _rivals(), method="individual", draws=100, **QUIET)
    return max(fits, key=lambda label: fits[label].participants["log_evidence"].sum()) == true


def _rivals() -> dict[str, Any]:
    fixed = {"alpha": 0.4, "lambda": 1.5, "c": 0.5}
    return {name: bdl.get_model(name, priors=fixed) for name in ("pvl_decay", "pvl_delta")}


def power_for_models() -> list[Row]:
    """60 studies of 5 people for each true model, with only A free, on 12 IGT trials."""
    options = {"n": RIVAL_N, "n_trials": RIVAL_TRIALS, "seed": 1, "progress": False}
    return [
        {"true model": row.model}
        | _against(row.power, sum(Workers().map(_picked, [(row.model, i) for i in range(REFITS)])), REFITS)
        for row in bdl.power(_rivals(), population=RIVAL_POPULATION, **options).table.itertuples()
    ]
