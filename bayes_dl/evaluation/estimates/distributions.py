"""Populations, groups, conditions and people on each parameter's own scale, as figures draw them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import level_labels
from bayes_dl.data.trials import Trials
from bayes_dl.evaluation import table_spec
from bayes_dl.evaluation.estimates.groups import Grouping, groupings
from bayes_dl.evaluation.estimates.population import populations
from bayes_dl.evaluation.estimates.terms import (
    At,
    Latents,
    between_design,
    formula_terms,
    peoples_own,
    population_means,
    value_at,
)
from bayes_dl.evaluation.table_spec import INTERVAL, Column, TableSpec, row_issues
from bayes_dl.inference.record import FitRecord, Problem

# Rows of quantiles: of how people are spread, and of the posterior of a group's median.
POPULATION = "population"
GROUP_MEDIAN = "group median"
# Rows of posterior means: of a group's median, and of one person's parameter.
GROUP_ESTIMATE = "group estimate"
PARTICIPANT = "participant"
# Rows along a numeric column: of the population's median with its interval, and of one person's mean.
TREND = "trend"
TREND_PARTICIPANT = "trend participant"
TREND_PROBABILITIES = (INTERVAL[0], 0.5, INTERVAL[1])
TREND_POINTS = 25
# Steps of 1.25% include the median, the quartiles and the ends of a 95% interval.
PROBABILITIES = np.arange(1, 80) / 80

DISTRIBUTIONS = TableSpec(
    "distributions",
    "A row per point of the figures of populations and groups.",
    (
        table_spec.TASK,
        table_spec.MODEL,
        table_spec.PARAMETER,
        Column(
            "meaning",
            table_spec.MEANING.meaning,
            lambda rows: rows["record"].definition.parameters[rows["parameter"]].meaning,
        ),
        Column(
            "kind",
            f"{POPULATION}, {GROUP_MEDIAN} or {TREND} for a quantile; {GROUP_ESTIMATE}, {PARTICIPANT} or "
            f"{TREND_PARTICIPANT} for a posterior mean.",
        ),
        Column("covariate", "The column that makes the groups or conditions, or that a trend is along."),
        Column("subgroup", "The group or condition."),
        table_spec.PARTICIPANT,
        Column("probability", "Which quantile it is."),
        Column("value", "The quantile or the mean, on the parameter's own scale."),
        table_spec.WARNING,
        Column("within", "Whether the covariate varies within runs."),
        Column("at", "For a trend, the covariate's value, in the file's units."),
        table_spec.JOINT,
        table_spec.FIT_TASK,
        table_spec.STATUS,
    ),
)


def distributions_table(record: FitRecord, label: str) -> pd.DataFrame:
    if record.phi is None:
        return DISTRIBUTIONS.empty()
    shared = {
        "record": record,
        "task": record.problem.task,
        "model": label,
        "within": False,
        "issues": row_issues(record),
    }
    blocks = [shared | block for block in (*_populations(record), *_terms(record))]
    return DISTRIBUTIONS.from_blocks(blocks).reset_index(drop=True).infer_objects()


def _populations(record: FitRecord) -> Iterator[dict[str, Any]]:
    for population in populations(record, ""):
        probabilities = PROBABILITIES
        values = population.quantiles(PROBABILITIES)
        if population.declared.range:
            # The ends of the range are its quantiles at 0 and 1.
            low, high = population.declared.range
            probabilities = np.r_[0, probabilities, 1]
            values = np.r_[low, values, high]
        yield {
            "task": population.task,
            "parameter": population.parameter,
            "kind": POPULATION,
            "probability": probabilities,
            "value": values,
        }


def _peoples_means(record: FitRecord, eta: Array, parameter: str, at: At) -> pd.Series:
    """Give each person's posterior mean. In a joint fit it is the mean over the tasks, as a median is."""
    definition = record.definition
    by_task = eta.reshape(-1, len(definition.parameters), *eta.shape[1:])
    values = [value_at(definition, peoples_own(definition, own), parameter, at) for own in by_task]
    return pd.Series(np.mean(values, axis=(0, 1, 2)), record.people.index)


def _posterior_and_people(keys: dict[str, Any], median: Array, people: pd.Series) -> Iterator[dict[str, Any]]:
    yield keys | {
        "kind": GROUP_MEDIAN,
        "probability": PROBABILITIES,
        "value": np.quantile(median, PROBABILITIES),
    }
    yield keys | {"kind": GROUP_ESTIMATE, "value": [median.mean()]}
    yield keys | {"kind": PARTICIPANT, "participant": people.index.to_numpy(), "value": people.to_numpy()}


def _terms(record: FitRecord) -> Iterator[dict[str, Any]]:
    """Yield the rows of each group, of each condition, and of each trend along a number."""
    assert record.phi is not None
    problem = record.problem
    definition = record.definition
    terms = formula_terms(problem)
    if not terms:
        return
    means = population_means(problem, record.phi)
    eta = record.eta
    own_level = {name: _peoples_means(record, eta, name, {}) for name in terms}
    everyone = list(record.people.index)
    conditions = [
        Grouping(name, dict.fromkeys(levels, everyone))
        for name, levels in definition.conditions.design.levels.items()
    ]
    for covariate, members in (*groupings(problem), *conditions):
        within = covariate in definition.conditions.columns
        for name in [name for name in terms if (covariate,) in terms[name]]:
            for level, people in members.items():
                at = {covariate: level}
                own = _peoples_means(record, eta, name, at) if within else own_level[name]
                keys = {"parameter": name, "covariate": covariate, "subgroup": level, "within": within}
                yield from _posterior_and_people(keys, value_at(definition, means, name, at), own[people])
    for name, own_terms in terms.items():
        yield from _trends(problem, means, name, own_terms, own_level[name])


def _trends(
    problem: Problem, means: Latents, parameter: str, terms: list[tuple[str, ...]], people: pd.Series
) -> Iterator[dict[str, Any]]:
    """Yield the population's median along each numeric column, for each level of a factor that crosses it."""
    of_runs = problem.definition.conditions.design
    of_people = between_design(problem)
    levels = {**of_people.levels, **of_runs.levels}
    for covariate, (centre, sd) in {**of_people.standardised, **of_runs.standardised}.items():
        if (covariate,) not in terms:
            continue
        within = covariate in of_runs.standardised
        keys = {"parameter": parameter, "covariate": covariate, "within": within}
        factors = [name for term in terms if covariate in term for name in term if name in levels]
        lines: dict[str | None, At] = {None: {}}
        if factors:
            lines = {level: {factors[0]: level} for level in levels[factors[0]]}
        grid = _grid(problem.trials, covariate, centre if within else None)
        for level, at in lines.items():
            medians = [
                value_at(problem.definition, means, parameter, {**at, covariate: (x - centre) / sd})
                for x in grid
            ]
            bands = np.quantile(medians, TREND_PROBABILITIES, axis=(1, 2))
            for probability, values in zip(TREND_PROBABILITIES, bands, strict=True):
                yield keys | {
                    "kind": TREND,
                    "subgroup": level,
                    "at": grid,
                    "probability": probability,
                    "value": values,
                }
        covariates = problem.trials.covariates
        if covariate in covariates:
            yield keys | {
                "kind": TREND_PARTICIPANT,
                "subgroup": level_labels(covariates[factors[0]]).to_numpy()
                if set(factors[:1]) & set(covariates)
                else None,
                "participant": people.index.to_numpy(),
                "at": covariates[covariate].to_numpy(float),
                "value": people.to_numpy(),
            }


def _grid(trials: Trials, covariate: str, centre: float | None) -> Array:
    """Span a column's values. One that is centred within runs spans its middle 95%, moved to `centre`."""
    values = trials.column(covariate).astype(float)
    if centre is None:
        return np.linspace(values.min(), values.max(), TREND_POINTS)
    of_run = values.groupby([trials.column("participant"), trials.column("task")]).transform("mean")
    low, high = (values - of_run).quantile(list(INTERVAL))
    return np.asarray(centre + np.linspace(low, high, TREND_POINTS))
