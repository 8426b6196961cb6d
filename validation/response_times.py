"""Models of response times: their calibration, and what times add to the measurement of learning."""

from typing import Any

import numpy as np

import bayes_dl as bdl
from benchmarks.measuring import QUIET, Row
from validation.calibration import _calibrate

DEADLINE = 2.0
# On the latent scale: a separation or threshold of about 1.5, and a non-decision time of about 0.3 s.
SPREAD_OF_TIMING = (0, 0.25)
LEARNERS: dict[str, dict[str, tuple[float, float]]] = {
    "pst_Q": {"alpha": (-0.8, 0.5), "beta": (-0.3, 0.4)},
    "prl_fictitious_woa": {"eta": (-0.5, 0.5), "beta": (-0.8, 0.3)},
}


def times_calibrated() -> list[Row]:
    """100 simulated trials a person, with contaminants and a deadline of 2 s."""
    rows = []
    for method, size in {
        "individual": {"n_participants": 100},
        "hierarchical": {"n_participants": 5, "repeats": 20},
    }.items():
        for model, paradigm in {
            "ddm": "two_choice",
            "race": "two_choice",
            "pst_Q+diffusion": "selection",
        }.items():
            task = bdl.get_task(paradigm, n_trials=100, deadline=DEADLINE)
            rows += [{"method": method} | row for row in _calibrate([model], task, method=method, **size)]
    return rows


def _with_and_without_times(name: str) -> dict[str, tuple[Any, dict[str, tuple[float, float]]]]:
    """A diffusion keeps the model's choice probabilities, so both versions make the same choices."""
    timed = bdl.get_model(name, response="diffusion")
    population = dict.fromkeys(timed.parameters, SPREAD_OF_TIMING) | LEARNERS[name]
    return {"choices": (bdl.get_model(name), LEARNERS[name]), "choices and times": (timed, population)}


def what_times_add() -> list[Row]:
    """The share of the variance between 1,000 simulated people that 120 trials recover, with its error."""
    rows = []
    for name, learning in LEARNERS.items():
        by_parameter: dict[str, Row] = {own: {"model": name, "parameter": own} for own in learning}
        for data, (model, population) in _with_and_without_times(name).items():
            task = bdl.get_task(model._definition.paradigm, n_trials=120)
            scored = bdl.design(
                model, tasks=[task], population=population, simulated=1000, seed=1, progress=False
            )
            for row in scored.table[scored.table["parameter"].isin(list(learning))].itertuples():
                by_parameter[row.parameter][data] = f"{row.explained:.2f} ({row.se:.2f})"
        rows += by_parameter.values()
    return rows


def what_times_add_in_fits() -> list[Row]:
    """One simulated cohort of 100 under `pst_Q+diffusion`, in hierarchical fits with and without times."""
    versions = _with_and_without_times("pst_Q")
    timed, population = versions["choices and times"]
    task = bdl.get_task("selection", n_trials=120)
    trials = bdl.simulate(timed, task, population=population, n_participants=100, seed=1)
    rows = []
    for data, (model, _) in versions.items():
        estimates = bdl.fit(trials, model, **QUIET).parameters
        for name in LEARNERS["pst_Q"]:
            own = estimates[estimates["parameter"] == name].set_index("participant")
            error = own["estimate"] - trials.covariates[f"true_{name}"]
            rows.append(
                {
                    "data": data,
                    "parameter": name,
                    "RMSE": f"{np.sqrt(np.square(error).mean()):.3f}",
                    "mean posterior SD": f"{own['sd'].mean():.3f}",
                }
            )
    return rows
