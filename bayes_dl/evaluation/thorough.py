"""The costly criteria, which need new fits or many simulations. Each adds its figures to a fit's record."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.tasks import Task, get_task
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.interface import bind
from bayes_dl.errors import InputError
from bayes_dl.evaluation.playing import play
from bayes_dl.inference.fitting import solve
from bayes_dl.inference.record import FitRecord, Problem
from bayes_dl.inference.seeds import stream
from bayes_dl.stats import criteria
from bayes_dl.stats.importance import log_mean_error, log_mean_exp

EXTRAS = ("mdl", "elpd_future", "sensitivity")
PRIOR_WIDTHS = (0.5, 2.0)
VOLUME_POINTS, VOLUME_RUNS, VOLUME_BATCH = 1024, 24, 16


def add_extras(record: FitRecord, extras: Collection[str]) -> FitRecord:
    """The record with those extras that it lacks and that its method has."""
    steps = {"mdl": _mdl, "elpd_future": _future, "sensitivity": _sensitivity}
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


def _refit(problem: Problem) -> FitRecord:
    # Only the evidence or the estimates are wanted, which the default samplers give fastest.
    sampler = {"individual": "smc", "hierarchical": "marginal"}.get(problem.settings.method)
    settings = replace(problem.settings, sampler=sampler, engine="fused", draws=None, tune=None)
    return solve(replace(problem, settings=settings), maxima=pd.Series(dtype=float))


def _future(record: FitRecord) -> Added:
    """ln p(second half of each run | first half): a difference of evidences; for `mle`, held out."""
    problem, frame = record.problem, record.problem.trials._frame
    played = frame["deck"].notna().groupby([frame["task"], frame["participant"]])
    early = played.cumsum() <= np.maximum(played.transform("sum") // 2, 1)
    half = _refit(
        replace(problem, trials=replace(problem.trials, _frame=frame[early].reset_index(drop=True)))
    )
    if record.method == "hierarchical":
        (whole, error), (first, first_error) = evidence_of(record), evidence_of(half)
        totals = {"elpd_future": whole - first, "elpd_future_mcse": float(np.hypot(error, first_error))}
        return {}, totals | {"elpd_future_doubtful": 1 - half.totals["converged"]}
    people = half.people.reindex(columns=["max_loglik", "log_evidence", "log_evidence_se"])
    if record.method == "mle":
        (_, runs, _), (_, _, theta) = next(record.by_task()), next(half.by_task())
        return {"elpd_future": problem.scorer(runs).loglik(theta)[0] - people["max_loglik"].to_numpy()}, {}
    error = np.hypot(evidence_of(record)[1], np.sqrt(np.square(people["log_evidence_se"]).sum()))
    return {"elpd_future": (record.people["log_evidence"] - people["log_evidence"]).to_numpy()}, {
        "elpd_future_mcse": float(error)
    }


def _sensitivity(record: FitRecord) -> Added:
    """The evidence when every prior scale on the latent axis is halved, and doubled."""
    totals = {}
    for width in PRIOR_WIDTHS if record.method != "mle" else ():
        changes = {
            n: {"mu": (p.mu[0], p.mu[1] * width), "sigma": p.sigma * width}
            for n, p in record.definition.parameters.items()
        }
        refit = _refit(replace(record.problem, definition=record.definition.with_priors(changes)))
        totals[f"log_evidence@{width}"], totals[f"log_evidence_se@{width}"] = evidence_of(refit)
        totals[f"doubtful@{width}"] = 1 - refit.totals.get("converged", 1)
    return {}, totals


def _mdl(record: FitRecord) -> Added:
    definition, problem = record.definition, record.problem
    # The volume is an integral over the ranges, so a parameter without one leaves it undefined.
    if problem.settings.joint or any(parameter.range is None for parameter in definition.parameters.values()):
        return {}, {}
    try:
        task = get_task(problem.trials)
    except InputError:
        return {}, {}
    n = np.maximum(next(iter(problem.runs.values())).lengths, 2)
    lengths, which = np.unique(n, return_inverse=True)
    terms = log_volume_terms(definition, task, lengths, stream(problem.settings.seed, "mdl", definition.name))
    volumes = log_mean_exp(terms)
    if not np.isfinite(volumes).all():
        return {}, {}
    values = criteria.mdl(
        record.people["max_loglik"].to_numpy(), len(definition.parameters), n, volumes[which]
    )
    # Everyone shares the volume, so its errors add.
    return {"mdl": values}, {"mdl_mcse": float(log_mean_error(terms)[which].sum())}


def log_volume_terms(definition: Definition, task: Task, lengths: Array, rng: np.random.Generator) -> Array:
    """(length, point): terms whose mean is the integral over the ranges of sqrt(det I), on the log scale.

    I is the Fisher information per trial in runs of that length, averaged over runs simulated at the point.
    Points are drawn from the arcsine distribution, because information piles up at the bounds.
    """
    low, high = np.array([parameter.range for parameter in definition.parameters.values()]).T[:, :, None]
    k = len(low)
    strata = rng.permuted(np.tile(np.arange(VOLUME_POINTS), (k, 1)), axis=1)
    angle = np.pi / 2 * (strata + rng.uniform(0.01, 0.99, strata.shape)) / VOLUME_POINTS
    theta, log_jacobian = (
        low + (high - low) * np.sin(angle) ** 2,
        np.log((high - low) * np.pi / 2 * np.sin(2 * angle)),
    )
    steps, determinants = 1e-7 * (high - low) * np.sin(2 * angle), []
    for first in range(0, VOLUME_POINTS, VOLUME_BATCH):
        batch = slice(first, first + VOLUME_BATCH)
        lanes = np.repeat(theta[:, None, batch], VOLUME_RUNS, axis=1)
        scorer = bind(definition.program, play(definition, lanes, task, rng).runs(task))
        nudged = lanes[:, None] + np.eye(k, k + 1, 1)[:, :, None, None] * steps[:, None, None, batch]
        log_p = scorer.trace(nudged.reshape(k, k + 1, -1)).log_probability[:, :-1]
        log_p = log_p.reshape(*log_p.shape[:3], VOLUME_RUNS, -1)
        scores = (log_p[:, :, 1:] - log_p[:, :, :1]) / steps[:, None, batch] * np.exp(log_p[:, :, :1] / 2)
        rows = scores.transpose(4, 1, 2, 0, 3).reshape(VOLUME_BATCH, -1, k, task.decks * VOLUME_RUNS)
        information = (rows @ rows.swapaxes(2, 3)).cumsum(axis=1)[:, lengths - 2] / (
            VOLUME_RUNS * lengths[:, None, None]
        )
        sign, log_determinant = np.linalg.slogdet(information)
        determinants.append(np.where(sign > 0, log_determinant, -np.inf))
    return np.asarray(np.concatenate(determinants).T / 2 + log_jacobian.sum(axis=0))
