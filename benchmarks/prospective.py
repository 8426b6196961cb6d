"""Measuring one person, after their run and during it."""

import os
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bayes_dl as bdl
from bayes_dl.paradigms import discounting
from benchmarks.measuring import MODEL, QUIET, Row, real, timed

SHOWN = ("amount_sooner", "delay_sooner", "amount_later", "delay_later")
OFFERS = [dict(zip(SHOWN, offer, strict=True)) for offer in discounting.OFFERS]


def _pilot() -> Any:
    return bdl.fit(real("igt_sgt/igt_sgt.csv").select(task="igt"), MODEL, **QUIET)


def one_person() -> list[Row]:
    """Five people of each fit. A step is `predict`, or `best_offer` of 54, and then `observe`."""
    path = Path(os.environ["BAYES_DL_DATA"]) / "data" / "hbayesdm_examples" / "dd_exampleData.txt"
    discounters = bdl.fit(bdl.read(path, paradigm="discounting"), "dd_hyperbolic", **QUIET)
    rows = []
    for fit in (_pilot(), discounters):
        whole = []
        steps = []
        for who in fit.trials.participants[:5]:
            person = fit.trials.select(participant=who)
            whole.append(timed(partial(fit.assess, person, seed=1, progress=False))[1])
            tracker = fit.track(seed=1)
            for trial in person.to_frame()[list(person.paradigm.columns)].to_dict("records"):
                start = time.process_time()
                if fit is discounters:
                    tracker.best_offer(OFFERS)
                else:
                    tracker.predict()
                tracker.observe(**trial)
                steps.append(1000 * (time.process_time() - start))
        times = {"step, median ms": np.median(steps), "step, slowest ms": max(steps)}
        rows.append({"model": fit.model.name, "assess, slowest CPU s": max(whole), **times})
    return rows
