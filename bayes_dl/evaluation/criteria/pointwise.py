"""What a fit says about each trial. It is worked out a participant at a time, and never stored."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.data.runs import Runs
from bayes_dl.engine.kernel.scorer import FusedScorer, draw_options
from bayes_dl.evaluation.criteria.baselines import chosen
from bayes_dl.inference.observed import scored_coordinates
from bayes_dl.inference.record import FitRecord
from bayes_dl.native.exponential import exp_reusing
from bayes_dl.stats import criteria
from bayes_dl.stats.convergence import mean_error
from bayes_dl.stats.importance import PARETO_K_LIMIT, normalised

# Above this variance of a trial's log-likelihood, WAIC is unreliable (Vehtari, Gelman & Gabry 2017).
WAIC_VARIANCE_LIMIT = 0.4
# Mean probabilities need far fewer draws than the tails that LOO rests on.
DRAWS_FOR_MEANS = 256


def each_run(record: FitRecord) -> Iterator[tuple[int, Runs, FusedScorer, Array]]:
    """Position, run, scorer and draws (parameter, draw), task by task and then participant by participant."""
    for _, runs, theta in record.by_task():
        for i in np.flatnonzero(runs.scorable).tolist():
            run = runs.take([i])
            yield i, run, record.definition.scorer(run), theta[:, :, i]


def thinned(theta: Array, size: int = DRAWS_FOR_MEANS) -> Array:
    return theta[:, :: max(1, theta.shape[1] // size)]


def predictive_choices(record: FitRecord, draws: Array, rng: np.random.Generator) -> Array:
    """(draw, scored): each choice drawn again, one step ahead of the observed history. -1 for who failed."""
    parts = []
    for i, run, scorer, theta in each_run(record):
        by_column = [
            draw_options(x, rng)[None] for x in scorer.trace(theta[:, draws]).log_probability.values()
        ]
        parts.append(np.where(record.fitted[i], run.by_choice(by_column)[run.scored], -1))
    return np.concatenate(parts).T


def log_likelihood(record: FitRecord) -> xr.DataArray:
    coordinates = scored_coordinates(record.problem)
    values, first = np.empty((record.theta[0, ..., 0].size, coordinates.sizes["scored"])), 0
    for _, run, scorer, theta in each_run(record):
        part = scorer.pointwise(theta)[run.scored[0]]
        values[:, first : (first := first + len(part))] = part.T
    chains, draws = record.theta.shape[1:3]
    coords = {"chain": range(chains), "draw": range(draws), **coordinates.coords}
    return xr.DataArray(values.reshape(chains, draws, -1), coords, ("chain", "draw", "scored"), name="choice")


def trial_scores(record: FitRecord) -> tuple[pd.DataFrame, dict[str, float]]:
    """By participant: SSE and, for a posterior, WAIC, LOO and their alarms. Then the totals' errors."""
    names = (
        ["sse"]
        if record.method == "mle"
        else ["sse", "elpd_waic", "elpd_loo", "high_variance", "high_pareto_k"]
    )
    sums = {name: np.zeros(len(record.people)) for name in names}
    influence = {name: np.zeros(record.theta[0, ..., 0].size) for name in ("elpd_waic", "elpd_loo")}
    for i, run, scorer, theta in each_run(record):
        if not record.fitted[i]:
            continue
        for column, log_probability in scorer.trace(thinned(theta)).log_probability.items():
            errors = exp_reusing(log_probability).mean(axis=2) - chosen(run, column)[..., 0]
            sums["sse"][i] += np.square(errors[:, run.counted[0]]).sum()
        if record.method != "mle":
            pointwise = scorer.pointwise(theta)[run.scored[0]]
            elpd, pareto_k = criteria.loo(pointwise)
            squares = np.square(pointwise - pointwise.mean(axis=1, keepdims=True))
            sums["elpd_waic"][i] += criteria.waic(pointwise).sum()
            sums["elpd_loo"][i] += elpd.sum()
            sums["high_variance"][i] += (squares.mean(axis=1) > WAIC_VARIANCE_LIMIT).sum()
            sums["high_pareto_k"][i] += (pareto_k > PARETO_K_LIMIT).sum()
            # How much each draw moves each total, to first order.
            influence["elpd_waic"] += (normalised(pointwise) * pointwise.shape[1] - squares).sum(axis=0)
            influence["elpd_loo"] += normalised(-pointwise).sum(axis=0) * pointwise.shape[1]
    usable = record.fitted & np.any([runs.scorable for runs in record.problem.runs.values()], axis=0)
    table = pd.DataFrame(sums, index=record.people.index)
    table.loc[~usable] = np.nan
    shape = record.theta.shape[1:3]
    return table, {name: float(mean_error(v.reshape(shape))) for name, v in influence.items() if name in sums}
