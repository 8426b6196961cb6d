"""A searched task against the IGT and the SGT, by `design`'s own scores and by full refits."""

from dataclasses import replace

import numpy as np

import bayes_dl as bdl
from benchmarks.measuring import QUIET, Row, real, timed

TRIALS = 100
PEOPLE = 200


def better_task() -> list[Row]:
    """For `alpha` of PU-DRI-TIC, as fitted to the IGT of the 60 who played both tasks. 100 trials.

    The rows of `recover` are from a hierarchical fit of 200 fresh people, on the natural scale.
    """
    pilot = real("igt_sgt/igt_sgt.csv").select(task="igt")
    fit, rival = (bdl.fit(pilot, model, **QUIET) for model in ("pvl_decay", "pvl_delta"))
    options = {"measure": "alpha", "like": "igt", "n_trials": TRIALS, "seed": 1, "progress": False}
    found, seconds = timed(lambda: bdl.design(fit, **options))
    modest = replace(bdl.design(fit, limits={"gain": 2}, **options).task, name="gains up to 2")
    scored = bdl.design(
        fit, tasks=[found.task, modest, "igt", "sgt"], rivals=[rival], n_trials=TRIALS, seed=2, progress=False
    )
    rows: list[Row] = [
        {"model": model, "parameter": name}
        | {row.task: f"{row.explained:.2f} ({row.se:.2f})" for row in own.itertuples()}
        for table in (scored.table, scored.rivals)
        for (model, name), own in table.groupby(["model", "parameter"], sort=False)
    ]
    explained: Row = {"model": "recover", "parameter": "alpha, explained"}
    correlation: Row = {"model": "recover", "parameter": "alpha, correlation"}
    for task in (found.task, bdl.get_task("igt", n_trials=TRIALS)):
        recovered = bdl.recover(fit, task, method="hierarchical", n_participants=PEOPLE, **QUIET)
        alpha = recovered.estimates.query("parameter == 'alpha'")
        explained[task.name] = 1 - np.square(alpha["estimate"] - alpha["true"]).mean() / alpha["true"].var()
        correlation[task.name] = alpha["estimate"].corr(alpha["true"])
    return [*rows, explained, correlation, {"model": "CPU s of design", "designed": seconds}]
