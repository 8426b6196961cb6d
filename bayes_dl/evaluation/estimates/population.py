"""A hierarchical fit's population: its table, what it says about a parameter's range, and its quantiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.engine.priors import centre_and_sd
from bayes_dl.errors import Issue, Severity, listing
from bayes_dl.evaluation.estimates.people import AS_WIDE, Flag, flag_issues
from bayes_dl.evaluation.table_spec import (
    FIT_TASK,
    INTERVAL,
    JOINT,
    MODEL,
    PARAMETER,
    STATUS,
    TASK,
    WARNING,
    Column,
    Failure,
    Levels,
    TableSpec,
    row_issues,
)
from bayes_dl.inference.record import FitRecord
from bayes_dl.modelling.parameter import Parameter, inverse_link, prior_of
from bayes_dl.stats.convergence import mean_error, rhat_and_ess

# The share of a range that counts as near each of its bounds.
NEAR = 0.05
# Above a sigma of 1, a bounded parameter's density rises towards both bounds. This is clearly above it.
PILED_SIGMA = 1.5
PILED_CERTAINTY = 0.95
# A population presses against a bound if more than this share of people is near it.
PRESSING_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Population:
    """How one parameter is spread over people, with every covariate at its centre: a row of the table.

    Attributes:
        task: The task that the parameter is for: one of a joint fit's, if each has its own.
        mu: (chain, draw): the mean on the latent scale.
        sigma: Likewise the SD.
    """

    record: FitRecord
    model: str
    task: str
    parameter: str
    mu: Array
    sigma: Array

    @property
    def declared(self) -> Parameter:
        return self.record.definition.parameters[self.parameter]

    @cached_property
    def median(self) -> Array:
        """The posterior median of the population's median, link(mu), and the ends of its interval."""
        return np.quantile(natural([self.declared], self.mu[None]), (0.5, *INTERVAL))

    @cached_property
    def rhat_and_ess(self) -> tuple[Array, Array]:
        return rhat_and_ess(np.stack([self.mu, self.sigma]))

    def quantiles(self, probabilities: Sequence[float] | Array) -> Array:
        """Give the posterior median of each quantile of people, link(mu + z sigma)."""
        eta = self.mu.ravel() + np.outer(special.ndtri(probabilities), self.sigma)
        return np.asarray(np.median(natural([self.declared], eta[None])[0], axis=1))

    @cached_property
    def near_bounds(self) -> tuple[float, float]:
        """The shares of people near the lower and the upper end of the range. NaN if there is no range."""
        if self.declared.range is None:
            return np.nan, np.nan
        low, high = inverse_link(self.declared, np.interp([NEAR, 1 - NEAR], [0, 1], self.declared.range))
        below = special.ndtr((low - self.mu) / self.sigma)
        above = special.ndtr((self.mu - high) / self.sigma)
        return float(below.mean()), float(above.mean())

    @property
    def piled(self) -> bool:
        return self.declared.range is not None and bool((self.sigma > PILED_SIGMA).mean() >= PILED_CERTAINTY)

    @property
    def pressed_bound(self) -> str:
        """Which end of the range most people are near: "lower", "upper", or "" for neither.

        An end at zero does not count. Nothing lies beyond it, and rates such as those of lapses and of
        discounting are ordinarily a few thousandths of their range.
        """
        ends = self.declared.range or ()
        for side, bound, share in zip(("lower", "upper"), ends, self.near_bounds, strict=False):
            if bound != 0 and share > PRESSING_SHARE:
                return side
        return ""

    @property
    def flag(self) -> str:
        prior_sd = centre_and_sd(prior_of(self.declared, "mu"))[1]
        return str(Flag.UNINFORMED) if self.mu.std() >= AS_WIDE * prior_sd else ""

    @property
    def issues(self) -> list[Issue]:
        found = list(row_issues(self.record))
        if side := self.pressed_bound:
            share = self.near_bounds[1] if side == "upper" else self.near_bounds[0]
            found.append(_presses_bound(self.parameter, side, share, self.median[0]))
        return found


def _failed_population(fit: Failure) -> Levels | None:
    if fit.problem.settings.method != "hierarchical":
        return None
    return {"parameter": list(fit.problem.definition.parameters)}


POPULATION = TableSpec(
    "population",
    "A row per hierarchical fit and parameter: its spread over people, with covariates at their centre.",
    (
        TASK,
        MODEL,
        PARAMETER,
        Column("mu", "The population's mean on the latent scale.", lambda row: row.mu.mean()),
        Column("mu_sd", "Its posterior SD.", lambda row: row.mu.std(ddof=1)),
        Column("sigma", "The population's SD on the latent scale.", lambda row: row.sigma.mean()),
        Column("sigma_sd", "Its posterior SD.", lambda row: row.sigma.std(ddof=1)),
        Column("median", "The median of people, on the parameter's own scale.", lambda row: row.median[0]),
        Column("median_lower", "The lower end of its 95% interval.", lambda row: row.median[1]),
        Column("median_upper", "The upper end.", lambda row: row.median[2]),
        Column("rhat", "The higher R-hat of mu and sigma.", lambda row: row.rhat_and_ess[0].max()),
        Column("ess", "Their lower effective sample size.", lambda row: row.rhat_and_ess[1].min()),
        Column("mu_mcse", "The Monte Carlo error of mu.", lambda row: float(mean_error(row.mu))),
        Column("sigma_mcse", "That of sigma.", lambda row: float(mean_error(row.sigma))),
        Column("flag", "Says so if the data tell almost nothing about mu."),
        WARNING,
        Column("lower_quartile", "A quarter of people are below it.", lambda row: row.quantiles([0.25])[0]),
        Column("upper_quartile", "A quarter are above it.", lambda row: row.quantiles([0.75])[0]),
        Column(
            "near_lower_bound",
            f"The share of people in the lowest {NEAR:.0%} of the range.",
            lambda row: row.near_bounds[0],
        ),
        Column("near_upper_bound", f"The share in the highest {NEAR:.0%}.", lambda row: row.near_bounds[1]),
        Column("piled", "Whether people pile at the ends of the range, so that the median describes few."),
        Column(
            "pressed_bound", "lower or upper if most people are near that end of the range, and it is not 0."
        ),
        JOINT,
        FIT_TASK,
        STATUS,
    ),
    always=True,
    failed_rows=_failed_population,
)


def populations(record: FitRecord, label: str) -> Iterator[Population]:
    """Yield that of each parameter, and in a correlated joint fit of each task. Other methods have none."""
    if record.phi is None:
        return
    problem = record.problem
    layer = problem.population
    names = list(record.definition.parameters)
    for row, sigma in enumerate(layer.spread(record.phi)[0]):
        copy, position = divmod(row, len(names))
        task = problem.trials.tasks[copy] if layer.copies > 1 else problem.task
        yield Population(record, label, task, names[position], layer.grand_mean(record.phi, row), sigma)


def population_table(record: FitRecord, label: str) -> pd.DataFrame:
    return POPULATION.from_rows(populations(record, label))


def estimate_issues(
    record: FitRecord, parameters: pd.DataFrame, population: pd.DataFrame
) -> tuple[Issue, ...]:
    """Say what is no fault of the fit, but matters when the estimates in these tables of it are read."""
    found = [*record.problem.settings.design.issues, *flag_issues(parameters)]
    if (wide := population["parameter"][population["flag"] != ""]).size:
        text = f"The data say almost nothing about the group's {listing(wide)}. Do not interpret it."
        found.append(Issue("population_uninformed", Severity.NOTE, text))
    found += [Issue("sigma_by_covariate", Severity.NOTE, text) for text in _sigma_sentences(record)]
    return (*found, *range_issues(population))


def _sigma_sentences(record: FitRecord) -> Iterator[str]:
    """Give each group's own sigma, which the population table has no row for."""
    if record.phi is None or not record.problem.population.sigma_effects:
        return
    yield "How much people differ (sigma) depends on covariates. The table gives it at their centre."
    layer = record.problem.population
    design = record.problem.settings.design
    sigmas = layer.spread(record.phi)[0]
    for effect in layer.sigma_effects:
        if layer.copies > 1 or len(effect.term) > 1 or effect.term[0] not in design.levels:
            continue
        sigma = sigmas[layer.names.index(effect.parameter)]
        coefficients = layer.sigma_coefficients(record.phi, effect)
        by_level = [
            f"{(sigma * np.exp(np.tensordot(row, coefficients, 1))).mean():.2f} for {level}"
            for level, row in design.level_rows(effect.term[0]).items()
        ]
        yield f"The sigma of {effect.parameter} is {listing(by_level)}."


def range_issues(population: pd.DataFrame) -> list[Issue]:
    """Say where people press against a bound or pile at the bounds, from one fit's rows of the table."""
    if population.empty:
        return []
    found = []
    several_tasks = population["task"].nunique() > 1
    for row in population.dropna(subset="median").to_dict("records"):
        name = f"{row['parameter']} on {row['task']}" if several_tasks else row["parameter"]
        if (side := row["pressed_bound"]) in ("lower", "upper"):
            found.append(_presses_bound(name, side, row[f"near_{side}_bound"], row["median"]))
        if row["piled"]:
            found.append(_piled(name, row))
    return found


def _presses_bound(name: str, side: str, share: float, median: float) -> Issue:
    text = (
        f"The population presses against the {side} bound of {name}: its median is {median:.3f}, and an "
        f"estimated {share:.0%} of people are in that {NEAR:.0%} of the range. So the estimate tells more of "
        "the range than of these people. Check the data's units, and widen the range with priors= if the "
        "parameter can lie beyond it."
    )
    return Issue("presses_bound", Severity.WARNING, text)


def _piled(name: str, row: dict[Any, Any]) -> Issue:
    lowest = row["near_lower_bound"]
    highest = row["near_upper_bound"]
    # An end holds a pile if it has more people than an even spread would put there.
    where = "the ends"
    if min(lowest, highest) <= NEAR:
        where = "the lower end" if lowest > highest else "the upper end"
    text = (
        f"People pile at {where} of the range of {name}: an estimated {lowest:.0%} are in its lowest "
        f"{NEAR:.0%}, and {highest:.0%} in its highest. So report the quartiles, {row['lower_quartile']:.3f} "
        f"and {row['upper_quartile']:.3f}, and not just the median of {row['median']:.3f}."
    )
    return Issue("piled", Severity.NOTE, text)
