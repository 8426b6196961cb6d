"""Conditions within a run: planted effects, false alarms, calibration and cost."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

import bayes_dl as bdl
from bayes_dl.inference.workers import Workers
from benchmarks.measuring import QUIET, SEEDS, Row, data_path, timed
from validation.calibration import _calibrate
from validation.effects import _effects

MODEL = "prl_fictitious_woa"
TRIALS = 160
# Blocks of 40 trials, in counterbalanced order.
BLOCKS = {"mood": [["safe"] * 40 + ["threat"] * 40, ["threat"] * 40 + ["safe"] * 40]}
POPULATION = {"eta": (-0.5, 0.5), "beta": (-0.8, 0.3)}
ON_ETA = {"eta": "~ mood"}
MOOD = "mood[threat - safe]"
SLOPE_SD = 0.4


def _task() -> Any:
    return bdl.get_task("reversal", n_trials=TRIALS)


def _two_groups(seed: int) -> pd.DataFrame:
    """One cohort, in which mood moves `eta` by 0.3 in one group and by 0.8 in the other."""
    rng = np.random.default_rng(seed)
    size = 20
    frames = []
    for group, effect in {"a": 0.3, "b": 0.8}.items():
        trials = bdl.simulate(
            MODEL,
            _task(),
            n_participants=size,
            formula=ON_ETA | {"beta": "~ pupil"},
            conditions=BLOCKS | {"pupil": rng.normal(size=(size, TRIALS))},
            population=POPULATION | {"eta_by_mood": (effect, SLOPE_SD), "beta_by_pupil": (-0.15, 0.1)},
            seed=int(rng.integers(2**31)),
        )
        frame = trials.to_frame().join(trials.trial_columns).filter(regex="^(?!true_)")
        frames.append(frame.assign(group=group, participant=group + frame["participant"]))
    trials = bdl.read(pd.concat(frames), paradigm="reversal")
    return _effects(trials, MODEL, seed, formula={"eta": "~ mood * group", "beta": "~ pupil"})


def planted_conditions() -> list[Row]:
    """40 simulated cohorts of two groups of 20, `prl_fictitious_woa` on 160 trials of reversal learning."""
    planted = {MOOD: 0.55, f"{MOOD}:group[b - a]": 0.5, "pupil": -0.15}
    found = pd.concat(Workers().map(_two_groups, range(40)))
    rows = []
    for term, true in planted.items():
        own = found[found["term"] == term]
        covered = own["lower"].le(true) & own["upper"].ge(true)
        rows.append(
            {
                "effect": term,
                "planted": true,
                "mean estimate": f"{own['mean'].mean():.3f}",
                "SD of estimates": f"{own['mean'].std():.3f}",
                "mean posterior SD": f"{own['sd'].mean():.3f}",
                "95% intervals that cover it": f"{covered.sum()} of {len(own)}",
            }
        )
    return rows


def _one_group(job: tuple[float, int]) -> pd.DataFrame:
    effect, seed = job
    population = POPULATION | {"eta_by_mood": (effect, SLOPE_SD)}
    trials = bdl.simulate(
        MODEL, _task(), n_participants=20, formula=ON_ETA, conditions=BLOCKS, population=population, seed=seed
    )
    return _effects(trials, MODEL, seed, formula=ON_ETA).query("term == @MOOD")


def conditions_found() -> list[Row]:
    """Simulated cohorts of 20 whose slopes have an SD of 0.4: how often an effect is found, and `power`."""
    rows = []
    for effect, seeds in {0.0: range(150), 0.25: range(150, 210)}.items():
        found = pd.concat(Workers().map(_one_group, [(effect, seed) for seed in seeds]))
        hits = found["lower"] > 0 if effect else (found["lower"] > 0) | (found["upper"] < 0)
        planned = bdl.power(
            MODEL,
            task=_task(),
            formula=ON_ETA,
            conditions=BLOCKS,
            population=POPULATION | {"eta_by_mood": (effect, SLOPE_SD)},
            effect={"eta_by_mood": effect},
            n=20,
            seed=1,
            progress=False,
        )
        power = planned.table["power"].item()
        rows.append(
            {
                "mean slope": effect,
                "refits that find it": f"{hits.sum()} of {len(hits)}",
                "power": f"{power:.3f}",
                "binomial p": stats.binomtest(int(hits.sum()), len(hits), power).pvalue,
                "Bayes factor above 3": int((found["bayes_factor"] > 3).sum()),
            }
        )
    return rows


def conditions_calibrated() -> list[Row]:
    """The same model and task with `eta ~ mood`: 200 people one by one, and 40 hierarchical cohorts of 8."""
    term: dict[str, Any] = {"formula": ON_ETA, "conditions": BLOCKS}
    sizes: dict[str, dict[str, Any]] = {
        "individual": {"n_participants": 200},
        "hierarchical": {"n_participants": 8, "repeats": 40},
    }
    return [
        {"method": method} | row
        for method, size in sizes.items()
        for row in _calibrate([MODEL], _task(), method=method, **term, **size)
    ]


def cost_of_conditions() -> list[Row]:
    """CPU seconds of a default hierarchical fit, with its evidence: the median of five seeds."""
    mood = {"conditions": BLOCKS, "formula": {"A": "~ mood"}, "seed": 1}
    people = {
        "alpha": (0, 0.6),
        "lambda": (-0.8, 0.5),
        "A": (0.6, 0.6),
        "c": (-1.1, 0.3),
        "A_by_mood": (0.4, 0.3),
    }
    gamblers = bdl.simulate("pvl_decay", "igt", population=people, n_participants=48, **mood)
    cars = bdl.read(data_path("responses/blain2020.csv"), paradigm="volatile")
    unshifted = bdl.get_model("volatile_one_rate", priors={"lambda_shift": 0, "beta_shift": 0})
    cases = {
        "Blain & Rutledge": (cars, unshifted, {"alpha": "~ environment"}),
        "PU-DRI-TIC, 48 simulated people": (gamblers, "pvl_decay", mood["formula"]),
    }

    def seconds(trials: Any, model: Any, formula: Any) -> float:
        times = [
            timed(partial(bdl.fit, trials, model, formula=formula, **QUIET | {"seed": seed}))[1]
            for seed in SEEDS
        ]
        return float(np.median(times))

    rows = []
    for name, (trials, model, formula) in cases.items():
        plain = seconds(trials, model, None)
        with_term = seconds(trials, model, formula)
        rows.append({"data": name, "plain": plain, "with a term": with_term, "ratio": with_term / plain})
    return rows
