"""Populations, groups and people on each parameter's own scale, as the quantiles that figures draw."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.evaluation import table_spec
from bayes_dl.evaluation.estimates.effects import Kind, effect_draws
from bayes_dl.evaluation.estimates.groups import groupings
from bayes_dl.evaluation.estimates.population import populations
from bayes_dl.evaluation.table_spec import Column, TableSpec, row_issues
from bayes_dl.inference.record import FitRecord

# Rows of quantiles: of how people are spread, and of the posterior of a group's median.
POPULATION = "population"
GROUP_MEDIAN = "group median"
# Rows of posterior means: of a group's median, and of one person's parameter.
GROUP_ESTIMATE = "group estimate"
PARTICIPANT = "participant"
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
            f"{POPULATION} or {GROUP_MEDIAN} for a quantile; {GROUP_ESTIMATE} or {PARTICIPANT} for a "
            "posterior mean.",
        ),
        Column("covariate", "The covariate that makes the groups."),
        Column("subgroup", "The group."),
        table_spec.PARTICIPANT,
        Column("probability", "Which quantile it is."),
        Column("value", "The quantile or the mean, on the parameter's own scale."),
        table_spec.WARNING,
        table_spec.JOINT,
        table_spec.FIT_TASK,
        table_spec.STATUS,
    ),
)


def distributions_table(record: FitRecord, label: str) -> pd.DataFrame:
    if record.phi is None:
        return DISTRIBUTIONS.empty()
    shared = {"record": record, "model": label, "issues": row_issues(record)}
    blocks = [shared | block for block in (*_populations(record), *_groups(record))]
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


def _groups(record: FitRecord) -> Iterator[dict[str, Any]]:
    """In a joint fit a group's median is for the mean of the tasks, so people are shown by theirs too."""
    assert record.phi is not None
    problem = record.problem
    names = list(record.definition.parameters)
    medians = {
        (effect.parameter, effect.covariate, effect.level): effect.natural
        for effect in effect_draws(problem, record.phi)
        if effect.kind == Kind.LEVEL
    }
    means = record.theta.mean(axis=(1, 2)).reshape(-1, len(names), len(record.people)).mean(axis=0)
    estimates = pd.DataFrame(means.T, record.people.index, names)
    for covariate, members in groupings(problem):
        for name in names:
            for level, people in members.items():
                draws = medians.get((name, covariate, level))
                if draws is None:
                    continue
                keys = {"task": problem.task, "parameter": name, "covariate": covariate, "subgroup": level}
                quantiles = np.quantile(draws, PROBABILITIES)
                own_means = estimates.loc[people, name].to_numpy()
                yield keys | {"kind": GROUP_MEDIAN, "probability": PROBABILITIES, "value": quantiles}
                yield keys | {"kind": GROUP_ESTIMATE, "value": [draws.mean()]}
                yield keys | {"kind": PARTICIPANT, "participant": people, "value": own_means}
