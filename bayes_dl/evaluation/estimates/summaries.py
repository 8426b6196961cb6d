"""A fit's tables of participants, parameters and population. Intervals are central 95% ones."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.priors import centre_and_sd, quantile
from bayes_dl.errors import count, listing
from bayes_dl.evaluation.criteria.baselines import bernoulli_loglik, bernoulli_parameters, random_loglik
from bayes_dl.inference.mle import undetermined
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.parameter import Parameter, inverse_link, prior_of
from bayes_dl.stats import criteria
from bayes_dl.stats.convergence import mean_error, rhat_and_ess

INTERVAL = (0.025, 0.975)
# A posterior with at least this share of its prior's SD has learned next to nothing.
AS_WIDE = 0.95
ON_BOUND, UNINFORMED = "on a bound", "no narrower than its prior"
UNDETERMINED = "not determined by the data"
NO_TRIALS = "from the population, for lack of scored trials"
FLAGS_IN_WORDS = {
    ON_BOUND: "Some estimates are at the very end of their range: {}. That is common with few trials, and "
    "such values should not be taken literally.",
    UNDETERMINED: "Some estimates are not determined by the data: {}. Any other value fits as well, so "
    "summaries over participants leave these out.",
    UNINFORMED: "The data say almost nothing about {}. The fit allows for that, but do not interpret those "
    "people's own estimates.",
    NO_TRIALS: "Some estimates come from the group alone, because the person has no usable trials: {}.",
}
# Above a sigma of 1, a bounded parameter's density rises towards both bounds. This is clearly above it.
PILED_SIGMA, PILED_CERTAINTY = 1.5, 0.95
# The share of a range that counts as near each of its bounds.
NEAR = 0.05


def labelled(record: FitRecord, label: str, columns: Any, **keys: str) -> pd.DataFrame:
    """A table that starts with task, method and model."""
    front = {"task": record.problem.task, "method": record.method, "model": label} | keys
    table = pd.DataFrame(columns)
    return pd.concat([pd.DataFrame(front, index=table.index), table], axis=1).reset_index(drop=True)


def fit_warning(record: FitRecord) -> str:
    return " ".join(record.warnings)


def person_warnings(record: FitRecord) -> Array:
    """Each participant's own warning, then those about the whole fit."""
    return np.array(
        [f"{own}. {fit_warning(record)}" if own else fit_warning(record) for own in record.people["warning"]]
    )


def participants_table(record: FitRecord, label: str) -> pd.DataFrame:
    tasks, people = list(record.problem.runs.values()), record.people
    k, n = len(record.definition.parameters), sum(runs.lengths * len(runs.layout.choices) for runs in tasks)
    best, log_n = people["max_loglik"].to_numpy(float), np.maximum(n, 1)
    bernoulli = sum(map(bernoulli_loglik, tasks))
    columns = {
        "participant": people.index,
        "n_trials": sum(runs.n_trials for runs in tasks),
        "max_loglik": best,
        "aic": criteria.aic(best, k),
        "bic": criteria.bic(best, k, log_n),
        "g2_baseline": criteria.g2(best, bernoulli),
        "bic_vs_baseline": criteria.bic(bernoulli, bernoulli_parameters(tasks[0].layout), log_n)
        - criteria.bic(best, k, log_n),
        **{
            name: people[name].to_numpy() if name in people else np.nan
            for name in ("log_evidence", "log_evidence_se", "rhat", "ess")
        },
        "random_loglik": sum(map(random_loglik, tasks)),
        "bernoulli_loglik": bernoulli,
        "warning": person_warnings(record),
    }
    return labelled(record, label, columns)


def _prior_sd(parameter: Parameter) -> float:
    eta = quantile(prior_of(parameter, "mu"), (np.arange(2000) + 0.5) / 2000)
    return float(natural([parameter], eta[None]).std())


def _undetermined(record: FitRecord) -> Array:
    """(parameter, participant), for an `mle` fit."""
    (_, runs, theta), parameters = next(record.by_task()), list(record.definition.parameters.values())
    flat = np.zeros(theta[:, 0].shape, dtype=bool)
    for i in np.flatnonzero(record.fitted).tolist():
        flat[:, i] = undetermined(record.problem.scorer(runs.take([i])), parameters, theta[:, 0, i])
    return flat


def determined(parameters: pd.DataFrame) -> pd.DataFrame:
    """The parameters table for summaries over people: an arbitrary estimate becomes a missing one."""
    if "flag" not in parameters:
        return parameters
    return parameters.assign(estimate=parameters["estimate"].mask(parameters["flag"] == UNDETERMINED))


def parameters_table(record: FitRecord, label: str) -> pd.DataFrame:
    """Estimates are maxima for `mle`, and otherwise posterior means."""
    parameters, tables = record.definition.parameters, []
    people, k = record.people.index, len(parameters)
    tasks = record.problem.trials.tasks if len(record.theta) > k else [record.problem.task]
    flat = _undetermined(record) if record.method == "mle" else None
    for row, draws in enumerate(record.theta):
        name, parameter = list(parameters.items())[row % k]
        merged = draws.reshape(-1, len(people))
        columns = {
            "participant": people,
            "parameter": name,
            "meaning": parameter.meaning,
            "estimate": merged.mean(axis=0),
        }
        if flat is not None:
            columns |= dict.fromkeys(["sd", "lower", "upper", "mcse"], np.nan)
            columns["flag"] = np.select(
                [flat[row], np.isin(merged[0], parameter.range or ())], [UNDETERMINED, ON_BOUND], ""
            )
        else:
            columns["sd"], (columns["lower"], columns["upper"]) = (
                merged.std(axis=0, ddof=1),
                np.quantile(merged, INTERVAL, axis=0),
            )
            columns["mcse"] = mean_error(np.moveaxis(draws, -1, 0))
            columns["flag"] = np.where(columns["sd"] >= AS_WIDE * _prior_sd(parameter), UNINFORMED, "")
        if record.phi is not None:
            played = (
                [record.problem.runs[tasks[row // k]]] if len(tasks) > 1 else record.problem.runs.values()
            )
            columns["flag"] = np.where(
                sum(runs.scored.sum(axis=1) for runs in played), columns["flag"], NO_TRIALS
            )
        table = labelled(record, label, columns | {"warning": person_warnings(record)}, task=tasks[row // k])
        tables.append(table)
    table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    # Without a prefix, a covariate such as "group" would pass for one of our own columns.
    return table.join(record.problem.trials.covariates.add_prefix("covariate_"), on="participant")


POPULATION_COLUMNS = [
    "task",
    "model",
    "parameter",
    "mu",
    "mu_sd",
    "sigma",
    "sigma_sd",
    "median",
    "median_lower",
    "median_upper",
    "rhat",
    "ess",
    "mu_mcse",
    "sigma_mcse",
    "flag",
    "warning",
    "lower_quartile",
    "upper_quartile",
    "near_lower_bound",
    "near_upper_bound",
    "piled",
]


def population_rows(record: FitRecord) -> Iterator[tuple[str, str, Array, Array]]:
    """Task, parameter, and the draws of mu and sigma with every covariate at its centre."""
    assert record.phi is not None
    problem, names = record.problem, list(record.definition.parameters)
    for row, sigma in enumerate(problem.population.spread(record.phi)[0]):
        copy, j = divmod(row, len(names))
        task = problem.trials.tasks[copy] if problem.population.copies > 1 else problem.task
        yield task, names[j], problem.population.grand_mean(record.phi, row), sigma


def population_quantiles(
    parameter: Parameter, mu: Array, sigma: Array, probabilities: Sequence[float] | Array
) -> Array:
    """The posterior median of each quantile of people, link(mu + z sigma)."""
    eta = mu.ravel() + np.outer(special.ndtri(probabilities), sigma)
    return np.asarray(np.median(natural([parameter], eta[None])[0], axis=1))


def _at_the_bounds(parameter: Parameter, mu: Array, sigma: Array) -> tuple[float, float, bool]:
    """The shares of people near the lower and the upper bound, and whether the population piles there."""
    if parameter.range is None:
        return np.nan, np.nan, False
    low, high = inverse_link(parameter, np.interp([NEAR, 1 - NEAR], [0, 1], parameter.range))
    below, above = special.ndtr((low - mu) / sigma), special.ndtr((mu - high) / sigma)
    return below.mean(), above.mean(), bool((sigma > PILED_SIGMA).mean() >= PILED_CERTAINTY)


def population_table(record: FitRecord, label: str) -> pd.DataFrame:
    """Latent mu and sigma, with the worse R-hat and ESS of the two. link(mu) is the population median."""
    if record.phi is None:
        return pd.DataFrame(columns=POPULATION_COLUMNS)
    rows = []
    for task, name, mu, sigma in population_rows(record):
        parameter = record.definition.parameters[name]
        median = natural([parameter], mu[None])
        rhat, ess = rhat_and_ess(np.stack([mu, sigma]))
        rows.append(
            [
                *(task, label, name, mu.mean(), mu.std(ddof=1), sigma.mean(), sigma.std(ddof=1)),
                *np.quantile(median, (0.5, *INTERVAL)),
                *(rhat.max(), ess.min(), *mean_error(np.stack([mu, sigma]))),
                UNINFORMED if mu.std() >= AS_WIDE * centre_and_sd(prior_of(parameter, "mu"))[1] else "",
                fit_warning(record),
                *population_quantiles(parameter, mu, sigma, (0.25, 0.75)),
                *_at_the_bounds(parameter, mu, sigma),
            ]
        )
    return pd.DataFrame(rows, columns=POPULATION_COLUMNS)


def notes(record: FitRecord, parameters: pd.DataFrame, population: pd.DataFrame) -> tuple[str, ...]:
    """Sentences on what is common and legitimate, but matters when estimates are interpreted."""
    found = list(record.problem.settings.design.notes)
    for flag, rows in parameters[parameters["flag"] != ""].groupby("flag"):
        counts = rows.groupby("parameter", sort=False)["participant"].nunique()
        which = listing(f"{name} for {count(number, 'participant')}" for name, number in counts.items())
        found.append(FLAGS_IN_WORDS[flag].format(which))
    if (wide := population["parameter"][population["flag"] != ""]).size:
        found.append(f"The data say almost nothing about the group's {listing(wide)}. Do not interpret it.")
    return (*found, *_spread_sentences(record), *piled_sentences(population))


def _spread_sentences(record: FitRecord) -> list[str]:
    """Each group's own sigma, which the population table has no row for."""
    if record.phi is None or not (layer := record.problem.population).sigma_effects:
        return []
    found = ["How much people differ (sigma) depends on covariates. The table gives it at their centre."]
    sigmas = layer.spread(record.phi)[0]
    for effect in layer.sigma_effects:
        design, (covariate, *others) = record.problem.settings.design, effect.term
        if layer.copies == 1 and covariate in design.levels and not others:
            sigma, g = (
                sigmas[layer.names.index(effect.parameter)],
                layer.sigma_coefficients(record.phi, effect),
            )
            by_level = (
                f"{(sigma * np.exp(np.tensordot(row, g, 1))).mean():.2f} for {level}"
                for level, row in design.level_rows(covariate).items()
            )
            found.append(f"The sigma of {effect.parameter} is {listing(by_level)}.")
    return found


def piled_sentences(population: pd.DataFrame) -> list[str]:
    """For the rows of one fit."""
    if "piled" not in population:
        return []
    several = population["task"].nunique() > 1
    return [
        f"People pile at the ends of the range of {row.parameter}{f' on {row.task}' if several else ''}: an "
        f"estimated {row.near_lower_bound:.0%} are in its lowest {NEAR:.0%}, and {row.near_upper_bound:.0%} "
        f"in its highest. So report the quartiles, {row.lower_quartile:.3f} and {row.upper_quartile:.3f}, "
        f"and not just the median of {row.median:.3f}."
        for row in population[population["piled"].eq(True)].itertuples()
    ]
