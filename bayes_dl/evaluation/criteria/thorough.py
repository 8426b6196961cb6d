"""The costly criteria, which need new fits or many simulations. Each adds its figures to a fit's record."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.trials import played_rows
from bayes_dl.engine.priors import centre_and_sd
from bayes_dl.errors import InputError
from bayes_dl.evaluation.criteria.volume import volume
from bayes_dl.evaluation.estimates.robustness import refit_totals
from bayes_dl.inference.evidence import is_doubtful, is_useless
from bayes_dl.inference.fitting import solve
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.modelling.prior import Prior
from bayes_dl.paradigms.tasks import get_task
from bayes_dl.stats import criteria

EXTRAS = ("mdl", "elpd_future", "sensitivity")
PRIOR_WIDTHS = (0.5, 2.0)
# Past this error in the log volume, which every participant's MDL shares, no MDL is given.
USELESS_VOLUME_ERROR = 0.5


def add_extras(record: FitRecord, extras: Collection[str]) -> FitRecord:
    """The record with those extras that it lacks and that its method has."""
    steps = {"mdl": _mdl, "elpd_future": _future, "sensitivity": _sensitivity}
    if record.problem.settings.also_observed:
        # A refit would lack what was added by hand.
        extras = set(extras) & {"mdl"}
    for name in EXTRAS:
        if name in extras and f"has_{name}" not in record.totals:
            people, totals = steps[name](record)
            record = replace(
                record,
                people=record.people.assign(**people),
                totals={**record.totals, **totals, f"has_{name}": 1.0},
            )
    return record


def without_extras(record: FitRecord) -> FitRecord:
    totals = {n: v for n, v in record.totals.items() if not (n.startswith(("has_", *EXTRAS)) or "@" in n)}
    return replace(record, people=record.people.drop(columns=list(EXTRAS), errors="ignore"), totals=totals)


type Added = tuple[dict[str, Array], dict[str, float]]


def evidence_of(record: FitRecord) -> tuple[float, float]:
    """The whole fit's log evidence and its Monte Carlo error."""
    if record.method == "hierarchical":
        return record.totals["log_evidence"], record.totals["log_evidence_se"]
    return float(record.people["log_evidence"].sum()), float(
        np.sqrt(np.square(record.people["log_evidence_se"]).sum())
    )


def checked_evidence(record: FitRecord) -> tuple[float, float, bool]:
    """As `evidence_of`, but NaN if it is useless or lacks someone; and whether it is doubtful."""
    value, error = evidence_of(record)
    if record.method == "hierarchical":
        lacking, doubtful = (
            is_useless(record.totals),
            is_doubtful(record.totals) or not record.totals["converged"],
        )
    else:
        people = record.people[next(iter(record.problem.runs.values())).scorable]
        lacking, doubtful = people["log_evidence"].isna().any(), (people["warning"] != "").any()
    return np.nan if lacking else value, error, bool(lacking or doubtful)


def _refit(problem: Problem) -> FitRecord:
    # Only the evidence and the estimates are wanted, which the default samplers give fastest.
    sampler = {"individual": "smc", "hierarchical": "marginal"}.get(problem.settings.method)
    settings = replace(problem.settings, sampler=sampler, engine="fused", draws=None, tune=None)
    return solve(replace(problem, settings=settings), maxima=pd.Series(dtype=float))


def _future(record: FitRecord) -> Added:
    """ln p(second half of each run | first half): a difference of evidences; for `mle`, held out."""
    problem, frame = record.problem, record.problem.trials._frame
    played = played_rows(problem.trials.paradigm, frame).groupby([frame["task"], frame["participant"]])
    early = played.cumsum() <= np.maximum(played.transform("sum") // 2, 1)
    half = _refit(
        replace(problem, trials=replace(problem.trials, _frame=frame[early].reset_index(drop=True)))
    )
    if record.method == "hierarchical":
        (whole, error), (first, first_error, doubtful) = evidence_of(record), checked_evidence(half)
        totals = {
            "elpd_future_mcse": float(np.hypot(error, first_error)),
            "elpd_future_doubtful": float(doubtful),
        }
        return {}, totals | ({} if np.isnan(first) else {"elpd_future": whole - first})
    people = half.people.reindex(columns=["max_loglik", "log_evidence", "log_evidence_se"])
    if record.method == "mle":
        (_, runs, _), (_, _, theta) = next(record.by_task()), next(half.by_task())
        return {"elpd_future": problem.scorer(runs).loglik(theta)[0] - people["max_loglik"].to_numpy()}, {}
    error = np.hypot(evidence_of(record)[1], np.sqrt(np.square(people["log_evidence_se"]).sum()))
    return {"elpd_future": (record.people["log_evidence"] - people["log_evidence"]).to_numpy()}, {
        "elpd_future_mcse": float(error),
        "elpd_future_doubtful": float(checked_evidence(half)[2]),
    }


def _sensitivity(record: FitRecord) -> Added:
    """The evidence and the effects when every prior scale on the latent axis is halved, and doubled."""
    totals = {}
    for width in PRIOR_WIDTHS if record.method != "mle" else ():
        changes = {
            name: _widened(parameter, width) for name, parameter in record.definition.parameters.items()
        }
        refit = _refit(replace(record.problem, definition=record.definition.with_priors(changes)))
        for name, value in zip(
            ("log_evidence", "log_evidence_se", "doubtful"), checked_evidence(refit), strict=True
        ):
            totals[f"{name}@{width}"] = float(value)
        totals |= refit_totals(refit, width)
    return {}, totals


def _widened(parameter: Parameter, width: float) -> dict[str, Prior]:
    """The priors of mu and the effects are stretched around their medians, and that of sigma from 0."""
    priors = {name: prior_of(parameter, name) for name in ("mu", "sigma", "effect")}
    return {
        name: prior.widened(width, around=0 if name == "sigma" else centre_and_sd(prior)[0])
        for name, prior in priors.items()
    }


def _mdl(record: FitRecord) -> Added:
    definition, problem = record.definition, record.problem
    # The volume is an integral over the ranges, so a parameter without one leaves it undefined.
    if problem.settings.joint or any(parameter.range is None for parameter in definition.parameters.values()):
        return {}, {}
    try:
        task = get_task(problem.trials)
    except InputError:
        return {}, {}
    if task._open_ended or task._steps_per_trial > 1:
        return {}, {}
    n = np.maximum(next(iter(problem.runs.values())).lengths, 2)
    lengths, which = np.unique(n, return_inverse=True)
    found = volume(definition, task, lengths, stream(problem.settings.seed, "mdl", definition.name))
    if found is None:
        return {}, {}
    # Everyone shares the volume, so its errors add.
    totals = {"mdl_mcse": float(found.error[which].sum()), "mdl_pareto_k": float(found.pareto_k[which].max())}
    if found.error[which].mean() > USELESS_VOLUME_ERROR:
        return {}, totals
    best = record.people["max_loglik"].to_numpy()
    return {"mdl": criteria.mdl(best, len(definition.parameters), n, found.log_volume[which])}, totals
