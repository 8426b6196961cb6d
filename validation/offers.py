"""How many trials `best_offer` saves over a fixed list, beside ADOpy (Yang et al. 2021) if installed."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

import bayes_dl as bdl
from benchmarks.measuring import QUIET, Row
from benchmarks.prospective import OFFERS

POPULATION = {"k": (-2.1, 0.5), "beta": (-1.0, 0.4)}
PLAYERS, ADAPTIVE_MARKS, LIST_MARKS = 150, [5, 10, 15, 20, 30], [5, 10, 20, 30, 54, 108]
ADOPY_NAMES = {"delay_sooner": "t_ss", "delay_later": "t_ll", "amount_sooner": "r_ss", "amount_later": "r_ll"}


@cache
def _engine() -> Any:
    """On a grid of 60 x 15, which is even on the latent scale and has the true population as its prior."""
    # ADOpy 0.4.1 uses two names that NumPy has removed.
    vars(np).update(int=int, float=float)
    from adopy import Engine
    from adopy.tasks.dd import ModelHyp, TaskDD

    z = {"k": np.linspace(-4, 4, 60), "beta": np.linspace(-3.5, 3.5, 15)}
    k, beta = (special.ndtr(mu + sigma * z[name]) for name, (mu, sigma) in POPULATION.items())
    offers = pd.DataFrame(OFFERS)[list(ADOPY_NAMES)].to_numpy(float)
    designs = {tuple(ADOPY_NAMES.values()): offers}
    engine = Engine(TaskDD(), ModelHyp(), designs, {"k": k, "tau": 5 * beta}, {"choice": np.arange(2)})
    latent = special.ndtri(engine.grid_param[["k", "tau"]].to_numpy(float) / [1, 5])
    log_prior = stats.norm.logpdf(latent, *np.array(list(POPULATION.values())).T).sum(axis=1)
    engine.log_prior = special.log_softmax(log_prior)
    return engine


class _Adopy:
    """With the methods of a tracker."""

    def __init__(self, seed: int) -> None:
        self.engine = _engine()
        self.engine.reset()

    def best_offer(self, _: object) -> dict[str, float]:
        design = self.engine.get_design()
        return {ours: design[theirs] for ours, theirs in ADOPY_NAMES.items()}

    def observe(self, choice: str, **offer: float) -> None:
        design = {theirs: offer[ours] for ours, theirs in ADOPY_NAMES.items()}
        self.engine.update(design, {"choice": int(choice == "later")})

    @property
    def parameters(self) -> pd.DataFrame:
        return pd.DataFrame({"estimate": self.engine.post_mean})


def _errors(track: Callable[..., Any], adaptive: bool) -> Row:
    """The root mean squared error of ln k after each number of trials. Every method meets the same people."""
    rng, marks, errors = np.random.default_rng(1), ADAPTIVE_MARKS if adaptive else LIST_MARKS, []
    for person in range(PLAYERS):
        k, beta = (special.ndtr(rng.normal(*POPULATION[name])) for name in POPULATION)
        order = np.concatenate([rng.permutation(len(OFFERS)) for _ in range(2)])
        tracker, luck = track(seed=person), rng.random(len(order))
        for trial in range(marks[-1]):
            offer = tracker.best_offer(OFFERS) if adaptive else OFFERS[order[trial]]
            gain = offer["amount_later"] / (1 + k * offer["delay_later"]) - offer["amount_sooner"]
            waits = luck[trial] < special.expit(5 * beta * gain)
            tracker.observe(**offer, choice="later" if waits else "sooner")
            if trial + 1 in marks:
                errors.append(np.log(tracker.parameters["estimate"].iloc[0] / k))
    by_mark = np.sqrt(np.square(errors).reshape(PLAYERS, -1).mean(axis=0))
    return {str(mark): f"{error:.3f}" for mark, error in zip(marks, by_mark, strict=True)}


def offers_saved() -> list[Row]:
    """The error of ln k by trials, in 150 simulated hyperbolic discounters. The reference is of 60 others."""
    pilot = bdl.simulate("dd_hyperbolic", "discounting", population=POPULATION, n_participants=60, seed=1)
    fit = bdl.fit(pilot, "dd_hyperbolic", **QUIET)
    methods = {"best_offer": (fit.track, True), "the 54 offers, shuffled": (fit.track, False)}
    if find_spec("adopy"):
        methods["ADOpy"] = (_Adopy, True)
    return [{"offers": name} | _errors(*method) for name, method in methods.items()]
