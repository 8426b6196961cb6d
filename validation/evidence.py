"""Whether evidence repeats as well as it says, and whether a second mode is found."""

from functools import partial

import numpy as np
from scipy import special

import bayes_dl as bdl
from bayes_dl.inference.workers import Workers
from benchmarks.measuring import CONTROLS, QUIET, Row, real


def _totals(model: str, seed: int) -> dict[str, float]:
    record = bdl.fit(real(CONTROLS), model, **QUIET | {"seed": seed})._record
    return {**record.totals, "elpd": record.people["elpd_new_participant"].sum()}


def _repeated(model: str, seeds: int) -> Row:
    runs = Workers().map(partial(_totals, model), range(1, seeds + 1))
    found = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    return {
        "model": model,
        "converged": f"{found['converged'].sum():.0f} of {seeds}",
        "mean log evidence": f"{found['log_evidence'].mean():.2f}",
        "SD over seeds": found["log_evidence"].std(ddof=1),
        "reported error": np.sqrt(np.square(found["log_evidence_se"]).mean()),
        "elpd: SD over seeds": found["elpd"].std(ddof=1),
        "elpd: reported error": np.sqrt(np.square(found["elpd_new_participant_mcse"]).mean()),
    }


def repeats() -> list[Row]:
    """Hierarchical fits of the 48 controls under ten seeds."""
    return [_repeated(model, 10) for model in ("EU-DRI-TDC", "PU-DRI-TIC")]


def eight_parameters() -> list[Row]:
    """VPP on the 48 controls under two seeds."""
    return [_repeated("vpp", 2)]


def two_modes() -> list[Row]:
    """Control 331 under hierarchical ORL: each chain's share of draws on either side of the widest gap."""
    rows = []
    for priors in ("hbayesdm", "default"):
        fit = bdl.fit(real(CONTROLS), "orl", priors=priors, seed=1)
        person = fit.tree["posterior"].to_dataset().sel(participant="331")
        high = special.ndtri(person["K"].to_numpy() / 5) > 0
        rows.append({"priors": priors, "shares": high.mean(axis=1).round(2), "warnings": len(fit.warnings)})
    return rows
