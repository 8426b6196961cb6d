"""Group differences, effects of conditions, slopes, ratios of spread and correlations, as named contrasts."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.data.design import Design
from bayes_dl.data.formula import Term, term_label
from bayes_dl.engine.definition import Definition
from bayes_dl.errors import Issue, Severity, count, listing
from bayes_dl.evaluation.estimates.people import undetermined_maxima
from bayes_dl.evaluation.estimates.terms import (
    At,
    Latents,
    between_design,
    formula_terms,
    latent_at,
    peoples_own,
    population_means,
    value_at,
)
from bayes_dl.evaluation.table_spec import (
    INTERVAL,
    METHOD,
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
from bayes_dl.inference.hierarchical.savage_dickey import term_bayes_factors
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.estimate import Estimate

# A larger Bayes factor would overflow.
LARGEST_LOG_FACTOR = 700
NO_BAYES_FACTOR = Estimate(math.nan)


class Kind(StrEnum):
    # A group's or a condition's distance from the grand mean. On the natural scale, its median.
    LEVEL = "level"
    # A difference between levels, or a slope per SD. Other columns are at their centre.
    CONTRAST = "contrast"
    # A difference in ln sigma. On the natural scale, the ratio of two sigmas.
    SPREAD = "spread"
    CORRELATION = "correlation"


@dataclass(frozen=True, eq=False)
class Effect:
    """One effect on the latent and the natural scale: its draws (chain, draw), or each participant's own.

    `term` is its label, for people to read. Code reads the fields after `natural`, which `WHAT_IT_IS`
    explains. `columns` are those that its term multiplies.
    """

    parameter: str
    term: str
    kind: Kind
    latent: Array
    natural: Array
    _: KW_ONLY
    columns: tuple[str, ...] = ()
    within: bool = False
    level: str = ""
    reference: str = ""
    first: str = ""
    second: str = ""
    between_tasks: bool = False

    @property
    def covariate(self) -> str:
        return term_label(dict.fromkeys(self.columns))

    @property
    def is_interaction(self) -> bool:
        return len(set(self.columns)) > 1

    @property
    def power(self) -> int:
        return max(Counter(self.columns).values(), default=1)


class Summary(NamedTuple):
    """An estimate, its uncertainty and its 95% interval. What does not apply is NaN."""

    mean: float = math.nan
    sd: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p_positive: float = math.nan
    mcse: float = math.nan


def _of_draws(draws: Array) -> Summary:
    if np.isnan(draws).any():
        return Summary()
    lower, upper = np.quantile(draws, INTERVAL)
    return Summary(
        draws.mean(), draws.std(ddof=1), lower, upper, (draws > 0).mean(), float(mean_error(draws))
    )


def _over_people(values: Array) -> Summary:
    """Give the mean of people's own estimates, with its standard error and Student's t interval."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Summary(values.mean()) if len(values) else Summary()
    error = values.std(ddof=1) / math.sqrt(len(values))
    lower, upper = values.mean() + error * special.stdtrit(len(values) - 1, INTERVAL)
    return Summary(values.mean(), error, lower, upper)


@dataclass(frozen=True, eq=False)
class EffectRow:
    """An effect in one fit. The Bayes factor is for its whole term, so the rows of a term share it."""

    record: FitRecord
    model: str
    effect: Effect
    log_bayes_factor: Estimate = NO_BAYES_FACTOR

    @property
    def task(self) -> str:
        return self.record.problem.task

    @property
    def method(self) -> str:
        return self.record.method

    def _summary(self, values: Array) -> Summary:
        return _over_people(values) if self.record.phi is None else _of_draws(values)

    @cached_property
    def latent(self) -> Summary:
        return self._summary(self.effect.latent)

    @cached_property
    def natural(self) -> Summary:
        return self._summary(self.effect.natural)

    @property
    def issues(self) -> tuple[Issue, ...]:
        found = (*self.log_bayes_factor.issues, *row_issues(self.record))
        if self.record.phi is not None or not np.isnan(self.effect.latent).any():
            return found
        lacking = self.record.people.index[np.isnan(self.effect.latent)]
        text = (
            f"Leaves out {count(len(lacking), 'participant')} without an estimate of it: {listing(lacking)}."
        )
        return (Issue("participants_left_out", Severity.WARNING, text, tuple(lacking)), *found)


# These are for any source that has an `effect`.
EFFECT_PARAMETER = Column(PARAMETER.name, PARAMETER.meaning, lambda row: row.effect.parameter)
TERM = Column("term", "The effect's label, such as group[patient - control].", lambda row: row.effect.term)
KIND = Column("kind", "level, contrast, spread or correlation.", lambda row: str(row.effect.kind))
WHAT_IT_IS = (
    Column("covariate", "The columns that it is of.", lambda row: row.effect.covariate),
    Column("interaction", "Whether there are several.", lambda row: row.effect.is_interaction),
    Column("within", "Whether any of them varies within runs.", lambda row: row.effect.within),
    Column("power", "2 for a column's square, and so on.", lambda row: row.effect.power),
    Column("level", "The level of a factor that it is of.", lambda row: row.effect.level),
    Column("reference", "The level that is subtracted from that one.", lambda row: row.effect.reference),
    Column(
        "first", "For a correlation, the first of its two tasks or parameters.", lambda row: row.effect.first
    ),
    Column("second", "The second.", lambda row: row.effect.second),
    Column("between_tasks", "Whether those are tasks.", lambda row: row.effect.between_tasks),
)


def _failed_effects(fit: Failure) -> Levels | None:
    problem = fit.problem
    if problem.settings.method == "hierarchical":
        has_effects = bool(formula_terms(problem))
    else:
        has_effects = bool(problem.definition.conditions)
    return {"parameter": list(problem.definition.parameters)} if has_effects else None


EFFECTS = TableSpec(
    "effects",
    "A row per level, contrast, difference in spread or correlation, in each fit.",
    (
        TASK,
        MODEL,
        EFFECT_PARAMETER,
        TERM,
        Column(
            "mean",
            "The posterior mean on the latent scale. Without a population, the mean of people's own.",
            lambda row: row.latent.mean,
        ),
        Column("sd", "The posterior SD, or that mean's standard error.", lambda row: row.latent.sd),
        Column("lower", "The lower end of the 95% interval.", lambda row: row.latent.lower),
        Column("upper", "Its upper end.", lambda row: row.latent.upper),
        Column("p_positive", "The probability that it is above 0.", lambda row: row.latent.p_positive),
        KIND,
        Column(
            "natural_mean",
            "On the parameter's own scale: a level's median, a difference of medians, or a ratio of sigmas.",
            lambda row: row.natural.mean,
        ),
        Column("natural_lower", "The lower end of its 95% interval.", lambda row: row.natural.lower),
        Column("natural_upper", "The upper end.", lambda row: row.natural.upper),
        Column(
            "bayes_factor",
            "How many times as probable the data are with the whole term as without it.",
            lambda row: np.exp(np.minimum(row.log_bayes_factor.value, LARGEST_LOG_FACTOR)),
        ),
        Column(
            "log_bayes_factor_se", "The Monte Carlo error of its log.", lambda row: row.log_bayes_factor.mcse
        ),
        Column("mcse", "The Monte Carlo error of the mean.", lambda row: row.latent.mcse),
        WARNING,
        METHOD,
        *WHAT_IT_IS,
        STATUS,
    ),
    failed_rows=_failed_effects,
)


def effect_rows(record: FitRecord, label: str) -> list[EffectRow]:
    """List every effect of a fit. Without a population, there are only those within runs."""
    if record.phi is None:
        return [EffectRow(record, label, effect) for effect in _peoples_effects(record)]
    problem = record.problem
    factors = term_bayes_factors(record)
    rows = [
        EffectRow(record, label, effect, factors[effect.parameter, effect.columns])
        for effect in effect_draws(problem, record.phi)
    ]
    others = (*spread_draws(problem, record.phi), *correlation_draws(problem, record.phi))
    return rows + [EffectRow(record, label, effect) for effect in others]


def effects_table(record: FitRecord, label: str) -> pd.DataFrame:
    return EFFECTS.from_rows(effect_rows(record, label))


class _Contrast(NamedTuple):
    """A named comparison. `row` multiplies the term's coefficients. One of a single column has two `ends`."""

    label: str
    row: Array
    ends: tuple[At, At] | None = None
    level: str = ""
    reference: str = ""


def _contrasts(design: Design, term: Term) -> Iterator[_Contrast]:
    name = term[0]
    for label, pair in design.contrasts(term).items():
        row = pair[0] - pair[1]
        if len(term) > 1:
            yield _Contrast(label, row)
        elif name in design.levels:
            rows = design.level_rows(name)
            level, reference = (next(key for key in rows if np.array_equal(rows[key], end)) for end in pair)
            yield _Contrast(label, row, ({name: level}, {name: reference}), level, reference)
        else:
            yield _Contrast(label, row, ({name: 0.5}, {name: -0.5}))


def _levels(
    definition: Definition, latents: Latents, parameter: str, design: Design, term: Term, within: bool
) -> Iterator[Effect]:
    if len(term) > 1 or term[0] not in design.levels:
        return
    for level in design.level_rows(term[0]):
        at = {term[0]: level}
        offset = latent_at(definition, latents, parameter, at) - latents(parameter, {})
        value = value_at(definition, latents, parameter, at)
        label = f"{term[0]}[{level}]"
        yield Effect(
            parameter, label, Kind.LEVEL, offset, value, columns=tuple(term), within=within, level=level
        )


def _contrast_effect(
    definition: Definition,
    latents: Latents,
    parameter: str,
    contrast: _Contrast,
    latent: Array,
    term: Term,
    within: bool,
) -> Effect:
    # On the natural scale, the size and even the sign of an interaction depend on the main effects.
    difference = np.full_like(latent, np.nan)
    if contrast.ends is not None:
        first, second = (value_at(definition, latents, parameter, at) for at in contrast.ends)
        difference = first - second
    return Effect(
        parameter,
        contrast.label,
        Kind.CONTRAST,
        latent,
        difference,
        columns=tuple(term),
        within=within,
        level=contrast.level,
        reference=contrast.reference,
    )


def _slope_weights(definition: Definition, term: Term) -> dict[str, Array]:
    """Give each contrast of a within-run term, by label, as the row that multiplies the term's slopes."""
    return {label: first - second for label, (first, second) in definition.conditions.contrasts(term).items()}


def _within_runs(definition: Definition, latents: Latents, parameter: str, term: Term) -> Iterator[Effect]:
    conditions = definition.conditions
    yield from _levels(definition, latents, parameter, conditions.design, term, within=True)
    slopes = np.array([latents(slope.name, {}) for slope in conditions.slopes_of(parameter, term)])
    weights = _slope_weights(definition, term)
    for contrast in _contrasts(conditions.design, term):
        latent = np.tensordot(weights[contrast.label], slopes, 1)
        yield _contrast_effect(definition, latents, parameter, contrast, latent, term, within=True)


def effect_draws(problem: Problem, phi: Array) -> Iterator[Effect]:
    """Yield the levels and contrasts of each term of the formula, under the parameter that it moves."""
    definition = problem.definition
    design = between_design(problem)
    means = population_means(problem, phi)
    coefficients = {(e.parameter, tuple(e.term)): phi[e.entries] for e in problem.population.effects}
    for parameter, terms in formula_terms(problem).items():
        for term in terms:
            within = tuple(name for name in term if name in definition.conditions.columns)
            between = term[len(within) :]
            if not between:
                yield from _within_runs(definition, means, parameter, term)
            elif not within:
                yield from _levels(definition, means, parameter, design, term, within=False)
                for contrast in _contrasts(design, term):
                    latent = np.tensordot(contrast.row, coefficients[parameter, term], 1)
                    yield _contrast_effect(definition, means, parameter, contrast, latent, term, within=False)
            else:
                # A term between people shifts each of the within-run term's slopes.
                slopes = definition.conditions.slopes_of(parameter, within)
                shifts = np.array([coefficients[slope.name, between] for slope in slopes])
                for label, weights in _slope_weights(definition, within).items():
                    for contrast in _contrasts(design, between):
                        latent = np.tensordot(np.outer(weights, contrast.row), shifts, 2)
                        crossed = _Contrast(f"{label}:{contrast.label}", contrast.row)
                        yield _contrast_effect(
                            definition, means, parameter, crossed, latent, term, within=True
                        )


def _peoples_effects(record: FitRecord) -> Iterator[Effect]:
    """Yield the within-run effects of each person's own estimates: their maxima, or their posterior means."""
    definition = record.definition
    if not definition.conditions:
        return
    latents = peoples_own(definition, record.latent_draws())
    is_undetermined = dict(zip(definition.parameters, undetermined_maxima(record), strict=True))
    for parameter, terms in definition.conditions.design.terms.items():
        for term in terms:
            slopes = definition.conditions.slopes_of(parameter, term)
            is_arbitrary = np.any([is_undetermined[slope.name] for slope in slopes], axis=0)
            for effect in _within_runs(definition, latents, parameter, term):
                latent, natural = (
                    np.where(is_arbitrary, np.nan, draws.mean(axis=0))
                    for draws in (effect.latent, effect.natural)
                )
                yield replace(effect, latent=latent, natural=natural)


def spread_draws(problem: Problem, phi: Array) -> Iterator[Effect]:
    """Yield the differences in ln sigma."""
    population = problem.population
    for effect in population.sigma_effects:
        for contrast in _contrasts(problem.settings.design, effect.term):
            change = np.tensordot(contrast.row, population.sigma_coefficients(phi, effect), 1)
            yield Effect(
                effect.parameter,
                f"ln sigma: {contrast.label}",
                Kind.SPREAD,
                change,
                np.exp(change),
                columns=tuple(effect.term),
                level=contrast.level,
                reference=contrast.reference,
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
