"""What a fit says about each trial. It is worked out a participant at a time, and never stored."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.arrays import Array
from bayes_dl.data.runs import NO_CHOICE, Runs
from bayes_dl.data.trials import as_input, deck_names
from bayes_dl.engine.interface import Scorer
from bayes_dl.evaluation.baselines import chosen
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
CELLS = 50_000


def each_run(record: FitRecord) -> Iterator[tuple[int, Runs, Scorer, Array]]:
    """Position, run, scorer and draws (parameter, draw), task by task and then participant by participant."""
    for _, runs, theta in record.by_task():
        for i in np.flatnonzero(runs.lengths >= 2).tolist():
            run = runs.take([i])
            yield i, run, record.problem.scorer(run), theta[:, :, i]


def thinned(theta: Array, size: int = DRAWS_FOR_MEANS) -> Array:
    return theta[:, :: max(1, theta.shape[1] // size)]


def choice_probabilities(scorer: Scorer, theta: Array) -> Array:
    """(deck, trial, draw): each trial's probabilities before its choice. Trial 1 is uniform."""
    return _before_each_choice(exp_reusing(scorer.trace(theta).log_probability))


def _before_each_choice(following: Array) -> Array:
    return np.concatenate([np.full_like(following[:, :1], 1 / len(following)), following[:, :-1]], axis=1)


def log_likelihood(record: FitRecord) -> xr.DataArray:
    coordinates = scored_coordinates(record.problem)
    values, first = np.empty((record.theta[0, ..., 0].size, coordinates.sizes["scored"])), 0
    for _, _, scorer, theta in each_run(record):
        part = scorer.pointwise(theta)
        values[:, first : (first := first + len(part))] = part.T
    chains, draws = record.theta.shape[1:3]
    coords = {"chain": range(chains), "draw": range(draws), **coordinates.coords}
    return xr.DataArray(values.reshape(chains, draws, -1), coords, ("chain", "draw", "scored"), name="choice")


def trial_scores(record: FitRecord) -> tuple[pd.DataFrame, dict[str, float]]:
    """By participant: SSE and, for a posterior, WAIC, LOO and their alarms. Then the totals' errors."""
    names = ["sse"] + ["elpd_waic", "elpd_loo", "high_variance", "high_pareto_k"] * (record.method != "mle")
    sums = {name: np.zeros(len(record.people)) for name in names}
    influence = {name: np.zeros(record.theta[0, ..., 0].size) for name in ("elpd_waic", "elpd_loo")}
    for i, run, scorer, theta in each_run(record):
        if not record.fitted[i]:
            continue
        predicted = choice_probabilities(scorer, thinned(theta)).mean(axis=2)
        sums["sse"][i] += np.square(predicted - chosen(run)[..., 0])[:, 1:].sum()
        if record.method != "mle":
            pointwise = scorer.pointwise(theta)
            elpd, pareto_k = criteria.loo(pointwise)
            squares = np.square(pointwise - pointwise.mean(axis=1, keepdims=True))
            sums["elpd_waic"][i] += criteria.waic(pointwise).sum()
            sums["elpd_loo"][i] += elpd.sum()
            sums["high_variance"][i] += (squares.mean(axis=1) > WAIC_VARIANCE_LIMIT).sum()
            sums["high_pareto_k"][i] += (pareto_k > PARETO_K_LIMIT).sum()
            # How much each draw moves each total, to first order.
            influence["elpd_waic"] += (normalised(pointwise) * pointwise.shape[1] - squares).sum(axis=0)
            influence["elpd_loo"] += normalised(-pointwise).sum(axis=0) * pointwise.shape[1]
    usable = record.fitted & np.any([runs.lengths >= 2 for runs in record.problem.runs.values()], axis=0)
    table = pd.DataFrame(sums, index=record.people.index)
    table.loc[~usable] = np.nan
    shape = record.theta.shape[1:3]
    return table, {name: float(mean_error(v.reshape(shape))) for name, v in influence.items() if name in sums}


def regressors(record: FitRecord) -> pd.DataFrame:
    """The trials, with the posterior mean of everything that the model computes on each.

    States and probabilities are those before the choice, for each deck and for the chosen one. Exports are
    the chosen deck's. A missed trial has the per-deck values only.
    """
    frame, decks = record.problem.trials.to_frame(), deck_names(record.problem.trials.decks)
    states, rows_of = dict(record.definition.program.start), frame.groupby(["task", "participant"]).indices
    columns: dict[str, Array] = {}

    def put(name: str, rows: Array, values: Array) -> None:
        columns.setdefault(name, np.full(len(frame), np.nan))[rows] = values

    for task, runs, theta in record.by_task():
        for i, participant in enumerate(runs.participants):
            if not record.fitted[i] or (rows := rows_of.get((task, participant))) is None:
                continue
            run, length = runs.take([i]), runs.lengths[i]
            played, choice = run.row[0, :length], run.choice[0, :length]
            means, surprise = _posterior_means(record, _one_trial_longer(run), theta[:, :, i])
            for name, values in means.items():
                put(
                    "choice_probability" if name == "probability" else name,
                    played,
                    values[choice, np.arange(length)],
                )
                if name in states or name == "probability":
                    for deck, series in zip(decks, values, strict=True):
                        put(f"{name}_{deck}", rows, series[np.searchsorted(played, rows)])
            put("surprise", played, surprise[:length])
    added = pd.DataFrame(columns).rename(columns=lambda name: f"model_{name}" if name in frame else name)
    return as_input(record.problem.trials, pd.concat([frame, added], axis=1))


def _one_trial_longer(run: Runs) -> Runs:
    """Padding whose earlier state is the final one, which trials missed at the very end need."""
    padded = [
        np.pad(array, [(0, 0), (0, 1)])
        for array in (run.choice - NO_CHOICE, run.gain, run.loss, run.net, run.row)
    ]
    return Runs(run.participants, run.decks, padded[0] + NO_CHOICE, *padded[1:])


def _posterior_means(record: FitRecord, run: Runs, theta: Array) -> tuple[dict[str, Array], Array]:
    scorer, totals = record.problem.scorer(run), dict[str, Array]()
    surprise = np.zeros(run.choice.shape[1])
    for part in np.array_split(
        theta, max(1, min(theta.shape[1], theta.shape[1] * len(surprise) // CELLS)), axis=1
    ):
        trace = scorer.trace(part)
        for name, values in {
            **trace.values,
            "probability": _before_each_choice(np.exp(trace.log_probability)),
        }.items():
            totals[name] = totals.get(name, 0) + values.sum(axis=2) / theta.shape[1]
        surprise[1:] -= scorer.pointwise(part).sum(axis=1) / theta.shape[1]
    surprise[0] = np.log(run.decks)
    return totals, surprise
