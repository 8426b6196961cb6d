"""`assess` and `track`: coverage, percentiles of held-out people, and their agreement."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_dl as bdl
from benchmarks.measuring import CONTROLS, QUIET, Row, real

HELD_OUT = 200
FITTED = 150


def _covered(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    task = bdl.get_task("discounting", n_trials=30)
    mu, sigma, slope = np.array([[-2, -1], [0.4, 0.3], [0.2, 0]])
    age = rng.normal(size=40)
    z = rng.normal(size=(40, 2))
    truth = pd.DataFrame(special.ndtr(mu + age[:, None] * slope + sigma * z) * [1, 5], columns=["k", "beta"])
    frame = bdl.simulate("dd_hyperbolic", task, parameters=truth, seed=seed).to_frame()
    trials = bdl.read(frame.assign(age=age.repeat(30)), paradigm="discounting")
    fitted, new = (trials.select(participant=ids) for ids in (range(20), range(20, 40)))
    fit = bdl.fit(fitted, "dd_hyperbolic", formula="~ age", draws=80, tune=60, **QUIET)
    found = fit.assess(new, seed=seed, progress=False).table
    value = truth.to_numpy()[20:].ravel()
    rank = 100 * special.ndtr(z[20:]).ravel()
    return found[["parameter"]].assign(
        values=(found["lower"] <= value) & (value <= found["upper"]),
        percentiles=(found["percentile_lower"] <= rank) & (rank <= found["percentile_upper"]),
    )


def coverage() -> list[Row]:
    """6 references of 20 simulated discounters with an effect of age, and 20 more against each."""
    shares = pd.concat(map(_covered, range(6))).groupby("parameter", sort=False).mean()
    return shares.map("{:.1%}".format).reset_index().to_dict("records")


def held_out() -> list[Row]:
    """200 of the 504 people of Steingroever et al. (2015) with 100 trials, against 150 others. PU-DRI-TIC.

    The shares are of people by fifth of the reference. `drawn` takes a random point of each one's posterior.
    """
    folder = Path(os.environ["BAYES_DL_DATA"]) / "data" / "steingroever2015"
    trials = bdl.read([folder / f"{part}_100.csv" for part in ("choice", "wi", "lo", "index")])
    order = np.random.default_rng(1).permutation(trials.participants).tolist()
    fit = bdl.fit(trials.select(participant=order[:FITTED]), "pvl_decay", **QUIET)
    found = fit.assess(trials.select(participant=order[-HELD_OUT:]), seed=1, progress=False)
    rows = []
    rng = np.random.default_rng(2)
    for name, own in found.table.groupby("parameter", sort=False):
        # Each side of the posterior is taken as half a normal, on the probit scale of the percentile.
        low, middle, high = special.ndtri(
            own[["percentile_lower", "percentile", "percentile_upper"]].T.to_numpy() / 100
        )
        z = rng.normal(size=len(own))
        drawn = special.ndtr(middle + z * np.where(z < 0, middle - low, high - middle) / 1.96)
        for kind, shares in {"percentile": own["percentile"] / 100, "drawn": drawn}.items():
            fifths = np.histogram(shares, 5, (0, 1))[0] / len(own)
            test = stats.kstest(shares, "uniform")
            rows.append(
                {"parameter": name, "of": kind, "fifths": " ".join(f"{share:.0%}" for share in fifths)}
                | {"distance from uniform": test.statistic}
            )
    people = found.participants
    rows.append({"parameter": "described", "fifths": f"{people['described'].mean():.0%}"})
    other = people["warning"].str.contains("schedule is not")
    return [*rows, {"parameter": "warned of another schedule", "fifths": f"{other.mean():.0%}"}]


def tracked() -> list[Row]:
    """The tracker's last posterior against `assess`, for the first 12 heroin users against the controls."""
    patients = real("ahn2014/IGTdata_heroin.txt")
    rows = []
    patients = patients.select(participant=list(patients.participants[:12]))
    for model in ("pvl_decay", "orl"):
        fit = bdl.fit(real(CONTROLS), model, **QUIET)
        followed = []
        for _, run in patients.to_frame().groupby("participant", sort=False):
            tracker = fit.track(seed=1)
            for trial in run[["deck", "gain", "loss"]].dropna().to_dict("records"):
                tracker.observe(**trial)
            followed.append(tracker.parameters)
        whole = fit.assess(patients, seed=1, progress=False).table
        apart = (pd.concat(followed, ignore_index=True)["percentile"] - whole["percentile"]).abs()
        rows.append({"model": model, "percentiles apart, median": apart.median(), "at most": apart.max()})
    return rows
