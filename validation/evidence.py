"""Whether evidence repeats as well as it says, and whether a second mode is found."""

from functools import partial

import numpy as np

import bayes_dl as bdl
from bayes_dl.inference.workers import Workers
from bayes_dl.stats.importance import normalised
from benchmarks.measuring import CONTROLS, QUIET, Row, real


def _figures(model: str, seed: int) -> dict[str, float]:
    record = bdl.fit(real(CONTROLS), model, **QUIET | {"seed": seed})._record
    return {
        "converged": record.converged,
        "log_evidence": record.log_evidence.value,
        "log_evidence_se": record.log_evidence.mcse,
        "elpd": record.elpd_new_participant.value,
        "elpd_mcse": record.elpd_new_participant.mcse,
    }


def _repeated(model: str, seeds: int) -> Row:
    runs = Workers().map(partial(_figures, model), range(1, seeds + 1))
    found = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    return {
        "model": model,
        "converged": f"{found['converged'].sum():.0f} of {seeds}",
        "mean log evidence": f"{found['log_evidence'].mean():.2f}",
        "SD over seeds": found["log_evidence"].std(ddof=1),
        "reported error": np.sqrt(np.square(found["log_evidence_se"]).mean()),
        "elpd: SD over seeds": found["elpd"].std(ddof=1),
        "elpd: reported error": np.sqrt(np.square(found["elpd_mcse"]).mean()),
    }


def repeats() -> list[Row]:
    """Hierarchical fits of the 48 controls under ten seeds."""
    return [_repeated(model, 10) for model in ("EU-DRI-TDC", "PU-DRI-TIC")]


def eight_parameters() -> list[Row]:
    """VPP on the 48 controls under ten seeds."""
    return [_repeated("vpp", 10)]


def two_modes() -> list[Row]:
    """Control 331 under hierarchical ORL, who has one mode with betaP above 0 and one far below."""
    rows = []
    rng = np.random.default_rng(0)
    for priors in ("hbayesdm", "default"):
        record = bdl.fit(real(CONTROLS), "orl", priors=priors, **QUIET)._record
        problem = record.problem
        who = problem.trials.participants.index("331")
        row = list(record.definition.parameters).index("betaP")
        person = problem.likelihood.take([who])
        shares = []
        # Brute force: weigh draws from the population by this person's likelihood.
        for phi in record.phi.reshape(len(record.phi), -1).T[::10]:
            mu, log_sigma = phi.reshape(2, -1, 1)
            eta = mu + np.exp(log_sigma) * rng.standard_normal((len(mu), 200_000))
            shares.append(normalised(person.loglik(eta)) @ (eta[row] > 0))
        by_chain = (record.theta[row, :, :, who] > 0).mean(axis=1)
        rows.append(
            {
                "priors": priors,
                "share above 0, by chain": ", ".join(f"{share:.2f}" for share in by_chain),
                "by brute force": np.mean(shares),
                "its error": np.std(shares) / np.sqrt(len(shares)),
                "warnings": len(record.issues),
            }
        )
    return rows
