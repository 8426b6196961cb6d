"""Effects: none where there is none, the planted one where there is, and the published one."""

import numpy as np
import pandas as pd
from scipy import special

import bayes_dl as bdl
from bayes_dl.evaluation.estimates.effects import effects_table
from bayes_dl.inference.fitting import NO_MAXIMA, solve
from bayes_dl.inference.options import FitOptions
from bayes_dl.inference.workers import Workers
from benchmarks.measuring import CONTROLS, Row, real, three_groups

# On the latent scale. The first two are effects on `lambda`; the others are of A across two visits.
PLANTED = {"group[b - a]": 0.5, "score": -0.3, "task[igt:2 - igt:1]": 0.4, "correlation[igt:1, igt:2]": 0.6}


def _effects(trials: object, model: object, seed: int, **options: object) -> pd.DataFrame:
    problem = FitOptions(seed=seed, **options).problem(bdl.get_model(model)._definition, trials)
    record = solve(problem, maxima=NO_MAXIMA, evidence=False)
    return effects_table(record, "").query("kind != 'level'")


def _split(seed: int) -> pd.DataFrame:
    trials = real(CONTROLS)
    halves = dict(
        zip(trials.participants, np.random.default_rng(seed).permutation(["a", "b"] * 24), strict=True)
    )
    frame = trials.to_frame().assign(half=lambda table: table["participant"].map(halves))
    return _effects(bdl.read(frame), "EU-DRI-TIC", seed, formula="~ half")


def splits() -> list[Row]:
    """The 48 controls split at random 30 times, EU-DRI-TIC with `~ half` on its three parameters."""
    found = pd.concat(Workers().map(_split, range(30)))
    excluded = ((found["lower"] > 0) | (found["upper"] < 0)).sum()
    return [{"intervals": len(found), "exclude 0": excluded, "share": f"{excluded / len(found):.1%}"}]


def _plant(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    size = 30
    difference, slope, shift, retest = PLANTED.values()
    model = bdl.get_model("pvl_decay", priors={"alpha": 0.4, "c": 0.6})
    score = rng.normal(size=size)
    people = pd.DataFrame({"group": ["a", "b"] * (size // 2), "score": score}).rename(index=str)
    mean = -1 + difference * (people["group"] == "b") + slope * (score - score.mean()) / score.std(ddof=1)
    kept = rng.multivariate_normal([0.3, 0.3 + shift], 0.5 * np.array([[1, retest], [retest, 1]]), size)
    visits = []
    for visit in (1, 2):
        truth = pd.DataFrame(
            {"lambda": 10 * special.ndtr(rng.normal(mean, 0.4)), "A": special.ndtr(kept[:, visit - 1])}
        )
        played = bdl.simulate(
            model, bdl.get_task("igt", n_trials=100), parameters=truth, seed=2 * seed + visit
        )
        visits.append(played.to_frame().join(people, on="participant").assign(session=visit))
    options = {"formula": {"lambda": "~ group + score"}, "joint": "correlated"}
    found = _effects(bdl.read(pd.concat(visits)), model, seed, **options)
    return found[(found["parameter"] == "lambda") == found["term"].isin(list(PLANTED)[:2])]


def planted() -> list[Row]:
    """20 simulated cohorts of 30 on two IGT visits, PU-DRI-TIC with `lambda` and A free."""
    return [
        {
            "effect": term,
            "planted": PLANTED[term],
            "mean estimate": rows["mean"].mean(),
            "SD of estimates": rows["mean"].std(),
            "mean posterior SD": rows["sd"].mean(),
            "95% intervals that cover it": sum(
                rows["lower"].le(PLANTED[term]) & rows["upper"].ge(PLANTED[term])
            ),
        }
        for term, rows in pd.concat(Workers().map(_plant, range(20))).groupby("term", sort=False)
    ]


def clinical() -> list[Row]:
    """Loss aversion of heroin users minus controls in Ahn et al. (2014), with `~ group` throughout."""
    fits = bdl.fit_models(three_groups(), ["pvl_delta", "pvl_decay"], formula="~ group", seed=1)
    return [
        {
            "model": model,
            "difference": row.natural_mean,
            "95% interval": f"{row.natural_lower:.2f} to {row.natural_upper:.2f}",
            "P(lower)": f"{1 - row.p_positive:.3f}",
            "Bayes factor of group": row.bayes_factor,
            "warnings": row.warning,
        }
        for model, fit in fits.items()
        for row in fit.effects.query(
            "parameter == 'lambda' and term == 'group[heroin - control]'"
        ).itertuples()
    ]
