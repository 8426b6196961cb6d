"""A fit as plain data, for the stages that evaluate, plot and store it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.runs import Runs
from bayes_dl.data.trials import Trials, runs_of
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import Scorer, bind
from bayes_dl.engine.latent import LatentLikelihood, latent_of
from bayes_dl.engine.population import Population

METHODS = ("mle", "individual", "hierarchical")
JOINTS = ("correlated", "shared")
POPULATIONS = ("independent", "correlated")
# The sampler of a fit that came back from PyMC.
BY_HAND = "pymc"
NEAR_BOUND = 1e-11


@dataclass(frozen=True)
class Settings:
    """The last two describe a graph that was extended by hand.

    Attributes:
        added: The coordinates, by dimension, of each added variable that has draws.
        also_observed: Added observed variables and potentials, which change the posterior.
    """

    method: str
    seed: int
    engine: str = "fused"
    sampler: str | None = None
    priors: str = "default"
    design: Design = field(default_factory=Design)
    joint: str | None = None
    draws: int | None = None
    tune: int | None = None
    population: str = POPULATIONS[0]
    added: Mapping[str, Mapping[str, Sequence[Any]]] = field(default_factory=dict)
    also_observed: Sequence[str] = ()


def population_of(
    definition: Definition, settings: Settings, covariates: pd.DataFrame, tasks: int
) -> Population:
    """The population layer of a fit to so many tasks, for any people who have its formulas' covariates."""
    copies = tasks if settings.joint == "correlated" else 1
    correlated = settings.population == "correlated"
    return Population(definition.parameters, settings.design, covariates, copies, correlated)


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that decides a fit's result."""

    definition: Definition
    trials: Trials
    settings: Settings

    @cached_property
    def runs(self) -> dict[str, Runs]:
        """By task, each with every participant in the same order."""
        return {task: runs_of(self.trials, task).of(self.trials.participants) for task in self.trials.tasks}

    @property
    def task(self) -> str:
        return "+".join(self.trials.tasks)

    @cached_property
    def population(self) -> Population:
        return population_of(self.definition, self.settings, self.trials.covariates, len(self.trials.tasks))

    @property
    def likelihood(self) -> LatentLikelihood:
        return LatentLikelihood(self.definition, list(self.runs.values()), self.settings.engine)

    def scorer(self, runs: Runs) -> Scorer:
        return bind(self.definition.program, runs, self.settings.engine)


def rounded_off(problem: Problem, theta: Array) -> Array:
    """(latent, participant): whose draws come so near a bound that eta cannot be recovered from them."""
    near = np.zeros((len(theta), theta.shape[-1]), dtype=bool)
    for row, parameter in zip(range(len(theta)), itertools.cycle(problem.definition.parameters.values())):
        if parameter.range:
            low, high = parameter.range
            distance = np.minimum(theta[row].min(axis=(0, 1)) - low, high - theta[row].max(axis=(0, 1)))
            near[row] = distance < NEAR_BOUND * (high - low)
    return near


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The result of fitting a problem.

    Attributes:
        theta: (parameter, chain, draw, participant) on the natural scale, NaN for whoever failed. `mle` has
            one draw. A correlated joint fit has the parameters once per task.
        people: By participant: `max_loglik`, `warning`, and what else the method measures.
        phi: (entry, chain, draw): the population's draws, as `Population` lays them out.
        totals: Whole-fit figures, such as the hierarchical `log_evidence` and its `log_evidence_se`.
        extras: Further arrays by name: the sampler's statistics (chain, draw), and as (entry, chain, draw)
            the effects' log densities at zero, `rounded_off_eta`, and `added_draws`.
        warnings: Reasons not to trust the fit as it stands.
    """

    problem: Problem
    theta: Array
    people: pd.DataFrame
    phi: Array | None = None
    totals: Mapping[str, float] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def definition(self) -> Definition:
        return self.problem.definition

    @property
    def method(self) -> str:
        return self.problem.settings.method

    @property
    def fitted(self) -> Array:
        """Which participants have results."""
        return np.asarray(~np.isnan(self.theta[0, 0, 0]))

    @property
    def eta(self) -> Array:
        """The latent values, in the shape of theta. Only those that theta has rounded off are kept."""
        eta = latent_of(list(self.definition.parameters.values()), self.theta)
        if "rounded_off_eta" in self.extras:
            np.moveaxis(eta, -1, 1)[rounded_off(self.problem, self.theta)] = self.extras["rounded_off_eta"]
        return eta

    def by_task(self) -> Iterator[tuple[str, Runs, Array]]:
        """Each task with its runs and its parameters (parameter, draw, participant), the chains merged."""
        k = len(self.definition.parameters)
        merged = self.theta.reshape(len(self.theta), -1, self.theta.shape[-1])
        for position, (task, runs) in enumerate(self.problem.runs.items()):
            first = position * k % len(merged)
            yield task, runs, merged[first : first + k]
