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
from bayes_dl.engine.latent import LatentLikelihood, natural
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
from bayes_dl.stats.adaptive import ImportanceSettings, WeightedPoints, sample_one
from bayes_dl.stats.importance import PARETO_K_LIMIT, pareto_smooth, resample
from bayes_dl.stats.mixture import Mixture

DRAWS = 2000
POOL_POINTS = 4096
COMPONENTS = 8
# So many draws of the population without a person stand for their distribution before their data.
POPULATION_DRAWS = 400
# For their posterior given the source alone. `validation/personal.py` checks the result against refits.
GIVEN_SOURCE = ImportanceSettings(sweeps=6, points=4096, wanted_ess=1000, most_rounds=5)
FEWEST_EFFECTIVE = 50


class Flag(StrEnum):
    """Why one person's prediction is in doubt."""

    NONE = ""
    INFLUENTIAL = "too favourable: the fit leans too heavily on this person to predict them as a newcomer"
    UNUSUAL = "imprecise: this person's choices on the first task are unusual"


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
    rows = [
        row for person in range(len(record.people)) for row in _predictions(record, person, densities, eta)
    ]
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

    def concerning(flag: Flag) -> tuple[str, tuple[str, ...]]:
        rows = table[table["flag"] == flag]
        people = tuple(rows["participant"].unique())
        text = (
            f"The prediction from one task to the other is {flag}. That concerns "
            f"{listing(people)} under {listing(rows['model'].unique())}."
        )
        return text, people

    issues = [
        Issue("carry_over_unusual", Severity.WARNING, *concerning(Flag.UNUSUAL)),
        Issue("carry_over_influential", Severity.WARNING, *concerning(Flag.INFLUENTIAL)),
    ]
    return [issue for issue in issues if issue.participants]


def _predictions(
    record: FitRecord, person: int, densities: PopulationDensities, eta: Array
) -> Iterator[dict[str, Any]]:
    """Yield one person's row for each pair of tasks that they played."""
    problem = record.problem
    definition = record.definition
    participant = record.people.index[person]
    played = {task: runs.take([person]) for task, runs in problem.runs.items() if runs.scorable[person]}
    if len(played) < 2:
        return
    rng = stream(problem.settings.seed, "carry over", definition.name, participant)
    prior, pareto_k = _from_others(record, person, densities, eta, rng)
    parameters = list(definition.parameters.values())
    anyone = natural(parameters, prior.sample(DRAWS, rng))

    for source in played:
        rows = problem.rows(source)
        posterior = _given_source(LatentLikelihood(definition, [played[source]]), prior.marginal(rows), rng)
        alike = natural(parameters, prior.sample_given(rows, posterior.resampled(DRAWS, rng), rng))
        flag = Flag.NONE
        if pareto_k > PARETO_K_LIMIT:
            flag = Flag.INFLUENTIAL
        elif posterior.ess < FEWEST_EFFECTIVE:
            flag = Flag.UNUSUAL
        for target in played:
            if target != source:
                yield {
                    "source": source,
                    "target": target,
                    "participant": participant,
                    "g2": one_step_g2(definition, played[target], alike[problem.rows(target)]),
                    "g2_others": one_step_g2(definition, played[target], anyone[problem.rows(target)]),
                    "pareto_k": pareto_k,
                    "flag": str(flag),
                }


def _from_others(
    record: FitRecord, person: int, densities: PopulationDensities, eta: Array, rng: np.random.Generator
) -> tuple[Mixture, float]:
    """Return a person's latent distribution on all tasks as learnt from the others, and its Pareto k."""
    problem = record.problem
    batch = Batch.of(problem.likelihood, problem.population, [person])
    proposal = fit_proposal(
        batch, eta[:, :, [person]], rng, phi=densities.phi, components=COMPONENTS, search=False
    )
    pool = Pool.drawn(batch, proposal, POOL_POINTS, rng)
    (log_weights,), (pareto_k,) = pareto_smooth(-pool.log_marginal(densities))
    phi = densities.phi[:, resample(log_weights, POPULATION_DRAWS, rng)]
    return problem.population.predictive(phi, person), float(pareto_k)


def _given_source(likelihood: LatentLikelihood, prior: Mixture, rng: np.random.Generator) -> WeightedPoints:
    """Sample the posterior of a person's latent values on the source, given their choices there alone."""

    def log_posterior(eta: Array) -> Array:
        return np.asarray(prior.log_density(eta) + likelihood.loglik(eta))

    eta = prior.sample(GIVEN_SOURCE.points, rng)
    start = WeightedPoints(eta, likelihood.loglik(eta))
    return sample_one(log_posterior, start, prior.as_normal, GIVEN_SOURCE, rng)
