"""The fit of one model, and all that can be asked of it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayes_dl import plots
from bayes_dl.api.display import Printable, Shown, flagged, warn
from bayes_dl.api.model import Model
from bayes_dl.api.one_person import Assessment, ReferencePopulation, Tracker
from bayes_dl.api.results import CarryOver, Prediction
from bayes_dl.data.trials import Trials, on_tasks
from bayes_dl.engine.interface import check_engine
from bayes_dl.errors import InputError, Issue, count, listing, merged, notes_of, warnings_of
from bayes_dl.evaluation.across_tasks.carry_over import (
    carry_over_issues,
    carry_over_summary,
    carry_over_table,
)
from bayes_dl.evaluation.behaviour import split_by
from bayes_dl.evaluation.criteria import pointwise
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.estimates import posterior
from bayes_dl.evaluation.estimates.distributions import distributions_table
from bayes_dl.evaluation.estimates.effects import effects_table
from bayes_dl.evaluation.estimates.events import write_events
from bayes_dl.evaluation.estimates.people import (
    conditions_table,
    determined,
    parameters_table,
    participants_table,
)
from bayes_dl.evaluation.estimates.population import estimate_issues, population_table
from bayes_dl.evaluation.estimates.regressors import regressors
from bayes_dl.evaluation.prediction import check_predictions
from bayes_dl.inference import storage
from bayes_dl.inference.exchange.graph import graph_of, signed
from bayes_dl.inference.record import FitRecord
from bayes_dl.paradigms.tasks import TaskSource
from bayes_dl.prospective.reference import ReferenceRecord
from bayes_dl.report.terminal import effect_rows


class Fit(Printable):
    """One model fitted to trials by one method."""

    def __init__(self, record: FitRecord, label: str | None = None, graph: Any = None) -> None:
        self._record = record
        self._label = label or record.definition.name
        self._graph = graph  # the user's own, for a fit that came from PyMC
        # What `compare` has worked out, by the costly extras that it was asked for.
        self._scores: dict[frozenset[str], Scores] = {}

    @property
    def model(self) -> Model:
        """The model, with the priors that it was fitted under."""
        return Model(self._record.definition, self._label)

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

    @cached_property
    def _estimate_issues(self) -> tuple[Issue, ...]:
        return estimate_issues(self._record, self._parameters, self.population)

    @property
    def issues(self) -> tuple[Issue, ...]:
        """Every finding about the fit, its estimates and its trials, the most severe first."""
        return merged([*self._record.all_issues, *self._estimate_issues])

    @property
    def warnings(self) -> tuple[str, ...]:
        """The sentences of the issues that should be read before the fit is trusted."""
        return warnings_of(self.issues)

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences of the other issues: how the trials were read, or which estimates are on a bound."""
        return notes_of(self.issues)

    @property
    def participants(self) -> pd.DataFrame:
        """The rows of `participants.csv`."""
        return participants_table(self._record, self._label)

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        return parameters_table(self._record, self._label)

    @property
    def parameters(self) -> pd.DataFrame:
        """The rows of `parameters.csv`: maxima, or posterior means with 95% intervals."""
        return self._parameters.copy()

    @property
    def population(self) -> pd.DataFrame:
        """The rows of `population.csv`. Empty unless the fit is hierarchical."""
        return population_table(self._record, self._label)

    @property
    def effects(self) -> pd.DataFrame:
        """The rows of `effects.csv`. Empty without a formula, a spread or correlations."""
        return effects_table(self._record, self._label)

    @property
    def conditions(self) -> pd.DataFrame:
        """The rows of `conditions.csv`: each person's value of a parameter in each condition."""
        return conditions_table(self._record, self._label)

    @property
    def distributions(self) -> pd.DataFrame:
        """The rows of `distributions.csv`, for `plots.population` and `plots.group_posteriors`."""
        return distributions_table(self._record, self._label)

    @property
    def tree(self) -> xr.DataTree:
        """A copy of the draws, under the names that they have in `to_pymc`."""
        return signed(posterior.graph_tree(self._record), self._record.problem)

    def to_pymc(self, *, engine: str = "scan") -> Any:
        """The `pm.Model` whose posterior this fit holds. PyMC's functions take it with `tree`.

        Args:
            engine: "scan" for a `pytensor.scan` over trials, or "fused" for the same function as one
                operation, which samples about ten times as fast.
        """
        problem = self._record.problem
        if self._graph is not None:
            return self._graph
        also = problem.settings.also_observed
        if also:
            raise InputError(
                f"This fit's graph was extended by hand with {listing(also)}, and a saved fit holds no code. "
                "Build it again from fit.model.to_pymc(fit.trials, ...)."
            )
        return graph_of(problem, check_engine(engine))

    def to_arviz(self, *, draws: int | None = None) -> xr.DataTree:
        """The tree with all that ArviZ needs: log_likelihood, posterior_predictive, prior and log_prior.

        With a formula, it also has draws of the groups' medians and of the contrasts.

        Args:
            draws: The most to keep, over all chains. By default, as many as fit in about 400 MB.
        """
        warn(warnings_of(self._record.issues))
        return signed(posterior.arviz_tree(self._record, draws), self._record.problem)

    def to_frame(self, *, draws: int | None = None) -> pd.DataFrame:
        """The draws as a tidy table, with one row for each draw of each quantity.

        Args:
            draws: The most to keep, over all chains. By default, as many as fit in a million rows.
        """
        warn(warnings_of(self._record.issues))
        return posterior.tidy_draws(self._record, draws)

    def log_likelihood(self) -> xr.DataArray:
        """(chain, draw, scored): each scored trial's log-likelihood. It is large, so it is never stored."""
        return pointwise.log_likelihood(self._record)

    def regressors(self) -> pd.DataFrame:
        """The trials in the input's order, with the posterior mean of the model's values on each."""
        warn(warnings_of(self._record.issues))
        return regressors(self._record)

    def write_events(
        self,
        folder: str | PathLike[str],
        *,
        onset: str | Mapping[str, str] = "onset",
        duration: str | float | None = None,
        trials: Trials | None = None,
    ) -> list[Path]:
        """Write the `regressors` beside the file's own onsets, as a BIDS events file for each run.

        Args:
            onset: The column of onsets in seconds, or one for each type of event, as in
                {"choice": "cue_onset", "outcome": "feedback_onset"}.
            duration: A column, or a number of seconds. By default the column `duration`, or else 0.
            trials: The same trials read again. A loaded fit needs them, since it keeps no onsets.
        """
        warn(warnings_of(self._record.issues))
        return write_events(self._record, self._label, folder, onset=onset, duration=duration, trials=trials)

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
            by: A covariate such as diagnosis, or a column that varies within a run: also check each level.
        """
        if target is None:
            target = self.trials
        groups = []
        if by is not None:
            design, conditions = self._record.problem.terms
            order = {**design.levels, **conditions.design.levels}.get(by, ())
            groups.append(split_by(target if isinstance(target, Trials) else self.trials, by, order))
        return Prediction(
            *check_predictions(
                self._record, target, runs=runs, block=block, seed=seed, by=groups, schedule=task
            )
        )

    def carry_over(self) -> CarryOver:
        """For a joint fit: predict each person's choices on one task from those on the other.

        How the tasks relate is learnt from the other people only.
        """
        table = carry_over_table(self._record, self._label)
        if table.empty:
            raise InputError(f"Nobody has scored choices on more than one of {listing(self.trials.tasks)}.")
        tables = {"carry_over": table, "carry_over_summary": carry_over_summary(table)}
        tables["effects"] = self.effects.query("kind == 'correlation'")
        return CarryOver(tables, [*self._record.all_issues, *carry_over_issues(table)])

    @cached_property
    def _reference(self) -> ReferencePopulation:
        record = ReferenceRecord.of(self._record)
        return ReferencePopulation(replace(record, definition=replace(record.definition, name=self._label)))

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
        return plots.parameters(self.parameters, parameter=parameter, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        record = self._record
        yield (
            f"{self._label}, {self.method} fit of {count(len(record.people), 'participant')}"
            f"{on_tasks([record.problem.task])} (scale {self.trials.scale:g}, "
            f"{record.problem.settings.priors} priors, seed {self.seed})"
        )
        if record.phi is None:
            by_parameter = determined(self._parameters).groupby(["parameter", "meaning"], sort=False)
            yield by_parameter["estimate"].agg(["count", "mean", "std", "min", "median", "max"]).reset_index()
        else:
            columns = ["parameter", "median", "median_lower", "median_upper", "mu", "sigma", "rhat", "ess"]
            if record.problem.population.copies > 1:
                columns = ["task", *columns]
            yield self.population[columns].round({"ess": 0})
        yield effect_rows(self.effects)
        yield posterior.added_table(record)
        also = record.problem.settings.also_observed
        evidence = record.log_evidence
        if also:
            yield f"The model also explains {listing(also)}. Criteria are of the choices, with no evidence."
        elif self.method == "individual" and evidence is not None and not math.isnan(evidence.value):
            yield f"Log evidence {evidence.value:.2f}, with a Monte Carlo error of {evidence.mcse:.2f}."
        # How the trials were read is in `notes`, and would bury these.
        yield from notes_of([*record.issues, *self._estimate_issues])
        yield from flagged(self.warnings)
