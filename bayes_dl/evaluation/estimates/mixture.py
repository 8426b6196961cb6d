"""A mixture's tables, and what they say."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.errors import Issue
from bayes_dl.evaluation.estimates.population import POPULATION, populations
from bayes_dl.evaluation.table_spec import (
    INTERVAL,
    MEANING,
    MODEL,
    PARAMETER,
    PARTICIPANT,
    STATUS,
    TASK,
    WARNING,
    Column,
    Tables,
    TableSpec,
)
from bayes_dl.inference.mixture.record import MixtureRecord
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.criteria import error_of_sum

# Below this probability of following a model, few draws bear on a person's parameters under it.
LEAST_MEMBERSHIP = 0.05
# With fewer expected members than this, a model's population mostly repeats its prior.
FEWEST_MEMBERS = 3


@dataclass(frozen=True, eq=False)
class _Follower:
    """One person's parameter, given that they follow the model. Each draw counts by how likely that is."""

    task: str
    participant: str
    model: str
    parameter: str
    meaning: str
    draws: Array
    weights: Array
    issues: tuple[Issue, ...]

    @cached_property
    def estimate(self) -> float:
        return float(np.average(self.draws, weights=self.weights))

    @property
    def sd(self) -> float:
        return math.sqrt(np.average((self.draws - self.estimate) ** 2, weights=self.weights))

    @cached_property
    def interval(self) -> Array:
        return np.quantile(self.draws, INTERVAL, weights=self.weights, method="inverted_cdf")


SHARES = TableSpec(
    "mixture_shares",
    "A row per model of a mixture: the share of the population that follows it.",
    (
        TASK,
        MODEL,
        Column("share", "The posterior mean of the share.", lambda row: row["draws"].mean()),
        Column(
            "lower", "The lower end of its 95% interval.", lambda row: np.quantile(row["draws"], INTERVAL[0])
        ),
        Column("upper", "The upper end.", lambda row: np.quantile(row["draws"], INTERVAL[1])),
        Column("members", "The expected number of these participants who follow it."),
        Column("mcse", "The Monte Carlo error of the share.", lambda row: float(mean_error(row["draws"]))),
        WARNING,
        STATUS,
    ),
)
MEMBERSHIP = TableSpec(
    "mixture_membership",
    "A row per participant and model of a mixture.",
    (
        TASK,
        PARTICIPANT,
        MODEL,
        Column("probability", "That they follow this model.", lambda rows: rows["draws"].mean(axis=(1, 2))),
        Column("mcse", "Its Monte Carlo error.", lambda rows: np.nan_to_num(mean_error(rows["draws"]))),
        WARNING,
        STATUS,
    ),
)
FOLLOWERS = TableSpec(
    "mixture_parameters",
    f"A row per participant and parameter, under each model that they have a {LEAST_MEMBERSHIP:.0%} chance "
    "to follow.",
    (
        TASK,
        PARTICIPANT,
        MODEL,
        Column("probability", "That they follow this model.", lambda row: row.weights.mean()),
        PARAMETER,
        MEANING,
        Column("estimate", "The posterior mean, if they do."),
        Column("sd", "The posterior SD."),
        Column("lower", "The lower end of the 95% interval.", lambda row: row.interval[0]),
        Column("upper", "Its upper end.", lambda row: row.interval[1]),
        WARNING,
        STATUS,
    ),
)
POPULATIONS = replace(
    POPULATION,
    name="mixture_population",
    caption="A row per model of a mixture and parameter: the population of the model's followers.",
    always=False,
    failed_rows=None,
)
EVIDENCE = TableSpec(
    "mixture_evidence",
    "A row for a mixture, and then one for each of its models alone.",
    (
        TASK,
        MODEL,
        Column("log_evidence", "The log evidence.", lambda row: row["own"].log_evidence.value),
        Column("mcse", "Its Monte Carlo error.", lambda row: row["own"].log_evidence.mcse),
        Column("delta", "The mixture's lead over this model."),
        Column("delta_se", "The Monte Carlo error of that lead."),
        Column(
            "elpd_new_participant",
            "How well each person is predicted from the others.",
            lambda row: np.sum(row["own"].elpd_by_person),
        ),
        Column("elpd_mcse", "Its Monte Carlo error.", lambda row: row["own"].elpd.mcse),
        Column("elpd_delta", "The mixture's lead in that.", lambda row: row["leads"].sum()),
        Column(
            "elpd_delta_se", "Its standard error over participants.", lambda row: error_of_sum(row["leads"])
        ),
        WARNING,
        STATUS,
    ),
)
SPECS = (SHARES, MEMBERSHIP, FOLLOWERS, POPULATIONS, EVIDENCE)


def mixture_tables(record: MixtureRecord) -> Tables:
    shared = {"task": record.problem.task, "issues": record.issues}
    members = record.membership.mean(axis=(1, 2)).sum(axis=1)
    shares = [
        shared | {"model": label, "draws": draws, "members": number}
        for label, draws, number in zip(record.labels, record.shares, members, strict=True)
    ]
    membership = [
        shared
        | {"participant": participant, "model": list(record.labels), "draws": record.membership[..., i]}
        for i, participant in enumerate(record.problem.trials.participants)
    ]
    by_model = [row for label, own in record.components.items() for row in populations(own, label)]
    return {
        SHARES.name: SHARES.from_rows(shares),
        MEMBERSHIP.name: MEMBERSHIP.from_blocks(membership).reset_index(drop=True),
        FOLLOWERS.name: FOLLOWERS.from_rows(_followers(record)),
        POPULATIONS.name: POPULATIONS.from_rows(by_model),
        EVIDENCE.name: EVIDENCE.from_rows(_against_each_model(record)),
    }


def _followers(record: MixtureRecord) -> Iterator[_Follower]:
    task = record.problem.task
    for i, participant in enumerate(record.problem.trials.participants):
        # `guess` comes last among the memberships, and has no parameters.
        for (label, own), membership in zip(record.components.items(), record.membership, strict=False):
            weights = membership[..., i].ravel()
            if weights.mean() < LEAST_MEMBERSHIP:
                continue
            for (name, parameter), theta in zip(own.definition.parameters.items(), own.theta, strict=True):
                draws = theta[..., i].ravel()
                yield _Follower(
                    task, participant, label, name, parameter.meaning, draws, weights, record.issues
                )


def _against_each_model(record: MixtureRecord) -> Iterator[dict[str, Any]]:
    mixture = next(iter(record.scores.values()))
    for label, own in record.scores.items():
        error = math.hypot(mixture.log_evidence.mcse, own.log_evidence.mcse)
        yield {
            "task": record.problem.task,
            "model": label,
            "own": own,
            "delta": mixture.log_evidence.value - own.log_evidence.value,
            "delta_se": 0.0 if own is mixture else error,
            "leads": np.subtract(mixture.elpd_by_person, own.elpd_by_person),
            "issues": own.issues,
        }


def sentences(tables: Tables) -> list[str]:
    """Say what one mixture's tables show: its shares, its evidence, and which models have few followers."""
    shares = tables[SHARES.name]
    parts = (f"{row.share:.0%} [{row.lower:.0%}, {row.upper:.0%}] {row.model}" for row in shares.itertuples())
    has_population = shares["model"].isin(tables[POPULATIONS.name]["model"])
    few = shares["model"][has_population & (shares["members"] < FEWEST_MEMBERS)]
    return [
        f"Shares of people, with 95% intervals: {', '.join(parts)}.",
        _against_best_single_model(tables[EVIDENCE.name].iloc[1:]),
        *(f"Few people follow {label}, so its population mostly repeats its prior." for label in few),
    ]


def _against_best_single_model(singles: pd.DataFrame) -> str:
    if singles["delta"].isna().any():
        return "An evidence is missing, so the mixture is not ranked against the single models."
    best = singles.iloc[singles["delta"].argmin()]
    lead = best["delta"]
    sentence = (
        f"The mixture's log evidence is {abs(lead):.1f} {'above' if lead > 0 else 'below'} that of the best "
        f"single model, {best['model']} (Monte Carlo error {best['delta_se']:.2f})."
    )
    if abs(lead) <= 1.96 * best["delta_se"]:
        return f"{sentence} That is within the error, so another seed could reverse it."
    return sentence
