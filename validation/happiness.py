"""The 75 people of Blain & Rutledge (2020): their learning rates, and what their happiness follows."""

from typing import Any

import pandas as pd

import bayes_dl as bdl
from benchmarks.measuring import QUIET, Row, data_path

SHARED_CHOICE = {"lambda_shift": 0, "beta_shift": 0}


def _read(*, afresh: bool) -> Any:
    columns = {"afresh": "block"} if afresh else None
    return bdl.read(data_path("responses/blain2020.csv"), paradigm="volatile", columns=columns)


def _log_evidence(fit: Any) -> float:
    return float(fit._record.log_evidence.value)


def _rates(label: str, rates: pd.DataFrame) -> Row:
    """Sum up learning rates that have a row for each person and a column for each kind of block."""
    rising = (rates["volatile"] > rates["stable"]).sum()
    return {"fit": label, **rates.mean().round(2), "higher when volatile": f"{rising} of {len(rates)}"}


def learning_rates() -> list[Row]:
    """People's mean learning rate in each kind of block, under the additive model, by how it is fitted."""
    restarting = _read(afresh=True)
    one_block = bdl.get_model("volatile_one_rate", priors=SHARED_CHOICE)
    apart = {}
    for block in ("stable", "volatile"):
        fit = bdl.fit(restarting.select(where=f"environment == '{block}'"), one_block, method="mle", **QUIET)
        apart[block] = fit.parameters.query("parameter == 'alpha'").set_index("participant")["estimate"]
    rows = [_rates("each block alone, by maximum likelihood", pd.DataFrame(apart))]
    for afresh in (True, False):
        for label, priors in {"": None, ", one lambda and beta": SHARED_CHOICE}.items():
            fit = bdl.fit(_read(afresh=afresh), "volatile_additive", priors=priors, **QUIET)
            rates = fit.regressors().groupby(["participant", "environment"])["learning_rate"].mean().unstack()
            row = _rates(f"{'afresh' if afresh else 'carrying on'}{label}", rates)
            rows.append(row | {"log evidence": round(_log_evidence(fit), 1)})
    return rows


def choice_rules() -> list[Row]:
    """Hierarchical fits of the choices alone, with learning afresh in each block."""
    trials = _read(afresh=True)
    rows = []
    for model in ("volatile_additive", "volatile_one_rate", "volatile_multiplicative", "volatile_hgf"):
        fit = bdl.fit(trials, model, **QUIET)
        rows.append(
            {"model": model, "log evidence": round(_log_evidence(fit), 1), "converged": fit._record.converged}
        )
    return rows


def happiness() -> list[Row]:
    """Hierarchical fits of choices and happiness together, with learning afresh in each block."""
    trials = _read(afresh=True)
    rows = []
    for model in ("volatile_happiness_ppe", "volatile_happiness_rpe", "volatile_happiness"):
        fit = bdl.fit(trials, model, **QUIET)
        row: Row = {
            "model": model,
            "log evidence": round(_log_evidence(fit), 1),
            "converged": fit._record.converged,
        }
        for weight in fit.population.query("parameter in ['w_ppe', 'w_rpe']").itertuples():
            row[weight.parameter] = (
                f"{weight.median:.3f} ({weight.median_lower:.3f} to {weight.median_upper:.3f})"
            )
        rows.append(row)
    return rows
