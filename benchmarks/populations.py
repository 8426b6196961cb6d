"""What a richer population costs, over the plain fits that it is made of."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.engine.latent import natural
from benchmarks.measuring import QUIET, SEEDS, Row, data_path, over_seeds, three_groups, timed
from benchmarks.scaling import POPULATION

MODEL = "PU-DRI-TIC"
RETEST = 0.6  # each parameter's correlation between visits


def simulated_visits(visits: int, people: int = 40) -> Any:
    """Two groups, with 100 IGT trials a visit."""
    rng = np.random.default_rng(0)
    parameters = bdl.get_model(MODEL)._definition.parameters
    mu, sigma = np.transpose([POPULATION[name] for name in parameters])
    task = bdl.get_task("igt", n_trials=100)
    frames = []
    trait = rng.standard_normal((people, len(mu)))
    for visit in range(1, visits + 1):
        z = RETEST**0.5 * trait + (1 - RETEST) ** 0.5 * rng.standard_normal(trait.shape)
        theta = natural(list(parameters.values()), (mu + sigma * z).T)
        truth = pd.DataFrame(theta.T, columns=list(parameters))
        frame = bdl.simulate(MODEL, task, parameters=truth, seed=visit).to_frame().filter(regex="^(?!true_)")
        group = np.where(pd.factorize(frame["participant"])[0] % 2, "b", "a")
        frames.append(frame.assign(session=visit, group=group))
    return bdl.read(pd.concat(frames), scale=1)


def _cost(rich: Callable[..., Any], plain: Sequence[Callable[..., Any]], seed: int) -> Row:
    options = QUIET | {"seed": seed}
    found, seconds = timed(partial(rich, **options))
    parts = [timed(partial(f, **options))[1] for f in plain]
    converged = not any(issue.code == "not_converged" for issue in found.issues)
    return {"CPU s": seconds, "over plain fits": seconds / sum(parts), "converged": float(converged)}


def cost() -> list[Row]:
    """Five seeds each. Ahn et al. (2014) has 129 people, and the visits are those of 40 simulated ones."""
    clinical = three_groups()
    fit = partial(bdl.fit, clinical, MODEL)
    cases: dict[str, tuple[Callable[..., Any], list[Callable[..., Any]]]] = {
        "correlated": (partial(fit, population="correlated"), [fit]),
        "spread": (partial(fit, spread="~ group"), [fit]),
        "mixture": (
            partial(bdl.fit_mixture, clinical, ["ev", MODEL, "guess"]),
            [fit, partial(bdl.fit, clinical, "ev")],
        ),
    }
    for visits in (2, 3, 4):
        trials = simulated_visits(visits)
        cases[f"{visits} visits"] = (
            partial(bdl.fit, trials, MODEL, formula="~ group * session"),
            [partial(bdl.fit, trials.select(task=task), MODEL, formula="~ group") for task in trials.tasks],
        )
    files = {str(visit): data_path(f"play_or_pass/session{visit}.csv") for visit in (1, 2)}
    retest = bdl.read(files, paradigm="play_or_pass", label="session")
    cases["2 real visits"] = (
        partial(bdl.fit, retest, "igt_pp_orl", formula="~ session"),
        [partial(bdl.fit, retest.select(task=task), "igt_pp_orl") for task in retest.tasks],
    )
    fit(**QUIET)  # imports and compiles
    return [
        {"population": name} | over_seeds([_cost(*case, seed) for seed in SEEDS])
        for name, case in cases.items()
    ]
