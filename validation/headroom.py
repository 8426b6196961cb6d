"""Whether `headroom` finds none with the true model of simulated people, and some with a wrong one."""

import time
from typing import Any, NamedTuple

import bayes_dl as bdl
from benchmarks.measuring import Row


class Case(NamedTuple):
    task: str
    true: str
    population: dict[str, tuple[float, float]]
    wrong: str
    # What is changed in the wrong model, such as a parameter that is fixed.
    priors: dict[str, Any] | None
    sizes: tuple[int, ...]


CASES = {
    "gambling": Case(
        "igt",
        "pvl_decay",
        {"alpha": (-0.3, 0.5), "lambda": (-1.2, 0.4), "A": (0.5, 0.5), "c": (-1.2, 0.3)},
        "pvl_delta",
        None,
        (25, 60, 150),
    ),
    "go/no-go": Case(
        "go_no_go",
        "gng_m1",
        {"xi": (-1.5, 0.3), "ep": (-0.8, 0.4), "rho": (1.0, 0.3)},
        "gng_m1",
        {"ep": 1.0},
        (60,),
    ),
    "two-step": Case(
        "two_step",
        "ts_par4",
        {"a": (0.0, 0.4), "beta": (1.5, 0.3), "pi": (-1.5, 0.3), "w": (1.0, 0.5)},
        "ts_par4",
        {"w": 0.0},
        (60,),
    ),
    "risk": Case(
        "risk",
        "ra_prospect",
        {"rho": (-0.1, 0.15), "lambda": (-0.4, 0.3), "tau": (-1.8, 0.2)},
        "ra_noLA",
        None,
        (60,),
    ),
}


def measured(name: str, size: int) -> list[Row]:
    case = CASES[name]
    trials = bdl.simulate(case.true, case.task, population=case.population, n_participants=size, seed=1)
    fits = {
        "true": bdl.fit(trials, case.true, seed=1, jobs=1),
        "wrong": bdl.fit(trials, case.wrong, priors=case.priors, seed=1, jobs=1),
    }
    started = time.process_time()
    rows = bdl.headroom(fits).table[["model", "headroom", "se", "share", "share_se", "finding"]]
    return rows.assign(case=name, people=size, cpu_seconds=time.process_time() - started).to_dict("records")


def true_and_wrong_models() -> list[Row]:
    """People are simulated from one model, and fitted by that and by one that lacks something."""
    return [row for name, case in CASES.items() for size in case.sizes for row in measured(name, size)]
