"""Group differences, slopes, shifts, ratios of spread and correlations, as named contrasts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.evaluation.estimates.summaries import INTERVAL, fit_warning
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.stats.convergence import mean_error

COLUMNS = [
    "task",
    "model",
    "parameter",
    "term",
    "mean",
    "sd",
    "lower",
    "upper",
    "p_positive",
    "kind",
    "natural_mean",
    "natural_lower",
    "natural_upper",
    "bayes_factor",
    "log_bayes_factor_se",
    "mcse",
    "warning",
]
IMPRECISE_FACTOR = 0.3
IMPRECISE = "The effect is so far from zero that its Bayes factor is imprecise. Read it only as large."


class EffectDraws(NamedTuple):
    position: int  # of its term among the population's effects
    parameter: str
    term: str
    kind: str
    latent: Array  # (chain, draw)
    natural: Array


def _summary(draws: Array, on_natural_scale: Array) -> dict[str, Any]:
    lower, upper = np.quantile(draws, INTERVAL)
    natural_lower, natural_upper = np.quantile(on_natural_scale, INTERVAL)
    return {
        **{"mean": draws.mean(), "sd": draws.std(ddof=1), "lower": lower, "upper": upper},
        **{"p_positive": (draws > 0).mean(), "mcse": float(mean_error(draws))},
        **{
            "natural_mean": on_natural_scale.mean(),
            "natural_lower": natural_lower,
            "natural_upper": natural_upper,
        },
    }


def _bayes_factor(record: FitRecord, position: int) -> tuple[float, float, str]:
    """For one term: prior over posterior density at zero (Savage-Dickey), its log's error, and any doubt."""
    if "effect_log_density_at_zero" not in record.extras:
        return np.nan, np.nan, "No Bayes factor is given for a model that was extended by hand."
    population = record.problem.population
    at = population.effects[position].entries
    prior = population.log_prior_terms(np.zeros((population.entries, 1)))[at].sum()
    if not np.isfinite(prior):
        return np.nan, np.nan, "No Bayes factor is given: this prior rules out zero, or is infinite there."
    log_density = record.extras["effect_log_density_at_zero"][position]
    density = np.exp(log_density - log_density.max())
    log_factor = prior - log_density.max() - np.log(density.mean())
    error = float(mean_error(density) / density.mean())
    return float(np.exp(min(log_factor, 700))), error, IMPRECISE if error > IMPRECISE_FACTOR else ""


def effects_table(record: FitRecord, label: str) -> pd.DataFrame:
    """The summary of each of `effect_draws`. The Bayes factor is for a whole term, so its rows share it."""
    if record.phi is None:
        return pd.DataFrame(columns=COLUMNS)
    problem, rows = record.problem, []
    factors = [_bayes_factor(record, position) for position in range(len(problem.population.effects))]
    for found in effect_draws(problem, record.phi):
        factor, error, doubt = factors[found.position]
        rows.append(
            {
                **{"parameter": found.parameter, "term": found.term, "kind": found.kind},
                **_summary(found.latent, found.natural),
                **{"bayes_factor": factor, "log_bayes_factor_se": error},
                "warning": f"{doubt} {fit_warning(record)}".strip(),
            }
        )
    for found in (*spread_draws(problem, record.phi), *correlation_draws(problem, record.phi)):
        rows.append(
            {
                **{"parameter": found.parameter, "term": found.term, "kind": found.kind},
                **_summary(found.latent, found.natural),
                "warning": fit_warning(record),
            }
        )
    if not rows:
        return pd.DataFrame(columns=COLUMNS)
    return pd.DataFrame(rows).assign(task=problem.task, model=label).reindex(columns=COLUMNS)


def spread_draws(problem: Problem, phi: Array) -> Iterator[EffectDraws]:
    """Differences in ln sigma. Their natural scale is the ratio of two sigmas."""
    population = problem.population
    for position, effect in enumerate(population.sigma_effects):
        for contrast, (first, second) in problem.settings.design.contrasts(effect.term).items():
            change = np.tensordot(first - second, population.sigma_coefficients(phi, effect), 1)
            yield EffectDraws(
                position, effect.parameter, f"ln sigma: {contrast}", "spread", change, np.exp(change)
            )


def correlation_draws(problem: Problem, phi: Array) -> Iterator[EffectDraws]:
    correlations = problem.population.spread(phi)[1]
    for position, (name, rows) in enumerate(problem.population.pair_labels(problem.trials.tasks)):
        assert correlations is not None
        draws = correlations[position]
        yield EffectDraws(position, name, f"correlation[{rows}]", "correlation", draws, draws)


def effect_draws(problem: Problem, phi: Array) -> Iterator[EffectDraws]:
    """A `level` is a group's distance from the grand mean, and on the natural scale its median.

    A `contrast` is a difference between levels, or a slope per SD. Other covariates are at their centre.
    """
    population, design = problem.population, problem.settings.design.with_tasks(problem.trials.tasks)
    for position, (name, term, entries) in enumerate(population.effects):
        parameter, mu = problem.definition.parameters[name], phi[population.names.index(name)]
        if len(term) == 1 and term[0] in design.levels:
            for level, row in design.level_rows(term[0]).items():
                offset = np.tensordot(row, phi[entries], 1)
                median = natural([parameter], (mu + offset)[None])[0]
                yield EffectDraws(position, name, f"{term[0]}[{level}]", "level", offset, median)
        for contrast, pair in design.contrasts(term).items():
            offsets = np.tensordot(np.array(pair), phi[entries], 1)
            first, second = natural([parameter], mu + offsets)
            # On the natural scale, the size and even the sign of an interaction depend on the main effects.
            difference = first - second if len(term) == 1 else np.full_like(first, np.nan)
            yield EffectDraws(position, name, contrast, "contrast", offsets[0] - offsets[1], difference)


def coefficient_labels(problem: Problem) -> list[str]:
    design = problem.settings.design.with_tasks(problem.trials.tasks)
    effects = problem.population.effects
    return [f"{parameter}: {label}" for parameter, term, _ in effects for label in design.column_labels(term)]
