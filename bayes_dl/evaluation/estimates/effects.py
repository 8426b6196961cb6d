"""Group differences, slopes, shifts, ratios of spread and correlations, as named contrasts."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.formula import Term, term_label
from bayes_dl.engine.latent import natural
from bayes_dl.errors import Issue
from bayes_dl.evaluation.estimates.population import if_hierarchical
from bayes_dl.evaluation.table_spec import (
    INTERVAL,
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
from bayes_dl.inference.hierarchical.savage_dickey import log_bayes_factors
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.estimate import Estimate

# A larger Bayes factor would overflow.
LARGEST_LOG_FACTOR = 700


class Kind(StrEnum):
    # A group's distance from the grand mean. On the natural scale, its median.
    LEVEL = "level"
    # A difference between levels, or a slope per SD. Other covariates are at their centre.
    CONTRAST = "contrast"
    # A difference in ln sigma. On the natural scale, the ratio of two sigmas.
    SPREAD = "spread"
    CORRELATION = "correlation"


@dataclass(frozen=True, eq=False)
class Effect:
    """The draws (chain, draw) of one effect, on the latent and the natural scale, and what it is of.

    `term` is its label, for people to read. Code reads the fields after `natural`, which `WHAT_IT_IS`
    explains. `position` is that of its term among the population's effects, if it is one of those.
    """

    parameter: str
    term: str
    kind: Kind
    latent: Array
    natural: Array
    _: KW_ONLY
    position: int | None = None
    covariates: Term = ()
    level: str = ""
    reference: str = ""
    first: str = ""
    second: str = ""
    between_tasks: bool = False

    @property
    def covariate(self) -> str:
        return term_label(self.covariates)


@dataclass(frozen=True, eq=False)
class EffectRow:
    """An effect in one fit. The Bayes factor is for its whole term, so the rows of a term share it."""

    record: FitRecord
    model: str
    effect: Effect
    log_bayes_factor: Estimate

    @property
    def task(self) -> str:
        return self.record.problem.task

    @cached_property
    def interval(self) -> Array:
        return np.quantile(self.effect.latent, INTERVAL)

    @cached_property
    def natural_interval(self) -> Array:
        return np.quantile(self.effect.natural, INTERVAL)

    @property
    def issues(self) -> tuple[Issue, ...]:
        return (*self.log_bayes_factor.issues, *row_issues(self.record))


# These are for any source that has an `effect`.
EFFECT_PARAMETER = Column(PARAMETER.name, PARAMETER.meaning, lambda row: row.effect.parameter)
TERM = Column("term", "The effect's label, such as group[patient - control].", lambda row: row.effect.term)
KIND = Column("kind", "level, contrast, spread or correlation.", lambda row: str(row.effect.kind))
WHAT_IT_IS = (
    Column("covariate", "The term of the formula that it is from.", lambda row: row.effect.covariate),
    Column("interaction", "Whether that has several covariates.", lambda row: len(row.effect.covariates) > 1),
    Column("level", "The level of a factor that it is of.", lambda row: row.effect.level),
    Column("reference", "The level that is subtracted from that one.", lambda row: row.effect.reference),
    Column(
        "first", "For a correlation, the first of its two tasks or parameters.", lambda row: row.effect.first
    ),
    Column("second", "The second.", lambda row: row.effect.second),
    Column("between_tasks", "Whether those are tasks.", lambda row: row.effect.between_tasks),
)


def _failed_effects(fit: Failure) -> Levels | None:
    levels = if_hierarchical(fit)
    return levels if levels and fit.problem.population.effects else None


EFFECTS = TableSpec(
    "effects",
    "A row per level, contrast, difference in spread or correlation, in each hierarchical fit.",
    (
        TASK,
        MODEL,
        EFFECT_PARAMETER,
        TERM,
        Column("mean", "The posterior mean, on the latent scale.", lambda row: row.effect.latent.mean()),
        Column("sd", "The posterior SD.", lambda row: row.effect.latent.std(ddof=1)),
        Column("lower", "The lower end of the 95% interval.", lambda row: row.interval[0]),
        Column("upper", "Its upper end.", lambda row: row.interval[1]),
        Column(
            "p_positive", "The probability that it is above 0.", lambda row: (row.effect.latent > 0).mean()
        ),
        KIND,
        Column(
            "natural_mean",
            "On the parameter's own scale: a level's median, a difference of medians, or a ratio of sigmas.",
            lambda row: row.effect.natural.mean(),
        ),
        Column("natural_lower", "The lower end of its 95% interval.", lambda row: row.natural_interval[0]),
        Column("natural_upper", "The upper end.", lambda row: row.natural_interval[1]),
        Column(
            "bayes_factor",
            "How many times as probable the data are with the whole term as without it.",
            lambda row: np.exp(np.minimum(row.log_bayes_factor.value, LARGEST_LOG_FACTOR)),
        ),
        Column(
            "log_bayes_factor_se", "The Monte Carlo error of its log.", lambda row: row.log_bayes_factor.mcse
        ),
        Column(
            "mcse", "The Monte Carlo error of the mean.", lambda row: float(mean_error(row.effect.latent))
        ),
        WARNING,
        *WHAT_IT_IS,
        STATUS,
    ),
    failed_rows=_failed_effects,
)


def effect_rows(record: FitRecord, label: str) -> list[EffectRow]:
    """List every effect of a fit. Only a hierarchical one has any."""
    if record.phi is None:
        return []
    problem = record.problem
    factors = log_bayes_factors(record)
    effects = (
        *effect_draws(problem, record.phi),
        *spread_draws(problem, record.phi),
        *correlation_draws(problem, record.phi),
    )
    return [
        EffectRow(
            record, label, effect, Estimate(math.nan) if effect.position is None else factors[effect.position]
        )
        for effect in effects
    ]


def effects_table(record: FitRecord, label: str) -> pd.DataFrame:
    return EFFECTS.from_rows(effect_rows(record, label))


def _levels_of(design: Design, term: Term, pair: tuple[Array, Array]) -> list[str]:
    """Name the two levels that a contrast sets against each other. A slope or an interaction has none."""
    if len(term) > 1 or term[0] not in design.levels:
        return ["", ""]
    rows = design.level_rows(term[0])
    return [next(level for level, row in rows.items() if np.array_equal(row, end)) for end in pair]


def effect_draws(problem: Problem, phi: Array) -> Iterator[Effect]:
    """Yield the levels and contrasts of each term of the formula."""
    population = problem.population
    design = problem.settings.design.with_tasks(problem.trials.tasks)
    for position, (name, term, entries) in enumerate(population.effects):
        parameter = problem.definition.parameters[name]
        mu = phi[population.names.index(name)]
        if len(term) == 1 and term[0] in design.levels:
            for level, row in design.level_rows(term[0]).items():
                offset = np.tensordot(row, phi[entries], 1)
                median = natural([parameter], (mu + offset)[None])[0]
                label = f"{term[0]}[{level}]"
                yield Effect(
                    name, label, Kind.LEVEL, offset, median, position=position, covariates=term, level=level
                )
        for label, pair in design.contrasts(term).items():
            offsets = np.tensordot(np.array(pair), phi[entries], 1)
            first, second = natural([parameter], mu + offsets)
            # On the natural scale, the size and even the sign of an interaction depend on the main effects.
            difference = first - second if len(term) == 1 else np.full_like(first, np.nan)
            level, reference = _levels_of(design, term, pair)
            yield Effect(
                name,
                label,
                Kind.CONTRAST,
                offsets[0] - offsets[1],
                difference,
                position=position,
                covariates=term,
                level=level,
                reference=reference,
            )


def spread_draws(problem: Problem, phi: Array) -> Iterator[Effect]:
    """Yield the differences in ln sigma."""
    population = problem.population
    design = problem.settings.design
    for effect in population.sigma_effects:
        for label, pair in design.contrasts(effect.term).items():
            change = np.tensordot(pair[0] - pair[1], population.sigma_coefficients(phi, effect), 1)
            level, reference = _levels_of(design, effect.term, pair)
            yield Effect(
                effect.parameter,
                f"ln sigma: {label}",
                Kind.SPREAD,
                change,
                np.exp(change),
                covariates=effect.term,
                level=level,
                reference=reference,
            )


def correlation_draws(problem: Problem, phi: Array) -> Iterator[Effect]:
    """Yield the correlations of a parameter between two tasks, and those between two parameters."""
    population = problem.population
    tasks = problem.trials.tasks
    correlations = population.spread(phi)[1]
    if correlations is None:
        return
    labels = population.pair_labels(tasks)
    for rows, (name, label), draws in zip(population.pairs, labels, correlations, strict=True):
        copies, positions = np.divmod(rows, len(population.names))
        between_tasks = bool(positions[0] == positions[1])
        ends = [tasks[i] for i in copies] if between_tasks else [population.names[i] for i in positions]
        yield Effect(
            name,
            f"correlation[{label}]",
            Kind.CORRELATION,
            draws,
            draws,
            first=ends[0],
            second=ends[1],
            between_tasks=between_tasks,
        )


COLUMNS = EFFECTS.names  # BRIDGE
