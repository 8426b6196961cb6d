"""A problem and its fit as plain data, for the stages that evaluate, plot and store them."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.terms import Terms, covariates_by_task
from bayes_dl.data.trials import Trials
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import Scorer, bind
from bayes_dl.engine.latent import LatentLikelihood, latent_of
from bayes_dl.engine.population import Population
from bayes_dl.errors import Issue, Severity
from bayes_dl.inference.evidence_summary import EvidenceSummary, summed_evidence
from bayes_dl.inference.thorough import THOROUGH_COLUMNS, Thorough
from bayes_dl.modelling.runs import Layout, Runs
from bayes_dl.stats.estimate import Estimate

METHODS = ("mle", "individual", "hierarchical")
JOINTS = ("correlated", "shared")
POPULATIONS = ("independent", "correlated")
# The sampler of a fit that came back from PyMC.
BY_HAND = "pymc"
# Nearer to a bound than this share of its range, a value no longer tells its latent value.
NEAR_BOUND = 1e-11


@dataclass(frozen=True)
class Settings:
    """A fit's options as they were resolved for its model and trials. They are saved with it.

    Attributes:
        priors: What tables call the priors: "default", "custom" or a preset. The definition holds them.
        added: For a graph that was extended by hand, the coordinates of each added variable that has draws.
        also_observed: For such a graph, the added observed variables and potentials, which change the
            posterior.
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
    definition: Definition, settings: Settings, covariates: pd.DataFrame | Sequence[pd.DataFrame], tasks: int
) -> Population:
    """Build the population of a fit to so many tasks, for any people who have its formulas' covariates."""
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
        """The runs of each task. Every task lists all the participants, in the same order."""
        return {
            task: self.definition.runs(self.trials, task).of(self.trials.participants)
            for task in self.trials.tasks
        }

    @property
    def task(self) -> str:
        return "+".join(self.trials.tasks)

    @property
    def layout(self) -> Layout:
        """The trials' columns as the model sees them, which say what it scores."""
        return next(iter(self.runs.values())).layout

    @property
    def terms(self) -> Terms:
        """The terms of its formulas, between people and within runs."""
        return Terms(self.settings.design, self.definition.conditions)

    @cached_property
    def population(self) -> Population:
        covariates = covariates_by_task(self.trials, self.settings.design)
        return population_of(self.definition, self.settings, covariates, len(self.trials.tasks))

    @property
    def likelihood(self) -> LatentLikelihood:
        return LatentLikelihood(self.definition, list(self.runs.values()), self.settings.engine)

    def scorer(self, runs: Runs) -> Scorer:
        return bind(self.definition.program, runs, self.settings.engine)

    def rows(self, task: str) -> slice:
        """The rows of theta or eta that hold this task's parameters."""
        return self.population.rows(list(self.runs).index(task))


def rounded_off(problem: Problem, theta: Array) -> Array:
    """Boolean mask (latent, participant): True where draws come too near a bound to give eta back."""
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
        people: Numbers by participant: `max_loglik`, and what else the method measures.
        phi: (entry, chain, draw): the population's draws, as `Population` lays them out.
        issues: What was found about the fit as a whole. Those of its trials are in `all_issues`.
        person_issues: Short findings that each belong to one participant's row. `issues` sums them up.
        evidence_summary: For a hierarchical fit, what `log_evidence` and `elpd_new_participant` come from.
        warm_up: The iterations that each chain of a hierarchical fit discarded, where that is known.
        extensions: How often a hierarchical fit doubled its run.
        sampler_stats: The statistics of NUTS by name, each (chain, draw).
        effect_log_density_at_zero: (term, chain, draw), for the Bayes factors of the formulas' terms.
        rounded_off_eta: (entry, chain, draw): the latent draws that theta has lost. See `rounded_off`.
        added_draws: (entry, chain, draw): those of the variables that were added to the graph by hand.
        thorough: The results of the costly analyses.
        versions: Those of this package and of the libraries that made the fit.
    """

    problem: Problem
    theta: Array
    people: pd.DataFrame
    phi: Array | None = None
    _: KW_ONLY
    issues: tuple[Issue, ...] = ()
    person_issues: tuple[Issue, ...] = ()
    evidence_summary: EvidenceSummary | None = None
    warm_up: int | None = None
    extensions: int = 0
    sampler_stats: Mapping[str, Array] = field(default_factory=dict)
    effect_log_density_at_zero: Array | None = None
    rounded_off_eta: Array | None = None
    added_draws: Array | None = None
    thorough: Thorough = field(default_factory=Thorough)
    versions: Mapping[str, str] = field(default_factory=dict)

    @property
    def definition(self) -> Definition:
        return self.problem.definition

    @property
    def method(self) -> str:
        return self.problem.settings.method

    @property
    def all_issues(self) -> tuple[Issue, ...]:
        """The fit's own issues, and then those of its trials."""
        return (*self.issues, *self.problem.trials.issues)

    @cached_property
    def _issues_by_person(self) -> dict[str, list[Issue]]:
        found: dict[str, list[Issue]] = {}
        for issue in self.person_issues:
            found.setdefault(issue.participants[0], []).append(issue)
        return found

    def issues_of(self, participant: str) -> tuple[Issue, ...]:
        """The findings about this participant's own result."""
        return tuple(self._issues_by_person.get(participant, ()))

    @property
    def converged(self) -> bool:
        """False if the chains of the whole fit have not settled."""
        return not any(issue.code == "not_converged" for issue in self.issues)

    @property
    def log_evidence(self) -> Estimate | None:
        """The evidence of the whole fit. Maximum likelihood has none, nor has a graph with added data."""
        if self.evidence_summary is not None:
            return self.evidence_summary.judged_evidence()
        if self.method != "individual" or self.problem.settings.also_observed:
            return None
        scorable = self.problem.runs[self.problem.task].scorable
        return summed_evidence(self.people[scorable], list(self._issues_by_person))

    @property
    def elpd_new_participant(self) -> Estimate | None:
        """The total score of a hierarchical fit for predicting each person from all the others."""
        if self.evidence_summary is None:
            return None
        elpd = self.people["elpd_new_participant"].to_numpy()
        pareto_k = self.people["new_participant_pareto_k"].to_numpy()
        return self.evidence_summary.judged_elpd(elpd, pareto_k, list(self.people.index))

    @property
    def fitted(self) -> Array:
        """Boolean mask (participant): True for those who have results."""
        return np.asarray(~np.isnan(self.theta[0, 0, 0]))

    @property
    def eta(self) -> Array:
        """The latent values, in the shape of theta. They are worked out from it, which halves the memory."""
        eta = latent_of(list(self.definition.parameters.values()), self.theta)
        if self.rounded_off_eta is not None:
            np.moveaxis(eta, -1, 1)[rounded_off(self.problem, self.theta)] = self.rounded_off_eta
        return eta

    def draws(self, task: str | None = None) -> Array:
        """One task's parameters, or all rows, as (parameter, draw, participant) with the chains merged."""
        return self._merged(self.theta, task)

    def latent_draws(self, task: str | None = None) -> Array:
        """The same as `draws`, on the latent scale."""
        return self._merged(self.eta, task)

    def _merged(self, values: Array, task: str | None) -> Array:
        merged = values.reshape(len(values), -1, values.shape[-1])
        return merged if task is None else merged[self.problem.rows(task)]

    def by_task(self) -> Iterator[tuple[str, Runs, Array]]:
        """Give each task with its runs and its `draws`."""
        for task, runs in self.problem.runs.items():
            yield task, runs, self.draws(task)

    def without_thorough(self) -> Self:
        """The fit as it was before any costly analysis was added."""
        people = self.people.drop(columns=list(THOROUGH_COLUMNS), errors="ignore")
        return replace(self, people=people, thorough=Thorough())


@dataclass(frozen=True)
class FailedFit:
    """What stands in for a fit that raised an error, so that the other fits of a study are not lost."""

    issue: Issue

    @classmethod
    def of(cls, error: Exception) -> Self:
        return cls(Issue("fit_failed", Severity.ERROR, f"failed: {type(error).__name__}: {error}"))
