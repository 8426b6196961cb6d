"""Group differences, slopes, shifts and retest correlations, as named contrasts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.population import LOG_ROOT_TAU, TASK_TERM
from bayes_dl.evaluation.summaries import INTERVAL, fit_warning
from bayes_dl.inference.record import FitRecord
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


def _bayes_factor(log_density_at_zero: Array, width: int, prior_sd: float) -> tuple[float, float]:
    """For an effect: prior over posterior density at zero (Savage-Dickey), and its log's error."""
    peak = log_density_at_zero.max()
    density = np.exp(log_density_at_zero - peak)
    log_factor = -width * (LOG_ROOT_TAU + np.log(prior_sd)) - peak - np.log(density.mean())
    return float(np.exp(min(log_factor, 700))), float(mean_error(density) / density.mean())


def effects_table(record: FitRecord, label: str) -> pd.DataFrame:
    """A `level` is a group's distance from the grand mean, and on the natural scale its median.

    A `contrast` is a difference between levels, or a slope per SD. Other covariates are at their centre. The
    Bayes factor is for the whole term, so a factor's rows share it.
    """
    if record.phi is None or not record.problem.population.effects:
        return pd.DataFrame(columns=COLUMNS)
    problem, phi, rows = record.problem, record.phi, []
    population, design = problem.population, problem.settings.design
    design = replace(design, levels={**design.levels, TASK_TERM[0]: problem.trials.tasks})
    for (name, term, entries), density in zip(
        population.effects, record.extras["effect_log_density_at_zero"], strict=True
    ):
        parameter, mu = record.definition.parameters[name], phi[population.names.index(name)]
        factor, error = _bayes_factor(density, entries.stop - entries.start, design.effect_sd)
        doubt = "The Bayes factor is imprecise, because zero is far in the tail: read it only as large. "
        shared = {"parameter": name, "bayes_factor": factor, "log_bayes_factor_se": error}
        shared["warning"] = (doubt * (error > IMPRECISE_FACTOR) + fit_warning(record)).strip()
        if len(term) == 1 and term[0] in design.levels:
            for level, row in design.level_rows(term[0]).items():
                offset = np.tensordot(row, phi[entries], 1)
                summary = _summary(offset, natural([parameter], (mu + offset)[None]))
                rows.append({"term": f"{term[0]}[{level}]", "kind": "level", **summary, **shared})
        for contrast, pair in design.contrasts(term).items():
            offsets = np.tensordot(np.array(pair), phi[entries], 1)
            # On the natural scale, the size and even the sign of an interaction depend on the main effects.
            first, second = natural([parameter], mu + offsets) * (1 if len(term) == 1 else np.nan)
            rows.append(
                {
                    "term": contrast,
                    "kind": "contrast",
                    **_summary(offsets[0] - offsets[1], first - second),
                    **shared,
                }
            )
    if (correlations := population.spread(phi)[1]) is not None:
        pair_of_tasks = f"correlation[{', '.join(problem.trials.tasks)}]"
        for name, draws in zip(population.names, correlations, strict=True):
            rows.append(
                {
                    "parameter": name,
                    "term": pair_of_tasks,
                    "kind": "correlation",
                    **_summary(draws, draws),
                    "warning": fit_warning(record),
                }
            )
    return pd.DataFrame(rows).assign(task=problem.task, model=label).reindex(columns=COLUMNS)
