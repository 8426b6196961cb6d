"""Populations, groups and people on each parameter's own scale, as the quantiles that figures draw."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.evaluation.estimates.effects import effect_draws
from bayes_dl.evaluation.estimates.groups import groupings
from bayes_dl.evaluation.estimates.summaries import fit_warning, population_quantiles, population_rows
from bayes_dl.inference.record import FitRecord

# Rows of quantiles: of how people are spread, and of the posterior of a group's median.
POPULATION, GROUP_MEDIAN = "population", "group median"
# Rows of posterior means: of a group's median, and of one person's parameter.
GROUP_ESTIMATE, PARTICIPANT = "group estimate", "participant"
# Steps of 1.25% include the median, the quartiles and the ends of a 95% interval.
PROBABILITIES = np.arange(1, 80) / 80
COLUMNS = [
    *("task", "model", "parameter", "meaning", "kind", "covariate", "subgroup", "participant"),
    *("probability", "value", "warning"),
]


def distributions_table(record: FitRecord, label: str) -> pd.DataFrame:
    if record.phi is None:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(map(pd.DataFrame, [*_populations(record), *_groups(record)]), ignore_index=True)
    meanings = {name: parameter.meaning for name, parameter in record.definition.parameters.items()}
    table = table.assign(model=label, meaning=table["parameter"].map(meanings), warning=fit_warning(record))
    return table.reindex(columns=COLUMNS)


def _populations(record: FitRecord) -> Iterator[dict[str, Any]]:
    """The ends of a parameter's range are its quantiles at 0 and 1."""
    for task, name, mu, sigma in population_rows(record):
        parameter, probabilities = record.definition.parameters[name], PROBABILITIES
        values = population_quantiles(parameter, mu, sigma, probabilities)
        if parameter.range:
            probabilities, values = (
                np.r_[0, probabilities, 1],
                np.r_[parameter.range[0], values, parameter.range[1]],
            )
        yield {
            "task": task,
            "parameter": name,
            "kind": POPULATION,
            "probability": probabilities,
            "value": values,
        }


def _groups(record: FitRecord) -> Iterator[dict[str, Any]]:
    """In a joint fit a group's median is for the mean of the tasks, so people are shown by theirs too."""
    assert record.phi is not None
    problem, names = record.problem, list(record.definition.parameters)
    medians = {
        (e.parameter, e.term): e.natural for e in effect_draws(problem, record.phi) if e.kind == "level"
    }
    means = record.theta.mean(axis=(1, 2)).reshape(-1, len(names), len(record.people)).mean(axis=0)
    estimates = pd.DataFrame(means.T, record.people.index, names)
    for covariate, members in groupings(problem):
        for name in names:
            for level, people in members.items():
                if (draws := medians.get((name, f"{covariate}[{level}]"))) is None:
                    continue
                keys = {"task": problem.task, "parameter": name, "covariate": covariate, "subgroup": level}
                quantiles = np.quantile(draws, PROBABILITIES)
                yield keys | {"kind": GROUP_MEDIAN, "probability": PROBABILITIES, "value": quantiles}
                yield keys | {"kind": GROUP_ESTIMATE, "value": [draws.mean()]}
                yield keys | {
                    "kind": PARTICIPANT,
                    "participant": people,
                    "value": estimates.loc[people, name].array,
                }
