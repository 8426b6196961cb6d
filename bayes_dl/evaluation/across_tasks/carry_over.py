"""What a person's behaviour on one task says about them on another, by a mapping learnt from other people.

This is not the generalization criterion, which fits nothing to the target: here a joint fit has learnt each
parameter's shift and correlation from both tasks. The person is taken out of that fit by importance weights
1 / p(their data | population), as in leave-one-out cross-validation (Vehtari, Gelman & Gabry 2017).
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.engine.latent import natural
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.evaluation.across_tasks.generalization import AGAINST_OTHERS, against_others, one_step_g2
from bayes_dl.evaluation.table_spec import (
    METHOD,
    MODEL,
    PARTICIPANT,
    REPEATED_STATUS,
    REPEATED_WARNING,
    SOURCE,
    STATUS,
    TARGET,
    WARNING,
    Column,
    TableSpec,
    row_issues,
)
from bayes_dl.inference.batches import Batch
from bayes_dl.inference.pool import Pool, PopulationDensities, fit_proposal
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.seeds import stream
from bayes_dl.stats.importance import PARETO_K_LIMIT, effective_size, pareto_smooth, resample

DRAWS = 2000
POOL_POINTS = 4096
COMPONENTS = 8
# People are drawn from the population, so many for each of its draws, until enough resemble this person.
PEOPLE_PER_DRAW, MOST_BATCHES, ENOUGH, TOO_FEW = 8, 12, 500, 50


class Flag(StrEnum):
    """Why one person's prediction is in doubt."""

    NONE = ""
    INFLUENTIAL = "too favourable: the fit leans too heavily on this person to predict them as a newcomer"
    UNUSUAL = "imprecise: this person's choices on the first task are unusual"


ISSUE_CODES = {Flag.UNUSUAL: "carry_over_unusual", Flag.INFLUENTIAL: "carry_over_influential"}
KEYS = (SOURCE, TARGET, METHOD, MODEL)
CARRY_OVER = TableSpec(
    "carry_over",
    "A row for each direction and each person who did both tasks, scored one step ahead as G2.",
    (
        *KEYS,
        PARTICIPANT,
        Column("g2", "The G2 on the target, from the person's own choices on the source."),
        Column("g2_others", "The same from the target's population alone."),
        Column("pareto_k", "Above 0.7, the person cannot be taken out of the fit reliably."),
        Column("flag", "Why this person's prediction is in doubt, if it is."),
        WARNING,
        STATUS,
    ),
)
CARRY_OVER_SUMMARY = TableSpec(
    "carry_over_summary",
    "A row for each direction and model: G2 over the participants.",
    (
        *KEYS,
        Column("median", "The median G2 from people's own choices on the source."),
        *AGAINST_OTHERS,
        Column("n_flagged", "How many people's predictions are in doubt."),
        REPEATED_WARNING,
        REPEATED_STATUS,
    ),
)


def carry_over_table(record: FitRecord, label: str) -> pd.DataFrame:
    """Predict each person on each task from each other task of a joint fit, as rows of `CARRY_OVER`."""
    problem = record.problem
    if problem.settings.joint is None or record.phi is None:
        raise InputError(
            'Only a joint fit learns how one task maps to another. Fit with joint="correlated", '
            "or use generalize() to carry the parameters over unchanged."
        )
    if problem.settings.also_observed:
        raise InputError("A person cannot be left out of a model that was extended by hand with other data.")
    kept = stream(problem.settings.seed, "carry over").permutation(record.phi[0].size)[:DRAWS]
    phi = record.phi.reshape(len(record.phi), -1)[:, kept]
    eta = record.latent_draws()[:, kept]
    densities = PopulationDensities(problem.population, phi)
    rows = [row for person in range(len(record.people)) for row in _person(record, person, densities, eta)]
    rows.sort(key=lambda row: [problem.trials.tasks.index(row[end]) for end in ("source", "target")])
    shared = {"method": record.method, "model": label, "issues": row_issues(record)}
    return CARRY_OVER.from_rows(row | shared for row in rows)


def carry_over_summary(table: pd.DataFrame) -> pd.DataFrame:
    """Sum up rows of `CARRY_OVER` over the people, separately for each group that was fitted apart."""
    keys = [column.name for column in KEYS]
    if "group" in table:
        keys.insert(0, "group")
    rows = [
        {
            **dict(zip(keys, labels, strict=True)),
            "median": people["g2"].median(),
            **against_others(people),
            "n_flagged": int((people["flag"] != Flag.NONE).sum()),
            "warning": people["warning"].iloc[0],
            "status": people["status"].iloc[0],
        }
        for labels, people in table.groupby(keys, sort=False)
    ]
    return CARRY_OVER_SUMMARY.conform(pd.DataFrame(rows))


def carry_over_issues(table: pd.DataFrame) -> list[Issue]:
    """Give one issue for each flag in rows of `CARRY_OVER`, with the people that it concerns."""
    issues = []
    for flag, code in ISSUE_CODES.items():
        rows = table[table["flag"] == flag]
        if len(rows):
            people = tuple(rows["participant"].unique())
            text = (
                f"The prediction from one task to the other is {flag}. That concerns "
                f"{listing(people)} under {listing(rows['model'].unique())}."
            )
            issues.append(Issue(code, Severity.WARNING, text, people))
    return issues


def carry_over_warnings(table: pd.DataFrame) -> list[str]:  # BRIDGE
    return [issue.text for issue in carry_over_issues(table)]


def _person(
    record: FitRecord, i: int, densities: PopulationDensities, eta: Array
) -> Iterator[dict[str, Any]]:
    problem, participant = record.problem, record.people.index[i]
    played = {task: runs.take([i]) for task, runs in problem.runs.items() if runs.scorable[i]}
    if len(played) < 2:
        return
    rng = stream(problem.settings.seed, "carry over", problem.definition.name, participant)
    batch = Batch.of(problem.likelihood, problem.population, [i])
    proposal = fit_proposal(
        batch, eta[:, :, [i]], rng, phi=densities.phi, components=COMPONENTS, search=False
    )
    pool = Pool.drawn(batch, proposal, POOL_POINTS, rng)
    (log_weights,), (pareto_k,) = pareto_smooth(-pool.log_marginal(densities))
    from_others = densities.phi[:, resample(log_weights, DRAWS, rng)]

    anyone = _people(record, i, from_others, 1, rng)
    for source in played:
        alike, effective = _given_source(record, i, from_others, source, rng)
        flag = (
            Flag.INFLUENTIAL
            if pareto_k > PARETO_K_LIMIT
            else Flag.UNUSUAL
            if effective < TOO_FEW
            else Flag.NONE
        )
        for target in (task for task in played if task != source):
            rows = record.problem.rows(target)
            yield {
                **{"source": source, "target": target, "participant": participant},
                "g2": one_step_g2(record.definition, played[target], alike[rows]),
                "g2_others": one_step_g2(record.definition, played[target], anyone[rows]),
                **{"pareto_k": pareto_k, "flag": str(flag)},
            }


def _people(record: FitRecord, i: int, phi: Array, each: int, rng: np.random.Generator) -> Array:
    """(row, person): the parameters on every task of new people, who have the covariates of person i."""
    population = record.problem.population
    eta = population.latent(phi, rng.standard_normal((population.dim, phi.shape[1], each)), [i])
    return natural(list(record.definition.parameters.values()), eta.reshape(len(eta), -1))


def _given_source(
    record: FitRecord, i: int, phi: Array, source: str, rng: np.random.Generator
) -> tuple[Array, float]:
    """Draws of person i's parameters given their source choices alone, and their effective number."""
    scorer, rows = (
        record.definition.scorer(record.problem.runs[source].take([i])),
        record.problem.rows(source),
    )
    people, logliks = [], []
    for _ in range(MOST_BATCHES):
        people.append(_people(record, i, phi, PEOPLE_PER_DRAW, rng))
        logliks.append(scorer.loglik(people[-1][rows]))
        if (effective := float(effective_size(np.concatenate(logliks)))) >= ENOUGH:
            break
    return np.hstack(people)[:, resample(np.concatenate(logliks), DRAWS, rng)], effective
