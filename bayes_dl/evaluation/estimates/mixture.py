"""A mixture's tables. Intervals are central 95% ones."""

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.evaluation.criteria.baselines import random_loglik
from bayes_dl.evaluation.estimates.summaries import INTERVAL, population_table
from bayes_dl.evaluation.study import Tables
from bayes_dl.inference.mixture.fit import MixtureRecord
from bayes_dl.inference.record import Problem
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.criteria import error_of_sum

TABLES = tuple(f"mixture_{name}" for name in ("shares", "membership", "parameters", "population", "evidence"))
# Below this probability of following a model, few draws bear on a person's parameters under it.
LEAST_MEMBERSHIP = 0.05
FEWEST_MEMBERS = 3


def guessing(problem: Problem, included: bool) -> Array:
    """Each person's log-likelihood under `guess`, as one row, or no row."""
    row = random_loglik(problem.runs[problem.task])
    return row[None] if included else np.empty((0, len(row)))


def mixture_tables(record: MixtureRecord) -> Tables:
    population = pd.concat([population_table(own, label) for label, own in record.components.items()])
    tables = [_shares(record), _membership(record), _parameters(record), population, _evidence(record)]
    for table in tables:
        if "task" not in table:
            table.insert(0, "task", record.problem.task)
        if "warning" not in table:
            table["warning"] = " ".join(record.warnings)
    return {name: table.reset_index(drop=True) for name, table in zip(TABLES, tables, strict=True)}


def _shares(record: MixtureRecord) -> pd.DataFrame:
    lower, upper = np.quantile(record.shares, INTERVAL, axis=(1, 2))
    return pd.DataFrame(
        {
            **{
                "model": record.labels,
                "share": record.shares.mean(axis=(1, 2)),
                "lower": lower,
                "upper": upper,
            },
            "members": record.membership.mean(axis=(1, 2)).sum(axis=1),
            "mcse": mean_error(record.shares),
        }
    )


def _membership(record: MixtureRecord) -> pd.DataFrame:
    draws = np.moveaxis(record.membership, -1, 0)
    index = pd.MultiIndex.from_product(
        [record.problem.trials.participants, record.labels], names=["participant", "model"]
    )
    columns = {
        "probability": draws.mean(axis=(2, 3)).ravel(),
        "mcse": np.nan_to_num(mean_error(draws)).ravel(),
    }
    return pd.DataFrame(columns, index).reset_index()


def _parameters(record: MixtureRecord) -> pd.DataFrame:
    """Given that the person follows the model, so each draw counts by how likely it makes that."""
    rows = []
    for i, participant in enumerate(record.problem.trials.participants):
        for (label, own), membership in zip(record.components.items(), record.membership, strict=False):
            weights = membership[..., i].ravel()
            if weights.mean() < LEAST_MEMBERSHIP:
                continue
            for (name, parameter), theta in zip(own.definition.parameters.items(), own.theta, strict=True):
                draws = theta[..., i].ravel()
                mean = np.average(draws, weights=weights)
                sd = np.sqrt(np.average((draws - mean) ** 2, weights=weights))
                interval = np.quantile(draws, INTERVAL, weights=weights, method="inverted_cdf")
                rows.append(
                    [participant, label, weights.mean(), name, parameter.meaning, mean, sd, *interval]
                )
    columns = [
        "participant",
        "model",
        "probability",
        "parameter",
        "meaning",
        "estimate",
        "sd",
        "lower",
        "upper",
    ]
    return pd.DataFrame(rows, columns=columns)


def _evidence(record: MixtureRecord) -> pd.DataFrame:
    """The mixture, then each model alone. `delta` is the mixture's lead over that model."""
    mixture, rows = next(iter(record.scores.values())), []
    for label, own in record.scores.items():
        lead = np.subtract(mixture["elpd"], own["elpd"])
        rows.append(
            {
                **{"model": label, "log_evidence": own["log_evidence"], "mcse": own["mcse"]},
                "delta": mixture["log_evidence"] - own["log_evidence"],
                "delta_se": 0.0 if own is mixture else np.hypot(mixture["mcse"], own["mcse"]),
                "elpd_new_participant": np.sum(own["elpd"]),
                "elpd_mcse": own["elpd_mcse"],
                **{"elpd_delta": lead.sum(), "elpd_delta_se": error_of_sum(lead), "warning": own["warning"]},
            }
        )
    return pd.DataFrame(rows)


def sentences(tables: Tables) -> list[str]:
    """What one mixture's tables say."""
    shares, evidence = tables["mixture_shares"], tables["mixture_evidence"]
    parts = (f"{r.share:.0%} [{r.lower:.0%}, {r.upper:.0%}] {r.model}" for r in shares.itertuples())
    found = [f"Shares of people, with 95% intervals: {', '.join(parts)}."]
    singles = evidence.iloc[1:]
    if singles["delta"].isna().any():
        found.append("An evidence is missing, so the mixture is not ranked against the single models.")
    else:
        best = singles.loc[singles["delta"].idxmin()]
        found.append(
            f"The mixture's log evidence is {abs(best.delta):.1f} {'above' if best.delta > 0 else 'below'} "
            f"that of the best single model, {best.model} (Monte Carlo error {best.delta_se:.2f})."
        )
    few = shares[
        (shares["members"] < FEWEST_MEMBERS) & shares["model"].isin(tables["mixture_population"]["model"])
    ]
    found += [
        f"Few people follow {label}, so its population mostly repeats its prior." for label in few["model"]
    ]
    return found
