"""The tables of a recovery study, summed up from the rows of its fits."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_dl.errors import Issue, Severity
from bayes_dl.evaluation.recovery import PlannedFit, RecoveryPlan
from bayes_dl.evaluation.table_spec import (
    PARAMETER,
    PARTICIPANT,
    WARNING,
    Column,
    Evaluation,
    TableSpec,
    gather,
)

FAMILY_WISE_LEVEL = 0.01
FEWEST_RANKS = 10


def _correlation(a: pd.Series, b: pd.Series) -> float:
    return float(a.corr(b)) if min(a.nunique(), b.nunique()) > 1 else np.nan


def _coverage(rows: pd.DataFrame) -> float:
    if rows["lower"].isna().any():
        return np.nan
    return float(rows["true"].between(rows["lower"], rows["upper"]).mean())


GENERATOR = Column("model", "The model that made the data.")
REPEAT = Column("repeat", "The cohort's number, from 0.")

DESIGN = TableSpec(
    "design",
    "What was simulated and fitted.",
    (
        Column("schedule", "The task.", lambda plan: repr(plan.task)),
        Column("method", "How the models were fitted."),
        Column("n_participants", "People in each cohort.", lambda plan: plan.size),
        Column("repeats", "Cohorts for each model."),
        Column("seed", "The seed that repeats the study."),
    ),
)
ESTIMATES = TableSpec(
    "estimates",
    "True values beside estimates, by simulated participant.",
    (
        GENERATOR,
        REPEAT,
        PARTICIPANT,
        PARAMETER,
        Column("true", "The value that the data were simulated from."),
        Column("estimate", "The maximum, or the posterior mean."),
        Column("sd", "The posterior SD."),
        Column("lower", "The lower end of the 95% interval."),
        Column("upper", "Its upper end."),
    ),
)
# Its sources are one parameter's rows of `ESTIMATES`, with their `error`.
PARAMETERS = TableSpec(
    "parameters",
    "How well each parameter is recovered.",
    (
        Column(GENERATOR.name, GENERATOR.meaning, lambda rows: rows["model"].iloc[0]),
        Column(PARAMETER.name, PARAMETER.meaning, lambda rows: rows["parameter"].iloc[0]),
        Column("n", "How many people have an estimate.", len),
        Column("bias", "The mean of estimate less true value.", lambda rows: rows["error"].mean()),
        Column("bias_se", "Its standard error.", lambda rows: rows["error"].sem()),
        Column("rmse", "The root mean squared error.", lambda rows: np.sqrt(np.square(rows["error"]).mean())),
        Column(
            "correlation",
            "The correlation of true values and estimates.",
            lambda rows: _correlation(rows["true"], rows["estimate"]),
        ),
        Column("coverage", "The share of 95% intervals that hold the true value.", _coverage),
    ),
)
TRADE_OFFS = TableSpec(
    "trade_offs",
    "A row for each pair of parameters.",
    (
        GENERATOR,
        Column("first", "One parameter."),
        Column("second", "The other."),
        Column("correlation", "That of their errors. A large one means that each makes up for the other."),
    ),
)
CONFUSION = TableSpec(
    "confusion",
    "How often each criterion picks each model.",
    (
        Column("criterion", "The criterion that picks."),
        GENERATOR,
        Column("picked", "The model that is picked."),
        Column("share", "The share of data sets in which it is. Tied models share a data set."),
        Column("n", "The number of data sets: people, or for hierarchical fits, cohorts."),
    ),
)
CALIBRATION = TableSpec(
    "calibration",
    "Whether true values rank uniformly among the posterior draws.",
    (
        GENERATOR,
        Column("quantity", "What is ranked."),
        Column("n", "The number of ranks."),
        Column("p_location", "The p of the test of the ranks, which finds bias."),
        Column("p_spread", "That of their distance from the middle, which finds a wrong width."),
        Column("p_adjusted", "The smaller of the two, corrected for all tests in the table."),
        Column("level", "A sound method fails somewhere in the table at most this often."),
        Column("passed", "Whether p_adjusted is above that level."),
    ),
)
WARNINGS = TableSpec(
    "warnings",
    "A row for each fit that has a warning.",
    (GENERATOR, REPEAT, Column("fitted", "The model that was fitted."), WARNING),
)
# The name of every table that a study may give.
TABLES = (
    *(spec.name for spec in (DESIGN, PARAMETERS, ESTIMATES, TRADE_OFFS, CONFUSION, CALIBRATION, WARNINGS)),
    "outcomes",
    "population",
    "ranks",
)


def summarise(plan: RecoveryPlan, fits: Sequence[PlannedFit], results: Sequence[Evaluation]) -> Evaluation:
    """Join what `conduct` gave for each fit, and add the tables that sum it up."""
    tables = gather(result.tables for result in results)
    if "estimates" in tables:
        estimates = tables["estimates"].assign(error=lambda rows: rows["estimate"] - rows["true"])
        by_parameter = estimates.dropna(subset="estimate").groupby(["model", "parameter"], sort=False)
        tables["parameters"] = PARAMETERS.from_rows(rows for _, rows in by_parameter)
        tables["trade_offs"] = _trade_offs(estimates)
    if "criteria" in tables:
        tables["confusion"] = _confusion(tables.pop("criteria"), list(plan.generators))
    if "ranks" in tables:
        tables["calibration"] = calibration(tables["ranks"])
    tables["design"] = DESIGN.from_rows([plan])

    warned = WARNINGS.from_rows(
        {"model": fit.generator, "repeat": fit.repeat, "fitted": fit.fitted, "issues": result.issues}
        for fit, result in zip(fits, results, strict=True)
        if result.issues
    )
    issues = []
    for fitted, rows in warned.groupby("fitted", sort=False):
        text = f"{len(rows)} of {plan.n_cohorts} fits have warnings, such as: {rows['warning'].iloc[0]}"
        issues.append(Issue("recovery_fits_warned", Severity.WARNING, text, models=(str(fitted),)))
    if len(warned):
        tables["warnings"] = warned
    return Evaluation(tables, issues)


def _trade_offs(estimates: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for model, table in estimates.groupby("model", sort=False):
        errors = table.pivot(index=["repeat", "participant"], columns="parameter", values="error")
        for first, second in itertools.combinations(table["parameter"].unique(), 2):
            correlation = _correlation(errors[first], errors[second])
            rows.append({"model": model, "first": first, "second": second, "correlation": correlation})
    return TRADE_OFFS.from_rows(rows)


def _confusion(criteria: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    data_set = ["criterion", "model", "repeat", "participant"]
    values = criteria.pivot(index=data_set, columns="fitted", values="value").dropna()
    is_best = values.ge(values.max(axis=1) - 1e-9, axis=0)
    votes = is_best.div(is_best.sum(axis=1), axis=0).groupby(["criterion", "model"])
    wide = votes.mean().assign(n=votes.size()).reset_index()
    table = wide.melt(["criterion", "model", "n"], var_name="picked", value_name="share")

    position = {name: position for position, name in enumerate(models)}

    def models_as_given(column: pd.Series) -> pd.Series:
        return column if column.name == "criterion" else column.map(position)

    table = table.sort_values(["criterion", "model", "picked"], key=models_as_given, ignore_index=True)
    return CONFUSION.conform(table)


def calibration(ranks: pd.DataFrame) -> pd.DataFrame:
    """Test whether true values rank uniformly among the draws (Talts et al. 2018).

    Each quantity gets two Kolmogorov-Smirnov tests: of the ranks, which finds bias, and of their distance
    from the middle, which finds posteriors that are too narrow or wide. Bonferroni covers the whole table.
    """
    from scipy.stats import kstest

    rows = [
        {
            "model": model,
            "quantity": quantity,
            "n": len(rank),
            "p_location": kstest(rank, "uniform").pvalue,
            "p_spread": kstest(np.abs(2 * rank - 1), "uniform").pvalue,
        }
        for (model, quantity), rank in ranks.groupby(["model", "quantity"], sort=False)["rank"]
        if len(rank) >= FEWEST_RANKS
    ]
    if not rows:
        return pd.DataFrame()
    table = CALIBRATION.from_rows(rows)
    adjusted = (table[["p_location", "p_spread"]].min(axis=1) * 2 * len(table)).clip(upper=1)
    return table.assign(p_adjusted=adjusted, level=FAMILY_WISE_LEVEL, passed=adjusted > FAMILY_WISE_LEVEL)
