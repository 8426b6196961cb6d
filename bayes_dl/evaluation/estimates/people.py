"""A fit's tables of people: how well each is fitted, and their estimates."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.priors import quantile
from bayes_dl.errors import Issue, Severity, count, listing
from bayes_dl.evaluation.criteria.criterion import FitFigures
from bayes_dl.evaluation.estimates.groups import used_covariates
from bayes_dl.evaluation.estimates.terms import peoples_own, value_at
from bayes_dl.evaluation.table_spec import (
    FIT_TASK,
    INTERVAL,
    JOINT,
    MEANING,
    METHOD,
    MODEL,
    PARAMETER,
    PARTICIPANT,
    RESPONSES,
    STATUS,
    TASK,
    WARNING,
    Column,
    Failure,
    Levels,
    Status,
    TableSpec,
    responses_of,
    row_issues,
    status_of,
    warning_text,
)
from bayes_dl.inference.mle import undetermined
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.stats.convergence import mean_error

# A posterior with at least this share of its prior's SD has learned next to nothing.
AS_WIDE = 0.95


class Flag(StrEnum):
    """Why an estimate should not be taken at face value. These are common, and no fault of the fit."""

    ON_BOUND = "on a bound"
    UNDETERMINED = "not determined by the data"
    UNINFORMED = "no narrower than its prior"
    NO_TRIALS = "from the population, for lack of scored trials"


# The note on each flag, with a place for the parameters that have it.
_FLAG_NOTES = {
    Flag.ON_BOUND: Issue(
        "estimates_on_bound",
        Severity.NOTE,
        "Some estimates are at the very end of their range: {}. That is common with few trials, and such "
        "values should not be taken literally.",
    ),
    Flag.UNDETERMINED: Issue(
        "estimates_undetermined",
        Severity.NOTE,
        "Some estimates are not determined by the data: {}. Any other value fits as well, so summaries over "
        "participants leave these out.",
    ),
    Flag.UNINFORMED: Issue(
        "estimates_uninformed",
        Severity.NOTE,
        "The data say almost nothing about {}. The fit allows for that, but do not interpret those people's "
        "own estimates.",
    ),
    Flag.NO_TRIALS: Issue(
        "estimates_from_population",
        Severity.NOTE,
        "Some estimates come from the group alone, because the person has no usable trials: {}.",
    ),
}


class People(FitFigures):
    """The participants of one fit: a block of rows, with one for each."""

    def __init__(self, record: FitRecord, label: str) -> None:
        super().__init__(record)
        self.task = record.problem.task
        self.method = record.method
        self.model = label
        self.responses = responses_of(record.problem)
        self.participant = record.people.index

    @cached_property
    def warnings(self) -> list[str]:
        """Each participant's own warning, followed by those about the whole fit."""
        of_fit = warning_text(row_issues(self.record))
        found = []
        for name in self.participant:
            own = "; ".join(issue.text.removesuffix(".") for issue in self.record.issues_of(name))
            found.append(f"{own}. {of_fit}".strip() if own else of_fit)
        return found

    @cached_property
    def statuses(self) -> list[str]:
        of_fit = row_issues(self.record)
        return [
            status_of([*self.record.issues_of(name), *of_fit]) if fitted else str(Status.FAILED)
            for name, fitted in zip(self.participant, self.record.fitted, strict=True)
        ]


def _stored(name: str, meaning: str) -> Column:
    return Column(name, meaning, lambda people: people.stored(name))


PARTICIPANTS = TableSpec(
    "participants",
    "A row per fit and participant: how well the model accounts for them.",
    (
        TASK,
        METHOD,
        MODEL,
        PARTICIPANT,
        Column("n_trials", "How many trials they have."),
        Column("max_loglik", "The log-likelihood at their best parameter values."),
        Column("aic", "AIC. Lower is better."),
        Column("bic", "BIC. Lower is better."),
        Column("g2_baseline", "Twice the gain in log-likelihood over the baseline, which learns nothing."),
        Column("bic_vs_baseline", "The baseline's BIC less the model's. Higher is better."),
        _stored("log_evidence", "Their own log evidence, in an individual fit."),
        _stored("log_evidence_se", "Its Monte Carlo error."),
        _stored("rhat", "The highest R-hat among their parameters."),
        _stored("ess", "The lowest effective sample size among their parameters."),
        Column("random_loglik", "The log-likelihood of responding at random."),
        Column("bernoulli_loglik", "That of the baseline.", lambda people: people.baseline_loglik),
        Column(WARNING.name, WARNING.meaning, lambda people: people.warnings),
        RESPONSES,
        Column(STATUS.name, STATUS.meaning, lambda people: people.statuses),
    ),
    always=True,
    failed_rows=lambda fit: {"participant": fit.problem.trials.participants},
)


def participants_table(record: FitRecord, label: str) -> pd.DataFrame:
    return PARTICIPANTS.from_blocks([People(record, label)]).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Everyone's estimates of one parameter: a block of rows, with one for each participant.

    Attributes:
        task: The task that the parameter is for: one of a joint fit's, if each has its own.
        draws: (chain, draw, participant). A maximum is a single draw, and its spread is NaN.
        condition: If they are the parameter's values in one condition, the level of each of its factors.
    """

    people: People
    task: str
    parameter: str
    draws: Array
    is_undetermined: Array
    condition: Mapping[str, str] = field(default_factory=dict)

    @property
    def record(self) -> FitRecord:
        return self.people.record

    @property
    def declared(self) -> Parameter:
        return self.record.definition.parameters[self.parameter]

    @property
    def is_posterior(self) -> bool:
        return self.record.method != "mle"

    @cached_property
    def merged(self) -> Array:
        """(draw, participant)."""
        return self.draws.reshape(-1, self.draws.shape[-1])

    @cached_property
    def sd(self) -> Array | float:
        return self.merged.std(axis=0, ddof=1) if self.is_posterior else np.nan

    @cached_property
    def interval(self) -> Array:
        return np.quantile(self.merged, INTERVAL, axis=0) if self.is_posterior else np.full(2, np.nan)

    @property
    def mcse(self) -> Array | float:
        return mean_error(np.moveaxis(self.draws, -1, 0)) if self.is_posterior else np.nan

    @property
    def flag(self) -> Array:
        if not self.is_posterior:
            on_bound = np.isin(self.merged[0], self.declared.bounds)
            return np.select([self.is_undetermined, on_bound], [Flag.UNDETERMINED, Flag.ON_BOUND], "")
        flags = np.where(self.sd >= AS_WIDE * _prior_sd(self.declared), Flag.UNINFORMED, "")
        if self.record.phi is None:
            return flags
        runs = self.record.problem.runs
        played = [runs[self.task]] if self.task in runs else list(runs.values())
        return np.where(sum(own.scored.sum(axis=1) for own in played), flags, Flag.NO_TRIALS)


PARAMETERS = TableSpec(
    "parameters",
    "A row per fit, participant and parameter. The covariates that the analysis used follow, as "
    "covariate_NAME.",
    (
        TASK,
        Column(METHOD.name, METHOD.meaning, lambda rows: rows.people.method),
        Column(MODEL.name, MODEL.meaning, lambda rows: rows.people.model),
        Column(PARTICIPANT.name, PARTICIPANT.meaning, lambda rows: rows.people.participant),
        PARAMETER,
        Column(MEANING.name, MEANING.meaning, lambda rows: rows.declared.meaning),
        Column(
            "estimate", "The posterior mean, or for mle the maximum.", lambda rows: rows.merged.mean(axis=0)
        ),
        Column("sd", "The posterior SD."),
        Column("lower", "The lower end of the 95% interval.", lambda rows: rows.interval[0]),
        Column("upper", "Its upper end.", lambda rows: rows.interval[1]),
        Column("mcse", "The Monte Carlo error of the estimate."),
        Column("flag", "Why the estimate should not be taken at face value, if there is a reason."),
        Column(WARNING.name, WARNING.meaning, lambda rows: rows.people.warnings),
        JOINT,
        FIT_TASK,
        Column(STATUS.name, STATUS.meaning, lambda rows: rows.people.statuses),
    ),
    always=True,
    failed_rows=lambda fit: {
        "participant": fit.problem.trials.participants,
        "parameter": list(fit.problem.definition.parameters),
    },
)


def _failed_conditions(fit: Failure) -> Levels | None:
    definition = fit.problem.definition
    varying = [name for name in definition.parameters if definition.conditions.cells(name)]
    return {"participant": fit.problem.trials.participants, "parameter": varying} if varying else None


CONDITIONS = TableSpec(
    "conditions",
    "A row per fit, participant, parameter and condition: the person's value of the parameter there.",
    (
        *PARAMETERS.columns[: PARAMETERS.names.index("estimate")],
        Column("covariate", "The factors that make the conditions.", lambda rows: ":".join(rows.condition)),
        Column("level", "The condition: a level of each.", lambda rows: ":".join(rows.condition.values())),
        *PARAMETERS.columns[PARAMETERS.names.index("estimate") :],
    ),
    failed_rows=_failed_conditions,
)


def parameters_table(record: FitRecord, label: str, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """Tabulate the estimates, with the covariates of the fit's formulas and those that are named here.

    A data file may hold names and dates of birth, and this table is passed round. So it has no others.
    """
    return _by_person(record, PARAMETERS.from_blocks(_estimates(People(record, label))), covariates)


def conditions_table(record: FitRecord, label: str, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """Tabulate each person's value in each condition, with any numeric columns at their mean."""
    if not record.definition.conditions:
        return CONDITIONS.empty()
    return _by_person(record, CONDITIONS.from_blocks(_in_each_condition(People(record, label))), covariates)


def _by_person(record: FitRecord, table: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    table = table.sort_index(kind="stable").reset_index(drop=True)
    shown = used_covariates(record.problem, covariates)
    # Without a prefix, a covariate such as "group" would pass for one of our own columns.
    return table.join(shown.add_prefix("covariate_"), on="participant")


def _estimates(people: People) -> Iterator[Estimates]:
    record = people.record
    names = list(record.definition.parameters)
    tasks = record.problem.trials.tasks if len(record.theta) > len(names) else [record.problem.task]
    is_undetermined = undetermined_maxima(record)
    for row, draws in enumerate(record.theta):
        copy, position = divmod(row, len(names))
        yield Estimates(people, tasks[copy], names[position], draws, is_undetermined[row])


def _in_each_condition(people: People) -> Iterator[Estimates]:
    definition = people.record.definition
    size = len(definition.parameters)
    estimates = list(_estimates(people))
    eta = people.record.eta
    for first in range(0, len(eta), size):
        latents = peoples_own(definition, eta[first : first + size])
        of_task = {own.parameter: own for own in estimates[first : first + size]}
        for name, own in of_task.items():
            # One condition at a bound leaves a slope free, though each condition's value is determined.
            slopes = [of_task[slope.name] for slope in definition.conditions.slopes_of(name)]
            is_undetermined = np.all([part.is_undetermined for part in (own, *slopes)], axis=0)
            for cell in definition.conditions.cells(name):
                draws = value_at(definition, latents, name, cell)
                yield replace(own, draws=draws, is_undetermined=is_undetermined, condition=cell)


def _prior_sd(parameter: Parameter) -> float:
    eta = quantile(prior_of(parameter, "mu"), (np.arange(2000) + 0.5) / 2000)
    return float(natural([parameter], eta[None]).std())


def undetermined_maxima(record: FitRecord) -> Array:
    """Boolean mask (parameter, participant): True for a maximum at which any other value fits as well."""
    found = np.zeros((len(record.theta), len(record.people)), dtype=bool)
    if record.method != "mle":
        return found
    _, runs, theta = next(record.by_task())
    parameters = list(record.definition.parameters.values())
    for i in np.flatnonzero(record.fitted).tolist():
        found[:, i] = undetermined(record.problem.scorer(runs.take([i])), parameters, theta[:, 0, i])
    return found


def determined(parameters: pd.DataFrame) -> pd.DataFrame:
    """Prepare the parameters table for summaries over people: an arbitrary estimate becomes a missing one."""
    if "flag" not in parameters:
        return parameters
    return parameters.assign(estimate=parameters["estimate"].mask(parameters["flag"] == Flag.UNDETERMINED))


def flag_issues(parameters: pd.DataFrame) -> Iterable[Issue]:
    """Yield a note for each flag in one fit's table of parameters."""
    for flag, rows in parameters[parameters["flag"] != ""].groupby("flag"):
        note = _FLAG_NOTES[Flag(str(flag))]
        counts = rows.groupby("parameter", sort=False)["participant"].nunique()
        which = listing(f"{name} for {count(number, 'participant')}" for name, number in counts.items())
        yield replace(note, text=note.text.format(which), participants=tuple(rows["participant"].unique()))
