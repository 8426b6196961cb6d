"""Planning a study, and measuring one person."""

import time

import numpy as np

import bayes_dl as bdl
from bayes_dl.paradigms.discounting.tasks import AMOUNTS, DELAYS, SOONER
from benchmarks.measuring import CONTROLS, MODEL, QUIET, Row, real, timed

OFFERS = [
    {"amount_sooner": SOONER, "delay_sooner": 0, "amount_later": amount, "delay_later": delay}
    for amount, delay in zip(AMOUNTS, DELAYS, strict=True)
]


def power() -> list[Row]:
    """A whole curve, of eight sizes by three lengths, from a fit of the controls."""
    fits = [bdl.fit(real(CONTROLS), model, **QUIET) for model in (MODEL, "PU-DRI-TIC")]
    options = {"task": "igt", "n_trials": [50, 100, 200], "seed": 1, "progress": False}
    return [
        {"for": "an effect", "CPU s": timed(lambda: bdl.power(fits[0], effect={"A": 0.5}, **options))[1]},
        {"for": "two models", "CPU s": timed(lambda: bdl.power(fits, **options))[1]},
    ]


def one_person() -> list[Row]:
    """Five simulated people on each standard task. A step is `predict` or `best_offer`, then `observe`."""
    rows = []
    for name, task in {
        MODEL: "igt",
        "vpp": "igt",
        "ts_par7": "two_step",
        "dd_hyperbolic": "discounting",
    }.items():
        population = dict.fromkeys(bdl.get_model(name).parameters, (-0.7, 0.5))
        trials = bdl.simulate(name, task, population=population, n_participants=10, seed=1)
        fit = bdl.fit(
            trials.select(participant=list(trials.participants[5:])), name, draws=60, tune=60, **QUIET
        )
        whole, steps = [], []
        for who in trials.participants[:5]:
            person, start = trials.select(participant=who), time.process_time()
            fit.assess(person, seed=1, progress=False)
            whole.append(time.process_time() - start)
            tracker = fit.track(seed=1)
            for trial in person.to_frame()[list(trials.paradigm.columns)].to_dict("records"):
                start = time.process_time()
                if task == "discounting":
                    tracker.best_offer(OFFERS)
                else:
                    tracker.predict()
                tracker.observe(**trial)
                steps.append(1000 * (time.process_time() - start))
        times = dict(
            zip(
                ("step, median ms", "99th percentile", "slowest"),
                np.percentile(steps, [50, 99, 100]),
                strict=True,
            )
        )
        rows.append({"model": name, "trials": len(person), "assess, slowest CPU s": max(whole), **times})
    return rows
