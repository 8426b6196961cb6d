"""Fitting, and the fit that comes of it."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from typing import Any

import pandas as pd
import xarray as xr

from bayes_dl.api.display import Printable, draw, flagged, warn
from bayes_dl.api.mixture import MixtureFit
from bayes_dl.api.model import Model, ModelSource, ModelSources, definitions, get_model
from bayes_dl.api.one_person import Assessment, ReferencePopulation, Tracker
from bayes_dl.api.results import CarryOver, Prediction, effect_rows
from bayes_dl.data.design import Formula
from bayes_dl.data.trials import Trials, on_tasks
from bayes_dl.engine.interface import settle_engine
from bayes_dl.errors import InputError, count, listing
from bayes_dl.evaluation.across_tasks.carry_over import (
    carry_over_summary,
    carry_over_table,
    carry_over_warnings,
)
from bayes_dl.evaluation.criteria import pointwise
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.criteria.thorough import evidence_of
from bayes_dl.evaluation.estimates import posterior, summaries
from bayes_dl.evaluation.estimates.distributions import distributions_table
from bayes_dl.evaluation.estimates.effects import effects_table
from bayes_dl.evaluation.estimates.groups import Reference, against_reference, grouping
from bayes_dl.evaluation.estimates.regressors import regressors
from bayes_dl.evaluation.prediction import predictive_check
from bayes_dl.inference import storage
from bayes_dl.inference.exchange.graph import graph_of, origin_of
from bayes_dl.inference.fitting import attempt, checked_problem, solve
from bayes_dl.inference.mixture.storage import load_fit_or_mixture
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import settle_seed
from bayes_dl.inference.workers import Workers
from bayes_dl.modelling.parameter import Priors
from bayes_dl.paradigms.tasks import TaskSource
from bayes_dl.prospective.reference import ReferenceRecord


class Fit(Printable):
    """One model fitted to trials by one method."""

    def __init__(self, record: FitRecord, label: str | None = None, graph: Any = None) -> None:
        self._record, self._label = record, label or record.definition.name
        self._graph = graph  # the user's own, for a fit that came from PyMC
        # What `compare` has worked out, by the costly extras that it was asked for.
        self._scores: dict[frozenset[str], Scores] = {}

    @property
    def model(self) -> Model:
        """The model, with the priors that it was fitted under."""
        return Model(self._record.definition)

    @property
    def trials(self) -> Trials:
        return self._record.problem.trials

    @property
    def method(self) -> str:
        return self._record.method

    @property
    def seed(self) -> int:
        """The seed that was given or drawn. It repeats the fit."""
        return self._record.problem.settings.seed

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to trust the fit as it stands. Every table that uses it repeats them."""
        return self._record.warnings

    @property
    def notes(self) -> tuple[str, ...]:
        """Estimates or people on a bound, posteriors as wide as their priors, and covariates' scaling."""
        return summaries.notes(self._record, self._parameters, self.population)

    @property
    def participants(self) -> pd.DataFrame:
        """The rows of `participants.csv`."""
        return summaries.participants_table(self._record, self._label)

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        return summaries.parameters_table(self._record, self._label)

    @property
    def parameters(self) -> pd.DataFrame:
        """The rows of `parameters.csv`: maxima, or posterior means with 95% intervals."""
        return self._parameters.copy()

    @property
    def population(self) -> pd.DataFrame:
        """The rows of `population.csv`. Empty unless the fit is hierarchical."""
        return summaries.population_table(self._record, self._label)

    @property
    def effects(self) -> pd.DataFrame:
        """The rows of `effects.csv`. Empty without a formula, a spread or correlations."""
        return effects_table(self._record, self._label)

    @property
    def distributions(self) -> pd.DataFrame:
        """The rows of `distributions.csv`, for `plots.population` and `plots.group_posteriors`."""
        return distributions_table(self._record, self._label)

    @property
    def tree(self) -> xr.DataTree:
        """A copy of the draws, under the names that they have in `to_pymc`."""
        return posterior.graph_tree(self._record)

    def to_pymc(self, *, engine: str = "scan") -> Any:
        """The `pm.Model` whose posterior this fit holds. PyMC's functions take it with `tree`.

        Args:
            engine: "scan" for a `pytensor.scan` over trials, or "fused" for the same function as one
                operation, which samples about ten times as fast.
        """
        problem = self._record.problem
        if self._graph is not None:
            return self._graph
        if also := problem.settings.also_observed:
            raise InputError(
                f"This fit's graph was extended by hand with {listing(also)}, and a saved fit holds no code. "
                "Build it again from fit.model.to_pymc(fit.trials, ...)."
            )
        return graph_of(problem, settle_engine(engine))

    def to_arviz(self, *, draws: int | None = None) -> xr.DataTree:
        """The tree with all that ArviZ needs: log_likelihood, posterior_predictive, prior and log_prior.

        With a formula, it also has draws of the groups' medians and of the contrasts.

        Args:
            draws: The most to keep, over all chains. By default, as many as fit in about 400 MB.
        """
        warn(self.warnings)
        return posterior.arviz_tree(self._record, draws)

    def to_frame(self, *, draws: int | None = None) -> pd.DataFrame:
        """The draws as a tidy table, with one row for each draw of each quantity.

        Args:
            draws: The most to keep, over all chains. By default, as many as fit in a million rows.
        """
        warn(self.warnings)
        return posterior.tidy_draws(self._record, draws)

    def log_likelihood(self) -> xr.DataArray:
        """(chain, draw, scored): each scored trial's log-likelihood. It is large, so it is never stored."""
        return pointwise.log_likelihood(self._record)

    def regressors(self) -> pd.DataFrame:
        """The trials in the input's order, with the posterior mean of the model's values on each."""
        warn(self.warnings)
        return regressors(self._record)

    def predict(
        self,
        target: TaskSource | None = None,
        *,
        task: TaskSource | None = None,
        runs: int = 400,
        block: int | None = None,
        by: str | None = None,
        seed: int | None = None,
    ) -> Prediction:
        """Predict the paradigm's picture of behaviour, for the group and for each participant.

        Args:
            target: Observed trials of one task (by default the fitted ones), which are predicted both one
                step ahead and by free simulation; or a task that nobody has played.
            task: The task that observed trials came from, where their schedule cannot be inferred.
            runs: Simulated runs per participant, each with a fresh posterior draw.
            block: Trials per block. By default the paradigm's: 20 for gambling.
            by: A covariate, such as diagnosis: also check each of its groups.
        """
        target, groups = self.trials if target is None else target, []
        if by is not None:
            order = self._record.problem.settings.design.levels.get(by, ())
            groups.append(grouping(target if isinstance(target, Trials) else self.trials, by, order))
        return Prediction(*predictive_check(self._record, target, runs, block, seed, groups, task))

    def carry_over(self) -> CarryOver:
        """For a joint fit: predict each person's choices on one task from those on the other.

        How the tasks relate is learnt from the other people only.
        """
        table = carry_over_table(self._record, self._label)
        if table.empty:
            raise InputError(f"Nobody has scored choices on more than one of {listing(self.trials.tasks)}.")
        tables = {"carry_over": table, "carry_over_summary": carry_over_summary(table)}
        tables["effects"] = self.effects.query("kind == 'correlation'")
        return CarryOver(tables, [*self.warnings, *carry_over_warnings(table)])

    @cached_property
    def _reference(self) -> ReferencePopulation:
        return ReferencePopulation(ReferenceRecord.of(self._record))

    def to_reference(self) -> ReferencePopulation:
        """The fitted population without its people's trials, to save and share."""
        return self._reference

    def assess(self, trials: Trials, **options: Any) -> Assessment:
        """Measure new people against this fit, with the options of `ReferencePopulation.assess`."""
        return self._reference.assess(trials, **options)

    def track(self, **options: Any) -> Tracker:
        """Follow one new participant trial by trial, with the options of `ReferencePopulation.track`."""
        return self._reference.track(**options)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which `load`, ArviZ and xarray open."""
        storage.save_record(self._record, path)

    def plot(self, *, parameter: str | None = None, ax: Any = None) -> Any:
        """The participants' estimates of every parameter, or of one in detail. Returns matplotlib axes."""
        return draw("parameters", self.parameters, parameter=parameter, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        record = self._record
        yield (
            f"{self._label}, {self.method} fit of {count(len(record.people), 'participant')}"
            f"{on_tasks([record.problem.task])} (scale {self.trials.scale:g}, "
            f"{record.problem.settings.priors} priors, seed {self.seed})"
        )
        if record.phi is None:
            estimates = summaries.determined(self._parameters).groupby(["parameter", "meaning"], sort=False)[
                "estimate"
            ]
            yield estimates.agg(["count", "mean", "std", "min", "median", "max"]).reset_index()
        else:
            columns = ["parameter", "median", "median_lower", "median_upper", "mu", "sigma", "rhat", "ess"]
            if record.problem.population.copies > 1:
                columns = ["task", *columns]
            yield self.population[columns].round({"ess": 0})
            yield effect_rows(self.effects)
        yield posterior.added_table(record)
        if also := record.problem.settings.also_observed:
            yield f"The model also explains {listing(also)}. Criteria are of the choices, with no evidence."
        elif self.method == "individual":
            yield "Log evidence {:.2f}, with a Monte Carlo error of {:.2f}.".format(*evidence_of(record))
        yield from (*self.notes, *flagged(self.warnings))


def fit(
    trials: Trials,
    model: ModelSource,
    *,
    method: str = "hierarchical",
    seed: int | None = None,
    priors: Priors = None,
    formula: Formula = None,
    reference: Reference = None,
    joint: str | None = None,
    population: str = "independent",
    spread: Formula = None,
    engine: str = "fused",
    sampler: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
) -> Fit:
    """Fit one model to the trials of one task.

    Args:
        model: Anything that `get_model` accepts.
        method: "mle", "individual" (a posterior and evidence per participant) or "hierarchical".
        seed: The same seed gives the same numbers, for any number of workers.
        priors: As for `get_model`.
        formula: Covariates for every parameter, "~ group + age", or for some, {"lambda": "~ group"}.
            With several visits it may cross them with covariates: "~ group * session".
        reference: The group that the others are set against, as in {"group": "control"}.
        joint: For trials of two to four tasks or visits: "correlated" estimates each parameter's shifts and
            correlations; "shared" gives each person one set of parameters for all.
        population: "correlated" lets a person's parameters correlate with each other.
        spread: Covariates for how much people differ (sigma), written as for `formula`.
        engine: "fused", or "scan" for the much slower PyTensor graph.
        sampler: "nuts", in place of "smc" for `individual` or "marginal" for `hierarchical`.
        draws: Draws per chain. Left out, a hierarchical fit extends itself until it converges.
        tune: Warm-up iterations per chain.
        jobs: Cores to use. By default, all.
        scheduler: A Dask address or client, whose workers share the participants.
        progress: Show a progress bar.
    """
    definition, workers = get_model(model)._definition, Workers(jobs, scheduler)
    options = {"priors": priors, "formula": formula, "joint": joint, "engine": engine, "sampler": sampler}
    options |= {"population": population, "spread": spread}
    problem = checked_problem(definition, trials, method=method, seed=seed, draws=draws, tune=tune, **options)  # type: ignore[arg-type]
    (problem,) = against_reference([problem], reference)
    with progress_bar(definition.name, progress) as report:
        record = solve(problem, workers, report)
    warn(f"{definition.name}: {message}" for message in record.warnings)
    return Fit(record)


def fit_models(
    trials: Trials,
    models: ModelSources,
    *,
    method: str = "hierarchical",
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    priors: Priors = None,
    formula: Formula = None,
    reference: Reference = None,
    joint: str | None = None,
    population: str = "independent",
    spread: Formula = None,
    engine: str = "fused",
    sampler: str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    progress: bool = True,
) -> dict[str, Fit]:
    """Fit several models, given as a list or by label, with the options of `fit`. Returns label -> Fit.

    A model that fails is left out with a warning, and the others are kept.
    """
    workers, seed = Workers(jobs, scheduler), settle_seed(seed)
    options: dict[str, Any] = {
        "priors": priors,
        "formula": formula,
        "joint": joint,
        "population": population,
        "spread": spread,
        "engine": engine,
        "sampler": sampler,
    }
    problems = {
        label: checked_problem(d, trials, method=method, seed=seed, draws=draws, tune=tune, **options)
        for label, d in definitions(models).items()
    }
    problems = dict(zip(problems, against_reference(list(problems.values()), reference), strict=True))
    with progress_bar(count(len(problems), "model"), progress) as report:
        if len(problems) == 1:
            outcomes = [attempt(problem, workers, report) for problem in problems.values()]
        else:
            outcomes = workers.map(attempt, list(problems.values()), report, method)
    fits = {}
    for label, outcome in zip(problems, outcomes, strict=True):
        warn(
            f"{label}: {message}" for message in ([outcome] if isinstance(outcome, str) else outcome.warnings)
        )
        if not isinstance(outcome, str):
            fits[label] = Fit(outcome, label)
    if not fits:
        raise RuntimeError(f"Every fit failed: {listing(outcomes, 3)}")
    return fits


def from_pymc(
    model: Any, tree: xr.DataTree, *, seed: int | None = None, jobs: int | None = None, progress: bool = True
) -> Fit:
    """Make a fit of a model from `to_pymc`, which you may have added to, and of its draws from `pm.sample`.

    If you added observed variables or potentials, the fit has no evidence and no Bayes factors: they would
    be of other data than those of the fits that it is compared with.

    Args:
        seed: For the evidence, and whatever else is later simulated from the fit.
    """
    name = origin_of(model).problem.definition.name
    from bayes_dl.inference.exchange.returning import record_from  # imports PyTensor

    with progress_bar(name, progress) as report:
        record = record_from(model, tree, settle_seed(seed), Workers(jobs), report)
    warn(f"{name}: {message}" for message in record.warnings)
    # Without additions, `to_pymc` can build the graph by either engine.
    extended = record.problem.settings.added or record.problem.settings.also_observed
    return Fit(record, graph=model if extended else None)


def load(path: str | PathLike[str]) -> Fit | MixtureFit:
    """Open a saved fit or mixture. A fit can be compared, generalized and simulated without sampling."""
    record = load_fit_or_mixture(path)
    return Fit(record) if isinstance(record, FitRecord) else MixtureFit(record)
